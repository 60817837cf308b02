//! OTF2 in and out, through the reference library.

mod archive;
mod cache;
mod import;
mod kinds;

pub use archive::Otf2Archive;
pub use cache::import_cached;

/// How the creator of our own archives begins.
const CREATOR: &str = "Rankline";
