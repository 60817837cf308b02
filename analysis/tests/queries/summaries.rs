//! A summary beside the full trace that it was made from.

use std::collections::BTreeMap;

use fastrand::Rng;
use rankline_analysis::format::*;
use rankline_analysis::{query, *};
use rankline_test_support::condensed;

use crate::random::{RECIPES, Recipe, simulate, some_range, some_rows};
use crate::script::{RankScript, open, write_folder};

/// Each rank is cut elsewhere.
fn beside_summaries(mut compare: impl FnMut(&Trace, &Trace, &mut Rng)) {
    // A cancelled send counts in a summary, and only runs with threads have those.
    for recipe in [RECIPES[1], RECIPES[3], Recipe { threads: 1, ..RECIPES[2] }, RECIPES[2]] {
        let (run, mut random) = (simulate(recipe), Rng::with_seed(recipe.seed));
        let cut = |shard: &Vec<u8>| {
            condensed(shard, &[0.3 * random.f64(), 0.3 + 0.3 * random.f64(), 0.6 + 0.3 * random.f64()])
        };
        let folders = [write_folder(&run.shards), write_folder(&Vec::from_iter(run.shards.iter().map(cut)))];
        let [full, summary] = folders.each_ref().map(|folder| open(folder.path()));
        assert!(summary.events_from() > Some(Nanos(full.duration().0 / 3)));
        compare(&full, &summary, &mut random);
    }
}

#[test]
fn the_totals_by_region_are_those_of_the_full_trace() {
    beside_summaries(|full, summary, random| {
        let (whole, cut) = (query::info(full), query::info(summary));
        assert_eq!(
            (whole.events, whole.duration, true),
            (cut.events + cut.summarised_events, cut.duration, cut.complete)
        );
        let last = TimeRange::new(summary.events_from().unwrap() + Nanos(1), full.duration());
        for range in [TimeRange::ALL, last].repeat(4) {
            let rows = some_rows(random, full);
            let [whole, cut] =
                [full, summary].map(|trace| query::profile(trace, &rows, range, &Progress::default()).unwrap());
            assert_eq!(whole, cut);
        }
    });
}

#[test]
fn a_range_that_cuts_a_bin_gets_no_figure_for_it() {
    beside_summaries(|full, summary, random| {
        for _ in 0..30 {
            let (rows, range) = (RowSet::from(RowId(0)), some_range(random, full));
            let [whole, cut] = [full, summary].map(|trace| {
                let totals = query::profile(trace, &rows, range, &Progress::default()).unwrap();
                BTreeMap::from_iter(totals.into_iter().map(|totals| (totals.region, totals.exclusive_ns)))
            });
            assert_eq!(whole.values().sum::<u128>(), cut.values().sum::<u128>());
            assert!(cut.iter().all(
                |(region, &time)| *region == states::SUMMARISED || time <= whole.get(region).copied().unwrap_or(0)
            ));
        }
    });
}

#[test]
fn the_timeline_shows_the_same_shares() {
    beside_summaries(|full, summary, _| {
        let bins = Bins::covering(TimeRange::new(Nanos(0), full.duration()), 4);
        let [whole, cut] = [full, summary].map(|trace| {
            let shares =
                query::total_shares(trace, &trace.rows_of(None), bins, Effort::Exact, &Progress::default()).unwrap();
            BTreeMap::from_iter(shares.lanes().map(|(region, lane)| (region, lane.to_vec())))
        });
        assert!(whole.keys().eq(cut.keys()));
        assert!(
            whole.values().flatten().zip(cut.values().flatten()).all(|(a, b)| (a - b).abs() < 0.03),
            "{whole:?} {cut:?}"
        );
    });
}

#[test]
fn the_last_messages_pair_as_they_did_and_none_is_called_unmatched() {
    beside_summaries(|full, summary, _| {
        let [whole, cut] = [full, summary].map(|trace| {
            let mut found = Vec::new();
            let keep = |message| {
                found.push(message);
                std::ops::ControlFlow::Continue(())
            };
            query::messages(trace, &MessageFilter::default(), &trace.rows_of(None), TimeRange::ALL, keep).unwrap();
            found.retain(|message| !message.doubtful);
            std::collections::BTreeSet::from_iter(found)
        });
        assert!(cut.is_subset(&whole) && (cut.len() > 100 || full.rows().len() > full.processes().len()));
        let [whole, cut] = [full, summary].map(|trace| query::info(trace).messages);
        assert!(cut.unmatched_receives == 0 && cut.unmatched_sends <= whole.unmatched_sends);
    });
}

const SECOND: u64 = 1_000_000_000;
const HOUR: u64 = 3600 * SECOND;
const WORK: RegionId = RegionId(0);
const ALLREDUCE: RegionId = RegionId(1);
const RECEIVE: RegionId = RegionId(2);

/// Steps of a second on four hosts with two ranks each, of which the last host is slow. Then all wait for each other.
fn production_run(hours: u64, hang: u64) -> Vec<Vec<u8>> {
    let rank = |rank: u32| {
        let mut script = RankScript::new(rank, 8, 1, rank / 2, |time| time + 5000);
        let regions = [
            ("work", Paradigm::User, Role::Function),
            ("MPI_Allreduce", Paradigm::Mpi, Role::AllToAll),
            ("MPI_Recv", Paradigm::Mpi, Role::PointToPoint),
        ];
        for ((name, paradigm, role), id) in regions.into_iter().zip(0..) {
            script.define(RegionDefinition {
                id: RegionId(id),
                name: name.into(),
                paradigm,
                role,
                ..Default::default()
            });
        }
        let (op, comm, root, request) = (CollectiveOp::Allreduce, CommId::WORLD, None, None);
        for start in (0..hours * HOUR).step_by(SECOND as usize) {
            let worked = start + if rank < 6 { SECOND / 2 } else { SECOND / 10 * 9 };
            script.record(0, start, Event::Enter { region: WORK, site: None });
            script.record(0, worked, Event::Leave { region: WORK });
            script.record(0, worked, Event::Enter { region: ALLREDUCE, site: None });
            script.record(0, worked, Event::CollectiveBegin { op, comm, root, request });
            script.record(
                0,
                start + SECOND,
                Event::CollectiveEnd { op, comm, root, sent: 8, received: 8, request, payload: Some(8) },
            );
            script.record(0, start + SECOND, Event::Leave { region: ALLREDUCE });
        }
        if hang > 0 {
            script.record(0, hours * HOUR, Event::Enter { region: RECEIVE, site: None });
            script.record(
                0,
                hours * HOUR,
                Event::ReceivePost { comm, peer: Some(Rank(rank ^ 1)), tag: Some(7), request },
            );
            script.record(0, hours * HOUR + hang, Event::Join {});
        }
        condensed(&script.finish((hang == 0).then_some(EndingKind::Exited)), &[0.5, 0.999])
    };
    (0..8).map(rank).collect()
}

fn diagnosed(shards: &[Vec<u8>]) -> Diagnosis {
    pipeline::diagnose(&open(write_folder(shards).path()), None, &Progress::default()).unwrap()
}

#[test]
fn a_whole_day_has_its_factors_and_its_slow_host_and_takes_no_more_room_than_three_hours() {
    let [hours, day] = [3, 24].map(|hours| production_run(hours, 0));
    let totals_len = |shard: &[u8]| {
        let len = |piece| {
            if let Piece::Chunk { bytes, header } = piece
                && header.kind == ChunkKind::Totals
            {
                bytes.len()
            } else {
                0
            }
        };
        scan(shard).map(len).sum::<usize>()
    };
    assert!((1..16 << 10).contains(&totals_len(&day[0])) && totals_len(&day[0]) < totals_len(&hours[0]) * 3 / 2);

    let diagnosis = diagnosed(&day);
    let factors = diagnosis.efficiency.overall.unwrap();
    assert!(
        (factors.load_balance - 0.6 / 0.9).abs() < 1e-6 && (factors.communication - 0.9).abs() < 1e-6,
        "{factors:?}"
    );
    assert_eq!((diagnosis.window.duration().0, diagnosis.efficiency.transfer), (24 * HOUR, None));
    assert_eq!((diagnosis.mpi_calls[0].calls, diagnosis.mpi_calls[0].bytes), (8 * 24 * 3600, 8 * 8 * 24 * 3600));
    let first = &diagnosis.findings[0];
    assert!(matches!(first.details, Details::SlowHost { .. }) && first.hosts == ["host3"], "{first:?}");
    assert!(first.cost.0.abs_diff(24 * HOUR / 10 * 4) < SECOND);
    assert!(diagnosis.detailed().window.duration().0 < HOUR && diagnosis.detailed().waits.total() > 0);
}

#[test]
fn a_deadlock_in_the_twentieth_hour_is_named() {
    let findings = diagnosed(&production_run(19, HOUR / 2)).findings;
    assert!(
        matches!(&findings[..], [Finding { details: Details::Deadlock { blocked, .. }, .. }] if blocked.len() == 8),
        "{findings:?}"
    );
}

#[test]
fn the_window_of_a_region_has_its_summarised_calls() {
    beside_summaries(|full, summary, _| {
        for region in (0..full.tables().regions.len() as u32).map(RegionId) {
            let [whole, cut] =
                [full, summary].map(|trace| query::window_of(trace, region, &Progress::default()).unwrap());
            let is_within = |whole: TimeRange| cut.is_some_and(|cut| cut.start <= whole.start && whole.end <= cut.end);
            assert!(whole.is_none_or(is_within), "{whole:?} {cut:?}");
        }
    });
}
