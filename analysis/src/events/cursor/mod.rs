//! Walks one row's events in order, decoding a chunk at a time. Whatever the damage, its regions nest.

mod chunks;
mod gaps;

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::Arc;

use rankline_trace_format::{Nanos, TimeRange, *};

use self::chunks::Refusals;
use self::gaps::Inferred;
use super::{Alignment, Correction, Follower};
use crate::catalog::{Catalog, ChunkRef, Clock, IdMaps, Process, Row, RowId, states};
use crate::error::{Error, Result};
use crate::store::Shards;

/// One event of a row. Its ids are those of [`crate::Tables`], and its ticks have become nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    pub time: Nanos,
    pub event: Event,
    /// The event is not in the trace. It closes a region that was never left, or opens one entered during a gap; or
    /// it is the `Recording` event at either end of a gap.
    pub inferred: bool,
}

/// A step as the cursor lends it. Copying each event would take longer than decoding it.
#[derive(Clone, Copy)]
pub(crate) struct LentStep<'a> {
    pub time: Nanos,
    pub event: &'a Event,
}

/// Ticks become times in blocks of this many, so that a short range does not pay for its whole chunk.
const BLOCK: usize = 256;

/// Of some events, each at its position modulo [`BLOCK`].
struct Block {
    times: [Nanos; BLOCK],
    numbers: [u32; BLOCK],
}

/// A region that has been entered and not yet left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenCall {
    pub region: RegionId,
    pub entered: Nanos,
}

/// All that a cursor reads from.
#[derive(Clone, Copy)]
pub(crate) struct EventStore<'a> {
    pub shards: &'a Shards,
    pub catalog: &'a Catalog,
    /// `None` gives local times.
    pub alignment: Option<&'a Alignment>,
}

impl<'a> EventStore<'a> {
    pub fn correction(&self, process: &Process) -> &'a Correction {
        self.alignment.map_or(Correction::IDENTITY, |alignment| &alignment.corrections[process.clock as usize])
    }

    pub fn time_of(&self, process: &Process, tick: Ticks) -> Nanos {
        self.correction(process).apply(self.catalog.clocks[process.clock as usize].local(tick))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    /// Before the thread's first event, or after its last.
    Absent,
    Present,
    Lost,
    Summarised,
}

impl Presence {
    fn has_events(self) -> bool {
        matches!(self, Self::Absent | Self::Present)
    }
}

type Filter<'a> = dyn Fn(&Event) -> bool + Send + Sync + 'a;

/// An iterator over the [`Step`]s of one row within a range. Call [`Self::finish`] to learn whether it ended early.
pub struct RowCursor<'a> {
    source: EventStore<'a>,
    row: &'a Row,
    process: &'a Process,
    id_maps: &'a IdMaps,
    clock: Clock,
    correction: Follower<'a>,
    chunks: Vec<ChunkRef>,
    refusals: Refusals,
    /// One past the number of chunks once the row's ending has been queued.
    next_chunk: usize,
    file: Option<(u32, Arc<ShardBytes>)>,
    decoder: ChunkDecoder,
    is_wanted: Option<Box<Filter<'a>>>,
    /// Among the chunk's events.
    position: usize,
    /// The events before here can be stepped through with no further look, and `block` has them.
    clear_until: usize,
    block: Box<Block>,
    /// The last step's place among the chunk's distinct events, and that of the latest which was inferred.
    number: u32,
    inferred_number: Option<u32>,
    inferred: VecDeque<(Nanos, Inferred)>,
    end: Nanos,
    /// Chunks are decoded no further, which halves the work of a deep zoom.
    horizon: Nanos,
    /// The time of the last step taken, or of the start of the first chunk read.
    now: Nanos,
    stack: Vec<OpenCall>,
    last_left: Option<OpenCall>,
    presence: Presence,
    paused: bool,
    /// What [`Self::state`] gives, and whether that follows the stack.
    state: Option<RegionId>,
    shows_calls: bool,
    malformed_chunks: u64,
    failure: Option<Error>,
}

impl<'a> RowCursor<'a> {
    /// A cursor that is at the row's start and has no end. It takes over the buffers of one that is `used` up, and its
    /// file, which the next row often shares.
    pub(crate) fn new(source: EventStore<'a>, row: RowId, chunks: Vec<ChunkRef>, used: Option<Self>) -> Self {
        let process = source.catalog.process_of(row);
        let (mut decoder, file, used_block, mut stack, mut inferred): (ChunkDecoder, _, _, Vec<_>, VecDeque<_>) =
            used.map_or_else(Default::default, |it| (it.decoder, it.file, Some(it.block), it.stack, it.inferred));
        decoder.clear();
        stack.clear();
        inferred.clear();
        Self {
            source,
            row: &source.catalog.rows[row.index()],
            process,
            id_maps: &source.catalog.id_maps[process.id_maps as usize],
            clock: source.catalog.clocks[process.clock as usize],
            correction: source.correction(process).follower(),
            refusals: Refusals::of(&chunks),
            chunks,
            next_chunk: 0,
            file,
            decoder,
            is_wanted: None,
            position: 0,
            clear_until: 0,
            block: used_block.unwrap_or_else(|| Box::new(Block { times: [Nanos(0); BLOCK], numbers: [0; BLOCK] })),
            number: 0,
            inferred_number: None,
            inferred,
            end: TimeRange::ALL.end,
            horizon: TimeRange::ALL.end,
            now: Nanos(0),
            stack,
            last_left: None,
            presence: Presence::Absent,
            paused: false,
            state: None,
            shows_calls: false,
            malformed_chunks: 0,
            failure: None,
        }
    }

    /// From now on it may pass over the other events, and over calls that have none that `is_wanted`.
    pub(crate) fn keep_to(&mut self, is_wanted: impl Fn(&Event) -> bool + Send + Sync + 'a) {
        self.is_wanted = Some(Box::new(is_wanted));
    }

    /// [`Self::seek`] for a new cursor, which is unlikely to be asked for anything after `range`.
    pub(crate) fn seek_first(&mut self, range: TimeRange) {
        self.horizon = range.end.max(range.start);
        self.seek(range);
    }

    /// Moves to just before the first step of `range`, and stops at its end from now on.
    pub fn seek(&mut self, range: TimeRange) {
        let begun = self.chunks.partition_point(|chunk| self.time_of(chunk.first_tick) < range.start);
        let is_beyond = range.end.max(range.start) > self.horizon;
        if is_beyond {
            self.horizon = TimeRange::ALL.end;
        }
        if is_beyond || self.next_chunk < begun || self.now >= range.start {
            self.restart(begun, range.start);
        }
        (self.end, self.clear_until) = (range.start, 0);
        while self.advance() {}
        (self.end, self.clear_until) = (range.end, 0);
    }

    /// Starts afresh from the last decodable one of the first `chunks` chunks, and passes its events before `until`.
    fn restart(&mut self, chunks: usize, until: Nanos) {
        self.inferred.clear();
        self.stack.clear();
        self.decoder.clear();
        (self.position, self.next_chunk, self.now, self.inferred_number) = (0, 0, Nanos(0), None);
        (self.presence, self.paused) = (Presence::Absent, false);
        if let Some(chunk) = (0..chunks).rev().find(|&chunk| self.decode(chunk)) {
            self.stack = self.open_at_chunk_start(chunk);
            (self.presence, self.paused) = (Presence::Present, self.decoder.starts_paused());
            self.next_chunk = chunk + 1;
            self.pass_events(self.chunks[chunk], until);
        }
        self.update_state();
    }

    /// What [`Self::step`] would do from the start of `chunk`, but only the ticks of the calls that stay open are
    /// turned into times.
    fn pass_events(&mut self, chunk: ChunkRef, until: Nanos) {
        self.position = self.decoder.ticks().partition_point(|&tick| self.time_of(tick) < until);
        // From here up, the stack holds ticks.
        let (mut first_new, mut now) = (self.stack.len(), chunk.first_tick);
        for (tick, event) in self.decoder.events().take(self.position) {
            now = tick;
            match *event {
                Event::Enter { region, .. } if self.stack.len() < MAX_DEPTH => {
                    self.stack.push(OpenCall { region, entered: Nanos(tick.0) });
                }
                Event::Leave { region } => {
                    self.stack.pop_if(|call| call.region == region);
                    first_new = first_new.min(self.stack.len());
                }
                Event::Recording { on } => self.paused = !on,
                _ => {}
            }
        }
        for depth in first_new..self.stack.len() {
            self.stack[depth].entered = self.time_of(Ticks(self.stack[depth].entered.0));
        }
        self.now = self.time_of(now);
    }

    /// The regions open after the last step, outermost first.
    pub fn stack(&self) -> &[OpenCall] {
        &self.stack
    }

    /// After a `Leave` step, the call that it ended.
    pub fn last_left(&self) -> Option<OpenCall> {
        self.last_left
    }

    /// What the row is doing after the last step: a region, one of [`states`], or nothing when it is idle or not alive.
    #[inline(always)]
    pub fn state(&self) -> Option<RegionId> {
        self.state
    }

    #[inline(always)]
    fn innermost(&self) -> Option<RegionId> {
        self.stack.last().map_or_else(
            || (self.row.kind == ThreadKind::Application).then_some(states::APPLICATION),
            |call| Some(call.region),
        )
    }

    fn update_state(&mut self) {
        self.shows_calls = self.presence == Presence::Present && !self.paused;
        self.state = match self.presence {
            Presence::Absent => None,
            Presence::Lost => Some(states::LOST),
            Presence::Summarised => Some(states::SUMMARISED),
            Presence::Present if self.paused => Some(states::PAUSED),
            Presence::Present => self.innermost(),
        };
    }

    /// The error that ended the steps early, if one did.
    pub fn finish(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }

    pub(crate) fn malformed_chunks(&self) -> u64 {
        self.malformed_chunks
    }

    /// The time of each chunk's first event. Stacks are cheapest to learn there.
    pub(crate) fn chunk_starts(&self) -> Vec<Nanos> {
        self.chunks.iter().map(|chunk| self.time_of(chunk.first_tick)).collect()
    }

    /// Like `next`, with the unknown events too: an inferred one marks a change of [`Self::state`] alone.
    #[inline(always)]
    pub fn step(&mut self) -> Option<Step> {
        self.advance().then(|| Step { time: self.now, event: *self.current().event, inferred: self.is_inferred() })
    }

    /// The step that [`Self::advance`] has made.
    #[inline(always)]
    pub(crate) fn current(&self) -> LentStep<'_> {
        LentStep { time: self.now, event: &self.decoder.distinct_events()[self.number as usize] }
    }

    /// See [`Step::inferred`].
    #[inline(always)]
    pub(crate) fn is_inferred(&self) -> bool {
        self.inferred_number == Some(self.number)
    }

    /// Steps with the same pair have the same event, but for its size. The second is small unless the event is rare.
    #[inline(always)]
    pub(crate) fn current_key(&self) -> (u32, u32) {
        (self.decoder.dictionary_number(), self.decoder.records()[self.number as usize])
    }

    /// Makes a step, unless there is no more.
    #[inline(always)]
    pub(crate) fn advance(&mut self) -> bool {
        loop {
            if self.position >= self.clear_until {
                match self.look_ahead() {
                    ControlFlow::Break(has_stepped) => return has_stepped,
                    ControlFlow::Continue(()) => {}
                }
            }
            (self.number, self.now) =
                (self.block.numbers[self.position % BLOCK], self.block.times[self.position % BLOCK]);
            self.position += 1;
            // The writer never nests badly, but a file's word is not taken for it.
            match self.decoder.distinct_events()[self.number as usize] {
                Event::Enter { .. } if self.stack.len() >= MAX_DEPTH => continue,
                Event::Enter { region, .. } => {
                    self.stack.push(OpenCall { region, entered: self.now });
                    if self.shows_calls {
                        self.state = Some(region);
                    }
                }
                Event::Leave { region } => {
                    let Some(left) = self.stack.pop_if(|call| call.region == region) else { continue };
                    self.last_left = Some(left);
                    if self.shows_calls {
                        self.state = self.innermost();
                    }
                }
                _ if self.decoder.is_notable() => self.take_rare_event(),
                _ => {}
            }
            return true;
        }
    }

    /// Clears the way for some events, or else makes an inferred step or finds that there is no more.
    #[inline(never)]
    fn look_ahead(&mut self) -> ControlFlow<bool> {
        self.clear_until = 0;
        while self.inferred.is_empty() && self.position == self.decoder.ticks().len() {
            if !self.advance_chunk() {
                return ControlFlow::Break(false);
            }
        }
        if !self.inferred.is_empty() {
            let Some(event) = self.inferred_step() else { return ControlFlow::Break(false) };
            self.number = self.decoder.add_event(event);
            self.inferred_number = Some(self.number);
            self.update_state();
            return ControlFlow::Break(true);
        }
        let (ticks, times) = (&self.decoder.ticks()[self.position..], &mut self.block.times[self.position % BLOCK..]);
        let ticks = &ticks[..ticks.len().min(times.len())];
        let (clock, first_tick, last_tick) = (self.clock, ticks[0], ticks[ticks.len() - 1]);
        let (first, last) = (clock.local(first_tick), clock.local(last_tick));
        let piece = *self.correction.piece_at(first);
        let is_straight = piece.holds(last)
            && clock.is_unclamped(first_tick, last_tick, last)
            && self.now <= piece.apply(first)
            && piece.apply(last) < self.end.min(Nanos::MAX);
        let count = if is_straight {
            times
                .iter_mut()
                .zip(ticks)
                .for_each(|(time, &tick)| *time = piece.apply_unclamped(clock.local_unclamped(tick)));
            ticks.len()
        } else {
            let each = ticks.iter().map(|&tick| self.correction.apply(clock.local(tick)).max(self.now));
            times.iter_mut().zip(each.take_while(|&time| time < self.end)).map(|(place, time)| *place = time).count()
        };
        self.clear_until = self.position + count;
        self.block.numbers[self.position % BLOCK..][..count]
            .copy_from_slice(&self.decoder.numbers()[self.position..self.clear_until]);
        if count == 0 { ControlFlow::Break(false) } else { ControlFlow::Continue(()) }
    }

    #[inline(never)]
    fn take_rare_event(&mut self) {
        let mut event = self.decoder.distinct_events()[self.number as usize];
        match &mut event {
            Event::Recording { on } => {
                self.paused = !*on;
                return self.update_state();
            }
            Event::Launched { ago, .. } | Event::Awaited { ago, .. } => {
                let then = Ticks(self.decoder.ticks()[self.position - 1].0.saturating_sub(*ago));
                *ago = (self.now - self.time_of(then)).0;
            }
            _ => return,
        }
        self.number = self.decoder.add_event(event);
    }

    fn time_of(&self, tick: Ticks) -> Nanos {
        self.source.time_of(self.process, tick)
    }
}

impl Iterator for RowCursor<'_> {
    type Item = Step;

    #[inline]
    fn next(&mut self) -> Option<Step> {
        loop {
            let step = self.step()?;
            if !matches!(step.event, Event::Unknown) {
                return Some(step);
            }
        }
    }
}
