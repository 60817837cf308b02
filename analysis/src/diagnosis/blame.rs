//! Puts each wait down to the work that caused it: where the late thread spent more than the waiter since the two
//! last met. Where the late thread was itself waiting, that share passes on to the cause of its wait.

use rankline_trace_format::RegionId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::graph::Graph;
use super::timeline::{Call, Meeting, RegionTimes};
use super::values::WaitKind;
use crate::catalog::RowId;
use crate::error::Result;
use crate::progress::Progress;
use crate::time::{Nanos, TimeRange};

/// Two threads that have not met for this many calls are compared over these alone. Otherwise a master with 300,000
/// workers would cost the square of that.
const MOST_CALLS_BACK: usize = 32;

pub(super) struct Blame {
    /// Nanoseconds of others' waiting, by the row and the region that caused it.
    pub causes: FxHashMap<(RowId, RegionId), f64>,
    /// The part of the late-sender waits in which the sender was itself waiting for a late sender.
    pub chained_late_senders: f64,
}

/// The two threads of a wait since they last met.
struct Interval {
    since: Nanos,
    /// On the waiter's and on the late row, the first call that ends after `since`.
    first_calls: [usize; 2],
    /// The late row's calls that had ended when it was ready.
    late_calls_ended: usize,
}

fn interval(graph: &Graph, row: RowId, number: usize, wait: &Call, hint: usize) -> Interval {
    let (own, late) = (&graph.timelines[row.index()], &graph.timelines[wait.cause.index()]);
    let late_calls_ended = late.ended_by(wait.released, hint);
    let last_met = |calls: &[Call], other: RowId| {
        let recent = &calls[calls.len().saturating_sub(MOST_CALLS_BACK)..];
        let is_meeting = |call: &&Call| match call.meeting {
            Meeting::Everyone => true,
            meeting if meeting != Meeting::Nobody && meeting == wait.meeting => true,
            _ => call.wait().0 > 0 && call.cause == other,
        };
        let horizon = if recent.len() < calls.len() { recent[0].entered } else { graph.window.start };
        recent.iter().rfind(is_meeting).map_or(horizon, |call| call.released)
    };
    let since = last_met(&own.calls[..number], wait.cause)
        .max(last_met(&late.calls[..late_calls_ended], row))
        .min(wait.entered);
    let first_after = |calls: &[Call]| {
        calls.len() - calls.iter().rev().take(2 * MOST_CALLS_BACK).take_while(|call| call.left > since).count()
    };
    Interval {
        since,
        first_calls: [first_after(&own.calls[..number]), first_after(&late.calls[..late_calls_ended])],
        late_calls_ended,
    }
}

pub(super) fn blame(graph: &Graph, regions: usize, progress: &Progress) -> Result<Blame> {
    // Latest first, so that all that passes on to a wait has done so by its turn.
    let mut order: Vec<(Nanos, RowId, u32)> =
        graph.waits().map(|(row, number, call)| (call.released, row, number as u32)).collect();
    order.par_sort_unstable_by(|a, b| b.cmp(a));
    progress.begin("Following the waits", order.len() as u64);
    let mut passed_on = vec![0f64; graph.call_count()];
    let mut hints = vec![0u32; graph.timelines.len()];
    let (mut times, mut excess) = (RegionTimes::new(regions), Vec::new());
    let mut blame = Blame { causes: FxHashMap::default(), chained_late_senders: 0.0 };
    for batch in order.chunks(1 << 14) {
        progress.advance(batch.len() as u64)?;
        for &(_, row, number) in batch {
            let (own, late_row) =
                (&graph.timelines[row.index()], graph.timelines[row.index()].calls[number as usize].cause);
            let (wait, late) = (&own.calls[number as usize], &graph.timelines[late_row.index()]);
            let own_cost = if wait.kind.is_some() { wait.wait().0 as f64 } else { 0.0 };
            let cost = own_cost + passed_on[(graph.first_calls[row.index()] + number) as usize];
            if cost == 0.0 || late_row == row {
                continue;
            }
            let Interval { mut since, mut first_calls, late_calls_ended } =
                interval(graph, row, number as usize, wait, hints[late_row.index()] as usize);
            hints[late_row.index()] = late_calls_ended.saturating_sub(4) as u32;
            // What the holder of a lock did before it was asked for is beside the point.
            if wait.kind == Some(WaitKind::Lock) {
                (since, first_calls) = (wait.entered, [number as usize, late.ended_by(wait.entered, first_calls[1])]);
            }
            let until_ready = TimeRange::new(since, wait.released);
            late.add_work(graph.window, first_calls[1], until_ready, 1, &mut times);
            own.add_work(graph.window, first_calls[0], TimeRange::new(since, wait.entered), -1, &mut times);
            excess.clear();
            excess.extend(times.drain().filter(|&(_, time)| time > 0));

            let waited =
                |call: &Call| TimeRange::new(call.entered, call.released).intersection(until_ready).duration().0 as f64;
            let late_calls = &late.calls[first_calls[1]..late_calls_ended];
            let total =
                excess.iter().map(|&(_, time)| time as f64).sum::<f64>() + late_calls.iter().map(waited).sum::<f64>();
            if total == 0.0 {
                *blame.causes.entry((late_row, crate::states::APPLICATION)).or_default() += cost;
                continue;
            }
            for &(region, time) in &excess {
                *blame.causes.entry((late_row, region)).or_default() += cost * time as f64 / total;
            }
            for (call, position) in
                late_calls.iter().zip(graph.first_calls[late_row.index()] as usize + first_calls[1]..)
            {
                let share = waited(call) / total;
                // A wait whose turn has passed, or that nobody caused, keeps the blame itself.
                if call.cause == late_row || call.released >= wait.released {
                    if share > 0.0 {
                        *blame.causes.entry((late_row, call.region)).or_default() += cost * share;
                    }
                } else {
                    passed_on[position] += cost * share;
                }
                if wait.kind == Some(WaitKind::LateSender) && call.kind == wait.kind {
                    blame.chained_late_senders += own_cost * share;
                }
            }
        }
    }
    Ok(blame)
}
