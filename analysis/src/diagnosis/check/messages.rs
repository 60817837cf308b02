//! Pairs sends with receives in the replay, by their order on each channel, and compares their types.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use rankline_trace_format::Rank;
use rustc_hash::FxHashMap;

use super::faults::{Fault, Route};
use super::replay::{At, Replay};
use super::script::{Operation, POST, Pattern, Scope, Slot};

/// With the sender and the tag.
type Channel = (Scope, (Rank, u32));

/// What has been posted for one receiver and not been paired, oldest first.
#[derive(Default)]
pub(super) struct Mailbox {
    sends: FxHashMap<Channel, VecDeque<At>>,
    receives: FxHashMap<Channel, VecDeque<At>>,
    /// The wildcards that never got a message.
    unresolved: Vec<At>,
}

impl Mailbox {
    pub fn has_send(&self, scope: Scope, pattern: Pattern) -> bool {
        self.sends.keys().any(|&(own, from)| own == scope && pattern.fits(from))
    }

    pub fn receives(&self) -> impl Iterator<Item = At> {
        self.receives.values().flatten().chain(&self.unresolved).copied()
    }
}

fn take_oldest(posted: &mut FxHashMap<Channel, VecDeque<At>>, channel: Channel) -> Option<At> {
    let Entry::Occupied(mut entry) = posted.entry(channel) else { return None };
    if entry.get().len() > 1 { entry.get_mut().pop_front() } else { entry.remove().pop_front() }
}

impl Replay<'_, '_> {
    pub fn send(&mut self, at @ (process, position): At, scope: Scope, (peer, tag): (Rank, u32), slot: Option<Slot>) {
        let Some(receiver) = self.trace.catalog().position_of(peer) else { return };
        self.runners[process].open.extend(slot.map(|slot| (slot, (position, 0))));
        let channel = (scope, (self.rank(process), tag));
        let mailbox = &mut self.runners[receiver].mailbox;
        match take_oldest(&mut mailbox.receives, channel) {
            Some(receive) => self.pair(at, receive),
            None => {
                mailbox.sends.entry(channel).or_default().push_back(at);
                // It may be probing.
                self.wake(receiver);
            }
        }
    }

    pub fn receive(&mut self, at @ (process, position): At, scope: Scope, from: Option<(Rank, u32)>, slot: Slot) {
        let runner = &mut self.runners[process];
        let Some(from) = from else { return runner.mailbox.unresolved.push(at) };
        if self.trace.catalog().position_of(from.0).is_some() {
            runner.open.insert(slot, (position, 0));
            match take_oldest(&mut runner.mailbox.sends, (scope, from)) {
                Some(send) => self.pair(send, at),
                None => runner.mailbox.receives.entry((scope, from)).or_default().push_back(at),
            }
        }
    }

    fn pair(&mut self, send: At, receive: At) {
        let (
            &Operation::Send { elements: sent, slot: send_slot, .. },
            &Operation::Receive { elements: received, typed_after, slot, .. },
        ) = (&self.action(send).operation, &self.action(receive).operation)
        else {
            return;
        };
        send_slot.inspect(|&slot| self.complete(send, slot));
        self.complete(receive, slot);
        if let Some((sent, received)) = sent.zip(received)
            && let Some(disagreement) = self.signatures.compare(sent, received, true)
        {
            let calls = [send, (receive.0, receive.1 + typed_after)];
            self.report(Fault::Types { route: Route::Message, sent, received, disagreement }, &calls, None);
        }
    }

    /// The posts and starts that are left over, where the partner has finished.
    pub fn judge_unpaired_epochs(&mut self) {
        let mut unpaired = Vec::new();
        for (process, runner) in self.runners.iter().enumerate() {
            let is_epoch =
                |&(&(scope, (_, tag)), _): &(&Channel, &VecDeque<At>)| matches!(scope, Scope::Window(_)) && tag == POST;
            let posts = runner.mailbox.sends.iter().filter(is_epoch).map(|(_, posts)| (posts[0], Some(process)));
            let starts = runner.mailbox.receives.iter().filter(is_epoch);
            let starts = starts.map(|(&(_, (peer, _)), starts)| (starts[0], self.trace.catalog().position_of(peer)));
            unpaired.extend(
                posts
                    .chain(starts)
                    .filter_map(|(at, partner)| Some((at, partner.filter(|&it| self.has_finished(it))?))),
            );
        }
        unpaired.sort_unstable();
        for (at, partner) in unpaired {
            self.report(Fault::UnpairedEpoch { partner: self.rank(partner) }, &[at], None);
        }
    }
}
