//! Time that OpenMP threads lose: outside parallel regions, at barriers and at locks.

use super::{Evidence, Finding, FindingKind};
use crate::catalog::Process;
use crate::diagnosis::efficiency::mean;
use crate::diagnosis::values::WaitKind;
use crate::time::TimeRange;

pub(super) fn find(evidence: &Evidence) -> Vec<Finding> {
    let barrier =
        "Even out the iterations: try schedule(dynamic) or schedule(guided), and nowait where no barrier is needed.";
    let lock =
        "Shorten the protected code, or replace it with a reduction, atomics or data that is private to each thread.";
    let findings = [
        serial(evidence),
        waiting(
            evidence,
            FindingKind::OpenMpBarrier,
            WaitKind::OpenMpBarrier,
            "for the slowest of their team",
            barrier,
        ),
        waiting(evidence, FindingKind::LockContention, WaitKind::Lock, "for a lock that another holds", lock),
    ];
    findings.into_iter().flatten().collect()
}

/// The main thread and its OpenMP workers.
fn team_size(evidence: &Evidence, process: &Process) -> f64 {
    let is_worker =
        |&row: &crate::RowId| evidence.trace.row(row).kind == rankline_trace_format::ThreadKind::OpenMpWorker;
    1.0 + process.row_ids().skip(1).filter(is_worker).count() as f64
}

fn serial(evidence: &Evidence) -> Option<Finding> {
    let ranks = || evidence.trace.processes().iter().zip(evidence.usage);
    let savings =
        || ranks().map(|(process, usage)| usage.serial_time.0 as f64 * (1.0 - 1.0 / team_size(evidence, process)));
    let cost = mean(savings());
    if !evidence.matters(cost) {
        return None;
    }
    let message = format!(
        "for {} of the run the main thread computes outside every parallel region, and its workers are idle.",
        evidence.share(evidence.mean_over_ranks(|usage| usage.serial_time.0 as f64))
    );
    let advice = "Put the serial stretches into parallel regions, or run with fewer threads and more ranks.";
    let range = evidence.range_of_longest(|call| call.kind.is_none());
    Some(evidence.finding(FindingKind::OpenMpSerial, cost, evidence.leading_ranks(savings()), range, message, advice))
}

fn waiting(evidence: &Evidence, kind: FindingKind, wait: WaitKind, reason: &str, advice: &str) -> Option<Finding> {
    let diagnosis = evidence.diagnosis;
    let threads = |process: &Process| {
        process.row_ids().filter(|&row| evidence.trace.row(row).is_on_a_core()).count().max(1) as f64
    };
    let per_thread = || {
        evidence
            .trace
            .processes()
            .iter()
            .zip(&diagnosis.waits_by_rank)
            .map(|(process, waits)| waits.of(wait) as f64 / threads(process))
    };
    let cost = mean(per_thread());
    let &(region, _) =
        diagnosis.waits_by_region.iter().max_by_key(|(_, waits)| waits.of(wait)).filter(|_| evidence.matters(cost))?;
    let message = format!(
        "threads spend {} of the run waiting {reason}, most of it in {}.",
        evidence.share(cost),
        evidence.region_name(region)
    );
    let range: TimeRange = evidence.range_of_longest(|call| call.kind == Some(wait));
    Some(evidence.finding(kind, cost, evidence.leading_ranks(per_thread()), range, message, advice))
}
