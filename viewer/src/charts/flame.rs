//! The flame graph: callers above their callees, each as wide as its share of the samples.

use egui::{ScrollArea, Sense, Stroke, StrokeKind, Ui, vec2};
use rankline_analysis::FunctionId;
use rankline_picture::charts::Chart;
use rankline_picture::charts::flame::{BAR_HEIGHT, NARROWEST_NAMED_BAR, bars};
use rankline_picture::charts::sample_tree::Order;
use rankline_picture::words;

use super::parts::{header, remark};
use super::sample_tree::{SampleTreeJob, frame_menu, waiting_switch};
use crate::canvas::{OnScreen, area_of, rect_of};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Flame {
    job: SampleTreeJob,
    /// The path that fills the width.
    zoomed: Vec<FunctionId>,
}

impl Flame {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let asked = header(ui, Tab::Flame, |ui| {
            waiting_switch(ui, workspace);
            if ui.add_enabled(!self.zoomed.is_empty(), egui::Button::new("All paths")).clicked() {
                self.zoomed.clear();
            }
            remark(ui, "Estimated from samples. Click a function to widen it; right-click for its source");
        });
        if asked.saves {
            workspace.wanted_picture =
                Some(Chart::Flame { zoomed: self.zoomed.clone(), with_waiting: workspace.counts_waiting_samples });
        }
        let Some(tree) = self.job.get(ui, workspace, Order::TopDown) else { return };
        let (trace, palette) = (workspace.document().trace.clone(), workspace.document().palette.clone());
        if asked.copies {
            workspace.copy_csv(ui, tree.to_csv(trace.tables()));
        }
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            let bars = bars(tree, &self.zoomed, ui.available_width());
            let levels = bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(0);
            let graph = area_of(ui.allocate_space(vec2(ui.available_width(), levels as f32 * BAR_HEIGHT)).1);
            for bar in bars {
                let (rect, node) = (rect_of(bar.area(graph)), &tree.nodes[bar.node]);
                if !ui.is_rect_visible(rect) {
                    continue;
                }
                bar.draw(&mut OnScreen(ui.painter()), graph, tree, trace.tables(), &palette);
                let (name, share) = (
                    &trace.tables().function(node.frame.function).name,
                    words::percent(tree.share(node.total.time_ns)),
                );
                let response = ui.interact(rect, ui.scope_id().with(bar.node), Sense::CLICK);
                if rect.width() >= NARROWEST_NAMED_BAR {
                    style::name(&response, &format!("{}: {share}", words::short_function(name)));
                }
                if response.hovered() {
                    ui.painter().rect_stroke(
                        rect,
                        0.0,
                        Stroke::new(1.5, style::theme_of(ui).text()),
                        StrokeKind::Inside,
                    );
                }
                style::readout(&response, |ui| {
                    ui.label(style::bold(words::one_line(name)));
                    let [all, own] = [node.total, node.own].map(|tally| words::duration(tally.time_ns));
                    ui.label(format!("{share}: {all} with its callees, {own} itself"));
                    let place = words::one_line(&words::frame_place(trace.tables(), &node.frame));
                    ui.weak(format!("{place}, {}", words::counted(node.total.samples, "sample")));
                });
                if response.clicked() {
                    self.zoomed = tree.path(bar.node);
                    ui.request_repaint();
                }
                frame_menu(&response, workspace, node.frame, Some(bar.depth));
            }
        });
    }
}
