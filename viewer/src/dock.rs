//! The panels, and where they are docked.

use egui::{CornerRadius, Id, Margin, Stroke, Ui, WidgetText};
use egui_dock::{DockArea, DockState, Node, NodeIndex, TabViewer, Tree};
use serde::{Deserialize, Serialize};

use super::charts::Charts;
use super::panels;
use super::timeline::Timeline;
use super::workspace::Workspace;
use crate::style;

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
    Filters,
    Bookmarks,
    About,
}

impl Tab {
    /// All but the timeline, in the groups that open beside each other.
    pub const GROUPS: [&[Self]; 3] = [
        &[Self::Summary, Self::Counters, Self::Flame, Self::Source],
        &[Self::Functions, Self::Legend, Self::CallTree, Self::Ranks, Self::Samples, Self::Filters, Self::Differences],
        &[Self::Findings, Self::Details, Self::Matrix, Self::Sizes, Self::Durations, Self::Bookmarks, Self::About],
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
        let left = split(false, 0.81, [tabs(&[Tab::Timeline]), tabs(&below[..2])]);
        split(true, 0.725, [left, split(false, 0.44, [tabs(&upper[..4]), tabs(&lower[..5])])])
    }
}

impl Layout {
    fn of(tree: &Tree<Tab>, node: NodeIndex) -> Self {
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
    fn tabs(&self) -> Option<Vec<Tab>> {
        match self {
            Self::Tabs { tabs, active } => (*active < tabs.len()).then(|| tabs.clone()),
            Self::Split { fraction, parts, .. } => {
                let (first, second) = (parts[0].tabs()?, parts[1].tabs()?);
                let is_sound = (0.0..=1.0).contains(fraction) && !first.iter().any(|tab| second.contains(tab));
                is_sound.then(|| [first, second].concat())
            }
        }
    }

    fn build(&self, tree: &mut Tree<Tab>, node: NodeIndex) {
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

pub struct Dock {
    state: DockState<Tab>,
    timeline: Timeline,
    charts: Charts,
}

impl Dock {
    pub fn new(saved: Option<Layout>) -> Self {
        let saved = saved.filter(|layout| layout.tabs().is_some_and(|tabs| tabs.contains(&Tab::Timeline)));
        let mut state = DockState::new(vec![Tab::Timeline]);
        saved.unwrap_or_default().build(state.main_surface_mut(), NodeIndex::root());
        Self { state, timeline: Timeline::default(), charts: Charts::default() }
    }

    pub fn layout(&self) -> Layout {
        Layout::of(self.state.main_surface(), NodeIndex::root())
    }

    fn bring_forward(&mut self, tab: Tab) {
        let group = Tab::GROUPS.into_iter().find(|group| group.contains(&tab)).unwrap_or_default();
        let tree = self.state.main_surface();
        let timeline = tree.find_tab(&Tab::Timeline).map(|(node, _)| node);
        let neighbours = group.iter().filter_map(|other| tree.find_tab(other)).map(|(node, _)| node);
        match (self.state.find_tab(&tab), neighbours.into_iter().find(|&node| Some(node) != timeline)) {
            (Some(path), _) => drop(self.state.set_active_tab(path)),
            (None, Some(node)) => self.state.main_surface_mut()[node].append_tab(tab),
            (None, None) => {
                let split = if group.contains(&Tab::Summary) { Tree::split_below } else { Tree::split_right };
                split(self.state.main_surface_mut(), timeline.unwrap_or(NodeIndex::root()), 0.75, vec![tab]);
            }
        }
        if matches!(tab, Tab::Flame | Tab::Source) {
            self.make_room_for(tab);
        }
    }

    /// The strip below the timeline is too low for lines of text.
    fn make_room_for(&mut self, tab: Tab) {
        const MOST_ABOVE: f32 = 0.58;
        let tree = self.state.main_surface_mut();
        let above = tree.find_tab(&tab).and_then(|(node, _)| node.parent().filter(|_| node.is_right()));
        if let Some(Node::Vertical(split)) = above.map(|parent| &mut tree[parent]) {
            split.fraction = split.fraction.min(MOST_ABOVE);
        }
    }

    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        if let Some(tab) = workspace.wanted_tab.take() {
            self.bring_forward(tab);
        }
        workspace.pointer = None;
        DockArea::new(&mut self.state)
            .style(style(ui))
            .show_close_buttons(false)
            .show_leaf_close_all_buttons(false)
            .show_leaf_collapse_buttons(false)
            .show_inside(ui, &mut Tabs { workspace, timeline: &mut self.timeline, charts: &mut self.charts });
        if let Some(position) = self.timeline.closing.take() {
            workspace.close(position);
        }
        if workspace.wanted_tab.is_some() {
            ui.request_repaint();
        }
    }
}

fn style(ui: &Ui) -> egui_dock::Style {
    let theme = style::theme_of(ui);
    let mut style = egui_dock::Style::from_egui(ui.style());
    style.main_surface_border_stroke = Stroke::NONE;
    style.separator.color_idle = theme.rule().into();
    (style.separator.color_hovered, style.separator.color_dragged) = (style::accent(theme), style::accent(theme));
    (style.separator.extra, style.separator.extra_interact_width) = (90.0, 5.0);
    (style.tab_bar.bg_fill, style.tab_bar.hline_color) = (theme.surface().into(), theme.rule().into());
    (style.tab_bar.height, style.tab_bar.corner_radius) = (26.0, CornerRadius::ZERO);
    let tab = &mut style.tab;
    (tab.tab_body.stroke, tab.tab_body.inner_margin) = (Stroke::NONE, Margin::symmetric(8, 6));
    for (look, is_active) in [
        (&mut tab.active, true),
        (&mut tab.focused, true),
        (&mut tab.active_with_kb_focus, true),
        (&mut tab.focused_with_kb_focus, true),
        (&mut tab.hovered, true),
        (&mut tab.inactive, false),
    ] {
        look.corner_radius = CornerRadius::ZERO;
        look.bg_fill = if is_active { theme.background() } else { theme.surface() }.into();
        look.outline_color = if is_active { theme.rule() } else { theme.surface() }.into();
        look.text_color = if is_active { theme.text() } else { theme.weak_text() }.into();
    }
    style
}

struct Tabs<'a> {
    workspace: &'a mut Workspace,
    timeline: &'a mut Timeline,
    charts: &'a mut Charts,
}

impl TabViewer for Tabs<'_> {
    type Tab = Tab;

    fn id(&mut self, tab: &mut Tab) -> Id {
        Id::unique(*tab)
    }

    fn title(&mut self, tab: &mut Tab) -> WidgetText {
        tab.names().0.into()
    }

    fn on_tab_button(&mut self, tab: &mut Tab, response: &egui::Response) {
        response.clone().on_hover_text(format!("{}. Drag to move it, right-click to close it.", tab.names().1));
    }

    fn ui(&mut self, ui: &mut Ui, tab: &mut Tab) {
        let Self { workspace, timeline, charts } = self;
        if !ui.layer_id().eq(&egui::LayerId::background()) {
            ui.painter().rect_filled(ui.clip_rect(), 0.0, ui.visuals().window_fill);
        }
        match tab {
            Tab::Timeline => timeline.show(ui, workspace),
            Tab::Summary => charts.summary.show(ui, workspace),
            Tab::Counters => charts.counters.show(ui, workspace),
            Tab::Flame => charts.flame.show(ui, workspace),
            Tab::Source => charts.source.show(ui, workspace),
            Tab::Samples => charts.samples.show(ui, workspace),
            Tab::Differences => charts.differences.show(ui, workspace),
            Tab::Functions => charts.functions.show(ui, workspace),
            Tab::Findings => charts.findings.show(ui, workspace),
            Tab::Legend => charts.legend.show(ui, workspace),
            Tab::CallTree => charts.call_tree.show(ui, workspace),
            Tab::Ranks => charts.ranks.show(ui, workspace),
            Tab::Matrix => charts.matrix.show(ui, workspace),
            Tab::Sizes => charts.sizes.show_sizes(ui, workspace),
            Tab::Durations => charts.durations.show_durations(ui, workspace),
            Tab::Details => panels::details(ui, workspace),
            Tab::Filters => panels::filters(ui, workspace),
            Tab::Bookmarks => panels::bookmarks(ui, workspace),
            Tab::About => panels::about(ui, workspace),
        }
    }

    fn is_closeable(&self, tab: &Tab) -> bool {
        *tab != Tab::Timeline
    }

    fn allowed_in_windows(&self, tab: &mut Tab) -> bool {
        *tab != Tab::Timeline
    }

    fn clear_background(&self, _tab: &Tab) -> bool {
        false
    }

    fn scroll_bars(&self, tab: &Tab) -> [bool; 2] {
        [false, matches!(tab, Tab::Details | Tab::Filters | Tab::Bookmarks | Tab::About)]
    }
}
