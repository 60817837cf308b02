//! Samples by call path, as the profiles and the flame graph show them.

use egui::{Response, Ui};
use rankline_analysis::format::RegionId;
use rankline_analysis::{Frame, FunctionId, PathTally, Progress, Result, SampleProfile, Tables, query};
use rankline_picture::palette::Palette;
use rankline_picture::shared::Shared;

use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::{Focus, Workspace};

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Order {
    /// Each function, and under it its lines.
    #[default]
    Flat,
    TopDown,
    BottomUp,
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
    pub fn new(workspace: &Workspace, with_waiting: bool) -> Self {
        let focus = Focus { filter: Default::default(), ..workspace.focus() };
        Self { focus, palette: workspace.document().palette.clone(), with_waiting }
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

pub struct SampleTree {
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
    fn new(samples: &SampleProfile, tables: &Tables, order: Order) -> Self {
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
        Self { nodes, children, samples: samples.total.samples, time_ns: samples.total.time_ns }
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
        format!("Estimated from {}", rankline_picture::words::counted(self.samples, "sample"))
    }
}

#[derive(Default)]
pub struct SampleTreeJob(Job<(Selection, Order), SampleTree>);

impl SampleTreeJob {
    /// Asks for the tree in focus, and gives the last one if it has samples; see [`super::answer_of`].
    pub fn get(&mut self, ui: &mut Ui, workspace: &Workspace, order: Order) -> Option<&SampleTree> {
        let trace = &workspace.document().trace;
        if trace.tables().frames.is_empty() {
            style::placeholder(ui, "This trace has no samples.\nTake them with rankline record --sample");
            return None;
        }
        let question = (Selection::new(workspace, workspace.counts_waiting_samples), order);
        self.0.ask(ui, Pace::Chart, question, |(selection, order), worker| {
            Ok(SampleTree::new(&selection.samples(&worker.progress)?, selection.focus.trace.tables(), *order))
        });
        let tree = super::answer_of(ui, &self.0, |asked| asked.0.focus.trace == *trace && asked.1 == order)?;
        if tree.nodes.is_empty() {
            style::placeholder(ui, "No sample was taken here");
        }
        Some(tree).filter(|tree| !tree.nodes.is_empty())
    }
}

pub fn waiting_switch(ui: &mut Ui, workspace: &mut Workspace) {
    ui.toggle_value(&mut workspace.counts_waiting_samples, "With MPI")
        .on_hover_text("Also count the samples that were taken in MPI calls and while threads waited");
}

impl Workspace {
    /// Selects the first sample in focus that has the frame's function, and shows the frame's line if it is known.
    pub fn show_frame(&mut self, frame: Frame) {
        self.pick(Pick::Sample(frame.function, self.focus().range), Then::Reveal);
        let trace = self.document().trace.clone();
        match trace.tables().line_of(&frame) {
            Some(line) => self.show_source(line),
            None => self.wanted_tab = Some(Tab::Details),
        }
    }
}

/// The menu of a function that is `depth` frames from the outermost, if that is known.
pub fn frame_menu(response: &Response, workspace: &mut Workspace, frame: Frame, depth: Option<usize>) {
    response.context_menu(|ui| {
        if ui.button("Show a sample and its source").clicked() {
            workspace.show_frame(frame);
        }
        if let Some(depth) = depth.filter(|_| ui.button("Fill the timeline at this depth").clicked()) {
            (workspace.hides_samples, workspace.sample_depth) = (false, Some(depth as u32));
        }
    });
}
