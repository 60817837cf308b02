//! The part of a run that efficiency is judged on.

use rankline_trace_format::{Event, Nanos, RegionId, TimeRange};

use crate::catalog::{Partition, RowId, Tables};
use crate::error::Result;
use crate::events::{EventStore, RowCursor, Step};
use crate::matching::Observer;
use crate::workers::Workers;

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
        source: EventStore,
        duration: Nanos,
        workers: Workers,
        partition: &Partition,
    ) -> Result<TimeRange> {
        let own = &source.catalog.processes[partition.processes()];
        let pairs = || spans.iter().zip(own).map(|(span, process)| (span, source.correction(process)));
        let start = pairs().filter_map(|(span, correction)| Some(correction.apply(span.initialised?))).min();
        let end =
            pairs().map(|(span, correction)| span.finalising.map_or(duration, |time| correction.apply(time))).max();
        let all = workers.all_gather((start, end))?;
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
