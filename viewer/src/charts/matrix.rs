//! The communication matrix: senders down, receivers across.

use egui::{Align2, Rect, Sense, Stroke, StrokeKind, TextureHandle, Ui, pos2, vec2};
use rankline_analysis::{Matrix, MatrixCell, RankList, Result, query};
use rankline_picture::axis::round_step;
use rankline_picture::canvas::{Image, text_width};
use rankline_picture::colour::{Rgb, Theme};
use rankline_picture::words;

use crate::job::{Job, Pace, Worker};
use crate::selection::{Pick, Then};
use crate::style;
use crate::table::{Cell, Table};
use crate::tabs::Tab;
use crate::workspace::{Focus, Workspace};

/// With more ranks than this, a cell holds several.
const MOST_CELLS: u32 = 128;
/// From light to dark, so that it reads the same to the colour-blind and in grey.
const SCALE: [u32; 5] = [0xfbe7a1, 0x86cfb0, 0x3a9fc0, 0x2a5fa8, 0x1b2466];

#[derive(Clone, Copy, Default, PartialEq)]
enum Measure {
    Count,
    #[default]
    Bytes,
    Time,
}

impl Measure {
    fn of(self, cell: &MatrixCell) -> u128 {
        [cell.count.into(), cell.bytes, cell.time_ns][self as usize]
    }

    fn describe(self, value: u128) -> String {
        [Cell::Count, Cell::Bytes, Cell::Nanos][self as usize](value).shown()
    }
}

struct Drawn {
    matrix: Matrix,
    texture: TextureHandle,
    /// The least and the greatest value among the cells with messages.
    extremes: Option<(u128, u128)>,
    measure: Measure,
}

#[derive(Default)]
pub struct MatrixChart {
    job: Job<(Focus, Measure, Theme), Drawn>,
    measure: Measure,
}

/// The colour for `part` of the way up the scale. The greatest stands out most from the background.
fn shade(part: f32, theme: Theme) -> Rgb {
    let place = if theme == Theme::Dark { 0.8 * (1.0 - part) } else { part } * (SCALE.len() - 1) as f32;
    let step = (place as usize).min(SCALE.len() - 2);
    Rgb::hex(SCALE[step]).mix(Rgb::hex(SCALE[step + 1]), place - step as f32)
}

fn is_logarithmic((least, greatest): (u128, u128)) -> bool {
    greatest > 100 * least.max(1)
}

fn part_of_scale(value: u128, extremes: (u128, u128)) -> f32 {
    let [value, least, greatest] = [value, extremes.0, extremes.1].map(|value| value as f32);
    match is_logarithmic(extremes) {
        true => (value.ln_1p() - least.ln_1p()) / (greatest.ln_1p() - least.ln_1p()),
        // From zero, so that a difference of a few percent does not look like one of orders.
        false => value / greatest.max(1.0),
    }
}

fn compute(&(ref focus, measure, theme): &(Focus, Measure, Theme), worker: &Worker<Drawn>) -> Result<Drawn> {
    let matrix =
        query::matrix(&focus.trace, &focus.filter.messages(), &focus.rows, focus.range, MOST_CELLS, &worker.progress)?;
    let values = || matrix.cells.iter().filter(|cell| cell.count > 0).map(|cell| measure.of(cell));
    let extremes = values().min().zip(values().max());
    let side = matrix.side.max(1) as usize;
    let mut image = Image::filled(side, side, theme.surface());
    for (pixel, cell) in image.pixels.iter_mut().zip(&matrix.cells).filter(|(_, cell)| cell.count > 0) {
        *pixel = shade(part_of_scale(measure.of(cell), extremes.unwrap_or_default()), theme).opaque();
    }
    Ok(Drawn { texture: style::texture(&worker.context, &image), matrix, extremes, measure })
}

fn ranks_of(matrix: &Matrix, line: u32, world_size: u32) -> RankList {
    let first = matrix.first_rank.0 + line * matrix.ranks_per_cell;
    RankList::from_ranges([first..=(first + matrix.ranks_per_cell).min(world_size).max(first + 1) - 1])
}

impl MatrixChart {
    pub fn show(&mut self, ui: &mut Ui, workspace: &mut Workspace) {
        let copies = super::header(ui, Tab::Matrix, |ui| {
            for (measure, title) in [(Measure::Count, "Count"), (Measure::Bytes, "Bytes"), (Measure::Time, "Time")] {
                ui.selectable_value(&mut self.measure, measure, title);
            }
        });
        let (focus, theme) = (workspace.focus(), style::theme_of(ui));
        self.job.ask(ui, Pace::Chart, (focus.clone(), self.measure, theme), compute);
        let Some(drawn) = super::answer_of(ui, &self.job, |(asked, ..)| asked.trace == focus.trace) else { return };
        let matrix = &drawn.matrix;
        let ranks = |line| ranks_of(matrix, line, focus.trace.world_size());
        if copies {
            let row = |(cell, at): (&MatrixCell, u32)| {
                let [from, to] = [at / matrix.side, at % matrix.side].map(|line| Cell::Text(ranks(line).to_string()));
                ((), vec![from, to, Cell::Count(cell.count.into()), Cell::Bytes(cell.bytes), Cell::Nanos(cell.time_ns)])
            };
            let rows = matrix.cells.iter().zip(0..).filter(|(cell, _)| cell.count > 0).map(row);
            workspace.copy_csv(ui, Table::new(["Sender", "Receiver", "Messages", "Bytes", "Time"], rows).to_csv());
        }
        let Some(extremes) = drawn.extremes else { return style::placeholder(ui, "No messages are sent here") };

        let rest = ui.available_rect_before_wrap();
        let margin = text_width(&focus.trace.world_size().to_string(), style::SMALL.size) + 24.0;
        let side = (rest.width() - margin - 78.0).min(rest.height() - 36.0).floor().max(16.0);
        let grid = Rect::from_min_size((rest.min + vec2(margin, 34.0)).round(), vec2(side, side));
        draw_grid(ui, drawn, grid, extremes);
        draw_axes(ui, matrix, grid, margin);
        draw_scale(ui, drawn.measure, grid, extremes);

        let response = ui.interact(grid, ui.scope_id().with("matrix"), Sense::CLICK);
        style::name(&response, "Messages between ranks");
        let Some(pointer) = response.hover_pos().or(response.interact_pointer_pos()) else { return };
        let size = side / matrix.side as f32;
        let [to, from] = <[f32; 2]>::from((pointer - grid.min) / size).map(|line| (line as u32).min(matrix.side - 1));
        let cell = &matrix.cells[(from * matrix.side + to) as usize];
        let outline = Rect::from_min_size(grid.min + vec2(to as f32, from as f32) * size, vec2(size, size));
        ui.painter().rect_stroke(outline, 0.0, Stroke::new(1.5, theme.text()), StrokeKind::Outside);
        style::readout(&response, |ui| {
            ui.label(style::bold(format!("From {} to {}", ranks(from).describe(), ranks(to).describe())));
            let (messages, time) = (words::counted(cell.count, "message"), words::duration(cell.time_ns));
            // A one-sided transfer has no receive to time it by.
            let flight = if cell.time_ns > 0 { format!(", {time} from send to receive") } else { String::new() };
            ui.label(format!("{messages}, {}{flight}", words::bytes(cell.bytes)));
            ui.weak("Click to find one; right-click to show only these ranks");
        });
        if response.clicked() && cell.count > 0 {
            let [senders, receivers] = [from, to].map(|line| focus.trace.rows_of(Some(&ranks(line))));
            workspace.pick(Pick::Between { senders, receivers, range: focus.range }, Then::Reveal);
        } else if response.secondary_clicked() {
            workspace.filters.ranks =
                RankList::from_ranges([from, to].map(|line| ranks(line).ranges()[0].clone())).to_string();
        }
    }
}

fn draw_grid(ui: &Ui, Drawn { matrix, texture, measure, .. }: &Drawn, grid: Rect, extremes: (u128, u128)) {
    let (painter, theme, size) = (ui.painter(), style::theme_of(ui), grid.width() / matrix.side as f32);
    painter.image(texture.id(), grid, Rect::from_min_max(pos2(0.0, 0.0), pos2(1.0, 1.0)), egui::Color32::WHITE);
    for line in (1..matrix.side).filter(|_| size >= 9.0) {
        painter.hline(grid.x_range(), grid.top() + line as f32 * size, Stroke::new(1.0, theme.background()));
        painter.vline(grid.left() + line as f32 * size, grid.y_range(), Stroke::new(1.0, theme.background()));
    }
    for (cell, at) in matrix.cells.iter().zip(0..).filter(|(cell, _)| size >= 52.0 && cell.count > 0) {
        let centre = grid.min + vec2((at % matrix.side) as f32 + 0.5, (at / matrix.side) as f32 + 0.5) * size;
        let ink = shade(part_of_scale(measure.of(cell), extremes), theme).ink();
        painter.text(centre, Align2::CENTER_CENTER, measure.describe(measure.of(cell)), style::SMALL, ink.into());
    }
}

fn draw_axes(ui: &Ui, matrix: &Matrix, grid: Rect, margin: f32) {
    let (painter, colour) = (ui.painter(), style::theme_of(ui).weak_text().into());
    let count = u64::from(matrix.side) * u64::from(matrix.ranks_per_cell);
    let (first, size) = (u64::from(matrix.first_rank.0), grid.width() / count as f32);
    let step = round_step(((margin - 12.0) / size).ceil() as u64);
    for rank in (first.next_multiple_of(step)..first + count).step_by(step as usize) {
        let along = ((rank - first) as f32 + 0.5) * size;
        painter.text(grid.min + vec2(along, -1.0), Align2::CENTER_BOTTOM, rank, style::SMALL, colour);
        painter.text(grid.min + vec2(-4.0, along), Align2::RIGHT_CENTER, rank, style::SMALL, colour);
    }
    painter.text(grid.center_top() - vec2(0.0, 17.0), Align2::CENTER_BOTTOM, "Receiver", style::SMALL, colour);
    let galley = painter.layout_no_wrap("Sender".into(), style::SMALL, colour);
    let corner = (grid.left_center() + vec2(-margin, galley.size().x / 2.0)).round();
    painter.add(egui::epaint::TextShape::new(corner, galley, colour).with_angle(-std::f32::consts::FRAC_PI_2));
}

fn draw_scale(ui: &Ui, measure: Measure, grid: Rect, extremes: (u128, u128)) {
    const STEPS: u16 = 32;
    let (painter, theme) = (ui.painter(), style::theme_of(ui));
    let bar = Rect::from_x_y_ranges(grid.right() + 8.0..=grid.right() + 17.0, grid.y_range());
    for step in 0..STEPS {
        let [low, high] = [step, step + 1].map(|step| f32::from(step) / f32::from(STEPS));
        let [top, bottom] = [high, low].map(|part| (bar.bottom() - part * bar.height()).round());
        painter.rect_filled(Rect::from_x_y_ranges(bar.x_range(), top..=bottom), 0.0, shade(low.midpoint(high), theme));
    }
    let (least, middle) = if is_logarithmic(extremes) { (extremes.0, "log scale") } else { (0, "") };
    for (align, text) in [
        (Align2::LEFT_TOP, measure.describe(extremes.1)),
        (Align2::LEFT_CENTER, middle.into()),
        (Align2::LEFT_BOTTOM, measure.describe(least)),
    ] {
        painter.text(align.pos_in_rect(&bar) + vec2(13.0, 0.0), align, text, style::SMALL, theme.weak_text().into());
    }
}
