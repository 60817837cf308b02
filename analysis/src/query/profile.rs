//! Exact totals by region: whole nodes from the summaries, and the two edges of the range from the events.

use rankline_trace_format::summary::Subject;
use rankline_trace_format::{Event, Nanos, RegionId, TimeRange};
use rayon::prelude::*;

use crate::catalog::{RowId, RowSet, states};
use crate::error::Result;
use crate::events::RowCursor;
use crate::progress::Progress;
use crate::summary::Unit;
use crate::trace::Trace;

/// What a region took within a range. Times are summed over rows, and 300,000 days do not fit in 64 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RegionTotals {
    pub region: RegionId,
    /// Those entered in the range, open at its start, or counted without being recorded.
    pub calls: u64,
    /// How many of the calls were only counted. Their time is in their caller's.
    pub unrecorded_calls: u64,
    /// A call within another of the same region is not counted twice.
    pub inclusive_ns: u128,
    pub exclusive_ns: u128,
}

impl RegionTotals {
    fn add(&mut self, other: &Self) {
        self.calls = self.calls.saturating_add(other.calls);
        self.unrecorded_calls = self.unrecorded_calls.saturating_add(other.unrecorded_calls);
        self.inclusive_ns += other.inclusive_ns;
        self.exclusive_ns += other.exclusive_ns;
    }
}

/// The regions and [`states`] that occur on `rows` in `range`, by id.
pub fn profile(trace: &Trace, rows: &RowSet, range: TimeRange, progress: &Progress) -> Result<Vec<RegionTotals>> {
    let units = trace.manifest.summaries.cover(rows);
    progress.begin("Adding up regions", units.len() as u64);
    let parts: Vec<_> = (units.par_iter())
        .try_fold(|| Adder::new(trace), |mut adder, &unit| adder.unit(unit, range, progress).map(|()| adder))
        .map(|adder| Ok(adder?.take()))
        .collect::<Result<_>>()?;
    let mut sum = Adder::new(trace);
    parts.iter().flatten().for_each(|totals| sum.of(totals.region).add(totals));
    Ok(sum.take())
}

/// Gives each row's own profile to `map`, and collects what that makes of them, in order.
pub fn map_row_profiles<T: Send>(
    trace: &Trace,
    rows: &RowSet,
    range: TimeRange,
    progress: &Progress,
    map: impl Fn(RowId, &[RegionTotals]) -> T + Sync,
) -> Result<Vec<T>> {
    let rows: Vec<RowId> = rows.iter().collect();
    progress.begin("Adding up regions", rows.len() as u64);
    let of_row =
        |adder: &mut Adder, &row: &RowId| adder.unit(row.into(), range, progress).map(|()| map(row, &adder.take()));
    rows.par_iter().map_init(|| Adder::new(trace), of_row).collect()
}

struct Adder<'a> {
    trace: &'a Trace,
    totals: Vec<RegionTotals>,
    /// For each region, one more than its place in `totals`.
    places: Vec<u32>,
    open_calls: Vec<u32>,
    cursor: Option<RowCursor<'a>>,
}

impl<'a> Adder<'a> {
    fn new(trace: &'a Trace) -> Self {
        let zeros = vec![0; trace.tables().regions.len()];
        Self { trace, totals: Vec::new(), places: zeros.clone(), open_calls: zeros, cursor: None }
    }

    #[inline(always)]
    fn of(&mut self, region: RegionId) -> &mut RegionTotals {
        let place = &mut self.places[region.0 as usize];
        if *place == 0 {
            self.totals.push(RegionTotals { region, ..RegionTotals::default() });
            *place = self.totals.len() as u32;
        }
        &mut self.totals[*place as usize - 1]
    }

    fn take(&mut self) -> Vec<RegionTotals> {
        let mut totals = std::mem::take(&mut self.totals);
        for entry in &mut totals {
            self.places[entry.region.0 as usize] = 0;
            if states::is_implied(entry.region) {
                entry.inclusive_ns = entry.exclusive_ns;
            }
        }
        totals.retain(|entry| entry.calls > 0 || entry.inclusive_ns > 0);
        totals.sort_unstable_by_key(|entry| entry.region);
        totals
    }

    fn unit(&mut self, unit: Unit, range: TimeRange, progress: &Progress) -> Result<()> {
        let trace = self.trace;
        let mut edges = Vec::new();
        trace.root(unit)?.walk(range, &mut |node| {
            // Only the events say which calls are open at the range's start.
            let starts_inside = node.tile.start > range.start.0 || range.start.0 == 0;
            if starts_inside && (node.tile.end() <= range.end.0 || range.end > trace.duration()) {
                node.each_lane(trace.tables().regions.len(), |lane| {
                    self.of(lane.region).add(&RegionTotals {
                        region: lane.region,
                        calls: lane.calls.saturating_add(lane.unrecorded),
                        unrecorded_calls: lane.unrecorded,
                        inclusive_ns: lane.inclusive.into(),
                        exclusive_ns: lane.exclusive.into(),
                    });
                })?;
                return Ok(false);
            }
            edges.extend(node.is_leaf().then(|| node.tile.range().intersection(range)));
            Ok(true)
        })?;
        for row in trace.manifest.summaries.rows(unit).filter(|_| !edges.is_empty()) {
            let mut cursor = trace.events_recycling(RowId(row), edges[0], self.cursor.take())?;
            edges.iter().for_each(|&edge| self.edge(&mut cursor, edge, edge.start == range.start));
            cursor.finish()?;
            self.cursor = Some(cursor);
            progress.check()?;
        }
        if trace.events_from().is_some() {
            trace.manifest.summaries.rows(unit).try_for_each(|row| self.totals(RowId(row), range))?;
        }
        Ok(progress.advance(1)?)
    }

    /// Puts what the bins within `range` say in the place of their time as [`states::SUMMARISED`].
    fn totals(&mut self, row: RowId, range: TimeRange) -> Result<()> {
        let totals = self.trace.source().totals(row, range)?;
        for (subject, sum) in totals.sums(range) {
            let (inclusive_ns, exclusive_ns, none) = (sum.inclusive.into(), sum.time.into(), RegionTotals::default());
            if let Subject::Unrecorded { region } = subject {
                self.of(region).add(&RegionTotals { calls: sum.count, unrecorded_calls: sum.count, ..none });
            } else if let Some(region) = self.trace.row(row).state_of(subject) {
                self.of(region).add(&RegionTotals { calls: sum.count, inclusive_ns, exclusive_ns, ..none });
            }
        }
        let rest = &mut self.of(states::SUMMARISED).exclusive_ns;
        *rest = rest.saturating_sub(totals.covered(range).unwrap_or_default().duration().0.into());
        Ok(())
    }

    fn edge(&mut self, cursor: &mut RowCursor, edge: TimeRange, is_first: bool) {
        cursor.seek(edge);
        cursor.stack().iter().for_each(|call| self.open_calls[call.region.0 as usize] += 1);
        let (mut now, mut state) = (edge.start, cursor.state());
        while let Some(step) = cursor.step() {
            self.spend(state, step.time - now);
            match (step.event, cursor.last_left()) {
                (Event::Enter { region, .. }, _) => {
                    self.open_calls[region.0 as usize] += 1;
                    self.of(region).add(&RegionTotals { calls: 1, ..RegionTotals::default() });
                }
                (Event::Leave { region }, Some(call)) => self.close(region, call.entered, step.time, edge, is_first),
                (Event::UnrecordedCalls { region, calls, .. }, _) => {
                    self.of(region).add(&RegionTotals { calls, unrecorded_calls: calls, ..RegionTotals::default() });
                }
                _ => {}
            }
            (now, state) = (step.time, cursor.state());
        }
        self.spend(state, edge.end - now);
        cursor.stack().iter().rev().for_each(|call| self.close(call.region, call.entered, edge.end, edge, is_first));
    }

    #[inline(always)]
    fn spend(&mut self, state: Option<RegionId>, time: Nanos) {
        if let Some(region) = state {
            self.of(region).exclusive_ns += u128::from(time.0);
        }
    }

    #[inline(always)]
    fn close(&mut self, region: RegionId, entered: Nanos, left: Nanos, edge: TimeRange, is_first: bool) {
        let open = &mut self.open_calls[region.0 as usize];
        *open -= 1;
        let inclusive_ns = if *open == 0 { (left - entered.max(edge.start)).0.into() } else { 0 };
        let calls = (is_first && entered < edge.start && left > edge.start).into();
        self.of(region).add(&RegionTotals { calls, inclusive_ns, ..RegionTotals::default() });
    }
}
