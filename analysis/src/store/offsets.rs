//! Where many lists lie when they are kept end to end. With 300,000 rows, an allocation for each takes longer than the
//! work on it.

use std::ops::Range;

pub(crate) struct Offsets(Vec<usize>);

/// From the length of each list.
impl FromIterator<usize> for Offsets {
    fn from_iter<I: IntoIterator<Item = usize>>(lengths: I) -> Self {
        let starts =
            lengths.into_iter().chain([0]).scan(0, |total, length| Some(std::mem::replace(total, *total + length)));
        Self(starts.collect())
    }
}

impl Offsets {
    #[inline(always)]
    pub fn of(&self, list: usize) -> Range<usize> {
        self.of_all(list..list + 1)
    }

    #[inline(always)]
    pub fn of_all(&self, lists: Range<usize>) -> Range<usize> {
        self.0[lists.start]..self.0[lists.end]
    }

    pub fn total(&self) -> usize {
        self.0[self.0.len() - 1]
    }
}
