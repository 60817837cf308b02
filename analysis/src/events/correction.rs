//! A map from one clock's local time to the trace's time that never runs backward.

use rankline_trace_format::Nanos;
use serde::{Deserialize, Serialize};

use crate::catalog::clock::{UNIT_RATE, rate, scale, scale_unclamped};

/// How all clocks stand on the trace's one time axis.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Alignment {
    /// One for each clock.
    pub corrections: Vec<Correction>,
    /// The time of the last sign of life; the first is at zero.
    pub duration: Nanos,
    /// Time zero, in nanoseconds since 1970.
    pub start_wall_ns: Option<u64>,
    /// How far two clocks may still be apart; `None` when the trace does not say for some.
    pub error: Option<Nanos>,
}

/// A straight part of a [`Correction`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Piece {
    from: Nanos,
    /// The local time at which the next piece takes over.
    until: Nanos,
    to: Nanos,
    slope: u64,
}

impl Piece {
    const IDENTITY: Self = Self { from: Nanos(0), until: Nanos(u64::MAX), to: Nanos(0), slope: UNIT_RATE };

    #[inline(always)]
    pub fn holds(&self, local: Nanos) -> bool {
        self.from <= local && local < self.until
    }

    #[inline(always)]
    pub fn apply(&self, local: Nanos) -> Nanos {
        (self.to + Nanos(scale((local - self.from).0, self.slope))).min(Nanos::MAX)
    }

    /// For a time that it holds, and whose result is known to lie below [`Nanos::MAX`].
    #[inline(always)]
    pub fn apply_unclamped(&self, local: Nanos) -> Nanos {
        Nanos(self.to.0 + scale_unclamped(local.0 - self.from.0, self.slope))
    }
}

/// With no pieces it changes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Correction(Vec<Piece>);

impl Correction {
    pub const IDENTITY: &'static Self = &Self(Vec::new());

    /// Joins pairs of local and true time, which start at local time zero, by straight lines. A point below an earlier
    /// one is raised to it. After the last point both times run alike.
    pub fn rising_through(points: impl Iterator<Item = (Nanos, Nanos)>) -> Self {
        let raise = |highest: &mut Nanos, (local, time): (Nanos, Nanos)| {
            *highest = time.max(*highest).min(Nanos::MAX);
            Some((local, *highest))
        };
        let points: Vec<_> = points.scan(Nanos(0), raise).collect();
        let piece = |pair: &[(Nanos, Nanos)]| {
            let [(from, to), (until, end)] = [pair[0], pair[1]];
            (from < until).then(|| Piece { from, until, to, slope: rate((end - to).0, (until - from).0) })
        };
        let last = points.last().map(|&(from, to)| Piece { from, to, ..Piece::IDENTITY });
        Self(points.windows(2).filter_map(piece).chain(last).collect())
    }

    fn number_at(&self, local: Nanos) -> usize {
        self.0.partition_point(|piece| piece.until <= local)
    }

    fn piece(&self, number: usize) -> Piece {
        self.0.get(number).copied().unwrap_or(Piece::IDENTITY)
    }

    #[inline]
    pub fn apply(&self, local: Nanos) -> Nanos {
        self.piece(self.number_at(local)).apply(local)
    }

    pub fn follower(&self) -> Follower<'_> {
        Follower { correction: self, number: 0, piece: self.piece(0) }
    }
}

/// Corrects times that lie near each other without searching for each.
pub(crate) struct Follower<'a> {
    correction: &'a Correction,
    number: usize,
    piece: Piece,
}

impl Follower<'_> {
    #[inline(always)]
    pub fn piece_at(&mut self, local: Nanos) -> &Piece {
        if !self.piece.holds(local) {
            self.move_to(local);
        }
        &self.piece
    }

    #[inline(never)]
    fn move_to(&mut self, local: Nanos) {
        const NEAR: usize = 4;
        let near = self.correction.0.iter().skip(self.number).take(NEAR).position(|piece| piece.holds(local));
        self.number = near.map_or_else(|| self.correction.number_at(local), |further| self.number + further);
        self.piece = self.correction.piece(self.number);
    }

    #[inline(always)]
    pub fn apply(&mut self, local: Nanos) -> Nanos {
        self.piece_at(local).apply(local)
    }
}
