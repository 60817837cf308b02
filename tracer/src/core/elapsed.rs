//! Records how much of a thread's time was not what its regions say: asleep, without a core, or in excluded calls.
//!
//! The kernel is asked at the edge of a region, at most once in [`INTERVAL`]. So a longer stretch between two edges
//! always has a reading at its end, and nearly all of that reading is about it. A long run of polls has no edge at its
//! end, so it gets its part of the next reading.
#![allow(unsafe_code)]

use std::io::Read;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rankline_trace_format::{Event, Ticks};

use super::origin::ORIGIN;
use super::recorder::Recorder;
use super::shared::LastReading;
use super::start_up::Clocks;
use super::{clock, system};

/// Asking for the CPU time takes 0.3 µs, and for the reason 10 µs more. Only a thread that was off the CPU pays that.
const INTERVAL: Duration = Duration::from_millis(1);
/// Less is the doing of interrupts.
const LEAST_NS: u64 = 20_000;
/// A yield that returns sooner has found no other taker for the core.
const SHORTEST_YIELD: Duration = Duration::from_micros(3);

/// The scheduler's running totals for the calling thread.
#[derive(Clone, Copy, Default)]
struct Scheduling {
    sleeps: i64,
    run_queue_ns: u64,
}

impl Scheduling {
    fn now() -> Self {
        // SAFETY: zero is a valid value, and it is valid to write.
        let usage = unsafe {
            let mut usage = std::mem::zeroed();
            libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
            usage
        };
        let [_, run_queue_ns] =
            system::uncancelled(|| scheduler_totals("/proc/thread-self/schedstat")).unwrap_or_default();
        Self { sleeps: usage.ru_nvcsw, run_queue_ns }
    }
}

/// A thread's time on a core and in the queue for one, from its `schedstat` file.
fn scheduler_totals(path: &str) -> Option<[u64; 2]> {
    let mut line = [0; 64];
    let len = std::fs::File::open(path).ok()?.read(&mut line).ok()?;
    let mut numbers = str::from_utf8(&line[..len]).ok()?.split(' ').map(str::parse);
    Some([numbers.next()?.ok()?, numbers.next()?.ok()?])
}

/// How many of the process's threads have wanted a core for a tenth of its life, leaving out those that are `known`.
pub fn count_busy_threads(known: &[libc::pid_t]) -> usize {
    let least_ns = (clock::monotonic() - ORIGIN.loaded_at).as_nanos() as u64 / 10;
    let tasks = std::fs::read_dir("/proc/self/task").into_iter().flatten();
    let others =
        tasks.filter_map(|task| task.ok()?.file_name().to_str()?.parse().ok()).filter(|id| !known.contains(id));
    let totals = others.filter_map(|id: libc::pid_t| scheduler_totals(&format!("/proc/self/task/{id}/schedstat")));
    totals.filter(|[cpu_ns, run_queue_ns]| cpu_ns + run_queue_ns > least_ns).count()
}

/// The time since another thread's last reading, for the writer to record as the process ends.
pub fn last_stretch(thread_id: libc::pid_t, last: &LastReading) -> Option<Event> {
    /// The kernel brings the total of a running thread up to date this often at least.
    const SLOWEST_TICK_NS: u64 = 10_000_000;
    let [cpu_ns, run_queue_ns] = scheduler_totals(&format!("/proc/self/task/{thread_id}/schedstat"))?;
    let span =
        clock::nanos(libc::CLOCK_MONOTONIC).checked_sub(Some(last.wall_ns.load(Relaxed)).filter(|&wall| wall > 0)?)?;
    let off_cpu = span.saturating_sub(cpu_ns.saturating_sub(last.cpu_ns.load(Relaxed)));
    let no_core = run_queue_ns.saturating_sub(last.run_queue_ns.load(Relaxed)).min(off_cpu);
    (off_cpu > SLOWEST_TICK_NS).then_some(Event::Elapsed {
        span,
        asleep: off_cpu - no_core,
        no_core,
        excluded: 0,
        yielded: 0,
    })
}

/// See [`Event::Elapsed`].
#[derive(Clone, Copy)]
struct Reading {
    span: u64,
    asleep: u64,
    no_core: u64,
    excluded: u64,
    yielded: u64,
}

impl Reading {
    fn off_cpu(&self) -> u64 {
        self.asleep + self.no_core
    }

    /// Takes the first `span` away, with up to `held_up` of the time off the CPU, and all that the rest cannot hold.
    fn split_off_start(&mut self, span: u64, held_up: u64) -> Self {
        let (span, all) = (span.min(self.span), self.off_cpu());
        self.span -= span;
        let off_cpu = held_up.min(all).max(all.saturating_sub(self.span));
        let asleep = (u128::from(self.asleep) * u128::from(off_cpu) / u128::from(all.max(1))) as u64;
        let no_core = off_cpu - asleep;
        let start = Self { span, asleep, no_core, excluded: 0, yielded: self.yielded.min(no_core) };
        (self.asleep, self.no_core) = (self.asleep - asleep, self.no_core - no_core);
        self.yielded -= start.yielded;
        start
    }
}

impl From<Reading> for Event {
    fn from(Reading { span, asleep, no_core, excluded, yielded }: Reading) -> Self {
        Self::Elapsed { span, asleep, no_core, excluded, yielded }
    }
}

#[derive(Default)]
pub struct ThreadState {
    pub due: Ticks,
    clocks: Clocks,
    scheduling: Scheduling,
    /// These two are since `clocks`.
    excluded_ticks: u64,
    yielded_ticks: u64,
}

impl ThreadState {
    pub fn begin_thread(&mut self) {
        *self = Self { scheduling: Scheduling::now(), clocks: Clocks::now(), ..Self::default() };
        self.due = Ticks(self.clocks.tick.0 + clock::ticks_in(INTERVAL));
    }

    /// For a main thread whose row starts before its first event.
    pub fn begin_earlier(&mut self, clocks: Clocks) {
        *self = Self { clocks, ..Self::default() };
    }

    pub fn share(&self, last: &LastReading) {
        last.wall_ns.store(self.clocks.wall_ns, Relaxed);
        last.cpu_ns.store(self.clocks.cpu_ns, Relaxed);
        last.run_queue_ns.store(self.scheduling.run_queue_ns, Relaxed);
    }

    /// For a `sched_yield` inside an MPI call.
    pub fn note_yield(&mut self, ticks: u64) {
        self.yielded_ticks += if ticks > clock::ticks_in(SHORTEST_YIELD) { ticks } else { 0 };
    }

    pub fn last_read(&self) -> Ticks {
        self.clocks.tick
    }

    /// What there is to say about the time since the last reading.
    fn read(&mut self) -> Option<Reading> {
        let now = Clocks::now();
        let earlier = std::mem::replace(&mut self.clocks, now);
        self.due = Ticks(now.tick.0 + clock::ticks_in(INTERVAL));
        let span = now.wall_ns - earlier.wall_ns;
        let ticks = now.tick.0.saturating_sub(earlier.tick.0).max(1);
        let [excluded, yielded] = [&mut self.excluded_ticks, &mut self.yielded_ticks]
            .map(|part| (std::mem::take(part) as f64 * span as f64 / ticks as f64) as u64);
        let off_cpu = span.saturating_sub(now.cpu_ns.saturating_sub(earlier.cpu_ns));
        if off_cpu < LEAST_NS {
            return (excluded > 0).then_some(Reading { span, asleep: 0, no_core: 0, excluded, yielded: 0 });
        }
        let before = std::mem::replace(&mut self.scheduling, Scheduling::now());
        // A wait for a core since `now` belongs to the next reading.
        let since = (clock::nanos(libc::CLOCK_MONOTONIC) - now.wall_ns).saturating_sub(LEAST_NS);
        let queued = self.scheduling.run_queue_ns.saturating_sub(before.run_queue_ns + since);
        self.scheduling.run_queue_ns = before.run_queue_ns + queued;
        // What a hypervisor takes is in no queue of this kernel's.
        let no_core = if self.scheduling.sleeps == before.sleeps { off_cpu } else { queued.min(off_cpu) };
        // Those of an excluded call have no call in the trace to lie in.
        let yielded = if excluded == 0 { yielded.min(no_core) } else { 0 };
        Some(Reading { span, asleep: off_cpu - no_core, no_core, excluded, yielded })
    }
}

impl Recorder {
    /// Takes a reading, whether or not one is due.
    pub fn record_elapsed(&mut self, tick: Ticks) {
        let long_run = self.run_of_polls().filter(|run| run.ended > self.elapsed.due);
        let (began, reading) = (self.elapsed.last_read(), self.elapsed.read());
        self.elapsed.share(&self.shared.last_reading);
        let Some(mut reading) = reading.filter(|_| self.is_stream_on()) else { return };
        if let Some(run) = long_run.filter(|_| reading.excluded == 0) {
            let nanos_per_tick = reading.span as f64 / self.elapsed.last_read().0.saturating_sub(began.0).max(1) as f64;
            let [span, held_up] =
                [run.ended.0 - began.0, run.held_up].map(|ticks| (ticks as f64 * nanos_per_tick) as u64);
            let of_run = reading.split_off_start(span, held_up);
            if of_run.off_cpu() > 0 {
                self.record(run.ended, of_run.into());
            }
        }
        self.record(tick, reading.into());
    }

    #[cold]
    pub fn note_excluded_call(&mut self, entered: Ticks, left: Ticks) {
        self.elapsed.excluded_ticks += left.0.saturating_sub(entered.0);
        if left >= self.elapsed.due {
            self.record_elapsed(left);
        }
    }
}
