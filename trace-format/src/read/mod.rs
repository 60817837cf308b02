//! The reading half. Nothing here trusts a length or a count from a file.

mod decode;
mod error;
mod files;
mod scan;

pub use decode::{ChunkDecoder, EventCursor, Undecodable, decode_definitions, split_definitions};
pub use error::ReadError;
pub use files::{ShardBytes, ShardFile, TraceFiles};
pub use scan::{Piece, scan};
