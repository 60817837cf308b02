//! A set of ranks as people write it: `0-15,64`.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::ids::Rank;

/// Sorted ranges that neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct RankList(Vec<RangeInclusive<u32>>);

impl RankList {
    pub fn from_ranges(ranges: impl IntoIterator<Item = RangeInclusive<u32>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_unstable_by_key(|range| *range.start());
        ranges.dedup_by(|next, kept| {
            let joins = *next.start() <= kept.end().saturating_add(1);
            if joins {
                *kept = *kept.start()..=*kept.end().max(next.end());
            }
            joins
        });
        Self(ranges)
    }

    pub fn ranges(&self) -> &[RangeInclusive<u32>] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> u64 {
        self.0.iter().map(|range| u64::from(range.end() - range.start()) + 1).sum()
    }

    pub fn first(&self) -> Option<Rank> {
        self.0.first().map(|range| Rank(*range.start()))
    }

    pub fn contains(&self, rank: Rank) -> bool {
        self.0.get(self.0.partition_point(|range| *range.end() < rank.0)).is_some_and(|range| range.contains(&rank.0))
    }

    /// `rank 3` or `ranks 0-2,5`, cut short enough for a sentence.
    pub fn describe(&self) -> String {
        const SHOWN: usize = 8;
        let shown = Self(self.0.iter().take(SHOWN).cloned().collect());
        match (self.len(), self.len() - shown.len()) {
            (1, _) => format!("rank {shown}"),
            (_, 0) => format!("ranks {shown}"),
            (_, more) => format!("ranks {shown} and {more} more"),
        }
    }
}

impl FromIterator<Rank> for RankList {
    fn from_iter<I: IntoIterator<Item = Rank>>(ranks: I) -> Self {
        Self::from_ranges(ranks.into_iter().map(|rank| rank.0..=rank.0))
    }
}

impl fmt::Display for RankList {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, range) in self.0.iter().enumerate() {
            write!(formatter, "{}{}", if position > 0 { "," } else { "" }, range.start())?;
            if range.end() > range.start() {
                write!(formatter, "-{}", range.end())?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not a list of ranks; write numbers and rising ranges with commas between, such as 0-15,64")]
pub struct BadRankList(String);

impl FromStr for RankList {
    type Err = BadRankList;

    fn from_str(text: &str) -> Result<Self, BadRankList> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
        };
        let ranges: Option<Vec<_>> =
            text.split([',', '\n']).filter(|item| !item.trim().is_empty()).map(range).collect();
        ranges.filter(|ranges| !ranges.is_empty()).map(Self::from_ranges).ok_or_else(|| BadRankList(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_sorted_and_joined() {
        let list: RankList = "64, 4 - 15,0-3\r\n7,".parse().unwrap();
        assert_eq!((list.to_string().as_str(), list.len()), ("0-15,64", 17));
        assert_eq!([0, 15, 16, 64, 65].map(|rank| list.contains(Rank(rank))), [true, true, false, true, false]);
        assert_eq!("0-4294967295".parse::<RankList>().unwrap().len(), 1 << 32);
        for text in ["", "3-1", "a", "-1", "1-", "1.5", "4294967296"] {
            assert!(text.parse::<RankList>().is_err(), "{text}");
        }
    }

    #[test]
    fn long_lists_are_cut_for_sentences() {
        let odd: RankList = (0..20).map(|half| Rank(2 * half + 1)).collect();
        assert_eq!(odd.describe(), "ranks 1,3,5,7,9,11,13,15 and 12 more");
        assert_eq!([Rank(3)].into_iter().collect::<RankList>().describe(), "rank 3");
    }
}
