//! What each recording thread owns, and the one door through which all wrappers reach it.
#![allow(unsafe_code)]

mod adoption;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;
use std::time::Duration;

use rankline_trace_format::{Event, Paradigm, RegionId, Role, ThreadId, ThreadKind, Ticks};

pub use self::adoption::{adopt_bystander, sample_from_afar};
use crate::ring::Producer;
use crate::ring_memory::CAPACITY;
use crate::sampling::Sampler;
use crate::signal_stack::SignalStack;
use crate::stream::{Shared, instruction};
use crate::{clock, counters, flush, frames, mpi, names, openmp, own_code, polls, process, sites, system, unloading};

/// The writer is woken each time this much has been recorded, so it has three quarters of the ring to catch up in.
const WORDS_PER_WAKE: u64 = CAPACITY as u64 / 4;

pub struct Thread {
    pub id: ThreadId,
    kind: ThreadKind,
    pub producer: Producer,
    wakes_writer_at: u64,
    pub shared: &'static Shared,
    /// What the stream last said.
    is_recording: bool,
    /// How many unloaded libraries it has forgotten.
    pub known_unloads: usize,
    errno: *mut i32,
    signal_stack: SignalStack,
    sampler: Option<&'static Sampler>,
    pub counters: counters::ThreadState,
    pub frames: frames::Frames,
    pub polls: polls::Run,
    pub sites: sites::Cache,
    pub own_code: own_code::ThreadState,
    pub mpi: mpi::ThreadState,
    pub openmp: openmp::ThreadState,
}

// SAFETY: its pointers are renewed when another thread takes it over, or lead to what lives for ever.
unsafe impl Send for Thread {}

/// The thread is inside the tracer, or is not to be recorded. A null pointer is a thread that has not been seen.
const BUSY: *mut Thread = std::ptr::without_provenance_mut(1);

#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl rankline_current_thread",
    ".hidden rankline_current_thread",
    "rankline_current_thread: .zero 8",
    ".popsection",
);

/// This thread's state. A preloaded library may use the initial-exec model, which stable Rust has no words for and
/// which saves a call into the loader on every event.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn current() -> &'static Cell<*mut Thread> {
    let cell: *const Cell<*mut Thread>;
    // SAFETY: the thread pointer plus the loader's offset is the word above. A `Cell` cannot leave its thread.
    unsafe {
        std::arch::asm!(
            "mov {0}, fs:0",
            "add {0}, [rip + rankline_current_thread@GOTTPOFF]",
            out(reg) cell,
            options(pure, nomem, nostack),
        );
        &*cell
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn current() -> &'static Cell<*mut Thread> {
    thread_local! {
        static CURRENT: Cell<*mut Thread> = const { Cell::new(std::ptr::null_mut()) };
    }
    // SAFETY: the cell has no destructor, so it lives as long as the thread, which it cannot leave.
    unsafe { &*CURRENT.with(std::ptr::from_ref) }
}

/// Runs `work` on this thread's state, unless the recording is over or the thread is inside the tracer already, as in
/// a signal handler. It keeps `errno`, and a panic only ends the recording.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    with_new(|| None, work)
}

/// [`with`], where a thread not seen before is the OpenMP worker that `worker_number` names.
#[inline(always)]
pub fn with_new<T>(worker_number: impl FnOnce() -> Option<u32>, work: impl FnOnce(&mut Thread) -> T) -> Option<T> {
    if process::is_over() {
        return None;
    }
    let current = current();
    let mut thread = current.replace(BUSY);
    compiler_fence(SeqCst);
    if thread.addr() <= BUSY.addr() {
        if thread == BUSY {
            return None;
        }
        thread = adoption::adopt(worker_number().map_or(adoption::Newcomer::Caller, adoption::Newcomer::Worker))?;
    }
    // SAFETY: the pointer was taken out of the cell, so nothing else has it; `errno` is this thread's.
    let result = unsafe {
        let (errno, saved) = ((*thread).errno, *(*thread).errno);
        let result = catch_unwind(AssertUnwindSafe(
            #[inline(always)]
            || {
                if (*thread).known_unloads != unloading::count() {
                    (*thread).forget_unloaded_code();
                }
                work(&mut *thread)
            },
        ));
        if *errno != saved {
            std::hint::cold_path();
            errno.write_volatile(saved);
        }
        result
    };
    compiler_fence(SeqCst);
    current.set(thread);
    result.ok()
}

pub fn is_inside_tracer() -> bool {
    current().get() == BUSY
}

/// Runs `work` without recording the calls that it causes.
pub fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    let thread = current().replace(BUSY);
    let result = work();
    current().set(thread);
    result
}

impl Thread {
    /// Whether what begins now is to be recorded.
    #[inline(always)]
    pub fn is_recording(&mut self) -> bool {
        if self.is_recording != process::is_recording() {
            self.follow_pause();
        }
        self.is_recording
    }

    #[cold]
    fn follow_pause(&mut self) {
        self.is_recording = !self.is_recording;
        self.record(process::last_pause_or_resumption(), Event::Recording { on: self.is_recording });
    }

    #[inline(always)]
    pub fn record(&mut self, tick: Ticks, event: Event) {
        self.push(tick, 0, event);
    }

    /// Pushes an event, as the subject of an instruction unless that is 0.
    #[inline(always)]
    pub fn push(&mut self, tick: Ticks, instruction: u64, event: Event) {
        if matches!(event, Event::Enter { .. } | Event::Leave { .. }) && self.counters.is_on {
            self.record_counters(tick);
        }
        self.push_words(tick, instruction, event.record().words());
    }

    /// Pushes an instruction with up to four words.
    #[inline(always)]
    pub fn instruct<const N: usize>(&mut self, tick: Ticks, instruction: u64, arguments: [u64; N]) {
        let mut record = [(N as u64 + 1) << 8; 5];
        record[1..=N].copy_from_slice(&arguments);
        self.push_words(tick, instruction, &record[..=N]);
    }

    #[inline(always)]
    fn push_words(&mut self, tick: Ticks, instruction: u64, record: &[u64]) {
        while !self.producer.try_push(tick, instruction << instruction::SHIFT, record) && self.make_room() {}
    }

    /// All that is rare about a push. Says whether the recording goes on.
    #[cold]
    #[inline(never)]
    fn make_room(&mut self) -> bool {
        self.end_polls();
        if self.producer.position() >= self.wakes_writer_at {
            self.wakes_writer_at = self.producer.position() + WORDS_PER_WAKE;
            flush::wake_writer();
        }
        self.producer.allow_up_to(self.wakes_writer_at) || self.wait_for_writer()
    }

    fn wait_for_writer(&mut self) -> bool {
        static STALL: LazyLock<RegionId> = LazyLock::new(|| {
            names::new_region("waiting for the trace writer", Paradigm::Tracer, Role::Artificial, None)
        });
        let (began, deadline) = (clock::now(), flush::deadline(flush::PATIENCE));
        flush::wake_writer();
        while !self.producer.allow_up_to(self.wakes_writer_at) {
            if clock::monotonic() > deadline {
                process::fail(format_args!("the file system took no data for {} s", flush::PATIENCE.as_secs()));
            }
            if process::is_over() {
                return false;
            }
            system::uncancelled(|| std::thread::sleep(Duration::from_micros(100)));
        }
        if self.is_recording {
            // With no counters, as this may be the middle of a reading.
            self.push_words(began, 0, Event::Enter { region: *STALL, site: None }.record().words());
            self.push_words(clock::now(), 0, Event::Leave { region: *STALL }.record().words());
        }
        true
    }
}
