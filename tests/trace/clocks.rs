//! A live run whose second rank is on a host of its own, with a clock that is hours off.

use std::process::Command;

use rankline_test_support::{Mpi, Run, Scratch, own_host, project_path, rankline_path, require};
use serde_json::json;

/// Records two ranks, and gives what they print. The second's clocks are hours off, and gain 100 parts in a million.
fn record_on_two_hosts(scratch: &Scratch, source: &str, argument: &str) -> String {
    let program = Mpi::OpenMpi.compile(scratch, &project_path(source), &[]);
    let record = |command: &mut Command| {
        command.arg(rankline_path()).args(["record", "-o", "run.rankline", "--"]).arg(&program).arg(argument);
    };
    let mut command = Mpi::OpenMpi.launch(scratch, 1);
    record(&mut command);
    command.args([":", "-n", "1"]).args(own_host()).args(["--time", "--monotonic", "5000", "--fork"]);
    record(command.args(["sh", "-c", r#"hostname far-away; exec faketime -m -f "+2h x1.0001" "$@""#, "sh"]));
    command.succeed().stdout
}

#[test]
fn waits_are_within_three_percent_when_one_host_always_waits() {
    require!("mpicc.openmpi", "unshare", "faketime");
    for waiter in ["0", "1"] {
        let scratch = Scratch::default();
        let printed = record_on_two_hosts(&scratch, "tests/trace/programs/one_side_waits.c", waiter);
        let truth: f64 = printed.lines().map(|line| line.parse::<f64>().unwrap()).sum();
        let found = scratch.json("report", "run.rankline")["waits"]["late_sender_ns"].as_f64().unwrap();
        assert!(truth > 2e9 && (found / truth - 1.0).abs() < 0.03, "{found} for {truth}");
        let info = scratch.json("info", "run.rankline");
        assert_eq!((&info["hosts"], &info["messages"]["backward"]), (&json!(2), &json!(0)));
    }
}

#[test]
fn a_second_host_is_aligned_from_the_trace() {
    require!("mpicc.openmpi", "unshare", "faketime");
    let scratch = Scratch::default();
    record_on_two_hosts(&scratch, "sample-traces/programs/halo.c", "");

    let raw = scratch.rankline(["info", "--json", "--raw-times", "run.rankline"]).succeed().json();
    assert!(raw["duration_ns"].as_f64() > Some(7e12) && raw["messages"]["backward"] == 48, "{raw:#}");
    let info = scratch.json("info", "run.rankline");
    assert_eq!(
        (&info["hosts"], &info["messages"]["matched"], &info["messages"]["backward"]),
        (&json!(2), &json!(96), &json!(0))
    );
    assert!(info["duration_ns"].as_f64() < Some(60e9) && info["clock_error_ns"].is_u64(), "{info:#}");
    let report = scratch.json("report", "run.rankline");
    assert_eq!(
        (&report["findings"][0]["kind"], &report["findings"][0]["ranks"]),
        (&json!("load_imbalance"), &json!([0]))
    );
}
