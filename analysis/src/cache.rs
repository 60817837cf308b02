//! The user's cache: what Rankline derives and cannot keep beside its source.

use std::path::PathBuf;

/// `RANKLINE_CACHE`, or else `rankline` in the user's cache folder. It may not exist yet.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("RANKLINE_CACHE").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("rankline")))
}
