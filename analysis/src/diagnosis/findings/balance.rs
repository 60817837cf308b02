//! Why ranks wait for each other: uneven work, work done in turns, or a send or receive that comes late.
//!
//! The three overlap, as a late sender is often just a busy one. Their costs are the POP factors', and the pattern of
//! the waits decides which is named first.

use rankline_trace_format::{RankList, RegionId};
use rustc_hash::FxHashMap;

use super::hosts::SlowHosts;
use super::{Details, Evidence, Finding, time};
use crate::catalog::states;
use crate::diagnosis::efficiency::mean;
use crate::diagnosis::tally::Caused;
use crate::diagnosis::values::WaitKind;

const LATE_PARTNERS: [WaitKind; 2] = [WaitKind::LateSender, WaitKind::LateReceiver];
/// The part of all MPI waiting that one-way late partners must make to be called its cause.
const LEADING_SHARE: f64 = 0.4;
/// With more of their waiting passed on or returned than this, ranks are taking turns.
const CHAINED_SHARE: f64 = 0.25;

/// `explained` is the part of the loss that findings of a more particular kind account for.
pub(super) fn find(evidence: &Evidence, slow_hosts: &SlowHosts, explained: f64) -> Vec<Finding> {
    let (diagnosis, ranks) = (evidence.diagnosis, evidence.usage.len() as f64);
    let healthy = || evidence.work().filter(|(process, _)| !slow_hosts.ranks.contains(process.rank));
    let (most, usual) = (healthy().map(|(_, work)| work).fold(0.0, f64::max), mean(healthy().map(|(_, work)| work)));
    let efficiency = diagnosis.efficiency;
    let in_turns = (efficiency.transfer - efficiency.mpi.communication) * evidence.window_ns();
    let unexplained = (1.0 - explained / (most - usual + in_turns).max(1.0)).max(0.0);
    let (imbalance, in_turns) = ((most - usual) * unexplained, in_turns * unexplained);

    let leader = LATE_PARTNERS.into_iter().find(|&kind| leads(evidence, kind));
    let mut findings = Vec::from_iter(leader.and_then(|kind| late_partner(evidence, kind, imbalance + in_turns)));
    if evidence.matters(imbalance) {
        let heavy =
            healthy().filter(|&(_, work)| work > (most + usual) / 2.0).map(|(process, _)| process.rank).collect();
        findings.push(load_imbalance(evidence, imbalance, heavy, most, usual, slow_hosts));
    }
    findings.extend((leader.is_none() && evidence.matters(in_turns)).then(|| serialisation(evidence, in_turns)));
    for kind in LATE_PARTNERS.into_iter().filter(|&kind| Some(kind) != leader) {
        findings.extend(late_partner(
            evidence,
            kind,
            (diagnosis.waits.of(kind) as f64 / ranks).min(imbalance.max(in_turns)),
        ));
    }
    findings
}

/// For each rank, `part` of the time that others waited for it in waits of `kind`.
fn caused(evidence: &Evidence, kind: WaitKind, part: impl Fn(&Caused) -> u128) -> Vec<f64> {
    let of_process = |process| evidence.tally.caused_by((process, Some(kind))).map_or(0, &part) as f64;
    (0..evidence.usage.len() as u32).map(of_process).collect()
}

/// Whether waits of this kind are the cause. An exchange in both directions only acts as a barrier.
fn leads(evidence: &Evidence, kind: WaitKind) -> bool {
    let diagnosis = evidence.diagnosis;
    let caused =
        caused(evidence, kind, |caused| if kind == WaitKind::LateReceiver { caused.time } else { caused.one_way });
    let suffered = diagnosis.waits_by_rank.iter().map(|waits| waits.of(kind) as f64);
    let returned: f64 = suffered.zip(&caused).map(|(suffered, &caused)| suffered.min(caused)).sum();
    let chained = if kind == WaitKind::LateSender { evidence.blame.chained_late_senders as f64 } else { 0.0 };
    caused.iter().sum::<f64>() >= LEADING_SHARE * diagnosis.waits.in_mpi() as f64
        && chained.max(returned) < CHAINED_SHARE * diagnosis.waits.of(kind) as f64
}

/// The region in which `ranks` caused the most waiting.
fn blamed_region(evidence: &Evidence, ranks: &RankList) -> Option<RegionId> {
    let mut by_region: FxHashMap<RegionId, u128> = FxHashMap::default();
    for cause in evidence.diagnosis.causes.iter().filter(|cause| ranks.contains(cause.rank)) {
        *by_region.entry(cause.region).or_default() += cause.time_ns;
    }
    let worst = by_region
        .into_iter()
        .max_by_key(|&(region, time)| (time, region))
        .filter(|&(region, _)| region != states::APPLICATION);
    worst.map(|(region, _)| region)
}

/// The MPI call with the most waiting of the kinds that `counts`.
fn waiting_place(evidence: &Evidence, counts: impl Fn(WaitKind) -> bool) -> Option<RegionId> {
    let waited = |waits: &crate::Waits| {
        WaitKind::ALL.into_iter().filter(|&kind| counts(kind)).map(|kind| waits.of(kind)).sum::<u128>()
    };
    let worst = evidence
        .diagnosis
        .waits_by_region
        .iter()
        .max_by_key(|(_, waits)| waited(waits))
        .filter(|(_, waits)| waited(waits) > 0)?;
    Some(worst.0)
}

fn load_imbalance(
    evidence: &Evidence,
    cost: f64,
    heavy: RankList,
    most: f64,
    usual: f64,
    slow_hosts: &SlowHosts,
) -> Finding {
    let details = Details::LoadImbalance {
        most: time(most),
        mean: time(usual),
        region: blamed_region(evidence, &heavy),
        others_wait_in: waiting_place(evidence, WaitKind::is_mpi),
        hosts: slow_hosts.verdict,
    };
    let range = evidence.range_of_longest(|call| {
        call.kind.is_some_and(WaitKind::is_mpi) && heavy.contains(evidence.rank_of(call.cause))
    });
    evidence.finding(details, cost, heavy, range)
}

fn most_blamed(evidence: &Evidence) -> RankList {
    let mut caused = vec![0.0; evidence.usage.len()];
    evidence.blame.causes.iter().for_each(|&((process, _), time)| caused[process as usize] += time as f64);
    evidence.leading_ranks(caused.into_iter())
}

fn serialisation(evidence: &Evidence, cost: f64) -> Finding {
    let details = Details::Serialisation { call: waiting_place(evidence, WaitKind::is_mpi) };
    let range = evidence.range_of_longest(|call| call.kind.is_some_and(WaitKind::is_mpi));
    evidence.finding(details, cost, most_blamed(evidence), range)
}

fn late_partner(evidence: &Evidence, wait: WaitKind, cost: f64) -> Option<Finding> {
    if !evidence.matters(cost) {
        return None;
    }
    let late = evidence.leading_ranks(caused(evidence, wait, |caused| caused.time).into_iter());
    let waiting_ns = evidence.diagnosis.waits.of(wait) as f64 / evidence.usage.len() as f64;
    let call = waiting_place(evidence, |kind| kind == wait)?;
    let details = match wait {
        WaitKind::LateSender => Details::LateSender { waiting_ns, call },
        _ => Details::LateReceiver { waiting_ns, call },
    };
    Some(evidence.finding(details, cost, late, evidence.range_of_longest(|call| call.kind == Some(wait))))
}
