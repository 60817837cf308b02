//! The writer's side of one thread: it encodes the ring's entries and carries out the instructions among them.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

use rankline_trace_format::*;

use super::shard::Shard;
use crate::clock;
use crate::openmp::Team;
use crate::ring::{Consumer, first_entry};
use crate::stream::{POLL_FUNCTIONS, Shared, Tally, instruction};

/// A thread that has not polled for this long has stopped, and is not merely waiting for a core.
const POLLS_HAVE_STOPPED: Duration = Duration::from_millis(200);

const WORDS_THAT_REPAY_A_SEARCH: usize = 512;
const MOST_STEPS_BETWEEN_SEARCHES: u32 = 8192;

pub struct Source {
    consumer: Consumer,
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
    team: &'static Team,
    is_recorded: bool,
}

impl Source {
    pub fn new(thread: ThreadId, consumer: Consumer, shared: &'static Shared) -> Self {
        let stream = Stream {
            encoder: StreamEncoder::new(thread),
            shared,
            single_steps: 0,
            patience: 1,
            polls: None,
            reported_polls: Default::default(),
            closing_barrier: None,
            place_in_team_ends: 0,
            throttled: Vec::new(),
        };
        Self { consumer, seen: Seen::default(), stream }
    }

    pub fn thread(&self) -> ThreadId {
        self.stream.encoder.thread()
    }

    pub fn last_tick(&self) -> Ticks {
        self.stream.encoder.last_tick()
    }

    pub fn unwritten_len(&self) -> u64 {
        self.stream.encoder.unwritten_len()
    }

    pub fn watch(&mut self, tally: &'static Tally) {
        self.stream.throttled.push((tally, 0));
    }

    pub fn look(&mut self) {
        let shared = self.stream.shared;
        self.seen = Seen {
            at: clock::now(),
            poll_totals: shared.polls.0.tallies.each_ref().map(Tally::total),
            last_poll: Ticks(shared.polls.0.last_return.load(Acquire)),

            published: self.consumer.published(),
        };
    }

    /// Encodes about `words` of what was seen, and says whether that was all.
    pub fn encode(&mut self, shard: &mut Shard, words: u64) -> io::Result<bool> {
        let (stream, end) = (&mut self.stream, self.seen.published.min(self.consumer.position() + words));
        self.consumer.consume(end, |entries| stream.encode(shard, entries))?;
        Ok(self.consumer.position() == self.seen.published)
    }

    /// Finishes what the thread has left pending, and writes the chunk.
    pub fn flush(&mut self, shard: &mut Shard, is_last: bool) -> io::Result<()> {
        let Self { stream, seen, .. } = self;
        if let Some((_, began)) = stream.polls.filter(|&(_, began)| began <= seen.last_poll) {
            for (function, &total) in seen.poll_totals.iter().enumerate() {
                stream.report_polls(shard, seen.last_poll, function, total)?;
            }
            // A process that is ended while it polls should show that call as unfinished.
            let patience = if is_last { POLLS_HAVE_STOPPED / 10 } else { POLLS_HAVE_STOPPED };
            if seen.at.0.saturating_sub(seen.last_poll.0) > clock::ticks_in(patience) {
                stream.shared.polls.0.ended_run.store(began.0, Relaxed);
                stream.end_polls(shard, seen.last_poll)?;
            }
        }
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
            Some(tick) if self.consumer.published() == self.consumer.position() => self.stream.release(shard, tick),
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
                let team = unsafe { &*(team as *const Team) };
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
