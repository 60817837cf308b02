//! The tracer's own heap. The writer must go on while a signal has stopped the program inside `malloc`, or after the
//! program has ruined its heap.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};

use dlmalloc::GlobalDlmalloc;

use crate::signals::with_signals_blocked;

/// A handler that interrupted the holder of the heap's lock would wait for a writer that waits for the lock.
struct Uninterrupted;

#[global_allocator]
static ALLOCATOR: Uninterrupted = Uninterrupted;

// SAFETY: every call is passed on as it is.
unsafe impl GlobalAlloc for Uninterrupted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_signals_blocked(|| unsafe { GlobalDlmalloc.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_signals_blocked(|| unsafe { GlobalDlmalloc.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        with_signals_blocked(|| unsafe { GlobalDlmalloc.dealloc(block, layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        with_signals_blocked(|| unsafe { GlobalDlmalloc.realloc(block, layout, size) })
    }
}
