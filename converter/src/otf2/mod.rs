//! OTF2 in and out, through the reference library.

mod archive;
mod cache;
mod export;
mod import;
mod kinds;

use std::path::Path;

pub use archive::Otf2Archive;
pub use cache::import_cached;
use rankline_analysis::Progress;

use crate::error::Result;
use crate::excerpt::Excerpt;

/// What an export consists of, the anchor first.
pub(crate) const ENTRIES: [&str; 4] = ["traces.otf2", "traces.def", "traces.marker", "traces"];
/// How the creator of our own archives begins.
const CREATOR: &str = "Rankline";
/// Each holds a descriptor and up to 16 MiB inside the library, and a login node may have hundreds of cores.
const MAX_WORKERS: usize = 16;

/// Writes `archive` as a trace into the empty `folder`, and says what was repaired or left out. `shown` names the
/// folder in errors.
pub(crate) fn import(archive: &Otf2Archive, folder: &Path, shown: &Path, progress: &Progress) -> Result<Vec<String>> {
    on_workers(|| import::run(archive, folder, shown, progress))
}

/// Writes `folder/traces.otf2` and its files, and says what was left out. `shown` names the folder in errors.
pub(crate) fn export(excerpt: &Excerpt, folder: &Path, shown: &Path, is_for_scalasca: bool) -> Result<Vec<String>> {
    on_workers(|| export::run(excerpt, folder, shown, is_for_scalasca))
}

fn on_workers<T: Send>(job: impl FnOnce() -> T + Send) -> T {
    let smaller_pool = || rayon::ThreadPoolBuilder::new().num_threads(MAX_WORKERS).build().ok();
    match (rayon::current_num_threads() > MAX_WORKERS).then(smaller_pool).flatten() {
        Some(pool) => pool.install(job),
        None => job(),
    }
}
