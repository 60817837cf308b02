//! Gathers the members of each collective in the replay, and compares what they say.

use std::collections::VecDeque;

use rankline_trace_format::{CollectiveOp, CommId, Elements, Operator};

use super::faults::{Fault, Route};
use super::replay::{At, Replay};
use super::script::{Blocks, Function, Operation, Part, Scope};
use crate::catalog::Communicator;

/// The collectives of one scope.
#[derive(Default)]
pub(super) struct Sequence {
    comm: CommId,
    /// The processes of its members that are in the trace. Empty if they are not known, or have disagreed on the order.
    members: Vec<usize>,
    /// Those that some have begun, from number `first` on.
    open: VecDeque<Vec<At>>,
    first: u64,
}

/// What `part` sends to `peer`, or receives from it.
fn elements_for(part: &Part, is_sent: bool, peer: u32) -> Option<Elements> {
    let after = part.blocks.partition_point(|blocks| (blocks.is_sent, blocks.first_peer) <= (is_sent, peer));
    let holds = |blocks: &&Blocks| blocks.is_sent == is_sent && peer - blocks.first_peer < blocks.peers;
    part.blocks[..after].last().filter(holds).map(|blocks| blocks.elements)
}

/// No library makes a rank wait for others than its neighbours.
fn is_neighbourly(function: Function) -> bool {
    use CollectiveOp::*;
    matches!(
        function,
        Function::Of {
            op: NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw,
            ..
        }
    )
}

impl<'a> Replay<'a, '_> {
    fn part(&self, at: At) -> &'a Part {
        match &self.action(at).operation {
            Operation::Collective(part) => part,
            _ => unreachable!("only collectives join"),
        }
    }

    fn new_sequence(&self, scope: Scope) -> Option<Sequence> {
        let tables = self.trace.tables();
        let comm = match scope {
            Scope::Comm(comm) => comm,
            Scope::Window(window) => tables.windows.get(&window)?.comm,
        };
        let Communicator { members, remote_members, .. } = tables.communicators.get(&comm)?;
        let ranks = members.iter().chain(remote_members.iter());
        let members = ranks.filter_map(|rank| self.trace.catalog().position_of(rank)).collect();
        Some(Sequence { comm, members, ..Sequence::default() })
    }

    pub fn join(&mut self, at @ (process, position): At, part: &Part) {
        if part.scope == Scope::Comm(CommId::SELF) {
            return self.compare_types(CommId::SELF, &[at]).unwrap_or(());
        }
        if !self.sequences.contains_key(&part.scope) {
            self.sequences.insert(part.scope, self.new_sequence(part.scope).unwrap_or_default());
        }
        let runner = &mut self.runners[process];
        let number = *runner.collectives.entry(part.scope).and_modify(|count| *count += 1).or_insert(1) - 1;
        let Some(sequence) = self.sequences.get_mut(&part.scope).filter(|it| !it.members.is_empty()) else { return };
        let Some(place) = number.checked_sub(sequence.first).map(|place| place as usize) else { return };
        runner.open.extend((!is_neighbourly(part.function)).then_some((part.slot, (position, number))));
        sequence.open.resize(sequence.open.len().max(place + 1), Vec::new());
        sequence.open[place].push(at);
        let (comm, first) = (sequence.comm, sequence.open[place][0]);
        let is_complete = place == 0 && sequence.open[0].len() == sequence.members.len();
        if self.part(first).function != part.function {
            let fault = Fault::Calls { comm, is_on_window: matches!(part.scope, Scope::Window(_)), number };
            self.report(fault, &[first.min(at), first.max(at)], None);
            // From here on nobody can say what was meant to go with what.
            let lost = self.sequences.insert(part.scope, Sequence::default()).unwrap_or_default();
            lost.open.into_iter().flatten().for_each(|at| self.complete(at, self.part(at).slot));
        } else if is_complete {
            self.complete_first(part.scope);
        }
    }

    fn complete_first(&mut self, scope: Scope) -> Option<()> {
        let sequence = self.sequences.get_mut(&scope)?;
        let (comm, mut parts) = (sequence.comm, sequence.open.pop_front()?);
        sequence.first += 1;
        self.is_astray &= parts.len() < self.runners.len();
        parts.iter().for_each(|&at| self.complete(at, self.part(at).slot));
        parts.sort_unstable();
        self.judge(comm, &parts);
        Some(())
    }

    /// The members that have not begun that collective.
    pub fn absent(&self, scope: Scope, number: u64) -> impl Iterator<Item = usize> {
        let members = self.sequences.get(&scope).into_iter().flat_map(|sequence| &sequence.members).copied();
        members.filter(move |&member| self.runners[member].collectives.get(&scope).is_none_or(|&begun| begun <= number))
    }

    /// The first two that say different things, of those that say anything.
    fn dissent<T: PartialEq + Copy>(
        &self,
        parts: &[At],
        said: impl Fn(&Part) -> Option<T>,
    ) -> Option<([At; 2], [T; 2])> {
        let mut all = parts.iter().filter_map(|&at| Some((at, said(self.part(at))?)));
        let (first, value) = all.next()?;
        all.find(|&(_, other)| other != value).map(|(at, other)| ([first, at], [value, other]))
    }

    fn judge(&mut self, comm: CommId, parts: &[At]) {
        if let Some((calls, operators)) =
            self.dissent(parts, |part| Some(part.operator).filter(|&it| it != Operator::None))
        {
            self.report(Fault::Operators(operators), &calls, None);
        }
        match self.dissent(parts, |part| part.root) {
            Some((calls, roots)) => self.report(Fault::Roots(roots), &calls, None),
            None => self.compare_types(comm, parts).unwrap_or(()),
        }
    }

    /// `parts` are sorted.
    fn compare_types(&mut self, comm: CommId, parts: &[At]) -> Option<()> {
        let mut all = parts.iter().flat_map(|&at| &self.part(at).blocks).map(|blocks| blocks.elements);
        let first = all.next()?;
        all.find(|&other| other != first)?;
        let Communicator { members, remote_members, .. } = self.trace.tables().communicators.get(&comm)?;
        for &sender in parts {
            let rank = self.rank(sender.0);
            let (own, peers) = match members.position(rank) {
                _ if comm == CommId::SELF => (0, None),
                Some(own) => (own, Some(if remote_members.is_empty() { members } else { remote_members })),
                None => (remote_members.position(rank)?, Some(members)),
            };
            for blocks in self.part(sender).blocks.iter().filter(|blocks| blocks.is_sent) {
                let end = blocks.first_peer.saturating_add(blocks.peers).min(peers.map_or(1, |peers| peers.len()));
                for peer in blocks.first_peer..end {
                    let process =
                        peers.map_or(Some(sender.0), |peers| self.trace.catalog().position_of(peers.get(peer)?));
                    let receiver = process
                        .and_then(|process| parts.binary_search_by_key(&process, |at| at.0).ok())
                        .map(|at| parts[at]);
                    if let Some(receiver) = receiver
                        && let Some(received) = elements_for(self.part(receiver), false, own)
                        && let Some(disagreement) = self.signatures.compare(blocks.elements, received, false)
                    {
                        let fault =
                            Fault::Types { route: Route::Collective, sent: blocks.elements, received, disagreement };
                        self.report(fault, &[sender, receiver], None);
                        return Some(());
                    }
                }
            }
        }
        None
    }

    pub fn judge_unfinished_collectives(&mut self) {
        let mut scopes: Vec<Scope> = self.sequences.keys().copied().collect();
        scopes.sort_unstable();
        for scope in scopes {
            let Sequence { comm, ref open, first, .. } = self.sequences[&scope];
            for (mut parts, number) in open.clone().into_iter().zip(first..) {
                parts.sort_unstable();
                self.judge(comm, &parts);
                // The later ones follow from the first that it misses.
                let begun = |member: usize| self.runners[member].collectives.get(&scope).copied().unwrap_or(0);
                let absent =
                    self.absent(scope, number).find(|&member| self.has_finished(member) && begun(member) == number);
                if let Some(member) = absent {
                    self.report(Fault::Absent { rank: self.rank(member) }, &parts[..1], self.scripts[member].finalize);
                }
            }
        }
    }
}
