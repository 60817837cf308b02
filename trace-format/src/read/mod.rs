//! Finds a trace's files and the chunks in them. Nothing here trusts a length or a count from a file.

mod error;
mod files;
mod scan;

pub use error::ReadError;
pub use files::{ShardBytes, ShardFile, TraceFiles};
pub use scan::{Piece, scan};
