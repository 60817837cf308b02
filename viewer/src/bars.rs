//! The menus and tools above the panels.

use egui::{Align, Button, Checkbox, ComboBox, Layout, MenuBar, Panel, Ui};

use super::Viewer;
use super::commands::Command::{self, *};
use super::dock::Dock;
use super::notes::Measure;
use super::opening::{Opening, Placement, TraceChoice, display_name};
use super::style::bar_frame;
use super::tabs::Tab;
use super::workspace::ColourBy;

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
        self.menu_items(ui, &[NextStep, PreviousStep]);
        ui.separator();
        self.menu_items(ui, &[Samples, Outward, Inward]);
        ui.separator();
        self.menu_items(ui, &[Arrows, Waits, CriticalPath]);
        ui.menu_button("Colour the timeline by", |ui| {
            egui::ScrollArea::vertical().show(ui, |ui| self.colour_choices(ui))
        });
        ui.separator();
        self.menu_items(ui, &[Larger, Smaller, UsualScale, Command::Theme]);
        let colouring = &mut self.workspace.settings.colouring;
        ui.checkbox(&mut colouring.flat_groups, "One colour for each group");
        if ui.add_enabled(!colouring.chosen.is_empty(), Button::new("Restore the usual colours")).clicked() {
            colouring.chosen.clear();
        }
    }

    fn rows_menu(&mut self, ui: &mut Ui) {
        self.menu_items(ui, &[GoToRank, Taller, Shorter, Stack, Pin, Hide]);
        ui.separator();
        let notes = &mut self.workspace.document_mut().notes;
        for (title, ignores_hosts) in [("Order by host and rank", false), ("Order by rank alone", true)] {
            if ui.radio(notes.sort.is_none() && notes.arrangement.ignore_hosts == ignores_hosts, title).clicked() {
                (notes.sort, notes.arrangement.ignore_hosts) = (None, ignores_hosts);
            }
        }
        let sorted_by = notes.sort.as_ref().map(|sort| sort.measure.clone());
        for measure in [Measure::Mpi, Measure::Computation] {
            let title = format!("Sort by {} in view", measure.name());
            if ui.radio(sorted_by.as_ref() == Some(&measure), title).clicked() {
                self.workspace.sort_by(measure);
            }
        }
        ui.separator();
        let arrangement = &mut self.workspace.document_mut().notes.arrangement;
        if ui.checkbox(&mut arrangement.fold_threads, "One row for each rank").clicked() {
            arrangement.exceptions.clear();
        }
        ui.checkbox(&mut arrangement.shows_helpers, "Show threads that make no call");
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
        if ui.available_width() > 1000.0 {
            self.tool_button(ui, Button::new("Skip start-up"), SkipStartUp);
        }
        ui.separator();
        if self.search_field.show(ui, &mut self.workspace, (ui.available_width() - 640.0).clamp(80.0, 180.0)) {
            self.run(ui, if ui.input(|input| input.modifiers.shift) { Previous } else { Next });
        }
        // Each has a key or a place in a menu too, for a window that is too narrow.
        let has_room = |ui: &Ui, width: f32| ui.available_width() > width + 56.0;
        if has_room(ui, 125.0) {
            self.tool_button(ui, square("↑"), Previous);
            self.tool_button(ui, square("↓"), Next);
            self.tool_button(ui, Button::new("Longest"), Longest);
        }
        if has_room(ui, 175.0) {
            ui.separator();
            let title =
                rankline_picture::canvas::elide(&format!("Colour: {}", self.workspace.colour_by.name()), 13.0, 135.0);
            let list = ComboBox::from_id_salt("colour by").selected_text(title.unwrap_or_default()).height(400.0);
            list.show_ui(ui, |ui| self.colour_choices(ui)).response.accessible_name("Colour by");
        }
        let filters = self.workspace.filters.count();
        if has_room(ui, if filters > 0 { 90.0 } else { 56.0 }) {
            let title = if filters > 0 { format!("Filters: {filters} on") } else { "Filters".into() };
            self.tool_button(ui, Button::new(title).selected(filters > 0), Filters);
        }
        if has_room(ui, 86.0) {
            let mut shows_arrows = self.workspace.settings.overlays.arrows;
            self.tool_button(ui, Checkbox::new(&mut shows_arrows, "Messages"), Arrows);
        }
        if self.workspace.document().has_samples() && has_room(ui, 160.0) {
            self.sample_depths(ui);
        }
        if has_room(ui, 80.0) {
            self.tool_button(ui, Button::new("Bookmark"), Bookmark);
        }
    }

    fn colour_choices(&mut self, ui: &mut Ui) {
        let trace = self.workspace.document().trace.clone();
        let counters = trace.tables().counters.iter().map(|counter| ColourBy::Counter(counter.name.clone()));
        for option in [ColourBy::Function, ColourBy::Computation, ColourBy::Waiting].into_iter().chain(counters) {
            let title =
                if option == ColourBy::Computation { "length of the computation".into() } else { option.name() };
            ui.radio_value(&mut self.workspace.colour_by, option, title);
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
        let is_on = workspace.settings.overlays.samples;
        let mut chosen = (!is_on, workspace.sample_depth.filter(|_| is_on));
        let choice = ComboBox::from_id_salt("depth").selected_text(name(chosen)).show_ui(ui, |ui| {
            for option in [(true, None), (false, None)].into_iter().chain(depths) {
                if ui.selectable_value(&mut chosen, option, name(option)).clicked() {
                    (workspace.settings.overlays.samples, workspace.sample_depth) = (!option.0, option.1);
                }
            }
        });
        choice
            .response
            .accessible_name("Depth of the samples")
            .on_hover_text("Which function of each sampled stack fills the timeline");
    }
}
