//! Repairs regions that do not nest. Every visit is kept; one that outlasts the region round it ends with that region.

use rankline_trace_format::{Event, MAX_DEPTH, RegionId};
use rustc_hash::FxHashMap;

use super::faults::Faults;

#[derive(Default)]
pub(super) struct Nesting {
    stack: Vec<RegionId>,
    /// Visits that were closed early, whose own `Leave` is still to come.
    closed_early: FxHashMap<RegionId, u64>,
}

impl Nesting {
    pub fn innermost(&self) -> Option<RegionId> {
        self.stack.last().copied()
    }

    #[inline(always)]
    pub fn enter(&mut self, region: RegionId, faults: &mut Faults) {
        faults.too_deep += u64::from(self.stack.len() >= MAX_DEPTH);
        self.stack.push(region);
    }

    /// Gives `emit` the events that a `Leave` of `region` amounts to.
    #[inline(always)]
    pub fn leave(&mut self, region: RegionId, faults: &mut Faults, mut emit: impl FnMut(Event)) {
        if self.stack.pop_if(|innermost| *innermost == region).is_some() {
            emit(Event::Leave { region });
        } else {
            self.repair(region, faults, &mut emit);
        }
    }

    #[cold]
    fn repair(&mut self, region: RegionId, faults: &mut Faults, emit: &mut dyn FnMut(Event)) {
        // Taken at its word, a late `Leave` would end an outer visit of the same region.
        if let Some(awaited @ 1..) = self.closed_early.get_mut(&region) {
            *awaited -= 1;
            return;
        }
        let Some(inner) = self.stack.iter().rev().take(MAX_DEPTH).position(|&open| open == region) else {
            faults.stray_leaves += 1;
            return emit(Event::NestingRepaired { region });
        };
        for region in self.stack.drain(self.stack.len() - inner..).rev() {
            faults.closed_early += 1;
            *self.closed_early.entry(region).or_default() += 1;
            emit(Event::NestingRepaired { region });
            emit(Event::Leave { region });
        }
        self.stack.pop();
        emit(Event::Leave { region });
    }
}
