//! Ways of passing messages that cost more than they need to.

use rankline_trace_format::Role;

use super::{Evidence, Finding, FindingKind, ranks_doing, time};
use crate::diagnosis::reader::{SMALL_MESSAGE_BYTES, Usage};
use crate::diagnosis::values::WaitKind;
use crate::units::{Bytes, Count};

/// Fewer are no habit, however long they take.
const FEWEST_PER_RANK: f64 = 100.0;
/// A small message that costs more than this is slow for some other reason.
const LONGEST_SMALL_MESSAGE_NS: f64 = 100_000.0;

/// The calls and the time of a rank's MPI functions with one of `roles`.
fn spent(evidence: &Evidence, usage: &Usage, roles: &[Role]) -> (f64, f64) {
    let calls = usage.mpi_calls.iter().filter(|call| roles.contains(&evidence.trace.tables().region(call.region).role));
    calls.fold((0.0, 0.0), |(calls, time), call| (calls + call.calls as f64, time + call.time.0 as f64))
}

fn longest_call(evidence: &Evidence, roles: &[Role]) -> Option<String> {
    let call = evidence
        .diagnosis
        .mpi_calls
        .iter()
        .find(|call| roles.contains(&evidence.trace.tables().region(call.region).role))?;
    Some(evidence.call_name(call.region))
}

pub(super) fn polling(evidence: &Evidence) -> Option<Finding> {
    let polled = |usage: &Usage| spent(evidence, usage, &[Role::Poll]);
    let (calls, cost) =
        (evidence.mean_over_ranks(|usage| polled(usage).0), evidence.mean_over_ranks(|usage| polled(usage).1));
    if calls < FEWEST_PER_RANK || !evidence.matters(cost) {
        return None;
    }
    let ranks = evidence.leading_ranks(evidence.usage.iter().map(|usage| polled(usage).1));
    let message = format!(
        "{} in {}: on average a rank makes {} such calls and spends {} of the run in them.",
        ranks_doing(&ranks, "poll"),
        longest_call(evidence, &[Role::Poll])?,
        Count(calls as u64),
        evidence.share(cost)
    );
    let advice = "Do useful work between polls, or block in MPI_Wait. Then see which sender is late.";
    Some(evidence.finding(FindingKind::Polling, cost, ranks, evidence.diagnosis.window, message, advice))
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
    let message = format!(
        "on average a rank sends {} messages of {} or less, one every {}. They take about {} of the run, most of it in {}.",
        Count(small as u64),
        Bytes(SMALL_MESSAGE_BYTES.into()),
        time(evidence.window_ns() / small),
        evidence.share(cost),
        longest_call(evidence, &ROLES)?
    );
    let advice = "Pack the values for each partner into one message, or use a derived datatype or a collective.";
    Some(evidence.finding(FindingKind::SmallMessages, cost, ranks, evidence.diagnosis.window, message, advice))
}
