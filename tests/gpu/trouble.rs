//! The job goes on whatever CUPTI does, with one warning, and the report gives no figure that the trace cannot.

use std::path::Path;

use rankline_test_support::{Outcome, Run, require};

use crate::stand_in::{Cuda, RELEASES, real_cupti};
use crate::{TRACE, assert_near, assert_says, by_name, finding_kinds, source, warnings};

#[track_caller]
fn assert_warns_once(outcome: &Outcome, expected: &str) {
    let warnings = warnings(&outcome.stderr);
    assert!(warnings.len() == 1 && warnings[0].contains(expected), "{outcome:#?}");
}

fn record_with(cuda: &mut Cuda, folder: &Path) -> std::process::Command {
    let _ = std::fs::remove_dir_all(cuda.scratch.path(TRACE));
    let (command, program) = (cuda.scratch.rankline(["record", "--gpu", "--"]), cuda.program("streams", &[]));
    let mut command = cuda.with_libraries(command, folder);
    command.arg(program);
    command
}

fn doctor(cuda: &mut Cuda, folder: &Path, settings: &[(&str, &str)]) -> String {
    let (command, program) = (cuda.scratch.rankline(["doctor"]), cuda.program("streams", &[]));
    cuda.with_libraries(command, folder).envs(settings.iter().copied()).arg(program).outcome().stdout
}

#[test]
fn a_missing_cupti_is_named() {
    let Some(mut cuda) = Cuda::new() else { return };
    let outcome = record_with(&mut cuda, Path::new("/nowhere")).succeed();
    assert_eq!(outcome.stdout, "done\n");
    assert_warns_once(&outcome, "no CUPTI of CUDA 11.8 to 13 was found");
    assert_says(&doctor(&mut cuda, Path::new("/nowhere"), &[]), "--gpu finds no CUPTI of CUDA 11.8 to 13");
}

#[test]
fn a_real_cupti_that_does_not_fit_the_driver_is_named() {
    let Some(mut cuda) = Cuda::new() else { return };
    for release in RELEASES {
        let outcome = record_with(&mut cuda, &real_cupti(release).1).succeed();
        assert_eq!(outcome.stdout, "done\n");
        assert_warns_once(&outcome, &format!("libcupti.so.{release} does not fit the driver"));
    }
    let newest = real_cupti("13").1;
    assert_says(&doctor(&mut cuda, &newest, &[("STAND_IN_DEVICE", "-1")]), "the driver finds no device");
    assert_says(&doctor(&mut cuda, &newest, &[]), "libcupti.so.13 with the driver of CUDA 13");
    assert_says(&doctor(&mut cuda, &newest, &[("STAND_IN_DRIVER", "12080")]), "is for CUDA 13, and the driver for 12");
}

#[test]
fn a_tool_that_the_user_has_named_stays() {
    let Some(mut cuda) = Cuda::new() else { return };
    cuda.scratch.command("gcc").args(["-shared", "-o", "tool.so"]).arg(source("other_tool.c")).succeed();
    let (folder, tool) = (cuda.cupti("13").with_file_name(""), ("CUDA_INJECTION64_PATH", "./tool.so"));
    let outcome = record_with(&mut cuda, &folder).envs([tool]).succeed();
    assert_eq!(outcome.stdout, "the other tool\ndone\n");
    assert_warns_once(&outcome, "CUDA_INJECTION64_PATH names another tool");
    assert_says(&doctor(&mut cuda, &folder, &[tool]), "names another tool, ./tool.so");
}

#[test]
fn a_profiler_of_the_programs_own_works_as_it_does_untraced() {
    for when in ["before", "after"] {
        let Some(mut cuda) = Cuda::new() else { return };
        let cupti = cuda.cupti("13");
        let program = cuda.program("profiled", &["-Xlinker", cupti.to_str().unwrap()]);
        let outcome = cuda.record("13").arg(program).arg(when).succeed();
        assert_eq!(outcome.stdout, "0 10 10\n");
        assert_warns_once(&outcome, "another tool in the program uses CUPTI");
        if when == "after" {
            let gpu = &cuda.scratch.json("report", TRACE)["gpu"];
            assert_eq!(by_name(&gpu["kernels"], "calls"), [("work(long)", 4)].into());
            let events = cuda.scratch.dump(TRACE);
            let waits = events.iter().filter(|event| event["region"] == "cudaDeviceSynchronize");
            assert_eq!(Vec::from_iter(waits.map(|event| &event["event"])), ["enter", "leave", "enter", "leave"]);
        }
    }
}

#[test]
fn records_that_are_dropped_or_have_impossible_times_are_counted_and_leave_no_factor() {
    for fault in ["drop", "times"] {
        let Some(mut cuda) = Cuda::new() else { return };
        let program = cuda.program("planted", &[]);
        // With the kernel that warms up, they are 4,000.
        let arguments = ["queued", "3999"];
        cuda.record("13").env("STAND_IN_FAULT", fault).arg(program).args(arguments).succeed();
        let info = cuda.scratch.rankline(["info", TRACE]).succeed();
        assert_warns_once(&info, "1000 records of GPU work were dropped");
        assert_says(&info.stdout, "Complete no: records of GPU work dropped");
        let report = cuda.scratch.json("report", TRACE);
        assert_eq!(report["gpu"]["kernels"][0]["calls"], 3000);
        assert!(report["gpu"]["parallel"].is_null(), "{:#}", report["gpu"]);
        assert_says(report["gpu"]["reason"].as_str().unwrap(), "dropped");
        assert_eq!(finding_kinds(&report), [""; 0]);
    }
}

#[test]
fn a_cupti_that_gives_up_or_stays_silent_is_named_and_no_device_seems_idle() {
    for (fault, expected) in [("fatal", "from here on: CUPTI has failed"), ("silent", "CUPTI has told of none")] {
        let Some(mut cuda) = Cuda::new() else { return };
        let program = cuda.program("planted", &[]);
        let outcome = cuda.record("13").env("STAND_IN_FAULT", fault).arg(program).args(["queued", "10000"]).succeed();
        assert_warns_once(&outcome, expected);
        let report = cuda.scratch.json("report", TRACE);
        assert!(!finding_kinds(&report).contains(&"gpu_idle"), "{:#}", report["findings"]);
        assert_eq!(report["gpu"].is_null(), fault == "silent");
    }
}

#[test]
fn python_gets_the_cupti_of_its_wheels() {
    require!("/usr/bin/python3");
    let Some(mut cuda) = Cuda::new() else { return };
    cuda.scratch.command("/usr/bin/python3").args(["-m", "venv", "--without-pip", "env"]).succeed();
    let version = std::fs::read_dir(cuda.scratch.path("env/lib")).unwrap().next().unwrap().unwrap().path();
    let wheel = version.join("site-packages/nvidia/cuda_cupti/lib");
    std::fs::create_dir_all(&wheel).unwrap();
    std::fs::copy(cuda.cupti("12"), wheel.join("libcupti.so.12")).unwrap();
    let script =
        "import ctypes; ctypes.CDLL('libcuda.so.1').cudaDeviceSynchronize(); print(open('/proc/self/maps').read())";
    let maps = cuda.record("13").args(["env/bin/python", "-c", script]).succeed().stdout;
    assert!(maps.contains(wheel.to_str().unwrap()) && !maps.contains("libcupti.so.13"), "{maps}");
}

#[test]
fn a_killed_job_keeps_its_kernels_and_its_device_does_not_seem_idle() {
    for (signal, most_lost) in [("TERM", 2), ("KILL", 100)] {
        let Some(mut cuda) = Cuda::new() else { return };
        let program = cuda.program("planted", &[]);
        cuda.record("13")
            .args(["timeout", "--foreground", "-s", signal, "1.5"])
            .arg(program)
            .args(["polling", "9999"])
            .outcome();
        let report = cuda.scratch.json("report", TRACE);
        let launches = by_name(&report["regions"], "calls")["cudaLaunchKernel"];
        let kernels = report["gpu"]["kernels"][0]["calls"].as_u64().unwrap_or(0);
        assert!(launches > 200 && launches - kernels <= most_lost, "{signal}: {kernels} of {launches}");
        assert_near(&report["gpu"]["parallel"], 1.0, 0.06);
    }
}
