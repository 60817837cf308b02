//! A live run whose second rank is on a host of its own, with a clock that is hours off.

use rankline_test_support::{Mpi, Run, Scratch, own_host, project_path, rankline_path, require};
use serde_json::json;

#[test]
fn a_second_host_is_aligned_from_the_trace() {
    require!("mpicc.openmpi", "unshare", "faketime");
    let (scratch, mpi) = (Scratch::default(), Mpi::OpenMpi);
    let program = mpi.compile(&scratch, &project_path("sample-traces/programs/halo.c"), &[]);
    let record = [
        rankline_path().into_os_string(),
        "record".into(),
        "-o".into(),
        "run.rankline".into(),
        "--".into(),
        program.into(),
    ];
    let mut command = mpi.launch(&scratch, 1);
    command.args(&record).args([":", "-n", "1"]).args(own_host()).args(["--time", "--monotonic", "5000", "--fork"]);
    command.args(["sh", "-c", r#"hostname far-away; exec faketime -m -f +2h "$@""#, "sh"]).args(&record);
    command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1").succeed();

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
