//! How long the run would have taken with some things changed, and all its dependencies kept.

mod balance;
mod changes;
mod disturbances;
mod engine;

use std::collections::BTreeMap;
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
use super::collective_instances::CollectiveInstances;
use super::dependencies::Dependency;
use super::graph::Graph;
use super::timeline::Timeline;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::progress::Progress;
use crate::workers::Workers;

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

    fn duration(&self, changes: Changes, workers: Workers) -> Result<Nanos> {
        let is_evened = changes.has(Change::EvenRanks);
        let uneven = Engine::new(self, changes, &[], is_evened, workers).run(workers)?;
        let mut shortest = uneven.duration;
        if is_evened {
            let loads = Loads::new(self.graph, uneven.intervals, workers)?;
            let ways = [Relief::All, Relief::Longest]
                .map(|relief| [(relief, Placement::WithWork), (relief, Placement::AtWaits)]);
            for &(relief, placement) in ways.as_flattened() {
                let left = ENOUGH_OF_THE_EXCESS * loads.excess() - (uneven.duration - shortest).0 as f64;
                if left > NEGLIGIBLE_SHARE * uneven.duration.0 as f64 {
                    let adjustments = loads.adjustments(self.catalog, relief, placement);
                    shortest =
                        shortest.min(Engine::new(self, changes, &adjustments, false, workers).run(workers)?.duration);
                }
            }
        }
        self.progress.advance(1)?;
        Ok(shortest)
    }

    /// The run's length with each set of changes. All workers call this, and get the same.
    pub fn durations(&self, sets: &[Changes], workers: Workers) -> Result<Vec<Nanos>> {
        /// Each replay takes a third as much memory as the graph, so a large graph has them one by one.
        const MOST_AT_ONCE: usize = 4;
        const MOST_CALLS_AT_ONCE: usize = 48 << 20;
        self.progress.begin("Replaying the run", sets.len() as u64);
        if workers.size > 1 {
            return sets.iter().map(|&changes| self.duration(changes, workers)).collect();
        }
        let calls: usize = self.graph.timelines.iter().map(|timeline| timeline.calls.len()).sum();
        // The later sets even out the ranks, which takes several replays, so they come first.
        let queue = Mutex::new(sets.iter().enumerate().rev());
        let work = |_| {
            let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
            std::iter::from_fn(next)
                .map(|(position, &changes)| (position, self.duration(changes, Workers::SINGLE)))
                .collect::<Vec<_>>()
        };
        let at_once = (MOST_CALLS_AT_ONCE / calls.max(1)).clamp(1, MOST_AT_ONCE.min(rayon::current_num_threads()));
        let mut durations: Vec<_> = (0..at_once).into_par_iter().flat_map_iter(work).collect();
        durations.sort_unstable_by_key(|&(position, _)| position);
        durations.into_iter().map(|(_, duration)| duration).collect()
    }
}
