//! Pairs sends with receives, and a collective's parts with each other, by the order in which they were posted.
//!
//! Each process is read alone into compact logs, one for each peer and communicator. Logs then pair by receiver.

mod blocks;
mod collectives;
mod ends;
mod extract;
mod implied;
mod log;
mod pair;
mod post;
mod process_logs;
mod requests;
mod scratch;
mod store;
mod thread;
mod unfinished;

pub(crate) use blocks::{Block, decode_block};
pub use blocks::{Message, UnmatchedEnd};
pub(crate) use collectives::Checkpoint;
pub use collectives::CollectiveCounts;
pub(crate) use ends::Ends;
pub(crate) use extract::{Detail, Keeping, Observer, PostContext, extract};
pub(crate) use log::{End, Moment};
pub(crate) use pair::Pairing;
pub(crate) use scratch::{Scratch, Stowable};
use serde::{Deserialize, Serialize};
pub(crate) use store::{BatchWriter, Stored, store};
pub use unfinished::{Operation, Pending, Stop};

use crate::store::Blob;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MessageCounts {
    pub matched: u64,
    pub unmatched_sends: u64,
    pub unmatched_receives: u64,
    /// Matched messages that arrive before they are sent.
    pub backward: u64,
    /// Matched messages that, after a gap, may be paired with the wrong partner.
    pub doubtful: u64,
}

/// What the index keeps of the pairing.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Matches {
    pub messages: MessageCounts,
    pub collectives: CollectiveCounts,
    pub blocks: Vec<Block>,
    pub unmatched_blocks: Vec<Block>,
    /// One-sided transfers, as messages that take no time.
    pub transfer_blocks: Vec<Block>,
    /// For each process, a list of [`Checkpoint`]s.
    pub collective_checkpoints: Vec<Blob>,
    /// A list of [`Stop`]s.
    pub stops: Blob,
}
