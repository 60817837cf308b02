//! A picture that stands alone, with axes and a legend, as PNG or SVG.

use rankline_analysis::{Effort, Progress, RankList, Result, TimeRange, Trace, query};

use crate::axis::{self, TimeAxis};
use crate::canvas::{Anchor, Area, Canvas, Format, Pen, Point, Sheet, elide, text_width};
use crate::filter::Filter;
use crate::palette::{Colouring, Palette};
use crate::rows::{Arrangement, LabelKind, Lanes, RowLabel, RowLayout, RowScroll};
use crate::shared::Shared;
use crate::timeline::{Heat, INNERMOST, Picture, Scene};
use crate::{legend, ruler, words};

const TEXT_SIZE: f32 = 13.0;
const MARGIN: f32 = 14.0;
const HEADER: f32 = 36.0;
const LEGEND: f32 = 2.0 * legend::LINE;
/// All of a figure's height but its rows.
const TRIM: f32 = HEADER + ruler::HEIGHT + LEGEND + 6.0;

/// What to draw. The default is the whole trace as a PNG.
#[derive(Clone, Debug)]
pub struct Figure {
    pub format: Format,
    /// Cut to the trace's length.
    pub range: TimeRange,
    pub ranks: Option<RankList>,
    /// In pixels. `None` is 1600 wide, and as tall as the rows need, up to 900.
    pub size: Option<[u32; 2]>,
    /// Waits for the exact picture however long it takes. Otherwise a coarse one may come, which says that it is.
    pub exact: bool,
    pub arrows: bool,
    /// The depth of the sampled stacks, from 0, that computing time is filled from.
    pub sampled: Option<u32>,
    pub colouring: Colouring,
    pub heat: Option<Heat>,
}

impl Default for Figure {
    fn default() -> Self {
        let (format, range, colouring) = (Format::Png, TimeRange::ALL, Colouring::default());
        Self {
            format,
            range,
            ranks: None,
            size: None,
            exact: false,
            arrows: true,
            sampled: Some(INNERMOST),
            colouring,
            heat: None,
        }
    }
}

impl Figure {
    pub fn range_in(&self, trace: &Trace) -> TimeRange {
        let whole = axis::whole(trace.duration());
        Some(self.range.intersection(whole)).filter(|part| !part.is_empty()).unwrap_or(whole)
    }
}

/// One of the traces that a figure stacks.
pub struct Run<'a> {
    pub trace: &'a Trace,
    pub title: String,
    pub scene: Scene,
    /// The part of the width that lies before the trace's start, where it is shifted against the others.
    pub lead: f32,
}

pub struct Rendered {
    pub bytes: Vec<u8>,
    pub coarse: bool,
}

/// The timeline of `trace` as the bytes of a PNG or SVG file.
pub fn render(trace: &Trace, figure: &Figure, progress: &Progress) -> Result<Rendered> {
    let lanes: Shared<_> = Lanes::new(trace, &Arrangement::default(), figure.ranks.as_ref(), None).into();
    let natural_height = (TRIM + 64.0 * lanes.all.len() as f32).clamp(300.0, 900.0);
    let scene = Scene {
        axis: TimeAxis { range: figure.range_in(trace), width: 0.0 },
        rows: RowLayout::new(lanes, RowScroll::default(), natural_height),
        scale: 1.0,
        palette: Palette::of_run(trace, &figure.colouring, progress)?.into(),
        filter: Filter::default(),
        arrows: figure.arrows,
        sampled: figure.sampled,
        overlay: None,
        heat: figure.heat.clone(),
    };
    let size = figure.size.unwrap_or([1600, natural_height as u32]);
    let run = Run { trace, title: words::trace_name(trace), scene, lead: 0.0 };
    // A heat map has no coarse form for a large trace.
    render_scenes(&[run], figure.format, size, figure.exact || figure.heat.is_some(), progress)
}

/// Stacks the scenes, each stretched to its part of the figure.
pub fn render_scenes(
    runs: &[Run],
    format: Format,
    pixels: [u32; 2],
    exact: bool,
    progress: &Progress,
) -> Result<Rendered> {
    // Lettering grows with a large picture, and shrinks to leave a small one room for its rows.
    let [width, height] = pixels.map(|side| side.max(1) as f32);
    let part_height = height / runs.len() as f32;
    let scale = (width / 1600.0).min(part_height / 450.0).max(1.0).min(width / 480.0).min(part_height / 220.0);
    let part_size = [width / scale, (part_height / scale).floor()];
    let state_scale = if format == Format::Svg { scale.max(2.0) } else { scale };

    let effort = if exact { Effort::Exact } else { Effort::Patient };
    let panel = |run| Panel::new(run, state_scale, part_size, effort, progress);
    let panels: Vec<Panel> = runs.iter().map(panel).collect::<Result<_>>()?;
    let bytes = format.file(pixels, scale, runs[0].scene.palette.theme.background(), |sheet| {
        panels.iter().zip(0u16..).for_each(|(panel, above)| panel.draw(sheet, f32::from(above) * part_size[1]));
    });
    Ok(Rendered { bytes, coarse: panels.iter().any(|panel| panel.picture.coarse) })
}

/// One trace's part of a figure.
struct Panel<'a> {
    trace: &'a Trace,
    title: &'a str,
    scene: Scene,
    picture: Picture,
    row_labels: Vec<RowLabel>,
    left: f32,
    across: f32,
}

impl<'a> Panel<'a> {
    fn new(run: &'a Run, scale: f32, [width, height]: Point, effort: Effort, progress: &Progress) -> Result<Self> {
        let (trace, mut scene) = (run.trace, Scene { scale, ..run.scene.clone() });
        let (old, rows_height) = (&scene.rows, height - TRIM);
        let lane_height = match old.fits() {
            true => (old.lanes.pinned == 0).then(|| f64::from(rows_height) / old.unpinned().max(1) as f64),
            false => Some(old.lane_height * f64::from(rows_height / old.height)),
        };
        scene.rows = RowLayout::new(old.lanes.clone(), RowScroll { lane_height, passed: old.passed }, rows_height);
        let row_labels = scene.rows.labels(trace);
        let widest = row_labels.iter().map(|label| text_width(&row_text(label), TEXT_SIZE)).fold(30.0, f32::max);
        let left = (MARGIN + widest + 10.0).min(width / 4.0).round();
        let across = (width - left - 2.0 * MARGIN).floor();
        scene.axis.width = (across * (1.0 - run.lead)).round().max(1.0);
        let mut picture = Picture::new(trace, &scene, effort, progress)?;
        if let Some(palette) = scene.palette.separated(trace.tables(), &picture.coverage) {
            scene.palette = palette.into();
            picture = Picture::new(trace, &scene, effort, progress)?;
        }
        Ok(Self { trace, title: &run.title, scene, picture, row_labels, left, across })
    }

    fn draw(&self, sheet: &mut dyn Sheet, top: f32) {
        let size = [self.scene.axis.width, self.scene.rows.height];
        let (start, bottom) = (self.left + self.across - size[0], top + HEADER + size[1]);
        self.draw_header(sheet, top + HEADER / 2.0);
        sheet.inset([start, top + HEADER], size, &self.picture.states, &|canvas| {
            self.picture.draw_arrows_and_signs(canvas);
            self.picture.draw_labels(canvas);
        });
        self.draw_row_labels(sheet, top + HEADER);
        ruler::draw(sheet, self.scene.axis, [start, bottom], self.scene.palette.theme);
        self.draw_legend(
            sheet,
            Area { left: self.left, top: bottom + ruler::HEIGHT, width: self.across, height: LEGEND },
        );
    }

    fn draw_header(&self, canvas: &mut dyn Canvas, y: f32) {
        let (theme, width) = (self.scene.palette.theme, self.across);
        let title = elide(self.title, 15.0, width / 3.0).unwrap_or_default();
        canvas.text([self.left, y], Anchor::Start, &title, 15.0, theme.text());
        let mut notes = Vec::new();
        notes.extend(self.picture.coarse.then(|| "Coarse picture".to_owned()));
        notes.extend((!query::info(self.trace).complete).then(|| "Incomplete trace".to_owned()));
        let colour = if notes.is_empty() { theme.weak_text() } else { theme.warning() };
        notes.extend((self.scene.filter != Filter::default()).then(|| "Filtered".to_owned()));
        let folded = self.scene.rows.lanes_per_band();
        notes.extend((folded > 1).then(|| format!("{} rows to a line", words::count(folded as u64))));
        let (range, helpers) = (self.scene.axis.range, self.scene.rows.lanes.helpers as u64);
        let skips_start_up = range == axis::opening(self.trace) && range != axis::whole(self.trace.duration());
        notes.extend(skips_start_up.then(|| "Without the start and end of MPI".to_owned()));
        notes.extend((helpers > 0).then(|| format!("{} not shown", words::counted(helpers, "empty thread"))));
        notes.extend(self.picture.notes.iter().cloned());
        let notes = elide(&notes.join("  ·  "), 12.0, width - text_width(&title, 15.0) - 20.0).unwrap_or_default();
        canvas.text([self.left + width, y], Anchor::End, &notes, 12.0, colour);
    }

    fn draw_row_labels(&self, canvas: &mut dyn Canvas, top: f32) {
        let theme = self.scene.palette.theme;
        for label in &self.row_labels {
            let size = if label.kind == LabelKind::Tick {
                12.0
            } else {
                TEXT_SIZE.min(self.scene.rows.lane_height as f32 - 1.0).max(11.0)
            };
            let text = elide(&row_text(label), size, self.left - MARGIN).unwrap_or_default();
            let colour = if label.kind == LabelKind::Tail { theme.weak_text() } else { theme.text() };
            canvas.text([self.left - 8.0, top + label.y], Anchor::End, &text, size, colour);
            if label.kind == LabelKind::Tick {
                let y = (top + label.y).floor() + 0.5;
                canvas.line([self.left - 4.0, y], [self.left, y], Pen::solid(theme.weak_text()));
            }
        }
    }

    fn draw_legend(&self, canvas: &mut dyn Canvas, area: Area) {
        let palette = &self.scene.palette;
        if let Some(heat) = &self.picture.heat {
            return heat.draw_key(canvas, area.line(0, legend::LINE), TEXT_SIZE, palette.theme);
        }
        let entry = |state| (words::state_name(self.trace.tables(), state), palette.look(state).colour);
        let entries: Vec<_> = palette.by_size(&self.picture.coverage).into_iter().map(entry).collect();
        legend::draw(canvas, area, &entries, TEXT_SIZE, palette.theme);
    }
}

fn row_text(label: &RowLabel) -> String {
    let separator = if label.name.is_empty() || label.detail.is_empty() { "" } else { ", " };
    format!("{}{separator}{}", label.name, label.detail)
}
