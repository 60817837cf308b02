//! Starts the tracer's own threads.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::io;

use super::{current, signal_masks};

/// Not the default, which is all of `ulimit -s` and would count against the program's `ulimit -v`.
pub const SMALL_STACK_BYTES: usize = 256 << 10;

type Work = (&'static CStr, Box<dyn FnOnce() + Send>);

/// Not `std::thread`, whose start-up waits for the loader's lock: the first event may come from a library's constructor.
/// None of the thread's calls is recorded.
pub fn spawn(name: &'static CStr, stack_bytes: usize, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    extern "C" fn start(work: *mut c_void) -> *mut c_void {
        // SAFETY: the box that was leaked below.
        let (name, work) = *unsafe { Box::from_raw(work.cast::<Work>()) };
        // SAFETY: a thread may name itself.
        unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) };
        current::cell().set(current::BUSY);
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        std::ptr::null_mut()
    }
    let (work, mut thread) = (Box::into_raw(Box::<Work>::new((name, Box::new(work)))), 0);
    // The C library takes every object's thread-local variables out of the stack.
    let stack_bytes = stack_bytes + rankline_loader::thread_local_bytes();
    // The program's signals must go to the program's threads.
    // SAFETY: `start` takes the pointer as the type that it has, and the attributes are initialised.
    signal_masks::with_signals_blocked(|| unsafe {
        let mut attributes = std::mem::zeroed();
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
        let code = libc::pthread_create(&mut thread, &attributes, start, work.cast());
        libc::pthread_attr_destroy(&mut attributes);
        if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code)) }
    })
}
