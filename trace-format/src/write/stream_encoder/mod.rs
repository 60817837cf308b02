//! Turns one thread's events into the payloads of its chunks. All numbers are varints.
//!
//! ```text
//! flags (1 = paused)   depth   depth x (region, first tick - entry tick)
//! dictionary           records
//! length               record column: 2 x dictionary number + 1 if its tick is the previous one's
//! length               size column: for each message and each count of `Preceded`, the change since that record's last (zigzag)
//! (the rest)           time column: ticks since the previous record, for those that differ
//! ```

mod templates;

use self::templates::Mappings;
use super::channel_counts::{Announcement, ChannelCounts};
use super::dictionary::Dictionary;
use super::records::Records;
use crate::event::{Event, MAX_DEPTH, MAX_RECORD_WORDS, OpenRegion, heads, record_len};
use crate::header::LONGEST_HEADER;
use crate::ids::{RegionId, ThreadId, Ticks};
use crate::kinds::Omission;
use crate::varint;

/// A deep zoom decodes one chunk for each of a thousand rows, which at this size stays inside 100 ms.
const RECORDS_PER_CHUNK: usize = 8192;
/// Bounds the encoder's memory where no record repeats.
const DISTINCT_RECORDS_PER_CHUNK: usize = 2048;
/// The bits of a head that are the format's. Others mark an entry that is not for the encoder.
const PLAIN_HEAD: u64 = 0xffff;

/// What is worked out once for each distinct record.
struct Note {
    /// Its place among the channel counts.
    channel: Option<u32>,
    is_counted: bool,
    last_size: u64,
}

impl Note {
    /// As the size column has it.
    #[inline(always)]
    fn change_to(&mut self, size: u64) -> u64 {
        varint::change(size, std::mem::replace(&mut self.last_size, size))
    }
}

/// Puts `size` in the place of what goes into the size column, and returns that.
#[inline(always)]
fn swap_size(record: &mut [u64], size: u64) -> Option<u64> {
    match record {
        [heads::Send | heads::Receive, _, _, _, bytes, ..] => Some(std::mem::replace(bytes, size)),
        // A count of zero is the word 1.
        [heads::Preceded, count @ (1..), ..] => Some(std::mem::replace(count, size + 1) - 1),
        _ => None,
    }
}

/// The header fields that come from the events.
#[derive(Default)]
pub(super) struct ChunkExtent {
    pub sequence: u32,
    pub first_tick: Ticks,
    pub last_tick: Ticks,
    pub events_before: u64,
    pub events: u32,
    pub has_refusals: bool,
}

/// Where a stream stands between two chunks. With its open regions, another encoder can go on from there.
#[derive(Clone, Copy, Default)]
pub struct StreamPosition {
    /// Of the next chunk.
    pub sequence: u32,
    pub events_before: u64,
    last_tick: Ticks,
    excess_depth: u64,
    paused: bool,
}

/// Encodes one thread's events. What comes out always nests properly and never goes back in time.
pub struct StreamEncoder {
    thread: ThreadId,
    dictionary: Dictionary<Note>,
    channels: ChannelCounts,
    records: Records,
    size_column: Vec<u8>,
    mappings: Mappings,
    chunk: ChunkExtent,
    stack: Vec<OpenRegion>,
    /// Open regions beyond [`MAX_DEPTH`].
    excess_depth: u64,
    paused: bool,
    stack_at_start: Vec<OpenRegion>,
    paused_at_start: bool,
    repairs: u64,
}

impl StreamEncoder {
    pub fn new(thread: ThreadId) -> Self {
        Self {
            thread,
            dictionary: Dictionary::new(),
            channels: ChannelCounts::default(),
            records: Records::default(),
            size_column: Vec::new(),
            mappings: Mappings::default(),
            chunk: ChunkExtent::default(),
            stack: Vec::new(),
            excess_depth: 0,
            paused: false,
            stack_at_start: Vec::new(),
            paused_at_start: false,
            repairs: 0,
        }
    }

    pub fn resume(thread: ThreadId, position: StreamPosition, open_regions: &[OpenRegion]) -> Self {
        let StreamPosition { sequence, events_before, last_tick, excess_depth, paused } = position;
        Self {
            channels: ChannelCounts::resumed(),
            chunk: ChunkExtent { sequence, first_tick: last_tick, last_tick, events_before, ..Default::default() },
            stack: open_regions.into(),
            excess_depth,
            paused,
            stack_at_start: open_regions.into(),
            paused_at_start: paused,
            ..Self::new(thread)
        }
    }

    /// To resume from it, the encoder must be empty.
    pub fn position(&self) -> StreamPosition {
        let ChunkExtent { sequence, events_before, last_tick, .. } = self.chunk;
        StreamPosition { sequence, events_before, last_tick, excess_depth: self.excess_depth, paused: self.paused }
    }

    pub fn thread(&self) -> ThreadId {
        self.thread
    }

    pub fn is_empty(&self) -> bool {
        self.records.len() == 0
    }

    /// Whether the chunk is to be written. A few more events still fit.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.records.len() >= RECORDS_PER_CHUNK || self.dictionary.len() >= DISTINCT_RECORDS_PER_CHUNK
    }

    /// At most how many bytes the events so far will take in the shard.
    pub fn unwritten_len(&self) -> u64 {
        let numbers = self.dictionary.word_count() + 2 * self.stack_at_start.len() + 5;
        let payload =
            self.records.codes.len() + self.records.times.len() + self.size_column.len() + numbers * varint::LONGEST;
        (LONGEST_HEADER + lz4_flex::block::get_maximum_output_size(payload)) as u64
    }

    /// The open regions, outermost first.
    pub fn open_regions(&self) -> &[OpenRegion] {
        &self.stack
    }

    pub fn last_tick(&self) -> Ticks {
        self.chunk.last_tick
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// How often the nesting had to be mended.
    pub fn repairs(&self) -> u64 {
        self.repairs
    }

    /// Leaves an event out on purpose, but counts it, so that the messages and collectives after it still pair.
    pub fn skip(&mut self, event: &Event) {
        if let Some(channel) = event.channel() {
            self.channels.skip(channel);
        } else if let Some(channel) = event.refused_channel() {
            self.channels.take_back(channel);
        }
    }

    /// [`Self::skip`] for the words of a [`crate::Record`].
    pub fn skip_words(&mut self, record: &[u64]) {
        self.skip(&Event::from_words(record[0] as u8, &record[1..]));
    }

    pub fn push(&mut self, tick: Ticks, event: Event) {
        self.push_words(tick, event.record().words());
    }

    /// [`Self::push`] for the words of a [`crate::Record`].
    #[inline(always)]
    pub fn push_words(&mut self, tick: Ticks, record: &[u64]) {
        let padded: [u64; MAX_RECORD_WORDS] = std::array::from_fn(|place| record.get(place).copied().unwrap_or(0));
        self.push_record(tick, padded);
    }

    /// Encodes the entries that `entries` start with, each a tick and a record, and returns how many words it took. It
    /// stops at one that is not for the encoder, and when the chunk is full.
    #[inline(never)]
    pub fn push_run(&mut self, entries: &[u64]) -> usize {
        let mut rest = entries;
        while let Some(&[tick, head]) = rest.first_chunk()
            && !self.is_full()
        {
            // Each frequent kind gets code of its own, in which the length and all tests of the kind are folded.
            macro_rules! push_known {
                ($($kind:ident)*) => {
                    match head {
                        $(heads::$kind => {
                            const LEN: usize = (heads::$kind >> 8) as usize;
                            let Some((&[_, ref record @ ..], later)) = rest.split_first_chunk::<{ 1 + LEN }>() else { break };
                            let mut record = *record;
                            record[0] = heads::$kind;
                            self.push_record(Ticks(tick), record);
                            later
                        })*
                        ..=PLAIN_HEAD => {
                            let Some((entry, later)) = rest.split_at_checked(1 + record_len(head)) else { break };
                            self.push_other(Ticks(tick), &entry[1..]);
                            later
                        }
                        _ => break,
                    }
                };
            }
            rest = push_known!(Enter Leave Send ReceivePost Receive RequestComplete);
        }
        entries.len() - rest.len()
    }

    #[inline(never)]
    fn push_other(&mut self, tick: Ticks, record: &[u64]) {
        self.push_words(tick, record);
    }

    /// `record` may have zeros behind it. Gives its number in the dictionary, unless it is left out.
    #[inline(always)]
    fn push_record<const N: usize>(&mut self, tick: Ticks, mut record: [u64; N]) -> Option<usize> {
        let (tick, head) = (tick.max(self.chunk.last_tick), record[0]);
        let first = record.get(1).copied().unwrap_or(0);
        let region = RegionId(first as u32);
        match head {
            heads::Enter if self.stack.len() == MAX_DEPTH => {
                self.enter_too_deep(tick, region);
                return None;
            }
            heads::Enter => self.stack.push(OpenRegion { region, entered: tick }),
            heads::Leave if self.excess_depth > 0 => {
                self.excess_depth -= 1;
                return None;
            }
            heads::Leave => {
                if self.stack.last().map(|open| open.region) != Some(region) && !self.mend_nesting(tick, region) {
                    return None;
                }
                self.stack.pop();
            }
            heads::Recording if self.paused == (first == 0) => return None,
            heads::Recording => self.paused = first == 0,
            heads::RefusedSend | heads::RefusedCollective => {
                self.chunk.has_refusals = true;
                self.skip_words(&record);
            }
            _ => {}
        }
        let size = swap_size(&mut record, 0);
        let (number, note) = self.dictionary.intern(record, |record| {
            let event = Event::from_words(record[0] as u8, &record[1..]);
            let channel = event.channel().map(|channel| self.channels.slot(channel));
            Note { channel, is_counted: event.is_counted(), last_size: 0 }
        });
        self.chunk.events += u32::from(note.is_counted);
        let change = size.map(|size| note.change_to(size));
        if matches!(head, heads::Send | heads::Receive | heads::CollectiveBegin)
            && let Some(slot) = note.channel
            && let Announcement::Preceded(count) = self.channels.record(slot, self.chunk.sequence)
        {
            self.push_rare(tick, Event::Preceded { count });
        }
        if let Some(change) = change {
            varint::put_unpredictable(&mut self.size_column, change);
        }
        self.append(tick, number);
        Some(number)
    }

    #[cold]
    #[inline(never)]
    fn push_rare(&mut self, tick: Ticks, event: Event) {
        self.push(tick, event);
    }

    #[cold]
    fn enter_too_deep(&mut self, tick: Ticks, region: RegionId) {
        self.excess_depth += 1;
        self.push_rare(tick, Event::UnrecordedCalls { region, calls: 1, reason: Omission::TooDeep });
    }

    /// Closes the regions inside `region`, and says whether it is open at all.
    #[cold]
    fn mend_nesting(&mut self, tick: Ticks, region: RegionId) -> bool {
        let Some(position) = self.stack.iter().rposition(|open| open.region == region) else {
            self.repairs += 1;
            self.push_rare(tick, Event::NestingRepaired { region });
            return false;
        };
        while let Some(&OpenRegion { region, .. }) = self.stack[position + 1..].last() {
            self.repairs += 1;
            self.push_rare(tick, Event::NestingRepaired { region });
            self.push_rare(tick, Event::Leave { region });
        }
        true
    }

    #[inline(always)]
    fn append(&mut self, tick: Ticks, number: usize) {
        if self.is_empty() {
            std::hint::cold_path();
            (self.chunk.first_tick, self.chunk.last_tick) = (tick, tick);
        }
        self.records.push(number, tick.0 - std::mem::replace(&mut self.chunk.last_tick, tick).0);
    }

    /// Appends the payload of the chunk so far, and starts the next.
    pub(super) fn drain_into(&mut self, payload: &mut Vec<u8>) -> ChunkExtent {
        varint::put(payload, self.paused_at_start.into());
        varint::put(payload, self.stack_at_start.len() as u64);
        for open in &self.stack_at_start {
            varint::put(payload, open.region.0.into());
            varint::put(payload, self.chunk.first_tick.0 - open.entered.0);
        }
        self.dictionary.drain_into(payload);
        varint::put_bytes(payload, &self.records.codes);
        varint::put_bytes(payload, &self.size_column);
        payload.extend_from_slice(&self.records.times);
        self.records.clear();
        self.size_column.clear();
        self.mappings.clear();
        self.stack_at_start.clone_from(&self.stack);
        self.paused_at_start = self.paused;
        let next = ChunkExtent {
            sequence: self.chunk.sequence.wrapping_add(1),
            events_before: self.chunk.events_before + u64::from(self.chunk.events),
            events: 0,
            has_refusals: false,
            ..self.chunk
        };
        std::mem::replace(&mut self.chunk, next)
    }
}
