//! Keeps the file calls that the main thread makes before its first event, such as the reading of its input.
//!
//! File calls alone start no recording, or every tool that loads an OpenMP runtime would leave a trace.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use rankline_trace_format::Ticks;

use super::wrapper::Function;
use crate::adapters::thread::Thread;
use crate::core::file_calls::{Burst, Visit};
use crate::core::notices::SingleNotice;
use crate::core::origin::ORIGIN;
use crate::core::{clock, lock, python, recording, start_up, system};

/// Bursts last a millisecond at first, and twice as long after each so many visits.
const VISITS_PER_DOUBLING: usize = 2048;
const MOST_VISITS: usize = 30 * VISITS_PER_DOUBLING;

struct Kept {
    visits: Vec<Visit<&'static Function>>,
    burst: Burst<&'static Function>,
}

static KEPT: Mutex<Kept> = Mutex::new(Kept { visits: Vec::new(), burst: Burst::new() });

/// The program's start as it was reckoned at the first call. Working it out chooses the clock.
static START_THEN: LazyLock<Ticks> = LazyLock::new(|| {
    system::uncancelled(clock::choose);
    start_up::program_start().tick
});

static HAVE_LIBRARIES_STARTED: AtomicBool = AtomicBool::new(false);

/// Before that, libraries look for their settings.
pub fn note_libraries_started() {
    HAVE_LIBRARIES_STARTED.store(true, Relaxed);
}

/// Whether the process is one that may come to record.
#[inline(always)]
pub fn is_wanted() -> bool {
    HAVE_LIBRARIES_STARTED.load(Relaxed)
        && (recording::has_mpi() || recording::has_openmp() || python::is_loaded())
        && !ORIGIN.settings.paused
        && ORIGIN.settings.delay.is_none()
}

/// The time, if this thread's calls are kept.
pub fn begin() -> Option<Ticks> {
    (system::thread_id() as u32 == ORIGIN.process).then(|| {
        LazyLock::force(&START_THEN);
        clock::now()
    })
}

pub fn keep(call: Visit<&'static Function>) {
    let Kept { visits, burst } = &mut *lock(&KEPT);
    let longest = clock::ticks_in(Duration::from_millis(1)) << (visits.len() / VISITS_PER_DOUBLING);
    if visits.len() < MOST_VISITS && !burst.add(call, longest) {
        visits.extend(burst.drain());
        burst.add(call, 0);
    }
}

impl Thread {
    /// For the main thread, as it gets its row.
    pub fn record_early_file_calls(&mut self) {
        static LOST: SingleNotice =
            SingleNotice::new("some of the file calls before the first event were not recorded");
        let Kept { mut visits, mut burst } =
            std::mem::replace(&mut *lock(&KEPT), Kept { visits: Vec::new(), burst: Burst::new() });
        if visits.len() >= MOST_VISITS {
            LOST.give();
        }
        visits.extend(burst.drain());
        if visits.is_empty() || std::process::id() != ORIGIN.process {
            return;
        }
        let now = clock::now();
        self.record_program_start(now, |recorder, start| {
            // The start has moved by the time that the tracer has taken since, and the calls move with it.
            let delay = start.0.saturating_sub(START_THEN.0);
            for visit in visits.iter().filter(|visit| !visit.kind.function.region().is_excluded) {
                for (tick, event) in visit.events(visit.kind.function.region().id) {
                    recorder.record_in_retrospect(Ticks(tick.0 + delay).min(now), event);
                }
            }
        });
    }
}
