//! A finding, and the figures that support each kind. `report/` puts them into words.

use rankline_trace_format::{CollectiveOp, CommId, Nanos, Rank, RankList, RegionId, TimeRange};
use serde::{Deserialize, Serialize};

use crate::matching::Pending;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub details: Details,
    /// How much sooner the run could end. Zero for an error that costs no time.
    pub cost: Nanos,
    /// The ranks at fault.
    pub ranks: RankList,
    pub hosts: Vec<String>,
    /// Where on the timeline it shows best.
    pub range: TimeRange,
}

/// The kind of a finding, with its evidence. Times in `f64` are nanoseconds, as a mean over the ranks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Details {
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
    },
    SlowIo {
        call: Option<RegionId>,
        bytes_per_second: u128,
        has_small_accesses: bool,
    },
    Polling {
        call: RegionId,
        calls_per_rank: u64,
    },
    TracerOverhead {
        events_per_thread: u64,
        stalled: Nanos,
    },
    SmallMessages {
        call: RegionId,
        per_rank: u64,
        largest_bytes: u64,
        interval: Nanos,
    },
    OpenMpSerial {
        serial_ns: f64,
    },
    OpenMpBarrier {
        region: RegionId,
    },
    LockContention {
        region: RegionId,
    },
    LateReceiver {
        waiting_ns: f64,
        call: RegionId,
    },
    LoadImbalance {
        most: Nanos,
        mean: Nanos,
        /// Where the heavy ranks cause the most waiting, unless that is outside every region.
        region: Option<RegionId>,
        others_wait_in: Option<RegionId>,
        hosts: Option<HostVerdict>,
    },
    Serialisation {
        call: Option<RegionId>,
    },
    LateSender {
        waiting_ns: f64,
        call: RegionId,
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
    /// A member of a collective that never reached it.
    Member(Rank),
    /// The other members are in another collective.
    Agreement,
}

/// What the counters say: each figure on the slow hosts, and on the others.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SlowerCores {
    pub ipc: Option<(f64, f64)>,
    pub gigahertz: Option<(f64, f64)>,
    pub instructions_per_nanosecond: (f64, f64),
}

/// Why ranks that fill whole hosts are not put down to slow hosts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum HostVerdict {
    EquallyFastCores,
    MoreMessages,
    OneRankEach,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CollectiveCall {
    pub rank: Rank,
    pub op: CollectiveOp,
    pub root: Option<Rank>,
}

impl Details {
    /// Every region that it names.
    pub(crate) fn regions(&self) -> Vec<RegionId> {
        match *self {
            Self::Deadlock { ref links, .. } => links.iter().map(|link| link.call).collect(),
            Self::Hang { call, .. }
            | Self::Polling { call, .. }
            | Self::SmallMessages { call, .. }
            | Self::LateReceiver { call, .. }
            | Self::LateSender { call, .. } => vec![call],
            Self::OpenMpBarrier { region } | Self::LockContention { region } => vec![region],
            Self::SlowIo { call, .. } | Self::Serialisation { call } => Vec::from_iter(call),
            Self::LoadImbalance { region, others_wait_in, .. } => region.into_iter().chain(others_wait_in).collect(),
            Self::SlowHost { .. }
            | Self::Oversubscription { .. }
            | Self::TracerOverhead { .. }
            | Self::OpenMpSerial { .. }
            | Self::CollectiveMismatch { .. }
            | Self::UnmatchedMessages { .. }
            | Self::UnfinishedRequests { .. } => Vec::new(),
        }
    }
}
