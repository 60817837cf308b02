//! The time in view, which all traces share, and the way back to earlier views.

use std::time::{Duration, Instant};

use rankline_analysis::{Nanos, TimeRange};
use rankline_picture::axis;

/// Turns of the wheel closer together than this are one step of the history.
const GESTURE_PAUSE: Duration = Duration::from_millis(700);
const LONGEST_HISTORY: usize = 200;

pub struct View {
    range: TimeRange,
    limits: TimeRange,
    /// The range marked on the ruler. Charts follow it in place of the view.
    pub marked: Option<TimeRange>,
    earlier: Vec<TimeRange>,
    later: Vec<TimeRange>,
    last_glide: Option<Instant>,
}

impl Default for View {
    fn default() -> Self {
        let range = axis::whole(Nanos(0));
        Self { range, limits: range, marked: None, earlier: Vec::new(), later: Vec::new(), last_glide: None }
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
        self.limits = limits;
    }

    /// Goes to `range` as one step of the history.
    pub fn jump(&mut self, range: TimeRange) {
        self.last_glide = None;
        self.glide(range);
        self.last_glide = None;
    }

    /// Goes to `range` as part of a drag or a turn of the wheel.
    pub fn glide(&mut self, range: TimeRange) {
        let range = axis::confined(range, self.limits);
        if range == self.range {
            return;
        }
        if self.last_glide.is_none_or(|last| last.elapsed() > GESTURE_PAUSE) {
            self.earlier.drain(..self.earlier.len().saturating_sub(LONGEST_HISTORY));
            self.earlier.push(self.range);
        }
        self.later.clear();
        (self.range, self.last_glide) = (range, Some(Instant::now()));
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

    pub fn go(&mut self, back: bool) {
        let (from, to) = if back { (&mut self.earlier, &mut self.later) } else { (&mut self.later, &mut self.earlier) };
        if let Some(range) = from.pop() {
            to.push(std::mem::replace(&mut self.range, axis::confined(range, self.limits)));
            self.last_glide = None;
        }
    }
}
