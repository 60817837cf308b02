//! Divides a row's calls into steps, once the main loop is known.

use rankline_trace_format::{Nanos, TimeRange};
use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{Branch, Call, NodeId, Tree};
use super::search::{Loop, Visit, starts_run};

/// Where in a step a child of the loop's node comes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    /// The anchor or before it.
    Head,
    Tail,
}

/// `order` has the child of each call.
fn parts(&Loop { anchor, turns, .. }: &Loop, mut order: Vec<NodeId>) -> FxHashMap<NodeId, Part> {
    order.dedup();
    let mut visits = FxHashMap::<NodeId, usize>::default();
    order.iter().for_each(|&child| *visits.entry(child).or_default() += 1);
    let is_anchor = |&child: &NodeId| child == anchor;
    let (first, last) = order.iter().position(is_anchor).zip(order.iter().rposition(is_anchor)).unwrap_or_default();
    let in_loop: FxHashSet<NodeId> = order[first..=last].iter().copied().collect();
    let opener = order[..first].iter().copied().find(|child| 2 * visits[child] > turns).unwrap_or(anchor);
    let mut parts = FxHashMap::from_iter([(anchor, Part::Head), (opener, Part::Head)]);
    for (position, child) in order.iter().enumerate().skip(first).filter(|(_, child)| in_loop.contains(child)) {
        parts.entry(*child).or_insert_with(|| {
            // What comes between the opener and the anchor, or in the opener's place, is part of the head too.
            let next = order[position..].iter().find(|later| [anchor, opener].contains(later));
            if opener != anchor && next == Some(&anchor) { Part::Head } else { Part::Tail }
        });
    }
    parts
}

/// A step ends with the last call before the next one's head.
pub(super) struct Divider {
    found: Loop,
    parts: FxHashMap<NodeId, Part>,
    /// For each node, the child of the loop's that it lies under.
    towards: Vec<Option<NodeId>>,
    steps: Vec<TimeRange>,
    /// The first steps of a loop, with the entry of their first call.
    firsts: Vec<(usize, Nanos)>,
    /// The step that is under way, and whether it has had its anchor.
    current: Option<(TimeRange, bool)>,
    /// Its calls or runs so far.
    anchor_counts: usize,
    last_child: Option<NodeId>,
    last_end: Nanos,
}

impl Divider {
    pub fn new(tree: &Tree, found: Loop, calls: &[Call], start: Nanos) -> Self {
        let towards: Vec<_> = (0..tree.len() as NodeId).map(|leaf| found.holder.child_towards(tree, leaf)).collect();
        let parts = parts(&found, calls.iter().filter_map(|call| towards[call.leaf as usize]).collect());
        let (steps, firsts) = Default::default();
        Self {
            found,
            parts,
            towards,
            steps,
            firsts,
            current: None,
            anchor_counts: 0,
            last_child: None,
            last_end: start,
        }
    }

    pub fn take(&mut self, tree: &Tree, call: Call) {
        self.towards
            .extend((self.towards.len()..tree.len()).map(|leaf| self.found.holder.child_towards(tree, leaf as NodeId)));
        let child = self.towards[call.leaf as usize];
        let is_anchor = child == Some(self.found.anchor);
        let (counts, stride) = match self.found.visit {
            Visit::Runs(stride) => (is_anchor && starts_run(tree, self.found.anchor, self.last_child, &call), stride),
            Visit::Calls(stride) => (is_anchor, stride),
        };
        let goes_on = is_anchor && !counts || !self.anchor_counts.is_multiple_of(stride);
        // A child that is not known may come before the loop or after it, so it lengthens no last step.
        match child.map(|child| self.parts.get(&child)) {
            None => self.end_step(),
            Some(None) => {}
            Some(Some(Part::Head)) if !goes_on && self.current.is_none_or(|(_, has_anchor)| has_anchor) => {
                // A region's own entry is exact.
                let start =
                    if matches!(tree.branch(call.leaf), Branch::Entry(_)) { call.range.start } else { self.last_end };
                match &mut self.current {
                    Some((range, _)) => range.end = start,
                    None => self.firsts.push((self.steps.len(), call.range.start)),
                }
                self.end_step();
                self.current = Some((TimeRange::new(start, call.range.end), is_anchor));
            }
            Some(_) => self.current.iter_mut().for_each(|(range, has_anchor)| {
                (range.end, *has_anchor) = (call.range.end, *has_anchor || is_anchor);
            }),
        }
        self.anchor_counts += usize::from(counts);
        (self.last_child, self.last_end) = (child, call.range.end);
    }

    fn end_step(&mut self) {
        self.steps.extend(self.current.take().filter(|&(_, has_anchor)| has_anchor).map(|(range, _)| range));
    }

    /// What is computed before a loop is no part of its first step.
    pub fn finish(mut self) -> Vec<TimeRange> {
        self.end_step();
        let mut lengths: Vec<Nanos> = self.steps.iter().map(|step| step.duration()).collect();
        lengths.sort_unstable();
        let usual = lengths.get(lengths.len() / 2).copied().unwrap_or_default();
        for (number, first_call) in self.firsts {
            if let Some(step) = self.steps.get_mut(number).filter(|step| step.start <= first_call) {
                step.start = step.start.max(first_call - usual);
            }
        }
        self.steps
    }
}
