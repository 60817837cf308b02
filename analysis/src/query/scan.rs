//! Reads many rows' events on all cores, for the questions that no summary answers.

use rankline_trace_format::TimeRange;
use rayon::prelude::*;

use crate::catalog::{RowId, RowSet};
use crate::error::Result;
use crate::events::{RowCursor, Step};
use crate::progress::Progress;
use crate::trace::Trace;

/// Has `read` add each row to a partial answer, with a cursor at the start of `range`. The parts are in row order.
pub(crate) fn scan_rows<T: Default + Send>(
    trace: &Trace,
    stage: &'static str,
    (rows, range): (&RowSet, TimeRange),
    progress: &Progress,
    read: impl Fn(&mut T, RowId, &mut RowCursor) -> Result<()> + Sync,
) -> Result<Vec<T>> {
    let rows: Vec<RowId> = rows.iter().collect();
    progress.begin(stage, rows.len() as u64);
    let add_row = |(mut part, used): (T, _), &row| -> Result<_> {
        let mut cursor = trace.events_recycling(row, range, used)?;
        read(&mut part, row, &mut cursor)?;
        cursor.finish()?;
        progress.advance(1)?;
        Ok((part, Some(cursor)))
    };
    rows.par_iter().try_fold(Default::default, add_row).map(|part| Ok(part?.0)).collect()
}

/// Gives `take` each step that is left, with the cursor after it, until the work is cancelled.
#[inline(always)]
pub(crate) fn each_step(
    cursor: &mut RowCursor,
    progress: &Progress,
    mut take: impl FnMut(Step, &RowCursor),
) -> Result<()> {
    let mut steps = 0u16;
    while let Some(step) = cursor.step() {
        take(step, cursor);
        steps = steps.wrapping_add(1);
        if steps == 0 {
            progress.check()?;
        }
    }
    Ok(())
}
