//! What `record --gpu` puts into the trace.

use std::collections::BTreeMap;

use rankline_analysis::{Call, OpenOptions, Progress, TimeRange, Trace, pipeline, query};
use rankline_test_support::Run;
use serde_json::json;

use crate::stand_in::{Cuda, RELEASES};
use crate::{TRACE, assert_near, by_name, list, place_of};

const RELAX: &str = "void solver::relax<double>(long, double*)";

/// Each stream's work in order.
fn work_in(trace: &Trace) -> BTreeMap<u64, Vec<Call>> {
    let of_row = |row| {
        let mut cursor = trace.events(row, TimeRange::ALL).unwrap();
        let starts = cursor.by_ref().filter(|step| matches!(step.event, rankline_trace_format::Event::Enter { .. }));
        let work = starts.map(|step| query::stack_at(trace, row, step.time).unwrap().calls[0]).collect();
        Some((trace.row(row).stream.as_ref()?.number?, work))
    };
    trace.processes()[0].row_ids().filter(|&row| trace.row(row).stream.is_some()).filter_map(of_row).collect()
}

fn open(cuda: &Cuda) -> Trace {
    pipeline::open(&cuda.scratch.path(TRACE), OpenOptions::default(), &Progress::default()).unwrap()
}

#[test]
fn every_release_gives_each_stream_its_work_with_its_length_and_its_bytes() {
    for release in RELEASES {
        let Some(mut cuda) = Cuda::new() else { return };
        cuda.record_streams(release);
        let (trace, mut logged) = (open(&cuda), BTreeMap::<u64, Vec<[u64; 2]>>::new());
        for line in std::fs::read_to_string(cuda.scratch.path("log")).unwrap().lines() {
            let numbers: Vec<u64> = line.split(' ').take(3).map(|word| word.parse().unwrap()).collect();
            logged.entry(numbers[1]).or_default().push([numbers[0], numbers[2]]);
        }
        let recorded = work_in(&trace);
        assert_eq!(Vec::from_iter(recorded.keys().copied()), [7, 13, 14], "{release}");
        for (work, logged) in recorded.values().zip(logged.values()) {
            assert_eq!(work.len(), logged.len(), "{release}");
            for (work, &[nanos, bytes]) in work.iter().zip(logged) {
                // A time daemon may change the clock's rate by 500 millionths.
                assert_near(&json!(work.duration().0), nanos as f64, 5.0 + nanos as f64 / 1e3);
                assert_eq!(query::copied(&trace, work).unwrap().map_or(0, |(_, bytes)| bytes), bytes);
            }
        }

        let report = cuda.scratch.json("report", TRACE);
        let gpu = &report["gpu"];
        assert_eq!(by_name(&report["regions"], "calls")["from_thread (host)"], 1);
        let kernels = [
            (RELAX, 6),
            ("background(long)", 30),
            ("before_event(long)", 1),
            ("in_graph(long)", 6),
            ("from_thread", 40),
        ];
        assert_eq!(by_name(&gpu["kernels"], "calls"), kernels.into());
        let copies = [
            ("Copy to device", 41 << 20),
            ("Copy to host", (20 << 20) + 8),
            ("Copy within device", 3 << 20),
            ("Copy between devices", 5 << 20),
            ("Fill device memory", 2 << 20),
        ];
        assert_eq!(by_name(&gpu["transfers"], "bytes"), copies.into());
        assert_eq!(gpu["devices"][0]["model"], "Stand-in");
        assert_eq!(cuda.scratch.json("info", TRACE)["complete"], true);
    }
}

#[test]
fn work_leads_to_the_lines_that_launched_it_and_that_waited_for_it() {
    let Some(mut cuda) = Cuda::new() else { return };
    cuda.record_streams("13");
    let trace = open(&cuda);
    let (work, tables) = (work_in(&trace).into_values().flatten().collect::<Vec<_>>(), trace.tables());
    let describe = |call: Option<Call>| {
        let site = query::site_of(&trace, &call.unwrap()).unwrap().unwrap();
        format!("{} {}", tables.region(call.unwrap().region).name, tables.site(site).line_or_offset())
    };
    let links = |name: &str, number: usize| {
        let work = work.iter().filter(|work| tables.region(work.region).name == name).nth(number).unwrap();
        let links = query::device_links(&trace, work, &Progress::default()).unwrap();
        let launched = query::device_links(&trace, &links.launch.unwrap(), &Progress::default()).unwrap().launched;
        assert!(launched.contains(work));
        [links.launch, links.waiter].map(describe)
    };
    let call = |name: &str, text| format!("{name} {}", place_of("streams.cu", text));
    let [launch, wait] = [|text| ("cudaLaunchKernel", text), |name| (name, name)];
    for (name, number, expected) in [
        (RELAX, 2, [launch("solver::relax<<<"), wait("cudaStreamSynchronize")]),
        ("before_event(long)", 0, [launch("before_event<<<"), wait("cudaEventSynchronize")]),
        // It ends while the host waits for an event of another stream.
        ("background(long)", 3, [launch("background<<<"), wait("cudaDeviceSynchronize")]),
        ("in_graph(long)", 4, [wait("cudaGraphLaunch"), ("cudaMemcpy", "cudaMemcpy(pageable")]),
        ("Copy to device", 0, [("cudaMemcpy", "cudaMemcpy(device"); 2]),
    ] {
        assert_eq!(links(name, number), expected.map(|(name, text)| call(name, text)), "{name}");
    }

    let mut launches = BTreeMap::<u64, u32>::new();
    let events = cuda.scratch.dump(TRACE);
    for pair in events.windows(2).filter(|pair| pair[0]["event"] == "enter" && pair[0]["region"] == "from_thread") {
        *launches.entry(pair[1]["by_thread"].as_u64().unwrap()).or_default() += 1;
    }
    assert_eq!(Vec::from_iter(launches.into_values()), [20, 20]);
}

#[test]
fn a_launch_is_at_its_line_however_the_program_was_optimised() {
    for level in ["-O0", "-O3"] {
        let Some(mut cuda) = Cuda::new() else { return };
        let program = cuda.program(&format!("streams{level}"), &["-Xcompiler", level]);
        cuda.record("13").arg(program).succeed();
        cuda.scratch.rankline(["convert", TRACE, "packed", "--to", "rankline"]).succeed();
        for trace in [TRACE, "packed"] {
            let events = cuda.scratch.dump(trace);
            let sites = events.iter().filter(|event| event["region"] == "cudaLaunchKernel");
            let mut sites: Vec<_> = sites.filter_map(|event| event["site"].as_str()).collect();
            sites.dedup();
            let expected = ["solver::relax<<<", "background<<<", "before_event<<<"];
            assert_eq!(sites[..3], expected.map(|text| place_of("streams.cu", text)), "{level} {trace}");
        }
    }
}

#[test]
fn without_the_option_nothing_of_cuda_is_recorded() {
    let Some(mut cuda) = Cuda::new() else { return };
    let (program, cupti) = (cuda.program("streams", &[]), cuda.cupti("13"));
    let command = cuda.scratch.rankline(["record", "--sample", "-o", TRACE]);
    cuda.with_libraries(command, cupti.parent().unwrap()).arg(program).succeed();
    let report = cuda.scratch.json("report", TRACE);
    assert!(report["gpu"].is_null() && !report["regions"].to_string().contains("cuda"), "{report:#}");
}

#[test]
fn a_summary_has_the_totals_of_all_kernels() {
    let Some(mut cuda) = Cuda::new() else { return };
    let program = cuda.program("planted", &[]);
    cuda.record("13").args(["--summary", "--keep-last", "1s"]).arg(program).args(["queued", "40000"]).succeed();
    let kernel = &cuda.scratch.json("report", TRACE)["gpu"]["kernels"][0];
    assert_eq!(kernel["calls"], 40_001);
    assert_near(&kernel["time_ns"], 40_000.0 * 101e3, 5e6);
}

#[test]
fn only_what_runs_during_a_recording_is_in_it() {
    let Some(mut cuda) = Cuda::new() else { return };
    let program = cuda.program("planted", &[]);
    let mut command = cuda.record("13");
    command.args(["--delay", "300ms", "--duration", "400ms"]).arg(program).args(["computing", "300"]).succeed();
    let report = cuda.scratch.json("report", TRACE);
    let (kernels, launches) = (&list(&report["gpu"]["kernels"])[0], by_name(&report["regions"], "calls"));
    assert!((50..=110).contains(&launches["cudaLaunchKernel"]), "{launches:?}");
    assert_near(&kernels["calls"], launches["cudaLaunchKernel"] as f64, 1.0);
    assert_near(&report["gpu"]["parallel"], 0.25, 0.04);
}

#[test]
fn work_that_was_queued_before_the_recording_keeps_its_device_busy() {
    let Some(mut cuda) = Cuda::new() else { return };
    let program = cuda.program("planted", &[]);
    cuda.record("13").args(["--delay", "600ms", "--duration", "600ms"]).arg(program).args(["batches", "4"]).succeed();
    let report = cuda.scratch.json("report", TRACE);
    assert_near(&report["gpu"]["parallel"], 1.0, 0.02);
    assert_near(&report["time"]["computing_ns"], 0.0, 20e6);
}

#[test]
fn a_copy_that_an_edge_cuts_counts_with_its_part_of_the_time_and_the_bytes() {
    let Some(mut cuda) = Cuda::new() else { return };
    let program = cuda.program("planted", &[]);
    cuda.record("13").arg(program).args(["copies", "1"]).succeed();
    let events = cuda.scratch.dump(TRACE);
    let start = |name: &str| events.iter().find(|event| event["region"] == name).unwrap()["time_ns"].as_u64().unwrap();
    let [from, to] = ["Copy to device", "Copy to host"].map(|name| format!("{}ns", start(name) + 1_000_000));
    let cut = ["--start", &from, "--end", &to];
    for format in ["rankline", "otf2", "csv"] {
        cuda.scratch.rankline(["convert", TRACE, format, "--to", format]).args(cut).succeed();
    }
    let windowed = cuda.scratch.rankline(["report", TRACE, "--json"]).args(cut).succeed().json();
    for report in [windowed, cuda.scratch.json("report", "rankline"), cuda.scratch.json("report", "otf2")] {
        for (key, first, second) in [("calls", 1.0, 1.0), ("time_ns", 2.356e6, 1e6), ("bytes", 23.56e6, 10e6)] {
            let copies = by_name(&report["gpu"]["transfers"], key);
            assert_near(&json!(copies["Copy to device"]), first, first / 500.0);
            assert_near(&json!(copies["Copy to host"]), second, second / 500.0);
        }
    }
    let table = std::fs::read_to_string(cuda.scratch.path("csv/copies.csv")).unwrap();
    let lines: Vec<Vec<_>> = table.lines().map(|line| line.split(',').collect()).collect();
    assert_eq!(Vec::from_iter(lines.iter().map(|line| line[3])), ["direction", "host_to_device", "device_to_host"]);
    assert_near(&json!(lines[2][4].parse::<u64>().unwrap()), 10e6, 2e4);
}
