//! How long each rank computes between two calls.

use egui::{Sense, Ui};
use rankline_picture::charts::computation::Computation;
use rankline_picture::charts::histogram::Unit;
use rankline_picture::charts::{Chart, Focus};
use rankline_picture::words;

use super::parts::{answer_of, header, nothing, remark};
use crate::canvas::{OnScreen, area_of};
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct Lengths {
    job: Job<Focus, Computation>,
    /// The colours stand for counts in place of time.
    counts: bool,
}

impl Lengths {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let asked = header(ui, Tab::Computation, |ui| {
            style::choice(ui, &mut self.counts, &[(false, "Time"), (true, "Count")]);
            remark(ui, "by length between calls");
        });
        if asked.saves {
            workspace.wanted_picture = Some(Chart::Computation { weighs: !self.counts });
        }
        let focus = workspace.focus().unfiltered();
        self.job.ask(ui, Pace::Chart, focus.clone(), |focus, worker| Computation::new(focus, &worker.progress));
        let Some(lengths) = answer_of(ui, &self.job, |asked| asked.trace == focus.trace) else { return };
        if asked.copies {
            workspace.copy_csv(ui, lengths.table().to_csv());
        }
        if lengths.is_empty() {
            return nothing(ui, workspace, "No computation begins here", Counted::Rows);
        }
        let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::CLICK);
        style::name(&response, "Lengths of the computation");
        lengths.draw(&mut OnScreen(ui.painter()), area_of(rect), !self.counts, style::theme_of(ui));
        let Some((line, bucket)) =
            response.hover_pos().and_then(|pointer| lengths.cell_at(area_of(rect), pointer.into()))
        else {
            return;
        };
        style::readout(&response, |ui| {
            let share = bucket.sum as f64 / line.buckets.iter().map(|bucket| bucket.sum).sum::<u128>().max(1) as f64;
            let hosts = words::hosts(&focus.trace, &focus.trace.rows_of(Some(&line.ranks)));
            ui.label(style::bold(Unit::Nanos.span(bucket)));
            ui.label(format!("{} on {}, {hosts}", words::counted(bucket.count, "time"), line.ranks.describe()));
            ui.label(format!(
                "{} in all, {} of the computation there",
                words::duration(bucket.sum),
                words::percent(share)
            ));
            ui.weak("Click to see one");
        });
        if response.clicked() {
            let (row, burst) = bucket.example;
            workspace.pick(Pick::At { row, time: burst.start, depth: None }, Then::Reveal);
        }
    }
}
