//! Call sites and samples in what is exported.

use rankline_test_support::{Run, Scratch, require};
use serde_json::json;

use crate::printed::{Line, Printed};
use crate::sampled::sampled;
use crate::*;

/// The context's regions, each with its line, outermost first.
fn path(printed: &Printed, context: u64) -> String {
    let node = printed.defined("CALLING_CONTEXT").find(|node| node.id == context).unwrap();
    let line = node.field("Source code location").rsplit_once(':').map_or("", |(_, line)| line);
    let parent = (node.field("Parent") != "UNDEFINED").then(|| path(printed, node.reference("Parent")) + " > ");
    format!("{}{}:{line}", parent.unwrap_or_default(), node.field("Region"))
}

#[test]
fn samples_become_calling_contexts_and_so_do_the_calls_among_them() {
    require!("otf2-print", python());
    let scratch = Scratch::default();
    convert(&scratch, sampled(&scratch), "out --to otf2");
    let printed = Printed::export(&scratch, "out");
    let counts = printed.counts();
    assert_eq!(
        (counts["CALLING_CONTEXT_SAMPLE"], counts["CALLING_CONTEXT_ENTER"], counts.get("ENTER")),
        (200, 22, None)
    );
    assert_eq!(read_with(&scratch, "otf2_counts.py", "out/traces.otf2"), json!(counts));
    let describe = |event: &Line| match event.kind.strip_prefix("CALLING_CONTEXT_") {
        Some(kind) => {
            let distance = if kind == "LEAVE" { 1 } else { event.number("Unwind Distance") };
            format!("{} {kind} {} {distance}", event.time / 1000, path(&printed, event.reference("Calling Context")))
        }
        None => format!("{} {}", event.time / 1000, event.kind),
    };
    let expected = [
        "500 SAMPLE main:30 > step:20 > heavy:5 4",
        "1500 SAMPLE main:30 > step:20 > heavy:5 1",
        "2500 SAMPLE main:30 > step:20 > heavy:5 1",
        "3500 SAMPLE main:30 > step:20 > heavy:5 1",
        "4500 SAMPLE main:30 > step:20 > heavy:6 > square:1 2",
        "5500 SAMPLE main:30 > step:20 > heavy:6 > square:1 1",
        "6500 SAMPLE main:30 > step:21 > light:12 2",
        "7500 SAMPLE main:30 > step:21 > light:12 1",
        "8000 ENTER MPI_Allreduce: 2",
        "8000 MPI_COLLECTIVE_BEGIN",
        "8500 SAMPLE MPI_Allreduce: > progress: 2",
        "9500 SAMPLE MPI_Allreduce: > progress: 1",
        "10000 MPI_COLLECTIVE_END",
        "10000 LEAVE MPI_Allreduce: 1",
    ];
    assert_eq!(printed.on(1).filter(|event| event.time > 0).take(14).map(describe).collect::<Vec<_>>(), expected);
    assert_eq!(region(&scratch.json("report", "out"), "MPI_Allreduce"), (20, 40_000_000));
}

#[test]
fn each_call_carries_its_source_location_and_scalasca_gets_no_samples() {
    require!("otf2-print");
    let scratch = Scratch::default();
    convert(&scratch, sampled(&scratch), "out --to otf2 --scalasca");
    let printed = Printed::export(&scratch, "out");
    assert_eq!((printed.counts()["ENTER"], printed.counts().get("CALLING_CONTEXT_SAMPLE")), (22, None));
    let text = scratch.command("otf2-print").arg("out/traces.otf2").succeed().stdout;
    let lines: Vec<&str> = text.lines().collect();
    let located: Vec<_> = lines.windows(2).filter(|pair| pair[1].contains("\"SOURCE_CODE_LOCATION\"")).collect();
    assert_eq!(located.len(), 20);
    assert!(located.iter().all(|pair| pair[0].contains("MPI_Allreduce") && pair[1].contains("solver.c:22")), "{text}");
}

#[test]
fn a_packed_cut_keeps_its_call_sites_and_samples() {
    let scratch = Scratch::default();
    let trace = sampled(&scratch);
    convert(&scratch, &trace, "cut.rankline --to rankline --start 20ms --end 41ms");
    let whole = scratch.rankline(["report", "--json", "--start", "20ms", "--end", "41ms"]).arg(&trace).succeed().json();
    let cut = scratch.json("report", "cut.rankline");
    let site = &cut["call_sites"][0];
    assert_eq!((&site["place"], &site["function"], &site["calls"]), (&json!("solver.c:22"), &json!("step"), &json!(4)));
    assert_eq!(cut["sampling"]["samples"], 34);
    assert_eq!([&cut["hot_spots"], &cut["hot_functions"]], [&whole["hot_spots"], &whole["hot_functions"]]);
}
