//! The buffer between one thread and the writer: a ring of entries, each a tick and a record, with no lock.
//!
//! Positions count words and never wrap. An entry that starts near the end runs on into spare words, so that it is
//! always in one piece.
#![allow(unsafe_code)]

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use rankline_trace_format::{MAX_RECORD_WORDS, Ticks, record_len};

use super::ring_memory::{AtomicU64, CAPACITY, Words};

const MAX_ENTRY_WORDS: usize = 1 + MAX_RECORD_WORDS;
pub const WORDS: usize = CAPACITY + MAX_ENTRY_WORDS;

/// Keeps what different cores write on different cache lines.
#[repr(align(128))]
#[derive(Default)]
pub struct Apart<T>(pub T);

#[derive(Default)]
pub struct Ring {
    published: Apart<AtomicU64>,
    released: Apart<AtomicU64>,
}

/// # Safety
/// There must be [`WORDS`] words, and no other producer or consumer may be using them.
pub unsafe fn new(ring: &'static Ring, words: Words) -> (Producer, Consumer) {
    (Producer { words, ring, position: 0, limit: 0 }, Consumer { words, ring, position: 0 })
}

pub struct Producer {
    words: Words,
    ring: &'static Ring,
    position: u64,
    /// Any entry may start before here.
    limit: u64,
}

impl Producer {
    /// How many words have been written.
    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn gauge(&self) -> Gauge {
        Gauge(self.ring)
    }

    /// Writes and publishes an entry whose head has `flags` added, unless the allowance is used up.
    #[inline(always)]
    #[must_use]
    pub fn try_push(&mut self, tick: Ticks, flags: u64, record: &[u64]) -> bool {
        if self.position >= self.limit {
            std::hint::cold_path();
            return false;
        }
        assert!(record.len() <= MAX_RECORD_WORDS && record.len() == record_len(record[0] | flags));
        let (words, ring, index) = (self.words, self.ring, self.position as usize % CAPACITY);
        let end = self.position + 1 + record.len() as u64;
        words.prepare_beyond(index);
        // SAFETY: the spare words cover an entry at any index, and below the limit the consumer is done with them.
        unsafe {
            words.write(index, tick.0);
            words.write(index + 1, record[0] | flags);
            for (offset, &word) in record.iter().enumerate().skip(1) {
                words.write(index + 1 + offset, word);
            }
        }
        ring.published.0.store(end, Release);
        self.position = end;
        true
    }

    /// The same for a few entries, each a tick and a record of one word.
    #[inline(always)]
    #[must_use]
    pub fn try_push_short<const N: usize>(&mut self, entries: [[u64; 2]; N]) -> bool {
        const { assert!(2 * N <= MAX_ENTRY_WORDS) };
        let (words, ring, mut position) = (self.words, self.ring, self.position);
        if position >= self.limit {
            return false;
        }
        words.prepare_beyond(position as usize % CAPACITY);
        for [tick, head] in entries {
            debug_assert_eq!(record_len(head), 1);
            let index = position as usize % CAPACITY;
            // SAFETY: as above, for together they are no longer than one entry may be.
            unsafe {
                words.write(index, tick);
                words.write(index + 1, head);
            }
            position += 2;
        }
        ring.published.0.store(position, Release);
        self.position = position;
        true
    }

    /// Allows entries up to `position`, as far as the consumer has made room and `reserve` words stay free. Says
    /// whether the next one fits.
    pub fn allow_up_to(&mut self, position: u64, reserve: u64) -> bool {
        let room_ends = self.ring.released.0.load(Acquire) + (CAPACITY - MAX_ENTRY_WORDS) as u64 - reserve;
        self.limit = position.min(room_ends + 1);
        self.position < self.limit
    }

    /// Takes back all that was written. Having the consumer shows that nothing reads meanwhile.
    pub fn rewind(&mut self, consumer: &mut Consumer) {
        (self.position, consumer.position) = (0, 0);
        self.ring.published.0.store(0, Release);
    }

    /// Makes the next push fail.
    #[inline(always)]
    pub fn revoke(&mut self) {
        self.limit = 0;
    }
}

/// Tells anyone how far the producer has got.
pub struct Gauge(&'static Ring);

impl Gauge {
    pub fn published(&self) -> u64 {
        self.0.published.0.load(Acquire)
    }
}

pub struct Consumer {
    words: Words,
    ring: &'static Ring,
    position: u64,
}

impl Consumer {
    /// The position up to which entries can be consumed now.
    pub fn published(&self) -> u64 {
        self.ring.published.0.load(Acquire)
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// The tick of the next entry, if that starts before `end`.
    pub fn next_tick(&self, end: u64) -> Option<Ticks> {
        let index = self.position as usize % CAPACITY;
        // SAFETY: the entry has been published.
        (self.position < end.min(self.published())).then(|| Ticks(unsafe { self.words.read(index, 1)[0] }))
    }

    /// Offers the entries that start before `end` to `consume`, oldest first.
    ///
    /// `consume` gets words that start with a whole entry, and returns how many it took, which must be whole entries, or
    /// `None` to stop.
    #[inline(always)]
    pub fn consume(&mut self, end: u64, mut consume: impl FnMut(&[u64]) -> Option<usize>) {
        let end = end.min(self.published());
        while self.position < end {
            let index = self.position as usize % CAPACITY;
            // SAFETY: the producer wrote whole entries before it published them, and waits for their release.
            let words = unsafe {
                let first_len = 1 + record_len(self.words.read(index + 1, 1)[0]);
                self.words.read(index, ((end - self.position) as usize).min(CAPACITY - index).max(first_len))
            };
            let Some(taken) = consume(words) else { return };
            self.position += taken as u64;
        }
    }

    /// Gives back the room of what has been consumed.
    pub fn release(&mut self) {
        self.ring.released.0.store(self.position, Release);
    }

    /// How many words are consumed and not released.
    pub fn held(&self) -> u64 {
        self.position - self.ring.released.0.load(Relaxed)
    }

    /// Goes on from where an earlier consumer stood.
    ///
    /// # Safety
    /// That one must have released nothing beyond.
    pub unsafe fn resume(&mut self, position: u64) {
        self.position = position;
    }
}

/// The tick and the record that `words` start with.
#[inline(always)]
pub fn first_entry(words: &[u64]) -> (Ticks, &[u64]) {
    (Ticks(words[0]), &words[1..=record_len(words[1])])
}
