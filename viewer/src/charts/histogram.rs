//! Histograms of message sizes and call durations.

use egui::{Sense, Ui};
use rankline_analysis::Bucket;
use rankline_analysis::format::RegionId;
use rankline_picture::charts::histogram::Histogram;
use rankline_picture::charts::{Chart, Focus};
use rankline_picture::palette::Palette;
use rankline_picture::shared::Shared;
use rankline_picture::words;

use super::parts::{answer_of, header, nothing};
use crate::canvas::{OnScreen, area_of};
use crate::filters::Counted;
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::tabs::Tab;
use crate::workspace::Workspace;

#[derive(Default)]
pub struct HistogramChart {
    job: Job<(Focus, Shared<Palette>, Vec<RegionId>), Histogram>,
    /// Bars show the sum of their values in place of their count.
    weighs: bool,
}

impl HistogramChart {
    pub fn show_sizes(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let question = (workspace.focus(), workspace.document().palette.clone(), Vec::new());
        self.job.ask(ui, Pace::Chart, question, |(focus, ..), worker| Histogram::of_sizes(focus, &worker.progress));
        if let Some(Bucket { example: (row, range), values, .. }) =
            self.show(ui, workspace, Chart::Sizes { weighs: self.weighs })
        {
            workspace.pick(Pick::Sized { row, range, bytes: values }, Then::Reveal);
        }
    }

    pub fn show_durations(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let mut regions = workspace.searched_regions();
        // Samples have no durations.
        regions.retain(|region| (region.0 as usize) < workspace.document().trace.tables().regions.len());
        let question = (workspace.focus(), workspace.document().palette.clone(), regions.clone());
        self.job.ask(ui, Pace::Chart, question, |(focus, palette, regions), worker| {
            Histogram::of_durations(focus, palette, regions, &worker.progress)
        });
        if let Some(Bucket { example: (row, range), .. }) =
            self.show(ui, workspace, Chart::Durations { regions, weighs: self.weighs })
        {
            workspace.pick(Pick::CallOver(row, range), Then::Reveal);
        }
    }

    /// Returns the bucket that was clicked.
    fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace, chart: Chart) -> Option<Bucket> {
        let (tab, noun, sum, counted) = match chart {
            Chart::Sizes { .. } => (Tab::Sizes, "message", "Bytes", Counted::Messages),
            _ => (Tab::Durations, "call", "Time", Counted::Calls),
        };
        let asked = header(ui, tab, |ui| style::choice(ui, &mut self.weighs, &[(false, "Count"), (true, sum)]));
        if asked.saves {
            workspace.wanted_picture = Some(chart);
        }
        let histogram = answer_of(ui, &self.job, |(focus, ..)| focus.trace == workspace.document().trace)?;
        if asked.copies {
            workspace.copy_csv(ui, histogram.table().to_csv());
        }
        let is_of_all = tab == Tab::Durations && workspace.search.trim().is_empty();
        let caption = if is_of_all { "All calls; search to choose a function" } else { &histogram.caption };
        ui.add(egui::Label::new(egui::RichText::new(caption).weak()).truncate());
        if histogram.buckets.is_empty() {
            nothing(ui, workspace, &format!("No {noun}s here"), counted);
            return None;
        }
        let (rect, response) = ui.allocate_exact_size(ui.available_size(), Sense::CLICK);
        style::name(&response, &format!("Histogram of {noun}s"));
        histogram.draw(&mut OnScreen(ui.painter()), area_of(rect), self.weighs, style::theme_of(ui));
        let bucket = histogram.bucket_at(area_of(rect), response.hover_pos()?.x)?;
        style::readout(&response, |ui| {
            let all = &histogram.buckets;
            let of_count = bucket.count as f64 / all.iter().map(|bucket| bucket.count).sum::<u64>() as f64;
            let of_sum = bucket.sum as f64 / all.iter().map(|bucket| bucket.sum).sum::<u128>().max(1) as f64;
            ui.label(style::bold(histogram.unit.span(bucket)));
            ui.label(format!("{} ({})", words::counted(bucket.count, noun), words::percent(of_count)));
            ui.label(format!("{} in all ({})", histogram.unit.cell(bucket.sum).shown(), words::percent(of_sum)));
            ui.weak("Click to see one");
        });
        response.clicked().then(|| bucket.clone())
    }
}
