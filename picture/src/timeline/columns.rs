//! The share of each region in each pixel column of one band.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rankline_analysis::format::RegionId;
use rankline_analysis::{Bins, Nanos, Progress, Result, RowId, RowSet, Shares, Trace};
use rayon::prelude::*;

use crate::axis::TimeAxis;
use crate::filter::judge_calls;

pub fn in_pixels(axis: TimeAxis, scale: f32) -> TimeAxis {
    TimeAxis { width: (axis.width * scale).round().max(1.0), ..axis }
}

pub struct Columns {
    pub width: usize,
    pub regions: Vec<(RegionId, Vec<f32>)>,
    /// Time in calls that the duration filter hides; empty without that filter.
    pub filtered: Vec<f32>,
}

/// Spreads the index's bins, which are powers of two, over pixel columns, which are not.
pub struct Resampler {
    pub bins: Bins,
    width: usize,
    /// A column, a bin, and the part of the column that the bin covers.
    overlaps: Vec<(u32, u32, f32)>,
}

impl Resampler {
    /// `axis` counts pixels.
    pub fn new(axis: TimeAxis, bins_per_pixel: u32) -> Self {
        let width = axis.width as usize;
        let bins = Bins::covering(axis.range, (width as u32 * bins_per_pixel).max(2));
        let mut overlaps = Vec::new();
        for bin in 0..bins.count {
            let span = bins.bin(bin);
            overlaps.extend(cover(axis, span.start, span.end).map(|(column, part)| (column as u32, bin, part)));
        }
        Self { bins, width, overlaps }
    }

    pub fn columns(&self, shares: &Shares) -> Columns {
        let spread = |(region, bins): (RegionId, &[f32])| {
            let mut columns = vec![0.0; self.width];
            for &(column, bin, part) in &self.overlaps {
                columns[column as usize] += part * bins[bin as usize];
            }
            (region, columns)
        };
        Columns { width: self.width, regions: shares.lanes().map(spread).collect(), filtered: Vec::new() }
    }
}

/// The columns that a span of time meets, and the part of each that it covers.
pub fn cover(axis: TimeAxis, start: Nanos, end: Nanos) -> impl Iterator<Item = (usize, f32)> {
    let [left, right] = [start, end].map(|time| axis.exact_x(time).clamp(0.0, axis.width.into()));
    let part = move |column: usize| (right.min(column as f64 + 1.0) - left.max(column as f64)) as f32;
    (left as usize..right.ceil() as usize).map(move |column| (column, part(column)))
}

impl Columns {
    /// Reads every call of `rows`, since the index does not know how long each took. With a `depth`, it gives that
    /// level of the stack, and otherwise the innermost calls.
    pub fn of_durations(
        trace: &Trace,
        rows: &RowSet,
        depth: Option<u32>,
        axis: TimeAxis,
        durations: &RangeInclusive<Nanos>,
        progress: &Progress,
    ) -> Result<Self> {
        const MOST_PARTS: usize = 16;
        let (rows, weight): (Vec<RowId>, _) = (rows.iter().collect(), 1.0 / rows.len() as f32);
        let of_part = |rows| Self::of_part(trace, rows, (depth, weight), axis, durations, progress);
        let parts: Vec<Self> =
            rows.par_chunks(rows.len().div_ceil(MOST_PARTS).max(1)).map(of_part).collect::<Result<_>>()?;
        let width = axis.width as usize;
        let (mut regions, mut filtered) = (BTreeMap::new(), vec![0.0; width]);
        let add = |sum: &mut Vec<f32>, part: Vec<f32>| sum.iter_mut().zip(part).for_each(|(sum, share)| *sum += share);
        for part in parts {
            add(&mut filtered, part.filtered);
            for (region, shares) in part.regions {
                add(regions.entry(region).or_insert_with(|| vec![0.0; width]), shares);
            }
        }
        Ok(Self { width, regions: regions.into_iter().collect(), filtered })
    }

    fn of_part(
        trace: &Trace,
        rows: &[RowId],
        (depth, weight): (Option<u32>, f32),
        axis: TimeAxis,
        durations: &RangeInclusive<Nanos>,
        progress: &Progress,
    ) -> Result<Self> {
        let width = axis.width as usize;
        let mut regions = BTreeMap::<RegionId, Vec<f32>>::new();
        let mut filtered = vec![0.0; width];
        // For each depth, the time in calls whose caller has yet to come.
        let mut inner: Vec<Vec<f32>> = Vec::new();
        for &row in rows {
            judge_calls(trace, row, axis.range, durations, progress, |call, passes| {
                if depth.is_some_and(|depth| depth != call.depth) {
                    return;
                }
                let level = call.depth as usize;
                inner.resize_with(inner.len().max(level + 2), || vec![0.0; width]);
                let shares =
                    if passes { regions.entry(call.region).or_insert_with(|| vec![0.0; width]) } else { &mut filtered };
                for (column, part) in cover(axis, call.entered, call.left) {
                    shares[column] += weight * (part - std::mem::take(&mut inner[level + 1][column]));
                    inner[level][column] += part;
                }
            })?;
        }
        Ok(Self { width, regions: regions.into_iter().collect(), filtered })
    }
}
