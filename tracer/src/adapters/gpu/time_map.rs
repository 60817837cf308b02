//! Turns monotonic nanoseconds into ticks. A time daemon changes their rate as it goes.

use rankline_trace_format::{ClockSample, Ticks};

use crate::core::clock;

/// When there are more, the older half is thinned out.
const MOST_SAMPLES: usize = 1024;

/// It has two samples or more, by time.
pub struct TimeMap(Vec<ClockSample>);

impl TimeMap {
    pub fn new() -> Self {
        Self(vec![clock::sample(); 2])
    }

    pub fn sample(&mut self) {
        if self.0.len() == MOST_SAMPLES {
            let mut numbers = 0..;
            self.0.retain(|_| numbers.next().is_some_and(|number| number % 2 == 0 || number >= MOST_SAMPLES / 2));
        }
        self.0.push(clock::sample());
    }

    /// A time outside the samples is held to them, as no work lies there.
    pub fn tick(&self, nanos: u64) -> Ticks {
        let next = self.0.partition_point(|sample| sample.monotonic_ns <= nanos).clamp(1, self.0.len() - 1);
        let (from, to) = (self.0[next - 1], self.0[next]);
        let span_ns = (to.monotonic_ns - from.monotonic_ns).max(1);
        let elapsed_ns = nanos.saturating_sub(from.monotonic_ns).min(span_ns);
        let ticks = u128::from(elapsed_ns) * u128::from(to.ticks.0.saturating_sub(from.ticks.0)) / u128::from(span_ns);
        Ticks(from.ticks.0 + ticks as u64)
    }
}
