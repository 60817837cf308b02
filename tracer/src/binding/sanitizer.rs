//! Keeps the tracer's own work from ThreadSanitizer.
//!
//! It would see the tracer's calls of `memcpy` and `write`, but not the atomics that order them, and report races.
#![allow(unsafe_code)]

use std::ffi::CStr;

use rankline_loader::{Symbols, first_object};

use super::own_calls::rebind_own_calls;

/// It has to know of threads, signal handlers, the heap and the address space, or it fails by itself.
const LEFT_IN_SIGHT: [&str; 13] = [
    "pthread_",
    "__cxa_",
    "__tls_",
    "dl",
    "sigaction",
    "raise",
    "on_exit",
    "malloc",
    "calloc",
    "realloc",
    "posix_memalign",
    "free",
    "mmap",
];

pub fn checks_threads() -> bool {
    first_object(|object| Symbols::of(object).filter(|symbols| symbols.defines(c"__tsan_init"))).is_some()
}

/// Called as the tracer loads.
pub fn keep_out_of_sight() {
    if !checks_threads() {
        return;
    }
    // SAFETY: the library is loaded, and never unloaded.
    let c_library = unsafe { libc::dlopen(c"libc.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    let in_c_library = |name: &CStr| {
        let is_hidden = !LEFT_IN_SIGHT.iter().any(|start| name.to_bytes().starts_with(start.as_bytes()));
        // SAFETY: the handle is the loader's.
        is_hidden.then(|| unsafe { libc::dlsym(c_library, name.as_ptr()) } as usize).filter(|&address| address != 0)
    };
    rebind_own_calls(in_c_library);
    // SAFETY: only clears the message, which the program would take for a failure of its own.
    unsafe { libc::dlerror() };
}
