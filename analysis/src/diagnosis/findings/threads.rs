//! Time that OpenMP threads lose: outside parallel regions, in the runtime, at barriers and at locks.

use rankline_trace_format::{Nanos, Paradigm, RegionId, Role};

use super::{Details, Evidence, Finding};
use crate::diagnosis::account::Use;
use crate::diagnosis::experiments::SMALLEST_SHARE;
use crate::diagnosis::sampled::SampledRanks;
use crate::diagnosis::waits::WaitKind;
use crate::error::Result;
use crate::progress::Progress;
use crate::query::{self, RegionTotals};

pub(super) fn serial(evidence: &Evidence) -> Finding {
    let serial = || evidence.totals.processes.iter().map(|process| process.serial.0 as f64);
    let serial_ns = serial().fold(0.0, f64::max);
    let mut finding = evidence.finding_about(Details::OpenMpSerial { serial_ns, function: None }, &[Use::OpenMpIdle]);
    if serial().any(|serial| serial >= SMALLEST_SHARE * evidence.diagnosis.recorded.0 as f64) {
        let ranks = evidence.leading_ranks(serial());
        let function = SampledRanks::new(evidence.trace, evidence.totals)
            .most_uneven(&ranks, serial_ns)
            .filter(|_| ranks.len() < evidence.ranks());
        finding = evidence.finding(Details::OpenMpSerial { serial_ns, function }, ranks, finding.range);
    }
    Finding { range: evidence.range_of_longest(|call| call.kind.is_none()), ..finding }
}

pub(super) fn overhead(evidence: &Evidence) -> Result<Finding> {
    let (trace, diagnosis) = (evidence.trace, evidence.diagnosis);
    let mut profile = query::profile(trace, &trace.rows_of(None), diagnosis.window, &Progress::default())?;
    profile
        .retain(|totals| matches!(trace.tables().region(totals.region).paradigm, Paradigm::OpenMp | Paradigm::Pthread));
    let role = |totals: &RegionTotals| trace.tables().region(totals.region).role;
    let waited =
        |region| diagnosis.waits_by_region.iter().find(|entry| entry.0 == region).map_or(0, |entry| entry.1.total());
    let own = |totals: &&RegionTotals| totals.exclusive_ns.saturating_sub(waited(totals.region));
    let calls = || {
        profile
            .iter()
            .filter(|totals| matches!(role(totals), Role::Lock | Role::Critical | Role::Ordered | Role::TaskCreate))
    };
    let is_in_calls = 2 * calls().map(|totals| own(&totals)).sum::<u128>() > diagnosis.account().of(&[Use::OpenMp]);
    let teams =
        profile.iter().filter(|totals| matches!(role(totals), Role::Parallel | Role::Barrier | Role::ImplicitBarrier));
    // A parallel region is preferred to its own closing barrier.
    let worst = if is_in_calls {
        calls().max_by_key(own)
    } else {
        teams.max_by_key(|totals| (totals.calls, role(totals) == Role::Parallel))
    };
    let threads = diagnosis.threads.iter().filter(|thread| thread.counts).count().max(1) as u64;
    let visits = worst.map_or(0, |totals| totals.calls / threads);
    let details = Details::OpenMpOverhead {
        region: worst.map(|totals| totals.region),
        visits_per_thread: visits,
        interval: Nanos(diagnosis.recorded.0 / visits.max(1)),
    };
    Ok(evidence.finding_about(details, &[Use::OpenMp]))
}

pub(super) fn barriers(evidence: &Evidence) -> Option<Finding> {
    let (trace, times) = (evidence.trace, &evidence.totals.tally.region_times);
    let is_waiting = |region: &RegionId| {
        let region = trace.tables().region(*region);
        region.paradigm != Paradigm::Mpi
            && matches!(region.role, Role::Barrier | Role::ImplicitBarrier | Role::TaskWait)
    };
    let region =
        (0..times.len() as u32).map(RegionId).filter(is_waiting).max_by_key(|region| times[region.0 as usize])?;
    let range = evidence.range_of_longest(|call| call.kind == Some(WaitKind::OpenMpBarrier));
    Some(Finding { range, ..evidence.finding_about(Details::OpenMpBarrier { region }, &[Use::OpenMpWaiting]) })
}

pub(super) fn locks(evidence: &Evidence) -> Option<Finding> {
    let (call, kind) = evidence.waiting_place(WaitKind::is_for_lock)?;
    let ranks = evidence.leading_ranks(evidence.diagnosis.waits_by_rank.iter().map(|waits| waits.of(kind) as f64));
    Some(evidence.finding(
        Details::LockContention { call, kind },
        ranks,
        evidence.range_of_longest(|call| call.kind == Some(kind)),
    ))
}
