//! Samples call stacks. Each thread has a timer on its own CPU clock, which needs no permission, and unwinds itself in
//! the timer's signal handler. The handler takes no lock and allocates nothing.
#![allow(unsafe_code)]

mod blocking;
mod masks;
mod threads;

use std::cell::UnsafeCell;
use std::ffi::{c_int, c_void};
use std::io;
use std::mem::zeroed;
use std::ptr::null_mut;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_trace_format::{SamplingClock, SamplingDefinition};

pub use self::blocking::time_blocking;
pub use self::threads::{is_wanted_from_load, other_threads};
use crate::binding::Definer;
use crate::core::notices::SingleNotice;
use crate::core::origin::ORIGIN;
use crate::core::ring::Gauge;
use crate::core::sample_queue::{Sample, SampleQueue};
use crate::core::shared::Shared;
use crate::core::spare_stack::SpareStack;
use crate::core::unwind::{self, End, Start, Walker};
use crate::core::{clock, current, definitions, flush, images, python, recording, signal_masks, system};

/// Ignored by default, so a stray one ends nothing; and unlike `SIGPROF` no other profiler wants it.
pub const SIGNAL: c_int = libc::SIGURG;
/// In the top byte of the value that our timers send, which is otherwise the address of a [`Sampler`].
const MARK: usize = 0xa5 << 56;

static IS_ON: AtomicBool = AtomicBool::new(false);

pub fn intercept(definer: &mut Definer) {
    if ORIGIN.settings.sample_period.is_some() {
        if definer.is_c_library() {
            definer.intercept(&(), blocking::INTERCEPTED.iter().filter(|call| !masks::covers(call.name)));
        }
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
    shared: &'static Shared,
    period_ns: u64,
    /// Only the thread that is served touches it: in the handler, or while the timer does not run.
    state: UnsafeCell<State>,
    stack: UnsafeCell<SpareStack>,
}

// SAFETY: see `state`.
unsafe impl Sync for Sampler {}

struct State {
    timer: Option<libc::timer_t>,
    /// The time on the thread's CPU clock that samples have accounted for.
    accounted_ns: i64,
    /// What the last thread used after its last sample. The next inherits it, or brief threads would never be seen.
    leftover_ns: u64,
    walker: Walker,
    merger: python::Merger,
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
    pub fn new(events: Gauge, shared: &'static Shared) -> io::Result<Option<&'static Self>> {
        let Some(period) = ORIGIN.settings.sample_period else { return Ok(None) };
        let (walker, merger) = Default::default();
        let state = State { timer: None, accounted_ns: 0, leftover_ns: 0, walker, merger }.into();
        Ok(Some(Box::leak(Box::new(Self {
            queue: SampleQueue::new(),
            events,
            shared,
            period_ns: period.as_nanos() as u64,
            state,
            stack: SpareStack::new()?.into(),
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
            self.shared.polls.0.last_sample.store(sample.tick.0, Relaxed);
            if self.queue.push(sample, state.frames(context)) {
                flush::wake_writer();
            }
        }
    }
}

impl State {
    /// Innermost first. The time in the tracer and in the kernel's library goes to their caller.
    fn frames(&mut self, context: &libc::ucontext_t) -> &[u64] {
        let end = self.walker.walk(&Start::interrupted(context), usize::MAX, unwind::MOST_FRAMES);
        if end == End::UnknownCode {
            images::ask_for_search();
        }
        let all = &self.walker.frames;
        // What the tracer calls is the tracer too, unless that is the program's own call.
        let own = all.iter().position(|frame| frame.image.is_tracer()).filter(|_| current::is_inside_tracer());
        let frames =
            self.merger.merge(&all[own.unwrap_or(0)..], |frame| !frame.image.has_no_file() && !frame.image.is_tracer());
        if end != End::Outermost || frames.is_empty() {
            frames.push(images::frame::UNKNOWN);
        }
        frames
    }

    fn unaccounted_ns(&self) -> u64 {
        (clock::nanos(libc::CLOCK_THREAD_CPUTIME_ID) as i64 - self.accounted_ns).max(0) as u64
    }
}

/// Takes a sample if one of our timers sent the signal, and says whether one did.
///
/// # Safety
/// The arguments must be those of a handler that runs with all signals blocked.
pub unsafe fn on_signal(info: *mut libc::siginfo_t, context: *mut c_void) -> bool {
    // SAFETY: a timer's signal has a value, and a marked value is a sampler. The timer signals the thread that is
    // served, and nothing interrupts the handler.
    unsafe {
        let value = if (*info).si_code == libc::SI_TIMER { (*info).si_value().sival_ptr as usize } else { 0 };
        if value >> 56 != MARK >> 56 {
            return false;
        }
        let sampler = &*((value ^ MARK) as *const Sampler);
        let (state, context) = (&mut *sampler.state.get(), &*context.cast());
        system::keeping_errno(|| (*sampler.stack.get()).run(|| sampler.take(state, context)));
    }
    true
}
