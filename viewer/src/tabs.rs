//! The panels by name, and an arrangement of them.

use egui_dock::{Node, NodeIndex, Tree};
use serde::{Deserialize, Serialize};

/// Of the height, above the charts that share its axis.
pub const TIMELINE_SHARE: f32 = 0.81;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Tab {
    Timeline,
    Summary,
    Counters,
    Flame,
    Source,
    Differences,
    Functions,
    Legend,
    CallTree,
    Samples,
    Ranks,
    Findings,
    Details,
    Matrix,
    Sizes,
    Durations,
    Computation,
    Filters,
    Bookmarks,
    About,
}

impl Tab {
    /// All but the timeline, in the groups that open beside each other.
    pub const GROUPS: [&[Self]; 3] = [
        &[Self::Summary, Self::Counters, Self::Flame, Self::Source],
        &[Self::Functions, Self::Legend, Self::CallTree, Self::Ranks, Self::Samples, Self::Filters, Self::Differences],
        &[
            Self::Findings,
            Self::Details,
            Self::Matrix,
            Self::Sizes,
            Self::Durations,
            Self::Computation,
            Self::Bookmarks,
            Self::About,
        ],
    ];

    /// The short name on the tab, and the full one in the menu.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Timeline => ("Timeline", "Timeline of each rank"),
            Self::Summary => ("Summary", "Summary timeline"),
            Self::Counters => ("Counters", "Counter plots"),
            Self::Flame => ("Flame graph", "Flame graph of the samples"),
            Self::Source => ("Source", "Source lines"),
            Self::Samples => ("Samples", "Profiles of the samples"),
            Self::Differences => ("Differences", "Differences between traces"),
            Self::Functions => ("Functions", "Function summary"),
            Self::Legend => ("Legend", "Legend and colours"),
            Self::CallTree => ("Tree", "Call tree"),
            Self::Ranks => ("Ranks", "Profile of each rank"),
            Self::Findings => ("Findings", "Findings and efficiency"),
            Self::Details => ("Details", "Details of the selection"),
            Self::Matrix => ("Matrix", "Communication matrix"),
            Self::Sizes => ("Sizes", "Message sizes"),
            Self::Durations => ("Durations", "Call durations"),
            Self::Computation => ("Computation", "Lengths of the computation"),
            Self::Filters => ("Filter", "Filter calls, ranks and messages"),
            Self::Bookmarks => ("Bookmarks", "Bookmarks and notes"),
            Self::About => ("Trace", "About this trace"),
        }
    }
}

/// The docked panels, without the sizes in pixels that the dock itself holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Layout {
    Tabs { tabs: Vec<Tab>, active: usize },
    Split { side_by_side: bool, fraction: f32, parts: Box<[Layout; 2]> },
}

impl Default for Layout {
    fn default() -> Self {
        let tabs = |tabs: &[Tab]| Self::Tabs { tabs: tabs.into(), active: 0 };
        let split = |side_by_side, fraction, parts| Self::Split { side_by_side, fraction, parts: Box::new(parts) };
        let [below, upper, lower] = Tab::GROUPS;
        let left = split(false, TIMELINE_SHARE, [tabs(&[Tab::Timeline]), tabs(&below[..2])]);
        split(true, 0.725, [left, split(false, 0.44, [tabs(&upper[..4]), tabs(&lower[..5])])])
    }
}

impl Layout {
    pub fn of(tree: &Tree<Tab>, node: NodeIndex) -> Self {
        let split = |side_by_side, fraction| {
            let parts = Box::new([node.left(), node.right()].map(|part| Self::of(tree, part)));
            Self::Split { side_by_side, fraction, parts }
        };
        match tree.iter().nth(node.0) {
            Some(Node::Leaf(leaf)) => Self::Tabs { tabs: leaf.tabs.clone(), active: leaf.active.0 },
            Some(Node::Horizontal(parts)) => split(true, parts.fraction),
            Some(Node::Vertical(parts)) => split(false, parts.fraction),
            Some(Node::Empty) | None => Self::Tabs { tabs: Vec::new(), active: 0 },
        }
    }

    /// Its tabs, or `None` if a file has made it one that the dock cannot hold.
    pub fn tabs(&self) -> Option<Vec<Tab>> {
        match self {
            Self::Tabs { tabs, active } => (*active < tabs.len()).then(|| tabs.clone()),
            Self::Split { fraction, parts, .. } => {
                let (first, second) = (parts[0].tabs()?, parts[1].tabs()?);
                let is_sound = (0.0..=1.0).contains(fraction) && !first.iter().any(|tab| second.contains(tab));
                is_sound.then(|| [first, second].concat())
            }
        }
    }

    pub fn build(&self, tree: &mut Tree<Tab>, node: NodeIndex) {
        match self {
            Self::Tabs { tabs, active } => {
                tree[node] = Node::leaf_with(tabs.clone());
                let _ = tree.set_active_tab(node, *active);
            }
            Self::Split { side_by_side, fraction, parts } => {
                let split = if *side_by_side { Tree::split_right } else { Tree::split_below };
                let nodes = split(tree, node, *fraction, vec![Tab::Timeline]);
                parts.iter().zip(nodes).for_each(|(part, node)| part.build(tree, node));
            }
        }
    }
}
