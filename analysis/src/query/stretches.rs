//! The time between calls: a stretch from one edge of a region to the next, and a whole burst of computation.

use rankline_trace_format::{Event, Nanos, Paradigm, RegionId, TimeRange};
use rustc_hash::FxHashMap;

use super::calls::{Call, calls_entered};
use super::histogram::Histogram;
use super::{each_step, scan_rows};
use crate::catalog::{RegionSet, RowId, RowSet, states};
use crate::error::Result;
use crate::events::Step;
use crate::progress::Progress;
use crate::trace::Trace;

/// A time in which a row enters and leaves no region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    pub row: RowId,
    pub range: TimeRange,
    pub state: RegionId,
    /// The call whose return begins it, and the one whose entry ends it.
    pub before: Option<Call>,
    pub after: Option<Call>,
}

/// What a row did most in a range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MainState {
    pub state: RegionId,
    pub time: Nanos,
    /// The longest part of the range that it spent there at once.
    pub longest: TimeRange,
    /// The time in no state at all.
    pub idle: Nanos,
}

fn is_edge(step: &Step, before: Option<RegionId>, after: Option<RegionId>) -> bool {
    before != after || matches!(step.event, Event::Enter { .. } | Event::Leave { .. })
}

/// The last step up to `time` at which `counts` holds of the states before and after it, with the state before.
fn last_step(
    trace: &Trace,
    row: RowId,
    time: Nanos,
    progress: &Progress,
    counts: impl Fn(&Step, Option<RegionId>, Option<RegionId>) -> bool,
) -> Result<Option<(Nanos, Option<RegionId>)>> {
    const FIRST_REACH: u64 = 100_000;
    let (mut end, mut reach, mut found) = (time + Nanos(1), FIRST_REACH, None);
    let mut cursor = trace.events(row, TimeRange::default())?;
    while found.is_none() && end.0 > 0 {
        let start = end - Nanos(reach);
        cursor.seek(TimeRange::new(start, end));
        let mut state = cursor.state();
        each_step(&mut cursor, progress, |step, cursor| {
            if counts(&step, state, cursor.state()) {
                found = Some((step.time, state));
            }
            state = cursor.state();
        })?;
        (end, reach) = (start, reach.saturating_mul(8));
    }
    cursor.finish().map(|()| found)
}

/// The interval that holds `time`. `None` where the row is idle or not alive.
pub fn interval_at(trace: &Trace, row: RowId, time: Nanos, progress: &Progress) -> Result<Option<Interval>> {
    let mut cursor = trace.events(row, TimeRange::new(time + Nanos(1), TimeRange::ALL.end))?;
    let (Some(state), depth) = (cursor.state(), cursor.stack().len() as u32) else { return Ok(None) };
    let (mut end, mut entered) = (trace.duration().max(time), None);
    while let Some(step) = cursor.step() {
        progress.check()?;
        if is_edge(&step, Some(state), cursor.state()) {
            end = step.time;
            entered = if let Event::Enter { region, .. } = step.event { Some(region) } else { None };
            break;
        }
    }
    cursor.finish()?;
    let start = last_step(trace, row, time, progress, is_edge)?.unwrap_or_default().0;

    let (mut before, mut after) = (None, None);
    let at = |moment: Nanos| TimeRange::new(moment, moment + Nanos(1));
    super::calls(trace, row, TimeRange::new(start - Nanos(1), at(start).end), |call| {
        before = if (call.depth, call.left) == (depth, start) { Some(call) } else { before };
    })?;
    calls_entered(&mut trace.events(row, at(end))?, row, at(end), &RegionSet::only(entered), progress, |call| {
        after = after.or((call.depth == depth).then_some(call));
    })?;
    Ok(Some(Interval { row, range: TimeRange::new(start, end), state, before, after }))
}

/// `None` if the row is idle or not alive throughout.
pub fn main_state(trace: &Trace, row: RowId, range: TimeRange, progress: &Progress) -> Result<Option<MainState>> {
    let mut found = FxHashMap::<RegionId, MainState>::default();
    let mut add = |state: Option<RegionId>, part: TimeRange| {
        if let Some(state) = state.filter(|_| !part.is_empty()) {
            let sum = found.entry(state).or_insert(MainState { state, time: Nanos(0), longest: part, idle: Nanos(0) });
            sum.time += part.duration();
            sum.longest = std::cmp::max_by_key(part, sum.longest, |part| part.duration());
        }
    };
    let mut cursor = trace.events(row, range)?;
    let (mut state, mut since) = (cursor.state(), range.start);
    each_step(&mut cursor, progress, |step, cursor| {
        if is_edge(&step, state, cursor.state()) {
            add(state, TimeRange::new(since, step.time));
            (state, since) = (cursor.state(), step.time);
        }
    })?;
    cursor.finish()?;
    add(state, TimeRange::new(since, range.end));
    let idle = found.values().fold(range.duration(), |left, sum| left - sum.time);
    Ok(found.into_values().max_by_key(|sum| (sum.time, sum.state)).map(|most| MainState { idle, ..most }))
}

/// Gives each burst that meets `range`, whole. A burst is the time in `computing` regions from one call of MPI or of
/// the threads' runtime to the next. One that a gap or a stall cuts has no known length, and is left out.
pub fn bursts(
    trace: &Trace,
    row: RowId,
    range: TimeRange,
    computing: &RegionSet,
    progress: &Progress,
    mut each: impl FnMut(TimeRange),
) -> Result<()> {
    let computes = |state: Option<RegionId>| state.is_some_and(|state| computing.contains(state));
    let cuts = |state: Option<RegionId>| {
        state.is_some_and(|state| states::is_gap(state) || trace.tables().region(state).paradigm == Paradigm::Tracer)
    };
    let mut cursor = trace.events(row, TimeRange::new(range.start, TimeRange::ALL.end))?;
    let (mut state, mut began) = (cursor.state(), None);
    if computes(state) {
        let begins = |_: &Step, before, after| !computes(before) && computes(after);
        let first = last_step(trace, row, range.start - Nanos(1), progress, begins)?;
        began = first.filter(|&(_, before)| !cuts(before)).map(|(time, _)| time);
    }
    let mut steps = 0u16;
    while let Some(step) = cursor.step().filter(|step| step.time < range.end || began.is_some()) {
        let before = std::mem::replace(&mut state, cursor.state());
        if before != state && computes(before) != computes(state) {
            let ended = began.take().map(|began| TimeRange::new(began, step.time));
            ended
                .filter(|burst| !cuts(state) && burst.end > burst.start.max(range.start))
                .into_iter()
                .for_each(&mut each);
            began = (computes(state) && !cuts(before)).then_some(step.time);
        }
        steps = steps.wrapping_add(1);
        if steps == 0 {
            progress.check()?;
        }
    }
    cursor.finish()
}

/// For each of `bands`, the lengths of the [`bursts`] that begin in `range`.
pub fn burst_histograms(
    trace: &Trace,
    bands: &[RowSet],
    range: TimeRange,
    progress: &Progress,
) -> Result<Vec<Histogram>> {
    let computing = trace.tables().computing_regions();
    let rows = RowSet::from_ranges(bands.iter().flat_map(|band| band.ranges().iter().cloned()));
    type Part = FxHashMap<usize, Histogram>;
    let parts = scan_rows(trace, "Measuring computation", (&rows, range), progress, |part: &mut Part, row, _| {
        let histogram = part.entry(bands.iter().position(|band| band.contains(row)).unwrap_or(0)).or_default();
        bursts(trace, row, range, &computing, progress, |burst| {
            if burst.start >= range.start {
                histogram.add(burst.duration().0, (row, burst));
            }
        })
    })?;
    let mut histograms = vec![Histogram::default(); bands.len()];
    for (band, part) in parts.into_iter().flatten() {
        histograms[band] = std::mem::take(&mut histograms[band]).merge(part);
    }
    Ok(histograms)
}
