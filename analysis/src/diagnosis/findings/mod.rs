//! What is worth fixing, ranked by the run time that fixing it could save.

mod balance;
mod deadlock;
mod finding;
mod hosts;
mod machine;
mod messages;
mod misuse;
mod threads;

use std::cmp::Reverse;

use rankline_trace_format::{Nanos, Rank, RankList, TimeRange};

pub use self::finding::*;
use super::blame::Blame;
use super::collective_errors::CollectiveErrors;
use super::efficiency::mean;
use super::reader::Usage;
use super::tally::{Example, Tally};
use super::values::{Diagnosis, ThreadTime};
use crate::catalog::{Process, RowId};
use crate::error::Result;
use crate::query;
use crate::trace::Trace;

/// POP calls an efficiency of 0.8 acceptable. A single cause is named from half of that loss on.
const SMALLEST_SHARE: f64 = 0.1;
/// In a recorded run, anything shorter may be the scheduler's doing.
const SMALLEST_RECORDED_COST_NS: f64 = 5e6;

pub(super) struct Evidence<'a> {
    pub trace: &'a Trace,
    pub diagnosis: &'a Diagnosis,
    pub tally: &'a Tally,
    pub usage: &'a [Usage],
    pub blame: &'a Blame,
    pub collectives: &'a CollectiveErrors,
    pub has_skips: bool,
}

/// The findings, and the hosts that look slow.
pub(super) fn find(evidence: &Evidence) -> Result<(Vec<Finding>, Vec<String>)> {
    let slow_hosts = hosts::find(evidence);
    let stops = query::stops(evidence.trace)?;
    let mut findings: Vec<Finding> = deadlock::find(evidence, &stops)?.into_iter().collect();
    // Those who wait for a hung rank for ever would show up as every kind of imbalance.
    if findings.is_empty() {
        findings.extend(machine::oversubscription(evidence));
        findings.extend(messages::polling(evidence));
        // These two make some ranks look busier than others.
        let explained = findings.iter().map(|finding| finding.cost.0 as f64).sum();
        findings.extend(balance::find(evidence, &slow_hosts, explained));
        findings.extend(slow_hosts.finding);
        findings.extend(messages::small_messages(evidence));
        findings.extend(threads::find(evidence));
        findings.extend(machine::slow_io(evidence));
        findings.extend(machine::tracer_overhead(evidence));
        findings.retain(|finding| evidence.matters(finding.cost.0 as f64));
    }
    findings.extend(misuse::find(evidence, &stops)?);
    // Stable, so that at equal cost a cause stays before its symptom.
    findings.sort_by_key(|finding| Reverse(finding.cost));
    Ok((findings, slow_hosts.suspects))
}

impl Evidence<'_> {
    fn window_ns(&self) -> f64 {
        self.diagnosis.window.duration().0 as f64
    }

    fn matters(&self, cost_ns: f64) -> bool {
        let is_imported = self.trace.catalog().clocks.iter().any(|clock| clock.is_imported());
        cost_ns > 0.0
            && cost_ns >= SMALLEST_SHARE * self.window_ns()
            && (is_imported || cost_ns >= SMALLEST_RECORDED_COST_NS)
    }

    fn main_thread(&self, process: &Process) -> &ThreadTime {
        &self.diagnosis.threads[process.rows.start as usize]
    }

    /// Each rank's time outside MPI, as it would be had all of the window been recorded.
    fn work(&self) -> impl Iterator<Item = (&Process, f64)> {
        self.trace.processes().iter().filter_map(|process| {
            let time = self.main_thread(process);
            let known = (self.diagnosis.window.duration() - time.unknown).0 as f64;
            (known > 0.0).then(|| (process, time.outside_mpi().0 as f64 * self.window_ns() / known))
        })
    }

    fn mean_over_ranks(&self, of: impl Fn(&Usage) -> f64) -> f64 {
        mean(self.usage.iter().map(of))
    }

    /// The ranks whose value is at least half of the largest.
    fn leading_ranks(&self, values: impl Iterator<Item = f64> + Clone) -> RankList {
        let most = values.clone().fold(0.0, f64::max);
        values
            .zip(self.trace.processes())
            .filter(|&(value, _)| value > 0.0 && value >= most / 2.0)
            .map(|(_, process)| process.rank)
            .collect()
    }

    /// The call of the longest wait that `is_wanted`, or else the whole window.
    fn range_of_longest(&self, is_wanted: impl Fn(&Example) -> bool) -> TimeRange {
        let longest = self.tally.caused.iter().map(|(_, caused)| caused.longest).filter(is_wanted).max();
        longest.map_or(self.diagnosis.window, |call| TimeRange::new(call.entered, call.left))
    }

    fn rank_of(&self, row: RowId) -> Rank {
        self.trace.row(row).rank
    }

    fn finding(&self, details: Details, cost_ns: f64, ranks: RankList, range: TimeRange) -> Finding {
        let processes = self.trace.processes().iter().filter(|process| ranks.contains(process.rank));
        let mut hosts: Vec<u32> = processes.map(|process| process.host).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let hosts = hosts.into_iter().map(|host| self.trace.tables().hosts[host as usize].clone()).collect();
        Finding { details, cost: time(cost_ns), ranks, hosts, range }
    }
}

fn time(nanoseconds: f64) -> Nanos {
    Nanos(nanoseconds.round() as u64)
}
