//! The printed scripts, on a real Slurm and under bash with PBS's variables.

use std::fs;

use rankline_test_support::{Cluster, Mpi, Run, Scratch, project_path, require};
use serde_json::Value;

use crate::{libraries_on, with_app};

const STEPS: &str = "tests/tracer/programs/steps.c";

#[track_caller]
fn whole_trace(scratch: &Scratch, name: &str) -> Value {
    let info = scratch.json("info", format!("{name}.rankline"));
    assert_eq!((&info["ranks"], &info["complete"]), (&2.into(), &true.into()), "{info:#}");
    assert_eq!(info["messages"]["matched"], 200);
    info
}

#[track_caller]
fn assert_reported_and_exported(scratch: &Scratch, name: &str, log: &str) {
    assert!(log.contains("100 steps") && log.contains("MPI_Sendrecv_replace"), "{log}");
    let events = scratch.command("otf2-print").arg(format!("{name}-otf2/traces.otf2")).succeed().stdout;
    assert_eq!(events.lines().filter(|line| line.starts_with("MPI_SEND ")).count(), 200);
}

#[test]
fn sbatch_records_reports_and_exports_and_the_trace_describes_the_job() {
    require!("otf2-print");
    for mpi in libraries_on(Cluster::Slurm) {
        let scratch = with_app(mpi, STEPS);
        let script = r#"rankline job-script slurm -- ./app "it's \$two words" > job.sh; sbatch --wait job.sh"#;
        Cluster::Slurm.shell(&scratch, mpi, script).env("ACCESS_TOKEN", "kept-out-of-the-trace").succeed();
        let log = fs::read_to_string(scratch.path("slurm-4100.out")).unwrap();
        assert_reported_and_exported(&scratch, "run-4100", &log);

        let info = whole_trace(&scratch, "run-4100");
        assert_eq!((&info["properties"]["job"], &info["command"][1]), (&"4100".into(), &"it's $two words".into()));
        let version = if mpi == Mpi::Mpich { "MPICH Version: 4" } else { "Open MPI v" };
        assert!(info["properties"]["mpi"].as_str().unwrap().starts_with(version), "{info:#}");
        assert!(info["cores"][0].as_str().unwrap().starts_with(char::is_numeric), "{info:#}");
        let described = scratch.rankline(["info", "run-4100.rankline"]).succeed().stdout;
        assert!(described.contains("1 (localhost)"), "{described}");
        // Definitions may be compressed, so the export and `info` are searched too.
        assert!(!info.to_string().contains("kept-out"));
        let search = ["-r", "kept-out", "run-4100.rankline", "run-4100-otf2"];
        assert_eq!(scratch.command("grep").args(search).outcome().status, 1);
    }
}

#[test]
fn the_always_on_script_records_a_summary() {
    for mpi in libraries_on(Cluster::Slurm).take(1) {
        let scratch = with_app(mpi, STEPS);
        Cluster::Slurm
            .shell(&scratch, mpi, "rankline job-script --summary slurm > job.sh; sbatch --wait job.sh")
            .succeed();
        let [script, log] = ["job.sh", "slurm-4100.out"].map(|name| fs::read_to_string(scratch.path(name)).unwrap());
        assert!(script.contains("record --summary") && log.contains("MPI_Sendrecv_replace"), "{script} {log}");
        assert!(!scratch.path("run-4100-otf2").exists());
        whole_trace(&scratch, "run-4100");
    }
}

#[test]
fn a_step_whose_ranks_die_ends_and_keeps_every_message() {
    for mpi in libraries_on(Cluster::Slurm) {
        let scratch = with_app(mpi, STEPS);
        let script = "for how in kill kill-all error; do
            ! srun -K -n 2 rankline record -o $how.rankline ./app $how
            while grep -qs \"^rankline-keeper.*$PWD\" /proc/[0-9]*/cmdline; do sleep 0.1; done
        done";
        Cluster::Slurm.shell(&scratch, mpi, script).succeed();
        for (how, messages) in [("kill", 200), ("kill-all", 202), ("error", 200)] {
            assert_eq!(scratch.json("info", format!("{how}.rankline"))["messages"]["matched"], messages, "{how}");
        }
    }
}

#[test]
fn array_tasks_and_steps_get_a_trace_each() {
    for mpi in libraries_on(Cluster::Slurm).take(1) {
        let scratch = with_app(mpi, STEPS);
        let script = "
            rankline job-script slurm > job.sh
            sbatch --array 1-2 job.sh
            sbatch -n 2 --array 7-8 --wrap 'srun rankline record ./app'
            while [ -n \"$(squeue --noheader)\" ]; do sleep 0.2; done
            sbatch -n 4 --wait --wrap '
                for step in 0 1; do srun --exact -n 2 rankline record ./app & done; wait
                rankline record srun -n 2 ./app'
            ls -d *.rankline";
        let printed = Cluster::Slurm.shell(&scratch, mpi, script).succeed().stdout;
        let jobs: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("Submitted batch job ")).collect();
        let names: Vec<_> = printed.lines().filter_map(|line| line.strip_suffix(".rankline")).collect();
        let job_of = |name: &&str| whole_trace(&scratch, name)["properties"]["job"].as_str().unwrap().to_owned();
        let expected = [(0, "_1"), (0, "_2"), (1, "_7"), (1, "_8"), (2, ""), (2, ""), (2, "")];
        let expected = expected.map(|(job, task)| format!("{}{task}", jobs[job]));
        assert_eq!(names.iter().map(job_of).collect::<Vec<_>>(), expected);
        assert!(names.iter().zip(expected).all(|(name, job)| name.starts_with(&format!("run-{job}"))), "{names:?}");
    }
}

#[test]
fn a_cancelled_job_leaves_a_trace_that_shows_where_it_hung() {
    for mpi in libraries_on(Cluster::Slurm) {
        let scratch = with_app(mpi, STEPS);
        let script = "
            rankline job-script slurm ./app hang > job.sh
            sbatch job.sh
            until grep -qs '100 steps' slurm-4100.out; do sleep 0.1; done
            sleep 1
            scancel 4100
            while [ -n \"$(squeue --noheader)\" ]; do sleep 0.2; done";
        Cluster::Slurm.shell(&scratch, mpi, script).succeed();
        let info = scratch.json("info", "run-4100.rankline");
        assert_eq!((&info["complete"], &info["messages"]["matched"]), (&false.into(), &200.into()), "{info:#}");
        let stop = &info["stopped"][0];
        assert_eq!((&stop["call"], &stop["pending"][0]["tag"]), (&"MPI_Recv".into(), &42.into()), "{info:#}");
    }
}

#[test]
fn the_pbs_script_reaches_its_hosts_and_a_rerun_reports_its_own_trace() {
    require!("otf2-print");
    for mpi in libraries_on(Cluster::Hosts) {
        let scratch = with_app(mpi, STEPS);
        fs::write(scratch.path("nodes"), "node1\nnode2\n").unwrap();
        let run = |ending: &str| {
            // A launcher that was built for PBS reads the file of nodes unasked.
            let script = format!(
                "rankline job-script PBS ./app {ending} > job.sh
                export PBS_O_WORKDIR=$PWD PBS_NODEFILE=$PWD/nodes PBS_JOBID='77[3].head.example'
                export OMPI_MCA_orte_default_hostfile=$PBS_NODEFILE HYDRA_HOST_FILE=$PBS_NODEFILE
                export OMPI_MCA_rmaps_base_mapping_policy=node
                cd && bash $PBS_O_WORKDIR/job.sh"
            );
            Cluster::Hosts.shell(&scratch, mpi, &script).outcome()
        };
        let first = run("");
        assert_eq!(first.status, 0, "{first:#?}");
        assert_reported_and_exported(&scratch, "run-77_3", &first.stdout);
        let info = whole_trace(&scratch, "run-77_3");
        assert_eq!((&info["hosts"], &info["properties"]["job"]), (&2.into(), &"77[3].head.example".into()));

        let rerun = run("abort");
        assert!(rerun.status == 7 && rerun.stdout.contains("MPI_Abort"), "{rerun:#?}");
        assert!(scratch.path("run-77_3-again-otf2/traces.otf2").exists());
    }
}

#[test]
fn the_subcommand_prints_the_books_files_and_refuses_a_second_launcher() {
    let scratch = Scratch::default();
    for scheduler in ["slurm", "pbs"] {
        let file = fs::read_to_string(project_path(&format!("job-scripts/{scheduler}.sh"))).unwrap();
        assert_eq!(scratch.rankline(["job-script", scheduler]).succeed().stdout, file);
    }
    assert!(scratch.rankline(["job-script", "slurm", "srun", "./app"]).fail().contains("leave out srun"));
    assert!(scratch.rankline(["job-script", "lsf"]).fail().contains("slurm, pbs"));
}
