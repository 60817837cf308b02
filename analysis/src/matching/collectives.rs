//! Collectives pair by number: the n-th on a communicator is the same one on every member.

use std::collections::BTreeMap;
use std::ops::Range;

use rankline_trace_format::CommId;
use serde::{Deserialize, Serialize};

use super::extract::Ends;
use super::log::{End, LogKey};
use crate::catalog::{Catalog, RowId};
use crate::time::Nanos;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CollectiveCounts {
    /// Every member's part is in the trace.
    pub matched: u64,
    pub incomplete: u64,
}

/// A place from which a row's collectives on a communicator can be counted on, up to the next checkpoint.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint {
    pub comm: CommId,
    pub number: u64,
    /// How many collectives follow on this row without a break, this one included.
    pub count: u64,
    pub row: RowId,
    pub begun: Nanos,
}

/// For each communicator, the processes that have collectives on it. `MPI_COMM_SELF` is left out.
pub(crate) type Instances = BTreeMap<CommId, Vec<u32>>;

impl Ends {
    fn communicators_of(&self, process: usize) -> impl Iterator<Item = CommId> + '_ {
        self.processes[process]
            .keys()
            .filter_map(|key| if let LogKey::Collectives(comm) = key { Some(comm) } else { None })
    }

    pub fn instances(&self) -> Instances {
        let mut members = Instances::new();
        for process in 0..self.processes.len() {
            for comm in self.communicators_of(process).filter(|&comm| comm != CommId::SELF) {
                members.entry(comm).or_default().push(process as u32);
            }
        }
        members
    }

    /// A process's parts in the collectives on `comm`, each with its number.
    pub fn collectives(&self, process: usize, comm: CommId) -> impl Iterator<Item = (u64, End)> + '_ {
        let mut next = 0u64;
        self.processes[process].log(LogKey::Collectives(comm)).filter_map(move |end| {
            let number = next;
            next = next.saturating_add(end.skipped.max(1));
            (end.skipped == 0).then_some((number, end))
        })
    }

    /// Sorted by communicator and number, with local times.
    pub(super) fn checkpoints(&self, process: usize) -> Vec<Checkpoint> {
        let mut checkpoints: Vec<Checkpoint> = Vec::new();
        for comm in self.communicators_of(process) {
            for (number, end) in self.collectives(process, comm) {
                match checkpoints.last_mut() {
                    Some(last)
                        if !end.is(End::FAR)
                            && (last.comm, last.row, last.number + last.count) == (comm, end.row, number) =>
                    {
                        last.count += 1;
                    }
                    _ => checkpoints.push(Checkpoint { comm, number, count: 1, row: end.row, begun: end.posted }),
                }
            }
        }
        checkpoints
    }
}

/// Counts from all processes' checkpoints.
pub(super) fn count<'a>(catalog: &Catalog, checkpoints: impl Iterator<Item = &'a Checkpoint>) -> CollectiveCounts {
    let mut counts = CollectiveCounts::default();
    // How the number of members present changes at each collective's number.
    let mut changes: BTreeMap<CommId, BTreeMap<u64, i64>> = BTreeMap::new();
    for checkpoint in checkpoints {
        if checkpoint.comm == CommId::SELF {
            counts.matched += checkpoint.count;
            continue;
        }
        let Range { start, end } = checkpoint.number..checkpoint.number.saturating_add(checkpoint.count);
        let changes = changes.entry(checkpoint.comm).or_default();
        *changes.entry(start).or_default() += 1;
        *changes.entry(end).or_default() -= 1;
    }
    for (comm, changes) in changes {
        let size = catalog.tables.communicators.get(&comm).map_or(0, |communicator| communicator.size);
        let (mut since, mut present) = (0, 0);
        for (number, change) in changes {
            if present > 0 {
                *(if present >= size.into() { &mut counts.matched } else { &mut counts.incomplete }) += number - since;
            }
            (since, present) = (number, present + change);
        }
    }
    counts
}
