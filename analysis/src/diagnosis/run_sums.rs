//! What is added up over all ranks as they are read, since no answer needs it for each.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rankline_trace_format::{CommId, FileId, Nanos, RegionId};
use serde::{Deserialize, Serialize};

use super::devices::DeviceSums;
use super::phases::PhaseSum;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Transfers {
    pub count: u64,
    pub bytes: u64,
}

impl Transfers {
    pub(super) fn add(&mut self, bytes: u64) {
        *self = self.plus(Self { count: 1, bytes });
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self { count: self.count.saturating_add(other.count), bytes: self.bytes.saturating_add(other.bytes) }
    }
}

pub(super) const LARGE_ACCESS_BYTES: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileUse {
    pub read: Transfers,
    pub written: Transfers,
    pub opens: u64,
    /// Summed over threads.
    pub time_ns: u128,
    /// The part of it in opening, closing and the other calls that move no data.
    pub metadata_ns: u128,
    /// The part of it in reads and writes of [`LARGE_ACCESS_BYTES`] or more. A summary's totals do not tell.
    pub large_ns: u128,
    /// How many ranks have used it.
    pub ranks: u32,
}

impl FileUse {
    pub(super) fn add(&mut self, other: Self) {
        *self = Self {
            read: self.read.plus(other.read),
            written: self.written.plus(other.written),
            opens: self.opens.saturating_add(other.opens),
            time_ns: self.time_ns + other.time_ns,
            metadata_ns: self.metadata_ns + other.metadata_ns,
            large_ns: self.large_ns + other.large_ns,
            ranks: self.ranks + other.ranks,
        };
    }
}

/// Input is often read before the window, and results are written after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FileUses {
    pub judged: FileUse,
    pub whole_trace: FileUse,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommunicatorUse {
    pub sent: Transfers,
    /// Each member's call counts.
    pub collectives: Transfers,
    /// Summed over threads, in the collectives that block.
    pub collectives_ns: u128,
}

impl CommunicatorUse {
    pub(super) fn add_collective(&mut self, bytes: u64, time: Nanos) {
        self.collectives.add(bytes);
        self.collectives_ns += u128::from(time.0);
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct RunSums {
    /// By the first id that has the file's path.
    pub files: BTreeMap<FileId, FileUses>,
    pub communicators: BTreeMap<CommId, CommunicatorUse>,
    pub phases: BTreeMap<RegionId, PhaseSum>,
    pub devices: DeviceSums,
}

impl RunSums {
    pub fn add_phase(&mut self, region: RegionId, sum: PhaseSum) {
        match self.phases.entry(region) {
            Entry::Occupied(known) => known.into_mut().add(sum),
            Entry::Vacant(unknown) => _ = unknown.insert(sum),
        }
    }

    /// Adds those of another thread of the same rank.
    pub fn add_thread(&mut self, other: Self) {
        let files = Vec::from_iter(other.files.keys().copied());
        self.add(other);
        for file in files {
            let uses = self.files.entry(file).or_default();
            (uses.judged.ranks, uses.whole_trace.ranks) = (uses.judged.ranks.min(1), uses.whole_trace.ranks.min(1));
        }
    }

    pub fn add(&mut self, other: Self) {
        for (file, more) in other.files {
            let uses = self.files.entry(file).or_default();
            uses.judged.add(more.judged);
            uses.whole_trace.add(more.whole_trace);
        }
        for (comm, more) in other.communicators {
            let own = self.communicators.entry(comm).or_default();
            (own.sent, own.collectives) = (own.sent.plus(more.sent), own.collectives.plus(more.collectives));
            own.collectives_ns += more.collectives_ns;
        }
        self.devices.add(other.devices);
        other.phases.into_iter().for_each(|(region, sum)| self.add_phase(region, sum));
    }
}

/// For each file, the first that has the same path. One that two communicators open has two ids.
pub(super) fn first_ids(files: &[(String, CommId)]) -> Vec<FileId> {
    let mut first = BTreeMap::new();
    files.iter().zip(0..).map(|((path, _), id)| *first.entry(path).or_insert(FileId(id))).collect()
}
