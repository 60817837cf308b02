//! Sees MPI's fatal error handler at work. Putting another in its place would change what the library prints, and
//! what the program learns about its handlers.
//!
//! Open MPI exports that handler. The MPICH family exports only the function that picks a handler, and the fatal one
//! gives itself away by flushing its message.

use std::sync::Mutex;

use rankline_loader::object_at;
use rankline_trace_format::{EndingKind, PropertyDefinition, property_names};

use super::providers::{Provider, Standing};
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::{current, definitions, flush, lock, recording, system};

/// Open MPI's codes are the standard's classes. Asking about any other would raise a second error.
const STANDARD_CLASSES: std::ops::RangeInclusive<i32> = 1..=53;

type Handler = Binding<(), Provider>;

/// The error that a library of the MPICH family is finding a handler for.
static RAISED: Mutex<Option<(&Handler, i32)>> = Mutex::new(None);

pub static IN_MPI: &[Interception<Provider>] = &[
    Interception::new(c"ompi_mpi_errors_are_fatal_comm_handler", handle_fatally),
    Interception::new(c"ompi_mpi_errors_are_fatal_file_handler", handle_fatally),
    Interception::new(c"ompi_mpi_errors_are_fatal_win_handler", handle_fatally),
    Interception::new(c"ompi_mpi_errors_are_fatal_instance_handler", handle_fatally),
    Interception::new(c"MPIR_Err_return_comm", raise),
    Interception::new(c"MPIR_Err_return_win", raise),
    Interception::new(c"MPIR_Err_return_session", raise),
];

pub static IN_C_LIBRARY: &[Interception] = &[Interception::new(c"fflush", flush_stream)];

fn end_recording(provider: &Provider, code: i32, may_ask: bool) {
    if !recording::has_writer() {
        return;
    }
    system::keeping_errno(|| {
        current::unrecorded(|| {
            if let Standing::First(mpi) | Standing::Further(mpi) = provider.standing()
                && let Some(value) = may_ask.then(|| mpi.error_text(code)).flatten()
            {
                definitions::define(PropertyDefinition { name: property_names::MPI_ERROR.into(), value });
            }
        });
    });
    flush::write_ending_of_job(EndingKind::MpiError, code as u32);
}

/// (object, &code, ...)
extern "C-unwind" fn handle_fatally(call: Arguments, binding: &'static Handler) -> Outcome {
    let code = call.element(1, 0);
    end_recording(binding.library, code, STANDARD_CLASSES.contains(&code));
    binding.pass_on()
}

/// (object, function's name, code)
extern "C-unwind" fn raise(call: Arguments, binding: &'static Handler) -> Outcome {
    /// The program's own handler may throw.
    struct Forget;

    impl Drop for Forget {
        fn drop(&mut self) {
            *lock(&RAISED) = None;
        }
    }

    if !recording::has_writer() {
        return binding.pass_on();
    }
    *lock(&RAISED) = Some((binding, call.int(2)));
    let _forget = Forget;
    Outcome::returning(call.call(binding.definition))
}

extern "C-unwind" fn flush_stream(call: Arguments, binding: &'static Binding) -> Outcome {
    // A signal handler may have interrupted the lock's holder.
    let raised = RAISED.try_lock().ok().and_then(|raised| *raised);
    if let Some((raiser, code)) = raised
        && object_at(call.return_address(), |caller| caller.addresses().contains(&raiser.definition)) == Some(true)
    {
        *lock(&RAISED) = None;
        end_recording(raiser.library, code, true);
    }
    binding.pass_on()
}
