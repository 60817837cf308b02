//! Builds a trace's index and its diagnosis with many processes.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use rankline_trace_format::{ShardFile, TraceFiles};

use super::diagnose::keep;
use super::diagnosis_cache;
use super::index::{Built, Job, build};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::store::{Draft, IndexPaths, Shards, replace_index};
use crate::trace::{Found, OpenOptions, Trace};
use crate::workers::{Exchange, Workers};

/// Every worker calls this. The first gets the trace, with the diagnosis of its default window kept.
pub fn open_distributed(
    path: &Path,
    rebuild: bool,
    exchange: &dyn Exchange,
    progress: &Progress,
) -> Result<Option<Trace>> {
    let workers = Workers::new(exchange);
    let places = IndexPaths::of(path, false);
    workers.fail_together(|| {
        // One worker lists the files, as a running job's would look different to each.
        let found = workers.is_leader().then(|| find_diagnosed(path, &places, rebuild)).transpose()?;
        let listing = found.as_ref().map(|found| match found {
            Found::Indexed(_) => (Vec::new(), None),
            Found::Unindexed { shards, glance } => (shards.files.shards().to_vec(), *glance),
        });
        let (listed, glance): (Vec<ShardFile>, _) = workers.broadcast(listing)?;
        match (found, TraceFiles::remembered(path, listed)) {
            (Some(Found::Indexed(trace)), _) => Ok(Some(*trace)),
            (_, Some(files)) => index_and_diagnose(Shards::new(files), &places, glance, workers, progress),
            (_, None) => Ok(None),
        }
    })
}

/// A trace counts as indexed only if its diagnosis is kept too.
fn find_diagnosed(path: &Path, places: &IndexPaths, rebuild: bool) -> Result<Found> {
    match Trace::look_up(path, places, OpenOptions { rebuild, ..OpenOptions::default() })? {
        Found::Indexed(trace) if diagnosis_cache::load(&trace).is_none() => find_diagnosed(path, places, true),
        found => Ok(found),
    }
}

fn index_and_diagnose(
    shards: Shards,
    places: &IndexPaths,
    glance: Option<u64>,
    workers: Workers,
    progress: &Progress,
) -> Result<Option<Trace>> {
    let unwritable = |cause| Error::IndexUnwritable { path: shards.files.path().into(), cause };
    let place = workers.is_leader().then(|| places.first_writable()).transpose().map_err(unwritable)?;
    // A node that saw none of the files would take them all for lost.
    let first = shards.files.shard_path(0);
    first.metadata().map_err(|cause| Error::NotShared { path: first, cause })?;
    let workspace =
        places.workspaces().find_map(Result::ok).ok_or_else(|| unwritable(io::ErrorKind::NotFound.into()))?;
    // Stowed logs cannot be sent to another worker.
    let job = Job { glance, raw_times: false, diagnosis: Some(&|| None) };
    let built = build(&shards, workspace, job, workers, progress)?;
    let published = publish(&built, place, workers, unwritable)?;
    let Some((measurements, (file, place))) = built.measurements.zip(published) else { return Ok(None) };
    let trace = Trace::with_new_index(shards, &file, built.fingerprint, OpenOptions::default(), Some(place))?;
    keep(&trace, measurements, progress)?
        .map_err(|cause| Error::IndexUnwritable { path: trace.path().into(), cause })?;
    Ok(Some(trace))
}

/// Each worker copies its part into one draft, and the leader puts that at `place`.
fn publish(
    built: &Built,
    place: Option<&Path>,
    workers: Workers,
    unwritable: impl Fn(io::Error) -> Error,
) -> Result<Option<(File, PathBuf)>> {
    let begin = |place| Draft::beside(place).and_then(|draft| File::create_new(draft.path()).map(|_| draft));
    let draft = place.map(begin).transpose().map_err(&unwritable)?;
    let path = PathBuf::from(workers.broadcast::<OsString>(draft.as_ref().map(|draft| draft.path().into()))?);
    let copy = || {
        let (mut part, mut whole) = (&built.file, File::options().write(true).open(&path)?);
        part.rewind()?;
        whole.seek(SeekFrom::Start(built.offset))?;
        // Closing the file is what hands the bytes to a shared file system.
        io::copy(&mut part, &mut whole)
    };
    copy().map_err(|cause| Error::NotShared { path: path.ancestors().nth(2).unwrap_or(&path).into(), cause })?;
    workers.all_gather(())?;
    let Some((draft, place)) = draft.zip(place) else { return Ok(None) };
    let file = File::open(draft.path()).map_err(&unwritable)?;
    replace_index(draft, place).map_err(&unwritable)?;
    Ok(Some((file, place.into())))
}
