//! The time in view, which all traces share, and the way back to earlier views.

use std::time::{Duration, Instant};

use rankline_analysis::{Nanos, TimeRange};
use rankline_picture::axis;
use rankline_picture::rows::RowScroll;

/// Turns of the wheel closer together than this are one step of the history.
const GESTURE_PAUSE: Duration = Duration::from_millis(700);
const LONGEST_HISTORY: usize = 200;

/// One step of the history.
#[derive(Clone)]
struct Place {
    range: TimeRange,
    /// For each trace.
    rows: Vec<RowScroll>,
}

pub struct View {
    range: TimeRange,
    limits: TimeRange,
    /// The range marked on the ruler. Charts follow it in place of the view.
    pub marked: Option<TimeRange>,
    /// As the last frame ended.
    settled: Place,
    has_jumped: bool,
    earlier: Vec<Place>,
    later: Vec<Place>,
    last_glide: Option<Instant>,
}

impl Default for View {
    fn default() -> Self {
        let range = axis::whole(Nanos(0));
        Self {
            range,
            limits: range,
            marked: None,
            settled: Place { range, rows: Vec::new() },
            has_jumped: false,
            earlier: Vec::new(),
            later: Vec::new(),
            last_glide: None,
        }
    }
}

impl View {
    pub fn range(&self) -> TimeRange {
        self.range
    }

    pub fn limits(&self) -> TimeRange {
        self.limits
    }

    /// A view of everything stays one when a trace is added or grows.
    pub fn set_duration(&mut self, duration: Nanos) {
        let limits = axis::whole(duration);
        self.range = if self.range == self.limits { limits } else { axis::confined(self.range, limits) };
        (self.limits, self.settled.range) = (limits, self.range);
    }

    /// Keeps the same events in view when they all move `later`, into a run of `duration`.
    pub fn follow_shift(&mut self, later: i64, duration: Nanos) {
        let moved = |range: TimeRange| {
            let start = Nanos(range.start.0.saturating_add_signed(later));
            TimeRange::new(start, start + range.duration())
        };
        self.earlier.iter_mut().chain(&mut self.later).for_each(|place| place.range = moved(place.range));
        (self.range, self.marked) = (moved(self.range), self.marked.map(moved));
        // The scale must not change under a drag.
        self.limits = axis::whole(duration.max(self.range.end - Nanos(1)));
        self.settled.range = self.range;
    }

    /// Shows all of a run of `duration`.
    pub fn fit(&mut self, duration: Nanos) {
        self.limits = axis::whole(duration);
        self.jump(self.limits);
    }

    /// Goes to `range` as one step of the history.
    pub fn jump(&mut self, range: TimeRange) {
        self.glide(range);
        self.has_jumped = true;
    }

    /// Goes to `range` as part of a drag or a turn of the wheel.
    pub fn glide(&mut self, range: TimeRange) {
        self.range = axis::confined(range, self.limits);
    }

    /// Adds this frame's move to the history, given how each trace's `rows` lie now. Scrolling them is no move.
    pub fn end_frame(&mut self, rows: Vec<RowScroll>) {
        let before = std::mem::replace(&mut self.settled, Place { range: self.range, rows });
        let has_jumped = std::mem::take(&mut self.has_jumped);
        let has_zoomed =
            before.rows.iter().zip(&self.settled.rows).any(|(old, new)| old.lane_height != new.lane_height);
        if before.range == self.range && !has_zoomed {
            return;
        }
        if has_jumped || self.last_glide.is_none_or(|last| last.elapsed() > GESTURE_PAUSE) {
            self.earlier.drain(..self.earlier.len().saturating_sub(LONGEST_HISTORY));
            self.earlier.push(before);
        }
        self.later.clear();
        self.last_glide = (!has_jumped).then(Instant::now);
    }

    pub fn zoom(&mut self, factor: f64, anchor: f64) {
        self.glide(axis::zoomed(self.range, factor, anchor, self.limits));
    }

    pub fn pan(&mut self, part: f64) {
        self.glide(axis::panned(self.range, part, self.limits));
    }

    /// Makes `target` fill most of the view.
    pub fn frame(&mut self, target: TimeRange) {
        self.jump(axis::centred(target, target.duration().0 / 4 * 6, self.limits));
    }

    /// Moves no more than it takes for `target` to be seen.
    pub fn reveal(&mut self, target: TimeRange) {
        let (span, length) = (self.range.duration().0, target.duration().0);
        if length < span / 100 && length > 0 {
            self.jump(axis::centred(target, length * 12, self.limits));
        } else if length > span {
            self.frame(target);
        } else if target.start < self.range.start || target.end > self.range.end {
            self.jump(axis::centred(target, span, self.limits));
        }
    }

    pub fn can_go(&self, back: bool) -> bool {
        !if back { &self.earlier } else { &self.later }.is_empty()
    }

    /// Gives the rows as they lay then.
    pub fn go(&mut self, back: bool) -> &[RowScroll] {
        let (from, to) = if back { (&mut self.earlier, &mut self.later) } else { (&mut self.later, &mut self.earlier) };
        if let Some(Place { range, rows }) = from.pop() {
            self.range = axis::confined(range, self.limits);
            to.push(std::mem::replace(&mut self.settled, Place { range: self.range, rows }));
            self.last_glide = None;
        }
        &self.settled.rows
    }
}
