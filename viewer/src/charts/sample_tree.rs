//! What the profiles of the samples and the flame graph share.

use egui::{Response, Ui};
use rankline_analysis::Frame;
use rankline_picture::charts::sample_tree::{Order, SampleTree, Selection};

use super::parts::{answer_of, nothing};
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct SampleTreeJob(Job<(Selection, Order), SampleTree>);

impl SampleTreeJob {
    /// Asks for the tree in focus, and gives the last one if it has samples; see [`answer_of`].
    pub fn get(&mut self, ui: &mut Ui, workspace: &mut Workspace, order: Order) -> Option<&SampleTree> {
        let (focus, document) = (workspace.focus(), workspace.document());
        if !document.has_samples() {
            style::placeholder(ui, "This trace has no samples.\nTake them with rankline record --sample");
            return None;
        }
        let question = (Selection::new(&focus, document.palette.clone(), workspace.counts_waiting_samples), order);
        self.0.ask(ui, Pace::Chart, question, |(selection, order), worker| {
            SampleTree::new(selection, *order, &worker.progress)
        });
        let tree = answer_of(ui, &self.0, |asked| asked.0.focus.trace == focus.trace && asked.1 == order)?;
        if tree.nodes.is_empty() {
            nothing(ui, workspace, "No sample was taken here", Counted::Samples);
        }
        Some(tree).filter(|tree| !tree.nodes.is_empty())
    }
}

pub fn waiting_switch(ui: &mut Ui, workspace: &mut Workspace) {
    ui.checkbox(&mut workspace.counts_waiting_samples, "With MPI")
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
            (workspace.settings.overlays.samples, workspace.sample_depth) = (true, Some(depth as u32));
        }
    });
}
