//! The communication matrix: senders down, receivers across.

use egui::{Response, Sense, Stroke, StrokeKind, Ui};
use rankline_analysis::{RankList, RowSet};
use rankline_picture::charts::matrix::{Matrix, Measure, Options};
use rankline_picture::charts::{Chart, Focus};
use rankline_picture::words;

use super::parts::{answer_of, header, nothing};
use crate::canvas::{OnScreen, area_of, rect_of};
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::timeline::wheel;
use crate::workspace::Workspace;

const ZOOM_STEP: f64 = 1.5;

#[derive(Default)]
pub struct MatrixChart {
    job: Job<(Focus, Options), Matrix>,
    measure: Measure,
    options: Options,
}

impl MatrixChart {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let (focus, theme) = (workspace.focus(), style::theme_of(ui));
        let asked = header(ui, Tab::Matrix, |ui| {
            style::drop_down(ui, "Measure of the matrix", &mut self.measure, &Measure::ALL, Measure::name);
            if ui.checkbox(&mut self.options.by_host, "By host").changed()
                || self.options.window.is_some() && ui.button("Show all").clicked()
            {
                self.options.window = None;
            }
        });
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Matrix(self.measure, self.options));
        }
        self.job.ask(ui, Pace::Chart, (focus.clone(), self.options), |(focus, options), worker| {
            Matrix::new(focus, *options, &worker.progress)
        });
        let is_alike =
            |(asked, options): &(Focus, Options)| asked.trace == focus.trace && options.by_host == self.options.by_host;
        let Some(matrix) = answer_of(ui, &self.job, is_alike) else { return };
        if asked.copies {
            workspace.copy_csv(ui, matrix.table(&focus).to_csv());
        }
        // An empty part is still drawn, for the wheel to lead out of.
        if matrix.is_empty() && (self.options.window.is_none() || matrix.window.side == 0) {
            return nothing(ui, workspace, "No messages are sent here", Counted::Messages);
        }
        let area = area_of(ui.available_rect_before_wrap());
        matrix.draw(&mut OnScreen(ui.painter()), area, self.measure, theme);
        let grid = matrix.grid(area);
        let response = ui.interact(rect_of(grid), ui.scope_id().with("matrix"), Sense::CLICK | Sense::DRAG);
        style::name(&response, if matrix.by_host { "Messages between hosts" } else { "Messages between ranks" });
        navigate(ui, &response, matrix, &mut self.options);

        let Some(pointer) = response.hover_pos().or(response.interact_pointer_pos()) else { return };
        let at = matrix.cell_at(grid, pointer.into());
        let ([senders, receivers], cell) = (matrix.rows_of(at), matrix.cell(at));
        let ranks = |rows: &RowSet| rows.iter().map(|row| focus.trace.row(row).rank).collect::<RankList>();
        ui.painter().rect_stroke(
            rect_of(matrix.area_of(grid, at)),
            0.0,
            Stroke::new(1.5, theme.text()),
            StrokeKind::Outside,
        );
        style::readout(&response, |ui| {
            for (word, rows) in [("From", &senders), ("To", &receivers)] {
                ui.label(style::bold(format!(
                    "{word} {} on {}",
                    ranks(rows).describe(),
                    words::hosts(&focus.trace, rows)
                )));
            }
            let (messages, share) = (words::counted(cell.count, "message"), words::percent(matrix.share(cell)));
            ui.label(format!("{messages}, {} ({share} of the bytes shown)", words::bytes(cell.bytes)));
            // A one-sided transfer has no receive to time it by.
            if let Some(rate) = cell.bytes_per_second() {
                ui.label(format!("{} from send to receive, {}/s", words::duration(cell.time_ns), words::bytes(rate)));
            }
            ui.weak("Click to find one; right-click to show only these ranks.\nThe wheel zooms, and a drag pans.");
        });
        if response.clicked() && cell.count > 0 {
            workspace.pick(Pick::Between { senders, receivers, range: focus.range }, Then::Reveal);
        } else if response.secondary_clicked() {
            workspace.filters.ranks = ranks(&senders.iter().chain(receivers.iter()).collect()).to_string();
            self.options.window = None;
        }
    }
}

fn navigate(ui: &Ui, response: &Response, matrix: &Matrix, options: &mut Options) {
    let (grid, before) = (response.rect, *options);
    let parts = |offset: egui::Vec2| [offset.y, offset.x].map(|along| f64::from(along / grid.width()));
    for (notches, _) in wheel(ui, response).into_iter().filter(|(notches, _)| notches.y != 0.0) {
        let anchor = parts(response.hover_pos().unwrap_or(grid.center()) - grid.min);
        if options.window.is_some() || notches.y > 0.0 {
            options.window =
                matrix.zoomed(options.window.unwrap_or(matrix.window), ZOOM_STEP.powf(notches.y.into()), anchor);
        }
    }
    if let Some((moved, window)) = response.total_drag_delta().filter(|_| response.dragged()).zip(options.window) {
        if response.drag_started() {
            ui.data_mut(|data| data.insert_temp(response.id, window));
        }
        options.window =
            Some(matrix.panned(ui.data(|data| data.get_temp(response.id)).unwrap_or(window), parts(-moved)));
    }
    if *options != before {
        ui.request_repaint();
    }
}
