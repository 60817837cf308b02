//! The questions that the window asks, one at a time.

mod browser;
mod go_to;
mod help;
mod save;

use egui::{Color32, Context, Id, Key, Modal, TextEdit, Ui};
use rankline_picture::charts::Chart;

use super::opening::{Opening, Placement, TraceChoice};
use super::workspace::Workspace;
use super::{Viewer, style};

pub enum Dialog {
    Help,
    Failure(String),
    GoTo(go_to::GoTo),
    Open(Box<browser::Browser>, Placement),
    Save(Box<save::Save>),
}

impl Dialog {
    pub fn time() -> Self {
        Self::GoTo(go_to::GoTo::time())
    }

    pub fn rank() -> Self {
        Self::GoTo(go_to::GoTo::rank())
    }

    pub fn open(workspace: &Workspace, placement: Placement) -> Self {
        let beside = workspace.documents.last().and_then(|document| document.path.parent());
        let beside = beside.filter(|folder| rankline_analysis::cache_folder().as_deref() != Some(folder));
        let folder = beside.map(Into::into).or_else(|| std::env::current_dir().ok()).unwrap_or("/".into());
        Self::Open(browser::Browser::new(folder).into(), placement)
    }

    /// Of a chart, or else of the timeline.
    pub fn save(workspace: &Workspace, chart: Option<Chart>) -> Self {
        Self::Save(save::Save::new(workspace, chart).into())
    }
}

fn heading(ui: &mut Ui, title: &str) {
    ui.label(style::bold(title).size(16.0));
    ui.add_space(6.0);
}

/// A field that holds the keyboard; says whether Enter was pressed.
fn main_field(ui: &mut Ui, text: &mut String, name: &str, hint: &str) -> bool {
    let field = ui.add(
        TextEdit::singleline(text).hint_text(hint).desired_width(f32::INFINITY).margin(egui::Margin::symmetric(6, 4)),
    );
    let is_entered = field.lost_focus() && ui.input(|input| input.key_pressed(Key::Enter));
    // Taken after the field is drawn, so that the key that opened the dialog is not typed into it.
    if ui.memory(|memory| memory.focused().is_none()) {
        field.request_focus();
    }
    field.accessible_name(name);
    is_entered
}

/// The row of buttons at the foot; says whether the first was clicked.
fn buttons(ui: &mut Ui, action: &str) -> bool {
    ui.add_space(8.0);
    let row = ui.horizontal(|ui| {
        let is_confirmed = ui.add(egui::Button::new(action).selected(true)).clicked();
        if ui.button("Cancel").clicked() {
            ui.close();
        }
        is_confirmed
    });
    row.inner
}

impl Viewer {
    pub(super) fn show_dialog(&mut self, context: &Context) {
        let modal = |name: &str| {
            let frame = egui::Frame::popup(&context.global_style()).inner_margin(16);
            Modal::new(Id::unique(name)).frame(frame).backdrop_color(Color32::from_black_alpha(60))
        };
        let Some(dialog) = &mut self.dialog else {
            if let Some(opening) = self.openings.front().filter(|_| !self.workspace.documents.is_empty())
                && modal("opening").show(context, |ui| opening.show_progress(ui)).inner
            {
                self.openings.clear();
            }
            return;
        };
        let name = match dialog {
            Dialog::Help => "help",
            Dialog::Failure(_) => "failure",
            Dialog::GoTo(_) => "go to",
            Dialog::Open(..) => "open",
            Dialog::Save(_) => "save",
        };
        let response = modal(name).show(context, |ui| match dialog {
            Dialog::Help => help::show(ui),
            Dialog::Failure(failure) => {
                ui.set_width(480.0);
                heading(ui, "The trace could not be opened");
                ui.add(egui::Label::new(&*failure).selectable(true));
                ui.add_space(8.0);
                if ui.button("Close").clicked() {
                    ui.close();
                }
            }
            Dialog::GoTo(go_to) => go_to.show(ui, &mut self.workspace),
            Dialog::Save(save) => save.show(ui, &mut self.workspace),
            Dialog::Open(browser, placement) => {
                heading(ui, if *placement == Placement::Alone { "Open a trace" } else { "Compare with another trace" });
                if let Some(path) = browser.show(ui) {
                    self.openings.push_back(Opening::new(TraceChoice::Path(path), placement.clone()));
                    ui.close();
                }
            }
        });
        if response.should_close() {
            self.dialog = None;
            context.request_repaint();
        }
    }
}
