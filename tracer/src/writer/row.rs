//! The writer's side of one thread: it encodes the ring's entries and carries out the instructions among them.
//! Between them it puts the asides: samples and readings, which reach it by other ways.

use std::collections::VecDeque;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use rankline_trace_format::*;

use super::shard::Shard;
use super::stacks::Stacks;
use super::usage::{self, Usage};
use crate::core::messages::NewRow;
use crate::core::notices::SingleNotice;
use crate::core::ring::{Consumer, first_entry};
use crate::core::sample_queue::SampleQueue;
use crate::core::shared::{POLL_FUNCTIONS, Shared, SharedTeam, Tally, instruction};
use crate::core::{clock, counters, elapsed, recording};

/// A thread that has not polled for this long has stopped, and is not merely waiting for a core.
const POLLS_HAVE_STOPPED: Duration = Duration::from_millis(200);

const WORDS_THAT_REPAY_A_SEARCH: usize = 512;
const MOST_STEPS_BETWEEN_SEARCHES: u32 = 8192;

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
    /// By tick.
    asides: VecDeque<Aside>,
    seen: Seen,
    stream: Stream,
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

struct Stream {
    encoder: StreamEncoder,
    /// How many entries are encoded one by one before the next search for a loop, and before the last.
    single_steps: u32,
    patience: u32,
    shared: &'static Shared,
    /// The region and the start of the run of polls that is open.
    polls: Option<(RegionId, Ticks)>,
    reported_polls: [u64; POLL_FUNCTIONS],
    closing_barrier: Option<ClosingBarrier>,
    place_in_team_ends: usize,
    /// Each with the total that has been reported.
    throttled: Vec<(&'static Tally, u64)>,
}

struct ClosingBarrier {
    since: Ticks,
    /// The barrier and the parallel region, where they are recorded.
    regions: [Option<RegionId>; 2],
    team: &'static SharedTeam,
    is_recorded: bool,
}

impl Row {
    pub fn new(NewRow { id, kind, consumer, shared, samples }: NewRow) -> Self {
        let stream = Stream {
            encoder: StreamEncoder::new(id),
            shared,
            single_steps: 0,
            patience: 1,
            polls: None,
            reported_polls: Default::default(),
            closing_barrier: None,
            place_in_team_ends: 0,
            throttled: Vec::new(),
        };
        let (usage, asides, seen) = Default::default();
        Self { consumer, kind, defined_as: None, samples, sampled_ns: 0, usage, asides, seen, stream }
    }

    pub fn thread(&self) -> ThreadId {
        self.stream.encoder.thread()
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

    pub fn sampled_ns(&self) -> u64 {
        self.sampled_ns
    }

    fn has_row(&self) -> bool {
        self.published() > 0 || self.sampled_ns > 0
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
        self.stream.throttled.push((tally, 0));
    }

    pub fn look(&mut self, is_ending: bool, definitions: &mut Vec<Definition>) {
        let polls = &self.stream.shared.polls.0;
        self.seen = Seen {
            at: clock::now(),
            is_ending,
            poll_totals: polls.tallies.each_ref().map(Tally::total),
            last_poll: Ticks(polls.last_return.load(Acquire)),
            last_poll_entry: Ticks(polls.last_entry.load(Relaxed)),

            published: self.consumer.published(),
        };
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
        self.consumer.consume(end, |entries| self.stream.encode(shard, entries))
    }

    /// Whether nothing older than `tick` is still to come, now that all that was seen is encoded.
    fn is_settled(&self, tick: Ticks) -> bool {
        let Self { seen, stream, .. } = self;
        let is_inside_poll = seen.last_poll_entry > seen.last_poll.max(stream.encoder.last_tick());
        self.asides.len() > MOST_WAITING_ASIDES
            || (seen.is_ending || tick.0 + clock::ticks_in(ASIDES_WAIT) <= seen.at.0)
                && (stream.polls.is_none() || tick <= seen.last_poll)
                && (!is_inside_poll || tick < seen.last_poll_entry)
    }

    fn encode_asides_until(&mut self, shard: &mut Shard, until: Ticks) -> io::Result<()> {
        let stream = &mut self.stream;
        while let Some(Aside { tick, event, .. }) = self.asides.pop_front_if(|aside| aside.tick <= until) {
            if let Some(end) = stream.team_end().filter(|&end| end < tick) {
                stream.release(shard, end)?;
            }
            if stream.encoder.is_paused() {
                if !matches!(event, Event::Sample { .. }) {
                    continue;
                }
                // A thread that computes has not noticed yet.
                let resumed = recording::last_pause_or_resumption().min(tick);
                shard.record(&mut stream.encoder, resumed, &Event::Recording { on: true })?;
            }
            shard.record(&mut stream.encoder, tick, &event)?;
        }
        Ok(())
    }

    fn finish_polls(&mut self, shard: &mut Shard, is_last: bool) -> io::Result<()> {
        let Some((_, began)) = self.stream.polls.filter(|&(_, began)| began <= self.seen.last_poll) else {
            return Ok(());
        };
        self.encode_asides_until(shard, self.seen.last_poll)?;
        let Self { stream, seen, .. } = self;
        for (function, &total) in seen.poll_totals.iter().enumerate() {
            stream.report_polls(shard, seen.last_poll, function, total)?;
        }
        // A process that is ended while it polls should show that call as unfinished.
        let patience = if is_last { POLLS_HAVE_STOPPED / 10 } else { POLLS_HAVE_STOPPED };
        if seen.at.0.saturating_sub(seen.last_poll.0) > clock::ticks_in(patience) {
            let polls = &stream.shared.polls.0;
            polls.ended_run.store(began.0, Relaxed);
            for (counter, bits) in counters::ids().zip(polls.counter_totals().into_iter().flatten()) {
                shard.record(&mut stream.encoder, seen.last_poll, &Event::CounterValue { counter, bits })?;
            }
            stream.end_polls(shard, seen.last_poll)?;
        }
        Ok(())
    }

    /// Finishes what the thread has left pending, and writes the chunk.
    pub fn flush(&mut self, shard: &mut Shard, is_last: bool) -> io::Result<()> {
        self.finish_polls(shard, is_last)?;
        self.encode(shard, 0)?;
        if is_last {
            self.encode_asides_until(shard, Ticks(u64::MAX))?;
        }
        let stream = &mut self.stream;
        for (tally, reported) in &mut stream.throttled {
            let calls = tally.total() - *reported;
            if calls > 0 {
                *reported += calls;
                // Any later tick could be ahead of what the thread publishes next.
                let tick = stream.encoder.last_tick();
                let event = Event::UnrecordedCalls { region: tally.region(), calls, reason: Omission::Throttled };
                shard.record(&mut stream.encoder, tick, &event)?;
            }
        }
        self.write_events(shard)
    }

    /// Ends the barrier of a worker that has not been seen since its team ended.
    pub fn release_if_due(&mut self, shard: &mut Shard) -> io::Result<()> {
        // Before its team's end the worker may have published tasks that have not been encoded yet.
        match self.stream.team_end() {
            Some(tick) if self.consumer.published() == self.consumer.position() => {
                self.encode_asides_until(shard, tick)?;
                self.stream.release(shard, tick)
            }
            _ => Ok(()),
        }
    }

    pub fn write_events(&mut self, shard: &mut Shard) -> io::Result<()> {
        shard.write_events(&mut self.stream.encoder)
    }
}

impl Stream {
    /// Takes one entry or more from the front of `entries`.
    #[inline(always)]
    fn encode(&mut self, shard: &mut Shard, entries: &[u64]) -> io::Result<usize> {
        if self.single_steps == 0 {
            let taken = shard.record_loop(&mut self.encoder, entries)?;
            let is_repaid = taken >= WORDS_THAT_REPAY_A_SEARCH;
            self.patience = if is_repaid { 1 } else { (self.patience * 2).min(MOST_STEPS_BETWEEN_SEARCHES) };
            self.single_steps = self.patience;
            if taken > 0 {
                return Ok(taken);
            }
        }
        self.single_steps -= 1;
        let (tick, record) = first_entry(entries);
        match record[0] >> instruction::SHIFT {
            0 => shard.record_words(&mut self.encoder, tick, record)?,
            instruction => self.carry_out(shard, tick, instruction, record)?,
        }
        Ok(1 + record.len())
    }

    #[inline(never)]
    fn carry_out(&mut self, shard: &mut Shard, tick: Ticks, instruction: u64, record: &[u64]) -> io::Result<()> {
        match (instruction, &record[1..]) {
            (instruction::SKIP, _) => self.encoder.skip_words(record),
            (instruction::BEGIN_POLLS, &[region, site]) => {
                self.polls = Some((RegionId(region as u32), tick));
                let head = record[0] & ((1 << instruction::SHIFT) - 1);
                shard.record_words(&mut self.encoder, tick, &[head, region, site])?;
            }
            (instruction::COUNT_POLLS, &[function, total]) => {
                self.report_polls(shard, tick, function as usize, total)?
            }
            (instruction::END_POLLS, _) => self.end_polls(shard, tick)?,
            (instruction::AWAIT_RELEASE, &[barrier, parallel, team, is_recorded]) => {
                let regions =
                    [barrier, parallel].map(|region| region.checked_sub(1).map(|region| RegionId(region as u32)));
                // SAFETY: the worker passes the address of a team, and teams are never freed.
                let team = unsafe { &*(team as *const SharedTeam) };
                self.closing_barrier =
                    Some(ClosingBarrier { since: tick, regions, team, is_recorded: is_recorded != 0 });
            }
            (instruction::RELEASE, _) => {
                let tick = self.team_end().map_or(tick, |end| end.min(tick));
                self.release(shard, tick)?;
            }
            _ => unreachable!("instruction {instruction}"),
        }
        Ok(())
    }

    fn report_polls(&mut self, shard: &mut Shard, tick: Ticks, function: usize, total: u64) -> io::Result<()> {
        let calls = total.saturating_sub(self.reported_polls[function]);
        if calls == 0 {
            return Ok(());
        }
        self.reported_polls[function] = total;
        let region = self.shared.polls.0.tallies[function].region();
        shard.record(&mut self.encoder, tick, &Event::UnrecordedCalls { region, calls, reason: Omission::Polls })
    }

    fn end_polls(&mut self, shard: &mut Shard, tick: Ticks) -> io::Result<()> {
        let Some((region, _)) = self.polls.take() else { return Ok(()) };
        shard.record(&mut self.encoder, tick, &Event::Leave { region })
    }

    fn team_end(&mut self) -> Option<Ticks> {
        let ClosingBarrier { since, team, .. } = self.closing_barrier.as_ref()?;
        team.ends.first_from(*since, &mut self.place_in_team_ends)
    }

    fn release(&mut self, shard: &mut Shard, tick: Ticks) -> io::Result<()> {
        let Some(ClosingBarrier { regions, team, is_recorded, .. }) = self.closing_barrier.take() else {
            return Ok(());
        };
        let leaves = regions.into_iter().flatten().map(|region| Event::Leave { region });
        let end = is_recorded.then_some(Event::TeamEnd { master: team.master, level: team.level });
        leaves.chain(end).try_for_each(|event| shard.record(&mut self.encoder, tick, &event))
    }
}
