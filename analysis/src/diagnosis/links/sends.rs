//! Links the calls that complete sends to what their receivers did.

use rankline_trace_format::{Nanos, TimeRange};
use serde::{Deserialize, Serialize};

use super::{completing, leave_undecided};
use crate::catalog::RowId;
use crate::diagnosis::dependencies::{Dependency, Reason};
use crate::diagnosis::graph::Graph;
use crate::diagnosis::waits::WaitKind;
use crate::matching::Moment;

/// What a receiver's worker tells the sender's.
#[derive(Serialize, Deserialize)]
pub(super) struct SendNews {
    pub sender: RowId,
    /// From the entry of the call that completed the send until it did.
    pub completion: TimeRange,
    pub awaited: Awaited,
}

#[derive(Serialize, Deserialize)]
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
    fn holds(&self, graph: &Graph) -> bool {
        let call = graph.call(self.row, self.call);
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

#[derive(Default)]
pub(super) struct SendLinker {
    candidates: Vec<Candidate>,
}

impl SendLinker {
    pub fn take(&mut self, graph: &mut Graph, all: Vec<SendNews>) {
        let (window, mut hint) = (graph.window, 0);
        for SendNews { sender, completion, awaited } in all {
            let timeline = graph.timeline_mut(sender);
            let Some(number) = completing(timeline, window, completion, &mut hint) else { continue };
            let call = &mut timeline.calls[number];
            let (time, receiver, moment, reason, is_certain) = match awaited {
                Awaited::Post { receiver, .. } | Awaited::Progress { receiver, .. } if receiver == sender => continue,
                Awaited::Post { receiver, asked, moment, is_synchronous } => {
                    call.wait_for(receiver, asked, Some(WaitKind::LateReceiver));
                    let Some(moment) = moment else { continue };
                    (asked, receiver, moment, Reason::Receiver, is_synchronous)
                }
                Awaited::Progress { receiver, time, moment } => (time, receiver, moment, Reason::Progress, false),
                Awaited::Unknown => {
                    leave_undecided(call);
                    continue;
                }
            };
            call.depend_on(time);
            let dependency = Dependency::After { row: receiver, moment, reason };
            let candidate = Candidate { row: sender, call: number as u32, time, dependency, is_certain };
            if candidate.holds(graph) {
                self.candidates.push(candidate);
            }
            // Now and then, forget those that a later one has displaced.
            if self.candidates.len() == self.candidates.capacity() {
                self.candidates.retain(|candidate| candidate.holds(graph));
                self.candidates.reserve(self.candidates.len());
            }
        }
    }

    pub fn finish(self, graph: &mut Graph) {
        let holding = self.candidates.into_iter().filter(|candidate| candidate.holds(graph));
        let mut dependencies =
            holding.map(|candidate| (candidate.row, (candidate.call, candidate.dependency))).collect();
        graph.add_dependencies(&mut dependencies);
    }
}
