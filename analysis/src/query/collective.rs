//! The parts that ranks take in one collective, found by counting on from the index's checkpoints.

use rankline_trace_format::{CollectiveOp, CommId, Event, Nanos, Rank, TimeRange};
use rayon::prelude::*;

use crate::catalog::{RowId, RowSet};
use crate::error::Result;
use crate::events::RowCursor;
use crate::matching::Checkpoint;
use crate::progress::Progress;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CollectivePart {
    pub row: RowId,
    pub op: CollectiveOp,
    pub root: Option<Rank>,
    pub begun: Nanos,
    /// `None` when it was not seen to end.
    pub ended: Option<Nanos>,
}

/// The parts on `rows` of the collective that `row` began on `comm` at `begun`, in order of rank.
pub fn collective(
    trace: &Trace,
    row: RowId,
    begun: Nanos,
    comm: CommId,
    rows: &RowSet,
    progress: &Progress,
) -> Result<Vec<CollectivePart>> {
    let own = trace.row(row).process;
    let checkpoints = checkpoints_of(trace, own, comm)?;
    let Some(start) = checkpoints.iter().rfind(|checkpoint| checkpoint.row == row && checkpoint.begun <= begun) else {
        return Ok(Vec::new());
    };
    let mut cursor = trace.events(row, TimeRange::new(start.begun, begun))?;
    let before = cursor
        .by_ref()
        .filter(|step| matches!(step.event, Event::CollectiveBegin { comm: on, .. } if on == comm))
        .count();
    cursor.finish()?;
    let number = start.number.saturating_add(before as u64);

    let mut processes: Vec<u32> = rows.iter().map(|row| trace.row(row).process).collect();
    processes.dedup();
    processes.retain(|&process| comm != CommId::SELF || process == own);
    progress.begin("Finding the members", processes.len() as u64);
    let part_of = |&process: &u32| {
        progress.advance(1)?;
        let holds = |start: &Checkpoint| number.checked_sub(start.number).is_some_and(|offset| offset < start.count);
        let Some(start) =
            checkpoints_of(trace, process, comm)?.into_iter().find(holds).filter(|start| rows.contains(start.row))
        else {
            return Ok(None);
        };
        let mut cursor = trace.events(start.row, TimeRange::new(start.begun, TimeRange::ALL.end))?;
        let part = nth_part(&mut cursor, start.row, comm, (number - start.number) as usize);
        cursor.finish().map(|()| part)
    };
    processes.par_iter().map(part_of).filter_map(Result::transpose).collect()
}

fn checkpoints_of(trace: &Trace, process: u32, comm: CommId) -> Result<Vec<Checkpoint>> {
    let mut checkpoints: Vec<Checkpoint> =
        trace.index.value(trace.manifest.matches.collective_checkpoints[process as usize])?;
    checkpoints.retain(|checkpoint| checkpoint.comm == comm && checkpoint.row.index() < trace.rows().len());
    Ok(checkpoints)
}

fn nth_part(cursor: &mut RowCursor, row: RowId, comm: CommId, n: usize) -> Option<CollectivePart> {
    let mut begins = cursor.by_ref().filter_map(|step| match step.event {
        Event::CollectiveBegin { op, comm: on, root, request } if on == comm => Some((op, root, request, step.time)),
        _ => None,
    });
    let (op, root, own, begun) = begins.nth(n)?;
    let ended = cursor.find_map(|step| match step.event {
        Event::CollectiveEnd { request, .. } if request == own => Some(Some(step.time)),
        Event::CollectiveBegin { request, .. } if request == own => Some(None),
        Event::Recording { on: false } => Some(None),
        _ => None,
    });
    Some(CollectivePart { row, op, root, begun, ended: ended.flatten() })
}
