//! Builds the index in stages. Each works on batches of ranks or rows, on all cores, and merges.

use std::fs::File;

use rankline_trace_format::EndingKind;

use super::{IndexWriter, Manifest, fingerprint};
use crate::catalog::{assemble, survey};
use crate::clock;
use crate::cursor::Source;
use crate::diagnosis::MpiSpan;
use crate::error::Result;
use crate::matching::{Detail, extract, store};
use crate::progress::Progress;
use crate::shards::Shards;
use crate::summary::summarise;

/// The index and its fingerprint.
pub(crate) fn build(
    shards: &Shards,
    file: File,
    glance: Option<u64>,
    raw_times: bool,
    progress: &Progress,
) -> Result<(File, u64)> {
    let writer = IndexWriter::new(file, shards.files.path());
    let (mut catalog, chunk_tables) = assemble(survey(&shards.files, progress)?, &shards.files);

    progress.begin("Reading events", catalog.events());
    let local = Source { shards, catalog: &catalog, alignment: None };
    let no_span = MpiSpan::new(&catalog.tables);
    let (ends, spans) =
        extract(local, |row| Ok(chunk_tables[row.index()].chunks()), Detail::Order, |_| no_span, progress)?;
    catalog.losses.damaged_chunks += ends.malformed_chunks();
    let alignment =
        if raw_times { clock::unaligned(&catalog.clocks) } else { clock::align(&catalog, &ends, progress)? };

    let source = Source { shards, catalog: &catalog, alignment: Some(&alignment) };
    let mpi_window = MpiSpan::window(&spans, source, alignment.duration);
    let matches = store(source, ends, &writer, progress)?;
    let summaries = summarise(source, alignment.duration, &chunk_tables, &writer, progress)?;
    shards.release();

    // Once every rank has exited nothing more is appended, and a glance tells whether the trace is still the same.
    let glance = glance
        .filter(|_| catalog.processes.iter().all(|process| matches!(process.ending, Some((EndingKind::Exited, _)))));
    let settled_files = glance.map_or_else(Vec::new, |_| shards.files.shards().to_vec());
    let fingerprint = glance.unwrap_or_else(|| fingerprint(shards.files.shards(), raw_times));
    let chunk_tables = chunk_tables.iter().map(|table| writer.append_bytes(&table.0)).collect::<Result<_>>()?;
    let manifest = writer.append_value(&Manifest {
        settled_files,
        catalog,
        alignment,
        mpi_window,
        chunk_tables,
        matches,
        summaries,
    })?;
    Ok((writer.finish(manifest, fingerprint)?, fingerprint))
}
