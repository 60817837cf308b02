//! What becomes of a thread's open operations where its events break off.

use rankline_trace_format::Nanos;

use super::ThreadReader;
use crate::events::OpenCall;
use crate::matching::post::Post;
use crate::matching::process_logs::DoubtWindow;
use crate::matching::unfinished::{Operation, Pending, Stop};

const MOST_PENDING_NAMED: usize = 32;

impl ThreadReader<'_> {
    #[cold]
    pub(super) fn begin_gap(&mut self, time: Nanos) {
        // Receives that are in flight lose their place, so the order is open from the first of them on.
        let in_flight = self.open.requests.values().chain(self.open.blocking.iter().map(|(_, post)| post));
        let first_open =
            in_flight.filter(|post| post.is_receive() && !post.crossed_gap()).map(|post| post.order.0).min();
        self.open.implied = None;
        self.open.probes.clear();
        self.gap_start = Some(first_open.unwrap_or(time));
        for (_, post) in std::mem::take(&mut self.open.blocking) {
            self.logs.give_up(Post { lost_from: Some(time), ..post });
        }
        for post in self.open.requests.values_mut().filter(|post| !post.crossed_gap()) {
            post.lost_from = Some(time);
            // Should it complete unseen, the receives that overtook it are counted one too early.
            if let Operation::Receive { peer, tag } = post.operation
                && post.order < self.latest_completed_receive
            {
                self.logs.doubt(DoubtWindow { after: post.order.0, until: time, comm: Some(post.comm), peer, tag });
            }
        }
    }

    /// The first inferred step of a run says where the thread was; a gap that ends takes that back.
    #[cold]
    pub(super) fn note_stop(&mut self, call: Option<OpenCall>, time: Nanos) {
        if self.stop.is_some() {
            return;
        }
        let pending = |post: &Post, is_blocking| Pending {
            operation: post.operation,
            comm: post.comm,
            posted: post.order.0,
            is_blocking,
        };
        let mut requests: Vec<_> = self.open.requests.values().filter(|post| !post.crossed_gap()).collect();
        requests.sort_unstable_by_key(|post| post.order);
        let latest =
            requests[requests.len().saturating_sub(MOST_PENDING_NAMED)..].iter().map(|post| pending(post, false));
        self.stop = Some(Stop {
            row: self.row,
            call: call.map(|call| (call.region, call.entered)),
            pending: self.open.blocking.iter().map(|(_, post)| pending(post, true)).chain(latest).collect(),
            open_requests: requests.len() as u64,
            seen_until: call.map(|_| time),
        });
    }
}
