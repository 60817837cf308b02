//! All timelines, and what each call would still depend on with an ideal network.

use super::timeline::{Call, Timeline};
use crate::catalog::RowId;
use crate::time::TimeRange;

/// A moment on a row: after `calls` of its calls have ended, and `outside` of its time outside MPI has passed.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub outside: u64,
    pub row: RowId,
    pub calls: u32,
}

/// A call that cannot end before something else has happened.
#[derive(Clone, Copy)]
pub(super) struct Dependency {
    /// The source's time outside MPI.
    pub outside: u64,
    /// The call's number on its row.
    pub call: u32,
    /// The number, among all rows' calls, of the first call after the source; or a gathering's with the top bit set.
    pub source: u32,
}

impl Dependency {
    pub const GATHERING: u32 = 1 << 31;
}

pub(super) struct Graph {
    pub window: TimeRange,
    pub timelines: Vec<Timeline>,
    /// For each row, the number of its first call among all rows' calls; then the count of those.
    pub first_calls: Vec<u32>,
    /// For each row, sorted by call.
    pub dependencies: Vec<Vec<Dependency>>,
    /// The arrivals of the collectives, end to end, and where each collective's start.
    pub arrivals: Vec<Moment>,
    pub gatherings: Vec<u32>,
}

impl Graph {
    pub fn call_count(&self) -> usize {
        self.first_calls.last().map_or(0, |&count| count as usize)
    }

    /// Every call that waited, with its row and its number there.
    pub fn waits(&self) -> impl Iterator<Item = (RowId, usize, &Call)> {
        self.timelines.iter().zip(0..).flat_map(|(timeline, row)| {
            timeline
                .calls
                .iter()
                .enumerate()
                .filter(|(_, call)| call.wait().0 > 0)
                .map(move |(number, call)| (RowId(row), number, call))
        })
    }
}
