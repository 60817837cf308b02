//! What is worth fixing, ranked by the run time that fixing it could save.

mod balance;
mod deadlock;
mod hosts;
mod machine;
mod messages;
mod misuse;
mod threads;

use std::cmp::Reverse;

use rankline_trace_format::{Rank, RegionId};
use serde::{Deserialize, Serialize};

use super::blame::Blame;
use super::efficiency::mean;
use super::flaws::CollectiveFlaws;
use super::reader::Usage;
use super::tally::{Example, Tally};
use super::values::{Diagnosis, ThreadTime};
use crate::catalog::{Process, RowId, states};
use crate::error::Result;
use crate::rank_list::RankList;
use crate::time::{Nanos, TimeRange};
use crate::trace::Trace;

/// POP calls an efficiency of 0.8 acceptable. A single cause is named from half of that loss on.
const SMALLEST_SHARE: f64 = 0.1;
/// In a recorded run, anything shorter may be the scheduler's doing.
const SMALLEST_RECORDED_COST_NS: f64 = 5e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum FindingKind {
    Deadlock,
    Hang,
    SlowHost,
    Oversubscription,
    SlowIo,
    Polling,
    TracerOverhead,
    SmallMessages,
    OpenMpSerial,
    OpenMpBarrier,
    LockContention,
    LateReceiver,
    LoadImbalance,
    Serialisation,
    LateSender,
    CollectiveMismatch,
    UnmatchedMessages,
    UnfinishedRequests,
}

impl FindingKind {
    /// Its name in JSON and in the report.
    pub fn key(self) -> &'static str {
        match self {
            Self::Deadlock => "deadlock",
            Self::Hang => "hang",
            Self::SlowHost => "slow_host",
            Self::Oversubscription => "oversubscription",
            Self::SlowIo => "slow_io",
            Self::Polling => "polling",
            Self::TracerOverhead => "tracer_overhead",
            Self::SmallMessages => "small_messages",
            Self::OpenMpSerial => "openmp_serial",
            Self::OpenMpBarrier => "openmp_barrier",
            Self::LockContention => "lock_contention",
            Self::LateReceiver => "late_receiver",
            Self::LoadImbalance => "load_imbalance",
            Self::Serialisation => "serialisation",
            Self::LateSender => "late_sender",
            Self::CollectiveMismatch => "collective_mismatch",
            Self::UnmatchedMessages => "unmatched_messages",
            Self::UnfinishedRequests => "unfinished_requests",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    /// The evidence, in a sentence or two.
    pub message: String,
    /// What to try next.
    pub advice: String,
    /// How much sooner the run could end. Zero for an error that costs no time.
    pub cost: Nanos,
    /// The ranks at fault.
    pub ranks: RankList,
    pub hosts: Vec<String>,
    /// Where on the timeline it shows best.
    pub range: TimeRange,
}

pub(super) struct Evidence<'a> {
    pub trace: &'a Trace,
    pub diagnosis: &'a Diagnosis,
    pub tally: &'a Tally,
    pub usage: &'a [Usage],
    pub blame: &'a Blame,
    pub collectives: &'a CollectiveFlaws,
    pub has_skips: bool,
}

/// The findings, and the hosts that look slow.
pub(super) fn find(evidence: &Evidence) -> Result<(Vec<Finding>, Vec<String>)> {
    let slow_hosts = hosts::find(evidence);
    let stops = evidence.trace.stops()?;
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

    /// A part of the window, such as `35%`.
    fn share(&self, time_ns: f64) -> String {
        format!("{:.0}%", 100.0 * time_ns / self.window_ns().max(1.0))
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

    fn region_name(&self, region: RegionId) -> &str {
        if region == states::APPLICATION { "its own code" } else { &self.trace.tables().region(region).name }
    }

    /// An MPI function, with the place that calls it the longest: `MPI_Recv at halo.c:31`.
    fn call_name(&self, region: RegionId) -> String {
        let site = self.diagnosis.call_sites.iter().find(|site| site.region == region);
        let place = site.map(|site| format!(" at {}", self.trace.tables().sites[site.site.0 as usize].place()));
        format!("{}{}", self.region_name(region), place.unwrap_or_default())
    }

    fn finding(
        &self,
        kind: FindingKind,
        cost_ns: f64,
        ranks: RankList,
        range: TimeRange,
        message: String,
        advice: &str,
    ) -> Finding {
        let processes = self.trace.processes().iter().filter(|process| ranks.contains(process.rank));
        let mut hosts: Vec<u32> = processes.map(|process| process.host).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let hosts = hosts.into_iter().map(|host| self.trace.tables().hosts[host as usize].clone()).collect();
        Finding {
            kind,
            message: capitalised(&message),
            advice: advice.into(),
            cost: time(cost_ns),
            ranks,
            hosts,
            range,
        }
    }
}

fn time(nanoseconds: f64) -> Nanos {
    Nanos(nanoseconds.round() as u64)
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `verb` with its ending for `ranks`: `rank 1 waits`, `ranks 1-2 wait`.
fn ranks_doing(ranks: &RankList, verb: &str) -> String {
    format!("{} {verb}{}", ranks.describe(), if ranks.len() == 1 { "s" } else { "" })
}
