//! Turns a process's events into its script.

use std::collections::VecDeque;

use rankline_trace_format::*;
use rustc_hash::FxHashMap;

use crate::catalog::{RowId, Tables};
use crate::diagnosis::check::faults::CallAt;
use crate::diagnosis::check::script::*;
use crate::events::Step;

/// What a thread's call has said so far.
#[derive(Clone, Default)]
struct Pending {
    sent: VecDeque<Elements>,
    received: VecDeque<Elements>,
    collectives: VecDeque<(Operator, Vec<Blocks>)>,
    probe: Option<(CommId, Pattern)>,
    /// What must have ended by the time that the call returns.
    awaited: Option<Slot>,
}

pub(super) struct Scripting<'a> {
    tables: &'a Tables,
    script: Script,
    numbers: Numbers,
    is_cut: bool,
    threads: Vec<Pending>,
    /// The positions of the operations that have not ended.
    open: FxHashMap<Slot, usize>,
    /// A receive that follows a probe for any source is a wildcard too.
    probed: FxHashMap<CommId, Pattern>,
    /// The receives whose message will never be known.
    unresolved: Vec<usize>,
    /// The partners of the open epochs of each window, by the call that opened the epoch.
    groups: FxHashMap<(WindowId, RmaSyncOp), GroupId>,
    has_cancelled: bool,
}

impl<'a> Scripting<'a> {
    pub fn new(tables: &'a Tables, threads: usize) -> Self {
        let (script, numbers, open, probed, unresolved, groups) = Default::default();
        let threads = vec![Pending::default(); threads];
        Self { tables, script, numbers, is_cut: false, threads, open, probed, unresolved, groups, has_cancelled: false }
    }

    /// At a gap, after which nothing can be counted.
    pub fn cut(&mut self) {
        self.is_cut = true;
    }

    fn name(&self, call: CallAt) -> &'a str {
        &self.tables.region(call.place.region).name
    }

    fn push(&mut self, CallAt { row, place, time }: CallAt, operation: Operation) -> usize {
        self.script.push(&mut self.numbers, Action { row, place, operation }, time.unwrap_or_default())
    }

    fn begin(&mut self, call: CallAt, slot: Slot, operation: Operation) {
        let position = self.push(call, operation);
        self.unresolved.extend(self.open.insert(slot, position));
    }

    fn wait(&mut self, call: CallAt, slot: Slot) {
        let region = self.tables.region(call.place.region);
        let has_choice = region.role == Role::Poll || matches!(region.name.as_str(), "MPI_Waitany" | "MPI_Waitsome");
        self.push(call, Operation::Await { slot, is_certain: !has_choice });
    }

    fn end(&mut self, call: CallAt, slot: Slot) {
        if self.open.remove(&slot).is_some() {
            self.wait(call, slot);
        }
    }

    fn amend(&mut self, slot: Slot, change: impl FnOnce(&mut Operation)) {
        self.open.get(&slot).inspect(|&&position| self.script.amend(&mut self.numbers, position, change));
    }

    pub fn take(&mut self, thread: usize, call: CallAt, step: Step) {
        if matches!(step.event, Event::Enter { .. }) && self.name(call) == "MPI_Finalize" {
            self.script.finalize = Some(call);
        }
        if self.is_cut || step.inferred {
            return;
        }
        let (name, pending) = (self.name(call), &mut self.threads[thread]);
        let slot = |request: Option<RequestId>| request.map_or(Slot::Blocking(call.row), Slot::Request);
        match step.event {
            Event::Enter { .. } => {
                *pending = Pending::default();
                self.has_cancelled |= name == "MPI_Cancel";
            }
            Event::Leave { .. } => self.leave(thread, call),
            Event::TypedMessage { signature, count, request: Some(request), .. } => {
                let Some(&probe) = self.open.get(&Slot::Request(request)) else { return };
                let position = self.push(call, Operation::Nothing);
                self.amend(Slot::Request(request), |operation| {
                    if let Operation::Receive { elements, typed_after, .. } = operation {
                        (*elements, *typed_after) = (Some(Elements { signature, count }), position - probe);
                    }
                });
            }
            Event::TypedMessage { is_sent, signature, count, request: None } => {
                if is_sent { &mut pending.sent } else { &mut pending.received }
                    .push_back(Elements { signature, count });
            }
            Event::TypedCollective { operator } => pending.collectives.push_back((operator, Vec::new())),
            Event::TypedBlocks { is_sent, first_peer, peers, signature, count } => {
                let blocks = Blocks { is_sent, first_peer, peers, elements: Elements { signature, count } };
                pending.collectives.back_mut().into_iter().for_each(|(_, all)| all.push(blocks));
            }
            Event::Unfollowed { comm } if !self.script.unfollowed.contains(&comm) => self.script.unfollowed.push(comm),
            Event::Probe { comm, peer, tag } => pending.probe = Some((comm, Pattern { peer, tag })),
            Event::Send { comm, peer, tag, bytes, request, mode } => {
                let (slot, elements) =
                    (request.map_or(Slot::BlockingSend(call.row), Slot::Request), pending.sent.pop_front());
                pending.awaited = request.is_none().then_some(slot);
                // An empty message cannot outgrow a library's buffer, and programs pass tokens so.
                let is_buffered = mode == SendMode::Buffered || mode == SendMode::Standard && bytes == 0;
                let awaited = Some(slot).filter(|_| !is_buffered);
                self.begin(
                    call,
                    slot,
                    Operation::Send { scope: Scope::Comm(comm), to: (peer, tag), elements, slot: awaited },
                );
            }
            Event::ReceivePost { comm, peer, tag, request } => {
                self.post_receive(thread, call, comm, Pattern { peer, tag }, slot(request))
            }
            Event::Receive { peer, tag, request, .. } => {
                self.amend(slot(request), |operation| {
                    if let Operation::Receive { from, .. } = operation {
                        *from = Some((peer, tag));
                    }
                });
                self.end(call, slot(request));
            }
            Event::RequestComplete { request } if name == "MPI_Request_free" => self.free(Slot::Request(request)),
            Event::RequestComplete { request } => {
                // A receive that ends so has not told its message.
                self.unresolved.extend(self.open.get(&Slot::Request(request)).filter(|&&at| self.is_receive(at)));
                self.end(call, Slot::Request(request));
            }
            Event::RequestCancelled { request } => {
                self.amend(Slot::Request(request), |operation| *operation = Operation::Nothing);
                self.open.remove(&Slot::Request(request));
            }
            // Libraries free a communicator without waiting, and programs rely on that.
            Event::CollectiveBegin { op: CollectiveOp::FreeCommunicator, .. } => {}
            Event::CollectiveBegin { op, comm, root, request } => {
                let (operator, mut blocks) = pending.collectives.pop_front().unwrap_or_default();
                blocks.sort_by_key(|blocks| (blocks.is_sent, blocks.first_peer));
                let (function, slot) = (Function::Of { op, is_blocking: request.is_none() }, slot(request));
                self.begin(
                    call,
                    slot,
                    Operation::Collective(Part { scope: Scope::Comm(comm), function, root, operator, blocks, slot }),
                );
            }
            Event::CollectiveEnd { request, .. } => self.end(call, slot(request)),
            Event::RmaEntry { op, comm, window, .. } => self.enter_window_call(call, op, comm, window),
            Event::RmaSync { op, window, group, .. } => self.end_window_call(call, op, window, group),
            _ => {}
        }
    }

    fn is_receive(&self, position: usize) -> bool {
        matches!(self.script[position].operation, Operation::Receive { .. })
    }

    fn post_receive(&mut self, thread: usize, call: CallAt, comm: CommId, asked: Pattern, slot: Slot) {
        let pending = &mut self.threads[thread];
        // A matched probe takes its message as a receive does.
        let probe = pending.probe.take().map(|(_, pattern)| pattern).inspect(|_| pending.awaited = Some(slot));
        let (from, elements) = (asked.peer.zip(asked.tag), pending.received.pop_front());
        let pattern = match probe {
            Some(pattern) => pattern,
            None => {
                self.probed.remove(&comm).map_or(asked, |probed| Pattern { peer: None, tag: probed.tag.and(asked.tag) })
            }
        };
        self.begin(
            call,
            slot,
            Operation::Receive { scope: Scope::Comm(comm), pattern, from, elements, typed_after: 0, slot },
        );
    }

    fn leave(&mut self, thread: usize, call: CallAt) {
        let pending = &mut self.threads[thread];
        let (awaited, probe) = (pending.awaited.take(), pending.probe.take());
        match awaited {
            Some(slot @ Slot::Request(_)) => self.wait(call, slot),
            Some(slot) => self.end(call, slot),
            None => {}
        }
        if let Some((comm, pattern)) = probe {
            let is_certain = self.tables.region(call.place.region).role != Role::Poll;
            self.push(call, Operation::Probe { scope: Scope::Comm(comm), pattern, is_certain });
            self.probed.extend(pattern.peer.is_none().then_some((comm, pattern)));
        }
    }

    /// Nothing tells whether a freed request was cancelled in time.
    fn free(&mut self, slot: Slot) {
        let Some(position) = self.open.remove(&slot) else { return };
        self.unresolved.push(position);
        if let Operation::Send { scope: Scope::Comm(comm), .. } | Operation::Receive { scope: Scope::Comm(comm), .. } =
            self.script[position].operation
            && self.has_cancelled
            && !self.script.unfollowed.contains(&comm)
        {
            self.script.unfollowed.push(comm);
        }
    }

    fn enter_window_call(&mut self, call: CallAt, op: RmaSyncOp, comm: CommId, window: Option<WindowId>) {
        let (scope, function) = match (op, window) {
            (RmaSyncOp::Create | RmaSyncOp::Allocate, _) => (Scope::Comm(comm), Function::MakeWindow),
            (RmaSyncOp::Fence, Some(window)) => (Scope::Window(window), Function::Fence),
            (RmaSyncOp::Free, Some(window)) => (Scope::Window(window), Function::FreeWindow),
            _ => return,
        };
        let (slot, operator) = (Slot::Blocking(call.row), Operator::None);
        self.begin(
            call,
            slot,
            Operation::Collective(Part { scope, function, root: None, operator, blocks: Vec::new(), slot }),
        );
    }

    fn end_window_call(&mut self, call: CallAt, op: RmaSyncOp, window: WindowId, group: Option<GroupId>) {
        use RmaSyncOp::*;
        let (scope, slot) = (Scope::Window(window), Slot::Blocking(call.row));
        let (group, tag) = match op {
            Create | Allocate | Fence | Free => return self.end(call, slot),
            Post | Start => (group.inspect(|&group| _ = self.groups.insert((window, op), group)), POST),
            Complete => (self.groups.remove(&(window, Start)), COMPLETE),
            Wait => (self.groups.remove(&(window, Post)), COMPLETE),
            _ => return,
        };
        for peer in group.into_iter().flat_map(|group| self.tables.groups[group.0 as usize].iter()) {
            if matches!(op, Post | Complete) {
                self.push(call, Operation::Send { scope, to: (peer, tag), elements: None, slot: None });
            } else {
                let pattern = Pattern { peer: Some(peer), tag: Some(tag) };
                let from = Some((peer, tag));
                self.push(call, Operation::Receive { scope, pattern, from, elements: None, typed_after: 0, slot });
                self.wait(call, slot);
            }
        }
    }

    /// A wildcard that never said what it took may have taken what seems to go to a later receive.
    fn doubt_after_unresolved(&mut self) {
        let mut earliest = FxHashMap::<(Scope, Pattern), usize>::default();
        for &position in self.unresolved.iter().chain(self.open.values()) {
            if let Operation::Receive { scope, pattern, from: None, .. } = self.script[position].operation {
                earliest.entry((scope, pattern)).and_modify(|known| *known = position.min(*known)).or_insert(position);
            }
        }
        for position in earliest.values().min().map_or(0..0, |&first| first..self.script.len()) {
            if let Operation::Receive { scope: scope @ Scope::Comm(comm), from: Some((peer, tag)), .. } =
                self.script[position].operation
                && !self.script.unfollowed.contains(&comm)
            {
                let patterns =
                    [(None, None), (Some(peer), None), (None, Some(tag))].map(|(peer, tag)| Pattern { peer, tag });
                let is_earlier = |pattern| earliest.get(&(scope, pattern)).is_some_and(|&wildcard| wildcard < position);
                self.script.unfollowed.extend(patterns.into_iter().any(is_earlier).then_some(comm));
            }
        }
    }

    /// Where two threads use one channel, nobody knows which message went where.
    fn doubt_shared_channels(&mut self) {
        let channel_of = |operation: &Operation| match *operation {
            Operation::Send { scope, to, .. } => Some((true, scope, to)),
            Operation::Receive { scope, from, .. } => Some((false, scope, from?)),
            _ => None,
        };
        let mut users = FxHashMap::<_, Option<RowId>>::default();
        for (channel, row) in
            self.script.distinct.iter().filter_map(|action| Some((channel_of(&action.operation)?, action.row)))
        {
            users.entry(channel).and_modify(|user| *user = user.filter(|&user| user == row)).or_insert(Some(row));
        }
        for Action { operation, .. } in &mut self.script.distinct {
            if channel_of(operation).is_some_and(|channel| users[&channel].is_none())
                && let Operation::Send { elements, .. } | Operation::Receive { elements, .. } = operation
            {
                *elements = None;
            }
        }
    }

    pub fn finish(mut self) -> Script {
        self.doubt_after_unresolved();
        // What is open may have been cancelled where nobody saw it.
        if self.is_cut || self.has_cancelled {
            for slot in Vec::from_iter(self.open.keys().copied()) {
                self.amend(slot, |operation| {
                    if let Operation::Send { elements, .. } | Operation::Receive { elements, .. } = operation {
                        *elements = None;
                    }
                });
            }
        }
        let actions = &self.script.distinct;
        let is_threaded = actions.iter().any(|action| action.row != actions[0].row);
        if is_threaded {
            self.doubt_shared_channels();
        }
        (self.script.is_whole, self.script.is_threaded) = (!self.is_cut, is_threaded);
        self.script
    }
}
