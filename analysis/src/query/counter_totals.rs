//! What running counters gained in each region, and how fast the cores ran while the program computed.

use std::collections::BTreeMap;

use rankline_trace_format::{CounterId, Rank, RegionId, counter_names};
use serde::{Deserialize, Serialize};

use crate::catalog::{Counter, RowId, Tables};
use crate::error::Result;
use crate::trace::Trace;

/// What a counter gained between readings, and the time between those.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gain {
    pub count: f64,
    pub time_ns: f64,
}

impl Gain {
    pub(crate) fn add(&mut self, other: Self) {
        (self.count, self.time_ns) = (self.count + other.count, self.time_ns + other.time_ns);
    }

    fn per_nanosecond(self) -> Option<f64> {
        (self.count > 0.0 && self.time_ns > 0.0).then(|| self.count / self.time_ns)
    }
}

/// The work of the cores over some time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CoreWork {
    pub instructions: Gain,
    pub cycles: Gain,
}

impl CoreWork {
    pub fn instructions_per_nanosecond(&self) -> Option<f64> {
        self.instructions.per_nanosecond()
    }

    /// Cycles over elapsed time, so a thread that is kept off its core seems slow.
    pub fn gigahertz(&self) -> Option<f64> {
        self.cycles.per_nanosecond()
    }

    pub fn ipc(&self) -> Option<f64> {
        Some(self.instructions_per_nanosecond()? / self.gigahertz()?)
    }

    pub(crate) fn add(&mut self, counter: &Counter, gain: Gain) {
        match counter_names::canonical(&counter.name) {
            counter_names::INSTRUCTIONS => self.instructions.add(gain),
            counter_names::CYCLES => self.cycles.add(gain),
            _ => {}
        }
    }
}

impl std::iter::Sum for CoreWork {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |mut sum, part| {
            sum.instructions.add(part.instructions);
            sum.cycles.add(part.cycles);
            sum
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CounterTotals {
    /// Directly in each region, summed over threads. A gain counts only if the thread was in that region throughout.
    pub regions: BTreeMap<RegionId, BTreeMap<CounterId, Gain>>,
    /// While computing, by position of the process.
    pub computing: BTreeMap<u32, CoreWork>,
}

impl CounterTotals {
    pub fn of_region(&self, tables: &Tables, region: RegionId) -> CoreWork {
        let mut work = CoreWork::default();
        let gains = self.regions.get(&region).into_iter().flatten();
        gains.for_each(|(counter, &gain)| work.add(&tables.counters[counter.0 as usize], gain));
        work
    }

    pub fn while_computing(&self) -> CoreWork {
        self.computing.values().copied().sum()
    }

    pub(crate) fn is_consistent(&self, tables: &Tables) -> bool {
        self.regions.iter().all(|(region, gains)| {
            (region.0 as usize) < tables.regions.len()
                && gains.keys().all(|counter| (counter.0 as usize) < tables.counters.len())
        })
    }
}

/// The most that one rank used of something, over the whole trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Peak {
    pub counter: CounterId,
    pub mean: f64,
    pub most: (f64, Rank),
}

/// Memory and context switches, summed over each rank's threads. It reads no event.
pub fn peaks(trace: &Trace) -> Result<Vec<Peak>> {
    use counter_names::{INVOLUNTARY_SWITCHES, MEMORY, VOLUNTARY_SWITCHES};
    let mut peaks = Vec::new();
    for name in [MEMORY, VOLUNTARY_SWITCHES, INVOLUNTARY_SWITCHES] {
        let Some(position) = trace.tables().counters.iter().position(|counter| counter.name == name) else {
            continue;
        };
        let counter = CounterId(position as u32);
        let highest = |row: RowId| -> Result<_> {
            Ok(trace.root(row)?.counters().find(|lane| lane.counter == counter).map(|lane| lane.max))
        };
        let mut ranks = Vec::new();
        for process in trace.processes() {
            let threads: Vec<Option<f64>> = process.row_ids().map(highest).collect::<Result<_>>()?;
            // Any thread may hold the memory of the whole process.
            let join = |one: f64, other: f64| if name == MEMORY { one.max(other) } else { one + other };
            ranks.extend(threads.into_iter().flatten().reduce(join).map(|value| (value, process.rank)));
        }
        let mean = ranks.iter().map(|rank| rank.0).sum::<f64>() / ranks.len() as f64;
        let most = ranks.into_iter().rev().max_by(|a, b| a.0.total_cmp(&b.0));
        peaks.extend(most.map(|most| Peak { counter, mean, most }));
    }
    Ok(peaks)
}
