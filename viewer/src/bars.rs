//! The menus and tools above the panels, and the status line below.

use egui::{Align, Button, Frame, Id, Key, Label, Layout, Margin, MenuBar, Panel, RichText, TextEdit, Ui};
use rankline_picture::axis::TimeAxis;
use rankline_picture::words;

use super::Viewer;
use super::commands::Command::{self, *};
use super::dock::Dock;
use super::notes::Measure;
use super::opening::{Opening, Placement, TraceChoice, display_name};
use super::tabs::Tab;
use crate::style;

fn bar_frame(ui: &Ui) -> Frame {
    Frame::new().fill(ui.visuals().panel_fill).inner_margin(Margin::symmetric(8, 4))
}

impl Viewer {
    pub(super) fn top_bar(&mut self, ui: &mut Ui) {
        Panel::top("tools").frame(bar_frame(ui)).show(ui, |ui| {
            let style = ui.style().clone();
            MenuBar::new().ui(ui, |ui| {
                ui.spacing_mut().button_padding.x = 6.0;
                ui.menu_button("File", |ui| self.file_menu(ui));
                if !self.workspace.documents.is_empty() {
                    ui.menu_button("View", |ui| self.view_menu(ui));
                    ui.menu_button("Rows", |ui| self.rows_menu(ui));
                    ui.menu_button("Charts", |ui| self.charts_menu(ui));
                }
                ui.set_style(style);
                if !self.workspace.documents.is_empty() {
                    self.tools(ui);
                }
                ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
                    self.tool_button(ui, Button::new("Help"), Help);
                });
            });
        });
    }

    fn file_menu(&mut self, ui: &mut Ui) {
        self.menu_items(ui, &[Open, Compare]);
        ui.menu_button("Recent", |ui| {
            for path in &self.workspace.settings.recent {
                if ui.button(display_name(path)).on_hover_text(path.to_string_lossy()).clicked() {
                    self.openings.push_back(Opening::new(TraceChoice::Path(path.clone()), Placement::Alone));
                }
            }
            if ui.button("The built-in sample").clicked() {
                self.openings.push_back(Opening::new(TraceChoice::Sample, Placement::Alone));
            }
        });
        ui.separator();
        self.menu_items(ui, &[Reload, SavePicture]);
        ui.separator();
        self.menu_items(ui, &[Close, Quit]);
    }

    fn view_menu(&mut self, ui: &mut Ui) {
        self.menu_items(ui, &[ZoomIn, ZoomOut, ZoomToSelection, Fit, SkipStartUp, Back, Forward, GoToTime]);
        ui.separator();
        self.menu_items(ui, &[Samples, Outward, Inward]);
        ui.separator();
        self.menu_items(ui, &[Arrows, Waits, CriticalPath, Command::Theme]);
        let colouring = &mut self.workspace.settings.colouring;
        ui.toggle_value(&mut colouring.flat_groups, "One colour for each group");
        if ui.add_enabled(!colouring.chosen.is_empty(), Button::new("Restore the usual colours")).clicked() {
            colouring.chosen.clear();
        }
    }

    fn rows_menu(&mut self, ui: &mut Ui) {
        self.menu_items(ui, &[GoToRank, Taller, Shorter, Stack, Pin, Hide]);
        ui.separator();
        let notes = &mut self.workspace.document_mut().notes;
        for (title, ignores_hosts) in [("Order by host and rank", false), ("Order by rank alone", true)] {
            if ui
                .selectable_label(notes.sort.is_none() && notes.arrangement.ignore_hosts == ignores_hosts, title)
                .clicked()
            {
                (notes.sort, notes.arrangement.ignore_hosts) = (None, ignores_hosts);
            }
        }
        let sorted_by = notes.sort.as_ref().map(|sort| sort.measure.clone());
        for measure in [Measure::Mpi, Measure::Computation] {
            let title = format!("Sort by {} in view", measure.name());
            if ui.selectable_label(sorted_by.as_ref() == Some(&measure), title).clicked() {
                self.workspace.sort_by(measure);
            }
        }
        ui.separator();
        let arrangement = &mut self.workspace.document_mut().notes.arrangement;
        if ui.toggle_value(&mut arrangement.fold_threads, "One row for each rank").clicked() {
            arrangement.exceptions.clear();
        }
        if ui.add_enabled(!arrangement.hidden.is_empty(), Button::new("Show hidden rows")).clicked() {
            arrangement.hidden.clear();
        }
        if ui.button("Reset the rows").clicked() {
            let notes = &mut self.workspace.document_mut().notes;
            (notes.arrangement, notes.scroll, notes.sort) = Default::default();
        }
    }

    fn charts_menu(&mut self, ui: &mut Ui) {
        for group in Tab::GROUPS {
            for &tab in group {
                if ui.button(tab.names().1).clicked() {
                    self.workspace.wanted_tab = Some(tab);
                }
            }
            ui.separator();
        }
        if ui.button("Reset the panels").clicked() {
            self.dock = Dock::new(None);
        }
    }

    fn tools(&mut self, ui: &mut Ui) {
        ui.spacing_mut().item_spacing.x = 4.0;
        let square = |sign| Button::new(sign).min_size([26.0, 22.0].into());
        ui.separator();
        for (sign, command) in [("←", Back), ("→", Forward), ("−", ZoomOut), ("+", ZoomIn)] {
            self.tool_button(ui, square(sign), command);
        }
        self.tool_button(ui, Button::new("Whole run"), Fit);
        if ui.available_width() > 640.0 {
            self.tool_button(ui, Button::new("Skip start-up"), SkipStartUp);
        }
        ui.separator();
        let field = TextEdit::singleline(&mut self.workspace.search)
            .id(Id::unique("search"))
            .margin(egui::Margin::symmetric(6, 2));
        let field = ui
            .add(field.hint_text("Search functions").desired_width((ui.available_width() - 460.0).clamp(80.0, 220.0)));
        if std::mem::take(&mut self.wants_search) {
            field.request_focus();
        }
        if field.accessible_name("Search").lost_focus() && ui.input(|input| input.key_pressed(Key::Enter)) {
            self.run(ui, if ui.input(|input| input.modifiers.shift) { Previous } else { Next });
        }
        self.tool_button(ui, square("↑"), Previous);
        self.tool_button(ui, square("↓"), Next);
        self.tool_button(ui, Button::new("Longest"), Longest);
        if ui.available_width() < 300.0 {
            return;
        }
        ui.separator();
        let filters = self.workspace.filters.count();
        let title = if filters > 0 { format!("Filters: {filters} on") } else { "Filters".into() };
        self.tool_button(ui, Button::new(title).selected(filters > 0), Filters);
        self.tool_button(ui, Button::new("Messages").selected(!self.workspace.hides_arrows), Arrows);
        self.tool_button(ui, Button::new("Bookmark"), Bookmark);
        if self.workspace.document().has_samples() && ui.available_width() > 210.0 {
            self.sample_depths(ui);
        }
    }

    fn sample_depths(&mut self, ui: &mut Ui) {
        let workspace = &mut self.workspace;
        let name = |(is_hidden, depth): (bool, Option<u32>)| match depth {
            _ if is_hidden => "Samples: off".into(),
            None => "Samples: innermost".into(),
            Some(depth) => format!("Samples: depth {}", depth + 1),
        };
        let depths = (0..workspace.deepest_sample()).map(|depth| (false, Some(depth)));
        let mut chosen = (workspace.hides_samples, workspace.sample_depth.filter(|_| !workspace.hides_samples));
        let choice = egui::ComboBox::from_id_salt("depth").selected_text(name(chosen)).show_ui(ui, |ui| {
            for option in [(true, None), (false, None)].into_iter().chain(depths) {
                if ui.selectable_value(&mut chosen, option, name(option)).clicked() {
                    (workspace.hides_samples, workspace.sample_depth) = option;
                }
            }
        });
        choice
            .response
            .accessible_name("Depth of the samples")
            .on_hover_text("Which function of each sampled stack fills the timeline");
    }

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
        let axis = TimeAxis { range: workspace.view.range(), width: 1000.0 };
        let start = axis.describe(axis.range.start);
        let mut facts =
            vec![words::counted(document.info.ranks.into(), "rank"), words::counted(document.info.events, "event")];
        let length = words::duration(axis.range.duration().0);
        facts.push(if axis.range == workspace.view.limits() {
            format!("all {length}")
        } else {
            format!("{length} from {start}")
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
