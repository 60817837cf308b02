//! What the diagnosis keeps of a row: the calls that can wait, and what ran between them. Times are held to the window.

use rankline_trace_format::{CommId, Nanos, RegionId, StackId, TimeRange, varint};
use serde::{Deserialize, Serialize};

use super::account::Use;
use super::dependencies::{Dependencies, OfCall};
use super::steps::Step;
use super::waits::WaitKind;
use crate::catalog::RowId;
use crate::matching::{Moment, Stowable};
use crate::store::memory::prefetch;

/// The processor sees for itself that a longer one is read in order.
const SHORT_LIST_BYTES: usize = 1024;

/// Whom leaving a call brings a row level with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Meeting(u8);

impl Meeting {
    pub const NOBODY: Self = Self(0);
    pub const EVERYONE: Self = Self(1);
    pub const TEAM: Self = Self(2);

    /// Its members, by a hash of its id.
    pub fn on(comm: CommId) -> Self {
        Self(3 + (comm.0 % 253) as u8)
    }
}

/// A call that can wait for another thread, a worker's idle time, or a point at which a team begins or ends.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Call {
    pub entered: Nanos,
    pub left: Nanos,
    /// The end of its wait; its entry when it did not wait.
    pub released: Nanos,
    /// When the last of its dependencies was met. A replay keeps the time from here on, and works out the rest anew.
    pub ready: Nanos,
    pub region: RegionId,
    /// Whom it waited for; the row itself when that is unknown.
    pub cause: RowId,
    /// Where in the row's history the stretches before this call end.
    pub history_end: u32,
    /// `None` with a wait is a worker's idling until the next fork.
    pub kind: Option<WaitKind>,
    pub meeting: Meeting,
    /// What its time counts as, apart from the wait.
    pub service: Use,
    /// False for a test that succeeded at once.
    pub can_wait: bool,
}

impl Call {
    pub fn wait(&self) -> Nanos {
        self.released - self.entered
    }

    /// Notes a dependency that was met at `time`.
    #[inline]
    pub fn depend_on(&mut self, time: Nanos) {
        self.ready = self.ready.max(time.min(self.left));
    }

    /// Keeps the longer of its wait so far and one until `released`. Which is offered first makes no difference.
    #[inline]
    pub fn wait_for(&mut self, cause: RowId, released: Nanos, kind: Option<WaitKind>) {
        let released = released.min(self.left);
        let wins_tie =
            || released == self.released && released > self.entered && (kind, cause) < (self.kind, self.cause);
        if self.can_wait && (released > self.released || wins_tie()) {
            (self.released, self.cause, self.kind) = (released, cause, kind);
        }
    }
}

/// Time by region. Most of it is empty, and clearing costs only what was used.
pub(super) struct RegionTimes {
    times: Vec<i64>,
    used: Vec<RegionId>,
}

impl RegionTimes {
    pub fn new(regions: usize) -> Self {
        Self { times: vec![0; regions], used: Vec::new() }
    }

    #[inline(always)]
    pub fn add(&mut self, region: RegionId, time: i64) {
        let total = &mut self.times[region.0 as usize];
        if *total == 0 && time != 0 {
            self.used.push(region);
        }
        *total = total.saturating_add(time);
    }

    /// The regions whose time is not zero.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = (RegionId, i64)> + '_ {
        self.used
            .drain(..)
            .map(|region| (region, std::mem::take(&mut self.times[region.0 as usize])))
            .filter(|&(_, time)| time != 0)
    }
}

/// One that was taken while the row computed.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub time: Nanos,
    pub stack: StackId,
    pub nanos: u64,
}

/// The share that another function has in a call that is a loop of polls.
pub(super) struct OtherPolls {
    pub call: u32,
    pub region: RegionId,
    pub share: Proportion,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// In order. The last one is no call, and marks the window's end.
    pub calls: Vec<Call>,
    /// The stretches between calls, each as varints: its length, then region + 1 and time for each region, then 0.
    pub history: Vec<u8>,
    /// One encoded [`Step`] for each call.
    pub steps: Stowable,
    pub dependencies: Dependencies,
    pub samples: Vec<Sample>,
    /// By call.
    pub other_polls: Vec<OtherPolls>,
    pub last_useful: Nanos,
    /// Its useful time inside regions.
    pub in_regions: Nanos,
    /// The call of the latest run of polls, and the time from the entry of its first to that of its last.
    pub last_polls: Option<(RegionId, TimeRange)>,
    pub mpi_calls: u32,
}

/// Leaves `list` with no room to spare, and gives an empty one. A short list is copied, so that its room can be used again.
fn split_off_room<T: Copy>(list: &mut Vec<T>) -> Vec<T> {
    const LONGEST_COPIED_BYTES: usize = 64 << 10;
    if size_of_val(&list[..]) > LONGEST_COPIED_BYTES {
        list.shrink_to_fit();
        return Vec::new();
    }
    let mut room = std::mem::replace(list, list.to_vec());
    room.clear();
    room
}

impl Timeline {
    /// Gives itself as it is to be kept, and an empty one to fill next.
    pub fn split_off_room(mut self) -> (Self, Self) {
        let (calls, history) = (split_off_room(&mut self.calls), split_off_room(&mut self.history));
        let steps = Stowable::Held(split_off_room(self.steps.held()));
        (self, Self { calls, history, steps, ..Self::default() })
    }

    /// For a pass through very many short rows, a little before it comes to this one.
    #[inline]
    pub fn prefetch(&self) {
        self.prefetch_calls();
        prefetch(&self.history, SHORT_LIST_BYTES);
        prefetch(self.steps.bytes(), SHORT_LIST_BYTES);
    }

    #[inline]
    pub fn prefetch_calls(&self) {
        prefetch(&self.calls, SHORT_LIST_BYTES);
    }

    pub fn push_stretch(&mut self, length: Nanos, times: &mut RegionTimes) {
        varint::put_time(&mut self.history, length.0);
        for (region, time) in times.drain() {
            varint::put(&mut self.history, u64::from(region.0) + 1);
            varint::put_time(&mut self.history, time as u64);
        }
        self.history.push(0);
    }

    pub fn calls_and_steps(&self) -> impl Iterator<Item = (&Call, Step)> {
        let mut input = self.steps.bytes();
        self.calls.iter().map_while(move |call| Some((call, Step::take(&mut input)?)))
    }

    /// The row's last moment that is no later than `time`, with the time at which it came.
    pub fn moment_at(&self, window: TimeRange, time: Nanos, hint: usize) -> (Moment, Nanos) {
        let calls = self.ended_by(time, hint);
        let since = calls.checked_sub(1).map_or(window.start, |last| self.calls[last].left);
        let time = time.min(self.calls[calls].entered);
        (Moment { calls: calls as u32, outside: (time - since).0, inside: 0 }, time)
    }

    /// How many calls have ended by `time`, looking near `hint` first.
    #[inline]
    pub fn ended_by(&self, time: Nanos, hint: usize) -> usize {
        partition_near(&self.calls[..self.calls.len() - 1], hint, |call| call.left <= time)
    }

    /// The call that was entered by `entered` and lasted until `completed`.
    #[inline]
    pub fn call_around(&self, entered: Nanos, completed: Nanos, hint: &mut usize) -> Option<usize> {
        *hint = partition_near(&self.calls[..self.calls.len() - 1], *hint, |call| call.entered <= entered);
        prefetch(self.calls.get(*hint + 12..).unwrap_or_default(), 2 * size_of::<Call>());
        hint.checked_sub(1).filter(|&call| self.calls[call].left >= completed)
    }

    /// Adds `sign` times what the row did in `range`, waits left out, to `times`. `first` is the first call that ends
    /// after the range's start. A stretch that the range cuts is taken to be even.
    #[inline]
    pub fn add_work(&self, window: TimeRange, first: usize, range: TimeRange, sign: i64, times: &mut RegionTimes) {
        let before = first.checked_sub(1).map(|call| &self.calls[call]);
        let (mut now, mut offset) = before.map_or((window.start, 0), |call| (call.left, call.history_end as usize));
        for (call, number) in self.calls[first..].iter().zip(first..) {
            let (input, later) = (&mut &self.history[offset..], self.history.len() - call.history_end as usize);
            // Many a range begins with the end of a wait, after all of that call's stretches.
            while input.len() > later && now < range.end && call.entered > range.start {
                let length = varint::take_unpredictable(input).unwrap_or(0);
                let within = TimeRange::new(now, now + Nanos(length)).intersection(range).duration().0;
                let part = (within < length).then(|| Proportion::new(within, length));
                while let Some(region) = varint::take(input).and_then(|region| region.checked_sub(1)) {
                    let time = varint::take_unpredictable(input).unwrap_or(0);
                    if within > 0 {
                        times.add(RegionId(region as u32), sign * part.map_or(time, |part| part.of(time)) as i64);
                    }
                }
                now += Nanos(length);
            }
            let service = TimeRange::new(call.released, call.left).intersection(range).duration();
            self.add_time_in_call(number, service, sign, times);
            if call.left >= range.end {
                break;
            }
            (now, offset) = (call.left, call.history_end as usize);
        }
    }

    /// Adds `sign` times a `part` of call `number` to its region. A loop of several kinds of poll is taken to be even.
    #[inline(always)]
    pub fn add_time_in_call(&self, number: usize, part: Nanos, sign: i64, times: &mut RegionTimes) {
        let (first, mut rest) = (self.other_polls.partition_point(|polls| (polls.call as usize) < number), part.0);
        for polls in self.other_polls[first..].iter().take_while(|polls| polls.call as usize == number) {
            let time = polls.share.of(part.0).min(rest);
            times.add(polls.region, sign * time as i64);
            rest -= time;
        }
        times.add(self.calls[number].region, sign * rest as i64);
    }
}

/// A fraction that is taken of several amounts.
#[derive(Clone, Copy)]
pub(super) struct Proportion(f64);

/// Signed numbers convert in one instruction.
#[inline(always)]
pub(super) fn float(number: u64) -> f64 {
    number.min(i64::MAX as u64) as i64 as f64
}

impl Proportion {
    #[inline(always)]
    pub fn new(part: u64, whole: u64) -> Self {
        Self(float(part) / float(whole))
    }

    /// To the nearest whole number. `round` would call the C library.
    #[inline(always)]
    pub fn of(self, amount: u64) -> u64 {
        (float(amount) * self.0 + 0.5) as i64 as u64
    }
}

/// Searches outward from `hint`, in steps that double.
#[inline]
pub(super) fn partition_near(calls: &[Call], hint: usize, is_before: impl Fn(&Call) -> bool) -> usize {
    let (mut low, mut high, mut step) = (hint.min(calls.len()), hint.min(calls.len()), 1);
    while calls.get(high).is_some_and(&is_before) {
        (low, high, step) = (high + 1, calls.len().min(high + step), 2 * step);
    }
    while low > 0 && !is_before(&calls[low - 1]) {
        (low, high, step) = (low.saturating_sub(step), low - 1, 2 * step);
    }
    low + calls[low..high].partition_point(is_before)
}

/// Gives each of a run of rows its dependencies, and leaves the list empty.
pub(super) fn add_dependencies(timelines: &mut [Timeline], first_row: RowId, all: &mut Vec<(RowId, OfCall)>) {
    if timelines.len() > 1 {
        all.sort_by_key(|&(row, _)| row);
    }
    for of_row in all.chunk_by(|a, b| a.0 == b.0) {
        let row = of_row[0].0;
        timelines[row.index() - first_row.index()].dependencies.add(row, of_row);
    }
    all.clear();
}
