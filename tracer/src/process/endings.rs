//! The ways in which a process exits or forks.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use rankline_trace_format::EndingKind;

use super::signals;
use crate::adapters::io;
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::{allocator, flush, recording};

unsafe extern "C" {
    /// Unlike `atexit`, it is not tied to this library, so it runs after the destructors of all libraries.
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

/// Called on the main thread as the library loads.
pub fn prepare() {
    extern "C" fn exiting(status: c_int, _: *mut c_void) {
        io::flush_streams();
        flush::write_last_ending(EndingKind::Exited, status as u32 & 0xff);
    }
    extern "C" fn main_thread_ends(_: *mut c_void) {
        recording::note_main_thread_ended();
    }
    let mut key = 0;
    // SAFETY: the handlers live as long as the process, and the key's value is never followed.
    unsafe {
        on_exit(exiting, std::ptr::null_mut());
        if libc::pthread_key_create(&mut key, Some(main_thread_ends)) == 0 {
            libc::pthread_setspecific(key, std::ptr::dangling());
        }
    }
}

/// A forked child has no writer and must not touch its parent's shard, so it runs untraced until it calls `exec`.
pub fn watch_forks() {
    extern "C" fn in_child() {
        recording::end();
        signals::forget_other_threads();
        allocator::forget_writer();
    }
    // SAFETY: the handlers live as long as the process, and the allocator is not in use by this thread.
    unsafe {
        dlmalloc::enable_alloc_after_fork();
        libc::pthread_atfork(None, None, Some(in_child));
    }
}

extern "C-unwind" fn exit_at_once(arguments: Arguments, binding: &'static Binding) -> Outcome {
    flush::write_last_ending(EndingKind::Exited, arguments.int(0) as u32 & 0xff);
    binding.pass_on()
}

/// Not the last ending, as it runs handlers.
extern "C-unwind" fn exit_quickly(arguments: Arguments, binding: &'static Binding) -> Outcome {
    flush::write_ending(EndingKind::Exited, arguments.int(0) as u32 & 0xff);
    binding.pass_on()
}

pub static INTERCEPTED: &[Interception] = &[
    Interception::new(c"_exit", exit_at_once),
    Interception::new(c"_Exit", exit_at_once),
    Interception::new(c"quick_exit", exit_quickly),
];
