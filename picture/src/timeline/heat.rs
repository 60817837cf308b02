//! The rows coloured by a measure, in place of their functions.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use rankline_analysis::format::{CounterId, ThreadKind};
use rankline_analysis::{Diagnosis, Effort, Progress, Result, RowId, RowSet, TimeRange, Trace, query};
use rayon::prelude::*;

use super::columns::{Resampler, cover, in_pixels};
use super::{Picture, Scene};
use crate::axis::TimeAxis;
use crate::canvas::{Anchor, Area, Canvas, text_width};
use crate::colour::Theme;
use crate::palette::Group;
use crate::rows::Band;
use crate::scale::Scale;
use crate::shared::Shared;
use crate::{readings, words};

/// What a quick picture may decode: about 20 ms on two cores.
const QUICK_EVENTS: u64 = 4_000_000;
const EVENTS_TO_OPEN_ROW: u64 = 4096;

#[derive(Clone, Debug, PartialEq)]
pub enum Heat {
    /// The length of the computation between two calls.
    Computation,
    /// The share of the time that a row waits. Without a diagnosis that has every wait, the whole calls count.
    Waiting(Option<Shared<Diagnosis>>),
    Counter(CounterId),
}

/// A value for each column of pixels, which is NaN where there is none.
type Values = Vec<f32>;

pub struct HeatMap {
    pub title: String,
    /// `None` if nothing in view has a value.
    scale: Option<Scale>,
    /// That of a counter, or `ns` or `%`.
    unit: String,
    /// By first lane.
    values: Vec<(usize, Values)>,
}

impl HeatMap {
    fn describe(&self, value: f64) -> String {
        if self.unit == "%" { words::percent(value) } else { words::quantity(value, &self.unit) }
    }

    /// The value in `band` at a column of pixels.
    pub fn value_at(&self, band: &Band, column: usize) -> Option<String> {
        let (_, values) = self.values.iter().find(|(lane, _)| *lane == band.lanes.start)?;
        values.get(column).filter(|value| !value.is_nan()).map(|&value| self.describe(value.into()))
    }

    /// What [`Self::draw_key`] says.
    pub fn key(&self) -> String {
        match self.scale {
            Some(scale) => {
                format!("{}: {} to {}", self.title, self.describe(scale.least), self.describe(scale.greatest))
            }
            None => format!("{}: no values here", self.title),
        }
    }

    /// One line: the title and the scale.
    pub fn draw_key(&self, canvas: &mut dyn Canvas, area: Area, size: f32, theme: Theme) {
        const BAR: f32 = 120.0;
        let y = area.centre()[1];
        let Some(scale) = self.scale else {
            return canvas.fitted_text([area.left, y], Anchor::Start, &self.key(), (size, theme.text()), area.width);
        };
        let [least, greatest] = [scale.least, scale.greatest].map(|value| self.describe(value));
        let bar = Area { left: area.left + text_width(&least, size) + 6.0, top: y - 5.0, width: BAR, height: 10.0 };
        canvas.text([area.left, y], Anchor::Start, &least, size, theme.text());
        scale.draw_bar(canvas, bar, theme);
        canvas.text([bar.right() + 6.0, y], Anchor::Start, &greatest, size, theme.text());
        let left = bar.right() + text_width(&greatest, size) + 20.0;
        canvas.fitted_text([left, y], Anchor::Start, &self.title, (size, theme.text()), area.right() - left);
    }
}

/// Means over time, column by column.
struct Means {
    axis: TimeAxis,
    /// The weighted sum, and the weight.
    sums: Vec<(f64, f32)>,
}

impl Means {
    fn new(axis: TimeAxis) -> Self {
        Self { axis, sums: vec![(0.0, 0.0); axis.width as usize] }
    }

    fn add(&mut self, range: TimeRange, value: f64) {
        for (column, part) in cover(self.axis, range.start, range.end) {
            let (sum, weight) = &mut self.sums[column];
            (*sum, *weight) = (*sum + value * f64::from(part), *weight + part);
        }
    }

    fn finish(self) -> Values {
        self.sums.into_iter().map(|(sum, weight)| (sum / f64::from(weight)) as f32).collect()
    }
}

/// The rows of each band that `effort` can read, and whether those are not all.
fn affordable(trace: &Trace, bands: &[RowSet], range: TimeRange, effort: Effort) -> Result<(Vec<Vec<RowId>>, bool)> {
    for most_rows in [usize::MAX, 1] {
        let rows = || bands.iter().map(|band| band.iter().take(most_rows));
        let (mut events, allowance) = (0u64, effort.allowance(QUICK_EVENTS));
        let mut unread = rows().flatten().filter(|_| effort != Effort::Exact);
        while let Some(row) = unread.next().filter(|_| events <= allowance) {
            events = events.saturating_add(query::estimate_events(trace, row, range)? + EVENTS_TO_OPEN_ROW);
        }
        if events <= allowance {
            return Ok((rows().map(Iterator::collect).collect(), most_rows == 1));
        }
    }
    Ok((vec![Vec::new(); bands.len()], true))
}

/// A band has the greatest value of its rows, so that one odd row among thousands still shows.
fn greatest(
    bands: &[Vec<RowId>],
    axis: TimeAxis,
    of_row: impl Fn(RowId) -> Result<Values> + Sync,
) -> Result<Vec<Values>> {
    let none = || vec![f32::NAN; axis.width as usize];
    let join = |one: Values, other: Values| Ok(one.into_iter().zip(other).map(|(one, other)| one.max(other)).collect());
    bands.par_iter().map(|rows| rows.par_iter().map(|&row| of_row(row)).try_reduce(none, join)).collect()
}

fn computation(trace: &Trace, bands: &[Vec<RowId>], axis: TimeAxis, progress: &Progress) -> Result<Vec<Values>> {
    let computing = trace.tables().computing_regions();
    greatest(bands, axis, |row| {
        let mut means = Means::new(axis);
        progress.check()?;
        query::bursts(trace, row, axis.range, &computing, progress, |burst| {
            means.add(burst, burst.duration().0 as f64)
        })?;
        Ok(means.finish())
    })
}

/// Also says whether they are rates.
fn counter_values(
    trace: &Trace,
    counter: CounterId,
    bands: &[Vec<RowId>],
    axis: TimeAxis,
    progress: &Progress,
) -> Result<(Vec<Values>, bool)> {
    // A row of metrics has no lane, and speaks for its rank.
    let holder = |row: RowId| -> Result<_> {
        let metrics = trace.process_of(row).row_ids().filter(|&other| trace.row(other).kind == ThreadKind::Metric);
        for row in [row].into_iter().chain(metrics) {
            if query::counters_of(trace, row)?.contains(&counter) {
                return Ok(Some(row));
            }
        }
        Ok(None)
    };
    let has_fallen = AtomicBool::new(false);
    let read = |as_rate: bool| {
        greatest(bands, axis, |row| {
            let mut means = Means::new(axis);
            progress.check()?;
            if let Some(row) = holder(row)? {
                let found = readings::read(trace, row, (counter, as_rate), (axis.range, axis.width as u32), progress)?;
                has_fallen.fetch_or(found.has_fallen, Relaxed);
                found
                    .values
                    .windows(2)
                    .for_each(|pair| means.add(TimeRange::new(pair[0].time, pair[1].time), pair[0].value));
            }
            Ok(means.finish())
        })
    };
    let as_rate = trace.tables().counters[counter.0 as usize].accumulated;
    let values = read(as_rate)?;
    Ok(if has_fallen.load(Relaxed) { (read(false)?, false) } else { (values, as_rate) })
}

/// Also says whether they are coarse.
fn waiting(
    trace: &Trace,
    scene: &Scene,
    diagnosis: Option<&Diagnosis>,
    (bands, rows): (&[&Band], &[RowSet]),
    effort: Effort,
    progress: &Progress,
) -> Result<(Vec<Values>, bool)> {
    let axis = in_pixels(scene.axis, scene.scale);
    let (resampler, found) = (Resampler::new(axis, 1), Mutex::new((vec![Vec::new(); bands.len()], false)));
    query::shares(trace, rows, resampler.bins, effort, progress, |band, shares| {
        let mut values = vec![f32::NAN; axis.width as usize];
        for (region, shares) in resampler.columns(shares).regions {
            let group = scene.palette.look(region).group;
            let weight = f32::from(diagnosis.is_none() && group.can_wait());
            for (value, share) in
                values.iter_mut().zip(shares).filter(|(_, share)| *share > 0.0 && group != Group::Unrecorded)
            {
                *value = value.max(0.0) + weight * share;
            }
        }
        let mut found = found.lock().unwrap_or_else(PoisonError::into_inner);
        found.0[band] = values;
        found.1 |= shares.coarse;
    })?;
    let (mut values, coarse) = found.into_inner().unwrap_or_else(PoisonError::into_inner);
    let Some(diagnosis) = diagnosis else { return Ok((values, coarse)) };
    for wait in diagnosis.longest_waits.iter().filter(|wait| wait.range.overlaps(axis.range)) {
        let Some(lane) = scene.rows.lanes.lane_of(wait.row) else { continue };
        let band = bands.partition_point(|band| band.lanes.end <= lane);
        if bands.get(band).is_some_and(|band| band.lanes.contains(&lane)) {
            let parts = cover(axis, wait.range.start, wait.range.end);
            parts.for_each(|(column, part)| values[band][column] += part / rows[band].len() as f32);
        }
    }
    // Outside its window, waits were not looked for.
    let [first, end] =
        [diagnosis.window.start, diagnosis.window.end].map(|time| axis.x(time).round().clamp(0.0, axis.width) as usize);
    for values in &mut values {
        values[..first].fill(f32::NAN);
        values[end..].fill(f32::NAN);
    }
    Ok((values, coarse))
}

pub fn paint(
    trace: &Trace,
    scene: &Scene,
    heat: &Heat,
    (bands, rows): (&[Band], &[RowSet]),
    effort: Effort,
    progress: &Progress,
) -> Result<Picture> {
    let (axis, theme) = (in_pixels(scene.axis, scene.scale), scene.palette.theme);
    let (bands, rows): (Vec<_>, Vec<_>) =
        bands.iter().zip(rows.iter().cloned()).filter(|(_, rows)| !rows.is_empty()).unzip();
    let of_line = if rows.iter().any(|rows| rows.len() > 1) { ", the greatest of a line's rows" } else { "" };
    let (title, unit, values, coarse) = match heat {
        Heat::Computation => {
            let (rows, coarse) = affordable(trace, &rows, axis.range, effort)?;
            (
                format!("Length of the computation{of_line}"),
                "ns".into(),
                computation(trace, &rows, axis, progress)?,
                coarse,
            )
        }
        &Heat::Counter(counter) => {
            let (rows, coarse) = affordable(trace, &rows, axis.range, effort)?;
            let (values, as_rate) = counter_values(trace, counter, &rows, axis, progress)?;
            let name = words::one_line(&trace.tables().counters[counter.0 as usize].name);
            (format!("{name}{of_line}"), readings::unit(trace, counter, as_rate), values, coarse)
        }
        Heat::Waiting(diagnosis) => {
            let diagnosis = diagnosis.as_deref().map(Diagnosis::detailed).filter(|diagnosis| !diagnosis.has_more_waits);
            let (values, coarse) = waiting(trace, scene, diagnosis, (&bands, &rows), effort, progress)?;
            let title =
                if diagnosis.is_some() { "Share of time waiting" } else { "Share of time in MPI and synchronisation" };
            (title.into(), "%".into(), values, coarse)
        }
    };
    let known = || values.iter().flatten().filter(|value| value.is_finite()).map(|&value| f64::from(value));
    let scale = known().reduce(f64::max).map(|greatest| match heat {
        Heat::Computation => Scale::linear(0.0, greatest),
        Heat::Waiting(_) => Scale::of_waiting(),
        Heat::Counter(_) => Scale::linear(known().fold(greatest, f64::min), greatest),
    });

    let mut picture = Picture { coarse, ..Picture::blank(scene) };
    for (band, values) in bands.iter().zip(&values) {
        let colour =
            |value: &f32| scale.filter(|_| value.is_finite()).map(|scale| scale.colour((*value).into(), theme));
        let line: Vec<_> = values.iter().map(|value| colour(value).unwrap_or(theme.surface()).opaque()).collect();
        scene.lines_of(band).for_each(|y| picture.states.line_mut(y).copy_from_slice(&line));
    }
    picture.heat =
        Some(HeatMap { title, scale, unit, values: bands.iter().map(|band| band.lanes.start).zip(values).collect() });
    Ok(picture)
}
