//! Time and calls for each function, as several charts need them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use rankline_analysis::format::RegionId;
use rankline_analysis::{Nanos, Progress, RegionTotals, Result, RowId, query};
use rayon::prelude::*;

use super::focus::Focus;
use crate::filter::judge_calls;
use crate::palette::Coverage;

/// The regions that have calls or time in focus, summed over its rows.
pub fn totals(focus: &Focus, progress: &Progress) -> Result<Vec<RegionTotals>> {
    let mut totals = match &focus.filter.durations {
        None => query::profile(&focus.trace, &focus.rows, focus.range, progress)?,
        Some(_) => {
            let mut sums = BTreeMap::new();
            for part in map_rows(focus, progress, |_, profile| profile.to_vec())?.iter().flatten() {
                add(&mut sums, part.region, part.calls, part.inclusive_ns, part.exclusive_ns);
            }
            sums.into_values().collect()
        }
    };
    totals.retain(|totals| totals.calls > 0 || totals.inclusive_ns > 0 || totals.exclusive_ns > 0);
    Ok(totals)
}

pub fn coverage(focus: &Focus, progress: &Progress) -> Result<Coverage> {
    Ok(totals(focus, progress)?.iter().map(|totals| (totals.region, totals.exclusive_ns as f32)).collect())
}

/// Gives `each` the profile of every row in focus.
pub(super) fn map_rows<T: Send>(
    focus: &Focus,
    progress: &Progress,
    each: impl Fn(RowId, &[RegionTotals]) -> T + Sync,
) -> Result<Vec<T>> {
    let Some(durations) = &focus.filter.durations else {
        return query::map_row_profiles(&focus.trace, &focus.rows, focus.range, progress, each);
    };
    progress.begin("Reading calls", focus.rows.len() as u64);
    let rows: Vec<_> = focus.rows.iter().collect();
    rows.into_par_iter().map(|row| Ok(each(row, &filtered_profile(focus, row, durations, progress)?))).collect()
}

fn add(sums: &mut BTreeMap<RegionId, RegionTotals>, region: RegionId, calls: u64, inclusive: u128, exclusive: u128) {
    let nothing = RegionTotals { region, calls: 0, unrecorded_calls: 0, inclusive_ns: 0, exclusive_ns: 0 };
    let sum = sums.entry(region).or_insert(nothing);
    sum.calls += calls;
    sum.inclusive_ns += inclusive;
    sum.exclusive_ns += exclusive;
}

/// The index has no totals by duration, so this reads the row's calls.
fn filtered_profile(
    focus: &Focus,
    row: RowId,
    durations: &RangeInclusive<Nanos>,
    progress: &Progress,
) -> Result<Vec<RegionTotals>> {
    let mut sums = BTreeMap::new();
    // For each depth, the calls whose caller has yet to come: their time, and each region's inclusive time in them.
    let mut inner: Vec<(u64, BTreeMap<RegionId, u64>)> = Vec::new();
    judge_calls(&focus.trace, row, focus.range, durations, progress, |call, passes| {
        let (depth, length) = (call.depth as usize, (call.left - call.entered.max(focus.range.start)).0);
        inner.resize_with(inner.len().max(depth + 2), Default::default);
        let (in_callees, mut inclusive) = std::mem::take(&mut inner[depth + 1]);
        let (in_siblings, of_siblings) = &mut inner[depth];
        *in_siblings += length;
        if passes {
            // A recursive function's time counts once.
            let counted = inclusive.remove(&call.region).unwrap_or(0);
            *of_siblings.entry(call.region).or_default() += length;
            let [inclusive, own] = [counted, in_callees].map(|part| length.saturating_sub(part).into());
            add(&mut sums, call.region, 1, inclusive, own);
        }
        inclusive.into_iter().for_each(|(region, time)| *of_siblings.entry(region).or_default() += time);
    })?;
    progress.advance(1)?;
    Ok(sums.into_values().collect())
}
