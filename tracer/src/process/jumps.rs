//! A signal handler may `longjmp` out of the tracer, and leave its thread's state half changed.

use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::{current, notices, recording, system};

/// The thread would record nothing more, in a trace that looked complete.
extern "C-unwind" fn jump(_: Arguments, binding: &'static Binding) -> Outcome {
    if current::is_inside_tracer() && recording::has_writer() {
        system::keeping_errno(|| notices::fail("a signal handler of the program jumped out of the tracer"));
    }
    binding.pass_on()
}

pub static INTERCEPTED: &[Interception] = &[
    Interception::new(c"longjmp", jump),
    Interception::new(c"_longjmp", jump),
    Interception::new(c"siglongjmp", jump),
    Interception::new(c"__longjmp_chk", jump),
];
