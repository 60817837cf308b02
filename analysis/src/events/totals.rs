//! The totals that stand for a row's first events in a summary, with the trace's ids and times.

use rankline_trace_format::summary::{Bin, Subject, Sum, Totals};
use rankline_trace_format::{Nanos, Rank, TimeRange};

use super::EventStore;
use crate::catalog::{Process, RowId};
use crate::error::{Error, Result};

/// Its sums have nanoseconds for ticks.
pub(crate) struct TotalsBin {
    pub range: TimeRange,
    pub sums: Vec<(Subject, Sum)>,
}

/// See [`Totals`]. It is empty for a row that has all its events.
#[derive(Default)]
pub(crate) struct RowTotals {
    pub time: Vec<TotalsBin>,
    others: Vec<TotalsBin>,
}

impl TotalsBin {
    fn lies_in(&self, range: TimeRange) -> bool {
        range.start <= self.range.start && self.range.end <= range.end
    }
}

impl RowTotals {
    /// A bin that `range` cuts gives nothing, as nobody knows what fell on which side.
    pub fn sums(&self, range: TimeRange) -> impl Iterator<Item = (Subject, Sum)> {
        self.time.iter().chain(&self.others).filter(move |bin| bin.lies_in(range)).flat_map(|bin| &bin.sums).copied()
    }

    /// The time that those sums account for.
    pub fn covered(&self, range: TimeRange) -> Option<TimeRange> {
        let mut bins = self.time.iter().filter(|bin| bin.lies_in(range)).map(|bin| bin.range);
        let first = bins.next()?;
        Some(TimeRange::new(first.start, bins.next_back().unwrap_or(first).end))
    }
}

impl EventStore<'_> {
    /// The time that `row` has totals for.
    pub fn summarised(&self, row: RowId) -> Option<TimeRange> {
        let (totals, process) = (self.catalog.rows[row.index()].summarised.as_ref()?, self.catalog.process_of(row));
        Some(TimeRange::new(self.time_of(process, totals.first_tick), self.time_of(process, totals.last_tick)))
    }

    fn last_summarised(&self, process: &Process) -> Option<Nanos> {
        process.row_ids().filter_map(|row| self.summarised(row)).map(|range| range.end).max()
    }

    /// In a summary, the time from which all rows have their events.
    pub fn events_from(&self) -> Option<Nanos> {
        self.catalog.processes.iter().filter_map(|process| self.last_summarised(process)).max()
    }

    /// Whether the other end of a message may lie in `peer`'s totals. This end is at `time`.
    pub fn may_be_summarised(&self, peer: Rank, is_send: bool, time: Nanos) -> bool {
        let until = self.catalog.position_of(peer).and_then(|peer| self.last_summarised(&self.catalog.processes[peer]));
        let error = self.alignment.and_then(|alignment| alignment.error).unwrap_or_default();
        until.is_some_and(|until| !is_send || time <= until + error)
    }

    /// Empty unless they reach into `range`.
    pub fn totals(&self, row: RowId, range: TimeRange) -> Result<RowTotals> {
        let reaches = self.summarised(row).is_some_and(|own| own.start <= range.end && range.start <= own.end);
        let Some(place) = self.catalog.rows[row.index()].summarised.as_ref().filter(|_| reaches) else {
            return Ok(RowTotals::default());
        };
        let process = self.catalog.process_of(row);
        let id_maps = &self.catalog.id_maps[process.id_maps as usize];
        let totals = Totals::decode(self.shards.get(place.shard)?.get(place.offset as usize..).unwrap_or_default())
            .map_err(|_| Error::TraceChanged { path: self.shards.files.path().into() })?;
        let translate = |Bin { start, end, sums }: Bin| {
            let [start, end] = [start, end].map(|tick| tick.clamp(place.first_tick, place.last_tick));
            let range = TimeRange::new(self.time_of(process, start), self.time_of(process, end));
            let ticks = end.0 - start.0;
            let nanos = |time: u64| {
                let scaled = u128::from(time.min(ticks)) * u128::from(range.duration().0) + u128::from(ticks / 2);
                (scaled / u128::from(ticks.max(1))) as u64
            };
            let sums = sums.into_iter().filter_map(|(subject, sum)| {
                Some((id_maps.subject(subject)?, Sum { time: nanos(sum.time), inclusive: nanos(sum.inclusive), ..sum }))
            });
            TotalsBin { range, sums: sums.collect() }
        };
        let [time, others] = [totals.time, totals.others].map(|bins| bins.into_iter().map(translate).collect());
        Ok(RowTotals { time, others })
    }
}
