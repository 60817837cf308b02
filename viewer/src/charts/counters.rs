//! Counter values along the timeline's axis.

use egui::{Align2, Color32, ComboBox, Rect, Sense, Stroke, Ui, pos2, vec2};
use rankline_analysis::RowId;
use rankline_analysis::format::{CounterId, counter_names};
use rankline_picture::colour::Rgb;
use rankline_picture::words::{self, quantity};

use super::counter_lines::{Lines, MOST_LINES, Question, Reading, compute};
use crate::job::{Job, Pace};
use crate::selection::{Pick, Then};
use crate::style;
use crate::table::{Cell, Table};
use crate::tabs::Tab;
use crate::timeline::{navigate_time, shade_marked};
use crate::workspace::Workspace;

/// Okabe and Ito's colours, which the colour-blind tell apart.
const COLOURS: [u32; MOST_LINES] = [0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00];
const POINTS_PER_BIN: f32 = 3.0;

#[derive(Default)]
pub struct Counters {
    job: Job<Question, Lines>,
    chosen: Option<CounterId>,
    shows_totals: bool,
}

impl Counters {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let document = workspace.document();
        let trace = document.trace.clone();
        let counters = &trace.tables().counters;
        if counters.is_empty() {
            return style::placeholder(ui, "This trace has no counters");
        }
        let asked_for = counters.iter().position(|counter| !counter_names::PERIODIC.contains(&counter.name.as_str()));
        let first = asked_for.or(counters.iter().position(|counter| counter.name == counter_names::MEMORY));
        let id =
            self.chosen.filter(|id| (id.0 as usize) < counters.len()).unwrap_or(CounterId(first.unwrap_or(0) as u32));
        let counter = &counters[id.0 as usize];
        let as_rate = counter.accumulated && !self.shows_totals;
        let unit = words::one_line(&format!("{}{}", counter.unit.trim_matches('#'), if as_rate { "/s" } else { "" }));
        let question = Question {
            trace: trace.clone(),
            rows: document.shown.clone(),
            selected: document.selector.current.as_ref().map(|selection| selection.place().0),
            counter: id,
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
                    for (counter, other) in counters.iter().zip((0..).map(CounterId)) {
                        if ui.selectable_label(other == id, words::one_line(&counter.name)).clicked() {
                            self.chosen = Some(other);
                        }
                    }
                });
            choice.response.accessible_name("Counter");
            if counter.accumulated {
                ui.selectable_value(&mut self.shows_totals, false, "Per second");
                ui.selectable_value(&mut self.shows_totals, true, "Total");
            }
            let Some((_, Lines { lines, band })) = self.job.answered().filter(|(asked, _)| is_alike(asked)) else {
                return;
            };
            if let Some(band) = band {
                ui.add_space(8.0);
                style::swatch(ui, style::theme_of(ui).rule());
                ui.small(format!("All {}", words::counted(band.rows as u64, "row")));
            }
            for ((row, _), colour) in lines.iter().zip(COLOURS) {
                ui.add_space(8.0);
                style::swatch(ui, Rgb::hex(colour));
                let hint = "The selected rank has a line, and so have the rows with the highest and lowest means";
                ui.small(words::row_name(&trace, *row)).on_hover_text(hint);
            }
        });
        let Some(lines) = super::answer_of(ui, &self.job, is_alike) else { return };
        if copies {
            let row = |row: RowId, reading: &Reading| {
                (
                    (),
                    vec![
                        Cell::Text(words::row_name(&trace, row)),
                        Cell::Nanos(reading.time.0.into()),
                        Cell::Ratio(reading.value),
                    ],
                )
            };
            let rows = lines.lines.iter().flat_map(|(id, readings)| {
                readings.iter().filter(|reading| reading.time < question.range.end).map(|reading| row(*id, reading))
            });
            workspace.copy_csv(ui, Table::new(["Row".into(), "Time".into(), format!("Value ({unit})")], rows).to_csv());
        }
        plot(ui, workspace, lines, &unit);
    }
}

fn plot(ui: &mut Ui, workspace: &mut Workspace, Lines { lines, band }: &Lines, unit: &str) {
    let (rect, theme) = (super::along_the_axis(ui, workspace), style::theme_of(ui));
    let response = ui.interact(rect, ui.scope_id().with("counters"), Sense::CLICK | Sense::DRAG);
    style::name(&response, "Counter values");
    navigate_time(ui, &response, workspace, true);
    let track = workspace.track(rect);
    let in_view = lines.iter().flat_map(|(_, readings)| readings).filter(|reading| reading.time < track.axis.range.end);
    let banded = band.iter().flat_map(|band| band.extremes.iter().flatten().copied());
    let in_view = in_view.map(|reading| reading.extremes).chain(banded);
    let Some(highest) = in_view.clone().map(|[_, high]| high).reduce(f64::max) else {
        return style::placeholder(ui, "The counter has no values here");
    };
    let lowest = in_view.map(|[low, _]| low).fold(0.0, f64::min);
    let y = |value: f64| {
        rect.bottom()
            - 1.0
            - ((value - lowest) / (highest - lowest).max(f64::MIN_POSITIVE)).min(2.0) as f32 * (rect.height() - 3.0)
    };
    for (value, align) in [(lowest, Align2::RIGHT_BOTTOM), (highest, Align2::RIGHT_TOP)] {
        let at = pos2(rect.left() - 6.0, align.pos_in_rect(&rect).y);
        let (text, room) = (quantity(value, unit), rect.left() - ui.max_rect().left());
        style::fitted_text(ui.painter(), at, align, text.trim(), (style::SMALL, theme.weak_text()), room);
        ui.painter().hline(rect.x_range(), y(value), Stroke::new(1.0, theme.rule()));
    }
    let painter = ui.painter_at(rect.expand2(vec2(0.0, 1.0)));
    for (band, extremes, column) in
        band.iter().flat_map(|band| band.extremes.iter().zip(0u16..).map(move |(own, at)| (band, own, at)))
    {
        let Some([low, high]) = *extremes else { continue };
        let [left, right] = [column, column + 1].map(|edge| track.x(band.axis.time(edge.into())).round());
        painter.rect_filled(
            Rect::from_x_y_ranges(left..=right, y(high)..=y(low) + 1.0),
            0.0,
            Color32::from(theme.rule()),
        );
    }
    for ((_, readings), colour) in lines.iter().zip(COLOURS) {
        let pen = Stroke::new(1.0, Rgb::hex(colour));
        for (position, reading) in
            readings.iter().enumerate().filter(|(_, reading)| reading.time < track.axis.range.end)
        {
            let (x, before) = (track.x(reading.time), readings[position.saturating_sub(1)].value);
            let until = readings.get(position + 1).map_or(x + 2.0, |next| track.x(next.time));
            painter.vline(x, y(reading.extremes[1].max(before))..=y(reading.extremes[0].min(before)), pen);
            painter.hline(x.max(rect.left() - 2.0)..=until.min(rect.right() + 2.0), y(reading.value), pen);
        }
    }
    shade_marked(ui, workspace, track);

    let Some(pointer) = response.hover_pos() else { return };
    let time = track.time(pointer.x);
    let value_at = |(row, readings): &(RowId, Vec<Reading>)| {
        let holding = readings.windows(2).find(|pair| (pair[0].time..pair[1].time).contains(&time))?;
        Some((*row, holding[0].value))
    };
    let values: Vec<_> = lines.iter().filter_map(value_at).collect();
    style::readout(&response, |ui| {
        ui.label(style::bold(track.axis.describe(time)));
        for &(row, value) in &values {
            ui.label(format!("{}: {}", words::row_name(&workspace.document().trace, row), quantity(value, unit)));
        }
        if let Some([low, high]) = band.as_ref().and_then(|band| *band.extremes.get(band.axis.x(time) as usize)?) {
            ui.label(format!("All rows: {} to {}", quantity(low, unit), quantity(high, unit)));
        }
    });
    let nearest = values.iter().min_by(|a, b| (y(a.1) - pointer.y).abs().total_cmp(&(y(b.1) - pointer.y).abs()));
    if let Some(&(row, _)) = nearest.filter(|_| response.clicked()) {
        workspace.document_mut().reveal(row);
        workspace.pick(Pick::At { row, time, depth: None }, Then::Stay);
    }
}
