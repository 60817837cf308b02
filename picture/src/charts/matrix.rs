//! The communication matrix: senders down, receivers across.

use rankline_analysis::{MatrixCell, Progress, RankList, Result, RowId, RowSet, query};

use super::SMALL;
use super::focus::Focus;
use super::table::{Cell, Table};
use crate::axis::round_step;
use crate::canvas::{Anchor, Area, Canvas, Point, text_width};
use crate::colour::Theme;
use crate::scale::Scale;
use crate::words;

/// With more ranks or hosts than this, a cell holds several.
const MOST_CELLS: u32 = 128;
const WIDEST_LABEL: f32 = 84.0;
/// The room for the titles above the grid, and for the scale beside it.
const ABOVE: f32 = 34.0;
const BESIDE: f32 = 92.0;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Measure {
    #[default]
    Bytes,
    Count,
    Time,
    /// The bytes over the time from send to receive.
    Bandwidth,
}

impl Measure {
    pub const ALL: [Self; 4] = [Self::Bytes, Self::Count, Self::Time, Self::Bandwidth];

    pub fn name(self) -> &'static str {
        ["Bytes", "Count", "Time", "Bandwidth"][self as usize]
    }

    pub fn of(self, cell: &MatrixCell) -> Option<u128> {
        let values = [
            Some(cell.bytes),
            Some(cell.count.into()),
            cell.bytes_per_second().map(|_| cell.time_ns),
            cell.bytes_per_second(),
        ];
        values[self as usize].filter(|_| cell.count > 0)
    }

    pub fn describe(self, value: u128) -> String {
        let text = [Cell::Bytes, Cell::Count, Cell::Nanos, Cell::Bytes][self as usize](value).shown();
        if self == Self::Bandwidth { text + "/s" } else { text }
    }
}

/// A square part of the matrix, counted in ranks or hosts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Window {
    /// The first sender and the first receiver.
    pub first: [u32; 2],
    pub side: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Options {
    pub by_host: bool,
    /// `None` is all.
    pub window: Option<Window>,
}

pub struct Matrix {
    /// Each rank or host: its name, and its rows.
    units: Vec<(String, RowSet)>,
    pub by_host: bool,
    pub window: Window,
    units_per_cell: u32,
    side: u32,
    cells: Vec<MatrixCell>,
}

/// The ranks of the rows in focus; or their hosts, in the order of their lowest ranks.
fn units(focus: &Focus, by_host: bool) -> Vec<(String, RowSet)> {
    let (trace, ranks) = (&focus.trace, focus.rows_by_rank());
    let process = |rows: &RowSet| trace.process_of(RowId(rows.ranges()[0].start));
    if !by_host {
        return ranks.into_iter().map(|rows| (process(&rows).rank.to_string(), rows)).collect();
    }
    let mut hosts = vec![Vec::new(); trace.tables().hosts.len()];
    ranks.iter().for_each(|rows| hosts[process(rows).host as usize].extend(rows.ranges().iter().cloned()));
    let named =
        trace.tables().hosts.iter().map(|name| words::one_line(name)).zip(hosts.into_iter().map(RowSet::from_ranges));
    let mut units: Vec<_> = named.filter(|(_, rows)| !rows.is_empty()).collect();
    units.sort_by_key(|(_, rows)| rows.ranges()[0].start);
    units
}

impl Matrix {
    pub fn new(focus: &Focus, Options { by_host, window }: Options, progress: &Progress) -> Result<Self> {
        let units = units(focus, by_host);
        let whole = Window { first: [0; 2], side: units.len() as u32 };
        let window = window.map_or(whole, |window| confined(window.first.map(f64::from), window.side, whole.side));
        let units_per_cell = window.side.div_ceil(MOST_CELLS).max(1);
        let side = window.side.div_ceil(units_per_cell);
        let [lines, columns] = window.first.map(|first| {
            let mut cells = vec![None; focus.trace.rows().len()];
            for ((_, rows), offset) in units[first as usize..].iter().zip(0..window.side) {
                rows.iter().for_each(|row| cells[row.index()] = Some(offset / units_per_cell));
            }
            cells
        });
        let Focus { trace, rows, range, filter } = focus;
        let cells = query::matrix_cells(trace, &filter.messages(), rows, *range, ([&lines, &columns], side), progress)?;
        Ok(Self { units, by_host, window, units_per_cell, side, cells })
    }

    pub fn is_empty(&self) -> bool {
        self.cells.iter().all(|cell| cell.count == 0)
    }

    pub fn cell(&self, [line, column]: [u32; 2]) -> &MatrixCell {
        &self.cells[(line * self.side + column) as usize]
    }

    /// The part of the bytes of all cells that `cell` has.
    pub fn share(&self, cell: &MatrixCell) -> f64 {
        cell.bytes as f64 / self.cells.iter().map(|cell| cell.bytes).sum::<u128>().max(1) as f64
    }

    /// Those of a line of senders, where `axis` is 0, or of a column of receivers.
    fn units_in(&self, axis: usize, line: u32) -> &[(String, RowSet)] {
        let [start, end] = [line, line + 1].map(|line| (line * self.units_per_cell).min(self.window.side));
        &self.units[self.window.first[axis] as usize..][start as usize..end as usize]
    }

    /// The senders and the receivers of a cell.
    pub fn rows_of(&self, cell: [u32; 2]) -> [RowSet; 2] {
        let ranges =
            |axis: usize| self.units_in(axis, cell[axis]).iter().flat_map(|(_, rows)| rows.ranges().iter().cloned());
        [0, 1].map(|axis| RowSet::from_ranges(ranges(axis)))
    }

    pub fn table(&self, focus: &Focus) -> Table<()> {
        let row = |at: [u32; 2]| {
            let (cell, rows) = (self.cell(at), self.rows_of(at));
            let [from, to] = [0, 1].map(|axis| match self.by_host {
                true => Vec::from_iter(self.units_in(axis, at[axis]).iter().map(|(name, _)| name.as_str())).join(" "),
                false => rows[axis].iter().map(|row| focus.trace.row(row).rank).collect::<RankList>().to_string(),
            });
            let figures = [Cell::Count(cell.count.into()), Cell::Bytes(cell.bytes), Cell::Nanos(cell.time_ns)];
            let rate = cell.bytes_per_second().map_or(Cell::Blank, Cell::Bytes);
            ((), [from, to].map(Cell::Text).into_iter().chain(figures).chain([rate]).collect())
        };
        let rows = self.places().filter(|&at| self.cell(at).count > 0).map(row);
        Table::new(["Sender", "Receiver", "Messages", "Bytes", "Time", "Bytes per second"], rows)
    }

    fn places(&self) -> impl Iterator<Item = [u32; 2]> + Clone + use<> {
        let side = self.side;
        (0..side * side).map(move |at| [at / side, at % side])
    }

    /// `factor` times as large about the point that lies `anchor` of the way down and across. `None` is all.
    pub fn zoomed(&self, from: Window, factor: f64, anchor: [f64; 2]) -> Option<Window> {
        let exact = f64::from(from.side) / factor;
        let side = (if factor > 1.0 { exact.floor() } else { exact.ceil() } as u32).max(2);
        let first =
            [0, 1].map(|axis| f64::from(from.first[axis]) + anchor[axis] * (f64::from(from.side) - f64::from(side)));
        ((side as usize) < self.units.len()).then(|| confined(first, side, self.units.len() as u32))
    }

    /// Moved by `parts` of its side, down and across.
    pub fn panned(&self, from: Window, parts: [f64; 2]) -> Window {
        let first = [0, 1].map(|axis| f64::from(from.first[axis]) + parts[axis] * f64::from(from.side));
        confined(first, from.side, self.units.len() as u32)
    }

    fn label_width(&self) -> f32 {
        self.units.last().map_or(0.0, |(name, _)| text_width(name, SMALL)).min(WIDEST_LABEL)
    }

    /// Where the cells lie when it is drawn in `area`.
    pub fn grid(&self, area: Area) -> Area {
        let room = area.within([(self.label_width() + 8.0).max(42.0).round(), ABOVE, BESIDE, 2.0]);
        let side = room.width.min(room.height).floor().max(16.0);
        Area { width: side, height: side, ..room }
    }

    pub fn area_of(&self, grid: Area, [line, column]: [u32; 2]) -> Area {
        let size = grid.width / self.side as f32;
        Area { left: grid.left + column as f32 * size, top: grid.top + line as f32 * size, width: size, height: size }
    }

    pub fn cell_at(&self, grid: Area, [x, y]: Point) -> [u32; 2] {
        [y - grid.top, x - grid.left].map(|offset| ((offset / grid.width * self.side as f32) as u32).min(self.side - 1))
    }

    pub fn draw(&self, canvas: &mut dyn Canvas, area: Area, measure: Measure, theme: Theme) {
        let (grid, scale) = (self.grid(area), Scale::of_amounts(self.cells.iter().filter_map(|cell| measure.of(cell))));
        canvas.fill(grid, theme.surface());
        self.draw_axes(canvas, area, grid, theme);
        let Some(scale) = scale else { return };
        for (at, value) in self.places().filter_map(|at| Some((at, measure.of(self.cell(at))?))) {
            let (cell, colour) = (self.area_of(grid, at), scale.colour(value as f64, theme));
            let gap = if cell.width >= 9.0 { 1.0 } else { 0.0 };
            canvas.fill(cell.within([0.0, 0.0, gap, gap]), colour);
            let text = Some(value).filter(|_| cell.width >= 30.0).map(|value| measure.describe(value));
            if let Some(text) = text.filter(|text| text_width(text, SMALL) + 4.0 <= cell.width) {
                canvas.text(cell.centre(), Anchor::Middle, &text, SMALL, colour.ink());
            }
        }
        let bar = Area { left: grid.right() + 8.0, width: 9.0, ..grid };
        scale.draw_bar(canvas, bar, theme);
        let [least, greatest] = [scale.least, scale.greatest].map(|value| measure.describe(value as u128));
        let middle = if scale.is_logarithmic && grid.height > 48.0 { "log scale" } else { "" };
        for (y, text) in [(bar.top + 6.0, &*greatest), (bar.centre()[1], middle), (bar.bottom() - 6.0, &least)] {
            canvas.text([bar.right() + 4.0, y], Anchor::Start, text, SMALL, theme.weak_text());
        }
    }

    fn draw_axes(&self, canvas: &mut dyn Canvas, area: Area, grid: Area, theme: Theme) {
        let (size, look) = (grid.width / (self.side * self.units_per_cell).max(1) as f32, (SMALL, theme.weak_text()));
        for (axis, room) in [(0, 15.0), (1, self.label_width() + 10.0)] {
            let (first, step) = (self.window.first[axis], round_step((room / size).ceil() as u64) as u32);
            for unit in (first.next_multiple_of(step)..first + self.window.side).step_by(step as usize) {
                let along = ((unit - first) as f32 + 0.5) * size;
                let (at, anchor) = match axis {
                    0 => ([grid.left - 4.0, grid.top + along.max(6.0).min(grid.height - 5.0)], Anchor::End),
                    _ => ([grid.left + along, grid.top - 8.0], Anchor::Middle),
                };
                canvas.fitted_text(at, anchor, &self.units[unit as usize].0, look, WIDEST_LABEL);
            }
        }
        canvas.text([grid.centre()[0], area.top + 8.0], Anchor::Middle, "Receiver", SMALL, look.1);
        canvas.text([area.left, area.top + 8.0], Anchor::Start, "Sender", SMALL, look.1);
    }
}

fn confined(first: [f64; 2], side: u32, units: u32) -> Window {
    let side = side.min(units);
    Window { first: first.map(|first| (first.round() as u32).min(units - side)), side }
}
