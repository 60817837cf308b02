//! Records how much of a thread's time was not what its regions say: asleep, without a core, or in excluded calls.
//!
//! The kernel is asked at the edge of a region, at most once in [`INTERVAL`]. So a longer stretch between two edges
//! always has a reading at its end, and nearly all of that reading is about it.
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
    (off_cpu > SLOWEST_TICK_NS).then_some(Event::Elapsed { span, asleep: off_cpu - no_core, no_core, excluded: 0 })
}

#[derive(Default)]
pub struct ThreadState {
    pub due: Ticks,
    clocks: Clocks,
    scheduling: Scheduling,
    /// Since `clocks`.
    excluded_ticks: u64,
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

    /// What there is to say about the time since the last reading.
    fn read(&mut self) -> Option<Event> {
        let now = Clocks::now();
        let earlier = std::mem::replace(&mut self.clocks, now);
        self.due = Ticks(now.tick.0 + clock::ticks_in(INTERVAL));
        let span = now.wall_ns - earlier.wall_ns;
        let ticks = now.tick.0.saturating_sub(earlier.tick.0).max(1);
        let excluded = (std::mem::take(&mut self.excluded_ticks) as f64 * span as f64 / ticks as f64) as u64;
        let off_cpu = span.saturating_sub(now.cpu_ns.saturating_sub(earlier.cpu_ns));
        if off_cpu < LEAST_NS {
            return (excluded > 0).then_some(Event::Elapsed { span, asleep: 0, no_core: 0, excluded });
        }
        let before = std::mem::replace(&mut self.scheduling, Scheduling::now());
        let queued = self.scheduling.run_queue_ns.saturating_sub(before.run_queue_ns);
        // What a hypervisor takes is in no queue of this kernel's.
        let no_core = if self.scheduling.sleeps == before.sleeps { off_cpu } else { queued.min(off_cpu) };
        Some(Event::Elapsed { span, asleep: off_cpu - no_core, no_core, excluded })
    }
}

impl Recorder {
    /// Takes a reading, whether or not one is due.
    pub fn record_elapsed(&mut self, tick: Ticks) {
        let event = self.elapsed.read();
        self.elapsed.share(&self.shared.last_reading);
        if let Some(event) = event.filter(|_| self.is_stream_on()) {
            self.record(tick, event);
        }
    }

    #[cold]
    pub fn note_excluded_call(&mut self, entered: Ticks, left: Ticks) {
        self.elapsed.excluded_ticks += left.0.saturating_sub(entered.0);
        if left >= self.elapsed.due {
            self.record_elapsed(left);
        }
    }
}
