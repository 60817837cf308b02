//! Collectives pair by number: the n-th on a communicator is the same one on every member.

use std::collections::BTreeMap;

use rankline_trace_format::{CommId, Nanos};
use serde::{Deserialize, Serialize};

use super::ends::Ends;
use super::log::{End, LogKey};
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::workers::Workers;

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

/// The processes that have collectives on a communicator.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Attendance {
    pub processes: usize,
    pub first: usize,
    pub spans_clocks: bool,
}

impl Ends {
    fn communicators_of(&self, process: usize) -> impl Iterator<Item = CommId> + '_ {
        self.processes[process]
            .keys()
            .filter_map(|key| if let LogKey::Collectives(comm) = key { Some(comm) } else { None })
    }

    /// Those on which `process` has collectives, but for `MPI_COMM_SELF`.
    pub fn shared_communicators(&self, process: usize) -> impl Iterator<Item = CommId> + '_ {
        self.communicators_of(process).filter(|&comm| comm != CommId::SELF)
    }

    /// Over all workers.
    pub fn attendance(&self, catalog: &Catalog, workers: Workers) -> Result<BTreeMap<CommId, Attendance>> {
        let clock = |attendance: &Attendance| catalog.processes[attendance.first].clock;
        let add = |mut all: BTreeMap<CommId, Attendance>, (comm, more): (CommId, Attendance)| {
            let known = all.entry(comm).or_insert(Attendance { processes: 0, ..more });
            known.processes += more.processes;
            known.spans_clocks |= more.spans_clocks || clock(known) != clock(&more);
            all
        };
        let own = self.own.clone().flat_map(|first| {
            let alone = Attendance { processes: 1, first, spans_clocks: false };
            self.shared_communicators(first).map(move |comm| (comm, alone))
        });
        Ok(workers.all_gather(own.fold(BTreeMap::new(), add))?.into_iter().flatten().fold(BTreeMap::new(), add))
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
            for (number, end) in self.collectives(process, comm).take_while(|(_, end)| !end.is_implied()) {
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

/// For each communicator, how the number of members present changes at each collective's number.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Presence(BTreeMap<CommId, BTreeMap<u64, i64>>);

impl Presence {
    pub fn note(&mut self, checkpoint: &Checkpoint) {
        let changes = self.0.entry(checkpoint.comm).or_default();
        *changes.entry(checkpoint.number).or_default() += 1;
        *changes.entry(checkpoint.number.saturating_add(checkpoint.count)).or_default() -= 1;
    }

    pub fn add(&mut self, other: Self) {
        for (comm, more) in other.0 {
            let changes = self.0.entry(comm).or_default();
            more.into_iter().for_each(|(number, change)| *changes.entry(number).or_default() += change);
        }
    }

    pub fn count(self, catalog: &Catalog) -> CollectiveCounts {
        let (mut counts, is_summary) = (CollectiveCounts::default(), catalog.is_summary());
        for (comm, changes) in self.0 {
            let size = catalog.tables.communicators.get(&comm).map_or(0, |communicator| communicator.size);
            let (mut since, mut present, matched_elsewhere) = (0, 0, counts.matched);
            for (number, change) in changes {
                match present {
                    ..=0 => {}
                    // Each process has this one to itself.
                    _ if comm == CommId::SELF => counts.matched += (number - since) * present as u64,
                    _ if present >= size.into() => counts.matched += number - since,
                    // The other parts of the first ones are in the totals.
                    _ if is_summary && counts.matched == matched_elsewhere => {}
                    _ => counts.incomplete += number - since,
                }
                (since, present) = (number, present + change);
            }
        }
        counts
    }
}
