//! Runs the scripts as if no send were buffered and every collective waited for all its members.

use std::collections::VecDeque;

use rankline_trace_format::{CommId, Rank};
use rustc_hash::{FxHashMap, FxHashSet};

use super::collectives::Sequence;
use super::faults::{CallAt, Fault, Faults};
use super::messages::Mailbox;
use super::script::{Action, Operation, Scope, Script, Slot};
use super::signatures::Signatures;
use crate::error::Result;
use crate::progress::Progress;
use crate::trace::Trace;

/// An action: its process, and its position in that one's script.
pub(super) type At = (usize, usize);

#[derive(Default)]
pub(super) struct Runner {
    /// The position of its next action.
    pub next: usize,
    /// Those of the operations that have begun and not ended, each with its number if it is a collective.
    pub open: FxHashMap<Slot, (usize, u64)>,
    pub mailbox: Mailbox,
    /// How many collectives it has begun.
    pub collectives: FxHashMap<Scope, u64>,
    is_queued: bool,
}

pub(super) struct Replay<'a, 't> {
    pub trace: &'t Trace,
    pub scripts: &'a [Script],
    pub signatures: &'a mut Signatures<'t>,
    faults: &'a mut Faults<'t>,
    pub runners: Vec<Runner>,
    queue: VecDeque<usize>,
    pub sequences: FxHashMap<Scope, Sequence>,
    unfollowed: FxHashSet<CommId>,
    /// A process has been let past a point at which the program might have done something else.
    pub is_astray: bool,
}

impl<'a, 't> Replay<'a, 't> {
    pub fn new(
        trace: &'t Trace,
        scripts: &'a [Script],
        signatures: &'a mut Signatures<'t>,
        faults: &'a mut Faults<'t>,
    ) -> Self {
        let runners = scripts.iter().map(|_| Runner { is_queued: true, ..Runner::default() }).collect();
        let unfollowed = scripts.iter().flat_map(|script| &script.unfollowed).copied().collect();
        let (queue, sequences) = ((0..scripts.len()).collect(), FxHashMap::default());
        Self { trace, scripts, signatures, faults, runners, queue, sequences, unfollowed, is_astray: false }
    }

    pub fn action(&self, (process, position): At) -> &'a Action {
        &self.scripts[process][position]
    }

    pub fn rank(&self, process: usize) -> Rank {
        self.trace.processes()[process].rank
    }

    pub fn has_ended(&self, process: usize) -> bool {
        self.runners[process].next == self.scripts[process].len()
    }

    /// The process of `rank`, if it has anything left to do.
    pub fn live(&self, rank: Rank) -> Option<usize> {
        self.trace.catalog().position_of(rank).filter(|&process| !self.has_ended(process))
    }

    /// Whether the process is known to have done all that it was going to do.
    pub fn has_finished(&self, process: usize) -> bool {
        let script = &self.scripts[process];
        script.is_whole && script.finalize.is_some()
    }

    pub fn report(&mut self, fault: Fault, actions: &[At], more: Option<CallAt>) {
        let untimed = |&at| CallAt { row: self.action(at).row, place: self.action(at).place, time: None };
        let (calls, scripts) = (actions.iter().map(untimed).chain(more).collect(), self.scripts);
        self.faults.add_untimed(fault, calls, 1, |calls| {
            calls
                .iter_mut()
                .zip(actions)
                .for_each(|(call, &(process, position))| call.time = Some(scripts[process].time(position)));
        });
    }

    pub fn wake(&mut self, process: usize) {
        if !std::mem::replace(&mut self.runners[process].is_queued, true) {
            self.queue.push_back(process);
        }
    }

    /// Ends an operation, unless its slot has gone on to another.
    pub fn complete(&mut self, (process, position): At, slot: Slot) {
        let open = &mut self.runners[process].open;
        if open.get(&slot).is_some_and(|&(own, _)| own == position) {
            open.remove(&slot);
            self.wake(process);
        }
    }

    /// Lets a process past the wait that it is in.
    pub fn release(&mut self, process: usize) {
        let runner = &mut self.runners[process];
        if let Operation::Await { slot, .. } = self.scripts[process][runner.next].operation {
            runner.open.remove(&slot);
        }
        runner.next += 1;
        self.wake(process);
    }

    fn is_followed(&self, scope: Scope) -> bool {
        !matches!(scope, Scope::Comm(comm) if self.unfollowed.contains(&comm))
    }

    /// Says whether the process gets past the action.
    fn step(&mut self, at @ (process, _): At) -> bool {
        match self.action(at).operation {
            Operation::Send { scope, to, slot, .. } if self.is_followed(scope) => self.send(at, scope, to, slot),
            Operation::Receive { scope, from, slot, .. } if self.is_followed(scope) => {
                self.receive(at, scope, from, slot)
            }
            Operation::Collective(ref part) if self.is_followed(part.scope) => self.join(at, part),
            Operation::Await { slot, .. } => {
                let Some(&(position, _)) = self.runners[process].open.get(&slot) else { return true };
                // Whoever has nothing left to do cannot be part of a cycle.
                let partner = match self.action((process, position)).operation {
                    Operation::Send { to: (peer, _), .. } | Operation::Receive { from: Some((peer, _)), .. } => {
                        self.live(peer)
                    }
                    Operation::Collective(_) => return false,
                    _ => None,
                };
                return partner.is_none() && self.runners[process].open.remove(&slot).is_some();
            }
            Operation::Probe { scope, pattern, .. } if self.is_followed(scope) => {
                let is_in_vain = pattern.peer.is_some_and(|peer| self.live(peer).is_none());
                return is_in_vain || self.runners[process].mailbox.has_send(scope, pattern);
            }
            _ => {}
        }
        true
    }

    pub fn run(mut self, progress: &Progress) -> Result<()> {
        loop {
            while let Some(process) = self.queue.pop_front() {
                self.runners[process].is_queued = false;
                while !self.has_ended(process) && self.step((process, self.runners[process].next)) {
                    self.runners[process].next += 1;
                }
                progress.check()?;
            }
            if !self.end_standstill() {
                self.judge_unfinished_collectives();
                self.judge_unpaired_epochs();
                return Ok(());
            }
        }
    }
}
