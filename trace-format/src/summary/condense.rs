//! Copies a shard, and adds its older events to the totals in place of copying them.
//!
//! A pass can stop after any chunk, so the tracer's writer does it in slices while the shard grows.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};

use rustc_hash::FxHashMap;

use super::tally::Tally;
use super::totals::MpiEdges;
use crate::decode::{ChunkDecoder, decode_definitions};
use crate::definition::Definition;
use crate::event::Event;
use crate::header::{ChunkHeader, ChunkKind, ClockSample, Frame, Packing};
use crate::ids::{RegionId, ThreadId, Ticks};
use crate::kinds::Paradigm;
use crate::write::{ShardWriter, changed, read_chunk};

/// The tracer remembers fewer marker texts than this, so one that is older than so many is never used again.
const MOST_LIVE_TEXTS: u32 = 4096;

/// Which of a thread's chunks a pass keeps: those that reach `tick`, and all from number `sequence` on.
#[derive(Clone, Copy)]
pub struct Cut {
    pub tick: Ticks,
    pub sequence: u32,
}

struct Condensed {
    tally: Tally,
    /// The header of its totals chunk.
    place: ChunkHeader,
}

/// The totals of one process, from pass to pass.
#[derive(Default)]
pub struct Condenser {
    threads: BTreeMap<ThreadId, Condensed>,
    /// Of MPI and file calls.
    paradigms: FxHashMap<RegionId, Paradigm>,
    newest_marker: u32,
    first_clock: Option<ClockSample>,
    pub mpi_edges: MpiEdges,
}

impl Condenser {
    /// It must be told of each region before a pass meets that.
    pub fn learn(&mut self, definition: &Definition) {
        if let Definition::Region(region) = definition
            && matches!(region.paradigm, Paradigm::Mpi | Paradigm::Io)
        {
            self.paradigms.insert(region.id, region.paradigm);
        }
    }

    pub fn is_mpi(&self, region: RegionId) -> bool {
        self.paradigms.get(&region) == Some(&Paradigm::Mpi)
    }

    fn add(&mut self, header: &ChunkHeader, chunk: &ChunkDecoder, threads: usize) {
        let first = self.first_clock.unwrap_or(header.clock);
        let nanos_per_tick = header.clock.monotonic_ns.abs_diff(first.monotonic_ns) as f64
            / header.clock.ticks.0.abs_diff(first.ticks.0).max(1) as f64;
        let Condensed { tally, place } = self
            .threads
            .entry(header.thread)
            .or_insert_with(|| Condensed { tally: Tally::new(header.thread, header.first_tick), place: *header });
        let paradigm = |region| self.paradigms.get(&region).copied().unwrap_or_default();
        tally.add_chunk(chunk, paradigm, self.mpi_edges, threads, nanos_per_tick);
        *place = ChunkHeader {
            first_tick: place.first_tick,
            sequence: header.sequence.wrapping_add(1),
            events_before: header.events_before + u64::from(header.events),
            events: 0,
            has_refusals: false,
            ..*header
        };
        let marker = |event: &Event| if let Event::Marker { text } = event { Some(text.0) } else { None };
        self.newest_marker = chunk.distinct_events().iter().filter_map(marker).fold(self.newest_marker, u32::max);
    }

    fn has_added(&self, header: &ChunkHeader) -> bool {
        self.threads.get(&header.thread).is_some_and(|thread| header.sequence < thread.place.sequence)
    }
}

pub struct Pass<R, W> {
    input: R,
    output: ShardWriter<W>,
    /// In the input.
    position: u64,
    /// A thread leaves this once one of its chunks has been kept.
    cuts: FxHashMap<ThreadId, Cut>,
    threads: usize,
    /// Before here, no chunk is kept for its tick alone.
    kept_from: u64,
    /// These two tell a copy from a new chunk.
    next_definitions: u32,
    next_events: FxHashMap<ThreadId, u32>,
    last_clock: ClockSample,
    chunk: Vec<u8>,
    decoder: ChunkDecoder,
}

impl<R: Read, W: Write> Pass<R, W> {
    /// `output` is a new writer for the same run.
    pub fn new(input: R, output: ShardWriter<W>, cuts: FxHashMap<ThreadId, Cut>, kept_from: u64) -> Self {
        let (chunk, decoder, threads) = (Vec::new(), ChunkDecoder::default(), cuts.len());
        Self {
            input,
            output,
            position: 0,
            cuts,
            threads,
            kept_from,
            next_definitions: 0,
            next_events: FxHashMap::default(),
            last_clock: ClockSample::default(),
            chunk,
            decoder,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn output(&mut self) -> &mut W {
        self.output.output()
    }

    /// Takes the chunks that start before `end`.
    pub fn advance(&mut self, condenser: &mut Condenser, end: u64) -> io::Result<()> {
        while self.position < end {
            let frame = read_chunk(&mut self.input, &mut self.chunk)?;
            let header = frame.header;
            // A clock's rate needs an early sample too.
            if self.position == 0 {
                self.output.set_clock(*condenser.first_clock.get_or_insert(header.clock));
            }
            self.last_clock = std::cmp::max_by_key(self.last_clock, header.clock, |clock| clock.ticks);
            match header.kind {
                ChunkKind::Events => self.take_events(condenser, &frame)?,
                ChunkKind::Definitions if header.sequence >= self.next_definitions => {
                    self.next_definitions = header.sequence + 1;
                    let is_dead = |definition: &Definition| matches!(definition, Definition::Text(text) if text.id.0 < condenser.newest_marker.saturating_sub(MOST_LIVE_TEXTS));
                    for definition in
                        decode_definitions(&self.chunk).map_err(changed)?.into_iter().filter(|it| !is_dead(it))
                    {
                        self.output.define(definition)?;
                    }
                }
                _ => {}
            }
            self.position += frame.payload.end as u64;
        }
        Ok(())
    }

    fn take_events(&mut self, condenser: &mut Condenser, frame: &Frame) -> io::Result<()> {
        let header = &frame.header;
        let next = self.next_events.entry(header.thread).or_default();
        if header.sequence < *next {
            return Ok(());
        }
        *next = header.sequence + 1;
        if condenser.has_added(header) {
            return self.decoder.learn_reference(&self.chunk).map_err(changed);
        }
        if header.has_refusals
            && let Some(Condensed { tally, .. }) = condenser.threads.get_mut(&header.thread)
        {
            self.decoder.decode(&self.chunk).map_err(changed)?;
            self.decoder.refused_earlier().inspect(|&entered| tally.take_back_send(entered));
        }
        let is_old = |cut: &Cut| {
            header.sequence < cut.sequence && (header.last_tick < cut.tick || self.position < self.kept_from)
        };
        if self.cuts.get(&header.thread).is_some_and(is_old) {
            self.decoder.decode(&self.chunk).map_err(changed)?;
            condenser.add(header, &self.decoder, self.threads);
            return Ok(());
        }
        self.cuts.remove(&header.thread);
        if header.packing != Packing::Alone {
            self.decoder.learn_reference(&self.chunk).map_err(changed)?;
        }
        match header.packing {
            // Its reference may go into the totals.
            Packing::Against(_) => self.output.write_alone(header, self.decoder.payload()),
            _ => self.output.write_stored(
                header,
                frame.verified_payload(&self.chunk).ok_or(()).map_err(changed)?,
                frame.raw_len,
            ),
        }
    }

    /// Writes the totals, once. From then on every chunk is kept.
    pub fn write_totals(&mut self, condenser: &mut Condenser) -> io::Result<()> {
        self.cuts.clear();
        for Condensed { tally, place } in condenser.threads.values_mut() {
            self.output.write_totals(place, tally.encode(condenser.mpi_edges))?;
        }
        self.output.write_definitions()
    }

    /// Ends the copy with the input's last sign of life.
    pub fn finish(mut self) -> io::Result<W> {
        self.output.write_definitions()?;
        self.output.set_clock(self.last_clock);
        self.output.write_heartbeat()?;
        Ok(self.output.into_output())
    }
}
