//! The very bytes that a datatype covers, as a tree that takes no more room than the arguments that made it.

use std::hash::Hasher;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rustc_hash::FxHasher;

use crate::core::memory::{Memory, Probed};

/// Layouts are walked on the program's stack. A deeper one stays unknown.
const MOST_DEPTH: u32 = 48;
/// Buffers in more pieces than this are not compared, which would take more than 8 MiB.
const MOST_PIECES: u64 = 1 << 18;

pub struct Layout {
    /// Different for each.
    id: u64,
    /// Empty where all of the hull is covered once.
    blocks: Vec<Block>,
    hull: Range<i64>,
    pieces: u64,
    depth: u32,
}

/// `count` copies of a layout.
#[derive(Clone)]
pub struct Block {
    pub offset: i64,
    pub count: u64,
    pub stride: i64,
    pub layout: Arc<Layout>,
}

impl Layout {
    fn new(blocks: Vec<Block>, hull: Range<i64>, pieces: u64, depth: u32) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self { id: NEXT.fetch_add(1, Relaxed), blocks, hull, pieces, depth })
    }

    pub fn dense(bytes: Range<i64>) -> Arc<Self> {
        Self::new(Vec::new(), bytes, 1, 0)
    }

    /// `None` if it is too deep, or its addresses overflow.
    pub fn of(mut blocks: Vec<Block>) -> Option<Arc<Self>> {
        blocks.retain(|block| !block.is_empty());
        let (mut all, mut is_dense) = (None::<Range<i64>>, true);
        for block in &blocks {
            let hull = block.hull()?;
            is_dense &= block.is_dense() && all.as_ref().is_none_or(|all| all.end == hull.start);
            all = Some(all.map_or(hull.clone(), |all| all.start.min(hull.start)..all.end.max(hull.end)));
        }
        let hull = all.unwrap_or(0..0);
        if is_dense {
            return Some(Self::dense(hull));
        }
        let depth = 1 + blocks.iter().map(|block| block.layout.depth).max()?;
        let pieces = blocks.iter().map(Block::pieces).fold(0, u64::saturating_add);
        (depth <= MOST_DEPTH).then(|| Self::new(blocks, hull, pieces, depth))
    }
}

impl Block {
    pub fn once(layout: Arc<Layout>) -> Self {
        Self { offset: 0, count: 1, stride: 0, layout }
    }

    fn is_empty(&self) -> bool {
        self.count == 0 || self.layout.hull.is_empty()
    }

    fn is_dense(&self) -> bool {
        let Layout { blocks, hull, .. } = &*self.layout;
        blocks.is_empty() && (self.count == 1 || hull.end.checked_sub(hull.start) == Some(self.stride))
    }

    fn pieces(&self) -> u64 {
        if self.is_dense() { 1 } else { self.count.saturating_mul(self.layout.pieces) }
    }

    /// For one that is not empty.
    fn hull(&self) -> Option<Range<i64>> {
        let (last, inner) = (i64::try_from(self.count - 1).ok()?.checked_mul(self.stride)?, &self.layout.hull);
        let at = |shift: i64, edge: i64| self.offset.checked_add(shift)?.checked_add(edge);
        Some(at(last.min(0), inner.start)?..at(last.max(0), inner.end)?)
    }

    /// Stops once `visit` gives `None`.
    fn each_piece(&self, base: i64, visit: &mut impl FnMut(Range<i64>) -> Option<()>) -> Option<()> {
        let Layout { blocks, hull, .. } = &*self.layout;
        let moved = |range: &Range<i64>, base: i64| base.wrapping_add(range.start)..base.wrapping_add(range.end);
        if self.is_dense() {
            return visit(moved(&self.hull()?, base));
        }
        (0..self.count as i64).try_for_each(|copy| {
            let base = base.wrapping_add(self.offset).wrapping_add(copy.wrapping_mul(self.stride));
            match blocks[..] {
                [] => visit(moved(hull, base)),
                _ => blocks.iter().try_for_each(|block| block.each_piece(base, visit)),
            }
        })
    }
}

/// Some of the program's memory. It is not empty.
#[derive(Clone)]
pub struct Buffer {
    block: Block,
    pub hull: Range<i64>,
}

/// All that a buffer's bytes depend on, but for where they start.
pub type Shape = (u64, u64, i64);

impl Buffer {
    pub fn new(address: usize, block: Block) -> Option<Self> {
        let block = Block { offset: block.offset.checked_add(address as i64)?, ..block };
        let hull = Some(&block).filter(|block| !block.is_empty())?.hull()?;
        hull.end.checked_sub(hull.start).map(|_| Self { block, hull })
    }

    pub fn is_dense(&self) -> bool {
        self.block.is_dense()
    }

    pub fn shape(&self) -> Shape {
        (self.block.layout.id, self.block.count, self.block.stride)
    }

    /// `None` unless all of it can be read, which a device's memory cannot. Also gives the number of bytes.
    pub fn checksum(&self) -> Option<(u64, i64)> {
        let (mut memory, mut hasher, mut bytes) = (Probed::default(), FxHasher::default(), 0);
        self.block.each_piece(0, &mut |piece| {
            bytes += piece.end - piece.start;
            memory.bytes(piece.start as usize, (piece.end - piece.start) as usize).map(|piece| hasher.write(piece))
        })?;
        Some((hasher.finish(), bytes))
    }

    fn sorted_pieces(&self) -> Option<Vec<Range<i64>>> {
        let count = Some(self.block.pieces()).filter(|&count| count <= MOST_PIECES)?;
        let mut pieces = Vec::with_capacity(count as usize);
        self.block.each_piece(0, &mut |piece| {
            pieces.push(piece);
            Some(())
        })?;
        pieces.sort_unstable_by_key(|piece| piece.start);
        Some(pieces)
    }

    /// How many bytes it covers more than once, each counted for every repeat.
    pub fn repeated_bytes(&self) -> Option<i64> {
        let (mut reached, mut repeated) = (i64::MIN, 0i64);
        for piece in self.sorted_pieces()? {
            repeated = repeated.saturating_add(reached.clamp(piece.start, piece.end) - piece.start);
            reached = reached.max(piece.end);
        }
        Some(repeated)
    }

    pub fn common_bytes(&self, other: &Self) -> Option<i64> {
        let (mut own, mut others) = (&self.sorted_pieces()?[..], &other.sorted_pieces()?[..]);
        let (mut reached, mut common) = (i64::MIN, 0);
        while let (Some(one), Some(another)) = (own.first(), others.first()) {
            let (start, end) = (one.start.max(another.start).max(reached), one.end.min(another.end));
            if start < end {
                (reached, common) = (end, common + (end - start));
            }
            if one.end < another.end { own = &own[1..] } else { others = &others[1..] }
        }
        Some(common)
    }
}
