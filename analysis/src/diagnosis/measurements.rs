//! The part of a diagnosis that reads events. Each worker does it for its own rows, and the leader gets the sums.

use rankline_trace_format::{Nanos, TimeRange};
use serde::{Deserialize, Serialize};

use super::blame::{Blame, blame};
use super::collective_errors::FaultyPart;
use super::collective_instances::CollectiveInstances;
use super::critical_path::{CriticalPath, walk};
use super::graph::Graph;
use super::reader::{ProcessReader, Usage};
use super::tally::Tally;
use super::values::ThreadTime;
use super::{links, replay};
use crate::catalog::{ChunkRef, Partition, RowId, classify};
use crate::error::Result;
use crate::events::EventStore;
use crate::matching::{Detail, Keeping, Scratch, extract};
use crate::progress::Progress;
use crate::workers::Workers;

#[derive(Serialize, Deserialize)]
pub(crate) struct Measurements {
    pub(super) window: TimeRange,
    /// One for each row.
    pub(super) threads: Vec<ThreadTime>,
    /// One for each process.
    pub(super) usage: Vec<Usage>,
    /// The run's length on an ideal network.
    pub(super) ideal: Nanos,
    pub(super) tally: Tally,
    pub(super) blame: Blame,
    pub(super) path: CriticalPath,
    pub(super) faulty_parts: Vec<FaultyPart>,
    pub(super) disputed_collectives: u64,
    pub(super) has_skips: bool,
}

impl Measurements {
    fn append(mut self, later: Self) -> Self {
        self.threads.extend(later.threads);
        self.usage.extend(later.usage);
        self.path.stretches.extend(later.path.stretches);
        self.path.regions.extend(later.path.regions);
        self.faulty_parts.extend(later.faulty_parts);
        Self {
            ideal: self.ideal.max(later.ideal),
            tally: self.tally.append(later.tally),
            blame: self.blame.add(later.blame),
            disputed_collectives: self.disputed_collectives + later.disputed_collectives,
            ..self
        }
    }
}

/// `None` on all workers but the leader.
pub(crate) fn measure(
    source: EventStore,
    workers: Workers,
    partition: &Partition,
    chunks_of: impl Fn(RowId) -> Result<Vec<ChunkRef>> + Sync,
    window: TimeRange,
    scratch: Option<Scratch>,
    progress: &Progress,
) -> Result<Option<Measurements>> {
    let catalog = source.catalog;
    let classes = classify(&catalog.tables);
    let new_reader = |process: &_| ProcessReader::new(catalog, process, &classes, window);
    let keeping = Keeping { detail: Detail::Calls, scratch };
    let (ends, readers) = extract(source, workers, partition, chunks_of, keeping, new_reader, progress)?;
    let (mut timelines, mut usage) = (Vec::with_capacity(partition.rows().len()), Vec::with_capacity(readers.len()));
    for process in readers {
        timelines.extend(process.timelines);
        usage.push(process.usage);
    }

    let mut graph = Graph::new(window, partition, timelines);
    let instances = CollectiveInstances::new(catalog, &ends, window, workers, progress)?;
    let faulty_parts = links::link(catalog, &ends, &instances, &mut graph, workers, progress)?;
    let (has_skips, disputed_collectives) = (ends.has_skips, instances.disputed);
    drop(ends);

    progress.begin("Replaying the run", 1);
    let ideal = replay::ideal_duration(&graph, &instances, catalog, workers, progress)?;
    drop(instances);
    graph.timelines.iter_mut().for_each(|timeline| (timeline.needs, timeline.outside) = Default::default());

    let own = Measurements {
        blame: blame(&graph, catalog, workers, progress)?,
        path: walk(&graph, catalog, workers)?,
        tally: Tally::new(&graph, catalog),
        threads: graph.timelines.iter().map(|timeline| timeline.time).collect(),
        window,
        usage,
        ideal,
        faulty_parts,
        disputed_collectives,
        has_skips,
    };
    drop(graph);
    Ok(workers.gather(own)?.into_iter().flatten().reduce(Measurements::append))
}
