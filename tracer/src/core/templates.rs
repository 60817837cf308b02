//! The records that a thread's templates stand for. They lie beside its ring, where the writer and the keeper read them.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankline_trace_format::{Event, MAX_RECORD_WORDS, Template};

use super::ring_memory::CAPACITY;

/// The first numbers are OpenMP's, and stand for the same records for ever. The others are those of a [`TemplateStock`].
pub const PERMANENT: usize = 1024;
const IN_STOCK: usize = Template::COUNT - PERMANENT;

/// A full table serves for so many of the ring's words, and then makes way for what the program does by now.
const WORDS_WHILE_FULL: u64 = 16 * CAPACITY as u64;
/// After these the last entry that names a withdrawn template has left the ring, and so lies in an earlier chunk.
const WORDS_UNTIL_REUSE: u64 = 2 * CAPACITY as u64;

pub struct TemplateTable([[AtomicU64; MAX_RECORD_WORDS]; Template::COUNT]);

impl TemplateTable {
    /// The entry that names it has been published after it.
    pub fn record(&self, number: usize) -> [u64; MAX_RECORD_WORDS] {
        self.0[number].each_ref().map(|word| word.load(Relaxed))
    }

    /// Makes `first` and the next number stand for the start and the end of something. A message's size must be 0.
    pub fn define(&self, first: usize, events: [Event; 2]) -> Option<[Template; 2]> {
        let templates = [Template::new(first)?, Template::new(first + 1)?];
        for (place, event) in self.0[first..].iter().zip(events) {
            let record = event.record();
            let words = record.words().iter().copied().chain(std::iter::repeat(0));
            place.iter().zip(words).for_each(|(place, word)| place.store(word, Relaxed));
        }
        Some(templates)
    }
}

/// The thread's side of its table. Positions are those of its ring.
#[derive(Default)]
pub struct TemplateStock {
    used: usize,
    /// Of the last template that was made, or before which none may be.
    position: u64,
}

pub enum Refusal {
    /// The record goes into the ring as it is.
    NotNow,
    /// The same, and from the next call on no earlier template may be named.
    Withdrawn,
}

impl TemplateStock {
    /// Whether asking is of any use.
    #[inline(always)]
    pub fn is_open(&self, position: u64) -> bool {
        position >= self.position + if self.used == IN_STOCK { WORDS_WHILE_FULL } else { 0 }
    }

    /// See [`TemplateTable::define`].
    pub fn make(&mut self, table: &TemplateTable, position: u64, events: [Event; 2]) -> Result<[Template; 2], Refusal> {
        if !self.is_open(position) {
            return Err(Refusal::NotNow);
        }
        let Some(templates) = table.define(PERMANENT + self.used, events) else {
            *self = Self { used: 0, position: position + WORDS_UNTIL_REUSE };
            return Err(Refusal::Withdrawn);
        };
        *self = Self { used: self.used + 2, position };
        Ok(templates)
    }
}
