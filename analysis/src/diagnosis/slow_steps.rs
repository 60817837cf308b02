//! The time steps that took longest, and what was different in them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_trace_format::{Nanos, RegionId, TimeRange};
use serde::{Deserialize, Serialize};

use super::sampled;
use super::selection::Selection;
use super::values::{Diagnosis, Stretch};
use crate::catalog::{RowId, Spot, states};
use crate::error::Result;
use crate::progress::Progress;
use crate::query::{self, TimeSteps};
use crate::trace::Trace;

const MOST_STEPS: usize = 5;
/// Against the median.
const SLOW_FACTOR: f64 = 1.2;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SlowStep {
    /// From 1.
    pub number: u64,
    pub range: TimeRange,
    pub difference: Option<Difference>,
}

/// Where the row that held a step up spent most above its time in a usual step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    pub row: RowId,
    pub region: RegionId,
    pub more: Nanos,
    /// The function that its samples show to be the reason.
    pub spot: Option<Spot>,
}

/// Those of the rank that sets the pace, or else of the first. A rank that runs ahead has long and short steps that say
/// nothing of the work in them.
pub(super) fn time_steps(
    trace: &Trace,
    selection: &Selection,
    diagnosis: &Diagnosis,
    progress: &Progress,
) -> Result<Option<TimeSteps>> {
    let pacing = most_critical(&diagnosis.critical_path, diagnosis.window).map(|row| trace.process_of(row));
    let pacing = pacing.filter(|process| selection.has_rank(process.rank)).map(|process| RowId(process.rows.start));
    let first = trace.rows_of(selection.ranks.as_ref()).iter().next().filter(|&row| Some(row) != pacing);
    let found = |row| query::time_steps(trace, row, diagnosis.window, progress).transpose();
    pacing.into_iter().chain(first).find_map(found).transpose()
}

/// `path` is the critical path.
pub(super) fn find(trace: &Trace, steps: Option<&TimeSteps>, path: &[Stretch]) -> Result<Vec<SlowStep>> {
    let Some(steps) = steps else { return Ok(Vec::new()) };
    let is_slow =
        |(_, range): &&(u64, TimeRange)| range.duration().0 as f64 > SLOW_FACTOR * steps.usual.duration().0 as f64;
    let explain = |&(number, range): &(u64, TimeRange)| {
        let row = most_critical(path, range).unwrap_or(steps.row);
        Ok(SlowStep { number, range, difference: difference(trace, row, range, steps.usual)? })
    };
    steps.longest.iter().filter(is_slow).take(MOST_STEPS).map(explain).collect()
}

fn most_critical(path: &[Stretch], range: TimeRange) -> Option<RowId> {
    let mut times = BTreeMap::<RowId, Nanos>::new();
    let later = &path[path.partition_point(|stretch| stretch.range.end <= range.start)..];
    for stretch in later.iter().take_while(|stretch| stretch.range.start < range.end) {
        *times.entry(stretch.row).or_default() += stretch.range.intersection(range).duration();
    }
    times.into_iter().max_by_key(|&(row, time)| (time, Reverse(row))).map(|(row, _)| row)
}

fn difference(trace: &Trace, row: RowId, slow: TimeRange, usual: TimeRange) -> Result<Option<Difference>> {
    let (rows, quiet, tables) = (row.into(), Progress::default(), trace.tables());
    let [in_slow, in_usual] = [slow, usual].map(|range| query::profile(trace, &rows, range, &quiet));
    let in_usual: BTreeMap<_, _> = in_usual?.into_iter().map(|totals| (totals.region, totals.exclusive_ns)).collect();
    let more = |totals: query::RegionTotals| {
        (totals.exclusive_ns.saturating_sub(in_usual.get(&totals.region).copied().unwrap_or(0)), totals.region)
    };
    // A step that is slower all over has no one reason.
    let excess = u128::from((slow.duration() - usual.duration()).0);
    let largest =
        in_slow?.into_iter().map(more).max().filter(|&(more, region)| 3 * more >= excess && !states::is_gap(region));
    let Some((more, region)) = largest else { return Ok(None) };

    let functions = |range| -> Result<_> {
        let stacks = query::sample_profile(trace, &rows, range, |state| state == Some(region), &quiet)?.stacks;
        let spots = stacks.into_iter().filter_map(|(stack, tally)| Some((tables.sampled_spot(stack)?, tally.time_ns)));
        Ok(sampled::by_function(tables, spots))
    };
    // Fewer samples than this could all be chance.
    let least = tables.sampling_period.map(|period| (more / 2).max(3 * u128::from(period.0)));
    let mut spot = None;
    if let Some(least) = least.filter(|_| tables.computing_regions().contains(region)) {
        let before = functions(usual)?;
        let grown = |(name, (time, spot)): (String, (u128, Spot))| {
            (time.saturating_sub(before.get(&name).map_or(0, |it| it.0)), spot)
        };
        spot = functions(slow)?.into_iter().map(grown).max().filter(|&(time, _)| time >= least).map(|(_, spot)| spot);
    }
    Ok(Some(Difference { row, region, more: Nanos(more as u64), spot }))
}
