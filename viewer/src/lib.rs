//! The viewer, in a window or in a browser.

mod actions;
mod alignment;
mod bars;
mod canvas;
mod charts;
mod commands;
mod diagnoser;
mod dialogs;
mod dock;
mod document;
mod filters;
mod handover;
mod job;
mod launch;
mod notes;
mod opening;
mod pane;
mod panels;
mod saved;
mod screen;
mod search;
mod search_field;
mod selection;
mod stacking;
mod start_page;
mod status_bar;
mod steps;
mod style;
mod tab_bar;
mod table;
mod tabs;
mod timeline;
mod view;
pub mod web;
mod workspace;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};

use egui::{CentralPanel, Context, Ui};
use rankline_analysis::{Progress, TimeRange};
use rankline_picture::colour::Theme;
use rankline_picture::settings::{self, Settings};

use self::commands::Command;
use self::dialogs::Dialog;
use self::dock::Dock;
use self::handover::Handover;
pub use self::launch::{NoWindow, native_options, run};
use self::opening::{Opening, Placement, TraceChoice};
use self::saved::Saver;
use self::screen::Screen;
use self::search_field::SearchField;
use self::workspace::Workspace;

#[derive(Clone)]
pub struct Options {
    pub traces: Vec<PathBuf>,
    pub raw_times: bool,
    /// Where settings, views and bookmarks are kept; with `None` they are not.
    pub state_folder: Option<PathBuf>,
    /// The `rankline` command, which diagnoses a large trace; with `None` the window does.
    pub program: Option<PathBuf>,
    /// Gives the Rankline trace for a path, importing it if need be.
    pub resolve: fn(&Path, &Progress) -> Result<PathBuf, String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            traces: Vec::new(),
            raw_times: false,
            state_folder: None,
            program: None,
            resolve: |path, _| Ok(path.into()),
        }
    }
}

/// What the last frame showed, for tests and benchmarks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    pub range: TimeRange,
    /// The timeline shows a picture of this very view, if perhaps a coarse one.
    pub is_drawn: bool,
    /// Some query is still running.
    pub is_busy: bool,
}

pub struct Viewer {
    options: Options,
    workspace: Workspace,
    dock: Dock,
    /// One at a time, so that stacked traces keep their order.
    openings: VecDeque<Opening>,
    dialog: Option<Dialog>,
    saver: Saver,
    screen: Screen,
    search_field: SearchField,
    /// A field or a menu had the keys when the last frame ended. egui takes them away before Escape reaches us.
    keys_were_taken: bool,
    has_style: bool,
    title: String,
    status: Status,
}

impl Viewer {
    pub fn new(options: Options) -> Self {
        let folder = options.state_folder.as_deref();
        let opening = |path: &PathBuf| Opening::new(TraceChoice::Path(path.clone()), Placement::Below);
        Self {
            workspace: Workspace { settings: Settings::kept_in(folder), ..Workspace::default() },
            dock: Dock::new(folder.and_then(|folder| settings::load(&folder.join(saved::PANELS_FILE)))),
            openings: options.traces.iter().map(opening).collect(),
            options,
            dialog: None,
            saver: Saver::default(),
            screen: Screen::default(),
            search_field: SearchField::default(),
            keys_were_taken: false,
            has_style: false,
            title: String::new(),
            status: Status::default(),
        }
    }

    fn for_browser(options: Options) -> Self {
        let mut viewer = Self::new(options);
        viewer.workspace.handover = Some(Handover::default());
        viewer
    }

    fn save(&mut self) {
        if let Some(folder) = &self.options.state_folder {
            self.saver.save_now(folder);
        }
    }

    pub fn status(&self) -> Status {
        self.status
    }

    /// One frame.
    pub fn show(&mut self, ui: &mut Ui) {
        let context = &ui.ctx().clone();
        let is_dark = self.workspace.settings.colouring.theme == Theme::Dark;
        context.set_theme(if is_dark { egui::Theme::Dark } else { egui::Theme::Light });
        if !std::mem::replace(&mut self.has_style, true) {
            // Fonts take effect from the next pass.
            style::install(context);
            self.status.is_busy = true;
            return context.request_discard("fonts");
        }
        self.take_input(context);
        self.advance_openings(context);
        self.screen.follow(context, &mut self.workspace.settings);
        self.workspace.finish_aligning(context);
        self.workspace.refresh(context, self.options.program.as_deref());

        self.top_bar(ui);
        if !self.workspace.documents.is_empty() {
            self.banners(ui);
            self.status_bar(ui);
        }
        CentralPanel::no_frame().show(ui, |ui| match self.workspace.documents.is_empty() {
            true => self.start_page(ui),
            false => self.dock.show(ui, &mut self.workspace),
        });
        if let Some(chart) = self.workspace.wanted_picture.take() {
            self.dialog = Some(Dialog::save(&self.workspace, Some(chart)));
        }
        self.show_dialog(context);
        self.end_frame(context);
    }

    fn take_input(&mut self, context: &Context) {
        let is_action = |event: &egui::Event| {
            matches!(event, egui::Event::Key { pressed: true, .. } | egui::Event::PointerButton { pressed: true, .. })
        };
        if context.input(|input| input.events.iter().any(is_action)) {
            self.workspace.notice = None;
        }
        if self.dialog.is_none() {
            Command::pressed(context, self.keys_were_taken).into_iter().for_each(|command| self.run(context, command));
        }
    }

    fn advance_openings(&mut self, context: &Context) {
        while let Some(outcome) = self.openings.front_mut().and_then(|opening| opening.poll(context, &self.options)) {
            match (outcome, self.openings.pop_front()) {
                (Ok(opened), Some(opening)) => {
                    if self.workspace.add(opened, opening.placement) {
                        self.dock.start_afresh(self.workspace.document());
                    }
                }
                (outcome, _) => self.dialog = outcome.err().map(Dialog::Failure),
            }
        }
    }

    fn end_frame(&mut self, context: &Context) {
        let workspace = &mut self.workspace;
        // What the panels changed in this frame, the next must show.
        if workspace.documents.iter().any(|document| document.selector.is_unasked()) {
            context.request_repaint();
        }
        workspace.view.end_frame(workspace.documents.iter().map(|document| document.notes.scroll).collect());
        if let Some(folder) = &self.options.state_folder {
            self.saver.note(workspace, self.dock.layout());
            workspace.notice = self.saver.save_soon(context, folder).or(workspace.notice.take());
        }
        let names = workspace.documents.iter().map(|document| document.name.as_str());
        let title = names.chain(["Rankline"]).collect::<Vec<_>>().join(" - ");
        if title != self.title {
            context.send_viewport_cmd(egui::ViewportCommand::Title(title.clone()));
            self.title = title;
        }
        self.keys_were_taken = context.text_edit_focused() || context.any_popup_open();
        let range = workspace.view.range();
        let is_drawn = workspace
            .documents
            .iter()
            .map(|document| document.pane.shows(document.to_own(range)))
            .min()
            .unwrap_or(false);
        let is_busy = job::end_frame(context) || !self.openings.is_empty();
        self.status = Status { range, is_drawn, is_busy };
    }
}

impl eframe::App for Viewer {
    fn ui(&mut self, ui: &mut Ui, _frame: &mut eframe::Frame) {
        self.show(ui);
    }

    /// No panel paints a background of its own: without a GPU each layer over the window costs milliseconds.
    fn clear_color(&self, visuals: &egui::Visuals) -> [f32; 4] {
        visuals.window_fill.to_normalized_gamma_f32()
    }

    fn on_exit(&mut self, _gl: Option<&eframe::glow::Context>) {
        self.save();
    }
}
