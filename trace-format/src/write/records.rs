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
    long_times: Vec<u64>,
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
        self.long_times.push(elapsed);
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
        put_short(&self.entries, |entry| (true, code(entry)), out);
    }

    /// Appends the time column, and starts afresh.
    pub fn drain_times(&mut self, out: &mut Vec<u8>) {
        let mut long_times = self.long_times.drain(..);
        for short in self.entries.split(|entry| entry.elapsed == LONG) {
            put_short(short, |entry| (entry.elapsed != 0, entry.elapsed), out);
            long_times.next().inspect(|&time| varint::put(out, time));
        }
        self.entries.clear();
    }
}

/// Appends a varint of one or two bytes for each entry that wants one. It takes no branch, as nothing predicts times.
#[inline(always)]
fn put_short(entries: &[Entry], value_of: impl Fn(&Entry) -> (bool, u16), out: &mut Vec<u8>) {
    let mut len = out.len();
    out.resize(len + 2 * entries.len(), 0);
    let room = out.as_mut_slice();
    for (is_wanted, value) in entries.iter().map(value_of) {
        let is_long = value >= 0x80;
        room[len..len + 2].copy_from_slice(&((value + (value & !0x7f)) | u16::from(is_long) << 7).to_le_bytes());
        len += usize::from(is_wanted) + usize::from(is_long);
    }
    out.truncate(len);
}
