//! A clock's offset from the trace's time while it is being worked out: straight between evenly spaced knots.

use rankline_trace_format::Nanos;

/// Crystals wander with temperature over tens of minutes; this many pieces follow that through a day's run.
pub(super) const WINDOWS: usize = 32;
/// Ten times what a poor crystal drifts.
const STEEPEST_DRIFT: f64 = 1e-3;
/// Between points that lie closer, and within a quarter of the run, noise would pass for drift.
const SHORTEST_BASELINE_NS: f64 = 5e7;

/// A local time, and the offset that was seen at it.
pub(super) type Point = (f64, f64);

#[derive(Clone)]
pub(super) struct Curve {
    /// The local time from one knot to the next.
    step: u64,
    pub knots: [f64; WINDOWS + 1],
}

pub(crate) fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    Some((values.get(values.len() / 2)? + values[(values.len() - 1) / 2]) / 2.0)
}

impl Curve {
    pub fn flat(span: Nanos, offset: f64) -> Self {
        Self { step: span.0.div_ceil(WINDOWS as u64).max(1), knots: [offset; WINDOWS + 1] }
    }

    #[inline]
    pub fn window(&self, local: u64) -> usize {
        ((local / self.step) as usize).min(WINDOWS - 1)
    }

    pub fn knot_time(&self, knot: usize) -> Nanos {
        Nanos(self.step * knot as u64)
    }

    /// The knot before `local`, and how far towards the next it lies.
    #[inline]
    pub fn locate(&self, local: f64) -> (usize, f64) {
        let position = local / self.step as f64;
        let knot = (position as usize).min(WINDOWS - 1);
        (knot, (position - knot as f64).min(1.0))
    }

    #[inline]
    pub fn offset(&self, local: f64) -> f64 {
        let (knot, fraction) = self.locate(local);
        self.knots[knot] + fraction * (self.knots[knot + 1] - self.knots[knot])
    }

    #[inline]
    pub fn time(&self, local: f64) -> f64 {
        local + self.offset(local)
    }

    pub fn shifted(&self, by: f64) -> Self {
        Self { step: self.step, knots: self.knots.map(|knot| knot + by) }
    }

    /// A curve over the same span through `points`, of which nearly half may be wild: a Theil-Sen line, bent to the
    /// running median of what it leaves over.
    pub fn fitted(&self, points: &[Point]) -> Option<Self> {
        let rough = self.line(&self.typical(points, &Self { knots: [0.0; WINDOWS + 1], ..*self }))?;
        // Within a window, the typical point is better chosen once the drift is taken out.
        let typical = self.typical(points, &rough);
        let line = self.line(&typical)?;
        let mut curve = line.clone();
        for (knot, offset) in curve.knots.iter_mut().enumerate() {
            let is_near = |point: &&Point| (point.0 - self.knot_time(knot).0 as f64).abs() <= 2.5 * self.step as f64;
            let left_over: Vec<f64> =
                typical.iter().filter(is_near).map(|point| point.1 - line.offset(point.0)).collect();
            if left_over.len() >= 3 {
                *offset += median(left_over).unwrap_or(0.0);
            }
        }
        Some(curve)
    }

    /// One point for each window, so that a burst of points counts for no more than a lone one.
    fn typical(&self, points: &[Point], trend: &Self) -> Vec<Point> {
        let mut points = points.to_vec();
        let key = |point: &Point| (self.window(point.0 as u64), point.1 - trend.offset(point.0));
        points.sort_unstable_by(|a, b| key(a).0.cmp(&key(b).0).then(key(a).1.total_cmp(&key(b).1)));
        points.chunk_by(|a, b| key(a).0 == key(b).0).map(|window| window[window.len() / 2]).collect()
    }

    fn line(&self, points: &[Point]) -> Option<Self> {
        let baseline = SHORTEST_BASELINE_NS.min((self.step * WINDOWS as u64 / 4) as f64);
        let slopes = points.iter().flat_map(|early| {
            points
                .iter()
                .filter(move |late| late.0 - early.0 >= baseline)
                .map(move |late| (late.1 - early.1) / (late.0 - early.0))
        });
        let slope = median(slopes).unwrap_or(0.0).clamp(-STEEPEST_DRIFT, STEEPEST_DRIFT);
        let start = median(points.iter().map(|point| point.1 - slope * point.0))?;
        Some(Self { step: self.step, knots: std::array::from_fn(|knot| start + slope * self.knot_time(knot).0 as f64) })
    }
}
