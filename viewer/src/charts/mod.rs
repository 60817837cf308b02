//! The charts. Each follows the view, or the marked range, and the filters; a click in one leads to the timeline.

mod call_tree;
mod clusters;
mod counter_lines;
mod counters;
mod differences;
mod findings;
mod flame;
mod functions;
mod histogram;
mod legend;
mod listing;
mod matrix;
mod profile;
mod ranks;
mod sample_tree;
mod samples;
mod source;
mod summary;

use std::time::Duration;

use egui::{Align, Button, Layout, Rect, Response, RichText, Ui};
use rankline_analysis::format::RegionId;

use super::job::Job;
use super::notes::Measure;
use super::style;
use super::tabs::Tab;
use super::workspace::Workspace;

const STALE_OPACITY: f32 = 0.45;

#[derive(Default)]
pub struct Charts {
    pub summary: summary::Summary,
    pub counters: counters::Counters,
    pub differences: differences::Differences,
    pub findings: findings::Findings,
    pub functions: functions::Functions,
    pub legend: legend::Legend,
    pub call_tree: call_tree::CallTree,
    pub samples: samples::Samples,
    pub flame: flame::Flame,
    pub source: source::SourcePanel,
    pub ranks: ranks::Ranks,
    pub matrix: matrix::MatrixChart,
    pub sizes: histogram::HistogramChart,
    pub durations: histogram::HistogramChart,
}

/// A chart's top line: its `options`, and a button for CSV. Says whether that was clicked.
pub fn header(ui: &mut Ui, chart: Tab, options: impl FnOnce(&mut Ui)) -> bool {
    let line = ui.horizontal(|ui| {
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            let button = Button::new(RichText::new("Copy CSV").small().weak()).frame_when_inactive(false);
            let copy = ui.add(button).accessible_name(format!("Copy {} as CSV", chart.names().0));
            ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
                (ui.spacing_mut().item_spacing.x, ui.spacing_mut().button_padding.x) = (2.0, 5.0);
                ui.shrink_clip_rect(ui.max_rect().expand(2.0));
                options(ui);
            });
            copy.clicked()
        })
    });
    line.inner.inner
}

/// Says which part of a summary the chart covers, where that is not all that is in focus.
pub fn note_on_summary(ui: &mut Ui, workspace: &Workspace, chart: Tab) {
    let focus = workspace.focus();
    let Some(from) = focus.trace.events_from().filter(|&from| from > focus.range.start) else { return };
    let cuts_bins = focus.range.start.0 > 0 || focus.range.end < from;
    let note = match chart {
        Tab::CallTree | Tab::Durations | Tab::Counters | Tab::Flame => "only events count",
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
        self.notice = Some("Copied as CSV".into());
    }
}

/// The job's last answer about the active trace. While that is out of date the rest of the panel is drawn faint, so
/// that old numbers are not taken for new ones.
fn answer_of<'a, K: Clone + PartialEq + Send + Sync + 'static, T: Send + 'static>(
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
fn region_actions(response: &Response, workspace: &mut Workspace, region: RegionId) {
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
fn along_the_axis(ui: &Ui, workspace: &Workspace) -> Rect {
    let rest = ui.available_rect_before_wrap();
    let span = workspace.axis_span.filter(|span| rest.left() + 40.0 < span.min && span.max <= rest.right());
    let rect = Rect::from_x_y_ranges(span.unwrap_or((rest.left() + 60.0..=rest.right()).into()), rest.y_range());
    egui::emath::GuiRounding::round_to_pixels(rect, ui.pixels_per_point())
}
