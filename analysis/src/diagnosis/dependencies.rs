//! What a row's calls cannot end before, however fast all else is. There is one for each message, so they are kept as
//! differences, in about eight bytes.

use rankline_trace_format::varint;
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;
use crate::matching::Moment;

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

const REASONS: [Reason; 7] =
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
#[derive(Clone, Copy, Default)]
pub(super) struct DependencyCursor {
    offset: usize,
    call: u32,
    gathering: u32,
}

#[derive(Default)]
pub(super) struct Dependencies(Box<[u8]>);

impl Dependencies {
    /// Adds `more` to those of `own`, and leaves it empty.
    pub fn add(&mut self, own: RowId, more: &mut Vec<OfCall>) {
        if more.is_empty() {
            return;
        }
        more.extend(self.iter(own));
        more.sort_by_key(|&(call, dependency)| (call, !matches!(dependency, Dependency::Arrive { .. })));
        let (mut bytes, mut last) = (Vec::with_capacity(8 * more.len()), DependencyCursor::default());
        let out = &mut bytes;
        let put_u32 =
            |out: &mut Vec<u8>, value: u32, base: u32| varint::put_signed(out, i64::from(value) - i64::from(base));
        for (call, dependency) in more.drain(..) {
            let kind = match dependency {
                Dependency::After { reason, .. } => reason as u64,
                Dependency::Arrive { at: Gathering::Collective(_), .. } => ARRIVE_AT_COLLECTIVE,
                Dependency::Arrive { at: Gathering::Barrier(_), .. } => ARRIVE_AT_BARRIER,
                Dependency::Gathered { at: Gathering::Collective(_) } => GATHERED_AT_COLLECTIVE,
                Dependency::Gathered { at: Gathering::Barrier(_) } => GATHERED_AT_BARRIER,
            };
            varint::put(out, u64::from(call - std::mem::replace(&mut last.call, call)) << KIND_BITS | kind);
            match dependency {
                Dependency::After { row, moment, .. } => {
                    put_u32(out, row.0, own.0);
                    put_u32(out, moment.calls, call);
                }
                Dependency::Arrive { at, .. } | Dependency::Gathered { at } => {
                    let (Gathering::Collective(number) | Gathering::Barrier(number)) = at;
                    put_u32(out, number, std::mem::replace(&mut last.gathering, number));
                }
            }
            if let Dependency::After { moment, .. } | Dependency::Arrive { moment, .. } = dependency {
                varint::put(out, moment.outside);
                varint::put(out, moment.inside);
            }
        }
        self.0 = bytes.as_slice().into();
    }

    #[inline]
    pub fn next(&self, own: RowId, last: &mut DependencyCursor) -> Option<OfCall> {
        let input = &mut &self.0[last.offset..];
        let take_u32 = |input: &mut &[u8], base: u32| Some(base.wrapping_add(varint::take_signed(input)? as u32));
        let moment = |input: &mut &[u8], calls| {
            Some(Moment { calls, outside: varint::take(input)?, inside: varint::take(input)? })
        };
        let head = varint::take(input)?;
        last.call += (head >> KIND_BITS) as u32;
        let kind = head % (1 << KIND_BITS);
        let dependency = if let Some(&reason) = REASONS.get(kind as usize) {
            let (row, calls) = (RowId(take_u32(input, own.0)?), take_u32(input, last.call)?);
            Dependency::After { row, moment: moment(input, calls)?, reason }
        } else {
            last.gathering = take_u32(input, last.gathering)?;
            let is_barrier = matches!(kind, ARRIVE_AT_BARRIER | GATHERED_AT_BARRIER);
            let at =
                if is_barrier { Gathering::Barrier(last.gathering) } else { Gathering::Collective(last.gathering) };
            match kind {
                ARRIVE_AT_COLLECTIVE | ARRIVE_AT_BARRIER => {
                    Dependency::Arrive { at, moment: moment(input, last.call)? }
                }
                _ => Dependency::Gathered { at },
            }
        };
        last.offset = self.0.len() - input.len();
        Some((last.call, dependency))
    }

    pub fn iter(&self, own: RowId) -> impl Iterator<Item = OfCall> + '_ {
        let mut cursor = DependencyCursor::default();
        std::iter::from_fn(move || self.next(own, &mut cursor))
    }
}
