//! How long the run would have taken with some things changed, and all its dependencies kept.

mod balance;
mod changes;
mod disturbances;
mod engine;
mod lane;
mod pace;
mod per_lane;
mod tracks;

use std::collections::VecDeque;

use rankline_trace_format::Nanos;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::balance::{Loads, Placement, Relief};
pub(super) use self::changes::{Change, Changes, Plan};
use self::disturbances::UsualServices;
use self::lane::{Lane, MOST_LANES, Outcome};
use self::pace::Pace;
use self::tracks::{Layout, Room};
use super::collective_instances::CollectiveInstances;
use super::dependencies::Dependency;
use super::graph::Graph;
use super::timeline::Timeline;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::progress::Progress;
use crate::store::Offsets;
use crate::workers::Workers;

/// Of evening out the ranks, in the order in which they are tried.
const WAYS: [(Relief, Placement); 4] = [
    (Relief::All, Placement::WithWork),
    (Relief::All, Placement::AtWaits),
    (Relief::Longest, Placement::WithWork),
    (Relief::Longest, Placement::AtWaits),
];
/// No other way of evening the ranks is tried once one has saved this much of the excess.
const ENOUGH_OF_THE_EXCESS: f64 = 0.95;
/// Nor where less than this part of the run is left to gain.
const NEGLIGIBLE_SHARE: f64 = 0.01;

pub(super) struct Replayer<'a> {
    graph: &'a Graph<'a>,
    catalog: &'a Catalog,
    instances: &'a CollectiveInstances,
    progress: &'a Progress,
    pub plan: Plan,
    /// For each of this worker's rows that others' depend on, those workers.
    listeners: FxHashMap<RowId, Vec<u32>>,
    layout: Layout,
    /// By row of this worker's.
    calls: Offsets,
    paces: Vec<Pace>,
    /// The same, in a crowded run.
    usual_services: Vec<UsualServices>,
    /// By process of this worker's.
    barriers: Offsets,
    intervals: Offsets,
}

/// The passes that go on at once.
pub(super) struct Passes {
    rooms: Vec<Room>,
    /// In each.
    lanes: usize,
}

impl Passes {
    fn capacity(&self) -> usize {
        self.rooms.len() * self.lanes
    }
}

impl Drop for Passes {
    /// Giving back so much memory takes a while.
    fn drop(&mut self) {
        let rooms = std::mem::take(&mut self.rooms);
        rayon::spawn(|| drop(rooms));
    }
}

/// For each worker, its rows that this one's depend on.
fn followed_rows(graph: &Graph, workers: Workers) -> Vec<Vec<RowId>> {
    let followed = |(position, timeline): (usize, &Timeline)| {
        let rows = timeline.dependencies.iter(graph.row_at(position)).filter_map(|(_, dependency)| match dependency {
            Dependency::After { row, .. } if graph.position(row).is_none() => Some(row),
            _ => None,
        });
        rows.collect::<FxHashSet<_>>()
    };
    let mut of_workers = workers.outboxes();
    if workers.size > 1 {
        let followed: FxHashSet<RowId> = graph.timelines.par_iter().enumerate().flat_map_iter(followed).collect();
        followed.into_iter().for_each(|row| of_workers[graph.partition.worker_of(row)].push(row));
    }
    of_workers
}

impl<'a> Replayer<'a> {
    pub fn new(
        graph: &'a Graph,
        catalog: &'a Catalog,
        instances: &'a CollectiveInstances,
        plan: Plan,
        workers: Workers,
        progress: &'a Progress,
    ) -> Result<Self> {
        let (mut listeners, mut answers) = (FxHashMap::<RowId, Vec<u32>>::default(), Vec::new());
        let with_length = |row: RowId| (row, graph.timeline(row).calls.len() as u32);
        for (rows, worker) in workers.all_to_all(followed_rows(graph, workers))?.into_iter().zip(0..) {
            rows.iter().for_each(|&row| listeners.entry(row).or_default().push(worker));
            answers.push(Vec::from_iter(rows.into_iter().map(with_length)));
        }
        let (own, mut lengths) = (graph.partition.rows().map(RowId).map(with_length), vec![0; catalog.rows.len()]);
        own.chain(workers.all_to_all(answers)?.into_iter().flatten())
            .for_each(|(row, calls)| lengths[row.index()] = calls);
        let processes = graph.processes.iter();
        Ok(Self {
            layout: Layout::new(&lengths),
            calls: graph.timelines.iter().map(|timeline| timeline.calls.len()).collect(),
            paces: graph
                .partition
                .rows()
                .into_par_iter()
                .map(|row| Pace::new(graph, catalog, &plan, RowId(row)))
                .collect(),
            usual_services: graph.timelines.par_iter().filter(|_| plan.is_crowded).map(UsualServices::new).collect(),
            barriers: processes.clone().map(|process| process.barriers.len()).collect(),
            intervals: processes.map(|process| graph.timeline(process.mpi_row).mpi_calls as usize + 1).collect(),
            graph,
            catalog,
            instances,
            progress,
            plan,
            listeners,
        })
    }

    pub fn passes(&self, workers: Workers) -> Result<Passes> {
        /// Each replay takes a third as much memory as the graph, so a large graph has them one by one.
        const MOST_CALLS_AT_ONCE: usize = 48 << 20;
        const MOST_PASSES_AT_ONCE: usize = 4;
        let calls = workers.all_gather(self.calls.total())?.into_iter().max().unwrap_or(0);
        let at_once = (MOST_CALLS_AT_ONCE / calls.max(1)).max(1);
        // Workers exchange news for one pass at a time.
        let passes =
            if workers.size > 1 { 1 } else { at_once.min(rayon::current_num_threads()).min(MOST_PASSES_AT_ONCE) };
        let lanes = (at_once / passes).min(MOST_LANES);
        Ok(Passes { rooms: (0..passes).map(|_| Room::default()).collect(), lanes })
    }

    /// One for each of `lanes`, which are no more than the `passes` hold.
    fn outcomes(&self, lanes: &[Lane], passes: &mut Passes, workers: Workers) -> Result<Vec<Outcome>> {
        if let [room] = &mut passes.rooms[..] {
            return engine::replay(self, lanes, room, workers);
        }
        // The first lanes keep their intervals and take longest, so theirs is the smaller group.
        let groups = lanes.par_rchunks(lanes.len().div_ceil(passes.rooms.len())).rev();
        let each =
            groups.zip(&mut passes.rooms).map(|(lanes, room)| engine::replay(self, lanes, room, Workers::SINGLE));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    /// The run's length with each lane's changes: with the ranks as they were, and evened if it keeps its intervals.
    fn durations_together(&self, lanes: &[Lane], passes: &mut Passes, workers: Workers) -> Result<Vec<(Nanos, Nanos)>> {
        let outcomes = self.outcomes(lanes, passes, workers)?;
        let uneven: Vec<Nanos> = outcomes.iter().map(|outcome| outcome.duration).collect();
        let (mut shortest, mut to_even) = (uneven.clone(), Vec::new());
        for (set, outcome) in outcomes.into_iter().enumerate().filter(|&(set, _)| lanes[set].keeps_intervals) {
            to_even.push((set, Loads::new(self.graph, outcome.intervals, &self.intervals, workers)?));
        }
        let is_worth_trying = |set: usize, loads: &Loads, shortest: Nanos| {
            let left = ENOUGH_OF_THE_EXCESS * loads.excess() - (uneven[set] - shortest).0 as f64;
            left > NEGLIGIBLE_SHARE * uneven[set].0 as f64
        };
        let mut attempts: VecDeque<_> =
            WAYS.iter().flat_map(|&way| to_even.iter().map(move |(set, loads)| (*set, loads, way))).collect();
        loop {
            attempts.retain(|&(set, loads, _)| is_worth_trying(set, loads, shortest[set]));
            let together: Vec<_> = attempts.drain(..attempts.len().min(passes.capacity())).collect();
            if together.is_empty() {
                break;
            }
            let lane = |&(set, loads, (relief, placement)): &(usize, &Loads, _)| Lane {
                changes: lanes[set].changes,
                adjustments: loads.adjustments(self.catalog, &self.calls, relief, placement),
                keeps_intervals: false,
            };
            let outcomes = self.outcomes(&Vec::from_iter(together.iter().map(lane)), passes, workers)?;
            for ((set, loads, _), outcome) in together.into_iter().zip(outcomes) {
                // The result must not depend on how many ways were tried at once.
                if is_worth_trying(set, loads, shortest[set]) {
                    shortest[set] = shortest[set].min(outcome.duration);
                }
            }
        }
        self.progress.advance(lanes.len() as u64)?;
        Ok(uneven.into_iter().zip(shortest).collect())
    }

    /// The run's length with each set of changes. All workers call this, and get the same.
    pub fn durations(&self, sets: &[Changes], passes: &mut Passes, workers: Workers) -> Result<Vec<Nanos>> {
        // Evening the ranks starts from the replay without it. It takes more passes, so those lanes come first and together.
        let (evens, uneven) =
            (|set: &Changes| set.has(Change::EvenRanks), |set: &Changes| set.without(Change::EvenRanks));
        let mut lanes = Vec::<Lane>::new();
        for set in sets.iter().filter(|set| evens(set)).chain(sets) {
            if lanes.iter().all(|lane| lane.changes != uneven(set)) {
                lanes.push(Lane { changes: uneven(set), adjustments: Vec::new(), keeps_intervals: evens(set) });
            }
        }
        self.progress.begin("Replaying the run", lanes.len() as u64);
        let mut found = FxHashMap::default();
        for group in lanes.chunks(passes.capacity()) {
            found.extend(group.iter().map(|lane| lane.changes).zip(self.durations_together(group, passes, workers)?));
        }
        Ok(sets.iter().map(|set| if evens(set) { found[&uneven(set)].1 } else { found[&uneven(set)].0 }).collect())
    }
}
