//! Finds the main loop: the outermost node of the tree with a child that is visited at regular intervals.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_trace_format::Nanos;
use rustc_hash::FxHashMap;

use super::calls::{Beat, Branch, Call, NodeId, ROOT, Tree};

const FEWEST_STEPS: usize = 4;
/// Fewer may look regular by chance, as a few lines of input do.
const MANY_STEPS: usize = 20;
/// The loop takes at least one part in this many of the time.
pub(super) const LEAST_PARTS: u64 = 10;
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

/// A node that may hold the loop.
#[derive(Clone)]
pub(super) struct Holder {
    node: NodeId,
    /// For a child that only takes another's place now and then, that other.
    stand_ins: BTreeMap<NodeId, NodeId>,
}

impl Holder {
    /// The child that `leaf` counts for.
    pub fn child_towards(&self, tree: &Tree, leaf: NodeId) -> Option<NodeId> {
        tree.child_towards(self.node, leaf).map(|child| *self.stand_ins.get(&child).unwrap_or(&child))
    }
}

/// Its `anchor` is the child that is visited once in each turn.
#[derive(Clone)]
pub(super) struct Loop {
    pub holder: Holder,
    pub anchor: NodeId,
    pub visit: Visit,
    /// Among the calls that were searched.
    pub turns: usize,
}

#[derive(Default)]
struct Beats {
    wall: Vec<Nanos>,
    work: Vec<Nanos>,
    /// How many calls came before, which no timing disturbs.
    calls: Vec<Nanos>,
}

impl Beats {
    fn push(&mut self, beat: Beat, position: u64) {
        self.calls.push(Nanos(position));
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

/// The shortest first.
fn intervals(times: &[Nanos], stride: usize) -> Vec<u64> {
    let mut intervals: Vec<u64> = times.windows(stride + 1).step_by(stride).map(|it| (it[stride] - it[0]).0).collect();
    intervals.sort_unstable();
    intervals
}

/// A burst of calls has many short intervals and one long.
fn are_alike(intervals: &[u64]) -> bool {
    let sum: u64 = intervals.iter().sum();
    u128::from(intervals[intervals.len() / 4]) * intervals.len() as u128 * 3 >= u128::from(sum)
}

/// A few long intervals are slow steps.
fn is_regular(times: &[Nanos], stride: usize, least_time: u64) -> bool {
    let intervals = intervals(times, stride);
    let usual = &intervals[..intervals.len() - intervals.len().div_ceil(50)];
    intervals.len() + 1 >= FEWEST_STEPS && usual.iter().sum::<u64>() >= least_time.max(1) && are_alike(usual)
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
fn is_steady(Beats { wall, work, calls }: &Beats, stride: usize, least_time: u64) -> bool {
    let holds = |times, stride, least_time| is_regular(times, stride, least_time) && comes_in_bursts(times, stride);
    if wall.len() < MANY_STEPS * stride {
        return holds(wall, stride, least_time) && are_alike(&intervals(calls, stride));
    }
    let takes_its_time = || {
        let intervals = intervals(wall, stride);
        intervals[intervals.len() / 2].saturating_mul(3 * intervals.len() as u64) >= least_time
    };
    // The waits of a rank that computes nothing are all that there is to go by.
    let waits_tell_otherwise = || (2..=MOST_CALLS_IN_A_ROW).any(|more| holds(wall, more * stride, least_time));
    holds(wall, stride, least_time)
        || holds(work, stride, least_time / LEAST_PARTS_OF_WORK) && takes_its_time() && !waits_tell_otherwise()
}

pub(super) fn main_loop(tree: &Tree, calls: &[Call]) -> Option<Loop> {
    let least_time = ((calls.last()?.beat.wall - calls[0].beat.wall).0 / LEAST_PARTS).max(1);
    let mut pending = vec![ROOT];
    while let Some(node) = pending.pop() {
        let mut holder = Holder { node, stand_ins: BTreeMap::new() };
        let mut children = children_of(tree, &holder, calls);
        holder.stand_ins = stand_ins(tree, &children);
        if !holder.stand_ins.is_empty() {
            children = children_of(tree, &holder, calls);
        }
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
            Some(Loop { holder: holder.clone(), anchor, visit, turns })
        };
        // What comes less often, such as output, does not happen in every step.
        if let Some(found) = children.iter().filter_map(visits).min_by_key(|found| Reverse(found.turns)) {
            return Some(found);
        }
        let mut deeper: Vec<_> = children.iter().filter(|(_, child)| child.time >= least_time).collect();
        deeper.sort_by_key(|(_, child)| child.time);
        pending.extend(deeper.into_iter().map(|(&child, _)| child));
    }
    None
}

/// Without lines, a copy that the compiler has made of a call is known by its times: it comes where the usual one is missing.
fn stand_ins(tree: &Tree, children: &BTreeMap<NodeId, Child>) -> BTreeMap<NodeId, NodeId> {
    let mut by_call = FxHashMap::<Branch, Vec<(NodeId, &[Nanos])>>::default();
    for (&number, child) in children {
        let visits = if child.has_several_leaves { &child.runs } else { &child.calls };
        by_call.entry(tree.branch(child.leaf)).or_default().push((number, &visits.wall));
    }
    let mut found = BTreeMap::new();
    for alike in by_call.values().filter(|alike| alike.len() > 1) {
        let &(usual, times) = alike.iter().max_by_key(|(_, times)| times.len()).unwrap_or(&alike[0]);
        let intervals = intervals(times, 1);
        let Some(&step) = intervals.get(intervals.len() / 4).filter(|_| times.len() >= FEWEST_STEPS) else { continue };
        let fills_a_gap = |&&time: &&Nanos| {
            let next = times.partition_point(|&other| other < time);
            let around = &times[next.saturating_sub(1)..times.len().min(next + 1)];
            around.iter().all(|other| (step / 3 * 2..=step / 2 * 3).contains(&other.0.abs_diff(time.0)))
        };
        let stands_in = |&&(_, own): &&(NodeId, &[Nanos])| {
            (2..times.len() * 2 / 3).contains(&own.len()) && 2 * own.iter().filter(fills_a_gap).count() > own.len()
        };
        found.extend(alike.iter().filter(stands_in).map(|&(number, _)| (number, usual)));
    }
    found
}

fn children_of(tree: &Tree, holder: &Holder, calls: &[Call]) -> BTreeMap<NodeId, Child> {
    let leaves = 0..tree.len() as NodeId;
    let towards: Vec<_> = leaves.clone().map(|leaf| holder.child_towards(tree, leaf)).collect();
    let is_own: Vec<_> = leaves.map(|leaf| tree.child_towards(holder.node, leaf) == towards[leaf as usize]).collect();
    let (mut children, mut last) = (BTreeMap::<NodeId, Child>::new(), (None, Nanos(0)));
    for (call, position) in calls.iter().zip(0..) {
        let number = towards[call.leaf as usize];
        if let Some(number) = number {
            let child = children.entry(number).or_default();
            if starts_run(tree, number, last.0, call) {
                child.runs.push(call.beat, position);
            }
            child.calls.push(call.beat, position);
            if is_own[call.leaf as usize] {
                child.leaf = if child.leaf == ROOT { call.leaf } else { child.leaf };
                child.has_several_leaves |= child.leaf != call.leaf;
            }
            child.time += if last.0 == Some(number) { (call.beat.wall - last.1).0 } else { 0 };
        }
        last = (number, call.beat.wall);
    }
    children
}
