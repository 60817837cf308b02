//! Evens out the ranks' work for a replay.
//!
//! Only a rank's excess over the mean of the whole run moves, so ranks that take turns stay as they are. It is taken
//! from the places in the program where that rank works longer than others, and given to others where they waited.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;

use crate::catalog::{Catalog, RowId};
use crate::diagnosis::graph::{Graph, ProcessGraph};
use crate::diagnosis::timeline::Call;
use crate::error::Result;
use crate::workers::Workers;

/// What a rank did between two MPI calls that can wait, in a replay. There is one for each call, so its times are short.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    /// The call that ends it.
    call: u32,
    place: u16,
    /// Its work, with the time that it spent waiting for its own team.
    length: f32,
    /// That of the call.
    wait: f32,
}

impl Interval {
    #[inline]
    pub fn new(call: u32, place: u16, length: u64, wait: u64) -> Self {
        Self { call, place, length: length as i64 as f32, wait: wait as i64 as f32 }
    }

    fn length(&self) -> u64 {
        self.length as u64
    }

    fn wait(&self) -> u64 {
        self.wait as u64
    }

    pub fn wait_longer(&mut self, time: u64) {
        self.wait += time as f32;
    }
}

/// Which of a place's intervals give up work.
#[derive(Clone, Copy)]
pub(super) enum Relief {
    /// All in proportion, as when a rank has too much of the domain.
    All,
    /// The longest, as when it has something extra to do now and then.
    Longest,
}

/// Where a rank with too little does the work that it is given.
#[derive(Clone, Copy)]
pub(super) enum Placement {
    /// In the last long interval before each wait, as when the wait comes somewhere in an exchange of many calls.
    WithWork,
    AtWaits,
}

/// For each of `calls`, the time that is added before it.
fn burden(intervals: &[Interval], calls: usize, amount: f64, placement: Placement) -> Vec<f32> {
    let sum = |of: fn(&Interval) -> u64| intervals.iter().map(of).sum::<u64>();
    let share = amount / sum(|interval| interval.wait()).max(1) as f64;
    let long = if let Placement::WithWork = placement {
        sum(|interval| interval.length()) / (2 * intervals.len().max(1) as u64)
    } else {
        0
    };
    let first_long = intervals.iter().position(|interval| interval.length() >= long).unwrap_or(intervals.len());
    let (mut added, mut waited) = (vec![0.0; calls], 0);
    for (position, interval) in intervals.iter().enumerate().rev() {
        waited += interval.wait();
        if interval.length() >= long || position < first_long {
            added[interval.call as usize] = (std::mem::take(&mut waited) as f64 * share) as f32;
        }
    }
    added
}

pub(super) struct Loads<'a> {
    graph: &'a Graph<'a>,
    intervals: Vec<Vec<Interval>>,
    /// These two are as they would be had all of the window been recorded.
    mean: f64,
    most: f64,
    /// For each place, the mean over the ranks that pass it.
    usual: BTreeMap<u16, f64>,
}

fn by_place(intervals: &[Interval]) -> BTreeMap<u16, u64> {
    let mut sums = BTreeMap::new();
    intervals.iter().for_each(|interval| *sums.entry(interval.place).or_default() += interval.length());
    sums
}

/// The part of the window that is recorded of a process.
fn recorded(graph: &Graph, process: &ProcessGraph) -> f64 {
    1.0 - process.unrecorded.0 as f64 / graph.window.duration().0.max(1) as f64
}

/// The level to which `lengths` must be cut down to lose `amount`.
fn level(mut lengths: Vec<u64>, amount: f64) -> f64 {
    lengths.sort_unstable_by_key(|&length| Reverse(length));
    let mut sum = 0.0;
    for (position, &length) in lengths.iter().enumerate() {
        sum += length as f64;
        let level = (sum - amount) / (position + 1) as f64;
        if lengths.get(position + 1).is_none_or(|&next| level >= next as f64) {
            return level.max(0.0);
        }
    }
    0.0
}

impl<'a> Loads<'a> {
    pub fn new(graph: &'a Graph, intervals: Vec<Vec<Interval>>, workers: Workers) -> Result<Self> {
        // Whole numbers add up alike however the ranks are dealt among the workers.
        let (mut places, mut loads) = (BTreeMap::<u16, (u128, u32)>::new(), (0u128, 0u32, 0u64));
        for (own, process) in
            intervals.iter().zip(&graph.processes).filter(|(_, process)| recorded(graph, process) > 0.0)
        {
            let mut load = 0;
            for (place, length) in by_place(own) {
                let (length, (sum, ranks)) =
                    ((length as f64 / recorded(graph, process)) as u64, places.entry(place).or_default());
                (*sum, *ranks, load) = (*sum + u128::from(length), *ranks + 1, length.saturating_add(load));
            }
            loads = (loads.0 + u128::from(load), loads.1 + 1, loads.2.max(load));
        }
        let (mut all_places, mut total, mut count, mut most) = (BTreeMap::<u16, (u128, u32)>::new(), 0, 0, 0);
        for (places, loads) in workers.all_gather((places, loads))? {
            (total, count, most) = (total + loads.0, count + loads.1, loads.2.max(most));
            for (place, (more, more_ranks)) in places {
                let (sum, ranks) = all_places.entry(place).or_default();
                (*sum, *ranks) = (*sum + more, *ranks + more_ranks);
            }
        }
        let usual =
            all_places.into_iter().map(|(place, (sum, ranks))| (place, sum as f64 / f64::from(ranks))).collect();
        Ok(Self { graph, intervals, mean: total as f64 / f64::from(count.max(1)), most: most as f64, usual })
    }

    /// What the busiest rank has above the mean.
    pub fn excess(&self) -> f64 {
        self.most - self.mean
    }

    /// For each interval of a rank with `excess`, minus the part of it that goes.
    fn relieve(&self, intervals: &[Interval], excess: f64, recorded: f64, relief: Relief) -> Vec<f32> {
        let own = by_place(intervals);
        let above = |place: u16| (own[&place] as f64 - self.usual[&place] * recorded).max(0.0);
        let (all, all_above) = (own.values().sum::<u64>() as f64, own.keys().map(|&place| above(place)).sum::<f64>());
        // What the places do not explain, as when ranks make different calls, comes from all of them.
        let explained = excess.min(all_above);
        let quota = |place: u16| {
            let first = above(place) * explained / all_above.max(1.0);
            first + (own[&place] as f64 - first) * (excess - explained) / (all - explained).max(1.0)
        };
        match relief {
            Relief::All => {
                let parts: BTreeMap<u16, f64> =
                    own.iter().map(|(&place, &sum)| (place, quota(place) / sum.max(1) as f64)).collect();
                intervals.iter().map(|interval| -parts[&interval.place] as f32).collect()
            }
            Relief::Longest => {
                let mut lengths = BTreeMap::<u16, Vec<u64>>::new();
                intervals
                    .iter()
                    .for_each(|interval| lengths.entry(interval.place).or_default().push(interval.length()));
                let levels: BTreeMap<u16, f64> =
                    lengths.into_iter().map(|(place, lengths)| (place, level(lengths, quota(place)))).collect();
                intervals
                    .iter()
                    .map(|interval| (levels[&interval.place] / interval.length().max(1) as f64 - 1.0).min(0.0) as f32)
                    .collect()
            }
        }
    }

    /// For each row of the worker's, the adjustment of each of its steps. See [`super::changes::Pace::lengths`].
    pub fn adjustments(&self, catalog: &Catalog, relief: Relief, placement: Placement) -> Vec<Vec<f32>> {
        let graph = self.graph;
        let of_process = |((intervals, process), rows): ((&Vec<Interval>, &ProcessGraph), &crate::Process)| {
            let recorded = recorded(graph, process);
            let excess = intervals.iter().map(|interval| interval.length()).sum::<u64>() as f64 - self.mean * recorded;
            let parts = (excess > 0.0 && recorded > 0.0).then(|| self.relieve(intervals, excess, recorded, relief));
            let mpi_calls = &graph.timeline(process.mpi_row).calls;
            let of_row = |row: RowId| match &parts {
                // All its threads give up the same part of what they do during an interval.
                Some(parts) => {
                    let mut interval = 0;
                    let part = |(number, call): (usize, &Call)| {
                        let has_ended = |interval: &Interval| match row == process.mpi_row {
                            true => (interval.call as usize) < number,
                            false => mpi_calls[interval.call as usize].entered < call.entered,
                        };
                        interval += intervals[interval..intervals.len() - 1]
                            .iter()
                            .take_while(|interval| has_ended(interval))
                            .count();
                        parts[interval]
                    };
                    graph.timeline(row).calls.iter().enumerate().map(part).collect()
                }
                None if row == process.mpi_row => burden(intervals, mpi_calls.len(), (-excess).max(0.0), placement),
                None => Vec::new(),
            };
            rows.row_ids().map(of_row).collect::<Vec<_>>()
        };
        let processes =
            self.intervals.par_iter().zip(&graph.processes).zip(&catalog.processes[graph.partition.processes()]);
        processes.flat_map_iter(of_process).collect()
    }
}
