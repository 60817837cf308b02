//! Adds one row after another to the leaves of a tree.

use std::ops::Range;

use rankline_trace_format::RegionId;
use rustc_hash::FxHashMap;

use super::node::{CELLS, Content, CounterLane, Lane, Tile};
use super::tree::Leaf;

const NO_LANE: u32 = u32::MAX;

type OpenLane = Lane<[u64; CELLS]>;

/// What a row did in one region while it stayed in one cell. The last two are of the calls that began and ended there.
#[derive(Clone, Copy, Default)]
pub(super) struct CellTotals {
    pub calls: u64,
    pub exclusive: u64,
    pub inclusive: u64,
    pub longest: u64,
}

/// Where a call's entry was counted.
#[derive(Clone, Copy)]
struct Entry {
    leaf: u32,
    lane: u32,
}

/// What a region does throughout a leaf.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Cover {
    Exclusive,
    Inclusive,
}

pub(super) struct Accumulator {
    leaves: Vec<Leaf>,
    /// The leaf that holds the present moment.
    leaf: usize,
    /// For each region, its lane there.
    lane_of: Vec<u32>,
    /// How many the first leaf of the last tree had.
    usual_lanes: usize,
    /// Of the open calls that began in earlier cells.
    entries: Vec<Entry>,
    /// Each row of a group passes through all its leaves, so those that it spends whole in a region are added at the
    /// end. Until then this has, for each leaf, how many rows more do so than in the one before.
    covers: FxHashMap<(RegionId, Cover), Vec<i32>>,
}

fn empty_lane(region: RegionId) -> OpenLane {
    Lane { region, calls: 0, unrecorded: 0, inclusive: 0, exclusive: 0, longest: 0, cells: [0; CELLS] }
}

/// Adds the time from `from` to `to`, which is some and lies in `tile`.
#[inline]
fn fill(cells: &mut [u64; CELLS], tile: Tile, from: u64, to: u64) {
    let (shift, from, to) = (tile.cell_shift(), from - tile.start, to - tile.start);
    let add = |cell: &mut u64, time: u64| *cell = cell.saturating_add(time);
    let (first, last) = (from >> shift, (to - 1) >> shift);
    match &mut cells[first as usize..=last as usize] {
        [] => {}
        [only] => add(only, to - from),
        [head, whole @ .., tail] => {
            add(head, ((first + 1) << shift) - from);
            whole.iter_mut().for_each(|cell| add(cell, 1 << shift));
            add(tail, to - (last << shift));
        }
    }
}

impl Accumulator {
    pub fn new(regions: usize) -> Self {
        Self {
            leaves: Vec::new(),
            leaf: 0,
            lane_of: vec![NO_LANE; regions],
            usual_lanes: 0,
            entries: Vec::new(),
            covers: FxHashMap::default(),
        }
    }

    pub fn begin_tree(&mut self, leaves: Vec<Leaf>) {
        (self.leaves, self.leaf) = (leaves, 0);
        self.leaves[0].content.lanes.reserve_exact(self.usual_lanes);
    }

    pub fn begin_row(&mut self) {
        self.entries.clear();
        self.go_to(0);
    }

    pub fn end_tree(&mut self) -> Vec<Leaf> {
        self.add_covers();
        self.forget_lanes();
        self.usual_lanes = self.leaves[0].content.lanes.len();
        std::mem::take(&mut self.leaves)
    }

    #[inline]
    fn cover(&mut self, region: RegionId, cover: Cover, leaves: Range<usize>) {
        if !leaves.is_empty() {
            let changes = self.covers.entry((region, cover)).or_insert_with(|| vec![0; self.leaves.len()]);
            changes[leaves.start] += 1;
            changes[leaves.end] -= 1;
        }
    }

    fn add_covers(&mut self) {
        let mut covers: Vec<_> = self.covers.drain().map(|(key, changes)| (key, changes, 0)).collect();
        if covers.is_empty() {
            return;
        }
        for leaf in 0..self.leaves.len() {
            self.go_to(leaf);
            let tile = self.leaves[leaf].tile;
            for ((region, cover), changes, rows) in &mut covers {
                *rows += changes[leaf];
                let add =
                    |sum: &mut u64, shift: u32| *sum = sum.saturating_add((*rows as u64).saturating_mul(1 << shift));
                match cover {
                    _ if *rows == 0 => {}
                    Cover::Exclusive => {
                        self.lane(*region).cells.iter_mut().for_each(|cell| add(cell, tile.cell_shift()))
                    }
                    Cover::Inclusive => add(&mut self.lane(*region).inclusive, tile.shift),
                }
            }
        }
    }

    fn forget_lanes(&mut self) {
        self.leaves[self.leaf].content.lanes.iter().for_each(|lane| self.lane_of[lane.region.0 as usize] = NO_LANE);
    }

    #[inline]
    fn go_to(&mut self, leaf: usize) {
        if leaf != self.leaf {
            self.forget_lanes();
            self.leaf = leaf;
            for (lane, position) in self.leaves[leaf].content.lanes.iter().zip(0..) {
                self.lane_of[lane.region.0 as usize] = position;
            }
        }
    }

    #[inline(always)]
    fn content(&mut self) -> &mut Content {
        &mut self.leaves[self.leaf].content
    }

    #[inline(always)]
    fn lane_number(&mut self, region: RegionId) -> usize {
        match self.lane_of[region.0 as usize] {
            NO_LANE => self.add_lane(region),
            lane => lane as usize,
        }
    }

    #[inline(never)]
    fn add_lane(&mut self, region: RegionId) -> usize {
        let lane = self.content().lanes.len();
        self.lane_of[region.0 as usize] = lane as u32;
        self.content().lanes.push(empty_lane(region));
        lane
    }

    #[inline(always)]
    fn lane(&mut self, region: RegionId) -> &mut OpenLane {
        let lane = self.lane_number(region);
        &mut self.content().lanes[lane]
    }

    /// Adds what the row has done in the cell that holds `now`, where it has entered calls that are `still_open`.
    #[inline]
    pub fn add_cell<'t>(
        &mut self,
        now: u64,
        steps: u64,
        regions: impl Iterator<Item = (RegionId, &'t CellTotals)>,
        still_open: &[RegionId],
    ) {
        let cell = (now >> self.leaves[self.leaf].tile.cell_shift()) as usize % CELLS;
        self.content().steps += steps;
        for (region, totals) in regions.filter(|(_, totals)| totals.calls > 0 || totals.exclusive > 0) {
            let lane = self.lane(region);
            (lane.calls, lane.longest) = (lane.calls + totals.calls, lane.longest.max(totals.longest));
            lane.inclusive = lane.inclusive.saturating_add(totals.inclusive);
            lane.cells[cell] = lane.cells[cell].saturating_add(totals.exclusive);
        }
        let entry = |region: &RegionId| Entry { leaf: self.leaf as u32, lane: self.lane_of[region.0 as usize] };
        self.entries.extend(still_open.iter().map(entry));
    }

    /// Moves the present from `from` to `to`, which the row spent in `state`. Gives the end of the cell that holds it.
    #[inline]
    pub fn spend(&mut self, state: Option<RegionId>, from: u64, to: u64) -> u64 {
        let (first, mut last) = (self.leaf, self.leaf);
        while self.leaves[last].tile.end() <= to {
            last += 1;
        }
        state.into_iter().for_each(|region| self.cover(region, Cover::Exclusive, first + 1..last));
        self.spend_here(state, from, to);
        if last > first {
            self.go_to(last);
            self.spend_here(state, from, to);
        }
        let shift = self.leaves[last].tile.cell_shift();
        ((to >> shift) + 1) << shift
    }

    #[inline(always)]
    fn spend_here(&mut self, state: Option<RegionId>, from: u64, to: u64) {
        let tile = self.leaves[self.leaf].tile;
        let (from, to) = (from.max(tile.start), to.min(tile.end()));
        if let Some(region) = state.filter(|_| from < to) {
            fill(&mut self.lane(region).cells, tile, from, to);
        }
    }

    /// For a call that began in an earlier cell. One inside another of the same region adds no inclusive time.
    pub fn leave(&mut self, entered: u64, left: u64, is_outermost: bool) {
        let Some(entry) = self.entries.pop() else { return };
        let first = &mut self.leaves[entry.leaf as usize].content.lanes[entry.lane as usize];
        first.longest = first.longest.max(left - entered);
        let region = first.region;
        if !is_outermost {
            return;
        }
        if (entry.leaf as usize) < self.leaf {
            let Leaf { tile, content } = &mut self.leaves[entry.leaf as usize];
            let lane = &mut content.lanes[entry.lane as usize];
            lane.inclusive = lane.inclusive.saturating_add(tile.end() - entered);
            self.cover(region, Cover::Inclusive, entry.leaf as usize + 1..self.leaf);
        }
        let in_this_leaf = left - entered.max(self.leaves[self.leaf].tile.start);
        let lane = self.lane(region);
        lane.inclusive = lane.inclusive.saturating_add(in_this_leaf);
    }

    pub fn count_unrecorded(&mut self, region: RegionId, calls: u64) {
        let lane = self.lane(region);
        lane.unrecorded = lane.unrecorded.saturating_add(calls);
    }

    pub fn count_marker(&mut self) {
        self.content().markers += 1;
    }

    pub fn note_counter(&mut self, value: CounterLane) {
        let counters = &mut self.content().counters;
        match counters.iter_mut().find(|lane| lane.counter == value.counter) {
            Some(lane) => lane.absorb(&value),
            None => counters.push(value),
        }
    }
}
