//! Appends groups of varints quickly: room is made once for each group, and no branch is taken on a number's length.

use rankline_trace_format::varint;

/// Positions within it are bytes, so that they need no check.
const GROUP_ROOM: usize = u8::MAX as usize + 1 + varint::LONGEST;

#[derive(Default)]
pub(crate) struct Packer {
    room: Vec<u8>,
    len: usize,
}

/// It takes up to 25 numbers.
pub(crate) struct Group<'a> {
    room: &'a mut [u8; GROUP_ROOM],
    len: u8,
}

impl Packer {
    #[inline(always)]
    pub fn group(&mut self, fill: impl FnOnce(&mut Group)) {
        if self.room.len() < self.len + GROUP_ROOM {
            self.grow();
        }
        let mut group = Group { room: self.room[self.len..].first_chunk_mut().expect("it has grown"), len: 0 };
        fill(&mut group);
        self.len += usize::from(group.len);
    }

    #[cold]
    fn grow(&mut self) {
        self.room.resize(self.len + 2 * GROUP_ROOM + (self.len / 4).min(1 << 16), 0);
    }

    pub fn bytes(&self) -> &[u8] {
        &self.room[..self.len]
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }
}

impl Group<'_> {
    /// For a number whose length is much the same each time.
    #[inline(always)]
    pub fn put(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.room[usize::from(self.len)] = value as u8 | 0x80;
            (value, self.len) = (value >> 7, self.len.wrapping_add(1));
        }
        self.room[usize::from(self.len)] = value as u8;
        self.len = self.len.wrapping_add(1);
    }

    #[inline(always)]
    pub fn put_signed(&mut self, value: i64) {
        self.put(varint::zigzag(value));
    }

    /// For a time. See [`varint::take_unpredictable`].
    #[inline(always)]
    pub fn put_unpredictable(&mut self, value: u64) {
        if value >= 1 << 28 {
            return self.put(value);
        }
        let value = value as u32;
        let pairs = value & 0x3fff | (value & 0x0fff_c000) << 2;
        let spread = pairs + (pairs & 0x3f80_3f80);
        let last = (spread | 1).ilog2() & !7;
        let bytes = spread | 0x0080_8080 & ((1 << last) - 1);
        self.room[usize::from(self.len)..][..4].copy_from_slice(&bytes.to_le_bytes());
        self.len = self.len.wrapping_add(last as u8 / 8 + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_writes_the_bytes_of_plain_varints() {
        let (mut packer, mut plain) = (Packer::default(), Vec::new());
        for value in (0..64).flat_map(|bits| [(1 << bits) - 1, 1 << bits, 0x5a5a_5a5a_5a5a_5a5a >> bits]) {
            packer.group(|group| {
                group.put(value);
                group.put_unpredictable(value);
            });
            (0..2).for_each(|_| varint::put(&mut plain, value));
        }
        assert_eq!(packer.bytes(), plain);
    }
}
