//! Frames, compresses and appends the chunks of one process.

use std::io::{self, Write};

use super::stream_encoder::StreamEncoder;
use crate::definition::{Definition, EndingDefinition};
use crate::event::Event;
use crate::header::{ChunkHeader, ChunkKind, ClockSample, HEADER_LEN, MAX_RAW_LEN, copy_to_run};
use crate::ids::{ProcessId, RunId, ThreadId, Ticks};
use crate::kinds::EndingKind;

/// Definitions go out once this many bytes of them wait, which bounds the memory that they hold.
const DEFINITION_BATCH_LEN: usize = 64 << 10;
/// How far from a definition chunk its copy lies, unless the shard ends sooner: many disk blocks.
const COPY_DISTANCE: u64 = 64 << 10;

/// Writes one process's chunks to `output`, each with a single `write_all`.
pub struct ShardWriter<W> {
    output: W,
    run: RunId,
    process: ProcessId,
    clock: ClockSample,
    definitions: Vec<u8>,
    definition_chunks: u32,
    /// Definition chunks written once, and where the first of them ended.
    copies: Vec<u8>,
    copies_since: u64,
    payload: Vec<u8>,
    chunk: Vec<u8>,
    bytes_written: u64,
    events_written: u64,
}

impl<W: Write> ShardWriter<W> {
    pub fn new(output: W, run: RunId, process: ProcessId) -> Self {
        Self {
            output,
            run,
            process,
            clock: ClockSample::default(),
            definitions: Vec::new(),
            definition_chunks: 0,
            copies: Vec::new(),
            copies_since: 0,
            payload: Vec::new(),
            chunk: Vec::new(),
            bytes_written: 0,
            events_written: 0,
        }
    }

    /// Goes on where another writer has left the shard.
    pub fn resume(self, definition_chunks: u32, events_written: u64) -> Self {
        Self { definition_chunks, events_written, ..self }
    }

    pub fn definition_chunks(&self) -> u32 {
        self.definition_chunks
    }

    pub fn clock(&self) -> ClockSample {
        self.clock
    }

    pub fn run(&self) -> RunId {
        self.run
    }

    pub fn process(&self) -> ProcessId {
        self.process
    }

    pub fn output(&mut self) -> &mut W {
        &mut self.output
    }

    /// Later chunks belong to `run`. [`copy_to_run`] does the same for those that are written.
    pub fn set_run(&mut self, run: RunId) -> io::Result<()> {
        self.run = run;
        copy_to_run(run, std::mem::take(&mut self.copies).as_slice(), &mut self.copies)
    }

    pub fn into_output(self) -> W {
        self.output
    }

    pub fn bytes_written(&self) -> u64 {
        self.bytes_written
    }

    pub fn events_written(&self) -> u64 {
        self.events_written
    }

    /// About how many bytes the waiting definitions and their copies will take.
    pub fn unwritten_len(&self) -> u64 {
        (2 * (HEADER_LEN + self.definitions.len()) + self.copies.len()) as u64
    }

    /// Sets the sample that the next chunks carry. A rate needs two, so give a process's first chunk an early one.
    pub fn set_clock(&mut self, clock: ClockSample) {
        self.clock = clock;
    }

    /// Adds a definition. It is written ahead of the next chunk of any other kind.
    pub fn define(&mut self, definition: impl Into<Definition>) -> io::Result<()> {
        definition.into().encode(&mut self.definitions);
        if self.definitions.len() >= DEFINITION_BATCH_LEN { self.write_definitions() } else { Ok(()) }
    }

    /// Adds an event to `stream`, and writes the stream's chunk when that is full.
    #[inline]
    pub fn record(&mut self, stream: &mut StreamEncoder, tick: Ticks, event: &Event) -> io::Result<()> {
        stream.push_words(tick, event.record().words());
        if stream.is_full() { self.write_events(stream) } else { Ok(()) }
    }

    /// Writes what `stream` holds as one chunk, if it holds anything.
    #[inline(never)]
    pub fn write_events(&mut self, stream: &mut StreamEncoder) -> io::Result<()> {
        if stream.is_empty() {
            return Ok(());
        }
        self.write_definitions()?;
        self.payload.clear();
        let extent = stream.drain_into(&mut self.payload);
        self.write_chunk(&ChunkHeader {
            thread: stream.thread(),
            sequence: extent.sequence,
            first_tick: extent.first_tick,
            last_tick: extent.last_tick,
            events_before: extent.events_before,
            events: extent.events,
            lost_events: 0,
            ..self.header(ChunkKind::Events)
        })?;
        self.events_written += u64::from(extent.events);
        self.write_copies_if_apart()
    }

    /// Appends a chunk of this process as it is.
    pub(crate) fn copy_chunk(&mut self, chunk: &[u8]) -> io::Result<()> {
        self.output.write_all(chunk)?;
        self.bytes_written += chunk.len() as u64;
        self.write_copies_if_apart()
    }

    /// `place` gives the thread and what the totals stand for.
    pub(crate) fn write_totals(&mut self, place: &ChunkHeader, payload: Vec<u8>) -> io::Result<()> {
        self.payload = payload;
        self.write_chunk(&ChunkHeader { kind: ChunkKind::Totals, ..*place })
    }

    /// Writes the definitions that wait, if there are any.
    pub fn write_definitions(&mut self) -> io::Result<()> {
        if self.definitions.is_empty() {
            return Ok(());
        }
        self.write_copies_if_apart()?;
        self.payload.clear();
        self.payload.append(&mut self.definitions);
        self.write_chunk(&ChunkHeader { sequence: self.definition_chunks, ..self.header(ChunkKind::Definitions) })?;
        self.definition_chunks += 1;
        if self.copies.is_empty() {
            self.copies_since = self.bytes_written;
        }
        self.copies.extend_from_slice(&self.chunk);
        Ok(())
    }

    /// Says that the process is alive at the current clock sample, and writes the second copy of its definitions so
    /// far: a process that hangs or is killed may never get far enough for them to follow by themselves.
    pub fn write_heartbeat(&mut self) -> io::Result<()> {
        self.write_definitions()?;
        self.payload.clear();
        self.write_chunk(&self.header(ChunkKind::Heartbeat))?;
        self.write_copies()
    }

    /// Marks the recording as ended at `at`; write every stream's events first. Recording may go on afterwards, as it
    /// does when a program survives a signal.
    pub fn write_ending(&mut self, kind: EndingKind, code: u32, at: Ticks) -> io::Result<()> {
        self.define(EndingDefinition { kind, code, at, events: self.events_written })?;
        self.write_definitions()?;
        self.write_copies()?;
        self.output.flush()
    }

    fn header(&self, kind: ChunkKind) -> ChunkHeader {
        ChunkHeader {
            kind,
            run: self.run,
            process: self.process,
            thread: ThreadId::MAIN,
            sequence: 0,
            first_tick: Ticks(0),
            last_tick: Ticks(0),
            events_before: 0,
            events: 0,
            lost_events: 0,
            clock: self.clock,
        }
    }

    fn write_chunk(&mut self, header: &ChunkHeader) -> io::Result<()> {
        if self.payload.len() > MAX_RAW_LEN {
            return Err(io::Error::other(format!("a definition exceeds the limit of {} MiB", MAX_RAW_LEN >> 20)));
        }
        self.chunk.resize(HEADER_LEN + lz4_flex::block::get_maximum_output_size(self.payload.len()), 0);
        let stored_len =
            lz4_flex::block::compress_into(&self.payload, &mut self.chunk[HEADER_LEN..]).map_err(io::Error::other)?;
        self.chunk.truncate(HEADER_LEN + stored_len);
        header.seal(&mut self.chunk, self.payload.len());
        self.output.write_all(&self.chunk)?;
        self.bytes_written += self.chunk.len() as u64;
        Ok(())
    }

    fn write_copies_if_apart(&mut self) -> io::Result<()> {
        if self.bytes_written - self.copies_since >= COPY_DISTANCE { self.write_copies() } else { Ok(()) }
    }

    fn write_copies(&mut self) -> io::Result<()> {
        self.output.write_all(&self.copies)?;
        self.bytes_written += self.copies.len() as u64;
        self.copies.clear();
        Ok(())
    }
}
