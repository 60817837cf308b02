//! Encodes events and appends chunks.

mod channel_counts;
mod copy;
mod dictionary;
mod records;
mod references;
mod shard_writer;
mod stream_encoder;
mod template;

pub(crate) use copy::{changed, read_chunk};
pub use copy::{copy_as, copy_only};
pub use shard_writer::{ShardWriter, note_chunk};
pub use stream_encoder::{StreamEncoder, StreamPosition};
pub use template::Template;
