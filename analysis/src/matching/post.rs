//! An operation between its posting and its completion.

use rankline_trace_format::{CommId, Nanos};

use super::log::{End, LogKey, Moment, PostOrder};
use super::unfinished::Operation;
use crate::catalog::RowId;

#[derive(Clone, Copy)]
pub(super) struct Post {
    pub row: RowId,
    pub order: PostOrder,
    pub lead: Nanos,
    pub moment: Moment,
    pub operation: Operation,
    pub comm: CommId,
    pub marks: u32,
    /// Its place among the thread's channels. A receive has none until it completes.
    pub channel: u32,
    /// When a gap began. From then on it may have completed unseen, and its request may be another's.
    pub lost_from: Option<Nanos>,
}

impl Post {
    pub fn crossed_gap(&self) -> bool {
        self.lost_from.is_some()
    }

    /// The log that it goes to, and how it appears there should it never complete. A wildcard belongs to no log.
    #[inline(always)]
    pub fn unfinished(&self) -> Option<(LogKey, End)> {
        let (posted, tie) = self.order;
        let marks = self.marks | End::UNFINISHED;
        let end = End {
            row: self.row,
            posted,
            tie,
            lead: self.lead,
            moment: self.moment,
            completed: posted,
            call_entered: posted,
            comm: self.comm,
            marks,
            ..End::default()
        };
        match self.operation {
            Operation::Send { peer, tag, bytes } => Some((LogKey::SendsTo(peer), End { tag, bytes, ..end })),
            Operation::Receive { peer, tag } => Some((LogKey::ReceivesFrom(peer?), End { tag: tag?, ..end })),
            Operation::Collective { op, root } => Some((LogKey::Collectives(self.comm), End { op, root, ..end })),
            Operation::Probe { .. } => None,
        }
    }

    pub fn is_receive(&self) -> bool {
        matches!(self.operation, Operation::Receive { .. })
    }
}
