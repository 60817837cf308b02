//! Totals by call path. The summaries know no paths, so this reads every event of the range.

use rankline_trace_format::{Event, RegionId};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::catalog::{RowId, states};
use crate::cursor::RowCursor;
use crate::error::Result;
use crate::progress::Progress;
use crate::row_set::RowSet;
use crate::time::{Nanos, TimeRange};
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

impl Trace {
    /// The call paths of `rows` in `range`, counted as [`Self::profile`] counts. Time outside every region is in none.
    pub fn call_tree(&self, rows: &RowSet, range: TimeRange, progress: &Progress) -> Result<Vec<CallNode>> {
        let rows: Vec<RowId> = rows.iter().collect();
        progress.begin("Building the call tree", rows.len() as u64);
        let add_row = |(mut tree, used): (Tree, _), &row| -> Result<_> {
            let mut cursor = self.events_recycling(row, range, used)?;
            tree.add_row(&mut cursor, range, progress)?;
            Ok((tree, Some(cursor)))
        };
        let trees = rows.par_iter().try_fold(Default::default, add_row).map(|part| part.map(|(tree, _)| tree));
        let mut nodes = trees.try_reduce(Tree::default, |tree, other| Ok(tree.merge(other)))?.nodes;
        nodes.shrink_to_fit();
        Ok(nodes)
    }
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

    fn add_row(&mut self, cursor: &mut RowCursor, range: TimeRange, progress: &Progress) -> Result<()> {
        let mut path: Vec<u32> = Vec::new();
        for call in cursor.stack() {
            path.push(self.child(path.last().copied(), call.region, 1));
        }
        let (mut now, mut state, mut steps) = (range.start, cursor.state(), 0u16);
        while let Some(step) = cursor.step() {
            self.spend(&path, state, step.time - now);
            match (step.event, cursor.last_left()) {
                (Event::Enter { region, .. }, _) => path.push(self.child(path.last().copied(), region, 1)),
                (Event::Leave { .. }, Some(call)) => {
                    let node = &mut self.nodes[path.pop().unwrap_or_default() as usize];
                    node.inclusive_ns += u128::from((step.time - call.entered.max(range.start)).0);
                    node.calls -= u64::from(step.time == range.start && call.entered < range.start);
                }
                (Event::UnrecordedCalls { region, calls, .. }, _) => {
                    self.child(path.last().copied(), region, calls);
                }
                _ => {}
            }
            (now, state, steps) = (step.time, cursor.state(), steps.wrapping_add(1));
            if steps == 0 {
                progress.check()?;
            }
        }
        self.spend(&path, state, range.end - now);
        for (&node, call) in path.iter().zip(cursor.stack()) {
            self.nodes[node as usize].inclusive_ns += u128::from((range.end - call.entered.max(range.start)).0);
        }
        progress.advance(1)?;
        cursor.finish()
    }

    #[inline(always)]
    fn spend(&mut self, path: &[u32], state: Option<RegionId>, time: Nanos) {
        if let Some(&node) = path.last().filter(|_| state.is_some_and(|state| !states::is_implied(state))) {
            self.nodes[node as usize].exclusive_ns += u128::from(time.0);
        }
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
