//! Score-P's archives of CUDA and HIP runs, held against what the reference reader prints, and one like rocprofv3's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use otf2_sys::constants::{location_type, paradigm, role};
use rankline_test_support::{Run, Scratch, project_path, require};
use serde_json::{Value, json};

use crate::foreign::{Foreign, enter, leave};
use crate::printed::Printed;
use crate::{assert_near, assert_says, by_name, finding_kinds, list};

fn anchor(name: &str) -> PathBuf {
    project_path("../shared/otf2-archives").join(name).join("traces.otf2")
}

#[test]
fn kernels_and_copies_are_those_of_the_archive() {
    require!("otf2-print", anchor("casita-cuda-simple"));
    for name in ["casita-cuda-simple", "casita-jacobi-cuda", "fastotf2-mi300"] {
        let scratch = Scratch::default();
        let (printed, gpu) =
            (Printed::read(&scratch, anchor(name)), scratch.json("report", anchor(name))["gpu"].take());
        let tick_ns = 1e9 / printed.definitions[0].number("Ticks per Seconds") as f64;
        let streams = printed.defined("LOCATION").filter(|it| it.field("Type") == "ACCELERATOR_STREAM");
        let (mut kernels, mut bytes, mut entered) = (BTreeMap::<&str, (u64, f64)>::new(), [0, 0], 0);
        for event in streams.flat_map(|stream| printed.on(stream.id)) {
            match event.kind.as_str() {
                "ENTER" => entered = event.time,
                "LEAVE" if event.field("Region").contains("kernel") => {
                    let (calls, time) = kernels.entry(event.field("Region")).or_default();
                    (*calls, *time) = (*calls + 1, *time + (event.time - entered) as f64 * tick_ns);
                }
                kind @ ("RMA_GET" | "RMA_PUT") => bytes[usize::from(kind == "RMA_PUT")] += event.number("Bytes"),
                _ => {}
            }
        }
        let mut kernels = Vec::from_iter(kernels.into_values());
        kernels.sort_by(|a, b| b.1.total_cmp(&a.1));
        assert_eq!((list(&gpu["kernels"]).len(), kernels.len()), (2, 2), "{name}");
        for (kernel, &(calls, time)) in list(&gpu["kernels"]).iter().zip(&kernels) {
            assert!(kernel["calls"] == calls && kernel["name"].as_str().unwrap().contains("_kernel(float"), "{kernel}");
            assert_near(&kernel["time_ns"], time, calls as f64);
        }
        let copied = by_name(&gpu["transfers"], "bytes");
        assert_eq!(["Copy to device", "Copy to host"].map(|name| copied.get(name).copied().unwrap_or(0)), bytes);
        let [parallel, balance, copies, orchestration] =
            ["parallel", "load_balance", "copies", "orchestration"].map(|key| gpu[key].as_f64().unwrap());
        assert_near(&json!(balance * copies * orchestration), parallel, 1e-9);
        let mean_kernels = kernels.iter().map(|(_, time)| time).sum::<f64>() / 2.0;
        assert_near(&gpu["parallel"], mean_kernels / gpu["devices"][0]["recorded_ns"].as_f64().unwrap(), 1e-4);
    }
}

#[test]
fn each_archive_tells_its_story() {
    require!(anchor("casita-cuda-simple"));
    let report = |name| Scratch::default().json("report", anchor(name));
    let first_message = |report: &Value| report["findings"][0]["message"].as_str().unwrap().to_owned();

    let short = report("casita-cuda-simple");
    assert_eq!(finding_kinds(&short), ["gpu_idle", "openmp_serial", "gpu_copies"]);
    assert_says(&first_message(&short), "before a device's first work");

    assert_says(&first_message(&report("casita-jacobi-cuda")), "idle for 99% of the run. Meanwhile the host is in MPI");

    // One thread gives a long kernel to one device and waits, and only then a short one to the other.
    let in_turn = report("fastotf2-mi300");
    assert_eq!(finding_kinds(&in_turn), ["gpu_idle", "gpu_imbalance"]);
    assert_says(&first_message(&in_turn), "waiting for another device");
    assert_near(&in_turn["gpu"]["load_balance"], (4.735 + 1.628) / 2.0 / 4.735, 0.001);
    let heavy = "heavy_kernel(float*, float const*)";
    assert_eq!([&in_turn["critical_path"][0]["name"], &in_turn["blame"][0]["region"]], [heavy; 2]);
}

/// It has a group for each processor, the CPU too. A copy lies in that of its destination, as does an allocation.
#[test]
fn the_cpu_is_no_device_in_an_archive_with_the_habits_of_rocprofv3() {
    require!("otf2-print");
    for (devices, busy_ns) in [(1, 70_000), (2, 60_000)] {
        let (scratch, mut archive) = (Scratch::default(), Foreign::default());
        let regions = [
            ("hipLaunchKernel", role::FUNCTION),
            ("hipMemcpy", role::FUNCTION),
            ("stencil(float*)", role::FUNCTION),
            ("MEMORY_COPY_DEVICE_TO_HOST", role::DATA_TRANSFER),
            ("MEMORY_ALLOCATION_ALLOCATE", role::ALLOCATE),
        ];
        (0..).zip(regions).for_each(|(id, (name, role))| _ = archive.region_of(id, name, role, paradigm::HIP));
        let (visit, stream) =
            (|region, from, to| vec![enter(from, region), leave(to, region)], location_type::ACCELERATOR_STREAM);
        archive.clock(1_000_000, 0).thread(0, 0, [visit(0, 0, 10), visit(1, 10, 100)].concat());
        archive.location(1, 7, stream, visit(3, 85, 95)).location(2, 7, stream, visit(4, 2, 8));
        (0..devices).for_each(|device| _ = archive.location(3 + device, 8 + device as u32, stream, visit(2, 20, 80)));
        let gpu = scratch.json("report", archive.write(&scratch))["gpu"].take();
        assert_eq!(by_name(&gpu["kernels"], "calls"), [("stencil(float*)", devices)].into());
        assert_eq!([&gpu["load_balance"], &gpu["parallel"]], [1.0, 0.6]);
        assert_eq!([&gpu["devices"][0]["busy_ns"], &gpu["transfers"][0]["time_ns"]], [busy_ns, 10_000]);
        assert!(gpu["transfers"][0]["bytes"].is_null());
    }
}

#[test]
fn a_rank_a_phase_and_a_comparison_say_what_they_can_of_devices() {
    let (scratch, archive) = (Scratch::default(), anchor("casita-cuda-simple"));
    require!(&archive);
    let report = |options: [&str; 2]| {
        let mut command = scratch.rankline(["report"]);
        command.arg(&archive).args(options);
        command
    };
    let one = report(["--ranks", "1"]).arg("--json").succeed().json();
    assert_eq!([&one["time"]["unknown_ns"], &one["gpu"]["devices"][0]["ranks"]], [&json!(0), &json!([1])]);
    assert_near(&one["gpu"]["parallel"], (9.170 + 4.915) / 632.6, 1e-4);
    assert_says(&report(["--phase", "jacobi"]).succeed().stdout, "The devices are not judged");
    assert_says(&report(["--phase", "Copy to host"]).fail(), "runs on no thread");

    let mut compare = scratch.rankline(["compare"]);
    compare.args([archive, anchor("casita-jacobi-cuda")]);
    assert_says(&compare.succeed().stdout, "GPU efficiency 2.2% 0.8%");
}
