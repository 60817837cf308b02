//! Perfetto, CSV and packed traces, each read back by another program.

use rankline_test_support::{Scratch, require};
use serde_json::json;

use crate::synthetic::{Process, ring};
use crate::*;

#[test]
fn perfetto_has_a_slice_for_each_call_and_a_flow_for_each_message() {
    require!(python());
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 2, 2);
    convert(&scratch, "run.rankline", "run.pftrace --to perfetto");
    let trace = read_with(&scratch, "perfetto_trace.py", "run.pftrace");
    let slices = trace["slices"].as_array().unwrap();
    assert_eq!(slices.len(), 2 * (1 + 2 * 4));
    assert!(slices.contains(&json!(["Rank 1/Master thread", "MPI_Allreduce", "mpi", 1600, 1610, {}])));
    let sent = json!({"bytes_sent": 2, "to_rank": 1, "send_tag": 7});
    assert!(slices.contains(&json!(["Rank 0/Master thread", "MPI_Isend", "mpi", 1200, 1210, sent])));
    let flow = |from, to, start: u64| {
        json!([
            [format!("Rank {from}/Master thread"), "MPI_Isend", start + 200],
            [format!("Rank {to}/Master thread"), "MPI_Waitall", start + 410]
        ])
    };
    assert_eq!(trace["flows"], json!([flow(0, 1, 0), flow(0, 1, 1000), flow(1, 0, 0), flow(1, 0, 1000)]));
}

#[test]
fn perfetto_has_markers_and_counters() {
    require!(python());
    let scratch = Scratch::default();
    export::everything_else(&scratch);
    convert(&scratch, "run.rankline", "run.pftrace --to perfetto --ranks 0");
    let trace = read_with(&scratch, "perfetto_trace.py", "run.pftrace");
    assert_eq!(trace["instants"], json!([["Rank 0/Master thread", "converged", 500]]));
    assert_eq!(
        trace["counters"],
        json!([["Rank 0/Master thread/load", 500, 0.25], ["Rank 0/Metrics 2/energy", 300, 42.0]])
    );
}

#[test]
fn pandas_reads_the_tables_as_they_are() {
    require!(python());
    let scratch = Scratch::default();
    let (awkward, long) = ("solve(\"a\", b)\nÅ", "x".repeat(300));
    let mut sender = Process::new(&scratch, "run.rankline", 0, 2);
    sender.enter(0, awkward).send(20, 1, 5).send(40, 1, 6).leave(100, awkward).call(100, "=1+1", &[], &[]).exit();
    Process::new(&scratch, "run.rankline", 1, 2).receive(50, 0, 5).call(70, &long, &[], &[]).exit();
    convert(&scratch, "run.rankline", "tables --to csv");
    let tables = read_with(&scratch, "tables.py", "tables");
    let calls = &tables["calls"]["lines"];
    assert_eq!(
        calls[2],
        json!({"rank": 0, "thread": 0, "name": awkward, "paradigm": "user", "depth": 0, "start_ns": 0, "end_ns": 100,
               "duration_ns": 100, "exclusive_ns": 80, "complete": true, "calls": 1, "function": null, "file": null,
               "line": null, "site": null})
    );
    assert_eq!(calls[3]["name"], "'=1+1");
    assert_eq!(
        tables["calls"]["not_integers"],
        json!(["name", "paradigm", "complete", "function", "file", "line", "site"])
    );
    assert_eq!(
        tables["messages"]["lines"],
        json!([{"sender": 0, "sender_thread": 0, "receiver": 1, "receiver_thread": 0, "communicator": "MPI_COMM_WORLD",
                "tag": 7, "bytes": 5, "send_ns": 20, "receive_ns": 60}])
    );
    assert_eq!(
        tables["unmatched"]["lines"],
        json!([{"rank": 0, "thread": 0, "kind": "send", "peer": 1, "communicator": "MPI_COMM_WORLD", "tag": 7, "bytes": 6, "time_ns": 40}])
    );

    convert(&scratch, "run.rankline", "run.pftrace --to perfetto");
    let trace = read_with(&scratch, "perfetto_trace.py", "run.pftrace");
    let has_slice = |name: &str| trace["slices"].as_array().unwrap().iter().any(|slice| slice[1] == name);
    assert!(has_slice(awkward) && has_slice(&long));
}

#[test]
fn a_packed_trace_keeps_whom_a_neighbourhood_collective_waits_for() {
    use rankline_trace_format::*;
    let (scratch, op, comm) = (Scratch::default(), CollectiveOp::NeighborAlltoall, CommId::WORLD);
    for (rank, entered) in [(0, 100), (1, 700)] {
        let mut process = Process::new(&scratch, "run.rankline", rank, 2);
        let begin = Event::CollectiveBegin { op, comm, root: None, request: None };
        let end = Event::CollectiveEnd { op, comm, root: None, sent: 8, received: 8, request: None, payload: None };
        process.define(GroupDefinition { id: GroupId(0), members: [Rank(1 - rank)].into_iter().collect() });
        process.call(0, "work", &[], &[]).enter(entered, "MPI_Neighbor_alltoall");
        process.at(entered, [Event::Sources { comm, group: GroupId(0) }, begin]).at(800, [end]);
        process.leave(800, "MPI_Neighbor_alltoall").call(900, "work", &[], &[]);
        process.exit();
    }
    convert(&scratch, "run.rankline", "home.rankline --to rankline");
    let waited = |trace| scratch.json("report", trace)["waits"]["neighbourhood_ns"].clone();
    assert_eq!(["run.rankline", "home.rankline"].map(waited), [600, 600]);
}

#[test]
fn a_packed_trace_is_one_file_with_the_same_events() {
    let scratch = Scratch::default();
    ring(&scratch, "run.rankline", 3, 50);
    convert(&scratch, "run.rankline", "home.rankline --to rankline");
    assert!(scratch.path("home.rankline").is_file());
    assert_eq!(scratch.dump("home.rankline"), scratch.dump("run.rankline"));
    let info = scratch.json("info", "home.rankline");
    assert_eq!((message_counts(&info), info["complete"].as_bool()), ([150, 0, 0], Some(true)));
}
