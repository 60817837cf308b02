//! NVTX, Kokkos and OpenMP's offloading, which need no option and no device.

use rankline_test_support::{Run, Scratch, is_available, project_path, require};
use serde_json::Value;

use crate::stand_in::toolkit;
use crate::{TRACE, by_name, place_of, source, warnings};

fn build(compiler: &str, name: &str, flags: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    scratch.command(compiler).args(["-g", "-O1", "-o", "app"]).arg(source(name)).args(flags).succeed();
    scratch.command("gcc").args(["-shared", "-o", "tool.so"]).arg(source("other_tool.c")).succeed();
    scratch
}

/// What the program prints.
#[track_caller]
fn record(scratch: &Scratch, command: &[&str]) -> String {
    let outcome = scratch.rankline(["record", "-o", TRACE, "--"]).args(command).succeed();
    assert_eq!(warnings(&outcome.stderr), [""; 0]);
    outcome.stdout
}

fn markers(scratch: &Scratch) -> Vec<Value> {
    scratch.dump(TRACE).into_iter().filter(|event| event["event"] == "marker").map(|mut it| it["text"].take()).collect()
}

fn build_ranges() -> Scratch {
    build("gcc", "ranges.c", &["-I", toolkit().join("include").to_str().unwrap()])
}

#[test]
fn nvtx_ranges_keep_their_times_however_they_cross() {
    require!("gcc", toolkit());
    let scratch = build_ranges();
    assert_eq!(record(&scratch, &["./app"]), "done\n");
    let regions = &scratch.json("report", TRACE)["regions"];
    let (calls, times) = (by_name(regions, "calls"), by_name(regions, "inclusive_ns"));
    assert_eq!(["outer 10", "glätten 10", "first 20", "early 30", "late 50"].map(|name| calls[name]), [3, 3, 1, 1, 1]);
    for (name, least) in
        [("outer 10", 30), ("glätten 10", 30), ("first 20", 20), ("second 40", 40), ("early 30", 30), ("late 50", 50)]
    {
        assert!(times[name] >= least * 999_000, "{name} in {times:?}");
    }
    let events = scratch.dump(TRACE);
    let left = |name: &str| events.iter().rfind(|event| event["region"] == name).unwrap()["time_ns"].as_u64().unwrap();
    assert!(left("first 20") + 29_000_000 < left("second 40") && left("early 30") + 29_000_000 < left("late 50"));
    assert_eq!(markers(&scratch), ["checkpoint"; 3]);
}

#[test]
fn a_thousand_open_ranges_are_all_counted_and_more_give_a_warning() {
    require!("gcc", toolkit());
    let build = || build("gcc", "in_flight.c", &["-I", toolkit().join("include").to_str().unwrap()]);
    let scratch = build();
    record(&scratch, &["./app", "1024"]);
    assert_eq!(by_name(&scratch.json("report", TRACE)["regions"], "calls")["request"], 3 * 1024);

    let scratch = build();
    scratch.rankline(["record", "-o", TRACE, "--", "./app", "1025"]).succeed();
    crate::assert_says(&scratch.rankline(["report", TRACE]).succeed().stderr, "more than 1,024 start-and-end ranges");
}

#[test]
fn pythons_nvtx_gives_regions_and_markers() {
    let python = project_path("target/venv/bin/python");
    require!(&python);
    let scratch = Scratch::default();
    record(&scratch, &[python.to_str().unwrap(), source("ranges.py").to_str().unwrap()]);
    let report = scratch.json("report", TRACE);
    assert_eq!(["solve", "relax", "whole"].map(|name| by_name(&report["regions"], "calls")[name]), [4, 4, 1]);
    assert_eq!(markers(&scratch), ["converged"]);
}

#[test]
fn an_nvtx_tool_that_a_script_names_stays_and_the_environment_is_as_it_was() {
    require!("gcc", toolkit());
    let scratch = build_ranges();
    let script = "env | grep -c -e NVTX -e KOKKOS -e CUDA_INJ; NVTX_INJECTION64_PATH=./tool.so ./app";
    let outcome = scratch.rankline(["record", "--gpu", "--", "sh", "-c", script]).succeed();
    assert_eq!(outcome.stdout, "0\nthe other tool\ndone\n");
}

#[test]
fn kokkos_gives_its_names_without_fencing_and_keeps_a_tool_of_the_users() {
    require!("g++", "/usr/include/trilinos/Kokkos_Core.hpp");
    let scratch = build("g++", "kokkos.cpp", &["-I/usr/include/trilinos", "-ltrilinos_kokkoscore"]);
    assert_eq!(record(&scratch, &["./app"]), scratch.command("./app").succeed().stdout);
    let report = scratch.json("report", TRACE);
    let calls = by_name(&report["regions"], "calls");
    assert_eq!(["all steps", "step", "fill", "add up"].map(|name| calls[name]), [1, 3, 3, 3]);
    assert_eq!(markers(&scratch), ["converged"]);

    for command in [
        ["env", "KOKKOS_PROFILE_LIBRARY=./tool.so", "./app"],
        ["env", "OWN_CALLBACK=1", "./app"],
        ["env", "./app", "--kokkos-tools-library=./tool.so"],
    ] {
        let traced = scratch.rankline(["record", "--"]).args(command).succeed().stdout;
        assert_eq!(traced, scratch.command("env").args(command).succeed().stdout);
        assert!(traced.contains("the other tool"), "{traced}");
        // A library that does not ask otherwise shows that fences are counted.
        assert_eq!(traced.ends_with(" 0\n"), command[1] == "OWN_CALLBACK=1", "{traced}");
    }
}

/// With what the program prints.
fn record_offloading(name: &str) -> Option<(Scratch, String)> {
    let runtime = project_path("target/openmp-19/usr/lib/llvm-19/lib");
    (is_available("clang-19") && is_available(&runtime)).then_some(())?;
    let (folder, target) = (runtime.to_str()?, format!("-fopenmp-targets={}-pc-linux-gnu", std::env::consts::ARCH));
    let scratch = build("clang-19", name, &["-fopenmp", &target, "-L", folder, &format!("-Wl,-rpath,{folder}")]);
    let printed = record(&scratch, &["env", "OMP_TARGET_OFFLOAD=mandatory", "./app"]);
    Some((scratch, printed))
}

#[test]
fn the_runtimes_helpers_for_nowait_are_no_idle_workers() {
    let Some((scratch, _)) = record_offloading("nowait.c") else { return };
    let report = scratch.json("report", TRACE);
    assert_eq!(by_name(&report["regions"], "calls")[&*format!("!$omp target @{}", place_of("nowait.c", "nowait"))], 6);
    assert_eq!(report["time"]["openmp_idle_ns"], 0);
    assert!(report["efficiency"]["parallel"].as_f64() > Some(0.8), "{:#}", report["time"]);
}

#[test]
fn target_constructs_have_their_lines_and_their_transfers() {
    let Some((scratch, printed)) = record_offloading("offload.c") else { return };
    assert_eq!(printed, "393213\n");
    let report = scratch.json("report", TRACE);
    let calls = by_name(&report["regions"], "calls");
    let at = |construct, text| format!("!$omp {construct} @{}", place_of("offload.c", text));
    for (construct, text, expected) in [
        ("target", "// kernel", 3),
        ("target enter data", "enter data", 1),
        ("target update", "target update", 3),
        ("target exit data", "exit data", 1),
    ] {
        assert_eq!(calls.get(at(construct, text).as_str()), Some(&expected), "{construct} in {calls:?}");
    }
    let copies = [
        (at("copy to device", "enter data"), 1 << 20),
        (at("copy to host", "target update"), 2400),
        (at("copy to host", "exit data"), 1 << 20),
    ];
    let copies = copies.iter().map(|(name, bytes)| (name.as_str(), *bytes)).collect();
    assert_eq!(by_name(&report["gpu"]["transfers"], "bytes"), copies);
    assert!(report["gpu"]["parallel"].is_null());
}
