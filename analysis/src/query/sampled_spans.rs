//! The stretch of a row's time that each sample is taken to stand for.

use rankline_trace_format::{Event, Nanos, StackId, TimeRange};

use crate::catalog::{RegionSet, RowId};
use crate::error::Result;
use crate::progress::Progress;
use crate::query::each_step;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampledSpan {
    /// It may hold short calls too. The sample speaks only for the time between them.
    pub range: TimeRange,
    pub taken: Nanos,
    pub stack: StackId,
}

/// How far a sample of one period speaks for the time on either side of it. Samples that fall into MPI leave gaps
/// of several periods between the others.
fn sample_reach(trace: &Trace) -> Nanos {
    let period = trace.tables().sampling_period.unwrap_or_default();
    period + period
}

/// The time whose events [`Trace::sampled_spans`] reads.
pub fn sampled_surroundings(trace: &Trace, range: TimeRange) -> TimeRange {
    TimeRange::new(range.start - sample_reach(trace), range.end + sample_reach(trace))
}

/// Gives each moment of `range` to the nearest sample taken in one of `states`, if one is near. A stretch in one such
/// state that lasts `distinct` or longer is seen as a thing of its own, so it takes and gives no samples.
pub fn sampled_spans(
    trace: &Trace,
    row: RowId,
    range: TimeRange,
    states: &RegionSet,
    distinct: Nanos,
    progress: &Progress,
) -> Result<Vec<SampledSpan>> {
    let (read, reach) = (sampled_surroundings(trace, range), sample_reach(trace));
    let mut cursor = trace.events(row, read)?;
    let (mut spans, mut borders) = (Vec::<SampledSpan>::new(), Vec::new());
    let (mut state, mut since) = (cursor.state(), read.start);
    let is_wanted = |state: Option<_>| state.is_some_and(|state| states.contains(state));
    let mut end_stretch = |state, since: Nanos, until: Nanos| {
        if is_wanted(state) && until - since >= distinct {
            borders.extend([since, until]);
        }
    };
    each_step(&mut cursor, progress, |step, cursor| {
        if cursor.state() != state {
            end_stretch(state, since, step.time);
            (state, since) = (cursor.state(), step.time);
        } else if let Event::Sample { stack, nanos } = step.event
            && is_wanted(state)
        {
            let range = TimeRange::new(step.time - reach.max(Nanos(nanos)), step.time + reach);
            spans.push(SampledSpan { range, taken: step.time, stack });
        }
    })?;
    cursor.finish()?;
    end_stretch(state, since, read.end);

    let taken: Vec<Nanos> = spans.iter().map(|span| span.taken).collect();
    for (position, span) in spans.iter_mut().enumerate() {
        let zone = borders.partition_point(|&border| border <= span.taken);
        let start = zone.checked_sub(1).map_or(read.start, |before| borders[before]);
        let zone = TimeRange::new(start, borders.get(zone).copied().unwrap_or(read.end));
        let halfway_to = |neighbour: usize| {
            let other = taken.get(neighbour).filter(|&&other| zone.contains(other))?;
            Some(Nanos(other.0.midpoint(span.taken.0)))
        };
        let (start, end) = (halfway_to(position.wrapping_sub(1)), halfway_to(position + 1));
        let nearest = TimeRange::new(start.unwrap_or(zone.start), end.unwrap_or(zone.end));
        span.range = span.range.intersection(nearest).intersection(range);
    }
    spans.retain(|span| !span.range.is_empty());
    Ok(spans)
}
