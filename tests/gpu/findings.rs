//! Programs with one known cause each.

use rankline_test_support::Run;
use serde_json::{Value, json};

use crate::stand_in::Cuda;
use crate::{TRACE, assert_near, assert_says, by_name, finding_kinds, list};

fn report_on(arguments: &str) -> Option<Value> {
    let mut cuda = Cuda::new()?;
    let program = cuda.program("planted", &[]);
    cuda.record("13").arg(program).args(arguments.split(' ')).succeed();
    Some(cuda.scratch.json("report", TRACE))
}

fn report_on_ranks(device: &str, arguments: &str) -> Option<Value> {
    let mut cuda = Cuda::new()?;
    cuda.record_ranks(device, arguments);
    Some(cuda.scratch.json("report", TRACE))
}

fn cost_share(report: &Value, kind: &str) -> Value {
    let finding = list(&report["findings"]).iter().find(|finding| finding["kind"] == kind).unwrap();
    let window = &report["window"];
    let length = window["to_ns"].as_f64().unwrap() - window["from_ns"].as_f64().unwrap();
    json!(finding["cost_ns"].as_f64().unwrap() / length)
}

#[test]
fn a_device_that_is_kept_busy_has_no_finding_and_is_the_critical_path() {
    for arguments in ["queued 10000", "polling 200"] {
        let Some(report) = report_on(arguments) else { return };
        assert_eq!(finding_kinds(&report), [""; 0], "{arguments}");
        assert_near(&report["gpu"]["parallel"], 1.0, 0.06);
        let on_path = &report["critical_path"][0];
        assert_eq!(on_path["name"], "work(long)", "{arguments}");
        assert!(
            report["time"]["gpu_waiting_ns"].as_f64() > report["time"]["computing_ns"].as_f64(),
            "{:#}",
            report["time"]
        );
    }
}

#[test]
fn an_idle_device_is_put_down_to_what_its_host_did() {
    for (arguments, key, words) in [
        ("computing 250", "computing_ns", "the host is computing"),
        ("asleep 40", "asleep_ns", "the host is asleep"),
        ("io 60", "io_ns", "the host is in file I/O"),
        ("tiny 60000", "launching_ns", "the host is launching tiny kernels"),
        ("mpi 30", "mpi_ns", "the host is in MPI"),
    ] {
        let report =
            if key == "mpi_ns" { report_on_ranks("$OMPI_COMM_WORLD_RANK", arguments) } else { report_on(arguments) };
        let Some(report) = report else { return };
        let (gpu, first) = (&report["gpu"], &report["findings"][0]);
        assert_eq!(first["kind"], "gpu_idle", "{arguments}");
        assert_says(first["message"].as_str().unwrap(), words);
        let idle = |device: &Value| device["recorded_ns"].as_f64().unwrap() - device["busy_ns"].as_f64().unwrap();
        let idle: f64 = list(&gpu["devices"]).iter().map(idle).sum();
        assert_near(&gpu["idle"][key], idle, 0.15 * idle);
        if key == "computing_ns" {
            assert_near(&gpu["orchestration"], 0.25, 0.03);
            assert_near(&cost_share(&report, "gpu_idle"), 0.75, 0.03);
        }
    }
}

#[test]
fn copies_that_no_kernel_overlaps_cost_their_time() {
    let Some(report) = report_on("copies 120") else { return };
    // Two copies of 3.36 ms go with each kernel of 2 ms.
    assert_eq!(finding_kinds(&report), ["gpu_copies"]);
    assert_near(&report["gpu"]["copies"], 0.23, 0.005);
    assert_near(&cost_share(&report, "gpu_copies"), 0.75, 0.04);
    assert_eq!(by_name(&report["gpu"]["transfers"], "bytes")["Copy to host"], 120 << 25);
}

#[test]
fn a_copy_that_a_kernel_hides_is_not_blamed() {
    let Some(report) = report_on("hidden 100") else { return };
    assert_eq!(finding_kinds(&report), ["gpu_copies"]);
    assert_says(report["findings"][0]["message"].as_str().unwrap(), "The costliest is \"Copy to host\"");
}

#[test]
fn a_rank_that_waits_for_another_blames_the_kernel_of_that_rank() {
    let Some(report) = report_on_ranks("$OMPI_COMM_WORLD_RANK", "uneven 30") else { return };
    assert_eq!(finding_kinds(&report), ["gpu_imbalance"]);
    assert_eq!(report["findings"][0]["ranks"], json!([1]));
    assert_near(&report["gpu"]["load_balance"], 2.0 / 3.0, 0.005);
    assert_near(&cost_share(&report, "gpu_imbalance"), 1.0 / 3.0, 0.03);
    // Its own thread waits 30 ms a step for it, and the other rank 20 ms more.
    let cause = &report["blame"][0];
    assert_eq!([&cause["rank"], &cause["region"]], [&json!(1), &json!("work(long)")]);
    assert_near(&cause["time_ns"], 30.0 * 50e6, 0.1e9);
}

#[test]
fn a_device_that_ranks_share_counts_once() {
    let Some(report) = report_on_ranks("0", "uneven 10") else { return };
    let devices = list(&report["gpu"]["devices"]);
    assert_eq!((devices.len(), &devices[0]["ranks"]), (1, &json!([0, 1])));
    // The stand-ins do not know of each other, so their kernels overlap.
    assert_near(&devices[0]["kernels_ns"], 0.3e9, 0.02e9);
    assert_eq!(report["gpu"]["load_balance"], 1.0);
}
