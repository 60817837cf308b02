//! Errors in the use of MPI that a trace can show. A run may survive them by luck.

use std::ops::ControlFlow;

use super::{Evidence, Finding, FindingKind, ranks_doing};
use crate::catalog::states;
use crate::diagnosis::flaws::FlawedPart;
use crate::error::Result;
use crate::matching::{Operation, Stop, UnmatchedEnd};
use crate::progress::Progress;
use crate::rank_list::RankList;
use crate::time::{Nanos, TimeRange};
use crate::units::counted;

fn moment(time: Nanos) -> TimeRange {
    TimeRange::new(time, time + Nanos(1))
}

pub(super) fn find(evidence: &Evidence, stops: &[Stop]) -> Result<Vec<Finding>> {
    let trace = evidence.trace;
    let mut findings: Vec<Finding> = disagreement(evidence).into_iter().collect();
    // Where anything is left out of the trace, by any tool, a partner or a completion may be too.
    let profile = trace.profile(&trace.rows_of(None), TimeRange::ALL, &Progress::default())?;
    let is_whole = trace.info().complete && profile.iter().all(|totals| totals.region != states::PAUSED);
    if is_whole && !evidence.has_skips {
        let info = trace.info();
        // Some tools record no completion of a receive request.
        let lacks_completions = info.is_imported
            && stops
                .iter()
                .flat_map(|stop| &stop.pending)
                .any(|pending| matches!(pending.operation, Operation::Receive { .. }));
        findings.extend(unmatched(evidence)?.filter(|_| !lacks_completions));
        findings.extend(unfinished(evidence, stops).filter(|_| !info.is_imported));
    }
    Ok(findings)
}

fn disagreement(evidence: &Evidence) -> Option<Finding> {
    let flaws = evidence.collectives;
    let first = flaws.disagreements.iter().min_by_key(|flaw| flaw.parts[0].posted)?;
    let describe = |part: &FlawedPart| {
        let root = part.root.map(|root| format!(" with root {root}")).unwrap_or_default();
        format!("rank {} calls {}{root}", evidence.rank_of(part.row), part.op.label())
    };
    let message = format!(
        "ranks disagree on {}. The first is number {} on {}: {}, and {}.",
        counted(flaws.disagreement_count, "collective"),
        first.number.saturating_add(1),
        evidence.trace.tables().communicator_name(first.comm),
        describe(&first.parts[0]),
        describe(&first.parts[1])
    );
    let advice = "All members must call a communicator's collectives in the same order and with the same root.";
    let ranks = first.parts.iter().map(|part| evidence.rank_of(part.row)).collect();
    let [one, other] = first.parts;
    let range = TimeRange::new(one.posted.min(other.posted), one.completed.max(other.completed) + Nanos(1));
    Some(evidence.finding(FindingKind::CollectiveMismatch, 0.0, ranks, range, message, advice))
}

fn unmatched(evidence: &Evidence) -> Result<Option<Finding>> {
    let trace = evidence.trace;
    let (mut first, mut count, mut is_involved) = (None::<UnmatchedEnd>, 0, vec![false; trace.processes().len()]);
    trace.unmatched(&trace.rows_of(None), TimeRange::ALL, |end| {
        if end.is_send {
            (first, count) = (first.into_iter().chain([end]).min(), count + 1);
            is_involved[trace.row(end.row).process as usize] = true;
        }
        ControlFlow::Continue(())
    })?;
    Ok(first.map(|first| {
        let ranks: RankList =
            trace.processes().iter().zip(is_involved).filter(|entry| entry.1).map(|entry| entry.0.rank).collect();
        let message = format!(
            "{} {} that nobody receives. The first goes from rank {} to rank {} with tag {} on {}.",
            ranks_doing(&ranks, "send"),
            counted(count, "message"),
            evidence.rank_of(first.row),
            first.peer,
            first.tag,
            trace.tables().communicator_name(first.comm)
        );
        let advice = "Check the destination, tag and communicator. With larger messages or another MPI this can hang. \
                      If the recording excluded the calls that receive, there is nothing to fix.";
        evidence.finding(FindingKind::UnmatchedMessages, 0.0, ranks, moment(first.time), message, advice)
    }))
}

fn unfinished(evidence: &Evidence, stops: &[Stop]) -> Option<Finding> {
    let (row, first) = stops
        .iter()
        .flat_map(|stop| stop.pending.iter().map(|pending| (stop.row, pending)))
        .min_by_key(|(_, pending)| pending.posted)?;
    let ranks: RankList =
        stops.iter().filter(|stop| stop.open_requests > 0).map(|stop| evidence.rank_of(stop.row)).collect();
    let message = format!(
        "{} {} without completing them, such as rank {}'s for {}.",
        ranks_doing(&ranks, "start"),
        counted(stops.iter().map(|stop| stop.open_requests).sum(), "request"),
        evidence.rank_of(row),
        evidence.trace.describe_pending(first)
    );
    let advice =
        "Complete each request with MPI_Wait or MPI_Test before its buffer is used again, and before MPI_Finalize.";
    Some(evidence.finding(FindingKind::UnfinishedRequests, 0.0, ranks, moment(first.posted), message, advice))
}
