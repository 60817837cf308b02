//! The call tree.

use rankline_analysis::format::RegionId;
use rankline_analysis::{CallNode, Progress, Result, query};

use super::focus::Focus;
use super::table::{Cell, Table};
use crate::palette::Palette;

pub struct Tree {
    nodes: Vec<CallNode>,
    /// Each node's children, longest first; the roots come last.
    children: Vec<Vec<usize>>,
}

pub struct Line {
    /// From the outermost function to its own.
    pub path: Vec<RegionId>,
    node: usize,
    /// `None` for a leaf.
    pub is_open: Option<bool>,
}

impl Line {
    pub fn region(&self) -> RegionId {
        self.path[self.path.len() - 1]
    }
}

impl Tree {
    pub fn new(Focus { trace, rows, range, filter }: &Focus, progress: &Progress) -> Result<Self> {
        let nodes = query::call_tree_of(trace, rows, *range, filter.durations.as_ref(), progress)?;
        let mut children = vec![Vec::new(); nodes.len() + 1];
        // A caller that the duration filter hides stays where it leads to others.
        for (position, node) in nodes.iter().enumerate().rev() {
            if node.calls > 0 || !children[position].is_empty() {
                children[node.parent.map_or(nodes.len(), |parent| parent as usize)].push(position);
            }
        }
        let order = |&child: &usize| (std::cmp::Reverse(nodes[child].inclusive_ns), child);
        children.iter_mut().for_each(|list| list.sort_by_key(order));
        Ok(Self { nodes, children })
    }

    pub fn lines(&self, palette: &Palette, opens: impl Fn(&[RegionId]) -> bool) -> Vec<Line> {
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
            if !children.is_empty() || !palette.look(region).hidden {
                lines.push(Line { path: path.clone(), node, is_open });
            }
        }
        lines
    }

    pub fn table(&self, lines: Vec<Line>, name: impl Fn(&Line) -> String) -> Table<Line> {
        let row = |line: Line| {
            let node = &self.nodes[line.node];
            let [inclusive, exclusive] = [node.inclusive_ns, node.exclusive_ns].map(Cell::Nanos);
            let cells = vec![Cell::Text(name(&line)), inclusive, exclusive, Cell::Count(node.calls.into())];
            (line, cells)
        };
        Table::new(["Function", "Inclusive", "Exclusive", "Calls"], lines.into_iter().map(row))
    }
}
