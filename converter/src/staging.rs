//! An output is written under a hidden name, and gets its own only once it is whole.

use std::path::Path;

use tempfile::TempDir;

pub(crate) const PARTIAL_PREFIX: &str = ".rankline-partial-";

/// A hidden folder inside `parent` that goes away when dropped.
pub(crate) fn workspace(parent: &Path) -> std::io::Result<TempDir> {
    tempfile::Builder::new().prefix(PARTIAL_PREFIX).tempdir_in(parent)
}
