//! What a thread shares with the writer besides its ring.
//!
//! A thread cannot always record that something has ended: it may stop polling and compute for an hour, or sleep in
//! the OpenMP runtime after its team has gone. It says what is pending, and the writer finishes it if need be.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rankline_trace_format::RegionId;

use crate::ring::Apart;

/// The number of MPI functions that poll.
pub const POLL_FUNCTIONS: usize = 12;

#[derive(Default)]
pub struct Shared {
    pub polls: Apart<Polls>,
    /// When the OpenMP team that the thread last worked in ended. The team's master writes it.
    pub released_at: Apart<AtomicU64>,
}

#[derive(Default)]
pub struct Polls {
    /// When the last failed poll returned.
    pub last_return: AtomicU64,
    /// The start of the run that the writer has ended.
    pub ended_run: AtomicU64,
    pub tallies: [Tally; POLL_FUNCTIONS],
}

/// A running total of calls that have no event. One thread counts and the writer reports the growth.
#[derive(Default)]
pub struct Tally {
    region: AtomicU32,
    total: AtomicU64,
}

impl Tally {
    #[inline(always)]
    pub fn count(&self, region: RegionId) {
        self.region.store(region.0, Relaxed);
        self.total.store(self.total.load(Relaxed) + 1, Release);
    }

    pub fn total(&self) -> u64 {
        self.total.load(Acquire)
    }

    pub fn region(&self) -> RegionId {
        RegionId(self.region.load(Relaxed))
    }
}

/// Entries that the writer acts on rather than copies. They are marked above the length in a record's head.
pub mod instruction {
    pub const SHIFT: u32 = 16;
    /// An event that is only counted, so that later messages still pair.
    pub const SKIP: u64 = 1;
    /// The `Enter` of a run of failed polls.
    pub const BEGIN_POLLS: u64 = 2;
    /// A poll function's number and total.
    pub const COUNT_POLLS: u64 = 3;
    pub const END_POLLS: u64 = 4;
    /// The barrier's region, the parallel region (both optional), the master and the level: what `RELEASE` ends.
    pub const AWAIT_RELEASE: u64 = 5;
    pub const RELEASE: u64 = 6;
}
