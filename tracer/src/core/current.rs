//! The one thread-local word. It leads to the thread's state, and is taken while the thread is inside the tracer.
#![allow(unsafe_code)]

use std::cell::Cell;

/// The thread is inside the tracer, or is not to be recorded. A null pointer is a thread that has not been seen.
pub const BUSY: *mut () = std::ptr::without_provenance_mut(1);

#[cfg(target_arch = "x86_64")]
std::arch::global_asm!(
    ".pushsection .tbss, \"awT\", @nobits",
    ".balign 8",
    ".globl rankline_current_thread",
    ".hidden rankline_current_thread",
    "rankline_current_thread: .zero 8",
    ".popsection",
);

/// The address of this thread's state. A preloaded library may use the initial-exec model, which stable Rust has no words for and
/// which saves a call into the loader on every event.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn cell() -> &'static Cell<*mut ()> {
    let cell: *const Cell<*mut ()>;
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
pub fn cell() -> &'static Cell<*mut ()> {
    thread_local! {
        static CURRENT: Cell<*mut ()> = const { Cell::new(std::ptr::null_mut()) };
    }
    // SAFETY: the cell has no destructor, so it lives as long as the thread, which it cannot leave.
    unsafe { &*CURRENT.with(std::ptr::from_ref) }
}

pub fn is_inside_tracer() -> bool {
    cell().get() == BUSY
}

/// Runs `work` without recording the calls that it causes.
pub fn unrecorded<T>(work: impl FnOnce() -> T) -> T {
    let thread = cell().replace(BUSY);
    let result = work();
    cell().set(thread);
    result
}
