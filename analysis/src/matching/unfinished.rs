//! What a thread had begun and not finished when its recording ended.

use rankline_trace_format::{CollectiveOp, CommId, Nanos, Rank, RegionId};
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;

/// An absent peer or tag is a wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    Send { peer: Rank, tag: u32, bytes: u64 },
    Receive { peer: Option<Rank>, tag: Option<u32> },
    Probe { peer: Option<Rank>, tag: Option<u32> },
    Collective { op: CollectiveOp, root: Option<Rank> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub operation: Operation,
    pub comm: CommId,
    pub posted: Nanos,
    /// The thread is inside the call that posted it. Otherwise it is a request.
    pub is_blocking: bool,
}

impl Pending {
    /// Whether it is a receive that a message from `sender` fits.
    pub(crate) fn would_take(&self, comm: CommId, sender: Rank, sent_tag: u32) -> bool {
        let Operation::Receive { peer, tag } = self.operation else { return false };
        self.comm == comm && peer.is_none_or(|peer| peer == sender) && tag.is_none_or(|tag| tag == sent_tag)
    }
}

/// Where a thread was when its recording ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stop {
    pub row: RowId,
    /// The innermost open call and its entry.
    pub call: Option<(RegionId, Nanos)>,
    /// The blocking ones first, then the latest requests.
    pub pending: Vec<Pending>,
    /// How many requests were never completed; `pending` may name fewer.
    pub open_requests: u64,
    /// Until when the call is known to have lasted: to the process's last sign of life, or to where its events are lost.
    pub seen_until: Option<Nanos>,
}
