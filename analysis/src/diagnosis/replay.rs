//! The run's length on a network with no latency and no limit on bandwidth.

use rayon::prelude::*;

use super::graph::{Dependency, Graph};
use crate::catalog::Catalog;
use crate::time::Nanos;

/// Replays the main threads' calls in the order in which they really ended, so every source is ready when it is needed.
pub(super) fn ideal_duration(graph: &Graph, catalog: &Catalog) -> Nanos {
    let main_rows = || catalog.processes.iter().map(|process| process.rows.start);
    let mut order: Vec<(Nanos, u32, u32)> = main_rows()
        .flat_map(|row| {
            graph.timelines[row as usize].calls.iter().zip(0..).map(move |(call, number)| (call.left, number, row))
        })
        .collect();
    order.par_sort_unstable();

    // For each call, how long its row has been held up before it.
    let mut delays = vec![0u64; graph.call_count() + 1];
    let mut gathered: Vec<Option<u64>> = vec![None; graph.gatherings.len()];
    let mut next_dependency = vec![0u32; graph.timelines.len()];
    let mut duration = 0;
    for (_, number, row) in order {
        let (row, calls) = (row as usize, &graph.timelines[row as usize].calls);
        let (own, outside) = ((graph.first_calls[row] + number) as usize, calls[number as usize].outside);
        let mut end = delays[own] + outside;
        let dependencies = graph.dependencies[row][next_dependency[row] as usize..].iter();
        for dependency in dependencies.take_while(|dependency| dependency.call == number) {
            next_dependency[row] += 1;
            end = end.max(match dependency.source.checked_sub(Dependency::GATHERING) {
                None => delays[dependency.source as usize] + dependency.outside,
                Some(gathering) => *gathered[gathering as usize].get_or_insert_with(|| {
                    let [first, end] =
                        [gathering, gathering + 1].map(|gathering| graph.gatherings[gathering as usize] as usize);
                    let arrivals = graph.arrivals[first..end].iter();
                    let times = arrivals.map(|arrival| {
                        delays[(graph.first_calls[arrival.row.index()] + arrival.calls) as usize] + arrival.outside
                    });
                    times.max().unwrap_or(0)
                }),
            });
        }
        // The real run is one way to meet every dependency, so the ideal one is never longer.
        end = end.min(graph.window.duration().0).max(outside);
        duration = end.max(duration);
        if number as usize + 1 < calls.len() {
            delays[own + 1] = end - outside;
        }
    }
    Nanos(duration)
}
