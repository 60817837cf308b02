//! What the timeline keeps for one trace: its picture, which a worker paints, and what the pointer is doing there.

pub mod hover;

use egui::{Pos2, TextureHandle};
use rankline_analysis::{Result, TimeRange, Trace};
use rankline_picture::canvas::Raster;
use rankline_picture::rows::{Band, Lanes};
use rankline_picture::shared::Shared;
use rankline_picture::timeline::{Picture, Scene};

use self::hover::Hover;
use crate::job::{Job, Worker};
use crate::style;

/// The band that was clicked, and the lanes as they were then.
#[derive(Clone)]
pub struct MenuTarget {
    pub lanes: Shared<Lanes>,
    pub band: Band,
}

pub struct Drawn {
    pub texture: TextureHandle,
    pub picture: Picture,
}

#[derive(Default)]
pub struct Pane {
    pub job: Job<(Shared<Trace>, Scene), Drawn>,
    pub hover: Hover,
    /// Where a drag with Shift began.
    pub box_corner: Option<Pos2>,
    pub menu: Option<MenuTarget>,
}

impl Pane {
    pub fn picture(&self) -> Option<&Picture> {
        self.job.answer().map(|drawn| &drawn.picture)
    }

    pub fn shows(&self, range: TimeRange) -> bool {
        range.is_empty()
            || self.job.fresh().is_some()
                && self.job.answered().is_some_and(|((_, scene), _)| scene.axis.range == range)
    }
}

pub fn paint((trace, scene): &(Shared<Trace>, Scene), worker: &Worker<Drawn>) -> Result<Drawn> {
    worker.refine(|effort| {
        let mut picture = Picture::new(trace, scene, effort, &worker.progress)?;
        let mut raster = Raster { image: std::mem::take(&mut picture.states), scale: scene.scale };
        picture.draw_arrows_and_signs(&mut raster);
        let coarse = picture.coarse;
        Ok((Drawn { texture: style::texture(&worker.context, &raster.image), picture }, coarse))
    })
}
