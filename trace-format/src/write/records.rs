//! A chunk's records while it is filled. Each is one word until the end, when tight loops make columns of them.

use crate::varint;

/// Stands for a time that takes more than two bytes.
const LONG: u16 = 1 << 14;

#[derive(Clone, Copy)]
#[repr(C, align(4))]
struct Entry {
    /// In the dictionary.
    number: u16,
    /// Ticks since the previous record.
    elapsed: u16,
}

#[derive(Default)]
pub(super) struct Records {
    entries: Vec<Entry>,
    /// Each with the place of its entry.
    long_times: Vec<(usize, u64)>,
}

impl Records {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    #[inline(always)]
    pub fn push(&mut self, number: u16, elapsed: u64) {
        let elapsed = if elapsed < LONG.into() { elapsed as u16 } else { self.push_long(elapsed) };
        self.entries.push(Entry { number, elapsed });
    }

    #[inline(never)]
    fn push_long(&mut self, elapsed: u64) -> u16 {
        self.long_times.push((self.len(), elapsed));
        LONG
    }

    /// Of both columns.
    pub fn most_bytes(&self) -> usize {
        4 * self.len() + varint::LONGEST * self.long_times.len()
    }

    /// Appends the record column behind its length. All numbers are below `distinct`.
    pub fn put_numbers(&self, distinct: usize, out: &mut Vec<u8>) {
        let code = |entry: &Entry| 2 * entry.number + u16::from(entry.elapsed == 0);
        if 2 * distinct <= 0x80 {
            varint::put(out, self.len() as u64);
            return out.extend(self.entries.iter().map(|entry| code(entry) as u8));
        }
        varint::put(out, (self.len() + self.entries.iter().filter(|entry| entry.number >= 0x40).count()) as u64);
        put_short::<true>(&self.entries, code, out);
    }

    /// Appends the time column, and starts afresh.
    pub fn drain_times(&mut self, out: &mut Vec<u8>) {
        let mut start = 0;
        for (place, time) in self.long_times.drain(..) {
            put_short::<false>(
                &self.entries[std::mem::replace(&mut start, place + 1)..place],
                |entry| entry.elapsed,
                out,
            );
            varint::put(out, time);
        }
        put_short::<false>(&self.entries[start..], |entry| entry.elapsed, out);
        self.entries.clear();
    }
}

/// Appends a varint of one or two bytes for each entry. It takes no branch, as nothing predicts times.
#[inline(always)]
fn put_short<const KEEPS_ZEROS: bool>(entries: &[Entry], value_of: impl Fn(&Entry) -> u16, out: &mut Vec<u8>) {
    // A block's bytes can be counted in a byte, which needs no check of bounds.
    const BLOCK_LEN: usize = 120;
    let (mut pairs, mut room) = ([0u16; BLOCK_LEN], [0; u8::MAX as usize + 2]);
    for block in entries.chunks(BLOCK_LEN) {
        // In a loop of its own, which is done with vectors.
        for (pair, value) in pairs.iter_mut().zip(block.iter().map(&value_of)) {
            *pair = (value + (value & !0x7f)) | u16::from(value >= 0x80) << 7;
        }
        let mut len = 0u8;
        for &pair in &pairs[..block.len()] {
            room[len.into()..][..2].copy_from_slice(&pair.to_le_bytes());
            len += u8::from(KEEPS_ZEROS || pair != 0) + u8::from(pair > 0xff);
        }
        out.extend_from_slice(&room[..len.into()]);
    }
}
