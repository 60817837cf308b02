//! Keeps one import of each archive in the user's cache.

use std::fs;
use std::hash::{BuildHasher, Hash};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rankline_analysis::drafts::{DRAFT_PREFIX, Draft};
use rankline_analysis::{BUILD_ID, Progress, cache_folder};
use rustc_hash::FxBuildHasher;

use super::archive::{Otf2Archive, entries};
use super::import;
use crate::error::{Error, Result};

const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The trace that `archive` imports as. It is imported again only when one of its files has changed.
pub fn import_cached(archive: &Otf2Archive, progress: &Progress) -> Result<PathBuf> {
    let anchor = fs::canonicalize(archive.anchor()).unwrap_or_else(|_| archive.anchor().into());
    let home = cache_folder().ok_or(Error::NoCache)?.join("otf2").join(hash(&anchor));
    let version = home.join(fingerprint(archive));
    let name = trace_name(&anchor);
    let trace = version.join(&name);
    if trace.is_dir() {
        return Ok(trace);
    }
    let unwritable = |cause: std::io::Error| Error::writing(&home)(format!("{cause} (RANKLINE_CACHE moves the cache)"));
    otf2_sys::Library::get()?;
    fs::create_dir_all(&home).map_err(unwritable)?;
    remove_outdated(&home, &version);
    let draft = Draft::inside(&home).map_err(unwritable)?;
    let folder = draft.path();
    fs::create_dir(&folder).map_err(unwritable)?;
    import(archive, &folder, &home, progress)?;
    match fs::create_dir_all(&version).and_then(|()| draft.publish(&trace, true)) {
        // Another command may have imported the same archive meanwhile.
        Err(cause) if !trace.is_dir() => Err(unwritable(cause)),
        _ => Ok(trace),
    }
}

fn hash(value: impl Hash) -> String {
    format!("{:016x}", FxBuildHasher.hash_one(value))
}

fn fingerprint(archive: &Otf2Archive) -> String {
    let mut files = entries(archive.event_folder());
    files.extend([archive.anchor().into(), archive.definitions(), archive.markers()]);
    let state =
        |file: &PathBuf| fs::metadata(file).ok().map(|found| (found.len(), found.modified().ok(), found.mode()));
    let states: Vec<_> = files.iter().map(|file| (file.file_name(), state(file))).collect();
    // A newer library reads records that an older one left out.
    let knows_newest_records = otf2_sys::Library::get().is_ok_and(otf2_sys::Library::knows_matched_probes);
    hash((BUILD_ID, knows_newest_records, states))
}

/// Nearly every anchor is `traces.otf2`, so there the folder's name tells archives apart.
fn trace_name(anchor: &Path) -> PathBuf {
    let stem = anchor.file_stem().filter(|&stem| stem != "traces");
    let name = stem.or_else(|| anchor.parent()?.file_name()).unwrap_or("traces".as_ref());
    Path::new(name).with_added_extension("rankline")
}

fn remove_outdated(home: &Path, current: &Path) {
    for entry in entries(home).into_iter().filter(|entry| entry != current) {
        let is_partial = entry.file_name().is_some_and(|name| name.to_string_lossy().starts_with(DRAFT_PREFIX));
        let age = fs::metadata(&entry).and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if !is_partial || age.is_some_and(|age| age > ABANDONED_AFTER) {
            // What cannot be removed only takes space.
            let _ = fs::remove_dir_all(entry);
        }
    }
}
