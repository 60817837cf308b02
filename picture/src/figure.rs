//! A picture that stands alone, with axes and a legend, as PNG or SVG.

use std::collections::BTreeSet;
use std::path::Path;

use rankline_analysis::{Effort, Progress, RankList, Result, TimeRange, Trace, query};

use crate::axis::{self, TimeAxis};
use crate::canvas::{Anchor, Canvas, Image, Pen, Point, Raster, Svg, elide, text_width};
use crate::filter::Filter;
use crate::palette::{Colouring, Palette};
use crate::rows::{Arrangement, LabelKind, Lanes, RowLabel, RowLayout, RowScroll};
use crate::shared::Shared;
use crate::timeline::{INNERMOST, Picture, Scene};
use crate::words;

const TEXT_SIZE: f32 = 13.0;
const MARGIN: f32 = 14.0;
const HEADER: f32 = 36.0;
const RULER: f32 = 48.0;
const LEGEND_LINE: f32 = 20.0;
const LEGEND_LINES: usize = 2;
/// All of a figure's height but its rows.
const TRIM: f32 = HEADER + RULER + LEGEND_LINE * LEGEND_LINES as f32 + 6.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Png,
    Svg,
}

impl Format {
    /// The format that the file's ending names.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "png" => Some(Self::Png),
            "svg" => Some(Self::Svg),
            _ => None,
        }
    }
}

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
}

impl Default for Figure {
    fn default() -> Self {
        let (format, range, colouring) = (Format::Png, TimeRange::ALL, Colouring::default());
        Self { format, range, ranks: None, size: None, exact: false, arrows: true, sampled: Some(INNERMOST), colouring }
    }
}

pub struct Rendered {
    pub bytes: Vec<u8>,
    pub coarse: bool,
}

/// The timeline of `trace` as the bytes of a PNG or SVG file.
pub fn render(trace: &Trace, figure: &Figure, progress: &Progress) -> Result<Rendered> {
    let lanes: Shared<_> = Lanes::new(trace, &Arrangement::default(), figure.ranks.as_ref(), None).into();
    let natural_height = (TRIM + 64.0 * lanes.all.len() as f32).clamp(300.0, 900.0);
    let whole = axis::whole(trace.duration());
    let scene = Scene {
        axis: TimeAxis {
            range: Some(figure.range.intersection(whole)).filter(|part| !part.is_empty()).unwrap_or(whole),
            width: 0.0,
        },
        rows: RowLayout::new(lanes, RowScroll::default(), natural_height),
        scale: 1.0,
        palette: Palette::new(trace.tables(), &figure.colouring, &BTreeSet::new()).into(),
        filter: Filter::default(),
        arrows: figure.arrows,
        sampled: figure.sampled,
        overlay: None,
    };
    let size = figure.size.unwrap_or([1600, natural_height as u32]);
    render_scenes(&[(trace, words::trace_name(trace), scene)], figure.format, size, figure.exact, progress)
}

/// Stacks the scenes, each stretched to its part of the figure.
pub fn render_scenes(
    scenes: &[(&Trace, String, Scene)],
    format: Format,
    pixels: [u32; 2],
    exact: bool,
    progress: &Progress,
) -> Result<Rendered> {
    // Lettering grows with a large picture, and shrinks to leave a small one room for its rows.
    let [width, height] = pixels.map(|side| side.max(1) as f32);
    let part_height = height / scenes.len() as f32;
    let scale = (width / 1600.0).min(part_height / 450.0).max(1.0).min(width / 480.0).min(part_height / 220.0);
    let (size, part_size) = ([width / scale, height / scale], [width / scale, (part_height / scale).floor()]);
    let state_scale = if format == Format::Svg { scale.max(2.0) } else { scale };

    let mut panels = Vec::new();
    for (trace, title, scene) in scenes {
        panels.push(Panel::new(
            trace,
            title,
            Scene { scale: state_scale, ..scene.clone() },
            part_size,
            exact,
            progress,
        )?);
    }
    let background = scenes[0].2.palette.theme.background();
    let draw = |canvas: &mut dyn Canvas| {
        canvas.rectangle([0.0, 0.0], size, background);
        panels.iter().zip(0u16..).for_each(|(panel, above)| panel.draw(canvas, f32::from(above) * part_size[1]));
    };
    let bytes = match format {
        Format::Png => {
            let mut raster = Raster { image: Image::filled(width as usize, height as usize, background), scale };
            draw(&mut raster);
            raster.image.to_png()
        }
        Format::Svg => {
            let mut svg = Svg::default();
            draw(&mut svg);
            svg.finish(size, pixels).into_bytes()
        }
    };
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
}

impl<'a> Panel<'a> {
    fn new(
        trace: &'a Trace,
        title: &'a str,
        mut scene: Scene,
        [width, height]: Point,
        exact: bool,
        progress: &Progress,
    ) -> Result<Self> {
        let (old, rows_height) = (&scene.rows, height - TRIM);
        let lane_height = (!old.fits()).then(|| old.lane_height * f64::from(rows_height / old.height));
        scene.rows = RowLayout::new(old.lanes.clone(), RowScroll { lane_height, passed: old.passed }, rows_height);
        let row_labels = scene.rows.labels(trace);
        let widest = row_labels.iter().map(|label| text_width(&row_text(label), TEXT_SIZE)).fold(30.0, f32::max);
        let left = (MARGIN + widest + 10.0).min(width / 4.0).round();
        scene.axis.width = (width - left - 2.0 * MARGIN).floor();
        let picture = Picture::new(trace, &scene, if exact { Effort::Exact } else { Effort::Patient }, progress)?;
        Ok(Self { trace, title, scene, picture, row_labels, left })
    }

    fn draw(&self, canvas: &mut dyn Canvas, top: f32) {
        let size = [self.scene.axis.width, self.scene.rows.height];
        self.draw_header(canvas, top + HEADER / 2.0);
        canvas.inset([self.left, top + HEADER], size, &self.picture.states, &|canvas| {
            self.picture.draw_arrows_and_signs(canvas);
            self.picture.draw_labels(canvas);
        });
        self.draw_row_labels(canvas, top + HEADER);
        self.draw_ruler(canvas, top + HEADER + size[1]);
        self.draw_legend(canvas, top + HEADER + size[1] + RULER + LEGEND_LINE / 2.0);
    }

    fn draw_header(&self, canvas: &mut dyn Canvas, y: f32) {
        let (theme, width) = (self.scene.palette.theme, self.scene.axis.width);
        let title = elide(self.title, 15.0, width / 3.0).unwrap_or_default();
        canvas.text([self.left, y], Anchor::Start, &title, 15.0, theme.text());
        let mut notes = Vec::new();
        notes.extend(self.picture.coarse.then(|| "Coarse picture".to_owned()));
        notes.extend((!query::info(self.trace).complete).then(|| "Incomplete trace".to_owned()));
        let colour = if notes.is_empty() { theme.weak_text() } else { theme.warning() };
        notes.extend((self.scene.filter != Filter::default()).then(|| "Filtered".to_owned()));
        let folded = self.scene.rows.lanes_per_band();
        notes.extend((folded > 1).then(|| format!("{} rows to a line", words::count(folded as u64))));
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

    fn draw_ruler(&self, canvas: &mut dyn Canvas, top: f32) {
        let (theme, width) = (self.scene.palette.theme, self.scene.axis.width);
        let (pen, y) = (Pen::solid(theme.weak_text()), top + 2.5);
        canvas.line([self.left, y], [self.left + width, y], pen);
        let ticks = self.scene.axis.ticks();
        for (x, label) in ticks.marks {
            let x = (self.left + x).floor() + 0.5;
            canvas.line([x, y], [x, y + if label.is_some() { 6.0 } else { 3.0 }], pen);
            if let Some(label) = label {
                let last_middle = self.left + width + 2.0 * MARGIN - text_width(&label, TEXT_SIZE) / 2.0 - 2.0;
                canvas.text([x.min(last_middle), y + 16.0], Anchor::Middle, &label, TEXT_SIZE, theme.text());
            }
        }
        let caption = ticks.origin.map_or("Time".into(), |origin| format!("Time after {origin}"));
        canvas.text([self.left + width / 2.0, y + 34.0], Anchor::Middle, &caption, 12.0, theme.weak_text());
    }

    /// The regions that cover most of the picture, as many as there is room for.
    fn draw_legend(&self, canvas: &mut dyn Canvas, top: f32) {
        const ROOM_FOR_REST: f32 = 70.0;
        let (palette, width) = (&self.scene.palette, self.scene.axis.width);
        let mut regions: Vec<_> = self.picture.coverage.iter().filter(|(id, _)| !palette.look(**id).hidden).collect();
        regions.sort_by(|a, b| b.1.total_cmp(a.1));
        let (mut x, mut line) = (0.0, 0);
        for (position, &(&region, _)) in regions.iter().enumerate() {
            let name = words::state_name(self.trace.tables(), region);
            let name = elide(&name, TEXT_SIZE, 260.0).unwrap_or_default();
            let needed = 18.0 + text_width(&name, TEXT_SIZE);
            if x + needed > width && line + 1 < LEGEND_LINES {
                (x, line) = (0.0, line + 1);
            }
            let at = [(self.left + x).round(), top + line as f32 * LEGEND_LINE];
            if line + 1 == LEGEND_LINES && x + needed + ROOM_FOR_REST > width {
                let rest = format!("{} more", regions.len() - position);
                return canvas.text(at, Anchor::Start, &rest, TEXT_SIZE, palette.theme.weak_text());
            }
            canvas.rectangle([at[0], at[1] - 6.0], [12.0, 12.0], palette.look(region).colour);
            canvas.text([at[0] + 18.0, at[1]], Anchor::Start, &name, TEXT_SIZE, palette.theme.text());
            x += needed + 20.0;
        }
    }
}

fn row_text(label: &RowLabel) -> String {
    let separator = if label.name.is_empty() || label.detail.is_empty() { "" } else { ", " };
    format!("{}{separator}{}", label.name, label.detail)
}
