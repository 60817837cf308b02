//! Builds the index in stages. Each works on batches of ranks or rows, on all cores of all workers, and merges.

use std::fs::File;

use rankline_trace_format::EndingKind;
use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, ChunkTable, Partition, build_catalog};
use crate::clocks;
use crate::error::Result;
use crate::events::{Alignment, EventStore};
use crate::extent::{Extent, MpiSpan};
use crate::matching::{Detail, Keeping, Stored, extract, store};
use crate::progress::Progress;
use crate::store::{Blob, IndexWriter, Shards, fingerprint};
use crate::summary::{Summaries, summarise};
use crate::trace::Manifest;
use crate::workers::Workers;

/// What a worker has when its part of the index is written.
pub(crate) struct Built {
    pub catalog: Catalog,
    pub alignment: Alignment,
    pub extent: Extent,
    pub partition: Partition,
    pub chunk_tables: Vec<ChunkTable>,
    pub file: File,
    /// Where `file` belongs in the index. The leader's part comes last.
    pub offset: u64,
    /// The leader's alone is the trace's.
    pub fingerprint: u64,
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
    glance: Option<u64>,
    raw_times: bool,
    workers: Workers,
    progress: &Progress,
) -> Result<Built> {
    let mut writer = IndexWriter::new(file, shards.files.path());
    let (mut catalog, partition, chunk_tables) = build_catalog(&shards.files, workers, progress)?;

    let local = EventStore { shards, catalog: &catalog, alignment: None };
    let (no_span, chunks_of) =
        (MpiSpan::new(&catalog.tables), |row: crate::RowId| Ok(chunk_tables[row.index()].chunks()));
    let keeping = Keeping { detail: Detail::Order, scratch: None };
    let (ends, spans) = extract(local, workers, &partition, chunks_of, keeping, |_| no_span, progress)?;
    catalog.losses.damaged_chunks += ends.malformed_chunks;
    let alignment =
        if raw_times { clocks::unaligned(&catalog.clocks) } else { clocks::align(&catalog, &ends, workers, progress)? };

    let source = EventStore { shards, catalog: &catalog, alignment: Some(&alignment) };
    let extent = Extent::new(spans, source, alignment.duration, workers, &partition)?;
    let mut contents = Contents {
        matches: store(source, ends, &writer, progress)?,
        summaries: summarise(source, &partition, alignment.duration, &chunk_tables, &writer, progress)?,
        chunk_tables: (partition.rows().map(|row| writer.append_bytes(&chunk_tables[row as usize].0)))
            .collect::<Result<_>>()?,
    };
    shards.release();

    let own_part = (!workers.is_leader()).then(|| writer.end_part()).transpose()?;
    let parts: Vec<_> = workers.all_gather(own_part)?.into_iter().flatten().collect();
    let offset = parts[..workers.me.checked_sub(1).unwrap_or(parts.len())].iter().map(|part| part.len).sum();
    contents.shift(offset);
    let Some(contents) = workers.gather(contents)?.into_iter().flatten().reduce(Contents::append) else {
        let file = writer.into_file()?;
        return Ok(Built { catalog, alignment, extent, partition, chunk_tables, file, offset, fingerprint: 0 });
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
    let (file, Manifest { catalog, alignment, .. }) = (writer.finish(blob, fingerprint)?, manifest);
    Ok(Built { catalog, alignment, extent, partition, chunk_tables, file, offset, fingerprint })
}
