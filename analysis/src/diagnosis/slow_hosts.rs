//! Hosts that are slow against their peers at the same work.

use rankline_trace_format::Nanos;
use serde::{Deserialize, Serialize};

use super::account::Use;
use super::experiments::SMALLEST_SHARE;
use super::totals::Totals;
use crate::catalog::Catalog;
use crate::clocks::median;
use crate::query::CoreWork;

/// A rank is slow when it computes this many times as long as the usual host's ranks.
const SLOW_FACTOR: f64 = 1.2;
/// Work that varies by rank pays no heed to where hosts begin and end. This many slow ranks may lie outside.
const MOST_STRAY_SHARE: f64 = 0.1;

/// What the counters say: each figure on the slow hosts, and on the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowerCores {
    pub ipc: Option<(f64, f64)>,
    pub gigahertz: Option<(f64, f64)>,
    pub instructions_per_nanosecond: (f64, f64),
}

/// Why ranks that fill whole hosts are not put down to slow hosts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HostVerdict {
    EquallyFastCores,
    MoreMessages,
    OneRankEach,
}

#[derive(Default)]
pub(super) struct SlowHosts {
    /// All hosts that are slow as a whole, at fault or not.
    pub suspects: Vec<String>,
    /// When hosts were suspected and are not at fault, why.
    pub verdict: Option<HostVerdict>,
    /// Those on the hosts that are at fault, sorted. The rest is about them.
    pub processes: Vec<u32>,
    /// The median work of those, and of the usual host's.
    pub slow_ns: f64,
    pub usual_ns: f64,
    /// By how much the slowest outlasts all others.
    pub excess: Nanos,
    pub cores: Option<SlowerCores>,
}

/// A process's position, and its work as it would be had all of the window been recorded.
type Work = (u32, f64);

impl SlowHosts {
    pub fn find(catalog: &Catalog, totals: &Totals) -> Self {
        let window = totals.window.duration().0 as f64;
        let host = |work: &Work| catalog.processes[work.0 as usize].host;
        let work = |((process, time), position): ((&crate::Process, &super::thread_times::ProcessTime), u32)| {
            let own =
                time.outside_mpi - totals.threads[process.rows.start as usize].time.of(&[Use::NoCoreWorking, Use::Io]);
            (time.known.0 > 0).then(|| (position, own.0 as f64 * window / time.known.0 as f64))
        };
        let mut work: Vec<Work> = catalog.processes.iter().zip(&totals.processes).zip(0..).filter_map(work).collect();
        work.sort_by_key(host);
        let hosts: Vec<&[Work]> = work.chunk_by(|a, b| host(a) == host(b)).collect();
        let typical = |ranks: &[Work]| median(ranks.iter().map(|rank| rank.1)).unwrap_or(0.0);
        let mut by_speed: Vec<f64> = hosts.iter().map(|ranks| typical(ranks)).collect();
        by_speed.sort_by(f64::total_cmp);
        // Of two hosts, the quicker is taken to be the usual one.
        let usual_ns = by_speed.get(by_speed.len().saturating_sub(1) / 2).copied().unwrap_or(0.0);
        let is_slow = |rank: &&Work| rank.1 > SLOW_FACTOR * usual_ns;
        let (slow, healthy): (Vec<&[_]>, Vec<&[_]>) =
            hosts.iter().partition(|ranks| ranks.iter().all(|rank| is_slow(&rank)));
        let suspects = slow.iter().map(|ranks| catalog.tables.hosts[host(&ranks[0]) as usize].clone()).collect();
        let has_one_rank_each = slow.iter().all(|ranks| ranks.len() == 1);
        let (slow, healthy): (Vec<Work>, Vec<Work>) = (slow.concat(), healthy.concat());
        let longest = |ranks: &[Work]| ranks.iter().map(|rank| rank.1).fold(0.0, f64::max);
        let excess = longest(&slow) - longest(&healthy);
        let strays = healthy.iter().filter(is_slow).count() as f64;
        if slow.is_empty() || excess < SMALLEST_SHARE * window || strays > MOST_STRAY_SHARE * slow.len() as f64 {
            return Self::default();
        }

        let (slow_ns, usage) = (typical(&slow), |rank: &Work| &totals.usage[rank.0 as usize]);
        let exceeds = |of: &dyn Fn(&Work) -> f64| {
            let [slow, healthy] = [&slow, &healthy].map(|ranks| median(ranks.iter().map(of)).unwrap_or(0.0));
            // A domain's surface, and so its halo, grows more slowly than its volume.
            slow > healthy * (slow_ns / usual_ns.max(1.0)).cbrt()
        };
        let counted: [CoreWork; 2] = [&slow, &healthy]
            .map(|ranks| ranks.iter().filter_map(|rank| Some(usage(rank).code.as_ref()?.computing)).sum());
        let cores = slower_cores(counted);
        let verdict = match cores {
            Some(_) => None,
            None if counted.iter().all(|cores| cores.instructions_per_nanosecond().is_some()) => {
                Some(HostVerdict::EquallyFastCores)
            }
            None if exceeds(&|rank| usage(rank).sent.bytes as f64)
                || exceeds(&|rank| usage(rank).sent.count as f64) =>
            {
                Some(HostVerdict::MoreMessages)
            }
            None => has_one_rank_each.then_some(HostVerdict::OneRankEach),
        };
        if verdict.is_some() {
            return Self { suspects, verdict, ..Self::default() };
        }
        let mut processes: Vec<u32> = slow.iter().map(|rank| rank.0).collect();
        processes.sort_unstable();
        Self { suspects, verdict, processes, slow_ns, usual_ns, excess: Nanos(excess as u64), cores }
    }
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
