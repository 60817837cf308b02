//! Hosts that are slow against their peers at the same work.

use rankline_trace_format::RankList;

use super::{Details, Evidence, Finding, HostVerdict, SlowerCores};
use crate::catalog::Process;
use crate::clocks::median;
use crate::query::CoreWork;

/// A rank is slow when it computes this many times as long as the usual host's ranks.
const SLOW_FACTOR: f64 = 1.2;
/// Work that varies by rank pays no heed to where hosts begin and end. This many slow ranks may lie outside.
const MOST_STRAY_SHARE: f64 = 0.1;

#[derive(Default)]
pub(super) struct SlowHosts {
    pub finding: Option<Finding>,
    /// The ranks of the hosts that it names.
    pub ranks: RankList,
    /// All hosts that are slow as a whole, named or not.
    pub suspects: Vec<String>,
    /// When hosts were suspected and not named, why.
    pub verdict: Option<HostVerdict>,
}

pub(super) fn find(evidence: &Evidence) -> SlowHosts {
    let (trace, mut work) = (evidence.trace, evidence.work().collect::<Vec<_>>());
    work.sort_by_key(|(process, _)| process.host);
    let hosts: Vec<&[(&Process, f64)]> = work.chunk_by(|a, b| a.0.host == b.0.host).collect();
    let typical = |ranks: &[(&Process, f64)]| median(ranks.iter().map(|rank| rank.1)).unwrap_or(0.0);
    let mut by_speed: Vec<f64> = hosts.iter().map(|ranks| typical(ranks)).collect();
    by_speed.sort_by(f64::total_cmp);
    // Of two hosts, the quicker is taken to be the usual one.
    let usual = by_speed.get(by_speed.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
    let is_slow = |rank: &&(&Process, f64)| rank.1 > SLOW_FACTOR * usual;
    let (slow, healthy): (Vec<&[_]>, Vec<&[_]>) =
        hosts.iter().partition(|ranks| ranks.iter().all(|rank| is_slow(&rank)));
    let suspects: Vec<String> =
        slow.iter().map(|ranks| trace.tables().hosts[ranks[0].0.host as usize].clone()).collect();
    let (slow, healthy): (Vec<(&Process, f64)>, Vec<_>) = (slow.concat(), healthy.concat());
    let longest = |ranks: &[(&Process, f64)]| ranks.iter().map(|rank| rank.1).fold(0.0, f64::max);
    let cost = longest(&slow) - longest(&healthy);
    if slow.is_empty()
        || !evidence.matters(cost)
        || healthy.iter().filter(is_slow).count() as f64 > MOST_STRAY_SHARE * slow.len() as f64
    {
        return SlowHosts::default();
    }

    let factor = typical(&slow) / usual.max(1.0);
    let position = |process: &Process| trace.row(crate::RowId(process.rows.start)).process;
    let usage = |process: &Process| &evidence.usage[position(process) as usize];
    let exceeds = |of: &dyn Fn(&Process) -> f64| {
        let [slow, healthy] = [&slow, &healthy].map(|ranks| median(ranks.iter().map(|rank| of(rank.0))).unwrap_or(0.0));
        // A domain's surface, and so its halo, grows more slowly than its volume.
        slow > healthy * factor.cbrt()
    };
    let cleared = |verdict| SlowHosts { verdict: Some(verdict), suspects: suspects.clone(), ..SlowHosts::default() };
    let cores = [&slow, &healthy].map(|ranks| {
        ranks.iter().filter_map(|rank| evidence.diagnosis.counters.computing.get(&position(rank.0))).copied().sum()
    });
    let proof = slower_cores(cores);
    if proof.is_none() && cores.iter().all(|cores| cores.instructions_per_nanosecond().is_some()) {
        return cleared(HostVerdict::EquallyFastCores);
    }
    let sends_more =
        exceeds(&|process| usage(process).sent.bytes as f64) || exceeds(&|process| usage(process).sent.count as f64);
    if proof.is_none() && sends_more {
        return cleared(HostVerdict::MoreMessages);
    }
    if proof.is_none() && slow.chunk_by(|a, b| a.0.host == b.0.host).all(|ranks| ranks.len() == 1) {
        return cleared(HostVerdict::OneRankEach);
    }

    let ranks: RankList = slow.iter().map(|rank| rank.0.rank).collect();
    let range = evidence.range_of_longest(|call| call.kind.is_some() && ranks.contains(evidence.rank_of(call.cause)));
    let details = Details::SlowHost { slow_ns: typical(&slow), usual_ns: usual, cores: proof };
    SlowHosts { finding: Some(evidence.finding(details, cost, ranks.clone(), range)), ranks, suspects, verdict: None }
}

/// What the counters say, if they say that the suspects' cores are slower than the others'.
fn slower_cores([slow, healthy]: [CoreWork; 2]) -> Option<SlowerCores> {
    let both = |of: fn(&CoreWork) -> Option<f64>| of(&slow).zip(of(&healthy));
    let (slow_rate, usual_rate) = both(CoreWork::instructions_per_nanosecond).or(both(CoreWork::gigahertz))?;
    (usual_rate > SLOW_FACTOR * slow_rate).then(|| SlowerCores {
        ipc: both(CoreWork::ipc),
        gigahertz: both(CoreWork::gigahertz),
        instructions_per_nanosecond: (slow_rate, usual_rate),
    })
}
