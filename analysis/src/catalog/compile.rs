//! Makes the catalog with a crew. Each worker surveys a part of the files; the leader sees no list of chunks.

use rankline_trace_format::{ReadError, TraceFiles};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::assemble::assemble;
use super::streams::{Shelf, streams};
use super::survey::{Survey, survey};
use super::{Catalog, ChunkTable, RowId};
use crate::crew::{Crew, Division, even_cuts};
use crate::error::Result;
use crate::progress::Progress;
use crate::summary::first_of_batch;

/// Opening a file takes about as long as checking this many bytes.
const FILE_WEIGHT: u64 = 20_000;

/// The catalog, who reads what, and a chunk table for each row: empty for those that this worker does not read.
pub(crate) fn compile(
    files: &TraceFiles,
    crew: Crew,
    progress: &Progress,
) -> Result<(Catalog, Division, Vec<ChunkTable>)> {
    let cuts = even_cuts(files.shards().iter().map(|shard| shard.len.saturating_add(FILE_WEIGHT)), crew.size);
    let mut found = survey(files, cuts[crew.me]..cuts[crew.me + 1], progress)?;
    if crew.size > 1 {
        reunite(&mut found, crew)?;
    }
    let mut shelved = shelve(&mut found, crew);
    let whole = crew.gather(found)?.map(|parts| parts.into_iter().reduce(Survey::append).unwrap_or_default());
    if whole.as_ref().is_some_and(|whole| whole.processes.is_empty()) {
        return Err(why_empty(files).into());
    }
    let (catalog, shelves): (Catalog, Vec<Shelf>) = crew.announce(whole.map(|whole| assemble(whole, files)))?;

    let division = Division::new(&catalog, crew);
    let mut mail = crew.mailbags();
    for (shelf, row) in shelves.iter().zip((0..).map(RowId)).filter(|(shelf, _)| shelf.worker as usize == crew.me) {
        let table = std::mem::take(&mut shelved[shelf.number as usize]);
        let [reader, summariser] = [row, first_of_batch(row, shelves.len())].map(|row| division.worker_of(row));
        if summariser != reader {
            mail[summariser].push((row, table.clone()));
        }
        mail[reader].push((row, table));
    }
    let mut tables = vec![ChunkTable::default(); shelves.len()];
    for (row, table) in crew.deal(mail)?.into_iter().flatten() {
        tables[row.index()] = table;
    }
    Ok((catalog, division, tables))
}

/// A process with chunks in several workers' files goes to the first of them.
fn reunite(found: &mut Survey, crew: Crew) -> Result<()> {
    let keys = crew.share(found.processes.iter().map(|process| process.key()).collect::<Vec<_>>())?;
    let mut homes: FxHashMap<_, usize> = keys[crew.me].iter().map(|&key| (key, crew.me)).collect();
    for (worker, keys) in keys[..crew.me].iter().enumerate().rev() {
        keys.iter().for_each(|key| _ = homes.entry(*key).and_modify(|home| *home = worker));
    }
    let mut mail = crew.mailbags();
    for process in found.processes.extract_if(.., |process| homes[&process.key()] != crew.me) {
        mail[homes[&process.key()]].push(process);
    }
    found.absorb(crew.deal(mail)?.into_iter().flatten());
    Ok(())
}

/// Turns each process's chunks into streams, and gives their tables.
fn shelve(found: &mut Survey, crew: Crew) -> Vec<ChunkTable> {
    let made: Vec<_> = found.processes.par_iter_mut().map(|seen| streams(std::mem::take(&mut seen.chunks))).collect();
    let mut tables = Vec::with_capacity(made.len());
    for (process, made) in found.processes.iter_mut().zip(made) {
        process.streams.reserve_exact(made.len());
        for (mut stream, table) in made {
            stream.table = Shelf { worker: crew.me as u32, number: tables.len() as u32 };
            process.streams.push(stream);
            tables.push(table);
        }
    }
    tables
}

fn why_empty(files: &TraceFiles) -> ReadError {
    let reason = if files.is_packed() { "no chunk of a trace is in it" } else { "its shards are empty or ruined" };
    let unreadable = (0..files.shards().len()).find_map(|shard| files.load(shard).err());
    unreadable.unwrap_or(ReadError::NotATrace { path: files.path().into(), reason })
}
