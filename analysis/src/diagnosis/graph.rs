//! The timelines of one worker's rows.

use rankline_trace_format::TimeRange;

use super::timeline::{Call, Timeline};
use crate::catalog::{Partition, RowId};

pub(super) struct Graph<'a> {
    pub window: TimeRange,
    pub partition: &'a Partition,
    first_row: u32,
    pub timelines: Vec<Timeline>,
}

impl<'a> Graph<'a> {
    pub fn new(window: TimeRange, partition: &'a Partition, timelines: Vec<Timeline>) -> Self {
        Self { window, partition, first_row: partition.rows().start, timelines }
    }

    /// Its place among the timelines; `None` for another worker's row.
    #[inline]
    pub fn position(&self, row: RowId) -> Option<usize> {
        Some(row.0.wrapping_sub(self.first_row) as usize).filter(|&position| position < self.timelines.len())
    }

    #[inline]
    pub fn row_at(&self, position: usize) -> RowId {
        RowId(self.first_row + position as u32)
    }

    #[inline]
    pub fn timeline(&self, row: RowId) -> &Timeline {
        &self.timelines[(row.0 - self.first_row) as usize]
    }

    #[inline]
    pub fn timeline_mut(&mut self, row: RowId) -> &mut Timeline {
        &mut self.timelines[(row.0 - self.first_row) as usize]
    }

    pub fn call(&self, row: RowId, number: u32) -> &Call {
        &self.timeline(row).calls[number as usize]
    }
}
