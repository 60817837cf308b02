//! Messages, requests and collectives.

use otf2_sys::Event as Record;
use otf2_sys::constants::{collective, root};
use rankline_trace_format::{CollectiveOp, CommId, Event, Rank, RequestId};

use super::{Addresses, Call, Started, Translator};
use crate::otf2::export::code::PAYLOAD_ATTRIBUTE;
use crate::otf2::export::requests::Kind;
use crate::otf2::kinds::COLLECTIVES;

impl Translator<'_> {
    #[inline]
    fn addresses(&mut self, comm: CommId) -> &Addresses {
        self.communicators.entry(comm).or_insert_with(|| self.export.registry.communicator(comm))
    }

    /// `None` for a peer that is not exported.
    #[inline]
    fn address(&mut self, comm: CommId, peer: Rank) -> Option<(u32, u32)> {
        let addresses = self.addresses(comm);
        Some((addresses.number, addresses.rank_of(peer)?))
    }

    #[inline]
    pub(super) fn send(&mut self, comm: CommId, peer: Rank, tag: u32, bytes: u64, number: Option<u64>) {
        match (self.address(comm, peer), number) {
            (Some((comm, peer)), None) => self.write(Record::MpiSend { peer, comm, tag, bytes }),
            (Some((comm, peer)), Some(request)) => self.write(Record::MpiIsend { peer, comm, tag, bytes, request }),
            (None, number) => self.unwritten_requests.extend(number),
        }
    }

    #[inline]
    pub(super) fn post_receive(&mut self, number: Option<u64>) {
        if let Some(request) = number.filter(|_| self.call() != Call::MatchedProbe) {
            self.write(Record::MpiIrecvRequest { request });
        }
    }

    #[cold]
    pub(super) fn start_matched_receive(&mut self) {
        let request = self.requests.spare();
        self.matched_receives.push_back(request);
        self.write(Record::MpiIrecvRequest { request });
    }

    #[inline]
    pub(super) fn receive(&mut self, comm: CommId, peer: Rank, tag: u32, bytes: u64, request: Option<RequestId>) {
        let started = request.map(|request| self.finish_request(request));
        let Some((comm, peer)) = self.address(comm, peer) else { return };
        let posted = match started {
            Some(Some(Started { number, kind: Kind::Receive, .. })) => Some(number),
            _ if started.is_none() || self.call() == Call::MatchedReceive => {
                return self.write(Record::MpiRecv { peer, comm, tag, bytes });
            }
            Some(Some(Started { kind: Kind::Probed, .. })) => self.matched_receives.pop_front(),
            _ => None,
        };
        let request = posted.unwrap_or_else(|| {
            let request = self.requests.spare();
            self.write_early(Record::MpiIrecvRequest { request });
            request
        });
        self.write(Record::MpiIrecv { peer, comm, tag, bytes, request });
    }

    #[inline]
    pub(super) fn end_request(&mut self, request: RequestId, is_cancelled: bool) {
        let Some(Started { number, kind, .. }) = self.finish_request(request) else { return };
        match kind {
            _ if !self.unwritten_requests.is_empty() && self.unwritten_requests.remove(&number) => {}
            Kind::Send | Kind::Receive if is_cancelled => self.write(Record::MpiRequestCancelled { request: number }),
            Kind::Send => self.write(Record::MpiIsendComplete { request: number }),
            Kind::Transfer(window) => self.complete_transfer(window, number),
            _ => {}
        }
    }

    pub(super) fn begin_collective(&mut self, op: CollectiveOp, number: Option<u64>) {
        match number {
            _ if COLLECTIVES.theirs(op).is_none() => {}
            Some(request) => self.write(Record::NonBlockingCollectiveRequest { request }),
            None => self.collective_begun = Some(self.now),
        }
    }

    /// Something other than its end follows the start of a collective, or came before that end.
    #[cold]
    #[inline(never)]
    pub(super) fn settle_collective(&mut self, next: &Event, is_inferred: bool) {
        match *next {
            _ if is_inferred => self.collective_begun = None,
            Event::Leave { .. } | Event::CollectiveBegin { .. } => self.collective_begun = None,
            // An entry is the program's own reduction, or a stall.
            Event::Enter { .. } | Event::CollectiveEnd { request: None, .. } => {
                let begun = self.collective_begun.take().unwrap_or(self.now);
                self.write_at(begun, Record::MpiCollectiveBegin {});
                self.collective_is_open = true;
            }
            _ => return,
        }
        std::mem::take(&mut self.held).iter().for_each(|step| self.take(step));
    }

    pub(super) fn end_collective(
        &mut self,
        op: CollectiveOp,
        comm: CommId,
        root: Option<Rank>,
        [sent, received]: [u64; 2],
        payload: Option<u64>,
        request: Option<RequestId>,
    ) {
        let started = request.map(|request| self.finish_request(request));
        let (ours, Some(op)) = (op, COLLECTIVES.theirs(op)) else { return };
        let has_root = (collective::BCAST..=collective::SCATTERV).contains(&op) || op == collective::REDUCE;
        let own = self.row.rank;
        let addresses = self.addresses(comm);
        let root = match root {
            Some(root) if addresses.joins_two_groups && root == own => root::SELF,
            None if addresses.joins_two_groups && has_root => root::THIS_GROUP,
            root => root.and_then(|root| addresses.rank_of(root)).unwrap_or(root::NONE),
        };
        // A reader takes a neighbourhood collective for the one whose code it borrows.
        let is_implied = |&payload: &u64| {
            !addresses.joins_two_groups
                && [ours, COLLECTIVES.ours(op).unwrap_or(ours)]
                    .iter()
                    .all(|&op| payload == rankline_analysis::payload(op, sent, received, addresses.size()))
        };
        let (comm, payload) = (addresses.number, payload.filter(|payload| !is_implied(payload)));
        match started {
            None => {
                let begun = self.collective_begun.take();
                if !std::mem::take(&mut self.collective_is_open) || begun.is_some() {
                    self.write_at(begun.unwrap_or(self.last), Record::MpiCollectiveBegin {});
                }
                self.state_payload(payload);
                self.write(Record::MpiCollectiveEnd { op, comm, root, sent, received });
            }
            Some(Some(Started { number: request, kind: Kind::Collective, .. })) => {
                self.state_payload(payload);
                self.write(Record::NonBlockingCollectiveComplete { op, comm, root, sent, received, request });
            }
            Some(_) => {}
        }
    }

    fn state_payload(&mut self, payload: Option<u64>) {
        if let Some(bytes) = payload {
            self.writer.attach_number(PAYLOAD_ATTRIBUTE, bytes);
            self.written.states_payloads = true;
        }
    }
}
