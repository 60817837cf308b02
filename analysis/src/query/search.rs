//! Finds calls by region and duration. Each node knows its longest call, so one among millions is found at once.

use std::ops::RangeInclusive;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankline_trace_format::summary::Subject;
use rankline_trace_format::{Nanos, RegionId, TimeRange};
use rayon::prelude::*;

use super::calls::{Call, calls_entered};
use super::stack_at;
use crate::catalog::{RegionSet, RowId, RowSet};
use crate::error::Result;
use crate::events::TotalsBin;
use crate::progress::Progress;
use crate::summary::{Node, Unit};
use crate::trace::Trace;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Search {
    pub regions: RegionSet,
    pub durations: RangeInclusive<Nanos>,
}

impl Default for Search {
    fn default() -> Self {
        Self { regions: RegionSet::All, durations: Nanos(0)..=Nanos::MAX }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Backward,
}

/// The nearest match strictly after or before `from`, in the order of entry and then of row.
pub fn find(
    trace: &Trace,
    search: &Search,
    rows: &RowSet,
    from: (Nanos, RowId),
    direction: Direction,
    progress: &Progress,
) -> Result<Option<Call>> {
    find_nearest(trace, search, rows, Some(from), direction, progress)
}

/// The earliest of the longest calls to `regions`.
pub fn longest_call(trace: &Trace, regions: &RegionSet, rows: &RowSet, progress: &Progress) -> Result<Option<Call>> {
    let mut longest = None;
    for unit in trace.manifest.summaries.cover(rows) {
        longest = longest.max(longest_entered(trace, &trace.root(unit)?, regions)?);
    }
    let Some(longest) = longest else { return Ok(None) };
    find_nearest(
        trace,
        &Search { regions: regions.clone(), durations: longest..=longest },
        rows,
        None,
        Direction::Forward,
        progress,
    )
}

fn longest_entered(trace: &Trace, node: &Node, regions: &RegionSet) -> Result<Option<Nanos>> {
    let mut longest = None;
    node.each_lane(trace.tables().regions.len(), |lane| {
        if lane.calls > 0 && regions.contains(lane.region) {
            longest = longest.max(Some(Nanos(lane.longest)));
        }
    })?;
    Ok(longest)
}

pub(crate) fn find_nearest(
    trace: &Trace,
    search: &Search,
    rows: &RowSet,
    from: Option<(Nanos, RowId)>,
    direction: Direction,
    progress: &Progress,
) -> Result<Option<Call>> {
    let furthest = AtomicU64::new(if direction == Direction::Forward { Nanos::MAX.0 } else { 0 });
    let finder = Finder { trace, search, from, direction, furthest, progress };
    let units = trace.manifest.summaries.cover(rows);
    progress.begin("Searching", units.len() as u64);
    let in_unit = |&unit: &Unit| {
        let found = finder.in_node(unit, &trace.root(unit)?, TimeRange::ALL)?;
        Ok(progress.advance(1).map(|()| found)?)
    };
    units.par_iter().map(in_unit).try_reduce(|| None, |one, other| Ok(finder.nearer(one, other)))
}

struct Finder<'a> {
    trace: &'a Trace,
    search: &'a Search,
    from: Option<(Nanos, RowId)>,
    direction: Direction,
    /// The entry of the best match so far: nothing beyond it need be read.
    furthest: AtomicU64,
    progress: &'a Progress,
}

impl Finder<'_> {
    fn nearer(&self, one: Option<Call>, other: Option<Call>) -> Option<Call> {
        let (calls, order) =
            (one.into_iter().chain(other), |call: &Call| (call.entered, call.row, call.depth, call.left));
        if self.direction == Direction::Forward { calls.min_by_key(order) } else { calls.max_by_key(order) }
    }

    fn open_range(&self) -> TimeRange {
        let (from, furthest) = (self.from.map(|from| from.0), Nanos(self.furthest.load(Relaxed)));
        let (first, last) = match self.direction {
            Direction::Forward => (from.unwrap_or_default(), furthest),
            Direction::Backward => (furthest, from.unwrap_or(Nanos::MAX)),
        };
        TimeRange::new(first, last + Nanos(1))
    }

    fn in_node(&self, unit: Unit, node: &Node, within: TimeRange) -> Result<Option<Call>> {
        let range = node.tile.range().intersection(within).intersection(self.open_range());
        if range.is_empty()
            || longest_entered(self.trace, node, &self.search.regions)? < Some(*self.search.durations.start())
        {
            return Ok(None);
        }
        if node.is_leaf() {
            return if unit.level == 0 {
                self.in_events(RowId(unit.number), range)
            } else {
                self.in_parts(unit, range)
            };
        }
        let mut children = node.children(range)?;
        if self.direction == Direction::Backward {
            children.reverse();
        }
        children.iter().flatten().find_map(|child| self.in_node(unit, child, range).transpose()).transpose()
    }

    fn in_parts(&self, group: Unit, range: TimeRange) -> Result<Option<Call>> {
        let in_part = |best, part| Ok(self.nearer(best, self.in_node(part, &self.trace.root(part)?, range)?));
        self.trace.manifest.summaries.parts(group).try_fold(None, in_part)
    }

    fn in_events(&self, row: RowId, range: TimeRange) -> Result<Option<Call>> {
        self.progress.check()?;
        let is_forward = self.direction == Direction::Forward;
        let is_beyond = |call: &Call| {
            self.from
                .is_none_or(|from| if is_forward { (call.entered, row) > from } else { (call.entered, row) < from })
        };
        let mut best = None;
        calls_entered(&mut self.trace.events(row, range)?, row, range, &self.search.regions, self.progress, |call| {
            best = self.nearer(
                best,
                Some(call).filter(|call| is_beyond(call) && self.search.durations.contains(&call.duration())),
            );
        })?;
        if let Some(Call { entered: Nanos(entered), .. }) = best {
            if is_forward {
                self.furthest.fetch_min(entered, Relaxed)
            } else {
                self.furthest.fetch_max(entered, Relaxed)
            };
        }
        Ok(best)
    }
}

/// From the first entry of `region` on any row to its last exit; `None` if it is never entered.
pub fn window_of(trace: &Trace, region: RegionId, progress: &Progress) -> Result<Option<TimeRange>> {
    let search = Search { regions: RegionSet::only([region]), ..Search::default() };
    let join = |one: TimeRange, other: TimeRange| TimeRange::new(one.start.min(other.start), one.end.max(other.end));
    let on_row = |row: u32| {
        progress.check()?;
        let (row, quiet) = (RowId(row), Progress::default());
        let end = |direction| find_nearest(trace, &search, &row.into(), None, direction, &quiet);
        let has_region = |bin: &&TotalsBin| bin.sums.iter().any(|&(subject, _)| subject == Subject::Region { region });
        let bins = trace
            .source()
            .totals(row, TimeRange::ALL)?
            .time
            .iter()
            .filter(has_region)
            .map(|bin| bin.range)
            .reduce(join);
        let Some((first, last)) = end(Direction::Forward)?.zip(end(Direction::Backward)?) else { return Ok(bins) };
        let outermost = stack_at(trace, row, last.entered)?.calls.into_iter().find(|call| call.region == region);
        let calls = TimeRange::new(first.entered, outermost.map_or(last.left, |call| call.left.max(last.left)));
        Ok(Some(bins.into_iter().fold(calls, join)))
    };
    (0..trace.rows().len() as u32)
        .into_par_iter()
        .map(on_row)
        .try_reduce(|| None, |one, other| Ok(one.into_iter().chain(other).reduce(join)))
}
