//! What the window shows with no trace open.

use egui::{Align, Button, Label, Layout, Rect, RichText, Ui, UiBuilder, vec2};
use rankline_picture::palette::Group;

use super::commands::Command;
use super::opening::{Opening, Placement, TraceChoice, display_name};
use super::{Viewer, style};

const WIDTH: f32 = 560.0;

/// Four ranks that work unevenly and wait for the slowest, four times over.
fn emblem(ui: &mut Ui) {
    let (_, area) = ui.allocate_space(vec2(WIDTH, 64.0));
    for (rank, step) in (0..4u8).flat_map(|rank| (0..4u8).map(move |step| (rank, step))) {
        let corner = area.min + vec2(f32::from(step) * WIDTH / 4.0, f32::from(rank) * 14.0);
        let (whole, work) = (vec2(WIDTH / 4.0 - 3.0, 11.0), [0.55, 0.92, 0.7, 0.4][usize::from(rank + step) % 4]);
        ui.painter().rect_filled(Rect::from_min_size(corner, whole), 2.0, Group::MpiWait.colour());
        ui.painter().rect_filled(
            Rect::from_min_size(corner, whole * vec2(work, 1.0)),
            2.0,
            Group::Computation.colour(),
        );
    }
}

impl Viewer {
    pub(super) fn start_page(&mut self, ui: &mut Ui) {
        let page = ui.max_rect();
        if let Some(opening) = self.openings.front() {
            ui.add_space(page.height() * 0.38);
            if ui.vertical_centered(|ui| opening.show_progress(ui)).inner {
                self.openings.clear();
            }
            return;
        }
        let top = ((page.height() - 580.0) * 0.4).max(12.0);
        let column = Rect::from_min_size(page.center_top() + vec2(-WIDTH / 2.0, top), vec2(WIDTH, page.height() - top));
        ui.scope_builder(UiBuilder::new().max_rect(column).layout(Layout::top_down(Align::Min)), |ui| {
            emblem(ui);
            ui.label(RichText::new("Rankline").font(style::bold_font(34.0)));
            ui.label(RichText::new("See what every rank and thread of a parallel program did.").size(15.0).weak());
            ui.add_space(18.0);
            ui.horizontal(|ui| {
                let large = |title| Button::new(RichText::new(title).size(15.0)).min_size(vec2(0.0, 36.0));
                ui.spacing_mut().button_padding.x = 18.0;
                if ui.add(large("Open a trace…").selected(true)).clicked() {
                    self.run(ui, Command::Open);
                }
                if ui.add(large("Explore the sample")).on_hover_text("A halo exchange with uneven work").clicked() {
                    self.openings.push_back(Opening::new(TraceChoice::Sample, Placement::Alone));
                }
            });
            ui.add_space(22.0);
            ui.label(style::bold("Record your own"));
            ui.weak("The program needs no rebuild. OTF2 archives from Score-P and other tools open too.");
            let frame = egui::Frame::new().fill(ui.visuals().faint_bg_color).corner_radius(4).inner_margin(10);
            frame.show(ui, |ui| {
                ui.set_width(ui.available_width());
                let command = RichText::new("mpirun -n 4 rankline record -o run.rankline -- ./app").monospace();
                ui.add(Label::new(command).selectable(true));
            });
            ui.add_space(22.0);
            self.recent_traces(ui);
        });
    }

    fn recent_traces(&mut self, ui: &mut Ui) {
        if !self.workspace.settings.recent.is_empty() {
            ui.label(style::bold("Recent"));
        }
        for path in &self.workspace.settings.recent {
            ui.horizontal(|ui| {
                if ui.link(display_name(path)).clicked() {
                    self.openings.push_back(Opening::new(TraceChoice::Path(path.clone()), Placement::Alone));
                }
                ui.add(Label::new(RichText::new(path.parent().unwrap_or(path).to_string_lossy()).weak()).truncate());
            });
        }
    }
}
