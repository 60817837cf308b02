//! What all charts have in common.

use std::time::Duration;

use egui::{Align, Button, Layout, Rect, Response, RichText, Ui, UiBuilder, vec2};
use rankline_analysis::format::RegionId;
use rankline_picture::words;

use crate::filters::Counted;
use crate::job::Job;
use crate::notes::Measure;
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

const STALE_OPACITY: f32 = 0.45;

/// The buttons of a chart's top line that were clicked.
pub struct Asked {
    pub copies: bool,
    pub saves: bool,
}

fn small_button(title: &str) -> Button<'_> {
    Button::new(RichText::new(title).small())
}

/// Says whether it was clicked.
pub fn save_button(ui: &mut Ui, chart: Tab) -> bool {
    let button = ui.add(small_button("Save")).on_hover_text("Save as a PNG or SVG picture");
    button.accessible_name(format!("Save {} as a picture", chart.names().0)).clicked()
}

/// A chart's top line: its `options`, which wrap in a narrow panel, and the buttons that take it out of the window.
pub fn header(ui: &mut Ui, chart: Tab, options: impl FnOnce(&mut Ui)) -> Asked {
    let (rest, height) = (ui.available_rect_before_wrap(), ui.spacing().interact_size.y);
    let line = UiBuilder::new().id_salt("exports").max_rect(rest.with_max_y(rest.top() + height));
    let buttons = &mut ui.new_child(line.layout(Layout::right_to_left(Align::Center)));
    (buttons.spacing_mut().item_spacing.x, buttons.spacing_mut().button_padding.x) = (3.0, 5.0);
    let saves = !matches!(chart, Tab::Findings | Tab::Bookmarks) && save_button(buttons, chart);
    let copy = buttons.add(small_button("CSV")).on_hover_text("Copy the figures as CSV");
    let copies = copy.accessible_name(format!("Copy {} as CSV", chart.names().0)).clicked();
    let room = vec2((rest.width() - buttons.min_rect().width() - 4.0).max(0.0), height);
    ui.allocate_ui_with_layout(room, Layout::left_to_right(Align::Center).with_main_wrap(true), |ui| {
        (ui.spacing_mut().item_spacing.x, ui.spacing_mut().button_padding.x) = (3.0, 5.0);
        ui.set_row_height(height);
        options(ui);
    });
    Asked { copies, saves }
}

/// A remark among the options, cut to the rest of their line.
pub fn remark(ui: &mut Ui, text: impl Into<RichText>) {
    let room = ui.available_size_before_wrap();
    if room.x > 40.0 {
        ui.allocate_ui_with_layout(room, Layout::left_to_right(Align::Center), |ui| {
            ui.add_space(4.0);
            ui.add(egui::Label::new(text.into().weak()).truncate());
        });
    }
}

/// What a chart says when it has nothing to show, with the filters that it follows.
pub fn nothing(ui: &mut Ui, workspace: &mut Workspace, text: &str, counted: Counted) {
    style::placeholder(ui, text);
    let mut filters = workspace.filters.bearing_on(counted);
    let hidden = workspace.document().notes.arrangement.hidden.len() as u64;
    filters.extend((hidden > 0).then(|| words::counted(hidden, "hidden row")));
    if !filters.is_empty() {
        let link = RichText::new(format!("Filtered by {}", words::one_line(&filters.join("; "))));
        if ui.vertical_centered(|ui| ui.link(link)).inner.clicked() {
            workspace.wanted_tab = Some(Tab::Filters);
        }
    }
}

/// Says which part of a summary the chart covers, where that is not all that is in focus.
pub fn note_on_summary(ui: &mut Ui, workspace: &Workspace, chart: Tab) {
    let focus = workspace.focus();
    let Some(from) = focus.trace.events_from().filter(|&from| from > focus.range.start) else { return };
    let cuts_bins = focus.range.start.0 > 0 || focus.range.end < from;
    let note = match chart {
        Tab::CallTree | Tab::Durations | Tab::Computation | Tab::Counters | Tab::Flame => "only events count",
        Tab::Functions | Tab::Legend | Tab::Ranks | Tab::Differences if focus.filter.durations.is_some() => {
            "the filter hides all"
        }
        Tab::Matrix | Tab::Sizes => "no times, tags or communicators, and only whole bins count",
        Tab::Functions | Tab::Legend | Tab::Ranks | Tab::Differences | Tab::Samples | Tab::Source if cuts_bins => {
            "only whole bins count"
        }
        _ => return,
    };
    ui.label(RichText::new(format!("A summary before {from}: {note}")).small().weak());
}

impl Workspace {
    pub fn copy_csv(&mut self, ui: &Ui, csv: String) {
        if ui.opacity() <= STALE_OPACITY {
            return self.notice = Some("Not copied: these figures are out of date until the count ends".into());
        }
        ui.copy_text(csv);
        let name = format!("{}.csv", self.document().stem());
        self.handover.iter_mut().for_each(|handover| handover.table_name = Some(name.clone()));
        self.notice = Some("Copied as CSV".into());
    }
}

/// The job's last answer about the active trace. While that is out of date the rest of the panel is drawn faint, so
/// that old numbers are not taken for new ones.
pub fn answer_of<'a, K: Clone + PartialEq + Send + Sync + 'static, T: Send + 'static>(
    ui: &mut Ui,
    job: &'a Job<K, T>,
    is_about_active: impl Fn(&K) -> bool,
) -> Option<&'a T> {
    let answer = job.answered().filter(|(question, _)| is_about_active(question)).map(|(_, answer)| answer);
    let done = job.progress().and_then(|progress| progress.current()).map(|(_, done)| done);
    let waiting = done.map_or("Counting…".into(), |done| format!("Counting… {:.0}%", done * 100.0));
    if job.is_busy() {
        ui.request_repaint_after(Duration::from_millis(500));
    }
    if answer.is_none() {
        style::placeholder(ui, job.failure().unwrap_or(&waiting));
    } else if job.fresh().is_none() {
        if done.is_some() {
            let at = ui.max_rect().right_bottom();
            ui.painter().text(at, egui::Align2::RIGHT_BOTTOM, waiting, style::SMALL, ui.visuals().text_color());
        }
        ui.multiply_opacity(STALE_OPACITY);
    }
    answer
}

/// A click on a function, and its menu.
pub fn region_actions(response: &Response, workspace: &mut Workspace, region: RegionId) {
    if response.clicked() {
        workspace.show_region(region);
    }
    response.context_menu(|ui| {
        let name = workspace.document().trace.tables().region(region).name.clone();
        if !rankline_analysis::states::is_implied(region) {
            if ui.button("Go to its longest call").clicked() {
                workspace.search = name.clone();
                workspace.find_longest();
            }
            if ui.button("Show its call durations").clicked() {
                (workspace.search, workspace.wanted_tab) = (name.clone(), Some(Tab::Durations));
            }
        }
        if ui.button("Sort ranks by time in it").clicked() {
            workspace.sort_by(Measure::Region(name.clone()));
        }
        if ui.button("Hide it").clicked() {
            workspace.filters.hidden_regions.insert(name);
        }
    });
}

/// The rest of the panel, lined up with the timeline's axis if that lies above or below it.
pub fn along_the_axis(ui: &Ui, workspace: &Workspace) -> Rect {
    let rest = ui.available_rect_before_wrap();
    let span = workspace.axis_span.filter(|span| rest.left() + 40.0 < span.min && span.max <= rest.right());
    let rect = Rect::from_x_y_ranges(span.unwrap_or((rest.left() + 60.0..=rest.right()).into()), rest.y_range());
    egui::emath::GuiRounding::round_to_pixels(rect, ui.pixels_per_point())
}
