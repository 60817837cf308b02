//! Messages one by one, and added up by rank and by size.

use std::ops::{ControlFlow, RangeInclusive};

use rankline_trace_format::{CommId, Rank, TimeRange};
use rayon::prelude::*;

use super::histogram::Histogram;
use crate::catalog::{RowId, RowSet};
use crate::error::Result;
use crate::matching::{Block, Message, UnmatchedEnd, decode_block};
use crate::progress::Progress;
use crate::trace::Trace;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MessageFilter {
    pub comm: Option<CommId>,
    pub tag: Option<u32>,
    pub bytes: RangeInclusive<u64>,
}

impl Default for MessageFilter {
    fn default() -> Self {
        Self { comm: None, tag: None, bytes: 0..=u64::MAX }
    }
}

impl MessageFilter {
    #[inline(always)]
    pub fn passes(&self, message: &Message) -> bool {
        self.comm.is_none_or(|comm| comm == message.comm)
            && self.tag.is_none_or(|tag| tag == message.tag)
            && self.bytes.contains(&message.bytes)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixCell {
    pub count: u64,
    pub bytes: u128,
    /// From send to receive, summed. One-sided transfers add none.
    pub time_ns: u128,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Matrix {
    pub first_rank: Rank,
    pub ranks_per_cell: u32,
    pub side: u32,
    /// At `sender * side + receiver`.
    pub cells: Vec<MatrixCell>,
}

#[inline(always)]
fn touches(rows: &RowSet, message: &Message) -> bool {
    rows.contains(message.receiver) || rows.contains(message.sender)
}

/// The matched messages that are in flight at some time in `range` and have an end on `rows`, in no set order.
pub fn messages(
    trace: &Trace,
    filter: &MessageFilter,
    rows: &RowSet,
    range: TimeRange,
    mut each: impl FnMut(Message) -> ControlFlow<()>,
) -> Result<()> {
    let is_wanted =
        |message: &Message| message.flight().overlaps(range) && filter.passes(message) && touches(rows, message);
    decode_blocks(trace, blocks_meeting(trace, rows, range), |message| {
        if is_wanted(&message) { each(message) } else { ControlFlow::Continue(()) }
    })
}

/// The sends and receives on `rows` in `range` whose partners are not in the trace, in no set order.
pub fn unmatched(
    trace: &Trace,
    rows: &RowSet,
    range: TimeRange,
    mut each: impl FnMut(UnmatchedEnd) -> ControlFlow<()>,
) -> Result<()> {
    let blocks = trace.manifest.matches.unmatched_blocks.iter();
    let blocks = blocks.filter(|block| block.time.overlaps(range) && rows.meets(block.receivers.0, block.receivers.1));
    decode_blocks(trace, blocks, |stored| {
        let end = UnmatchedEnd::from_stored(stored);
        if range.contains(end.time) && rows.contains(end.row) { each(end) } else { ControlFlow::Continue(()) }
    })
}

/// The messages and one-sided transfers sent in `range` that have an end on `rows`, among the ranks from the first
/// row's to the last's.
pub fn matrix(
    trace: &Trace,
    filter: &MessageFilter,
    rows: &RowSet,
    range: TimeRange,
    max_side: u32,
    progress: &Progress,
) -> Result<Matrix> {
    let (Some(first), Some(last)) = (rows.ranges().first(), rows.ranges().last()) else {
        return Ok(Matrix::default());
    };
    let first_rank = trace.row(RowId(first.start)).rank;
    let ranks = trace.row(RowId(last.end - 1)).rank.0.saturating_sub(first_rank.0) + 1;
    let ranks_per_cell = ranks.div_ceil(max_side.max(1));
    let side = ranks.div_ceil(ranks_per_cell);
    let cell_of =
        |rank: Rank| Some(rank.0.checked_sub(first_rank.0).filter(|&offset| offset < ranks)? / ranks_per_cell);
    let cell_of_row: Vec<Option<u32>> = trace.rows().iter().map(|row| cell_of(row.rank)).collect();
    let empty = || vec![MatrixCell::default(); side as usize * side as usize];
    let add = |cell: &mut MatrixCell, more: MatrixCell| {
        cell.count += more.count;
        cell.bytes += more.bytes;
        cell.time_ns += more.time_ns;
    };
    let parts = fold_sent(trace, filter, rows, range, progress, empty, |cells, message| {
        if let Some((from, to)) = cell_of_row[message.sender.index()].zip(cell_of_row[message.receiver.index()]) {
            let one = MatrixCell {
                count: 1,
                bytes: message.bytes.into(),
                time_ns: (message.received - message.sent).0.into(),
            };
            add(&mut cells[from as usize * side as usize + to as usize], one);
        }
    })?;
    let mut cells = empty();
    parts.into_iter().for_each(|part| cells.iter_mut().zip(part).for_each(|(cell, more)| add(cell, more)));
    Ok(Matrix { first_rank, ranks_per_cell, side, cells })
}

/// The sizes, in bytes, of the messages and one-sided transfers sent in `range` that have an end on `rows`.
pub fn size_histogram(
    trace: &Trace,
    filter: &MessageFilter,
    rows: &RowSet,
    range: TimeRange,
    progress: &Progress,
) -> Result<Histogram> {
    let add =
        |histogram: &mut Histogram, message: Message| histogram.add(message.bytes, (message.sender, message.flight()));
    let parts = fold_sent(trace, filter, rows, range, progress, Histogram::default, add)?;
    Ok(parts.into_iter().fold(Histogram::default(), Histogram::merge))
}

pub(super) fn blocks_meeting<'a>(
    trace: &'a Trace,
    rows: &'a RowSet,
    range: TimeRange,
) -> impl Iterator<Item = &'a Block> {
    trace.manifest.matches.blocks.iter().filter(move |block| meets(block, rows, range))
}

fn meets(block: &Block, rows: &RowSet, range: TimeRange) -> bool {
    block.time.overlaps(range) && [block.receivers, block.senders].iter().any(|&(first, last)| rows.meets(first, last))
}

fn decode_blocks<'a>(
    trace: &Trace,
    blocks: impl Iterator<Item = &'a Block>,
    mut each: impl FnMut(Message) -> ControlFlow<()>,
) -> Result<()> {
    for block in blocks {
        if decode_block(&trace.index, block, &mut each)?.is_break() {
            break;
        }
    }
    Ok(())
}

/// Folds the messages of `blocks` into one value for each core.
pub(super) fn fold_blocks<T: Send>(
    trace: &Trace,
    blocks: &[&Block],
    progress: &Progress,
    empty: impl Fn() -> T + Sync,
    add: impl Fn(&mut T, Message) + Sync,
) -> Result<Vec<T>> {
    progress.begin("Reading messages", blocks.len() as u64);
    let fold = |blocks: &[&Block]| {
        let mut sum = empty();
        for block in blocks {
            let _ = decode_block(&trace.index, block, |message| {
                add(&mut sum, message);
                ControlFlow::Continue(())
            })?;
            progress.advance(1)?;
        }
        Ok(sum)
    };
    blocks.par_chunks(blocks.len().div_ceil(rayon::current_num_threads()).max(16)).map(fold).collect()
}

fn fold_sent<T: Send>(
    trace: &Trace,
    filter: &MessageFilter,
    rows: &RowSet,
    range: TimeRange,
    progress: &Progress,
    empty: impl Fn() -> T + Sync,
    add: impl Fn(&mut T, Message) + Sync,
) -> Result<Vec<T>> {
    // One-sided transfers have no tag.
    let transfers =
        trace.manifest.matches.transfer_blocks.iter().filter(|block| filter.tag.is_none() && meets(block, rows, range));
    fold_blocks(
        trace,
        &blocks_meeting(trace, rows, range).chain(transfers).collect::<Vec<_>>(),
        progress,
        empty,
        |sum, message| {
            if range.contains(message.sent) && filter.passes(&message) && touches(rows, &message) {
                add(sum, message);
            }
        },
    )
}
