//! Finds the main loop: the outermost node of the tree with a child that is visited at regular intervals.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_trace_format::Nanos;

use super::calls::{Beat, Branch, Call, NodeId, ROOT, Tree};

const FEWEST_STEPS: usize = 4;
/// The loop takes at least one part in this many of the time.
const LEAST_PARTS: u64 = 10;
/// And of that, for the time outside calls to say anything.
const LEAST_PARTS_OF_WORK: u64 = 20;
/// Of the calls that one line makes in a step, as for each neighbour.
const MOST_CALLS_IN_A_ROW: usize = 27;

/// What counts as a visit of a child.
#[derive(Clone, Copy)]
pub(super) enum Visit {
    /// This many runs. A run is all its calls up to the next that is not its own, or to the next entry of its region.
    Runs(usize),
    /// This many calls of its only leaf.
    Calls(usize),
}

/// The node that holds the loop, and the child that is visited once in each turn.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub node: NodeId,
    pub anchor: NodeId,
    pub visit: Visit,
    /// Among the calls that were searched.
    pub turns: usize,
}

#[derive(Default)]
struct Beats {
    wall: Vec<Nanos>,
    work: Vec<Nanos>,
}

impl Beats {
    fn push(&mut self, beat: Beat) {
        self.wall.push(beat.wall);
        self.work.push(beat.work);
    }

    fn len(&self) -> usize {
        self.wall.len()
    }
}

#[derive(Default)]
struct Child {
    runs: Beats,
    calls: Beats,
    leaf: NodeId,
    has_several_leaves: bool,
    time: u64,
}

/// Whether `call` starts a run of `child`, given the child of the last call.
pub(super) fn starts_run(tree: &Tree, child: NodeId, last: Option<NodeId>, call: &Call) -> bool {
    last != Some(child)
        || matches!((tree.branch(child), tree.branch(call.leaf)), (Branch::Region(own), Branch::Entry(entered)) if own == entered)
}

/// A burst of calls has many short intervals and one long. A few long ones are slow steps.
fn is_regular(times: &[Nanos], stride: usize, least_time: u64) -> bool {
    let mut intervals: Vec<u64> = times.windows(stride + 1).step_by(stride).map(|it| (it[stride] - it[0]).0).collect();
    if intervals.len() + 1 < FEWEST_STEPS {
        return false;
    }
    intervals.sort_unstable();
    let (count, quartile) = (intervals.len(), intervals[intervals.len() / 4]);
    let usual = &intervals[..count - count.div_ceil(50)];
    let sum: u64 = usual.iter().sum();
    sum >= least_time.max(1) && u128::from(quartile) * usual.len() as u128 * 3 >= u128::from(sum)
}

/// Whether nearly all groups of `stride` calls spend half of their time in one pause, at the same place. Sums of many
/// uneven intervals look regular too, but lack this.
fn comes_in_bursts(times: &[Nanos], stride: usize) -> bool {
    let (groups, mut pauses_at) = (times.windows(stride + 1).step_by(stride), vec![0; stride]);
    for group in groups.clone() {
        let is_pause = |&call: &usize| 2 * (group[call + 1] - group[call]).0 >= (group[stride] - group[0]).0;
        (0..stride).find(is_pause).into_iter().for_each(|call| pauses_at[call] += 1);
    }
    pauses_at.iter().any(|&pauses| 8 * pauses >= 7 * groups.len())
}

/// Whether every `stride` of these are a step.
fn is_steady(Beats { wall, work }: &Beats, stride: usize, least_time: u64) -> bool {
    let holds = |times, stride, least_time| is_regular(times, stride, least_time) && comes_in_bursts(times, stride);
    // The waits of a rank that computes nothing are all that there is to go by.
    let waits_tell_otherwise = || (2..=MOST_CALLS_IN_A_ROW).any(|more| holds(wall, more * stride, least_time));
    holds(wall, stride, least_time) || holds(work, stride, least_time / LEAST_PARTS_OF_WORK) && !waits_tell_otherwise()
}

pub(super) fn main_loop(tree: &Tree, calls: &[Call]) -> Option<Loop> {
    let least_time = ((calls.last()?.beat.wall - calls[0].beat.wall).0 / LEAST_PARTS).max(1);
    let mut pending = vec![ROOT];
    while let Some(node) = pending.pop() {
        let children = children(tree, node, calls);
        let visits = |(&anchor, child): (&NodeId, &Child)| {
            let is_even = |&stride: &usize| is_steady(&child.calls, stride, least_time);
            let in_a_row = child.calls.len().div_ceil(child.runs.len()).min(MOST_CALLS_IN_A_ROW);
            // Calls that are in a row because no other comes between are steps of their own.
            let stride = (1..=in_a_row).filter(|_| !child.has_several_leaves).find(is_even);
            let (visit, turns) = match stride.filter(|&stride| child.calls.len() / stride >= 2 * child.runs.len()) {
                Some(stride) => (Visit::Calls(stride), child.calls.len() / stride),
                None => {
                    let stride =
                        (1..=MOST_CALLS_IN_A_ROW).find(|&stride| is_steady(&child.runs, stride, least_time))?;
                    (Visit::Runs(stride), child.runs.len() / stride)
                }
            };
            Some(Loop { node, anchor, visit, turns })
        };
        // What comes less often, such as output, does not happen in every step.
        if let Some(found) = children.iter().filter_map(visits).max_by_key(|found| (found.turns, Reverse(found.anchor)))
        {
            return Some(found);
        }
        let mut deeper: Vec<_> = children.iter().filter(|(_, child)| child.time >= least_time).collect();
        deeper.sort_by_key(|(_, child)| child.time);
        pending.extend(deeper.into_iter().map(|(&child, _)| child));
    }
    None
}

fn children(tree: &Tree, node: NodeId, calls: &[Call]) -> BTreeMap<NodeId, Child> {
    let towards: Vec<_> = (0..tree.len() as NodeId).map(|leaf| tree.child_towards(node, leaf)).collect();
    let (mut children, mut last) = (BTreeMap::<NodeId, Child>::new(), (None, Nanos(0)));
    for call in calls {
        let number = towards[call.leaf as usize];
        if let Some(number) = number {
            let child = children.entry(number).or_insert_with(|| Child { leaf: call.leaf, ..Child::default() });
            if starts_run(tree, number, last.0, call) {
                child.runs.push(call.beat);
            }
            child.calls.push(call.beat);
            child.has_several_leaves |= child.leaf != call.leaf;
            child.time += if last.0 == Some(number) { (call.beat.wall - last.1).0 } else { 0 };
        }
        last = (number, call.beat.wall);
    }
    children
}
