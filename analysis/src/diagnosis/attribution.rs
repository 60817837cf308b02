//! Divides a wait among its causes: where the late thread spent more than the waiter since the two last met, and the
//! late thread's own waits. The two rows may be with different workers, so the waiter asks and the late row answers.

use rankline_trace_format::{Nanos, RegionId, TimeRange, varint};
use serde::{Deserialize, Serialize};

use super::graph::Graph;
use super::timeline::{Call, Meeting, Proportion, RegionTimes};
use super::waits::WaitKind;
use crate::catalog::{RowId, states};

/// Two threads that have not met for this many calls are compared over these alone. Otherwise a master with 300,000
/// workers would cost the square of that.
const MOST_CALLS_BACK: usize = 32;

/// Where a part of a wait goes, on the late row.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Target {
    Region(RegionId),
    /// It passes on to the causes of this call's wait.
    Wait(u32),
}

/// Appends a share of the wait of `call`. Its weight is not zero, so a zero can end a list of them.
#[inline(always)]
fn put_share(out: &mut Vec<u8>, call: u32, (target, weight): (Target, u64)) {
    varint::put_time(out, weight);
    varint::put_signed(
        out,
        match target {
            Target::Region(region) => i64::from(region.0) << 1,
            Target::Wait(number) => (i64::from(number) - i64::from(call)) << 1 | 1,
        },
    );
}

#[inline]
fn take_share(input: &mut &[u8], call: u32) -> Option<(Target, u64)> {
    let (weight, code) = (varint::take_unpredictable(input).filter(|&weight| weight > 0)?, varint::take_signed(input)?);
    let number = (code >> 1) as u32;
    Some((
        if code & 1 == 0 { Target::Region(RegionId(number)) } else { Target::Wait(call.wrapping_add(number)) },
        weight,
    ))
}

/// What the waiter knows about one of its waits, and asks the late row about.
#[derive(Serialize, Deserialize)]
pub(super) struct Question {
    pub waiter: RowId,
    pub call: u32,
    pub late: RowId,
    /// From when the waiter last met the late row, as far as it knows, until it began to wait.
    apart: TimeRange,
    released: Nanos,
    meeting: Meeting,
    /// Only what the late row did during the wait counts.
    is_momentary: bool,
}

/// What the late row did from `since` until it was ready.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Answer {
    since: Nanos,
    work: Vec<(RegionId, i64)>,
    pub waits: Vec<(Target, u64)>,
    /// The part of `waits` that was for late senders.
    for_senders: u64,
}

/// The latest answers. All who wait in a collective ask its last member much the same.
pub(super) struct Answers(Vec<(Option<Asked>, Answer)>);

/// The late row, the time that it is asked about, and the first of its calls to look at.
type Asked = (RowId, TimeRange, usize);

impl Answers {
    const KEPT: usize = 256;

    pub fn new() -> Self {
        Self((0..Self::KEPT).map(|_| Default::default()).collect())
    }
}

/// When the row that has made `calls` last came level with `other`.
fn last_met(calls: &[Call], other: RowId, meeting: Meeting, window: TimeRange) -> Nanos {
    let recent = &calls[calls.len().saturating_sub(MOST_CALLS_BACK)..];
    let is_meeting = |call: &&Call| match call.meeting {
        Meeting::EVERYONE => true,
        own if own != Meeting::NOBODY && own == meeting => true,
        _ => call.wait().0 > 0 && call.cause == other,
    };
    let horizon = if recent.len() < calls.len() { recent[0].entered } else { window.start };
    recent.iter().rfind(is_meeting).map_or(horizon, |call| call.released)
}

/// The first of `calls` that ends after `since`.
fn first_after(calls: &[Call], since: Nanos) -> usize {
    calls.len() - calls.iter().rev().take(2 * MOST_CALLS_BACK).take_while(|call| call.left > since).count()
}

impl Question {
    pub fn new(graph: &Graph, waiter: RowId, call: u32) -> Self {
        let (earlier, wait) = (&graph.timeline(waiter).calls[..call as usize], graph.call(waiter, call));
        let &Call { entered, released, cause: late, meeting, kind, .. } = wait;
        // What a device or the holder of a lock did before it was asked for is beside the point.
        let is_momentary = kind.is_some_and(|kind| kind.is_for_lock() || kind == WaitKind::Device);
        let met = if is_momentary { entered } else { last_met(earlier, late, meeting, graph.window).min(entered) };
        Self { waiter, call, late, apart: TimeRange::new(met, entered), released, meeting, is_momentary }
    }

    /// Run by the worker that has the late row.
    pub fn answer<'a>(&self, graph: &Graph, times: &mut RegionTimes, answers: &'a mut Answers) -> &'a Answer {
        let late = graph.timeline(self.late);
        // Ranks mostly run the same code.
        let ended = &late.calls[..late.ended_by(self.released, self.call as usize)];
        let since = last_met(ended, self.waiter, self.meeting, graph.window).max(self.apart.start).min(self.apart.end);
        let first = if self.is_momentary { late.ended_by(since, ended.len()) } else { first_after(ended, since) };
        let until_ready = TimeRange::new(since, self.released);
        let (asked, (known, answer)) = (Some((self.late, until_ready, first)), &mut answers.0[first % Answers::KEPT]);
        if std::mem::replace(known, asked) == asked {
            return answer;
        }
        late.add_work(graph.window, first, until_ready, 1, times);
        answer.work.clear();
        answer.work.extend(times.drain());
        answer.waits.clear();
        (answer.since, answer.for_senders) = (since, 0);
        for (call, number) in ended[first..].iter().zip(first as u32..) {
            let waited = TimeRange::new(call.entered, call.released).intersection(until_ready).duration().0;
            // A wait that nobody caused keeps the blame itself. So does one that is no earlier, lest blame go round.
            let keeps_blame = call.cause == self.late || call.released >= self.released;
            if waited > 0 {
                answer
                    .waits
                    .push((if keeps_blame { Target::Region(call.region) } else { Target::Wait(number) }, waited));
                answer.for_senders += if call.kind == Some(WaitKind::LateSender) { waited } else { 0 };
            }
        }
        answer
    }
}

impl Answer {
    /// Appends the wait's shares to `out`, and gives the part of it in which a late sender waited for another.
    pub fn conclude(&self, graph: &Graph, waiter: RowId, call: u32, times: &mut RegionTimes, out: &mut Vec<u8>) -> u64 {
        let (own, wait) = (graph.timeline(waiter), graph.call(waiter, call));
        self.work.iter().for_each(|&(region, time)| times.add(region, time));
        let first = first_after(&own.calls[..call as usize], self.since);
        own.add_work(graph.window, first, TimeRange::new(self.since, wait.entered), -1, times);
        let excess =
            times.drain().filter(|&(_, time)| time > 0).map(|(region, time)| (Target::Region(region), time as u64));

        let mut total = 0u64;
        for share in excess.chain(self.waits.iter().copied()) {
            total = total.saturating_add(share.1);
            put_share(out, call, share);
        }
        if total == 0 {
            put_share(out, call, (Target::Region(states::APPLICATION), 1));
        }
        out.push(0);
        if wait.kind == Some(WaitKind::LateSender) { parts_of(wait.wait().0, total)(self.for_senders) } else { 0 }
    }
}

/// Gives the part of `cost` for a weight out of `total`.
#[inline(always)]
fn parts_of(cost: u64, total: u64) -> impl Fn(u64) -> u64 {
    let per_weight = Proportion::new(cost, total);
    move |weight| if weight == total && total > 0 { cost } else { per_weight.of(weight).min(cost) }
}

/// Divides all of `cost` by the shares of `call` that `input` starts with.
pub(super) fn divide(cost: u64, call: u32, mut input: &[u8]) -> impl Iterator<Item = (Target, u64)> + '_ {
    let shares = std::iter::from_fn(move || take_share(&mut input, call));
    let total = shares.clone().fold(0u64, |total, (_, weight)| total.saturating_add(weight));
    let (mut weighed, mut given, part_of) = (0u64, 0, parts_of(cost, total));
    shares.map(move |(target, weight)| {
        weighed = weighed.saturating_add(weight);
        let before = std::mem::replace(&mut given, part_of(weighed));
        (target, given - before)
    })
}
