//! Histograms of durations and sizes, with four buckets to each doubling.

use std::ops::RangeInclusive;

use rankline_trace_format::TimeRange;
use rankline_trace_format::summary::size_class;
use rayon::prelude::*;

use super::calls::calls_entered;
use super::search::Search;
use crate::catalog::{RowId, RowSet};
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::Trace;

const STEP_BITS: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bucket {
    pub values: RangeInclusive<u64>,
    pub count: u64,
    pub sum: u128,
    /// The earliest of its members.
    pub example: (RowId, TimeRange),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Histogram(Vec<Option<Bucket>>);

impl Histogram {
    /// Those that are not empty, from the smallest values up.
    pub fn buckets(&self) -> impl Iterator<Item = Bucket> + '_ {
        self.0.iter().flatten().cloned()
    }

    #[inline]
    pub(super) fn add(&mut self, value: u64, example: (RowId, TimeRange)) {
        self.add_many(value, 1, value.into(), example);
    }

    /// For `count` values of one bucket, of which `value` is one.
    #[inline]
    pub(super) fn add_many(&mut self, value: u64, count: u64, sum: u128, example: (RowId, TimeRange)) {
        let ignored_bits = (value | 1).ilog2().saturating_sub(STEP_BITS);
        let bucket = Bucket { values: size_class(value), count, sum, example };
        self.absorb((ignored_bits << STEP_BITS) as usize + (value >> ignored_bits) as usize, bucket);
    }

    #[inline]
    fn absorb(&mut self, position: usize, more: Bucket) {
        if self.0.len() <= position {
            self.0.resize(position + 1, None);
        }
        match &mut self.0[position] {
            Some(bucket) => {
                bucket.count = bucket.count.saturating_add(more.count);
                bucket.sum += more.sum;
                bucket.example =
                    std::cmp::min_by_key(bucket.example, more.example, |&(row, range)| (range.start, row, range.end));
            }
            empty => *empty = Some(more),
        }
    }

    pub(super) fn merge(mut self, other: Self) -> Self {
        for (position, bucket) in other.0.into_iter().enumerate() {
            bucket.into_iter().for_each(|bucket| self.absorb(position, bucket));
        }
        self
    }
}

/// The whole durations, in nanoseconds, of the matching calls entered in `range`. It reads every event of the range.
pub fn duration_histogram(
    trace: &Trace,
    search: &Search,
    rows: &RowSet,
    range: TimeRange,
    progress: &Progress,
) -> Result<Histogram> {
    let rows: Vec<RowId> = rows.iter().collect();
    progress.begin("Measuring calls", rows.len() as u64);
    let add_row = |(mut histogram, used): (Histogram, _), &row| -> Result<_> {
        let mut cursor = trace.events_recycling(row, range, used)?;
        calls_entered(&mut cursor, row, range, &search.regions, progress, |call| {
            if search.durations.contains(&call.duration()) {
                histogram.add(call.duration().0, (row, TimeRange::new(call.entered, call.left)));
            }
        })?;
        progress.advance(1)?;
        Ok((histogram, Some(cursor)))
    };
    let parts = rows.par_iter().try_fold(Default::default, add_row).map(|part| part.map(|(histogram, _)| histogram));
    parts.try_reduce(Histogram::default, |one, other| Ok(one.merge(other)))
}
