//! Regions, markers and counters for Rankline. Without `rankline record` the calls do nothing.
//!
//! ```
//! let _solve = rankline_regions::Region::begin("solve");
//! rankline_regions::counter("residual", 0.5);
//! rankline_regions::marker("restarted");
//! ```
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::sync::LazyLock;

type TakesText = Option<unsafe extern "C" fn(*const u8, usize)>;

struct Tracer {
    begin: TakesText,
    end: TakesText,
    marker: TakesText,
    counter: Option<unsafe extern "C" fn(*const u8, usize, f64)>,
}

static TRACER: LazyLock<Tracer> = LazyLock::new(|| {
    unsafe extern "C" {
        fn dlsym(handle: *mut c_void, symbol: *const c_char) -> *mut c_void;
    }
    /// # Safety
    /// `F` must be the type of the function.
    unsafe fn find<F>(symbol: &CStr) -> Option<F> {
        // SAFETY: the caller's promise; a null pointer is `None`.
        unsafe { std::mem::transmute_copy(&dlsym(std::ptr::null_mut(), symbol.as_ptr())) }
    }
    // SAFETY: the tracer keeps these signatures for ever.
    unsafe {
        Tracer {
            begin: find(c"rankline_v1_begin"),
            end: find(c"rankline_v1_end"),
            marker: find(c"rankline_v1_marker"),
            counter: find(c"rankline_v1_counter"),
        }
    }
});

fn send(function: TakesText, text: &str) {
    // SAFETY: the tracer reads the string during the call only.
    function.inspect(|function| unsafe { function(text.as_ptr(), text.len()) });
}

/// A region of this thread, which ends when the value is dropped.
#[derive(Debug)]
#[must_use = "the region ends when this is dropped"]
pub struct Region<'a> {
    name: &'a str,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<'a> Region<'a> {
    pub fn begin(name: &'a str) -> Self {
        send(TRACER.begin, name);
        Self { name, stays_on_its_thread: PhantomData }
    }
}

impl Drop for Region<'_> {
    fn drop(&mut self) {
        send(TRACER.end, self.name);
    }
}

/// Marks this moment on the timeline.
pub fn marker(text: &str) {
    send(TRACER.marker, text);
}

/// Records a counter's present value.
pub fn counter(name: &str, value: f64) {
    // SAFETY: the tracer reads the string during the call only.
    TRACER.counter.inspect(|counter| unsafe { counter(name.as_ptr(), name.len(), value) });
}
