//! Walks one row's events in order, decoding a chunk at a time. Whatever the damage, its regions nest.

use std::collections::VecDeque;
use std::sync::Arc;

use rankline_trace_format::{Nanos, TimeRange, *};

use super::{Alignment, Correction, Piece};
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

/// A step that no chunk holds.
#[derive(Clone, Copy)]
enum Inferred {
    Enter(RegionId, Option<SiteId>),
    Leave,
    Become { presence: Presence, paused: bool },
}

/// An iterator over the [`Step`]s of one row within a range. Call [`Self::finish`] to learn whether it ended early.
pub struct RowCursor<'a> {
    source: EventStore<'a>,
    row: &'a Row,
    process: &'a Process,
    id_maps: &'a IdMaps,
    clock: Clock,
    piece: Piece,
    chunks: Vec<ChunkRef>,
    /// One past the number of chunks once the row's ending has been queued.
    next_chunk: usize,
    file: Option<(u32, Arc<ShardBytes>)>,
    decoder: ChunkDecoder,
    position: EventCursor,
    inferred: VecDeque<(Nanos, Inferred)>,
    end: Nanos,
    /// The time of the last step taken, or of the start of the first chunk read.
    now: Nanos,
    stack: Vec<OpenCall>,
    last_left: Option<OpenCall>,
    presence: Presence,
    paused: bool,
    malformed_chunks: u64,
    failure: Option<Error>,
}

impl<'a> RowCursor<'a> {
    /// A cursor that is at the row's start and has no end.
    pub(crate) fn new(source: EventStore<'a>, row: RowId, chunks: Vec<ChunkRef>) -> Self {
        let process = source.catalog.process_of(row);
        Self {
            source,
            row: &source.catalog.rows[row.index()],
            process,
            id_maps: &source.catalog.id_maps[process.id_maps as usize],
            clock: source.catalog.clocks[process.clock as usize],
            piece: source.correction(process).piece_at(Nanos(0)),
            chunks,
            next_chunk: 0,
            file: None,
            decoder: ChunkDecoder::default(),
            position: EventCursor::default(),
            inferred: VecDeque::new(),
            end: TimeRange::ALL.end,
            now: Nanos(0),
            stack: Vec::new(),
            last_left: None,
            presence: Presence::Absent,
            paused: false,
            malformed_chunks: 0,
            failure: None,
        }
    }

    /// Takes over the buffers of a cursor that is done with, and its file, which the next row often shares.
    pub(crate) fn recycling(self, used: Option<Self>) -> Self {
        match used {
            Some(used) => Self { decoder: used.decoder, file: used.file, ..self },
            None => self,
        }
    }

    /// Moves to just before the first step of `range`, and stops at its end from now on.
    pub fn seek(&mut self, range: TimeRange) {
        let begun = self.chunks.partition_point(|chunk| self.time_of(chunk.first_tick) < range.start);
        if self.next_chunk < begun || self.now >= range.start {
            self.restart(begun, range.start);
        }
        self.end = range.start;
        while self.step().is_some() {}
        self.end = range.end;
    }

    /// Starts afresh from the last decodable one of the first `chunks` chunks, and passes its events before `until`.
    fn restart(&mut self, chunks: usize, until: Nanos) {
        self.inferred.clear();
        self.stack.clear();
        self.piece = self.source.correction(self.process).piece_at(Nanos(0));
        (self.position, self.next_chunk, self.now) = (EventCursor::default(), 0, Nanos(0));
        (self.presence, self.paused) = (Presence::Absent, false);
        if let Some(chunk) = (0..chunks).rev().find(|&chunk| self.decode(chunk)) {
            self.stack = self.open_at_chunk_start(chunk);
            (self.presence, self.paused) = (Presence::Present, self.decoder.starts_paused());
            self.next_chunk = chunk + 1;
            self.pass_events(self.chunks[chunk], until);
        }
    }

    /// What [`Self::step`] would do from the start of `chunk`, but only the ticks of the calls that stay open are
    /// turned into times.
    fn pass_events(&mut self, chunk: ChunkRef, until: Nanos) {
        let (mut last_passed, mut bound) = (chunk.first_tick.0, chunk.last_tick.0);
        while last_passed < bound {
            let middle = bound - (bound - last_passed) / 2;
            if self.time_of(Ticks(middle)) < until { last_passed = middle } else { bound = middle - 1 }
        }
        // From here up, the stack holds ticks.
        let (mut first_new, mut now, mut position) = (self.stack.len(), chunk.first_tick, self.position);
        while let Some((tick, event)) = self.decoder.next(&mut position).filter(|(tick, _)| tick.0 <= last_passed) {
            (self.position, now) = (position, tick);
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
        match (self.presence, self.stack.last()) {
            (Presence::Absent, _) => None,
            (Presence::Lost, _) => Some(states::LOST),
            (Presence::Summarised, _) => Some(states::SUMMARISED),
            _ if self.paused => Some(states::PAUSED),
            (_, Some(call)) => Some(call.region),
            _ => (self.row.kind == ThreadKind::Application).then_some(states::APPLICATION),
        }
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
        loop {
            if !self.inferred.is_empty() {
                return self.inferred_step();
            }
            let mut position = self.position;
            let Some((tick, &(mut event))) = self.decoder.next(&mut position) else {
                if self.advance_chunk() {
                    continue;
                }
                return None;
            };
            let local = self.clock.local(tick);
            if local >= self.piece.until {
                self.piece = self.source.correction(self.process).piece_at(local);
            }
            let time = self.piece.apply(local).max(self.now);
            if time >= self.end {
                return None;
            }
            (self.position, self.now) = (position, time);
            // The writer never nests badly, but a file's word is not taken for it.
            match event {
                Event::Enter { .. } if self.stack.len() >= MAX_DEPTH => continue,
                Event::Enter { region, .. } => self.stack.push(OpenCall { region, entered: time }),
                Event::Leave { region } if self.stack.last().is_none_or(|call| call.region != region) => continue,
                Event::Leave { .. } => self.last_left = self.stack.pop(),
                Event::Recording { on } => self.paused = !on,
                Event::Launched { ref mut ago, .. } | Event::Awaited { ref mut ago, .. } => {
                    *ago = self.nanos_ago(tick, *ago)
                }
                _ => {}
            }
            return Some(Step { time, event, inferred: false });
        }
    }

    #[cold]
    fn inferred_step(&mut self) -> Option<Step> {
        let (time, inferred) = self.inferred.pop_front_if(|(time, _)| self.now.max(*time) < self.end)?;
        self.now = self.now.max(time);
        let event = match inferred {
            Inferred::Enter(region, site) => {
                self.stack.push(OpenCall { region, entered: self.now });
                Event::Enter { region, site }
            }
            Inferred::Leave => {
                self.last_left = self.stack.pop();
                self.last_left.map_or(Event::Unknown, |call| Event::Leave { region: call.region })
            }
            Inferred::Become { presence, paused } => {
                let was_on = self.presence.has_events() && !self.paused;
                (self.presence, self.paused) = (presence, paused);
                let on = presence.has_events() && !paused;
                if on == was_on || presence == Presence::Absent { Event::Unknown } else { Event::Recording { on } }
            }
        };
        Some(Step { time: self.now, event, inferred: true })
    }

    #[inline(never)]
    fn nanos_ago(&self, tick: Ticks, ticks: u64) -> u64 {
        (self.now - self.time_of(Ticks(tick.0.saturating_sub(ticks)))).0
    }

    fn time_of(&self, tick: Ticks) -> Nanos {
        self.source.time_of(self.process, tick)
    }

    /// Loads the next chunk, or queues the row's ending; false when there is no more within the range.
    #[inline(never)]
    fn advance_chunk(&mut self) -> bool {
        self.position = EventCursor::default();
        let mut skipped = false;
        if let Some(totals) = self.row.summarised.as_ref().filter(|_| self.next_chunk == 0) {
            let start = Inferred::Become { presence: Presence::Summarised, paused: false };
            self.inferred.push_back((self.time_of(totals.first_tick), start));
        }
        while let Some(&chunk) = self.chunks.get(self.next_chunk).filter(|_| self.failure.is_none()) {
            self.next_chunk += 1;
            if self.decode(self.next_chunk - 1) {
                if chunk.after_gap || skipped {
                    self.queue_gap(chunk);
                } else if self.presence == Presence::Absent && self.row.summarised.is_some() {
                    self.queue_end_of_totals();
                } else if self.presence == Presence::Absent {
                    let start = Inferred::Become { presence: Presence::Present, paused: false };
                    self.inferred.push_back((self.time_of(chunk.first_tick), start));
                }
                return true;
            }
            skipped = true;
        }
        if self.next_chunk > self.chunks.len() || self.failure.is_some() {
            return false;
        }
        self.next_chunk += 1;
        self.queue_ending(skipped || self.row.tail_lost);
        true
    }

    fn decode(&mut self, chunk: usize) -> bool {
        let ChunkRef { shard, offset, first_tick, .. } = self.chunks[chunk];
        let file = match self.file.take() {
            Some((loaded, file)) if loaded == shard => Ok(file),
            _ => self.source.shards.get(shard),
        };
        let decoded = file.map_err(Error::from).and_then(|file| {
            let outcome = self.decoder.decode(file.get(offset as usize..).unwrap_or_default());
            self.file = Some((shard, file));
            match outcome {
                Ok(header) if header.first_tick == first_tick => Ok(true),
                Err(Undecodable::Malformed) => Ok(false),
                _ => Err(Error::TraceChanged { path: self.source.shards.files.path().into() }),
            }
        });
        match decoded {
            Ok(true) => {
                self.decoder.distinct_events_mut().iter_mut().for_each(|event| self.id_maps.translate(event));
                self.position = self.decoder.start();
                return true;
            }
            Ok(false) => self.malformed_chunks += 1,
            Err(error) => self.failure = Some(error),
        }
        false
    }

    /// The stack that the decoded chunk starts with. A call entered during a gap counts from the gap's end.
    fn open_at_chunk_start(&self, chunk: usize) -> Vec<OpenCall> {
        let open_call = |open: &OpenRegion| {
            let holder = self.chunks[..chunk].partition_point(|earlier| earlier.last_tick < open.entered);
            let follows_totals = holder == 0 && self.row.summarised.is_some() && !self.chunks[0].after_gap;
            let entered = self.time_of(if follows_totals {
                open.entered
            } else {
                open.entered.max(self.chunks[holder].first_tick)
            });
            OpenCall { region: self.id_maps.region(open.region), entered }
        };
        self.decoder.open_regions().iter().map(open_call).collect()
    }

    /// The calls that are open then began where they really did, as the totals leave them out.
    fn queue_end_of_totals(&mut self) {
        let open_site = self.id_maps.site(self.row.summarised.as_ref().and_then(|totals| totals.head.open_site));
        let end = self.last_known();
        for OpenCall { region, entered } in self.open_at_chunk_start(0) {
            let site = open_site.filter(|_| self.source.catalog.tables.region(region).paradigm == Paradigm::Mpi);
            self.inferred.push_back((entered.min(end), Inferred::Enter(region, site)));
        }
        self.inferred
            .push_back((end, Inferred::Become { presence: Presence::Present, paused: self.decoder.starts_paused() }));
    }

    fn begin_gap(&mut self, time: Nanos, calls_kept: usize) {
        self.inferred.extend((calls_kept..self.stack.len()).map(|_| (time, Inferred::Leave)));
        self.inferred.push_back((time, Inferred::Become { presence: Presence::Lost, paused: self.paused }));
    }

    /// When the row was last known to be doing something: at its last step, at the end of its totals, or at the start of
    /// its process.
    fn last_known(&self) -> Nanos {
        let start = self.row.summarised.as_ref().map_or(self.process.first_tick, |totals| totals.last_tick);
        if self.presence == Presence::Absent { self.time_of(start) } else { self.now }
    }

    /// Calls that are open on both sides of a gap go on through it; the others end or begin at its edges.
    fn queue_gap(&mut self, next: ChunkRef) {
        let after = self.open_at_chunk_start(self.next_chunk - 1);
        let kept = self.stack.iter().zip(&after).take_while(|(before, after)| before == after).count();
        self.begin_gap(self.last_known(), kept);
        let time = self.time_of(next.first_tick);
        let paused = self.decoder.starts_paused();
        self.inferred.push_back((time, Inferred::Become { presence: Presence::Present, paused }));
        self.inferred.extend(after[kept..].iter().map(|call| (time, Inferred::Enter(call.region, None))));
    }

    fn queue_ending(&mut self, tail_lost: bool) {
        let process_end = self.time_of(self.process.last_tick);
        let lives_on = self.row.thread == ThreadId::MAIN || !self.stack.is_empty();
        let mut end = if lives_on && !tail_lost { process_end } else { self.last_known() };
        if tail_lost || self.process.outlived_recording() {
            self.begin_gap(end, 0);
            let trace_end = self.source.alignment.filter(|_| self.process.outlived_recording());
            end = trace_end.map_or(process_end, |alignment| alignment.duration);
        } else {
            self.inferred.extend(self.stack.iter().map(|_| (end, Inferred::Leave)));
        }
        self.inferred.push_back((end, Inferred::Become { presence: Presence::Absent, paused: false }));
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
