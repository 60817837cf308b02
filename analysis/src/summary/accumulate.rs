//! Adds one row after another to the leaves of a tree.

use rankline_trace_format::RegionId;

use super::node::{CELLS, Content, CounterLane, Lane, Tile};
use super::tree::Leaf;

const NO_LANE: u32 = u32::MAX;

type OpenLane = Lane<[u64; CELLS]>;

/// What a row did in one region while it stayed in one cell. The last two are of the calls that began and ended there.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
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
}

fn empty_lane(region: RegionId) -> OpenLane {
    Lane { region, calls: 0, unrecorded: 0, inclusive: 0, exclusive: 0, longest: 0, cells: [0; CELLS] }
}

/// For a leaf that a row only passes through.
#[inline]
fn find_lane(content: &mut Content, region: RegionId) -> &mut OpenLane {
    let position = content.lanes.iter().position(|lane| lane.region == region).unwrap_or_else(|| {
        content.lanes.push(empty_lane(region));
        content.lanes.len() - 1
    });
    &mut content.lanes[position]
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
        Self { leaves: Vec::new(), leaf: 0, lane_of: vec![NO_LANE; regions], usual_lanes: 0, entries: Vec::new() }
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
        self.forget_lanes();
        self.usual_lanes = self.leaves[0].content.lanes.len();
        std::mem::take(&mut self.leaves)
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
    pub fn add_cell(&mut self, now: u64, steps: u64, regions: &[(RegionId, CellTotals)], still_open: &[RegionId]) {
        let cell = (now >> self.leaves[self.leaf].tile.cell_shift()) as usize % CELLS;
        self.content().steps += steps;
        for &(region, totals) in regions {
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
        let passed = state.filter(|_| last > first).map(|region| (region, &mut self.leaves[first + 1..last]));
        if let Some((region, leaves)) = passed {
            for Leaf { tile, content } in leaves {
                fill(&mut find_lane(content, region).cells, *tile, tile.start, tile.end());
            }
        }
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
        for Leaf { tile, content } in &mut self.leaves[entry.leaf as usize..self.leaf] {
            let lane = find_lane(content, region);
            lane.inclusive = lane.inclusive.saturating_add(tile.end() - entered.max(tile.start));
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
