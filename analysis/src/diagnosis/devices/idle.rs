//! What the host did while a device had nothing to do.

use rankline_trace_format::{Nanos, TimeRange};
use serde::{Deserialize, Serialize};

use super::{LATENCY, Work};
use crate::catalog::RowId;
use crate::diagnosis::spans::Spans;

/// What a thread computes in so short a gap is the cost of getting to its next launch.
const SHORT_GAP: Nanos = Nanos(50_000);
/// A launch that takes longer is loading its kernel, or starting the device.
const SLOW_LAUNCH: Nanos = Nanos(1_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum HostActivity {
    Computing,
    Mpi,
    Io,
    Asleep,
    Launching,
    /// The host's own part of a copy, such as staging memory that is not pinned.
    Copying,
    /// Allocating memory, loading kernels and the like.
    SettingUp,
    /// For another device.
    Waiting,
}

impl HostActivity {
    pub const ALL: [Self; 8] = {
        use HostActivity::*;
        [Computing, Mpi, Io, Asleep, Launching, Copying, SettingUp, Waiting]
    };
}

/// What one thread did, each from when on. `None` is unknown.
#[derive(Default)]
pub(super) struct Activities(Vec<(Nanos, Option<HostActivity>)>);

impl Activities {
    pub fn change(&mut self, time: Nanos, activity: Option<HostActivity>) {
        self.0.pop_if(|(since, _)| *since == time);
        if self.0.last().and_then(|&(_, last)| last) != activity {
            self.0.push((time, activity));
        }
    }

    pub fn sleep(&mut self, until: Nanos, asleep: Nanos) {
        if let Some(&(since, computing @ Some(HostActivity::Computing))) = self.0.last() {
            self.change(since.max(until - asleep), Some(HostActivity::Asleep));
            self.change(until, computing);
        }
    }

    fn during(&self, range: TimeRange) -> impl Iterator<Item = (HostActivity, Nanos)> + '_ {
        let from = &self.0[self.0.partition_point(|&(since, _)| since <= range.start).saturating_sub(1)..];
        let ends = from.iter().skip(1).map(|&(since, _)| since).chain([range.end]);
        let parts = from.iter().take_while(move |&&(since, _)| since < range.end).zip(ends);
        parts
            .filter_map(move |(&(since, activity), end)| Some((activity?, end.min(range.end) - since.max(range.start))))
    }
}

/// The time in which one process gave a device no work.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Idle {
    pub by_activity: [u64; HostActivity::ALL.len()],
    /// The part of it before the first work and after the last.
    pub at_ends: Nanos,
    /// The longest gap at those ends, and between them.
    longest: [TimeRange; 2],
}

impl Idle {
    pub fn add(&mut self, other: Self) {
        self.by_activity.iter_mut().zip(other.by_activity).for_each(|(time, more)| *time += more);
        self.at_ends += other.at_ends;
        for (own, other) in self.longest.iter_mut().zip(other.longest) {
            *own = std::cmp::max_by_key(*own, other, |range| (range.duration(), range.start));
        }
    }

    /// The longest gap of the kind that takes most time.
    pub fn example(&self) -> TimeRange {
        self.longest[usize::from(self.at_ends.0 <= self.by_activity.iter().sum::<u64>() / 2)]
    }
}

pub(super) struct Host<'a> {
    pub first_row: RowId,
    pub activities: &'a [Activities],
    pub has_more_devices: bool,
    /// Work that has been launched may then wait for another process's.
    pub is_shared: bool,
}

impl Host<'_> {
    /// Goes by the thread that ends each gap with a launch. `work` is by start.
    pub fn explain(&self, window: TimeRange, work: &[Work], unknown: &Spans) -> Idle {
        let (mut idle, mut since) = (Idle::default(), window.start);
        for (position, next) in work.iter().map(Some).chain([None]).enumerate() {
            let until = next.map_or(window.end, |next| next.range.start);
            for gap in unknown.outside(TimeRange::new(since, until.max(since))) {
                let mut own = self.explain_gap(gap, next);
                let is_at_end = position == 0 || next.is_none();
                own.longest[usize::from(!is_at_end)] = gap;
                if is_at_end {
                    own.at_ends = Nanos(own.by_activity.iter().sum());
                }
                idle.add(own);
            }
            since = since.max(next.map_or(since, |next| next.range.end));
        }
        idle
    }

    fn explain_gap(&self, gap: TimeRange, next: Option<&Work>) -> Idle {
        let mut idle = Idle::default();
        let (launcher, launched) = next.and_then(|next| next.launch).unwrap_or((self.first_row, gap.end));
        let launched = launched.clamp(gap.start, gap.end);
        let is_held_up = gap.end - launched > SLOW_LAUNCH && !self.is_shared;
        let before = TimeRange::new(gap.start, if is_held_up { gap.end } else { launched });
        let queued = gap.end - before.end;
        let is_copy = next.is_some_and(|next| next.is_copy);
        idle.by_activity[if is_copy { HostActivity::Copying } else { HostActivity::Launching } as usize] =
            if self.is_shared { queued.min(LATENCY) } else { queued }.0;

        // Before a thread's first event, the first thread has to tell.
        let own = &self.activities[launcher.index() - self.first_row.index()];
        let born = own.0.first().map_or(before.end, |&(since, _)| since.clamp(before.start, before.end));
        let earlier = self.activities[0].during(TimeRange::new(before.start, born));
        for (activity, time) in earlier.chain(own.during(TimeRange::new(born, before.end))) {
            let activity = match activity {
                HostActivity::Computing | HostActivity::Waiting if gap.duration() < SHORT_GAP => {
                    HostActivity::Launching
                }
                HostActivity::Waiting if !self.has_more_devices || time < SHORT_GAP => HostActivity::Launching,
                HostActivity::Launching if time > SLOW_LAUNCH => HostActivity::SettingUp,
                other => other,
            };
            idle.by_activity[activity as usize] += time.0;
        }
        idle
    }
}
