//! The timeline's picture: from the summaries where their cells are fine enough, and from the events where not.

use std::sync::{Mutex, PoisonError};

use rankline_trace_format::{Nanos, TimeRange};
use rayon::prelude::*;

use super::bins::{Bins, Effort, Shares};
use crate::catalog::{RowId, RowSet, states};
use crate::error::Result;
use crate::events::RowCursor;
use crate::progress::Progress;
use crate::summary::{CELLS, FULL_SHARE, Node, Unit};
use crate::trace::Trace;

/// What a quick picture may decode: about 40 ms on two cores.
const QUICK_STEPS: u64 = 5_000_000;
/// How many trees it may read. Every row of any trace fits, through its groups.
const QUICK_TREES: u64 = 2500;
/// Finding and opening a row's chunk costs as much as this many steps.
const STEPS_TO_OPEN_ROW: f64 = 1500.0;
/// On average half a chunk is passed over to reach a range.
const MOST_EVENTS_TO_PASS: u64 = 4096;
const EVENTS_PASSED_PER_STEP: f64 = 3.0;
/// With fewer cells than this across the picture, one row in detail says more than the mean of all.
const FEWEST_USEFUL_CELLS: u64 = 8;

/// A band's part of the limits above.
#[derive(Clone, Copy)]
struct Budget {
    steps: f64,
    trees: usize,
}

/// Calls `each`, from several threads, with each band's number and shares. Bands of a power of two of rows that
/// start at a multiple of it are the cheapest.
pub fn shares(
    trace: &Trace,
    bands: &[RowSet],
    bins: Bins,
    effort: Effort,
    progress: &Progress,
    each: impl Fn(usize, &Shares) + Sync,
) -> Result<()> {
    let count = bands.len().max(1);
    let [steps, trees] = [QUICK_STEPS, QUICK_TREES].map(|quick| effort.allowance(quick).div_ceil(count as u64));
    let budget = Budget { steps: steps as f64, trees: trees as usize };
    progress.begin("Drawing", count as u64);
    let new_painter = || Painter { trace, progress, shares: Shares::new(bins), cursor: None };
    bands.par_iter().enumerate().try_for_each_init(new_painter, |painter, (number, band)| {
        painter.shares.clear();
        painter.band(band, budget)?;
        painter.totals(band, budget)?;
        each(number, &painter.shares);
        Ok(progress.advance(1)?)
    })
}

/// The shares of all `rows` together.
pub fn total_shares(trace: &Trace, rows: &RowSet, bins: Bins, effort: Effort, progress: &Progress) -> Result<Shares> {
    const BANDS: usize = 32;
    let summaries = &trace.manifest.summaries;
    let units = summaries.cover(rows);
    let bands: Vec<RowSet> = (units.chunks(units.len().div_ceil(BANDS).max(1)))
        .map(|units| RowSet::from_ranges(units.iter().map(|&unit| summaries.rows(unit))))
        .collect();
    // Summed in order, so that the same question gets the same floats.
    let parts = Mutex::new(vec![Shares::default(); bands.len()]);
    let keep =
        |band: usize, shares: &Shares| parts.lock().unwrap_or_else(PoisonError::into_inner)[band] = shares.clone();
    shares(trace, &bands, bins, effort, progress, keep)?;
    let mut total = Shares::new(bins);
    for (band, part) in bands.iter().zip(parts.into_inner().unwrap_or_else(PoisonError::into_inner)) {
        total.add(&part, band.len() as f32 / rows.len() as f32);
    }
    Ok(total)
}

/// About how many events `row` has in `range`. It decodes none.
pub fn estimate_events(trace: &Trace, row: RowId, range: TimeRange) -> Result<u64> {
    let mut steps = 0.0;
    trace.root(row)?.walk(range, &mut |node| {
        let is_enough = node.is_leaf() || node.tile.range().intersection(range) == node.tile.range();
        steps += if is_enough { steps_within(node, range) } else { 0.0 };
        Ok(!is_enough)
    })?;
    Ok(steps.ceil() as u64)
}

fn steps_within(node: &Node, range: TimeRange) -> f64 {
    let tile = node.tile.range();
    node.steps as f64 * tile.intersection(range).duration().0 as f64 / tile.duration().0 as f64
}

struct Painter<'a> {
    trace: &'a Trace,
    progress: &'a Progress,
    shares: Shares,
    cursor: Option<RowCursor<'a>>,
}

impl<'a> Painter<'a> {
    fn band(&mut self, band: &RowSet, budget: Budget) -> Result<()> {
        let (trace, bins) = (self.trace, self.shares.bins());
        let (summaries, range) = (&trace.manifest.summaries, bins.range());
        let mut units = summaries.cover(band);
        if units.len() > budget.trees {
            self.shares.coarse = true;
            units.sort_by_key(|unit| std::cmp::Reverse(unit.level));
            units = units.iter().copied().step_by(units.len().div_ceil(budget.trees)).collect();
        }
        let row_weight = 1.0 / units.iter().map(|&unit| summaries.rows(unit).len()).sum::<usize>() as f32;
        let weight = |unit: Unit| summaries.rows(unit).len() as f32 * row_weight;

        let mut too_wide: Vec<(Unit, Node)> = Vec::new();
        for &unit in &units {
            trace.root(unit)?.walk(range, &mut |node| {
                let is_fine_enough = node.tile.cell_shift() <= bins.shift || node.steps == 0;
                if is_fine_enough {
                    self.cells(node, weight(unit))?;
                } else if node.is_leaf() {
                    too_wide.push((unit, *node));
                }
                Ok(!is_fine_enough)
            })?;
        }

        let by_unit = || too_wide.chunk_by(|a, b| a.0 == b.0);
        let cost_of_one_row = |leaves: &[(Unit, Node)]| {
            let rows = summaries.rows(leaves[0].0);
            let to_seek =
                trace.rows()[rows.start as usize].events.min(MOST_EVENTS_TO_PASS) as f64 / EVENTS_PASSED_PER_STEP;
            STEPS_TO_OPEN_ROW
                + to_seek
                + leaves.iter().map(|(_, leaf)| steps_within(leaf, range)).sum::<f64>() / rows.len() as f64
        };
        let cost: f64 =
            by_unit().map(|leaves| cost_of_one_row(leaves) * summaries.rows(leaves[0].0).len() as f64).sum();
        if cost <= budget.steps {
            for leaves in by_unit() {
                let ranges: Vec<_> = leaves.iter().map(|(_, leaf)| leaf.tile.range().intersection(range)).collect();
                summaries.rows(leaves[0].0).try_for_each(|row| self.events(RowId(row), &ranges, row_weight))?;
            }
            return Ok(());
        }

        self.shares.coarse = true;
        let is_featureless =
            too_wide.iter().all(|(_, leaf)| range.duration().0 >> leaf.tile.cell_shift() < FEWEST_USEFUL_CELLS);
        match by_unit().next().filter(|leaves| is_featureless && cost_of_one_row(leaves) <= budget.steps) {
            Some(leaves) => {
                self.shares.clear();
                self.shares.coarse = true;
                self.events(RowId(summaries.rows(leaves[0].0).start), &[range], 1.0)
            }
            None => too_wide.iter().try_for_each(|(unit, leaf)| self.cells(leaf, weight(*unit))),
        }
    }

    /// Each bin of a summary has the same shares all along.
    fn totals(&mut self, band: &RowSet, budget: Budget) -> Result<()> {
        /// Reading a row's totals costs as much as this many steps.
        const STEPS_PER_ROW: f64 = 20_000.0;
        let range = self.shares.bins().range();
        if self.trace.events_from().is_none_or(|from| from <= range.start) {
            return Ok(());
        }
        let stride = (band.len() as f64 * STEPS_PER_ROW / budget.steps).ceil().max(1.0) as usize;
        let weight = 1.0 / band.len().div_ceil(stride) as f32;
        self.shares.coarse |= stride > 1 && band.len() > 1;
        for row in band.iter().step_by(stride) {
            self.progress.check()?;
            for bin in self.trace.source().totals(row, range)?.time.iter().filter(|bin| bin.range.overlaps(range)) {
                let shown = bin.range.intersection(range);
                for &(subject, sum) in bin.sums.iter().filter(|(_, sum)| sum.time > 0) {
                    if let Some(region) = self.trace.row(row).state_of(subject) {
                        let share = sum.time as f32 / bin.range.duration().0 as f32;
                        self.shares.paint(region, shown.start, shown.end, weight * share);
                    }
                }
            }
        }
        Ok(())
    }

    fn cells(&mut self, node: &Node, weight: f32) -> Result<()> {
        let (bins, tile) = (self.shares.bins(), node.tile);
        let (range, weight) = (bins.range(), weight / f32::from(FULL_SHARE));
        let is_aligned = tile.cell_shift() == bins.shift && tile.range().intersection(range) == tile.range();
        node.each_lane(self.trace.tables().regions.len(), |lane| {
            if lane.exclusive == 0 || lane.region == states::SUMMARISED {
                return;
            }
            let shares = lane.cells.shares();
            if is_aligned {
                let values = &mut self.shares.lane(lane.region)[bins.holding(Nanos(tile.start))..][..CELLS];
                values.iter_mut().zip(shares).for_each(|(value, share)| *value += f32::from(share) * weight);
                return;
            }
            for (share, cell) in shares.into_iter().zip(0u64..).filter(|&(share, _)| share != 0) {
                let [start, end] = [cell, cell + 1].map(|cell| Nanos(tile.start + (cell << tile.cell_shift())));
                self.shares.paint(lane.region, start.max(range.start), end.min(range.end), f32::from(share) * weight);
            }
        })
    }

    fn events(&mut self, row: RowId, ranges: &[TimeRange], weight: f32) -> Result<()> {
        let all = TimeRange::new(ranges[0].start, ranges[ranges.len() - 1].end);
        let mut cursor = self.trace.events_recycling(row, all, self.cursor.take())?;
        for &range in ranges {
            self.progress.check()?;
            cursor.seek(range);
            let (mut now, mut state) = (range.start, cursor.state());
            while let Some(step) = cursor.step() {
                if let Some(region) = state.filter(|&state| state != states::SUMMARISED) {
                    self.shares.paint(region, now, step.time, weight);
                }
                (now, state) = (step.time, cursor.state());
            }
            if let Some(region) = state.filter(|&state| state != states::SUMMARISED) {
                self.shares.paint(region, now, range.end, weight);
            }
        }
        cursor.finish()?;
        self.cursor = Some(cursor);
        Ok(())
    }
}
