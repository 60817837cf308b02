//! The flat, top-down and bottom-up profiles of the samples.

use std::collections::BTreeSet;

use egui::{Align, Layout, Ui};
use rankline_analysis::FunctionId;
use rankline_picture::charts::Chart;
use rankline_picture::charts::sample_tree::{Line, Order};

use super::parts::header;
use super::sample_tree::{SampleTreeJob, frame_menu, waiting_switch};
use crate::document::toggle;
use crate::style;
use crate::table::{Lead, ShowTable};
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Samples {
    job: SampleTreeJob,
    order: Order,
    /// The paths that the user has opened or closed.
    toggled: BTreeSet<(Order, Vec<FunctionId>)>,
}

impl Samples {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let asked = header(ui, Tab::Samples, |ui| {
            style::drop_down(ui, "Kind of profile", &mut self.order, &Order::ALL, Order::name);
            waiting_switch(ui, workspace);
            if ui.button("Flame graph").clicked() {
                workspace.wanted_tab = Some(Tab::Flame);
            }
        });
        let order = self.order;
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Samples { order, with_waiting: workspace.counts_waiting_samples });
        }
        let Some(tree) = self.job.get(ui, workspace, order) else { return };
        let (trace, palette) = (workspace.document().trace.clone(), workspace.document().palette.clone());
        if asked.copies {
            workspace.copy_csv(ui, tree.to_csv(trace.tables()));
        }
        let table = tree.table(trace.tables(), |node| {
            tree.is_open_at_first(node) != self.toggled.contains(&(order, tree.path(node)))
        });
        let mut lead = |ui: &mut Ui, line: &Line| {
            if style::opener(ui, line.depth, line.is_open, &tree.name(trace.tables(), line)) {
                toggle(&mut self.toggled, (order, tree.path(line.node)));
            }
            style::swatch(ui, palette.look(palette.state_of(tree.nodes[line.node].frame.function)).colour);
        };
        ui.with_layout(Layout::bottom_up(Align::Min), |ui| {
            let caveat = egui::RichText::new(format!("{}, in CPU time", tree.caveat())).small().weak();
            ui.add(egui::Label::new(caveat).truncate());
            ui.with_layout(Layout::top_down(Align::Min), |ui| {
                table.show(ui, None, Lead::Widgets(&mut lead), |line, response| {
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
