//! What one rank used within the window.

use rankline_trace_format::{CollectiveOp, Nanos, RegionId, SiteId};
use serde::{Deserialize, Serialize};

use crate::diagnosis::code_usage::CodeUsage;
use crate::diagnosis::run_sums::Transfers;

pub const SMALL_MESSAGE_BYTES: u64 = 1024;

/// One rank's calls to an MPI or file function along one path.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct CallUsage {
    pub region: RegionId,
    pub site: Option<SiteId>,
    pub calls: u64,
    pub time: Nanos,
    pub bytes: u64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    pub calls: Box<[CallUsage]>,
    pub sent: Transfers,
    pub small_sends: u64,
    /// The teams that it forked.
    pub forks: u64,
    pub events: u64,
    pub code: Option<Box<CodeUsage>>,
}

impl Usage {
    /// Adds another thread's, but for its calls.
    pub(super) fn add(&mut self, other: Self) {
        self.sent = self.sent.plus(other.sent);
        self.small_sends += other.small_sends;
        self.forks += other.forks;
        self.events += other.events;
        other.code.into_iter().for_each(|code| self.code.get_or_insert_default().add(*code));
    }
}

/// What the caller of a collective among `members` handed over, from Score-P's counts of what it moved.
pub fn payload(op: CollectiveOp, sent: u64, received: u64, members: u32) -> u64 {
    use CollectiveOp::*;
    let (members, both) = (u64::from(members.max(1)), sent.saturating_add(received));
    match op {
        Bcast => received,
        Scatter | Scatterv => sent.max(received),
        // `MPI_IN_PLACE` saves the copy to oneself.
        Allreduce | Allgather | Allgatherv if !sent.is_multiple_of(members) && sent.is_multiple_of(members - 1) => {
            sent / (members - 1)
        }
        Allreduce | Allgather | Allgatherv => sent / members,
        Scan => both / (members + 1),
        Exscan => both / (members - 1).max(1),
        _ => sent,
    }
}
