//! A counter on one row, as values that each hold for a time.

use rankline_analysis::format::CounterId;
use rankline_analysis::{Bins, CounterBin, CounterSeries, Nanos, Progress, Result, RowId, TimeRange, Trace, query};

use crate::words;

/// A value that holds from its time to the next, with the extremes of what it stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub time: Nanos,
    pub value: f64,
    pub extremes: [f64; 2],
}

/// What [`read`] gives.
pub struct Readings {
    pub values: Vec<Reading>,
    /// They are rates, and the total that they come from falls somewhere. So it is a level, whatever it is called.
    pub has_fallen: bool,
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

/// The readings about `range`, no closer than a `bins`-th of it.
pub fn read(
    trace: &Trace,
    row: RowId,
    (counter, as_rate): (CounterId, bool),
    (range, bins): (TimeRange, u32),
    progress: &Progress,
) -> Result<Readings> {
    let bins = Bins::covering(range, bins + bins / 2);
    let mut series = query::counter_series(trace, row, counter, bins, progress)?;
    // The last value in view holds until the next, however far off that is.
    let after = query::counter_after(trace, row, counter, bins.range().end)?;
    series.bins.push(after.map(|last| CounterBin { min: last.1, max: last.1, last }));
    let values = readings(&series, as_rate);
    let falls =
        values.iter().any(|rate| rate.value < 0.0) || series.bins.iter().flatten().any(|bin| bin.last.1 < bin.max);
    Ok(Readings { values, has_fallen: as_rate && (falls || query::ends_lower(trace, row, counter)?) })
}

pub fn unit(trace: &Trace, counter: CounterId, as_rate: bool) -> String {
    let unit = trace.tables().counters[counter.0 as usize].unit.trim_matches('#');
    words::one_line(&format!("{unit}{}", if as_rate { "/s" } else { "" }))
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
