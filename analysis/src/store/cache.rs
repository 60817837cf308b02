//! The user's cache: what Rankline derives and cannot keep beside its source.

use std::path::PathBuf;

/// A hash of the sources that derive cached results. What another build has cached is made anew, so an upgrade never
/// shows an old answer.
pub const BUILD_ID: u32 = include!(concat!(env!("OUT_DIR"), "/build_id.rs"));

/// `RANKLINE_CACHE`, or else `rankline` in the user's cache folder. It may not exist yet.
pub fn cache_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("RANKLINE_CACHE").filter(|folder| !folder.is_empty());
    chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("rankline")))
}
