//! One column of a chunk while it is filled: varints, nearly all of one or two bytes.

use crate::varint;

#[derive(Default)]
pub(super) struct Column {
    /// Longer than `len`, so that a number is stored before it is known how long it is.
    room: Vec<u8>,
    len: usize,
}

impl Column {
    pub fn bytes(&self) -> &[u8] {
        &self.room[..self.len]
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub fn put(&mut self, value: u64) {
        self.put_if(true, value);
    }

    /// It takes no branch on the length, which nothing predicts where the values are times.
    #[inline(always)]
    pub fn put_if(&mut self, is_wanted: bool, value: u64) {
        match self.room.get_mut(self.len..).and_then(<[u8]>::first_chunk_mut) {
            Some(pair) if value < 1 << 14 => {
                let is_long = value >= 0x80;
                *pair = ((value + (value & !0x7f)) as u16 | u16::from(is_long) << 7).to_le_bytes();
                self.len += usize::from(is_wanted) + usize::from(is_long);
            }
            _ if is_wanted => self.put_any(value),
            _ => {}
        }
    }

    #[cold]
    #[inline(never)]
    fn put_any(&mut self, value: u64) {
        if self.room.len() < self.len + varint::LONGEST {
            self.room.resize(self.len + self.len / 2 + 2 * varint::LONGEST, 0);
        }
        self.len += varint::write(&mut self.room[self.len..], value);
    }
}
