//! The banners above the panels, and the status line below.

use egui::{Align, Button, Label, Layout, Margin, Panel, RichText, Ui};
use rankline_picture::axis::{self, TimeAxis};
use rankline_picture::charts::differences::letter;
use rankline_picture::words;

use super::Viewer;
use super::commands::Command::Reload;
use super::style::{self, bar_frame};
use super::tabs::Tab;

impl Viewer {
    /// Says that a trace has grown, or is not all there.
    pub(super) fn banners(&mut self, ui: &mut Ui) {
        let documents = &self.workspace.documents;
        let grown = documents.iter().find(|document| document.growth.is_seen()).map(|document| document.name.clone());
        let warned = documents.iter().position(|document| !document.warnings.is_empty() && !document.warnings_read);
        if grown.is_none() && warned.is_none() {
            return;
        }
        let theme = style::theme_of(ui);
        let frame =
            bar_frame(ui).fill(theme.background().mix(rankline_picture::colour::Rgb::hex(0xf3cd49), 0.2).into());
        Panel::top("banner").frame(frame).show(ui, |ui| {
            ui.horizontal(|ui| match (grown, warned) {
                (Some(name), _) => {
                    ui.label(format!("{name} has grown since it was opened."));
                    self.tool_button(ui, Button::new("Reload"), Reload);
                }
                (None, Some(position)) => drop(ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                    let document = &mut self.workspace.documents[position];
                    document.warnings_read = ui.button("Dismiss").clicked();
                    if ui
                        .button(format!("Show {}", words::counted(document.warnings.len() as u64, "warning")))
                        .clicked()
                    {
                        (self.workspace.active, self.workspace.wanted_tab) = (position, Some(Tab::About));
                    }
                    let text = words::one_line(&format!("{}: {}", document.name, document.warnings[0]));
                    ui.with_layout(Layout::left_to_right(Align::Center), |ui| ui.add(Label::new(text).truncate()));
                })),
                (None, None) => {}
            });
        });
    }

    pub(super) fn status_bar(&mut self, ui: &mut Ui) {
        let (workspace, document) = (&self.workspace, self.workspace.document());
        let whole = axis::whole(document.trace.duration());
        let range = document.to_own(workspace.view.range()).intersection(whole);
        let (start, length) =
            (TimeAxis { range, width: 1000.0 }.describe(range.start), words::duration(range.duration().0));
        let mut facts =
            Vec::from_iter((workspace.documents.len() > 1).then(|| format!("Run {}", letter(workspace.active))));
        facts.extend([
            words::counted(document.info.ranks.into(), "rank"),
            words::counted(document.info.events, "event"),
        ]);
        facts.push(match range {
            _ if range == whole => format!("all {}", words::duration(document.trace.duration().0)),
            _ if range.is_empty() => "out of view".into(),
            _ => format!("{length} from {start}"),
        });
        let hint = "Wheel: zoom   ·   Drag: pan   ·   Click: select   ·   Drag on the ruler: measure   ·   ?: all keys";
        let message = match &workspace.notice {
            _ if document.selector.is_searching() => RichText::new("Searching… (Escape stops it)"),
            Some(notice) => RichText::new(notice).color(ui.visuals().warn_fg_color),
            None => RichText::new(hint).weak(),
        };
        Panel::bottom("status").frame(bar_frame(ui).inner_margin(Margin::symmetric(8, 0))).show(ui, |ui| {
            ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                ui.set_height(22.0);
                ui.label(RichText::new(facts.join("   ·   ")).small());
                ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                    ui.add(Label::new(message.small()).truncate())
                });
            });
        });
    }
}
