//! Reads one row's events in order, with their times corrected.

mod correction;
mod cursor;
mod thinning;
mod totals;

pub(crate) use correction::{Alignment, Correction, Follower};
pub(crate) use cursor::{EventStore, LentStep};
pub use cursor::{OpenCall, RowCursor, Step};
pub(crate) use totals::{RowTotals, TotalsBin};
