//! The turns of a program's main loop, found from the calls that repeat on one row.

mod calls;
mod divider;
mod search;

use std::cmp::Reverse;

use rankline_trace_format::{Nanos, RegionId, SiteId, TimeRange};
use serde::{Deserialize, Serialize};

use self::calls::{Branch, Call, Tree};
use self::divider::Divider;
use self::search::{LEAST_PARTS, main_loop};
use crate::catalog::RowId;
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::Trace;

/// The loop is looked for among so many calls at a time.
const MOST_CALLS_SEARCHED: usize = 500_000;
const MOST_STEPS_KEPT: usize = 200_000;
const LONGEST_KEPT: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeSteps {
    pub row: RowId,
    pub count: u64,
    /// In order. A run with very many has only its first here.
    pub ranges: Vec<TimeRange>,
    /// The step of median length.
    pub usual: TimeRange,
    /// Each with its number, from 1. The longest first.
    pub longest: Vec<(u64, TimeRange)>,
    /// What happens once in each step: the call at `site` in the loop, which leads to `region`, or else a visit of that.
    pub site: Option<SiteId>,
    pub region: RegionId,
}

/// `None` where nothing repeats regularly.
pub fn time_steps(trace: &Trace, row: RowId, range: TimeRange, progress: &Progress) -> Result<Option<TimeSteps>> {
    let Some((mut ranges, site, region)) = find(trace, row, range, progress)? else { return Ok(None) };
    let mut by_length: Vec<usize> = (0..ranges.len()).collect();
    by_length.sort_unstable_by_key(|&step| (Reverse(ranges[step].duration()), step));
    let longest = by_length.iter().take(LONGEST_KEPT).map(|&step| (step as u64 + 1, ranges[step])).collect();
    let (count, usual) = (ranges.len() as u64, ranges[by_length[ranges.len() / 2]]);
    ranges.truncate(MOST_STEPS_KEPT);
    ranges.shrink_to_fit();
    Ok(Some(TimeSteps { row, count, ranges, usual, longest, site, region }))
}

/// All the steps of [`time_steps`].
pub fn all_time_steps(trace: &Trace, row: RowId, range: TimeRange, progress: &Progress) -> Result<Vec<TimeRange>> {
    Ok(find(trace, row, range, progress)?.map(|(ranges, ..)| ranges).unwrap_or_default())
}

type Found = (Vec<TimeRange>, Option<SiteId>, RegionId);

/// A program may make very many calls as it sets up. So the search moves on until its loop has a fair part of the run.
fn find(trace: &Trace, row: RowId, range: TimeRange, progress: &Progress) -> Result<Option<Found>> {
    let (least_time, mut from) = (Nanos((range.duration().0 / LEAST_PARTS).max(1)), range.start);
    while from < range.end {
        let (mut tree, mut calls) = (Tree::default(), Vec::new());
        tree.read(trace, (row, TimeRange::new(from, range.end)), progress, |_, call| {
            calls.push(call);
            calls.len() < MOST_CALLS_SEARCHED
        })?;
        let are_all = from == range.start && calls.len() < MOST_CALLS_SEARCHED;
        let found = divide(trace, (row, range), (tree, &calls), are_all, progress)?;
        let is_main = |(steps, ..): &Found| steps.iter().map(|step| step.duration().0).sum::<u64>() >= least_time.0;
        if are_all || found.as_ref().is_some_and(is_main) {
            return Ok(found);
        }
        let Some(last) = calls.get(MOST_CALLS_SEARCHED - 1) else { break };
        from = last.range.end.max(from + least_time);
    }
    Ok(None)
}

/// The steps in `range` of the loop that `calls` show. They are read again unless they `are_all` of the range's.
fn divide(
    trace: &Trace,
    (row, range): (RowId, TimeRange),
    (mut tree, calls): (Tree, &[Call]),
    are_all: bool,
    progress: &Progress,
) -> Result<Option<Found>> {
    let Some(found) = main_loop(&tree, calls) else { return Ok(None) };
    let mut divider = Divider::new(&tree, found.clone(), calls, range.start);
    if are_all {
        calls.iter().for_each(|&call| divider.take(&tree, call));
    } else {
        tree.read(trace, (row, range), progress, |tree, call| {
            divider.take(tree, call);
            true
        })?;
    }
    let first = calls.iter().find(|call| tree.ancestors(call.leaf).any(|node| node == found.anchor));
    let (site, region) = match (tree.branch(found.anchor), first.map(|call| tree.branch(call.leaf))) {
        (Branch::Site(site), Some(Branch::Call(region))) => (Some(site), region),
        (Branch::Region(region) | Branch::Call(region), _) => (None, region),
        _ => return Ok(None),
    };
    Ok(Some((divider.finish(), site, region)).filter(|(ranges, ..)| !ranges.is_empty()))
}
