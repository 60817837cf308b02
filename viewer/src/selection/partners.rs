//! Whom an MPI call deals with.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use rankline_analysis::format::Event;
use rankline_analysis::{Call, Message, MessageFilter, Nanos, Progress, Result, RowSet, TimeRange, Trace, query};

use super::values::{Question, Selection};

/// An all-to-all written as sends has as many messages as the run has ranks.
pub const MOST_MESSAGES: usize = 500;

/// Those of the `messages` that were sent before `call` whose requests it completes.
fn completed_sends(trace: &Trace, call: Call, mut messages: Vec<Message>) -> Result<Vec<Message>> {
    let Some(first) = messages.iter().map(|message| message.sent).min() else { return Ok(messages) };
    let (mut started, mut completed) = (HashMap::new(), HashSet::new());
    let mut events = trace.events(call.row, TimeRange::new(first, call.left + Nanos(1)))?;
    for step in &mut events {
        match step.event {
            Event::Send { peer, tag, request: Some(request), .. } => {
                _ = started.insert(request, (step.time, peer, tag))
            }
            Event::RequestComplete { request } if step.time > call.entered => {
                completed.extend(started.remove(&request))
            }
            _ => {}
        }
    }
    messages.retain(|message| completed.contains(&(message.sent, trace.row(message.receiver).rank, message.tag)));
    messages.truncate(MOST_MESSAGES);
    events.finish().map(|()| messages)
}

pub(super) fn add_partners(
    selection: &mut Selection,
    question: &Question,
    call: Call,
    progress: &Progress,
) -> Result<()> {
    let (trace, row) = (&question.trace, RowSet::from(call.row));
    let during = TimeRange::new(call.entered, call.left + Nanos(1));
    let more = |count: usize| if count < MOST_MESSAGES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    // Sends happen as a call begins and receives as it ends; the next call may begin in the same nanosecond.
    let is_own = |time: Nanos, is_send: bool| match is_send {
        true => time == call.entered || (call.entered..call.left).contains(&time),
        false => time == call.left || (call.entered + Nanos(1)..call.left).contains(&time),
    };
    let mut under_way = Vec::new();
    query::messages(trace, &MessageFilter::default(), &row, during, |message| {
        under_way.extend((message.sender == call.row && message.sent < call.entered).then_some(message));
        if message.sender == call.row && is_own(message.sent, true)
            || message.receiver == call.row && is_own(message.received, false)
        {
            selection.messages.push(message);
        }
        more(selection.messages.len())
    })?;
    selection.messages.extend(completed_sends(trace, call, under_way)?);
    query::unmatched(trace, &row, during, |end| {
        selection.unmatched.extend(is_own(end.time, end.is_send).then_some(end));
        more(selection.unmatched.len())
    })?;
    if call.unfinished {
        let stop = query::stops(trace)?
            .into_iter()
            .find(|stop| stop.row == call.row && stop.call == Some((call.region, call.entered)));
        selection.awaited.extend(stop.iter().flat_map(|stop| query::awaited(trace, stop)).cloned());
    }
    let mut events = trace.events(call.row, during)?;
    let begin = events.by_ref().find_map(|step| match step.event {
        Event::CollectiveBegin { comm, .. } if is_own(step.time, true) => Some((step.time, comm)),
        _ => None,
    });
    events.finish()?;
    if let Some((begun, comm)) = begin {
        let mut parts = query::collective(trace, call.row, begun, comm, &question.rows, progress)?;
        parts.sort_by_key(|part| (part.begun, part.row));
        selection.collective = Some((comm, parts));
    }
    Ok(())
}
