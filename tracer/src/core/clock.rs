//! The cheapest clock that all cores of a host agree on. The reader works out its rate from the samples.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use rankline_trace_format::{ClockSample, Ticks};

static USES_COUNTER: AtomicBool = AtomicBool::new(false);
/// A guess until the writer has seen two samples. Only thresholds use it.
static TICKS_PER_MILLISECOND: AtomicU64 = AtomicU64::new(1_000_000);

#[cfg(target_arch = "x86_64")]
mod counter {
    pub const KERNEL_NAME: &str = "tsc";
    /// Reading the counter takes some 30 cycles, so its lowest bits are noise that no compression removes.
    const NOISE_BITS: u32 = 3;

    #[inline(always)]
    pub fn read() -> u64 {
        // SAFETY: every x86-64 processor has the instruction.
        unsafe { std::arch::x86_64::_rdtsc() >> NOISE_BITS }
    }

    pub fn likely_hertz() -> u64 {
        2_500_000_000 >> NOISE_BITS
    }
}

#[cfg(target_arch = "aarch64")]
mod counter {
    pub const KERNEL_NAME: &str = "arch_sys_counter";

    #[inline(always)]
    pub fn read() -> u64 {
        let ticks;
        // SAFETY: Linux lets programs read this register.
        unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
        ticks
    }

    pub fn likely_hertz() -> u64 {
        let hertz;
        // SAFETY: Linux lets programs read this register.
        unsafe { std::arch::asm!("mrs {}, cntfrq_el0", out(reg) hertz, options(nomem, nostack)) };
        hertz
    }
}

/// Takes the processor's counter if the kernel trusts it, and returns the source's name.
pub fn choose() -> &'static str {
    let source = std::fs::read_to_string("/sys/devices/system/clocksource/clocksource0/current_clocksource");
    if !source.is_ok_and(|source| source.trim() == counter::KERNEL_NAME) {
        return "monotonic";
    }
    USES_COUNTER.store(true, Relaxed);
    TICKS_PER_MILLISECOND.store(counter::likely_hertz() / 1000, Relaxed);
    counter::KERNEL_NAME
}

#[inline(always)]
pub fn now() -> Ticks {
    if USES_COUNTER.load(Relaxed) {
        return Ticks(counter::read());
    }
    std::hint::cold_path();
    Ticks(nanos(libc::CLOCK_MONOTONIC))
}

/// A moment before the clock is chosen.
pub struct EarlyTick {
    counter: u64,
    monotonic: u64,
}

impl EarlyTick {
    pub fn now() -> Self {
        Self { counter: counter::read(), monotonic: nanos(libc::CLOCK_MONOTONIC) }
    }

    pub fn on_chosen_clock(&self) -> Ticks {
        Ticks(if USES_COUNTER.load(Relaxed) { self.counter } else { self.monotonic })
    }
}

#[inline(never)]
pub fn nanos(clock: libc::clockid_t) -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid to write.
    unsafe { libc::clock_gettime(clock, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub fn monotonic() -> Duration {
    Duration::from_nanos(nanos(libc::CLOCK_MONOTONIC))
}

/// The tightest of a few tries, as the thread may lose its core in the middle of one.
pub fn sample() -> ClockSample {
    let try_once = |_| {
        let before = now().0;
        let (wall_ns, monotonic_ns) = (nanos(libc::CLOCK_REALTIME), nanos(libc::CLOCK_MONOTONIC));
        let after = now();
        (after.0.wrapping_sub(before), ClockSample { ticks: after, monotonic_ns, wall_ns })
    };
    (0..4).map(try_once).min_by_key(|&(spread, _)| spread).map(|(_, sample)| sample).unwrap_or_default()
}

pub fn calibrate(first: ClockSample, last: ClockSample) {
    let elapsed_ns = last.monotonic_ns.saturating_sub(first.monotonic_ns);
    if elapsed_ns > 1_000_000 {
        let ticks = u128::from(last.ticks.0.saturating_sub(first.ticks.0));
        TICKS_PER_MILLISECOND.store((ticks * 1_000_000 / u128::from(elapsed_ns)) as u64, Relaxed);
    }
}

/// About how many ticks `span` has.
#[inline(always)]
pub fn ticks_in(span: Duration) -> u64 {
    span.as_micros() as u64 * TICKS_PER_MILLISECOND.load(Relaxed) / 1000
}
