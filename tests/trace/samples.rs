//! The traces and the demonstration that come with Rankline.

use rankline_test_support::{Mpi, Run, Scratch, project_path, rankline_path, require};
use serde_json::json;

#[test]
fn the_trace_of_each_format_reads_as_it_did_when_it_was_frozen() {
    (1..=rankline_trace_format::FORMAT_VERSION).for_each(assert_reads_as_frozen);
}

fn assert_reads_as_frozen(version: u8) {
    let scratch = Scratch::default();
    let frozen = std::fs::read_to_string(project_path(&format!("sample-traces/format-{version}.jsonl"))).unwrap();
    let trace = project_path(&format!("sample-traces/format-{version}.rankline"));
    let dump = scratch.rankline(["dump", "--json"]).arg(&trace).succeed().stdout;
    let events: Vec<serde_json::Value> = dump.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(events.len(), frozen.lines().count());
    for (event, line) in events.iter().zip(frozen.lines()) {
        // Keys may be added.
        let expected: serde_json::Map<_, _> = serde_json::from_str(line).unwrap();
        assert!(expected.iter().all(|(key, value)| event[key] == *value), "{event} was {line}");
    }
    let info = scratch.json("info", &trace);
    assert_eq!((&info["complete"], &info["ranks"], &info["warnings"]), (&json!(true), &json!(2), &json!([])));
}

#[test]
fn the_halo_exchange_matches_every_message_on_each_mpi() {
    for mpi in Mpi::installed() {
        let scratch = Scratch::default();
        let program = mpi.compile(&scratch, &project_path("sample-traces/programs/halo.c"), &[]);
        mpi.record(&scratch, 3, "halo.rankline").arg(program).succeed();
        let info = scratch.json("info", "halo.rankline");
        let messages =
            json!({"matched": 3 * 2 * 24, "unmatched_sends": 0, "unmatched_receives": 0, "backward": 0, "doubtful": 0});
        assert_eq!(
            (&info["messages"], &info["collectives"]),
            (&messages, &json!({"matched": 6, "incomplete": 0})),
            "{mpi:?}"
        );
    }
}

#[test]
fn without_a_display_the_demonstration_leaves_a_picture() {
    require!("mpicc", "mpirun");
    let scratch = Scratch::default();
    let mut demo = scratch.command(project_path("scripts/demo.sh"));
    let printed = demo.env("RANKLINE", rankline_path()).env("DEMO_FOLDER", scratch.root()).succeed().stdout;
    assert!(printed.contains("load_imbalance") && printed.contains("halo.png"), "{printed}");
    assert!(std::fs::read(scratch.path("halo.png")).unwrap().starts_with(b"\x89PNG"));
}
