//! Keeps signals away from the tracer's own work.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::zeroed;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use libc::{
    EFBIG, EPIPE, SIG_SETMASK, SIGPIPE, SIGXFSZ, SYS_rt_sigprocmask, sigaddset, sigfillset, sigset_t, sigtimedwait,
    syscall,
};

/// Returns the earlier mask. It asks the kernel, because a sanitizer may stand between the tracer and the C library.
pub fn change_mask(how: c_int, set: &sigset_t) -> sigset_t {
    // SAFETY: the sets are valid, and longer than the kernel's 8 bytes.
    unsafe {
        let mut before = zeroed();
        syscall(SYS_rt_sigprocmask, how, std::ptr::from_ref(set), &raw mut before, 8usize);
        before
    }
}

pub fn all_signals() -> sigset_t {
    // SAFETY: the set is valid to write.
    unsafe {
        let mut all = zeroed();
        sigfillset(&mut all);
        all
    }
}

pub fn with_signals_blocked<T>(work: impl FnOnce() -> T) -> T {
    /// One thread that is in here. Learning a call path allocates often, and is spared two system calls each time.
    static INSIDE: AtomicUsize = AtomicUsize::new(0);
    let thread = super::system::this_thread();
    if INSIDE.load(Relaxed) == thread {
        return work();
    }
    let before = change_mask(SIG_SETMASK, &all_signals());
    let is_noted = INSIDE.compare_exchange(0, thread, Relaxed, Relaxed).is_ok();
    let result = work();
    if is_noted {
        INSIDE.store(0, Relaxed);
    }
    change_mask(SIG_SETMASK, &before);
    result
}

/// For a write of the tracer's own. A closed pipe or a file at `ulimit -f` would end the program.
pub fn without_signal_for_failure(write: impl FnOnce() -> std::io::Result<()>) {
    with_signals_blocked(|| {
        let signal = match write().map_err(|error| error.raw_os_error()) {
            Err(Some(EPIPE)) => SIGPIPE,
            Err(Some(EFBIG)) => SIGXFSZ,
            _ => return,
        };
        // SAFETY: the set and the time are valid.
        unsafe {
            let mut set = zeroed();
            sigaddset(&mut set, signal);
            sigtimedwait(&set, std::ptr::null_mut(), &zeroed());
        }
    });
}
