//! The part of a run that a diagnosis is about, within its window.
//!
//! Whatever is left out counts as if it had not been recorded. Its calls keep their dependencies, so a replay still has
//! the whole run, and blame still reaches the ranks that were not chosen.

use rankline_trace_format::{Rank, RankList, RegionId};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    pub ranks: Option<RankList>,
    /// Only the visits of this region.
    pub phase: Option<RegionId>,
}

impl Selection {
    pub fn is_whole(&self) -> bool {
        *self == Self::default()
    }

    pub fn has_rank(&self, rank: Rank) -> bool {
        self.ranks.as_ref().is_none_or(|ranks| ranks.contains(rank))
    }
}
