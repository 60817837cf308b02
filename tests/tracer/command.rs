//! `rankline record` itself: its two forms, its names and what it says.

use std::fs;

use rankline_test_support::{Run, Scratch, rankline_path, require, shard_paths};

use crate::tools::*;

#[test]
fn around_a_launcher_only_the_ranks_appear_and_a_summary_follows() {
    on_each_library("steps.c", |library, scratch, _| {
        let script = format!("{} -n 2 sh -c 'cd / && {}/program'; exit 9", library.launcher, scratch.root().display());
        let outcome = record(scratch, &[]).args(["sh", "-c", &script]).outcome();
        assert_eq!((outcome.status, outcome.stdout.as_str()), (9, "100 steps\n"));
        assert!(
            outcome.stderr.contains("of 2 ranks in t.rankline") && warnings(&outcome.stderr).is_empty(),
            "{outcome:?}"
        );
        assert_eq!(assert_whole(scratch, TRACE, 2)["threads"], 2);
    });
}

#[test]
fn a_taken_name_is_left_alone_and_the_job_says_where_it_went() {
    on_each_library("steps.c", |library, scratch, program| {
        assert_eq!(library.record(scratch, 2, &[]).arg(program).succeed().stderr.matches("rankline").count(), 0);
        let first = || Vec::from_iter(shard_paths(&scratch.path(TRACE)).iter().map(|path| fs::read(path).unwrap()));
        let before = first();
        let inner = library.record(scratch, 2, &[]).arg(program).succeed();
        let twice = format!("{0} -n 2 ./program; {0} -n 2 ./program", library.launcher);
        let outer = record(scratch, &[]).args(["sh", "-c", &twice]).succeed();
        assert_eq!([&inner, &outer].map(|run| warnings(&run.stderr).len()), [1, 2]);
        assert_eq!((traces(scratch).len(), first() == before), (4, true));
        for trace in traces(scratch) {
            assert_eq!(assert_whole(scratch, &trace, 2)["messages"]["matched"], 200);
            assert!((inner.stderr.clone() + &outer.stderr).contains(trace.to_str().unwrap()));
        }
    });
}

#[test]
fn two_programs_in_one_launch_do_not_mix() {
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    for _ in 0..2 {
        let step =
            [("SLURM_JOB_ID", "81"), ("SLURM_STEP_ID", "0"), ("SLURM_PROCID", "0"), ("SLURM_STEP_NUM_TASKS", "1")];
        scratch.rankline(["record", "./program"]).envs(step).succeed();
    }
    assert!(scratch.path("run-81.rankline").is_dir());
    assert_eq!(traces(&scratch).iter().map(|trace| scratch.dump(trace).len()).collect::<Vec<_>>(), [4, 4]);
}

#[test]
fn a_copy_of_the_command_alone_can_record_and_so_can_its_library() {
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    // Not `fs::copy`: a file that this process has open for writing while another test forks cannot be run.
    scratch.command("cp").arg(rankline_path()).arg("installed").succeed();
    let library = scratch.command("./installed").args(["record", "printenv", "LD_PRELOAD"]).succeed().stdout;
    assert!(library.starts_with(scratch.path("cache").to_str().unwrap()), "{library}");
    let variables = [("LD_PRELOAD", library.trim()), ("RANKLINE_OUTPUT", TRACE), ("RANKLINE_DELAY", "soon")];
    let outcome = scratch.command("./program").envs(variables).succeed();
    assert!(
        matches!(warnings(&outcome.stderr)[..], [line] if line.contains("RANKLINE_DELAY is ignored")),
        "{outcome:?}"
    );
    assert_eq!(calls(&scratch)["solve"], 1);
}

#[test]
fn a_cache_that_cannot_be_used_gives_way_to_the_traces_folder() {
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    record(&scratch, &[]).arg("./program").env("RANKLINE_CACHE", "/proc/cache").succeed();
    assert_eq!(calls(&scratch)["solve"], 1);
}

#[test]
fn what_cannot_be_traced_runs_and_the_user_is_told_why() {
    let scratch = Scratch::default();
    compile_to(&scratch, "cc", "stand_ins.c", "libother.so", &["-DUNKNOWN_MPI", "-shared", "-fPIC"]);
    for (flags, reason) in [
        (&["-DCALLER", "./libother.so"][..], "libother.so is not an MPI library that Rankline knows"),
        (&["-DCALLER", "-DUNKNOWN_MPI"], "has MPI linked in statically"),
        (&["-DCALLER", "-DUNKNOWN_MPI", "-static"], "is linked statically"),
    ] {
        let outcome = record(&scratch, &[]).arg("env").arg(compile(&scratch, "cc", "stand_ins.c", flags)).succeed();
        assert_eq!(outcome.stdout, "stand-in\n126\n");
        assert!(outcome.stderr.contains(reason) && traces(&scratch).is_empty(), "{outcome:?}");
    }
}

#[test]
fn a_static_wrapper_is_no_obstacle() {
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    compile_to(&scratch, "cc", "stand_ins.c", "wrapper", &["-DWRAPPER", "-static"]);
    let stderr = record(&scratch, &[]).args(["./wrapper", "./program"]).succeed().stderr;
    assert_eq!((warnings(&stderr), calls(&scratch)["solve"]), (vec![], 1));
}

#[test]
fn a_missing_program_has_a_shells_status() {
    let scratch = Scratch::default();
    let outcome = record(&scratch, &[]).arg("no-such-program").outcome();
    assert!(outcome.status == 127 && outcome.stderr.contains("cannot run no-such-program"), "{outcome:?}");
    assert!(record(&scratch, &[]).arg("true").succeed().stderr.contains("nothing was recorded"));
    assert!(traces(&scratch).is_empty());
}

#[test]
fn a_mistyped_variable_costs_a_warning_and_a_mistyped_option_is_refused() {
    let scratch = Scratch::default();
    compile(&scratch, "cc", "regions.c", &[]);
    let outcome =
        record(&scratch, &[]).arg("./program").env("RANKLINE_DELAY", "30").env("RANKLINE_PAUSED", "y").succeed();
    assert_eq!((warnings(&outcome.stderr).len(), calls(&scratch)["solve"]), (2, 1), "{outcome:?}");
    assert!(record(&scratch, &["--delay", "30"]).arg("./program").fail().contains("not a time"));
}

#[test]
fn a_program_built_with_the_address_sanitizer_runs() {
    require!("gcc");
    let scratch = Scratch::default();
    record(&scratch, &[]).arg(compile(&scratch, "gcc", "regions.c", &["-fsanitize=address"])).succeed();
    assert_eq!(calls(&scratch)["solve"], 1);
}

#[test]
fn signals_reach_the_program_as_they_would_without_the_command() {
    let scratch = Scratch::default();
    let shell = |script: &str| scratch.command("bash").args(["-c", script]).arg(rankline_path()).succeed().stdout;
    for form in ["", "PMIX_RANK=0"] {
        let ignored = |record| shell(&format!("trap '' PIPE; {form} {record} grep SigIgn /proc/self/status"));
        assert_eq!(ignored("$0 record"), ignored(""));
    }
    let waits = "trap 'echo got it; exit' RTMIN+1; kill -RTMIN+1 $PPID; while sleep 0.1; do :; done";
    assert_eq!(record(&scratch, &[]).args(["bash", "-c", waits]).succeed().stdout, "got it\n");
}

#[test]
fn what_a_launcher_would_run_and_preload_is_recorded() {
    on_each_library("steps.c", |library, scratch, _| {
        library.record(scratch, 2, &[]).arg("program").succeed();
        assert_whole(scratch, TRACE, 2);
        let preload: &[&str] = if library.launcher.contains("openmpi") {
            &["-x", "LD_PRELOAD=libm.so.6"]
        } else {
            &["-genv", "LD_PRELOAD", "libm.so.6"]
        };
        let mut outer = scratch.rankline(["record", "-o", "outer.rankline", &library.launcher]);
        outer.args(preload).args(["-n", "2", "./program"]).succeed();
        assert_whole(scratch, "outer.rankline", 2);
        let stderr = library.record(scratch, 2, &["--ranks", "2-3"]).arg("./program").succeed().stderr;
        assert!(matches!(warnings(&stderr)[..], [line] if line.contains("names none of the 2")), "{stderr}");
    });
}
