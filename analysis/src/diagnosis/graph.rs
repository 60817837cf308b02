//! The timelines of one worker's rows.

use rankline_trace_format::{CommId, GroupId, Nanos, TimeRange};
use rayon::prelude::*;

use super::dependencies::OfCall;
use super::timeline::{Call, Timeline};
use crate::catalog::{Partition, RowId};
use crate::store::memory::long_list;

/// What the rows of one process have in common.
#[derive(Default)]
pub(super) struct ProcessGraph {
    /// The thread of the program whose end is the process's: of those that count, the one with the most calls.
    pub lead: RowId,
    /// The thread with the most MPI calls that can wait.
    pub mpi_row: RowId,
    /// Some of its time is in the [`crate::Selection`].
    pub is_selected: bool,
    /// The lead and the OpenMP workers.
    pub team_size: u32,
    /// All its threads' time without a core, and the lead's that is paused or lost.
    pub no_core: Nanos,
    pub unrecorded: Nanos,
    /// The share of its events that mark the program's own regions, roughly.
    pub own_events: f64,
    /// For each barrier of its teams, how many arrive.
    pub barriers: Vec<u32>,
    /// The sources of its neighbourhood collectives.
    pub sources: Vec<(CommId, GroupId)>,
    /// The entry of `MPI_Finalize`, and the number of that call if it lies in the window.
    pub finalize: Option<(Nanos, RowId, Option<u32>)>,
}

pub(super) struct Graph<'a> {
    pub window: TimeRange,
    pub partition: &'a Partition,
    first_row: u32,
    pub timelines: Vec<Timeline>,
    /// One for each of the worker's processes.
    pub processes: Vec<ProcessGraph>,
}

impl<'a> Graph<'a> {
    /// An empty one, with room for the worker's rows.
    pub fn new(window: TimeRange, partition: &'a Partition) -> Self {
        let (timelines, processes) = (long_list(partition.rows().len()), long_list(partition.processes().len()));
        Self { window, partition, first_row: partition.rows().start, timelines, processes }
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

    /// For a pass that has come to `row`.
    #[inline]
    pub fn prefetch_after(&self, row: RowId) {
        self.timelines.get((row.0 - self.first_row) as usize + 2).into_iter().for_each(Timeline::prefetch);
    }

    pub fn call_mut(&mut self, row: RowId, number: u32) -> &mut Call {
        &mut self.timeline_mut(row).calls[number as usize]
    }

    /// Sorts `items`, and gives each of their rows' timelines with its own.
    pub fn deal<'s, T: Send + Sync>(
        &'s mut self,
        items: &'s mut [(RowId, T)],
    ) -> Vec<(&'s mut Timeline, &'s [(RowId, T)])> {
        items.par_sort_by_key(|&(row, _)| row);
        let (mut timelines, mut next_row) = (self.timelines.iter_mut(), self.first_row);
        let with_timeline = |own: &'s [(RowId, T)]| {
            let RowId(row) = own[0].0;
            Some((timelines.nth((row - std::mem::replace(&mut next_row, row + 1)) as usize)?, own))
        };
        Vec::from_iter(items.chunk_by(|one, next| one.0 == next.0).filter_map(with_timeline))
    }

    /// Leaves the list empty.
    pub fn add_dependencies(&mut self, all: &mut Vec<(RowId, OfCall)>) {
        self.deal(all).into_par_iter().for_each(|(timeline, own)| timeline.dependencies.add(own[0].0, own));
        all.clear();
    }

    pub fn call(&self, row: RowId, number: u32) -> &Call {
        &self.timeline(row).calls[number as usize]
    }
}
