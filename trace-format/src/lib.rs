//! Rankline's trace format: events, definitions, the chunk codec, the writer and the mapped reader.
//!
//! The byte layout is specified in `book/src/format.md`. This crate is internal to Rankline: its Rust interface may
//! change in any release, while the bytes it has written stay readable.

pub mod counter_names;
mod decode;
mod decoded_dictionary;
mod definition;
mod devices;
mod event;
mod header;
mod ids;
mod kinds;
mod layout;
mod members;
mod problems;
pub mod property_names;
mod rank_list;
#[cfg(feature = "read")]
mod read;
mod retraction;
pub mod summary;
mod time;
pub mod units;
pub mod varint;
mod word;
mod write;

pub use decode::{ChunkDecoder, Undecodable, decode_definitions, split_definitions};
pub use decoded_dictionary::DICTIONARIES_KEPT;
pub use definition::*;
pub use devices::is_device_call;
pub use event::{Channel, ChannelKind, Event, MAX_DEPTH, MAX_RECORD_WORDS, OpenRegion, Record, record_len};
pub use header::{ChunkHeader, ChunkKind, ClockSample, FORMAT_VERSION, Packing, process_of_chunk};
pub use ids::*;
pub use kinds::*;
pub use layout::{
    INDEX_ENTRY, NAMES_ENTRY, SHARD_EXTENSION, SUMMARY_MARK, draft_path, host_shard_path, process_shard_path,
    rank_of_shard, rank_shard_path, seats_path, task_shard_path,
};
pub use members::Members;
pub use problems::{Operator, Problem};
pub use rank_list::{BadRankList, RankList};
#[cfg(feature = "read")]
pub use read::{Piece, ReadError, ShardBytes, ShardFile, TraceFiles, scan};
pub use retraction::Retraction;
pub use time::{BadTime, Nanos, TimeRange};
pub use write::{ShardWriter, StreamEncoder, StreamPosition, Template, copy_as, copy_only, note_chunk};
