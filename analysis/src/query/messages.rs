//! Messages one by one, and added up by rank and by size.

use std::ops::{ControlFlow, RangeInclusive};

use rankline_trace_format::summary::{Subject, size_class};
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
    /// Empty for any tag.
    pub tags: Vec<RangeInclusive<u32>>,
    pub bytes: RangeInclusive<u64>,
}

impl Default for MessageFilter {
    fn default() -> Self {
        Self { comm: None, tags: Vec::new(), bytes: 0..=u64::MAX }
    }
}

impl MessageFilter {
    #[inline(always)]
    pub fn passes(&self, message: &Message) -> bool {
        self.comm.is_none_or(|comm| comm == message.comm)
            && (self.tags.is_empty() || self.tags.iter().any(|tags| tags.contains(&message.tag)))
            && self.bytes.contains(&message.bytes)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MatrixCell {
    pub count: u64,
    pub bytes: u128,
    /// From send to receive, summed. One-sided transfers and a summary's totals add none.
    pub time_ns: u128,
    /// The bytes of the messages that took some of that time.
    pub timed_bytes: u128,
}

impl MatrixCell {
    fn add(&mut self, more: Self) {
        self.count = self.count.saturating_add(more.count);
        self.bytes += more.bytes;
        self.time_ns += more.time_ns;
        self.timed_bytes += more.timed_bytes;
    }

    /// `None` where no message has a time.
    pub fn bytes_per_second(&self) -> Option<u128> {
        (self.timed_bytes * 1_000_000_000).checked_div(self.time_ns)
    }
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
    lone_ends(trace, rows, range, |end| {
        if is_partner_summarised(trace, &end) { ControlFlow::Continue(()) } else { each(end) }
    })
}

fn is_partner_summarised(trace: &Trace, end: &UnmatchedEnd) -> bool {
    trace.source().may_be_summarised(end.peer, end.is_send, end.time)
}

/// The same, with those whose partners are only in a summary's totals.
pub fn lone_ends(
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
    let cells = matrix_cells(trace, filter, rows, range, ([&cell_of_row; 2], side), progress)?;
    Ok(Matrix { first_rank, ranks_per_cell, side, cells })
}

/// The cells of a matrix in which each row has the given line as a sender, and the given column as a receiver.
pub fn matrix_cells(
    trace: &Trace,
    filter: &MessageFilter,
    rows: &RowSet,
    range: TimeRange,
    ([lines, columns], side): ([&[Option<u32>]; 2], u32),
    progress: &Progress,
) -> Result<Vec<MatrixCell>> {
    let empty = || vec![MatrixCell::default(); side as usize * side as usize];
    let add = |cells: &mut Vec<MatrixCell>, sender: RowId, receiver: RowId, more: MatrixCell| {
        if let Some((line, column)) = lines[sender.index()].zip(columns[receiver.index()]) {
            cells[line as usize * side as usize + column as usize].add(more);
        }
    };
    let parts = fold_sent(trace, filter, rows, range, progress, empty, |cells, message| {
        let (bytes, time_ns) = (message.bytes.into(), (message.received - message.sent).0.into());
        let one = MatrixCell { count: 1, bytes, time_ns, timed_bytes: if time_ns > 0 { bytes } else { 0 } };
        add(cells, message.sender, message.receiver, one);
    })?;
    let mut cells = empty();
    parts.into_iter().for_each(|part| cells.iter_mut().zip(part).for_each(|(cell, more)| cell.add(more)));
    each_summarised(trace, filter, rows, range, progress, |SizeClass { sender, receiver, count, bytes, .. }| {
        add(&mut cells, sender, receiver, MatrixCell { count, bytes: bytes.into(), ..MatrixCell::default() });
    })?;
    Ok(cells)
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
    let mut histogram = parts.into_iter().fold(Histogram::default(), Histogram::merge);
    // So late that any real message is the better example.
    let no_example = TimeRange::new(trace.duration(), trace.duration());
    each_summarised(trace, filter, rows, range, progress, |SizeClass { sender, size, count, bytes, .. }| {
        histogram.add_many(size, count, bytes.into(), (sender, no_example));
    })?;
    Ok(histogram)
}

/// Messages of one size class. The end that the trace does not know is its rank's first row.
struct SizeClass {
    sender: RowId,
    receiver: RowId,
    size: u64,
    count: u64,
    bytes: u64,
}

/// What was sent in `range` and has an end in a summary's totals. Those know no tag and no communicator.
fn each_summarised(
    trace: &Trace,
    filter: &MessageFilter,
    rows: &RowSet,
    range: TimeRange,
    progress: &Progress,
    mut each: impl FnMut(SizeClass),
) -> Result<()> {
    if trace.events_from().is_none() || filter.comm.is_some() || !filter.tags.is_empty() {
        return Ok(());
    }
    let mut visit = |row: RowId, peer: Rank, is_outward: bool, sizes: RangeInclusive<u64>, count, bytes| {
        let Some(other) = trace.process(peer).map(|process| RowId(process.rows.start)) else { return };
        let (sender, receiver) = if is_outward { (row, other) } else { (other, row) };
        let passes = filter.bytes.contains(sizes.start()) && filter.bytes.contains(sizes.end());
        if passes && (rows.contains(sender) || rows.contains(receiver)) {
            each(SizeClass { sender, receiver, size: *sizes.start(), count, bytes });
        }
    };
    let all = trace.rows_of(None);
    for row in all.iter() {
        progress.check()?;
        for (subject, sum) in trace.source().totals(row, range)?.sums(range) {
            if let Subject::Sent { peer, size } | Subject::Put { peer, size } | Subject::Got { peer, size } = subject {
                visit(row, peer, !matches!(subject, Subject::Got { .. }), size_class(size), sum.count, sum.amount);
            }
        }
    }
    lone_ends(trace, &all, range, |end| {
        if end.is_send && is_partner_summarised(trace, &end) {
            visit(end.row, end.peer, true, end.bytes..=end.bytes, 1, end.bytes);
        }
        ControlFlow::Continue(())
    })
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
    let transfers = trace
        .manifest
        .matches
        .transfer_blocks
        .iter()
        .filter(|block| filter.tags.is_empty() && meets(block, rows, range));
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
