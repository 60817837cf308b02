//! What a replay may change about a run.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::diagnosis::account::Use;
use crate::diagnosis::dependencies::Reason;

/// In the order in which they are tried. A cause comes before its symptoms, which are gone by the time of their turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Change {
    /// The tracer stalls no thread.
    NoStalls,
    /// No thread lacks a core, except while the tracer's writer has it.
    OwnCores,
    FreeIo,
    FreePolls,
    FreeSmallMessages,
    /// Those two as well, unless they are tried on their own.
    FreeTransfer,
    FreeOpenMp,
    FreeCopies,
    /// For a trace that has the waits for its devices, and not their work.
    FreeDevices,
    /// The tracer's events cost nothing, to record or to write.
    FreeEvents,
    UsualHosts,
    /// All devices run kernels for the same time in all.
    EvenDevices,
    NoLocks,
    /// Between two barriers, all members of a team work for the same time.
    EvenTeams,
    /// All ranks work for the same time in all.
    EvenRanks,
    /// All of a rank's threads share all of its work.
    AllThreads,
    /// No receive waits, unless it is half of an exchange. The same for sends.
    EarlySends,
    EarlyReceives,
    /// Messages move while their receiver computes.
    Progress,
    /// No rank waits for another.
    NoTurns,
    /// A network with no latency and no limit on bandwidth, for the efficiency factors.
    IdealNetwork,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Changes(u32);

impl Changes {
    #[inline(always)]
    pub fn has(self, change: Change) -> bool {
        self.0 >> change as u32 & 1 != 0
    }

    pub fn with(self, change: Change) -> Self {
        Self(self.0 | 1 << change as u32)
    }

    pub fn without(self, change: Change) -> Self {
        Self(self.0 & !(1 << change as u32))
    }

    /// Whether they do away with a use of time, given the changes that are `tried`.
    pub(super) fn remove(self, used: Use, tried: &[Change]) -> bool {
        let mut made = tried.iter().chain([&Change::IdealNetwork]).filter(|&&change| self.has(change));
        made.any(|change| change.removes(tried.iter().copied().collect()).contains(&used))
    }

    /// Whether some kind of frequent call is gone, and with it the cost of recording those.
    pub(super) fn has_fewer_calls(self) -> bool {
        [Change::FreePolls, Change::FreeSmallMessages, Change::FreeOpenMp].into_iter().any(|change| self.has(change))
    }

    /// Whether the dependencies for `reason` are gone.
    pub(super) fn drops(self, reason: Reason, is_exchange: bool) -> bool {
        use Change::*;
        match reason {
            Reason::Start | Reason::Device => false,
            Reason::Lock => self.has(NoLocks),
            _ if self.has(NoTurns) => true,
            Reason::Sender => self.has(EarlySends) && !is_exchange,
            Reason::Receiver => self.has(EarlyReceives) && !is_exchange,
            Reason::Progress => self.has(Progress) || self.has(IdealNetwork),
            Reason::Partner => false,
        }
    }
}

impl FromIterator<Change> for Changes {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        changes.into_iter().fold(Self::default(), Self::with)
    }
}

impl Change {
    /// The uses of time that it does away with, given the changes that are `tried`.
    pub fn removes(self, tried: Changes) -> Vec<Use> {
        match self {
            Self::NoStalls => vec![Use::Tracer],
            Self::FreeIo => vec![Use::Io],
            Self::FreePolls => vec![Use::Polls],
            Self::FreeSmallMessages => vec![Use::SmallMessages],
            Self::FreeTransfer => {
                let others = [Self::FreePolls, Self::FreeSmallMessages].into_iter().filter(|&other| !tried.has(other));
                others.flat_map(|other| other.removes(tried)).chain([Use::Mpi]).collect()
            }
            Self::FreeOpenMp => vec![Use::OpenMp],
            Self::FreeCopies => vec![Use::Copies],
            Self::FreeDevices => vec![Use::Device],
            Self::EvenTeams => vec![Use::OpenMpWaiting],
            Self::IdealNetwork => [&Use::IN_MPI[..], &[Use::Tracer, Use::NoCore]].concat(),
            _ => Vec::new(),
        }
    }
}

/// What the changes go by.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Plan {
    /// Those that are worth a replay, in order.
    pub tried: Vec<Change>,
    /// The processes on slow hosts, sorted, and what their work would take on the usual host against what it took.
    pub slow_processes: Vec<u32>,
    pub usual_pace: f64,
    /// For each device, what its kernels would take against what they took, were all devices equally busy.
    pub even_paces: BTreeMap<u32, f64>,
    /// Some thread was without a core for a good part of its time.
    pub is_crowded: bool,
}
