//! The writer's side of one thread: it encodes the ring's entries and saves them chunk by chunk. Between them it puts
//! the asides: samples and readings, which reach it by other ways.
#![allow(unsafe_code)]

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use rankline_trace_format::*;

use super::affinity::Affinity;
use super::ledger::Versions;
use super::shard::{self, Shard};
use super::stacks::Stacks;
use super::stream::{Pending, Stream};
use super::usage::{self, Usage};
use crate::core::lasting::{self, Kind, Piece};
use crate::core::messages::NewRow;
use crate::core::notices::SingleNotice;
use crate::core::ring::Consumer;
use crate::core::ring_memory::CAPACITY;
use crate::core::sample_queue::SampleQueue;
use crate::core::shared::{POLL_FUNCTIONS, RowMemory, Tally};
use crate::core::{clock, counters, elapsed, recording};

/// A thread that has not polled for this long has stopped, and is not merely waiting for a core.
const POLLS_HAVE_STOPPED: Duration = Duration::from_millis(200);

/// The ring keeps its entries for the keeper until they are in a chunk, which is written early when they take this much.
const MOST_HELD_WORDS: u64 = CAPACITY as u64 / 4;

/// A thread may have read the clock and lost its core before it published the event, which must still come first.
const ASIDES_WAIT: Duration = Duration::from_millis(50);
/// Bounds what a thread that hangs inside a poll holds back.
const MOST_WAITING_ASIDES: usize = 4096;
/// In a chunk, at most.
const BYTES_PER_ASIDE: u64 = 48;

#[derive(Clone, Copy)]
struct Aside {
    tick: Ticks,
    /// The ring's entries before here are older, so only those behind need a look.
    position: u64,
    event: Event,
}

pub struct Row {
    consumer: Consumer,
    kind: ThreadKind,
    /// A thread has no row until it has something to show.
    defined_as: Option<ThreadKind>,
    samples: Option<&'static SampleQueue>,
    sampled_ns: u64,
    usage: Usage,
    affinity: Affinity,
    /// By tick.
    asides: VecDeque<Aside>,
    seen: Seen,
    stream: Stream,
    /// Each with the total that has been reported.
    throttled: Vec<(&'static Tally, u64)>,
    checkpoints: Option<&'static Checkpoints>,
}

/// The thread's shared state at one moment. It is read before the ring, so it is never ahead of the entries.
#[derive(Default)]
struct Seen {
    at: Ticks,
    published: u64,
    poll_totals: [u64; POLL_FUNCTIONS],
    last_poll: Ticks,
    last_poll_entry: Ticks,
    is_ending: bool,
}

/// Where a row stood when its last chunk was written.
pub struct Checkpoint {
    pub thread: ThreadId,
    ring_position: u64,
    position: StreamPosition,
    pending: Pending,
    depth: usize,
    open_regions: [OpenRegion; MAX_DEPTH],
}

pub type Checkpoints = Versions<Checkpoint>;

// SAFETY: numbers, and options that are written before they are read.
unsafe impl Piece for Checkpoints {
    const KIND: Kind = Kind::Checkpoints;
}

impl Row {
    pub fn new(NewRow { id, kind, consumer, shared, samples }: NewRow) -> Self {
        let stream = Stream::new(StreamEncoder::new(id), shared, Pending::default());
        let (usage, asides, seen, throttled, checkpoints) = Default::default();
        Self {
            consumer,
            kind,
            defined_as: None,
            samples,
            sampled_ns: 0,
            usage,
            affinity: Affinity::default(),
            asides,
            seen,
            stream,
            throttled,
            checkpoints,
        }
    }

    /// # Safety
    /// The row's process must be dead, and `checkpoint` its last.
    pub unsafe fn resume(memory: &'static RowMemory, checkpoint: Option<&Checkpoint>) -> Self {
        let (id, shared) = (memory.id, &memory.shared);
        // SAFETY: the caller's promise.
        let (_, consumer) = unsafe { memory.ring() };
        let mut row = Self::new(NewRow { id, kind: memory.kind, consumer, shared, samples: None });
        if let Some(&Checkpoint { ring_position, position, pending, depth, ref open_regions, .. }) = checkpoint {
            // SAFETY: a row releases only up to its checkpoint.
            unsafe { row.consumer.resume(ring_position) };
            row.stream = Stream::new(StreamEncoder::resume(id, position, &open_regions[..depth]), shared, pending);
        }
        row
    }

    pub fn position(&self) -> StreamPosition {
        self.stream.encoder.position()
    }

    /// As far as it has been encoded.
    pub fn innermost(&self) -> Option<OpenRegion> {
        self.stream.encoder.open_regions().last().copied()
    }

    pub fn is_polling(&self) -> bool {
        self.stream.pending.polls.is_some()
    }

    pub fn thread(&self) -> ThreadId {
        self.stream.encoder.thread()
    }

    pub fn kind(&self) -> ThreadKind {
        self.kind
    }

    pub fn last_tick(&self) -> Ticks {
        self.stream.encoder.last_tick()
    }

    pub fn unwritten_len(&self) -> u64 {
        self.stream.encoder.unwritten_len() + self.asides.len() as u64 * BYTES_PER_ASIDE
    }

    pub fn published(&self) -> u64 {
        self.consumer.published()
    }

    pub fn has_more_than_incidental(&self) -> bool {
        self.published() > self.stream.shared.incidental_words.load(Relaxed)
    }

    pub fn sampled_ns(&self) -> u64 {
        self.sampled_ns
    }

    fn has_row(&self) -> bool {
        self.published() > 0 || self.sampled_ns > 0
    }

    /// The kernel's number for the thread, if it has made a recorded call.
    pub fn caller(&self) -> Option<libc::pid_t> {
        (self.published() > 0).then(|| self.stream.shared.thread_id.load(Relaxed))
    }

    /// Whether it is in the trace, as the row of the thread with this number of the kernel's.
    pub fn is_of(&self, thread_id: libc::pid_t) -> bool {
        self.has_row() && self.stream.shared.thread_id.load(Relaxed) == thread_id
    }

    pub fn is_alive(&self) -> bool {
        self.has_row() && self.stream.shared.thread_id.load(Relaxed) != 0
    }

    fn add(&mut self, aside: Aside) {
        self.asides.insert(self.asides.partition_point(|earlier| earlier.tick <= aside.tick), aside);
    }

    pub fn collect_samples(&mut self, stacks: &mut Stacks, definitions: &mut Vec<Definition>) {
        static LOST: SingleNotice = SingleNotice::new("some samples were dropped while the file system took no data");
        let Some(queue) = self.samples else { return };
        let mut frames = Vec::new();
        while let Some(sample) = queue.pop(&mut frames)
            && let Some(stack) = stacks.number(&frames, definitions)
        {
            self.sampled_ns += sample.nanos;
            let event = Event::Sample { stack, nanos: sample.nanos };
            self.add(Aside { tick: sample.tick, position: sample.position, event });
        }
        if queue.take_lost() > 0 {
            LOST.give();
        }
    }

    pub fn collect_usage(&mut self, ids: &usage::Ids, with_memory: bool, wants_all: bool) {
        if self.is_alive() {
            let events = self.usage.read(self.stream.shared.thread_id.load(Relaxed), ids, with_memory, wants_all);
            let (position, tick) = (self.consumer.published(), clock::now());
            events.into_iter().for_each(|event| self.add(Aside { tick, position, event }));
        }
    }

    /// A thread that is only sampled does not count, as it may be a helper that MPI has left unbound.
    pub fn read_affinity(&mut self, starts_anew: bool) {
        if starts_anew {
            self.affinity = Affinity::default();
        }
        let thread_id = self.stream.shared.thread_id.load(Relaxed);
        if thread_id != 0 && (self.published() > 0 || self.thread() == ThreadId::MAIN) {
            self.affinity.read(thread_id, clock::monotonic());
        }
    }

    pub fn affinity(&self) -> &Affinity {
        &self.affinity
    }

    /// For a thread that will take no more readings of its own.
    pub fn collect_last_stretch(&mut self) {
        let shared = self.stream.shared;
        if self.is_alive()
            && let Some(event) = elapsed::last_stretch(shared.thread_id.load(Relaxed), &shared.last_reading)
        {
            self.add(Aside { tick: clock::now(), position: self.consumer.published(), event });
        }
    }

    pub fn watch(&mut self, tally: &'static Tally) {
        self.throttled.push((tally, 0));
    }

    pub fn look(&mut self, is_ending: bool) {
        let polls = &self.stream.shared.polls.0;
        self.seen = Seen {
            at: clock::now(),
            is_ending,
            poll_totals: polls.tallies.each_ref().map(Tally::total),
            last_poll: Ticks(polls.last_return.load(Acquire)),
            last_poll_entry: Ticks(polls.last_entry.load(Relaxed)),
            published: self.consumer.published(),
        };
    }

    /// Defines the thread once it has a row, and again when its kind changes.
    pub fn define(&mut self, definitions: &mut Vec<Definition>) {
        let id = self.thread();
        let kind = if self.published() > 0 || id == ThreadId::MAIN { self.kind } else { ThreadKind::Sampled };
        if self.has_row() && self.defined_as.replace(kind) != Some(kind) {
            definitions.push(ThreadDefinition { id, kind, name: String::new() }.into());
        }
    }

    /// Encodes about `words` of what was seen, and says whether that was all.
    pub fn encode(&mut self, shard: &mut Shard, words: u64) -> io::Result<bool> {
        let end = self.seen.published.min(self.consumer.position() + words);
        while let Some(&Aside { tick, position, .. }) = self.asides.front().filter(|aside| aside.position <= end) {
            self.encode_entries(shard, position)?;
            while self.consumer.next_tick(self.seen.published).is_some_and(|next| next <= tick) {
                self.encode_entries(shard, self.consumer.position() + 1)?;
            }
            if self.consumer.position() == self.seen.published && !self.is_settled(tick) {
                break;
            }
            self.encode_asides_until(shard, tick)?;
        }
        self.encode_entries(shard, end)?;
        Ok(self.consumer.position() == self.seen.published)
    }

    #[inline(never)]
    fn encode_entries(&mut self, shard: &mut Shard, end: u64) -> io::Result<()> {
        while self.consumer.position() < end {
            self.consumer.consume(end, |entries| (!self.stream.encoder.is_full()).then(|| self.stream.encode(entries)));
            self.stream.texts.drain(..).try_for_each(|text| shard.define(text))?;
            self.save_if_due(shard)?;
        }
        Ok(())
    }

    fn is_inside_poll(&self) -> bool {
        self.seen.last_poll_entry > self.seen.last_poll.max(self.last_tick())
    }

    /// For a thread that exits or crashes. Between two polls, that is its own code's doing.
    pub fn leave_loop_of_polls(&mut self, shard: &mut Shard) -> io::Result<()> {
        if self.is_inside_poll() { Ok(()) } else { self.finish_polls(shard, Duration::ZERO) }
    }

    /// Whether nothing older than `tick` is still to come, now that all that was seen is encoded.
    fn is_settled(&self, tick: Ticks) -> bool {
        let Self { seen, stream, .. } = self;
        self.asides.len() > MOST_WAITING_ASIDES
            || (seen.is_ending || tick.0 + clock::ticks_in(ASIDES_WAIT) <= seen.at.0)
                && (stream.pending.polls.is_none() || tick <= seen.last_poll)
                && (!self.is_inside_poll() || tick < seen.last_poll_entry)
    }

    fn encode_asides_until(&mut self, shard: &mut Shard, until: Ticks) -> io::Result<()> {
        while let Some(Aside { tick, event, .. }) = self.asides.pop_front_if(|aside| aside.tick <= until) {
            let stream = &mut self.stream;
            stream.release_file_calls();
            if let Some(end) = stream.team_end().filter(|&end| end < tick) {
                stream.release(end);
            }
            if stream.encoder.is_paused() {
                if !matches!(event, Event::Sample { .. }) {
                    continue;
                }
                // A thread that computes has not noticed yet.
                let resumed = recording::last_pause_or_resumption().min(tick);
                stream.encoder.push(resumed, Event::Recording { on: true });
            }
            stream.encoder.push(tick, event);
            self.save_if_due(shard)?;
        }
        Ok(())
    }

    /// Reports the polls so far, and ends their run if the last was longer ago than `patience`.
    fn finish_polls(&mut self, shard: &mut Shard, patience: Duration) -> io::Result<()> {
        let Some((_, began)) = self.stream.pending.polls.filter(|&(_, began)| began <= self.seen.last_poll) else {
            return Ok(());
        };
        self.encode_asides_until(shard, self.seen.last_poll)?;
        let Self { stream, seen, .. } = self;
        for (function, &total) in seen.poll_totals.iter().enumerate() {
            stream.report_polls(seen.last_poll, function, total);
        }
        let polls = &stream.shared.polls.0;
        let has_polled_since = polls.last_return.load(Relaxed) != seen.last_poll.0;
        if seen.at.0.saturating_sub(seen.last_poll.0) > clock::ticks_in(patience) && !has_polled_since {
            polls.ended_run.store(began.0, Relaxed);
            for (counter, bits) in counters::ids().zip(polls.counter_totals().into_iter().flatten()) {
                stream.encoder.push(seen.last_poll, Event::CounterValue { counter, bits });
            }
            stream.end_polls(seen.last_poll);
        }
        Ok(())
    }

    /// Finishes what the thread has left pending, and writes the chunk.
    pub fn flush(&mut self, shard: &mut Shard, is_last: bool) -> io::Result<()> {
        // A process that is ended while it polls should show that call as unfinished.
        self.finish_polls(shard, if is_last { POLLS_HAVE_STOPPED / 10 } else { POLLS_HAVE_STOPPED })?;
        self.encode(shard, 0)?;
        self.stream.release_file_calls();
        if is_last {
            // The entries that would say where these were taken are not written.
            self.asides.retain(|aside| aside.position <= self.seen.published);
            self.encode_asides_until(shard, Ticks(u64::MAX))?;
        }
        for position in 0..self.throttled.len() {
            let (tally, reported) = &mut self.throttled[position];
            let calls = tally.total() - *reported;
            if calls > 0 {
                *reported += calls;
                let event = Event::UnrecordedCalls { region: tally.region(), calls, reason: Omission::Throttled };
                // Any later tick could be ahead of what the thread publishes next.
                self.stream.encoder.push(self.last_tick(), event);
                self.save_if_due(shard)?;
            }
        }
        self.save(shard)
    }

    /// Ends the barrier of a worker that has not been seen since its team ended.
    pub fn release_if_due(&mut self, shard: &mut Shard) -> io::Result<()> {
        // Before its team's end the worker may have published tasks that have not been encoded yet, or been sampled.
        match self.stream.team_end() {
            Some(tick) if tick <= self.seen.at && self.consumer.published() == self.consumer.position() => {
                self.encode_asides_until(shard, tick)?;
                self.stream.release(tick);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn save_if_due(&mut self, shard: &mut Shard) -> io::Result<()> {
        if self.stream.encoder.is_full() || self.consumer.held() >= MOST_HELD_WORDS { self.save(shard) } else { Ok(()) }
    }

    /// Writes the chunk, tells the keeper, and only then lets the thread have the room back.
    #[inline(never)]
    pub fn save(&mut self, shard: &mut Shard) -> io::Result<()> {
        self.stream.release_file_calls();
        if self.stream.encoder.is_empty() && self.consumer.held() == 0 {
            return Ok(());
        }
        // The ring's room is given back for its texts too.
        shard.write_definitions()?;
        shard.write_events(&mut self.stream.encoder)?;
        if let Some(ledger) = shard.output().ledger() {
            let checkpoints = match self.checkpoints {
                Some(checkpoints) => checkpoints,
                None => *self.checkpoints.insert(lasting::allocate()?),
            };
            let Stream { encoder, pending, .. } = &self.stream;
            checkpoints.change(ledger, |checkpoint| {
                (checkpoint.thread, checkpoint.ring_position) = (encoder.thread(), self.consumer.position());
                (checkpoint.position, checkpoint.pending) = (encoder.position(), *pending);
                checkpoint.depth = encoder.open_regions().len();
                checkpoint.open_regions[..checkpoint.depth].copy_from_slice(encoder.open_regions());
            });
            shard::commit(shard, None);
        }
        self.consumer.release();
        Ok(())
    }
}
