//! One counter over many rows: a line for a few of them, and the band that all of them lie in.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_analysis::format::CounterId;
use rankline_analysis::{Progress, Result, RowId, query};
use rayon::prelude::*;

use super::focus::Focus;
use crate::axis::TimeAxis;
use crate::readings;
pub use crate::readings::Reading;

pub const MOST_LINES: usize = 6;

#[derive(Clone, PartialEq)]
pub struct Question {
    pub focus: Focus,
    pub selected: Option<RowId>,
    /// A running total is shown as it is, and not as a rate.
    pub shows_totals: bool,
    pub bins: u32,
}

pub type Line = (RowId, Vec<Reading>);

pub struct Lines {
    pub counter: CounterId,
    pub unit: String,
    pub lines: Vec<Line>,
    /// There is one when there are more rows than lines.
    pub band: Option<Band>,
}

pub struct Band {
    pub rows: usize,
    /// A pixel of it is a column of the band.
    pub axis: TimeAxis,
    /// The lowest and the highest value in each column.
    pub extremes: Vec<Option<[f64; 2]>>,
}

fn widen(column: &mut Option<[f64; 2]>, [low, high]: [f64; 2]) {
    *column = Some(column.map_or([low, high], |[lowest, highest]| [lowest.min(low), highest.max(high)]));
}

/// Adds one row to the columns, and gives its mean over those that it reaches.
fn spread(columns: &mut [Option<[f64; 2]>], axis: TimeAxis, readings: &[Reading]) -> Option<f64> {
    let column = |time| axis.exact_x(time).clamp(0.0, axis.width.into()) as usize;
    let (mut sum, mut count) = (0.0, 0);
    for (position, reading) in readings.iter().enumerate() {
        let first = column(reading.time);
        let end = readings.get(position + 1).map_or(first, |next| column(next.time));
        columns[first..end].iter_mut().for_each(|column| widen(column, [reading.value; 2]));
        (sum, count) = (sum + reading.value * (end - first) as f64, count + end - first);
        if let Some(column) = columns.get_mut(first).filter(|_| axis.range.contains(reading.time)) {
            widen(column, reading.extremes);
            (sum, count) = (sum + reading.value, count + 1);
        }
    }
    (count > 0).then(|| sum / count as f64)
}

impl Lines {
    pub fn new(question: &Question, counter: CounterId, progress: &Progress) -> Result<Self> {
        let (trace, has_fallen) = (&question.focus.trace, AtomicBool::new(false));
        let with = |as_rate: bool| {
            let read = |row: RowId| -> Result<Line> {
                let found =
                    readings::read(trace, row, (counter, as_rate), (question.focus.range, question.bins), progress)?;
                has_fallen.fetch_or(found.has_fallen, Relaxed);
                Ok((row, found.values))
            };
            let (lines, band) = choose(question, counter, read, progress)?;
            Ok(Self { counter, unit: readings::unit(trace, counter, as_rate), lines, band })
        };
        let lines = with(trace.tables().counters[counter.0 as usize].accumulated && !question.shows_totals)?;
        if has_fallen.load(Relaxed) { with(false) } else { Ok(lines) }
    }
}

/// The selected rank's rows have lines, and then by turns the rows with the highest and the lowest means.
fn choose(
    question: &Question,
    counter: CounterId,
    read: impl Fn(RowId) -> Result<Line> + Sync + Copy,
    progress: &Progress,
) -> Result<(Vec<Line>, Option<Band>)> {
    let &Question { focus: Focus { ref trace, ref rows, range, .. }, selected, bins, .. } = question;
    let having = |rows: &mut dyn Iterator<Item = RowId>| -> Result<Vec<RowId>> {
        let keep = |row| {
            progress.check()?;
            Ok(query::counters_of(trace, row)?.contains(&counter).then_some(row))
        };
        rows.map(keep).filter_map(Result::transpose).collect()
    };
    let own = having(&mut selected.iter().flat_map(|&row| trace.process_of(row).row_ids()))?;
    let all = having(&mut rows.iter())?;
    let lines = |others: &mut dyn Iterator<Item = RowId>| -> Result<Vec<_>> {
        own.iter().copied().chain(others.filter(|row| !own.contains(row))).take(MOST_LINES).map(read).collect()
    };
    if all.len() <= MOST_LINES {
        // In the order of their rows, so that a selection changes no colour.
        let mut lines = lines(&mut all.into_iter())?;
        lines.sort_by_key(|&(row, _)| row);
        return Ok((lines, None));
    }

    progress.begin("Reading counters", all.len() as u64);
    let axis = TimeAxis { range, width: bins as f32 };
    let add_rows = |rows: &[RowId]| -> Result<_> {
        let (mut columns, mut means) = (vec![None; bins as usize], Vec::new());
        for &row in rows {
            means.extend(spread(&mut columns, axis, &read(row)?.1).map(|mean| (mean, row)));
            progress.advance(1)?;
        }
        Ok((columns, means))
    };
    let parts: Vec<_> = all.par_chunks(all.len().div_ceil(64)).map(add_rows).collect::<Result<_>>()?;
    let (mut extremes, mut means) = (vec![None; bins as usize], std::collections::VecDeque::new());
    for (columns, part) in parts {
        extremes.iter_mut().zip(columns).for_each(|(sum, column)| column.into_iter().for_each(|own| widen(sum, own)));
        means.extend(part);
    }
    means.make_contiguous().sort_by(|a: &(f64, RowId), b| b.0.total_cmp(&a.0));
    let mut outliers = (0..).map_while(|turn| if turn % 2 == 0 { means.pop_front() } else { means.pop_back() });
    let lines = lines(&mut outliers.by_ref().map(|(_, row)| row))?;
    Ok((lines, Some(Band { rows: all.len(), axis, extremes })))
}
