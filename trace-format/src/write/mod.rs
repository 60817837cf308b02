//! Encodes events and appends chunks.

mod channel_counts;
mod cycle;
mod dictionary;
mod shard_writer;
mod stream_encoder;

pub use shard_writer::ShardWriter;
pub use stream_encoder::{MAX_DEPTH, StreamEncoder, StreamPosition};
