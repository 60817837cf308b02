//! Histograms of message sizes and call durations.

use egui::Ui;
use egui_plot::{Bar, BarChart, GridMark, Plot, PlotBounds};
use rankline_analysis::format::RegionId;
use rankline_analysis::{Bucket, RegionSet, query};
use rankline_picture::colour::Rgb;
use rankline_picture::words;

use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::table::{Cell, Table};
use crate::tabs::Tab;
use crate::workspace::{Focus, Workspace};

#[derive(Default)]
pub struct HistogramChart {
    job: Job<(Focus, Vec<RegionId>), Vec<Bucket>>,
    /// Bars show the sum of their values in place of their count.
    weighs: bool,
}

/// What is counted.
struct Subject {
    tab: Tab,
    noun: &'static str,
    sum: &'static str,
    cell: fn(u128) -> Cell,
    /// The values marked on the axis are powers of this.
    base: u64,
    colour: Rgb,
}

/// A plot that the wheel and drags leave alone: the timeline decides what it shows.
pub fn still_plot(plot: Plot<'_>) -> Plot<'_> {
    let plot = plot.allow_zoom(false).allow_scroll(false).allow_drag(false).allow_boxed_zoom(false);
    let plot = plot.allow_double_click_reset(false).allow_axis_zoom_drag(false).min_size(egui::Vec2::splat(1.0));
    plot.show_x(false).show_y(false).show_background(false)
}

/// A value's place on the logarithmic axis, where zero has one too.
fn place(value: u64) -> f64 {
    if value == 0 { -1.0 } else { (value as f64).log2() }
}

fn extent(bucket: &Bucket) -> (f64, f64) {
    let start = place(*bucket.values.start());
    (start, start + (place(bucket.values.end().saturating_add(1)) - start).min(0.33))
}

impl HistogramChart {
    pub fn show_sizes(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        self.job.ask(ui, Pace::Chart, (workspace.focus(), Vec::new()), |(focus, _), worker| {
            let histogram = query::size_histogram(
                &focus.trace,
                &focus.filter.messages(),
                &focus.rows,
                focus.range,
                &worker.progress,
            )?;
            Ok(histogram.buckets().collect())
        });
        let subject = Subject {
            tab: Tab::Sizes,
            noun: "message",
            sum: "Bytes",
            cell: Cell::Bytes,
            base: 2,
            colour: Rgb::hex(0x3a9fc0),
        };
        if let Some(Bucket { example: (row, range), values, .. }) =
            self.show(ui, workspace, &subject, "Messages by size")
        {
            workspace.pick(Pick::Sized { row, range, bytes: values }, Then::Reveal);
        }
    }

    pub fn show_durations(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let (document, regions) = (workspace.document(), workspace.searched_regions());
        let (caption, colour) = match regions[..] {
            [region] => (format!("Calls of {}", document.region_name(region)), document.palette.look(region).colour),
            _ if workspace.search.trim().is_empty() => {
                ("All calls; search to choose a function".into(), Rgb::hex(0x3a9fc0))
            }
            _ => {
                (format!("Calls of {}", words::counted(regions.len() as u64, "matching function")), Rgb::hex(0x3a9fc0))
            }
        };
        self.job.ask(ui, Pace::Chart, (workspace.focus(), regions), |(focus, regions), worker| {
            let durations = focus.filter.durations.clone().unwrap_or(rankline_analysis::Search::default().durations);
            let search = rankline_analysis::Search { regions: RegionSet::only(regions.iter().copied()), durations };
            Ok(query::duration_histogram(&focus.trace, &search, &focus.rows, focus.range, &worker.progress)?
                .buckets()
                .collect())
        });
        let subject = Subject { tab: Tab::Durations, noun: "call", sum: "Time", cell: Cell::Nanos, base: 10, colour };
        if let Some(Bucket { example: (row, range), .. }) = self.show(ui, workspace, &subject, &caption) {
            workspace.pick(Pick::CallOver(row, range), Then::Reveal);
        }
    }

    /// Returns the bucket that was clicked.
    fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace, subject: &Subject, caption: &str) -> Option<Bucket> {
        let copies = super::header(ui, subject.tab, |ui| {
            ui.selectable_value(&mut self.weighs, false, "Count");
            ui.selectable_value(&mut self.weighs, true, subject.sum);
        });
        ui.add(egui::Label::new(egui::RichText::new(caption).weak()).truncate());
        let buckets = super::answer_of(ui, &self.job, |(focus, _)| focus.trace == workspace.document().trace)?;
        let (cell, weighs) = (subject.cell, self.weighs);
        if copies {
            let row = |bucket: &Bucket| {
                let [from, to] = [bucket.values.start(), bucket.values.end()].map(|&value| cell(value.into()));
                ((), vec![from, to, Cell::Count(bucket.count.into()), cell(bucket.sum)])
            };
            workspace.copy_csv(ui, Table::new(["From", "To", "Count", subject.sum], buckets.iter().map(row)).to_csv());
        }
        let Some((first, last)) = buckets.first().zip(buckets.last()) else {
            style::placeholder(ui, &format!("No {}s here", subject.noun));
            return None;
        };

        let height = |bucket: &Bucket| if weighs { bucket.sum as f64 } else { bucket.count as f64 };
        let tallest = buckets.iter().map(height).fold(1.0, f64::max);
        let bar = |bucket: &Bucket| {
            let (left, right) = extent(bucket);
            // One long call among millions must still show.
            let bar = Bar::new(left.midpoint(right), height(bucket).max(tallest / 70.0)).width((right - left) * 0.9);
            bar.fill(subject.colour).stroke(egui::Stroke::NONE)
        };
        let chart = BarChart::new("", buckets.iter().map(bar).collect()).allow_hover(false);
        let reach = if subject.base == 2 { 1.2 } else { 1.8 };
        let bounds = PlotBounds::from_min_max([extent(first).0 - reach, 0.0], [extent(last).1 + reach, tallest * 1.08]);
        let round = |value: f64| {
            cell(value.round() as u128).shown().replace(".000 ", " ").replace(".00 ", " ").replace(".0 ", " ")
        };
        let power = (subject.base as f64).log2();
        let step = power * (bounds.width() / power / f64::from((ui.available_width() / 80.0).max(1.0))).ceil();
        let marks = move |_| {
            (0..)
                .map(|mark| f64::from(mark) * step)
                .take_while(|&value| value < bounds.max()[0] - 0.3)
                .filter(|&value| value > bounds.min()[0])
                .map(|value| GridMark { value, step_size: 64.0 })
                .collect()
        };
        let rise = match weighs && subject.base == 2 {
            true => (tallest as u64 / 5).next_power_of_two() as f64,
            false => rankline_picture::axis::round_step(tallest as u64 / 4) as f64,
        };
        let levels = move |_| {
            (0..)
                .map(|mark| f64::from(mark) * rise)
                .take_while(|&value| value < 1.04 * tallest)
                .map(|value| GridMark { value, step_size: tallest })
                .collect()
        };
        let plot = still_plot(Plot::new(subject.noun))
            .x_grid_spacer(marks)
            .y_grid_spacer(levels)
            .grid_color(style::theme_of(ui).rule().into())
            .y_axis_min_width(36.0)
            .x_axis_formatter(|mark, _| round(mark.value.exp2()))
            .y_axis_formatter(|mark, _| if weighs { round(mark.value) } else { words::short_count(mark.value as u64) });
        ui.style_mut().text_styles.insert(egui::TextStyle::Body, style::SMALL);
        let shown = plot.show(ui, |plot| {
            plot.set_plot_bounds(bounds);
            plot.bar_chart(chart);
        });

        let response = shown.response.accessible_name(format!("Histogram of {}s", subject.noun));
        let x = shown.transform.value_from_position(response.hover_pos()?).x;
        let distance = |bucket: &&Bucket| (extent(bucket).0.midpoint(extent(bucket).1) - x).abs();
        let bucket = buckets.iter().min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let [from, to] = [bucket.values.start(), bucket.values.end()].map(|&value| cell(value.into()).shown());
        style::readout(&response, |ui| {
            ui.label(style::bold(if from == to { from } else { format!("{from} to {to}") }));
            ui.label(format!("{}, {} in all", words::counted(bucket.count, subject.noun), cell(bucket.sum).shown()));
            ui.weak("Click to see one");
        });
        response.clicked().then(|| bucket.clone())
    }
}
