//! Why ranks wait for each other: uneven work, work done in turns, or a send that comes late.
//!
//! The three overlap, as a late sender is often just a busy one. Their costs are the POP factors', and the pattern of
//! the waits decides which is named first.

use rankline_trace_format::RegionId;
use rustc_hash::FxHashMap;

use super::hosts::SlowHosts;
use super::{Evidence, Finding, FindingKind, ranks_doing, time};
use crate::catalog::states;
use crate::diagnosis::efficiency::mean;
use crate::diagnosis::timeline::Call;
use crate::diagnosis::values::WaitKind;
use crate::rank_list::RankList;

/// The part of all MPI waiting that one-way late senders must make to be called its cause.
const LEADING_SHARE: f64 = 0.4;
/// With more of their waiting passed on or returned than this, ranks are taking turns.
const CHAINED_SHARE: f64 = 0.25;

fn is_late_sender(call: &Call) -> bool {
    call.kind == Some(WaitKind::LateSender)
}

/// `explained` is the part of the loss that findings of a more particular kind account for.
pub(super) fn find(evidence: &Evidence, slow_hosts: &SlowHosts, explained: f64) -> Vec<Finding> {
    let (diagnosis, ranks) = (evidence.diagnosis, evidence.usage.len() as f64);
    let healthy = || evidence.work().filter(|(process, _)| !slow_hosts.ranks.contains(process.rank));
    let (most, usual) = (healthy().map(|(_, work)| work).fold(0.0, f64::max), mean(healthy().map(|(_, work)| work)));
    let efficiency = diagnosis.efficiency;
    let in_turns = (efficiency.transfer - efficiency.mpi.communication) * evidence.window_ns();
    let unexplained = (1.0 - explained / (most - usual + in_turns).max(1.0)).max(0.0);
    let (imbalance, in_turns) = ((most - usual) * unexplained, in_turns * unexplained);

    let late_senders = diagnosis.waits.of(WaitKind::LateSender) as f64;
    let one_way = evidence.graph.waits().filter(|(_, _, call)| is_late_sender(call) && !call.is_exchange);
    let mut caused = vec![0.0; evidence.usage.len()];
    let mut one_way_total = 0.0;
    for (_, _, call) in one_way {
        one_way_total += call.wait().0 as f64;
        caused[evidence.trace.row(call.cause).process as usize] += call.wait().0 as f64;
    }
    let suffered = diagnosis.waits_by_rank.iter().map(|waits| waits.of(WaitKind::LateSender) as f64);
    let returned: f64 = suffered.zip(&caused).map(|(suffered, &caused)| suffered.min(caused)).sum();
    let senders_lead = one_way_total > 0.0
        && one_way_total >= LEADING_SHARE * diagnosis.waits.in_mpi() as f64
        && evidence.blame.chained_late_senders.max(returned) < CHAINED_SHARE * late_senders;

    let mut findings = Vec::new();
    if senders_lead {
        findings.extend(late_sender(evidence, imbalance + in_turns));
    }
    if evidence.matters(imbalance) {
        let heavy =
            healthy().filter(|&(_, work)| work > (most + usual) / 2.0).map(|(process, _)| process.rank).collect();
        findings.push(load_imbalance(evidence, imbalance, heavy, most, usual, slow_hosts));
    }
    if !senders_lead {
        findings.extend(evidence.matters(in_turns).then(|| serialisation(evidence, in_turns)));
        findings.extend(late_sender(evidence, (late_senders / ranks).min(imbalance.max(in_turns))));
    }
    findings
}

/// The region in which `ranks` caused the most waiting, as a clause.
fn blamed_region(evidence: &Evidence, ranks: &RankList) -> String {
    let mut by_region: FxHashMap<RegionId, u128> = FxHashMap::default();
    for cause in evidence.diagnosis.causes.iter().filter(|cause| ranks.contains(cause.rank)) {
        *by_region.entry(cause.region).or_default() += cause.time_ns;
    }
    let worst = by_region
        .into_iter()
        .max_by_key(|&(region, time)| (time, region))
        .filter(|&(region, _)| region != states::APPLICATION);
    worst.map(|(region, _)| format!(", mostly in {}", evidence.region_name(region))).unwrap_or_default()
}

/// The MPI call with the most waiting of the kinds that `counts`.
fn waiting_place(evidence: &Evidence, counts: impl Fn(WaitKind) -> bool) -> Option<String> {
    let waited = |waits: &crate::Waits| {
        WaitKind::ALL.into_iter().filter(|&kind| counts(kind)).map(|kind| waits.of(kind)).sum::<u128>()
    };
    let worst = evidence
        .diagnosis
        .waits_by_region
        .iter()
        .max_by_key(|(_, waits)| waited(waits))
        .filter(|(_, waits)| waited(waits) > 0)?;
    Some(evidence.call_name(worst.0))
}

fn load_imbalance(
    evidence: &Evidence,
    cost: f64,
    heavy: RankList,
    most: f64,
    usual: f64,
    slow_hosts: &SlowHosts,
) -> Finding {
    let mut message = format!(
        "{} for up to {} against a mean of {}{}.",
        ranks_doing(&heavy, "compute"),
        time(most),
        time(usual),
        blamed_region(evidence, &heavy)
    );
    message.extend(waiting_place(evidence, WaitKind::is_mpi).map(|place| format!(" The others wait in {place}.")));
    message.extend(slow_hosts.remark.as_ref().map(|remark| format!(" {remark}")));
    let range = evidence.range_of_longest(|row, call| {
        call.kind.is_some_and(WaitKind::is_mpi) && heavy.contains(evidence.rank_of(call.cause)) && row != call.cause
    });
    let advice =
        "Divide the work more evenly: look at how the domain is split, and weight it by cost rather than by size.";
    evidence.finding(FindingKind::LoadImbalance, cost, heavy, range, message, advice)
}

fn most_blamed(evidence: &Evidence) -> RankList {
    let mut caused = vec![0.0; evidence.usage.len()];
    evidence.blame.causes.iter().for_each(|(&(row, _), time)| caused[evidence.trace.row(row).process as usize] += time);
    evidence.leading_ranks(caused.into_iter())
}

fn serialisation(evidence: &Evidence, cost: f64) -> Finding {
    let message = format!(
        "ranks take turns: even on a perfect network the run would last {} longer than its busiest rank computes{}.",
        time(cost),
        waiting_place(evidence, WaitKind::is_mpi).map(|place| format!(". They wait in {place}")).unwrap_or_default()
    );
    let advice = "Break the chain: post all receives and sends before waiting for any, pipeline in smaller pieces, or drop \
                  synchronisation between steps whose heaviest rank differs.";
    let range = evidence.range_of_longest(|_, call| call.kind.is_some_and(WaitKind::is_mpi));
    evidence.finding(FindingKind::Serialisation, cost, most_blamed(evidence), range, message, advice)
}

fn late_sender(evidence: &Evidence, cost: f64) -> Option<Finding> {
    let waited = evidence.diagnosis.waits.of(WaitKind::LateSender) as f64 / evidence.usage.len() as f64;
    if !evidence.matters(cost) {
        return None;
    }
    let mut caused = vec![0.0; evidence.usage.len()];
    for (_, _, call) in evidence.graph.waits().filter(|(_, _, call)| is_late_sender(call)) {
        caused[evidence.trace.row(call.cause).process as usize] += call.wait().0 as f64;
    }
    let senders = evidence.leading_ranks(caused.into_iter());
    let message = format!(
        "{} late: on average a rank spends {} of the run in {} before its message is even sent.",
        ranks_doing(&senders, "send"),
        evidence.share(waited),
        waiting_place(evidence, |kind| kind == WaitKind::LateSender)?
    );
    let advice = "Send as soon as the data is ready, or receive with MPI_Irecv and do other work before waiting.";
    let range = evidence.range_of_longest(|_, call| is_late_sender(call));
    Some(evidence.finding(FindingKind::LateSender, cost, senders, range, message, advice))
}
