//! The distinct records of one chunk. A loop repeats the same few, so a chunk stores each once and then its number.

use crate::event::{MAX_RECORD_WORDS, record_len};
use crate::varint;

/// A record with zeros behind it.
type Padded = [u64; MAX_RECORD_WORDS];

/// Numbers records in order of first use, and keeps a note `T` with each.
pub(super) struct Dictionary<T> {
    entries: Vec<(Padded, T)>,
    /// Open addressing: an entry's number plus one, or zero.
    table: Vec<u16>,
    word_count: usize,
}

/// The table starts small because a process may have thousands of quiet threads.
const FIRST_TABLE_LEN: usize = 64;
/// A collision is a branch that nothing predicts.
const SLOTS_PER_ENTRY: usize = 8;

/// Zeros behind the record do not change it.
#[inline(always)]
fn hash(record: &[u64]) -> usize {
    // The fields are small numbers, so each gets bits of its own.
    let folded = record.iter().zip(0..).fold(0u64, |sum, (word, place)| sum.wrapping_add(word.rotate_left(7 * place)));
    (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize
}

/// `==` would call memcmp, which costs more than these few words. The heads hold the lengths.
#[inline(always)]
fn is_same(stored: &Padded, record: &[u64]) -> bool {
    stored.iter().zip(record).fold(0, |bits, (one, other)| bits | (one ^ other)) == 0
}

impl<T> Dictionary<T> {
    pub fn new() -> Self {
        Self { entries: Vec::new(), table: vec![0; FIRST_TABLE_LEN], word_count: 0 }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn word_count(&self) -> usize {
        self.word_count
    }

    /// The record's number and note. `note` is called for a new record only.
    #[inline(always)]
    pub fn intern<const N: usize>(&mut self, record: [u64; N], note: impl FnOnce(&Padded) -> T) -> (usize, &mut T) {
        let number = self.find(&record).unwrap_or_else(|slot| {
            self.insert(slot, std::array::from_fn(|place| record.get(place).copied().unwrap_or(0)), note)
        });
        (number, &mut self.entries[number].1)
    }

    #[inline(always)]
    pub fn note(&mut self, number: usize) -> &mut T {
        &mut self.entries[number].1
    }

    /// Its number, or else the empty slot where it belongs.
    #[inline(always)]
    fn find(&self, record: &[u64]) -> Result<usize, usize> {
        let mut slot = hash(record);
        loop {
            slot &= self.table.len() - 1;
            let number = usize::from(self.table[slot]).wrapping_sub(1);
            match self.entries.get(number) {
                None => return Err(slot),
                Some((stored, _)) if is_same(stored, record) => return Ok(number),
                Some(_) => slot += 1,
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn insert(&mut self, slot: usize, record: Padded, note: impl FnOnce(&Padded) -> T) -> usize {
        self.entries.push((record, note(&record)));
        self.word_count += record_len(record[0]);
        self.table[slot] = self.entries.len() as u16;
        if self.entries.len() * SLOTS_PER_ENTRY > self.table.len() {
            self.grow();
        }
        self.entries.len() - 1
    }

    #[cold]
    fn grow(&mut self) {
        self.table = vec![0; self.table.len() * 2];
        for number in 0..self.entries.len() {
            if let Err(slot) = self.find(&self.entries[number].0) {
                self.table[slot] = number as u16 + 1;
            }
        }
    }

    /// Writes the count, then each record's kind, argument count and arguments; and starts afresh.
    pub fn drain_into(&mut self, out: &mut Vec<u8>) {
        varint::put(out, self.entries.len() as u64);
        for (record, _) in self.entries.drain(..) {
            // Readers take missing arguments as zero.
            let arguments = &record[1..=record[1..].iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)];
            out.extend([record[0] as u8, arguments.len() as u8]);
            arguments.iter().for_each(|&word| varint::put(out, word));
        }
        self.table.fill(0);
        self.word_count = 0;
    }
}
