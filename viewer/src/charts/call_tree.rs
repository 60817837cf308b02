//! The call tree.

use std::collections::BTreeSet;

use egui::Ui;
use rankline_analysis::format::RegionId;
use rankline_analysis::{CallNode, query};
use rankline_picture::filter::Filter;

use crate::document::{Document, toggle};
use crate::job::{Job, Pace};
use crate::style;
use crate::table::{Cell, Lead, Table};
use crate::tabs::Tab;
use crate::workspace::{Focus, Workspace};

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
        // A caller that the duration filter hides stays where it leads to others.
        for (position, node) in nodes.iter().enumerate().rev() {
            if node.calls > 0 || !children[position].is_empty() {
                children[node.parent.map_or(nodes.len(), |parent| parent as usize)].push(position);
            }
        }
        let order = |&child: &usize| (std::cmp::Reverse(nodes[child].inclusive_ns), child);
        children.iter_mut().for_each(|list| list.sort_by_key(order));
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
        let focus = Focus {
            filter: Filter { durations: workspace.filters.filter().durations, ..Filter::default() },
            ..workspace.focus()
        };
        let copies = super::header(ui, Tab::CallTree, |ui| {
            ui.weak(if focus.filter.durations.is_some() { "Calls that pass the filter" } else { "All rows summed" });
        });
        self.job.ask(ui, Pace::Chart, focus, |Focus { trace, rows, range, filter }, worker| {
            Ok(Tree::new(query::call_tree_of(trace, rows, *range, filter.durations.as_ref(), &worker.progress)?))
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
            let region = tree.nodes[line.node].region;
            if style::opener(ui, line.path.len() - 1, line.is_open, name(&region)) {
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
