//! Opens a trace in one process.

use std::path::Path;

use super::diagnose::{keep, new_scratch};
use super::index::{Built, Job, build};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::store::{IndexPaths, Shards};
use crate::trace::{Found, OpenOptions, Trace};
use crate::workers::Workers;

/// Opens a trace folder or a packed trace, and builds its index unless a current one is found.
pub fn open(path: &Path, options: OpenOptions, progress: &Progress) -> Result<Trace> {
    let places = IndexPaths::of(path, options.raw_times);
    let (shards, glance) = match Trace::look_up(path, &places, options)? {
        Found::Indexed(trace) => return Ok(*trace),
        Found::Unindexed { shards, glance } => (shards, glance),
    };
    let scratch = || new_scratch(&places, path);
    let job = Job { glance, raw_times: options.raw_times, diagnosis: options.diagnoses.then_some(&scratch) };
    let Built { file, fingerprint, measurements, .. } = build_somewhere(&shards, &places, job, progress)?;
    let mut trace = Trace::with_new_index(shards, &file, fingerprint, options, None)?;
    trace.place.path = places.publish(&file);
    // Failing to keep it costs only time.
    measurements.map(|measurements| keep(&trace, measurements, progress)).transpose()?;
    Ok(trace)
}

/// A full disk at one place is no reason not to try the next. One that the diagnosis's scratch file has filled may still
/// have room for the index alone.
fn build_somewhere(shards: &Shards, places: &IndexPaths, job: Job, progress: &Progress) -> Result<Built> {
    let unwritable = |cause| Error::IndexUnwritable { path: shards.files.path().into(), cause };
    let mut failure = unwritable(std::io::ErrorKind::NotFound.into());
    let without_scratch = job.diagnosis.map(|_| Job { diagnosis: Some(&|| None), ..job });
    for job in std::iter::once(job).chain(without_scratch) {
        for workspace in places.workspaces() {
            match workspace.map_err(unwritable).and_then(|file| build(shards, file, job, Workers::SINGLE, progress)) {
                Err(error @ Error::IndexUnwritable { .. }) => failure = error,
                outcome => return outcome,
            }
        }
    }
    Err(failure)
}
