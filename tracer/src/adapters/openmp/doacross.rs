//! The sinks and sources of `ordered depend`. No runtime reports their waiting, so the calls are wrapped on all.

use super::Construct::{self, OrderedSink, OrderedSource};
use super::runtime::handled_by;
use crate::adapters::thread;
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::{clock, current};

extern "C-unwind" fn depend(call: Arguments, binding: &'static Binding<Construct>) -> Outcome {
    let (construct, entered) = (*binding.details, clock::now());
    if thread::with(|thread| thread.enter(construct, call.return_address(), entered)).is_none() {
        return binding.pass_on();
    }
    // A source ends before the call, so that it is never later than the sink that it lets go.
    if construct == OrderedSource {
        thread::with(|thread| thread.recorder.leave_construct(construct.role(), entered));
    }
    // LLVM's runtime writes GCC's functions in terms of its own.
    let result = current::unrecorded(|| call.call(binding.definition));
    if construct == OrderedSink {
        thread::with(|thread| thread.recorder.leave_construct(construct.role(), clock::now()));
    }
    Outcome::returning(result)
}

pub static DEPENDENCES: &[Interception] = handled_by!(depend: Construct {
    "GOMP_doacross_wait" "GOMP_doacross_ull_wait" "__kmpc_doacross_wait" => OrderedSink;
    "GOMP_doacross_post" "GOMP_doacross_ull_post" "__kmpc_doacross_post" => OrderedSource;
});
