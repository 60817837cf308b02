//! One counter over many rows: a line for a few of them, and the band that all of them lie in.

use rankline_analysis::format::CounterId;
use rankline_analysis::{Bins, CounterSeries, Nanos, Result, RowId, RowSet, TimeRange, Trace, query};
use rankline_picture::axis::TimeAxis;
use rankline_picture::shared::Shared;
use rayon::prelude::*;

use crate::job::Worker;

pub const MOST_LINES: usize = 6;

#[derive(Clone, PartialEq)]
pub struct Question {
    pub trace: Shared<Trace>,
    pub rows: Shared<RowSet>,
    pub selected: Option<RowId>,
    pub counter: CounterId,
    pub as_rate: bool,
    pub range: TimeRange,
    pub bins: u32,
}

/// A value that holds from its time to the next, with the extremes of what it stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub time: Nanos,
    pub value: f64,
    pub extremes: [f64; 2],
}

#[derive(Default)]
pub struct Lines {
    pub lines: Vec<(RowId, Vec<Reading>)>,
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

fn readings(series: &CounterSeries, as_rate: bool) -> Vec<Reading> {
    let plain = |(time, value)| Reading { time, value, extremes: [value; 2] };
    let binned = series.bins.iter().flatten().map(|bin| Reading { extremes: [bin.min, bin.max], ..plain(bin.last) });
    let mut readings: Vec<_> = series.before.map(plain).into_iter().chain(binned).collect();
    if as_rate {
        let rate =
            |pair: &[Reading]| (pair[1].value - pair[0].value) * 1e9 / (pair[1].time - pair[0].time).0.max(1) as f64;
        let mut rates: Vec<_> = readings.windows(2).map(|pair| plain((pair[0].time, rate(pair)))).collect();
        // The last reading only ends the last rate.
        rates.extend(rates.last().zip(readings.last()).map(|(rate, last)| Reading { time: last.time, ..*rate }));
        readings = rates;
    }
    readings.retain(|reading| reading.extremes.iter().chain([&reading.value]).all(|value| value.is_finite()));
    readings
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

/// The selected rank's rows have lines, and then by turns the rows with the highest and the lowest means.
pub fn compute(question: &Question, worker: &Worker<Lines>) -> Result<Lines> {
    let Question { trace, rows, selected, counter, as_rate, range, bins } = question;
    let read = |row: RowId| -> Result<_> {
        // Past the view's end too, since a rate needs the reading after.
        let wider = TimeRange::new(range.start, range.end + range.duration());
        let series = query::counter_series(trace, row, *counter, Bins::covering(wider, 3 * bins), &worker.progress)?;
        Ok((row, readings(&series, *as_rate)))
    };
    let having = |rows: &mut dyn Iterator<Item = RowId>| -> Result<Vec<RowId>> {
        let keep = |row| {
            worker.progress.check()?;
            Ok(query::counters_of(trace, row)?.contains(counter).then_some(row))
        };
        rows.map(keep).filter_map(Result::transpose).collect()
    };
    let own = having(&mut selected.iter().flat_map(|&row| trace.process_of(row).row_ids()))?;
    let all = having(&mut rows.iter())?;
    let lines = |others: &mut dyn Iterator<Item = RowId>| -> Result<Vec<_>> {
        own.iter().copied().chain(others.filter(|row| !own.contains(row))).take(MOST_LINES).map(read).collect()
    };
    if all.len() <= MOST_LINES {
        return Ok(Lines { lines: lines(&mut all.into_iter())?, band: None });
    }

    worker.progress.begin("Reading counters", all.len() as u64);
    let axis = TimeAxis { range: *range, width: *bins as f32 };
    let add_rows = |rows: &[RowId]| -> Result<_> {
        let (mut columns, mut means) = (vec![None; *bins as usize], Vec::new());
        for &row in rows {
            means.extend(spread(&mut columns, axis, &read(row)?.1).map(|mean| (mean, row)));
            worker.progress.advance(1)?;
        }
        Ok((columns, means))
    };
    let parts: Vec<_> = all.par_chunks(all.len().div_ceil(64)).map(add_rows).collect::<Result<_>>()?;
    let (mut extremes, mut means) = (vec![None; *bins as usize], std::collections::VecDeque::new());
    for (columns, part) in parts {
        extremes.iter_mut().zip(columns).for_each(|(sum, column)| column.into_iter().for_each(|own| widen(sum, own)));
        means.extend(part);
    }
    means.make_contiguous().sort_by(|a: &(f64, RowId), b| b.0.total_cmp(&a.0));
    let mut outliers = (0..).map_while(|turn| if turn % 2 == 0 { means.pop_front() } else { means.pop_back() });
    let lines = lines(&mut outliers.by_ref().map(|(_, row)| row))?;
    Ok(Lines { lines, band: Some(Band { rows: all.len(), axis, extremes }) })
}

#[cfg(test)]
mod tests {
    use rankline_analysis::CounterBin;

    use super::*;

    #[test]
    fn a_running_total_becomes_a_rate_between_its_readings() {
        let bin = |seconds: u64, value| {
            Some(CounterBin { min: value, max: value, last: (Nanos(seconds * 1_000_000_000), value) })
        };
        let series = CounterSeries { before: Some((Nanos(0), 10.0)), bins: vec![bin(2, 30.0), None, bin(6, 34.0)] };
        let rates: Vec<_> =
            readings(&series, true).iter().map(|reading| (reading.time.0 / 1_000_000_000, reading.value)).collect();
        assert_eq!(rates, [(0, 10.0), (2, 1.0), (6, 1.0)]);
    }
}
