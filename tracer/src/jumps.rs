//! A signal handler may `longjmp` out of the tracer, and leave its thread's state half changed.

use crate::export::{Arguments, Export, Outcome, export_from_libc};
use crate::{process, system, thread};

pub fn prepare() {
    REPLACED.iter().for_each(|export| export.look_up_now());
}

/// The thread would record nothing more, in a trace that looked complete.
extern "C-unwind" fn jump(_: Arguments, export: &'static Export<()>) -> Outcome {
    if thread::is_inside_tracer() && process::has_writer() {
        system::keeping_errno(|| process::fail("a signal handler of the program jumped out of the tracer"));
    }
    export.pass_on()
}

export_from_libc! {
    REPLACED:
    LONGJMP "longjmp" jump,
    BSD_LONGJMP "_longjmp" jump,
    SIGLONGJMP "siglongjmp" jump,
    CHECKED_LONGJMP "__longjmp_chk" jump,
}
