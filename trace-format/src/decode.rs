//! Decodes one chunk's payload; `write/stream_encoder.rs` shows the layout.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::decoded_dictionary::{Dictionaries, NO_SIZE};
use crate::definition::Definition;
use crate::event::{Event, MAX_DEPTH, OpenRegion};
use crate::header::{CODEC_LZ4, ChunkHeader, ChunkKind, Frame, MAX_RAW_LEN, Packing};
use crate::ids::{ProcessId, RegionId, RunId, ThreadId, Ticks};
use crate::varint;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Undecodable {
    /// The bytes are no chunk, or its checksums fail.
    Unsound,
    /// The checksums hold, yet the payload makes no sense as the kind asked for.
    Malformed,
    /// The chunk that its header refers to has to be decoded first.
    LacksReference,
}

/// LZ4 cannot expand a byte to more than this many.
const MAX_EXPANSION: usize = 255;
/// No writer comes near it.
const MOST_RECORDS: usize = 1 << 16;

/// Checks the chunk that `bytes` start with, and decompresses its payload into `raw`.
pub(crate) fn unpack(bytes: &[u8], kind: ChunkKind, raw: &mut Vec<u8>) -> Result<(), Undecodable> {
    unpack_against(&Frame::parse(bytes).map_err(|_| Undecodable::Unsound)?, bytes, kind, &[], raw)
}

fn unpack_against(
    frame: &Frame,
    bytes: &[u8],
    kind: ChunkKind,
    reference: &[u8],
    raw: &mut Vec<u8>,
) -> Result<(), Undecodable> {
    let stored = frame.verified_payload(bytes).ok_or(Undecodable::Unsound)?;
    let is_plausible = frame.raw_len <= MAX_RAW_LEN.min(stored.len() * MAX_EXPANSION);
    if !is_plausible || frame.header.kind != kind || frame.codec != CODEC_LZ4 {
        return Err(Undecodable::Malformed);
    }
    raw.resize(frame.raw_len, 0);
    let len = match reference {
        [] => lz4_flex::block::decompress_into(stored, raw),
        _ => lz4_flex::block::decompress_into_with_dict(stored, raw, reference),
    };
    if len.ok() == Some(frame.raw_len) { Ok(()) } else { Err(Undecodable::Malformed) }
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

/// Holds one event chunk, decoded into columns. Keep it for the next chunk: its buffers are reused, and it remembers
/// each thread's reference for as long as the chunks are of one process.
#[derive(Default)]
pub struct ChunkDecoder {
    raw: Vec<u8>,
    stack: Vec<OpenRegion>,
    paused: bool,
    refused_earlier: Option<Ticks>,
    dictionaries: Dictionaries,
    ticks: Vec<Ticks>,
    numbers: Vec<u32>,
    /// How much of those two is in use.
    len: usize,
    /// With their sequence numbers.
    references: FxHashMap<ThreadId, (u32, Vec<u8>)>,
    owner: (RunId, ProcessId),
}

impl ChunkDecoder {
    /// Decodes the event chunk that `bytes` start with. After an error the decoder holds no events.
    pub fn decode(&mut self, bytes: &[u8]) -> Result<ChunkHeader, Undecodable> {
        self.decode_until(bytes, Ticks(u64::MAX), |_| false)
    }

    /// The same, but the first event that is later than `until` is the last. The ids of each distinct event go
    /// through `translate`, which must be the same for all chunks of a process, and says which make the chunk
    /// [`Self::is_notable`].
    pub fn decode_until(
        &mut self,
        bytes: &[u8],
        until: Ticks,
        translate: impl FnMut(&mut Event) -> bool,
    ) -> Result<ChunkHeader, Undecodable> {
        self.clear();
        let frame = self.unpack(bytes, false)?;
        let columns = self.parse_head(&frame, translate);
        let until = if frame.header.has_refusals { Ticks(u64::MAX) } else { until };
        if columns.and_then(|start| self.parse_columns(start, &frame, until)).is_none() {
            self.clear();
            return Err(Undecodable::Malformed);
        }
        if frame.header.has_refusals {
            self.take_back_refused(None);
        }
        Ok(frame.header)
    }

    /// A blocking operation is recorded before MPI has seen it, so that a hang shows it. Decoding takes back those that
    /// are refused within the chunk. For a call that is `refused_later`, its reader must pass on [`Self::refused_earlier`].
    #[cold]
    pub fn take_back_refused(&mut self, refused_later: Option<Ticks>) {
        // When each open call was entered, and the positions of its operation with what announces that.
        let mut calls: Vec<_> = self.stack.iter().map(|call| (call.entered, 0..0)).collect();
        let (blank, mut is_announced) = (self.add_event(Event::Unknown), false);
        for position in 0..self.len {
            let event = self.distinct_events()[self.numbers[position] as usize];
            match (event, calls.last_mut()) {
                (Event::Enter { .. }, _) => calls.push((self.ticks[position], 0..0)),
                (Event::Leave { .. }, _) => _ = calls.pop(),
                (
                    Event::Send { request: None, .. } | Event::CollectiveBegin { request: None, .. },
                    Some((_, operation)),
                ) => {
                    *operation = position - usize::from(is_announced)..position + 1;
                }
                (Event::RefusedSend { .. } | Event::RefusedCollective { .. }, call) => {
                    self.numbers[position] = blank;
                    match call {
                        Some((entered, Range { end: 0, .. })) => _ = self.refused_earlier.get_or_insert(*entered),
                        Some((_, operation)) => self.numbers[operation.clone()].fill(blank),
                        None => {}
                    }
                }
                _ => {}
            }
            is_announced = matches!(event, Event::Preceded { .. });
        }
        for (_, operation) in calls.into_iter().filter(|&(entered, _)| Some(entered) == refused_later) {
            self.numbers[operation].fill(blank);
        }
    }

    /// When the first call was entered that is refused in this chunk and began its operation before it.
    pub fn refused_earlier(&self) -> Option<Ticks> {
        self.refused_earlier
    }

    /// Takes note of a chunk that another refers to, without decoding its events.
    pub fn learn_reference(&mut self, bytes: &[u8]) -> Result<(), Undecodable> {
        self.unpack(bytes, true).map(drop)
    }

    /// Forgets the events, and keeps the references.
    pub fn clear(&mut self) {
        self.stack.clear();
        self.dictionaries.current.keep_to_records();
        (self.len, self.refused_earlier) = (0, None);
    }

    fn unpack(&mut self, bytes: &[u8], is_wanted: bool) -> Result<Frame, Undecodable> {
        let frame = Frame::parse(bytes).map_err(|_| Undecodable::Unsound)?;
        let ChunkHeader { run, process, thread, sequence, packing, .. } = frame.header;
        if std::mem::replace(&mut self.owner, (run, process)) != (run, process) {
            self.references.clear();
            self.dictionaries.forget();
        }
        let known = self.references.get(&thread);
        let reference = match (packing, known) {
            (Packing::Alone | Packing::Reference, _) => &[][..],
            (Packing::Against(back), Some((number, reference))) if *number == sequence.wrapping_sub(back) => reference,
            _ => return Err(Undecodable::LacksReference),
        };
        unpack_against(&frame, bytes, ChunkKind::Events, reference, &mut self.raw)?;
        // The copy of a reference may follow the next one.
        let is_late_copy = !is_wanted && known.is_some_and(|(number, _)| *number > sequence);
        if packing == Packing::Reference && !is_late_copy {
            let (number, reference) = self.references.entry(thread).or_default();
            *number = sequence;
            reference.clone_from(&self.raw);
        }
        Ok(frame)
    }

    /// What was last decompressed.
    pub(crate) fn payload(&self) -> &[u8] {
        &self.raw
    }

    /// Gives where the columns start.
    fn parse_head(
        &mut self,
        &Frame { header, version, .. }: &Frame,
        translate: impl FnMut(&mut Event) -> bool,
    ) -> Option<usize> {
        let input = &mut self.raw.as_slice();
        self.paused = varint::take(input)? & 1 != 0;
        for _ in 0..varint::take_count(input).filter(|&depth| depth <= MAX_DEPTH)? {
            let region = RegionId(u32::try_from(varint::take(input)?).ok()?);
            let entered = Ticks(header.first_tick.0.checked_sub(varint::take(input)?)?);
            self.stack.push(OpenRegion { region, entered });
        }
        self.dictionaries.take(input, version, translate)?;
        Some(self.raw.len() - input.len())
    }

    fn parse_columns(&mut self, start: usize, &Frame { header, version, .. }: &Frame, until: Ticks) -> Option<()> {
        let input = &mut &self.raw[start..];
        let mut records = varint::take_bytes(input)?;
        let mut sizes = if version > 1 { varint::take_bytes(input)? } else { &[] };
        let (mut times, mut tick, most) = (*input, header.first_tick, records.len().min(MOST_RECORDS));
        self.ticks.resize(most.max(self.ticks.len()), Ticks(0));
        self.numbers.resize(most.max(self.numbers.len()), 0);
        let mut len = 0;
        // Where a column makes no sense, the events end.
        for (own_tick, own_number) in self.ticks[..most].iter_mut().zip(&mut self.numbers[..most]) {
            let Some(code) = varint::take(&mut records) else { break };
            let record = (code >> 1) as usize;
            let Some(&latest) = self.dictionaries.current.latest.get(record) else { break };
            if code & 1 == 0 {
                let Some(elapsed) = varint::take_unpredictable(&mut times) else { break };
                tick = Ticks(tick.0.saturating_add(elapsed).min(header.last_tick.0));
            }
            *own_number = match latest {
                NO_SIZE => record as u32,
                _ => match varint::take(&mut sizes) {
                    None => break,
                    Some(change) => self.dictionaries.current.form(record, latest, change),
                },
            };
            (*own_tick, len) = (tick, len + 1);
            if tick > until {
                break;
            }
        }
        self.len = len;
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

    #[inline(always)]
    pub fn is_notable(&self) -> bool {
        self.dictionaries.current.is_notable
    }

    /// Adds a distinct event that is of no record, until the next chunk. Gives its place.
    pub fn add_event(&mut self, event: Event) -> u32 {
        let dictionary = &mut self.dictionaries.current;
        dictionary.events.push(event);
        dictionary.records.push(u32::MAX);
        dictionary.events.len() as u32 - 1
    }

    /// Lets `keep` move some of the events' ticks and numbers to the front, and say how many.
    #[inline]
    pub fn shorten(&mut self, keep: impl FnOnce(&mut [Ticks], &mut [u32]) -> usize) {
        self.len = keep(&mut self.ticks[..self.len], &mut self.numbers[..self.len]).min(self.len);
    }

    /// Chunks with the same number have the same stored records. It is among the latest [`crate::DICTIONARIES_KEPT`].
    #[inline(always)]
    pub fn dictionary_number(&self) -> u32 {
        self.dictionaries.current.number
    }

    /// For each distinct event, its stored record. Those of one record differ only in size.
    #[inline(always)]
    pub fn records(&self) -> &[u32] {
        &self.dictionaries.current.records
    }

    /// It may hold some that do not occur.
    #[inline(always)]
    pub fn distinct_events(&self) -> &[Event] {
        &self.dictionaries.current.events
    }

    /// For each event. They never decrease, and stay within the header's range.
    #[inline(always)]
    pub fn ticks(&self) -> &[Ticks] {
        &self.ticks[..self.len]
    }

    /// For each event, its place among the distinct ones.
    #[inline(always)]
    pub fn numbers(&self) -> &[u32] {
        &self.numbers[..self.len]
    }

    pub fn events(&self) -> impl Iterator<Item = (Ticks, &Event)> {
        self.ticks()
            .iter()
            .zip(&self.numbers)
            .map(|(&tick, &number)| (tick, &self.dictionaries.current.events[number as usize]))
    }
}
