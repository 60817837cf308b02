//! From ticks to *local* time: nanoseconds since a clock's first event. `events::Correction` turns that into the trace's.

use rankline_trace_format::{ClockSample, Nanos, Ticks};
use serde::{Deserialize, Serialize};

/// Rates are fixed-point numbers with this many bits of fraction: exact to a nanosecond over a day.
const FRACTION_BITS: u32 = 48;
pub const UNIT_RATE: u64 = 1 << FRACTION_BITS;

/// `numerator / denominator` as a rate. It rounds up, so that scaling `denominator` gives `numerator` again.
pub fn rate(numerator: u64, denominator: u64) -> u64 {
    (u128::from(numerator) << FRACTION_BITS).div_ceil(denominator.max(1).into()).try_into().unwrap_or(u64::MAX)
}

/// For a value below [`UNIT_RATE`], and a result that is known to lie below [`Nanos::MAX`]. It is one multiplication.
#[inline(always)]
pub fn scale_unclamped(value: u64, rate: u64) -> u64 {
    ((u128::from(value << (u64::BITS - FRACTION_BITS)) * u128::from(rate)) >> u64::BITS) as u64
}

#[inline(always)]
pub fn scale(value: u64, rate: u64) -> u64 {
    ((u128::from(value) * u128::from(rate)) >> FRACTION_BITS).min(Nanos::MAX.0.into()) as u64
}

/// One clock, shared by the processes of a host.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Clock {
    first_tick: Ticks,
    last_tick: Ticks,
    /// The ticks of a coarse clock are cut into this many parts, as a rate cannot exceed 65,536.
    parts_per_tick: u64,
    nanos_per_part: u64,
    /// Where local time zero lies on the axis that all clocks claim to share, before any alignment.
    pub origin_ns: i128,
    /// Add this to that axis for nanoseconds since 1970.
    pub wall_offset_ns: Option<i128>,
    /// Another tool has put its times on a common axis already.
    is_imported: bool,
}

impl Clock {
    #[inline(always)]
    pub fn local(&self, tick: Ticks) -> Nanos {
        Nanos(scale(tick.0.saturating_sub(self.first_tick.0).saturating_mul(self.parts_per_tick), self.nanos_per_part))
    }

    /// Whether [`Self::local_unclamped`] holds from `first` to `last`, and gives times that can be scaled likewise.
    pub fn is_unclamped(&self, first: Ticks, last: Ticks, last_local: Nanos) -> bool {
        self.parts_per_tick == 1
            && first >= self.first_tick
            && (last.0 - self.first_tick.0).max(last_local.0) < UNIT_RATE
    }

    #[inline(always)]
    pub fn local_unclamped(&self, tick: Ticks) -> Nanos {
        Nanos(scale_unclamped(tick.0 - self.first_tick.0, self.nanos_per_part))
    }

    pub fn is_imported(&self) -> bool {
        self.is_imported
    }

    /// The local time of its last sign of life.
    pub fn end(&self) -> Nanos {
        self.local(self.last_tick)
    }
}

/// What the processes that share a clock say about it.
pub(crate) struct ClockEvidence {
    ticks_per_second: u64,
    first_tick: Ticks,
    last_tick: Ticks,
    /// The two samples of one process that lie furthest apart.
    samples: (ClockSample, ClockSample),
}

impl ClockEvidence {
    pub fn new(
        ticks_per_second: u64,
        first_tick: Ticks,
        last_tick: Ticks,
        first: ClockSample,
        last: ClockSample,
    ) -> Self {
        Self { ticks_per_second, first_tick, last_tick, samples: (first, last) }
    }

    pub fn absorb(&mut self, other: Self) {
        self.first_tick = self.first_tick.min(other.first_tick);
        self.last_tick = self.last_tick.max(other.last_tick);
        if other.sampled_ticks() > self.sampled_ticks() {
            self.samples = other.samples;
        }
    }

    fn sampled_ticks(&self) -> u64 {
        self.samples.1.ticks.0 - self.samples.0.ticks.0
    }

    fn parts_per_tick(&self) -> u64 {
        const COARSE: u64 = 1_000_000;
        if (1..COARSE).contains(&self.ticks_per_second) { COARSE } else { 1 }
    }

    fn rate(&self) -> Option<u64> {
        let sampled_ns = self.samples.1.monotonic_ns.saturating_sub(self.samples.0.monotonic_ns);
        match self.ticks_per_second {
            0 => (sampled_ns > 0 && self.sampled_ticks() > 0).then(|| rate(sampled_ns, self.sampled_ticks())),
            ticks_per_second => Some(rate(1_000_000_000, ticks_per_second * self.parts_per_tick())),
        }
    }

    pub fn into_clocks(evidence: Vec<Self>) -> Vec<Clock> {
        // A host with a single sample most likely ticks like the others.
        let usual_rate = evidence.iter().find_map(Self::rate).unwrap_or(UNIT_RATE);
        let clock = |evidence: Self| {
            let (parts_per_tick, nanos_per_part) = (evidence.parts_per_tick(), evidence.rate().unwrap_or(usual_rate));
            let nanos = |tick: Ticks| {
                ((u128::from(tick.0.saturating_mul(parts_per_tick)) * u128::from(nanos_per_part)) >> FRACTION_BITS)
                    as i128
            };
            let sample = evidence.samples.0;
            let wall_at_tick_zero = i128::from(sample.wall_ns) - nanos(sample.ticks);
            let is_imported = evidence.ticks_per_second != 0;
            Clock {
                first_tick: evidence.first_tick,
                last_tick: evidence.last_tick,
                parts_per_tick,
                nanos_per_part,
                origin_ns: nanos(evidence.first_tick) + if is_imported { 0 } else { wall_at_tick_zero },
                wall_offset_ns: (sample.wall_ns != 0).then_some(if is_imported { wall_at_tick_zero } else { 0 }),
                is_imported,
            }
        };
        evidence.into_iter().map(clock).collect()
    }
}
