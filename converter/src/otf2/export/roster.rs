//! Numbers the exported ranks. OTF2 counts them from 0 without gaps, so a list of ranks is closed up.

use rankline_analysis::{Process, RowId, query};
use rankline_trace_format::Rank;

use crate::excerpt::Excerpt;

/// Missing ranks get empty locations, so that the others keep their numbers, unless that makes mostly empty files.
const MISSING_RANKS_ALWAYS_KEPT: usize = 1024;

pub(super) struct Roster<'a> {
    /// Sorted. A missing rank has no process.
    pub ranks: Vec<(Rank, Option<&'a Process>)>,
}

impl<'a> Roster<'a> {
    pub fn new(excerpt: &Excerpt<'a>) -> Self {
        let mut ranks: Vec<_> = excerpt.processes.iter().map(|&process| (process.rank, Some(process))).collect();
        let room = ranks.len().max(MISSING_RANKS_ALWAYS_KEPT);
        let losses = query::info(excerpt.trace).losses;
        let missing = losses.missing_ranks.ranges().iter().cloned().flatten().map(Rank);
        let missing: Vec<_> = missing.filter(|&rank| excerpt.has_rank(rank)).take(room + 1).collect();
        if missing.len() <= room {
            ranks.extend(missing.into_iter().map(|rank| (rank, None)));
            ranks.sort_unstable_by_key(|&(rank, _)| rank);
        }
        Self { ranks }
    }

    #[inline]
    pub fn number_of(&self, rank: Rank) -> Option<u32> {
        match self.ranks.get(rank.0 as usize) {
            Some(&(found, _)) if found == rank => Some(rank.0),
            _ => self.ranks.binary_search_by_key(&rank, |&(rank, _)| rank).ok().map(|number| number as u32),
        }
    }
}

/// One exported thread.
#[derive(Clone, Copy)]
pub(super) struct Location {
    /// The number of its rank in the [`Roster`].
    pub group: u32,
    /// Its number among the exported threads of that rank.
    pub thread: u32,
    /// Absent for a master thread that is not in the trace.
    pub row: Option<RowId>,
}

impl Location {
    pub fn id(&self) -> u64 {
        location_id(self.group, self.thread)
    }
}

pub(super) fn location_id(group: u32, thread: u32) -> u64 {
    u64::from(thread) << 32 | u64::from(group)
}
