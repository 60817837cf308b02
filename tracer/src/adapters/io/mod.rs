//! File calls outside MPI. `functions.rs` lists them.
//!
//! stdio is seen where it reads and writes its buffer, and not at `fprintf` and its hundred relatives. So the bytes are
//! those that reach the kernel, and a call that only fills the buffer costs nothing.
#![allow(unsafe_code)]

mod descriptors;
mod early;
mod files;
mod functions;
mod handlers;
mod wrapper;

pub use self::early::note_libraries_started;
pub use self::files::{of_mpi, start};
use crate::binding::Definer;
use crate::core::origin::ORIGIN;
use crate::core::recording;

pub fn intercept(definer: &mut Definer) {
    if !ORIGIN.settings.no_io {
        definer.intercept_c_library(functions::CALLED_BY_NAME);
        if definer.symbols.soname() == Some(c"libc.so.6") {
            definer.intercept_in_tables(functions::BEHIND_STDIO);
        }
    }
}

/// Does now what `exit` does last of all, so that the trace has those writes too.
pub fn flush_streams() {
    unsafe extern "C" {
        /// In glibc it closes nothing, and is the very function that `exit` calls.
        safe fn fcloseall() -> libc::c_int;
    }
    if !ORIGIN.settings.no_io && !recording::is_over() && recording::has_writer() {
        fcloseall();
    }
}
