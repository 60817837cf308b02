//! Time across the picture: between nanoseconds and pixels, zooming, panning, and the ruler's ticks.

use rankline_analysis::{Nanos, TimeRange, Trace};

use crate::words;

/// The deepest zoom: a nanosecond is then some tens of pixels wide.
pub const SHORTEST_VIEW: u64 = 40;

/// `range` laid across `width` pixels. Times are subtracted as integers first, so nothing is lost in a long trace.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeAxis {
    pub range: TimeRange,
    pub width: f32,
}

pub struct Ticks {
    /// What the labels count from, when they would be too long counted from zero.
    pub origin: Option<String>,
    /// Each tick's place, with a label on the major ones.
    pub marks: Vec<(f32, Option<String>)>,
}

impl TimeAxis {
    pub fn nanos_per_pixel(self) -> f64 {
        self.range.duration().0.max(1) as f64 / f64::from(self.width.max(1.0))
    }

    pub fn exact_x(self, time: Nanos) -> f64 {
        (time.0 as i64 - self.range.start.0 as i64) as f64 / self.nanos_per_pixel()
    }

    /// Far-off times are brought near enough for f32.
    pub fn x(self, time: Nanos) -> f32 {
        self.exact_x(time).clamp(-1e5, 1e5) as f32
    }

    pub fn time(self, x: f32) -> Nanos {
        Nanos(self.range.start.0.saturating_add_signed((f64::from(x) * self.nanos_per_pixel()).floor() as i64))
    }

    /// `time`, with as many digits as a pixel resolves.
    pub fn describe(self, time: Nanos) -> String {
        words::moment(time, self.nanos_per_pixel() as u64)
    }

    pub fn ticks(self) -> Ticks {
        const LABEL_SPACING: f64 = 100.0;
        let (start, end) = (self.range.start.0, self.range.end.0);
        let step = round_step((LABEL_SPACING * self.nanos_per_pixel()) as u64);
        let power = 10u64.pow(step.ilog10());
        let origin_step = 1000u64.saturating_pow(self.range.duration().0.max(1).ilog(1000) + 1);
        let origin = if end / power >= 100_000 { start - start % origin_step } else { 0 };
        let unit = words::unit_of((end - origin).saturating_sub(1).max(step));
        let sign = if origin > 0 { "+" } else { "" };
        let minor_step = (step / if step / power == 2 { 4 } else { 5 }).max(1);
        let mark = |time: u64| {
            let label = || format!("{sign}{}", words::in_unit(time - origin, unit, step));
            (self.x(Nanos(time)), time.is_multiple_of(step).then(label))
        };
        Ticks {
            origin: (origin > 0).then(|| words::moment(Nanos(origin), origin_step)),
            marks: (start.div_ceil(minor_step)..=end / minor_step).map(|tick| mark(tick * minor_step)).collect(),
        }
    }
}

/// The least of 1, 2, 5, 10, 20… that is `least` or more.
pub fn round_step(least: u64) -> u64 {
    let power = 10u64.pow(least.max(1).ilog10());
    [1, 2, 5, 10].map(|factor| power.saturating_mul(factor)).into_iter().find(|&step| step >= least).unwrap_or(least)
}

/// The view of everything in a trace that lasts `duration`, its last event included.
pub fn whole(duration: Nanos) -> TimeRange {
    TimeRange::new(Nanos(0), Nanos((duration.0 + 1).max(SHORTEST_VIEW)))
}

/// The first view of a trace: all of it, unless over a quarter of that is the start and the end of MPI.
pub fn opening(trace: &Trace) -> TimeRange {
    let (all, window) = (whole(trace.duration()), trace.default_window());
    // What follows a failure is no end of MPI.
    let end = if trace.failure().is_some() { all.end } else { window.end + Nanos(1) };
    let rest = TimeRange::new(window.start, end);
    if rest.duration().0 < all.duration().0 / 4 * 3 && !window.is_empty() { confined(rest, all) } else { all }
}

/// A view of about `span` from about `start`, inside `limits`.
fn placed(start: i128, span: u64, limits: TimeRange) -> TimeRange {
    let span = span.max(SHORTEST_VIEW).min(limits.duration().0);
    let start = start.clamp(limits.start.0.into(), (limits.end.0 - span).into()) as u64;
    TimeRange::new(Nanos(start), Nanos(start + span))
}

pub fn confined(view: TimeRange, limits: TimeRange) -> TimeRange {
    placed(view.start.0.into(), view.duration().0, limits)
}

/// `view` magnified `factor` times about the point `anchor` of the way across it.
pub fn zoomed(view: TimeRange, factor: f64, anchor: f64, limits: TimeRange) -> TimeRange {
    let old_span = view.duration().0;
    let span = ((old_span as f64 / factor).round() as u64).max(SHORTEST_VIEW).min(limits.duration().0);
    let shift = ((i128::from(old_span) - i128::from(span)) as f64 * anchor).round() as i128;
    placed(i128::from(view.start.0) + shift, span, limits)
}

/// `view` moved later by `part` of its length.
pub fn panned(view: TimeRange, part: f64, limits: TimeRange) -> TimeRange {
    let span = view.duration().0;
    placed(i128::from(view.start.0) + (span as f64 * part).round() as i128, span, limits)
}

/// A view of `span` with `target` in its middle.
pub fn centred(target: TimeRange, span: u64, limits: TimeRange) -> TimeRange {
    let span = span.max(SHORTEST_VIEW);
    placed(i128::from(target.start.0.midpoint(target.end.0)) - i128::from(span / 2), span, limits)
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: Nanos = Nanos(86_400_000_000_000);

    fn labels(start: u64, end: u64) -> (Option<String>, Vec<String>) {
        let ticks = TimeAxis { range: TimeRange::new(Nanos(start), Nanos(end)), width: 400.0 }.ticks();
        (ticks.origin, ticks.marks.into_iter().filter_map(|(_, label)| label).collect())
    }

    #[test]
    fn zooming_keeps_the_time_under_the_pointer_down_to_nanoseconds_of_a_day() {
        let mut axis = TimeAxis { range: whole(DAY), width: 1600.0 };
        for _ in 0..200 {
            let (before, pixel) = (axis.time(1200.0), axis.nanos_per_pixel());
            axis.range = zoomed(axis.range, 1.25, 0.75, whole(DAY));
            assert!(axis.time(1200.0).0.abs_diff(before.0) as f64 <= (pixel / 100.0).max(1.0));
        }
        assert_eq!(axis.range.duration(), Nanos(SHORTEST_VIEW));
        assert_eq!(axis.x(axis.range.start + Nanos(1)), 40.0);
        assert_eq!(zoomed(axis.range, 1e-30, 0.1, whole(DAY)), whole(DAY));
    }

    #[test]
    fn panning_stops_at_the_ends() {
        let (view, limits) = (TimeRange::new(Nanos(100), Nanos(300)), whole(Nanos(999)));
        assert_eq!(panned(view, -3.0, limits), TimeRange::new(Nanos(0), Nanos(200)));
        assert_eq!(panned(view, 30.0, limits), TimeRange::new(Nanos(800), Nanos(1000)));
    }

    #[test]
    fn ticks_are_round_and_short() {
        assert_eq!(labels(0, 1_900_000_000).1, ["0.0 s", "0.5 s", "1.0 s", "1.5 s"]);
        assert_eq!(labels(12_100_000, 12_900_000).1, ["12.2 ms", "12.4 ms", "12.6 ms", "12.8 ms"]);
        let (origin, deep) = labels(DAY.0 - 900, DAY.0 - 700);
        assert_eq!(origin.as_deref(), Some("86399.999999 s"));
        assert_eq!(deep, ["+100 ns", "+150 ns", "+200 ns", "+250 ns", "+300 ns"]);
        assert_eq!(labels(0, Nanos::MAX.0).1[1], "500000000 s");
    }
}
