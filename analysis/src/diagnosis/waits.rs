//! The kinds of wait. `book/src/report.md` defines each.

use serde::{Deserialize, Serialize};

use super::account::Use;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum WaitKind {
    LateSender,
    LateReceiver,
    Barrier,
    AllToAll,
    LateBroadcast,
    EarlyReduce,
    Scan,
    Neighbourhood,
    Fence,
    Epoch,
    WindowLock,
    /// Making or freeing a communicator, a window or a file.
    Management,
    CollectiveIo,
    Finalize,
    OpenMpBarrier,
    Lock,
    Ordered,
    Device,
}

impl WaitKind {
    pub const ALL: [Self; 18] = {
        use WaitKind::*;
        [
            LateSender,
            LateReceiver,
            Barrier,
            AllToAll,
            LateBroadcast,
            EarlyReduce,
            Scan,
            Neighbourhood,
            Fence,
            Epoch,
            WindowLock,
            Management,
            CollectiveIo,
            Finalize,
            OpenMpBarrier,
            Lock,
            Ordered,
            Device,
        ]
    };

    /// Its name in JSON and in tables.
    pub fn key(self) -> &'static str {
        match self {
            Self::LateSender => "late_sender",
            Self::LateReceiver => "late_receiver",
            Self::Barrier => "barrier",
            Self::AllToAll => "all_to_all",
            Self::LateBroadcast => "late_broadcast",
            Self::EarlyReduce => "early_reduce",
            Self::Scan => "scan",
            Self::Neighbourhood => "neighbourhood",
            Self::Fence => "fence",
            Self::Epoch => "epoch",
            Self::WindowLock => "window_lock",
            Self::Management => "management",
            Self::CollectiveIo => "collective_io",
            Self::Finalize => "finalize",
            Self::OpenMpBarrier => "openmp_barrier",
            Self::Lock => "lock",
            Self::Ordered => "ordered",
            Self::Device => "device",
        }
    }

    pub fn is_mpi(self) -> bool {
        self < Self::OpenMpBarrier
    }

    /// Whether it is for something that one thread has at a time.
    pub fn is_for_lock(self) -> bool {
        matches!(self, Self::WindowLock | Self::Lock | Self::Ordered)
    }

    pub(super) fn counts_as(self) -> Use {
        match self {
            _ if self.is_mpi() => Use::MpiWaiting,
            Self::Device => Use::Device,
            _ => Use::OpenMpWaiting,
        }
    }
}

/// Nanoseconds of each kind of wait, summed over threads. There is one for each rank, and most kinds do not occur.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waits(Vec<(WaitKind, u128)>);

impl Waits {
    pub fn of(&self, kind: WaitKind) -> u128 {
        self.of_kinds(|other| other == kind)
    }

    pub fn of_kinds(&self, counts: impl Fn(WaitKind) -> bool) -> u128 {
        self.0.iter().filter(|&&(kind, _)| counts(kind)).map(|&(_, time)| time).sum()
    }

    pub fn total(&self) -> u128 {
        self.of_kinds(|_| true)
    }

    pub(super) fn add(&mut self, more: &Self) {
        more.0.iter().for_each(|&(kind, time)| self.add_time(kind, time));
    }

    pub(super) fn add_time(&mut self, kind: WaitKind, time: u128) {
        match self.0.binary_search_by_key(&kind, |&(kind, _)| kind) {
            Ok(found) => self.0[found].1 += time,
            Err(place) => {
                self.0.reserve_exact(1);
                self.0.insert(place, (kind, time));
            }
        }
    }
}
