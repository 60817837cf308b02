//! The header that starts every chunk. Numbers of a fixed length are little-endian.
//!
//! ```text
//!  0  4 sync marker       8  4 header checksum      32  varints: stored length, raw length, rank?, clock sample
//!  4  1 format version   12  4 payload checksum         (ticks, monotonic ns, wall ns since 1970), sequence number;
//!  5  1 kind             16  8 run                      with events or totals: thread, sample's ticks - last tick
//!  6  1 codec            24  8 process                  (zigzag), last tick - first tick, events before this chunk,
//!  7  1 header length                                   events, packing, events lost before this chunk,
//!                                                      flags
//! ```
//!
//! Zeros at the end are left out. The first twelve bytes mean the same in every version, so that a newer trace can be
//! told from a damaged one. `book/src/format.md` has the header of version 1.

use crate::ids::{ProcessId, Rank, RunId, ThreadId, Ticks};
use crate::varint;
use crate::word::Word;

/// The version that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u8 = 2;
pub(crate) const SYNC_MARKER: [u8; 4] = *b"\x89RLN";
/// The part of a header that says how long it is, and the part that says whose it is.
pub(crate) const PREFIX_LEN: usize = 12;
const FIXED_LEN: usize = 32;
const VERSION_1_LEN: usize = 104;
/// Of those that this release writes.
pub(crate) const LONGEST_HEADER: usize = 128;
pub(crate) const CODEC_LZ4: u8 = 1;
/// No payload is larger once decompressed; a reader allocates no more on a header's word.
pub(crate) const MAX_RAW_LEN: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub enum ChunkKind {
    /// A kind from a later release, or a writer's note to itself.
    Unknown,
    Events,
    Definitions,
    /// No payload: the process was alive at the header's clock sample.
    Heartbeat,
    /// What a thread's first events add up to, in place of those events.
    Totals,
    /// See [`crate::Retraction`].
    Retraction,
}

impl ChunkKind {
    fn from_number(number: u8) -> Self {
        use ChunkKind::*;
        [Unknown, Events, Definitions, Heartbeat, Totals, Retraction].get(usize::from(number)).map_or(Unknown, |&it| it)
    }

    fn has_ticks(self) -> bool {
        matches!(self, Self::Events | Self::Totals)
    }
}

/// How an event chunk's payload is compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub enum Packing {
    Alone,
    /// The same, and later chunks of its thread may be compressed against it.
    Reference,
    /// Against the thread's last reference, which lies so many chunks back.
    Against(u32),
}

impl Word for Packing {
    fn to_word(self) -> u64 {
        match self {
            Self::Alone => 0,
            Self::Reference => 1,
            Self::Against(back) => u64::from(back) + 1,
        }
    }

    fn from_word(word: u64) -> Self {
        match word {
            0 => Self::Alone,
            1 => Self::Reference,
            _ => Self::Against((word - 1) as u32),
        }
    }
}

/// Three clocks read at the same moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct ClockSample {
    pub ticks: Ticks,
    pub monotonic_ns: u64,
    /// Since 1970; zero when unknown.
    pub wall_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkHeader {
    pub kind: ChunkKind,
    pub run: RunId,
    pub process: ProcessId,
    /// Once MPI has told it, so that a process is known whichever of its chunks are left.
    pub rank: Option<Rank>,
    pub thread: ThreadId,
    /// Counts a thread's event chunks, or a process's definition chunks, from 0. A copy repeats its number.
    pub sequence: u32,
    pub packing: Packing,
    pub first_tick: Ticks,
    pub last_tick: Ticks,
    pub events_before: u64,
    pub events: u32,
    pub lost_events: u32,
    /// It has a refusal, such as [`crate::Event::RefusedSend`], whose operation may be in an earlier chunk.
    pub has_refusals: bool,
    pub clock: ClockSample,
}

/// Covers the header except the checksum's own four bytes.
fn header_checksum(header: &[u8]) -> u32 {
    // In one piece, as the library is several times quicker from 64 bytes on.
    let mut covered = [0; u8::MAX as usize];
    covered[..8].copy_from_slice(&header[..8]);
    covered[8..header.len() - 4].copy_from_slice(&header[PREFIX_LEN..]);
    crc32fast::hash(&covered[..header.len() - 4])
}

impl ChunkHeader {
    pub(crate) fn new(kind: ChunkKind, run: RunId, process: ProcessId, clock: ClockSample) -> Self {
        Self {
            kind,
            run,
            process,
            rank: None,
            thread: ThreadId::MAIN,
            sequence: 0,
            packing: Packing::Alone,
            first_tick: Ticks(0),
            last_tick: Ticks(0),
            events_before: 0,
            events: 0,
            lost_events: 0,
            has_refusals: false,
            clock,
        }
    }

    /// Appends the chunk whose payload of `raw_len` bytes has been compressed to `stored`.
    pub fn seal(&self, stored: &[u8], raw_len: usize, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend(SYNC_MARKER);
        out.extend([FORMAT_VERSION, self.kind as u8, CODEC_LZ4, 0, 0, 0, 0, 0]);
        out.extend(crc32fast::hash(stored).to_le_bytes());
        out.extend([self.run.0, self.process.0].map(u64::to_le_bytes).as_flattened());
        let ClockSample { ticks, monotonic_ns, wall_ns } = self.clock;
        for number in [stored.len() as u64, raw_len as u64, self.rank.to_word(), ticks.0, monotonic_ns, wall_ns] {
            varint::put(out, number);
        }
        varint::put(out, self.sequence.into());
        if self.kind.has_ticks() {
            varint::put(out, self.thread.0.into());
            varint::put_signed(out, ticks.0.wrapping_sub(self.last_tick.0) as i64);
            varint::put(out, self.last_tick.0.wrapping_sub(self.first_tick.0));
            varint::put(out, self.events_before);
            [self.events.into(), self.packing.to_word(), self.lost_events.into(), self.has_refusals.into()]
                .into_iter()
                .for_each(|it| varint::put(out, it));
        }
        while out.len() > start + FIXED_LEN && out.last() == Some(&0) {
            out.pop();
        }
        let header = &mut out[start..];
        header[7] = header.len() as u8;
        let checksum = header_checksum(header);
        header[8..PREFIX_LEN].copy_from_slice(&checksum.to_le_bytes());
        out.extend_from_slice(stored);
    }
}

/// The process that wrote a chunk which starts with these bytes.
pub fn process_of_chunk(start: &[u8; FIXED_LEN]) -> ProcessId {
    ProcessId(start.last_chunk().map_or(0, |&word| u64::from_le_bytes(word)))
}

/// A header as read, with what it says of the bytes after it.
pub(crate) struct Frame {
    pub header: ChunkHeader,
    pub version: u8,
    pub codec: u8,
    pub payload: std::ops::Range<usize>,
    pub payload_checksum: u32,
    pub raw_len: usize,
}

pub(crate) enum BadHeader {
    Damaged,
    Newer {
        #[cfg_attr(not(feature = "read"), expect(dead_code))]
        version: u8,
    },
}

fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    bytes[offset..].first_chunk().map_or(0, |&word| u32::from_le_bytes(word))
}

fn u64_at(bytes: &[u8], offset: usize) -> u64 {
    bytes[offset..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word))
}

impl Frame {
    pub fn parse(bytes: &[u8]) -> Result<Self, BadHeader> {
        let len = usize::from(*bytes.get(7).ok_or(BadHeader::Damaged)?);
        let bytes = bytes.get(..len).filter(|_| len >= PREFIX_LEN).ok_or(BadHeader::Damaged)?;
        if bytes[..4] != SYNC_MARKER || u32_at(bytes, 8) != header_checksum(bytes) {
            return Err(BadHeader::Damaged);
        }
        let frame = match bytes[4] {
            ..=1 => Self::of_version_1(bytes),
            FORMAT_VERSION => Self::of_version_2(bytes),
            version => return Err(BadHeader::Newer { version }),
        };
        frame.filter(|frame| frame.header.first_tick <= frame.header.last_tick).ok_or(BadHeader::Damaged)
    }

    fn new(bytes: &[u8], header: ChunkHeader, stored_len: u32, raw_len: u32) -> Self {
        let (payload, raw_len) = (bytes.len()..bytes.len() + stored_len as usize, raw_len as usize);
        Self { header, version: bytes[4], codec: bytes[6], payload, payload_checksum: u32_at(bytes, 12), raw_len }
    }

    fn of_version_2(bytes: &[u8]) -> Option<Self> {
        let input = &mut bytes.get(FIXED_LEN..)?;
        let mut next = || varint::take(input).unwrap_or(0);
        let (stored_len, raw_len, rank) = (next() as u32, next() as u32, Word::from_word(next()));
        let clock = ClockSample { ticks: Ticks(next()), monotonic_ns: next(), wall_ns: next() };
        let (kind, run, process) = (ChunkKind::from_number(bytes[5]), u64_at(bytes, 16), u64_at(bytes, 24));
        let mut header = ChunkHeader::new(kind, RunId(run), ProcessId(process), clock);
        (header.rank, header.sequence) = (rank, next() as u32);
        if kind.has_ticks() {
            header.thread = ThreadId(next() as u32);
            header.last_tick = Ticks(clock.ticks.0.wrapping_sub(varint::unzigzag(next()) as u64));
            header.first_tick = Ticks(header.last_tick.0.wrapping_sub(next()));
            header.events_before = next();
            (header.events, header.packing, header.lost_events) =
                (next() as u32, Word::from_word(next()), next() as u32);
            header.has_refusals = next() & 1 != 0;
        }
        Some(Self::new(bytes, header, stored_len, raw_len))
    }

    fn of_version_1(bytes: &[u8]) -> Option<Self> {
        bytes.get(..VERSION_1_LEN)?;
        let (u32_at, u64_at) = (|offset| u32_at(bytes, offset), |offset| u64_at(bytes, offset));
        let header = ChunkHeader {
            kind: ChunkKind::from_number(bytes[5]),
            run: RunId(u64_at(24)),
            process: ProcessId(u64_at(32)),
            rank: None,
            thread: ThreadId(u32_at(40)),
            sequence: u32_at(44),
            packing: Packing::Alone,
            first_tick: Ticks(u64_at(48)),
            last_tick: Ticks(u64_at(56)),
            events_before: u64_at(64),
            events: u32_at(72),
            lost_events: u32_at(76),
            has_refusals: false,
            clock: ClockSample { ticks: Ticks(u64_at(80)), monotonic_ns: u64_at(88), wall_ns: u64_at(96) },
        };
        Some(Self::new(bytes, header, u32_at(16), u32_at(20)))
    }

    /// The payload within `chunk`, if it is all there and its checksum holds.
    pub fn verified_payload<'a>(&self, chunk: &'a [u8]) -> Option<&'a [u8]> {
        chunk.get(self.payload.clone()).filter(|payload| crc32fast::hash(payload) == self.payload_checksum)
    }
}
