//! What the samples say of a moment, or of a stretch of one row.

use std::collections::BTreeMap;

use rankline_analysis::{Frame, Nanos, Progress, RegionSet, Result, RowId, SampledSpan, TimeRange, Trace, query};

const MOST_FUNCTIONS: usize = 6;

#[derive(Clone, Debug)]
pub struct Sampled {
    pub samples: u64,
    /// The functions that were running most, each at its busiest line and with its share of the samples.
    pub functions: Vec<(Frame, f64)>,
    /// Time in a library without source lines counts for the line that called it.
    pub hottest_line: Option<Frame>,
}

/// `None` if the row took no sample while it computed in `range`.
pub(super) fn sampled(trace: &Trace, row: RowId, range: TimeRange, progress: &Progress) -> Result<Option<Sampled>> {
    let (tables, computing) = (trace.tables(), trace.tables().computing_regions());
    if tables.frames.is_empty() {
        return Ok(None);
    }
    let counts = |state: Option<_>| state.is_some_and(|state| computing.contains(state));
    let profile = query::sample_profile(trace, &row.into(), range, counts, progress)?;
    let (lines, functions) = (profile.lines(tables), profile.functions(tables));
    let functions =
        functions.iter().take(MOST_FUNCTIONS).filter(|function| function.own.samples > 0).filter_map(|function| {
            let busiest = lines.iter().find(|line| line.frame.function == function.function)?;
            Some((busiest.frame, function.own.time_ns as f64 / profile.total.time_ns.max(1) as f64))
        });
    let mut by_line = BTreeMap::new();
    for (stack, tally) in &profile.stacks {
        if let Some((line, frame)) = tables.frames_of(*stack).find_map(|frame| Some((tables.line_of(frame)?, *frame))) {
            by_line.entry(line).or_insert((0, frame)).0 += tally.time_ns;
        }
    }
    let hottest_line = by_line.into_values().max_by_key(|&(time, _)| time).map(|(_, frame)| frame);
    let samples = profile.total.samples;
    Ok((samples > 0).then(|| Sampled { samples, functions: functions.collect(), hottest_line }))
}

/// The sample that speaks for a moment. One taken in MPI or in waiting speaks only for its own call.
pub fn sample_at(
    trace: &Trace,
    row: RowId,
    time: Nanos,
    distinct: Nanos,
    progress: &Progress,
) -> Result<Option<SampledSpan>> {
    if trace.tables().frames.is_empty() {
        return Ok(None);
    }
    let (moment, computing) = (TimeRange::new(time, time + Nanos(1)), trace.tables().computing_regions());
    let spans = match trace.events(row, TimeRange::new(moment.end, moment.end))?.state() {
        Some(state) if computing.contains(state) => {
            query::sampled_spans(trace, row, moment, &computing, distinct, progress)?
        }
        _ => query::sampled_spans(trace, row, moment, &RegionSet::All, Nanos(0), progress)?,
    };
    Ok(spans.first().copied())
}
