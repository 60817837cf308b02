//! Starts and stops CUPTI, and runs the thread that collects its records.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rankline_setup::cupti::REMEDY;
use rankline_trace_format::property_names;

use super::cupti::{self, Cupti, FORCED, SUCCESS, Status, Subscriber};
use super::sorter::Sorter;
use super::{buffers, calls, functions, records, warning};
use crate::core::definitions::state;
use crate::core::late_records::{self, Collector, Round};
use crate::core::{own_threads, recording};

const INTERVAL: Duration = Duration::from_millis(200);
/// CUPTI's code runs on it.
const STACK_BYTES: usize = 2 << 20;

static CUPTI: OnceLock<Cupti> = OnceLock::new();
static IS_RUNNING: AtomicBool = AtomicBool::new(false);
static ENDS_EARLY: AtomicBool = AtomicBool::new(false);

pub fn is_running() -> bool {
    IS_RUNNING.load(SeqCst)
}

/// The devices will go on working after the last round.
pub fn note_early_end() {
    ENDS_EARLY.store(true, SeqCst);
}

unsafe extern "C" fn take_back(_context: usize, _stream: u32, buffer: *mut u8, _size: usize, valid: usize) {
    // SAFETY: CUPTI gives back a buffer.
    CUPTI.get().inspect(|cupti| unsafe { buffers::take_back(cupti, buffer, valid) });
}

/// The tracer's own ending comes after the driver's and CUPTI's, which were registered before this.
extern "C" fn exiting() {
    if recording::has_writer() {
        late_records::collect(true, true);
    }
}

pub fn start() -> Result<(), String> {
    let (cupti, subscriber) = cupti::subscribe(calls::callback as *const ())?;
    let cupti = CUPTI.get_or_init(|| cupti);
    let sorter = Sorter::new(cupti);
    let check = |status: Status| match status {
        SUCCESS => Ok(()),
        _ => Err(format!("CUPTI refuses to trace (error {status}); it may not fit the driver, or serve another tool")),
    };
    let begin = || {
        // SAFETY: the functions have the types that CUPTI expects, and live as long as the process.
        unsafe {
            check((cupti.register_buffers)(buffers::lend as *const (), take_back as *const ()))?;
            records::KINDS.into_iter().try_for_each(|kind| check((cupti.enable)(kind)))?;
            libc::atexit(exiting);
        }
        functions::enable(cupti, subscriber);
        state(property_names::DEVICE_RECORDS_PENDING, "yes");
        let rounds = Collector::begin();
        IS_RUNNING.store(true, SeqCst);
        own_threads::spawn(c"rankline-gpu", STACK_BYTES, move || run(cupti, subscriber, sorter, rounds))
            .map_err(|error| format!("its thread could not start: {error}"))
    };
    begin().inspect_err(|_| stop(cupti, subscriber))
}

/// Leaves CUPTI to the next tool.
fn stop(cupti: &Cupti, subscriber: Subscriber) {
    calls::await_open_calls();
    // SAFETY: the subscription is ours.
    unsafe {
        records::KINDS.into_iter().for_each(|kind| _ = (cupti.disable)(kind));
        // Other threads may have launched more meanwhile, and the next tool must not be given a buffer of ours.
        (cupti.flush)(FORCED);
        (cupti.unsubscribe)(subscriber);
    }
    IS_RUNNING.store(false, SeqCst);
}

fn run(cupti: &Cupti, subscriber: Subscriber, mut sorter: Sorter, mut rounds: Collector) {
    loop {
        let round = rounds.next_round(INTERVAL);
        let (is_last, mut dropped) = (matches!(round, Round::Last) || recording::is_over(), 0);
        // SAFETY: both may be called from any thread, and a null context asks for the count of all.
        let has_failed = calls::has_cupti_failed()
            || unsafe {
                (cupti.dropped_records)(0, 0, &mut dropped);
                (cupti.flush)(if is_last { FORCED } else { 0 }) != SUCCESS
            };
        sorter.count_dropped(dropped as u64);
        if has_failed {
            warning::explain_early_end(format_args!("CUPTI has failed, and may not fit the device; {REMEDY}"));
            IS_RUNNING.store(false, SeqCst);
            sorter.finish();
            return;
        } else if is_last {
            break;
        }
        sorter.go_on(matches!(round, Round::Requested));
    }
    let (is_whole, goes_on) = (sorter.finish(), ENDS_EARLY.load(SeqCst));
    if calls::has_launched() && !sorter.has_seen_any {
        warning::explain_absence(format_args!("CUPTI has told of none, and may not fit the device; {REMEDY}"));
    }
    if is_whole && !goes_on {
        state(property_names::DEVICE_RECORDS_PENDING, "no");
    }
    // Stopping it can hang where a signal has interrupted the driver, so a process that ends leaves it on.
    if goes_on || recording::is_over() {
        stop(cupti, subscriber);
    }
}
