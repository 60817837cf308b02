//! Adds up the waits of a run of rows.

use std::cmp::Reverse;

use rankline_trace_format::{Nanos, RegionId, Role, SiteId, StackId, TimeRange};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::account::{ThreadTime, Use};
use super::graph::Graph;
use super::thread_times::{Thread, add_call};
use super::timeline::{Call, RegionTimes};
use super::values::{Stretch, Wait};
use super::waits::{WaitKind, Waits};
use crate::catalog::{Catalog, RowId};

/// More than a screen can show, and about a megabyte to keep.
const MOST_WAITS_KEPT: usize = 100_000;
/// In rows. It bounds the hash table of their culprits, which takes three times the room of a list.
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

/// A call as the program makes it from one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    pub region: RegionId,
    pub site: Option<SiteId>,
}

/// The polls from one place that found something.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Successes {
    pub count: u64,
    /// What they and the loops that led to them took to move data.
    pub transfer_ns: u128,
}

impl Successes {
    fn add(&mut self, more: Self) {
        *self = Self { count: self.count + more.count, transfer_ns: self.transfer_ns + more.transfer_ns };
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub by_process: Vec<Waits>,
    /// Sorted. Without a kind, it is the rest of the time there that was not the call's own doing.
    pub by_place: Vec<((Place, Option<WaitKind>), u128)>,
    /// Sorted.
    pub successful_polls: Vec<(Place, Successes)>,
    /// In no order. It holds the longest waits, and may hold others until it is trimmed.
    pub longest: Vec<Wait>,
    shortest_kept: Nanos,
    pub has_more: bool,
    /// Sorted.
    pub caused: Vec<(Culprit, Caused)>,
    /// For each region, the time of all threads that count, with their waits, or of all streams.
    pub region_times: Vec<u128>,
    /// The steps that the critical path touches.
    pub on_path: ThreadTime,
    /// The nanoseconds that each stack was sampled for there. Sorted.
    pub samples_on_path: Vec<(StackId, u128)>,
}

/// The sums of a run of processes while they grow.
struct Sums {
    tally: Tally,
    times: RegionTimes,
    caused: FxHashMap<Culprit, Caused>,
    by_place: FxHashMap<(Place, Option<WaitKind>), u128>,
    successful_polls: FxHashMap<Place, Successes>,
}

impl Sums {
    /// `path` has the row's stretches of the critical path, in order.
    fn add_row(&mut self, graph: &Graph, catalog: &Catalog, row: RowId, counts: bool, mut path: &[Stretch]) {
        graph.prefetch_after(row);
        let (timeline, tally) = (graph.timeline(row), &mut self.tally);
        let is_on_path =
            |time| path.get(path.partition_point(|it| it.range.end < time)).is_some_and(|it| it.range.start < time);
        let samples = timeline.samples.iter().filter(|sample| is_on_path(sample.time));
        tally.samples_on_path.extend(samples.map(|sample| (sample.stack, u128::from(sample.nanos))));
        let (mut elsewhere, mut waits, mut since) =
            (ThreadTime::default(), [0; WaitKind::ALL.len()], graph.window.start);
        for (number, (call, step)) in timeline.calls_and_steps().enumerate() {
            let (&Call { entered, left, released, cause, kind, region, .. }, wait) = (call, call.wait());
            path = &path[path.iter().take_while(|stretch| stretch.range.end <= since).count()..];
            since = left;
            let is_on_path = path.first().is_some_and(|stretch| stretch.range.start < left);
            if is_on_path {
                tally.on_path += &step.before;
            }
            let service = add_call(if is_on_path { &mut tally.on_path } else { &mut elsewhere }, call, &step);
            if step.is_left_out {
                continue;
            }
            let (place, time) = (Place { region, site: step.site }, u128::from(wait.0));
            let own = if counts && call.service != Use::Undecided { service } else { Nanos(0) };
            let not_own = left - if kind.is_some() { released } else { entered } - own;
            if step.is_mpi && not_own.0 > 0 {
                *self.by_place.entry((place, None)).or_default() += u128::from(not_own.0);
            }
            if call.service != Use::Undecided && catalog.tables.region(region).role == Role::Poll {
                let transfer_ns = if call.service == Use::Polls { 0 } else { own.0.into() };
                self.successful_polls.entry(place).or_default().add(Successes { count: 1, transfer_ns });
            }
            if wait.0 == 0 || !counts {
                continue;
            }
            let longest = Example { wait, entered, left, cause, kind };
            let own = Caused { time, one_way: if step.is_exchange { 0 } else { time }, longest };
            let key = (catalog.rows[cause.index()].process, kind);
            self.caused.entry(key).and_modify(|known| known.add(own)).or_insert(own);
            let Some(kind) = kind else { continue };
            timeline.add_time_in_call(number, wait, 1, &mut self.times);
            waits[kind as usize] += time;
            *self.by_place.entry((place, Some(kind))).or_default() += time;
            // Of equal waits, the first rows' are kept.
            if wait > tally.shortest_kept {
                tally.longest.push(Wait { row, range: TimeRange::new(entered, released), kind, cause });
                if tally.longest.len() == 2 * MOST_WAITS_KEPT {
                    tally.trim();
                }
            }
        }
        for (kind, time) in WaitKind::ALL.into_iter().zip(waits).filter(|&(_, time)| time > 0) {
            tally.by_process.last_mut().into_iter().for_each(|waits| waits.add_time(kind, time));
        }
        timeline.add_work(graph.window, 0, graph.window, 1, &mut self.times);
        for (region, time) in
            self.times.drain().filter(|&(region, _)| counts || catalog.tables.region(region).is_device_work())
        {
            tally.region_times[region.0 as usize] += time.max(0) as u128;
        }
    }
}

impl Tally {
    /// `path` is sorted by row and time.
    pub fn new(graph: &Graph, catalog: &Catalog, threads: &[Thread], path: &[Stretch]) -> Self {
        let (rows, regions) = (Vec::from_iter(graph.partition.rows().map(RowId)), catalog.tables.regions.len());
        let is_first = |row: RowId| catalog.process_of(row).rows.start == row.0;
        let empty = || Self { region_times: vec![0; regions], ..Self::default() };
        let of_run = |rows: &[RowId]| {
            let (caused, by_place, successful_polls) = Default::default();
            let mut sums =
                Sums { tally: empty(), times: RegionTimes::new(regions), caused, by_place, successful_polls };
            for &row in rows {
                if row == rows[0] || is_first(row) {
                    sums.tally.by_process.push(Waits::default());
                }
                let own = &path[path.partition_point(|stretch| stretch.row < row)
                    ..path.partition_point(|stretch| stretch.row <= row)];
                sums.add_row(graph, catalog, row, threads[row.index() - graph.row_at(0).index()].counts, own);
            }
            let mut tally = Self {
                caused: sums.caused.into_iter().collect(),
                by_place: sums.by_place.into_iter().collect(),
                successful_polls: sums.successful_polls.into_iter().collect(),
                ..sums.tally
            };
            tally.caused.sort_unstable_by_key(|&(culprit, _)| culprit);
            tally.by_place.sort_unstable();
            tally.successful_polls.sort_unstable_by_key(|&(place, _)| place);
            merge_sums(&mut tally.samples_on_path, Vec::new(), |time, more| *time += more);
            (rows[0], tally)
        };
        // A run may begin among the threads of a process.
        let join = |(first_row, mut tally): (RowId, Self), (next_row, later): (RowId, Self)| {
            let shared = tally.by_process.pop_if(|_| !is_first(next_row));
            let position = tally.by_process.len();
            tally = tally.append(later);
            shared.inspect(|waits| tally.by_process[position].add(waits));
            (first_row, tally)
        };
        let runs = rows.par_chunks(rows.len().div_ceil(rayon::current_num_threads()).clamp(1, LONGEST_RUN));
        runs.map(of_run).reduce_with(join).map_or_else(empty, |(_, tally)| tally)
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
        merge_sums(&mut self.by_place, later.by_place, |time, more| *time += more);
        merge_sums(&mut self.successful_polls, later.successful_polls, Successes::add);
        self.on_path += &later.on_path;
        merge_sums(&mut self.samples_on_path, later.samples_on_path, |time, more| *time += more);
        self.region_times.iter_mut().zip(later.region_times).for_each(|(time, more)| *time += more);
        self.longest.extend(later.longest);
        self.has_more |= later.has_more;
        self.trim();
        merge_sums(&mut self.caused, later.caused, Caused::add);
        self
    }

    pub fn successes_at(&self, place: Place) -> Successes {
        let found = self.successful_polls.binary_search_by_key(&place, |&(place, _)| place);
        found.map(|found| self.successful_polls[found].1).unwrap_or_default()
    }

    pub fn caused_by(&self, culprit: Culprit) -> Option<&Caused> {
        self.caused.binary_search_by_key(&culprit, |&(culprit, _)| culprit).ok().map(|found| &self.caused[found].1)
    }
}

/// Leaves `sums` sorted, with one entry for each key that it or `more` had, and no room to spare.
pub(super) fn merge_sums<K: Ord + Copy + Send, V: Copy + Send>(
    sums: &mut Vec<(K, V)>,
    more: Vec<(K, V)>,
    add: impl Fn(&mut V, V),
) {
    sums.reserve_exact(more.len());
    sums.extend(more);
    sums.par_sort_by_key(|&(key, _)| key);
    sums.dedup_by(|later, kept| (later.0 == kept.0).then(|| add(&mut kept.1, later.1)).is_some());
    sums.shrink_to_fit();
}
