//! Samples by call path, as the profiles and the flame graph show them.

use rankline_analysis::format::RegionId;
use rankline_analysis::{FunctionId, PathTally, Progress, Result, SampleProfile, Tables, query};

use super::focus::Focus;
use super::table::{Cell, Table};
use crate::palette::Palette;
use crate::shared::Shared;
use crate::words;

/// Top-down, a path with this share of the time is open at first.
const HOT_SHARE: f64 = 0.3;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// Each function, and under it its lines.
    #[default]
    Flat,
    TopDown,
    BottomUp,
}

impl Order {
    pub const ALL: [Self; 3] = [Self::Flat, Self::TopDown, Self::BottomUp];

    pub fn name(self) -> &'static str {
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

/// Which samples count.
#[derive(Clone, PartialEq)]
pub struct Selection {
    pub focus: Focus,
    /// It knows the hidden regions.
    palette: Shared<Palette>,
    with_waiting: bool,
}

impl Selection {
    pub fn new(focus: &Focus, palette: Shared<Palette>, with_waiting: bool) -> Self {
        Self { focus: focus.unfiltered(), palette, with_waiting }
    }

    pub fn shows(&self, region: RegionId) -> bool {
        !self.palette.look(region).hidden
    }

    pub fn samples(&self, progress: &Progress) -> Result<SampleProfile> {
        let Focus { trace, rows, range, .. } = &self.focus;
        let computing = trace.tables().computing_regions();
        let counts = |state: Option<RegionId>| {
            state.map_or(self.with_waiting, |state| {
                self.shows(state) && (self.with_waiting || computing.contains(state))
            })
        };
        query::sample_profile(trace, rows, *range, counts, progress)
    }
}

pub struct Line {
    pub node: usize,
    pub depth: usize,
    /// `None` for a leaf.
    pub is_open: Option<bool>,
}

pub struct SampleTree {
    order: Order,
    pub nodes: Vec<PathTally>,
    /// Each node's children, the most time first; the roots come last.
    pub children: Vec<Vec<usize>>,
    pub samples: u64,
    pub time_ns: u128,
}

fn functions_and_lines(samples: &SampleProfile, tables: &Tables) -> Vec<PathTally> {
    let mut lines = samples.lines(tables);
    lines.sort_by_key(|line| line.frame.function);
    let mut nodes = Vec::new();
    for function in samples.functions(tables) {
        let lines = &lines[lines.partition_point(|line| line.frame.function < function.function)..];
        let lines = &lines[..lines.partition_point(|line| line.frame.function == function.function)];
        let parent = Some(nodes.len() as u32);
        nodes.push(PathTally { parent: None, frame: lines[0].frame, own: function.own, total: function.total });
        let has_places = lines.len() > 1 || tables.line_of(&lines[0].frame).is_some();
        let lines = lines.iter().filter(|_| has_places);
        nodes.extend(lines.map(|line| PathTally { parent, frame: line.frame, own: line.own, total: line.total }));
    }
    nodes
}

impl SampleTree {
    pub fn new(selection: &Selection, order: Order, progress: &Progress) -> Result<Self> {
        let (samples, tables) = (&selection.samples(progress)?, selection.focus.trace.tables());
        let nodes = match order {
            Order::Flat => functions_and_lines(samples, tables),
            Order::TopDown => samples.top_down(tables),
            Order::BottomUp => samples.bottom_up(tables),
        };
        let mut children = vec![Vec::new(); nodes.len() + 1];
        for (position, node) in nodes.iter().enumerate() {
            children[node.parent.map_or(nodes.len(), |parent| parent as usize)].push(position);
        }
        if order != Order::Flat {
            children
                .iter_mut()
                .for_each(|list| list.sort_by_key(|&child| std::cmp::Reverse(nodes[child].total.time_ns)));
        }
        Ok(Self { order, nodes, children, samples: samples.total.samples, time_ns: samples.total.time_ns })
    }

    pub fn roots(&self) -> &[usize] {
        &self.children[self.nodes.len()]
    }

    /// The functions from a root to `node`. Paths outlast a zoom, and node numbers do not.
    pub fn path(&self, node: usize) -> Vec<FunctionId> {
        let nodes = std::iter::successors(Some(node), |&node| self.nodes[node].parent.map(|parent| parent as usize));
        let mut path: Vec<_> = nodes.map(|node| self.nodes[node].frame.function).collect();
        path.reverse();
        path
    }

    pub fn share(&self, time_ns: u128) -> f64 {
        time_ns as f64 / self.time_ns.max(1) as f64
    }

    pub fn caveat(&self) -> String {
        format!("Estimated from {}", words::counted(self.samples, "sample"))
    }

    pub fn is_open_at_first(&self, node: usize) -> bool {
        self.order == Order::TopDown && self.share(self.nodes[node].total.time_ns) >= HOT_SHARE
    }

    fn lines(&self, opens: impl Fn(usize) -> bool) -> Vec<Line> {
        let (mut lines, mut pending) = (Vec::new(), Vec::from_iter(self.roots().iter().rev().map(|&root| (root, 0))));
        while let Some((node, depth)) = pending.pop() {
            let is_open = (!self.children[node].is_empty()).then(|| opens(node));
            if is_open == Some(true) {
                pending.extend(self.children[node].iter().rev().map(|&child| (child, depth + 1)));
            }
            lines.push(Line { node, depth, is_open });
        }
        lines
    }

    fn table_of(&self, lines: Vec<Line>, name: impl Fn(&Line) -> String) -> Table<Line> {
        let row = |line: Line| {
            let node = &self.nodes[line.node];
            let (first, second) =
                if self.order == Order::Flat { (node.own, node.total) } else { (node.total, node.own) };
            let mut cells =
                vec![Cell::Text(name(&line)), Cell::Fraction(self.share(first.time_ns)), Cell::Nanos(first.time_ns)];
            cells.extend((self.order != Order::BottomUp).then_some(Cell::Nanos(second.time_ns)));
            cells.push(Cell::Count(first.samples.into()));
            (line, cells)
        };
        Table::new(self.order.titles().iter().copied(), lines.into_iter().map(row))
    }

    pub fn name(&self, tables: &Tables, line: &Line) -> String {
        match &self.nodes[line.node].frame {
            frame if self.order == Order::Flat && line.depth > 0 => words::frame_place(tables, frame),
            frame => words::short_function(&tables.function(frame.function).name),
        }
    }

    pub fn table(&self, tables: &Tables, opens: impl Fn(usize) -> bool) -> Table<Line> {
        self.table_of(self.lines(opens), |line| self.name(tables, line))
    }

    /// Every node under its whole path, with whole names.
    pub fn to_csv(&self, tables: &Tables) -> String {
        let full_path = |line: &Line| {
            let mut names: Vec<_> =
                self.path(line.node).into_iter().map(|id| tables.function(id).name.clone()).collect();
            if self.order == Order::Flat && line.depth > 0 {
                names[1] = words::frame_place(tables, &self.nodes[line.node].frame);
            }
            names.join(if self.order == Order::BottomUp { " < " } else { " > " })
        };
        self.table_of(self.lines(|_| true), full_path).to_csv()
    }
}
