//! Uses the C library in ways that the program cannot notice.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fs::File;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};

/// Programs expect the low descriptors to be theirs.
pub fn out_of_the_way(file: File) -> ManuallyDrop<File> {
    // SAFETY: a descriptor that `fcntl` returns is new and ours.
    ManuallyDrop::new(unsafe {
        match libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, 200) {
            -1 => file,
            moved => File::from_raw_fd(moved),
        }
    })
}

/// The kernel's number for the calling thread.
pub fn thread_id() -> libc::pid_t {
    // SAFETY: the call has no arguments.
    unsafe { libc::syscall(libc::SYS_gettid) as libc::pid_t }
}

/// The C library's name for the calling thread, which takes no system call. It is never 0.
pub fn this_thread() -> usize {
    // SAFETY: it takes no argument and cannot fail.
    unsafe { libc::pthread_self() as usize }
}

/// The size of the calling thread's stack, or 0.
pub fn stack_bytes() -> usize {
    let mut size = 0;
    // SAFETY: the attributes are used only once they have been filled in.
    uncancelled(|| unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstacksize(&attributes, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    });
    size
}

/// An address above all frames of the stack that `stack` points into. The C library keeps a thread's control block at
/// the top of its stack. For a stack that the program has made itself, it is a guess.
pub fn stack_top(stack: usize) -> usize {
    const USUAL_STACK_BYTES: usize = 8 << 20;
    const LARGEST_STACK_BYTES: usize = 1 << 36;
    unsafe extern "C" {
        safe static __libc_stack_end: usize;
    }
    let top = if thread_id() as u32 == std::process::id() { __libc_stack_end } else { this_thread() };
    if top.wrapping_sub(stack) < LARGEST_STACK_BYTES { top } else { stack + USUAL_STACK_BYTES }
}

/// The C library's `environ`, which is null until that has started.
pub fn environment() -> *const *const libc::c_char {
    unsafe extern "C" {
        static mut environ: *const *const libc::c_char;
    }
    // SAFETY: only the pointer is read.
    unsafe { environ }
}

pub fn errno_location() -> *mut i32 {
    // SAFETY: always valid to call.
    unsafe { libc::__errno_location() }
}

pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    let errno = errno_location();
    // SAFETY: the location is this thread's.
    unsafe {
        let saved = *errno;
        let result = work();
        *errno = saved;
        result
    }
}

/// For work that reads, writes or sleeps. A thread that `pthread_cancel` unwound from there would abort the program.
pub fn uncancelled<T>(work: impl FnOnce() -> T) -> T {
    const PTHREAD_CANCEL_DISABLE: c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: c_int, earlier: &mut c_int) -> c_int;
    }
    let mut earlier = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut earlier);
    let result = work();
    pthread_setcancelstate(earlier, &mut 0);
    result
}

/// Dropping a file would hide the error.
pub fn close(file: std::fs::File) -> std::io::Result<()> {
    // SAFETY: the descriptor is ours to close.
    let code = unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file)) };
    if code == 0 { Ok(()) } else { Err(std::io::Error::last_os_error()) }
}

/// The soft limit.
pub fn limit(resource: libc::__rlimit_resource_t) -> u64 {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid to write.
    unsafe { libc::getrlimit(resource, &mut limit) };
    limit.rlim_cur
}

/// What an ordinary user may still write beside `path`. `None` for a file system that does not say.
pub fn free_bytes(path: &std::path::Path) -> Option<u64> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes()).ok()?;
    // SAFETY: zeros are a valid answer, and the path is a C string.
    unsafe {
        let mut answer: libc::statvfs = std::mem::zeroed();
        (libc::statvfs(path.as_ptr(), &mut answer) == 0 && answer.f_blocks > 0)
            .then(|| answer.f_bavail.saturating_mul(answer.f_frsize))
    }
}
