//! Bytes on disk: a trace's shards, the index's blobs, files that appear whole, and the user's cache.

mod blobs;
mod cache;
pub mod drafts;
mod index_paths;
pub(crate) mod memory;
mod offsets;
mod shards;
pub(crate) mod tuples;

pub(crate) use blobs::{Blob, IndexFile, IndexWriter, put_blob};
pub use cache::{BUILD_ID, cache_folder};
pub(crate) use drafts::{Draft, write_whole};
pub(crate) use index_paths::{IndexPaths, fingerprint, replace_index, report_beside};
pub(crate) use offsets::Offsets;
pub(crate) use shards::Shards;
