//! Keeps the tracer's own start out of the time that a program has run before its first event.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankline_trace_format::Ticks;

use super::origin::ORIGIN;
use super::{clock, system};

/// What the tracer has taken of the main thread.
static OWN_WALL_NS: AtomicU64 = AtomicU64::new(0);
static OWN_CPU_NS: AtomicU64 = AtomicU64::new(0);

/// One moment on a thread's three clocks.
#[derive(Clone, Copy, Default)]
pub struct Clocks {
    pub tick: Ticks,
    pub wall_ns: u64,
    pub cpu_ns: u64,
}

impl Clocks {
    /// Asking for the CPU time comes last: on a shared core it often ends the thread's turn, and that wait comes after.
    pub fn now() -> Self {
        let (tick, wall_ns) = (clock::now(), clock::nanos(libc::CLOCK_MONOTONIC));
        Self { tick, wall_ns, cpu_ns: clock::nanos(libc::CLOCK_THREAD_CPUTIME_ID) }
    }
}

/// Runs `work`, which the program would not do untraced.
pub fn as_overhead<T>(work: impl FnOnce() -> T) -> T {
    if system::thread_id() as u32 != std::process::id() {
        return work();
    }
    let (wall_ns, cpu_ns, before) = (OWN_WALL_NS.load(Relaxed), OWN_CPU_NS.load(Relaxed), Clocks::now());
    let result = work();
    let after = Clocks::now();
    // Stored and not added, as `work` may have come here too.
    OWN_WALL_NS.store(wall_ns + (after.wall_ns - before.wall_ns), Relaxed);
    OWN_CPU_NS.store(cpu_ns + after.cpu_ns.saturating_sub(before.cpu_ns), Relaxed);
    result
}

/// When the main thread would have had to start, to get as far as it is now with no tracer.
pub fn program_start() -> Clocks {
    let (now, loaded_tick) = (Clocks::now(), ORIGIN.loaded_at_tick.on_chosen_clock());
    let loaded_ns = ORIGIN.loaded_at.as_nanos() as u64;
    let own_ns = OWN_WALL_NS.load(Relaxed).min(now.wall_ns - loaded_ns);
    let ticks_per_ns = now.tick.0.saturating_sub(loaded_tick.0) as f64 / (now.wall_ns - loaded_ns).max(1) as f64;
    Clocks {
        tick: Ticks(loaded_tick.0 + (own_ns as f64 * ticks_per_ns) as u64),
        wall_ns: loaded_ns + own_ns,
        cpu_ns: ORIGIN.loaded_at_cpu_ns + OWN_CPU_NS.load(Relaxed),
    }
}
