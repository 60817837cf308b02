//! Lets every command that takes a trace take an OTF2 archive.

use std::path::{Path, PathBuf};

use rankline_analysis::Progress;
use rankline_converter::{Otf2Archive, import_cached};

/// The Rankline trace to open for `path`: itself, or for an anchor file or its folder the import in the cache.
pub fn resolve(path: &Path, progress: &Progress) -> anyhow::Result<PathBuf> {
    Ok(match Otf2Archive::find(path)? {
        Some(archive) => import_cached(&archive, progress)?,
        None => path.into(),
    })
}
