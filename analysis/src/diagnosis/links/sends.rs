//! Links the calls that complete sends to what their receivers did.

use rankline_trace_format::{Nanos, TimeRange};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{FETCHED_AT_ONCE, completing, leave_undecided};
use crate::catalog::RowId;
use crate::diagnosis::dependencies::{Dependency, Reason};
use crate::diagnosis::graph::Graph;
use crate::diagnosis::timeline::Timeline;
use crate::diagnosis::waits::WaitKind;
use crate::matching::Moment;

/// Fewer candidates take too little memory to be worth going through.
const FEWEST_SIFTED: usize = 1 << 19;

/// What a receiver's worker tells the sender's.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SendNews {
    pub sender: RowId,
    /// From the entry of the call that completed the send until it did.
    pub completion: TimeRange,
    pub awaited: Awaited,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Awaited {
    /// The receive was posted while the send was waiting to complete, or the send is synchronous. It has no moment
    /// before the window.
    Post { receiver: RowId, asked: Nanos, moment: Option<Moment>, is_synchronous: bool },
    /// The receive had been posted, and the receiver came to complete it meanwhile.
    Progress { receiver: RowId, time: Nanos, moment: Moment },
    /// The trace lacks the receive or its post.
    Unknown,
}

/// A send depends on its receiver if it is synchronous, or else if that is the last thing that its call waited for.
struct Candidate {
    row: RowId,
    call: u32,
    time: Nanos,
    dependency: Dependency,
    is_certain: bool,
}

impl Candidate {
    fn holds(&self, timeline: &Timeline) -> bool {
        let call = &timeline.calls[self.call as usize];
        let time = self.time.min(call.left);
        match self.dependency {
            _ if self.is_certain => true,
            Dependency::After { reason: Reason::Receiver, row, .. } => {
                (call.kind, call.cause, call.released) == (Some(WaitKind::LateReceiver), row, time)
            }
            _ => call.ready == time,
        }
    }
}

/// What one receiver tells one sender.
type Run<'a> = (RowId, &'a [SendNews]);

/// `timeline` is the sender's.
#[inline]
fn take_news(timeline: &mut Timeline, window: TimeRange, news: &SendNews, hint: &mut usize) -> Option<Candidate> {
    let &SendNews { sender, completion, awaited } = news;
    let number = completing(timeline, window, completion, hint)?;
    let call = &mut timeline.calls[number];
    let (time, receiver, moment, reason, is_certain) = match awaited {
        Awaited::Post { receiver, .. } | Awaited::Progress { receiver, .. } if receiver == sender => return None,
        Awaited::Post { receiver, asked, moment, is_synchronous } => {
            call.wait_for(receiver, asked, Some(WaitKind::LateReceiver));
            (asked, receiver, moment?, Reason::Receiver, is_synchronous)
        }
        Awaited::Progress { receiver, time, moment } => (time, receiver, moment, Reason::Progress, false),
        Awaited::Unknown => {
            leave_undecided(call);
            return None;
        }
    };
    call.depend_on(time);
    let dependency = Dependency::After { row: receiver, moment, reason };
    Some(Candidate { row: sender, call: number as u32, time, dependency, is_certain }).filter(|it| it.holds(timeline))
}

#[derive(Default)]
pub(super) struct SendLinker {
    candidates: Vec<Candidate>,
}

impl SendLinker {
    pub fn take<'a>(&mut self, graph: &mut Graph, lists: impl Iterator<Item = &'a Vec<SendNews>>) {
        let runs = lists.flat_map(|list| list.chunk_by(|one, next| one.sender == next.sender));
        let (mut runs, window) = (Vec::from_iter(runs.map(|run| (run[0].sender, run))), graph.window);
        let of_rows = |mut found: Vec<Candidate>, rows: &mut [(&mut Timeline, &[Run])]| {
            rows.iter().for_each(|(timeline, _)| timeline.prefetch_calls());
            for (timeline, runs) in rows {
                let (mut hint, all) = (0, runs.iter().flat_map(|&(_, run)| run));
                found.extend(all.filter_map(|news| take_news(timeline, window, news, &mut hint)));
            }
            found
        };
        let mut rows = graph.deal(&mut runs);
        let together = (rows.len() / 64).clamp(1, FETCHED_AT_ONCE);
        for found in rows.par_chunks_mut(together).fold(Vec::new, of_rows).collect::<Vec<_>>() {
            // Now and then, forget those that a later one has displaced.
            if self.candidates.len() + found.len() > self.candidates.capacity().max(FEWEST_SIFTED) {
                self.candidates.retain(|candidate| candidate.holds(graph.timeline(candidate.row)));
                self.candidates.reserve(self.candidates.len());
            }
            self.candidates.extend(found);
        }
    }

    pub fn finish(self, graph: &mut Graph) {
        let holding =
            self.candidates.into_par_iter().filter(|candidate| candidate.holds(graph.timeline(candidate.row)));
        let mut dependencies =
            holding.map(|candidate| (candidate.row, (candidate.call, candidate.dependency))).collect();
        graph.add_dependencies(&mut dependencies);
    }
}
