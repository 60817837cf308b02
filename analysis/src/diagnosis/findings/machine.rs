//! Time lost to the cores, the file system and the tracer.

use std::ops::RangeInclusive;

use rankline_trace_format::{Paradigm, RankList, Role};

use super::{Details, Evidence, Finding, time};
use crate::catalog::Process;
use crate::diagnosis::efficiency::mean;
use crate::query;
use crate::trace::Trace;

/// About what the tracer's benchmark shows for recording one event.
const EVENT_COST_NS: f64 = 15.0;

/// The processes that may run on the cores of one.
struct Crowd<'a> {
    cores: RankList,
    processes: Vec<&'a Process>,
    threads: u64,
}

impl<'a> Crowd<'a> {
    fn around(trace: &'a Trace, one: &Process) -> Self {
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
        let processes: Vec<_> = trace
            .processes()
            .iter()
            .filter(|process| process.host == one.host && overlaps(cores_of(process)))
            .collect();
        let rows = processes.iter().flat_map(|process| process.row_ids());
        Self { threads: rows.filter(|&row| trace.row(row).is_on_a_core()).count() as u64, cores, processes }
    }

    fn lacks_cores(&self) -> bool {
        self.threads > self.cores.len()
    }
}

pub(super) fn oversubscription(evidence: &Evidence) -> Option<Finding> {
    let trace = evidence.trace;
    let waited = |process: &Process| {
        let lifetime =
            trace.source().time_of(process, process.last_tick) - trace.source().time_of(process, process.first_tick);
        process.core_wait.unwrap_or_default() - (lifetime - evidence.diagnosis.window.duration())
    };
    // Waiting for a core while spinning in MPI or at a barrier may harm nobody, so only the rest is sure to.
    let while_working = |process: &Process| {
        let time = evidence.main_thread(process);
        waited(process) - time.mpi - time.openmp
    };
    // But what every rank of a crowd has waited, the one that the others need has waited too.
    let most_delayed = trace.processes().iter().max_by_key(|process| waited(process))?;
    let crowd = Crowd::around(trace, most_delayed);
    let by_all = crowd.processes.iter().map(|process| waited(process)).min().filter(|_| crowd.lacks_cores());
    let harm = |process: &Process| {
        let is_in_crowd = process.host == most_delayed.host && crowd.processes.iter().any(|of| of.rank == process.rank);
        while_working(process).max(by_all.filter(|_| is_in_crowd).unwrap_or_default()).0 as f64
    };
    let worst = trace.processes().iter().max_by(|a, b| harm(a).total_cmp(&harm(b)))?;
    if !evidence.matters(harm(worst)) {
        return None;
    }
    let ranks = evidence.leading_ranks(trace.processes().iter().map(harm));
    let crowd = Some(Crowd::around(trace, worst)).filter(Crowd::lacks_cores).map(|crowd| (crowd.threads, crowd.cores));
    let details = Details::Oversubscription { host: trace.tables().hosts[worst.host as usize].clone(), crowd };
    Some(evidence.finding(details, harm(worst), ranks, evidence.diagnosis.window))
}

pub(super) fn slow_io(evidence: &Evidence) -> Option<Finding> {
    const SMALL_ACCESS_BYTES: u64 = 256 << 10;
    let (tables, diagnosis) = (evidence.trace.tables(), evidence.diagnosis);
    let is_io = |region| {
        matches!(
            (tables.region(region).paradigm, tables.region(region).role),
            (Paradigm::Io, _) | (Paradigm::Mpi, Role::FileIo)
        )
    };
    // When one rank writes for all, its time is the run's.
    let on_path = diagnosis
        .critical_regions
        .iter()
        .filter(|critical| is_io(critical.region))
        .map(|critical| critical.on_path.0 as f64);
    let cost =
        on_path.sum::<f64>().max(evidence.mean_over_ranks(|usage| usage.io_time.0 as f64)).min(evidence.window_ns());
    if !evidence.matters(cost) {
        return None;
    }
    let io = diagnosis.io;
    let (accesses, bytes) = (io.read.count + io.written.count, io.read.bytes.saturating_add(io.written.bytes));
    let details = Details::SlowIo {
        call: diagnosis.mpi_calls.iter().map(|call| call.region).find(|&region| is_io(region)),
        bytes_per_second: (bytes as f64 / cost * 1e9) as u128,
        has_small_accesses: bytes.checked_div(accesses).is_some_and(|size| size < SMALL_ACCESS_BYTES),
    };
    let ranks = evidence.leading_ranks(evidence.usage.iter().map(|usage| usage.io_time.0 as f64));
    Some(evidence.finding(details, cost, ranks, diagnosis.window))
}

pub(super) fn tracer_overhead(evidence: &Evidence) -> Option<Finding> {
    let trace = evidence.trace;
    let per_event = if query::info(trace).is_imported { 0.0 } else { EVENT_COST_NS };
    let ranks = || trace.processes().iter().zip(evidence.usage);
    let events = |(process, usage): (&Process, &crate::diagnosis::reader::Usage)| {
        usage.events as f64 / process.rows.len() as f64
    };
    let overheads = || ranks().map(|rank| evidence.main_thread(rank.0).tracer.0 as f64 + events(rank) * per_event);
    let cost = mean(overheads());
    if !evidence.matters(cost) {
        return None;
    }
    let details = Details::TracerOverhead {
        events_per_thread: mean(ranks().map(events)) as u64,
        stalled: time(mean(ranks().map(|rank| evidence.main_thread(rank.0).tracer.0 as f64))),
    };
    Some(evidence.finding(details, cost, evidence.leading_ranks(overheads()), evidence.diagnosis.window))
}
