//! The timeline's picture: states as pixels, with arrows, signs and names over them. The window and `render` share it.

mod arrows;
mod columns;
mod heat;
mod hit;
mod overlay;
mod sampled;
mod signs;
mod states;
mod stragglers;
mod strip;
mod traffic;

use std::ops::Range;

pub use arrows::{Arrow, head_of};
pub use heat::{Heat, HeatMap};
pub use hit::Hit;
pub use overlay::Overlay;
use rankline_analysis::{Effort, Progress, Result, RowId, RowSet, Trace};
pub use sampled::{INNERMOST, distinct_stretch};
pub use signs::{Sign, SignKind};
pub use states::summary_image;

use crate::axis::TimeAxis;
use crate::canvas::{Anchor, Area, Canvas, Image, Pen, Point, text_width};
use crate::colour::Rgb;
use crate::filter::Filter;
use crate::palette::{Coverage, Palette};
use crate::rows::{Band, RowLayout};
use crate::shared::Shared;

pub const LABEL_SIZE: f32 = 12.0;

/// All that a picture of a trace depends on.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    pub axis: TimeAxis,
    pub rows: RowLayout,
    /// Pixels to the point.
    pub scale: f32,
    pub palette: Shared<Palette>,
    pub filter: Filter,
    pub arrows: bool,
    /// The depth of the sampled stacks, from 0, that computing time is filled from.
    pub sampled: Option<u32>,
    pub overlay: Option<Overlay>,
    /// What the rows are coloured by, in place of their functions.
    pub heat: Option<Heat>,
}

/// A state's name.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub area: Area,
    pub text: String,
    /// The colour around it.
    pub fill: Rgb,
    /// Its area is filled first, as a line or a pattern would run through it.
    pub is_backed: bool,
}

impl Label {
    fn new([x, y]: Point, text: String, fill: Rgb, is_backed: bool) -> Self {
        let (width, height) = (text_width(&text, LABEL_SIZE) + 4.0, LABEL_SIZE + 2.0);
        Self { area: Area { left: x - width / 2.0, top: y - height / 2.0, width, height }, text, fill, is_backed }
    }

    pub fn draw(&self, canvas: &mut dyn Canvas) {
        if self.is_backed {
            canvas.fill(self.area, self.fill);
        }
        canvas.text(self.area.centre(), Anchor::Middle, &self.text, LABEL_SIZE, self.fill.ink());
    }

    pub fn is_crossed_by(&self, [from, to]: [Point; 2]) -> bool {
        let (area, mut enters, mut leaves) = (self.area, 0.0f32, 1.0f32);
        for (axis, edges) in [[area.left, area.right()], [area.top, area.bottom()]].into_iter().enumerate() {
            let [one, other] = edges.map(|edge| (edge - from[axis]) / (to[axis] - from[axis]));
            (enters, leaves) = (enters.max(one.min(other)), leaves.min(one.max(other)));
        }
        enters <= leaves
    }
}

#[derive(Default)]
pub struct Picture {
    pub states: Image,
    pub arrows: Vec<Arrow>,
    /// The messages are too many for arrows.
    pub has_dense_traffic: bool,
    pub heat: Option<HeatMap>,
    pub signs: Vec<Sign>,
    /// The ends of each line along a band in which a few rows work on alone.
    pub stragglers: Vec<[Point; 2]>,
    pub critical_path: Vec<[Point; 2]>,
    pub labels: Vec<Label>,
    /// How much of the picture each region covers. It orders the legend, and is no statistic.
    pub coverage: Coverage,
    /// The depth in view of each open call stack.
    pub depths: Vec<(RowId, u32)>,
    /// The most frames that a sample in view has.
    pub sampled_depth: u32,
    /// What a reader could not tell from looking, such as that messages have no arrows.
    pub notes: Vec<String>,
    /// Drawn from coarser summaries than its pixels; [`Effort::Exact`] would do better.
    pub coarse: bool,
}

impl Scene {
    /// The lines of pixels that `band` fills and that are in view.
    fn lines_of(&self, band: &Band) -> Range<usize> {
        let (top, bottom) = self.rows.filled(band);
        let ceiling = if band.lanes.start < self.rows.lanes.pinned { 0.0 } else { self.rows.scroll_top() as f32 };
        let [first, end] = [top.max(ceiling), bottom.min(self.rows.height)].map(|y| (y * self.scale).round() as usize);
        first..end
    }
}

impl Picture {
    fn blank(scene: &Scene) -> Self {
        let [width, height] =
            [scene.axis.width, scene.rows.height].map(|side| (side * scene.scale).round().max(1.0) as usize);
        Self { states: Image::filled(width, height, scene.palette.theme.background()), ..Self::default() }
    }

    pub fn new(trace: &Trace, scene: &Scene, effort: Effort, progress: &Progress) -> Result<Self> {
        let bands = scene.rows.bands();
        let rows: Vec<RowSet> = bands.iter().map(|band| scene.rows.lanes.rows_in(trace, band.lanes.clone())).collect();
        let mut picture = match &scene.heat {
            Some(heat) => heat::paint(trace, scene, heat, (&bands, &rows), effort, progress)?,
            None => states::paint(trace, scene, &bands, &rows, effort, progress)?,
        };
        if scene.palette.is_highlighting() && scene.heat.is_none() {
            picture.notes.push("Matches in full colour, however short".into());
        }
        if let Some(from) = trace.events_from().filter(|&from| from > scene.axis.range.start) {
            picture.notes.push(format!("Before {from}: shares of time from a summary, not single calls"));
        }
        if let Some(overlay) = &scene.overlay {
            overlay::add(&mut picture, scene, overlay);
        }
        if scene.arrows {
            arrows::add(&mut picture, trace, scene, &bands, &rows, effort, progress)?;
        }
        signs::add_markers(&mut picture, trace, scene, &rows, progress)?;
        let lines =
            || picture.arrows.iter().map(|arrow| [arrow.from, arrow.to]).chain(picture.critical_path.iter().copied());
        for label in &mut picture.labels {
            label.is_backed = label.is_backed || lines().any(|line| label.is_crossed_by(line));
        }
        Ok(picture)
    }

    pub fn draw_arrows_and_signs(&self, canvas: &mut dyn Canvas) {
        for &[from, to] in &self.stragglers {
            canvas.line(from, to, Pen { width: 2.0, dashed: true, ..Pen::solid(Rgb::hex(0xbfe6ff)) });
        }
        self.arrows.iter().for_each(|arrow| arrow.draw(canvas));
        overlay::draw_path(canvas, &self.critical_path);
        self.signs.iter().for_each(|sign| sign.draw(canvas));
    }

    pub fn draw_labels(&self, canvas: &mut dyn Canvas) {
        self.labels.iter().for_each(|label| label.draw(canvas));
    }
}
