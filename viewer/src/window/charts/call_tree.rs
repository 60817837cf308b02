//! The call tree.

use std::collections::BTreeSet;

use egui::{Sense, Ui, vec2};
use rankline_analysis::CallNode;
use rankline_analysis::format::RegionId;

use crate::window::dock::Tab;
use crate::window::document::{Document, toggle};
use crate::window::job::{Job, Pace};
use crate::window::style;
use crate::window::table::{Cell, Lead, Table};
use crate::window::workspace::{Focus, Workspace};

/// So many levels are open at first.
const OPEN_LEVELS: usize = 3;

struct Tree {
    nodes: Vec<CallNode>,
    /// Each node's children, longest first; the roots come last.
    children: Vec<Vec<usize>>,
}

struct Line {
    path: Vec<RegionId>,
    node: usize,
    /// `None` for a leaf.
    is_open: Option<bool>,
}

#[derive(Default)]
pub struct CallTree {
    job: Job<Focus, Tree>,
    /// The paths that the user has opened or closed. Paths outlast a zoom, and node numbers do not.
    toggled: BTreeSet<Vec<RegionId>>,
}

impl Tree {
    fn new(nodes: Vec<CallNode>) -> Self {
        let mut children = vec![Vec::new(); nodes.len() + 1];
        for (position, node) in nodes.iter().enumerate() {
            children[node.parent.map_or(nodes.len(), |parent| parent as usize)].push(position);
        }
        children.iter_mut().for_each(|list| list.sort_by_key(|&child| std::cmp::Reverse(nodes[child].inclusive_ns)));
        Self { nodes, children }
    }

    fn lines(&self, document: &Document, opens: impl Fn(&[RegionId]) -> bool) -> Vec<Line> {
        let (mut lines, mut path) = (Vec::new(), Vec::new());
        let mut pending: Vec<_> = self.children[self.nodes.len()].iter().rev().map(|&root| (root, 0)).collect();
        while let Some((node, depth)) = pending.pop() {
            let (region, children) = (self.nodes[node].region, &self.children[node]);
            path.truncate(depth);
            path.push(region);
            let is_open = (!children.is_empty()).then(|| opens(&path));
            if is_open == Some(true) {
                pending.extend(children.iter().rev().map(|&child| (child, depth + 1)));
            }
            // A hidden function stays where it leads to others.
            if !children.is_empty() || !document.palette.look(region).hidden {
                lines.push(Line { path: path.clone(), node, is_open });
            }
        }
        lines
    }

    fn table(&self, lines: Vec<Line>, name: impl Fn(&Line) -> String) -> Table<Line> {
        let row = |line: Line| {
            let node = &self.nodes[line.node];
            let [inclusive, exclusive] = [node.inclusive_ns, node.exclusive_ns].map(Cell::Nanos);
            let cells = vec![Cell::Text(name(&line)), inclusive, exclusive, Cell::Count(node.calls.into())];
            (line, cells)
        };
        Table::new(["Function", "Inclusive", "Exclusive", "Calls"], lines.into_iter().map(row))
    }
}

impl CallTree {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let mut focus = workspace.focus();
        let ignores_durations = std::mem::take(&mut focus.filter).durations.is_some();
        let copies = super::header(ui, Tab::CallTree, |ui| {
            ui.weak(if ignores_durations { "Calls of every duration" } else { "All rows summed" });
        });
        self.job.ask(ui, Pace::Chart, focus, |focus, worker| {
            Ok(Tree::new(focus.trace.call_tree(&focus.rows, focus.range, &worker.progress)?))
        });
        let document = workspace.document();
        let Some(tree) = super::answer_of(ui, &self.job, |focus| focus.trace == document.trace) else { return };
        let name = |region: &RegionId| document.trace.tables().region(*region).name.as_str();
        let full_path = |line: &Line| line.path.iter().map(name).collect::<Vec<_>>().join(" > ");
        let csv = copies.then(|| tree.table(tree.lines(document, |_| true), full_path).to_csv());
        let lines = tree.lines(document, |path| (path.len() < OPEN_LEVELS) != self.toggled.contains(path));
        if lines.is_empty() {
            return style::placeholder(ui, "No calls here");
        }

        let mut lead = |ui: &mut Ui, line: &Line| {
            ui.add_space(((line.path.len() - 1) as f32 * 10.0).min(ui.available_width() * 0.45));
            let (rect, response) = ui.allocate_exact_size(
                vec2(13.0, 18.0),
                if line.is_open.is_some() { Sense::CLICK } else { Sense::hover() },
            );
            let region = tree.nodes[line.node].region;
            if let Some(is_open) = line.is_open {
                style::triangle(ui.painter(), rect.center(), is_open, document.palette.theme.weak_text());
                style::name(&response, &format!("{} {}", if is_open { "Close" } else { "Open" }, name(&region)));
            }
            if response.clicked() {
                toggle(&mut self.toggled, line.path.clone());
            }
            style::swatch(ui, document.palette.look(region).colour);
        };
        let mut responses = Vec::new();
        let table = tree.table(lines, |line| name(&tree.nodes[line.node].region).into());
        table.show(ui, None, Lead::Widgets(&mut lead), |line, response| {
            responses.push((tree.nodes[line.node].region, response.clone()));
        });
        responses.iter().for_each(|(region, response)| super::region_actions(response, workspace, *region));
        csv.into_iter().for_each(|csv| workspace.copy_csv(ui, csv));
    }
}
