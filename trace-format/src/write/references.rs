//! Makes a trickle of events cheap. A thread that fills no chunk between two flushes says nearly the same in each, so
//! its small chunks are compressed against an earlier one, the reference. That is written twice, as others need it.

use rustc_hash::FxHashMap;

use crate::header::{ChunkHeader, Packing};
use crate::ids::ThreadId;

/// A chunk with a longer payload is no trickle.
const LARGEST_PAYLOAD: usize = 8 << 10;
/// A reference gives way to a much shorter chunk once so many in a row have had no use for it.
const MOST_MISSES: u32 = 8;
/// Bounds what the loss of both copies costs.
const MOST_USES: u32 = 64;
/// By then the copy lies well apart from the original.
const USES_BEFORE_COPY: u32 = 8;

#[derive(Default)]
struct Reference {
    sequence: u32,
    raw: Vec<u8>,
    /// As it was written, until its copy has been.
    chunk: Vec<u8>,
    uses: u32,
    misses: u32,
}

impl Reference {
    fn copy_if_used(&mut self, copies: &mut Vec<u8>) {
        if self.uses > 0 {
            copies.append(&mut self.chunk);
        }
    }
}

#[derive(Default)]
pub(super) struct References {
    of_threads: FxHashMap<ThreadId, Reference>,
    /// To be written after the chunk at hand.
    pub due_copies: Vec<u8>,
    shorter: Vec<u8>,
}

impl References {
    /// Appends the event chunk whose payload is `raw`, and `stored` when it is compressed by itself.
    pub fn seal(&mut self, header: &ChunkHeader, raw: &[u8], stored: &[u8], out: &mut Vec<u8>) {
        if raw.len() > LARGEST_PAYLOAD {
            return header.seal(stored, raw.len(), out);
        }
        let reference = self.of_threads.entry(header.thread).or_default();
        if !reference.raw.is_empty() && reference.uses < MOST_USES {
            self.shorter.resize(lz4_flex::block::get_maximum_output_size(raw.len()), 0);
            let len = lz4_flex::block::compress_into_with_dict(raw, &mut self.shorter, &reference.raw);
            // Less would not repay the copy.
            if let Some(len) = len.ok().filter(|len| 5 * len <= 3 * stored.len()) {
                let packing = Packing::Against(header.sequence.wrapping_sub(reference.sequence));
                ChunkHeader { packing, ..*header }.seal(&self.shorter[..len], raw.len(), out);
                (reference.uses, reference.misses) = (reference.uses + 1, 0);
                if reference.uses == USES_BEFORE_COPY {
                    reference.copy_if_used(&mut self.due_copies);
                }
                return;
            }
            reference.misses += 1;
            if 2 * raw.len() < reference.raw.len() && reference.misses < MOST_MISSES {
                return header.seal(stored, raw.len(), out);
            }
        }
        ChunkHeader { packing: Packing::Reference, ..*header }.seal(stored, raw.len(), out);
        reference.copy_if_used(&mut self.due_copies);
        *reference = Reference { sequence: header.sequence, raw: raw.into(), chunk: out.clone(), uses: 0, misses: 0 };
    }

    /// Later chunks will need none of those so far.
    pub fn end(&mut self) {
        self.of_threads.drain().for_each(|(_, mut reference)| reference.copy_if_used(&mut self.due_copies));
    }

    /// At most how many bytes the copies that are still to come will take.
    pub fn unwritten_len(&self) -> usize {
        self.of_threads.values().map(|reference| reference.chunk.len()).sum()
    }
}
