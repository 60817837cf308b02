//! How long the run would have taken with some things changed, and all its dependencies kept.

mod balance;
mod changes;
mod disturbances;
mod engine;
mod lane;

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Mutex, PoisonError};

use rankline_trace_format::{Nanos, ThreadKind};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use self::balance::{Loads, Placement, Relief};
use self::changes::Pace;
pub(super) use self::changes::{Change, Changes};
use self::disturbances::UsualServices;
use self::engine::Engine;
use self::lane::{Lane, MOST_LANES};
use super::collective_instances::CollectiveInstances;
use super::dependencies::Dependency;
use super::graph::Graph;
use super::timeline::Timeline;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::progress::Progress;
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

/// What the changes go by.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Plan {
    /// Those that are worth a replay, in order.
    pub tried: Vec<Change>,
    /// The processes on slow hosts, sorted, and what their work would take on the usual host against what it took.
    pub slow_processes: Vec<u32>,
    pub usual_pace: f64,
    /// For each device, what its kernels would take against what they took, were all devices equally busy.
    pub even_paces: BTreeMap<u32, f64>,
    /// Some thread was without a core for a good part of its time.
    pub is_crowded: bool,
}

pub(super) struct Replayer<'a> {
    graph: &'a Graph<'a>,
    catalog: &'a Catalog,
    instances: &'a CollectiveInstances,
    progress: &'a Progress,
    pub plan: Plan,
    /// For each of this worker's rows that others' depend on, those workers.
    listeners: FxHashMap<RowId, Vec<u32>>,
    /// Where each process's barriers start among all, and where the last one's end.
    first_barriers: Vec<usize>,
    /// For each row of a crowded run.
    usual_services: Vec<UsualServices>,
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
        let mut outboxes = workers.outboxes();
        if workers.size > 1 {
            let followed = |(position, timeline): (usize, &Timeline)| {
                let rows =
                    timeline.dependencies.iter(graph.row_at(position)).filter_map(|(_, dependency)| match dependency {
                        Dependency::After { row, .. } if graph.position(row).is_none() => Some(row),
                        _ => None,
                    });
                rows.collect::<FxHashSet<_>>()
            };
            let followed: FxHashSet<RowId> = graph.timelines.par_iter().enumerate().flat_map_iter(followed).collect();
            followed.into_iter().for_each(|row| outboxes[graph.partition.worker_of(row)].push(row));
        }
        let mut listeners = FxHashMap::<RowId, Vec<u32>>::default();
        for (rows, worker) in workers.all_to_all(outboxes)?.into_iter().zip(0..) {
            rows.into_iter().for_each(|row| listeners.entry(row).or_default().push(worker));
        }
        let counts = graph.processes.iter().map(|process| process.barriers.len()).chain([0]);
        let first_barriers = counts.scan(0, |total, count| Some(std::mem::replace(total, *total + count))).collect();
        let usual_services = graph.timelines.par_iter().filter(|_| plan.is_crowded).map(UsualServices::new).collect();
        Ok(Self { usual_services, graph, catalog, instances, progress, plan, listeners, first_barriers })
    }

    /// A bit for each use of time that `changes` do away with.
    fn removed(&self, changes: Changes) -> u32 {
        let tried = self.plan.tried.iter().copied().collect();
        let made = self.plan.tried.iter().copied().chain([Change::IdealNetwork]).filter(|&change| changes.has(change));
        made.flat_map(|change| change.removes(tried)).fold(0, |removed, used| removed | 1 << used as u32)
    }

    fn pace(&self, row: RowId, changes: Changes, removed: u32) -> Pace {
        let position = self.catalog.rows[row.index()].process;
        let process = self.catalog.process_of(row);
        let graph = &self.graph.processes[position as usize - self.graph.partition.processes().start];
        let is_in_team = row == graph.lead || self.catalog.rows[row.index()].kind == ThreadKind::OpenMpWorker;
        let is_slow = changes.has(Change::UsualHosts) && self.plan.slow_processes.binary_search(&position).is_ok();
        let for_writer = (process.writer_cpu.0 as f64 / graph.no_core.0.max(1) as f64).min(1.0);
        let for_others = if changes.has(Change::OwnCores) { 0.0 } else { 1.0 - for_writer };
        let writing = match () {
            _ if changes.has(Change::FreeEvents) => 0.0,
            _ if changes.has_fewer_calls() => graph.own_events,
            _ => 1.0,
        };
        let stream = self.catalog.rows[row.index()].stream.as_ref().filter(|_| changes.has(Change::EvenDevices));
        let even_pace = stream.and_then(|stream| self.plan.even_paces.get(&stream.device)).copied();
        Pace {
            changes,
            removed,
            no_core: if writing < 1.0 || changes.has(Change::OwnCores) {
                for_others + for_writer * writing
            } else {
                1.0
            },
            event_cost_ns: process.event_cost_ps.unwrap_or(0) as f64 / 1e3,
            work: even_pace.unwrap_or(if is_slow { self.plan.usual_pace } else { 1.0 }),
            threads: if is_in_team && changes.has(Change::AllThreads) { graph.team_size } else { 1 },
        }
    }

    /// The run's length with each of up to `lanes` sets of changes.
    fn durations_together(&self, sets: &[Changes], lanes: usize, workers: Workers) -> Result<Vec<Nanos>> {
        let first_lane = |&changes: &Changes| Lane {
            changes,
            adjustments: Vec::new(),
            keeps_intervals: changes.has(Change::EvenRanks),
        };
        let outcomes = Engine::new(self, &Vec::from_iter(sets.iter().map(first_lane)), workers).run(workers)?;
        let uneven: Vec<Nanos> = outcomes.iter().map(|outcome| outcome.duration).collect();
        let (mut shortest, mut to_even) = (uneven.clone(), Vec::new());
        for (set, outcome) in outcomes.into_iter().enumerate().filter(|&(set, _)| sets[set].has(Change::EvenRanks)) {
            to_even.push((set, Loads::new(self.graph, outcome.intervals, workers)?));
        }
        let is_worth_trying = |set: usize, loads: &Loads, shortest: Nanos| {
            let left = ENOUGH_OF_THE_EXCESS * loads.excess() - (uneven[set] - shortest).0 as f64;
            left > NEGLIGIBLE_SHARE * uneven[set].0 as f64
        };
        let mut attempts: VecDeque<_> =
            WAYS.iter().flat_map(|&way| to_even.iter().map(move |(set, loads)| (*set, loads, way))).collect();
        loop {
            attempts.retain(|&(set, loads, _)| is_worth_trying(set, loads, shortest[set]));
            let together: Vec<_> = attempts.drain(..attempts.len().min(lanes)).collect();
            if together.is_empty() {
                break;
            }
            let lane = |&(set, loads, (relief, placement)): &(usize, &Loads, _)| Lane {
                changes: sets[set],
                adjustments: loads.adjustments(self.catalog, relief, placement),
                keeps_intervals: false,
            };
            let outcomes = Engine::new(self, &Vec::from_iter(together.iter().map(lane)), workers).run(workers)?;
            for ((set, loads, _), outcome) in together.into_iter().zip(outcomes) {
                // The result must not depend on how many ways were tried at once.
                if is_worth_trying(set, loads, shortest[set]) {
                    shortest[set] = shortest[set].min(outcome.duration);
                }
            }
        }
        self.progress.advance(sets.len() as u64)?;
        Ok(shortest)
    }

    /// The run's length with each set of changes. All workers call this, and get the same.
    pub fn durations(&self, sets: &[Changes], workers: Workers) -> Result<Vec<Nanos>> {
        /// Each replay takes a third as much memory as the graph, so a large graph has them one by one.
        const MOST_CALLS_AT_ONCE: usize = 48 << 20;
        const MOST_PASSES_AT_ONCE: usize = 4;
        self.progress.begin("Replaying the run", sets.len() as u64);
        let calls: usize = self.graph.timelines.iter().map(|timeline| timeline.calls.len()).sum();
        let calls = workers.all_gather(calls)?.into_iter().max().unwrap_or(0);
        let at_once = (MOST_CALLS_AT_ONCE / calls.max(1)).max(1);
        // Workers exchange news for one pass at a time.
        let passes_at_once =
            if workers.size > 1 { 1 } else { at_once.min(rayon::current_num_threads()).min(MOST_PASSES_AT_ONCE) };
        let lanes = (at_once / passes_at_once).min(MOST_LANES);
        // Those that even out the ranks take several passes, so they come first and together.
        let mut order: Vec<usize> = (0..sets.len()).collect();
        order.sort_by_key(|&position| !sets[position].has(Change::EvenRanks));
        let queue = Mutex::new(order.chunks(sets.len().div_ceil(passes_at_once).clamp(1, lanes)));
        let work = |workers: Workers| -> Result<Vec<(usize, Nanos)>> {
            let mut found = Vec::new();
            for group in std::iter::from_fn(|| queue.lock().unwrap_or_else(PoisonError::into_inner).next()) {
                let together: Vec<Changes> = group.iter().map(|&position| sets[position]).collect();
                found.extend(group.iter().copied().zip(self.durations_together(&together, lanes, workers)?));
            }
            Ok(found)
        };
        let mut durations = match passes_at_once {
            1 => work(workers)?,
            _ => {
                (0..passes_at_once).into_par_iter().map(|_| work(Workers::SINGLE)).collect::<Result<Vec<_>>>()?.concat()
            }
        };
        durations.sort_unstable();
        Ok(durations.into_iter().map(|(_, duration)| duration).collect())
    }
}
