//! The part of a diagnosis that reads events. Each worker does it for its own rows, and the leader gets the sums.

use serde::{Deserialize, Serialize};

use super::blame::{Blame, blame};
use super::critical_path::{CriticalPath, walk};
use super::flaws::FlawedPart;
use super::gatherings::Gatherings;
use super::graph::Graph;
use super::reader::{ProcessReader, Usage, classify};
use super::tally::Tally;
use super::values::ThreadTime;
use super::{links, replay};
use crate::catalog::{ChunkRef, RowId};
use crate::crew::{Crew, Division};
use crate::cursor::Source;
use crate::error::Result;
use crate::matching::{Detail, Keeping, Scratch, extract};
use crate::progress::Progress;
use crate::time::{Nanos, TimeRange};

#[derive(Serialize, Deserialize)]
pub(crate) struct Examination {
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
    pub(super) flawed_parts: Vec<FlawedPart>,
    pub(super) disputed_collectives: u64,
    pub(super) has_skips: bool,
}

impl Examination {
    fn append(mut self, later: Self) -> Self {
        self.threads.extend(later.threads);
        self.usage.extend(later.usage);
        self.path.stretches.extend(later.path.stretches);
        self.path.regions.extend(later.path.regions);
        self.flawed_parts.extend(later.flawed_parts);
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
pub(crate) fn examine(
    source: Source,
    crew: Crew,
    division: &Division,
    chunks_of: impl Fn(RowId) -> Result<Vec<ChunkRef>> + Sync,
    window: TimeRange,
    scratch: Option<Scratch>,
    progress: &Progress,
) -> Result<Option<Examination>> {
    let catalog = source.catalog;
    let classes = classify(&catalog.tables);
    let new_reader = |process: &_| ProcessReader::new(catalog, process, &classes, window);
    let keeping = Keeping { detail: Detail::Calls, scratch };
    let (ends, readers) = extract(source, crew, division, chunks_of, keeping, new_reader, progress)?;
    let (mut timelines, mut usage) = (Vec::with_capacity(division.rows().len()), Vec::with_capacity(readers.len()));
    for process in readers {
        timelines.extend(process.timelines);
        usage.push(process.usage);
    }

    let mut graph = Graph::new(window, division, timelines);
    let gatherings = Gatherings::new(catalog, &ends, window, crew, progress)?;
    let flawed_parts = links::link(catalog, &ends, &gatherings, &mut graph, crew, progress)?;
    let (has_skips, disputed_collectives) = (ends.has_skips, gatherings.disputed);
    drop(ends);

    progress.begin("Replaying the run", 1);
    let ideal = replay::ideal_duration(&graph, &gatherings, catalog, crew, progress)?;
    drop(gatherings);
    graph.timelines.iter_mut().for_each(|timeline| (timeline.needs, timeline.outside) = Default::default());

    let own = Examination {
        blame: blame(&graph, catalog, crew, progress)?,
        path: walk(&graph, catalog, crew)?,
        tally: Tally::new(&graph, catalog),
        threads: graph.timelines.iter().map(|timeline| timeline.time).collect(),
        window,
        usage,
        ideal,
        flawed_parts,
        disputed_collectives,
        has_skips,
    };
    drop(graph);
    Ok(crew.gather(own)?.into_iter().flatten().reduce(Examination::append))
}
