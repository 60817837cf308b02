//! Summaries along time and across rows: a binary tree of time for each row, and for each group of 16 and 256 rows.
//!
//! A node covers a power of two of nanoseconds. It holds exact totals for each region, and time shares in 16 cells.

mod accumulate;
mod build;
mod node;
mod row;
mod tree;

use std::ops::Range;

pub(crate) use build::Summariser;
pub(crate) use node::{CELLS, CounterLane, FULL_SHARE, Node, Tile};
use serde::{Deserialize, Serialize};

use crate::catalog::row_groups::{GROUP_BITS, MOST_LEVELS, level_count, rows_per_unit};
use crate::catalog::{RowId, RowSet};
use crate::error::Result;
use crate::store::{Blob, IndexFile};

/// A row, or a group of rows that has a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Unit {
    pub level: u32,
    pub number: u32,
}

impl Unit {
    fn holding(row: RowId, level: u32) -> Self {
        Self { level, number: row.0 / rows_per_unit(level) }
    }
}

impl From<RowId> for Unit {
    fn from(row: RowId) -> Self {
        Self { level: 0, number: row.0 }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Summaries {
    root: Tile,
    /// For each level, the root of each unit's tree.
    roots: Vec<Vec<Blob>>,
}

impl Summaries {
    pub fn blobs(&mut self) -> impl Iterator<Item = &mut Blob> {
        self.roots.iter_mut().flatten()
    }

    /// Adds those of the rows that follow.
    pub fn append(mut self, later: Self) -> Self {
        self.roots.iter_mut().zip(later.roots).for_each(|(roots, later)| roots.extend(later));
        self
    }

    pub fn is_consistent(&self, rows: usize) -> bool {
        let is_whole = |(roots, level): (&Vec<Blob>, u32)| roots.len() == rows.div_ceil(rows_per_unit(level) as usize);
        self.root.is_root() && (1..=MOST_LEVELS).contains(&self.roots.len()) && self.roots.iter().zip(0..).all(is_whole)
    }

    pub fn root<'a>(&self, index: &'a IndexFile, unit: Unit) -> Result<Node<'a>> {
        Node::read(index, self.roots[unit.level as usize][unit.number as usize], self.root)
    }

    pub fn rows(&self, unit: Unit) -> Range<u32> {
        let size = rows_per_unit(unit.level);
        unit.number * size..((unit.number + 1) * size).min(self.roots[0].len() as u32)
    }

    /// The units of the level below that make up a group.
    pub fn parts(&self, group: Unit) -> impl Iterator<Item = Unit> + use<> {
        let level = group.level - 1;
        let end = ((group.number + 1) << GROUP_BITS).min(self.roots[level as usize].len() as u32);
        (group.number << GROUP_BITS..end).map(move |number| Unit { level, number })
    }

    /// The fewest units that make up `rows`, in order.
    pub fn cover(&self, rows: &RowSet) -> Vec<Unit> {
        let mut units = Vec::new();
        for range in rows.ranges() {
            let (mut row, end) = (range.start, range.end.min(self.roots[0].len() as u32));
            while row < end {
                let at_level = |level| Unit::holding(RowId(row), level);
                let fits = |&unit: &Unit| self.rows(unit).start == row && self.rows(unit).end <= end;
                let unit = (1..self.roots.len() as u32).rev().map(at_level).find(fits).unwrap_or(RowId(row).into());
                units.push(unit);
                row = self.rows(unit).end;
            }
        }
        units
    }
}
