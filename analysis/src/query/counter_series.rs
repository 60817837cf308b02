//! A counter's values along time, with each bin's extremes so that no spike is lost.

use rankline_trace_format::{CounterId, Event, Nanos, TimeRange};

use super::bins::Bins;
use crate::catalog::RowId;
use crate::error::Result;
use crate::progress::Progress;
use crate::summary::{CounterLane, Node};
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CounterBin {
    pub min: f64,
    pub max: f64,
    pub last: (Nanos, f64),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CounterSeries {
    /// The last value before the first bin.
    pub before: Option<(Nanos, f64)>,
    /// `None` where the counter was not read.
    pub bins: Vec<Option<CounterBin>>,
}

/// The counters that `row` has values of.
pub fn counters_of(trace: &Trace, row: RowId) -> Result<Vec<CounterId>> {
    let is_defined = |counter: &CounterId| (counter.0 as usize) < trace.tables().counters.len();
    let mut counters: Vec<_> = trace.root(row)?.counters().map(|lane| lane.counter).filter(is_defined).collect();
    counters.sort_unstable();
    Ok(counters)
}

/// Whether the counter ends below its highest value on `row`, which a running total cannot do. It reads no event.
pub fn ends_lower(trace: &Trace, row: RowId, counter: CounterId) -> Result<bool> {
    Ok(trace.root(row)?.counters().any(|lane| lane.counter == counter && lane.last.1 < lane.max))
}

pub fn counter_series(
    trace: &Trace,
    row: RowId,
    counter: CounterId,
    bins: Bins,
    progress: &Progress,
) -> Result<CounterSeries> {
    let (range, value_type) = (bins.range(), trace.tables().counters[counter.0 as usize].value_type);
    let mut series = CounterSeries { before: None, bins: vec![None; bins.count as usize] };
    let mut note = |CounterLane { min, max, last, .. }| {
        if last.0 < range.start {
            series.before = Some(last);
        } else if let Some(bin) = series.bins.get_mut(bins.holding(last.0)) {
            let (min, max) = bin.map_or((min, max), |earlier| (earlier.min.min(min), earlier.max.max(max)));
            *bin = Some(CounterBin { min, max, last });
        }
    };
    let mut cursor = trace.events(row, TimeRange::default())?;
    trace.root(row)?.walk(TimeRange::new(Nanos(0), range.end), &mut |node: &Node| {
        let Some(lane) = node.counters().find(|lane| lane.counter == counter) else { return Ok(false) };
        if lane.last.0 < range.start || node.tile.shift <= bins.shift {
            note(lane);
            return Ok(false);
        }
        if node.is_leaf() {
            progress.check()?;
            cursor.seek(TimeRange::new(Nanos(node.tile.start), range.end.min(Nanos(node.tile.end()))));
            for step in cursor.by_ref() {
                match step.event {
                    Event::CounterValue { counter: read, bits } if read == counter => {
                        note(CounterLane::new(counter, step.time, value_type.to_float(bits)));
                    }
                    _ => {}
                }
            }
        }
        Ok(true)
    })?;
    cursor.finish().map(|()| series)
}

/// The first value at `time` or later.
pub fn counter_after(trace: &Trace, row: RowId, counter: CounterId, time: Nanos) -> Result<Option<(Nanos, f64)>> {
    let (mut found, value_type) = (None, trace.tables().counters[counter.0 as usize].value_type);
    trace.root(row)?.walk(TimeRange::new(time, TimeRange::ALL.end), &mut |node: &Node| {
        let has_later = found.is_none() && node.counters().any(|lane| lane.counter == counter && lane.last.0 >= time);
        if has_later && node.is_leaf() {
            let mut cursor =
                trace.events(row, TimeRange::new(time.max(Nanos(node.tile.start)), Nanos(node.tile.end())))?;
            found = cursor.by_ref().find_map(|step| match step.event {
                Event::CounterValue { counter: read, bits } if read == counter => {
                    Some((step.time, value_type.to_float(bits)))
                }
                _ => None,
            });
            cursor.finish()?;
        }
        Ok(has_later)
    })?;
    Ok(found)
}
