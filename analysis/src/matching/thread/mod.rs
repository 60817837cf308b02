//! Follows one thread's operations from posting to completion, through gaps and pauses.

mod channels;
mod gaps;

use std::collections::VecDeque;

use rankline_trace_format::{Nanos, *};
use rustc_hash::FxHashMap;

use self::channels::{ChannelState, MANY_CHANNELS};
use super::extract::{Detail, PostContext};
use super::implied::{self, ImpliedCollective};
use super::log::{End, LogKey, Moment, PostOrder};
use super::post::Post;
use super::process_logs::ProcessLogs;
use super::requests::OpenRequests;
use super::unfinished::{Operation, Stop};
use crate::catalog::{RowId, Tables};
use crate::events::{LentStep, RowCursor};

/// A receive whose message is there already returns in a fraction of this, plus the time to copy.
const SHORTEST_WAIT_NS: u64 = 2_000;
const SLOWEST_COPY_BYTES_PER_NS: u64 = 2;
/// That of gigabit Ethernet.
const SLOWEST_NETWORK_NS_PER_BYTE: u64 = 10;
/// Beyond this many probes whose message has not been received, the oldest are forgotten.
const MOST_PROBES: usize = 256;

/// What is reused from thread to thread.
#[derive(Default)]
pub(super) struct Buffers {
    channel_numbers: FxHashMap<Channel, u32>,
    channels: Vec<ChannelState>,
    /// For each record of the latest dictionaries, the number of its dictionary and the place of its channel.
    resolved: [Vec<Option<(u32, u32)>>; DICTIONARIES_KEPT],
    /// The places in `channels` of those that have been forgotten.
    vacant: Vec<u32>,
    requests: OpenRequests,
    blocking: Vec<(usize, Post)>,
    /// The collective that the call in progress implies, and that call's depth.
    implied: Option<(usize, End)>,
    probes: VecDeque<Post>,
}

pub(super) struct ThreadReader<'a> {
    row: RowId,
    detail: Detail,
    tables: &'a Tables,
    logs: &'a mut ProcessLogs,
    open: &'a mut Buffers,
    steps: u64,
    /// How many channels it takes to forget some.
    channel_limit: usize,
    context: PostContext,
    /// See [`RowCursor::current_key`].
    key: (u32, u32),
    preceded: Option<Option<u64>>,
    last_post: PostOrder,
    latest_completed_receive: PostOrder,
    last_receive_at: Option<Nanos>,
    gap_start: Option<Nanos>,
    last_gap_end: Option<Nanos>,
    stop: Option<Stop>,
}

/// The entry of the call that a step at `time` lies in.
#[inline(always)]
fn call_entered(cursor: &RowCursor, time: Nanos) -> Nanos {
    cursor.stack().last().map_or(time, |call| call.entered)
}

/// False for the events that change nothing in the logs of [`Detail::Clocks`]. Messages to a peer that `is_local` are
/// left out of those.
pub(super) fn may_tell_of_clocks(event: &Event, is_local: impl Fn(Rank) -> bool) -> bool {
    match *event {
        Event::Send { peer, .. } | Event::ReceivePost { peer: Some(peer), .. } => !is_local(peer),
        Event::Enter { .. } | Event::Leave { .. } | Event::Sample { .. } | Event::CounterValue { .. } => false,
        _ => true,
    }
}

impl<'a> ThreadReader<'a> {
    pub fn new(
        row: RowId,
        detail: Detail,
        tables: &'a Tables,
        logs: &'a mut ProcessLogs,
        open: &'a mut Buffers,
    ) -> Self {
        open.channel_numbers.clear();
        open.channels.clear();
        open.resolved.iter_mut().for_each(Vec::clear);
        open.vacant.clear();
        open.probes.clear();
        open.implied = None;
        Self {
            row,
            detail,
            tables,
            logs,
            open,
            steps: 0,
            channel_limit: MANY_CHANNELS,
            context: PostContext::default(),
            key: (0, 0),
            preceded: None,
            last_post: (Nanos(u64::MAX), 0),
            latest_completed_receive: PostOrder::default(),
            last_receive_at: None,
            gap_start: None,
            last_gap_end: None,
            stop: None,
        }
    }

    /// Passes over a step that belongs to a message with a peer that `is_unwanted`, and says whether it does.
    #[inline(always)]
    pub fn leave_out(&mut self, step: LentStep, is_unwanted: impl Fn(Rank) -> bool) -> bool {
        match *step.event {
            Event::Send { peer, .. } | Event::ReceivePost { peer: Some(peer), .. } if is_unwanted(peer) => {}
            Event::Receive { peer, request, .. } if is_unwanted(peer) => {
                // Its post may have had a wildcard.
                self.close(request, Post::is_receive);
                self.last_receive_at = Some(step.time);
            }
            Event::RequestComplete { request } => return !self.open.requests.holds(request),
            _ => return false,
        }
        self.preceded = None;
        true
    }

    /// Takes the step that `cursor` has just made.
    #[inline(always)]
    pub fn take(&mut self, step: LentStep, cursor: &RowCursor, context: impl FnOnce() -> PostContext) {
        self.steps += 1;
        let time = step.time;
        match *step.event {
            Event::Enter { .. } => {}
            Event::Leave { .. }
                if self.open.blocking.is_empty() && self.open.implied.is_none() && !cursor.is_inferred() => {}
            Event::RequestComplete { request } => self.end_request(request, time, cursor),
            _ => {
                // Field by field: a copy of the whole would wait until its parts have been stored.
                let PostContext { call_entered, moment: Moment { calls, outside, inside } } = context();
                let Self { context: PostContext { call_entered: own, moment }, key, .. } = self;
                (*own, moment.calls, moment.outside, moment.inside) = (call_entered, calls, outside, inside);
                *key = cursor.current_key();
                match step.event {
                    event @ Event::Send { .. } => self.take_send(event, time, cursor),
                    event @ Event::ReceivePost { .. } => self.take_receive_post(event, time, cursor),
                    event @ Event::Receive { .. } => self.take_receive(event, time, cursor),
                    _ => self.take_operation(step, cursor),
                }
            }
        }
    }

    // The frequent events have a function each, in which the kind of operation is known throughout.

    #[inline(never)]
    fn take_send(&mut self, event: &Event, time: Nanos, cursor: &RowCursor) {
        let Event::Send { comm, peer, tag, bytes, request, mode } = *event else { return };
        let mut post = self.new_post(time, comm, Operation::Send { peer, tag, bytes });
        post.marks = if mode == SendMode::Synchronous { End::SYNCHRONOUS } else { 0 };
        self.use_channel(Channel { kind: ChannelKind::Send, comm, peer, tag }, time, &mut post);
        self.open(post, request, cursor.stack().len());
    }

    #[inline(never)]
    fn take_receive_post(&mut self, event: &Event, time: Nanos, cursor: &RowCursor) {
        let Event::ReceivePost { comm, peer, tag, request } = *event else { return };
        let post = self.new_post(time, comm, Operation::Receive { peer, tag });
        self.open(post, request, cursor.stack().len());
    }

    #[inline(never)]
    fn take_receive(&mut self, event: &Event, time: Nanos, cursor: &RowCursor) {
        let Event::Receive { comm, peer, tag, bytes, request } = *event else { return };
        let channel = Channel { kind: ChannelKind::Receive, comm, peer, tag };
        self.receive(channel, bytes, request, call_entered(cursor, time), time);
    }

    #[inline(never)]
    fn end_request(&mut self, request: RequestId, time: Nanos, cursor: &RowCursor) {
        match self.open.requests.remove(request) {
            Some(post @ Post { operation: Operation::Send { .. }, .. }) => {
                self.complete_inlined(post, call_entered(cursor, time), time, 0);
            }
            Some(post) if post.is_receive() => self.logs.release_receive(post),
            Some(post) => self.complete(post, call_entered(cursor, time), time, 0),
            None => self.logs.orphan_release(Some(request), time, false),
        }
    }

    #[inline(never)]
    fn take_operation(&mut self, LentStep { time, event }: LentStep, cursor: &RowCursor) {
        let (depth, entered, inferred) = (cursor.stack().len(), call_entered(cursor, time), cursor.is_inferred());
        match *event {
            Event::CollectiveBegin { op, comm, root, request } => {
                let mut post = self.new_post(time, comm, Operation::Collective { op, root });
                self.use_channel(
                    Channel { kind: ChannelKind::Collective, comm, peer: Rank(0), tag: 0 },
                    time,
                    &mut post,
                );
                self.open(post, request, depth);
            }
            Event::Preceded { count } => self.preceded = Some(count),
            Event::Probe { comm, peer, tag } => {
                let post = self.new_post(time, comm, Operation::Probe { peer, tag });
                self.open(post, None, depth);
                if self.detail == Detail::Calls {
                    self.open.probes.drain(..self.open.probes.len().saturating_sub(MOST_PROBES));
                    self.open.probes.push_back(post);
                }
            }
            Event::RmaSync { .. } | Event::IoBegin { .. } if self.detail == Detail::Calls => {
                self.begin_implied(event, depth);
            }
            Event::RmaTransfer { .. } if self.detail != Detail::Clocks => self.log_transfer(event, time, cursor),
            Event::CollectiveEnd { sent, received, request, .. } => {
                let is_collective = |post: &Post| matches!(post.operation, Operation::Collective { .. });
                match self.close(request, is_collective) {
                    Some(post) => self.complete(post, entered, time, sent.saturating_add(received)),
                    None => self.logs.orphan_release(request, time, false),
                }
            }
            Event::RequestCancelled { request } => match self.close(Some(request), |_| true) {
                Some(post) if post.crossed_gap() => self.logs.give_up(post),
                Some(post) => self.logs.cancels_sends |= !post.is_receive(),
                None => self.logs.orphan_release(Some(request), time, true),
            },
            Event::Leave { .. } if inferred => self.note_stop(cursor.last_left(), time),
            Event::Leave { .. } => {
                let entered = cursor.last_left().map_or(time, |call| call.entered);
                if let Some((_, end)) = self.open.implied.take_if(|(posted_at, _)| *posted_at > depth) {
                    self.logs.push_unpaired(LogKey::Collectives(end.comm), &End { completed: time, ..end });
                }
                // Oldest first, to keep the log in order. A receive still open here failed, and took no message.
                while let Some(position) = self.open.blocking.iter().position(|&(posted_at, _)| posted_at > depth) {
                    let (_, post) = self.open.blocking.remove(position);
                    if !post.is_receive() {
                        self.complete(post, entered, time, 0);
                    }
                }
            }
            Event::Recording { on: false } => {
                if inferred {
                    self.note_stop(cursor.stack().last().copied(), time);
                }
                self.begin_gap(time);
            }
            Event::Recording { on: true } => {
                (self.last_gap_end, self.last_post, self.stop) = (Some(time), (time, 1), None);
                self.logs.note_gap(self.gap_start.take().unwrap_or(time), inferred);
            }
            _ => {}
        }
    }

    fn begin_implied(&mut self, event: &Event, depth: usize) {
        let Some((collective, entered)) = ImpliedCollective::of(event, self.tables).zip(self.context.call_entered)
        else {
            return;
        };
        let ImpliedCollective { comm, op, members, mark } = collective;
        // Nothing counts those that a gap hides.
        let marks = if self.last_gap_end.is_some() { mark | End::DOUBTFUL } else { mark };
        let times = End { posted: entered, call_entered: entered, moment: self.context.moment, ..End::default() };
        self.open.implied = Some((depth, End { row: self.row, comm, op, tag: members, marks, ..times }));
    }

    /// Other tools show a device's copies as transfers too, outside every MPI call.
    fn log_transfer(&mut self, event: &Event, time: Nanos, cursor: &RowCursor) {
        if cursor.stack().last().is_some_and(|call| self.tables.region(call.region).paradigm == Paradigm::Mpi) {
            let times = End { posted: time, completed: time, call_entered: time, ..End::default() };
            for (key, comm, bytes) in implied::transfers(event, self.tables) {
                self.logs.push_unpaired(key, &End { row: self.row, comm, bytes, ..times });
            }
        }
    }

    /// When the first probe was made that can have found the message of a receive. It forgets all such.
    fn take_probe(&mut self, channel: Channel, posted: Nanos) -> Option<Nanos> {
        let mut first = None;
        self.open.probes.retain(|probe| {
            let Operation::Probe { peer, tag } = probe.operation else { return false };
            let fits = probe.comm == channel.comm
                && probe.order.0 <= posted
                && peer.is_none_or(|peer| peer == channel.peer)
                && tag.is_none_or(|tag| tag == channel.tag);
            first = first.or(fits.then_some(probe.order.0));
            !fits
        });
        first
    }

    #[inline(always)]
    fn new_post(&mut self, time: Nanos, comm: CommId, operation: Operation) -> Post {
        self.last_post = (time, if self.last_post.0 == time { self.last_post.1.saturating_add(1) } else { 0 });
        let (lead, Moment { calls, outside, inside }) =
            (time - self.context.call_entered.unwrap_or(time), self.context.moment);
        let moment = Moment { calls, outside, inside };
        Post {
            row: self.row,
            order: self.last_post,
            lead,
            moment,
            operation,
            comm,
            marks: 0,
            channel: 0,
            lost_from: None,
        }
    }

    #[inline(always)]
    fn open(&mut self, post: Post, request: Option<RequestId>, depth: usize) {
        match request {
            Some(request) => {
                let place = self.open.requests.place(request);
                if let Some(earlier) = place {
                    self.logs.orphan_post(request, *earlier, post.order.0);
                }
                *place = Some(post);
            }
            None => self.open_blocking(post, depth),
        }
    }

    #[inline(always)]
    fn open_blocking(&mut self, post: Post, depth: usize) {
        // Outside every region no Leave will complete it.
        if depth == 0 && matches!(post.operation, Operation::Send { .. }) {
            return self.complete(Post { ..post }, post.order.0, post.order.0, 0);
        }
        let kind = std::mem::discriminant(&post.operation);
        let is_same_kind = |open: &Post| std::mem::discriminant(&open.operation) == kind;
        if let Some(earlier) = self.close(None, is_same_kind).filter(|earlier| !earlier.is_receive()) {
            self.complete(earlier, earlier.order.0, post.order.0, 0);
        }
        self.open.blocking.push((depth, post));
    }

    #[inline(always)]
    fn close(&mut self, request: Option<RequestId>, fits: impl Fn(&Post) -> bool) -> Option<Post> {
        match request {
            Some(request) => {
                let post = self.open.requests.remove(request)?;
                if !fits(&post) {
                    self.logs.orphan_post(request, post, Nanos::MAX);
                }
                Some(post).filter(fits)
            }
            None => {
                let position = self.open.blocking.iter().position(|(_, post)| fits(post))?;
                Some(self.open.blocking.remove(position).1)
            }
        }
    }

    /// Logs a send or a collective.
    #[inline(never)]
    fn complete(&mut self, post: Post, entered: Nanos, time: Nanos, collective_bytes: u64) {
        self.complete_inlined(post, entered, time, collective_bytes);
    }

    #[inline(always)]
    fn complete_inlined(&mut self, post: Post, entered: Nanos, time: Nanos, collective_bytes: u64) {
        let Some((key, mut end)) = post.unfinished() else { return };
        let is_collective = matches!(key, LogKey::Collectives(_));
        if !post.crossed_gap() {
            end.marks &= !End::UNFINISHED;
            if is_collective || self.detail == Detail::Calls {
                (end.call_entered, end.completed) = (entered, time);
            }
        }
        if is_collective {
            end.bytes = collective_bytes;
        }
        self.log(post.channel, &end);
    }

    #[inline(always)]
    fn receive(&mut self, channel: Channel, bytes: u64, request: Option<RequestId>, entered: Nanos, time: Nanos) {
        let found = self.close(request, Post::is_receive);
        let Channel { comm, peer, tag, .. } = channel;
        // A post from before a gap may be an earlier use of the same request, so its place is not taken on trust.
        let mut post = found.filter(|post| !post.crossed_gap()).unwrap_or_else(|| {
            let operation = Operation::Receive { peer: Some(peer), tag: Some(tag) };
            let gap_end = self.last_gap_end.filter(|&end| request.is_some() || end >= entered);
            let order = gap_end.map_or((entered, 0), |end| (end, 1));
            Post {
                row: self.row,
                order,
                lead: Nanos(0),
                moment: self.context.moment,
                operation,
                comm,
                marks: if request.is_some() { End::POST_UNSEEN } else { 0 },
                channel: 0,
                lost_from: gap_end.filter(|_| request.is_some()),
            }
        });
        self.use_channel(channel, time, &mut post);
        let mark = |mark, holds: bool| if holds { mark } else { 0 };
        let lasted = (time - entered).0;
        let beyond_network = lasted.saturating_sub(bytes.saturating_add(1).saturating_mul(SLOWEST_NETWORK_NS_PER_BYTE));
        let exceeds = |least: u64| beyond_network >= least;
        let marks = post.marks
            | mark(End::DOUBTFUL, post.crossed_gap())
            | mark(End::WAITED, lasted > SHORTEST_WAIT_NS + bytes / SLOWEST_COPY_BYTES_PER_NS)
            | End::LONG_WAITS.iter().map(|&(long, least)| mark(long, exceeds(least))).sum::<u32>()
            | mark(End::SHARES_CALL, self.last_receive_at.replace(time) >= Some(entered + Nanos(1)));
        let (posted, tie) = post.order;
        let call_entered = if self.detail == Detail::Calls { entered } else { posted };
        let end = End {
            row: self.row,
            posted,
            tie,
            lead: post.lead,
            moment: post.moment,
            completed: time,
            call_entered,
            probed: if self.open.probes.is_empty() { None } else { self.take_probe(channel, posted) },
            comm,
            tag,
            bytes,
            marks,
            ..End::default()
        };
        self.latest_completed_receive = self.latest_completed_receive.max(post.order);
        match request.filter(|_| found.is_none()) {
            Some(request) => self.logs.orphan_receive(request, peer, end),
            None => self.log(post.channel, &end),
        }
    }

    pub fn finish(mut self, tail_lost: bool) -> Stop {
        if let Some(start) = self.gap_start.filter(|_| tail_lost) {
            self.logs.note_gap(start, true);
        }
        self.note_stop(None, Nanos::MAX);
        for (_, post) in self.open.blocking.drain(..) {
            self.logs.give_up(post);
        }
        for (request, post) in self.open.requests.drain() {
            self.logs.orphan_post(request, post, Nanos::MAX);
        }
        self.stop.expect("just noted")
    }
}
