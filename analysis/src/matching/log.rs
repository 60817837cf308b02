//! The ends of messages and collectives while they wait to be paired. A billion events have a quarter as many, so
//! each is kept as its differences from the one before, in about six bytes.

use rankline_trace_format::{CollectiveOp, CommId, Nanos, Rank, varint};
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;
use crate::store::{Group, Packer};

/// Which log of a process an end goes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum LogKey {
    SendsTo(Rank),
    ReceivesFrom(Rank),
    Collectives(CommId),
    /// One-sided, which need no partner's log.
    TransfersTo(Rank),
    TransfersFrom(Rank),
}

/// The order of posting: a time, and a count among the thread's posts at that time.
pub(super) type PostOrder = (Nanos, u32);

/// How far a row has come: how many of the calls that can wait it has made, and the nanoseconds since the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub calls: u32,
    /// In the program's own code.
    pub outside: u64,
    /// In MPI and the other runtimes.
    pub inside: u64,
}

/// A send, a receive, or one rank's part in a collective.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct End {
    pub row: RowId,
    pub posted: Nanos,
    pub(super) tie: u32,
    /// How long before that the call that posted it was entered.
    pub(super) lead: Nanos,
    /// When it was posted.
    pub moment: Moment,
    pub completed: Nanos,
    /// The entry of the call that completed it.
    pub call_entered: Nanos,
    /// A time within the probe that found a receive's message.
    pub probed: Option<Nanos>,
    pub comm: CommId,
    /// For a collective that is [`Self::is_implied`], the number of its members.
    pub tag: u32,
    pub bytes: u64,
    pub op: CollectiveOp,
    pub root: Option<Rank>,
    /// When not zero, this stands for that many ends that are not in the trace.
    pub(super) skipped: u64,
    pub(super) marks: u32,
}

impl End {
    /// Its call lasted too long not to have waited.
    pub const WAITED: u32 = 1;
    /// Its call completed another receive before it.
    pub const SHARES_CALL: u32 = 1 << 1;
    pub const DOUBTFUL: u32 = 1 << 7;
    pub const UNFINISHED: u32 = 1 << 8;
    pub const SYNCHRONOUS: u32 = 1 << 9;
    /// It is a chunk's worth of events past the last such end of its channel.
    pub const FAR: u32 = 1 << 10;
    /// Its call lasted longer than so many nanoseconds, beside what a slow network needs. After a long computation,
    /// a receive whose message was there took 30 µs, and more where the tracer read counters in it.
    pub const LONG_WAITS: [(u32, u64); 3] = [(1 << 13, 50_000), (1 << 18, 250_000), (1 << 19, 1_250_000)];
    /// The trace lacks a receive's post, so `posted` is only the latest that it can have been.
    pub const POST_UNSEEN: u32 = 1 << 14;
    /// The collectives that have no event of their own, and are on a communicator that stands for something else.
    pub const ON_WINDOW: u32 = 1 << 15;
    pub const ON_FILE: u32 = 1 << 16;
    const MARKS: u32 = !(COMPLETED | CALL_ENTERED | TAG | BYTES | CONTEXT | RARE | MOMENT | PROBED);

    #[inline]
    pub fn is_implied(&self) -> bool {
        self.is(Self::ON_WINDOW | Self::ON_FILE)
    }

    #[inline]
    pub fn is(&self, mark: u32) -> bool {
        self.marks & mark != 0
    }

    #[inline]
    pub fn post_call_entered(&self) -> Nanos {
        self.posted - self.lead
    }

    pub(super) fn order(&self) -> PostOrder {
        (self.posted, self.tie)
    }
}

// Which fields follow, in the bits that no mark has. The common ones share the first byte with the common marks.
const COMPLETED: u32 = 1 << 2;
const CALL_ENTERED: u32 = 1 << 3;
const TAG: u32 = 1 << 4;
const BYTES: u32 = 1 << 5;
const CONTEXT: u32 = 1 << 6;
const RARE: u32 = 1 << 11;
const MOMENT: u32 = 1 << 12;
const PROBED: u32 = 1 << 17;

/// The fields that are kept as differences.
#[derive(Default)]
struct Previous {
    posted: Nanos,
    moment: Moment,
    tag: u32,
    bytes: u64,
    context: (RowId, CommId, CollectiveOp, Option<Rank>),
}

#[derive(Default)]
pub(super) struct LogWriter {
    packer: Packer,
    previous: Previous,
}

impl LogWriter {
    pub fn bytes(&self) -> &[u8] {
        self.packer.bytes()
    }

    pub fn clear(&mut self) {
        self.packer.clear();
        self.previous = Previous::default();
    }

    /// Inlined, the fields that a kind of end leaves empty cost nothing.
    #[inline(always)]
    pub fn push(&mut self, end: &End) {
        let (previous, context) = (&mut self.previous, (end.row, end.comm, end.op, end.root));
        let flag = |bit, holds: bool| if holds { bit } else { 0 };
        let flags = end.marks
            | flag(COMPLETED, end.completed != end.posted)
            | flag(CALL_ENTERED, end.call_entered != end.posted)
            | flag(TAG, end.tag != previous.tag)
            | flag(BYTES, end.bytes != previous.bytes)
            | flag(CONTEXT, context != previous.context)
            | flag(MOMENT, end.moment != previous.moment)
            | flag(PROBED, end.probed.is_some())
            | flag(RARE, end.tie != 0 || end.skipped != 0 || end.lead.0 != 0);
        let put_change = |out: &mut Group, value: u64, before: u64| {
            out.put_unpredictable(varint::zigzag(value.wrapping_sub(before) as i64))
        };
        self.packer.group(
            #[inline(always)]
            |out| {
                out.put_unpredictable(flags.into());
                put_change(out, end.posted.0, std::mem::replace(&mut previous.posted, end.posted).0);
                if flags & COMPLETED != 0 {
                    put_change(out, end.completed.0, end.posted.0);
                }
                if flags & CALL_ENTERED != 0 {
                    put_change(out, end.call_entered.0, end.posted.0);
                }
                if flags & TAG != 0 {
                    out.put(end.tag.into());
                    previous.tag = end.tag;
                }
                if flags & BYTES != 0 {
                    out.put(end.bytes);
                    previous.bytes = end.bytes;
                }
                if flags & CONTEXT != 0 {
                    let (row, comm, ..) = std::mem::replace(&mut previous.context, context);
                    out.put_signed(i64::from(end.row.0) - i64::from(row.0));
                    out.put(end.comm.0 ^ comm.0);
                    out.put(end.op as u64);
                    out.put(end.root.map_or(0, |root| u64::from(root.0) + 1));
                }
                if flags & MOMENT != 0 {
                    let before = std::mem::replace(&mut previous.moment, end.moment);
                    put_change(out, end.moment.outside, before.outside);
                    out.put_unpredictable(end.moment.inside);
                    out.put_signed(i64::from(end.moment.calls) - i64::from(before.calls));
                }
                if let Some(probed) = end.probed {
                    put_change(out, probed.0, end.posted.0);
                }
                if flags & RARE != 0 {
                    [end.lead.0, end.tie.into(), end.skipped].into_iter().for_each(|number| out.put(number));
                }
            },
        );
    }

    #[inline(never)]
    pub fn push_rare(&mut self, end: &End) {
        self.push(end);
    }
}

pub(super) struct LogReader<'a> {
    rest: &'a [u8],
    /// The one that was read last.
    pub end: End,
}

impl<'a> LogReader<'a> {
    pub fn new(log: &'a [u8]) -> Self {
        Self { rest: log, end: End::default() }
    }

    /// Reads the next end where it stays, which spares a copy.
    #[inline(never)]
    pub fn advance(&mut self) -> Option<&End> {
        let (mut rest, end) = (self.rest, &mut self.end);
        let input = &mut rest;
        #[inline(always)]
        fn take_change(input: &mut &[u8], before: u64) -> Option<u64> {
            Some(before.wrapping_add_signed(varint::unzigzag(varint::take_unpredictable(input)?)))
        }
        let flags = varint::take_unpredictable(input)? as u32;
        let posted = take_change(input, end.posted.0)?;
        (end.marks, end.posted.0) = (flags & End::MARKS, posted);
        end.completed.0 = if flags & COMPLETED != 0 { take_change(input, posted)? } else { posted };
        end.call_entered.0 = if flags & CALL_ENTERED != 0 { take_change(input, posted)? } else { posted };
        if flags & TAG != 0 {
            end.tag = varint::take(input)? as u32;
        }
        if flags & BYTES != 0 {
            end.bytes = varint::take(input)?;
        }
        if flags & CONTEXT != 0 {
            end.row.0 = end.row.0.wrapping_add(varint::take_signed(input)? as u32);
            end.comm.0 ^= varint::take(input)?;
            end.op = CollectiveOp::from_number(varint::take(input)?);
            end.root = varint::take(input)?.checked_sub(1).map(|root| Rank(root as u32));
        }
        if flags & MOMENT != 0 {
            end.moment.outside = take_change(input, end.moment.outside)?;
            end.moment.inside = varint::take_unpredictable(input)?;
            end.moment.calls = end.moment.calls.wrapping_add(varint::take_signed(input)? as u32);
        }
        end.probed = if flags & PROBED != 0 { Some(Nanos(take_change(input, posted)?)) } else { None };
        (end.lead, end.tie, end.skipped) = match flags & RARE {
            0 => Default::default(),
            _ => (Nanos(varint::take(input)?), varint::take(input)? as u32, varint::take(input)?),
        };
        self.rest = rest;
        Some(end)
    }
}

impl Iterator for LogReader<'_> {
    type Item = End;

    #[inline]
    fn next(&mut self) -> Option<End> {
        self.advance().copied()
    }
}
