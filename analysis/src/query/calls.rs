//! Single calls: those of a range, and the stack at a point.

use std::ops::ControlFlow;

use rankline_trace_format::{Event, Nanos, RegionId, TimeRange};

use crate::catalog::{RegionSet, RowId};
use crate::error::Result;
use crate::events::{OpenCall, RowCursor};
use crate::progress::Progress;
use crate::trace::Trace;

/// Most calls end within a chunk or two. Past that, bisecting the chunks is quicker than reading on.
const CALLS_BEFORE_BISECTING: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub row: RowId,
    pub region: RegionId,
    /// Zero for an outermost call.
    pub depth: u32,
    pub entered: Nanos,
    pub left: Nanos,
    /// It was not seen to end: `left` is where the row's recording ends or breaks off.
    pub unfinished: bool,
}

impl Call {
    fn new(row: RowId, depth: usize, OpenCall { region, entered }: OpenCall, left: Nanos, unfinished: bool) -> Self {
        Self { row, region, depth: depth as u32, entered, left, unfinished }
    }

    pub fn duration(&self) -> Nanos {
        self.left - self.entered
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stack {
    /// Outermost first.
    pub calls: Vec<Call>,
    /// The innermost call's region or one of [`crate::states`]; `None` when the row is idle or not alive.
    pub state: Option<RegionId>,
}

/// The calls that are open at some time in `range`, as they end. Those that go on are cut at its end.
pub fn calls(trace: &Trace, row: RowId, range: TimeRange, mut each: impl FnMut(Call)) -> Result<()> {
    let mut cursor = trace.events(row, range)?;
    while let Some(call) = next_ended(&mut cursor, row) {
        if call.left > range.start || call.entered >= range.start {
            each(call);
        }
    }
    for (depth, &open) in cursor.stack().iter().enumerate().rev() {
        each(Call::new(row, depth, open, range.end, false));
    }
    cursor.finish()
}

/// What `row` is doing once all that happens at `time` has happened.
pub fn stack_at(trace: &Trace, row: RowId, time: Nanos) -> Result<Stack> {
    let mut cursor = trace.events(row, TimeRange::new(time + Nanos(1), TimeRange::ALL.end))?;
    let (state, mut calls) = (cursor.state(), Vec::new());
    finish_calls(&mut cursor, row, 0, |call| calls.push(call));
    calls.reverse();
    cursor.finish().map(|()| Stack { calls, state })
}

/// The whole calls to `regions` that are entered in `range`, where `cursor` stands.
pub(super) fn calls_entered(
    cursor: &mut RowCursor,
    row: RowId,
    range: TimeRange,
    regions: &RegionSet,
    progress: &Progress,
    mut each: impl FnMut(Call),
) -> Result<()> {
    let is_wanted = |region, entered| entered >= range.start && regions.contains(region);
    let mut each = |call: Call| {
        if is_wanted(call.region, call.entered) {
            each(call);
        }
    };
    let mut count = 0u16;
    while let Some(call) = next_ended(cursor, row) {
        each(call);
        count = count.wrapping_add(1);
        if count == 0 {
            progress.check()?;
        }
    }
    if let Some(outermost) = cursor.stack().iter().position(|open| is_wanted(open.region, open.entered)) {
        cursor.seek(TimeRange::new(range.end, TimeRange::ALL.end));
        finish_calls(cursor, row, outermost, each);
    }
    cursor.finish()
}

#[inline(always)]
fn next_ended(cursor: &mut RowCursor, row: RowId) -> Option<Call> {
    loop {
        let step = cursor.step()?;
        if let (Event::Leave { .. }, Some(open)) = (step.event, cursor.last_left()) {
            return Some(Call::new(row, cursor.stack().len(), open, step.time, step.inferred));
        }
    }
}

/// Finds the ends of the calls open at `cursor` from depth `outermost` on, innermost first.
fn finish_calls(cursor: &mut RowCursor, row: RowId, outermost: usize, mut each: impl FnMut(Call)) {
    let open = cursor.stack().to_vec();
    let from = |time: Nanos| TimeRange::new(time, TimeRange::ALL.end);
    for (depth, &call) in open.iter().enumerate().skip(outermost).rev() {
        let read_on = |cursor: &mut RowCursor, most_calls: usize| {
            std::iter::from_fn(|| next_ended(cursor, row)).take(most_calls).find(|ended| ended.depth as usize == depth)
        };
        let ended = read_on(cursor, CALLS_BEFORE_BISECTING).or_else(|| {
            let starts = cursor.chunk_starts();
            let starts = &starts[starts.partition_point(|&start| start < call.entered)..];
            let still_open = starts.partition_point(|&start| {
                cursor.seek(from(start + Nanos(1)));
                cursor.stack().get(depth) == Some(&call)
            });
            cursor.seek(from(starts[..still_open].last().copied().unwrap_or(call.entered) + Nanos(1)));
            read_on(cursor, usize::MAX)
        });
        ended.into_iter().for_each(&mut each);
    }
}

/// The calls to `region` on `row` in their order, each as the time of its entry, until `each` has had enough.
pub fn entries(
    trace: &Trace,
    row: RowId,
    region: RegionId,
    progress: &Progress,
    mut each: impl FnMut(Nanos) -> ControlFlow<()>,
) -> Result<()> {
    let mut cursor = trace.events(row, TimeRange::ALL)?;
    while let Some(step) = cursor.step() {
        progress.check()?;
        if matches!(step.event, Event::Enter { region: entered, .. } if entered == region) && each(step.time).is_break()
        {
            break;
        }
    }
    cursor.finish()
}
