//! One replay's part in a pass through the graph: its changes, and the times that they lead to.

use rankline_trace_format::{Nanos, TimeRange};
use serde::{Deserialize, Serialize};

use super::balance::Interval;
use super::changes::{Before, Changes, Pace};
use crate::diagnosis::account::Use;
use crate::diagnosis::steps::Step;
use crate::diagnosis::timeline::Call;
use crate::matching::Moment;

pub(super) const MOST_LANES: usize = 4;

pub(super) struct Lane {
    pub changes: Changes,
    /// For each row, one for each call or none.
    pub adjustments: Vec<Vec<f32>>,
    pub keeps_intervals: bool,
}

/// What a replay gives on one worker.
pub(super) struct Outcome {
    /// On all workers.
    pub duration: Nanos,
    /// For each process, if they were asked for.
    pub intervals: Vec<Vec<Interval>>,
}

/// When a stretch starts, and what its two parts take against what they took.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Stretch {
    pub start: u64,
    outside: f32,
    inside: f32,
}

impl Stretch {
    #[inline(always)]
    pub fn time_of(self, moment: Moment) -> u64 {
        // Signed numbers convert in one instruction.
        let scaled = |time: u64, ratio: f32| {
            if ratio == 1.0 { time } else { (time as i64 as f64 * f64::from(ratio)) as i64 as u64 }
        };
        self.start + scaled(moment.outside, self.outside) + scaled(moment.inside, self.inside)
    }
}

/// A call and the stretch before it, as they were recorded.
pub(super) struct Recorded<'a> {
    pub call: &'a Call,
    pub step: &'a Step,
    /// Those of the stretch's that are not zero.
    pub uses: &'a [(Use, Nanos)],
    /// When the stretch began.
    pub since: Nanos,
    pub is_last: bool,
    pub window: TimeRange,
}

/// How far one thread has come in one lane.
pub(super) struct Times {
    pace: Pace,
    /// When its call is entered, and when the call's dependencies so far are met.
    pub entered: u64,
    pub ready: u64,
    service: u64,
    /// Its work since its team's last barrier.
    pub team_work: u64,
    /// Of the interval that is under way.
    interval_length: u64,
}

impl Times {
    pub fn new(pace: Pace) -> Self {
        Self { pace, entered: 0, ready: 0, service: 0, team_work: 0, interval_length: 0 }
    }

    /// When it leaves the call.
    #[inline(always)]
    pub fn left(&self) -> u64 {
        self.ready + self.service
    }

    /// Goes from the end of the last call to the entry of this one. See [`Pace::lengths`] for the last two arguments.
    #[inline(always)]
    pub fn enter(&mut self, recorded: &Recorded, adjustment: f32, longest: Nanos) -> Stretch {
        let &Recorded { call, step, uses, since, is_last, window } = recorded;
        let (start, mut before) = (self.left(), Before::default());
        uses.iter().for_each(|&(used, time)| before.add(&self.pace, used, time));
        let lengths = self.pace.lengths(call, &before, step, adjustment, longest, window);
        // Nothing waits for a thread that has ended.
        let after_end = if is_last { before.absent } else { 0 };
        self.entered = start + lengths.outside + lengths.inside - after_end;
        (self.ready, self.service) = (self.entered, lengths.service);
        self.team_work += lengths.work;
        self.interval_length += lengths.work + before.kept_for_team;

        let ratio = |now: u64, then: Nanos| {
            if now == then.0 { 1.0 } else { (now as i64 as f64 / then.0.max(1) as i64 as f64) as f32 }
        };
        let outside = Nanos(before.outside);
        Stretch {
            start,
            outside: ratio(lengths.outside, outside),
            inside: ratio(lengths.inside, call.entered - since - outside),
        }
    }

    /// For a call whose dependencies are met.
    #[inline(always)]
    pub fn end_interval(&mut self, call: u32, place: u16) -> Interval {
        Interval::new(call, place, std::mem::take(&mut self.interval_length), self.ready.saturating_sub(self.entered))
    }

    /// The same for one that does not end the interval.
    #[inline(always)]
    pub fn extend_interval(&mut self) {
        self.interval_length = (self.interval_length + self.left()).saturating_sub(self.entered);
    }
}
