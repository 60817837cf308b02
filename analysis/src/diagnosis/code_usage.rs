//! Adds up one process's samples and counters while the diagnosis reads it.

use std::collections::BTreeMap;

use rankline_trace_format::{CounterId, Event, Nanos, RegionId, Role, SiteId, StackId, counter_names};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::catalog::{RowId, Tables, states};
use crate::query::{CoreWork, CounterTotals, Gain, SampleProfile, Tally};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct CodeUsage {
    /// By the innermost region. Those not taken while computing have no stack.
    pub samples: FxHashMap<Option<(RegionId, StackId)>, Tally>,
    /// The calls in which the program's own code slept or waited.
    pub blocked: FxHashMap<(RegionId, SiteId), Tally>,
    gains: FxHashMap<(RegionId, CounterId), Gain>,
    pub computing: CoreWork,
    #[serde(skip)]
    readings: FxHashMap<CounterId, (Situation, f64)>,
}

/// What a row was doing up to an event.
#[derive(Clone, Copy)]
pub(super) struct Situation {
    pub row: RowId,
    pub time: Nanos,
    pub state: Option<RegionId>,
    pub state_since: Nanos,
    pub is_computing: bool,
    /// The row's useful time so far.
    pub useful: Nanos,
}

impl CodeUsage {
    /// Takes a sample, a time spent blocked or a counter's value. Most processes of a large trace have no use for one, and so get none.
    pub fn take(usage: &mut Option<Box<Self>>, tables: &Tables, event: Event, now: Situation) {
        let region = now.state.unwrap_or(states::APPLICATION);
        match event {
            Event::Blocked { site: Some(site), nanos } if now.is_computing => {
                let tally = usage.get_or_insert_default().blocked.entry((region, site));
                *tally.or_default() += Tally { samples: 1, time_ns: nanos.into() };
            }
            Event::Sample { stack, nanos } => {
                let tally = usage.get_or_insert_default().samples.entry(now.is_computing.then_some((region, stack)));
                *tally.or_default() += Tally { samples: 1, time_ns: nanos.into() };
            }
            Event::CounterValue { counter: id, bits } => {
                let counter = &tables.counters[id.0 as usize];
                if counter.accumulated && !counter_names::PERIODIC.contains(&counter.name.as_str()) {
                    usage.get_or_insert_default().read(tables, id, counter.value_type.to_float(bits), now);
                }
            }
            _ => {}
        }
    }

    /// Adds another thread's.
    pub fn add(&mut self, other: Self) {
        other.samples.into_iter().for_each(|(key, tally)| *self.samples.entry(key).or_default() += tally);
        other.blocked.into_iter().for_each(|(key, tally)| *self.blocked.entry(key).or_default() += tally);
        other.gains.into_iter().for_each(|(key, gain)| self.gains.entry(key).or_default().add(gain));
        self.computing = [self.computing, other.computing].into_iter().sum();
    }

    fn read(&mut self, tables: &Tables, counter: CounterId, value: f64, now: Situation) {
        let earlier = self.readings.insert(counter, (now, value)).filter(|(then, _)| then.row == now.row);
        let region = now.state.filter(|&state| !states::is_gap(state));
        let Some(((then, earlier), region)) = earlier.zip(region) else { return };
        let gain = Gain { count: value - earlier, time_ns: (now.time - then.time).0 as f64 };
        if !(0.0..f64::INFINITY).contains(&gain.count) {
            return;
        }
        if then.time >= now.state_since {
            self.gains.entry((region, counter)).or_default().add(gain);
        }
        if now.is_computing && now.useful - then.useful == now.time - then.time {
            self.computing.add(&tables.counters[counter.0 as usize], gain);
        }
    }

    /// The samples, each with its stack if it was taken while computing. Time in file calls is measured.
    pub fn hot_stacks(&self, tables: &Tables) -> impl Iterator<Item = (Option<StackId>, Tally)> {
        let is_hot = |&(region, _): &(RegionId, StackId)| tables.region(region).role != Role::FileIo;
        self.samples.iter().map(move |(key, &tally)| (key.filter(is_hot).map(|(_, stack)| stack), tally))
    }

    /// Of all processes, in order.
    pub fn total<'a>(
        tables: &Tables,
        processes: impl Iterator<Item = Option<&'a Self>>,
    ) -> (SampleProfile, CounterTotals) {
        let (mut samples, mut counters) = (BTreeMap::<_, Tally>::new(), CounterTotals::default());
        for (usage, position) in processes.zip(0..).filter_map(|(usage, position)| Some((usage?, position))) {
            usage.hot_stacks(tables).for_each(|(stack, tally)| *samples.entry(stack).or_default() += tally);
            for (&(region, counter), &gain) in &usage.gains {
                counters.regions.entry(region).or_default().entry(counter).or_default().add(gain);
            }
            counters.computing.extend((usage.computing != CoreWork::default()).then_some((position, usage.computing)));
        }
        (SampleProfile::new(samples), counters)
    }
}
