//! Fills the time that a thread computes with the functions that samples found it in.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rankline_analysis::{Effort, Nanos, Progress, RegionSet, Result, RowId, RowSet, Trace, query};

use super::columns::{Columns, cover};
use crate::axis::TimeAxis;
use crate::palette::Palette;

/// As a depth: the function that was running, however deep.
pub const INNERMOST: u32 = u32::MAX;
/// A band of more rows is filled from so many of them.
const ROWS_IN_A_BAND: usize = 8;
/// What a quick picture may decode: about 20 ms on two cores.
const QUICK_EVENTS: u64 = 4_000_000;
const EVENTS_TO_OPEN_ROW: u64 = 4096;

/// A stretch of work this long is seen as a thing of its own, and is filled only from its own samples.
pub fn distinct_stretch(axis: TimeAxis) -> Nanos {
    Nanos((16.0 * axis.nanos_per_pixel()).ceil() as u64)
}

pub struct Filler<'a> {
    trace: &'a Trace,
    palette: &'a Palette,
    computing: RegionSet,
    depth: u32,
    distinct: Nanos,
    /// The most frames that a sample has had.
    pub deepest: AtomicU32,
}

fn some_of(rows: &RowSet) -> Vec<RowId> {
    // An odd step, so that it does not pick the same thread of every rank.
    rows.iter().step_by(rows.len().div_ceil(ROWS_IN_A_BAND) | 1).collect()
}

impl<'a> Filler<'a> {
    /// `None` if filling `bands` would take too long for `effort`.
    pub fn new(
        trace: &'a Trace,
        scene: &'a super::Scene,
        depth: u32,
        bands: &[RowSet],
        effort: Effort,
    ) -> Result<Option<Self>> {
        let (read, mut events) = (query::sampled_surroundings(trace, scene.axis.range), 0u64);
        for row in bands.iter().filter(|_| effort != Effort::Exact).flat_map(some_of) {
            events =
                events.saturating_add(query::estimate_events(trace, row, read)?).saturating_add(EVENTS_TO_OPEN_ROW);
            if events > effort.allowance(QUICK_EVENTS) {
                return Ok(None);
            }
        }
        let (computing, distinct) = (trace.tables().computing_regions(), distinct_stretch(scene.axis));
        Ok(Some(Self { trace, palette: &scene.palette, computing, depth, distinct, deepest: AtomicU32::new(0) }))
    }

    /// Hands each column's computing time, as far as samples speak for it, to their functions. `axis` counts pixels.
    pub fn fill(&self, columns: &mut Columns, rows: &RowSet, axis: TimeAxis, progress: &Progress) -> Result<()> {
        let (tables, rows, width) = (self.trace.tables(), some_of(rows), columns.width);
        let (mut functions, mut covered) = (BTreeMap::new(), vec![0.0f32; width]);
        for &row in &rows {
            for span in query::sampled_spans(self.trace, row, axis.range, &self.computing, self.distinct, progress)? {
                self.deepest.fetch_max(tables.frames_of(span.stack).count() as u32, Relaxed);
                let function = tables.frame_at(span.stack, self.depth).function;
                let shares = functions.entry(function).or_insert_with(|| vec![0.0f32; width]);
                for (column, part) in cover(axis, span.range.start, span.range.end) {
                    shares[column] += part;
                    covered[column] += part;
                }
            }
        }
        let is_filled = |region| self.computing.contains(region) && !self.palette.look(region).hidden;
        let mut computing: Vec<_> = columns.regions.iter_mut().filter(|(region, _)| is_filled(*region)).collect();
        for (column, &covered) in covered.iter().enumerate().filter(|(_, covered)| **covered > 0.0) {
            let work: f32 = computing.iter().map(|(_, shares)| shares[column]).sum();
            let filled = work.min(covered / rows.len() as f32);
            computing.iter_mut().for_each(|(_, shares)| shares[column] *= 1.0 - filled / work.max(f32::MIN_POSITIVE));
            functions.values_mut().for_each(|shares| shares[column] *= filled / covered);
        }
        columns
            .regions
            .extend(functions.into_iter().map(|(function, shares)| (self.palette.state_of(function), shares)));
        Ok(())
    }
}
