//! The logs of one process while its threads are read, and what is left open between those.

use rankline_trace_format::{Channel, ChannelKind, CommId, Nanos, Rank, RequestId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ends::ProcessEnds;
use super::log::{End, LogKey, LogReader, LogWriter};
use super::post::Post;
use super::unfinished::{Operation, Stop};
use crate::catalog::RowId;

const MOST_DOUBT_WINDOWS: usize = 64;
/// Of the writers that are kept for the next process.
const MOST_SPARE_WRITERS: usize = 64;

/// Receives that fit, were posted after `after` and completed by `until` may be paired wrongly.
#[derive(Clone, Copy)]
pub(super) struct DoubtWindow {
    pub after: Nanos,
    pub until: Nanos,
    pub comm: Option<CommId>,
    pub peer: Option<Rank>,
    pub tag: Option<u32>,
}

struct OpenLog {
    key: LogKey,
    writer: LogWriter,
    first_row: RowId,
    is_shared: bool,
    is_ordered: bool,
}

/// A completion whose thread saw no such request: another thread posted it, or the post is not in the trace.
struct Orphan {
    request: RequestId,
    time: Nanos,
    receive: Option<(Rank, End)>,
    is_cancelled: bool,
}

/// The logs of the process being read.
#[derive(Default)]
pub(super) struct ProcessLogs {
    numbers: FxHashMap<LogKey, u32>,
    logs: Vec<OpenLog>,
    spare_writers: Vec<LogWriter>,
    /// Each with the last moment at which the request can have been its own.
    orphan_posts: Vec<(RequestId, Post, Nanos)>,
    orphans: Vec<Orphan>,
    doubts: Vec<DoubtWindow>,
    first_gap: Option<Nanos>,
    is_damaged: bool,
    /// The counts that bridge a gap include sends that were cancelled in it.
    pub cancels_sends: bool,
    pub has_skips: bool,
    receives_unseen: bool,
    communicating_rows: FxHashSet<RowId>,
}

impl ProcessLogs {
    pub fn log_of(&mut self, channel: Channel, row: RowId) -> u32 {
        let key = match channel.kind {
            ChannelKind::Send => LogKey::SendsTo(channel.peer),
            ChannelKind::Receive => LogKey::ReceivesFrom(channel.peer),
            ChannelKind::Collective => LogKey::Collectives(channel.comm),
        };
        self.log_number(key, row)
    }

    fn log_number(&mut self, key: LogKey, row: RowId) -> u32 {
        self.communicating_rows.insert(row);
        let number = *self.numbers.entry(key).or_insert_with(|| {
            self.logs.push(OpenLog {
                key,
                writer: self.spare_writers.pop().unwrap_or_default(),
                first_row: row,
                is_shared: false,
                is_ordered: true,
            });
            self.logs.len() as u32 - 1
        });
        let log = &mut self.logs[number as usize];
        log.is_shared |= log.first_row != row;
        number
    }

    #[inline(always)]
    pub fn push(&mut self, log: u32, end: &End, is_in_order: bool) {
        let log = &mut self.logs[log as usize];
        if !is_in_order {
            log.is_ordered = false;
        }
        log.writer.push(end);
    }

    /// For an end whose channel is not counted.
    pub fn push_unpaired(&mut self, key: LogKey, end: &End) {
        let log = self.log_number(key, end.row);
        self.push(log, end, true);
    }

    /// For a receive whose request was freed, or ended with no word of its message.
    pub fn release_receive(&mut self, post: Post) {
        self.receives_unseen = true;
        self.give_up(post);
    }

    fn push_late(&mut self, key: LogKey, end: &End) {
        let log = self.log_number(key, end.row);
        self.push(log, end, false);
    }

    /// Logs an operation that was not seen to complete. Even a receive takes its turn, unless a gap's count covers it.
    pub fn give_up(&mut self, post: Post) {
        match (post.unfinished(), post.operation) {
            (_, Operation::Receive { .. }) if post.crossed_gap() => {}
            (Some((key, end)), _) => self.push_late(key, &end),
            // Nothing says whose message a wildcard took.
            (None, Operation::Receive { peer, tag }) => {
                self.doubt(DoubtWindow { after: post.order.0, until: Nanos::MAX, comm: Some(post.comm), peer, tag });
            }
            _ => {}
        }
    }

    pub fn orphan_post(&mut self, request: RequestId, post: Post, replaced: Nanos) {
        self.orphan_posts.push((request, post, post.lost_from.unwrap_or(replaced)));
    }

    pub fn orphan_receive(&mut self, request: RequestId, peer: Rank, end: End) {
        self.orphans.push(Orphan { request, time: end.completed, receive: Some((peer, end)), is_cancelled: false });
    }

    pub fn orphan_release(&mut self, request: Option<RequestId>, time: Nanos, is_cancelled: bool) {
        self.orphans.extend(request.map(|request| Orphan { request, time, receive: None, is_cancelled }));
    }

    pub fn note_gap(&mut self, start: Nanos, is_damage: bool) {
        self.first_gap = Some(self.first_gap.map_or(start, |first| first.min(start)));
        self.is_damaged |= is_damage;
    }

    pub fn doubt(&mut self, window: DoubtWindow) {
        match self.doubts.get_mut(MOST_DOUBT_WINDOWS - 1) {
            Some(last) => {
                *last = DoubtWindow {
                    after: last.after.min(window.after),
                    until: last.until.max(window.until),
                    comm: None,
                    peer: None,
                    tag: None,
                }
            }
            None => self.doubts.push(window),
        }
    }

    /// Gives each orphaned completion the latest post of its request, and strikes those off the `stops`.
    fn adopt_orphans(&mut self, stops: &mut [Stop]) {
        let mut posts = std::mem::take(&mut self.orphan_posts);
        posts.sort_unstable_by_key(|(request, post, _)| (*request, post.order));
        let mut is_adopted = vec![false; posts.len()];
        for Orphan { request, time, receive, is_cancelled } in std::mem::take(&mut self.orphans) {
            let latest =
                posts.partition_point(|(posted, post, _)| (*posted, post.order.0) <= (request, time)).checked_sub(1);
            let fits = |&position: &usize| {
                let (posted, post, until) = posts[position];
                posted == request && !is_adopted[position] && time <= until && (receive.is_none() || post.is_receive())
            };
            let position = latest.filter(fits);
            let post = position.map(|position| posts[position].1);
            match (receive, post) {
                (Some((peer, end)), post) => {
                    // Its post may lie in another thread's gap.
                    let unposted =
                        self.first_gap.filter(|&gap| gap <= time).map_or(end.order(), |gap| end.order().max((gap, 1)));
                    let ((posted, tie), lead, moment) =
                        post.map_or((unposted, end.lead, end.moment), |post| (post.order, post.lead, post.moment));
                    let marks = if post.is_some() { end.marks & !End::POST_UNSEEN } else { end.marks };
                    self.push_late(LogKey::ReceivesFrom(peer), &End { posted, tie, lead, moment, marks, ..end });
                }
                (None, Some(post)) if !is_cancelled && post.is_receive() => self.release_receive(post),
                (None, Some(post)) if !is_cancelled => self.give_up(post),
                _ => {}
            }
            if let Some(position) = position {
                is_adopted[position] = true;
            }
        }
        let mut still_open: FxHashMap<RowId, FxHashSet<_>> = FxHashMap::default();
        for ((_, post, _), _) in posts.into_iter().zip(is_adopted).filter(|(_, is_adopted)| !is_adopted) {
            still_open.entry(post.row).or_default().insert(post.order);
            self.give_up(post);
        }
        for stop in stops.iter_mut().filter(|stop| stop.open_requests > 0) {
            let open = still_open.remove(&stop.row).unwrap_or_default();
            stop.pending.retain(|pending| pending.is_blocking || open.iter().any(|order| order.0 == pending.posted));
            stop.open_requests = stop.open_requests.min(open.len() as u64);
        }
    }

    /// Adds those of a later row.
    pub fn absorb(&mut self, later: Self) {
        for OpenLog { key, writer, first_row, is_ordered, .. } in later.logs {
            let number = self.log_number(key, first_row);
            let log = &mut self.logs[number as usize];
            log.is_ordered &= is_ordered;
            match log.writer.bytes() {
                [] => log.writer = writer,
                _ => LogReader::new(writer.bytes()).for_each(|end| log.writer.push_rare(&end)),
            }
        }
        self.orphan_posts.extend(later.orphan_posts);
        self.orphans.extend(later.orphans);
        later.doubts.into_iter().for_each(|window| self.doubt(window));
        later.first_gap.into_iter().for_each(|start| self.note_gap(start, later.is_damaged));
        self.cancels_sends |= later.cancels_sends;
        self.has_skips |= later.has_skips;
        self.receives_unseen |= later.receives_unseen;
    }

    pub fn finish(&mut self, mut stops: Vec<Stop>, malformed_chunks: u64) -> ProcessEnds {
        self.adopt_orphans(&mut stops);
        self.logs.sort_unstable_by_key(|log| log.key);
        // What one thread lost is not made up for by another's counts.
        let threads_may_mix = self.is_damaged && self.communicating_rows.len() > 1;
        let mut bytes = Vec::with_capacity(self.logs.iter().map(|log| log.writer.bytes().len()).sum());
        let mut logs = Vec::with_capacity(self.logs.len());
        for OpenLog { key, mut writer, is_shared, is_ordered, .. } in self.logs.drain(..) {
            let may_miscount = self.cancels_sends && matches!(key, LogKey::SendsTo(_));
            let doubtful_from = self.first_gap.filter(|_| is_shared || threads_may_mix || may_miscount);
            let doubts = if matches!(key, LogKey::ReceivesFrom(_)) { &self.doubts[..] } else { &[] };
            if is_shared || !is_ordered || doubtful_from.is_some() || !doubts.is_empty() {
                writer = put_in_order(key, writer.bytes(), doubtful_from, doubts);
            }
            bytes.extend_from_slice(writer.bytes());
            writer.clear();
            self.spare_writers.extend((self.spare_writers.len() < MOST_SPARE_WRITERS).then_some(writer));
            logs.push((key, bytes.len()));
        }
        let (has_gap, has_skips) = (self.first_gap.is_some(), std::mem::take(&mut self.has_skips));
        self.numbers.clear();
        self.doubts.clear();
        self.communicating_rows.clear();
        (self.first_gap, self.is_damaged, self.cancels_sends) = (None, false, false);
        let receives_unseen = std::mem::take(&mut self.receives_unseen);
        ProcessEnds { bytes, stowed: None, logs, has_gap, has_skips, receives_unseen, stops, malformed_chunks }
    }
}

fn put_in_order(key: LogKey, log: &[u8], doubtful_from: Option<Nanos>, doubts: &[DoubtWindow]) -> LogWriter {
    let mut ends: Vec<End> = LogReader::new(log).collect();
    ends.sort_by_key(End::order);
    let mut writer = LogWriter::default();
    for mut end in ends {
        let covers = |window: &DoubtWindow| {
            (window.after <= end.posted && end.completed <= window.until)
                && window.peer.is_none_or(|peer| key == LogKey::ReceivesFrom(peer))
                && window.comm.is_none_or(|comm| comm == end.comm)
                && window.tag.is_none_or(|tag| tag == end.tag)
        };
        if doubtful_from.is_some_and(|from| end.posted >= from) || doubts.iter().any(covers) {
            end.marks |= End::DOUBTFUL;
        }
        writer.push_rare(&end);
    }
    writer
}
