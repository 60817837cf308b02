//! Collectives that went wrong: those whose members disagree, and those that never ended.

use rankline_trace_format::{CollectiveOp, CommId, Nanos, Rank};
use serde::{Deserialize, Serialize};

use super::collective_instances::{CollectiveInstance, is_inter};
use crate::catalog::{Catalog, RowId};
use crate::matching::End;

/// One member's part in such a collective.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct FaultyPart {
    comm: CommId,
    number: u64,
    pub row: RowId,
    pub op: CollectiveOp,
    pub root: Option<Rank>,
    pub posted: Nanos,
    pub completed: Nanos,
    is_finished: bool,
    is_disputed: bool,
    is_open: bool,
}

impl FaultyPart {
    pub fn new(number: u64, part: &End, whole: &CollectiveInstance) -> Self {
        let &End { comm, row, op, root, posted, completed, .. } = part;
        let (is_finished, is_disputed, is_open) = (!part.is(End::UNFINISHED), whole.is_disputed, whole.is_open);
        Self { comm, number, row, op, root, posted, completed, is_finished, is_disputed, is_open }
    }
}

/// A collective on which the members disagree.
pub(super) struct Disagreement {
    pub comm: CommId,
    pub number: u64,
    pub parts: [FaultyPart; 2],
}

/// A collective that some member had begun and not finished when its recording ended.
#[derive(Clone)]
pub(super) struct OpenCollective {
    pub comm: CommId,
    /// The rows that are in it.
    pub waiting: Vec<RowId>,
    /// The ranks that have begun it, sorted.
    pub arrived: Vec<Rank>,
    pub is_disputed: bool,
}

pub(super) struct CollectiveErrors {
    /// The first on each communicator.
    pub disagreements: Vec<Disagreement>,
    pub disagreement_count: u64,
    pub open: Vec<OpenCollective>,
}

impl CollectiveErrors {
    /// `parts` are those of every open collective, and of each process's first disputed one on each communicator.
    pub fn new(catalog: &Catalog, mut parts: Vec<FaultyPart>, disagreement_count: u64) -> Self {
        let mut errors = Self { disagreements: Vec::new(), disagreement_count, open: Vec::new() };
        parts.sort_unstable_by_key(|part| (part.comm, part.number, part.row));
        for parts in parts.chunk_by(|a, b| (a.comm, a.number) == (b.comm, b.number)) {
            let first @ FaultyPart { comm, number, is_disputed, .. } = parts[0];
            if first.is_open {
                let waiting = parts.iter().filter(|part| !part.is_finished).map(|part| part.row).collect();
                let arrived = parts.iter().map(|part| catalog.rows[part.row.index()].rank).collect();
                errors.open.push(OpenCollective { comm, waiting, arrived, is_disputed });
            }
            let is_inter = is_inter(catalog, comm);
            if let Some(&dissenter) =
                parts.iter().find(|part| part.op != first.op || (part.root != first.root && !is_inter))
                && errors.disagreements.last().is_none_or(|last| last.comm != comm)
            {
                errors.disagreements.push(Disagreement { comm, number, parts: [first, dissenter] });
            }
        }
        errors
    }
}
