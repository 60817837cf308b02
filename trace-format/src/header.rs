//! The header that starts every chunk. All numbers are little-endian.
//!
//! ```text
//!  0  4 sync marker            24  8 run                   72  4 events
//!  4  1 format version         32  8 process               76  4 events lost before this chunk
//!  5  1 kind                   40  4 thread                80  8 clock sample: ticks
//!  6  1 codec                  44  4 sequence number       88  8   monotonic ns
//!  7  1 header length          48  8 first tick            96  8   wall ns since 1970
//!  8  4 header checksum        56  8 last tick
//! 12  4 payload checksum       64  8 events in the stream before this chunk
//! 16  4 stored length
//! 20  4 raw length
//! ```
//!
//! The first twelve bytes mean the same in every version, so that a newer trace can be told from a damaged one.

use std::io::{self, BufRead, Read, Write};

use crate::ids::{ProcessId, RunId, ThreadId, Ticks};

/// The version that this release writes, and the newest that it reads.
pub const FORMAT_VERSION: u8 = 1;
pub(crate) const SYNC_MARKER: [u8; 4] = *b"\x89RLN";
pub(crate) const HEADER_LEN: usize = 104;
pub(crate) const CODEC_LZ4: u8 = 1;
/// No payload is larger once decompressed; a reader allocates no more on a header's word.
pub(crate) const MAX_RAW_LEN: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChunkKind {
    Events,
    Definitions,
    /// No payload: the process was alive at the header's clock sample.
    Heartbeat,
    /// What a thread's first events add up to, in place of those events.
    Totals,
    /// A kind from a later release.
    Unknown,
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
    pub thread: ThreadId,
    /// Counts a thread's event chunks, or a process's definition chunks, from 0. A copy repeats its number.
    pub sequence: u32,
    pub first_tick: Ticks,
    pub last_tick: Ticks,
    pub events_before: u64,
    pub events: u32,
    pub lost_events: u32,
    pub clock: ClockSample,
}

/// Covers the header except the checksum's own four bytes.
fn header_checksum(header: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header[..8]);
    hasher.update(&header[12..]);
    hasher.finalize()
}

impl ChunkHeader {
    /// Fills in the first [`HEADER_LEN`] bytes of `chunk`, whose remainder is the compressed payload.
    pub(crate) fn seal(&self, chunk: &mut [u8], raw_len: usize) {
        let (header, payload) = chunk.split_at_mut(HEADER_LEN);
        let kind = match self.kind {
            ChunkKind::Unknown => 0,
            ChunkKind::Events => 1,
            ChunkKind::Definitions => 2,
            ChunkKind::Heartbeat => 3,
            ChunkKind::Totals => 4,
        };
        let mut offset = 0;
        let mut put = |bytes: &[u8]| {
            header[offset..offset + bytes.len()].copy_from_slice(bytes);
            offset += bytes.len();
        };
        put(&SYNC_MARKER);
        put(&[FORMAT_VERSION, kind, CODEC_LZ4, HEADER_LEN as u8]);
        for word in [0, crc32fast::hash(payload), payload.len() as u32, raw_len as u32] {
            put(&word.to_le_bytes());
        }
        put(&self.run.0.to_le_bytes());
        put(&self.process.0.to_le_bytes());
        put(&self.thread.0.to_le_bytes());
        put(&self.sequence.to_le_bytes());
        for word in [self.first_tick.0, self.last_tick.0, self.events_before] {
            put(&word.to_le_bytes());
        }
        put(&self.events.to_le_bytes());
        put(&self.lost_events.to_le_bytes());
        for word in [self.clock.ticks.0, self.clock.monotonic_ns, self.clock.wall_ns] {
            put(&word.to_le_bytes());
        }
        let checksum = header_checksum(header);
        header[8..12].copy_from_slice(&checksum.to_le_bytes());
    }
}

/// The process that wrote a chunk with this header.
pub fn process_of_chunk(header: &[u8; HEADER_LEN]) -> ProcessId {
    ProcessId(header[32..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word)))
}

/// Copies the chunks that a [`crate::ShardWriter`] has written, as those of another run.
pub fn copy_to_run(run: RunId, mut chunks: impl BufRead, output: &mut impl Write) -> io::Result<()> {
    let mut header = [0; HEADER_LEN];
    while !chunks.fill_buf()?.is_empty() {
        chunks.read_exact(&mut header)?;
        header[24..32].copy_from_slice(&run.0.to_le_bytes());
        let checksum = header_checksum(&header);
        header[8..12].copy_from_slice(&checksum.to_le_bytes());
        output.write_all(&header)?;
        let stored_len = header[16..].first_chunk().map_or(0, |&word| u32::from_le_bytes(word));
        io::copy(&mut chunks.by_ref().take(stored_len.into()), output)?;
    }
    Ok(())
}

/// A header as read, with what it says of the bytes after it.
pub(crate) struct Frame {
    pub header: ChunkHeader,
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

impl Frame {
    pub fn parse(bytes: &[u8]) -> Result<Self, BadHeader> {
        let len = usize::from(*bytes.get(7).ok_or(BadHeader::Damaged)?);
        let bytes = bytes.get(..len).filter(|_| len >= 12).ok_or(BadHeader::Damaged)?;
        let u32_at = |offset: usize| bytes[offset..].first_chunk().map_or(0, |&word| u32::from_le_bytes(word));
        let u64_at = |offset: usize| bytes[offset..].first_chunk().map_or(0, |&word| u64::from_le_bytes(word));
        if bytes[..4] != SYNC_MARKER || u32_at(8) != header_checksum(bytes) {
            return Err(BadHeader::Damaged);
        }
        if bytes[4] > FORMAT_VERSION {
            return Err(BadHeader::Newer { version: bytes[4] });
        }
        if len < HEADER_LEN || u64_at(48) > u64_at(56) {
            return Err(BadHeader::Damaged);
        }
        let header = ChunkHeader {
            kind: match bytes[5] {
                1 => ChunkKind::Events,
                2 => ChunkKind::Definitions,
                3 => ChunkKind::Heartbeat,
                4 => ChunkKind::Totals,
                _ => ChunkKind::Unknown,
            },
            run: RunId(u64_at(24)),
            process: ProcessId(u64_at(32)),
            thread: ThreadId(u32_at(40)),
            sequence: u32_at(44),
            first_tick: Ticks(u64_at(48)),
            last_tick: Ticks(u64_at(56)),
            events_before: u64_at(64),
            events: u32_at(72),
            lost_events: u32_at(76),
            clock: ClockSample { ticks: Ticks(u64_at(80)), monotonic_ns: u64_at(88), wall_ns: u64_at(96) },
        };
        let payload = len..len + u32_at(16) as usize;
        Ok(Self { header, codec: bytes[6], payload, payload_checksum: u32_at(12), raw_len: u32_at(20) as usize })
    }

    /// The payload within `chunk`, if it is all there and its checksum holds.
    pub fn verified_payload<'a>(&self, chunk: &'a [u8]) -> Option<&'a [u8]> {
        chunk.get(self.payload.clone()).filter(|payload| crc32fast::hash(payload) == self.payload_checksum)
    }
}
