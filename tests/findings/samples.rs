//! One real program for each finding. Its planted fault must come first and alone, and be gone once it is fixed.

use rankline_test_support::{Scratch, rankline_path, require};
use serde_json::json;

use crate::tools::*;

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
    let finding = cured("load_imbalance", on_ranks(4));
    assert_eq!(finding["ranks"], json!([3]));
    assert_says(&finding, "MPI_Barrier at load_imbalance.c:13");
    let report = report_on("halo", on_ranks(4));
    assert_eq!((kinds(&report), &first(&report, "load_imbalance")["ranks"]), (vec!["load_imbalance"], &json!([2])));
    assert_eq!((&report["blame"][0]["rank"], &report["blame"][0]["region"]), (&json!(2), &json!("stencil")));
}

#[test]
fn ways_of_passing_messages_badly_are_told_apart() {
    require!("mpicc.openmpi");
    assert_eq!(cured("late_sender", on_ranks(2))["ranks"], json!([0]));
    assert_eq!(cured("late_receiver", on_ranks(2))["ranks"], json!([1]));
    assert_says(&cured("polling", on_ranks(2)), "MPI_Iprobe at polling.c:16");
    assert_says(&cured("small_messages", on_ranks(2)), "400,000 messages");
    assert_says(&cured("transfer", on_ranks(2)), "20 calls of 64.0 MiB each");
    for ranks in [2, 4] {
        cured("serialisation", on_ranks(ranks));
    }
}

#[test]
fn idle_and_waiting_threads_are_told_apart() {
    require!("mpicc.openmpi");
    for kind in ["openmp_serial", "openmp_barrier", "lock_contention"] {
        cured(kind, alone);
    }
    assert_says(&cured("openmp_overhead", alone), "!$omp parallel @openmp_overhead.c");
}

#[test]
fn the_rank_that_went_first_is_named_with_how_and_where() {
    require!("mpicc.openmpi");
    let finding = cured("rank_failed", on_ranks(3));
    assert_eq!((&finding["ranks"], &finding["cost_ns"]), (&json!([2]), &json!(0)));
    for words in ["signal 11 (SIGSEGV)", "after MPI_Barrier at rank_failed.c:15", "took down ranks 0-1"] {
        assert_says(&finding, words);
    }
}

#[test]
fn the_file_system_the_cores_and_the_tracer_can_be_at_fault() {
    require!("mpicc.openmpi", "taskset");
    assert_says(&cured("slow_io", on_ranks(2)), "120,000 accesses of 8 B");
    assert_says(&cured("tracer_overhead", alone), "as measured on its host");
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let on_one_core = |scratch: &Scratch| {
        let mut command = on_ranks(2)(scratch);
        command.args(["taskset", "-c", cores.trim().split(['-', ',']).next().unwrap()]);
        command
    };
    for program in ["oversubscription", "lockstep"] {
        let report = report_on(program, on_one_core);
        assert_says(first(&report, "oversubscription"), "2 threads share 1 core");
        assert_eq!(kinds(&report), [""; 0]);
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
    let finding = cured("slow_host", on_two_hosts);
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
    assert_says(&cured("unmatched_messages", on_ranks(2)), "to rank 1 with tag 99");
    assert_eq!(cured("unfinished_requests", on_ranks(2))["ranks"], json!([0]));
    assert_says(&cured("collective_mismatch", on_ranks(2)), "rank 1 calls bcast with root 1");
}
