//! The groups of 16 and 256 rows that a large trace is also summarised by.

use super::RowId;

/// Each level groups 16 units of the level below.
pub const GROUP_BITS: u32 = 4;
/// A level of groups is kept once the level below has more units than a screen has lines.
const MOST_UNITS: usize = 2048;
pub const MOST_LEVELS: usize = 3;

pub fn rows_per_unit(level: u32) -> u32 {
    1 << (GROUP_BITS * level)
}

pub fn level_count(rows: usize) -> usize {
    1 + (0..MOST_LEVELS as u32 - 1).filter(|&level| rows > MOST_UNITS * rows_per_unit(level) as usize).count()
}

/// The first of the rows that are summarised in one go with `row`, in a trace of `rows`.
pub fn first_of_batch(row: RowId, rows: usize) -> RowId {
    RowId(row.0 - row.0 % rows_per_unit(level_count(rows) as u32 - 1))
}
