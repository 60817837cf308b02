//! Frames, compresses and appends the chunks of one process.

use std::io::{self, Write};

use super::copy::copy_as;
use super::references::References;
use super::stream_encoder::StreamEncoder;
use crate::definition::{Definition, EndingDefinition};
use crate::event::Event;
use crate::header::{ChunkHeader, ChunkKind, ClockSample, LONGEST_HEADER, MAX_RAW_LEN, Packing};
use crate::ids::{ProcessId, Rank, RunId, Ticks};
use crate::kinds::EndingKind;
use crate::retraction::Retraction;

/// Definitions go out once this many bytes of them wait, which bounds the memory that they hold.
const DEFINITION_BATCH_LEN: usize = 64 << 10;
/// How far from a definition chunk its copy lies, unless the shard ends sooner: many disk blocks.
const COPY_DISTANCE: u64 = 64 << 10;

/// A chunk that belongs to no process, and that readers pass over. It ends with `note`, as that is not compressed.
pub fn note_chunk(note: &[u8]) -> Vec<u8> {
    let mut chunk = Vec::new();
    ChunkHeader::new(ChunkKind::Unknown, RunId(0), ProcessId::NONE, ClockSample::default()).seal(note, 0, &mut chunk);
    chunk
}

/// Writes one process's chunks to `output`. Each `write_all` has whole chunks, so several processes can append to one file.
pub struct ShardWriter<W> {
    output: W,
    run: RunId,
    process: ProcessId,
    rank: Option<Rank>,
    clock: ClockSample,
    /// A chunk has that sample.
    is_clock_written: bool,
    definitions: Vec<u8>,
    definition_chunks: u32,
    /// Definition chunks written once, and where the first of them ended.
    copies: Vec<u8>,
    copies_since: u64,
    references: References,
    payload: Vec<u8>,
    stored: Vec<u8>,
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
            rank: None,
            clock: ClockSample::default(),
            is_clock_written: false,
            definitions: Vec::new(),
            definition_chunks: 0,
            copies: Vec::new(),
            copies_since: 0,
            references: References::default(),
            payload: Vec::new(),
            stored: Vec::new(),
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

    /// Later chunks belong to `run` and `process`. [`copy_as`] does the same for those that are written, which must be
    /// after [`Self::end_references`].
    pub fn set_owner(&mut self, run: RunId, process: ProcessId) -> io::Result<()> {
        (self.run, self.process) = (run, process);
        copy_as(run, process, std::mem::take(&mut self.copies).as_slice(), &mut self.copies)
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
        (2 * (LONGEST_HEADER + self.definitions.len()) + self.copies.len() + self.references.unwritten_len()) as u64
    }

    /// Sets the sample that the next chunks carry. A rate needs two, so give a process's first chunk an early one.
    pub fn set_clock(&mut self, clock: ClockSample) {
        (self.clock, self.is_clock_written) = (clock, false);
    }

    /// Adds a definition. It is written ahead of the next chunk of any other kind.
    pub fn define(&mut self, definition: impl Into<Definition>) -> io::Result<()> {
        let definition = definition.into();
        if let Definition::Rank(rank) = &definition {
            self.rank = (!rank.provisional).then_some(rank.rank);
        }
        definition.encode(&mut self.definitions);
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
        let header = ChunkHeader {
            thread: stream.thread(),
            sequence: extent.sequence,
            first_tick: extent.first_tick,
            last_tick: extent.last_tick,
            events_before: extent.events_before,
            events: extent.events,
            has_refusals: extent.has_refusals,
            ..self.header(ChunkKind::Events)
        };
        let stored_len = self.compress()?;
        self.chunk.clear();
        self.references.seal(&header, &self.payload, &self.stored[..stored_len], &mut self.chunk);
        self.write_sealed()?;
        self.is_clock_written = true;
        self.events_written += u64::from(extent.events);
        self.write_copies_of_references()?;
        self.write_copies_if_apart()
    }

    /// No later chunk will need an earlier one.
    pub fn end_references(&mut self) -> io::Result<()> {
        self.references.end();
        self.write_copies_of_references()
    }

    fn write_copies_of_references(&mut self) -> io::Result<()> {
        self.chunk.clear();
        self.chunk.append(&mut self.references.due_copies);
        self.write_sealed()
    }

    pub fn write_retraction(&mut self, retraction: &Retraction) -> io::Result<()> {
        self.payload.clear();
        retraction.encode(&mut self.payload);
        self.write_chunk(&self.header(ChunkKind::Retraction))
    }

    /// Writes an event chunk of this process so that it needs no other.
    pub(crate) fn write_alone(&mut self, header: &ChunkHeader, payload: &[u8]) -> io::Result<()> {
        payload.clone_into(&mut self.payload);
        self.write_chunk(&ChunkHeader { process: self.process, packing: Packing::Alone, ..*header })?;
        self.write_copies_if_apart()
    }

    /// The same for one that needs none, whose payload of `raw_len` bytes has been compressed to `stored`.
    pub(crate) fn write_stored(&mut self, header: &ChunkHeader, stored: &[u8], raw_len: usize) -> io::Result<()> {
        self.chunk.clear();
        ChunkHeader { process: self.process, packing: Packing::Alone, ..*header }.seal(
            stored,
            raw_len,
            &mut self.chunk,
        );
        self.write_sealed()?;
        self.write_copies_if_apart()
    }

    /// `place` gives the thread and what the totals stand for.
    pub(crate) fn write_totals(&mut self, place: &ChunkHeader, payload: Vec<u8>) -> io::Result<()> {
        self.payload = payload;
        self.write_chunk(&ChunkHeader {
            kind: ChunkKind::Totals,
            run: self.run,
            process: self.process,
            packing: Packing::Alone,
            ..*place
        })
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
        if !self.is_clock_written {
            self.payload.clear();
            self.write_chunk(&self.header(ChunkKind::Heartbeat))?;
        }
        self.write_copies()
    }

    /// Marks the recording as ended at `at`; write every stream's events first. Recording may go on afterwards, as it
    /// does when a program survives a signal.
    pub fn write_ending(&mut self, kind: EndingKind, code: u32, at: Ticks) -> io::Result<()> {
        self.define(EndingDefinition { kind, code, at, events: self.events_written })?;
        self.write_definitions()?;
        self.end_references()?;
        self.write_copies()?;
        self.output.flush()
    }

    fn header(&self, kind: ChunkKind) -> ChunkHeader {
        ChunkHeader { rank: self.rank, ..ChunkHeader::new(kind, self.run, self.process, self.clock) }
    }

    /// Returns how much of `stored` the payload takes.
    fn compress(&mut self) -> io::Result<usize> {
        if self.payload.len() > MAX_RAW_LEN {
            return Err(io::Error::other(format!("a definition exceeds the limit of {} MiB", MAX_RAW_LEN >> 20)));
        }
        self.stored.resize(self.stored.len().max(lz4_flex::block::get_maximum_output_size(self.payload.len())), 0);
        lz4_flex::block::compress_into(&self.payload, &mut self.stored).map_err(io::Error::other)
    }

    fn write_chunk(&mut self, header: &ChunkHeader) -> io::Result<()> {
        let stored_len = self.compress()?;
        self.chunk.clear();
        header.seal(&self.stored[..stored_len], self.payload.len(), &mut self.chunk);
        self.write_sealed()
    }

    fn write_sealed(&mut self) -> io::Result<()> {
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
