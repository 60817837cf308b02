//! What one rank used within the window.

use rankline_trace_format::{CollectiveOp, Nanos, RegionId, SiteId};
use rustc_hash::FxHashMap;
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

/// Those of one thread or process while it is read.
pub(super) struct CallUsages {
    all: Vec<CallUsage>,
    positions: FxHashMap<(RegionId, Option<SiteId>), u32>,
    /// By the site, or else the region, where to look first. It spares nearly every call a hash.
    hints: [u32; HINTS],
}

const HINTS: usize = 256;

impl CallUsages {
    pub fn new() -> Self {
        Self { all: Vec::new(), positions: FxHashMap::default(), hints: [0; HINTS] }
    }

    #[inline(always)]
    pub fn of(&mut self, region: RegionId, site: Option<SiteId>) -> &mut CallUsage {
        let key = site.map_or(region.0, |site| site.0) as usize % HINTS;
        if self.all.get(self.hints[key] as usize).is_none_or(|usage| (usage.region, usage.site) != (region, site)) {
            self.hints[key] = self.position(region, site);
        }
        &mut self.all[self.hints[key] as usize]
    }

    #[inline(never)]
    fn position(&mut self, region: RegionId, site: Option<SiteId>) -> u32 {
        *self.positions.entry((region, site)).or_insert_with(|| {
            self.all.push(CallUsage { region, site, ..CallUsage::default() });
            self.all.len() as u32 - 1
        })
    }

    pub fn drain(&mut self) -> impl Iterator<Item = CallUsage> {
        self.positions.clear();
        self.all.drain(..)
    }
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
