//! Adds the steps of one row after another to the leaves of a tree.

use rankline_trace_format::RegionId;

use super::node::{CELLS, Content, CounterLane, Lane, Tile};
use super::tree::Leaf;

const NO_LANE: u32 = u32::MAX;

type OpenLane = Lane<[u64; CELLS]>;

/// Where a call's entry was counted.
#[derive(Clone, Copy)]
struct Entry {
    leaf: u32,
    lane: u32,
}

pub(super) struct Accumulator {
    leaves: Vec<Leaf>,
    /// The leaf that holds the present moment. Its content is taken out meanwhile.
    leaf: usize,
    tile: Tile,
    content: Content,
    /// For each region, its lane in the current leaf.
    lane_of: Vec<u32>,
    entries: Vec<Entry>,
}

fn empty_lane(region: RegionId) -> OpenLane {
    Lane { region, calls: 0, unrecorded: 0, inclusive: 0, exclusive: 0, longest: 0, cells: [0; CELLS] }
}

impl Accumulator {
    pub fn new(regions: usize, root: Tile) -> Self {
        let content = Content::default();
        Self { leaves: Vec::new(), leaf: 0, tile: root, content, lane_of: vec![NO_LANE; regions], entries: Vec::new() }
    }

    pub fn begin_tree(&mut self, leaves: Vec<Leaf>) {
        self.leaves = leaves;
        self.open_leaf(0);
    }

    pub fn begin_row(&mut self) {
        self.entries.clear();
        if self.leaf != 0 {
            self.close_leaf();
            self.open_leaf(0);
        }
    }

    pub fn end_tree(&mut self) -> Vec<Leaf> {
        self.close_leaf();
        std::mem::take(&mut self.leaves)
    }

    fn open_leaf(&mut self, leaf: usize) {
        (self.leaf, self.tile) = (leaf, self.leaves[leaf].tile);
        std::mem::swap(&mut self.content, &mut self.leaves[leaf].content);
        for (lane, position) in self.content.lanes.iter().zip(0..) {
            self.lane_of[lane.region.0 as usize] = position;
        }
    }

    fn close_leaf(&mut self) {
        for lane in &self.content.lanes {
            self.lane_of[lane.region.0 as usize] = NO_LANE;
        }
        std::mem::swap(&mut self.content, &mut self.leaves[self.leaf].content);
    }

    #[inline(always)]
    fn lane_number(&mut self, region: RegionId) -> usize {
        match self.lane_of[region.0 as usize] {
            NO_LANE => self.add_lane(region),
            lane => lane as usize,
        }
    }

    #[cold]
    fn add_lane(&mut self, region: RegionId) -> usize {
        self.lane_of[region.0 as usize] = self.content.lanes.len() as u32;
        self.content.lanes.push(empty_lane(region));
        self.content.lanes.len() - 1
    }

    #[inline(always)]
    fn lane(&mut self, region: RegionId) -> &mut OpenLane {
        let lane = self.lane_number(region);
        &mut self.content.lanes[lane]
    }

    /// Moves the present from `from` to `to`, which the row spent in `state`.
    #[inline(always)]
    pub fn spend(&mut self, state: Option<RegionId>, from: u64, to: u64) {
        let shift = self.tile.cell_shift();
        match state {
            Some(region) if from >> shift == to >> shift => {
                let cell = &mut self.lane(region).cells[(from >> shift) as usize % CELLS];
                *cell = cell.saturating_add(to - from);
            }
            _ => self.spend_across_cells(state, from, to),
        }
    }

    #[inline(never)]
    fn spend_across_cells(&mut self, state: Option<RegionId>, mut from: u64, to: u64) {
        loop {
            let (shift, until) = (self.tile.cell_shift(), to.min(self.tile.end()));
            if let Some(region) = state.filter(|_| from < until) {
                let cells = &mut self.lane(region).cells;
                while from < until {
                    let cell_end = (((from >> shift) + 1) << shift).min(until);
                    let cell = &mut cells[(from >> shift) as usize % CELLS];
                    *cell = cell.saturating_add(cell_end - from);
                    from = cell_end;
                }
            }
            if to < self.tile.end() || self.leaf + 1 == self.leaves.len() {
                return;
            }
            from = until;
            self.close_leaf();
            self.open_leaf(self.leaf + 1);
        }
    }

    #[inline(always)]
    pub fn count_step(&mut self) {
        self.content.steps += 1;
    }

    #[inline(always)]
    pub fn enter(&mut self, region: RegionId) {
        let lane = self.lane_number(region);
        self.content.lanes[lane].calls += 1;
        self.entries.push(Entry { leaf: self.leaf as u32, lane: lane as u32 });
    }

    /// A call inside another of the same region adds no inclusive time.
    #[inline(always)]
    pub fn leave(&mut self, entered: u64, left: u64, is_outermost: bool) {
        let Some(entry) = self.entries.pop() else { return };
        if entry.leaf as usize != self.leaf {
            return self.leave_across_leaves(entry, entered, left, is_outermost);
        }
        let lane = &mut self.content.lanes[entry.lane as usize];
        lane.longest = lane.longest.max(left - entered);
        lane.inclusive = lane.inclusive.saturating_add(if is_outermost { left - entered } else { 0 });
    }

    #[inline(never)]
    fn leave_across_leaves(&mut self, entry: Entry, entered: u64, left: u64, is_outermost: bool) {
        let first = &mut self.leaves[entry.leaf as usize].content.lanes[entry.lane as usize];
        first.longest = first.longest.max(left - entered);
        let region = first.region;
        if !is_outermost {
            return;
        }
        for Leaf { tile, content } in &mut self.leaves[entry.leaf as usize..self.leaf] {
            let position = content.lanes.iter().position(|lane| lane.region == region).unwrap_or_else(|| {
                content.lanes.push(empty_lane(region));
                content.lanes.len() - 1
            });
            let lane = &mut content.lanes[position];
            lane.inclusive = lane.inclusive.saturating_add(tile.end() - entered.max(tile.start));
        }
        let in_this_leaf = left - self.tile.start;
        let lane = self.lane(region);
        lane.inclusive = lane.inclusive.saturating_add(in_this_leaf);
    }

    pub fn count_unrecorded(&mut self, region: RegionId, calls: u64) {
        let lane = self.lane(region);
        lane.unrecorded = lane.unrecorded.saturating_add(calls);
    }

    pub fn count_marker(&mut self) {
        self.content.markers += 1;
    }

    pub fn note_counter(&mut self, value: CounterLane) {
        match self.content.counters.iter_mut().find(|lane| lane.counter == value.counter) {
            Some(lane) => lane.absorb(&value),
            None => self.content.counters.push(value),
        }
    }
}
