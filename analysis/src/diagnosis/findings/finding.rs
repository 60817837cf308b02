//! A finding, and the figures that support each kind. `report/` puts them into words.

use rankline_trace_format::{CollectiveOp, CommId, FileId, Nanos, Rank, RankList, RegionId, TimeRange};
use serde::{Deserialize, Serialize};

use crate::catalog::{RowId, Tables};
use crate::diagnosis::check::Misuse;
use crate::diagnosis::sampled::UnevenFunction;
use crate::diagnosis::slow_hosts::{HostVerdict, SlowerCores};
use crate::diagnosis::tally::Place;
use crate::diagnosis::waits::WaitKind;
use crate::extent::Manner;
use crate::matching::Pending;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub details: Details,
    /// How much sooner the run could end. Zero for an error that costs no time.
    pub cost: Nanos,
    /// Most of that is saved only once the other findings are fixed too.
    pub is_hidden: bool,
    /// The ranks at fault.
    pub ranks: RankList,
    pub hosts: Vec<String>,
    /// Where on the timeline it shows best.
    pub range: TimeRange,
}

/// The kind of a finding, with its evidence. Times in `f64` are nanoseconds, as a mean over the ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Details {
    /// The first to go in a run that died.
    RankFailed {
        manner: Manner,
        time: Nanos,
        /// The thread that brought it about, or else the first. `None` for one that was not recorded.
        row: Option<RowId>,
        /// The innermost region that this thread was in, and the last MPI call that it had left.
        inside: Option<Place>,
        after: Option<Place>,
        /// The others that did not finish.
        taken_down: RankList,
    },
    Deadlock {
        blocked: RankList,
        /// The first few links of the cycle, or of the chain that ends at `finished`.
        links: Vec<BlockedCall>,
        more_links: usize,
        finished: Option<Rank>,
    },
    /// The finding's ranks never came to the `call` in which others wait.
    Hang {
        waiting: RankList,
        call: RegionId,
    },
    /// With the median computing time of the slow hosts' ranks, and of the usual host's.
    SlowHost {
        slow_ns: f64,
        usual_ns: f64,
        cores: Option<SlowerCores>,
    },
    /// `crowd` is the number of threads and the cores that they share, if those are too few.
    Oversubscription {
        host: String,
        crowd: Option<(u64, RankList)>,
        /// How many of those threads made no recorded call.
        unrecorded: u64,
        /// Of the time of the rank that suffers most.
        share: f64,
    },
    SlowIo {
        call: Option<Place>,
        /// The one that takes most of the time, if one does.
        file: Option<FileId>,
        bytes_per_second: u128,
        habit: Option<FileHabit>,
        /// One rank does it for all.
        is_alone: bool,
    },
    /// For a trace without streams.
    GpuWaiting {
        call: RegionId,
    },
    /// The figures of these three are in [`crate::Diagnosis::devices`].
    GpuIdle,
    GpuImbalance,
    GpuCopies,
    Polling {
        call: Place,
        calls_per_rank: u64,
    },
    TracerOverhead {
        events_per_thread: u64,
        /// `None` where it was not measured.
        event_cost_ns: Option<f64>,
        stalled: Nanos,
    },
    SmallMessages {
        call: Place,
        per_rank: u64,
        largest_bytes: u64,
        interval: Nanos,
    },
    Transfer {
        call: Place,
        bottleneck: Bottleneck,
        calls_per_rank: u64,
        /// The call is a poll, and those that failed are not counted.
        are_successes: bool,
        /// These two are for one call, without its waiting.
        bytes: u64,
        time: Nanos,
        /// The sender and the receiver whose messages took longest, if `call` is for messages.
        route: Option<(Rank, Rank)>,
    },
    OpenMpSerial {
        serial_ns: f64,
        /// Where only some ranks are at fault, the sampled function that they run more than the others.
        function: Option<UnevenFunction>,
    },
    /// With the construct that is most to blame, and how often a thread comes to it.
    OpenMpOverhead {
        region: Option<RegionId>,
        visits_per_thread: u64,
        interval: Nanos,
    },
    OpenMpBarrier {
        region: RegionId,
    },
    LockContention {
        call: Place,
        kind: WaitKind,
    },
    LateReceiver {
        waiting_ns: f64,
        call: Place,
    },
    /// The receives are posted in time, and sends end only when their receiver comes back into MPI.
    NoProgress {
        call: Place,
    },
    LoadImbalance {
        most: Nanos,
        mean: Nanos,
        /// How long the heavy ranks sleep beyond the mean, where that is most of the difference.
        asleep: Option<Nanos>,
        /// Where the heavy ranks cause the most waiting, unless that is outside every region.
        region: Option<RegionId>,
        /// Where they have the most samples above the others.
        function: Option<UnevenFunction>,
        others_wait_in: Option<Place>,
        hosts: Option<HostVerdict>,
    },
    Serialisation {
        call: Option<(Place, WaitKind)>,
    },
    LateSender {
        waiting_ns: f64,
        call: Place,
    },
    /// With two members' parts in the first such collective, whose `number` counts from 0.
    CollectiveMismatch {
        count: u64,
        comm: CommId,
        number: u64,
        parts: [CollectiveCall; 2],
    },
    /// With the first of them.
    UnmatchedMessages {
        count: u64,
        from: Rank,
        to: Rank,
        tag: u32,
        comm: CommId,
    },
    /// With the first of them.
    UnfinishedRequests {
        count: u64,
        rank: Rank,
        request: Pending,
    },
    /// What `--check` has found.
    Misuse(Misuse),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct BlockedCall {
    pub rank: Rank,
    pub call: RegionId,
    pub awaits: Awaited,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Awaited {
    Rank(Rank),
    AnyRank,
    /// For one that was posted before a summary's events.
    EarlierRequest,
    /// A member of a collective that never reached it.
    Member(Rank),
    /// The other members are in another collective.
    Agreement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FileHabit {
    SmallAccesses,
    /// Most are small, and the others take most of the time.
    FewLargeAccesses,
    ManyOpens(u64),
}

/// What the time in a call goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bottleneck {
    Bandwidth,
    Latency,
    /// Making or freeing communicators and windows.
    Setup,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollectiveCall {
    pub rank: Rank,
    pub op: CollectiveOp,
    pub root: Option<Rank>,
}

impl Details {
    /// Whether the program is wrong or has died, and is not merely slow.
    pub fn is_error(&self) -> bool {
        use Details::*;
        matches!(
            self,
            RankFailed { .. }
                | Deadlock { .. }
                | Misuse(_)
                | CollectiveMismatch { .. }
                | UnmatchedMessages { .. }
                | UnfinishedRequests { .. }
        )
    }

    /// Whether all that it names is in `tables`.
    pub(crate) fn is_consistent(&self, tables: &Tables, rows: usize) -> bool {
        let anywhere = |region| Place { region, site: None };
        let places: Vec<Place> = match *self {
            Self::RankFailed { inside, after, .. } => inside.into_iter().chain(after).collect(),
            Self::Misuse(Misuse { ref calls, .. })
                if calls.is_empty() || calls.iter().any(|call| call.row.index() >= rows) =>
            {
                return false;
            }
            Self::Misuse(ref misuse) => misuse.calls.iter().map(|call| call.place).collect(),
            Self::Deadlock { ref links, .. } => links.iter().map(|link| anywhere(link.call)).collect(),
            Self::Hang { call: region, .. } | Self::GpuWaiting { call: region } | Self::OpenMpBarrier { region } => {
                vec![anywhere(region)]
            }
            Self::Polling { call, .. }
            | Self::SmallMessages { call, .. }
            | Self::Transfer { call, .. }
            | Self::LockContention { call, .. }
            | Self::LateReceiver { call, .. }
            | Self::NoProgress { call }
            | Self::LateSender { call, .. } => vec![call],
            Self::SlowIo { file: Some(file), .. } if file.0 as usize >= tables.files.len() => return false,
            Self::SlowIo { call, .. } => Vec::from_iter(call),
            Self::Serialisation { call } => Vec::from_iter(call.map(|(call, _)| call)),
            Self::OpenMpOverhead { region, .. } => Vec::from_iter(region.map(anywhere)),
            Self::LoadImbalance { function: Some(function), .. }
            | Self::OpenMpSerial { function: Some(function), .. }
                if function.spot.site.0 as usize >= tables.sites.len() =>
            {
                return false;
            }
            Self::LoadImbalance { region, others_wait_in, .. } => {
                region.map(anywhere).into_iter().chain(others_wait_in).collect()
            }
            Self::SlowHost { .. }
            | Self::GpuIdle
            | Self::GpuImbalance
            | Self::GpuCopies
            | Self::Oversubscription { .. }
            | Self::TracerOverhead { .. }
            | Self::OpenMpSerial { .. }
            | Self::CollectiveMismatch { .. }
            | Self::UnmatchedMessages { .. }
            | Self::UnfinishedRequests { .. } => Vec::new(),
        };
        let is_known = |place: Place| {
            (place.region.0 as usize) < tables.regions.len()
                && place.site.is_none_or(|site| (site.0 as usize) < tables.sites.len())
        };
        places.into_iter().all(is_known)
    }
}
