//! Starts and stops CUPTI, and runs the thread that puts its records in order and on their rows.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::time::Duration;

use rankline_trace_format::{PropertyDefinition, Ticks, property_names};

use super::buffers::{self, Work};
use super::cupti::{self, Cupti, FORCED, SUCCESS, Status, Subscriber};
use super::launches::{self, Launch};
use super::streams::Streams;
use super::time_map::TimeMap;
use super::{calls, functions, records};
use crate::core::definitions::define;
use crate::core::late_records::{self, Collector, Round};
use crate::core::{clock, notices, own_threads, recording};

const INTERVAL: Duration = Duration::from_millis(200);
/// How long finished work waits for older records, which one long kernel can hold up.
const LONGEST_HOLD_NS: u64 = 5_000_000_000;
/// A call may begin this long before CUPTI makes the record of its work, as when it compiles the kernel first.
const LONGEST_LAUNCH: Duration = Duration::from_secs(60);
/// CUPTI's code runs on it.
const STACK_BYTES: usize = 2 << 20;

static CUPTI: OnceLock<Cupti> = OnceLock::new();
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static ENDS_EARLY: AtomicBool = AtomicBool::new(false);
/// CUPTI cannot be told to go back to its own clock, the wall clock, which the next tool expects.
static CLOCK: AtomicI32 = AtomicI32::new(libc::CLOCK_MONOTONIC);

pub fn is_running() -> bool {
    IS_RUNNING.load(SeqCst)
}

/// The devices will go on working after the last round.
pub fn note_early_end() {
    ENDS_EARLY.store(true, SeqCst);
}

extern "C" fn now() -> u64 {
    clock::nanos(CLOCK.load(Relaxed))
}

unsafe extern "C" fn take_back(_context: usize, _stream: u32, buffer: *mut u8, _size: usize, valid: usize) {
    // SAFETY: CUPTI gives back a buffer.
    CUPTI.get().inspect(|cupti| unsafe { buffers::take_back(cupti, buffer, valid) });
}

/// The tracer's own ending comes after the driver's and CUPTI's, which were registered before this.
extern "C" fn exiting() {
    if recording::has_writer() {
        late_records::collect(true, true);
    }
}

fn state(name: &str, value: &str) {
    define(PropertyDefinition { name: name.into(), value: value.into() });
}

pub fn start() -> Result<(), String> {
    let (cupti, subscriber) = cupti::subscribe(calls::callback as *const ())?;
    let (cupti, times) = (CUPTI.get_or_init(|| cupti), TimeMap::new());
    let check = |status: Status| match status {
        SUCCESS => Ok(()),
        _ => Err(format!("CUPTI refuses to trace (error {status}); it may not fit the driver, or serve another tool")),
    };
    let begin = || {
        // SAFETY: the functions have the types that CUPTI expects, and live as long as the process.
        unsafe {
            check((cupti.register_clock)(now))?;
            check((cupti.register_buffers)(buffers::lend as *const (), take_back as *const ()))?;
            records::KINDS.into_iter().try_for_each(|kind| check((cupti.enable)(kind)))?;
            libc::atexit(exiting);
        }
        functions::enable(cupti, subscriber);
        state(property_names::DEVICE_RECORDS_PENDING, "yes");
        let rounds = Collector::begin();
        IS_RUNNING.store(true, SeqCst);
        own_threads::spawn(c"rankline-gpu", STACK_BYTES, move || run(cupti, subscriber, times, rounds))
            .map_err(|error| format!("its thread could not start: {error}"))
    };
    begin().inspect_err(|_| stop(cupti, subscriber))
}

fn stop(cupti: &Cupti, subscriber: Subscriber) {
    // SAFETY: the subscription is ours.
    unsafe {
        (cupti.flush)(FORCED);
        records::KINDS.into_iter().for_each(|kind| _ = (cupti.disable)(kind));
        // Other threads may have launched more meanwhile, and the next tool must not be given a buffer of ours.
        (cupti.flush)(FORCED);
        (cupti.unsubscribe)(subscriber);
    }
    CLOCK.store(libc::CLOCK_REALTIME, Relaxed);
    IS_RUNNING.store(false, SeqCst);
}

fn run(cupti: &Cupti, subscriber: Subscriber, times: TimeMap, mut rounds: Collector) {
    let mut sorter =
        Sorter { times, held: Vec::new(), streams: Streams::default(), dropped: 0, has_stated_dropped: false };
    loop {
        let round = rounds.next_round(INTERVAL);
        let mut dropped = 0;
        // SAFETY: a null context asks for the count of all.
        unsafe { (cupti.dropped_records)(0, 0, &mut dropped) };
        sorter.dropped += dropped as u64;
        if matches!(round, Round::Last) || recording::is_over() {
            stop(cupti, subscriber);
            return sorter.finish();
        }
        // SAFETY: it may be called from any thread.
        unsafe { (cupti.flush)(0) };
        sorter.go_on(matches!(round, Round::Requested));
    }
}

struct Sorter {
    times: TimeMap,
    held: Vec<(Work, Option<Launch>)>,
    streams: Streams,
    dropped: u64,
    has_stated_dropped: bool,
}

impl Sorter {
    fn go_on(&mut self, may_end: bool) {
        let arrivals = buffers::take_arrivals();
        self.dropped += arrivals.untimed;
        self.hold(arrivals.work);
        let complete_until = self.times.tick(arrivals.complete_until_ns);
        launches::all().forget_before(Ticks(complete_until.0.saturating_sub(clock::ticks_in(LONGEST_LAUNCH))));
        self.release(if may_end {
            u64::MAX
        } else {
            arrivals.complete_until_ns.max(now().saturating_sub(LONGEST_HOLD_NS))
        });
        self.state_dropped();
    }

    /// What has no times now was still in a queue.
    fn finish(mut self) {
        let arrivals = buffers::take_arrivals();
        self.hold(arrivals.work);
        self.release(u64::MAX);
        self.state_dropped();
        if self.dropped > 0 {
            notices::notice(format!(
                "{} records of GPU work were dropped, so streams lack kernels or copies",
                self.dropped
            ));
        }
        if arrivals.untimed == 0 && !ENDS_EARLY.load(SeqCst) {
            state(property_names::DEVICE_RECORDS_PENDING, "no");
        }
    }

    /// At once, in case the process is killed.
    fn state_dropped(&mut self) {
        if self.dropped > 0 && !std::mem::replace(&mut self.has_stated_dropped, true) {
            state(property_names::DROPPED_DEVICE_RECORDS, "yes");
        }
    }

    fn hold(&mut self, work: Vec<Work>) {
        self.times.sample();
        // In small lots, as a thread that launches waits for this lock.
        for lot in work.chunks(64) {
            let mut launches = launches::all();
            self.held.extend(lot.iter().map(|work| (*work, launches.claim(work.correlation))));
        }
        self.held.sort_by_key(|(work, _)| work.start_ns);
    }

    fn release(&mut self, until_ns: u64) {
        let due = self.held.partition_point(|(work, _)| work.start_ns <= until_ns);
        for (work, launch) in self.held.drain(..due) {
            let (start, end) = (self.times.tick(work.start_ns), work.end_ns.map(|end| self.times.tick(end)));
            let was_on = || recording::is_on() == (start >= recording::last_pause_or_resumption());
            if launch.map_or_else(was_on, |launch| launch.thread.is_some()) && !recording::is_over() {
                // The device's clock is mapped onto the host's, and may come out earlier than the launch.
                let early = launch.map_or(0, |launch| launch.entered.0.saturating_sub(start.0));
                let (start, end) = (Ticks(start.0 + early), end.map(|end| Ticks(end.0 + early)));
                self.dropped += u64::from(!self.streams.add(&work, start, end, launch));
            }
        }
    }
}
