//! One node of a summary tree, as a blob of the index. All numbers but shares and values are varints.
//!
//! ```text
//! bytes back to the right child, which the left follows (0: a leaf)   steps   markers
//! length, counter lanes:  counter, min, max, last (f64 each), time of the last since the tile's start
//! region lanes:           region, calls, unrecorded, inclusive, exclusive, longest, mask of cells (u16), shares (u16)
//! ```

use rankline_trace_format::{CounterId, Nanos, RegionId, TimeRange, varint};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::store::{Blob, IndexFile};

pub(crate) const CELL_BITS: u32 = 4;
pub(crate) const CELLS: usize = 1 << CELL_BITS;
/// The stored share of a region that fills a cell on every row.
pub(crate) const FULL_SHARE: u16 = u16::MAX;

/// The time that a node covers: `2^shift` nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Tile {
    pub start: u64,
    pub shift: u32,
}

impl Tile {
    /// The smallest tile that holds the moment `duration` too.
    pub fn root(duration: Nanos) -> Self {
        Self { start: 0, shift: (u64::BITS - duration.0.leading_zeros()).max(CELL_BITS) }
    }

    pub fn is_root(self) -> bool {
        self.start == 0 && (CELL_BITS..=Self::root(Nanos::MAX).shift).contains(&self.shift)
    }

    pub fn end(self) -> u64 {
        self.start + (1 << self.shift)
    }

    pub fn range(self) -> TimeRange {
        TimeRange::new(Nanos(self.start), Nanos(self.end()))
    }

    pub fn cell_shift(self) -> u32 {
        self.shift - CELL_BITS
    }

    /// `None` when cells are one nanosecond wide.
    pub fn halves(self) -> Option<[Self; 2]> {
        let shift = Some(self.shift - 1).filter(|&shift| shift >= CELL_BITS)?;
        Some([self.start, self.start + (1 << shift)].map(|start| Self { start, shift }))
    }
}

/// What one region did in a tile, over all of a unit's rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lane<Cells> {
    pub region: RegionId,
    /// Recorded calls entered in the tile.
    pub calls: u64,
    pub unrecorded: u64,
    pub inclusive: u64,
    pub exclusive: u64,
    /// The whole length of the longest call entered in the tile.
    pub longest: u64,
    pub cells: Cells,
}

impl Lane<[u64; CELLS]> {
    pub(super) fn add(&mut self, other: &Self) {
        self.calls += other.calls;
        self.unrecorded = self.unrecorded.saturating_add(other.unrecorded);
        self.inclusive = self.inclusive.saturating_add(other.inclusive);
        self.exclusive = self.exclusive.saturating_add(other.exclusive);
        self.longest = self.longest.max(other.longest);
        self.cells.iter_mut().zip(other.cells).for_each(|(cell, more)| *cell = cell.saturating_add(more));
    }
}

/// The cells of a stored lane that are not empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StoredCells<'a> {
    mask: u16,
    shares: &'a [[u8; 2]],
}

impl StoredCells<'_> {
    #[inline(always)]
    pub fn shares(&self) -> [u16; CELLS] {
        if let Ok(all) = <&[[u8; 2]; CELLS]>::try_from(self.shares) {
            return all.map(u16::from_le_bytes);
        }
        let (mut shares, mut mask) = ([0; CELLS], self.mask);
        for &share in self.shares {
            shares[mask.trailing_zeros() as usize % CELLS] = u16::from_le_bytes(share);
            mask &= mask.wrapping_sub(1);
        }
        shares
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct CounterLane {
    pub counter: CounterId,
    pub min: f64,
    pub max: f64,
    pub last: (Nanos, f64),
}

impl CounterLane {
    pub fn new(counter: CounterId, time: Nanos, value: f64) -> Self {
        Self { counter, min: value, max: value, last: (time, value) }
    }

    pub fn absorb(&mut self, later: &Self) {
        (self.min, self.max, self.last) = (self.min.min(later.min), self.max.max(later.max), later.last);
    }
}

/// A node while it is built. Its cells hold nanoseconds.
#[derive(Default)]
pub(super) struct Content {
    pub steps: u64,
    pub markers: u64,
    pub counters: Vec<CounterLane>,
    pub lanes: Vec<Lane<[u64; CELLS]>>,
}

impl Content {
    pub fn encode(&self, tile: Tile, rows: u32, back_to_children: u64, out: &mut Vec<u8>) {
        [back_to_children, self.steps, self.markers].into_iter().for_each(|number| varint::put(out, number));
        let mut counters = Vec::new();
        for lane in &self.counters {
            varint::put(&mut counters, lane.counter.0.into());
            [lane.min, lane.max, lane.last.1].into_iter().for_each(|value| counters.extend(value.to_le_bytes()));
            varint::put(&mut counters, lane.last.0.0 - tile.start);
        }
        varint::put_bytes(out, &counters);
        let share_per_nanosecond = f64::from(FULL_SHARE) / (1u64 << tile.cell_shift()) as f64 / f64::from(rows);
        for lane in &self.lanes {
            for number in
                [lane.region.0.into(), lane.calls, lane.unrecorded, lane.inclusive, lane.exclusive, lane.longest]
            {
                varint::put(out, number);
            }
            let (mut mask, mut shares, mut count) = (0u16, [[0; 2]; CELLS], 0);
            for (cell, &time) in lane.cells.iter().enumerate().filter(|&(_, &time)| time != 0) {
                shares[count] = ((time as f64 * share_per_nanosecond + 0.5) as u16).max(1).to_le_bytes();
                (mask, count) = (mask | 1 << cell, count + 1);
            }
            out.extend(mask.to_le_bytes());
            out.extend_from_slice(shares[..count].as_flattened());
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    index: &'a IndexFile,
    pub tile: Tile,
    right_child: Option<Blob>,
    /// How many steps a cursor takes through the tile, on all rows. With none, nothing changes in it.
    pub steps: u64,
    pub markers: u64,
    counters: &'a [u8],
    lanes: &'a [u8],
}

impl<'a> Node<'a> {
    pub(super) fn read(index: &'a IndexFile, blob: Blob, tile: Tile) -> Result<Self> {
        let input = &mut index.read(blob)?;
        let mut parse = || {
            let back = varint::take(input)?;
            let right_child = if back == 0 { None } else { Some(Blob(blob.0.checked_sub(back)?)) };
            let (steps, markers, counters) = (varint::take(input)?, varint::take(input)?, varint::take_bytes(input)?);
            Some(Self { index, tile, right_child, steps, markers, counters, lanes: input })
        };
        parse().ok_or_else(|| index.damaged())
    }

    pub fn is_leaf(&self) -> bool {
        self.right_child.is_none() || self.tile.halves().is_none()
    }

    /// The children that overlap `range`, the earlier first. A leaf has none.
    #[inline]
    pub fn children(&self, range: TimeRange) -> Result<[Option<Self>; 2]> {
        let (Some(right), Some([left_tile, right_tile])) = (self.right_child, self.tile.halves()) else {
            return Ok([None, None]);
        };
        let child =
            |blob, tile: Tile| tile.range().overlaps(range).then(|| Self::read(self.index, blob, tile)).transpose();
        Ok([child(self.index.after(right)?, left_tile)?, child(right, right_tile)?])
    }

    /// Visits the nodes that overlap `range` in order of time, and goes below those for which `visit` says so.
    pub fn walk(&self, range: TimeRange, visit: &mut impl FnMut(&Self) -> Result<bool>) -> Result<()> {
        if self.tile.range().overlaps(range) && visit(self)? {
            for child in self.children(range)?.iter().flatten() {
                child.walk(range, visit)?;
            }
        }
        Ok(())
    }

    /// The lanes, by region. `regions` is the number that the trace defines.
    #[inline(always)]
    pub fn each_lane(&self, regions: usize, mut each: impl FnMut(Lane<StoredCells<'a>>)) -> Result<()> {
        let mut rest = self.lanes;
        while !rest.is_empty() {
            each(take_lane(&mut rest, regions).ok_or_else(|| self.index.damaged())?);
        }
        Ok(())
    }

    pub fn counters(&self) -> impl Iterator<Item = CounterLane> + use<'a> {
        let (mut rest, start) = (self.counters, Nanos(self.tile.start));
        std::iter::from_fn(move || {
            let counter = CounterId(varint::take(&mut rest)? as u32);
            let &[min, max, last] = rest.split_off(..24)?.as_chunks().0 else { return None };
            let [min, max, last] = [min, max, last].map(f64::from_le_bytes);
            Some(CounterLane { counter, min, max, last: (start + Nanos(varint::take(&mut rest)?), last) })
        })
    }
}

#[inline(always)]
fn take_lane<'a>(input: &mut &'a [u8], regions: usize) -> Option<Lane<StoredCells<'a>>> {
    let region = RegionId(varint::take(input).filter(|&region| region < regions as u64)? as u32);
    let (calls, unrecorded) = (varint::take(input)?, varint::take(input)?);
    let (inclusive, exclusive, longest) = (varint::take(input)?, varint::take(input)?, varint::take(input)?);
    let mask = u16::from_le_bytes(*input.split_off(..2)?.first_chunk()?);
    let shares = input.split_off(..2 * mask.count_ones() as usize)?.as_chunks().0;
    Some(Lane { region, calls, unrecorded, inclusive, exclusive, longest, cells: StoredCells { mask, shares } })
}
