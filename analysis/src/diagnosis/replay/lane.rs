//! One replay's part in a pass through the graph: its changes, and the times that they lead to.

use std::array;

use rankline_trace_format::Nanos;

use super::balance::Interval;
use super::changes::Changes;
use super::pace::{Before, Lengths};
use super::per_lane::PerLane;
use super::tracks::Stretch;
use crate::diagnosis::timeline::float;

pub(super) const MOST_LANES: usize = 4;

pub(super) struct Lane {
    pub changes: Changes,
    /// One for each call of each row, or none at all. See [`super::pace::Rules::lengths`].
    pub adjustments: Vec<f32>,
    pub keeps_intervals: bool,
}

/// What a replay gives on one worker.
pub(super) struct Outcome {
    /// On all workers.
    pub duration: Nanos,
    /// Those of each process in turn, if they were asked for.
    pub intervals: Vec<Interval>,
}

/// How far one thread has come in each lane.
pub(super) struct Times<const N: usize> {
    /// When its call is entered, and when the call's dependencies so far are met.
    entered: PerLane<N>,
    pub ready: PerLane<N>,
    service: PerLane<N>,
    /// Its work since its team's last barrier.
    pub team_work: PerLane<N>,
    /// Of the interval that is under way.
    interval_length: PerLane<N>,
}

impl<const N: usize> Times<N> {
    pub const START: Self = {
        let zero = PerLane::ZERO;
        Self { entered: zero, ready: zero, service: zero, team_work: zero, interval_length: zero }
    };

    /// When it leaves the call.
    #[inline(always)]
    pub fn left(&self) -> PerLane<N> {
        self.ready + self.service
    }

    /// Goes from the end of the last call to the entry of this one, which took `recorded`.
    #[inline(always)]
    pub fn enter(
        &mut self,
        recorded: Nanos,
        before: &Before<N>,
        lengths: Lengths<N>,
        service: PerLane<N>,
        is_last: bool,
    ) -> [Stretch; N] {
        let start = self.left();
        // Nothing waits for a thread that has ended.
        let after_end = if is_last { before.absent } else { 0.0 };
        self.entered = start + lengths.outside + lengths.inside - after_end;
        (self.ready, self.service) = (self.entered, service);
        self.team_work += lengths.work;
        self.interval_length += lengths.work + before.kept_for_team;

        let ratio = |now: PerLane<N>, then: u64| {
            let (divisor, then) = (float(then.max(1)), float(then));
            now.map(|now| if now == then { 1.0 } else { now / divisor })
        };
        let outside = ratio(lengths.outside, before.outside);
        let inside = ratio(lengths.inside, recorded.0.saturating_sub(before.outside));
        array::from_fn(|lane| Stretch {
            start: start.0[lane],
            outside: outside.0[lane] as f32,
            inside: inside.0[lane] as f32,
        })
    }

    /// For a call whose dependencies are met.
    #[inline(always)]
    pub fn end_interval(&mut self, call: u32, place: u16) -> [Interval; N] {
        let length = std::mem::replace(&mut self.interval_length, PerLane::ZERO);
        let wait = (self.ready - self.entered).max(PerLane::ZERO);
        array::from_fn(|lane| Interval::new(call, place, length.0[lane], wait.0[lane]))
    }

    /// The same for one that does not end the interval.
    #[inline(always)]
    pub fn extend_interval(&mut self) {
        self.interval_length = (self.interval_length + self.left() - self.entered).max(PerLane::ZERO);
    }
}
