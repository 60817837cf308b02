//! What a row's calls cannot end before, however fast all else is. There is one for each message, so they are kept as
//! differences, in about ten bytes.

use std::cell::RefCell;

use rankline_trace_format::varint;
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;
use crate::matching::{Moment, Stowable};
use crate::store::tuples;

/// Why a call depends on another row. Each experiment may drop some reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Reason {
    /// It takes that row's message.
    Sender,
    /// It sends, and needs the receive to be posted.
    Receiver,
    /// It sends, and the data moved only once the receiver had come back into MPI.
    Progress,
    /// That row is a source of its collective, or the other side of its epoch.
    Partner,
    Lock,
    /// The thread has nothing of its own to do until then, as a worker before a fork.
    Start,
    /// A stream needs its work to be launched, or the host or another stream needs that work done.
    Device,
}

pub(super) const REASONS: [Reason; 7] =
    [Reason::Sender, Reason::Receiver, Reason::Progress, Reason::Partner, Reason::Lock, Reason::Start, Reason::Device];

/// Where several rows meet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Gathering {
    /// By its number among the worker's collective instances.
    Collective(u32),
    /// By its number within the process.
    Barrier(u32),
}

/// The order is that in which a call's are met.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Dependency {
    /// Before the call, the row arrives there.
    Arrive { at: Gathering, moment: Moment },
    /// The call cannot end before another row has come so far.
    After { row: RowId, moment: Moment, reason: Reason },
    /// The call cannot end before all have arrived.
    Gathered { at: Gathering },
}

/// A dependency, and the number of its call.
pub(super) type OfCall = (u32, Dependency);

// The kinds that follow those of the reasons.
const ARRIVE_AT_COLLECTIVE: u64 = 7;
const ARRIVE_AT_BARRIER: u64 = 8;
const GATHERED_AT_COLLECTIVE: u64 = 9;
const GATHERED_AT_BARRIER: u64 = 10;
const KIND_BITS: u32 = 4;

/// The last values read or written.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Previous {
    call: u32,
    gathering: u32,
}

#[derive(Clone, Copy)]
pub(super) struct DependencyCursor<'a> {
    unread: &'a [u8],
    previous: Previous,
}

#[derive(Default)]
pub(super) struct Dependencies(pub Stowable);

/// What a row's dependencies are sorted by.
#[inline(always)]
fn turn((call, dependency): &OfCall) -> usize {
    2 * *call as usize + usize::from(!matches!(dependency, Dependency::Arrive { .. }))
}

/// What a core reuses from row to row as it adds dependencies.
#[derive(Default)]
struct Sorter {
    starts: Vec<u32>,
    order: Vec<u32>,
    bytes: Vec<u8>,
}

impl Sorter {
    /// Leaves the positions of `all` in `order`, by turn.
    fn sort(&mut self, all: &[(RowId, OfCall)]) {
        let (Self { starts, order, .. }, turns) = (self, || all.iter().map(|(_, of_call)| turn(of_call)));
        starts.clear();
        starts.resize(turns().max().unwrap_or(0) + 1, 0);
        turns().for_each(|turn| starts[turn] += 1);
        starts.iter_mut().fold(0, |before, count| before + std::mem::replace(count, before));
        order.resize(all.len(), 0);
        for (turn, position) in turns().zip(0..) {
            order[starts[turn] as usize] = position;
            starts[turn] += 1;
        }
    }
}

impl Dependencies {
    pub fn cursor(&self) -> DependencyCursor<'_> {
        DependencyCursor { unread: self.0.bytes(), previous: Previous::default() }
    }

    /// Adds `more` to those of `own`. In each turn they come first.
    pub fn add(&mut self, own: RowId, more: &[(RowId, OfCall)]) {
        thread_local! {
            static SORTER: RefCell<Sorter> = RefCell::default();
        }
        SORTER.with_borrow_mut(|sorter| self.merge(own, more, sorter));
    }

    fn merge(&mut self, own: RowId, more: &[(RowId, OfCall)], sorter: &mut Sorter) {
        sorter.sort(more);
        let (mut known, mut previous, out) = (self.cursor(), Previous::default(), &mut sorter.bytes);
        out.clear();
        for &position in &sorter.order {
            let new = &more[position as usize].1;
            if !known.unread.is_empty() {
                known.copy_before(turn(new), own, out, &mut previous);
            }
            put(out, own, new, &mut previous);
        }
        known.copy_before(usize::MAX, own, out, &mut previous);
        self.0 = Stowable::Held(out.to_vec());
    }

    pub fn iter(&self, own: RowId) -> impl Iterator<Item = OfCall> + '_ {
        let mut cursor = self.cursor();
        std::iter::from_fn(move || cursor.next(own, u32::MAX))
    }
}

impl<'a> DependencyCursor<'a> {
    #[inline(always)]
    pub fn unread(&self) -> &'a [u8] {
        self.unread
    }

    /// Moves those of turns before `limit` to `out`, whose last values are `previous`. Most keep their bytes.
    fn copy_before(&mut self, limit: usize, own: RowId, out: &mut Vec<u8>, previous: &mut Previous) {
        let (mut unchanged, mut further) = (self.unread, *self);
        while let Some(next) = further.next(own, u32::MAX).filter(|next| turn(next) < limit) {
            if *previous == self.previous {
                *previous = further.previous;
            } else {
                put(out, own, &next, previous);
                unchanged = further.unread;
            }
            *self = further;
        }
        out.extend_from_slice(&unchanged[..unchanged.len() - self.unread.len()]);
    }

    /// The next one, unless it is that of a call after `until`.
    #[inline(always)]
    pub fn next(&mut self, own: RowId, until: u32) -> Option<OfCall> {
        let (mut input, changed) = (self.unread, |base: u32, change: u64| varint::changed(base.into(), change) as u32);
        let head = varint::take(&mut input)?;
        let call = Some(self.previous.call + (head >> KIND_BITS) as u32).filter(|&call| call <= until)?;
        let (kind, [whom, calls, outside, inside]) = (head % (1 << KIND_BITS), tuples::take(&mut input)?);
        let moment = Moment { calls: changed(call, calls), outside, inside };
        (self.unread, self.previous.call) = (input, call);
        if let Some(&reason) = REASONS.get(kind as usize) {
            return Some((call, Dependency::After { row: RowId(changed(own.0, whom)), moment, reason }));
        }
        let number = changed(self.previous.gathering, whom);
        self.previous.gathering = number;
        let dependency = match kind {
            ARRIVE_AT_COLLECTIVE => Dependency::Arrive { at: Gathering::Collective(number), moment },
            ARRIVE_AT_BARRIER => Dependency::Arrive { at: Gathering::Barrier(number), moment },
            GATHERED_AT_COLLECTIVE => Dependency::Gathered { at: Gathering::Collective(number) },
            _ => Dependency::Gathered { at: Gathering::Barrier(number) },
        };
        Some((call, dependency))
    }
}

#[inline(always)]
fn put(out: &mut Vec<u8>, own: RowId, &(call, dependency): &OfCall, previous: &mut Previous) {
    let change = |value: u32, base: u32| varint::change(value.into(), base.into());
    let mut gathering = |number| change(number, std::mem::replace(&mut previous.gathering, number));
    let none = Moment { calls: call, ..Moment::default() };
    let (kind, whom, moment) = match dependency {
        Dependency::After { row, moment, reason } => (reason as u64, change(row.0, own.0), moment),
        Dependency::Arrive { at: Gathering::Collective(at), moment } => (ARRIVE_AT_COLLECTIVE, gathering(at), moment),
        Dependency::Arrive { at: Gathering::Barrier(at), moment } => (ARRIVE_AT_BARRIER, gathering(at), moment),
        Dependency::Gathered { at: Gathering::Collective(at) } => (GATHERED_AT_COLLECTIVE, gathering(at), none),
        Dependency::Gathered { at: Gathering::Barrier(at) } => (GATHERED_AT_BARRIER, gathering(at), none),
    };
    varint::put(out, u64::from(call - std::mem::replace(&mut previous.call, call)) << KIND_BITS | kind);
    tuples::put(out, [whom, change(moment.calls, call), moment.outside, moment.inside]);
}
