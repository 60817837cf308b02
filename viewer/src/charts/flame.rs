//! The flame graph: callers above their callees, each as wide as its share of the samples.

use egui::{Align2, Rect, ScrollArea, Sense, Stroke, StrokeKind, Ui, vec2};
use rankline_analysis::FunctionId;
use rankline_picture::words;

use super::sample_tree::{Order, SampleTree, SampleTreeJob, frame_menu, waiting_switch};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

const BAR_HEIGHT: f32 = 19.0;
const NARROWEST_BAR: f32 = 1.5;
const NARROWEST_NAMED_BAR: f32 = 24.0;

#[derive(Default)]
pub struct Flame {
    job: SampleTreeJob,
    /// The path that fills the width.
    zoomed: Vec<FunctionId>,
}

struct Bar {
    node: usize,
    depth: usize,
    left: f32,
    width: f32,
}

fn bars(tree: &SampleTree, zoomed: &[FunctionId], width: f32) -> Vec<Bar> {
    let (mut bars, mut callees, mut time_ns) = (Vec::new(), tree.roots(), tree.time_ns);
    for function in zoomed {
        let Some(&node) = callees.iter().find(|&&node| tree.nodes[node].frame.function == *function) else { break };
        bars.push(Bar { node, depth: bars.len(), left: 0.0, width });
        (callees, time_ns) = (&tree.children[node], tree.nodes[node].total.time_ns);
    }
    let mut pending = vec![(callees, bars.len(), 0.0)];
    while let Some((callees, depth, mut left)) = pending.pop() {
        for &node in callees {
            let width = width * (tree.nodes[node].total.time_ns as f64 / time_ns.max(1) as f64) as f32;
            if width >= NARROWEST_BAR {
                bars.push(Bar { node, depth, left, width });
                pending.push((&tree.children[node], depth + 1, left));
            }
            left += width;
        }
    }
    bars
}

impl Flame {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let copies = super::header(ui, Tab::Flame, |ui| {
            waiting_switch(ui, workspace);
            if ui.add_enabled(!self.zoomed.is_empty(), egui::Button::new("All paths")).clicked() {
                self.zoomed.clear();
            }
            ui.add_space(6.0);
            ui.weak("Estimated from samples. Click a function to widen it; right-click for its source");
        });
        let Some(tree) = self.job.get(ui, workspace, Order::TopDown) else { return };
        let (trace, palette) = (workspace.document().trace.clone(), workspace.document().palette.clone());
        if copies {
            workspace.copy_csv(ui, super::samples::to_csv(tree, Order::TopDown, trace.tables()));
        }
        ScrollArea::vertical().auto_shrink(false).show(ui, |ui| {
            let bars = bars(tree, &self.zoomed, ui.available_width());
            let levels = bars.iter().map(|bar| bar.depth + 1).max().unwrap_or(0);
            let (_, area) = ui.allocate_space(vec2(ui.available_width(), levels as f32 * BAR_HEIGHT));
            for Bar { node, depth, left, width } in bars {
                let corner = area.min + vec2(left, depth as f32 * BAR_HEIGHT);
                let rect = Rect::from_min_size(corner, vec2((width - 1.0).max(1.0), BAR_HEIGHT - 1.0));
                if !ui.is_rect_visible(rect) {
                    continue;
                }
                let (frame, total) = (tree.nodes[node].frame, tree.nodes[node].total);
                let name = &trace.tables().function(frame.function).name;
                let (colour, share) =
                    (palette.look(palette.state_of(frame.function)).colour, tree.share(total.time_ns));
                ui.painter().rect_filled(rect, 2.0, colour);
                let response = ui.interact(rect, ui.scope_id().with(node), Sense::CLICK);
                if width >= NARROWEST_NAMED_BAR {
                    let (text, at) = (words::short_function(name), rect.left_center() + vec2(4.0, 0.0));
                    style::name(&response, &format!("{text}: {}", words::percent(share)));
                    style::fitted_text(
                        ui.painter(),
                        at,
                        Align2::LEFT_CENTER,
                        &text,
                        (style::SMALL, colour.ink()),
                        width - 8.0,
                    );
                }
                if response.hovered() {
                    ui.painter().rect_stroke(
                        rect,
                        2.0,
                        Stroke::new(1.5, style::theme_of(ui).text()),
                        StrokeKind::Inside,
                    );
                }
                style::readout(&response, |ui| {
                    ui.label(style::bold(words::one_line(name)));
                    let [all, own] = [total, tree.nodes[node].own].map(|tally| words::duration(tally.time_ns));
                    ui.label(format!("{}: {all} with its callees, {own} itself", words::percent(share)));
                    let place = words::one_line(&words::frame_place(trace.tables(), &frame));
                    ui.weak(format!("{place}, {}", words::counted(total.samples, "sample")));
                });
                if response.clicked() {
                    self.zoomed = tree.path(node);
                    ui.request_repaint();
                }
                frame_menu(&response, workspace, frame, Some(depth));
            }
        });
    }
}
