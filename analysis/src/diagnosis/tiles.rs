//! Divides a worker's calls for blame: each *round* takes an equal part of every row, and a *tile* is one round of a run
//! of rows.
//!
//! A wait needs the late row's calls of the same time. A tile has those in the cache, and no other core writes to them.

use std::ops::Range;

use super::graph::Graph;
use crate::catalog::RowId;
use crate::error::Result;
use crate::workers::Workers;

const CALLS_PER_TILE: usize = 8192;
const FEWEST_CALLS_OF_A_ROW: usize = 16;
/// Bounds the memory of the questions and answers between workers.
const MOST_CALLS_PER_EXCHANGE: usize = 1 << 18;

pub(super) struct Tiles<'a> {
    graph: &'a Graph<'a>,
    /// The same on all workers.
    pub rounds: usize,
    pub per_round: usize,
    rows_per_tile: usize,
}

impl<'a> Tiles<'a> {
    pub fn new(graph: &'a Graph<'a>, calls: usize, workers: Workers) -> Result<Self> {
        let rows = graph.timelines.len().max(1);
        let rounds = match workers.size {
            1 => (calls / CALLS_PER_TILE).min(calls / rows / FEWEST_CALLS_OF_A_ROW),
            _ => workers.all_gather(calls)?.into_iter().max().unwrap_or(0).div_ceil(MOST_CALLS_PER_EXCHANGE),
        };
        let rounds = rounds.max(1);
        let rows_per_tile = rows.div_ceil((calls / rounds / CALLS_PER_TILE).max(1));
        Ok(Self { graph, rounds, per_round: rows.div_ceil(rows_per_tile), rows_per_tile })
    }

    /// They are numbered round by round.
    pub fn len(&self) -> usize {
        self.rounds * self.per_round
    }

    /// The numbers of a row's calls in one round.
    pub fn calls(&self, row: RowId, round: usize) -> Range<usize> {
        let calls = self.graph.timeline(row).calls.len();
        calls * round / self.rounds..calls * (round + 1) / self.rounds
    }

    /// The rows of a tile, each with its calls there.
    pub fn parts(&self, tile: usize) -> impl Iterator<Item = (RowId, Range<usize>)> + use<'_> {
        let (round, first) = (tile / self.per_round, tile % self.per_round * self.rows_per_tile);
        let rows = (first..self.graph.timelines.len().min(first + self.rows_per_tile)).map(|at| self.graph.row_at(at));
        rows.map(move |row| (row, self.calls(row, round)))
    }

    /// The tile that has a call of the row at `position`.
    #[inline]
    pub fn holding(&self, position: usize, call: u32) -> usize {
        let round = ((call as usize + 1) * self.rounds - 1) / self.graph.timelines[position].calls.len();
        round * self.per_round + position / self.rows_per_tile
    }
}
