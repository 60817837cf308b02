//! Files that several processes append to, and chunks that lean on earlier ones.

use std::ops::Range;

use rankline_analysis::format::*;
use rankline_analysis::{Progress, RowId, TimeRange, Trace, query};

use crate::script::{RankScript, open, write_folder};

const REGIONS: u32 = 30;
const FLUSHES: u64 = 100;

fn step(script: &mut RankScript, step: u64) {
    for region in (0..REGIONS).map(RegionId) {
        let time = step * 1_000_000 + u64::from(region.0) * 1000;
        let send = Event::Send {
            comm: CommId::WORLD,
            peer: Rank(0),
            tag: 7919 * region.0,
            bytes: 8,
            request: None,
            mode: SendMode::Standard,
        };
        script.record(0, time, Event::Enter { region, site: None });
        script.record(0, time, send);
        script.record(0, time + 100, Event::Leave { region });
    }
    script.flush(0);
}

/// A rank that does the same between any two flushes.
fn trickling(rank: u32, flushes: u64) -> RankScript {
    let mut script = RankScript::new(rank, 2, 1, 0, |time| time + 5000);
    for id in 0..REGIONS {
        script.define(RegionDefinition { id: RegionId(id), name: format!("region {id}"), ..Default::default() });
    }
    (0..flushes).for_each(|number| step(&mut script, number));
    script
}

fn whole(rank: u32) -> Vec<u8> {
    trickling(rank, FLUSHES).finish(Some(EndingKind::Exited))
}

fn event_chunks(file: &[u8]) -> Vec<(Range<usize>, ChunkHeader)> {
    let events = |piece| match piece {
        Piece::Chunk { bytes, header } if header.kind == ChunkKind::Events => Some((bytes, header)),
        _ => None,
    };
    scan(file).filter_map(events).collect()
}

/// For each rank, how many steps a scan finds.
fn steps(trace: &Trace) -> [u64; 2] {
    [0, 1].map(|row| {
        let mut cursor = trace.events(RowId(row), TimeRange::ALL).unwrap();
        let sends = cursor.by_ref().filter(|step| matches!(step.event, Event::Send { .. })).count() as u64;
        cursor.finish().unwrap();
        let profile = query::profile(trace, &RowId(row).into(), TimeRange::ALL, &Progress::default()).unwrap();
        assert_eq!(profile.iter().map(|region| region.calls).max(), Some(sends / u64::from(REGIONS)));
        sends / u64::from(REGIONS)
    })
}

#[test]
fn a_trickle_is_stored_against_a_reference_and_any_one_chunk_costs_only_itself() {
    let (other, file) = (whole(0), whole(1));
    let chunks = event_chunks(&file);
    let leaning: Vec<_> = chunks.iter().filter(|(_, header)| matches!(header.packing, Packing::Against(_))).collect();
    assert!(leaning.len() >= 95 && leaning.iter().all(|(bytes, _)| 2 * bytes.len() < chunks[0].0.len()));
    for (bytes, header) in &chunks {
        let mut damaged = file.clone();
        damaged[bytes.end - 1] ^= 1;
        let has_copy = chunks.iter().filter(|(_, other)| other.sequence == header.sequence).count() == 2;
        let folder = write_folder(&[[other.clone(), damaged].concat()]);
        assert_eq!(steps(&open(folder.path())), [FLUSHES, FLUSHES - u64::from(!has_copy)], "{header:?}");
    }
}

#[test]
fn without_both_copies_of_a_reference_its_chunks_count_as_lost() {
    let mut file = whole(1);
    let chunks = event_chunks(&file);
    let needs_first =
        |header: &ChunkHeader| header.sequence == 0 || header.packing == Packing::Against(header.sequence);
    let lost = chunks.iter().filter(|(_, header)| needs_first(header)).count() as u64 - 1;
    chunks.iter().filter(|(_, header)| header.sequence == 0).for_each(|(bytes, _)| file[bytes.clone()].fill(0));
    let folder = write_folder(&[whole(0), file]);
    let trace = open(folder.path());
    assert!((2..FLUSHES).contains(&lost));
    assert_eq!((steps(&trace), query::info(&trace).losses.lost_events), ([FLUSHES, FLUSHES - lost], lost * 90));
}

#[test]
fn a_write_that_is_cut_short_at_any_byte_hides_nothing_of_another_process() {
    let (other, file) = (whole(0), whole(1));
    let (last, header) = event_chunks(&file).swap_remove(5);
    for cut in last {
        let folder = write_folder(&[[&file[..cut], &other].concat()]);
        let trace = open(folder.path());
        assert_eq!(steps(&trace), [FLUSHES, header.sequence.into()], "cut at {cut}");
        assert!(!query::info(&trace).complete);
    }
}

#[test]
fn retracted_chunks_do_not_count() {
    // Its keeper knows of three chunks, and writes the fourth anew.
    let (mut died, mut keeper) = (trickling(1, 4), trickling(1, 3));
    let retraction = Retraction::From { definitions: 1, threads: vec![(ThreadId::MAIN, 3)] };
    let mut file = std::mem::take(died.shard.output());
    file.truncate(file.len() - 2);
    keeper.shard.output().clear();
    keeper.shard.write_retraction(&retraction).unwrap();
    (3..6).for_each(|number| step(&mut keeper, number));
    file.extend(keeper.finish(Some(EndingKind::Exited)));

    let mut moved = ShardWriter::new(Vec::new(), RunId(7), ProcessId(99));
    copy_as(RunId(7), ProcessId(99), whole(0).as_slice(), moved.output()).unwrap();
    moved.write_retraction(&Retraction::All).unwrap();

    let folder = write_folder(&[[file, moved.into_output()].concat(), whole(0)]);
    let trace = open(folder.path());
    let info = query::info(&trace);
    assert_eq!((steps(&trace), info.ranks, info.complete, info.losses.damaged_chunks), ([FLUSHES, 6], 2, true, 0));
}
