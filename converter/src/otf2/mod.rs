//! OTF2 in and out, through the reference library.

mod archive;
mod cache;
mod export;
mod import;
mod kinds;

pub use archive::Otf2Archive;
pub use cache::import_cached;
pub(crate) use export::export;
pub(crate) use import::import;

/// What an export consists of, the anchor first.
pub(crate) const ENTRIES: [&str; 4] = ["traces.otf2", "traces.def", "traces.marker", "traces"];
/// How the creator of our own archives begins.
const CREATOR: &str = "Rankline";
