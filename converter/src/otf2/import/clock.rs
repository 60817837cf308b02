//! From an archive's timestamps to nanoseconds.

use otf2_sys::Definition;
use otf2_sys::constants::UNDEFINED_64;
use rankline_trace_format::{ClockSample, Ticks};

use super::definitions::Definitions;
use crate::NANOS_PER_SECOND;

/// The tick of the archive's declared start. Events may lie before that.
const ORIGIN: u64 = 1 << 62;

#[derive(Clone, Copy)]
pub(super) struct Clock {
    offset: u64,
    /// Nanoseconds per timestamp unit, with 64 bits of fraction.
    whole: u64,
    fraction: u64,
    wall_ns: u64,
    /// In timestamp units; 0 when it is not declared.
    length: u64,
}

impl Clock {
    pub const NANOSECONDS: Self = Self { offset: 0, whole: 1, fraction: 0, wall_ns: 0, length: 0 };

    pub fn declared(definitions: &Definitions) -> Option<Self> {
        let defined = |value| if value == UNDEFINED_64 { 0 } else { value };
        definitions.records.iter().find_map(|record| match *record {
            Definition::ClockProperties { ticks_per_second: rate, offset, length, wall_ns } if defined(rate) > 0 => {
                Some(Self { length: defined(length), ..Self::new(rate, defined(offset), defined(wall_ns)) })
            }
            _ => None,
        })
    }

    fn new(ticks_per_second: u64, offset: u64, wall_ns: u64) -> Self {
        let rate = (u128::from(NANOS_PER_SECOND) << 64).div_ceil(ticks_per_second.into());
        Self { offset, whole: (rate >> 64) as u64, fraction: rate as u64, wall_ns, length: 0 }
    }

    #[inline]
    pub fn tick(&self, timestamp: u64) -> Ticks {
        // A clock correction can push a timestamp below zero, where it wraps round.
        let elapsed = timestamp.wrapping_sub(self.offset) as i64;
        let size = u128::from(elapsed.unsigned_abs());
        let nanos = size * u128::from(self.whole) + ((size * u128::from(self.fraction)) >> 64);
        let nanos = nanos.min(ORIGIN.into()) as u64;
        Ticks(if elapsed < 0 { ORIGIN - nanos } else { ORIGIN + nanos })
    }

    /// Whether `tick` lies further outside the declared range than that is long and than a second, while `neighbour` lies within it. Some
    /// tools declare a range that holds few of their events.
    pub fn is_absurd(&self, tick: Ticks, neighbour: Ticks) -> bool {
        let end = self.tick(self.offset.wrapping_add(self.length)).0;
        let slack = end.saturating_sub(ORIGIN).max(NANOS_PER_SECOND);
        end > ORIGIN
            && (ORIGIN..=end).contains(&neighbour.0)
            && !(ORIGIN - slack..=end.saturating_add(slack)).contains(&tick.0)
    }

    pub fn sample(&self) -> ClockSample {
        ClockSample { ticks: Ticks(ORIGIN), monotonic_ns: 0, wall_ns: self.wall_ns }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scaling_equals_exact_division() {
        let offset = 95_204_647_020_445_728;
        for rate in [1_000, 1_000_000, NANOS_PER_SECOND, 1_995_563_064, 3_699_958_577] {
            let clock = Clock::new(rate, offset, 0);
            for elapsed in [0, 1, 999, rate, 86_400 * rate + 12_345] {
                let nanos = (u128::from(elapsed) * u128::from(NANOS_PER_SECOND) / u128::from(rate)) as u64;
                assert_eq!(clock.tick(offset + elapsed), Ticks(ORIGIN + nanos));
                assert_eq!(clock.tick(offset - elapsed), Ticks(ORIGIN - nanos));
            }
        }
    }
}
