//! The part of a run that efficiency is judged on.

use rankline_trace_format::{Event, RegionId};
use rayon::prelude::*;

use crate::catalog::{RowId, Tables};
use crate::crew::{Crew, Division};
use crate::cursor::{RowCursor, Source, Step};
use crate::error::Result;
use crate::matching::Observer;
use crate::progress::Progress;
use crate::query::{Direction, Search};
use crate::row_set::RegionSet;
use crate::time::{Nanos, TimeRange};
use crate::trace::Trace;

/// Notes when a process left `MPI_Init` and entered `MPI_Finalize`.
#[derive(Clone, Copy)]
pub(crate) struct MpiSpan {
    init: [Option<RegionId>; 2],
    finalize: Option<RegionId>,
    initialised: Option<Nanos>,
    finalising: Option<Nanos>,
}

impl MpiSpan {
    pub fn new(tables: &Tables) -> Self {
        let init = ["MPI_Init", "MPI_Init_thread"].map(|name| tables.region_named(name));
        Self { init, finalize: tables.region_named("MPI_Finalize"), initialised: None, finalising: None }
    }

    /// The default window, from the span of each of this worker's processes in local time.
    pub fn window(
        spans: Vec<Self>,
        source: Source,
        duration: Nanos,
        crew: Crew,
        division: &Division,
    ) -> Result<TimeRange> {
        let own = &source.catalog.processes[division.processes()];
        let pairs = || spans.iter().zip(own).map(|(span, process)| (span, source.correction(process)));
        let start = pairs().filter_map(|(span, correction)| Some(correction.apply(span.initialised?))).min();
        let end =
            pairs().map(|(span, correction)| span.finalising.map_or(duration, |time| correction.apply(time))).max();
        let all = crew.share((start, end))?;
        let (start, end) = (all.iter().filter_map(|span| span.0).min(), all.iter().filter_map(|span| span.1).max());
        let window = TimeRange::new(start.unwrap_or_default(), end.unwrap_or(duration));
        Ok(if window.is_empty() { TimeRange::new(Nanos(0), duration) } else { window })
    }
}

impl Observer for MpiSpan {
    #[inline(always)]
    fn observe(&mut self, _: RowId, step: &Step, _: &RowCursor) {
        match step.event {
            Event::Leave { region } if self.init.contains(&Some(region)) && !step.inferred => {
                self.initialised = Some(step.time)
            }
            Event::Enter { region, .. } if self.finalize == Some(region) => self.finalising = Some(step.time),
            _ => {}
        }
    }
}

impl Trace {
    /// From the first exit of `MPI_Init` to the last entry of `MPI_Finalize`, or the trace's own ends without them.
    pub fn default_window(&self) -> TimeRange {
        self.manifest.mpi_window
    }

    /// From the first entry of `region` on any row to its last exit; `None` if it is never entered.
    pub fn window_of(&self, region: RegionId, progress: &Progress) -> Result<Option<TimeRange>> {
        let search = Search { regions: RegionSet::only([region]), ..Search::default() };
        let on_row = |row: u32| {
            progress.check()?;
            let (row, quiet) = (RowId(row), Progress::default());
            let end = |direction| self.find_nearest(&search, &row.into(), None, direction, &quiet);
            let Some((first, last)) = end(Direction::Forward)?.zip(end(Direction::Backward)?) else { return Ok(None) };
            let outermost = self.stack_at(row, last.entered)?.calls.into_iter().find(|call| call.region == region);
            Ok(Some(TimeRange::new(first.entered, outermost.map_or(last.left, |call| call.left.max(last.left)))))
        };
        let join =
            |one: TimeRange, other: TimeRange| TimeRange::new(one.start.min(other.start), one.end.max(other.end));
        (0..self.rows().len() as u32)
            .into_par_iter()
            .map(on_row)
            .try_reduce(|| None, |one, other| Ok(one.into_iter().chain(other).reduce(join)))
    }
}
