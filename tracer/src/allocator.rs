//! The tracer's own heap. The writer must go on while a signal has stopped the program inside `malloc`, or after the
//! program has ruined its heap.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dlmalloc::GlobalDlmalloc;

use crate::signals::with_signals_blocked;
use crate::system::this_thread;

/// A handler that interrupted the holder of the heap's lock would wait for a writer that waits for the lock.
struct Uninterrupted;

#[global_allocator]
static ALLOCATOR: Uninterrupted = Uninterrupted;

/// The writer never takes a signal and allocates most, so it is spared two system calls each time.
static WRITER: AtomicUsize = AtomicUsize::new(0);

/// For a thread that has all signals blocked until `forget_writer`.
pub fn note_writer() {
    WRITER.store(this_thread(), Relaxed);
}

/// Once the writer has ended or a fork has left it behind, a new thread may get its id.
pub fn forget_writer() {
    WRITER.store(0, Relaxed);
}

fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    if WRITER.load(Relaxed) == this_thread() { work() } else { with_signals_blocked(work) }
}

// SAFETY: every call is passed on as it is.
unsafe impl GlobalAlloc for Uninterrupted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        uninterrupted(|| unsafe { GlobalDlmalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        uninterrupted(|| unsafe { GlobalDlmalloc.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        uninterrupted(|| unsafe { GlobalDlmalloc.dealloc(block, layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        uninterrupted(|| unsafe { GlobalDlmalloc.realloc(block, layout, size) })
    }
}
