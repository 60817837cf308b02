//! The record column and the time column of a chunk, while it is filled.

use crate::varint;

/// The most records that a [`Block`] takes. Its bytes can then be counted in a byte, which needs no check of bounds.
pub(super) const BLOCK_LEN: usize = 127;
/// Times below this take two bytes at most.
pub(super) const SHORT_TIME: u64 = 1 << 14;

#[derive(Default)]
pub(super) struct Records {
    len: usize,
    pub codes: Vec<u8>,
    pub times: Vec<u8>,
}

impl Records {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// `number` is the record's in the dictionary, and `elapsed` the ticks since the previous one.
    #[inline(always)]
    pub fn push(&mut self, number: usize, elapsed: u64) {
        self.len += 1;
        varint::put(&mut self.codes, 2 * number as u64 + u64::from(elapsed == 0));
        if elapsed != 0 {
            varint::put_unpredictable(&mut self.times, elapsed);
        }
    }

    #[inline(always)]
    pub fn append(&mut self, block: &Block, len: usize) {
        self.len += len;
        self.codes.extend_from_slice(block.codes.bytes());
        self.times.extend_from_slice(block.times.bytes());
    }

    pub fn clear(&mut self) {
        self.len = 0;
        self.codes.clear();
        self.times.clear();
    }
}

/// A record's number as the record column has it.
#[derive(Clone, Copy, Default)]
pub(super) struct Code {
    pair: u16,
    len: u8,
}

impl Code {
    pub fn new(number: usize) -> Self {
        Self { pair: varint::as_pair(2 * number as u16), len: 1 + u8::from(2 * number >= 0x80) }
    }
}

/// The bytes of a [`Block`].
pub(super) struct Room([[u8; 258]; 2]);

impl Default for Room {
    fn default() -> Self {
        Self([[0; _]; _])
    }
}

struct Column<'a> {
    room: &'a mut [u8; 258],
    len: u8,
}

impl Column<'_> {
    #[inline(always)]
    fn put(&mut self, pair: u16, len: u8) {
        self.room[self.len.into()..][..2].copy_from_slice(&pair.to_le_bytes());
        self.len = self.len.wrapping_add(len);
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        &self.room[..self.len.into()]
    }
}

/// Both columns for up to [`BLOCK_LEN`] records with short times.
pub(super) struct Block<'a> {
    codes: Column<'a>,
    times: Column<'a>,
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn new(Room([codes, times]): &'a mut Room) -> Self {
        Self { codes: Column { room: codes, len: 0 }, times: Column { room: times, len: 0 } }
    }

    #[inline(always)]
    pub fn push(&mut self, code: Code, elapsed: u16) {
        // Whether a record has its predecessor's tick follows from its kind, so this branch is predicted.
        if elapsed == 0 {
            self.codes.put(code.pair + 1, code.len);
        } else {
            self.codes.put(code.pair, code.len);
            self.times.put(varint::as_pair(elapsed), 1 + u8::from(elapsed >= 0x80));
        }
    }
}
