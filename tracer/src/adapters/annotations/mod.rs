//! The names that a program gives its work through NVTX and Kokkos. They become regions and markers.
#![allow(unsafe_code)]

mod free_ranges;
pub mod kokkos;
pub mod nvtx;

use std::ffi::{CStr, c_char};

use rankline_trace_format::MAX_DEPTH;

use super::regions::Named;
use super::thread;

#[derive(Default)]
pub struct ThreadState {
    /// What has been pushed and not popped, each with the stack that it is on.
    open: Vec<(Stack, Named)>,
    /// Pushes beyond the depth that a trace can hold.
    excess: usize,
}

/// Ranges nest within each, and may cross those of another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stack {
    NvtxDomain(usize),
    KokkosRegions,
    KokkosKernels,
}

/// # Safety
/// `text` must be null or a C string.
unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { b"" } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}

fn push(stack: Stack, name: &[u8]) {
    thread::with(|thread| {
        if thread.annotations.open.len() >= MAX_DEPTH {
            return thread.annotations.excess += 1;
        }
        let named = thread.named(name);
        thread.annotations.open.push((stack, named));
        thread.enter_named(named);
    });
}

/// A range of another stack that goes on is split here, so that its time stays right.
fn pop(stack: Stack) {
    thread::with_existing(|thread| {
        if thread.annotations.excess > 0 {
            return thread.annotations.excess -= 1;
        }
        let Some(position) = thread.annotations.open.iter().rposition(|&(own, _)| own == stack) else { return };
        for depth in (position..thread.annotations.open.len()).rev() {
            thread.leave_named(thread.annotations.open[depth].1);
        }
        thread.annotations.open.remove(position);
        for depth in position..thread.annotations.open.len() {
            thread.enter_named(thread.annotations.open[depth].1);
        }
    });
}

fn mark(text: &[u8]) {
    thread::with(|thread| thread.mark(text));
}
