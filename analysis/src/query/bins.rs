//! Time shares in bins of a power of two of nanoseconds, so that a picture does not shimmer as it is panned.

use rankline_trace_format::{Nanos, RegionId, TimeRange};

/// Bin `i` starts at `(first + i) << shift` nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bins {
    pub first: u64,
    pub shift: u32,
    pub count: u32,
}

impl Bins {
    /// The narrowest bins of which no more than `at_most` cover `range`.
    pub fn covering(range: TimeRange, at_most: u32) -> Self {
        let start = range.start.min(Nanos::MAX).0;
        let last = (range.end - Nanos(1)).min(Nanos::MAX).0.max(start);
        let count = |shift: u32| (last >> shift) - (start >> shift) + 1;
        let shift = (0..61).find(|&shift| count(shift) <= at_most.into()).unwrap_or(61);
        Self { first: start >> shift, shift, count: count(shift) as u32 }
    }

    pub fn width(self) -> Nanos {
        Nanos(1 << self.shift)
    }

    pub fn range(self) -> TimeRange {
        TimeRange::new(self.bin(0).start, self.bin(self.count).start)
    }

    pub fn bin(self, bin: u32) -> TimeRange {
        let start = Nanos((self.first + u64::from(bin)) << self.shift);
        TimeRange::new(start, start + self.width())
    }

    /// The bin that holds `time`, which must not lie before the first.
    #[inline(always)]
    pub(super) fn holding(self, time: Nanos) -> usize {
        ((time.0 >> self.shift) - self.first) as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Effort {
    /// Answer within about 50 ms, coarsely if need be.
    Quick,
    /// The same within about a quarter of a second.
    Patient,
    Exact,
}

impl Effort {
    /// The work that it allows, where a quick answer may do `quick`. Work is counted and not timed, so a busy machine
    /// gives the same answer.
    pub fn allowance(self, quick: u64) -> u64 {
        match self {
            Self::Quick => quick,
            Self::Patient => 4 * quick,
            Self::Exact => u64::MAX,
        }
    }
}

const NO_LANE: u32 = u32::MAX;

/// For each region and bin, the fraction of the rows' time spent there. What is left over was idle, or not alive.
#[derive(Clone, Debug, Default)]
pub struct Shares {
    /// It is an estimate, from wider cells or from some of the rows.
    pub coarse: bool,
    bins: Bins,
    per_nanosecond: f32,
    regions: Vec<RegionId>,
    lane_of: Vec<u32>,
    values: Vec<f32>,
}

impl Shares {
    pub fn lanes(&self) -> impl Iterator<Item = (RegionId, &[f32])> {
        self.regions.iter().copied().zip(self.values.chunks_exact(self.bins.count.max(1) as usize))
    }

    pub fn bins(&self) -> Bins {
        self.bins
    }

    pub(super) fn new(bins: Bins) -> Self {
        Self { bins, per_nanosecond: 1.0 / bins.width().0 as f32, ..Self::default() }
    }

    pub(super) fn clear(&mut self) {
        self.regions.drain(..).for_each(|region| self.lane_of[region.0 as usize] = NO_LANE);
        self.values.clear();
        self.coarse = false;
    }

    #[inline(always)]
    pub(super) fn lane(&mut self, region: RegionId) -> &mut [f32] {
        let lane = match self.lane_of.get(region.0 as usize) {
            Some(&lane) if lane != NO_LANE => lane as usize,
            _ => self.add_lane(region),
        };
        let count = self.bins.count as usize;
        &mut self.values[lane * count..][..count]
    }

    #[cold]
    fn add_lane(&mut self, region: RegionId) -> usize {
        self.lane_of.resize(self.lane_of.len().max(region.0 as usize + 1), NO_LANE);
        self.lane_of[region.0 as usize] = self.regions.len() as u32;
        self.regions.push(region);
        self.values.resize(self.regions.len() * self.bins.count as usize, 0.0);
        self.regions.len() - 1
    }

    /// Adds `weight` to `region` from `from` up to `to`, which lie within the bins.
    #[inline(always)]
    pub(super) fn paint(&mut self, region: RegionId, from: Nanos, to: Nanos, weight: f32) {
        if from >= to {
            return;
        }
        let (bins, rate) = (self.bins, self.per_nanosecond * weight);
        let (first, last) = (bins.holding(from), bins.holding(Nanos(to.0 - 1)));
        let lane = self.lane(region);
        // Signed numbers convert to floats in one instruction.
        let share = |time: Nanos| time.0 as i64 as f32 * rate;
        if first == last {
            lane[first] += share(to - from);
            return;
        }
        lane[first] += share(bins.bin(first as u32).end - from);
        lane[first + 1..last].iter_mut().for_each(|value| *value += weight);
        lane[last] += share(to - bins.bin(last as u32).start);
    }

    pub(super) fn add(&mut self, other: &Self, weight: f32) {
        self.coarse |= other.coarse;
        for (region, values) in other.lanes() {
            self.lane(region).iter_mut().zip(values).for_each(|(sum, value)| *sum += weight * value);
        }
    }
}
