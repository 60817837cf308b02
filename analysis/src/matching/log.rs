//! The ends of messages and collectives while they wait to be paired. A billion events have a quarter as many, so
//! each is kept as its differences from the one before, in about six bytes.

use rankline_trace_format::{CollectiveOp, CommId, Nanos, Rank, varint};
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;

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

#[derive(Default)]
pub(super) struct LogWriter {
    pub bytes: Vec<u8>,
    previous: End,
}

impl LogWriter {
    #[inline]
    pub fn push(&mut self, end: &End) {
        let previous = &self.previous;
        let flag = |bit, holds: bool| if holds { bit } else { 0 };
        let flags = end.marks
            | flag(COMPLETED, end.completed != end.posted)
            | flag(CALL_ENTERED, end.call_entered != end.posted)
            | flag(TAG, end.tag != previous.tag)
            | flag(BYTES, end.bytes != previous.bytes)
            | flag(
                CONTEXT,
                (end.row, end.comm, end.op, end.root) != (previous.row, previous.comm, previous.op, previous.root),
            )
            | flag(MOMENT, end.moment != previous.moment)
            | flag(PROBED, end.probed.is_some())
            | flag(RARE, end.tie != 0 || end.skipped != 0 || end.lead.0 != 0);
        let out = &mut self.bytes;
        let put_time =
            |out: &mut Vec<u8>, time: Nanos, since: Nanos| varint::put_signed(out, time.0.wrapping_sub(since.0) as i64);
        varint::put(out, flags.into());
        put_time(out, end.posted, previous.posted);
        if flags & COMPLETED != 0 {
            put_time(out, end.completed, end.posted);
        }
        if flags & CALL_ENTERED != 0 {
            put_time(out, end.call_entered, end.posted);
        }
        if flags & TAG != 0 {
            varint::put(out, end.tag.into());
        }
        if flags & BYTES != 0 {
            varint::put(out, end.bytes);
        }
        if flags & CONTEXT != 0 {
            varint::put_signed(out, i64::from(end.row.0) - i64::from(previous.row.0));
            varint::put(out, end.comm.0 ^ previous.comm.0);
            varint::put(out, end.op as u64);
            varint::put(out, end.root.map_or(0, |root| u64::from(root.0) + 1));
        }
        if flags & MOMENT != 0 {
            varint::put_signed(out, end.moment.outside.wrapping_sub(previous.moment.outside) as i64);
            varint::put(out, end.moment.inside);
            varint::put_signed(out, i64::from(end.moment.calls) - i64::from(previous.moment.calls));
        }
        if let Some(probed) = end.probed {
            put_time(out, probed, end.posted);
        }
        if flags & RARE != 0 {
            varint::put(out, end.lead.0);
            varint::put(out, end.tie.into());
            varint::put(out, end.skipped);
        }
        self.previous = *end;
    }
}

pub(super) struct LogReader<'a> {
    rest: &'a [u8],
    end: End,
}

impl<'a> LogReader<'a> {
    pub fn new(log: &'a [u8]) -> Self {
        Self { rest: log, end: End::default() }
    }
}

impl Iterator for LogReader<'_> {
    type Item = End;

    #[inline]
    fn next(&mut self) -> Option<End> {
        let (input, end) = (&mut self.rest, &mut self.end);
        let take_time =
            |input: &mut &[u8], since: Nanos| Some(Nanos(since.0.wrapping_add_signed(varint::take_signed(input)?)));
        let flags = varint::take(input)? as u32;
        end.marks = flags & End::MARKS;
        end.posted = take_time(input, end.posted)?;
        end.completed = if flags & COMPLETED != 0 { take_time(input, end.posted)? } else { end.posted };
        end.call_entered = if flags & CALL_ENTERED != 0 { take_time(input, end.posted)? } else { end.posted };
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
            end.moment.outside = end.moment.outside.wrapping_add_signed(varint::take_signed(input)?);
            end.moment.inside = varint::take(input)?;
            end.moment.calls = end.moment.calls.wrapping_add(varint::take_signed(input)? as u32);
        }
        end.probed = if flags & PROBED != 0 { Some(take_time(input, end.posted)?) } else { None };
        (end.lead, end.tie, end.skipped) = match flags & RARE {
            0 => Default::default(),
            _ => (Nanos(varint::take(input)?), varint::take(input)? as u32, varint::take(input)?),
        };
        Some(*end)
    }
}
