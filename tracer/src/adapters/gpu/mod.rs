//! CUDA, through CUPTI. Its callbacks put the host's calls on the calling thread's row as they happen. What the devices
//! did comes later in buffers of activity records, and a thread of ours puts that on a row for each stream.
#![allow(unsafe_code)]

mod buffers;
mod calls;
mod collector;
mod cupti;
mod device_clock;
mod functions;
mod launches;
mod records;
mod sorter;
mod streams;
mod time_map;
mod warning;

use std::ffi::c_int;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

pub use self::calls::ThreadState;
pub use self::warning::explain_absence;
use self::warning::{RIVAL, explain_early_end};
use super::thread;
use crate::binding::{Arguments, Binding, Definer, Interception, Outcome};
use crate::core::origin::ORIGIN;
use crate::core::{clock, current, late_records, recording, system};

/// CUPTI serves one tool at a time.
static HAS_RIVAL: AtomicBool = AtomicBool::new(false);

/// The entry point that the driver calls as it starts.
pub extern "C" fn initialize() -> c_int {
    static STARTED: Once = Once::new();
    let start = || {
        let outcome = if HAS_RIVAL.load(SeqCst) { Err(RIVAL.into()) } else { collector::start() };
        outcome.unwrap_or_else(explain_absence);
    };
    STARTED.call_once(|| {
        thread::with(|thread| {
            thread.show_sign_of_life(clock::now());
            system::uncancelled(start);
        });
    });
    1
}

pub fn intercept(definer: &mut Definer) {
    static CLAIMS: &[Interception] = &[
        Interception::new(c"cuptiSubscribe", give_way),
        Interception::new(c"cuptiSubscribe_v2", give_way),
        Interception::new(c"cuptiActivityRegisterCallbacks", give_way),
        Interception::new(c"cuptiActivityRegisterTimestampCallback", give_way),
        Interception::new(c"cuptiActivityEnable", give_way),
        Interception::new(c"cuptiFinalize", give_way),
    ];
    if ORIGIN.settings.gpu {
        definer.intercept(&(), CLAIMS);
    }
}

/// A profiler of the program's own, such as PyTorch's, must work as it does untraced.
extern "C-unwind" fn give_way(_: Arguments, binding: &'static Binding) -> Outcome {
    if !current::is_inside_tracer()
        && !HAS_RIVAL.swap(true, SeqCst)
        && collector::is_running()
        && recording::has_writer()
    {
        system::keeping_errno(|| {
            current::unrecorded(|| {
                explain_early_end(RIVAL);
                collector::note_early_end();
                late_records::collect(true, true);
            })
        });
    }
    binding.pass_on()
}
