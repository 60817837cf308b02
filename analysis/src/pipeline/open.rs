//! Opens a trace in one process.

use std::path::Path;

use super::index::{Built, build};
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
    let Built { file, fingerprint, .. } = build_somewhere(&shards, &places, glance, options.raw_times, progress)?;
    let mut trace = Trace::with_new_index(shards, &file, fingerprint, options, None)?;
    trace.place.path = places.publish(&file);
    Ok(trace)
}

/// A full disk at one place is no reason not to try the next.
fn build_somewhere(
    shards: &Shards,
    places: &IndexPaths,
    glance: Option<u64>,
    raw_times: bool,
    progress: &Progress,
) -> Result<Built> {
    let unwritable = |cause| Error::IndexUnwritable { path: shards.files.path().into(), cause };
    let mut failure = unwritable(std::io::ErrorKind::NotFound.into());
    for workspace in places.workspaces() {
        match workspace
            .map_err(unwritable)
            .and_then(|file| build(shards, file, glance, raw_times, Workers::SINGLE, progress))
        {
            Err(error @ Error::IndexUnwritable { .. }) => failure = error,
            outcome => return outcome,
        }
    }
    Err(failure)
}
