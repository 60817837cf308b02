//! Diagnoses an open trace in one process.

use std::path::Path;

use rankline_trace_format::{Nanos, RegionId, TimeRange};

use super::diagnosis_cache;
use crate::catalog::Partition;
use crate::diagnosis::{self, Diagnosis, Input, Measurements, Place, Selection, Wait, conclude, measure};
use crate::error::Result;
use crate::matching::Scratch;
use crate::progress::Progress;
use crate::store::IndexPaths;
use crate::trace::Trace;
use crate::workers::Workers;

/// Diagnoses `window`, or else [`Trace::default_window`]. It reads every event; the default window's answer is kept
/// beside the index.
pub fn diagnose(trace: &Trace, window: Option<TimeRange>, progress: &Progress) -> Result<Diagnosis> {
    diagnose_selection(trace, window, &Selection::default(), progress)
}

pub fn diagnose_selection(
    trace: &Trace,
    window: Option<TimeRange>,
    selection: &Selection,
    progress: &Progress,
) -> Result<Diagnosis> {
    if window.is_some() || !selection.is_whole() {
        return diagnose_anew(
            trace,
            window.map_or(trace.default_window(), |it| within(trace, it)),
            selection,
            progress,
        );
    }
    if let Some(kept) = diagnosis_cache::load(trace) {
        return Ok(kept);
    }
    let mut diagnosis = diagnose_anew(trace, trace.default_window(), selection, progress)?;
    // Failing to keep it costs only time.
    let _ = diagnosis_cache::store(trace, &mut diagnosis);
    Ok(diagnosis)
}

/// Gives `visit` every wait in `window`, with its call and the region in which the awaited row spent most of that time.
pub fn each_wait(
    trace: &Trace,
    window: TimeRange,
    progress: &Progress,
    mut visit: impl FnMut(Wait, Place, Option<RegionId>),
) -> Result<()> {
    with_input(trace, within(trace, window), |input| diagnosis::each_wait(input, progress, &mut visit))
}

fn within(trace: &Trace, window: TimeRange) -> TimeRange {
    window.intersection(TimeRange::new(Nanos(0), trace.duration()))
}

fn diagnose_anew(trace: &Trace, window: TimeRange, selection: &Selection, progress: &Progress) -> Result<Diagnosis> {
    let (measurements, _) = with_input(trace, window, |input| measure(input, selection, progress))?;
    conclude(trace, window, selection, measurements.expect("one that works alone leads"), progress)
}

fn with_input<T>(trace: &Trace, window: TimeRange, read: impl FnOnce(Input) -> Result<T>) -> Result<T> {
    let (partition, workers) = (&Partition::new(trace.catalog(), Workers::SINGLE), Workers::SINGLE);
    let (source, window, chunks_of) =
        (trace.source(), trace.manifest.extent.with_events(window), &|row| trace.chunks_of(row));
    let places = IndexPaths::of(trace.path(), trace.options.raw_times);
    read(Input {
        source,
        workers,
        partition,
        chunks_of,
        window,
        scratch: &|| new_scratch(&places, trace.path()),
        index: None,
    })
}

pub(super) fn new_scratch(places: &IndexPaths, trace: &Path) -> Option<Scratch> {
    places.workspaces().find_map(Result::ok).map(|file| Scratch::new(file, trace))
}

/// Keeps the diagnosis that was measured while the trace's index was built.
pub(super) fn keep(trace: &Trace, measurements: Measurements, progress: &Progress) -> Result<std::io::Result<()>> {
    let mut diagnosis = conclude(trace, trace.default_window(), &Selection::default(), measurements, progress)?;
    Ok(diagnosis_cache::store(trace, &mut diagnosis))
}
