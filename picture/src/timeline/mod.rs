//! The timeline's picture: states as pixels, with arrows, signs and names over them. The window and `render` share it.

mod arrows;
mod bundles;
mod columns;
mod hit;
mod overlay;
mod sampled;
mod signs;
mod states;
mod stragglers;
mod strip;

use std::collections::BTreeMap;

pub use arrows::{Arrow, Cargo, head_of};
pub use hit::Hit;
pub use overlay::Overlay;
use rankline_analysis::format::RegionId;
use rankline_analysis::{Effort, Progress, Result, RowId, RowSet, Trace};
pub use sampled::{INNERMOST, distinct_stretch};
pub use signs::{Sign, SignKind};
pub use states::summary_image;

use crate::axis::TimeAxis;
use crate::canvas::{Anchor, Canvas, Image, Pen, Point, text_width};
use crate::colour::Rgb;
use crate::filter::Filter;
use crate::palette::Palette;
use crate::rows::RowLayout;
use crate::shared::Shared;

pub const LABEL_SIZE: f32 = 12.0;
pub const COUNT_SIZE: f32 = 10.0;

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
}

/// A state's name, or the count on a bundle of arrows.
#[derive(Clone, Debug, PartialEq)]
pub struct Label {
    pub centre: [f32; 2],
    pub text: String,
    pub colour: Rgb,
    /// The colour of a count's badge.
    pub badge: Option<Rgb>,
}

#[derive(Default)]
pub struct Picture {
    pub states: Image,
    pub arrows: Vec<Arrow>,
    pub signs: Vec<Sign>,
    /// The ends of each line along a band in which a few rows work on alone.
    pub stragglers: Vec<[Point; 2]>,
    pub critical_path: Vec<[Point; 2]>,
    pub labels: Vec<Label>,
    /// How much of the picture each region covers. It orders the legend, and is no statistic.
    pub coverage: BTreeMap<RegionId, f32>,
    /// The depth in view of each open call stack.
    pub depths: Vec<(RowId, u32)>,
    /// The most frames that a sample in view has.
    pub sampled_depth: u32,
    /// What a reader could not tell from looking, such as that the arrows are bundles.
    pub notes: Vec<String>,
    /// Drawn from coarser summaries than its pixels; [`Effort::Exact`] would do better.
    pub coarse: bool,
}

impl Picture {
    pub fn new(trace: &Trace, scene: &Scene, effort: Effort, progress: &Progress) -> Result<Self> {
        let bands = scene.rows.bands();
        let rows: Vec<RowSet> = bands.iter().map(|band| scene.rows.lanes.rows_in(trace, band.lanes.clone())).collect();
        let mut picture = states::paint(trace, scene, &bands, &rows, effort, progress)?;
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
        for Label { centre: [x, y], text, colour, badge } in &self.labels {
            if let Some(badge) = *badge {
                let width = text_width(text, COUNT_SIZE) + 6.0;
                canvas.rectangle([(x - width / 2.0).round(), (y - 6.5).round()], [width.round(), 13.0], badge);
            }
            canvas.text([*x, *y], Anchor::Middle, text, if badge.is_some() { COUNT_SIZE } else { LABEL_SIZE }, *colour);
        }
    }
}
