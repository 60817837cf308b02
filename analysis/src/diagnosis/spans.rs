//! Sets of time.

use rankline_trace_format::{Nanos, TimeRange};
use serde::{Deserialize, Serialize};

/// Sorted, and apart.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Spans(Vec<TimeRange>);

impl Spans {
    pub fn new(mut ranges: Vec<TimeRange>) -> Self {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|later, kept| (later.start <= kept.end).then(|| kept.end = kept.end.max(later.end)).is_some());
        ranges.shrink_to_fit();
        Self(ranges)
    }

    pub fn add(&mut self, other: Self) {
        *self = Self::new([std::mem::take(&mut self.0), other.0].concat());
    }

    pub fn length(&self) -> Nanos {
        Nanos(self.0.iter().map(|range| range.duration().0).sum())
    }

    /// The parts of `range` that are not in the set.
    pub fn outside(&self, range: TimeRange) -> impl Iterator<Item = TimeRange> + '_ {
        let inside = &self.0[self.0.partition_point(|span| span.end <= range.start)..];
        let inside = &inside[..inside.partition_point(|span| span.start < range.end)];
        let starts = std::iter::once(range.start).chain(inside.iter().map(|span| span.end));
        let ends = inside.iter().map(|span| span.start).chain([range.end]);
        starts.zip(ends).filter(|(start, end)| start < end).map(|(start, end)| TimeRange::new(start, end))
    }

    pub fn length_outside(&self, other: &Self) -> Nanos {
        Nanos(self.0.iter().flat_map(|&range| other.outside(range)).map(|range| range.duration().0).sum())
    }
}
