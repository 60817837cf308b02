//! Makes the catalog with all workers. Each worker surveys a part of the files; the leader sees no list of chunks.

use rankline_trace_format::{ReadError, TraceFiles};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::assemble::assemble;
use super::partition::{Partition, even_cuts};
use super::row_groups::first_of_batch;
use super::streams::{TableLocation, streams};
use super::survey::{Survey, survey};
use super::{Catalog, ChunkTable, ChunkTables, RowId};
use crate::error::Result;
use crate::progress::Progress;
use crate::workers::Workers;

/// Opening a file takes about as long as checking this many bytes.
const FILE_WEIGHT: u64 = 20_000;

/// The catalog, who reads what, and a chunk table for each row: empty for those that this worker does not read.
pub(crate) fn build_catalog(
    files: &TraceFiles,
    workers: Workers,
    progress: &Progress,
) -> Result<(Catalog, Partition, ChunkTables)> {
    let cuts = even_cuts(files.shards().iter().map(|shard| shard.len.saturating_add(FILE_WEIGHT)), workers.size);
    let mut found = survey(files, cuts[workers.me]..cuts[workers.me + 1], progress)?;
    if workers.size > 1 {
        reunite(&mut found, workers)?;
    }
    found.processes.retain(|process| !process.has_moved);
    let mut own_tables = shelve(&mut found, workers);
    let whole = workers.gather(found)?.map(|parts| parts.into_iter().reduce(Survey::append).unwrap_or_default());
    if whole.as_ref().is_some_and(|whole| whole.processes.is_empty()) {
        return Err(why_empty(files).into());
    }
    let (catalog, table_locations): (Catalog, Vec<TableLocation>) =
        workers.broadcast(whole.map(|whole| assemble(whole, files)))?;

    let partition = Partition::new(&catalog, workers);
    let mut outboxes = workers.outboxes();
    for (location, row) in
        table_locations.iter().zip((0..).map(RowId)).filter(|(location, _)| location.worker as usize == workers.me)
    {
        let table = std::mem::take(&mut own_tables[location.number as usize]);
        let [reader, summariser] =
            [row, first_of_batch(row, table_locations.len())].map(|row| partition.worker_of(row));
        if summariser != reader {
            outboxes[summariser].push((row, table.clone()));
        }
        outboxes[reader].push((row, table));
    }
    let mut tables = vec![ChunkTable::default(); table_locations.len()];
    for (row, table) in workers.all_to_all(outboxes)?.into_iter().flatten() {
        tables[row.index()] = table;
    }
    Ok((catalog, partition, ChunkTables::new(tables)))
}

/// A process with chunks in several workers' files goes to the first of them.
fn reunite(found: &mut Survey, workers: Workers) -> Result<()> {
    let keys = workers.all_gather(found.processes.iter().map(|process| process.key()).collect::<Vec<_>>())?;
    let mut homes: FxHashMap<_, usize> = keys[workers.me].iter().map(|&key| (key, workers.me)).collect();
    for (worker, keys) in keys[..workers.me].iter().enumerate().rev() {
        keys.iter().for_each(|key| _ = homes.entry(*key).and_modify(|home| *home = worker));
    }
    let mut outboxes = workers.outboxes();
    for process in found.processes.extract_if(.., |process| homes[&process.key()] != workers.me) {
        outboxes[homes[&process.key()]].push(process);
    }
    found.absorb(workers.all_to_all(outboxes)?.into_iter().flatten());
    Ok(())
}

/// Turns each process's chunks into streams, and gives their tables.
fn shelve(found: &mut Survey, workers: Workers) -> Vec<ChunkTable> {
    let made: Vec<_> = found
        .processes
        .par_iter_mut()
        .map(|seen| streams(std::mem::take(&mut seen.chunks), &std::mem::take(&mut seen.totals)))
        .collect();
    let mut tables = Vec::with_capacity(made.len());
    for (process, made) in found.processes.iter_mut().zip(made) {
        process.streams.reserve_exact(made.len());
        for (mut stream, table) in made {
            stream.table = TableLocation { worker: workers.me as u32, number: tables.len() as u32 };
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
