//! A tree while it is built: its shape comes from the chunk headers, and its inner nodes from its leaves.

use super::node::{CELLS, Content, Lane, Tile};
use crate::store::put_blob;

/// A cell then holds up to 256 events, so the picture of 16 rows that is just too fine for the cells decodes about
/// six million. Half this size doubles the summaries, which are a tenth of the trace.
const MOST_EVENTS_PER_LEAF: f64 = 4096.0;
/// A lane takes about 50 bytes. Leaves with fewer steps for each lane are merged, so that a program with thousands
/// of regions does not get summaries larger than its trace.
const FEWEST_STEPS_PER_LANE: u64 = 100;

/// A chunk's events, taken to be spread evenly from `start` up to `end`.
#[derive(Clone, Copy)]
pub(super) struct Burst {
    pub start: u64,
    pub end: u64,
    pub events: f64,
}

impl Burst {
    fn within(self, tile: Tile) -> Option<Self> {
        let (start, end) = (self.start.max(tile.start), self.end.min(tile.end()));
        (start < end).then(|| Self {
            start,
            end,
            events: self.events * (end - start) as f64 / (self.end - self.start) as f64,
        })
    }
}

pub(super) struct Leaf {
    pub tile: Tile,
    pub content: Content,
}

impl Leaf {
    /// Adds the same leaf as other rows of its group have filled it.
    pub fn add_rows(&mut self, Self { content: other, .. }: Self) {
        let Content { steps, markers, lanes, .. } = &mut self.content;
        (*steps, *markers) = (*steps + other.steps, *markers + other.markers);
        lanes.extend(other.lanes);
        lanes.sort_by_key(|lane| lane.region);
        lanes.dedup_by(|later, kept| (later.region == kept.region).then(|| kept.add(later)).is_some());
    }
}

/// The leaves of a tree over `root`, in order of time.
pub(super) fn leaves(root: Tile, bursts: &[Burst]) -> Vec<Leaf> {
    fn split(tile: Tile, bursts: &[Burst], leaves: &mut Vec<Leaf>) {
        match tile.halves().filter(|_| bursts.iter().map(|burst| burst.events).sum::<f64>() > MOST_EVENTS_PER_LEAF) {
            Some(halves) => halves.into_iter().for_each(|half| {
                split(half, &bursts.iter().filter_map(|burst| burst.within(half)).collect::<Vec<_>>(), leaves);
            }),
            None => leaves.push(Leaf { tile, content: Content::default() }),
        }
    }
    let mut leaves = Vec::new();
    split(root, bursts, &mut leaves);
    leaves
}

struct Built {
    tile: Tile,
    content: Content,
    children: Option<Box<[Built; 2]>>,
}

/// Appends the tree's blobs to `out`, and says where in it the root starts. Each level lies together, the deepest
/// first, so that a wide view touches few pages.
pub(super) fn encode(root: Tile, leaves: Vec<Leaf>, rows: u32, out: &mut Vec<u8>) -> u64 {
    let root = grow(root, &mut leaves.into_iter().peekable());
    let mut order = vec![(&root, None)];
    let mut next = 0;
    while let Some(&(node, _)) = order.get(next) {
        if let Some([left, right]) = node.children.as_deref() {
            order[next].1 = Some(order.len() + 1);
            order.extend([(left, None), (right, None)]);
        }
        next += 1;
    }
    let (mut offsets, mut bytes) = (vec![0; order.len()], Vec::with_capacity(1024));
    for (position, &(node, right_child)) in order.iter().enumerate().rev() {
        offsets[position] = out.len() as u64;
        bytes.clear();
        node.content.encode(
            node.tile,
            rows,
            right_child.map_or(0, |right| offsets[position] - offsets[right]),
            &mut bytes,
        );
        put_blob(out, &bytes);
    }
    offsets[0]
}

fn grow(tile: Tile, leaves: &mut std::iter::Peekable<impl Iterator<Item = Leaf>>) -> Built {
    let leaf = leaves.next_if(|leaf| leaf.tile == tile);
    let Some(halves) = tile.halves().filter(|_| leaf.is_none()) else {
        let mut content = leaf.map(|leaf| leaf.content).unwrap_or_default();
        content.lanes.sort_unstable_by_key(|lane| lane.region);
        for lane in &mut content.lanes {
            lane.exclusive = lane.cells.into_iter().fold(0, u64::saturating_add);
        }
        return Built { tile, content, children: None };
    };
    let children = halves.map(|half| grow(half, leaves));
    let content = merge(&children[0].content, &children[1].content);
    let lanes = children.iter().map(|child| child.content.lanes.len() as u64).sum::<u64>();
    let is_worth_keeping =
        children.iter().any(|child| child.children.is_some()) || content.steps >= lanes * FEWEST_STEPS_PER_LANE;
    Built { tile, content, children: is_worth_keeping.then(|| Box::new(children)) }
}

fn merge(left: &Content, right: &Content) -> Content {
    let halved = |lane: &Lane<[u64; CELLS]>, first_cell: usize| {
        let mut cells = [0; CELLS];
        for (cell, &[earlier, later]) in cells[first_cell..].iter_mut().zip(lane.cells.as_chunks().0) {
            *cell = u64::saturating_add(earlier, later);
        }
        Lane { cells, ..*lane }
    };
    let mut lanes: Vec<_> = left.lanes.iter().map(|lane| halved(lane, 0)).collect();
    for later in right.lanes.iter().map(|lane| halved(lane, CELLS / 2)) {
        match left.lanes.binary_search_by_key(&later.region, |lane| lane.region) {
            Ok(position) => lanes[position].add(&later),
            Err(_) => lanes.push(later),
        }
    }
    if lanes.len() > left.lanes.len() {
        lanes.sort_by_key(|lane| lane.region);
    }
    let mut counters = left.counters.clone();
    for later in &right.counters {
        match counters.iter_mut().find(|lane| lane.counter == later.counter) {
            Some(lane) => lane.absorb(later),
            None => counters.push(*later),
        }
    }
    Content { steps: left.steps + right.steps, markers: left.markers + right.markers, counters, lanes }
}
