//! Time that MPI calls take by themselves, apart from all waiting.

use rankline_trace_format::{Nanos, Role};

use super::evidence::time;
use super::{Bottleneck, Details, Evidence, Finding};
use crate::catalog::Region;
use crate::diagnosis::account::Use;
use crate::diagnosis::reader::SMALL_MESSAGE_BYTES;

/// On common networks a message of about this size takes twice as long as an empty one.
const HALF_BANDWIDTH_BYTES: u128 = 16 << 10;

fn is_for_messages(region: &Region) -> bool {
    matches!(region.role, Role::PointToPoint | Role::Wait | Role::Poll)
}

pub(super) fn polling(evidence: &Evidence) -> Option<Finding> {
    let (call, calls) = evidence.costliest_call(|region| region.role == Role::Poll)?;
    let details = Details::Polling { call, calls_per_rank: calls.count / evidence.ranks() };
    Some(evidence.finding_about(details, &[Use::Polls]))
}

pub(super) fn small_messages(evidence: &Evidence) -> Option<Finding> {
    let small = evidence.mean_over_ranks(|usage| usage.small_sends as f64);
    let details = Details::SmallMessages {
        call: evidence.costliest_transfer(is_for_messages)?.0,
        per_rank: small as u64,
        largest_bytes: SMALL_MESSAGE_BYTES,
        interval: time(evidence.diagnosis.recorded.0 as f64 / small),
    };
    let ranks = evidence.leading_ranks(evidence.totals.usage.iter().map(|usage| usage.small_sends as f64));
    Some(evidence.finding(details, ranks, evidence.diagnosis.window))
}

pub(super) fn transfer(evidence: &Evidence) -> Option<Finding> {
    const SETUP: [&str; 9] =
        ["Init", "Comm_", "Intercomm_", "Cart_", "Graph_", "Dist_graph_", "Win_create", "Win_allocate", "Win_free"];
    let (call, calls) = evidence.costliest_transfer(|region| region.role != Role::FileIo)?;
    let (region, count) = (evidence.trace.tables().region(call.region), u128::from(calls.count.max(1)));
    let name = region.name.get("MPI_".len()..).unwrap_or_default();
    // A call that only completes sends or an epoch moves what other calls have handed over.
    let handed_over = |roles: &[Role]| {
        let others = evidence
            .diagnosis
            .mpi_calls
            .iter()
            .filter(|other| roles.contains(&evidence.trace.tables().region(other.region).role));
        others.map(|other| other.bytes).sum::<u128>()
    };
    let bytes = match region.role {
        _ if calls.bytes > 0 => calls.bytes,
        Role::Wait | Role::Poll => handed_over(&[Role::PointToPoint]),
        _ if name.starts_with("Win_") => handed_over(&[Role::Rma, Role::Atomic]),
        _ => 0,
    } / count;
    let bottleneck = match () {
        _ if SETUP.iter().any(|prefix| name.starts_with(prefix)) => Bottleneck::Setup,
        _ if bytes >= HALF_BANDWIDTH_BYTES => Bottleneck::Bandwidth,
        _ => Bottleneck::Latency,
    };
    let route = evidence.totals.linked.busiest_route.filter(|_| is_for_messages(region));
    let details = Details::Transfer {
        call,
        bottleneck,
        calls_per_rank: calls.count.div_ceil(evidence.ranks()),
        are_successes: calls.are_successes,
        bytes: bytes.try_into().unwrap_or(u64::MAX),
        time: Nanos((calls.own_ns / count) as u64),
        route: route.map(|route| (route.from, route.to)),
    };
    Some(evidence.finding_about(details, &[Use::Mpi, Use::SmallMessages, Use::Polls]))
}

pub(super) fn progress(evidence: &Evidence) -> Option<Finding> {
    let (call, _) = evidence.costliest_transfer(is_for_messages)?;
    let caused = evidence.totals.processes.iter().map(|process| process.outside_mpi.0 as f64);
    Some(evidence.finding(Details::NoProgress { call }, evidence.leading_ranks(caused), evidence.diagnosis.window))
}
