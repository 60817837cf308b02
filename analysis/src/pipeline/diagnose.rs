//! Diagnoses an open trace in one process.

use rankline_trace_format::{Nanos, TimeRange};

use super::diagnosis_cache;
use crate::catalog::Partition;
use crate::diagnosis::{Diagnosis, conclude, measure};
use crate::error::{Error, Result};
use crate::matching::Scratch;
use crate::progress::Progress;
use crate::store::IndexPaths;
use crate::trace::Trace;
use crate::workers::Workers;

/// Diagnoses `window`, or else [`Trace::default_window`]. It reads every event; the default window's answer is kept
/// beside the index.
pub fn diagnose(trace: &Trace, window: Option<TimeRange>, progress: &Progress) -> Result<Diagnosis> {
    if let Some(window) = window {
        return diagnose_anew(trace, window.intersection(TimeRange::new(Nanos(0), trace.duration())), progress);
    }
    if let Some(kept) = diagnosis_cache::load(trace) {
        return Ok(kept);
    }
    let mut diagnosis = diagnose_anew(trace, trace.default_window(), progress)?;
    // Failing to keep it costs only time.
    let _ = diagnosis_cache::store(trace, &mut diagnosis);
    Ok(diagnosis)
}

fn diagnose_anew(trace: &Trace, window: TimeRange, progress: &Progress) -> Result<Diagnosis> {
    let partition = Partition::new(trace.catalog(), Workers::SINGLE);
    let with_events = trace.manifest.extent.with_events(window);
    let measure = |scratch| {
        measure(trace.source(), Workers::SINGLE, &partition, |row| trace.chunks_of(row), with_events, scratch, progress)
    };
    let file = IndexPaths::of(trace.path(), trace.options.raw_times).workspaces().find_map(Result::ok);
    let measurements = match measure(file.map(|file| Scratch::new(file, trace.path()))) {
        // A full disk costs only memory.
        Err(Error::IndexUnwritable { .. }) => measure(None),
        outcome => outcome,
    }?;
    conclude(trace, window, measurements.expect("one that works alone leads"), progress)
}
