//! A number that stands for a record, so that an entry for the encoder is two words and needs no search in the dictionary.

use std::num::NonZeroU16;

/// A record of one word, of a kind that no event has.
const HEAD: u64 = 0x01ff;
/// Sets such a head apart from those that the caller marks for its own use.
const MARK: u16 = 0x8000;

/// Whoever makes entries keeps the records. A number may stand for another only from a new chunk on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Template(NonZeroU16);

impl Template {
    /// The numbers are below this.
    pub const COUNT: usize = 3072;

    pub fn new(number: usize) -> Option<Self> {
        (number < Self::COUNT).then(|| NonZeroU16::new(MARK | number as u16).map(Self))?
    }

    /// The one word of an entry's record. `bytes` is the size of a message, and otherwise 0.
    #[inline(always)]
    pub fn head(self, bytes: u32) -> u64 {
        HEAD | u64::from(self.0.get()) << 16 | u64::from(bytes) << 32
    }

    /// The number, which is past all templates if `head` is not one's, and the size.
    #[inline(always)]
    pub(crate) fn split(head: u64) -> (usize, u64) {
        let first = HEAD as u32 | u32::from(MARK) << 16;
        ((head as u32).wrapping_sub(first).rotate_right(16) as usize, head >> 32)
    }

    #[inline(always)]
    pub fn is_in(head: u64) -> bool {
        Self::split(head).0 < Self::COUNT
    }
}
