//! Time that OpenMP threads lose: outside parallel regions, at barriers and at locks.

use rankline_trace_format::{RegionId, TimeRange};

use super::{Details, Evidence, Finding};
use crate::catalog::Process;
use crate::diagnosis::efficiency::mean;
use crate::diagnosis::values::WaitKind;

pub(super) fn find(evidence: &Evidence) -> Vec<Finding> {
    let findings = [
        serial(evidence),
        waiting(evidence, WaitKind::OpenMpBarrier, |region| Details::OpenMpBarrier { region }),
        waiting(evidence, WaitKind::Lock, |region| Details::LockContention { region }),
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
    let details = Details::OpenMpSerial { serial_ns: evidence.mean_over_ranks(|usage| usage.serial_time.0 as f64) };
    let range = evidence.range_of_longest(|call| call.kind.is_none());
    Some(evidence.finding(details, cost, evidence.leading_ranks(savings()), range))
}

fn waiting(evidence: &Evidence, wait: WaitKind, details: fn(RegionId) -> Details) -> Option<Finding> {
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
    let range: TimeRange = evidence.range_of_longest(|call| call.kind == Some(wait));
    Some(evidence.finding(details(region), cost, evidence.leading_ranks(per_thread()), range))
}
