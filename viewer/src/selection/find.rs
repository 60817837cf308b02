//! Turns a pick into a selection.

use std::ops::ControlFlow;

use rankline_analysis::format::{Event, Paradigm, Role};
use rankline_analysis::{
    Call, Direction, Message, MessageFilter, Nanos, Progress, Result, RowId, RowSet, Search, TimeRange, Trace, query,
};

use super::partners::add_partners;
use super::samples::{sample_at, sampled};
use super::values::{Pick, Question, Selection, Subject};
use crate::job::Worker;

pub(super) fn find(question: &Question, worker: &Worker<Option<Selection>>) -> Result<Option<Selection>> {
    let (trace, progress) = (&*question.trace, &*worker.progress);
    let Some(pick) = locate(question, progress)? else { return Ok(None) };
    let sample = match pick {
        Pick::At { row, time, depth: None } => sample_at(trace, row, time, question.distinct, progress)?,
        _ => None,
    };
    let question = &Question { pick, ..question.clone() };
    let Some(subject) = resolve(question, progress)? else { return Ok(None) };
    let mut selection = Selection { sample, ..Selection::of(subject.clone(), Vec::new()) };
    let (row, range) = selection.place();
    match subject {
        Subject::Call(call) => {
            selection.related = query::stack_at(trace, row, call.entered)?.calls;
            selection.related.truncate(call.depth as usize);
            selection.site = query::site_of(trace, &call)?;
            if trace.tables().region(call.region).role == Role::FileIo {
                selection.access = query::file_access(trace, &call)?;
            }
            if trace.tables().region(call.region).paradigm == Paradigm::Accelerator {
                selection.device = query::device_links(trace, &call, progress)?;
                let site = |call: Option<Call>| call.map_or(Ok(None), |call| query::site_of(trace, &call));
                selection.device_sites = [site(selection.device.launch)?, site(selection.device.waiter)?];
            } else if trace.tables().region(call.region).paradigm == Paradigm::Mpi {
                worker.draft(Some(selection.clone()));
                add_partners(&mut selection, question, call, progress)?;
            } else {
                selection.sampled = sampled(trace, row, range, progress)?;
            }
        }
        Subject::Message(message) => {
            let sending = query::stack_at(trace, message.sender, message.sent)?.calls.pop();
            // A receive completes at the moment that its call is left.
            let receiving = query::stack_at(trace, message.receiver, message.received - Nanos(1))?.calls.pop();
            selection.related = sending.into_iter().chain(receiving).collect();
        }
        Subject::Interval(interval) => {
            let site = |call: Option<Call>| call.map_or(Ok(None), |call| query::site_of(trace, &call));
            selection.related = query::stack_at(trace, row, range.start)?.calls;
            selection.sites_around = [site(interval.before)?, site(interval.after)?];
            selection.sampled = sampled(trace, row, range, progress)?;
        }
        Subject::Nothing(..) => {}
    }
    Ok(Some(selection))
}

/// The innermost call, unless it computes between calls of its own: then just that stretch of it.
fn subject_at(trace: &Trace, row: RowId, time: Nanos, progress: &Progress) -> Result<Subject> {
    let stack = query::stack_at(trace, row, time)?;
    let call = stack.calls.last().copied().filter(|call| stack.state == Some(call.region));
    if let Some(call) = call.filter(|call| !trace.tables().computing_regions().contains(call.region)) {
        return Ok(Subject::Call(call));
    }
    Ok(match (query::interval_at(trace, row, time, progress)?, call) {
        (Some(interval), Some(call)) if interval.range.start <= call.entered && call.left <= interval.range.end => {
            Subject::Call(call)
        }
        (Some(interval), _) => Subject::Interval(interval),
        (None, _) => Subject::Nothing(row, time),
    })
}

/// Turns a pick by place in the code into one by row and time.
fn locate(Question { trace, rows, pick, .. }: &Question, progress: &Progress) -> Result<Option<Pick>> {
    let (&Pick::Sample(_, range) | &Pick::CallFrom(_, _, range)) = pick else { return Ok(Some(pick.clone())) };
    let tables = trace.tables();
    let suits = |event: Event| match (event, pick) {
        (Event::Sample { stack, .. }, Pick::Sample(function, _)) => {
            tables.frames_of(stack).any(|frame| frame.function == *function)
        }
        (Event::Enter { site: Some(site), .. }, Pick::CallFrom(file, line, _)) => {
            tables.sites[site.0 as usize].locations.iter().any(|found| found.line == *line && found.file == *file)
        }
        _ => false,
    };
    for row in rows.iter() {
        let mut events = trace.events(row, range)?;
        let found = events.find(|step| suits(step.event) || progress.check().is_err());
        progress.check()?;
        events.finish()?;
        if let Some(step) = found {
            return Ok(Some(Pick::At { row, time: step.time, depth: None }));
        }
    }
    Ok(None)
}

fn resolve(Question { trace, rows, filter, pick, .. }: &Question, progress: &Progress) -> Result<Option<Subject>> {
    let first_message = |filter: MessageFilter, rows: &RowSet, range: TimeRange, suits: &dyn Fn(&Message) -> bool| {
        let mut found = None;
        query::messages(trace, &filter, rows, range, |message| {
            found = Some(message).filter(|message| range.contains(message.sent) && suits(message));
            if found.is_some() || progress.check().is_err() {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        progress.check()?;
        Ok(found.map(Subject::Message))
    };
    match pick {
        &Pick::At { row, time, depth: None } => subject_at(trace, row, time, progress).map(Some),
        &Pick::At { row, time, depth: Some(depth) } => {
            let call = query::stack_at(trace, row, time)?.calls.get(depth as usize).copied();
            Ok(Some(call.map_or(Subject::Nothing(row, time), Subject::Call)))
        }
        &Pick::Unfinished(row, time) => {
            let mut open = Vec::new();
            query::calls(trace, row, TimeRange::new(time - Nanos(1), time + Nanos(1)), |call| open.push(call))?;
            Ok(open.into_iter().filter(|call| call.unfinished).max_by_key(|call| call.depth).map(Subject::Call))
        }
        Pick::Sample(..) | Pick::CallFrom(..) => Ok(None),
        Pick::Call(call) => Ok(Some(Subject::Call(*call))),
        Pick::Message(message) => Ok(Some(Subject::Message(*message))),
        Pick::Next { regions, from, backward } => {
            let durations = filter.durations.clone().unwrap_or(Nanos(0)..=Nanos::MAX);
            let search = Search { regions: regions.clone(), durations };
            let next = |from, backward| {
                query::find(
                    trace,
                    &search,
                    rows,
                    from,
                    if backward { Direction::Backward } else { Direction::Forward },
                    progress,
                )
            };
            let call = match (next(*from, *backward)?, backward) {
                (Some(call), _) => Some(call),
                (None, true) => next((Nanos::MAX, RowId(u32::MAX)), true)?,
                // A search is strict, so a call at the very start is found only from behind.
                (None, false) => match next((Nanos(0), RowId(1)), true)? {
                    None => next((Nanos(0), RowId(0)), false)?,
                    first => first,
                },
            };
            Ok(call.map(Subject::Call))
        }
        Pick::Longest(regions) => Ok(query::longest_call(trace, regions, rows, progress)?.map(Subject::Call)),
        &Pick::CallOver(row, range) => {
            let calls = query::stack_at(trace, row, range.start)?.calls;
            let call = calls.iter().rfind(|call| call.left >= range.end).copied();
            Ok(Some(call.map_or(Subject::Nothing(row, range.start), Subject::Call)))
        }
        Pick::Between { senders, receivers, range } => {
            let suits = |message: &Message| senders.contains(message.sender) && receivers.contains(message.receiver);
            first_message(filter.messages(), receivers, *range, &suits)
        }
        Pick::Sized { row, range, bytes } => {
            let range = TimeRange::new(range.start, range.end + Nanos(1));
            first_message(MessageFilter { bytes: bytes.clone(), ..filter.messages() }, &(*row).into(), range, &|_| true)
        }
    }
}
