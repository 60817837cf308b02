use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;

use rankline_analysis::format::*;
use rankline_analysis::{query, *};

use crate::mutation::try_changed_sample;
use crate::random::{Recipe, simulate};
use crate::script::{RankScript, open, write_folder};

fn shards() -> Vec<Vec<u8>> {
    simulate(Recipe { seed: 9, ranks: 2, threads: 1, actions: 6000, pauses: false }).shards
}

/// The event chunks of a sound shard, each with its count of events. One that is written twice has two places.
fn event_chunks(shard: &[u8]) -> Vec<(Vec<Range<usize>>, u64)> {
    let mut chunks = BTreeMap::new();
    for piece in scan(shard) {
        if let Piece::Chunk { bytes, header } = piece
            && header.kind == ChunkKind::Events
        {
            chunks.entry(header.sequence).or_insert((Vec::new(), header.events.into())).0.push(bytes);
        }
    }
    chunks.into_values().collect()
}

fn time_lost(trace: &Trace, row: u32) -> u128 {
    let profile = query::profile(trace, &RowId(row).into(), TimeRange::ALL, &Progress::default()).unwrap();
    profile.iter().find(|totals| totals.region == states::LOST).map_or(0, |totals| totals.exclusive_ns)
}

#[test]
fn a_shard_cut_at_any_byte_keeps_the_chunks_before_the_cut() {
    let shards = shards();
    let (chunks, of_rank_0) =
        (event_chunks(&shards[1]), event_chunks(&shards[0]).iter().map(|chunk| chunk.1).sum::<u64>());
    let chunks: Vec<_> = chunks.into_iter().map(|(places, events)| (places[0].clone(), events)).collect();
    let around_edges = chunks.iter().flat_map(|(bytes, _)| {
        [bytes.start + 1, bytes.start + usize::from(shards[1][bytes.start + 7]), bytes.end - 1, bytes.end]
    });
    for cut in (0..chunks.last().unwrap().0.end).step_by(97).chain(around_edges) {
        let folder = write_folder(&[shards[0].clone(), shards[1][..cut].to_vec()]);
        let trace = open(folder.path());
        let kept: u64 = chunks.iter().filter(|(bytes, _)| bytes.end <= cut).map(|chunk| chunk.1).sum();
        assert_eq!(
            (query::info(&trace).events, query::info(&trace).complete),
            (of_rank_0 + kept, false),
            "cut at {cut}"
        );
        assert!(
            rankline_report::warnings(&trace).iter().any(|warning| warning.contains("rank 1")),
            "{:?}",
            rankline_report::warnings(&trace)
        );
        assert_eq!(time_lost(&trace, 0), 0);
    }
}

#[test]
fn an_overwritten_stretch_costs_only_the_chunks_that_it_hits() {
    let shards = shards();
    let whole = query::info(&open(write_folder(&shards).path()));
    for start in (0..shards[1].len() - 40).step_by(83) {
        let mut damaged = shards.clone();
        damaged[1][start..start + 40].iter_mut().for_each(|byte| *byte = !*byte);
        let folder = write_folder(&damaged);
        let trace = open(folder.path());
        let hit: u64 = event_chunks(&shards[1])
            .iter()
            .filter(|(places, _)| places.iter().all(|bytes| bytes.start < start + 40 && start < bytes.end))
            .map(|chunk| chunk.1)
            .sum();
        let info = query::info(&trace);
        assert_eq!((info.ranks, info.events, info.losses.lost_events), (2, whole.events - hit, hit), "at {start}");
        assert!(
            !info.complete
                && info.losses.damaged_chunks > 0
                && rankline_report::warnings(&trace)[0].contains("rank-1.shard")
        );
        assert_eq!((time_lost(&trace, 0), time_lost(&trace, 1) > 0), (0, hit > 0), "at {start}");
        assert_eq!((info.hosts, trace.tables().regions.len()), (1, 12), "the copy of the definitions serves");
    }
}

#[test]
fn missing_and_empty_shards_are_named() {
    let folder = write_folder(&simulate(Recipe { seed: 9, ranks: 4, threads: 1, actions: 2000, pauses: false }).shards);
    fs::remove_file(folder.path().join("rank-0.shard")).unwrap();
    fs::write(folder.path().join("rank-3.shard"), "").unwrap();
    let trace = open(folder.path());
    assert_eq!((query::info(&trace).ranks, query::info(&trace).losses.missing_ranks.to_string()), (2, "0,3".into()));
    assert!(
        rankline_report::warnings(&trace)[0].contains("ranks 0,3 of 4")
            && rankline_report::warnings(&trace)[1].contains("rank-3.shard")
    );
}

#[test]
fn two_runs_in_one_folder_are_never_merged() {
    let folder = write_folder(&shards());
    let whole = query::info(&open(folder.path()));
    let mut other = ShardWriter::new(Vec::new(), RunId(8), ProcessId(1));
    other.define(RankDefinition { rank: Rank(2), world_size: 3, provisional: false }).unwrap();
    other.write_heartbeat().unwrap();
    fs::write(folder.path().join("rank-2.shard"), other.into_output()).unwrap();
    let trace = open(folder.path());
    assert_eq!(
        (trace.world_size(), query::info(&trace).events, query::info(&trace).losses.foreign_processes),
        (2, whole.events, 1)
    );
}

#[test]
fn a_killed_rank_says_what_it_was_waiting_for() {
    let mut script = RankScript::new(0, 1, 1, 0, |time| time);
    script.define(RegionDefinition { name: "MPI_Recv".into(), paradigm: Paradigm::Mpi, ..Default::default() });
    script.record(0, 0, Event::Enter { region: RegionId(0), site: None });
    script.record(0, 0, Event::ReceivePost { comm: CommId::WORLD, peer: Some(Rank(5)), tag: None, request: None });
    script.record(0, 2000, Event::Join {});
    let folder = write_folder(&[script.finish(None)]);
    let trace = open(folder.path());
    let stop = rankline_report::describe_stop(&trace, &query::stops(&trace).unwrap()[0]);
    assert_eq!(stop, "in MPI_Recv for 2.000 us, receiving from rank 5 with any tag on MPI_COMM_WORLD");
    assert!(query::stack_at(&trace, RowId(0), Nanos(1)).unwrap().calls[0].unfinished);
}

#[test]
fn nonsense_behind_sound_checksums_is_read_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    for kind in [ChunkKind::Events, ChunkKind::Definitions] {
        assert!(try_changed_sample(kind, &[]));
        let changes = |_| (0..3 * random.usize(1..8)).map(|_| random.u8(..)).collect::<Vec<u8>>();
        let answered = (0..500).map(changes).filter(|changes| try_changed_sample(kind, changes)).count();
        assert!(answered > 450, "{answered}");
    }
}

#[test]
fn time_whose_events_are_lost_does_not_count_as_spent_in_the_last_call() {
    let mut script = RankScript::new(0, 1, 1, 0, |time| time);
    script.define(RegionDefinition { name: "MPI_Send".into(), paradigm: Paradigm::Mpi, ..Default::default() });
    script.record(0, 0, Event::Enter { region: RegionId(0), site: None });
    script.record(0, 2000, Event::Join {});
    script.flush(0);
    script.record(0, 3000, Event::Leave { region: RegionId(0) });
    script.record(0, 800_000_000, Event::Join {});
    let shard = script.finish(None);
    let folder = write_folder(&[shard[..event_chunks(&shard)[1].0[0].end - 1].to_vec()]);
    let trace = open(folder.path());
    assert_eq!(rankline_report::describe_stop(&trace, &query::stops(&trace).unwrap()[0]), "in MPI_Send for 2.000 us");
}
