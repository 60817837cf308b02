//! Finds a loop in a thread's buffer. Only tight loops make events fast enough for their cost to matter, and there each
//! round differs from the last in nothing but its ticks.

use crate::event::record_len;

/// The bits of a head that are the format's. Others mark an entry that is not for the encoder.
pub(super) const PLAIN_HEAD: u64 = 0xffff;

/// One round of a loop, in a buffer of entries that are each a tick and a record.
pub(super) struct Cycle {
    /// Where each entry starts.
    pub starts: Vec<usize>,
    /// Zero for a tick, all ones for any other word.
    mask: Vec<u64>,
}

impl Cycle {
    /// A longer round takes so long that the cost of its events does not show.
    pub const MOST_ENTRIES: usize = 512;

    /// The shortest round that `entries` start with twice over.
    pub fn find(entries: &[u64]) -> Option<Self> {
        let mut cycle = Self { starts: Vec::new(), mask: Vec::new() };
        while cycle.starts.len() < Self::MOST_ENTRIES {
            let head = entries.get(cycle.len() + 1).filter(|&&head| head <= PLAIN_HEAD)?;
            cycle.starts.push(cycle.len());
            cycle.mask.push(0);
            cycle.mask.resize(cycle.len() + record_len(*head), u64::MAX);
            let (first, second) = entries.get(..2 * cycle.len())?.split_at(cycle.len());
            if first.iter().zip(second).zip(&cycle.mask).all(|((first, second), mask)| (first ^ second) & mask == 0) {
                return Some(cycle);
            }
        }
        None
    }

    /// In words.
    pub fn len(&self) -> usize {
        self.mask.len()
    }

    /// Whether two rounds hold the same records. Without an early exit it compiles to vector instructions.
    #[inline(always)]
    pub fn is_same(&self, first: &[u64], second: &[u64]) -> bool {
        first.iter().zip(second).zip(&self.mask).fold(0, |bits, ((first, second), mask)| bits | (first ^ second) & mask)
            == 0
    }

    /// The ticks and records of a round.
    pub fn entries<'a>(&self, round: &'a [u64]) -> impl Iterator<Item = (u64, &'a [u64])> {
        self.starts.iter().map(move |&start| (round[start], &round[start + 1..][..record_len(round[start + 1])]))
    }
}
