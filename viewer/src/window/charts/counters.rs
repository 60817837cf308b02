//! Counter values along the timeline's axis.

use egui::{Align2, ComboBox, Sense, Stroke, Ui, pos2, vec2};
use rankline_analysis::format::CounterId;
use rankline_analysis::{Bins, CounterSeries, Nanos, Result, RowId, RowSet, TimeRange, Trace};

use crate::colour::{Rgb, Theme};
use crate::shared::Shared;
use crate::window::dock::Tab;
use crate::window::job::{Job, Pace, Worker};
use crate::window::selection::{Pick, Then};
use crate::window::style;
use crate::window::table::{Cell, Table};
use crate::window::timeline::{navigate_time, shade_marked};
use crate::window::workspace::Workspace;
use crate::words;

/// Okabe and Ito's colours, which the colour-blind tell apart. There are no more lines than these.
const COLOURS: [u32; 6] = [0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00];
const POINTS_PER_BIN: f32 = 3.0;

#[derive(Clone, PartialEq)]
struct Question {
    trace: Shared<Trace>,
    rows: Shared<RowSet>,
    selected: Option<RowId>,
    counter: CounterId,
    as_rate: bool,
    range: TimeRange,
    bins: u32,
}

/// A value that holds from its time to the next, with the extremes of what it stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Sample {
    time: Nanos,
    value: f64,
    extremes: [f64; 2],
}

type Lines = Vec<(RowId, Vec<Sample>)>;

#[derive(Default)]
pub struct Counters {
    job: Job<Question, Lines>,
    counter: CounterId,
    shows_totals: bool,
}

fn samples(series: &CounterSeries, as_rate: bool) -> Vec<Sample> {
    let plain = |(time, value)| Sample { time, value, extremes: [value; 2] };
    let binned = series.bins.iter().flatten().map(|bin| Sample { extremes: [bin.min, bin.max], ..plain(bin.last) });
    let mut samples: Vec<_> = series.before.map(plain).into_iter().chain(binned).collect();
    if as_rate {
        let rate =
            |pair: &[Sample]| (pair[1].value - pair[0].value) * 1e9 / (pair[1].time - pair[0].time).0.max(1) as f64;
        let mut rates: Vec<_> = samples.windows(2).map(|pair| plain((pair[0].time, rate(pair)))).collect();
        // The last reading only ends the last rate.
        rates.extend(rates.last().zip(samples.last()).map(|(rate, last)| Sample { time: last.time, ..*rate }));
        samples = rates;
    }
    samples.retain(|sample| sample.extremes.iter().chain([&sample.value]).all(|value| value.is_finite()));
    samples
}

fn compute(question: &Question, worker: &Worker<Lines>) -> Result<Lines> {
    let Question { trace, rows, selected, counter, as_rate, range, bins } = question;
    let own = selected.iter().flat_map(|&row| trace.process_of(row).row_ids());
    let mut lines = Lines::new();
    for row in own.chain(rows.iter()) {
        worker.progress.check()?;
        if lines.len() == COLOURS.len() {
            break;
        }
        if lines.iter().all(|(drawn, _)| *drawn != row) && trace.counters_of(row)?.contains(counter) {
            // Past the view's end too, since a rate needs the reading after.
            let wider = TimeRange::new(range.start, range.end + range.duration());
            let series = trace.counter_series(row, *counter, Bins::covering(wider, 3 * bins), &worker.progress)?;
            lines.push((row, samples(&series, *as_rate)));
        }
    }
    Ok(lines)
}

fn number(value: f64) -> String {
    match value.abs() {
        1e4..1e15 => format!("{}{}", if value < 0.0 { "-" } else { "" }, words::short_count(value.abs() as u64)),
        0.0 | 0.01..1e4 => format!("{}", (value * 100.0).round() / 100.0),
        _ => format!("{value:.2e}"),
    }
}

impl Counters {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let document = workspace.document();
        let trace = document.trace.clone();
        let counters = &trace.tables().counters;
        let Some(last) = counters.len().checked_sub(1) else {
            return style::placeholder(ui, "This trace has no counters");
        };
        self.counter.0 = self.counter.0.min(last as u32);
        let counter = &counters[self.counter.0 as usize];
        let as_rate = counter.accumulated && !self.shows_totals;
        let unit = words::one_line(&format!("{}{}", counter.unit.trim_matches('#'), if as_rate { "/s" } else { "" }));
        let question = Question {
            trace: trace.clone(),
            rows: document.shown.clone(),
            selected: document.selector.current.as_ref().map(|selection| selection.place().0),
            counter: self.counter,
            as_rate,
            range: workspace.view.range(),
            bins: (ui.available_width() / POINTS_PER_BIN).max(2.0) as u32,
        };
        self.job.ask(ui, Pace::Chart, question.clone(), compute);
        let is_alike =
            |asked: &Question| (&asked.trace, asked.counter, asked.as_rate) == (&trace, question.counter, as_rate);
        let copies = super::header(ui, Tab::Counters, |ui| {
            let choice =
                ComboBox::from_id_salt("counter").selected_text(words::one_line(&counter.name)).show_ui(ui, |ui| {
                    for (counter, id) in counters.iter().zip(0..) {
                        ui.selectable_value(&mut self.counter, CounterId(id), words::one_line(&counter.name));
                    }
                });
            choice.response.accessible_name("Counter");
            if counter.accumulated {
                ui.selectable_value(&mut self.shows_totals, false, "Per second");
                ui.selectable_value(&mut self.shows_totals, true, "Total");
            }
            for ((row, _), colour) in self
                .job
                .answered()
                .filter(|(asked, _)| is_alike(asked))
                .into_iter()
                .flat_map(|(_, lines)| lines)
                .zip(COLOURS)
            {
                ui.add_space(8.0);
                style::swatch(ui, Rgb::hex(colour));
                ui.small(words::row_name(&trace, *row)).on_hover_text("The selected rank is plotted first");
            }
        });
        let Some(lines) = super::answer_of(ui, &self.job, is_alike) else { return };
        if copies {
            let row = |row: RowId, sample: &Sample| {
                (
                    (),
                    vec![
                        Cell::Text(words::row_name(&trace, row)),
                        Cell::Nanos(sample.time.0.into()),
                        Cell::Ratio(sample.value),
                    ],
                )
            };
            let rows = lines.iter().flat_map(|(id, samples)| {
                samples.iter().filter(|sample| sample.time < question.range.end).map(|sample| row(*id, sample))
            });
            workspace.copy_csv(ui, Table::new(["Row".into(), "Time".into(), format!("Value ({unit})")], rows).to_csv());
        }
        plot(ui, workspace, lines, &unit);
    }
}

fn plot(ui: &mut Ui, workspace: &mut Workspace, lines: &Lines, unit: &str) {
    let (rect, theme) = (super::along_the_axis(ui, workspace), Theme::of(ui));
    let response = ui.interact(rect, ui.scope_id().with("counters"), Sense::CLICK | Sense::DRAG);
    style::name(&response, "Counter values");
    navigate_time(ui, &response, workspace, true);
    let track = workspace.track(rect);
    let in_view = lines.iter().flat_map(|(_, samples)| samples).filter(|sample| sample.time < track.axis.range.end);
    let Some(highest) = in_view.clone().map(|sample| sample.extremes[1]).reduce(f64::max) else {
        return style::placeholder(ui, "The counter has no values here");
    };
    let lowest = in_view.map(|sample| sample.extremes[0]).fold(0.0, f64::min);
    let y = |value: f64| {
        rect.bottom()
            - 1.0
            - ((value - lowest) / (highest - lowest).max(f64::MIN_POSITIVE)).min(2.0) as f32 * (rect.height() - 3.0)
    };
    for (value, align) in [(lowest, Align2::RIGHT_BOTTOM), (highest, Align2::RIGHT_TOP)] {
        let at = pos2(rect.left() - 6.0, align.pos_in_rect(&rect).y);
        let (text, room) = (format!("{} {unit}", number(value)), rect.left() - ui.max_rect().left());
        style::fitted_text(ui.painter(), at, align, text.trim(), (style::SMALL, theme.weak_text()), room);
        ui.painter().hline(rect.x_range(), y(value), Stroke::new(1.0, theme.rule()));
    }
    let painter = ui.painter_at(rect.expand2(vec2(0.0, 1.0)));
    for ((_, samples), colour) in lines.iter().zip(COLOURS) {
        let pen = Stroke::new(1.0, Rgb::hex(colour));
        for (position, sample) in samples.iter().enumerate().filter(|(_, sample)| sample.time < track.axis.range.end) {
            let (x, before) = (track.x(sample.time), samples[position.saturating_sub(1)].value);
            let until = samples.get(position + 1).map_or(x + 2.0, |next| track.x(next.time));
            painter.vline(x, y(sample.extremes[1].max(before))..=y(sample.extremes[0].min(before)), pen);
            painter.hline(x.max(rect.left() - 2.0)..=until.min(rect.right() + 2.0), y(sample.value), pen);
        }
    }
    shade_marked(ui, workspace, track);

    let Some(pointer) = response.hover_pos() else { return };
    let time = track.time(pointer.x);
    let value_at = |(row, samples): &(RowId, Vec<Sample>)| {
        let holding = samples.windows(2).find(|pair| (pair[0].time..pair[1].time).contains(&time))?;
        Some((*row, holding[0].value))
    };
    let values: Vec<_> = lines.iter().filter_map(value_at).collect();
    style::readout(&response, |ui| {
        ui.label(style::bold(track.axis.describe(time)));
        for &(row, value) in &values {
            ui.label(format!("{}: {} {unit}", words::row_name(&workspace.document().trace, row), number(value)));
        }
    });
    let nearest = values.iter().min_by(|a, b| (y(a.1) - pointer.y).abs().total_cmp(&(y(b.1) - pointer.y).abs()));
    if let Some(&(row, _)) = nearest.filter(|_| response.clicked()) {
        workspace.document_mut().reveal(row);
        workspace.pick(Pick::At { row, time, depth: None }, Then::Stay);
    }
}

#[cfg(test)]
mod tests {
    use rankline_analysis::CounterBin;

    use super::*;

    #[test]
    fn a_running_total_becomes_a_rate_between_its_readings() {
        let bin = |seconds: u64, value| {
            Some(CounterBin { min: value, max: value, last: (Nanos(seconds * 1_000_000_000), value) })
        };
        let series = CounterSeries { before: Some((Nanos(0), 10.0)), bins: vec![bin(2, 30.0), None, bin(6, 34.0)] };
        let rates: Vec<_> =
            samples(&series, true).iter().map(|sample| (sample.time.0 / 1_000_000_000, sample.value)).collect();
        assert_eq!(rates, [(0, 10.0), (2, 1.0), (6, 1.0)]);
    }
}
