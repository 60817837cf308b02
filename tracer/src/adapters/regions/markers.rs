//! Numbers the texts of markers. A program may put its step into each, so a new text allocates nothing where it can.

use std::hash::BuildHasher;
use std::sync::Mutex;

use rankline_trace_format::{Event, TextDefinition, TextId};
use rustc_hash::FxBuildHasher;

use crate::core::recorder::Recorder;
use crate::core::shared::instruction::{self, MOST_TEXT_BYTES};
use crate::core::signal_masks::with_signals_blocked;
use crate::core::{clock, definitions, lock};

pub const MAX_LEN: usize = 4096;
const REMEMBERED_BYTES: usize = 64 << 10;
const REMEMBERED_TEXTS: usize = 2048;
const SLOTS: usize = 2 * REMEMBERED_TEXTS;

/// The latest texts. When it is full, it starts afresh.
struct Texts {
    bytes: [u8; REMEMBERED_BYTES],
    /// Where each ends.
    ends: [u32; REMEMBERED_TEXTS],
    count: usize,
    first_id: u32,
    /// Open addressing: a text's place plus one, or zero.
    slots: [u16; SLOTS],
}

static TEXTS: Mutex<Texts> = Mutex::new(Texts { bytes: [0; _], ends: [0; _], count: 0, first_id: 0, slots: [0; _] });

impl Texts {
    fn start(&self, place: usize) -> usize {
        place.checked_sub(1).map_or(0, |before| self.ends[before] as usize)
    }

    /// Also says whether it is new.
    fn id(&mut self, text: &[u8]) -> (TextId, bool) {
        let mut slot = FxBuildHasher.hash_one(text) as usize % SLOTS;
        while let Some(place) = usize::from(self.slots[slot]).checked_sub(1) {
            if self.bytes[self.start(place)..self.start(place + 1)] == *text {
                return (TextId(self.first_id.wrapping_add(place as u32)), false);
            }
            slot = (slot + 1) % SLOTS;
        }
        let (start, id) = (self.start(self.count), self.first_id.wrapping_add(self.count as u32));
        if self.count == REMEMBERED_TEXTS || start + text.len() > REMEMBERED_BYTES {
            self.slots.fill(0);
            (self.first_id, self.count) = (id, 0);
            return self.id(text);
        }
        self.bytes[start..][..text.len()].copy_from_slice(text);
        self.ends[self.count] = (start + text.len()) as u32;
        self.count += 1;
        self.slots[slot] = self.count as u16;
        (TextId(id), true)
    }
}

/// `text` has at most [`MAX_LEN`] bytes.
pub fn record(recorder: &mut Recorder, text: &[u8]) {
    let (tick, (id, is_new)) = (clock::now(), lock(&TEXTS).id(text));
    if is_new && text.len() <= MOST_TEXT_BYTES {
        let mut words = [[0; 8]; 1 + MOST_TEXT_BYTES / 8];
        words[0] = (u64::from(id.0) | (text.len() as u64) << 32).to_ne_bytes();
        words[1..].as_flattened_mut()[..text.len()].copy_from_slice(text);
        recorder.instruct(tick, instruction::DEFINE_TEXT, words.map(u64::from_ne_bytes));
    } else if is_new {
        // Once, and not for each allocation.
        with_signals_blocked(|| definitions::define(TextDefinition { id, text: String::from_utf8_lossy(text).into() }));
    }
    recorder.record(tick, Event::Marker { text: id });
}
