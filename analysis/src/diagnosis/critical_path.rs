//! The chain of work that the run's end waited for.

use std::cmp::Reverse;

use rankline_trace_format::{Nanos, RegionId, TimeRange};
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::thread_times::Thread;
use super::timeline::{RegionTimes, partition_near};
use super::values::Stretch;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::workers::Workers;

/// The part of the path that runs on one worker's rows.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct CriticalPath {
    /// By row and time.
    pub stretches: Vec<Stretch>,
    pub regions: Vec<(RegionId, Nanos)>,
}

/// Where the walk has come to. It goes to the worker that has the row.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Walker {
    row: RowId,
    now: Nanos,
    crossings_in_place: usize,
}

/// Walks back from the thread that finished last. At each wait it crosses to the thread that was waited for.
pub(super) fn walk(graph: &Graph, catalog: &Catalog, threads: &[Thread], workers: Workers) -> Result<CriticalPath> {
    let window = graph.window;
    let rows = graph.timelines.iter().zip(graph.partition.rows()).zip(threads);
    let finishes = rows.map(|((own, row), thread)| (Reverse((thread.counts, own.last_useful)), row));
    let last = workers.all_gather(finishes.min())?.into_iter().flatten().min();
    let start = last.map(|(_, row)| Walker { row: RowId(row), now: window.end, crossings_in_place: 0 });
    let mut walker = start.filter(|start| graph.position(start.row).is_some());
    let (mut stretches, mut times) = (Vec::new(), RegionTimes::new(catalog.tables.regions.len()));
    let mut begun = 0;
    loop {
        walker = walker.filter(|walker| walker.now > window.start);
        let Some(Walker { row, now, crossings_in_place }) = walker.filter(|at| graph.position(at.row).is_some()) else {
            let mut outboxes = workers.outboxes();
            walker.into_iter().for_each(|walker| outboxes[graph.partition.worker_of(walker.row)].push(walker));
            let Some(mut arrived) = workers.relay(outboxes)? else { break };
            walker = arrived.pop();
            continue;
        };
        let timeline = graph.timeline(row);
        // Ranks mostly run the same code.
        begun = partition_near(&timeline.calls, begun, |call| call.entered < now);
        // Clocks that are slightly off can make waits go round in a circle.
        let may_cross = |released: Nanos| released < now || crossings_in_place < catalog.rows.len();
        let wait = timeline.calls[..begun]
            .iter()
            .rfind(|call| call.wait().0 > 0 && call.cause != row && may_cross(call.released));
        let range = TimeRange::new(wait.map_or(window.start, |call| call.released.min(now)), now);
        if !range.is_empty() {
            timeline.add_work(window, timeline.ended_by(range.start, begun), range, 1, &mut times);
            stretches.push(Stretch { row, range });
        }
        let crossings_in_place = if range.is_empty() { crossings_in_place + 1 } else { 0 };
        walker = Some(Walker { row: wait.map_or(row, |call| call.cause), now: range.start, crossings_in_place });
    }
    stretches.sort_unstable_by_key(|stretch| (stretch.row, stretch.range.start));
    Ok(CriticalPath { stretches, regions: times.drain().map(|(region, time)| (region, Nanos(time as u64))).collect() })
}
