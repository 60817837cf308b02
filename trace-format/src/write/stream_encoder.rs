//! Turns one thread's events into the payloads of its chunks. All numbers are varints.
//!
//! ```text
//! flags (1 = paused)   depth   depth x (region, first tick - entry tick)
//! dictionary           records
//! length               record column: 2 x dictionary number + 1 if its tick is the previous one's
//! (the rest)           time column: ticks since the previous record, for those that differ
//! ```

use super::channel_counts::{Announcement, ChannelCounts};
use super::cycle::{Cycle, PLAIN_HEAD};
use super::dictionary::{Dictionary, Padded};
use crate::event::{Event, MAX_RECORD_WORDS, OpenRegion, record_len};
use crate::header::HEADER_LEN;
use crate::ids::{RegionId, ThreadId, Ticks};
use crate::kinds::Omission;
use crate::varint;

/// Every chunk repeats the open regions, so their number has a limit. Deeper calls are counted, not recorded.
pub const MAX_DEPTH: usize = 1024;
/// A deep zoom decodes one chunk for each of a thousand rows, which at this size stays inside 100 ms.
const RECORDS_PER_CHUNK: u32 = 8192;
/// Bounds the encoder's memory where no record repeats.
const DISTINCT_RECORDS_PER_CHUNK: usize = 2048;
const LONGEST_VARINT: usize = 10;

/// What a record does to the encoder's state, worked out once per distinct record.
#[derive(Clone, Copy)]
enum Effect {
    Enter(RegionId),
    Leave(RegionId),
    UseChannel(u32),
    SetPaused(bool),
    Counted,
    Uncounted,
}

/// The header fields that come from the events.
pub(super) struct ChunkExtent {
    pub sequence: u32,
    pub first_tick: Ticks,
    pub last_tick: Ticks,
    pub events_before: u64,
    pub events: u32,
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
    dictionary: Dictionary<Effect>,
    channels: ChannelCounts,
    record_column: Vec<u8>,
    time_column: Vec<u8>,
    records: u32,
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
            record_column: Vec::new(),
            time_column: Vec::new(),
            records: 0,
            chunk: ChunkExtent { sequence: 0, first_tick: Ticks(0), last_tick: Ticks(0), events_before: 0, events: 0 },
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
            chunk: ChunkExtent { sequence, first_tick: last_tick, last_tick, events_before, events: 0 },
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
        self.records == 0
    }

    /// Whether the chunk is to be written. A few more events still fit.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.records >= RECORDS_PER_CHUNK || self.dictionary.len() >= DISTINCT_RECORDS_PER_CHUNK
    }

    /// At most how many bytes the events so far will take in the shard.
    pub fn unwritten_len(&self) -> u64 {
        let columns = self.record_column.len() + self.time_column.len();
        let payload = columns + (self.dictionary.word_count() + 2 * self.stack_at_start.len() + 4) * LONGEST_VARINT;
        (HEADER_LEN + lz4_flex::block::get_maximum_output_size(payload)) as u64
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
        }
    }

    /// [`Self::skip`] for the words of a [`crate::Record`].
    pub fn skip_words(&mut self, record: &[u64]) {
        self.skip(&Event::from_words(record[0] as u8, &record[1..]));
    }

    pub fn push(&mut self, tick: Ticks, event: Event) {
        self.push_words(tick, event.record().words());
    }

    #[inline(always)]
    fn intern(&mut self, record: &Padded) -> (usize, Effect) {
        self.dictionary.intern(record, |record| {
            let event = Event::from_words(record[0] as u8, &record[1..]);
            match (event, event.channel()) {
                (_, Some(channel)) => Effect::UseChannel(self.channels.slot(channel)),
                (Event::Enter { region, .. }, _) => Effect::Enter(region),
                (Event::Leave { region }, _) => Effect::Leave(region),
                (Event::Recording { on }, _) => Effect::SetPaused(!on),
                _ if event.is_counted() => Effect::Counted,
                _ => Effect::Uncounted,
            }
        })
    }

    /// [`Self::push`] for the words of a [`crate::Record`].
    #[inline(always)]
    pub fn push_words(&mut self, tick: Ticks, record: &[u64]) {
        self.push_padded(tick, &std::array::from_fn(|place| record.get(place).copied().unwrap_or(0)));
    }

    /// Encodes the entries that `entries` start with, each a tick and a record, and returns how many words it took. It
    /// stops at one that is not for the encoder, when the chunk is full, and a little before the end.
    #[inline(never)]
    pub fn push_run(&mut self, entries: &[u64]) -> usize {
        // From the right place on, it has ones for a record's words.
        const MASKS: [u64; 2 * MAX_RECORD_WORDS] = {
            let mut masks = [0; 2 * MAX_RECORD_WORDS];
            let mut place = 0;
            while place < MAX_RECORD_WORDS {
                (masks[place], place) = (u64::MAX, place + 1);
            }
            masks
        };
        let mut rest = entries;
        while let Some([tick, words @ ..]) = rest.first_chunk::<{ 1 + MAX_RECORD_WORDS }>()
            && words[0] <= PLAIN_HEAD
            && !self.is_full()
        {
            let len = record_len(words[0]).min(MAX_RECORD_WORDS);
            let mask = &MASKS[MAX_RECORD_WORDS - len..];
            self.push_padded(Ticks(*tick), &std::array::from_fn(|place| words[place] & mask[place]));
            rest = &rest[1 + len..];
        }
        entries.len() - rest.len()
    }

    #[inline(always)]
    fn push_padded(&mut self, tick: Ticks, record: &Padded) {
        let tick = tick.max(self.chunk.last_tick);
        let (number, effect) = self.intern(record);
        match effect {
            Effect::Enter(region) if self.stack.len() == MAX_DEPTH => return self.enter_too_deep(tick, region),
            Effect::Enter(region) => self.stack.push(OpenRegion { region, entered: tick }),
            Effect::Leave(_) if self.excess_depth > 0 => return self.excess_depth -= 1,
            Effect::Leave(region) => {
                if self.stack.last().map(|open| open.region) != Some(region) && !self.mend_nesting(tick, region) {
                    return;
                }
                self.stack.pop();
            }
            Effect::UseChannel(slot) => {
                if let Announcement::Preceded(count) = self.channels.record(slot, self.chunk.sequence) {
                    self.push_rare(tick, Event::Preceded { count });
                }
            }
            Effect::SetPaused(paused) if paused == self.paused => return,
            Effect::SetPaused(paused) => self.paused = paused,
            Effect::Counted => {}
            Effect::Uncounted => return self.append(tick, number),
        }
        self.chunk.events += 1;
        self.append(tick, number);
    }

    /// Encodes the rounds of a loop that `entries` start with, as far as the chunk has room, and returns how many words
    /// it took, which is 0 if it sees no loop. Each entry is a tick and a record. The bytes are the same as if each had
    /// been pushed, and it is several times faster.
    pub fn push_loop(&mut self, entries: &[u64]) -> usize {
        let Some(cycle) = Cycle::find(entries) else { return 0 };
        let (records, round) = (cycle.starts.len(), |number: usize| &entries[number * cycle.len()..][..cycle.len()]);
        // The first round may need announcements, so the second is the model for the others.
        let taken = self.push_round(&cycle, round(0));
        let (before, column_start, tick) = (self.tally(), self.record_column.len(), self.chunk.last_tick.0);
        let events_before = self.chunk.events;
        let taken = taken + self.push_round(&cycle, round(1));
        let is_in_order = std::iter::once(tick).chain(cycle.entries(round(1)).map(|(tick, _)| tick)).is_sorted();
        if self.is_full() || !is_in_order || self.tally() != (before.0 + records as u32, before.1, before.2, false) {
            return taken;
        }
        let most_rounds = (2 + (RECORDS_PER_CHUNK - self.records) as usize / records).min(entries.len() / cycle.len());
        let rounds = (2..most_rounds).find(|&number| !cycle.is_same(round(0), round(number))).unwrap_or(most_rounds);
        if rounds < 4 {
            return taken;
        }

        let model = column_start..self.record_column.len();
        let copies = self.push_ticks(&cycle, tick, round(1), &entries[2 * cycle.len()..(rounds - 1) * cycle.len()]);
        (0..copies).for_each(|_| self.record_column.extend_from_within(model.clone()));
        self.records += (copies * records) as u32;
        self.chunk.events += copies as u32 * (self.chunk.events - events_before);
        let channels = cycle
            .entries(round(1))
            .filter_map(|(_, record)| Event::from_words(record[0] as u8, &record[1..]).channel());
        channels.for_each(|channel| self.channels.repeat(channel, copies as u64));
        // This puts the right entry ticks on the stack again.
        self.push_round(&cycle, round(2 + copies));
        (3 + copies) * cycle.len()
    }

    /// Shows whether the encoder added, dropped or mended anything, or may be about to at the limit of depth.
    fn tally(&self) -> (u32, usize, u64, bool) {
        (self.records, self.stack.len(), self.repairs, self.stack.len() + Cycle::MOST_ENTRIES / 2 > MAX_DEPTH)
    }

    /// Returns how many words it took before the chunk was full.
    #[inline(never)]
    fn push_round(&mut self, cycle: &Cycle, round: &[u64]) -> usize {
        for (&start, (tick, record)) in cycle.starts.iter().zip(cycle.entries(round)) {
            if self.is_full() {
                return start;
            }
            self.push_words(Ticks(tick), record);
        }
        round.len()
    }

    /// Appends the times of `rounds` while their ticks advance exactly where those of `model` do, which followed
    /// `before_model`. Returns how many rounds that was.
    #[inline(never)]
    fn push_ticks(&mut self, cycle: &Cycle, before_model: u64, model: &[u64], rounds: &[u64]) -> usize {
        let mut previous = before_model;
        let advances = |&start: &usize| (start, std::mem::replace(&mut previous, model[start]) != model[start]);
        let steps: Vec<(usize, bool)> = cycle.starts.iter().map(advances).collect();
        // Locals stay in registers.
        let (mut column, mut last_tick) = (std::mem::take(&mut self.time_column), self.chunk.last_tick.0);
        let is_alike = |round: &&[u64]| {
            let (len, mut previous) = (column.len(), last_tick);
            for &(start, advances) in &steps {
                let tick = round[start];
                if advances && tick > previous {
                    varint::put(&mut column, tick - previous);
                    previous = tick;
                } else if advances || tick != previous {
                    column.truncate(len);
                    return false;
                }
            }
            last_tick = previous;
            true
        };
        let copies = rounds.chunks_exact(cycle.len()).take_while(is_alike).count();
        (self.time_column, self.chunk.last_tick) = (column, Ticks(last_tick));
        copies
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
        if self.records == 0 {
            (self.chunk.first_tick, self.chunk.last_tick) = (tick, tick);
        }
        self.records += 1;
        let elapsed = tick.0 - self.chunk.last_tick.0;
        varint::put(&mut self.record_column, number as u64 * 2 + u64::from(elapsed == 0));
        if elapsed != 0 {
            varint::put(&mut self.time_column, elapsed);
            self.chunk.last_tick = tick;
        }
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
        varint::put_bytes(payload, &self.record_column);
        payload.append(&mut self.time_column);
        self.record_column.clear();
        self.records = 0;
        self.stack_at_start.clone_from(&self.stack);
        self.paused_at_start = self.paused;
        let next = ChunkExtent {
            sequence: self.chunk.sequence.wrapping_add(1),
            events_before: self.chunk.events_before + u64::from(self.chunk.events),
            events: 0,
            ..self.chunk
        };
        std::mem::replace(&mut self.chunk, next)
    }
}
