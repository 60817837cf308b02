//! Samples call stacks. Each thread has a timer on its own CPU clock, which needs no permission, and unwinds itself in
//! the timer's signal handler. The handler takes no lock and allocates nothing.
#![allow(unsafe_code)]

mod masks;
mod threads;
mod unwind;

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::io;
use std::mem::zeroed;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use memmap2::MmapMut;
use rankline_trace_format::{SamplingClock, SamplingDefinition};

pub use self::threads::{is_wanted_from_load, other_threads};
use crate::binding::Definer;
use crate::core::notices::SingleNotice;
use crate::core::origin::ORIGIN;
use crate::core::ring::Gauge;
use crate::core::sample_queue::{Sample, SampleQueue};
use crate::core::{clock, definitions, flush, images, recording, signal_masks, system};

/// Ignored by default, so a stray one ends nothing; and unlike `SIGPROF` no other profiler wants it.
pub const SIGNAL: c_int = libc::SIGURG;
/// In the top byte of the value that our timers send, which is otherwise the address of a [`Sampler`].
const MARK: usize = 0xa5 << 56;
const UNWINDING_STACK_BYTES: usize = 256 << 10;

static IS_ON: AtomicBool = AtomicBool::new(false);

pub fn intercept(definer: &mut Definer) {
    if ORIGIN.settings.sample_period.is_some() {
        masks::intercept(definer);
        definer.intercept_c_library(threads::INTERCEPTED);
    }
}

pub fn start() {
    let Some(period) = ORIGIN.settings.sample_period else { return };
    definitions::define(SamplingDefinition { period_ns: period.as_nanos() as u64, clock: SamplingClock::ThreadCpu });
    IS_ON.store(true, Relaxed);
    images::ask_for_search();
}

pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// What one row of the trace needs to be sampled. It serves one thread at a time and is never freed.
pub struct Sampler {
    pub queue: SampleQueue,
    events: Gauge,
    period_ns: u64,
    /// Only the thread that is served touches it: in the handler, or while the timer does not run.
    state: UnsafeCell<State>,
}

// SAFETY: see `state`.
unsafe impl Sync for Sampler {}

struct State {
    timer: Option<libc::timer_t>,
    /// The time on the thread's CPU clock that samples have accounted for.
    accounted_ns: i64,
    /// What the last thread used after its last sample. The next inherits it, or brief threads would never be seen.
    leftover_ns: u64,
    walker: unwind::Walker,
    /// The program's signal stack may be too small to unwind on.
    stack: MmapMut,
}

/// The kernel's number for a thread's CPU clock, which `pthread_getcpuclockid` only gives for a `pthread_t`.
fn cpu_clock(thread: libc::pid_t) -> libc::clockid_t {
    !thread << 3 | 6
}

fn timespec(nanos: u64) -> libc::timespec {
    libc::timespec { tv_sec: (nanos / 1_000_000_000) as _, tv_nsec: (nanos % 1_000_000_000) as _ }
}

impl Sampler {
    /// None unless the process samples.
    pub fn new(events: Gauge) -> io::Result<Option<&'static Self>> {
        let Some(period) = ORIGIN.settings.sample_period else { return Ok(None) };
        let stack = MmapMut::map_anon(UNWINDING_STACK_BYTES)?;
        let state = State { timer: None, accounted_ns: 0, leftover_ns: 0, walker: Default::default(), stack }.into();
        Ok(Some(Box::leak(Box::new(Self {
            queue: SampleQueue::new(),
            events,
            period_ns: period.as_nanos() as u64,
            state,
        }))))
    }

    /// Begins to sample a thread of this process.
    ///
    /// # Safety
    /// The sampler must be new or stopped.
    pub unsafe fn start(&'static self, thread: libc::pid_t) {
        // SAFETY: no timer runs, and the calls get valid pointers.
        let error = unsafe {
            let (state, mut timer, mut event) = (&mut *self.state.get(), null_mut(), zeroed::<libc::sigevent>());
            (event.sigev_notify, event.sigev_notify_thread_id) = (libc::SIGEV_THREAD_ID, thread);
            event.sigev_signo = SIGNAL;
            event.sigev_value.sival_ptr = (std::ptr::from_ref(self) as usize | MARK) as *mut c_void;
            if libc::timer_create(cpu_clock(thread), &mut event, &mut timer) == 0 {
                state.timer = Some(timer);
                state.accounted_ns = clock::nanos(cpu_clock(thread)) as i64 - state.leftover_ns as i64;
                let it_value = timespec(self.period_ns.saturating_sub(state.leftover_ns).max(1));
                let times = libc::itimerspec { it_value, it_interval: timespec(self.period_ns) };
                libc::timer_settime(timer, 0, &times, null_mut());
                return;
            }
            io::Error::last_os_error()
        };
        static NO_TIMER: SingleNotice = SingleNotice::new("some threads were not sampled, as they got no timer");
        // The thread may just have ended.
        if error.raw_os_error() != Some(libc::EINVAL) {
            NO_TIMER.give_with(format_args!("{error}; see `ulimit -i`"));
        }
    }

    /// # Safety
    /// The caller must be the thread that is sampled, unless that has ended.
    pub unsafe fn stop(&self) {
        signal_masks::with_signals_blocked(|| {
            // SAFETY: the handler cannot run.
            let state = unsafe { &mut *self.state.get() };
            if let Some(timer) = state.timer.take() {
                // SAFETY: the timer is ours.
                unsafe { libc::timer_delete(timer) };
                state.leftover_ns = state.unaccounted_ns().min(4 * self.period_ns);
            }
        });
    }

    /// [`Self::start`] for the calling thread, which may have inherited a mask or been sampled under this id before.
    ///
    /// # Safety
    /// No other live thread may be using the sampler.
    pub unsafe fn start_here(&'static self, thread: libc::pid_t) {
        // SAFETY: the caller's promise.
        unsafe {
            self.stop();
            self.start(thread);
        }
        masks::unblock();
    }

    fn take(&self, state: &mut State, context: &libc::ucontext_t) {
        let Some(timer) = state.timer else { return };
        if recording::is_over() {
            // SAFETY: the timer is ours, and all zeros stop it.
            unsafe { libc::timer_settime(timer, 0, &zeroed(), null_mut()) };
        }
        // The kernel looks at the timer only on its own tick, and not during a system call.
        let nanos = state.unaccounted_ns() / self.period_ns * self.period_ns;
        state.accounted_ns += nanos as i64;
        if nanos > 0 && recording::is_on() {
            let sample = Sample { tick: clock::now(), position: self.events.published(), nanos };
            if self.queue.push(sample, state.walker.walk(context)) {
                flush::wake_writer();
            }
        }
    }
}

impl State {
    fn unaccounted_ns(&self) -> u64 {
        (clock::nanos(libc::CLOCK_THREAD_CPUTIME_ID) as i64 - self.accounted_ns).max(0) as u64
    }
}

/// Takes a sample if one of our timers sent the signal, and says whether one did.
///
/// # Safety
/// The arguments must be those of a handler that runs with all signals blocked.
pub unsafe fn on_signal(info: *mut libc::siginfo_t, context: *mut c_void) -> bool {
    extern "C" fn take(sampler: &Sampler, context: &libc::ucontext_t) {
        // SAFETY: the timer signals the thread that is served, and nothing interrupts the handler.
        let _ = catch_unwind(AssertUnwindSafe(|| sampler.take(unsafe { &mut *sampler.state.get() }, context)));
    }
    // SAFETY: a timer's signal has a value, and a marked value is a sampler. Its stack is free, as `take` does not nest.
    unsafe {
        let value = if (*info).si_code == libc::SI_TIMER { (*info).si_value().sival_ptr as usize } else { 0 };
        if value >> 56 != MARK >> 56 {
            return false;
        }
        let sampler = &*((value ^ MARK) as *const Sampler);
        let top = (*sampler.state.get()).stack.as_mut_ptr_range().end;
        system::keeping_errno(|| {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(
                "mov r12, rsp", "mov rsp, {top}", "call {take}", "mov rsp, r12",
                top = in(reg) top, take = sym take, in("rdi") sampler, in("rsi") context, out("r12") _, clobber_abi("C"),
            );
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!(
                "mov x20, sp", "mov sp, {top}", "bl {take}", "mov sp, x20",
                top = in(reg) top, take = sym take, in("x0") sampler, in("x1") context, out("x20") _, clobber_abi("C"),
            );
        });
    }
    true
}
