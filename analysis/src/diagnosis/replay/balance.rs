//! Evens out the ranks' work for a replay.
//!
//! Only a rank's excess over the mean of the whole run moves, so ranks that take turns stay as they are. It is taken
//! from the places in the program where that rank works longer than others, and given to others where they waited.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Process};
use crate::diagnosis::graph::{Graph, ProcessGraph};
use crate::error::Result;
use crate::store::Offsets;
use crate::workers::Workers;

/// What a rank did between two MPI calls that can wait, in a replay. There is one for each call, so its times are short.
#[derive(Clone, Copy, Default)]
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
    pub fn new(call: u32, place: u16, length: f64, wait: f64) -> Self {
        Self { call, place, length: length as f32, wait: wait as f32 }
    }

    fn length(&self) -> u64 {
        self.length as i64 as u64
    }

    fn wait(&self) -> u64 {
        self.wait as i64 as u64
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

/// Gives each call the time that is `added` before it.
fn burden(intervals: &[Interval], amount: f64, placement: Placement, added: &mut [f32]) {
    let sum = |of: fn(&Interval) -> u64| intervals.iter().map(of).sum::<u64>();
    let share = amount / sum(|interval| interval.wait()).max(1) as f64;
    let long = if let Placement::WithWork = placement {
        sum(|interval| interval.length()) / (2 * intervals.len().max(1) as u64)
    } else {
        0
    };
    let first_long = intervals.iter().position(|interval| interval.length() >= long).unwrap_or(intervals.len());
    let mut waited = 0;
    for (position, interval) in intervals.iter().enumerate().rev() {
        waited += interval.wait();
        if interval.length() >= long || position < first_long {
            added[interval.call as usize] = (std::mem::take(&mut waited) as f64 * share) as f32;
        }
    }
}

pub(super) struct Loads<'a> {
    graph: &'a Graph<'a>,
    /// Those of each process in turn.
    intervals: Vec<Interval>,
    offsets: &'a Offsets,
    /// These two are as they would be had all of the window been recorded.
    mean: f64,
    most: f64,
    /// For each place, the mean over the ranks that pass it.
    usual: BTreeMap<u16, f64>,
}

/// What a rank does at one place.
#[derive(Default)]
struct PlaceLoad {
    place: u16,
    length: u64,
    /// How much of that goes elsewhere.
    quota: f64,
    /// The length to which its intervals are cut down for that.
    level: f64,
}

/// Those of one rank after another, sorted.
#[derive(Default)]
struct PlaceLoads(Vec<PlaceLoad>);

impl PlaceLoads {
    fn search(&self, place: u16) -> std::result::Result<usize, usize> {
        self.0.binary_search_by_key(&place, |load| load.place)
    }

    fn fill(&mut self, intervals: &[Interval]) {
        self.0.clear();
        for interval in intervals {
            match self.search(interval.place) {
                Ok(known) => self.0[known].length += interval.length(),
                Err(later) => self.0.insert(
                    later,
                    PlaceLoad { place: interval.place, length: interval.length(), ..PlaceLoad::default() },
                ),
            }
        }
    }

    fn of(&self, interval: &Interval) -> &PlaceLoad {
        &self.0[self.search(interval.place).expect("it was filled with that")]
    }
}

/// What a core reuses from rank to rank.
#[derive(Default)]
struct Buffers {
    places: PlaceLoads,
    by_length: Vec<(u16, Reverse<u64>)>,
    parts: Vec<f32>,
}

/// Of some ranks. Whole numbers add up alike however the ranks are dealt among cores and workers.
#[derive(Default, Serialize, Deserialize)]
struct Sums {
    /// With the number of ranks that pass each.
    places: BTreeMap<u16, (u128, u32)>,
    total: u128,
    ranks: u32,
    most: u64,
}

impl Sums {
    fn add_place(&mut self, place: u16, length: u128, ranks: u32) {
        let known = self.places.entry(place).or_default();
        *known = (known.0 + length, known.1 + ranks);
    }

    fn add_rank(&mut self, own: &PlaceLoads, recorded: f64) {
        let mut load = 0u64;
        for at in &own.0 {
            let length = (at.length as f64 / recorded) as u64;
            self.add_place(at.place, length.into(), 1);
            load = load.saturating_add(length);
        }
        (self.total, self.ranks, self.most) = (self.total + u128::from(load), self.ranks + 1, self.most.max(load));
    }

    fn plus(mut self, other: Self) -> Self {
        other.places.into_iter().for_each(|(place, (length, ranks))| self.add_place(place, length, ranks));
        Self {
            total: self.total + other.total,
            ranks: self.ranks + other.ranks,
            most: self.most.max(other.most),
            ..self
        }
    }
}

/// The part of the window that is recorded of a process.
fn recorded(graph: &Graph, process: &ProcessGraph) -> f64 {
    1.0 - process.unrecorded.0 as f64 / graph.window.duration().0.max(1) as f64
}

/// The level to which the lengths of one place, the longest first, must be cut down to lose `amount`.
fn level(lengths: &[(u16, Reverse<u64>)], amount: f64) -> f64 {
    let mut sum = 0.0;
    for (position, &(_, Reverse(length))) in lengths.iter().enumerate() {
        sum += length as f64;
        let level = (sum - amount) / (position + 1) as f64;
        if lengths.get(position + 1).is_none_or(|&(_, Reverse(next))| level >= next as f64) {
            return level.max(0.0);
        }
    }
    0.0
}

impl<'a> Loads<'a> {
    pub fn new(graph: &'a Graph, intervals: Vec<Interval>, offsets: &'a Offsets, workers: Workers) -> Result<Self> {
        let add = |(mut sums, mut own): (Sums, PlaceLoads), (position, process)| {
            own.fill(&intervals[offsets.of(position)]);
            sums.add_rank(&own, recorded(graph, process));
            (sums, own)
        };
        let seen = graph.processes.par_iter().enumerate().filter(|(_, process)| recorded(graph, process) > 0.0);
        let own = seen.fold(Default::default, add).map(|(sums, _)| sums).reduce(Sums::default, Sums::plus);
        let Sums { places, total, ranks, most } =
            workers.all_gather(own)?.into_iter().fold(Sums::default(), Sums::plus);
        let usual = places.into_iter().map(|(place, (sum, ranks))| (place, sum as f64 / f64::from(ranks))).collect();
        Ok(Self { graph, intervals, offsets, mean: total as f64 / f64::from(ranks.max(1)), most: most as f64, usual })
    }

    /// What the busiest rank has above the mean.
    pub fn excess(&self) -> f64 {
        self.most - self.mean
    }

    /// Leaves in `parts`, for each interval of a rank with `excess`, minus the part of it that goes.
    fn relieve(&self, intervals: &[Interval], excess: f64, recorded: f64, relief: Relief, buffers: &mut Buffers) {
        let Buffers { places, by_length, parts } = buffers;
        places.fill(intervals);
        let above = |at: &PlaceLoad| (at.length as f64 - self.usual[&at.place] * recorded).max(0.0);
        let all = places.0.iter().map(|at| at.length).sum::<u64>() as f64;
        let all_above = places.0.iter().map(above).sum::<f64>();
        // What the places do not explain, as when ranks make different calls, comes from all of them.
        let explained = excess.min(all_above);
        for at in &mut places.0 {
            let first = above(at) * explained / all_above.max(1.0);
            at.quota = first + (at.length as f64 - first) * (excess - explained) / (all - explained).max(1.0);
        }
        if let Relief::Longest = relief {
            by_length.clear();
            by_length.extend(intervals.iter().map(|interval| (interval.place, Reverse(interval.length()))));
            by_length.sort_unstable();
            let each = places.0.iter_mut().zip(by_length.chunk_by(|one, next| one.0 == next.0));
            each.for_each(|(at, lengths)| at.level = level(lengths, at.quota));
        }
        let part = |interval: &Interval| match (relief, places.of(interval)) {
            (Relief::All, at) => -(at.quota / at.length.max(1) as f64) as f32,
            (Relief::Longest, at) => (at.level / interval.length().max(1) as f64 - 1.0).min(0.0) as f32,
        };
        parts.clear();
        parts.extend(intervals.iter().map(part));
    }

    /// The adjustment of each step of the worker's rows, which have so many `calls`. See [`super::pace::Rules::lengths`].
    pub fn adjustments(&self, catalog: &Catalog, calls: &Offsets, relief: Relief, placement: Placement) -> Vec<f32> {
        let (graph, mut all) = (self.graph, vec![0.0; calls.total()]);
        let adjust = |buffers: &mut Buffers, (position, (rows, mut rest)): (usize, (&Process, &mut [f32]))| {
            let (process, intervals) = (&graph.processes[position], &self.intervals[self.offsets.of(position)]);
            let recorded = recorded(graph, process);
            let excess = intervals.iter().map(|interval| interval.length()).sum::<u64>() as f64 - self.mean * recorded;
            let is_relieved = excess > 0.0 && recorded > 0.0;
            if is_relieved {
                self.relieve(intervals, excess, recorded, relief, buffers);
            }
            let mpi_calls = &graph.timeline(process.mpi_row).calls;
            for row in rows.row_ids() {
                let calls = &graph.timeline(row).calls;
                let own = rest.split_off_mut(..calls.len()).expect("there is one for each call");
                if is_relieved {
                    // All its threads give up the same part of what they do during an interval.
                    let mut interval = 0;
                    for (number, part) in own.iter_mut().enumerate() {
                        let has_ended = |interval: &&Interval| match row == process.mpi_row {
                            true => (interval.call as usize) < number,
                            false => mpi_calls[interval.call as usize].entered < calls[number].entered,
                        };
                        interval += intervals[interval..intervals.len() - 1].iter().take_while(has_ended).count();
                        *part = buffers.parts[interval];
                    }
                } else if row == process.mpi_row {
                    burden(intervals, (-excess).max(0.0), placement, own);
                }
            }
        };
        let (processes, first_row, mut rest) =
            (&catalog.processes[graph.partition.processes()], graph.row_at(0).0, &mut all[..]);
        let split = |process: &Process| {
            let rows = (process.rows.start - first_row) as usize..(process.rows.end - first_row) as usize;
            rest.split_off_mut(..calls.of_all(rows).len())
        };
        let parts: Vec<_> = processes.iter().filter_map(split).collect();
        processes.par_iter().zip(parts).enumerate().for_each_init(Buffers::default, adjust);
        all
    }
}
