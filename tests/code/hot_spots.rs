use rankline_analysis::{Nanos, OpenOptions, Progress, RowId, TimeRange, pipeline, query};
use rankline_test_support::{Run, Scratch};
use rankline_trace_format::*;
use serde_json::json;

use crate::sampled::sampled;
use crate::synthetic::Process;
use crate::{assert_says, columns};

const MS: u64 = 1_000_000;

#[test]
fn the_report_lists_functions_and_lines_and_leaves_out_samples_in_mpi() {
    let scratch = Scratch::default();
    let trace = sampled(&scratch);
    // The second time it is the kept report.
    for _ in 0..2 {
        let report = scratch.json("report", &trace);
        let lines = json!([["heavy", 5, 80], ["square", 1, 40], ["light", 12, 40]]);
        assert_eq!(columns(&report["hot_spots"], "function line samples"), lines);
        assert_eq!(report["hot_spots"][0]["file"], json!(scratch.path("solver.c")));
        let functions = [("heavy", 80, 120), ("square", 40, 40), ("light", 40, 40), ("main", 0, 160), ("step", 0, 160)];
        let functions = functions.map(|(name, own, total)| json!([name, own * MS, total * MS]));
        assert_eq!(columns(&report["hot_functions"], "function time_ns inclusive_ns"), json!(functions));
        assert_eq!(report["sampling"], json!({ "period_ns": MS, "samples": 160, "left_out": 40 }));
    }
    let text = scratch.rankline(["report", "--start", "3ms", "--end", "7ms"]).arg(&trace).succeed().stdout;
    assert_says(
        &text,
        "square 50.0% 4.000 ms 50.0% 2.000 ms 2.000 ms 2.000 ms solver heavy 25.0% 2.000 ms 75.0% 1.000 ms",
    );
    assert_says(&text, "solver.c:12 25.0% 2.000 ms light");
    scratch.rankline(["report", "--html", "page.html"]).arg(&trace).succeed();
    assert_says(&std::fs::read_to_string(scratch.path("page.html")).unwrap(), ">solver.c:5<");
    let sample = scratch.dump(&trace).into_iter().find(|event| event["function"] == "square").unwrap();
    assert_eq!((&sample["site"], &sample["callers"]), (&json!("solver.c:1"), &json!(["heavy", "step", "main"])));
}

#[test]
fn stacks_that_are_unnamed_circular_or_undefined_cost_only_themselves() {
    let scratch = Scratch::default();
    let mut process = Process::new(&scratch, "odd.rankline", 0, 1);
    process.define(SamplingDefinition { period_ns: u64::MAX, clock: SamplingClock::ThreadCpu });
    process.define(ModuleDefinition { id: ModuleId(0), path: "/dev/zero".into(), build_id: "é".into() });
    for (id, caller, site) in [(0, None, 0), (1, Some(0), 1), (2, Some(3), 1), (3, Some(2), 99)] {
        process.define(SiteDefinition {
            id: SiteId(id),
            module: ModuleId(0),
            address: 16 + u64::from(id),
            caller: Some(SiteId(3 - id)),
        });
        process.define(StackDefinition { id: StackId(id), caller: caller.map(StackId), site: Some(SiteId(site)) });
    }
    for (stack, time) in [1, 1, 2, 3, 77].into_iter().zip(0..) {
        process.at(time, [Event::Sample { stack: StackId(stack), nanos: u64::MAX }]);
    }
    process.exit();
    let report = scratch.json("report", "odd.rankline");
    let expected = json!([["(unnamed code in zero)", "zero+0x11", 3], ["(unknown code)", "", 1]]);
    assert_eq!(columns(&report["hot_spots"], "function place samples"), expected);
    scratch.rankline(["render", "odd.rankline", "-o", "odd.png"]).succeed();
}

#[test]
fn a_sample_fills_its_own_stretch_and_short_neighbours_but_no_long_one() {
    let scratch = Scratch::default();
    let (path, progress) = (sampled(&scratch), Progress::default());
    let trace = pipeline::open(&path, OpenOptions::default(), &progress).unwrap();
    let (tables, range) = (trace.tables(), TimeRange::new(Nanos(5 * MS), Nanos(11 * MS)));
    let spans = |distinct: u64, depth: u32| -> Vec<String> {
        let spans =
            query::sampled_spans(&trace, RowId(1), range, &tables.computing_regions(), Nanos(distinct), &progress);
        let describe = |span: rankline_analysis::SampledSpan| {
            let name = &tables.function(tables.frame_at(span.stack, depth).function).name;
            format!("{}-{} {name}", span.range.start.0 / MS, span.range.end.0 / MS)
        };
        spans.unwrap().into_iter().map(describe).collect()
    };
    assert_eq!(spans(MS, 9), ["5-6 square", "6-7 light", "7-8 light", "10-11 heavy"]);
    assert_eq!(spans(50 * MS, 2), ["5-6 heavy", "6-7 light", "7-9 light", "9-11 heavy"]);
    assert_eq!(spans(MS, 0)[0], "5-6 main");
}

#[test]
fn a_call_that_the_range_cuts_keeps_its_site() {
    let scratch = Scratch::default();
    let (path, progress) = (sampled(&scratch), Progress::default());
    let trace = pipeline::open(&path, OpenOptions::default(), &progress).unwrap();
    let sites =
        query::call_sites(&trace, &trace.rows_of(None), TimeRange::new(Nanos(9 * MS), Nanos(28_500_000)), &progress);
    let [site] = sites.unwrap()[..] else { panic!("there is one site") };
    assert_eq!((site.calls, site.time_ns), (6, 7_000_000));
    assert_eq!(trace.tables().sites[site.site.0 as usize].place(), "solver.c:22");
}
