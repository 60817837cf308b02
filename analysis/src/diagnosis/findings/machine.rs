//! Time lost to the cores, the hosts and the tracer.

use rankline_trace_format::RankList;

use super::evidence::time;
use super::{Details, Evidence, Finding};
use crate::catalog::{Process, RowId};
use crate::diagnosis::account::Use;
use crate::diagnosis::efficiency::mean;

/// The threads that are confined to some cores of a host.
struct Crowd {
    cores: RankList,
    threads: u64,
    /// Those of them that made no recorded call.
    unrecorded: u64,
}

fn cores_of(evidence: &Evidence, process: &Process) -> RankList {
    evidence.trace.tables().bindings[process.binding as usize].parse().unwrap_or_default()
}

fn union(one: &RankList, other: &RankList) -> RankList {
    RankList::from_ranges(one.ranges().iter().chain(other.ranges()).cloned())
}

impl Crowd {
    /// Too many threads for the cores of `one`, or for those of all who share a core with it.
    fn around(evidence: &Evidence, one: &Process) -> Option<Self> {
        let own = cores_of(evidence, one);
        let neighbours = evidence.trace.processes().iter().filter(|process| process.host == one.host);
        let overlapping = (neighbours.map(|process| cores_of(evidence, process)))
            .filter(|cores| union(cores, &own).len() < cores.len() + own.len());
        let shared = overlapping.fold(RankList::default(), |all, cores| union(&all, &cores));
        let mut crowds = [own, shared].into_iter().map(|cores| Self::on(evidence, one.host, cores));
        crowds.find(|crowd| crowd.threads > crowd.cores.len())
    }

    fn on(evidence: &Evidence, host: u32, cores: RankList) -> Self {
        let is_confined = |own: RankList| !own.is_empty() && union(&own, &cores) == cores;
        let processes = (evidence.trace.processes().iter())
            .filter(|process| process.host == host && is_confined(cores_of(evidence, process)));
        let unrecorded = processes.clone().map(|process| u64::from(process.unrecorded_threads)).sum();
        let rows = processes.flat_map(|process| process.row_ids());
        // A thread that is hardly ever awake takes no core from another.
        let competes = |row: &RowId| {
            let account = evidence.diagnosis.account_of(row.0..row.0 + 1);
            let awake = account.total() - account.of(&[Use::Absent, Use::Asleep]);
            evidence.diagnosis.threads[row.index()].counts && 10 * awake >= evidence.diagnosis.recorded.0.into()
        };
        let threads = rows.filter(competes).count() as u64 + unrecorded;
        Self { threads, unrecorded, cores }
    }
}

pub(super) fn oversubscription(evidence: &Evidence) -> Option<Finding> {
    const USES: [Use; 2] = [Use::NoCore, Use::NoCoreWorking];
    let trace = evidence.trace;
    let worst =
        trace.processes().iter().max_by(|a, b| evidence.time_in(a, &USES).total_cmp(&evidence.time_in(b, &USES)))?;
    let crowd = Crowd::around(evidence, worst);
    let account = evidence.diagnosis.account_of(worst.rows.clone());
    let details = Details::Oversubscription {
        host: trace.tables().hosts[worst.host as usize].clone(),
        unrecorded: crowd.as_ref().map_or(0, |crowd| crowd.unrecorded),
        crowd: crowd.map(|crowd| (crowd.threads, crowd.cores)),
        share: account.of(&USES) as f64 / (account.total() - account.of(&[Use::Unrecorded])).max(1) as f64,
    };
    Some(evidence.finding_about(details, &USES))
}

pub(super) fn slow_host(evidence: &Evidence) -> Finding {
    let hosts = evidence.slow_hosts;
    let ranks: RankList =
        hosts.processes.iter().map(|&process| evidence.trace.processes()[process as usize].rank).collect();
    let range = evidence.range_of_longest(|call| call.kind.is_some() && ranks.contains(evidence.rank_of(call.cause)));
    evidence.finding(
        Details::SlowHost { slow_ns: hosts.slow_ns, usual_ns: hosts.usual_ns, cores: hosts.cores },
        ranks,
        range,
    )
}

pub(super) fn tracer_overhead(evidence: &Evidence) -> Finding {
    let ranks = || evidence.trace.processes().iter().zip(&evidence.totals.usage);
    let costs = || ranks().filter_map(|(process, _)| Some(process.event_cost_ps? as f64 / 1e3));
    let stalled = |process| evidence.time_in(process, &[Use::Tracer]);
    let details = Details::TracerOverhead {
        events_per_thread: mean(ranks().map(|(process, usage)| usage.events as f64 / process.rows.len() as f64)) as u64,
        event_cost_ns: costs().next().map(|_| mean(costs())),
        stalled: time(mean(ranks().map(|(process, _)| stalled(process) / process.rows.len() as f64))),
    };
    let overheads = ranks().map(|(process, usage)| {
        stalled(process) + usage.events as f64 * process.event_cost_ps.unwrap_or(0) as f64 / 1e3
    });
    evidence.finding(details, evidence.leading_ranks(overheads), evidence.diagnosis.window)
}
