//! Builds every summary tree from the rows' steps, which come in any order of rows and on any core.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rankline_trace_format::Nanos;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::node::Tile;
use super::row::RowAdder;
use super::tree::{self, Burst, Leaf};
use super::{Summaries, Unit, level_count, rows_per_unit};
use crate::catalog::{ChunkRef, ChunkTables, Partition, RowId};
use crate::error::{Error, Result};
use crate::events::{EventStore, LentStep, RowCursor};
use crate::progress::{Progress, Ticker};
use crate::store::{Blob, IndexWriter};

/// No writer puts more events in a chunk, whatever a header claims.
const MOST_EVENTS_PER_CHUNK: u32 = 16_384;
/// A core writes its trees once it has this much, so that those of neighbouring rows lie together.
const BYTES_WRITTEN_AT_ONCE: usize = 256 << 10;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Summarises the *batches*, or units of the top level, that start in this worker's rows.
pub(crate) struct Summariser<'a> {
    source: EventStore<'a>,
    chunk_tables: &'a ChunkTables,
    writer: &'a IndexWriter,
    root: Tile,
    rows: Range<u32>,
    /// For each of those.
    is_begun: Vec<AtomicBool>,
    /// One for each core.
    builders: Vec<Mutex<Builder>>,
    /// The groups of which some rows are missing, with the number of those that are not.
    incomplete: Mutex<FxHashMap<Unit, (u32, Vec<Leaf>)>>,
    /// For each level, that of each unit. After a failure to write, the error.
    roots: Mutex<Result<Vec<Vec<Blob>>>>,
}

struct Builder {
    adder: RowAdder,
    /// For each level of groups.
    groups: Vec<Group>,
    /// The rows of the latest batch, their bursts, and where each row's start among those.
    batch: Range<u32>,
    bursts: Vec<Burst>,
    first_bursts: Vec<usize>,
    /// The trees that have not been written, and where the root of each lies among them.
    blobs: Vec<u8>,
    roots: Vec<(Unit, u64)>,
}

struct Group {
    unit: Unit,
    /// How many of its rows this core has added since it last handed it in.
    rows: u32,
}

/// Takes the steps of one row, and ends its tree when it is dropped.
pub(crate) struct RowSummary<'s, 'a> {
    summariser: &'s Summariser<'a>,
    builder: MutexGuard<'s, Builder>,
    row: RowId,
}

impl<'a> Summariser<'a> {
    pub fn new(
        source: EventStore<'a>,
        partition: &Partition,
        duration: Nanos,
        chunk_tables: &'a ChunkTables,
        writer: &'a IndexWriter,
    ) -> Self {
        let (all_rows, root) = (source.catalog.rows.len(), Tile::root(duration));
        let levels = 0..level_count(all_rows) as u32;
        let batch = rows_per_unit(levels.end - 1);
        let [start, end] = [partition.rows().start, partition.rows().end].map(|row| row.next_multiple_of(batch));
        let rows = start..end.min(all_rows as u32).max(start);
        let group = |level| Group { unit: Unit { level, number: 0 }, rows: 0 };
        let builder = || Builder {
            adder: RowAdder::new(&source.catalog.tables, root, levels.len()),
            groups: levels.clone().skip(1).map(group).collect(),
            batch: 0..0,
            bursts: Vec::new(),
            first_bursts: Vec::new(),
            blobs: Vec::new(),
            roots: Vec::new(),
        };
        let roots =
            levels.clone().map(|level| vec![Blob::default(); rows.len().div_ceil(rows_per_unit(level) as usize)]);
        Self {
            source,
            chunk_tables,
            writer,
            root,
            is_begun: rows.clone().map(|_| AtomicBool::new(false)).collect(),
            builders: (0..rayon::current_num_threads()).map(|_| Mutex::new(builder())).collect(),
            incomplete: Mutex::default(),
            roots: Mutex::new(Ok(roots.collect())),
            rows,
        }
    }

    fn rows_of(&self, unit: Unit) -> Range<u32> {
        let size = rows_per_unit(unit.level);
        unit.number * size..self.rows.end.min((unit.number + 1) * size)
    }

    /// `None` for another worker's row, and for one that has been summarised. A thread takes one row at a time.
    pub fn begin_row(&self, row: RowId) -> Option<RowSummary<'_, 'a>> {
        if self.is_begun.get(row.0.checked_sub(self.rows.start)? as usize)?.swap(true, Relaxed) {
            return None;
        }
        let mut guard = lock(&self.builders[rayon::current_thread_index().unwrap_or(0) % self.builders.len()]);
        let builder = &mut *guard;
        if !builder.batch.contains(&row.0) {
            self.learn_bursts(builder, self.rows_of(Unit::holding(row, builder.groups.len() as u32)));
        }
        for position in 0..builder.groups.len() {
            let unit = Unit::holding(row, position as u32 + 1);
            if builder.groups[position].unit != unit {
                self.hand_in(builder, position);
            }
            if builder.groups[position].rows == 0 {
                self.begin_tree(builder, unit);
            }
            builder.groups[position] = Group { unit, rows: builder.groups[position].rows + 1 };
        }
        self.begin_tree(builder, row.into());
        builder.adder.begin();
        Some(RowSummary { summariser: self, builder: guard, row })
    }

    fn learn_bursts(&self, builder: &mut Builder, batch: Range<u32>) {
        builder.bursts.clear();
        builder.first_bursts.clear();
        for row in batch.clone().map(RowId) {
            let process = self.source.catalog.process_of(row);
            let (clock, mut correction) =
                (&self.source.catalog.clocks[process.clock as usize], self.source.correction(process).follower());
            let burst = |chunk: ChunkRef| {
                let [start, last] =
                    [chunk.first_tick, chunk.last_tick].map(|tick| correction.apply(clock.local(tick)).0);
                Burst { start, end: last.max(start) + 1, events: chunk.events.min(MOST_EVENTS_PER_CHUNK).into() }
            };
            builder.first_bursts.push(builder.bursts.len());
            builder.bursts.extend(self.chunk_tables.chunks(row).into_iter().map(burst));
        }
        builder.first_bursts.push(builder.bursts.len());
        builder.batch = batch;
    }

    fn begin_tree(&self, builder: &mut Builder, unit: Unit) {
        let Range { start, end } = self.rows_of(unit);
        let [start, end] = [start, end].map(|row| builder.first_bursts[(row - builder.batch.start) as usize]);
        builder.adder.trees[unit.level as usize].begin_tree(tree::leaves(self.root, &builder.bursts[start..end]));
    }

    /// Adds a core's rows of a group to those of the other cores, and encodes its tree if that makes all.
    fn hand_in(&self, builder: &mut Builder, position: usize) {
        let group = &mut builder.groups[position];
        let (unit, mut rows) = (group.unit, std::mem::take(&mut group.rows));
        if rows == 0 {
            return;
        }
        let (mut leaves, all) = (builder.adder.trees[unit.level as usize].end_tree(), self.rows_of(unit).len() as u32);
        if rows < all {
            let mut incomplete = lock(&self.incomplete);
            if let Some((more_rows, more)) = incomplete.remove(&unit) {
                leaves.iter_mut().zip(more).for_each(|(leaf, more)| leaf.add_rows(more));
                rows += more_rows;
            }
            if rows < all {
                incomplete.insert(unit, (rows, leaves));
                return;
            }
        }
        builder.roots.push((unit, tree::encode(self.root, leaves, all, &mut builder.blobs)));
    }

    fn write(&self, builder: &mut Builder) {
        match (self.writer.append(&builder.blobs), &mut *lock(&self.roots)) {
            (Ok(start), Ok(roots)) => builder.roots.iter().for_each(|&(Unit { level, number }, offset)| {
                roots[level as usize][(number - self.rows.start / rows_per_unit(level)) as usize] =
                    Blob(start.0 + offset);
            }),
            (Err(error), roots @ Ok(_)) => *roots = Err(error),
            (_, Err(_)) => {}
        }
        builder.blobs.clear();
        builder.roots.clear();
    }

    /// Reads the rows that nobody has given it.
    pub fn finish(self, progress: &Progress) -> Result<Summaries> {
        let is_left = |(_, is_begun): &(u32, &AtomicBool)| !is_begun.load(Relaxed);
        let left: Vec<RowId> =
            self.rows.clone().zip(&self.is_begun).filter(is_left).map(|(row, _)| RowId(row)).collect();
        if !left.is_empty() {
            let events = left.iter().map(|row| self.source.catalog.rows[row.index()].events);
            progress.begin("Summarising", events.fold(0, u64::saturating_add));
        }
        let batch = rows_per_unit(level_count(self.source.catalog.rows.len()) as u32 - 1);
        let read = |used: &mut Option<RowCursor<'a>>, rows: &[RowId]| {
            rows.iter().try_for_each(|&row| self.read_row(row, used, progress))?;
            self.source.shards.release();
            Ok::<(), Error>(())
        };
        left.par_chunks(batch as usize).try_for_each_init(|| None, read)?;
        for mut builder in self.builders.iter().map(lock) {
            (0..builder.groups.len()).for_each(|position| self.hand_in(&mut builder, position));
            self.write(&mut builder);
        }
        Ok(Summaries { root: self.root, roots: self.roots.into_inner().unwrap_or_else(PoisonError::into_inner)? })
    }

    fn read_row(&self, row: RowId, used: &mut Option<RowCursor<'a>>, progress: &Progress) -> Result<()> {
        let Some(mut summary) = self.begin_row(row) else { return Ok(()) };
        let mut cursor = RowCursor::new(self.source, row, self.chunk_tables.chunks(row), used.take());
        let mut ticker = Ticker::new(progress);
        while cursor.advance() {
            summary.take(cursor.current(), &cursor);
            ticker.tick()?;
        }
        ticker.finish()?;
        used.insert(cursor).finish()
    }
}

impl RowSummary<'_, '_> {
    /// Takes the step that `cursor` has just made.
    #[inline(always)]
    pub fn take(&mut self, step: LentStep, cursor: &RowCursor) {
        self.builder.adder.take(step, cursor, &self.summariser.source.catalog.tables);
    }
}

/// Also after a failure, as the core may begin another row before it learns of that.
impl Drop for RowSummary<'_, '_> {
    fn drop(&mut self) {
        let (summariser, builder) = (self.summariser, &mut *self.builder);
        builder.adder.end_cell();
        let root = tree::encode(summariser.root, builder.adder.trees[0].end_tree(), 1, &mut builder.blobs);
        builder.roots.push((self.row.into(), root));
        if builder.blobs.len() >= BYTES_WRITTEN_AT_ONCE {
            summariser.write(builder);
        }
    }
}
