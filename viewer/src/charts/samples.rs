//! The flat, top-down and bottom-up profiles of the samples.

use std::collections::BTreeSet;

use egui::{Align, ComboBox, Layout, Ui};
use rankline_analysis::{FunctionId, Tables};
use rankline_picture::words;

use super::sample_tree::{Order, SampleTree, SampleTreeJob, frame_menu, waiting_switch};
use crate::document::toggle;
use crate::style;
use crate::table::{Cell, Lead, Table};
use crate::tabs::Tab;
use crate::workspace::Workspace;

/// Top-down, a path with this share of the time is open at first.
const HOT_SHARE: f64 = 0.3;

struct Line {
    node: usize,
    depth: usize,
    /// `None` for a leaf.
    is_open: Option<bool>,
}

#[derive(Default)]
pub struct Samples {
    job: SampleTreeJob,
    order: Order,
    /// The paths that the user has opened or closed.
    toggled: BTreeSet<(Order, Vec<FunctionId>)>,
}

impl Order {
    fn name(self) -> &'static str {
        ["Flat", "Top-down", "Bottom-up"][self as usize]
    }

    fn titles(self) -> &'static [&'static str] {
        match self {
            Self::Flat => &["Function", "Share", "Itself", "With callees", "Samples"],
            Self::TopDown => &["Function", "Share", "With callees", "Itself", "Samples"],
            Self::BottomUp => &["Function and its callers", "Share", "Time", "Samples"],
        }
    }
}

fn lines(tree: &SampleTree, opens: impl Fn(usize) -> bool) -> Vec<Line> {
    let (mut lines, mut pending) = (Vec::new(), Vec::from_iter(tree.roots().iter().rev().map(|&root| (root, 0))));
    while let Some((node, depth)) = pending.pop() {
        let is_open = (!tree.children[node].is_empty()).then(|| opens(node));
        if is_open == Some(true) {
            pending.extend(tree.children[node].iter().rev().map(|&child| (child, depth + 1)));
        }
        lines.push(Line { node, depth, is_open });
    }
    lines
}

fn table(tree: &SampleTree, order: Order, lines: Vec<Line>, name: impl Fn(&Line) -> String) -> Table<Line> {
    let row = |line: Line| {
        let node = &tree.nodes[line.node];
        let (first, second) = if order == Order::Flat { (node.own, node.total) } else { (node.total, node.own) };
        let mut cells =
            vec![Cell::Text(name(&line)), Cell::Fraction(tree.share(first.time_ns)), Cell::Nanos(first.time_ns)];
        cells.extend((order != Order::BottomUp).then_some(Cell::Nanos(second.time_ns)));
        cells.push(Cell::Count(first.samples.into()));
        (line, cells)
    };
    Table::new(order.titles().iter().copied(), lines.into_iter().map(row))
}

/// Every node under its whole path, with whole names.
pub fn to_csv(tree: &SampleTree, order: Order, tables: &Tables) -> String {
    let full_path = |line: &Line| {
        let mut names: Vec<_> = tree.path(line.node).into_iter().map(|id| tables.function(id).name.clone()).collect();
        if order == Order::Flat && line.depth > 0 {
            names[1] = words::frame_place(tables, &tree.nodes[line.node].frame);
        }
        names.join(if order == Order::BottomUp { " < " } else { " > " })
    };
    table(tree, order, lines(tree, |_| true), full_path).to_csv()
}

impl Samples {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let copies = super::header(ui, Tab::Samples, |ui| {
            let choice = ComboBox::from_id_salt("order").selected_text(self.order.name()).show_ui(ui, |ui| {
                for order in [Order::Flat, Order::TopDown, Order::BottomUp] {
                    ui.selectable_value(&mut self.order, order, order.name());
                }
            });
            choice.response.accessible_name("Kind of profile");
            waiting_switch(ui, workspace);
            if ui.button("Flame graph").clicked() {
                workspace.wanted_tab = Some(Tab::Flame);
            }
        });
        let order = self.order;
        let Some(tree) = self.job.get(ui, workspace, order) else { return };
        let (trace, palette) = (workspace.document().trace.clone(), workspace.document().palette.clone());
        if copies {
            workspace.copy_csv(ui, to_csv(tree, order, trace.tables()));
        }
        let is_hot = |node: usize| order == Order::TopDown && tree.share(tree.nodes[node].total.time_ns) >= HOT_SHARE;
        let lines = lines(tree, |node| is_hot(node) != self.toggled.contains(&(order, tree.path(node))));
        let name = |line: &Line| match &tree.nodes[line.node].frame {
            frame if order == Order::Flat && line.depth > 0 => words::frame_place(trace.tables(), frame),
            frame => words::short_function(&trace.tables().function(frame.function).name),
        };
        let mut lead = |ui: &mut Ui, line: &Line| {
            if style::opener(ui, line.depth, line.is_open, &name(line)) {
                toggle(&mut self.toggled, (order, tree.path(line.node)));
            }
            style::swatch(ui, palette.look(palette.state_of(tree.nodes[line.node].frame.function)).colour);
        };
        ui.with_layout(Layout::bottom_up(Align::Min), |ui| {
            ui.label(egui::RichText::new(format!("{}, in CPU time", tree.caveat())).small().weak());
            ui.with_layout(Layout::top_down(Align::Min), |ui| {
                table(tree, order, lines, name).show(ui, None, Lead::Widgets(&mut lead), |line, response| {
                    let frame = tree.nodes[line.node].frame;
                    if response.clicked() {
                        workspace.show_frame(frame);
                    }
                    frame_menu(response, workspace, frame, (order == Order::TopDown).then_some(line.depth));
                });
            });
        });
    }
}
