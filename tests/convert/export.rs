//! OTF2 exports of traces whose every event is known.

use rankline_test_support::{Run, Scratch, require};
use rankline_trace_format::*;

use crate::printed::Printed;
use crate::synthetic::*;
use crate::*;

const THREAD: u64 = 1 << 32;

fn exported(scratch: &Scratch, options: &str) -> Printed {
    convert(scratch, "run.rankline", format!("out --to otf2 --force {options}").trim_end());
    Printed::export(scratch, "out")
}

#[test]
fn definitions_are_shaped_as_score_p_shapes_them() {
    require!("otf2-print");
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 3, 2);
    let printed = exported(&scratch, "");

    let nodes: Vec<_> =
        printed.defined("SYSTEM_TREE_NODE").map(|node| (node.field("Name"), node.field("Class"))).collect();
    assert_eq!(nodes, [("Linux", "machine"), ("node0", "node"), ("node1", "node")]);
    let groups =
        printed.defined("LOCATION_GROUP").map(|group| (group.id, group.field("Name"), group.reference("Parent")));
    assert_eq!(groups.collect::<Vec<_>>(), [(0, "MPI Rank 0", 1), (1, "MPI Rank 1", 1), (2, "MPI Rank 2", 2)]);
    let types: Vec<_> = printed.defined("GROUP").map(|group| group.field("Type")).collect();
    assert_eq!(types, ["COMM_LOCATIONS", "COMM_GROUP", "COMM_SELF"]);
    assert_eq!(
        printed.defined("COMM").map(|comm| comm.field("Name")).collect::<Vec<_>>(),
        ["MPI_COMM_WORLD", "MPI_COMM_SELF"]
    );
    let region = |name| printed.defined("REGION").find(|region| region.field("Name") == name).unwrap();
    assert_eq!(
        ["Role", "Paradigm", "File"].map(|field| region("MPI_Allreduce").field(field)),
        ["COLL_ALL2ALL", "MPI", "MPI"]
    );
    assert_eq!(["Role", "Paradigm"].map(|field| region("solver").field(field)), ["ARTIFICIAL", "MEASUREMENT_SYSTEM"]);
    assert_says(&region("solver").fields, "Aka. \"/opt/bin/solver --steps=3\"");

    assert_eq!(printed.inside(1, "MPI_Irecv"), ["MPI_IRECV_REQUEST"; 2]);
    assert_eq!(printed.inside(1, "MPI_Waitall"), ["MPI_IRECV MPI_ISEND_COMPLETE"; 2]);
    assert_eq!(printed.sends(), [(0, 1, 7, 1), (0, 1, 7, 2), (1, 2, 7, 1), (1, 2, 7, 2), (2, 0, 7, 1), (2, 0, 7, 2)]);
    assert_eq!(printed.sends(), printed.receives());
    let collective = printed.on(1).filter(|event| event.kind.starts_with("MPI_COLLECTIVE")).take(2).collect::<Vec<_>>();
    assert_eq!((collective[0].time, collective[1].time), (600, 610));
    assert_eq!(
        ["Operation", "Root", "Sent", "Received"].map(|field| collective[1].field(field)),
        ["ALLREDUCE", "NONE", "1", "2"]
    );
    let anchor = scratch.command("otf2-print").args(["-I", "out/traces.otf2"]).succeed().stdout;
    assert_says(&anchor, "Rankline");
    assert_eq!(anchor.matches(" true").count(), 4, "{anchor}");
}

#[test]
fn peers_and_roots_are_ranks_in_their_communicator() {
    require!("otf2-print");
    let scratch = Scratch::default();
    // The child's id is the smaller, and is used first.
    let (parent, child, bridge) = (CommId(900), CommId(500), CommId(700));
    let ranks = |ranks: &[u32]| ranks.iter().copied().map(Rank).collect::<Members>();
    for rank in 0..4 {
        let mut process = Process::new(&scratch, "run.rankline", rank, 4);
        let comm = |id, parent, name: &str, members: &[u32], remote: &[u32]| CommunicatorDefinition {
            id,
            parent: Some(parent),
            name: name.into(),
            size: (members.len() + remote.len()) as u32,
            members: ranks(members),
            remote_members: ranks(remote),
        };
        process.define(comm(parent, CommId::WORLD, "reversed", &[3, 2, 1, 0], &[]));
        process.define(comm(child, parent, "pair", &[3, 1], &[])).define(comm(
            bridge,
            CommId::WORLD,
            "bridge",
            &[0, 1],
            &[3, 2],
        ));
        let (tag, bytes, request, mode) = (1, 8, None, SendMode::Standard);
        for (time, comm, from, to) in [(0, child, 1, 3), (100, bridge, 0, 2), (200, CommId::SELF, rank, rank)] {
            if rank == from {
                process.call(time, "MPI_Send", &[Event::Send { comm, peer: Rank(to), tag, bytes, request, mode }], &[]);
            }
            if rank == to {
                process.call(
                    time + 20,
                    "MPI_Recv",
                    &[],
                    &[Event::Receive { comm, peer: Rank(from), tag, bytes, request }],
                );
            }
        }
        let [begin, end] = collective(CollectiveOp::Bcast, bridge, (rank != 3).then_some(2), 4, None);
        process.call(300, "MPI_Bcast", &[begin], &[end]).exit();
    }
    let printed = exported(&scratch, "");
    let sends = printed.all("MPI_SEND").map(|send| (send.field("Communicator"), send.number("Receiver")));
    assert_eq!(sends.take(3).collect::<Vec<_>>(), [("pair", 0), ("bridge", 1), ("MPI_COMM_SELF", 0)]);
    let receives = printed.all("MPI_RECV").map(|receive| receive.number("Sender"));
    assert_eq!(receives.take(3).collect::<Vec<_>>(), [1, 0, 0]);
    let root = |rank| printed.on(rank).find(|event| event.kind == "MPI_COLLECTIVE_END").unwrap().field("Root");
    assert_eq!([0, 1, 2, 3].map(root), ["1", "1", "SELF", "THIS_GROUP"]);
    assert_eq!(printed.defined("COMM").find(|comm| comm.field("Name") == "pair").unwrap().field("Parent"), "reversed");

    assert_eq!(message_counts(&scratch.json("info", "out")), [6, 0, 0]);
    assert_eq!(exported(&scratch, "--scalasca").defined("INTER_COMM").count(), 0);
}

#[test]
fn every_request_has_a_life_cycle_of_its_own() {
    require!("otf2-print");
    let scratch = Scratch::default();
    let [begin, end] = collective(CollectiveOp::Barrier, CommId::WORLD, None, 0, Some(1));
    let mut sender = Process::new(&scratch, "run.rankline", 0, 2);
    sender.call(0, "MPI_Isend", &[send(1, 1, Some(1))], &[]).call(100, "MPI_Isend", &[send(1, 2, Some(1))], &[]);
    sender.call(120, "MPI_Wait", &[], &[complete(1)]).send(140, 1, 3);
    sender.call(500, "MPI_Ibarrier", &[begin], &[]).call(520, "MPI_Wait", &[], &[end]);
    sender.thread(1, ThreadKind::Application).call(50, "MPI_Wait", &[], &[complete(1)]).exit();
    let mut receiver = Process::new(&scratch, "run.rankline", 1, 2);
    receiver.call(0, "MPI_Irecv", &[post(0, Some(1))], &[]);
    receiver.call(200, "MPI_Mprobe", &[], &[post(0, Some(2))]).call(220, "MPI_Mrecv", &[], &[receive(0, 2, Some(2))]);
    receiver.call(300, "MPI_Improbe", &[], &[post(0, Some(2))]).call(320, "MPI_Imrecv", &[], &[]);
    receiver.call(340, "MPI_Wait", &[], &[receive(0, 3, Some(2))]).call(400, "MPI_Irecv", &[post(0, Some(2))], &[]);
    receiver.call(420, "MPI_Wait", &[], &[Event::RequestCancelled { request: RequestId(2) }]);
    receiver.call(500, "MPI_Ibarrier", &[begin], &[]).call(520, "MPI_Wait", &[], &[end]);
    receiver.thread(1, ThreadKind::Application).call(60, "MPI_Wait", &[], &[receive(0, 1, Some(1))]).exit();

    let printed = exported(&scratch, "");
    assert_eq!(printed.inside(THREAD, "MPI_Wait"), ["MPI_ISEND_COMPLETE"]);
    assert_eq!(printed.inside(THREAD + 1, "MPI_Wait"), ["MPI_IRECV"]);
    let inside = |region| printed.inside(1, region);
    assert_eq!(
        ["MPI_Mprobe", "MPI_Mrecv", "MPI_Improbe", "MPI_Imrecv"].map(inside),
        [[""], ["MPI_RECV"], [""], ["MPI_IRECV_REQUEST"]]
    );
    assert_eq!(inside("MPI_Wait"), ["MPI_IRECV", "MPI_REQUEST_CANCELLED", "NON_BLOCKING_COLLECTIVE_COMPLETE"]);
    assert_eq!(printed.sends(), printed.receives());
    assert_eq!(message_counts(&scratch.json("info", "out")), [3, 0, 0]);

    // Scalasca takes MPI from master threads only.
    let replayable = exported(&scratch, "--scalasca");
    assert_eq!(
        (replayable.sends(), replayable.receives()),
        (vec![(0, 1, 7, 2), (0, 1, 7, 3)], vec![(0, 1, 7, 2), (0, 1, 7, 3)])
    );
    assert!(!replayable.counts().contains_key("NON_BLOCKING_COLLECTIVE_REQUEST"));
}

/// One-sided transfers, I/O, markers and counters on two ranks, with a GPU stream and a row of metrics on the first.
pub fn everything_else(scratch: &Scratch) {
    let (window, file, load, energy) = (WindowId(99), FileId(3), CounterId(0), CounterId(1));
    for rank in 0..2 {
        let (mut process, other) = (Process::new(scratch, "run.rankline", rank, 2), Rank(1 - rank));
        process.define(WindowDefinition { id: window, comm: CommId::WORLD, name: "halo".into() });
        process.define(GroupDefinition { id: GroupId(0), members: [other].into_iter().collect() });
        process.define(FileDefinition { id: file, path: "/scratch/out.dat".into(), comm: CommId::WORLD });
        process.define(TextDefinition { id: TextId(0), text: "converged".into() });
        process.define(CounterDefinition { id: load, name: "load".into(), ..Default::default() });
        let sync = |op, target| {
            [Event::RmaSync {
                op,
                window,
                target,
                group: matches!(op, RmaSyncOp::Post | RmaSyncOp::Start).then_some(GroupId(0)),
            }]
        };
        let transfer =
            |op, sent, received, request| [Event::RmaTransfer { op, window, target: other, sent, received, request }];
        let io = |op, bytes, request| {
            [
                Event::IoBegin { op, file, bytes, collective: true, request },
                Event::IoEnd { op, file, bytes: bytes / 2, request, offset: None, folded: 0 },
            ]
        };
        let (open, write, read, close) = (
            io(IoOp::Open, 0, None),
            io(IoOp::Write, 64, None),
            io(IoOp::Read, 32, Some(RequestId(1))),
            io(IoOp::Close, 0, None),
        );
        let calls: [(&str, &[Event], &[Event]); 22] = [
            ("MPI_Win_allocate", &[], &sync(RmaSyncOp::Allocate, None)),
            ("MPI_Put", &transfer(RmaTransferOp::Put, 16, 0, None), &[]),
            ("MPI_Get", &transfer(RmaTransferOp::Get, 0, 24, None), &[]),
            ("MPI_Win_fence", &[], &sync(RmaSyncOp::Fence, None)),
            ("MPI_Win_lock", &[], &sync(RmaSyncOp::LockShared, Some(other))),
            ("MPI_Rput", &transfer(RmaTransferOp::Put, 8, 0, Some(RequestId(1))), &[]),
            ("MPI_Test", &[], &[complete(1)]),
            ("MPI_Compare_and_swap", &transfer(RmaTransferOp::CompareAndSwap, 8, 4, None), &[]),
            ("MPI_Win_flush_local", &[], &sync(RmaSyncOp::FlushLocal, Some(other))),
            ("MPI_Win_unlock", &[], &sync(RmaSyncOp::Unlock, Some(other))),
            ("MPI_Win_lock_all", &[], &sync(RmaSyncOp::LockShared, None)),
            ("MPI_Win_unlock_all", &[], &sync(RmaSyncOp::Unlock, None)),
            ("MPI_Win_post", &[], &sync(RmaSyncOp::Post, None)),
            ("MPI_Win_start", &[], &sync(RmaSyncOp::Start, None)),
            ("MPI_Win_complete", &[], &sync(RmaSyncOp::Complete, None)),
            ("MPI_Win_wait", &[], &sync(RmaSyncOp::Wait, None)),
            ("MPI_Win_free", &[], &sync(RmaSyncOp::Free, None)),
            ("MPI_File_open", &open[..1], &open[1..]),
            ("MPI_File_write_all", &write[..1], &write[1..]),
            ("MPI_File_iread", &read[..1], &[]),
            ("MPI_Wait", &[], &read[1..]),
            ("MPI_File_close", &close[..1], &close[1..]),
        ];
        for (time, (name, before, after)) in (0..).step_by(20).zip(calls) {
            process.call(time, name, before, after);
        }
        process.at(
            500,
            [Event::Marker { text: TextId(0) }, Event::CounterValue { counter: load, bits: 0.25f64.to_bits() }],
        );
        if rank == 0 {
            let (name, unit, value_type) = ("energy".into(), "J".into(), CounterType::Unsigned);
            process.define(CounterDefinition { id: energy, name, unit, value_type, accumulated: true });
            process.thread(1, ThreadKind::Accelerator).call(100, "kernel", &[], &[]);
            process.thread(2, ThreadKind::Metric).at(300, [Event::CounterValue { counter: energy, bits: 42 }]);
        }
        process.exit();
    }
}

#[test]
fn one_sided_transfers_io_markers_and_counters_are_exported() {
    require!("otf2-print", "otf2-marker", python());
    let scratch = Scratch::default();
    everything_else(&scratch);
    let printed = exported(&scratch, "");
    for (region, records) in [
        ("MPI_Win_allocate", "RMA_COLLECTIVE_BEGIN RMA_WIN_CREATE RMA_COLLECTIVE_END"),
        (
            "MPI_Win_fence",
            "RMA_COLLECTIVE_BEGIN RMA_OP_COMPLETE_NON_BLOCKING RMA_OP_COMPLETE_NON_BLOCKING RMA_COLLECTIVE_END",
        ),
        ("MPI_Win_lock", "RMA_REQUEST_LOCK"),
        ("MPI_Test", "RMA_OP_COMPLETE_NON_BLOCKING"),
        ("MPI_Compare_and_swap", "RMA_ATOMIC"),
        ("MPI_Win_flush_local", "RMA_OP_COMPLETE_NON_BLOCKING"),
        ("MPI_Win_unlock", "RMA_OP_COMPLETE_REMOTE RMA_OP_COMPLETE_REMOTE RMA_RELEASE_LOCK"),
        ("MPI_Win_unlock_all", "RMA_RELEASE_LOCK"),
        ("MPI_Win_wait", "RMA_GROUP_SYNC"),
        ("MPI_Win_free", "RMA_COLLECTIVE_BEGIN RMA_WIN_DESTROY RMA_COLLECTIVE_END"),
        ("MPI_File_open", "IO_CREATE_HANDLE"),
        ("MPI_File_write_all", "IO_OPERATION_BEGIN IO_OPERATION_COMPLETE"),
        ("MPI_File_iread", "IO_OPERATION_BEGIN IO_OPERATION_ISSUED"),
        ("MPI_Wait", "IO_OPERATION_COMPLETE"),
        ("MPI_File_close", "IO_DESTROY_HANDLE"),
    ] {
        assert_eq!(printed.inside(1, region), [records], "{region}");
    }
    let on_one = |kind: &'static str| printed.on(1).filter(move |event| event.kind == kind);
    let mut transfers: Vec<_> = ["RMA_PUT", "RMA_GET", "RMA_ATOMIC"]
        .into_iter()
        .flat_map(on_one)
        .map(|event| event.number("Matching"))
        .collect();
    let mut completions: Vec<_> =
        on_one("RMA_OP_COMPLETE_NON_BLOCKING").map(|event| event.number("Matching")).collect();
    transfers.sort();
    completions.sort();
    assert_eq!((transfers.len(), &transfers), (4, &completions));
    let get = on_one("RMA_GET").next().unwrap();
    assert_eq!(["Window", "Remote", "Bytes"].map(|field| get.field(field)), ["halo", "0", "24"]);
    let operations: Vec<_> = on_one("RMA_COLLECTIVE_END").map(|event| event.field("Operation")).collect();
    assert_eq!(operations, ["CREATE_HANDLE_AND_ALLOCATE", "BARRIER", "DESTROY_HANDLE_AND_DEALLOCATE"]);
    assert_eq!(on_one("IO_OPERATION_COMPLETE").map(|event| event.number("Bytes Result")).collect::<Vec<_>>(), [32, 16]);
    assert_says(&on_one("METRIC").next().unwrap().fields, "\"load\" <");
    assert_says(&on_one("METRIC").next().unwrap().fields, "DOUBLE; 0.25");
    assert_says(&printed.on(2 * THREAD).next().unwrap().fields, "UINT64; 42");
    assert_eq!(printed.defined("METRIC_INSTANCE").next().unwrap().reference("Recorder"), 2 * THREAD);
    let markers = scratch.command("otf2-marker").arg("out/traces.otf2").succeed().stdout;
    assert_eq!(markers.matches("converged").count(), 2, "{markers}");
    assert_eq!(read_with(&scratch, "otf2_counts.py", "out/traces.otf2"), serde_json::json!(printed.counts()));

    convert(&scratch, "out", "again --to otf2");
    let again = Printed::export(&scratch, "again");
    assert_eq!(again.counts(), printed.counts());
    assert_eq!(scratch.command("otf2-marker").arg("again/traces.otf2").succeed().stdout, markers);

    let replayable = exported(&scratch, "--scalasca");
    assert_eq!(
        replayable.defined("LOCATION").map(|location| location.field("Type")).collect::<Vec<_>>(),
        ["CPU_THREAD"; 2]
    );
}

/// Two teams of the same threads in another order, the second with a nested team.
pub fn teams(scratch: &Scratch, with_nesting: bool) {
    let mut process = Process::new(scratch, "run.rankline", 0, 1);
    let (lock, task) = (LockId(0x7f00_dead_beef), TaskId::new(ThreadId(2), 1));
    process.enter(0, "main");
    parallel(&mut process, 100, 1, &[0, 2, 1], |process, thread| {
        let time = 150 - 15 * u64::from(thread);
        process.call(time, "!$omp critical", &[Event::LockAcquired { lock }], &[Event::LockReleased { lock }]);
        match thread {
            2 => process.call(165, "!$omp create task", &[Event::TaskCreate { task }], &[]),
            1 => process
                .at(180, [Event::TaskSwitch { task }])
                .call(180, "!$omp task", &[], &[])
                .at(190, [Event::TaskComplete { task }, Event::TaskSwitch { task: TaskId::IMPLICIT }]),
            _ => process,
        };
    });
    if with_nesting {
        parallel(&mut process, 300, 1, &[0, 1], |process, thread| {
            if thread == 1 {
                parallel(process, 310, 2, &[1, 2], |_, _| {});
            }
        });
    }
    process.leave(500, "main").exit();
}

#[test]
fn teams_locks_and_tasks_are_worked_out_across_threads() {
    require!("otf2-print");
    let scratch = Scratch::default();
    teams(&scratch, true);
    let printed = exported(&scratch, "");
    let team = |begin: &crate::printed::Line| {
        let comm = printed.defined("COMM").find(|comm| comm.id == begin.reference("Thread Team")).unwrap();
        let group = printed.defined("GROUP").find(|group| group.id == comm.reference("Group")).unwrap();
        let members = group.fields.split_once("Members: ").unwrap().1.split(", ").map(|member| &member[..1]);
        (members.collect::<String>(), comm.field("Parent") != "UNDEFINED")
    };
    let teams_of = |thread| {
        printed.on(thread * THREAD).filter(|event| event.kind == "THREAD_TEAM_BEGIN").map(team).collect::<Vec<_>>()
    };
    assert_eq!(teams_of(1), [("021".into(), false), ("01".into(), false), ("12".into(), true)]);
    assert_eq!(teams_of(2), [("021".into(), false), ("12".into(), true)]);
    for kind in ["THREAD_ACQUIRE_LOCK", "THREAD_RELEASE_LOCK"] {
        let order: Vec<_> = printed
            .all(kind)
            .map(|event| (event.id / THREAD, event.number("Lock"), event.number("Acquisition Order")))
            .collect();
        assert_eq!(order, [(2, 0, 1), (1, 0, 2), (0, 0, 3)]);
    }
    let tasks = printed.events.iter().filter(|event| event.kind.starts_with("THREAD_TASK"));
    let tasks: Vec<_> =
        tasks.map(|event| (event.number("Creating Thread"), event.number("Generation Number"))).collect();
    assert_eq!(tasks, [(1, 1), (1, 1), (1, 1), (2, 0)]);

    convert(&scratch, "out", "again --to otf2");
    let lines = |printed: &Printed| {
        printed
            .events
            .iter()
            .map(|event| {
                format!(
                    "{} {} {} {}",
                    event.kind,
                    event.id,
                    event.time,
                    if event.kind.starts_with("THREAD") { &event.fields } else { "" }
                )
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(lines(&Printed::export(&scratch, "again")), lines(&printed));
}

#[test]
fn scalasca_gets_regular_teams_and_otherwise_master_threads() {
    require!("otf2-print");
    let scratch = Scratch::default();
    teams(&scratch, false);
    let regular = exported(&scratch, "--scalasca");
    assert_eq!((regular.defined("LOCATION").count(), regular.counts()["THREAD_TEAM_BEGIN"]), (3, 3));

    let scratch = Scratch::default();
    teams(&scratch, true);
    assert_says(&convert(&scratch, "run.rankline", "out --to otf2 --scalasca"), "2 rows were left out");
    assert_eq!(
        Printed::export(&scratch, "out").counts().into_keys().collect::<Vec<_>>(),
        ["ENTER", "LEAVE", "PROGRAM_BEGIN", "PROGRAM_END"]
    );
}

#[test]
fn a_killed_run_with_a_missing_rank_exports_as_a_valid_archive() {
    require!("otf2-print");
    let scratch = Scratch::default();
    let [begin, _] = collective(CollectiveOp::Barrier, CommId::WORLD, None, 0, None);
    let mut first = Process::new(&scratch, "run.rankline", 0, 3);
    first
        .enter(0, "main")
        .send(10, 2, 1)
        .send(30, 2, 2)
        .send(50, 1, 3)
        .enter(100, "MPI_Barrier")
        .at(100, [begin])
        .kill();
    let mut last = Process::new(&scratch, "run.rankline", 2, 3);
    let team = Event::TeamBegin { master: ThreadId::MAIN, level: 1, size: 2, index: 0 };
    last.enter(0, "main").receive(20, 0, 1).at(60, [Event::Fork { threads: 2 }, team]).enter(60, "!$omp parallel");
    last.at(70, [Event::LockAcquired { lock: LockId(1) }]).kill();

    assert_says(&convert(&scratch, "run.rankline", "out --to otf2"), "lacks rank 1");
    let printed = Printed::export(&scratch, "out");
    assert_eq!(printed.defined("LOCATION").map(|location| location.id).collect::<Vec<_>>(), [0, 1, 2]);
    assert_eq!(
        (printed.sends(), printed.receives()),
        (vec![(0, 1, 7, 3), (0, 2, 7, 1), (0, 2, 7, 2)], vec![(0, 2, 7, 1)])
    );
    assert_eq!(printed.inside(0, "MPI_Barrier").len(), 1);
    assert!(!scratch.command("otf2-print").args(["-I", "out/traces.otf2"]).succeed().stdout.contains(" true"));

    let replayable = exported(&scratch, "--scalasca");
    assert_eq!((replayable.sends(), replayable.receives()), (vec![(0, 2, 7, 1)], vec![(0, 2, 7, 1)]));
}

#[test]
fn what_one_rank_missed_in_a_pause_does_not_shift_the_pairing() {
    require!("otf2-print");
    let scratch = Scratch::default();
    let [begin, _] = collective(CollectiveOp::Allreduce, CommId::WORLD, None, 0, None);
    let mut paused = Process::new(&scratch, "run.rankline", 0, 2);
    paused.send(0, 1, 1).allreduce(50, 1).at(90, [Event::Recording { on: false }]).skip(send(1, 2, None)).skip(begin);
    paused.at(190, [Event::Recording { on: true }]).send(200, 1, 3).allreduce(250, 3).exit();
    let mut other = Process::new(&scratch, "run.rankline", 1, 2);
    for step in 0..3 {
        other.receive(100 * step + 20, 0, step + 1).allreduce(100 * step + 50, step + 1);
    }
    other.exit();

    assert_says(&convert(&scratch, "run.rankline", "out --to otf2"), "1 sends or receives and 1 collective calls");
    let printed = Printed::export(&scratch, "out");
    assert_eq!(printed.receives(), [(0, 1, 7, 1), (0, 1, 7, 3)]);
    assert_eq!(printed.sends(), printed.receives());
    assert_eq!(printed.all("MPI_COLLECTIVE_END").map(|end| end.number("Sent")).collect::<Vec<_>>(), [1, 1, 3, 3]);
    assert_eq!(printed.inside(1, "MPI_Recv"), ["MPI_RECV", "", "MPI_RECV"]);
}

#[test]
fn ten_thousand_locations_convert_both_ways_with_few_descriptors() {
    require!("otf2-print");
    let scratch = Scratch::default();
    // Many ranks, and one rank with many threads.
    for rank in 0..5001 {
        let mut process = Process::new(&scratch, "run.rankline", rank, 5001);
        for thread in 0..if rank == 0 { 5000 } else { 1 } {
            process.thread(thread, ThreadKind::Application).call(0, "work", &[], &[]);
        }
        process.exit();
    }
    let limited = |arguments: &str| {
        let script = format!("ulimit -n 256 && exec \"$0\" convert {arguments}");
        let mut command = scratch.command("sh");
        // As on a login node.
        command
            .env("RAYON_NUM_THREADS", "256")
            .args(["-c", &script])
            .arg(rankline_test_support::rankline_path())
            .succeed();
    };
    limited("run.rankline out --to otf2");
    assert_eq!(names_in(&scratch.path("out/traces")).len(), 20_000);
    limited("out back.rankline --to rankline");
    let info = scratch.json("info", "back.rankline");
    assert_eq!(["ranks", "threads", "events"].map(|key| info[key].as_u64().unwrap()), [5001, 10_000, 20_000]);
}
