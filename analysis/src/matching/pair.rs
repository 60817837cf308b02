//! Pairs the logs of a sender and a receiver: on each communicator and tag, the first send with the first receive.

use std::collections::VecDeque;

use rankline_trace_format::{CommId, Rank};
use rustc_hash::FxHashMap;

use super::ends::Ends;
use super::log::{End, LogKey, LogReader};
use crate::catalog::Catalog;

#[derive(Clone, Copy)]
pub(crate) enum Pairing<'a> {
    Matched { send: &'a End, receive: &'a End, doubtful: bool },
    Unmatched { end: &'a End, is_send: bool, peer: Rank },
}

/// Sends in posting order. Those that a receive on another channel looked past wait in `backlog`.
struct Sends<'a> {
    log: LogReader<'a>,
    backlog: FxHashMap<(CommId, u32), VecDeque<End>>,
    waiting: usize,
    /// The last that came from there.
    taken: End,
}

impl Sends<'_> {
    #[inline(always)]
    fn next_for(&mut self, receive: &End) -> Option<&End> {
        let channel = (receive.comm, receive.tag);
        if self.waiting > 0 && self.take_from_backlog(channel) {
            return Some(&self.taken);
        }
        while self.log.advance().map(|send| (send.comm, send.tag))? != channel {
            self.put_aside();
        }
        Some(&self.log.end)
    }

    #[inline(never)]
    fn take_from_backlog(&mut self, channel: (CommId, u32)) -> bool {
        let Some(send) = self.backlog.get_mut(&channel).and_then(VecDeque::pop_front) else { return false };
        (self.taken, self.waiting) = (send, self.waiting - 1);
        // A program that uses each tag once would fill the map with empty queues.
        if self.backlog.len() > 2 * self.waiting + 64 {
            self.backlog.retain(|_, queue| !queue.is_empty());
        }
        true
    }

    #[inline(never)]
    fn put_aside(&mut self) {
        let send = self.log.end;
        self.waiting += 1;
        self.backlog.entry((send.comm, send.tag)).or_default().push_back(send);
    }

    fn put_back(&mut self, send: End) {
        self.waiting += 1;
        self.backlog.entry((send.comm, send.tag)).or_default().push_front(send);
    }
}

impl Ends {
    /// The processes that send to `receiver`.
    pub fn senders_to(&self, receiver: usize) -> impl Iterator<Item = usize> + Clone + '_ {
        self.routes_of(receiver).iter().map(|&sender| sender as usize)
    }

    /// The same, and then `None` for the ranks that have no log for it.
    pub fn routes_to(&self, receiver: usize) -> impl Iterator<Item = Option<usize>> + '_ {
        self.senders_to(receiver).map(Some).chain([None])
    }

    /// Visits the ends on one of the [`Self::routes_to`] a process.
    pub fn pair(&self, catalog: &Catalog, sender: Option<usize>, receiver: usize, visit: &mut impl FnMut(Pairing)) {
        match sender {
            Some(sender) => self.pair_logs(catalog, sender, receiver, visit),
            None => self.unrouted(catalog, receiver, visit),
        }
    }

    /// Visits the ends between a process and the ranks that have no log for it: all are unmatched.
    fn unrouted(&self, catalog: &Catalog, process: usize, visit: &mut impl FnMut(Pairing)) {
        let routes = self.routes_of(process);
        let is_routed = |sender: usize| routes.binary_search(&(sender as u32)).is_ok();
        for key in self.processes[process].keys() {
            let (is_send, peer) = match key {
                LogKey::SendsTo(peer) if catalog.position_of(peer).is_none() => (true, peer),
                LogKey::ReceivesFrom(peer) if !catalog.position_of(peer).is_some_and(is_routed) => (false, peer),
                _ => continue,
            };
            self.processes[process].log(key).for_each(|end| unmatched(&end, is_send, peer, visit));
        }
    }

    fn pair_logs(&self, catalog: &Catalog, sender: usize, receiver: usize, visit: &mut impl FnMut(Pairing)) {
        let (from, to) = (catalog.processes[sender].rank, catalog.processes[receiver].rank);
        let (sender, receiver) = (&self.processes[sender], &self.processes[receiver]);
        // Other tools record the size of the buffer, so sizes that differ are suspect only where counts may be off.
        let sizes_must_agree = sender.has_gap || receiver.has_gap;
        let (log, mut receives) = (sender.log(LogKey::SendsTo(to)), receiver.log(LogKey::ReceivesFrom(from)));
        let mut sends = Sends { log, backlog: FxHashMap::default(), waiting: 0, taken: End::default() };
        while let Some(receive) = receives.advance() {
            let mut needed = receive.skipped.max(1);
            while needed > 0 {
                let Some(send) = sends.next_for(receive) else {
                    unmatched(receive, false, from, visit);
                    break;
                };
                if send.skipped == 0 && receive.skipped == 0 && !receive.is(End::UNFINISHED) {
                    let doubtful = send.is(End::DOUBTFUL)
                        || receive.is(End::DOUBTFUL)
                        || (sizes_must_agree && send.bytes != receive.bytes);
                    visit(Pairing::Matched { send, receive, doubtful });
                    break;
                }
                unmatched(send, true, to, visit);
                unmatched(receive, false, from, visit);
                let send = *send;
                if send.skipped > needed {
                    sends.put_back(End { skipped: send.skipped - needed, ..send });
                }
                needed = needed.saturating_sub(send.skipped.max(1));
            }
        }
        sends.backlog.into_values().flatten().chain(sends.log).for_each(|send| unmatched(&send, true, to, visit));
    }
}

/// A receive that never completed is no end of a message.
fn unmatched(end: &End, is_send: bool, peer: Rank, visit: &mut impl FnMut(Pairing)) {
    if end.skipped == 0 && (is_send || !end.is(End::UNFINISHED)) {
        visit(Pairing::Unmatched { end, is_send, peer });
    }
}
