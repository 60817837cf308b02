//! What a row's calls cannot end before, however fast all else is. There is one for each message, so they are kept as
//! differences, in about eight bytes.

use rankline_trace_format::varint;
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;
use crate::matching::{Moment, Stowable};
use crate::store::{Group, Packer};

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
#[derive(Clone, Copy, Default)]
pub(super) struct DependencyCursor {
    offset: usize,
    call: u32,
    gathering: u32,
}

#[derive(Default)]
pub(super) struct Dependencies(pub Stowable);

impl Dependencies {
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }

    /// Adds `more` to those of `own`.
    pub fn add(&mut self, own: RowId, more: &[(RowId, OfCall)]) {
        let known: Vec<OfCall> = self.iter(own).collect();
        let at = |position: usize| more.get(position).map_or_else(|| &known[position - more.len()], |it| &it.1);
        // They come partner by partner, each in the order of the calls, which a merge sort makes use of.
        let key = |position| {
            let &(call, dependency) = at(position);
            u64::from(call) << 32 | u64::from(!matches!(dependency, Dependency::Arrive { .. })) << 31 | position as u64
        };
        let mut order: Vec<u64> = (0..more.len() + known.len()).map(key).collect();
        order.sort();
        let (mut packer, mut last) = (Packer::default(), DependencyCursor::default());
        for key in order {
            packer.group(|out| put(out, own, *at(key as usize % (1 << 31)), &mut last));
        }
        self.0 = Stowable::Held(packer.bytes().into());
    }

    pub fn iter(&self, own: RowId) -> impl Iterator<Item = OfCall> + '_ {
        let mut cursor = DependencyCursor::default();
        std::iter::from_fn(move || cursor.next(self.bytes(), own, u32::MAX))
    }
}

impl DependencyCursor {
    #[inline(always)]
    pub fn unread<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        &bytes[self.offset..]
    }

    /// The next one in `bytes`, unless it is that of a call after `until`.
    #[inline(always)]
    pub fn next(&mut self, bytes: &[u8], own: RowId, until: u32) -> Option<OfCall> {
        #[inline(always)]
        fn take_u32(input: &mut &[u8], base: u32) -> Option<u32> {
            Some(base.wrapping_add(varint::take_signed(input)? as u32))
        }
        #[inline(always)]
        fn moment(input: &mut &[u8], calls: u32) -> Option<Moment> {
            Some(Moment {
                calls,
                outside: varint::take_unpredictable(input)?,
                inside: varint::take_unpredictable(input)?,
            })
        }
        let input = &mut &bytes[self.offset..];
        let head = varint::take(input)?;
        self.call = Some(self.call + (head >> KIND_BITS) as u32).filter(|&call| call <= until)?;
        let kind = head % (1 << KIND_BITS);
        let dependency = if let Some(&reason) = REASONS.get(kind as usize) {
            let (row, calls) = (RowId(take_u32(input, own.0)?), take_u32(input, self.call)?);
            Dependency::After { row, moment: moment(input, calls)?, reason }
        } else {
            self.gathering = take_u32(input, self.gathering)?;
            let is_barrier = matches!(kind, ARRIVE_AT_BARRIER | GATHERED_AT_BARRIER);
            let at =
                if is_barrier { Gathering::Barrier(self.gathering) } else { Gathering::Collective(self.gathering) };
            match kind {
                ARRIVE_AT_COLLECTIVE | ARRIVE_AT_BARRIER => {
                    Dependency::Arrive { at, moment: moment(input, self.call)? }
                }
                _ => Dependency::Gathered { at },
            }
        };
        self.offset = bytes.len() - input.len();
        Some((self.call, dependency))
    }
}

#[inline(always)]
fn put(out: &mut Group, own: RowId, (call, dependency): OfCall, last: &mut DependencyCursor) {
    let put_u32 = |out: &mut Group, value: u32, base: u32| out.put_signed(i64::from(value) - i64::from(base));
    let kind = match dependency {
        Dependency::After { reason, .. } => reason as u64,
        Dependency::Arrive { at: Gathering::Collective(_), .. } => ARRIVE_AT_COLLECTIVE,
        Dependency::Arrive { at: Gathering::Barrier(_), .. } => ARRIVE_AT_BARRIER,
        Dependency::Gathered { at: Gathering::Collective(_) } => GATHERED_AT_COLLECTIVE,
        Dependency::Gathered { at: Gathering::Barrier(_) } => GATHERED_AT_BARRIER,
    };
    out.put(u64::from(call - std::mem::replace(&mut last.call, call)) << KIND_BITS | kind);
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
        out.put_unpredictable(moment.outside);
        out.put_unpredictable(moment.inside);
    }
}
