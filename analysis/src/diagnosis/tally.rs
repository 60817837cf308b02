//! Adds up the waits of a run of rows.

use std::cmp::Reverse;

use rankline_trace_format::{Nanos, TimeRange};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::timeline::{Call, RegionTimes};
use super::values::{Wait, WaitKind, Waits};
use crate::catalog::{Catalog, RowId};

/// More than a screen can show, and about a megabyte to keep.
const MOST_WAITS_KEPT: usize = 100_000;
/// In processes. It bounds the hash table of their culprits, which takes three times the room of a list.
const LONGEST_RUN: usize = 1 << 15;

/// One wait that stands for others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Example {
    pub wait: Nanos,
    /// Those of the call that waited.
    pub entered: Nanos,
    pub left: Nanos,
    pub cause: RowId,
    /// `None` is a worker's idling until the next fork.
    pub kind: Option<WaitKind>,
}

/// The waits of one kind that one process caused.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Caused {
    pub time: u128,
    /// The part of it in calls that were no exchange in both directions.
    pub one_way: u128,
    pub longest: Example,
}

impl Caused {
    fn add(&mut self, other: Self) {
        *self = Self {
            time: self.time + other.time,
            one_way: self.one_way + other.one_way,
            longest: self.longest.max(other.longest),
        };
    }
}

/// The position of a process that was waited for, and the kind of wait.
type Culprit = (u32, Option<WaitKind>);

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub by_process: Vec<Waits>,
    pub by_region: Vec<Waits>,
    /// In no order. It holds the longest waits, and may hold others until it is trimmed.
    pub longest: Vec<Wait>,
    shortest_kept: Nanos,
    pub has_more: bool,
    /// Sorted.
    pub caused: Vec<(Culprit, Caused)>,
    /// For each region, the time of all threads that are on a core, with their waits.
    pub region_times: Vec<u128>,
}

impl Tally {
    pub fn new(graph: &Graph, catalog: &Catalog) -> Self {
        let (processes, regions) = (&catalog.processes[graph.partition.processes()], catalog.tables.regions.len());
        let empty =
            || Self { by_region: vec![Waits::default(); regions], region_times: vec![0; regions], ..Self::default() };
        let of_run = |processes: &[crate::Process]| {
            let (mut tally, mut times, mut caused) = (empty(), RegionTimes::new(regions), FxHashMap::default());
            for process in processes {
                tally.by_process.push(Waits::default());
                process.row_ids().for_each(|row| tally.add_row(graph, catalog, row, &mut times, &mut caused));
            }
            tally.caused = caused.into_iter().collect();
            tally.caused.sort_unstable_by_key(|&(culprit, _)| culprit);
            tally
        };
        let runs = processes.par_chunks(processes.len().div_ceil(rayon::current_num_threads()).clamp(1, LONGEST_RUN));
        runs.map(of_run).reduce_with(Self::append).unwrap_or_else(empty)
    }

    fn add_row(
        &mut self,
        graph: &Graph,
        catalog: &Catalog,
        row: RowId,
        times: &mut RegionTimes,
        caused: &mut FxHashMap<Culprit, Caused>,
    ) {
        let timeline = graph.timeline(row);
        for call in timeline.calls.iter().filter(|call| call.wait().0 > 0) {
            let (&Call { entered, left, released, cause, kind, region, .. }, wait) = (call, call.wait());
            let time = u128::from(wait.0);
            let longest = Example { wait, entered, left, cause, kind };
            let own = Caused { time, one_way: if call.is_exchange { 0 } else { time }, longest };
            let key = (catalog.rows[cause.index()].process, kind);
            caused.entry(key).and_modify(|known| known.add(own)).or_insert(own);
            let Some(kind) = kind else { continue };
            times.add(region, wait.0 as i64);
            self.by_process.last_mut().into_iter().for_each(|waits| waits.add_time(kind, time));
            self.by_region[region.0 as usize].add_time(kind, time);
            // Of equal waits, the first rows' are kept.
            if wait > self.shortest_kept {
                self.longest.push(Wait { row, range: TimeRange::new(entered, released), kind, cause });
                if self.longest.len() == 2 * MOST_WAITS_KEPT {
                    self.trim();
                }
            }
        }
        timeline.add_work(graph.window, 0, graph.window, 1, times);
        let is_on_a_core = catalog.rows[row.index()].is_on_a_core();
        for (region, time) in times.drain().filter(|_| is_on_a_core) {
            self.region_times[region.0 as usize] += time.max(0) as u128;
        }
    }

    pub fn trim(&mut self) {
        if self.longest.len() > MOST_WAITS_KEPT {
            let order = |wait: &Wait| (Reverse(wait.range.duration()), wait.row, wait.range.start);
            self.shortest_kept = self.longest.select_nth_unstable_by_key(MOST_WAITS_KEPT, order).1.range.duration();
            self.longest.truncate(MOST_WAITS_KEPT);
            self.has_more = true;
        }
    }

    /// Adds that of the rows that follow.
    pub fn append(mut self, later: Self) -> Self {
        self.by_process.extend(later.by_process);
        self.by_region.iter_mut().zip(later.by_region).for_each(|(waits, more)| *waits = waits.plus(more));
        self.region_times.iter_mut().zip(later.region_times).for_each(|(time, more)| *time += more);
        self.longest.extend(later.longest);
        self.has_more |= later.has_more;
        self.trim();
        merge_sums(&mut self.caused, later.caused, Caused::add);
        self
    }

    pub fn caused_by(&self, culprit: Culprit) -> Option<&Caused> {
        self.caused.binary_search_by_key(&culprit, |&(culprit, _)| culprit).ok().map(|found| &self.caused[found].1)
    }
}

/// Leaves `sums` sorted, with one entry for each key that it or `more` had, and no room to spare.
pub(super) fn merge_sums<K: Ord + Copy, V: Copy>(sums: &mut Vec<(K, V)>, more: Vec<(K, V)>, add: impl Fn(&mut V, V)) {
    sums.reserve_exact(more.len());
    sums.extend(more);
    sums.sort_by_key(|&(key, _)| key);
    sums.dedup_by(|later, kept| (later.0 == kept.0).then(|| add(&mut kept.1, later.1)).is_some());
    sums.shrink_to_fit();
}
