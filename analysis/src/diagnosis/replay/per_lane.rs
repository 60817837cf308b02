//! A number for each of the replays that share a pass, which the processor works out together.
//!
//! Times are whole nanoseconds, so that their sums do not depend on the order.

use std::array;
use std::ops::{Add, AddAssign, Mul, Sub};

#[derive(Clone, Copy)]
pub(super) struct PerLane<const N: usize>(pub [f64; N]);

impl<const N: usize> PerLane<N> {
    pub const ZERO: Self = Self([0.0; N]);
    pub const ONE: Self = Self([1.0; N]);

    #[inline(always)]
    pub fn from_fn(of_lane: impl FnMut(usize) -> f64) -> Self {
        Self(array::from_fn(of_lane))
    }

    #[inline(always)]
    pub fn all(value: f64) -> Self {
        Self([value; N])
    }

    #[inline(always)]
    pub fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self::from_fn(|lane| change(self.0[lane]))
    }

    #[inline(always)]
    pub fn with(self, other: Self, join: impl Fn(f64, f64) -> f64) -> Self {
        Self::from_fn(|lane| join(self.0[lane], other.0[lane]))
    }

    /// `f64::max` spends instructions on NaN.
    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(other, |own, other| if own > other { own } else { other })
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.with(other, |own, other| if own < other { own } else { other })
    }

    /// `chosen` in the lanes in which this is 1, and `other` where it is 0.
    #[inline(always)]
    pub fn choose(self, chosen: f64, other: Self) -> Self {
        self * chosen + (Self::ONE - self) * other
    }

    /// To the nearest whole number, for those that are not negative. `round` would call the C library.
    #[inline(always)]
    pub fn whole(self) -> Self {
        const FIRST_WITHOUT_FRACTION: f64 = (1u64 << (f64::MANTISSA_DIGITS - 1)) as f64;
        self.map(|value| value + FIRST_WITHOUT_FRACTION - FIRST_WITHOUT_FRACTION)
    }
}

macro_rules! operator {
    ($name:ident, $method:ident) => {
        impl<const N: usize> $name for PerLane<N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(other, f64::$method)
            }
        }

        impl<const N: usize> $name<f64> for PerLane<N> {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(Self::all(other))
            }
        }
    };
}

operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);

impl<const N: usize> AddAssign for PerLane<N> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
