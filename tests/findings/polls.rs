//! Ranks that poll: on a shared core, and as they end.

use std::path::PathBuf;

use rankline_test_support::{Run, Scratch, project_path, require};

use crate::tools::{MPI, take_turn};

fn program(scratch: &Scratch) -> PathBuf {
    MPI.compile(scratch, &project_path("tests/findings/programs/polls.c"), &[])
}

/// The seconds that two ranks on one core spend computing, and without a core.
fn on_one_core(how: &str, yields: &str) -> [f64; 2] {
    let (_turn, scratch) = (take_turn(), Scratch::default());
    let mut command = MPI.record(&scratch, 2, "run.rankline");
    command.env("OMPI_MCA_mpi_yield_when_idle", yields).args(["taskset", "-c", "0"]);
    command.arg(program(&scratch)).arg(how).succeed();
    let time = scratch.json("report", "run.rankline")["time"].take();
    ["computing_ns", "no_core_ns"].map(|class| time[class].as_f64().unwrap() / 1e9)
}

#[test]
fn ranks_that_lose_their_core_between_polls_do_not_compute() {
    require!("mpicc.openmpi", "taskset");
    let [computing, no_core] = on_one_core("nothing", "0");
    assert!(computing < 0.1 && no_core > 0.8, "{computing} {no_core}");
}

#[test]
fn ranks_that_yield_their_core_in_polls_keep_their_work() {
    require!("mpicc.openmpi", "taskset");
    let [computing, no_core] = on_one_core("work", "1");
    assert!((0.9..1.2).contains(&computing) && no_core > 0.8, "{computing} {no_core}");
}

#[test]
fn a_rank_that_ends_itself_between_polls_is_not_in_mpi() {
    require!("mpicc.openmpi");
    for (how, manner) in [("exit", "status 3"), ("crash", "SIGABRT"), ("trap", "SIGTRAP")] {
        let (_turn, scratch) = (take_turn(), Scratch::default());
        MPI.record(&scratch, 2, "run.rankline").arg(program(&scratch)).arg(how).outcome();
        let finding = scratch.json("report", "run.rankline")["findings"][0].take();
        let message = finding["message"].as_str().unwrap();
        assert!(finding["kind"] == "rank_failed" && finding["ranks"][0] == 1, "{finding}");
        assert!(message.contains(manner) && message.contains("after MPI_Iprobe"), "{message}");
        assert!(!message.contains("MPI error") && !message.contains("in MPI_Iprobe"), "{message}");
        let warnings = scratch.json("info", "run.rankline")["warnings"].take();
        assert!(warnings[0].as_str().unwrap().starts_with("rank 1 "), "{warnings}");
    }
}
