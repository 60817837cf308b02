//! A blocking send that MPI has refused is no message, and a refused collective pairs with none.

use rankline_analysis::format::*;
use rankline_analysis::{query, *};
use rankline_test_support::condensed;

use crate::messages::messages;
use crate::script::{RankScript, open, write_folder};

const COMM: CommId = CommId::WORLD;
const ENTER: Event = Event::Enter { region: RegionId(0), site: None };
const LEAVE: Event = Event::Leave { region: RegionId(0) };
const REFUSAL: Event = Event::RefusedSend { comm: COMM, peer: Rank(1), tag: 3 };
/// Longer than a summary's first bins.
const PAUSE: u64 = 10_000_000;

const fn send(bytes: u64) -> Event {
    Event::Send { comm: COMM, peer: Rank(1), tag: 3, bytes, request: None, mode: SendMode::Standard }
}

/// The second call has something between its send and its refusal, as it has when it is sampled.
const SENDS: [Event; 11] =
    [ENTER, send(8), LEAVE, ENTER, send(999), Event::Join {}, REFUSAL, LEAVE, ENTER, send(16), LEAVE];

/// A chunk ends after each event whose bit is set in `ends`.
fn shard(rank: u32, events: &[Event], ends: u32) -> Vec<u8> {
    let mut script = RankScript::new(rank, 2, 1, 0, |time| time);
    let (id, name, paradigm) = (RegionId(0), "MPI_Send".into(), Paradigm::Mpi);
    script.define(RegionDefinition { id, name, paradigm, ..Default::default() });
    for (&event, position) in events.iter().zip(0..) {
        script.record(0, PAUSE * (20 * u64::from(rank) + position), event);
        if ends >> position & 1 == 1 {
            script.flush(0);
        }
    }
    script.finish(Some(EndingKind::Exited))
}

fn receiver() -> Vec<u8> {
    let receive = |bytes| [ENTER, Event::Receive { comm: COMM, peer: Rank(0), tag: 3, bytes, request: None }, LEAVE];
    shard(1, &[receive(8), receive(16)].concat(), 0)
}

/// All ways to end chunks from just before the refused call to just after it.
fn chunk_ends() -> impl Iterator<Item = u32> {
    (0..1 << 6).map(|ends| ends << 2)
}

#[test]
fn wherever_chunks_end() {
    for ends in chunk_ends() {
        let folder = write_folder(&[shard(0, &SENDS, ends), receiver()]);
        let trace = open(folder.path());
        assert_eq!(query::info(&trace).messages, MessageCounts { matched: 2, ..Default::default() }, "{ends:b}");
        let all = messages(&trace, &MessageFilter::default(), &trace.rows_of(None), TimeRange::ALL);
        assert_eq!(Vec::from_iter(all.iter().map(|it| (it.sent.0 / PAUSE, it.bytes))), [(1, 8), (9, 16)]);
        let diagnosis = pipeline::diagnose(&trace, None, &Progress::default()).unwrap();
        assert_eq!(diagnosis.communicators[0].1.sent, Transfers { count: 2, bytes: 24 }, "{ends:b}");

        // The exports read these steps, and a cut may end inside the call.
        for (end, expected) in [(5 * PAUSE, &[send(8)][..]), (20 * PAUSE, &[send(8), send(16)])] {
            let steps = trace.events(RowId(0), TimeRange::new(Nanos(0), Nanos(end))).unwrap();
            let sends = steps.map(|step| step.event).filter(|event| matches!(event, Event::Send { .. }));
            assert_eq!(Vec::from_iter(sends), expected, "{ends:b}");
        }
    }
}

#[test]
fn wherever_a_summarys_totals_end() {
    for ends in chunk_ends() {
        for shares in [&[0.45][..], &[0.55], &[0.45, 0.75], &[0.75]] {
            let folder = write_folder(&[condensed(&shard(0, &SENDS, ends), shares), receiver()]);
            let diagnosis = pipeline::diagnose(&open(folder.path()), None, &Progress::default()).unwrap();
            assert_eq!(diagnosis.mpi_calls.iter().map(|call| call.bytes).sum::<u128>(), 2 * 24, "{ends:b} {shares:?}");
        }
    }
}

#[test]
fn a_collective_that_one_rank_has_to_repeat_pairs_with_the_others_first() {
    let (op, comm, root, request) = (CollectiveOp::Allreduce, COMM, None, None);
    let begin = Event::CollectiveBegin { op, comm, root, request };
    let end = Event::CollectiveEnd { op, comm, root, sent: 16, received: 16, request, payload: Some(8) };
    let (whole, refused) = ([ENTER, begin, end, LEAVE], [ENTER, begin, Event::RefusedCollective { comm }, LEAVE]);
    for ends in chunk_ends() {
        let shards = [shard(0, &[whole, refused, whole].concat(), ends), shard(1, &[whole, whole].concat(), 0)];
        let folder = write_folder(&shards);
        let trace = open(folder.path());
        let events = Vec::from_iter(trace.events(RowId(0), TimeRange::ALL).unwrap().map(|step| step.event));
        assert_eq!(events.iter().filter(|&&event| event == begin).count(), 2, "{ends:b}");
        let counts = events.iter().filter(|event| matches!(event, Event::Preceded { .. }));
        assert_eq!(Vec::from_iter(counts), [&Event::Preceded { count: Some(1) }], "{ends:b}");
        let diagnosis = pipeline::diagnose(&trace, None, &Progress::default()).unwrap();
        assert!(
            !diagnosis.findings.iter().any(|it| matches!(it.details, Details::CollectiveMismatch { .. })),
            "{ends:b}"
        );
    }
}
