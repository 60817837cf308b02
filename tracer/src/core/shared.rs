//! What a thread shares with the writer besides its ring.
//!
//! A thread cannot always record that something has ended: it may stop polling and compute for an hour, or sleep in
//! the OpenMP runtime after its team has gone. It says what is pending, and the writer finishes it if need be.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32, AtomicU64, AtomicUsize};

use rankline_setup::counters::MOST_COUNTERS;
use rankline_trace_format::{RegionId, ThreadId, ThreadKind, Ticks};

use super::lasting::{Kind, Piece};
use super::ring::{self, Apart, Consumer, Producer, Ring};
use super::ring_memory::Words;
use super::templates::TemplateTable;

/// The functions that poll have numbers, MPI's first and then CUDA's.
pub const MPI_POLL_FUNCTIONS: usize = 12;
pub const POLL_FUNCTIONS: usize = MPI_POLL_FUNCTIONS + 4;

/// All of a row that the keeper needs.
pub struct RowMemory {
    pub id: ThreadId,
    pub kind: ThreadKind,
    pub shared: Shared,
    ring: Ring,
    words: [UnsafeCell<u64>; ring::WORDS],
}

// SAFETY: only the ring touches the words.
unsafe impl Sync for RowMemory {}

// SAFETY: numbers alone, and every enumeration of the format has a value 0.
unsafe impl Piece for RowMemory {
    const KIND: Kind = Kind::Row;
}

impl RowMemory {
    /// # Safety
    /// No earlier ends of this ring may be in use.
    pub unsafe fn ring(&'static self) -> (Producer, Consumer) {
        // SAFETY: the caller's promise.
        unsafe { ring::new(&self.ring, Words::new(&self.words)) }
    }
}

pub struct Shared {
    pub polls: Apart<Polls>,
    /// The kernel's number for the thread that has the row, or 0.
    pub thread_id: AtomicI32,
    pub last_reading: LastReading,
    /// So many of the ring's first words are file calls and sleeps, which even a shell makes.
    pub incidental_words: AtomicU64,
    pub templates: TemplateTable,
}

/// The kernel's totals when the thread last asked for them. See [`super::elapsed`].
pub struct LastReading {
    pub wall_ns: AtomicU64,
    pub cpu_ns: AtomicU64,
    pub run_queue_ns: AtomicU64,
}

pub struct Polls {
    /// When the last poll began. Its `Enter`, if it gets one, is published only as it returns.
    pub last_entry: AtomicU64,
    /// When the last failed poll returned, less the computation between the polls of its run.
    pub last_return: AtomicU64,
    /// When the thread was last sampled.
    pub last_sample: AtomicU64,
    /// The start of the run that the writer has ended.
    pub ended_run: AtomicU64,
    pub tallies: [Tally; POLL_FUNCTIONS],
    /// The totals of `--counters` as the last failed poll returned, if `has_counters`.
    pub counters: [AtomicU64; MOST_COUNTERS],
    pub has_counters: AtomicBool,
}

impl Polls {
    pub fn counter_totals(&self) -> Option<[u64; MOST_COUNTERS]> {
        self.has_counters.load(Relaxed).then(|| self.counters.each_ref().map(|total| total.load(Relaxed)))
    }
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

/// What the writer needs to know of an OpenMP team to end it for the workers.
pub struct SharedTeam {
    pub master: ThreadId,
    pub level: u32,
    pub ends: TeamEnds,
}

// SAFETY: numbers alone.
unsafe impl Piece for SharedTeam {
    const KIND: Kind = Kind::Team;
}

/// When a master's latest teams at one level ended. Its workers sleep through that, so the writer looks it up for them.
pub struct TeamEnds {
    count: Apart<AtomicUsize>,
    ticks: [AtomicU64; Self::KEPT],
}

impl TeamEnds {
    /// Three times the teams that fit the master's ring, which keeps the writer from falling further behind.
    const KEPT: usize = 1 << 14;

    #[inline(always)]
    pub fn add(&self, tick: Ticks) {
        let count = self.count.0.load(Relaxed);
        self.ticks[count % Self::KEPT].store(tick.0, Release);
        self.count.0.store(count + 1, Release);
    }

    /// The first end at `tick` or later. `place` is where the last search ended, and nearly always just before it.
    pub fn first_from(&self, tick: Ticks, place: &mut usize) -> Option<Ticks> {
        let at = |number: usize| Ticks(self.ticks[number % Self::KEPT].load(Acquire));
        if at(*place) < tick && tick <= at(*place + 1) {
            *place += 1;
            return Some(at(*place));
        }
        let count = self.count.0.load(Acquire);
        let (mut low, mut high) = (count.saturating_sub(Self::KEPT / 8 * 7), count);
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if at(middle) < tick { (middle + 1, high) } else { (low, middle) };
        }
        *place = low;
        (low < count).then(|| at(low))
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
    /// A worker is in its team's closing barrier. The words are the barrier's region and the parallel region (each
    /// plus one, or 0), the address of the [`super::SharedTeam`], and whether to record a `TeamEnd`.
    pub const AWAIT_RELEASE: u64 = 5;
    /// That team has ended, at this tick or before.
    pub const RELEASE: u64 = 6;
    /// A file call begins. The words are its region with its operation above, its file, the bytes asked for and its site.
    pub const BEGIN_FILE_CALL: u64 = 7;
    /// It ends. The last two words are the bytes moved and their offset.
    pub const END_FILE_CALL: u64 = 8;
    /// The first word is a text's id with its length above, and the others are its bytes.
    pub const DEFINE_TEXT: u64 = 9;
    /// [`AWAIT_RELEASE`] with the address of the team, and the heads of the templates of its three events.
    pub const AWAIT_RELEASE_BY_TEMPLATES: u64 = 10;
    pub const MOST_TEXT_BYTES: usize = 8 * (rankline_trace_format::MAX_RECORD_WORDS - 2);
}
