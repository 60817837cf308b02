//! Builds every summary tree in one pass over the events.

use std::ops::Range;

use rankline_trace_format::{Event, Nanos};
use rayon::prelude::*;

use super::accumulate::Accumulator;
use super::node::{CounterLane, Tile};
use super::tree::{self, Burst};
use super::{Summaries, level_count, rows_per_unit};
use crate::catalog::{ChunkRef, ChunkTable, Partition, RowId};
use crate::error::Result;
use crate::events::{EventStore, RowCursor};
use crate::progress::Progress;
use crate::store::{Blob, IndexWriter};

/// No writer puts more events in a chunk, whatever a header claims.
const MOST_EVENTS_PER_CHUNK: u32 = 16_384;
const STEPS_PER_PROGRESS: u64 = 1 << 18;

/// Summarises the batches that start in this worker's rows.
pub(crate) fn summarise(
    source: EventStore,
    partition: &Partition,
    duration: Nanos,
    chunk_tables: &[ChunkTable],
    writer: &IndexWriter,
    progress: &Progress,
) -> Result<Summaries> {
    let rows = source.catalog.rows.len() as u32;
    progress.begin("Summarising", partition.events(source.catalog));
    let (root, levels) = (Tile::root(duration), level_count(rows as usize));
    let batch = rows_per_unit(levels as u32 - 1);
    let new_builder = || Builder {
        source,
        root,
        progress,
        trees: (0..levels).map(|_| Accumulator::new(source.catalog.tables.regions.len(), root)).collect(),
        open_calls: vec![0; source.catalog.tables.regions.len()],
        cursor: None,
    };
    let batches: Vec<Vec<Vec<Blob>>> = (partition.rows().start.div_ceil(batch)..partition.rows().end.div_ceil(batch))
        .into_par_iter()
        .map_init(new_builder, |builder, number| {
            builder.batch(number * batch..rows.min((number + 1) * batch), chunk_tables, writer)
        })
        .collect::<Result<_>>()?;
    let roots = (0..levels).map(|level| batches.iter().flat_map(|roots| &roots[level]).copied().collect()).collect();
    Ok(Summaries { root, roots })
}

struct Builder<'a> {
    source: EventStore<'a>,
    root: Tile,
    progress: &'a Progress,
    /// The current row's tree, then those of its groups.
    trees: Vec<Accumulator>,
    /// For each region, how many of its calls are open.
    open_calls: Vec<u32>,
    cursor: Option<RowCursor<'a>>,
}

impl<'a> Builder<'a> {
    /// Writes the trees of one unit of the top level, and gives the roots at each level.
    fn batch(&mut self, rows: Range<u32>, chunk_tables: &[ChunkTable], writer: &IndexWriter) -> Result<Vec<Vec<Blob>>> {
        let chunks: Vec<_> = rows.clone().map(|row| chunk_tables[row as usize].chunks()).collect();
        let bursts: Vec<_> = rows.clone().zip(&chunks).map(|(row, chunks)| self.bursts(RowId(row), chunks)).collect();
        let (mut blobs, mut roots) = (Vec::new(), vec![Vec::new(); self.trees.len()]);
        for (position, chunks) in chunks.into_iter().enumerate() {
            let unit_of = |level: u32| {
                let size = rows_per_unit(level) as usize;
                position / size * size..rows.len().min((position / size + 1) * size)
            };
            for (tree, level) in self.trees.iter_mut().zip(0..) {
                if unit_of(level).start == position {
                    tree.begin_tree(tree::leaves(self.root, &bursts[unit_of(level)].concat()));
                }
                tree.begin_row();
            }
            let mut cursor =
                RowCursor::new(self.source, RowId(rows.start + position as u32), chunks, self.cursor.take());
            match self.trees.len() {
                1 => self.add_row::<1>(&mut cursor),
                2 => self.add_row::<2>(&mut cursor),
                _ => self.add_row::<3>(&mut cursor),
            }?;
            self.cursor = Some(cursor);
            for (tree, level) in self.trees.iter_mut().zip(0..).filter(|(_, level)| unit_of(*level).end == position + 1)
            {
                let root = tree::encode(self.root, tree.end_tree(), unit_of(level).len() as u32, &mut blobs);
                roots[level as usize].push(Blob(root));
            }
        }
        let start = writer.append(&blobs)?;
        roots.iter_mut().flatten().for_each(|root| root.0 += start.0);
        self.source.shards.release();
        Ok(roots)
    }

    fn bursts(&self, row: RowId, chunks: &[ChunkRef]) -> Vec<Burst> {
        let process = self.source.catalog.process_of(row);
        let burst = |chunk: &ChunkRef| {
            let [start, last] = [chunk.first_tick, chunk.last_tick].map(|tick| self.source.time_of(process, tick).0);
            Burst { start, end: last.max(start) + 1, events: chunk.events.min(MOST_EVENTS_PER_CHUNK).into() }
        };
        chunks.iter().map(burst).collect()
    }

    fn add_row<const LEVELS: usize>(&mut self, cursor: &mut RowCursor<'a>) -> Result<()> {
        let trees: &mut [Accumulator; LEVELS] = self.trees.first_chunk_mut().expect("a tree for each level");
        let counters = &self.source.catalog.tables.counters;
        let (mut now, mut state, mut steps) = (0, None, 0);
        while cursor.advance() {
            let step = cursor.current();
            let time = step.time.0.min(self.root.end() - 1);
            if time != now {
                trees.iter_mut().for_each(|tree| tree.spend(state, now, time));
                now = time;
            }
            trees.iter_mut().for_each(Accumulator::count_step);
            match *step.event {
                Event::Enter { region, .. } => {
                    self.open_calls[region.0 as usize] += 1;
                    trees.iter_mut().for_each(|tree| tree.enter(region));
                }
                Event::Leave { region } => {
                    let open = &mut self.open_calls[region.0 as usize];
                    *open -= 1;
                    let entered = cursor.last_left().map_or(now, |call| call.entered.0.min(now));
                    trees.iter_mut().for_each(|tree| tree.leave(entered, now, *open == 0));
                }
                Event::UnrecordedCalls { region, calls, .. } => {
                    trees.iter_mut().for_each(|tree| tree.count_unrecorded(region, calls));
                }
                Event::Marker { .. } => trees.iter_mut().for_each(Accumulator::count_marker),
                Event::CounterValue { counter, bits } => {
                    let value = counters[counter.0 as usize].value_type.to_float(bits);
                    trees[0].note_counter(CounterLane::new(counter, Nanos(now), value));
                }
                _ => {}
            }
            state = cursor.state();
            steps += 1;
            if steps == STEPS_PER_PROGRESS {
                self.progress.advance(std::mem::take(&mut steps))?;
            }
        }
        self.progress.advance(steps)?;
        cursor.finish()
    }
}
