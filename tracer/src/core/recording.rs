//! The state of the recording in this process: whether it is on, paused or over.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use rankline_trace_format::Ticks;

use super::clock;

/// The reasons not to record, as bits.
static HINDRANCES: AtomicU32 = AtomicU32::new(0);
static HINDRANCES_CHANGED_AT: AtomicU64 = AtomicU64::new(0);
static HAS_BEEN_ON: AtomicBool = AtomicBool::new(false);
static HAS_MPI: AtomicBool = AtomicBool::new(false);
static HAS_OPENMP: AtomicBool = AtomicBool::new(false);
static MAIN_THREAD_ENDED: AtomicBool = AtomicBool::new(false);
/// The process that the writer runs in. A child of `vfork` shares our memory and has no other way to tell.
static WRITER_PROCESS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub enum Pause {
    ByProgram = 1,
    OutsideWindow = 2,
}
const OVER: u32 = 4;

#[inline(always)]
pub fn is_over() -> bool {
    HINDRANCES.load(Relaxed) & OVER != 0
}

#[inline(always)]
pub fn is_on() -> bool {
    HINDRANCES.load(Relaxed) == 0
}

pub fn last_pause_or_resumption() -> Ticks {
    Ticks(HINDRANCES_CHANGED_AT.load(SeqCst))
}

/// Whether it has been paused from its start until now.
pub fn has_always_been_paused() -> bool {
    !is_on() && !HAS_BEEN_ON.load(SeqCst)
}

pub fn set_paused(reason: Pause, paused: bool) {
    // The pauses that it starts with are set before the writer runs.
    if is_on() && WRITER_PROCESS.load(SeqCst) != 0 {
        HAS_BEEN_ON.store(true, SeqCst);
    }
    let bit = reason as u32;
    if (HINDRANCES.load(SeqCst) & bit != 0) != paused {
        HINDRANCES_CHANGED_AT.store(clock::now().0, SeqCst);
        if paused {
            HINDRANCES.fetch_or(bit, SeqCst)
        } else {
            HINDRANCES.fetch_and(!bit, SeqCst)
        };
    }
}

/// From now on every call passes through. Says whether this call was the one that ended the recording.
pub fn end() -> bool {
    HINDRANCES.fetch_or(OVER, SeqCst) & OVER == 0
}

pub fn note_mpi_library() {
    HAS_MPI.store(true, Relaxed);
}

/// Whether an MPI library is loaded, so that the process is likely to get a rank.
pub fn has_mpi() -> bool {
    HAS_MPI.load(Relaxed)
}

pub fn note_openmp_runtime() {
    HAS_OPENMP.store(true, Relaxed);
}

pub fn has_openmp() -> bool {
    HAS_OPENMP.load(Relaxed)
}

/// Unlike [`has_writer`] it takes no system call, and holds in a child too.
#[inline(always)]
pub fn has_started() -> bool {
    WRITER_PROCESS.load(Relaxed) != 0
}

pub fn note_writer_started() {
    WRITER_PROCESS.store(std::process::id(), SeqCst);
}

pub fn has_writer() -> bool {
    let process = WRITER_PROCESS.load(SeqCst);
    process != 0 && process == std::process::id()
}

pub fn note_main_thread_ended() {
    MAIN_THREAD_ENDED.store(true, Relaxed);
}

/// After `pthread_exit` in `main` a process ends with its last thread, which must not be the writer for ever.
pub fn is_only_the_writer_left() -> bool {
    // The main thread stays in the count as a zombie.
    MAIN_THREAD_ENDED.load(Relaxed)
        && std::fs::read_to_string("/proc/self/status").is_ok_and(|status| status.contains("\nThreads:\t2\n"))
}
