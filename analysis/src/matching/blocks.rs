//! Messages in the index: blocks of about a thousand, near each other in time and in receiver. All are varints.
//!
//! ```text
//! shapes, each:   receiver - previous receiver, sender - receiver, comm ^ previous shape's, tag, bytes, doubtful
//! messages, each: shape, sent - previous sent, received - sent
//! ```

use std::ops::ControlFlow;

use rankline_trace_format::{CommId, Nanos, Rank, TimeRange, varint};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;
use crate::error::Result;
use crate::store::{Blob, IndexFile, IndexWriter, put_blob};

/// A block decodes in about 10 us, and a billion events have a directory of 4 MB.
const MESSAGES_PER_BLOCK: usize = 1024;
const SAMPLES_PER_BLOCK: usize = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Message {
    pub sent: Nanos,
    pub received: Nanos,
    pub sender: RowId,
    pub receiver: RowId,
    pub comm: CommId,
    pub tag: u32,
    pub bytes: u64,
    /// After a gap it may be paired with the wrong partner.
    pub doubtful: bool,
}

impl Message {
    /// The moments at which it is in flight, both ends included. With raw times it may run backward.
    #[inline]
    pub fn flight(&self) -> TimeRange {
        TimeRange::new(self.sent.min(self.received), self.sent.max(self.received) + Nanos(1))
    }
}

/// A send or a receive whose partner is not in the trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UnmatchedEnd {
    pub time: Nanos,
    pub row: RowId,
    pub is_send: bool,
    pub peer: Rank,
    pub comm: CommId,
    pub tag: u32,
    pub bytes: u64,
}

/// Unmatched ends are stored in blocks too, as messages to their row.
impl UnmatchedEnd {
    pub(super) fn as_stored(&self) -> Message {
        let &Self { time, row, is_send, peer, comm, tag, bytes } = self;
        Message {
            sent: time,
            received: time,
            sender: RowId(peer.0),
            receiver: row,
            comm,
            tag,
            bytes,
            doubtful: is_send,
        }
    }

    pub(crate) fn from_stored(Message { sent, sender, receiver, comm, tag, bytes, doubtful, .. }: Message) -> Self {
        Self { time: sent, row: receiver, is_send: doubtful, peer: Rank(sender.0), comm, tag, bytes }
    }
}

/// A block's entry in the directory. Its time covers every flight, so a long arrow that crosses a view is found.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Block {
    pub(super) blob: Blob,
    pub count: u32,
    pub time: TimeRange,
    /// The first and the last.
    pub senders: (RowId, RowId),
    pub receivers: (RowId, RowId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    receiver_step: u32,
    sender_offset: u32,
    comm: CommId,
    tag: u32,
    bytes: u64,
    doubtful: bool,
}

/// Writes `messages` as blocks, and adds those to `directory`.
pub(super) fn write_blocks(messages: &[Message], writer: &IndexWriter, directory: &mut Vec<Block>) -> Result<()> {
    // Dealing by time keeps the order within a block, in which one pair's messages follow each other.
    let mut sample: Vec<Nanos> =
        messages.iter().step_by(MESSAGES_PER_BLOCK / SAMPLES_PER_BLOCK - 1).map(|message| message.sent).collect();
    sample.sort_unstable();
    let splitters: Vec<Nanos> = sample.into_iter().skip(SAMPLES_PER_BLOCK).step_by(SAMPLES_PER_BLOCK).collect();
    let mut piles = vec![Vec::with_capacity(MESSAGES_PER_BLOCK); splitters.len() + 1];
    let (mut pile, mut its_time) = (0, TimeRange::default());
    for (position, message) in messages.iter().enumerate() {
        if !its_time.contains(message.sent) {
            pile = splitters.partition_point(|&splitter| splitter <= message.sent);
            let start = pile.checked_sub(1).map_or(Nanos(0), |before| splitters[before]);
            its_time = TimeRange::new(start, splitters.get(pile).copied().unwrap_or(Nanos::MAX));
        }
        piles[pile].push(position as u32);
    }
    let (mut blobs, mut encoder, first) = (Vec::new(), Encoder::default(), directory.len());
    let mut gathered = Vec::new();
    for pile in piles.iter().flat_map(|pile| pile.chunks(2 * MESSAGES_PER_BLOCK)) {
        // Fetched on their own, they come from memory many at a time.
        gathered.clear();
        gathered.extend(pile.iter().map(|&position| messages[position as usize]));
        directory.push(encoder.encode(&gathered, &mut blobs));
    }
    let start = writer.append(&blobs)?;
    directory[first..].iter_mut().for_each(|block| block.blob.0 += start.0);
    Ok(())
}

#[derive(Default)]
struct Encoder {
    numbers: FxHashMap<Shape, u32>,
    shapes: Vec<u8>,
    last_comm: u64,
    entries: Vec<u8>,
    whole: Vec<u8>,
}

impl Encoder {
    #[inline(always)]
    fn number_of(&mut self, shape: Shape) -> u32 {
        self.numbers.get(&shape).copied().unwrap_or_else(|| self.add_shape(shape))
    }

    #[inline(never)]
    fn add_shape(&mut self, shape: Shape) -> u32 {
        let (Shape { receiver_step, sender_offset, comm, tag, bytes, doubtful }, number) =
            (shape, self.numbers.len() as u32);
        varint::put_signed(&mut self.shapes, (receiver_step as i32).into());
        varint::put_signed(&mut self.shapes, (sender_offset as i32).into());
        for number in [comm.0 ^ std::mem::replace(&mut self.last_comm, comm.0), tag.into(), bytes, doubtful.into()] {
            varint::put(&mut self.shapes, number);
        }
        self.numbers.insert(shape, number);
        number
    }

    fn encode(&mut self, messages: &[Message], blobs: &mut Vec<u8>) -> Block {
        let (no_rows, no_time) = ((RowId(u32::MAX), RowId(0)), TimeRange::new(Nanos(u64::MAX), Nanos(0)));
        let mut block =
            Block { blob: Blob(blobs.len() as u64), count: 0, time: no_time, senders: no_rows, receivers: no_rows };
        let (mut previous, mut previous_shape) = (&Message::default(), None);
        for message in messages {
            let &Message { sent, received, sender, receiver, comm, tag, bytes, doubtful } = message;
            let (receiver_step, sender_offset) =
                (receiver.0.wrapping_sub(previous.receiver.0), sender.0.wrapping_sub(receiver.0));
            let shape = Shape { receiver_step, sender_offset, comm, tag, bytes, doubtful };
            let number = match previous_shape {
                Some((known, number)) if known == shape => number,
                _ => previous_shape.insert((shape, self.number_of(shape))).1,
            };
            varint::put(&mut self.entries, number.into());
            varint::put_time(&mut self.entries, varint::change(sent.0, previous.sent.0));
            varint::put_time(&mut self.entries, varint::change(received.0, sent.0));
            previous = message;

            let widen = |(first, last): (RowId, RowId), row: RowId| (first.min(row), last.max(row));
            block.count += 1;
            block.time =
                TimeRange::new(block.time.start.min(message.flight().start), block.time.end.max(message.flight().end));
            (block.senders, block.receivers) = (widen(block.senders, sender), widen(block.receivers, receiver));
        }
        self.whole.clear();
        varint::put(&mut self.whole, self.numbers.len() as u64);
        self.whole.append(&mut self.shapes);
        self.whole.append(&mut self.entries);
        self.numbers.clear();
        self.last_comm = 0;
        put_blob(blobs, &self.whole);
        block
    }
}

/// Visits the messages of a block until `each` breaks. Their rows lie within the block's bounds.
#[inline(always)]
pub(crate) fn decode_block(
    index: &IndexFile,
    block: &Block,
    mut each: impl FnMut(Message) -> ControlFlow<()>,
) -> Result<ControlFlow<()>> {
    let input = &mut index.read(block.blob)?;
    let mut decode = || {
        let mut comm = CommId(0);
        let mut shapes = Vec::with_capacity(64);
        for _ in 0..varint::take_count(input)? {
            let (receiver_step, sender_offset) =
                (varint::take_signed(input)? as u32, varint::take_signed(input)? as u32);
            comm.0 ^= varint::take(input)?;
            let (tag, bytes, doubtful) = (varint::take(input)? as u32, varint::take(input)?, varint::take(input)? != 0);
            shapes.push(Shape { receiver_step, sender_offset, comm, tag, bytes, doubtful });
        }
        let (mut receiver, mut sent) = (RowId(0), Nanos(0));
        while !input.is_empty() {
            let &Shape { receiver_step, sender_offset, comm, tag, bytes, doubtful } =
                shapes.get(varint::take(input)? as usize)?;
            receiver.0 = receiver.0.wrapping_add(receiver_step);
            sent.0 = sent.0.wrapping_add_signed(varint::take_signed(input)?);
            let received = Nanos(sent.0.wrapping_add_signed(varint::take_signed(input)?));
            let sender = RowId(receiver.0.wrapping_add(sender_offset));
            if receiver > block.receivers.1 || sender > block.senders.1 || sent.max(received) > Nanos::MAX {
                return None;
            }
            if each(Message { sent, received, sender, receiver, comm, tag, bytes, doubtful }).is_break() {
                return Some(ControlFlow::Break(()));
            }
        }
        Some(ControlFlow::Continue(()))
    };
    decode().ok_or_else(|| index.damaged())
}
