//! The ends of messages and collectives while they wait to be paired. A billion events have a quarter as many, so
//! each is kept as its differences from the one before, in 10 to 20 bytes.

use rankline_trace_format::varint::{change, changed};
use rankline_trace_format::{CollectiveOp, CommId, Nanos, Rank, varint};
use serde::{Deserialize, Serialize};

use crate::catalog::RowId;
use crate::store::tuples;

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
    const MARKS: u32 = !(TAG | BYTES | CONTEXT | RARE | MOMENT | PROBED);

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
const MOMENT: u32 = 1 << 2;
const RARE: u32 = 1 << 3;
const TAG: u32 = 1 << 4;
const BYTES: u32 = 1 << 5;
const CONTEXT: u32 = 1 << 6;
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
    bytes: Vec<u8>,
    previous: Previous,
}

impl LogWriter {
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.previous = Previous::default();
    }

    /// Inlined, the fields that a kind of end leaves empty cost nothing.
    #[inline(always)]
    pub fn push(&mut self, end: &End) {
        let (previous, context) = (&mut self.previous, (end.row, end.comm, end.op, end.root));
        let flag = |bit, holds: bool| if holds { bit } else { 0 };
        let flags = end.marks
            | flag(TAG, end.tag != previous.tag)
            | flag(BYTES, end.bytes != previous.bytes)
            | flag(CONTEXT, context != previous.context)
            | flag(MOMENT, end.moment != previous.moment || end.lead.0 != 0)
            | flag(PROBED, end.probed.is_some())
            | flag(RARE, end.tie != 0 || end.skipped != 0);
        let out = &mut self.bytes;
        let (posted, since_posted) =
            (std::mem::replace(&mut previous.posted, end.posted), |time: Nanos| change(time.0, end.posted.0));
        tuples::put(
            out,
            [flags.into(), change(end.posted.0, posted.0), since_posted(end.completed), since_posted(end.call_entered)],
        );
        if flags & MOMENT != 0 {
            let (Moment { calls, outside, inside }, before) = (end.moment, previous.moment);
            tuples::put(
                out,
                [change(calls.into(), before.calls.into()), change(outside, before.outside), inside, end.lead.0],
            );
            previous.moment = Moment { calls, outside, inside };
        }
        if flags & TAG != 0 {
            varint::put(out, end.tag.into());
            previous.tag = end.tag;
        }
        if flags & BYTES != 0 {
            varint::put(out, end.bytes);
            previous.bytes = end.bytes;
        }
        if flags & CONTEXT != 0 {
            let (row, comm, ..) = std::mem::replace(&mut previous.context, context);
            let root = end.root.map_or(0, |root| u64::from(root.0) + 1);
            tuples::put(out, [change(end.row.0.into(), row.0.into()), end.comm.0 ^ comm.0, end.op as u64, root]);
        }
        if let Some(probed) = end.probed {
            varint::put(out, since_posted(probed));
        }
        if flags & RARE != 0 {
            [end.tie.into(), end.skipped].into_iter().for_each(|number| varint::put(out, number));
        }
    }

    #[inline(never)]
    pub fn push_rare(&mut self, end: &End) {
        self.push(end);
    }
}

pub(super) struct LogReader<'a> {
    rest: &'a [u8],
    /// How many of those bytes are not the log's.
    beyond: usize,
    /// The one that was read last.
    pub end: End,
}

impl<'a> LogReader<'a> {
    pub fn new(log: &'a [u8]) -> Self {
        Self::of_first(log.len(), log)
    }

    /// For a log in the first `len` of `bytes`. Its last ends are quicker to read with others behind them.
    pub fn of_first(len: usize, bytes: &'a [u8]) -> Self {
        Self { rest: bytes, beyond: bytes.len() - len, end: End::default() }
    }

    pub fn unread(&self) -> &'a [u8] {
        &self.rest[..self.rest.len() - self.beyond]
    }

    /// Reads the next end where it stays, which spares a copy.
    #[inline(always)]
    pub fn advance(&mut self) -> Option<&End> {
        if self.rest.len() > self.beyond { self.read_next() } else { None }
    }

    #[inline(never)]
    fn read_next(&mut self) -> Option<&End> {
        let (mut rest, end) = (self.rest, &mut self.end);
        let input = &mut rest;
        let [flags, posted, completed, call_entered] = tuples::take(input)?;
        let (flags, posted) = (flags as u32, changed(end.posted.0, posted));
        (end.marks, end.posted.0, end.lead.0) = (flags & End::MARKS, posted, 0);
        (end.completed.0, end.call_entered.0) = (changed(posted, completed), changed(posted, call_entered));
        if flags & MOMENT != 0 {
            let ([calls, outside, inside, lead], moment) = (tuples::take(input)?, &mut end.moment);
            (moment.calls, moment.outside) =
                (changed(moment.calls.into(), calls) as u32, changed(moment.outside, outside));
            (moment.inside, end.lead.0) = (inside, lead);
        }
        if flags & TAG != 0 {
            end.tag = varint::take(input)? as u32;
        }
        if flags & BYTES != 0 {
            end.bytes = varint::take(input)?;
        }
        if flags & CONTEXT != 0 {
            let [row, comm, op, root] = tuples::take(input)?;
            (end.row.0, end.comm.0) = (changed(end.row.0.into(), row) as u32, end.comm.0 ^ comm);
            (end.op, end.root) = (CollectiveOp::from_number(op), root.checked_sub(1).map(|root| Rank(root as u32)));
        }
        end.probed = if flags & PROBED != 0 { Some(Nanos(changed(posted, varint::take(input)?))) } else { None };
        (end.tie, end.skipped) =
            if flags & RARE != 0 { (varint::take(input)? as u32, varint::take(input)?) } else { (0, 0) };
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
