//! Puts streams into the graph. Each piece of work is a stretch, after a call in which the stream waits for its launch.
//!
//! No trace says which work a call of the host waited for, beyond the stream. It is the last to end before the call does.

use rankline_trace_format::{Nanos, RegionId, Role, TimeRange};
use rustc_hash::FxHashMap;

use super::{HostCall, LATENCY, Work};
use crate::catalog::{Catalog, RowId, states};
use crate::diagnosis::account::Use;
use crate::diagnosis::dependencies::{Dependency, OfCall, Reason};
use crate::diagnosis::steps::Step;
use crate::diagnosis::timeline::{Call, RegionTimes, Timeline, add_dependencies};
use crate::diagnosis::waits::WaitKind;
use crate::matching::Moment;

/// A device's times are mapped onto the host's clock, and may come out this much late.
const CLOCK_SLACK: Nanos = Nanos(10_000);
/// A call that returns this long after its own stream was done has waited for another, which that one depends on.
const SLOWEST_RETURN: Nanos = Nanos(100_000);
/// A driver queues about a thousand launches, and then makes the next one wait.
const FULL_QUEUE: usize = 500;
/// How much of the work that ends during a call may have been launched by other threads meanwhile.
const MOST_PASSED_OVER: usize = 256;

struct Linker<'a> {
    catalog: &'a Catalog,
    window: TimeRange,
    first_row: RowId,
    calls: &'a [HostCall],
    /// By row and time. The lists below hold positions in it.
    work: &'a [Work],
    by_end: Vec<u32>,
    /// By launch.
    by_stream: FxHashMap<u64, Vec<u32>>,
    launch_times: Vec<Nanos>,
    timelines: &'a mut [Timeline],
    dependencies: Vec<(RowId, OfCall)>,
}

pub(super) fn link(
    catalog: &Catalog,
    window: TimeRange,
    first_row: RowId,
    calls: &[HostCall],
    work: &[Work],
    timelines: &mut [Timeline],
) {
    let mut order: Vec<u32> = (0..work.len() as u32).collect();
    order.sort_by_key(|&position| work[position as usize].launched_by());
    let launch_times = order.iter().map(|&position| work[position as usize].launched_by()).collect();
    let mut by_stream = FxHashMap::<u64, Vec<u32>>::default();
    for &position in &order {
        let stream = catalog.rows[work[position as usize].row.index()].stream.as_ref().and_then(|stream| stream.number);
        stream.into_iter().for_each(|stream| by_stream.entry(stream).or_default().push(position));
    }
    order.sort_by_key(|&position| work[position as usize].range.end);
    let mut linker = Linker {
        catalog,
        window,
        first_row,
        calls,
        work,
        by_end: order,
        by_stream,
        launch_times,
        timelines,
        dependencies: Vec::new(),
    };

    let mut own_copies = FxHashMap::default();
    let mut times = RegionTimes::new(catalog.tables.regions.len());
    let mut first = 0;
    for of_row in work.chunk_by(|a, b| a.row == b.row) {
        linker.build_stream(of_row, &mut times);
        let copies = of_row.iter().zip(first..).filter(|(work, _)| work.is_copy);
        own_copies.extend(copies.filter_map(|(work, position)| Some((linker.launching_call(work)?, position))));
        first += of_row.len() as u32;
    }
    (0..calls.len()).for_each(|call| linker.link_call(call, own_copies.get(&call).copied()));
    add_dependencies(linker.timelines, first_row, &mut linker.dependencies);
}

impl Linker<'_> {
    fn timeline(&self, row: RowId) -> &Timeline {
        &self.timelines[row.index() - self.first_row.index()]
    }

    fn call(&self, call: &HostCall) -> &Call {
        &self.timeline(call.row).calls[call.number as usize]
    }

    /// A position in `calls`. A launch from inside an MPI call has none.
    fn launching_call(&self, work: &Work) -> Option<usize> {
        let (row, time) = work.launch?;
        let found =
            self.calls.partition_point(|call| (call.row, self.call(call).entered) <= (row, time)).checked_sub(1)?;
        (self.calls[found].row == row && time <= self.call(&self.calls[found]).left).then_some(found)
    }

    /// Those that have ended by `time`, the last first.
    fn ended_by(&self, time: Nanos) -> impl ExactSizeIterator<Item = u32> + '_ {
        let count = self.by_end.partition_point(|&position| self.work[position as usize].range.end <= time);
        self.by_end[..count].iter().rev().copied()
    }

    /// That on a piece of work having got as far as it had by `limit`. Also gives that time.
    fn after(&self, position: u32, limit: Nanos) -> (Dependency, Nanos) {
        let Work { row, range, is_copy, .. } = self.work[position as usize];
        let calls = position + 1 - self.work.partition_point(|work| work.row < row) as u32;
        let end = range.end.min(limit);
        let length = (end - range.start).0;
        let moment = if is_copy {
            Moment { calls, outside: 0, inside: length }
        } else {
            Moment { calls, outside: length, inside: 0 }
        };
        (Dependency::After { row, moment, reason: Reason::Device }, end)
    }

    fn build_stream(&mut self, work: &[Work], times: &mut RegionTimes) {
        let (row, end) = (work[0].row, self.window.end);
        let (mut timeline, mut last) = (Timeline::default(), None::<&Work>);
        // One more call for the idle time at the end, and one that marks the window's end.
        for (number, next) in work.iter().map(Some).chain([None, None]).enumerate() {
            let mut step = Step::default();
            if let Some(done) = last {
                step.before[if done.is_copy { Use::Copies } else { Use::Computing }] = done.range.duration();
                times.add(done.region, done.range.duration().0 as i64);
                timeline.push_stretch(done.range.duration(), times);
            }
            step.put(timeline.steps.held());
            let entered = last
                .map(|done| done.range.end)
                .or(timeline.calls.last().map(|call| call.left))
                .unwrap_or(self.window.start);
            let mut call = Call {
                entered,
                left: next.map_or(end, |next| next.range.start),
                released: entered,
                ready: entered,
                region: states::APPLICATION,
                cause: row,
                history_end: timeline.history.len() as u32,
                service: if next.is_some_and(|next| next.is_copy) { Use::Copies } else { Use::Absent },
                can_wait: true,
                ..Call::default()
            };
            next.into_iter().for_each(|next| self.link_start(next, number as u32, &mut call));
            timeline.calls.push(call);
            last = next;
        }
        self.timelines[row.index() - self.first_row.index()] = timeline;
    }

    /// `idle` is the stream's call before `work`.
    fn link_start(&mut self, work: &Work, number: u32, idle: &mut Call) {
        let (row, start) = (work.row, work.range.start);
        let host_call = self.launching_call(work).map(|position| &self.calls[position]);
        let (region, returned): (RegionId, _) =
            host_call.map_or((idle.region, work.launched_by()), |call| (self.call(call).region, self.call(call).left));
        idle.region = region;
        // Whatever launched it, a stream that has stood still was waiting for its host.
        let unexplained = (start - idle.entered > LATENCY).then_some((self.first_row, start));
        let launch = work.launch.or(unexplained).filter(|&(launcher, time)| {
            time >= self.window.start && self.catalog.rows[launcher.index()].stream.is_none()
        });
        if let Some((launcher, time)) = launch {
            let (moment, time) = match host_call {
                Some(call) => (call.moment, self.call(call).entered),
                None => self.timeline(launcher).moment_at(self.window, time, 0),
            };
            idle.wait_for(launcher, time, None);
            idle.depend_on(time);
            self.dependencies
                .push((row, (number, Dependency::After { row: launcher, moment, reason: Reason::Device })));
        }

        // It starts late, and right after other work: its stream had been told to wait for that.
        let queued = idle.entered.max(if work.is_copy { work.launched_by() } else { returned });
        let is_earlier = |&position: &u32| self.work[position as usize].range.start < start;
        let Some(other) = self.ended_by(start).take(MOST_PASSED_OVER).find(is_earlier) else { return };
        let Work { row: other_row, range, .. } = self.work[other as usize];
        if start - queued > LATENCY && range.end > queued && start - range.end < SLOWEST_RETURN && other_row != row {
            let (dependency, time) = self.after(other, start);
            idle.wait_for(other_row, time, None);
            idle.depend_on(time);
            self.dependencies.push((row, (number, dependency)));
        }
    }

    fn link_call(&mut self, position: usize, own_copy: Option<u32>) {
        let host_call = &self.calls[position];
        let &Call { entered, left, region, service, .. } = self.call(host_call);
        let (region, work) = (self.catalog.tables.region(region), |position: u32| &self.work[position as usize]);
        let was_queued = |&position: &u32| work(position).launched_by() <= entered;
        let last = |slack| self.ended_by(left + slack).take(MOST_PASSED_OVER).find(was_queued);
        let of_stream = host_call.awaited.and_then(|(stream, given_by)| {
            let queue = self.by_stream.get(&stream)?;
            queue[..queue.partition_point(|&position| work(position).launched_by() <= given_by)].last().copied()
        });
        // A copy from or to memory that is not pinned keeps its caller, whatever the call's name says.
        let blocking_copy = own_copy.filter(|&copy| {
            let range = work(copy).range;
            region.role == Role::DeviceWait
                || left - entered > LATENCY && (range.start + LATENCY < left || range.end <= left + CLOCK_SLACK)
        });
        let is_done = |&position: &u32| work(position).range.end <= left + CLOCK_SLACK;
        let is_queue_full =
            || self.launch_times.partition_point(|&time| time < entered) >= self.ended_by(entered).len() + FULL_QUEUE;

        let awaited = match of_stream.or(blocking_copy.filter(is_done)) {
            Some(own) if left - work(own).range.end < SLOWEST_RETURN || blocking_copy.is_some() => Some(own),
            // A stream that had nothing left lets its caller go at once.
            own if host_call.awaited.is_some() && left - entered < SLOWEST_RETURN => own,
            _ if region.role == Role::DeviceWait || blocking_copy.is_some() => last(CLOCK_SLACK),
            _ if region.role == Role::Poll && service == Use::Device => last(CLOCK_SLACK),
            // Freeing memory waits for the device.
            _ if region.name.contains("Free") && !region.name.contains("Async") => last(Nanos(0)),
            _ if region.role == Role::Launch && left - entered > LATENCY && is_queue_full() => last(Nanos(0)),
            _ => None,
        };
        let awaited = awaited.map(|position| (work(position).row, self.after(position, left)));
        let (row, number) = (host_call.row, host_call.number);
        let call = &mut self.timelines[row.index() - self.first_row.index()].calls[number as usize];
        if blocking_copy.is_some() && call.service != Use::Unrecorded {
            call.service = Use::Copies;
        }
        if let Some((stream, (dependency, time))) = awaited {
            call.wait_for(stream, time, Some(WaitKind::Device));
            call.depend_on(time);
            self.dependencies.push((row, (number, dependency)));
        }
    }
}
