//! Sets of rows and of regions, as queries take them.

use std::ops::Range;

use rankline_trace_format::RegionId;

use crate::catalog::RowId;

/// Sorted ranges of rows that neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct RowSet(Vec<Range<u32>>);

impl RowSet {
    pub fn from_ranges(ranges: impl IntoIterator<Item = Range<u32>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
        Self(ranges)
    }

    pub fn ranges(&self) -> &[Range<u32>] {
        &self.0
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn contains(&self, row: RowId) -> bool {
        self.meets(row, row)
    }

    /// Whether it holds any row from `first` to `last`.
    #[inline]
    pub fn meets(&self, first: RowId, last: RowId) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= first.0)).is_some_and(|range| range.start <= last.0)
    }

    pub fn iter(&self) -> impl Iterator<Item = RowId> + '_ {
        self.0.iter().flat_map(|range| range.clone().map(RowId))
    }
}

impl From<Range<u32>> for RowSet {
    fn from(rows: Range<u32>) -> Self {
        Self::from_ranges([rows])
    }
}

impl From<RowId> for RowSet {
    fn from(row: RowId) -> Self {
        (row.0..row.0 + 1).into()
    }
}

impl FromIterator<RowId> for RowSet {
    fn from_iter<I: IntoIterator<Item = RowId>>(rows: I) -> Self {
        Self::from_ranges(rows.into_iter().map(|row| row.0..row.0 + 1))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum RegionSet {
    #[default]
    All,
    /// Whether each region, by id, is in the set.
    Only(Vec<bool>),
}

impl RegionSet {
    pub fn only(regions: impl IntoIterator<Item = RegionId>) -> Self {
        let mut chosen = Vec::new();
        for RegionId(region) in regions {
            chosen.resize(chosen.len().max(region as usize + 1), false);
            chosen[region as usize] = true;
        }
        Self::Only(chosen)
    }

    #[inline]
    pub fn contains(&self, region: RegionId) -> bool {
        match self {
            Self::All => true,
            Self::Only(chosen) => chosen.get(region.0 as usize) == Some(&true),
        }
    }
}
