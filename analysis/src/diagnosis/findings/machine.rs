//! Time lost to the cores, the hosts and the tracer.

use std::ops::RangeInclusive;

use rankline_trace_format::RankList;

use super::evidence::time;
use super::{Details, Evidence, Finding};
use crate::catalog::{Process, RowId};
use crate::diagnosis::account::Use;
use crate::diagnosis::efficiency::mean;

/// The threads that may run on the cores of one process.
struct Crowd {
    cores: RankList,
    threads: u64,
    /// Those of them that made no recorded call.
    unrecorded: u64,
}

impl Crowd {
    fn around(evidence: &Evidence, one: &Process) -> Self {
        let trace = evidence.trace;
        let cores_of = |process: &Process| {
            trace.tables().bindings[process.binding as usize].parse::<RankList>().unwrap_or_default()
        };
        let cores = cores_of(one);
        let overlaps = |other: RankList| {
            let meets = |own: &RangeInclusive<u32>| {
                cores.ranges().iter().any(|range| own.start() <= range.end() && range.start() <= own.end())
            };
            other.ranges().iter().any(meets)
        };
        let processes =
            trace.processes().iter().filter(|process| process.host == one.host && overlaps(cores_of(process)));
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
    let Crowd { threads, unrecorded, cores } = Crowd::around(evidence, worst);
    let account = evidence.diagnosis.account_of(worst.rows.clone());
    let details = Details::Oversubscription {
        host: trace.tables().hosts[worst.host as usize].clone(),
        crowd: (threads > cores.len() && !cores.is_empty()).then_some((threads, cores)),
        unrecorded,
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
