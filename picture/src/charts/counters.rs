//! Counter values along the time: one plot for each counter.

use rankline_analysis::format::{CounterId, counter_names};
use rankline_analysis::{Nanos, RowId, Tables, Trace};

use super::SMALL;
use super::counter_lines::{Line, Lines, MOST_LINES, Reading};
use super::table::{Cell, Table};
use crate::axis::TimeAxis;
use crate::canvas::{Anchor, Area, Canvas, Pen, text_width};
use crate::colour::{Rgb, Theme};
use crate::legend;
use crate::words::{self, quantity};

/// Okabe and Ito's colours, which the colour-blind tell apart.
const COLOURS: [u32; MOST_LINES] = [0x0072b2, 0xe69f00, 0x009e73, 0xcc79a7, 0x56b4e9, 0xd55e00];
pub const POINTS_PER_BIN: f32 = 3.0;
const CAPTION: f32 = 18.0;

/// The first that the user asked for, or else the memory.
pub fn usual(tables: &Tables) -> Option<CounterId> {
    let names = || tables.counters.iter().map(|counter| counter.name.as_str());
    let asked_for = names().position(|name| !counter_names::PERIODIC.contains(&name));
    let first = asked_for.or(names().position(|name| name == counter_names::MEMORY)).or(names().next().map(|_| 0));
    first.map(|position| CounterId(position as u32))
}

pub fn table(trace: &Trace, counters: &[Lines], until: Nanos) -> Table<()> {
    let mut rows = Vec::new();
    for Lines { counter, unit, lines, .. } in counters {
        for (row, readings) in lines {
            let names = [trace.tables().counters[counter.0 as usize].name.clone(), words::row_name(trace, *row)]
                .map(Cell::Text);
            let cells = |reading: &Reading| {
                [Cell::Nanos(reading.time.0.into()), Cell::Ratio(reading.value), Cell::Text(unit.clone())]
            };
            let in_view = readings.iter().filter(|reading| reading.time < until);
            rows.extend(in_view.map(|reading| ((), names.clone().into_iter().chain(cells(reading)).collect())));
        }
    }
    Table::new(["Counter", "Row", "Time", "Value", "Unit"], rows)
}

/// One counter's lines in their place.
pub struct Plot<'a> {
    pub lines: &'a Lines,
    axis: TimeAxis,
    /// With the caption.
    pub area: Area,
    /// The values at its foot and its top; `None` if there is none in view.
    levels: Option<[f64; 2]>,
}

/// Divides `area`, along which `axis` runs, among the counters.
pub fn plots(counters: &[Lines], axis: TimeAxis, area: Area) -> impl Iterator<Item = Plot<'_>> {
    counters.iter().enumerate().map(move |(number, lines)| {
        let readings =
            lines.lines.iter().flat_map(|(_, readings)| readings).filter(|reading| reading.time < axis.range.end);
        let banded = lines.band.iter().flat_map(|band| band.extremes.iter().flatten().copied());
        let in_view = readings.map(|reading| reading.extremes).chain(banded).flatten();
        let levels = in_view.clone().reduce(f64::max).map(|highest| [in_view.fold(0.0, f64::min), highest]);
        Plot { lines, axis, area: area.line(number, (area.height / counters.len() as f32).floor()), levels }
    })
}

impl Plot<'_> {
    pub fn y(&self, value: f64) -> f32 {
        let ([lowest, highest], plot) =
            (self.levels.unwrap_or_default(), self.area.within([0.0, CAPTION + 2.0, 0.0, 2.0]));
        plot.bottom()
            - ((value - lowest) / (highest - lowest).max(f64::MIN_POSITIVE)).clamp(0.0, 1.0) as f32 * plot.height
    }

    fn x(&self, time: Nanos) -> f32 {
        self.area.left + self.axis.x(time).clamp(0.0, self.area.width)
    }

    /// Of the rows that have a line.
    pub fn values_at(&self, time: Nanos) -> Vec<(RowId, f64)> {
        let value = |(row, readings): &Line| {
            let holding = readings.windows(2).find(|pair| (pair[0].time..pair[1].time).contains(&time))?;
            Some((*row, holding[0].value))
        };
        self.lines.lines.iter().filter_map(value).collect()
    }

    /// The lowest and the highest of all rows, where there are more than lines.
    pub fn extremes_at(&self, time: Nanos) -> Option<[f64; 2]> {
        self.lines.band.as_ref().and_then(|band| *band.extremes.get(band.axis.x(time) as usize)?)
    }

    /// What the band and each line stand for.
    pub fn keys(&self, trace: &Trace, theme: Theme) -> Vec<(String, Rgb)> {
        let band = self
            .lines
            .band
            .iter()
            .map(|band| (format!("All {}", words::counted(band.rows as u64, "row")), theme.rule()));
        let lines = self.lines.lines.iter().zip(COLOURS);
        band.chain(lines.map(|((row, _), colour)| (words::row_name(trace, *row), Rgb::hex(colour)))).collect()
    }

    /// The values at its foot and top go into the `margin` on its left.
    pub fn draw(&self, canvas: &mut dyn Canvas, trace: &Trace, margin: f32, theme: Theme) {
        let (area, caption) = (self.area, self.area.line(0, CAPTION));
        let name = words::one_line(&trace.tables().counters[self.lines.counter.0 as usize].name);
        let taken = text_width(&name, SMALL).min(area.width / 2.0);
        canvas.fitted_text([area.left, caption.centre()[1]], Anchor::Start, &name, (SMALL, theme.text()), taken + 1.0);
        let Some([lowest, highest]) = self.levels else {
            return canvas.text(
                area.centre(),
                Anchor::Middle,
                "The counter has no values here",
                SMALL,
                theme.weak_text(),
            );
        };
        legend::draw(canvas, caption.within([taken + 20.0, 0.0, 0.0, 0.0]), &self.keys(trace, theme), SMALL, theme);
        for (value, shift) in [(lowest, -4.0), (highest, 0.0)].into_iter().take(if highest > lowest { 2 } else { 1 }) {
            let (y, text) = (self.y(value).floor() + 0.5, quantity(value, &self.lines.unit));
            canvas.fitted_text(
                [area.left - 6.0, y + shift],
                Anchor::End,
                text.trim(),
                (SMALL, theme.weak_text()),
                margin - 6.0,
            );
            canvas.line([area.left, y], [area.right(), y], Pen::solid(theme.rule()));
        }
        if let Some(band) = &self.lines.band {
            for ([low, high], column) in band.extremes.iter().zip(0u16..).filter_map(|(own, at)| Some(((*own)?, at))) {
                let [left, right] = [column, column + 1].map(|edge| self.x(band.axis.time(edge.into())));
                let (top, height) = (self.y(high), self.y(low) - self.y(high) + 1.0);
                canvas.fill(Area { left, top, width: right - left, height }, theme.rule());
            }
        }
        for ((_, readings), colour) in self.lines.lines.iter().zip(COLOURS.map(Rgb::hex)) {
            for (position, reading) in
                readings.iter().enumerate().filter(|(_, reading)| reading.time < self.axis.range.end)
            {
                let (left, before) = (self.x(reading.time), readings[position.saturating_sub(1)].value);
                let until = readings.get(position + 1).map_or((left + 2.0).min(area.right()), |next| self.x(next.time));
                canvas.fill(Area { left, top: self.y(reading.value) - 0.5, width: until - left, height: 1.0 }, colour);
                if reading.time >= self.axis.range.start {
                    let [top, bottom] =
                        [reading.extremes[1].max(before), reading.extremes[0].min(before)].map(|value| self.y(value));
                    canvas.fill(Area { left, top: top - 0.5, width: 1.0, height: bottom - top + 1.0 }, colour);
                }
            }
        }
    }
}
