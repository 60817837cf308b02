//! Bins that merge in pairs whenever there are too many, so that their size is bounded however long the run.

use super::totals::{Bin, MpiEdges, Sum};

/// A few milliseconds at the usual rates.
const FIRST_SHIFT: u32 = 20;
const MOST_BINS: usize = 256;

pub(super) struct Series {
    /// Bins lie within multiples of `2^shift` ticks, so all threads of a host have the same.
    pub shift: u32,
    pub bins: Vec<Bin<u32>>,
    sums: usize,
    /// However many sums they have, so many bins may stay.
    fewest_bins: usize,
}

impl Series {
    pub fn new(fewest_bins: usize) -> Self {
        Self { shift: FIRST_SHIFT, bins: Vec::new(), sums: 0, fewest_bins }
    }

    /// `bin` follows all others.
    pub fn add(&mut self, bin: Bin<u32>, edges: MpiEdges, most_sums: usize) {
        self.append(bin, edges);
        while self.shift < u64::BITS - 1
            && (self.bins.len() > MOST_BINS || self.sums > most_sums && self.bins.len() > self.fewest_bins)
        {
            (self.shift, self.sums) = (self.shift + 1, 0);
            std::mem::take(&mut self.bins).into_iter().for_each(|bin| self.append(bin, edges));
        }
    }

    /// The sum of subject number `subject` in the bin that has `tick`.
    pub fn sum_at(&mut self, tick: u64, subject: u32) -> Option<&mut Sum> {
        let bin = self.bins.iter_mut().rfind(|bin| bin.start.0 <= tick)?;
        bin.sums.iter_mut().find_map(|(number, sum)| (*number == subject).then_some(sum))
    }

    fn append(&mut self, bin: Bin<u32>, edges: MpiEdges) {
        let shift = self.shift;
        let is_same = |last: &&mut Bin<u32>| {
            let lies_between = |&edge: &_| last.start < edge && edge <= bin.start;
            last.start.0 >> shift == bin.start.0 >> shift && !edges.iter().flatten().any(lies_between)
        };
        let Some(last) = self.bins.last_mut().filter(is_same) else {
            self.sums += bin.sums.len();
            return self.bins.push(bin);
        };
        self.sums -= last.sums.len();
        last.end = bin.end;
        last.sums.extend(bin.sums);
        last.sums.sort_by_key(|&(number, _)| number);
        last.sums.dedup_by(|later, kept| (later.0 == kept.0).then(|| kept.1 += later.1).is_some());
        last.sums.shrink_to_fit();
        self.sums += last.sums.len();
    }
}
