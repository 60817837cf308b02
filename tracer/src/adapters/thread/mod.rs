//! What the adapters keep for each thread, and the only way for them to reach it.
#![allow(unsafe_code)]

mod adoption;

use std::hint::cold_path;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use rankline_trace_format::{ThreadId, ThreadKind, Ticks};

pub use self::adoption::{adopt_bystander, on_first_event, sample_from_afar};
use super::sampling::{self, Sampler};
use super::{annotations, gpu, mpi, openmp, regions, unloading};
use crate::core::current::BUSY;
use crate::core::recorder::Recorder;
use crate::core::signal_stack::SignalStack;
use crate::core::{current, recording, start_up};
use crate::writer;

pub struct Thread {
    pub recorder: Recorder,
    kind: ThreadKind,
    /// How many unloaded libraries it has forgotten.
    pub known_unloads: usize,
    errno: *mut i32,
    signal_stack: SignalStack,
    sampler: Option<&'static Sampler>,
    pub regions: regions::ThreadState,
    pub annotations: annotations::ThreadState,
    pub gpu: gpu::ThreadState,
    pub mpi: mpi::ThreadState,
    pub openmp: openmp::ThreadState,
}

// SAFETY: its pointers are renewed when another thread takes it over, or lead to what lives for ever.
unsafe impl Send for Thread {}

impl Thread {
    #[inline(always)]
    pub fn has_events(&self) -> bool {
        self.recorder.producer.position() > 0
    }

    /// For a thread that has put something on a row that is not its own, so that it has a row too.
    pub fn show_sign_of_life(&mut self, tick: Ticks) {
        if !self.has_events() && self.recorder.is_recording() {
            self.record_program_start(tick, |_, _| {});
        }
    }

    /// Makes the main thread's row begin with the program, and not with its first event at `tick`. `meanwhile` is told
    /// when that was, and records what happened since.
    #[cold]
    pub fn record_program_start(&mut self, tick: Ticks, meanwhile: impl FnOnce(&mut Recorder, Ticks)) {
        // Sampling may have put something there, and a pause must stay out.
        if self.recorder.id == ThreadId::MAIN
            && !sampling::is_wanted_from_load()
            && recording::last_pause_or_resumption().0 == 0
        {
            let start = start_up::program_start();
            writer::first_reading().inspect(|&event| self.recorder.record_in_retrospect(start.tick.min(tick), event));
            meanwhile(&mut self.recorder, start.tick);
            self.recorder.elapsed.begin_earlier(start);
            self.recorder.record_elapsed(tick);
        }
    }
}

/// Runs `work` on this thread's state, unless the recording is over or the thread is inside the tracer already, as in
/// a signal handler. It keeps `errno`, and a panic only ends the recording.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    with_new(|| None, work)
}

/// [`with`], for a thread that has a row already.
pub fn with_existing<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    if current::cell().get().is_null() { None } else { with(work) }
}

/// [`with`], where a thread not seen before is the OpenMP worker that `worker_number` names.
#[inline(always)]
pub fn with_new<T>(worker_number: impl FnOnce() -> Option<u32>, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    if recording::is_over() {
        cold_path();
        return None;
    }
    let cell = current::cell();
    let mut thread = cell.replace(BUSY).cast::<Thread>();
    compiler_fence(SeqCst);
    if thread.addr() <= BUSY.addr() {
        cold_path();
        if thread.cast() == BUSY {
            return None;
        }
        thread = adoption::adopt(worker_number().map_or(adoption::Newcomer::Caller, adoption::Newcomer::Worker))?;
    }
    // SAFETY: the pointer was taken out of the cell, so nothing else has it; `errno` is this thread's.
    let result = unsafe {
        let (errno, saved) = ((*thread).errno, *(*thread).errno);
        let result = catch_unwind(AssertUnwindSafe(
            #[inline(always)]
            move || {
                if (*thread).known_unloads != unloading::count() {
                    (*thread).forget_unloaded_code();
                }
                work(&mut *thread)
            },
        ));
        if *errno != saved {
            cold_path();
            errno.write_volatile(saved);
        }
        result
    };
    compiler_fence(SeqCst);
    cell.set(thread.cast());
    result.ok()
}

/// This thread's state, for brief work that makes no system call. It is given back when dropped.
pub struct Borrowed(&'static mut Thread);

/// `None` unless the recording is on, and the thread is known and outside the tracer.
#[inline(always)]
pub fn borrow() -> Option<Borrowed> {
    let cell = current::cell();
    let thread = cell.get().cast::<Thread>();
    if thread.addr() <= BUSY.addr() || !recording::is_on() {
        cold_path();
        return None;
    }
    cell.set(BUSY);
    compiler_fence(SeqCst);
    // SAFETY: the pointer was taken out of the cell, so nothing else has it.
    Some(Borrowed(unsafe { &mut *thread }))
}

impl Borrowed {
    /// A panic only ends the recording.
    #[inline(always)]
    pub fn guard<T>(&mut self, work: impl FnOnce(&mut Thread) -> Option<T>) -> Option<T> {
        let thread = &mut *self.0;
        let guarded = AssertUnwindSafe(
            #[inline(always)]
            move || work(thread),
        );
        catch_unwind(guarded).unwrap_or(None)
    }
}

impl Deref for Borrowed {
    type Target = Thread;

    #[inline(always)]
    fn deref(&self) -> &Thread {
        self.0
    }
}

impl DerefMut for Borrowed {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Thread {
        self.0
    }
}

impl Drop for Borrowed {
    #[inline(always)]
    fn drop(&mut self) {
        compiler_fence(SeqCst);
        current::cell().set((&raw mut *self.0).cast());
    }
}
