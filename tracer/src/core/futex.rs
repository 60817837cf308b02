//! Sleeping on a word, which a signal handler may do.
#![allow(unsafe_code)]

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use super::clock;

pub fn sleep_while(word: &AtomicU32, value: u32, limit: Duration) {
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
    // SAFETY: both pointers outlive the call.
    unsafe {
        libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG, value, &limit)
    };
}

/// `served` has the last ticket that was served, and `deadline` is on the monotonic clock.
pub fn sleep_until_served(served: &AtomicU32, ticket: u32, deadline: Duration) {
    while let (last, Some(left)) = (served.load(SeqCst), deadline.checked_sub(clock::monotonic()))
        && last < ticket
    {
        sleep_while(served, last, left);
    }
}

pub fn wake_all(word: &AtomicU32) {
    // SAFETY: the pointer outlives the call.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG, i32::MAX) };
}
