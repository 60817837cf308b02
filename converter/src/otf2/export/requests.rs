//! Gives each request a number that is unique in its process, as Score-P does. Ours are reused.

use rankline_analysis::Nanos;
use rankline_trace_format::{Event, RequestId, WindowId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Send,
    Receive,
    /// A matched probe's, which OTF2 3.0 has no record for.
    Probed,
    Collective,
    Transfer(WindowId),
    Io,
}

#[derive(Clone, Copy)]
pub(super) struct Started {
    pub number: u64,
    pub kind: Kind,
    pub time: Nanos,
}

/// One thread's requests. Every walk of the thread gives its starts the same numbers.
pub(super) struct Requests {
    open: FxHashMap<RequestId, Started>,
    next: u64,
    next_spare: u64,
    stride: u64,
}

impl Requests {
    /// Far above any count of requests.
    const FIRST_SPARE: u64 = 1 << 48;

    pub fn new(thread: usize, threads: usize) -> Self {
        let next = thread as u64 + 1;
        Self { open: FxHashMap::default(), next, next_spare: Self::FIRST_SPARE + next, stride: threads as u64 }
    }

    /// The request that `event` starts, if it starts one.
    #[inline(always)]
    pub fn started_by(event: &Event, is_probing: bool) -> Option<(RequestId, Kind)> {
        match *event {
            Event::Send { request, .. } => Some((request?, Kind::Send)),
            Event::ReceivePost { request, .. } => {
                Some((request?, if is_probing { Kind::Probed } else { Kind::Receive }))
            }
            Event::CollectiveBegin { request, .. } => Some((request?, Kind::Collective)),
            Event::RmaTransfer { request, window, .. } => Some((request?, Kind::Transfer(window))),
            Event::IoBegin { request, .. } => Some((request?, Kind::Io)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn ended_by(event: &Event) -> Option<RequestId> {
        match *event {
            Event::RequestComplete { request } | Event::RequestCancelled { request } => Some(request),
            Event::Receive { request, .. } | Event::CollectiveEnd { request, .. } | Event::IoEnd { request, .. } => {
                request
            }
            _ => None,
        }
    }

    /// The new request's number, and the request that had its id and was not seen to end.
    #[inline]
    pub fn start(&mut self, request: RequestId, kind: Kind, time: Nanos) -> (u64, Option<Started>) {
        let number = self.next;
        self.next += self.stride;
        (number, self.open.insert(request, Started { number, kind, time }))
    }

    #[inline]
    pub fn end(&mut self, request: RequestId) -> Option<Started> {
        self.open.remove(&request)
    }

    /// A number for an operation that has no request of ours.
    pub fn spare(&mut self) -> u64 {
        self.next_spare += self.stride;
        self.next_spare
    }

    pub fn into_unended(self) -> impl Iterator<Item = (RequestId, Started)> {
        self.open.into_iter()
    }
}
