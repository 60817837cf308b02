//! Time ranges and rank lists, in every format.

use rankline_test_support::{Scratch, require};

use crate::printed::Printed;
use crate::synthetic::{Process, RING_STEP, post, receive, ring};
use crate::*;

/// From between the sends and the receives of step 1 to between two ranks' reductions of step 4.
const CUT: &str = "--start 1300ns --end 4650ns";

#[test]
fn a_time_cut_keeps_whole_messages_and_collectives_and_balances_regions() {
    require!("otf2-print");
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 3, 6);
    convert(&scratch, "run.rankline", &format!("out --to otf2 {CUT}"));
    let printed = Printed::export(&scratch, "out");
    let main: Vec<_> =
        printed.on(0).filter(|event| event.fields.starts_with("Region: \"main\"")).map(|event| event.time).collect();
    assert_eq!(main, [1300, 4650]);
    assert_eq!(printed.sends()[..3], [(0, 1, 7, 3), (0, 1, 7, 4), (0, 1, 7, 5)]);
    assert_eq!((printed.sends().len(), printed.sends()), (9, printed.receives()));
    for rank in 0..3 {
        let ends = printed.on(rank).filter(|event| event.kind == "MPI_COLLECTIVE_END");
        assert_eq!(ends.map(|end| end.number("Sent")).collect::<Vec<_>>(), [2, 3, 4]);
    }

    convert(&scratch, "run.rankline", &format!("cut.rankline --to rankline {CUT}"));
    let info = scratch.json("info", "cut.rankline");
    assert_eq!(
        (message_counts(&info), info["duration_ns"].as_u64(), info["complete"].as_bool()),
        ([9, 0, 0], Some(3350), Some(true))
    );
    let report = scratch.json("report", "cut.rankline");
    assert_eq!((region(&report, "main"), region(&report, "MPI_Waitall")), ((3, 3 * 3350), (12, 120)));
}

#[test]
fn a_rank_cut_keeps_the_messages_among_its_ranks() {
    require!("otf2-print");
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 5, 2);
    convert(&scratch, "run.rankline", "out --to otf2 --ranks 1-2,4");
    let printed = Printed::export(&scratch, "out");
    let names: Vec<_> = printed.defined("LOCATION_GROUP").map(|group| group.field("Name")).collect();
    assert_eq!(names, ["MPI Rank 1", "MPI Rank 2", "MPI Rank 4"]);
    assert_eq!(
        (printed.sends(), printed.receives()),
        (vec![(0, 1, 7, 1), (0, 1, 7, 2)], vec![(0, 1, 7, 1), (0, 1, 7, 2)])
    );
    let counts = printed.counts();
    assert_eq!(["MPI_IRECV_REQUEST", "MPI_ISEND_COMPLETE", "MPI_COLLECTIVE_END"].map(|kind| counts[kind]), [2, 2, 6]);

    convert(&scratch, "run.rankline", "cut.rankline --to rankline --ranks 1-2,4");
    let info = scratch.json("info", "cut.rankline");
    assert_eq!((info["ranks"].as_u64(), message_counts(&info)), (Some(3), [2, 0, 0]));
    assert_says(&refusal(&scratch, "run.rankline", "none --to csv --ranks 7-9"), "holds ranks 0-4");
    assert_says(&refusal(&scratch, "run.rankline", "none --to csv --start 1s"), "past the end");
}

#[test]
fn tables_and_perfetto_take_the_same_cut() {
    require!(python());
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 3, 6);
    convert(&scratch, "run.rankline", &format!("tables --to csv {CUT} --ranks 0,1"));
    let tables = read_with(&scratch, "tables.py", "tables");
    let sizes: Vec<_> = tables["messages"]["lines"].as_array().unwrap().iter().map(|line| &line["bytes"]).collect();
    assert_eq!(sizes, [3, 4, 5]);
    let calls = tables["calls"]["lines"].as_array().unwrap();
    let main = calls.iter().find(|call| call["name"] == "main").unwrap();
    assert_eq!(
        (main["start_ns"].as_u64(), main["end_ns"].as_u64(), main["complete"].as_bool()),
        (Some(1300), Some(4650), Some(false))
    );

    convert(&scratch, "run.rankline", &format!("cut.pftrace --to perfetto {CUT} --ranks 0,1"));
    let trace = read_with(&scratch, "perfetto_trace.py", "cut.pftrace");
    assert_eq!((trace["slices"].as_array().unwrap().len(), trace["flows"].as_array().unwrap().len()), (calls.len(), 3));
}

#[test]
fn any_cut_gives_a_valid_archive_whose_messages_pair() {
    require!("otf2-print");
    let mut random = fastrand::Rng::with_seed(4);
    let (ring_run, team_run, other_run) = <(Scratch, Scratch, Scratch)>::default();
    ring(&ring_run, "run.rankline", 4, 5);
    export::teams(&team_run, true);
    export::everything_else(&other_run);
    for (scratch, duration) in [(&ring_run, 5 * RING_STEP), (&team_run, 500), (&other_run, 500)] {
        for round in 0..16 {
            // Multiples of 5 often fall on an event.
            let start = random.u64(0..duration / 5) * 5;
            let end = start + random.u64(1..duration / 5) * 5;
            let option = ["", " --ranks 0,2-3", " --scalasca", ""][round % 4];
            convert(scratch, "run.rankline", &format!("out --to otf2 --force --start {start}ns --end {end}ns{option}"));
            let printed = Printed::export(scratch, "out");
            assert_eq!(printed.sends(), printed.receives(), "{start}..{end}{option}");
            let reductions = |rank| {
                printed
                    .on(rank)
                    .filter(|event| event.kind == "MPI_COLLECTIVE_END")
                    .map(|end| end.number("Sent"))
                    .collect::<Vec<_>>()
            };
            assert!(
                printed.defined("LOCATION_GROUP").all(|rank| reductions(rank.id) == reductions(0)),
                "{start}..{end}{option}"
            );
        }
    }
}

#[test]
fn receives_posted_before_a_cut_keep_their_order() {
    require!("otf2-print");
    let scratch = Scratch::default();
    Process::new(&scratch, "run.rankline", 0, 2).send(200, 1, 11).send(300, 1, 22).exit();
    Process::new(&scratch, "run.rankline", 1, 2)
        .call(0, "MPI_Irecv", &[post(0, Some(1))], &[])
        .call(150, "MPI_Irecv", &[post(0, Some(2))], &[])
        .call(400, "MPI_Wait", &[], &[receive(0, 22, Some(2))])
        .call(500, "MPI_Wait", &[], &[receive(0, 11, Some(1))])
        .exit();
    for (output, format) in [("out", "otf2"), ("cut.rankline", "rankline")] {
        convert(&scratch, "run.rankline", &format!("{output} --to {format} --start 100ns"));
        convert(&scratch, output, "tables --to csv --force");
        let table = std::fs::read_to_string(scratch.path("tables/messages.csv")).unwrap();
        let number = |line: &str, column| line.split(',').nth(column).unwrap().parse::<u64>().unwrap();
        let transit = |line| (number(line, 6), number(line, 8) - number(line, 7));
        let mut transits: Vec<_> = table.lines().skip(1).map(transit).collect();
        transits.sort_unstable();
        assert_eq!(transits, [(11, 310), (22, 110)], "{format}");
    }
    assert_eq!(
        Printed::export(&scratch, "out").all("MPI_IRECV_REQUEST").map(|post| post.time).collect::<Vec<_>>(),
        [100, 150]
    );
}

#[test]
fn a_cut_inside_a_parallel_region_keeps_its_team_except_for_scalasca() {
    require!("otf2-print");
    let scratch = Scratch::default();
    export::teams(&scratch, false);
    convert(&scratch, "run.rankline", "out --to otf2 --start 110ns");
    let printed = Printed::export(&scratch, "out");
    let opening: Vec<_> = printed.on(0).skip(1).take(4).map(|event| (event.kind.as_str(), event.time)).collect();
    assert_eq!(opening, [("ENTER", 110), ("THREAD_FORK", 110), ("THREAD_TEAM_BEGIN", 110), ("ENTER", 110)]);
    let teams: Vec<_> = printed.all("THREAD_TEAM_BEGIN").map(|begin| begin.reference("Thread Team")).collect();
    assert_eq!(teams, [teams[0]; 3]);
    for cut in ["--start 110ns", "--end 170ns"] {
        let warnings = convert(&scratch, "run.rankline", &format!("out --to otf2 --force --scalasca {cut}"));
        assert_says(&warnings, "2 rows were left out");
    }
}

#[test]
fn a_cut_of_a_recording_still_knows_what_the_tracer_measured() {
    require!("cc");
    let scratch = Scratch::default();
    let program = rankline_test_support::project_path("sample-traces/programs/tracer_overhead.c");
    scratch.command("cc").args(["-O1", "-o", "program"]).arg(program).succeed();
    scratch.rankline(["record", "-o", "run.rankline", "--no-throttle", "./program"]).succeed();
    convert(&scratch, "run.rankline", "cut.rankline --to rankline --start 1ms");
    let [whole, cut] = ["run.rankline", "cut.rankline"].map(|trace| {
        let report = scratch.json("report", trace);
        let findings = report["findings"].as_array().unwrap();
        let message = findings.iter().find(|finding| finding["kind"] == "tracer_overhead").unwrap()["message"].as_str();
        (
            report["knows_cpu_time"] == true,
            message.unwrap().split_once(" at ").unwrap().1.split(' ').next().map(String::from),
        )
    });
    assert!(whole.0 && whole == cut, "{whole:?} {cut:?}");
}
