//! The distinct records of one chunk. A loop repeats the same few, so a chunk stores each once and then its number.

use std::hash::Hasher;

use rustc_hash::FxHasher;

use crate::varint;

struct Entry<T> {
    start: u32,
    len: u16,
    /// The entry that came next last time: in a loop it is right again, and saves the hashing.
    successor: u16,
    note: T,
}

/// Numbers records in order of first use, and keeps a note `T` with each.
pub(super) struct Dictionary<T> {
    words: Vec<u64>,
    entries: Vec<Entry<T>>,
    /// Open addressing: an entry's number plus one, or zero.
    table: Vec<u16>,
    previous: usize,
}

/// The table starts small because a process may have thousands of quiet threads.
const FIRST_TABLE_LEN: usize = 64;

fn hash(record: &[u64]) -> usize {
    let mut hasher = FxHasher::default();
    record.iter().for_each(|&word| hasher.write_u64(word));
    hasher.finish() as usize
}

impl<T: Copy> Dictionary<T> {
    pub fn new() -> Self {
        Self { words: Vec::new(), entries: Vec::new(), table: vec![0; FIRST_TABLE_LEN], previous: 0 }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn word_count(&self) -> usize {
        self.words.len()
    }

    #[inline(always)]
    fn record(&self, entry: &Entry<T>) -> &[u64] {
        &self.words[entry.start as usize..][..entry.len.into()]
    }

    #[inline(always)]
    fn holds(&self, entry: &Entry<T>, record: &[u64]) -> bool {
        // A slice comparison would call memcmp, which costs more than these few words.
        let stored = self.record(entry);
        stored.len() == record.len() && stored.iter().zip(record).all(|(stored, word)| stored == word)
    }

    /// The record's number and note. `note` is called for a new record only.
    #[inline(always)]
    pub fn intern(&mut self, record: &[u64], note: impl FnOnce() -> T) -> (usize, T) {
        if let Some(previous) = self.entries.get(self.previous) {
            let number = usize::from(previous.successor);
            let entry = &self.entries[number];
            if self.holds(entry, record) {
                self.previous = number;
                return (number, entry.note);
            }
        }
        let number = self.find_or_insert(record, note);
        self.entries[self.previous].successor = number as u16;
        self.previous = number;
        (number, self.entries[number].note)
    }

    #[inline(never)]
    fn find_or_insert(&mut self, record: &[u64], note: impl FnOnce() -> T) -> usize {
        let slot = self.slot_of(record);
        if let Some(number) = usize::from(self.table[slot]).checked_sub(1) {
            return number;
        }
        self.entries.push(Entry {
            start: self.words.len() as u32,
            len: record.len() as u16,
            successor: 0,
            note: note(),
        });
        self.words.extend_from_slice(record);
        self.table[slot] = self.entries.len() as u16;
        if self.entries.len() * 2 > self.table.len() {
            self.grow();
        }
        self.entries.len() - 1
    }

    /// The slot that holds `record`, or the empty one where it belongs.
    #[inline]
    fn slot_of(&self, record: &[u64]) -> usize {
        let mask = self.table.len() - 1;
        let mut slot = hash(record) & mask;
        while self.table[slot] != 0 && !self.holds(&self.entries[usize::from(self.table[slot]) - 1], record) {
            slot = (slot + 1) & mask;
        }
        slot
    }

    fn grow(&mut self) {
        self.table = vec![0; self.table.len() * 2];
        for number in 0..self.entries.len() {
            let slot = self.slot_of(self.record(&self.entries[number]));
            self.table[slot] = number as u16 + 1;
        }
    }

    /// Writes the count, then each record's kind, argument count and arguments; and starts afresh.
    pub fn drain_into(&mut self, out: &mut Vec<u8>) {
        varint::put(out, self.entries.len() as u64);
        for entry in &self.entries {
            let record = self.record(entry);
            // Readers take missing arguments as zero.
            let arguments = &record[1..=record[1..].iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)];
            out.extend([record[0] as u8, arguments.len() as u8]);
            arguments.iter().for_each(|&word| varint::put(out, word));
        }
        self.words.clear();
        self.entries.clear();
        self.table.fill(0);
        self.previous = 0;
    }
}
