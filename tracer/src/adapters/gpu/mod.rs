//! CUDA, through CUPTI. Its callbacks put the host's calls on the calling thread's row as they happen. What the devices
//! did comes later in buffers of activity records, and a thread of ours puts that on a row for each stream.
#![allow(unsafe_code)]

mod buffers;
mod calls;
mod collector;
mod cupti;
mod functions;
mod launches;
mod records;
mod streams;
mod time_map;

use std::ffi::c_int;
use std::fmt::Display;
use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;

pub use self::calls::ThreadState;
use super::thread;
use crate::binding::{Arguments, Binding, Definer, Interception, Outcome};
use crate::core::origin::ORIGIN;
use crate::core::{clock, current, late_records, notices, recording, system, warnings};

/// CUPTI serves one tool at a time.
static HAS_RIVAL: AtomicBool = AtomicBool::new(false);
const RIVAL: &str = "another tool in the program uses CUPTI, which serves only one; turn that profiler off";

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

pub fn explain_absence(cause: impl Display) {
    explain(format_args!("GPU work is not recorded: {cause}"));
}

fn explain(text: impl Display) {
    static HAS_EXPLAINED: AtomicBool = AtomicBool::new(false);
    if !HAS_EXPLAINED.swap(true, SeqCst) {
        warnings::warn_of_notice(&text.to_string());
        notices::notice(text.to_string());
    }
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
                explain(format_args!("GPU work is not recorded from here on: {RIVAL}"));
                collector::note_early_end();
                late_records::collect(true, true);
            })
        });
    }
    binding.pass_on()
}
