//! A row opened down to its call stack.

use rankline_trace_format::{Event, Nanos, RegionId, TimeRange};
use rustc_hash::FxHashMap;

use super::bins::{Bins, Effort, Shares};
use crate::catalog::RowId;
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::Trace;

/// The bins are walked in this many pieces. A quick picture reads the start of each, and spreads that over the rest.
const PIECES: u32 = 200;
const QUICK_STEPS_PER_PIECE: u64 = 8192;

/// The shares at each depth of the stack, outermost first.
pub fn stack_shares(trace: &Trace, row: RowId, bins: Bins, effort: Effort, progress: &Progress) -> Result<Vec<Shares>> {
    let most_steps = effort.allowance(QUICK_STEPS_PER_PIECE);
    let (mut depths, mut coarse) = (Vec::<Shares>::new(), false);
    let mut cursor = trace.events(row, bins.range())?;
    let mut seen: FxHashMap<(usize, RegionId), u64> = FxHashMap::default();
    let bins_per_piece = bins.count.div_ceil(PIECES).max(1);
    for first in (0..bins.count).step_by(bins_per_piece as usize) {
        progress.check()?;
        let piece = TimeRange::new(bins.bin(first).start, bins.bin(bins.count.min(first + bins_per_piece)).start);
        seen.clear();
        let mut paint = |depth: usize, region, entered: Nanos, left: Nanos| {
            depths.resize_with(depths.len().max(depth + 1), || Shares::new(bins));
            depths[depth].paint(region, entered.max(piece.start), left, 1.0);
            if effort != Effort::Exact {
                *seen.entry((depth, region)).or_default() += (left - entered.max(piece.start)).0;
            }
        };
        cursor.seek(piece);
        let (mut steps, mut read_until) = (0, piece.end);
        while let Some(step) = cursor.step() {
            if let (Event::Leave { .. }, Some(call)) = (step.event, cursor.last_left()) {
                paint(cursor.stack().len(), call.region, call.entered, step.time);
            }
            steps += 1;
            if steps >= most_steps && step.time > piece.start {
                read_until = step.time;
                break;
            }
        }
        cursor.stack().iter().enumerate().for_each(|(depth, call)| paint(depth, call.region, call.entered, read_until));
        if read_until < piece.end {
            coarse = true;
            for (&(depth, region), &time) in &seen {
                depths[depth].paint(region, read_until, piece.end, time as f32 / (read_until - piece.start).0 as f32);
            }
        }
    }
    cursor.finish()?;
    depths.iter_mut().for_each(|shares| shares.coarse = coarse);
    Ok(depths)
}
