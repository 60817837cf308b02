//! Links a process's receives and probes to their sends, and works out what the senders have to be told.

use rankline_trace_format::{Nanos, Rank};
use serde::{Deserialize, Serialize};

use super::sends::{Awaited, SendNews};
use super::{Linker, SHORTEST_UNDECIDED, completion, leave_undecided};
use crate::diagnosis::collective_instances::is_replayed;
use crate::diagnosis::dependencies::{Dependency, Reason};
use crate::diagnosis::waits::WaitKind;
use crate::matching::{BatchWriter, End, Pairing};

/// A send that ends sooner after its receiver has come back into MPI may do so by chance.
const SHORTEST_WAIT_FOR_PROGRESS: Nanos = Nanos(50_000);

/// The messages from one rank to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Route {
    /// What their receives took once both sides were ready.
    pub time: Nanos,
    pub from: Rank,
    pub to: Rank,
}

impl Linker<'_> {
    pub(super) fn link_messages(&mut self, mut batch: Option<&mut BatchWriter>) {
        let &mut Self { catalog, ends, process, .. } = self;
        let mut hint = 0;
        for sender in ends.routes_to(process) {
            let (mut time, mut stored) = (Nanos(0), batch.as_mut().map(|batch| batch.route(sender, process)));
            ends.pair(catalog, sender, process, &mut |pairing| {
                stored.iter_mut().for_each(|stored| stored.take(pairing));
                match pairing {
                    Pairing::Matched { send, receive, doubtful: false } => {
                        time += self.link_message(send, receive, &mut hint)
                    }
                    Pairing::Matched { send, receive, doubtful: true } => {
                        self.link_alone(send, true, &mut hint);
                        self.link_alone(receive, false, &mut hint);
                    }
                    Pairing::Unmatched { end, is_send, .. } => self.link_alone(end, is_send, &mut hint),
                }
            });
            let route = |sender: usize| Route {
                time,
                from: catalog.processes[sender].rank,
                to: catalog.processes[process].rank,
            };
            let busiest = &mut self.leftovers.linked.busiest_route;
            *busiest = (*busiest).max(sender.filter(|_| time.0 > 0).map(route));
        }
    }

    fn link_alone(&mut self, end: &End, is_send: bool, hint: &mut usize) {
        if is_send {
            let completion = completion(end).filter(|completion| completion.duration() >= SHORTEST_UNDECIDED);
            let news = completion.map(|completion| SendNews { sender: end.row, completion, awaited: Awaited::Unknown });
            self.leftovers.for_senders.extend(news);
            return;
        }
        if let Some((_, call)) = self.completing(end, hint) {
            leave_undecided(call);
        }
        if let Some(probe) = self.probe_of(end, *hint) {
            leave_undecided(&mut self.timeline(end.row).calls[probe]);
        }
    }

    fn probe_of(&mut self, receive: &End, mut hint: usize) -> Option<usize> {
        let window = self.window;
        let probed = receive.probed.filter(|&probed| probed < window.end && receive.completed > window.start)?;
        let probed = probed.max(window.start);
        self.timeline(receive.row).call_around(probed, probed, &mut hint)
    }

    /// Gives the time that the receive took once the message had been sent.
    #[inline]
    fn link_message(&mut self, send: &End, receive: &End, hint: &mut usize) -> Nanos {
        let window = self.window;
        let number = self.completing(receive, hint).map(|(number, _)| number as usize);
        if let Some(number) = number {
            self.await_send(send, receive, number, receive.completed);
        }
        if let Some(probe) = self.probe_of(receive, *hint) {
            let left = self.timeline(receive.row).calls[probe].left;
            // Otherwise the probe had found an earlier message.
            if send.posted <= left || left == window.end {
                self.await_send(send, receive, probe, receive.completed);
            }
        }

        if let Some(completion) = completion(send) {
            let (asked, receiver, is_synchronous) =
                (receive.post_call_entered(), receive.row, send.is(End::SYNCHRONOUS));
            let mut tell =
                |awaited| self.leftovers.for_senders.push(SendNews { sender: send.row, completion, awaited });
            if receive.is(End::POST_UNSEEN) {
                tell(Awaited::Unknown);
            } else if (asked > completion.start || is_synchronous) && asked <= completion.end {
                let moment = is_replayed(window, receive).then_some(receive.moment);
                tell(Awaited::Post { receiver, asked, moment, is_synchronous });
            }
            let returned = receive.call_entered;
            if let Some(number) = number
                && returned > asked.max(completion.start) + SHORTEST_WAIT_FOR_PROGRESS
                && returned <= completion.end
            {
                let (moment, time) = self.timeline(receiver).moment_at(window, returned, number);
                let awaited = Awaited::Progress { receiver, time, moment };
                self.leftovers.for_senders.push(SendNews { sender: send.row, completion, awaited });
            }
        }
        number.map_or(Nanos(0), |_| receive.completed - receive.call_entered.max(send.posted))
    }

    #[inline(always)]
    fn await_send(&mut self, send: &End, receive: &End, number: usize, received: Nanos) {
        let is_dependency = send.posted <= received && is_replayed(self.window, send);
        let call = &mut self.timeline(receive.row).calls[number];
        if send.row != receive.row {
            call.wait_for(send.row, send.post_call_entered(), Some(WaitKind::LateSender));
            if is_dependency {
                call.depend_on(send.post_call_entered());
                let dependency = Dependency::After { row: send.row, moment: send.moment, reason: Reason::Sender };
                self.leftovers.dependencies.push((receive.row, (number as u32, dependency)));
            }
        }
    }
}
