//! Totals by call path. The summaries know no paths, so this reads every event of the range.

use std::ops::RangeInclusive;

use rankline_trace_format::{Event, Nanos, RegionId, TimeRange};
use rustc_hash::FxHashMap;

use super::calls::Call;
use super::{each_step, scan_rows, stack_at};
use crate::catalog::{RowSet, states};
use crate::error::Result;
use crate::events::{OpenCall, RowCursor};
use crate::progress::Progress;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallNode {
    /// A position in the same list, before this one.
    pub parent: Option<u32>,
    pub region: RegionId,
    pub calls: u64,
    pub inclusive_ns: u128,
    pub exclusive_ns: u128,
}

/// The call paths of `rows` in `range`, counted as [`Trace::profile`] counts. Time outside every region is in none.
pub fn call_tree(trace: &Trace, rows: &RowSet, range: TimeRange, progress: &Progress) -> Result<Vec<CallNode>> {
    call_tree_of(trace, rows, range, None, progress)
}

/// The same, counting only the calls whose whole length is among `durations`. The others keep their nodes.
pub fn call_tree_of(
    trace: &Trace,
    rows: &RowSet,
    range: TimeRange,
    durations: Option<&RangeInclusive<Nanos>>,
    progress: &Progress,
) -> Result<Vec<CallNode>> {
    let trees = scan_rows(trace, "Building the call tree", (rows, range), progress, |tree: &mut Tree, row, cursor| {
        let last_moment = range.end - Nanos(1);
        let going_on = if durations.is_some() { stack_at(trace, row, last_moment)?.calls } else { Vec::new() };
        tree.add_row(cursor, range, (durations, &going_on), progress)
    })?;
    Ok(trees.into_iter().reduce(Tree::merge).unwrap_or_default().nodes)
}

#[derive(Default)]
struct Tree {
    nodes: Vec<CallNode>,
    places: FxHashMap<(Option<u32>, RegionId), u32>,
}

impl Tree {
    #[inline]
    fn child(&mut self, parent: Option<u32>, region: RegionId, calls: u64) -> u32 {
        let place = *self.places.entry((parent, region)).or_insert_with(|| {
            self.nodes.push(CallNode { parent, region, ..CallNode::default() });
            self.nodes.len() as u32 - 1
        });
        let node = &mut self.nodes[place as usize];
        node.calls = node.calls.saturating_add(calls);
        place
    }

    /// `going_on` are the whole calls that are open at the range's end.
    fn add_row(
        &mut self,
        cursor: &mut RowCursor,
        range: TimeRange,
        (durations, going_on): (Option<&RangeInclusive<Nanos>>, &[Call]),
        progress: &Progress,
    ) -> Result<()> {
        let passes = |duration| durations.is_none_or(|durations| durations.contains(&duration));
        // Each open call's node, and its exclusive time so far.
        let mut path: Vec<(u32, Nanos)> = Vec::new();
        let innermost = |path: &[(u32, Nanos)]| path.last().map(|open| open.0);
        for call in cursor.stack() {
            path.push((self.child(innermost(&path), call.region, 0), Nanos(0)));
        }
        let (mut now, mut state) = (range.start, cursor.state());
        each_step(cursor, progress, |step, cursor| {
            spend(&mut path, state, step.time - now);
            match (step.event, cursor.last_left()) {
                (Event::Enter { region, .. }, _) => path.push((self.child(innermost(&path), region, 0), Nanos(0))),
                (Event::Leave { .. }, Some(call)) => {
                    if let Some(open) = path.pop().filter(|_| passes(step.time - call.entered)) {
                        self.count(open, call, TimeRange::new(range.start, step.time));
                    }
                }
                (Event::UnrecordedCalls { region, calls, .. }, _) if durations.is_none() => {
                    self.child(innermost(&path), region, calls);
                }
                _ => {}
            }
            (now, state) = (step.time, cursor.state());
        })?;
        spend(&mut path, state, range.end - now);
        for (depth, (open, &call)) in path.into_iter().zip(cursor.stack()).enumerate() {
            if going_on.get(depth).is_none_or(|whole| passes(whole.duration())) {
                self.count(open, call, range);
            }
        }
        Ok(())
    }

    /// Adds a call that lasts to the end of `seen`.
    #[inline(always)]
    fn count(&mut self, (node, exclusive): (u32, Nanos), call: OpenCall, seen: TimeRange) {
        let node = &mut self.nodes[node as usize];
        node.calls = node.calls.saturating_add((seen.end > seen.start || call.entered >= seen.start).into());
        node.inclusive_ns += u128::from((seen.end - call.entered.max(seen.start)).0);
        node.exclusive_ns += u128::from(exclusive.0);
    }

    fn merge(mut self, other: Self) -> Self {
        let mut places = Vec::with_capacity(other.nodes.len());
        for node in other.nodes {
            let place = self.child(node.parent.map(|parent| places[parent as usize]), node.region, node.calls);
            self.nodes[place as usize].inclusive_ns += node.inclusive_ns;
            self.nodes[place as usize].exclusive_ns += node.exclusive_ns;
            places.push(place);
        }
        self
    }
}

#[inline(always)]
fn spend(path: &mut [(u32, Nanos)], state: Option<RegionId>, time: Nanos) {
    if let Some((_, exclusive)) = path.last_mut().filter(|_| state.is_some_and(|state| !states::is_implied(state))) {
        *exclusive += time;
    }
}
