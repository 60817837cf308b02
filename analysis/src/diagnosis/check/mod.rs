//! The errors in the use of MPI that a trace of `record --check` shows.
//!
//! Each process is read into a script of its operations. The scripts are then replayed under the strictest rules that
//! the standard allows a library, which pairs what must agree and finds what could hang.

mod collectives;
mod cycles;
mod faults;
mod messages;
mod reading;
mod replay;
mod script;
mod signatures;
mod windows;

use rankline_trace_format::{EndingKind, Problem, property_names};
use rayon::prelude::*;

use self::faults::Faults;
pub use self::faults::{CallAt, Disagreement, Fault, Misuse, Route};
use self::reading::Reading;
use self::replay::Replay;
use self::signatures::Signatures;
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::Trace;

/// How much of a run has been checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Coverage {
    Whole,
    /// Ranks, calls or stretches of time are not in the trace.
    CallsMissing,
    /// The calls on some communicator could not be paired for certain.
    CallsUnpaired,
}

pub(super) struct Verdict {
    pub coverage: Coverage,
    /// The earliest first.
    pub misuses: Vec<Misuse>,
}

/// `None` for a run that was recorded without `--check`.
pub(super) fn judge(trace: &Trace, progress: &Progress) -> Result<Option<Verdict>> {
    let properties = &trace.tables().properties;
    if !properties.contains_key(property_names::CHECKED) {
        return Ok(None);
    }
    progress.begin("Checking", trace.processes().len() as u64);
    let readings = trace.processes().par_iter().map(|process| reading::read(trace, process, progress));
    let mut readings: Vec<Reading> = readings.collect::<Result<_>>()?;

    let (mut faults, mut signatures) = (Faults::new(trace), Signatures::new(trace.tables()));
    for (process, reading) in trace.processes().iter().zip(&mut readings) {
        for (seen, count) in std::mem::take(&mut reading.seen) {
            match seen.fault {
                Fault::Local { problem: Problem::PilingUp, .. }
                    if reading.has_left_finalize || process.outlived_recording() => {}
                _ => faults.add(seen.fault, seen.calls, count),
            }
        }
        for ((sent, received), (call, count)) in std::mem::take(&mut reading.transfers) {
            if let Some(disagreement) = signatures.compare(sent, received, true) {
                faults.add(Fault::Types { route: Route::Transfer, sent, received, disagreement }, vec![call], count);
            }
        }
        let has_left = reading.script.is_whole && process.ending == Some((EndingKind::Exited, 0));
        if let Some(init) = reading.init.filter(|_| has_left && reading.script.finalize.is_none()) {
            faults.add(Fault::NoFinalize, vec![init], 1);
        }
    }
    windows::find_overreach(trace, &readings, &mut faults, progress)?;

    let has_all_calls = !properties.contains_key(property_names::EXCLUDED_MPI_CALLS);
    let has_all_ranks = trace.catalog().losses.missing_ranks.is_empty();
    let coverage = if !(has_all_calls && has_all_ranks && readings.iter().all(|reading| reading.script.is_whole)) {
        Coverage::CallsMissing
    } else if readings.iter().any(|reading| !reading.script.unfollowed.is_empty()) {
        Coverage::CallsUnpaired
    } else {
        Coverage::Whole
    };
    if has_all_calls {
        let scripts: Vec<_> = readings.into_iter().map(|reading| reading.script).collect();
        Replay::new(trace, &scripts, &mut signatures, &mut faults).run(progress)?;
    }
    Ok(Some(Verdict { coverage, misuses: faults.finish() }))
}
