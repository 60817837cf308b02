//! Decodes one chunk's payload; `write/stream_encoder.rs` shows the layout.

use crate::definition::Definition;
use crate::event::{Event, MAX_RECORD_WORDS, OpenRegion};
use crate::header::{CODEC_LZ4, ChunkHeader, ChunkKind, Frame, MAX_RAW_LEN};
use crate::ids::{RegionId, Ticks};
use crate::varint;
use crate::write::MAX_DEPTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undecodable {
    /// The bytes are no chunk, or its checksums fail.
    Unsound,
    /// The checksums hold, yet the payload makes no sense as the kind asked for.
    Malformed,
}

/// LZ4 cannot expand a byte to more than this many.
const MAX_EXPANSION: usize = 255;

/// Checks the chunk that `bytes` start with, and decompresses its payload into `raw`.
pub(crate) fn unpack(bytes: &[u8], kind: ChunkKind, raw: &mut Vec<u8>) -> Result<ChunkHeader, Undecodable> {
    let frame = Frame::parse(bytes).map_err(|_| Undecodable::Unsound)?;
    let stored = frame.verified_payload(bytes).ok_or(Undecodable::Unsound)?;
    let is_plausible = frame.raw_len <= MAX_RAW_LEN.min(stored.len() * MAX_EXPANSION);
    if !is_plausible || frame.header.kind != kind || frame.codec != CODEC_LZ4 {
        return Err(Undecodable::Malformed);
    }
    raw.resize(frame.raw_len, 0);
    match lz4_flex::block::decompress_into(stored, raw) {
        Ok(len) if len == frame.raw_len => Ok(frame.header),
        _ => Err(Undecodable::Malformed),
    }
}

/// The definitions in the chunk that `bytes` start with.
pub fn decode_definitions(bytes: &[u8]) -> Result<Vec<Definition>, Undecodable> {
    let mut raw = Vec::new();
    unpack(bytes, ChunkKind::Definitions, &mut raw)?;
    Definition::decode_all(&raw).ok_or(Undecodable::Malformed)
}

/// The same, each as its kind and its bytes for [`Definition::decode_all`]. They lie in `raw`.
pub fn split_definitions<'a>(bytes: &[u8], raw: &'a mut Vec<u8>) -> Result<Vec<(u64, &'a [u8])>, Undecodable> {
    unpack(bytes, ChunkKind::Definitions, raw)?;
    let (mut rest, mut records) = (raw.as_slice(), Vec::with_capacity(64));
    while !rest.is_empty() {
        let start = rest;
        let kind = varint::take(&mut rest).filter(|_| varint::take_bytes(&mut rest).is_some());
        records.push((kind.ok_or(Undecodable::Malformed)?, &start[..start.len() - rest.len()]));
    }
    Ok(records)
}

/// Holds one decoded event chunk. Keep it for the next chunk: its buffers are reused.
#[derive(Default)]
pub struct ChunkDecoder {
    raw: Vec<u8>,
    stack: Vec<OpenRegion>,
    paused: bool,
    dictionary: Vec<Event>,
    start: EventCursor,
}

/// A position in a [`ChunkDecoder`]'s events.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventCursor {
    record: usize,
    records_end: usize,
    time: usize,
    tick: u64,
    last_tick: u64,
}

impl ChunkDecoder {
    /// Decodes the event chunk that `bytes` start with. After an error the decoder holds no events.
    pub fn decode(&mut self, bytes: &[u8]) -> Result<ChunkHeader, Undecodable> {
        self.start = EventCursor::default();
        self.stack.clear();
        self.dictionary.clear();
        let header = unpack(bytes, ChunkKind::Events, &mut self.raw)?;
        self.parse(&header).ok_or(Undecodable::Malformed)?;
        Ok(header)
    }

    fn parse(&mut self, header: &ChunkHeader) -> Option<()> {
        let input = &mut self.raw.as_slice();
        self.paused = varint::take(input)? & 1 != 0;
        for _ in 0..varint::take_count(input).filter(|&depth| depth <= MAX_DEPTH)? {
            let region = RegionId(u32::try_from(varint::take(input)?).ok()?);
            let entered = Ticks(header.first_tick.0.checked_sub(varint::take(input)?)?);
            self.stack.push(OpenRegion { region, entered });
        }
        for _ in 0..varint::take_count(input).filter(|&records| records <= u16::MAX.into())? {
            let &[kind, count] = input.split_off(..2)? else { return None };
            let mut arguments = [0; MAX_RECORD_WORDS];
            for position in 0..usize::from(count) {
                let word = varint::take(input)?;
                if let Some(argument) = arguments.get_mut(position) {
                    *argument = word;
                }
            }
            self.dictionary.push(Event::from_words(kind, &arguments));
        }
        let records_len = varint::take_bytes(input)?.len();
        let time = self.raw.len() - input.len();
        let (tick, last_tick) = (header.first_tick.0, header.last_tick.0);
        self.start = EventCursor { record: time - records_len, records_end: time, time, tick, last_tick };
        Some(())
    }

    /// The regions open before the first event, outermost first.
    pub fn open_regions(&self) -> &[OpenRegion] {
        &self.stack
    }

    /// Whether recording was paused before the first event.
    pub fn starts_paused(&self) -> bool {
        self.paused
    }

    /// The chunk's distinct events. Rewriting an id here rewrites it in every event that [`Self::next`] gives.
    pub fn distinct_events_mut(&mut self) -> &mut [Event] {
        &mut self.dictionary
    }

    pub(crate) fn distinct_events(&self) -> &[Event] {
        &self.dictionary
    }

    /// The position of the first event.
    pub fn start(&self) -> EventCursor {
        self.start
    }

    /// The event at `cursor`, which moves on. Ticks never decrease, and stay within the header's range.
    #[inline(always)]
    pub fn next(&self, cursor: &mut EventCursor) -> Option<(Ticks, &Event)> {
        let records = &mut self.raw.get(cursor.record..cursor.records_end)?;
        let code = varint::take(records)?;
        cursor.record = cursor.records_end - records.len();
        if code & 1 == 0 {
            let times = &mut self.raw.get(cursor.time..)?;
            cursor.tick = cursor.tick.saturating_add(varint::take(times)?).min(cursor.last_tick);
            cursor.time = self.raw.len() - times.len();
        }
        Some((Ticks(cursor.tick), self.dictionary.get((code >> 1) as usize)?))
    }

    /// Each event as its tick and its place among the distinct events. With no cursor to keep, it is the quickest way.
    #[inline(always)]
    pub(crate) fn numbers(&self) -> impl Iterator<Item = (Ticks, usize)> {
        let EventCursor { record, records_end, time, mut tick, last_tick } = self.start;
        let (mut records, mut times) = (&self.raw[record..records_end], &self.raw[time..]);
        std::iter::from_fn(move || {
            let code = varint::take(&mut records)?;
            if code & 1 == 0 {
                tick = tick.saturating_add(varint::take(&mut times)?).min(last_tick);
            }
            Some((Ticks(tick), (code >> 1) as usize))
        })
    }

    pub fn events(&self) -> impl Iterator<Item = (Ticks, &Event)> {
        let mut cursor = self.start;
        std::iter::from_fn(move || self.next(&mut cursor))
    }
}
