//! One run gives one trace, whatever the launchers' variables say.

use std::path::Path;

use rankline_test_support::{Mpi, Run, Scratch, may_act_as_root, processes, rankline_path, require};

use crate::tools::*;

/// The rank of each process that has written to the trace.
fn ranks(trace: &Path) -> Vec<u32> {
    processes(trace).iter().map(|process| process.rank.unwrap()).collect()
}

/// Four ranks of MPICH, each under a shell that runs `script` with `rankline record OPTIONS` as `"$@"`.
fn under_shell(script: &str, options: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    compile(&scratch, "mpicc.mpich", "late_rank.c", &[]);
    let script = format!("export IS_LATE=$((PMI_RANK == 3)); {script}");
    let mut command = Mpi::Mpich.launch(&scratch, 4);
    command.args(["sh", "-c", &script, "sh"]).arg(rankline_path()).args(["record", "-o", TRACE]).args(options);
    command.arg("./program").succeed();
    scratch
}

/// Cray's launcher and MPI number the processes differently under `MPICH_RANK_REORDER_METHOD`.
const REORDERED: &str = r#"PALS_APID=78 PALS_RANKID=$((3 - PMI_RANK)) "$@"; true"#;

#[test]
fn ranks_are_what_mpi_says_when_the_launcher_has_them_alike_or_in_another_order() {
    require!("mpicc.mpich");
    for script in [REORDERED, r#"PALS_APID=77 PALS_RANKID=0 "$@"; true"#] {
        let scratch = under_shell(script, &[]);
        assert_eq!(traces(&scratch).iter().map(|trace| ranks(trace)).collect::<Vec<_>>(), [[0, 1, 2, 3]], "{script}");
        assert_whole(&scratch, TRACE, 4);
        assert_eq!(["early", "MPI_Init"].map(|name| calls(&scratch)[name]), [4, 4]);
    }
}

#[test]
fn the_chosen_ranks_are_mpis() {
    require!("mpicc.mpich");
    let scratch = under_shell(REORDERED, &["--ranks", "0-1"]);
    assert_eq!(traces(&scratch).iter().map(|trace| ranks(trace)).collect::<Vec<_>>(), [[0, 1]]);
    assert_eq!(["early", "MPI_Init", "MPI_Barrier"].map(|name| calls(&scratch)[name]), [2, 2, 2]);
    let commands = scratch.json("info", TRACE);
    assert_eq!((&commands["ranks"], &commands["messages"]["backward"]), (&2.into(), &0.into()));
}

#[test]
fn without_mpi_the_chosen_ranks_are_the_launchers() {
    require!("mpirun.mpich");
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    let mut command = Mpi::Mpich.launch(&scratch, 3);
    let outcome = command.arg(rankline_path()).args(["record", "-o", TRACE, "--ranks=1", "./program"]).succeed();
    assert_eq!((ranks(&scratch.path(TRACE)).len(), outcome.stderr.as_str()), (1, ""));
    assert!(scratch.dump(TRACE).iter().all(|event| event["rank"] == 1));
}

#[test]
fn inherited_variables_of_another_launcher_change_nothing() {
    on_each_library("steps.c", |library, scratch, program| {
        let stale =
            [("MV2_COMM_WORLD_RANK", "0"), ("MV2_COMM_WORLD_SIZE", "1"), ("PALS_RANKID", "5"), ("PALS_APID", "7")];
        let outcome = library.record(scratch, 2, &[]).arg(program).envs(stale).succeed();
        assert_eq!((traces(scratch).len(), warnings(&outcome.stderr).len()), (1, 0));
        assert_whole(scratch, TRACE, 2);
    });
}

#[test]
fn each_record_of_a_script_inside_one_launch_has_its_own_trace() {
    require!("mpicc.mpich");
    let scratch = Scratch::default();
    compile_to(&scratch, "cc", "regions.c", "serial", &[]);
    compile(&scratch, "mpicc.mpich", "late_rank.c", &[]);
    let script =
        format!("export IS_LATE=$PMI_RANK; for it in serial program serial; do $0 record -o {TRACE} ./$it; done");
    Mpi::Mpich.launch(&scratch, 2).args(["sh", "-c", &script]).arg(rankline_path()).succeed();
    let command = |trace| (text(&assert_whole(&scratch, trace, 2)["command"][0]), ranks(trace).len());
    let found: Vec<_> = traces(&scratch).iter().map(|trace: &std::path::PathBuf| command(trace.as_path())).collect();
    assert_eq!(found, ["./serial", "./program", "./serial"].map(|name| (name.to_owned(), 2)));
}

#[test]
fn launches_are_told_apart_from_inside_a_pid_namespace() {
    require!("mpirun.mpich", "unshare");
    if !may_act_as_root() {
        return;
    }
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    for tasks in [2, 4, 4] {
        let mut command = Mpi::Mpich.launch(&scratch, tasks);
        command.args(["unshare", "--pid", "--fork", "--mount-proc"]).arg(rankline_path());
        command.args(["record", "-o", TRACE, "./program"]).succeed();
    }
    assert_eq!(traces(&scratch).iter().map(|trace| ranks(trace).len()).collect::<Vec<_>>(), [2, 4, 4]);
}

/// Debian's MPICH cannot spawn.
#[test]
fn spawned_ranks_have_a_trace_of_their_own_in_either_form() {
    require!("mpicc.openmpi");
    for form in ["mpirun.openmpi -n 2 $0 record -o t.rankline", "$0 record -o t.rankline mpirun.openmpi -n 2"] {
        let scratch = Scratch::default();
        compile(&scratch, "mpicc.openmpi", "spawn.c", &[]);
        let prepare = "export FOLDER=$PWD/folder; mkdir folder; cp program folder/below; PATH=$PATH:$FOLDER";
        let mut command = bash(&scratch, &format!("{prepare}; {form} ./program | sort"));
        let outcome = command.env("OMPI_MCA_btl", "self,tcp").env("OMPI_MCA_btl_tcp_if_include", "lo").succeed();
        assert_eq!(outcome.stdout, "1 below\n1 below\n2 one\n3 words\n");
        assert_eq!(traces(&scratch).iter().map(|trace| ranks(trace)).collect::<Vec<_>>(), [[0, 1]; 3]);
    }
}

/// Like the real one, the stand-in passes on only the assignments that come before the program.
#[test]
fn ranks_that_mpirun_rsh_starts_get_the_tracer() {
    require!("mpicc.mpich");
    let scratch = Scratch::default();
    compile(&scratch, "mpicc.mpich", "steps.c", &[]);
    let launcher = "#!/bin/sh\nshift 4\nexec env -i PATH=$PATH UCX_TLS=$UCX_TLS mpirun.mpich -n 2 env \"$@\"\n";
    std::fs::write(scratch.path("text"), launcher).unwrap();
    bash(&scratch, &format!("install text mpirun_rsh; $0 record -o {TRACE} ./mpirun_rsh -np 2 n1 n2 ./program"))
        .succeed();
    assert_whole(&scratch, TRACE, 2);
}

#[test]
fn a_host_goes_by_the_schedulers_name_unless_several_were_given_it() {
    require!("mpirun.mpich", "unshare");
    for (node, hosts) in [("n$PMI_RANK.fast", "2 (n0.fast, n1.fast)"), ("first", "2 (host0, host1)")] {
        let scratch = Scratch::default();
        compile(&scratch, "cc", "regions.c", &[]);
        let script = format!("hostname host$PMI_RANK.cluster; SLURMD_NODENAME={node} $0 record -o {TRACE} ./program");
        let mut command = Mpi::Mpich.launch(&scratch, 2);
        command.args(rankline_test_support::own_host()).args(["sh", "-c", &script]).arg(rankline_path()).succeed();
        let described = scratch.rankline(["info", TRACE]).succeed().stdout;
        assert!(described.contains(hosts), "{described}");
    }
}
