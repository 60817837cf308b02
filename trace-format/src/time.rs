//! Time as people see it: whole nanoseconds since the trace began, on the corrected clock.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::str::FromStr;
use std::time::Duration;

/// A moment since the start of the trace, or a duration.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct Nanos(pub u64);

const UNITS: [(&str, u64); 9] = [
    ("ns", 1),
    ("us", 1_000),
    // The micro sign, and the Greek letter that looks the same.
    ("µs", 1_000),
    ("\u{3bc}s", 1_000),
    ("ms", 1_000_000),
    ("s", 1_000_000_000),
    ("min", 60_000_000_000),
    ("m", 60_000_000_000),
    ("h", 3_600_000_000_000),
];

impl Nanos {
    /// No trace is longer: 36 years. Sums of a few such times cannot overflow.
    pub const MAX: Self = Self(1 << 60);
}

impl From<Nanos> for Duration {
    fn from(nanos: Nanos) -> Self {
        Self::from_nanos(nanos.0)
    }
}

impl Add for Nanos {
    type Output = Self;
    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Nanos {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

/// Stops at zero.
impl Sub for Nanos {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

/// Four significant digits and a unit, such as `12.35 ms`.
impl fmt::Display for Nanos {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (unit, scale) = match self.0 {
            0..1_000 => return formatter.pad(&format!("{} ns", self.0)),
            1_000..999_950 => ("us", 1e3),
            999_950..999_950_000 => ("ms", 1e6),
            _ => ("s", 1e9),
        };
        let value = self.0 as f64 / scale;
        let decimals = [9.9995, 99.995, 999.95].iter().filter(|&&limit| value < limit).count();
        formatter.pad(&format!("{value:.decimals$} {unit}"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a time; write a number and a unit (ns, us, ms, s, min or h), such as 1.5s, 20ms or 300us")]
pub struct BadTime(String);

impl FromStr for Nanos {
    type Err = BadTime;

    /// Exact: a float could not tell nanoseconds apart in a long trace.
    fn from_str(text: &str) -> Result<Self, BadTime> {
        let parse = || {
            let text = text.trim().to_lowercase();
            let number = text.trim_end_matches(char::is_alphabetic);
            let unit = &text[number.len()..];
            let number = number.trim_end().strip_prefix('+').unwrap_or(number.trim_end());
            let (mantissa, exponent) = number.split_once('e').unwrap_or((number, "0"));
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let digits = Some(format!("{whole}{fraction}")).filter(|digits| !digits.starts_with('+'))?;
            let digits: u128 = digits.parse().ok()?;
            let scale = match UNITS.iter().find(|(name, _)| *name == unit) {
                Some(&(_, scale)) => scale,
                None if unit.is_empty() && digits == 0 => 1,
                None => return None,
            };
            let exponent = exponent.parse::<i32>().ok()?.checked_sub(fraction.len().try_into().ok()?)?;
            let scaled = digits.checked_mul(scale.into())?;
            let power = 10u128.checked_pow(exponent.unsigned_abs());
            let nanos =
                if exponent < 0 { power.map_or(0, |power| scaled / power) } else { scaled.checked_mul(power?)? };
            u64::try_from(nanos).ok().map(Self).filter(|&nanos| nanos <= Self::MAX)
        };
        parse().ok_or_else(|| BadTime(text.into()))
    }
}

/// From `start` up to, and not including, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct TimeRange {
    pub start: Nanos,
    pub end: Nanos,
}

impl TimeRange {
    /// Holds every event of any trace.
    pub const ALL: Self = Self { start: Nanos(0), end: Nanos(Nanos::MAX.0 + 1) };

    pub fn new(start: Nanos, end: Nanos) -> Self {
        Self { start, end }
    }

    #[inline]
    pub fn duration(self) -> Nanos {
        self.end - self.start
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.end <= self.start
    }

    #[inline]
    pub fn contains(self, time: Nanos) -> bool {
        self.start <= time && time < self.end
    }

    /// Whether some moment lies in both.
    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    /// The part that both cover; it may be empty.
    #[inline]
    pub fn intersection(self, other: Self) -> Self {
        let start = self.start.max(other.start);
        Self { start, end: self.end.min(other.end).max(start) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_parse_exactly() {
        let cases = [
            ("1.5s", 1_500_000_000),
            (" 20 MS", 20_000_000),
            ("300us", 300_000),
            ("2µs", 2_000),
            (".5min", 30_000_000_000),
            ("86400.000000001s", 86_400_000_000_001),
            ("0", 0),
            ("1e-3s", 1_000_000),
            ("2.5E+2 ms", 250_000_000),
            ("1e9ns", 1_000_000_000),
            ("5m", 300_000_000_000),
            ("+1e-99s", 0),
        ];
        for (text, nanos) in cases {
            assert_eq!(text.parse(), Ok(Nanos(nanos)), "{text}");
        }
        for text in [
            "",
            "s",
            "15",
            "-1s",
            "1,5s",
            "1.2.3s",
            "1es",
            "1e30s",
            "1e3",
            "infs",
            "++1s",
            "99999999999999999999999h",
            "5 parsecs",
        ] {
            assert!(text.parse::<Nanos>().is_err(), "{text}");
        }
    }

    #[test]
    fn times_print_with_four_digits() {
        let printed =
            [999, 1_000, 12_345_678, 999_960, 1_500_000_000, 86_400_000_000_000].map(|n| Nanos(n).to_string());
        assert_eq!(printed, ["999 ns", "1.000 us", "12.35 ms", "1.000 ms", "1.500 s", "86400 s"]);
    }
}
