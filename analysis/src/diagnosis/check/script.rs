//! One process's operations in their order. A loop repeats the same few, so each is kept once and then its number.

use rankline_trace_format::{CollectiveOp, CommId, Elements, Nanos, Operator, Rank, RequestId, WindowId, varint};
use rustc_hash::FxHashMap;

use super::faults::CallAt;
use crate::catalog::RowId;
use crate::diagnosis::tally::Place;

/// Where operations pair by their order. On a window, the calls of general active epochs count as messages.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Scope {
    Comm(CommId),
    Window(WindowId),
}

/// Their tags.
pub(super) const POST: u32 = 0;
pub(super) const COMPLETE: u32 = 1;

/// Ties an operation to the wait for it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Slot {
    Request(RequestId),
    BlockingSend(RowId),
    Blocking(RowId),
}

/// What a receive or a probe asks for. `None` is a wildcard.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pattern {
    pub peer: Option<Rank>,
    pub tag: Option<u32>,
}

impl Pattern {
    pub fn fits(self, (peer, tag): (Rank, u32)) -> bool {
        self.peer.is_none_or(|own| own == peer) && self.tag.is_none_or(|own| own == tag)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Function {
    Of { op: CollectiveOp, is_blocking: bool },
    MakeWindow,
    Fence,
    FreeWindow,
}

/// See [`rankline_trace_format::Event::TypedBlocks`].
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Blocks {
    pub is_sent: bool,
    pub first_peer: u32,
    pub peers: u32,
    pub elements: Elements,
}

/// One member's part in a collective.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Part {
    pub scope: Scope,
    pub function: Function,
    pub root: Option<Rank>,
    pub operator: Operator,
    /// Those that are received come first, and each side is in the order of its peers.
    pub blocks: Vec<Blocks>,
    pub slot: Slot,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Operation {
    /// One that was cancelled, or a call that only needs to be named.
    Nothing,
    /// Nothing waits for one without a slot.
    Send {
        scope: Scope,
        to: (Rank, u32),
        elements: Option<Elements>,
        slot: Option<Slot>,
    },
    /// `from` is absent for a wildcard whose message is not known.
    Receive {
        scope: Scope,
        pattern: Pattern,
        from: Option<(Rank, u32)>,
        elements: Option<Elements>,
        /// How many actions later the call comes that gives the elements, as after a matched probe.
        typed_after: usize,
        slot: Slot,
    },
    Collective(Part),
    /// Unless it `is_certain`, the program could have gone on in another way, as after a test.
    Await {
        slot: Slot,
        is_certain: bool,
    },
    Probe {
        scope: Scope,
        pattern: Pattern,
        is_certain: bool,
    },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Action {
    pub row: RowId,
    pub place: Place,
    pub operation: Operation,
}

#[derive(Default)]
pub(super) struct Script {
    pub distinct: Vec<Action>,
    numbers: Vec<u32>,
    /// For each action, how much later its call was entered than the last one's.
    times: Vec<u8>,
    last_time: Nanos,
    /// It has all that the process did. Otherwise it ends at the first gap.
    pub is_whole: bool,
    /// Several threads have called MPI, and could have done so in another order.
    pub is_threaded: bool,
    pub finalize: Option<CallAt>,
    /// How many it has in each scope.
    pub collectives: FxHashMap<Scope, u64>,
    /// The communicators on which pairing by order could be wrong.
    pub unfollowed: Vec<CommId>,
}

/// Finds an action among a script's distinct ones, while that is written.
pub(super) type Numbers = FxHashMap<Action, u32>;

impl Script {
    /// For a process whose first operations are not in the trace.
    pub fn without_actions(finalize: Option<CallAt>) -> Self {
        Self { finalize, ..Self::default() }
    }

    fn number(&mut self, numbers: &mut Numbers, action: Action) -> u32 {
        *numbers.entry(action).or_insert_with_key(|action| {
            self.distinct.push(action.clone());
            self.distinct.len() as u32 - 1
        })
    }

    /// Returns its position.
    pub fn push(&mut self, numbers: &mut Numbers, action: Action, time: Nanos) -> usize {
        if let Operation::Collective(part) = &action.operation {
            *self.collectives.entry(part.scope).or_default() += 1;
        }
        let number = self.number(numbers, action);
        self.numbers.push(number);
        varint::put_signed(&mut self.times, time.0.wrapping_sub(std::mem::replace(&mut self.last_time, time).0) as i64);
        self.numbers.len() - 1
    }

    /// For what becomes known only as an operation ends.
    pub fn amend(&mut self, numbers: &mut Numbers, position: usize, change: impl FnOnce(&mut Operation)) {
        let mut action = self[position].clone();
        change(&mut action.operation);
        if action != self[position] {
            self.numbers[position] = self.number(numbers, action);
        }
    }

    pub fn len(&self) -> usize {
        self.numbers.len()
    }

    /// It reads all earlier ones.
    pub fn time(&self, position: usize) -> Nanos {
        let mut times = &self.times[..];
        Nanos((0..=position).filter_map(|_| varint::take_signed(&mut times)).fold(0, u64::wrapping_add_signed))
    }
}

impl std::ops::Index<usize> for Script {
    type Output = Action;

    fn index(&self, position: usize) -> &Action {
        &self.distinct[self.numbers[position] as usize]
    }
}
