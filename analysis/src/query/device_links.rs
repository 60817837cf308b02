//! How a kernel or a copy is tied to the calls of its host.

use rankline_trace_format::{CopyDirection, Event, Nanos, RegionId, Role, ThreadId, TimeRange};

use super::{Call, Direction, Search, find, stack_at};
use crate::catalog::{RegionSet, RowId, RowSet};
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::Trace;

/// A graph may have any number of kernels.
pub const MOST_LAUNCHED: usize = 20;
/// How many waits for other streams are passed over, and how many events of a stream in which no launch is known.
const MOST_OTHER_WAITS: usize = 100;
const MOST_EVENTS: usize = 100_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceLinks {
    pub copied: Option<(CopyDirection, u64)>,
    /// For the work of a stream, the call that queued it.
    pub launch: Option<Call>,
    /// The first call that could not return before it had ended. It may have been entered only afterwards.
    pub waiter: Option<Call>,
    /// For a call of the host, the work that it queued.
    pub launched: Vec<Call>,
}

/// The first of the events that lie directly in `call` at `time` that `pick` takes.
fn event_at<T>(trace: &Trace, call: &Call, time: Nanos, pick: impl Fn(Event) -> Option<T>) -> Result<Option<T>> {
    let (mut cursor, mut found) = (trace.events(call.row, TimeRange::new(time, time + Nanos(1)))?, None);
    while let Some(step) = cursor.step().filter(|_| found.is_none()) {
        let open = cursor.stack().last().filter(|_| cursor.stack().len() == call.depth as usize + 1);
        found = pick(step.event)
            .filter(|_| open.is_some_and(|open| (open.region, open.entered) == (call.region, call.entered)));
    }
    cursor.finish().map(|()| found)
}

/// The direction and the bytes of a copy.
pub fn copied(trace: &Trace, call: &Call) -> Result<Option<(CopyDirection, u64)>> {
    event_at(trace, call, call.entered, |event| {
        if let Event::Copied { direction, bytes } = event { Some((direction, bytes)) } else { None }
    })
}

/// Those that a copy moves in `range`, at an even rate.
pub fn bytes_within(bytes: u64, copy: TimeRange, range: TimeRange) -> u64 {
    let part = u128::from(bytes) * u128::from(copy.intersection(range).duration().0);
    part.checked_div(copy.duration().0.into()).map_or(bytes, |part| part as u64)
}

pub fn device_links(trace: &Trace, call: &Call, progress: &Progress) -> Result<DeviceLinks> {
    let mut links = DeviceLinks { copied: copied(trace, call)?, ..DeviceLinks::default() };
    if trace.row(call.row).stream.is_some() {
        links.launch = launch_of(trace, call)?;
        links.waiter = if call.unfinished { None } else { waiter_of(trace, call, links.launch, progress)? };
    } else {
        links.launched = launched_by(trace, call)?;
    }
    Ok(links)
}

fn row_of(trace: &Trace, beside: RowId, thread: ThreadId) -> Option<RowId> {
    trace.process_of(beside).row_ids().find(|&row| trace.row(row).thread == thread)
}

fn launch_of(trace: &Trace, work: &Call) -> Result<Option<Call>> {
    let pick = |event| match event {
        Event::Launched { thread, ago } if ago <= work.entered.0 => {
            Some((row_of(trace, work.row, thread)?, work.entered - Nanos(ago)))
        }
        _ => None,
    };
    let Some((row, time)) = event_at(trace, work, work.entered, pick)? else { return Ok(None) };
    // Outside a call of the device's or of MPI's, the launch has been cut off.
    let is_launch = |call: &Call| !trace.tables().computing_regions().contains(call.region);
    Ok(stack_at(trace, row, time)?.calls.pop().filter(is_launch))
}

fn launched_by(trace: &Trace, call: &Call) -> Result<Vec<Call>> {
    let (own, mut starts) = (trace.row(call.row).thread, Vec::new());
    for row in trace.process_of(call.row).row_ids().filter(|&row| trace.row(row).stream.is_some()) {
        let mut cursor = trace.events(row, TimeRange::new(call.entered, TimeRange::ALL.end))?;
        let launches = cursor.by_ref().take(MOST_EVENTS).filter_map(|step| match step.event {
            Event::Launched { thread, ago } if thread == own => Some((step.time - Nanos(ago), step.time)),
            _ => None,
        });
        let during = launches
            .take_while(|&(launched, _)| launched < call.left)
            .filter(|&(launched, _)| launched >= call.entered);
        starts.extend(during.take(MOST_LAUNCHED).map(|(_, start)| (start, row)));
        cursor.finish()?;
    }
    starts.sort_unstable();
    let work = starts
        .into_iter()
        .take(MOST_LAUNCHED)
        .map(|(start, row)| Ok(stack_at(trace, row, start)?.calls.first().copied()));
    work.filter_map(Result::transpose).collect()
}

fn waiter_of(trace: &Trace, work: &Call, launch: Option<Call>, progress: &Progress) -> Result<Option<Call>> {
    let (tables, launched) = (trace.tables(), launch.map_or(work.entered, |launch| launch.entered));
    let stream = trace.row(work.row).stream.as_ref().and_then(|stream| stream.number);
    let covers = |call: &Call| {
        let pick = |event| {
            if let Event::Awaited { stream, ago } = event { Some((stream, call.left - Nanos(ago))) } else { None }
        };
        let awaited = event_at(trace, call, call.left, pick)?;
        Ok::<_, crate::Error>(
            call.entered >= launched
                && awaited
                    .is_none_or(|(own, given_by)| stream.is_none_or(|stream| stream == own) && given_by >= launched),
        )
    };
    let hosts = trace.process_of(work.row).row_ids().filter(|&row| trace.row(row).is_on_a_core());
    // The launcher is asked first. The device's clock may be a little late, so a call that was open near the end will do.
    let near_end = work.left - Nanos(work.duration().0.min(20_000) / 2);
    for row in launch.map(|launch| launch.row).into_iter().chain(hosts.clone()) {
        let Some(call) = stack_at(trace, row, near_end)?.calls.pop() else { continue };
        let blocks = match tables.region(call.region) {
            crate::Region { role: Role::DeviceWait, .. } => true,
            region if region.role == Role::Poll => region.paradigm == rankline_trace_format::Paradigm::Accelerator,
            region if region.role == Role::Launch => launched_by(trace, &call)?.iter().any(|own| {
                own.row == work.row && own.left <= call.left && tables.region(own.region).role == Role::Copy
            }),
            _ => false,
        };
        if blocks && covers(&call)? {
            return Ok(Some(call));
        }
    }
    let waits = tables
        .regions
        .iter()
        .zip(0..)
        .filter(|(region, _)| region.role == Role::DeviceWait)
        .map(|(_, id)| RegionId(id));
    let search = Search { regions: RegionSet::only(waits), ..Search::default() };
    let (rows, mut from) = (RowSet::from_ranges(hosts.map(|row| row.0..row.0 + 1)), (near_end, RowId(0)));
    for _ in 0..MOST_OTHER_WAITS {
        match find(trace, &search, &rows, from, Direction::Forward, progress)? {
            Some(call) if !covers(&call)? => from = (call.entered, call.row),
            found => return Ok(found),
        }
    }
    Ok(None)
}
