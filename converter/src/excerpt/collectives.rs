//! Finds the collectives that every member has. A collective is known by its ordinal on its communicator.

use std::ops::Range;

use rankline_trace_format::{CommId, Event, RequestId};
use rustc_hash::FxHashMap;

/// Counts one row's collectives, those that the trace lacks included.
#[derive(Clone, Default)]
pub(super) struct Ordinals {
    next: FxHashMap<CommId, u64>,
    announced: Option<u64>,
}

impl Ordinals {
    /// The ordinal of the collective that `event` begins. It has to see every `Preceded` and every channel's use.
    #[inline(always)]
    pub fn take(&mut self, event: &Event) -> Option<u64> {
        match *event {
            Event::Preceded { count } => self.announced = count,
            Event::Send { .. } | Event::Receive { .. } => self.announced = None,
            Event::CollectiveBegin { comm, .. } => {
                let next = self.next.entry(comm).or_default();
                let ordinal = self.announced.take().unwrap_or(*next);
                *next = ordinal.saturating_add(1);
                return Some(ordinal);
            }
            _ => {}
        }
        None
    }
}

/// The collectives that one row both begins and ends.
#[derive(Default)]
pub(super) struct Completed {
    open: FxHashMap<(CommId, Option<RequestId>), u64>,
    pub runs: FxHashMap<CommId, Vec<Range<u64>>>,
    /// The row ends collectives on these that it was not seen to begin.
    pub ended_only: Vec<CommId>,
}

impl Completed {
    pub fn begin(&mut self, comm: CommId, request: Option<RequestId>, ordinal: u64) {
        self.open.insert((comm, request), ordinal);
    }

    pub fn end(&mut self, comm: CommId, request: Option<RequestId>, is_wanted: impl FnOnce(u64) -> bool) {
        let Some(ordinal) = self.open.remove(&(comm, request)) else {
            return self
                .ended_only
                .extend(Some(comm).filter(|comm| request.is_some() && !self.ended_only.contains(comm)));
        };
        let runs = self.runs.entry(comm).or_default();
        match runs.last_mut() {
            _ if !is_wanted(ordinal) => {}
            Some(run) if run.end == ordinal => run.end = ordinal.saturating_add(1),
            _ => runs.push(ordinal..ordinal.saturating_add(1)),
        }
    }
}

/// What the members of one communicator have in common.
pub(super) struct Common {
    runs: Vec<Range<u64>>,
    /// From here on some member has none, so what the others have can shift no pairing.
    tail: u64,
    pub members: u32,
}

impl Common {
    pub fn new(mut runs: Vec<Range<u64>>) -> Self {
        runs.sort_unstable_by_key(|run| run.start);
        Self { tail: runs.last().map_or(0, |run| run.end), runs, members: 1 }
    }

    pub fn narrow(&mut self, other: Self) {
        let overlaps = self.runs.iter().flat_map(|run| {
            let from = other.runs.partition_point(|theirs| theirs.end <= run.start);
            let meeting = other.runs[from..].iter().take_while(|theirs| theirs.start < run.end);
            meeting.map(|theirs| run.start.max(theirs.start)..run.end.min(theirs.end))
        });
        *self =
            Self { runs: overlaps.collect(), tail: self.tail.min(other.tail), members: self.members + other.members };
    }

    pub fn holds(&self, ordinal: u64) -> bool {
        self.runs.get(self.runs.partition_point(|run| run.end <= ordinal)).is_some_and(|run| run.start <= ordinal)
    }

    pub fn is_in_tail(&self, ordinal: u64) -> bool {
        ordinal >= self.tail
    }
}
