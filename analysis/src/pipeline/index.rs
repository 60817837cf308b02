//! Builds the index in stages. Each works on batches of ranks or rows, on all cores of all workers, and merges.

use std::fs::File;

use rankline_trace_format::EndingKind;
use serde::{Deserialize, Serialize};

use crate::catalog::build_catalog;
use crate::clocks;
use crate::diagnosis::{Input, Measurements, NewIndex, Selection, measure};
use crate::error::Result;
use crate::events::EventStore;
use crate::extent::{Extent, MpiSpan};
use crate::matching::{Detail, Keeping, Scratch, Stored, extract, store};
use crate::progress::Progress;
use crate::store::{Blob, IndexWriter, Shards, fingerprint};
use crate::summary::{Summaries, Summariser};
use crate::trace::Manifest;
use crate::workers::Workers;

/// What a worker has when its part of the index is written.
pub(crate) struct Built {
    pub file: File,
    /// Where `file` belongs in the index. The leader's part comes last.
    pub offset: u64,
    /// The leader's alone is the trace's.
    pub fingerprint: u64,
    /// The leader has those of the default window, if they were asked for.
    pub measurements: Option<Measurements>,
}

#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub glance: Option<u64>,
    pub raw_times: bool,
    /// With [`Input::scratch`], if the diagnosis is wanted too.
    pub diagnosis: Option<&'a dyn Fn() -> Option<Scratch>>,
}

/// What one worker has written.
#[derive(Serialize, Deserialize)]
struct Contents {
    chunk_tables: Vec<Blob>,
    matches: Stored,
    summaries: Summaries,
}

impl Contents {
    fn shift(&mut self, offset: u64) {
        let blobs = self.chunk_tables.iter_mut().chain(self.matches.blobs()).chain(self.summaries.blobs());
        blobs.for_each(|blob| blob.0 += offset);
    }

    fn append(mut self, later: Self) -> Self {
        self.chunk_tables.extend(later.chunk_tables);
        Self { matches: self.matches.append(later.matches), summaries: self.summaries.append(later.summaries), ..self }
    }
}

pub(crate) fn build(
    shards: &Shards,
    file: File,
    Job { glance, raw_times, diagnosis }: Job,
    workers: Workers,
    progress: &Progress,
) -> Result<Built> {
    let mut writer = IndexWriter::new(file, shards.files.path());
    let (mut catalog, partition, chunk_tables) = build_catalog(&shards.files, workers, progress)?;

    let local = EventStore { shards, catalog: &catalog, alignment: None };
    let (no_span, chunks_of) =
        (MpiSpan::new(&catalog.tables), |row: crate::RowId| Ok(chunk_tables[row.index()].chunks()));
    // The diagnosis needs the trace's times, and its logs then serve the index too.
    let keeping = Keeping {
        detail: if diagnosis.is_some() { Detail::Clocks } else { Detail::Order },
        scratch: None,
        summariser: None,
    };
    let (ends, spans) = extract(local, workers, &partition, chunks_of, keeping, |_| no_span, progress)?;
    catalog.losses.damaged_chunks += ends.malformed_chunks;
    let alignment =
        if raw_times { clocks::unaligned(&catalog.clocks) } else { clocks::align(&catalog, &ends, workers, progress)? };

    let source = EventStore { shards, catalog: &catalog, alignment: Some(&alignment) };
    let extent = Extent::new(spans, source, alignment.duration, workers, &partition)?;
    let summariser = Summariser::new(source, &partition, alignment.duration, &chunk_tables, &writer);
    let (measurements, matches) = match diagnosis {
        Some(scratch) => {
            drop(ends);
            let (window, index) =
                (extent.with_events(extent.window), Some(NewIndex { writer: &writer, summariser: &summariser }));
            let input = Input { source, workers, partition: &partition, chunks_of: &chunks_of, window, scratch, index };
            measure(input, &Selection::default(), progress)?
        }
        None => (None, store(source, &{ ends }, &writer, progress)?),
    };
    let summaries = summariser.finish(progress)?;
    let stored_tables = partition.rows().map(|row| writer.append_bytes(&chunk_tables[row as usize].0));
    let mut contents = Contents { matches, summaries, chunk_tables: stored_tables.collect::<Result<_>>()? };
    shards.release();

    let own_part = (!workers.is_leader()).then(|| writer.end_part()).transpose()?;
    let parts: Vec<_> = workers.all_gather(own_part)?.into_iter().flatten().collect();
    let offset = parts[..workers.me.checked_sub(1).unwrap_or(parts.len())].iter().map(|part| part.len).sum();
    contents.shift(offset);
    let Some(contents) = workers.gather(contents)?.into_iter().flatten().reduce(Contents::append) else {
        let file = writer.into_file()?;
        return Ok(Built { file, offset, fingerprint: 0, measurements });
    };
    writer.follow(&parts);

    // Once every rank has exited nothing more is appended, and a glance tells whether the trace is still the same.
    let glance = glance
        .filter(|_| catalog.processes.iter().all(|process| matches!(process.ending, Some((EndingKind::Exited, _)))));
    let fingerprint = glance.unwrap_or_else(|| fingerprint(shards.files.shards(), raw_times));
    let manifest = Manifest {
        settled_files: glance.map_or_else(Vec::new, |_| shards.files.shards().to_vec()),
        matches: contents.matches.into_matches(&catalog, &writer)?,
        catalog,
        alignment,
        extent,
        chunk_tables: contents.chunk_tables,
        summaries: contents.summaries,
    };
    let blob = writer.append_value(&manifest)?;
    Ok(Built { file: writer.finish(blob, fingerprint)?, offset, fingerprint, measurements })
}
