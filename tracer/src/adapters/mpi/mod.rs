//! The MPI wrappers. `functions.rs` lists the functions, and gives each its parameters and a handler.
//!
//! Each is intercepted as `MPI_` and as `PMPI_`, because Fortran layers call either. What arrives while a thread is
//! already inside MPI is the library's own business and passes through, so every call is seen exactly once.
#![allow(unsafe_code)]

mod call;
mod check;
mod collectives;
mod communicators;
mod completion;
mod errors;
mod functions;
mod groups;
mod handler;
mod io;
mod lifecycle;
mod one_sided;
mod parameters;
mod point_to_point;
mod providers;
mod purpose;
mod repeats;
mod request_ids;
mod request_table;
mod requests;
mod spawn;
mod tables;
mod templates;
mod wrapper;

use rankline_mpi_abi::Handle;
use rankline_trace_format::RegionId;

pub use self::lifecycle::is_starting_or_ending;
pub use self::providers::intercept;

#[derive(Default)]
pub struct ThreadState {
    /// Where the arguments of the call that the thread is in lie on its stack; 0 outside every call.
    call_stack: usize,
    /// That call's region, if its `Enter` has been recorded.
    entered_region: Option<RegionId>,
    is_file_call: bool,
    has_called: bool,
    /// The requests that a wait or test was given, as the library resets those that complete.
    handles: Vec<Handle>,
    /// Stands in for `MPI_STATUS_IGNORE`.
    statuses: Vec<u64>,
    templates: templates::Templates,
    check: check::ThreadState,
}

impl ThreadState {
    #[inline(always)]
    pub fn is_in_call(&self) -> bool {
        self.call_stack != 0
    }

    pub fn forget_unloaded_code(&mut self) {
        self.templates.forget_sites();
    }

    /// For a thread that is in a call.
    pub fn is_in_file_call(&self) -> bool {
        self.is_file_call && self.entered_region.is_some()
    }
}
