//! What is said of a rank must hold for all its threads, and not only for the main one.

use rankline_test_support::{Run, Scratch, project_path, require};

use crate::tools::{MPI, alone, take_turn};

#[test]
fn a_failure_is_placed_on_the_thread_that_brought_it_about() {
    require!("mpicc.openmpi");
    let scratch = Scratch::default();
    let program = MPI.compile(&scratch, &project_path("tests/findings/programs/threads.c"), &["-fopenmp"]);
    for (who, how, other, manner, place) in [
        ("worker", "crash", "waits", "SIGSEGV", "on OMP thread 1, in !$omp parallel"),
        ("worker", "exit", "sleeps", "status 3", "on OMP thread 1, in !$omp parallel"),
        ("worker", "abort", "sleeps", "MPI_Abort with code 5", "on OMP thread 1, in MPI_Abort"),
        ("pthread", "crash", "sleeps", "SIGSEGV", "on a thread that made no recorded call."),
    ] {
        let (_turn, trace) = (take_turn(), format!("{who}-{how}.rankline"));
        MPI.record(&scratch, 2, &trace).arg(&program).args([who, how, other]).outcome();
        let packed = format!("packed-{trace}");
        scratch.rankline(["convert", &trace, &packed, "--to", "rankline"]).succeed();
        for trace in [trace, packed] {
            let finding = scratch.json("report", &trace)["findings"][0].take();
            let message = finding["message"].as_str().unwrap();
            assert!(finding["kind"] == "rank_failed" && finding["ranks"][0] == 0, "{finding}");
            assert!(message.contains(manner) && message.contains(place) && !message.contains("MPI_Recv"), "{message}");
        }
    }
}

#[test]
fn the_cores_are_those_that_all_threads_had_for_most_of_the_run() {
    require!("mpicc.openmpi", "taskset");
    let cores = |environment: &[&str], tenths: Option<&str>| {
        let (_turn, scratch) = (take_turn(), Scratch::default());
        let program = MPI.compile(&scratch, &project_path("tests/findings/programs/bound.c"), &["-fopenmp"]);
        alone(&scratch).args(["taskset", "-c", "0,1", "env"]).args(environment).arg(program).args(tenths).succeed();
        scratch.json("info", "run.rankline")["cores"][0].take()
    };
    assert_eq!(cores(&["OMP_PROC_BIND=true", "OMP_PLACES={0},{1}"], None), "0-1");
    assert_eq!(cores(&[], Some("100000000001")), "0-1");
    assert_eq!(cores(&[], Some("011111111110")), "0");
}
