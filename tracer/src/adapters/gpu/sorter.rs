//! Puts the work that has arrived in order, and on its rows.

use std::time::Duration;

use rankline_trace_format::{Ticks, property_names};

use super::buffers::{self, Work};
use super::cupti::Cupti;
use super::device_clock::DeviceClock;
use super::launches::{self, Launch};
use super::streams::Streams;
use super::time_map::TimeMap;
use crate::core::{clock, definitions, notices, recording};

/// How long finished work waits for older records, which one long kernel can hold up.
const LONGEST_HOLD_NS: u64 = 5_000_000_000;
/// A call may begin this long before CUPTI makes the record of its work, as when it compiles the kernel first.
const LONGEST_LAUNCH: Duration = Duration::from_secs(60);

pub struct Sorter {
    device_clock: DeviceClock,
    times: TimeMap,
    held: Vec<(Work, Option<Launch>)>,
    streams: Streams,
    dropped: u64,
    pub has_seen_any: bool,
}

impl Sorter {
    pub fn new(cupti: &'static Cupti) -> Self {
        let (held, streams, dropped, has_seen_any) = Default::default();
        Self { device_clock: DeviceClock::new(cupti), times: TimeMap::new(), held, streams, dropped, has_seen_any }
    }

    pub fn count_dropped(&mut self, more: u64) {
        // At once, in case the process is killed.
        if self.dropped == 0 && more > 0 {
            definitions::state(property_names::DROPPED_DEVICE_RECORDS, "yes");
        }
        self.dropped += more;
        self.has_seen_any |= more > 0;
    }

    pub fn go_on(&mut self, may_end: bool) {
        let arrivals = buffers::take_arrivals();
        self.count_dropped(arrivals.untimed);
        self.hold(arrivals.work, false);
        let complete_until = self.times.tick(arrivals.complete_until_ns);
        launches::all().forget_before(Ticks(complete_until.0.saturating_sub(clock::ticks_in(LONGEST_LAUNCH))));
        let overdue = clock::nanos(libc::CLOCK_MONOTONIC).saturating_sub(LONGEST_HOLD_NS);
        self.release(if may_end { u64::MAX } else { arrivals.complete_until_ns.max(overdue) });
    }

    /// False if some work was still in a queue, and so has no times.
    pub fn finish(&mut self) -> bool {
        let arrivals = buffers::take_arrivals();
        self.has_seen_any |= arrivals.untimed > 0;
        self.hold(arrivals.work, true);
        self.release(u64::MAX);
        if self.dropped > 0 {
            notices::notice(format!(
                "{} records of GPU work were dropped, so streams lack kernels or copies",
                self.dropped
            ));
        }
        arrivals.untimed == 0
    }

    fn hold(&mut self, mut work: Vec<Work>, is_last: bool) {
        let arrived = work.len();
        self.has_seen_any |= arrived > 0;
        self.device_clock.convert(&mut work, is_last);
        self.count_dropped((arrived - work.len()) as u64);
        self.times.sample();
        // In small lots, as a thread that launches waits for this lock.
        for lot in work.chunks(64) {
            let mut launches = launches::all();
            self.held.extend(lot.iter().map(|work| (*work, launches.claim(work.correlation))));
        }
        self.held.sort_by_key(|(work, _)| work.start_ns);
    }

    fn release(&mut self, until_ns: u64) {
        let (due, mut without_row) = (self.held.partition_point(|(work, _)| work.start_ns <= until_ns), 0);
        for (work, launch) in self.held.drain(..due) {
            let (start, end) = (self.times.tick(work.start_ns), work.end_ns.map(|end| self.times.tick(end)));
            let was_on = |tick| recording::is_on() == (tick >= recording::last_pause_or_resumption());
            // What was launched during a pause keeps the device busy after it too.
            let is_wanted =
                launch.is_some_and(|launch| launch.thread.is_some()) || was_on(start) || end.is_some_and(was_on);
            if is_wanted && !recording::is_over() {
                // The device's clock is mapped onto the host's, and may come out earlier than the launch.
                let early = launch.map_or(0, |launch| launch.entered.0.saturating_sub(start.0));
                let (start, end) = (Ticks(start.0 + early), end.map(|end| Ticks(end.0 + early)));
                without_row += u64::from(!self.streams.add(&work, start, end, launch));
            }
        }
        self.count_dropped(without_row);
    }
}
