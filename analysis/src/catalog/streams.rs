//! Puts each thread's chunks in order, and notes what is missing between them.

use rankline_trace_format::{ChunkHeader, Packing, ThreadId, Ticks};
use serde::{Deserialize, Serialize};

use super::Summarised;
use super::chunk_table::{ChunkRef, ChunkTable};

/// An event chunk as its header describes it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SeenChunk {
    place: ChunkRef,
    pub thread: ThreadId,
    pub sequence: u32,
    packing: Packing,
    events_before: u64,
    lost_events: u32,
    /// False when only the header survives.
    is_sound: bool,
}

impl SeenChunk {
    pub fn new(header: &ChunkHeader, shard: u32, offset: usize, is_sound: bool) -> Self {
        let &ChunkHeader { thread, sequence, first_tick, last_tick, events_before, events, lost_events, .. } = header;
        let (offset, packing, is_reference) = (offset as u64, header.packing, header.packing == Packing::Reference);
        let place = ChunkRef {
            shard,
            offset,
            first_tick,
            last_tick,
            events,
            after_gap: false,
            is_reference,
            has_refusals: header.has_refusals,
        };
        Self { place, thread, sequence, packing, events_before, lost_events, is_sound }
    }
}

/// Which worker holds a row's chunk table, and where in its list.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct TableLocation {
    pub worker: u32,
    pub number: u32,
}

/// What one thread's chunks add up to.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Stream {
    pub thread: ThreadId,
    pub table: TableLocation,
    pub events: u64,
    /// How many events the thread had written by its last chunk that left a header.
    pub events_written: u64,
    pub events_dropped: u64,
    pub summarised: Option<Box<Summarised>>,
    pub starts_after_gap: bool,
    pub ends_damaged: bool,
    /// The shard and the offset of its last sound chunk.
    pub last_place: Option<(u32, u64)>,
    /// From all its headers, sound or not.
    pub first_tick: Option<Ticks>,
    pub last_tick: Ticks,
}

/// One process's streams, of which there is at least one.
pub(super) fn streams(mut seen: Vec<SeenChunk>, totals: &[(ThreadId, Summarised)]) -> Vec<(Stream, ChunkTable)> {
    if seen.is_empty() {
        return vec![Default::default()];
    }
    seen.sort_by_key(|chunk| (chunk.thread, chunk.sequence, !chunk.is_sound));
    // Totals that overlap the events would count them twice.
    let totals_before = |first: &SeenChunk| {
        let fits =
            |totals: &Summarised| totals.sequence <= first.sequence && totals.last_tick <= first.place.first_tick;
        totals.iter().find(|(thread, totals)| *thread == first.thread && fits(totals)).map(|&(_, totals)| totals)
    };
    seen.chunk_by(|a, b| a.thread == b.thread).map(|seen| stream(seen, totals_before(&seen[0]))).collect()
}

/// `seen` is sorted by sequence number, sound chunks first.
fn stream(seen: &[SeenChunk], summarised: Option<Summarised>) -> (Stream, ChunkTable) {
    let mut stream = Stream {
        thread: seen[0].thread,
        first_tick: seen
            .iter()
            .map(|chunk| chunk.place.first_tick)
            .chain(summarised.map(|totals| totals.first_tick))
            .min(),
        summarised: summarised.map(Box::new),
        last_tick: seen.iter().map(|chunk| chunk.place.last_tick).max().unwrap_or_default(),
        ..Stream::default()
    };
    let (mut chunks, mut expected) =
        (Vec::<ChunkRef>::with_capacity(seen.len()), summarised.map_or(0, |totals| totals.sequence));
    let mut last_reference = None;
    for chunk in seen.chunk_by(|a, b| a.sequence == b.sequence).map(|copies| copies[0]) {
        stream.events_written = chunk.events_before.saturating_add(chunk.place.events.into());
        stream.events_dropped += u64::from(chunk.lost_events);
        let lacks_reference = matches!(chunk.packing, Packing::Against(back) if last_reference != Some(chunk.sequence.wrapping_sub(back)));
        stream.ends_damaged = !chunk.is_sound
            || lacks_reference
            || chunks.last().is_some_and(|last| last.last_tick > chunk.place.first_tick);
        if !stream.ends_damaged {
            let after_gap = chunk.sequence != expected || chunk.lost_events > 0;
            chunks.push(ChunkRef { after_gap, ..chunk.place });
            stream.events += u64::from(chunk.place.events);
            expected = chunk.sequence.wrapping_add(1);
            last_reference = if chunk.place.is_reference { Some(chunk.sequence) } else { last_reference };
        }
    }
    stream.starts_after_gap = summarised.is_none() && chunks.first().is_some_and(|chunk| chunk.after_gap);
    stream.last_place = chunks.last().map(|chunk| (chunk.shard, chunk.offset));
    (stream, ChunkTable::encode(&chunks))
}
