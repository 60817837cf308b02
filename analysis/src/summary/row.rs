//! Takes a row's steps to its tree and to those of its groups.
//!
//! A cell holds a hundred steps or more. They are added up once, and go to the trees as the row leaves a cell of any.

use rankline_trace_format::{Event, Nanos, RegionId};

use super::accumulate::{Accumulator, CellTotals};
use super::node::{CounterLane, Tile};
use crate::catalog::Tables;
use crate::events::{LentStep, RowCursor};

#[derive(Clone, Copy, Default)]
struct RegionState {
    in_cell: CellTotals,
    open_calls: u32,
    /// It is among those that the row has visited in the cell.
    is_listed: bool,
}

pub(super) struct RowAdder {
    /// The row's, and then those of its groups.
    pub trees: Vec<Accumulator>,
    last_moment: u64,
    /// The earliest among the trees.
    cell_end: u64,
    state: Option<RegionId>,
    /// From when that has not been added. It lies in the cell.
    since: u64,
    regions: Vec<RegionState>,
    /// These three are of the cell.
    steps: u64,
    visited: Vec<RegionId>,
    still_open: Vec<RegionId>,
}

impl RowAdder {
    pub fn new(tables: &Tables, root: Tile, levels: usize) -> Self {
        Self {
            trees: (0..levels).map(|_| Accumulator::new(tables.regions.len())).collect(),
            last_moment: root.end() - 1,
            cell_end: 0,
            state: None,
            since: 0,
            regions: vec![RegionState::default(); tables.regions.len()],
            steps: 0,
            visited: Vec::new(),
            still_open: Vec::new(),
        }
    }

    pub fn begin(&mut self) {
        self.trees.iter_mut().for_each(Accumulator::begin_row);
        (self.cell_end, self.state, self.since) = (0, None, 0);
    }

    #[inline(always)]
    fn visit(&mut self, region: RegionId) -> &mut RegionState {
        let known = &mut self.regions[region.0 as usize];
        if !known.is_listed {
            known.is_listed = true;
            self.visited.push(region);
        }
        known
    }

    /// Takes the step that `cursor` has just made.
    #[inline(always)]
    pub fn take(&mut self, step: LentStep, cursor: &RowCursor, tables: &Tables) {
        let now = step.time.0.min(self.last_moment);
        if now >= self.cell_end {
            self.change_cell(now);
        }
        self.steps += 1;
        match *step.event {
            Event::Enter { region, .. } => {
                let known = self.visit(region);
                (known.in_cell.calls, known.open_calls) = (known.in_cell.calls + 1, known.open_calls + 1);
                self.still_open.push(region);
            }
            Event::Leave { region } => {
                let (entered, known) = (
                    cursor.last_left().map_or(now, |call| call.entered.0.min(now)),
                    &mut self.regions[region.0 as usize],
                );
                known.open_calls -= 1;
                let is_outermost = known.open_calls == 0;
                if self.still_open.pop().is_some() {
                    known.in_cell.longest = known.in_cell.longest.max(now - entered);
                    known.in_cell.inclusive += if is_outermost { now - entered } else { 0 };
                } else {
                    self.trees.iter_mut().for_each(|tree| tree.leave(entered, now, is_outermost));
                }
            }
            _ if cursor.state() == self.state => return self.take_other(step.event, now, tables),
            _ => {}
        }
        let elapsed = now - std::mem::replace(&mut self.since, now);
        if let Some(ended) = std::mem::replace(&mut self.state, cursor.state()) {
            self.visit(ended).in_cell.exclusive += elapsed;
        }
    }

    #[inline(always)]
    fn take_other(&mut self, event: &Event, now: u64, tables: &Tables) {
        if matches!(event, Event::UnrecordedCalls { .. } | Event::Marker { .. } | Event::CounterValue { .. }) {
            self.take_rare(event, now, tables);
        }
    }

    #[inline(never)]
    fn take_rare(&mut self, event: &Event, now: u64, tables: &Tables) {
        match *event {
            Event::UnrecordedCalls { region, calls, .. } => {
                self.trees.iter_mut().for_each(|tree| tree.count_unrecorded(region, calls))
            }
            Event::Marker { .. } => self.trees.iter_mut().for_each(Accumulator::count_marker),
            Event::CounterValue { counter, bits } => {
                let value = tables.counters[counter.0 as usize].value_type.to_float(bits);
                self.trees[0].note_counter(CounterLane::new(counter, Nanos(now), value));
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn change_cell(&mut self, now: u64) {
        self.end_cell();
        let ends = self.trees.iter_mut().map(|tree| tree.spend(self.state, self.since, now));
        (self.cell_end, self.since) = (ends.fold(u64::MAX, u64::min), now);
    }

    /// Also called after the row's last step.
    pub fn end_cell(&mut self) {
        let steps = std::mem::take(&mut self.steps);
        let totals = || self.visited.iter().map(|&region| (region, &self.regions[region.0 as usize].in_cell));
        self.trees.iter_mut().for_each(|tree| tree.add_cell(self.since, steps, totals(), &self.still_open));
        for region in self.visited.drain(..) {
            let known = &mut self.regions[region.0 as usize];
            (known.in_cell, known.is_listed) = Default::default();
        }
        self.still_open.clear();
    }
}
