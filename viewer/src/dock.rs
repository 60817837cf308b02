//! Shows each panel where it is docked.

use std::collections::HashMap;

use egui::{CornerRadius, Id, Margin, Stroke, Ui, WidgetText};
use egui_dock::{DockArea, DockState, Node, NodeIndex, TabViewer, Tree};

use super::charts::Charts;
use super::document::Document;
use super::panels;
use super::tab_bar::fit_tabs;
use super::tabs::{Layout, TIMELINE_SHARE, Tab};
use super::timeline::Timeline;
use super::workspace::Workspace;
use crate::style;

/// What the timeline keeps of the height when the panel below needs room.
const LOWERED_SHARE: f32 = 0.58;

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
        // The strip below the timeline is too low for lines of text, or for several plots.
        if matches!(tab, Tab::Flame | Tab::Source) || tab == Tab::Counters && self.charts.counters.shows_several() {
            self.resize_above(tab, |share| share.min(LOWERED_SHARE));
        }
    }

    fn resize_above(&mut self, tab: Tab, share: impl Fn(f32) -> f32) {
        let tree = self.state.main_surface_mut();
        let above = tree.find_tab(&tab).and_then(|(node, _)| node.parent().filter(|_| node.is_right()));
        if let Some(Node::Vertical(split)) = above.map(|parent| &mut tree[parent]) {
            split.fraction = share(split.fraction);
        }
    }

    /// For a trace that has just been opened: Findings comes forward, and the panels with nothing to show step back.
    pub fn start_afresh(&mut self, document: &Document) {
        (self.timeline, self.charts) = Default::default();
        let tables = document.trace.tables();
        let is_empty = |tab: &Tab| match tab {
            Tab::Differences | Tab::Details | Tab::Source => true,
            Tab::Samples | Tab::Flame => !document.has_samples(),
            Tab::Counters => tables.counters.is_empty(),
            Tab::Bookmarks => document.notes.bookmarks.is_empty(),
            Tab::Matrix | Tab::Sizes => document.info.messages.matched == 0,
            _ => false,
        };
        let usual = Layout::default().tabs().unwrap_or_default();
        self.resize_above(Tab::Summary, |share| if share == LOWERED_SHARE { TIMELINE_SHARE } else { share });
        self.state.retain_tabs(|tab| !is_empty(tab) || usual.contains(tab));
        for (_, leaf) in self.state.iter_leaves_mut() {
            if leaf.tabs.get(leaf.active.0).is_none_or(|tab| is_empty(tab) || matches!(tab, Tab::Flame | Tab::Filters))
            {
                leaf.active.0 = leaf.tabs.iter().position(|tab| !is_empty(tab)).unwrap_or(0);
            }
        }
        if document.has_samples() {
            self.bring_forward(Tab::Samples);
        }
        self.bring_forward(Tab::Findings);
    }

    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        if let Some(tab) = workspace.wanted_tab.take() {
            self.bring_forward(tab);
        }
        workspace.pointer = None;
        let titles = fit_tabs(&mut self.state);
        DockArea::new(&mut self.state)
            .style(style(ui))
            .show_close_buttons(false)
            .show_leaf_close_all_buttons(false)
            .show_leaf_collapse_buttons(false)
            .show_inside(ui, &mut Tabs { titles, workspace, timeline: &mut self.timeline, charts: &mut self.charts });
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
    titles: HashMap<Tab, String>,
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
        self.titles.get(tab).map_or(tab.names().0, String::as_str).into()
    }

    fn on_tab_button(&mut self, tab: &mut Tab, response: &egui::Response) {
        response
            .clone()
            .accessible_name(tab.names().0)
            .on_hover_text(format!("{}. Drag to move it, right-click to close it.", tab.names().1));
    }

    fn ui(&mut self, ui: &mut Ui, tab: &mut Tab) {
        let Self { workspace, timeline, charts, .. } = self;
        if !ui.layer_id().eq(&egui::LayerId::background()) {
            ui.painter().rect_filled(ui.clip_rect(), 0.0, ui.visuals().window_fill);
        }
        crate::charts::note_on_summary(ui, workspace, *tab);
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
            Tab::Computation => charts.computation.show(ui, workspace),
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
