//! Errors in the use of MPI that a trace can show. A run may survive them by luck.

use std::ops::ControlFlow;

use rankline_trace_format::{Nanos, Rank, RankList, TimeRange, property_names};
use rustc_hash::FxHashMap;

use super::{CollectiveCall, Details, Evidence, Finding};
use crate::catalog::states;
use crate::diagnosis::check::{Fault, Misuse};
use crate::diagnosis::collective_errors::FaultyPart;
use crate::error::Result;
use crate::matching::{Operation, Stop, UnmatchedEnd};
use crate::progress::Progress;
use crate::query;

fn moment(time: Nanos) -> TimeRange {
    TimeRange::new(time, time + Nanos(1))
}

pub(super) fn finding(evidence: &Evidence, misuse: Misuse) -> Finding {
    let times = || misuse.calls.iter().filter_map(|call| call.time);
    let range = TimeRange::new(times().min().unwrap_or_default(), times().max().unwrap_or_default() + Nanos(1));
    let ranks = misuse.ranks.clone();
    evidence.finding(Details::Misuse(misuse), ranks, range)
}

/// Those that need no `--check`, unless what was `checked` says the same with its lines.
pub(super) fn find(evidence: &Evidence, stops: &[Stop], checked: &[Misuse]) -> Result<Vec<Finding>> {
    let trace = evidence.trace;
    let is_known = checked.iter().any(|misuse| matches!(misuse.fault, Fault::Calls { .. } | Fault::Roots(_)));
    let mut findings: Vec<Finding> = disagreement(evidence).filter(|_| !is_known).into_iter().collect();
    // Where anything is left out of the trace, by any tool, a partner or a completion may be too.
    let profile = query::profile(trace, &trace.rows_of(None), TimeRange::ALL, &Progress::default())?;
    let is_whole = query::info(trace).complete && profile.iter().all(|totals| totals.region != states::PAUSED);
    let has_exclusions = trace.tables().properties.contains_key(property_names::EXCLUDED_MPI_CALLS);
    if is_whole
        && trace.events_from().is_none()
        && !evidence.totals.has_skips
        && !has_exclusions
        && trace.failure().is_none()
    {
        let info = query::info(trace);
        // Some tools record no completion of a receive request.
        let lacks_completions = info.is_imported
            && stops
                .iter()
                .flat_map(|stop| &stop.pending)
                .any(|pending| matches!(pending.operation, Operation::Receive { .. }));
        findings.extend(unmatched(evidence, stops)?.filter(|_| !lacks_completions));
        findings.extend(unfinished(evidence, stops).filter(|_| !info.is_imported));
    }
    Ok(findings)
}

fn disagreement(evidence: &Evidence) -> Option<Finding> {
    let errors = evidence.collectives;
    let first = errors.disagreements.iter().min_by_key(|flaw| flaw.parts[0].posted)?;
    let call = |part: FaultyPart| CollectiveCall { rank: evidence.rank_of(part.row), op: part.op, root: part.root };
    let details = Details::CollectiveMismatch {
        count: errors.disagreement_count,
        comm: first.comm,
        number: first.number,
        parts: first.parts.map(call),
    };
    let ranks = first.parts.iter().map(|part| evidence.rank_of(part.row)).collect();
    let [one, other] = first.parts;
    let range = TimeRange::new(one.posted.min(other.posted), one.completed.max(other.completed) + Nanos(1));
    Some(evidence.finding(details, ranks, range))
}

/// Whether a receive that the thread has posted and never completed may have taken the message.
fn may_have_taken(stop: &Stop, sender: Rank, end: &UnmatchedEnd) -> bool {
    stop.open_requests > stop.pending.len() as u64
        || stop.pending.iter().any(|pending| pending.would_take(end.comm, sender, end.tag))
}

fn unmatched(evidence: &Evidence, stops: &[Stop]) -> Result<Option<Finding>> {
    let trace = evidence.trace;
    let (mut first, mut count, mut is_involved) = (None::<UnmatchedEnd>, 0, vec![false; trace.processes().len()]);
    let (totals, cancel) = (evidence.totals, trace.tables().region_named("MPI_Cancel"));
    // A freed request tells nobody whether it took a message, or was cancelled in time.
    let may_be_legal = |end: &UnmatchedEnd| {
        let receiver = trace.catalog().position_of(end.peer);
        receiver.is_some_and(|receiver| totals.unseen_receivers.binary_search(&(receiver as u32)).is_ok())
            || totals.usage[trace.row(end.row).process as usize].calls.iter().any(|call| Some(call.region) == cancel)
    };
    let mut posting: FxHashMap<Rank, Vec<&Stop>> = FxHashMap::default();
    for stop in stops.iter().filter(|stop| stop.open_requests > 0) {
        posting.entry(evidence.rank_of(stop.row)).or_default().push(stop);
    }
    let may_be_taken = |end: &UnmatchedEnd| {
        posting.get(&end.peer).into_iter().flatten().any(|stop| may_have_taken(stop, evidence.rank_of(end.row), end))
    };
    query::unmatched(trace, &trace.rows_of(None), TimeRange::ALL, |end| {
        if end.is_send && !may_be_legal(&end) && !may_be_taken(&end) {
            (first, count) = (first.into_iter().chain([end]).min(), count + 1);
            is_involved[trace.row(end.row).process as usize] = true;
        }
        ControlFlow::Continue(())
    })?;
    Ok(first.map(|first| {
        let ranks: RankList =
            trace.processes().iter().zip(is_involved).filter(|entry| entry.1).map(|entry| entry.0.rank).collect();
        let from = evidence.rank_of(first.row);
        let details = Details::UnmatchedMessages { count, from, to: first.peer, tag: first.tag, comm: first.comm };
        evidence.finding(details, ranks, moment(first.time))
    }))
}

fn unfinished(evidence: &Evidence, stops: &[Stop]) -> Option<Finding> {
    let (row, first) = stops
        .iter()
        .flat_map(|stop| stop.pending.iter().map(|pending| (stop.row, pending)))
        .min_by_key(|(_, pending)| pending.posted)?;
    let ranks: RankList =
        stops.iter().filter(|stop| stop.open_requests > 0).map(|stop| evidence.rank_of(stop.row)).collect();
    let count = stops.iter().map(|stop| stop.open_requests).sum();
    let details = Details::UnfinishedRequests { count, rank: evidence.rank_of(row), request: *first };
    Some(evidence.finding(details, ranks, moment(first.posted)))
}
