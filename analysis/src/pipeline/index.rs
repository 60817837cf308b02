//! Builds the index in stages. Each works on batches of ranks or rows, on all cores of all workers, and merges.

use std::fs::File;

use rankline_trace_format::EndingKind;
use serde::{Deserialize, Serialize};

use crate::catalog::{RowId, build_catalog};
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
    let chunks_of = |row: RowId| Ok(chunk_tables.chunks(row));
    // All else needs the trace's times, and between clocks only the messages tell those. An index alone is served by the
    // same logs.
    let (alignment, spans, local_ends) = if raw_times || catalog.clocks.len() == 1 {
        (clocks::unaligned(&catalog.clocks), MpiSpan::look_up(local, &partition, &chunk_tables, progress)?, None)
    } else {
        let (detail, no_span) =
            (if diagnosis.is_some() { Detail::Clocks } else { Detail::Order }, MpiSpan::new(&catalog.tables));
        let keeping = Keeping { detail, scratch: None, summariser: None };
        let (ends, spans) = extract(local, workers, &partition, chunks_of, keeping, |_| no_span, progress)?;
        (clocks::align(&catalog, &ends, workers, progress)?, spans, (detail == Detail::Order).then_some(ends))
    };

    let source = EventStore { shards, catalog: &catalog, alignment: Some(&alignment) };
    let extent = Extent::new(spans, source, alignment.duration, workers, &partition)?;
    let summariser = Summariser::new(source, &partition, alignment.duration, &chunk_tables, &writer);
    let (measurements, matches) = match (diagnosis, local_ends) {
        (Some(scratch), _) => {
            let (window, index) =
                (extent.with_events(extent.window), Some(NewIndex { writer: &writer, summariser: &summariser }));
            let input = Input { source, workers, partition: &partition, chunks_of: &chunks_of, window, scratch, index };
            measure(input, &Selection::default(), progress)?
        }
        (None, Some(ends)) => (None, store(source, &ends, &writer, progress)?),
        (None, None) => {
            let keeping = Keeping { detail: Detail::Order, scratch: None, summariser: Some(&summariser) };
            let (ends, _) = extract(source, workers, &partition, chunks_of, keeping, |_| (), progress)?;
            (None, store(source, &ends, &writer, progress)?)
        }
    };
    let summaries = summariser.finish(progress)?;
    catalog.losses.damaged_chunks += matches.malformed_chunks;
    let stored_tables = partition.rows().map(|row| chunk_tables.encoded(RowId(row)));
    let mut contents = Contents { matches, summaries, chunk_tables: writer.append_each(stored_tables)? };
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
