//! Repairs regions that do not nest. Every visit is kept; one that outlasts the region round it ends with that region.

use rankline_trace_format::{Event, MAX_DEPTH, RegionId};
use rustc_hash::FxHashMap;

use super::faults::Faults;

/// At the limit of depth, this many visits end to make room. Most likely they are never left anyway.
const ROOM: usize = 64;
/// A `Leave` whose region is not among this many innermost ones is a stray.
const SEARCH_DEPTH: usize = 8 * MAX_DEPTH;

#[derive(Default)]
pub(super) struct Nesting {
    /// Each open region, and whether it is still open in what has been emitted.
    stack: Vec<(RegionId, bool)>,
    emitted_depth: usize,
    /// Visits that were closed early, whose own `Leave` is still to come.
    closed_early: FxHashMap<RegionId, u64>,
}

impl Nesting {
    pub fn innermost(&self) -> Option<RegionId> {
        self.stack.last().map(|&(region, _)| region)
    }

    /// Gives `emit` the events that an `Enter` of `region` amounts to.
    #[inline(always)]
    pub fn enter(&mut self, region: RegionId, faults: &mut Faults, mut emit: impl FnMut(Event)) {
        if self.emitted_depth == MAX_DEPTH {
            self.make_room(faults, &mut emit);
        }
        self.stack.push((region, true));
        self.emitted_depth += 1;
        emit(Event::Enter { region, site: None });
    }

    #[cold]
    fn make_room(&mut self, faults: &mut Faults, emit: &mut dyn FnMut(Event)) {
        for (region, is_open) in self.stack.iter_mut().rev().filter(|(_, is_open)| *is_open).take(ROOM) {
            *is_open = false;
            self.emitted_depth -= 1;
            faults.too_deep += 1;
            close_early(*region, emit);
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, region: RegionId, faults: &mut Faults, mut emit: impl FnMut(Event)) {
        if (self.innermost() == Some(region) || self.repair(region, faults, &mut emit)) && self.pop() {
            emit(Event::Leave { region });
        }
    }

    /// Says whether the region still has to be left.
    #[inline(always)]
    fn pop(&mut self) -> bool {
        let is_open = self.stack.pop().is_some_and(|(_, is_open)| is_open);
        self.emitted_depth -= usize::from(is_open);
        is_open
    }

    /// Makes `region` the innermost one; false if this `Leave` ends nothing.
    #[cold]
    fn repair(&mut self, region: RegionId, faults: &mut Faults, emit: &mut dyn FnMut(Event)) -> bool {
        // Taken at its word, a late `Leave` would end an outer visit of the same region.
        if let Some(awaited @ 1..) = self.closed_early.get_mut(&region) {
            *awaited -= 1;
            return false;
        }
        if !self.stack.iter().rev().take(SEARCH_DEPTH).any(|&(open, _)| open == region) {
            faults.stray_leaves += 1;
            emit(Event::NestingRepaired { region });
            return false;
        }
        while let Some(inner) = self.innermost().filter(|&inner| inner != region) {
            *self.closed_early.entry(inner).or_default() += 1;
            if self.pop() {
                faults.closed_early += 1;
                close_early(inner, emit);
            }
        }
        true
    }
}

fn close_early(region: RegionId, emit: &mut dyn FnMut(Event)) {
    emit(Event::NestingRepaired { region });
    emit(Event::Leave { region });
}
