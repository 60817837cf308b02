//! Times the yields of an MPI library that shares a core. They are too brief for a reading of their own, and the wait
//! for the core would be spread over the work between the calls.

use super::thread;
use crate::binding::{Arguments, Binding, Definer, Interception, Outcome};
use crate::core::clock;

static INTERCEPTED: &[Interception] = &[Interception::new(c"sched_yield", time_yield)];

pub fn intercept(definer: &mut Definer) {
    if definer.is_c_library() {
        definer.intercept(&(), INTERCEPTED);
    }
}

extern "C-unwind" fn time_yield(call: Arguments, binding: &'static Binding) -> Outcome {
    let Some(began) = thread::with_existing(|thread| thread.mpi.is_in_call().then(clock::now)).flatten() else {
        return binding.pass_on();
    };
    let result = call.call(binding.definition);
    thread::with_existing(|thread| thread.recorder.elapsed.note_yield(clock::now().0.saturating_sub(began.0)));
    Outcome::returning(result)
}
