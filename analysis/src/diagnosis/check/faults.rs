//! An error with its values and its calls. Those of one kind from the same lines fold into one.

use std::mem::{Discriminant, discriminant};

use rankline_trace_format::{CommId, Elements, Nanos, Operator, Problem, Rank, RankList, SignatureId};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;
use crate::diagnosis::tally::Place;
use crate::trace::Trace;

/// The first of some errors that are alike.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Misuse {
    pub fault: Fault,
    /// Never empty. The first has a time.
    pub calls: Vec<CallAt>,
    pub count: u64,
    /// Those that have a call in any of them.
    pub ranks: RankList,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallAt {
    pub row: RowId,
    pub place: Place,
    /// Its entry, where the trace says which of the calls from that place it was.
    pub time: Option<Nanos>,
}

/// Each says what its calls are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// As its event has it: the call, and perhaps the other one. For a leak, only the call that makes the objects.
    Local {
        problem: Problem,
        value: i64,
        limit: i64,
    },
    /// The sender's and the receiver's, or the one transfer.
    Types {
        route: Route,
        sent: Elements,
        received: Elements,
        disagreement: Disagreement,
    },
    /// Two members' that take the same place in the order. It counts from 0, on a communicator or on a window of it.
    Calls {
        comm: CommId,
        is_on_window: bool,
        number: u64,
    },
    /// Two members'.
    Roots([Rank; 2]),
    Operators([Operator; 2]),
    /// A member's, and the `MPI_Finalize` of the one that never made it.
    Absent {
        rank: Rank,
    },
    /// The first few of a cycle, in which each would wait for the next.
    Cycle {
        length: usize,
    },
    /// The transfer, and the call that made the window. A dynamic window has no size.
    OutsideWindow {
        start: i128,
        end: i128,
        size: Option<u64>,
    },
    /// The `MPI_Win_post` or `MPI_Win_start` that `partner` never answers.
    UnpairedEpoch {
        partner: Rank,
    },
    /// `MPI_Init`.
    NoFinalize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Route {
    Message,
    Collective,
    Transfer,
}

/// How two signatures differ. Positions and lengths count basic elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Disagreement {
    Element { position: u64, sent: SignatureId, received: SignatureId },
    Length { sent: u64, received: u64 },
}

type Key = (Discriminant<Fault>, u64, Vec<Place>);

pub(super) struct Faults<'a> {
    trace: &'a Trace,
    folded: FxHashMap<Key, (Misuse, FxHashSet<Rank>)>,
}

impl<'a> Faults<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, folded: FxHashMap::default() }
    }

    pub fn add(&mut self, fault: Fault, calls: Vec<CallAt>, count: u64) {
        self.add_untimed(fault, calls, count, |_| {});
    }

    /// `add_times` is called only for the first of its kind.
    pub fn add_untimed(
        &mut self,
        fault: Fault,
        mut calls: Vec<CallAt>,
        count: u64,
        add_times: impl FnOnce(&mut [CallAt]),
    ) {
        let tables = self.trace.tables();
        let line =
            |call: &CallAt| Place { site: call.place.site.map(|site| tables.site(site).without_path), ..call.place };
        let mut places: Vec<Place> = calls.iter().map(line).collect();
        places.sort_unstable();
        places.dedup();
        let variety = match fault {
            Fault::Local { problem, .. } => problem as u64,
            Fault::Types { disagreement: Disagreement::Length { .. }, .. } => 1,
            _ => 0,
        };
        let ranks: Vec<Rank> = calls.iter().map(|call| self.trace.row(call.row).rank).collect();
        let (first, all_ranks) = self.folded.entry((discriminant(&fault), variety, places)).or_insert_with(|| {
            add_times(&mut calls);
            (Misuse { fault, calls, count: 0, ranks: RankList::default() }, FxHashSet::default())
        });
        first.count = first.count.saturating_add(count);
        all_ranks.extend(ranks);
    }

    pub fn finish(self) -> Vec<Misuse> {
        let mut all: Vec<_> = self.folded.into_iter().collect();
        all.sort_by_key(|((_, variety, places), (first, _))| {
            (first.calls[0].time, first.calls[0].row, *variety, places.clone())
        });
        all.into_iter().map(|(_, (first, ranks))| Misuse { ranks: ranks.into_iter().collect(), ..first }).collect()
    }
}
