//! The chain of work that the run's end waited for.

use rankline_trace_format::RegionId;

use super::graph::Graph;
use super::timeline::RegionTimes;
use super::values::Stretch;
use crate::catalog::RowId;
use crate::time::{Nanos, TimeRange};

pub(super) struct CriticalPath {
    /// In order of time, end to end.
    pub stretches: Vec<Stretch>,
    pub regions: Vec<(RegionId, Nanos)>,
}

/// Walks back from the thread that finished last. At each wait it crosses to the thread that was waited for.
pub(super) fn walk(graph: &Graph, regions: usize) -> CriticalPath {
    let window = graph.window;
    let last = graph.timelines.iter().enumerate().rev().max_by_key(|(_, timeline)| timeline.last_useful);
    let (mut row, mut now) = (RowId(last.map_or(0, |(row, _)| row as u32)), window.end);
    let (mut stretches, mut times) = (Vec::new(), RegionTimes::new(regions));
    let mut crossings_in_place = 0;
    while now > window.start {
        let timeline = &graph.timelines[row.index()];
        let begun = timeline.calls.partition_point(|call| call.entered < now);
        // Clocks that are slightly off can make waits go round in a circle.
        let may_cross = |released: Nanos| released < now || crossings_in_place < graph.timelines.len();
        let wait = timeline.calls[..begun]
            .iter()
            .rfind(|call| call.wait().0 > 0 && call.cause != row && may_cross(call.released));
        let range = TimeRange::new(wait.map_or(window.start, |call| call.released.min(now)), now);
        if range.is_empty() {
            crossings_in_place += 1;
        } else {
            crossings_in_place = 0;
            timeline.add_work(window, timeline.ended_by(range.start, begun.saturating_sub(2)), range, 1, &mut times);
            stretches.push(Stretch { row, range });
        }
        (row, now) = (wait.map_or(row, |call| call.cause), range.start);
    }
    stretches.reverse();
    CriticalPath { stretches, regions: times.drain().map(|(region, time)| (region, Nanos(time as u64))).collect() }
}
