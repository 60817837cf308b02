//! What findings are made from, and the questions that several of them ask.

use std::collections::BTreeMap;

use rankline_trace_format::{Nanos, Rank, RankList, Role, TimeRange};

use super::finding::{Details, Finding};
use crate::catalog::{Process, Region, RowId};
use crate::diagnosis::account::Use;
use crate::diagnosis::collective_errors::CollectiveErrors;
use crate::diagnosis::slow_hosts::SlowHosts;
use crate::diagnosis::suspects::polls_often;
use crate::diagnosis::tally::{Example, Place, Successes};
use crate::diagnosis::totals::Totals;
use crate::diagnosis::values::Diagnosis;
use crate::diagnosis::waits::WaitKind;
use crate::trace::Trace;

pub(in crate::diagnosis) struct Evidence<'a> {
    pub trace: &'a Trace,
    pub diagnosis: &'a Diagnosis,
    /// Less the lists that the diagnosis has taken.
    pub totals: &'a Totals,
    pub slow_hosts: &'a SlowHosts,
    pub collectives: &'a CollectiveErrors,
}

/// All ranks' calls from one place.
#[derive(Clone, Copy, Default)]
pub(super) struct Calls {
    pub count: u64,
    pub bytes: u128,
    /// Without the waiting.
    pub own_ns: u128,
    /// The count leaves out failed polls.
    pub are_successes: bool,
}

pub(super) fn time(nanoseconds: f64) -> Nanos {
    Nanos(nanoseconds.round() as u64)
}

impl Evidence<'_> {
    pub(super) fn ranks(&self) -> u64 {
        self.diagnosis.ranks.max(1).into()
    }

    /// The time of a process's threads in `uses`.
    pub(super) fn time_in(&self, process: &Process, uses: &[Use]) -> f64 {
        self.diagnosis.account_of(process.rows.clone()).of(uses) as f64
    }

    /// The ranks whose value is at least half of the largest.
    pub(super) fn leading_ranks(&self, values: impl Iterator<Item = f64> + Clone) -> RankList {
        let most = values.clone().fold(0.0, f64::max);
        let ranks = values.zip(self.trace.processes()).filter(|&(value, _)| value > 0.0 && value >= most / 2.0);
        ranks.map(|(_, process)| process.rank).collect()
    }

    /// A finding about the ranks with the most time in `uses`, over the whole window.
    pub(super) fn finding_about(&self, details: Details, uses: &[Use]) -> Finding {
        let ranks = self.leading_ranks(self.trace.processes().iter().map(|process| self.time_in(process, uses)));
        self.finding(details, ranks, self.diagnosis.window)
    }

    pub(super) fn mean_over_ranks(&self, of: impl Fn(&crate::diagnosis::reader::Usage) -> f64) -> f64 {
        self.totals.usage.iter().map(of).sum::<f64>() / self.ranks() as f64
    }

    fn calls_by_place(&self, is_wanted: impl Fn(&Region) -> bool) -> BTreeMap<Place, Calls> {
        let mut places = BTreeMap::<Place, Calls>::new();
        let all = self.totals.usage.iter().flat_map(|usage| &usage.calls);
        for call in all.filter(|call| is_wanted(self.trace.tables().region(call.region))) {
            let site = call.site.map(|site| self.trace.tables().site(site).without_path);
            let calls = places.entry(Place { region: call.region, site }).or_default();
            calls.count = calls.count.saturating_add(call.calls);
            calls.bytes += u128::from(call.bytes);
            calls.own_ns += u128::from(call.time.0);
        }
        for ((place, _), time) in &self.totals.tally.by_place {
            places.entry(*place).and_modify(|calls| calls.own_ns = calls.own_ns.saturating_sub(*time));
        }
        places
    }

    /// The call that took longest by itself, among the functions that are `wanted`.
    pub(super) fn costliest_call(&self, is_wanted: impl Fn(&Region) -> bool) -> Option<(Place, Calls)> {
        self.calls_by_place(is_wanted).into_iter().max_by_key(|(_, calls)| calls.own_ns)
    }

    /// The same for moving data, which a failed poll does not do.
    pub(super) fn costliest_transfer(&self, is_wanted: impl Fn(&Region) -> bool) -> Option<(Place, Calls)> {
        let polls_often = polls_often(self.trace.catalog(), self.totals);
        let without_failures = |(place, calls): (Place, Calls)| {
            let is_poll = self.trace.tables().region(place.region).role == Role::Poll;
            match self.totals.tally.successes_at(place) {
                // A few slow polls are where the library moves the data that a later wait completes.
                Successes { count: 0, .. } => (!is_poll || !polls_often).then_some((place, calls)),
                Successes { count, transfer_ns } => {
                    let own_ns = if polls_often { transfer_ns } else { calls.own_ns };
                    Some((place, Calls { count, own_ns, are_successes: true, ..calls }))
                }
            }
        };
        self.calls_by_place(is_wanted).into_iter().filter_map(without_failures).max_by_key(|(_, calls)| calls.own_ns)
    }

    /// The call with the most waiting of the kinds that `counts`, and the commonest such kind there.
    pub(super) fn waiting_place(&self, counts: impl Fn(WaitKind) -> bool) -> Option<(Place, WaitKind)> {
        let waits = |of_place: &[((Place, Option<WaitKind>), u128)]| {
            let counted = || {
                of_place
                    .iter()
                    .filter_map(|&((place, kind), time)| Some((time, place, kind.filter(|&kind| counts(kind))?)))
            };
            counted().max().map(|(_, place, kind)| (counted().map(|(time, ..)| time).sum::<u128>(), place, kind))
        };
        let worst = self.totals.tally.by_place.chunk_by(|a, b| a.0.0 == b.0.0).filter_map(waits).max();
        worst.map(|(_, place, kind)| (place, kind))
    }

    /// The call of the longest wait that `is_wanted`, or else the whole window.
    pub(super) fn range_of_longest(&self, is_wanted: impl Fn(&Example) -> bool) -> TimeRange {
        let longest = self.totals.tally.caused.iter().map(|(_, caused)| caused.longest).filter(is_wanted).max();
        longest.map_or(self.diagnosis.window, |call| TimeRange::new(call.entered, call.left))
    }

    pub(super) fn rank_of(&self, row: RowId) -> Rank {
        self.trace.row(row).rank
    }

    /// With no cost yet.
    pub(super) fn finding(&self, details: Details, ranks: RankList, range: TimeRange) -> Finding {
        let processes = self.trace.processes().iter().filter(|process| ranks.contains(process.rank));
        let mut hosts: Vec<u32> = processes.map(|process| process.host).collect();
        hosts.sort_unstable();
        hosts.dedup();
        let hosts = hosts.into_iter().map(|host| self.trace.tables().hosts[host as usize].clone()).collect();
        Finding { details, cost: Nanos(0), is_hidden: false, ranks, hosts, range }
    }
}
