//! What reaches the writer through a channel, and not through a thread's ring.

use std::sync::OnceLock;

use crossbeam_channel::{Receiver, Sender};
use rankline_trace_format::{Definition, Rank, ThreadId, ThreadKind, Ticks};

use super::ring::Consumer;
use super::sample_queue::SampleQueue;
use super::shared::{Shared, Tally};
use super::signal_masks::with_signals_blocked;

pub enum Message {
    Definition(Box<Definition>),
    Thread(NewRow),
    Throttled {
        thread: ThreadId,
        tally: &'static Tally,
    },
    /// The process has called `MPI_Init`, so its rank is about to be known.
    InitialisingMpi,
    Rank {
        rank: Rank,
        world_size: u32,
    },
    /// The process has left `MPI_Init`, or entered `MPI_Finalize`.
    MpiBegan(Ticks),
    MpiEnded(Ticks),
}

/// What a thread hands to the writer.
pub struct NewRow {
    pub id: ThreadId,
    pub kind: ThreadKind,
    pub consumer: Consumer,
    pub shared: &'static Shared,
    pub samples: Option<&'static SampleQueue>,
}

static WRITER: OnceLock<Sender<Message>> = OnceLock::new();

/// Called once, for the writer.
pub fn open_channel() -> Receiver<Message> {
    let (sender, receiver) = crossbeam_channel::unbounded();
    WRITER.get_or_init(|| sender);
    receiver
}

/// The writer looks at its messages whenever it wakes.
pub fn tell_writer(message: Message) {
    if let Some(writer) = WRITER.get() {
        // The writer waits for a message that is half sent.
        let _ = with_signals_blocked(|| writer.send(message));
    }
}
