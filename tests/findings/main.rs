//! One real program for each finding, whose planted fault must come out first.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

use rankline_test_support::{Mpi, Run, Scratch, project_path, rankline_path, require};
use serde_json::{Value, json};

/// The programs would disturb each other's timing.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

const MPI: Mpi = Mpi::OpenMpi;

/// The report on a program of `sample-traces/programs`, recorded as `launch` says.
fn report_on(program: &str, launch: impl Fn(&Scratch) -> Command) -> Value {
    let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let scratch = Scratch::default();
    let program = MPI.compile(&scratch, &project_path(&format!("sample-traces/programs/{program}.c")), &["-fopenmp"]);
    launch(&scratch).arg(program).env("OMP_WAIT_POLICY", "passive").outcome();
    let report = scratch.json("report", "run.rankline");
    MPI.launch(&scratch, 2).arg(rankline_path()).args(["index", "--mpi", "--force", "run.rankline"]).succeed();
    assert_eq!(scratch.json("report", "run.rankline"), report, "two processes find something else");
    report
}

fn on_ranks(ranks: u32) -> impl Fn(&Scratch) -> Command {
    move |scratch| MPI.record(scratch, ranks, "run.rankline")
}

fn alone(scratch: &Scratch) -> Command {
    scratch.rankline(["record", "-o", "run.rankline", "--no-throttle", "--"])
}

/// Each rank gets the signal that a scheduler sends when time is up.
fn killed(ranks: u32, signal: &'static str) -> impl Fn(&Scratch) -> Command {
    move |scratch| {
        let mut command = MPI.launch(scratch, ranks);
        command.args(["timeout", "--foreground", "-s", signal, "4"]).arg(rankline_path()).args([
            "record",
            "-o",
            "run.rankline",
            "--",
        ]);
        command
    }
}

#[track_caller]
fn first<'a>(report: &'a Value, kind: &str) -> &'a Value {
    assert_eq!(report["findings"][0]["kind"], kind, "{:#}", report["findings"]);
    &report["findings"][0]
}

#[track_caller]
fn assert_says(finding: &Value, words: &str) {
    assert!(finding["message"].as_str().unwrap().contains(words), "{finding:#}");
}

#[test]
fn a_healthy_run_has_no_finding() {
    require!("mpicc.openmpi");
    let report = report_on("healthy", on_ranks(2));
    assert_eq!(report["findings"], json!([]));
    assert!(report["efficiency"]["parallel"].as_f64().unwrap() > 0.9);
}

#[test]
fn uneven_work_is_put_down_to_its_rank_and_region() {
    require!("mpicc.openmpi");
    let report = report_on("load_imbalance", on_ranks(4));
    assert_eq!(first(&report, "load_imbalance")["ranks"], json!([3]));
    assert_says(&report["findings"][0], "MPI_Barrier at load_imbalance.c:13");
    let report = report_on("halo", on_ranks(4));
    assert_eq!(first(&report, "load_imbalance")["ranks"], json!([2]));
    assert_eq!((&report["blame"][0]["rank"], &report["blame"][0]["region"]), (&json!(2), &json!("stencil")));
}

#[test]
fn ways_of_passing_messages_badly_are_told_apart() {
    require!("mpicc.openmpi");
    assert_eq!(first(&report_on("late_sender", on_ranks(2)), "late_sender")["ranks"], json!([0]));
    assert_eq!(first(&report_on("late_receiver", on_ranks(2)), "late_receiver")["ranks"], json!([1]));
    assert_eq!(first(&report_on("polling", on_ranks(2)), "polling")["ranks"], json!([1]));
    assert_says(first(&report_on("small_messages", on_ranks(2)), "small_messages"), "100,000 messages");
    for ranks in [2, 4] {
        first(&report_on("serialisation", on_ranks(ranks)), "serialisation");
    }
}

#[test]
fn idle_and_waiting_threads_are_told_apart() {
    require!("mpicc.openmpi");
    for kind in ["openmp_serial", "openmp_barrier", "lock_contention"] {
        first(&report_on(kind, alone), kind);
    }
}

#[test]
fn the_file_system_the_cores_and_the_tracer_can_be_at_fault() {
    require!("mpicc.openmpi", "taskset");
    let report = report_on("slow_io", on_ranks(2));
    assert_says(first(&report, "slow_io"), "60,000 accesses of 8 B");
    first(&report_on("tracer_overhead", alone), "tracer_overhead");
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let on_one_core = |scratch: &Scratch| {
        let mut command = on_ranks(2)(scratch);
        command.args(["taskset", "-c", cores.trim().split(['-', ',']).next().unwrap()]);
        command
    };
    for program in ["oversubscription", "lockstep"] {
        assert_says(first(&report_on(program, on_one_core), "oversubscription"), "2 threads share 1 core");
    }
}

#[test]
fn a_slow_host_is_named_with_the_list_to_exclude() {
    require!("mpicc.openmpi", "unshare");
    let on_two_hosts = |scratch: &Scratch| {
        let mut command = MPI.launch(scratch, 4);
        let name_host =
            r#"if [ "$OMPI_COMM_WORLD_RANK" -lt 2 ]; then hostname quick1; else hostname slow7; fi; exec "$@""#;
        command.args(rankline_test_support::own_host()).args(["sh", "-c", name_host, "sh"]);
        command.arg(rankline_path()).args(["record", "-o", "run.rankline", "--"]);
        command
    };
    let report = report_on("slow_host", on_two_hosts);
    let finding = first(&report, "slow_host");
    assert_eq!((&finding["hosts"], &finding["ranks"]), (&json!(["slow7"]), &json!([2, 3])));
    assert!(finding["advice"].as_str().unwrap().contains("--exclude=slow7"));
}

#[test]
fn a_deadlock_is_told_from_a_hang_and_from_running_out_of_time() {
    require!("mpicc.openmpi");
    for signal in ["TERM", "KILL"] {
        let report = report_on("deadlock", killed(3, signal));
        assert_says(
            first(&report, "deadlock"),
            "rank 0 waits in MPI_Recv for rank 1; rank 1 waits in MPI_Recv for rank 2; rank 2 waits in MPI_Recv for rank 0",
        );
        assert_eq!(report["stopped"], json!([{"call": "MPI_Recv", "ranks": [0, 1, 2]}]));
    }
    let report = report_on("skipped_collective", killed(3, "TERM"));
    assert_says(first(&report, "deadlock"), "in MPI_Barrier for rank 2, which never reached it");
    assert_eq!(first(&report_on("hang", killed(2, "TERM")), "hang")["ranks"], json!([1]));
    assert_eq!(report_on("out_of_time", killed(2, "TERM"))["findings"], json!([]));
}

#[test]
fn errors_that_a_run_survives_are_reported() {
    require!("mpicc.openmpi");
    assert_says(first(&report_on("unmatched_messages", on_ranks(2)), "unmatched_messages"), "to rank 1 with tag 99");
    assert_eq!(first(&report_on("unfinished_requests", on_ranks(2)), "unfinished_requests")["ranks"], json!([0]));
    assert_says(
        first(&report_on("collective_mismatch", on_ranks(2)), "collective_mismatch"),
        "rank 1 calls bcast with root 1",
    );
}
