//! Where each lane lies. Lanes too thin to see share a band.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::lanes::Lanes;
use crate::shared::Shared;

const THINNEST_BAND: f64 = 2.0;
const TALLEST_LANE: f64 = 400.0;
/// Unless the user zooms in, a few lanes leave room empty and grow no further.
const TALLEST_FITTED_LANE: f64 = 104.0;
/// Tall enough for a name.
const READABLE_LANE: f64 = 22.0;
const PINNED_GAP: f64 = 6.0;

/// How far the rows are zoomed and scrolled.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowScroll {
    /// `None` fits all lanes in.
    pub lane_height: Option<f64>,
    /// The unpinned lanes that are scrolled off the top.
    pub passed: f64,
}

/// Lanes that share one line of the picture.
#[derive(Clone, Debug, PartialEq)]
pub struct Band {
    pub lanes: Range<usize>,
    pub top: f32,
    pub bottom: f32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RowLayout {
    pub lanes: Shared<Lanes>,
    pub height: f32,
    pub lane_height: f64,
    pub passed: f64,
    pinned_height: f64,
    fitting_height: f64,
}

impl RowLayout {
    pub fn new(lanes: Shared<Lanes>, scroll: RowScroll, height: f32) -> Self {
        let full = f64::from(height.max(1.0));
        let pinned_height = (full / lanes.all.len().max(1) as f64)
            .clamp(READABLE_LANE, TALLEST_FITTED_LANE)
            .min(0.5 * full / lanes.pinned.max(1) as f64);
        let mut layout = Self { lanes, height, lane_height: 1.0, passed: 0.0, pinned_height, fitting_height: 1.0 };
        let (room, count) = (layout.room(), layout.unpinned() as f64);
        layout.fitting_height = (room / count.max(1.0)).min(TALLEST_FITTED_LANE);
        layout.lane_height = scroll.lane_height.unwrap_or(0.0).min(TALLEST_LANE).max(layout.fitting_height);
        layout.passed = scroll.passed.min(count - room / layout.lane_height).max(0.0);
        layout
    }

    pub fn unpinned(&self) -> usize {
        self.lanes.all.len() - self.lanes.pinned
    }

    /// Where the lanes that scroll begin.
    pub fn scroll_top(&self) -> f64 {
        if self.lanes.pinned == 0 { 0.0 } else { (self.lanes.pinned as f64 * self.pinned_height + PINNED_GAP).round() }
    }

    /// The height left to the lanes that scroll.
    pub fn room(&self) -> f64 {
        (f64::from(self.height) - self.scroll_top()).max(1.0)
    }

    /// Whether all lanes are in view.
    pub fn fits(&self) -> bool {
        self.lane_height * self.unpinned() as f64 <= self.room() + 0.5
    }

    /// The top and bottom of a lane, in or out of view.
    pub fn extent(&self, lane: usize) -> (f64, f64) {
        let (top, height) = match lane.checked_sub(self.lanes.pinned) {
            Some(unpinned) => (self.y_of(unpinned as f64), self.lane_height),
            None => (lane as f64 * self.pinned_height, self.pinned_height),
        };
        (top, top + height)
    }

    /// Where a position among the unpinned lanes lies.
    pub fn y_of(&self, unpinned: f64) -> f64 {
        self.scroll_top() + (unpinned - self.passed) * self.lane_height
    }

    pub fn position_at(&self, y: f64) -> f64 {
        self.passed + (y - self.scroll_top()) / self.lane_height
    }

    /// The unpinned lanes that are at least partly in view.
    pub fn scrolled_lanes(&self) -> Range<usize> {
        let end = ((self.position_at(self.height.into()) - 1e-6).ceil().max(0.0) as usize).min(self.unpinned());
        self.lanes.pinned + (self.passed as usize).min(end)..self.lanes.pinned + end
    }

    pub fn shows(&self, lane: usize) -> bool {
        lane < self.lanes.pinned || self.scrolled_lanes().contains(&lane)
    }

    /// A power of two, with bands starting at its multiples: those the index has summed, and they hold still in a scroll.
    pub fn lanes_per_band(&self) -> usize {
        ((THINNEST_BAND / self.lane_height).ceil() as usize).next_power_of_two()
    }

    pub fn band_of(&self, lane: usize) -> Band {
        let lanes = match lane.checked_sub(self.lanes.pinned) {
            Some(unpinned) => {
                let first = lane - unpinned % self.lanes_per_band();
                first..(first + self.lanes_per_band()).min(self.lanes.all.len())
            }
            None => lane..lane + 1,
        };
        Band { top: self.extent(lanes.start).0 as f32, bottom: self.extent(lanes.end - 1).1 as f32, lanes }
    }

    /// The bands in view, from the top.
    pub fn bands(&self) -> Vec<Band> {
        let scrolled = self.scrolled_lanes();
        let first = if scrolled.is_empty() { scrolled.end } else { self.band_of(scrolled.start).lanes.start };
        let firsts = (0..self.lanes.pinned).chain((first..scrolled.end).step_by(self.lanes_per_band()));
        firsts.map(|lane| self.band_of(lane)).collect()
    }

    pub fn band_at(&self, y: f32) -> Option<Band> {
        let y = f64::from(y);
        let lane = match y {
            ..0.0 => None,
            _ if y < self.scroll_top() => Some((y / self.pinned_height) as usize).filter(|&at| at < self.lanes.pinned),
            _ => Some(self.lanes.pinned + self.position_at(y) as usize).filter(|&at| at < self.lanes.all.len()),
        };
        lane.map(|lane| self.band_of(lane))
    }

    /// The part of a band that states fill; the rest parts it from its neighbours.
    pub fn filled(&self, band: &Band) -> (f32, f32) {
        let height = band.bottom - band.top;
        let gap = if height < 6.0 { 0.0 } else { (height * 0.12).max(1.0).max((height - 100.0) * 0.6).round() };
        let above = (gap / 2.0).floor();
        (band.top + above, band.bottom - (gap - above))
    }

    fn scroll(&self, lane_height: f64, passed: f64) -> RowScroll {
        if lane_height <= self.fitting_height {
            return RowScroll::default();
        }
        let passed = passed.min(self.unpinned() as f64 - self.room() / lane_height).max(0.0);
        RowScroll { lane_height: Some(lane_height), passed }
    }

    /// Lanes `factor` times as tall, with the one at `y` staying put.
    pub fn zoomed(&self, factor: f64, y: f64) -> RowScroll {
        let lane_height = (self.lane_height * factor).min(TALLEST_LANE);
        self.scroll(lane_height, self.position_at(y) - (y - self.scroll_top()) / lane_height)
    }

    pub fn scrolled(&self, pixels: f64) -> RowScroll {
        self.scroll(self.lane_height, self.passed + pixels / self.lane_height)
    }

    /// Makes the lanes between two heights fill the view.
    pub fn stretched(&self, top: f64, bottom: f64) -> RowScroll {
        let (first, end) = (self.position_at(top).max(0.0).floor(), self.position_at(bottom).ceil());
        self.scroll((self.room() / (end - first).max(1.0)).min(TALLEST_LANE), first)
    }

    /// Brings `lane` into view, tall enough to read.
    pub fn revealing(&self, lane: usize) -> RowScroll {
        const LEGIBLE: f64 = 9.0;
        let (top, bottom) = self.extent(lane);
        let in_view = top >= self.scroll_top() - 0.5 && bottom <= f64::from(self.height) + 0.5;
        if lane < self.lanes.pinned || in_view && self.lane_height >= LEGIBLE {
            return self.scrolled(0.0);
        }
        let lane_height = self.lane_height.max(READABLE_LANE);
        self.scroll(lane_height, (lane - self.lanes.pinned) as f64 + 0.5 - self.room() / lane_height / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use rankline_analysis::RowId;

    use super::super::lanes::{Lane, LaneKind};
    use super::*;

    fn lanes(count: u32, pinned: usize) -> Shared<Lanes> {
        let mut lanes = Lanes::default();
        lanes.all = (0..count).map(|row| Lane { process: row, kind: LaneKind::Thread(RowId(row)) }).collect();
        lanes.pinned = pinned;
        lanes.into()
    }

    #[test]
    fn any_number_of_lanes_fits_with_each_in_one_band() {
        for (count, pinned) in [(0, 0), (1, 0), (1, 1), (7, 2), (349, 0), (351, 0), (300_000, 0), (300_001, 3)] {
            let layout = RowLayout::new(lanes(count, pinned), RowScroll::default(), 700.0);
            let bands = layout.bands();
            assert!(bands.iter().flat_map(|band| band.lanes.clone()).eq(0..count as usize), "{count}");
            assert!(bands.len() <= 350 && bands.iter().all(|band| band.bottom <= 700.01), "{count}");
            for band in &bands {
                assert_eq!(layout.band_at(band.top.midpoint(band.bottom)).as_ref(), Some(band));
            }
        }
    }

    #[test]
    fn one_lane_of_many_can_be_revealed_and_zooming_out_fits_again() {
        let many = lanes(300_000, 0);
        let scroll = RowLayout::new(many.clone(), RowScroll::default(), 700.0).revealing(123_456);
        let layout = RowLayout::new(many, scroll, 700.0);
        assert_eq!(layout.band_at(350.0).unwrap().lanes, 123_456..123_457);
        assert_eq!(layout.zoomed(1e-6, 350.0), RowScroll::default());
    }
}
