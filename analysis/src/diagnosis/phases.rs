//! The efficiency of a region's visits. Each visit is judged alone, so that ranks that take turns do not look even.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_trace_format::{Nanos, RegionId};
use serde::{Deserialize, Serialize};

use super::efficiency::Factors;

/// A region that takes less than one part in this many of the window is no phase.
const LEAST_PARTS: u64 = 50;
const MOST_PHASES: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    pub region: RegionId,
    /// On one rank.
    pub visits: u64,
    /// The sum of its visits, each as long as on its slowest rank.
    pub time: Nanos,
    /// `None` where the ranks' visits do not pair up, are too many, or are not recorded whole.
    pub factors: Option<Factors>,
}

/// One visit, over the threads that make it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct VisitSum {
    pub longest: Nanos,
    pub useful_ns: u128,
    pub most_useful: Nanos,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct PhaseSum {
    pub threads: u64,
    /// These two are the most on one rank.
    pub count: u64,
    pub time: Nanos,
    pub visits: Option<Vec<VisitSum>>,
}

impl PhaseSum {
    pub fn add(&mut self, other: Self) {
        self.threads += other.threads;
        (self.count, self.time) = (self.count.max(other.count), self.time.max(other.time));
        match self.visits.as_mut().zip(other.visits).filter(|(own, theirs)| own.len() == theirs.len()) {
            Some((own, theirs)) => own.iter_mut().zip(theirs).for_each(|(own, theirs)| {
                own.longest = own.longest.max(theirs.longest);
                own.useful_ns += theirs.useful_ns;
                own.most_useful = own.most_useful.max(theirs.most_useful);
            }),
            None => self.visits = None,
        }
    }

    pub fn judge(&self, region: RegionId) -> Phase {
        let sum = |of: fn(&VisitSum) -> u128| Some(self.visits.as_ref()?.iter().map(of).sum::<u128>() as f64);
        let time = sum(|visit| visit.longest.0.into());
        let mean = sum(|visit| visit.useful_ns).map(|useful| useful / self.threads.max(1) as f64);
        let most = sum(|visit| visit.most_useful.0.into());
        let factors = time.filter(|&time| time > 0.0).zip(mean.zip(most)).map(|(time, (mean, most))| Factors {
            parallel: mean / time,
            load_balance: if most > 0.0 { mean / most } else { 1.0 },
            communication: most / time,
        });
        Phase { region, visits: self.count, time: time.map_or(self.time, |time| Nanos(time as u64)), factors }
    }
}

/// The longest first.
pub(super) fn main_phases(sums: &BTreeMap<RegionId, PhaseSum>, recorded: Nanos) -> Vec<Phase> {
    let all = sums.iter().map(|(&region, sum)| sum.judge(region));
    let mut phases: Vec<_> = all.filter(|phase| phase.time.0 > recorded.0 / LEAST_PARTS).collect();
    phases.sort_by_key(|phase| Reverse(phase.time));
    phases.truncate(MOST_PHASES);
    phases
}
