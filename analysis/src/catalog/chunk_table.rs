//! Where one row's chunks lie. It is kept encoded, as a large trace has ten million chunks.

use rankline_trace_format::{Ticks, varint};
use serde::{Deserialize, Serialize};

use super::RowId;
use crate::store::Offsets;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ChunkRef {
    pub shard: u32,
    pub offset: u64,
    pub first_tick: Ticks,
    pub last_tick: Ticks,
    pub events: u32,
    /// Events between the previous chunk and this one are lost.
    pub after_gap: bool,
    /// Later chunks may be compressed against it.
    pub is_reference: bool,
    pub has_refusals: bool,
}

/// Chunks in order of time, each as its differences from the one before.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct ChunkTable(#[serde(with = "serde_bytes")] pub Vec<u8>);

impl ChunkTable {
    /// `chunks` must not overlap in time.
    pub fn encode(chunks: &[ChunkRef]) -> Self {
        let mut bytes = Vec::with_capacity(chunks.len() * 12 + 8);
        let mut previous = ChunkRef::default();
        for chunk in chunks {
            varint::put_signed(&mut bytes, i64::from(chunk.shard) - i64::from(previous.shard));
            varint::put_signed(&mut bytes, chunk.offset.wrapping_sub(previous.offset) as i64);
            varint::put(&mut bytes, chunk.first_tick.0 - previous.last_tick.0);
            varint::put(&mut bytes, chunk.last_tick.0 - chunk.first_tick.0);
            let flags =
                u64::from(chunk.has_refusals) << 2 | u64::from(chunk.is_reference) << 1 | u64::from(chunk.after_gap);
            varint::put(&mut bytes, u64::from(chunk.events) << 3 | flags);
            previous = *chunk;
        }
        Self(bytes)
    }

    /// `None` if `bytes` are malformed.
    pub fn decode(mut bytes: &[u8], shard_count: usize) -> Option<Vec<ChunkRef>> {
        let mut chunks = Vec::with_capacity(bytes.len() / 10);
        let mut previous = ChunkRef::default();
        while !bytes.is_empty() {
            let input = &mut bytes;
            let shard = u32::try_from(i64::from(previous.shard).checked_add(varint::take_signed(input)?)?).ok()?;
            let offset = previous.offset.wrapping_add_signed(varint::take_signed(input)?);
            let first_tick = Ticks(previous.last_tick.0.checked_add(varint::take(input)?)?);
            let last_tick = Ticks(first_tick.0.checked_add(varint::take(input)?)?);
            let events = varint::take(input)?;
            if shard as usize >= shard_count {
                return None;
            }
            previous = ChunkRef {
                shard,
                offset,
                first_tick,
                last_tick,
                events: (events >> 3) as u32,
                has_refusals: events & 4 != 0,
                is_reference: events & 2 != 0,
                after_gap: events & 1 == 1,
            };
            chunks.push(previous);
        }
        Some(chunks)
    }
}

/// Those of all rows, end to end. Kept one by one, they would riddle the heap for all that is allocated later.
pub(crate) struct ChunkTables {
    bytes: Vec<u8>,
    offsets: Offsets,
}

impl ChunkTables {
    pub fn new(tables: Vec<ChunkTable>) -> Self {
        let offsets: Offsets = tables.iter().map(|table| table.0.len()).collect();
        let mut bytes = Vec::with_capacity(offsets.total());
        tables.into_iter().for_each(|table| bytes.extend(table.0));
        Self { bytes, offsets }
    }

    pub fn encoded(&self, row: RowId) -> &[u8] {
        &self.bytes[self.offsets.of(row.index())]
    }

    pub fn chunks(&self, row: RowId) -> Vec<ChunkRef> {
        ChunkTable::decode(self.encoded(row), usize::MAX).expect("made by `encode`")
    }
}
