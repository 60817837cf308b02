//! Other producers' archives, through the commands that take one.

use std::fs;

use otf2_sys::constants::*;
use otf2_sys::{Definition, Event};
use rankline_test_support::{Run, Scratch, require};
use serde_json::json;

use crate::foreign::{Foreign, enter, leave};
use crate::printed::Printed;
use crate::*;

fn send(time: u64, peer: u32, bytes: u64) -> (u64, Event<'static>) {
    (time, Event::MpiSend { peer, comm: 0, tag: 0, bytes })
}

#[test]
fn broken_nesting_is_repaired_and_counted() {
    require!("otf2-print");
    let scratch = Scratch::default();
    let (outer, a, b) = (1, 2, 3);
    // `a` is left while the inner `b` is open, whose late leave must not end the outer `b`.
    let events = vec![
        leave(0, a),
        enter(0, outer),
        enter(10, b),
        enter(20, a),
        enter(30, b),
        leave(40, a),
        enter(45, a),
        leave(50, b),
        leave(60, a),
        leave(70, b),
        enter(100, 77),
        leave(110, 77),
    ];
    let anchor = Foreign::default()
        .clock(1_000_000_000, 0)
        .region(outer, "outer")
        .region(a, "a")
        .region(b, "b")
        .thread(0, 0, events)
        .write(&scratch);
    let outcome = scratch.rankline(["report", "--json"]).arg(anchor).succeed();
    assert_says(&outcome.stderr, "1 closed early, 1 left without being entered, 1 never left");
    let found = ["outer", "a", "b", "(undefined region)"].map(|name| region(&outcome.json(), name));
    assert_eq!(found[..2], [(1, 110), (2, 35)]);
    assert_eq!((found[2].0, found[3]), (2, (1, 10)));
    convert(&scratch, "archive", "out --to otf2");
    let leaves: Vec<_> = Printed::export(&scratch, "out").all("LEAVE").map(|leave| leave.time).collect();
    assert_eq!(leaves, [40, 40, 60, 70, 110, 110]);
}

#[test]
fn one_absurd_timestamp_is_set_aside() {
    require!("otf2-print");
    const MS: u64 = 1_000_000;
    // The library refuses to write a time that goes back, so the one in the middle is put into the file afterwards.
    for (planted, expected) in [(7 * MS, 16 * MS), (16 * MS, 12 * MS)] {
        let scratch = Scratch::default();
        let events = vec![
            enter(0, 1),
            enter(2 * MS, 2),
            leave(7 * MS, 2),
            enter(9 * MS, 2),
            leave(12 * MS, 2),
            leave(16 * MS, 1),
        ];
        let clock = Definition::ClockProperties {
            ticks_per_second: 1000 * MS,
            offset: 0,
            length: 16 * MS,
            wall_ns: UNDEFINED_64,
        };
        Foreign::default().define(clock).region(1, "main").region(2, "step").thread(0, 0, events).write(&scratch);
        let path = scratch.path("archive/traces/0.evt");
        let mut bytes = fs::read(&path).unwrap();
        let place = bytes.windows(8).rposition(|word| word == planted.to_le_bytes()).unwrap();
        bytes[place..place + 8].copy_from_slice(&(574_000 * MS).to_le_bytes());
        fs::write(path, bytes).unwrap();
        let outcome = scratch.rankline(["report", "--json", "archive"]).succeed();
        assert_says(&outcome.stderr, "were set aside");
        assert_eq!((region(&outcome.json(), "main"), region(&outcome.json(), "step").0), ((1, expected), 2));
    }
}

#[test]
fn visits_past_the_limit_of_depth_are_kept() {
    require!("otf2-print");
    let scratch = Scratch::default();
    let (main, leaked, work, recursive) = (1, 2, 3, 4);
    let leaks =
        (0..3000).flat_map(|step| [enter(10 * step, leaked), enter(10 * step, work), leave(10 * step + 5, work)]);
    let leaking = [enter(0, main)].into_iter().chain(leaks).chain([
        leave(40_000, main),
        enter(50_000, work),
        leave(50_005, work),
    ]);
    let recursing =
        (0..3000).map(|depth| enter(depth, recursive)).chain((3000..6000).map(|time| leave(time, recursive)));
    let mut archive = Foreign::default();
    archive
        .clock(1_000_000_000, 0)
        .region(main, "main")
        .region(leaked, "leaked")
        .region(work, "work")
        .region(recursive, "recursive");
    archive.thread(0, 0, leaking.collect()).thread(1, 0, recursing.collect()).write(&scratch);
    let outcome = scratch.rankline(["report", "--json", "archive"]).succeed();
    assert_says(&outcome.stderr, "closed early at the limit of depth");
    let found = ["main", "work", "recursive"].map(|name| region(&outcome.json(), name));
    assert_eq!((found, region(&outcome.json(), "leaked").0), ([(1, 40_000), (3001, 15_005), (3000, 5999)], 3000));
}

#[test]
fn sparse_late_and_repeated_definitions_resolve() {
    require!("otf2-print");
    let scratch = Scratch::default();
    // Above 2^53, at 2.5 GHz, with events before the declared start. Rank 0 is the second location.
    let time = |nanos: u64| (1 << 60) + nanos * 5 / 2;
    let receive = (time(4000), Event::MpiRecv { peer: 0, comm: 0, tag: 0, bytes: 8 });
    let sender = vec![
        enter(time(0), 1 << 30),
        send(time(2), 1, 8),
        leave(time(1000), 5),
        send(time(1200), 1, 9),
        send(time(1300), 6, 1),
    ];
    let mut archive = Foreign::default();
    archive.thread(536_870_911, 4, vec![enter(time(2000), 9), receive, leave(time(4000), 9)]).thread(
        1 << 40,
        8,
        sender,
    );
    archive.world(&[1 << 40, 536_870_911]).region(1 << 30, "MPI_Send").region(5, "MPI_Send").region(9, "MPI_Recv");
    archive.clock(2_500_000_000, time(3000)).write(&scratch);
    // Local definitions are optional.
    fs::remove_file(scratch.path("archive/traces/536870911.def")).unwrap();

    let outcome = scratch.rankline(["info", "--json", "archive"]).succeed();
    assert_says(&outcome.stderr, "is not defined: 1 MPI_SEND");
    assert!(!outcome.stderr.contains("nesting"), "{}", outcome.stderr);
    let info = outcome.json();
    assert_eq!(
        (message_counts(&info), info["duration_ns"].as_u64(), info["complete"].as_bool()),
        ([1, 1, 0], Some(4000), Some(true))
    );
    convert(&scratch, "archive", "out --to otf2");
    let printed = Printed::export(&scratch, "out");
    assert_eq!(printed.sends(), [(0, 1, 0, 8), (0, 1, 0, 9)]);
    let call = printed.defined("REGION").find(|region| region.field("Name") == "MPI_Send").unwrap();
    assert_eq!(["Role", "Paradigm"].map(|field| call.field(field)), ["POINT2POINT", "MPI"]);
}

#[test]
fn calling_contexts_are_regions_and_metrics_are_counters() {
    require!("otf2-print", python());
    let scratch = Scratch::default();
    let mut archive = Foreign::default();
    let (name, unit, none) = (archive.text("power"), archive.text("W"), UNDEFINED);
    let (mode, value_type, base) = (metric_mode::ABSOLUTE_POINT, value_type::INT64, base::DECIMAL);
    archive.define(Definition::MetricMember {
        id: 4,
        name,
        description: none,
        metric_type: 0,
        mode,
        value_type,
        base,
        exponent: -3,
        unit,
    });
    archive.define(Definition::MetricClass {
        id: 0,
        members: &[4],
        occurrence: metric_occurrence::ASYNCHRONOUS,
        recorder_kind: recorder_kind::ABSTRACT,
    });
    archive.define(Definition::MetricInstance {
        id: 1,
        class: 0,
        recorder: 0,
        scope_type: metric_scope::SYSTEM_TREE_NODE,
        scope: 0,
    });
    archive.define(Definition::CallingContext { id: 20, region: 2, source_location: none, parent: none });
    archive.location(
        0,
        0,
        location_type::METRIC,
        vec![(5, Event::Metric { metric: 1, types: &[value_type::INT64], values: &[1500] })],
    );
    let sample = Event::CallingContextSample { context: 20, unwind_distance: 1, generator: 0 };
    let events = vec![
        (0, Event::CallingContextEnter { context: 20, unwind_distance: 2 }),
        (3, sample),
        (6, sample),
        (9, Event::CallingContextLeave { context: 20 }),
    ];
    archive
        .thread(1, 1, events)
        .thread(2, 2, vec![enter(0, 2), leave(9, 2)])
        .region(2, "bash (4242)")
        .clock(1000, 0)
        .write(&scratch);
    // As if its definition had been lost.
    fs::copy(scratch.path("archive/traces/2.evt"), scratch.path("archive/traces/33.evt")).unwrap();

    let warnings = convert(&scratch, "archive", "run.pftrace --to perfetto");
    assert_says(&warnings, "left out: 2 CALLING_CONTEXT_SAMPLE");
    assert_says(&warnings, "traces/33.evt");
    let trace = read_with(&scratch, "perfetto_trace.py", "run.pftrace");
    assert_eq!(trace["slices"][0], json!(["Rank 0/location 1", "bash (4242)", "user", 0, 9_000_000, {}]));
    assert_eq!(trace["counters"], json!([["Rank 0/location 0/power", 5_000_000, 1.5]]));
    assert_eq!(scratch.json("info", "archive")["ranks"], 2);
}

#[test]
fn requests_that_stay_open_for_long_keep_their_order() {
    require!("otf2-print", python());
    let scratch = Scratch::default();
    let work = (0..20_000).flat_map(|step| [enter(10 + step, 1), leave(10 + step, 1)]);
    let barrier = |request| Event::NonBlockingCollectiveComplete {
        op: collective::BARRIER,
        comm: 0,
        root: root::NONE,
        sent: 0,
        received: 0,
        request,
    };
    let reduce = [
        Event::MpiCollectiveBegin {},
        Event::MpiCollectiveEnd { op: collective::ALLREDUCE, comm: 0, root: root::NONE, sent: 8, received: 8 },
    ];
    let receive = |time, bytes, request| (time, Event::MpiIrecv { peer: 0, comm: 0, tag: 0, bytes, request });
    let start = [
        Event::MpiIrecvRequest { request: 1 },
        Event::MpiIrecvRequest { request: 2 },
        Event::NonBlockingCollectiveRequest { request: 3 },
        reduce[0],
        reduce[1],
    ];
    let receiver = start
        .map(|event| (0, event))
        .into_iter()
        .chain([receive(9, 20, 2)])
        .chain(work)
        .chain([receive(30_000, 10, 1), (30_000, barrier(3))]);
    let sender = vec![(0, start[2]), send(1, 1, 10), send(2, 1, 20), (3, reduce[0]), (4, reduce[1]), (5, barrier(3))];
    Foreign::default()
        .clock(1_000_000_000, 0)
        .region(1, "work")
        .thread(0, 0, sender)
        .thread(1, 1, receiver.collect())
        .world(&[0, 1])
        .write(&scratch);

    convert(&scratch, "archive", "tables --to csv");
    let messages = fs::read_to_string(scratch.path("tables/messages.csv")).unwrap();
    assert_says(&messages, ",10,1,30000\n");
    assert_says(&messages, ",20,2,9\n");
    convert(&scratch, "archive", "out --to otf2");
    let printed = Printed::export(&scratch, "out");
    assert_eq!(
        printed.on(1).find(|event| event.kind.contains("COLLECTIVE")).unwrap().kind,
        "NON_BLOCKING_COLLECTIVE_REQUEST"
    );
    assert_eq!(printed.counts()["NON_BLOCKING_COLLECTIVE_COMPLETE"], 2);
}

#[test]
fn matched_probes_are_read_by_a_new_library_and_reported_by_an_old_one() {
    require!("otf2-print", python());
    let scratch = Scratch::default();
    let library = scratch
        .command(python())
        .arg(project_path("tests/convert/readers/matched_probes.py"))
        .arg("archive")
        .succeed()
        .stdout;
    let outcome =
        scratch.rankline(["info", "--json", "archive"]).env("RANKLINE_OTF2_LIBRARY", library.trim()).succeed();
    assert_eq!((message_counts(&outcome.json()), outcome.stderr.as_str()), ([2, 0, 0], ""));
    let mut export = scratch.rankline(["convert", "archive", "out", "--to", "otf2"]);
    export.env("RANKLINE_OTF2_LIBRARY", library.trim()).succeed();
    assert_eq!(Printed::export(&scratch, "out").receives(), [(0, 1, 3, 8), (0, 1, 3, 16)]);
    if !otf2_sys::Library::get().unwrap().knows_matched_probes() {
        assert_says(
            &scratch.rankline(["info", "archive"]).succeed().stderr,
            "need a newer OTF2 library (RANKLINE_OTF2_LIBRARY names one): 5",
        );
    }
}

#[test]
fn gpu_streams_and_metrics_are_rows_of_their_process() {
    require!("otf2-print", shared_archives());
    let scratch = Scratch::default();
    let outcome = scratch.rankline(["info", "--json"]).arg(shared_archives().join("fastotf2-mi300")).succeed();
    assert_says(&outcome.stderr, "OTF2 records left out: 4 PARAMETER_UINT64");
    assert_eq!(["ranks", "threads"].map(|key| outcome.json()[key].as_u64().unwrap()), [1, 32]);
    let info = scratch.json("info", shared_archives().join("casita-jacobi-cuda"));
    assert_eq!(["ranks", "threads", "events"].map(|key| info[key].as_u64().unwrap()), [2, 10, 249_172]);
    assert_eq!(message_counts(&info), [2000, 0, 0]);
}

#[test]
fn an_archive_is_found_by_any_of_its_names_and_imported_once() {
    require!("otf2-print");
    let scratch = Scratch::default();
    let write = |calls: u64| {
        let events = (0..calls).flat_map(|call| [enter(10 * call, 1), leave(10 * call + 5, 1)]).collect();
        Foreign::default().clock(1_000_000_000, 0).region(1, "work").thread(0, 0, events).write(&scratch)
    };
    let calls = |path: &str| region(&scratch.json("report", path), "work").0;
    let imports =
        || scratch.command("find").args(["cache", "-name", "*.shard", "-printf", "%p %T@\n"]).succeed().stdout;
    let anchor = write(2);
    assert_eq!(calls("archive/traces.otf2"), 2);
    let first = imports();
    assert_eq!([calls("archive"), calls("archive/traces"), calls("./archive/")], [2; 3]);
    scratch.rankline(["render", "archive", "-o", "picture.svg"]).succeed();
    assert_says(&fs::read_to_string(scratch.path("picture.svg")).unwrap(), ">work<");
    assert_eq!(imports(), first);
    assert_eq!(names_in(&scratch.path("archive")), ["traces", "traces.def", "traces.otf2"]);

    fs::remove_dir_all(scratch.path("archive")).unwrap();
    write(3);
    assert_eq!((calls("archive"), imports().lines().count()), (3, 1));

    std::os::unix::fs::symlink(&anchor, scratch.path("link.otf2")).unwrap();
    assert_eq!(calls("link.otf2"), 3);
    fs::rename(&anchor, scratch.path("archive/monday's run.anchor")).unwrap();
    assert_eq!([calls("archive/monday's run.anchor"), calls("archive")], [3; 2]);
    fs::copy(scratch.path("archive/monday's run.anchor"), scratch.path("archive/other.otf2")).unwrap();
    assert_says(&scratch.rankline(["info", "archive"]).fail(), "holds 2 anchor files");
}
