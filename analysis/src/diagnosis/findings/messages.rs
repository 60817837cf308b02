//! Ways of passing messages that cost more than they need to.

use rankline_trace_format::{RegionId, Role};

use super::{Details, Evidence, Finding, time};
use crate::diagnosis::reader::{SMALL_MESSAGE_BYTES, Usage};
use crate::diagnosis::values::WaitKind;

/// Fewer are no habit, however long they take.
const FEWEST_PER_RANK: f64 = 100.0;
/// A small message that costs more than this is slow for some other reason.
const LONGEST_SMALL_MESSAGE_NS: f64 = 100_000.0;

/// The calls and the time of a rank's MPI functions with one of `roles`.
fn spent(evidence: &Evidence, usage: &Usage, roles: &[Role]) -> (f64, f64) {
    let calls = usage.mpi_calls.iter().filter(|call| roles.contains(&evidence.trace.tables().region(call.region).role));
    calls.fold((0.0, 0.0), |(calls, time), call| (calls + call.calls as f64, time + call.time.0 as f64))
}

fn longest_call(evidence: &Evidence, roles: &[Role]) -> Option<RegionId> {
    let call = evidence
        .diagnosis
        .mpi_calls
        .iter()
        .find(|call| roles.contains(&evidence.trace.tables().region(call.region).role))?;
    Some(call.region)
}

pub(super) fn polling(evidence: &Evidence) -> Option<Finding> {
    let polled = |usage: &Usage| spent(evidence, usage, &[Role::Poll]);
    let (calls, cost) =
        (evidence.mean_over_ranks(|usage| polled(usage).0), evidence.mean_over_ranks(|usage| polled(usage).1));
    if calls < FEWEST_PER_RANK || !evidence.matters(cost) {
        return None;
    }
    let ranks = evidence.leading_ranks(evidence.usage.iter().map(|usage| polled(usage).1));
    let details = Details::Polling { call: longest_call(evidence, &[Role::Poll])?, calls_per_rank: calls as u64 };
    Some(evidence.finding(details, cost, ranks, evidence.diagnosis.window))
}

pub(super) fn small_messages(evidence: &Evidence) -> Option<Finding> {
    const ROLES: [Role; 2] = [Role::PointToPoint, Role::Wait];
    let (all, small) = (
        evidence.mean_over_ranks(|usage| usage.sent.count as f64),
        evidence.mean_over_ranks(|usage| usage.small_sends as f64),
    );
    let in_calls = evidence.mean_over_ranks(|usage| spent(evidence, usage, &ROLES).1);
    // Waiting for a partner who is busy with its own small messages is part of their cost. Waiting for its work is not.
    let is_mpi = |region| evidence.trace.tables().region(region).paradigm == rankline_trace_format::Paradigm::Mpi;
    let blamed_on = |mpi: bool| {
        evidence
            .blame
            .causes
            .iter()
            .filter(|((_, region), _)| is_mpi(*region) == mpi)
            .map(|&(_, time)| time as f64)
            .sum::<f64>()
    };
    let waits = [WaitKind::LateSender, WaitKind::LateReceiver]
        .map(|kind| evidence.diagnosis.waits.of(kind) as f64 / evidence.usage.len() as f64);
    let cost = in_calls - (waits[0] + waits[1]) * blamed_on(false) / (blamed_on(false) + blamed_on(true)).max(1.0);
    // A message costs about as much as sending this many more bytes.
    const BYTES_PER_MESSAGE: f64 = 8192.0;
    let bytes = evidence.mean_over_ranks(|usage| usage.sent.bytes as f64);
    let cost = cost * small * BYTES_PER_MESSAGE / (all * BYTES_PER_MESSAGE + bytes).max(1.0);
    if small < FEWEST_PER_RANK || cost / small > LONGEST_SMALL_MESSAGE_NS || !evidence.matters(cost) {
        return None;
    }
    let ranks = evidence.leading_ranks(evidence.usage.iter().map(|usage| usage.small_sends as f64));
    let details = Details::SmallMessages {
        call: longest_call(evidence, &ROLES)?,
        per_rank: small as u64,
        largest_bytes: SMALL_MESSAGE_BYTES,
        interval: time(evidence.window_ns() / small),
    };
    Some(evidence.finding(details, cost, ranks, evidence.diagnosis.window))
}
