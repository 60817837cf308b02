//! Tells a killed run that could never have gone on from one that merely ran out of time.
//!
//! A rank is *stuck* when it has long been in a blocking call. It is *free* when it is not stuck, or when what it
//! waits for could come from free ranks. Whoever is left is deadlocked. Every doubt is decided for freedom.

use std::ops::ControlFlow;

use rankline_trace_format::{
    CommId, EndingKind, Nanos, Paradigm, Rank, RankList, RegionId, Role, TimeRange, property_names,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::window_waits::{self, WindowWaits};
use super::{Awaited, BlockedCall, Details, Evidence, Finding};
use crate::catalog::{Process, Region, RowId};
use crate::diagnosis::account::Use;
use crate::error::Result;
use crate::matching::{Operation, Pending, Stop};
use crate::query;

/// Ranks are last seen at different moments. They must all have been stuck for this long together.
const SHORTEST_STANDSTILL: Nanos = Nanos(200_000_000);
/// A rank that has kept others waiting for most of the run, and this long, is worth a look even if it may still come.
const SHORTEST_HANG: Nanos = Nanos(1_000_000_000);
const MOST_LINKS_NAMED: usize = 6;

/// The processes, then the open collectives, then "any rank".
type Node = usize;

#[derive(Clone, Default)]
struct Waiter<'a> {
    stop: Option<&'a Stop>,
    awaited: Vec<Node>,
    /// How many more of those must be free for it to be: all for a collective, one for a rank.
    needed: usize,
}

struct Waiters<'a> {
    evidence: &'a Evidence<'a>,
    nodes: Vec<Waiter<'a>>,
    /// The processes that are in `MPI_Finalize` or beyond, and so will never communicate again.
    finished: Vec<bool>,
}

pub(super) fn find<'a>(evidence: &'a Evidence<'a>, stops: &'a [Stop]) -> Result<Option<Finding>> {
    let trace = evidence.trace;
    if trace.processes().iter().all(Process::finished) {
        return Ok(None);
    }
    let waiters = Waiters::new(evidence, stops)?;
    let is_free = waiters.free();
    let stuck = |is_wanted: &dyn Fn(Node) -> bool| -> Vec<Node> {
        (0..trace.processes().len()).filter(|&node| waiters.nodes[node].stop.is_some() && is_wanted(node)).collect()
    };
    let (deadlocked, waiting) = (stuck(&|node| !is_free[node]), stuck(&|node| !waiters.nodes[node].awaited.is_empty()));
    let hang = || waiters.hang(&waiting).or_else(|| unexplained_hang(evidence, stops));
    Ok(waiters.deadlock(&deadlocked, &is_free).or_else(|| trace.failure().is_none().then(hang)?))
}

fn was_cut_off(process: &Process) -> bool {
    matches!(process.ending, None | Some((EndingKind::Signalled | EndingKind::Killed | EndingKind::Abandoned, _)))
}

/// Ranks that spent most of a killed run in their last call or loop of polls, where nobody can be shown to be at fault.
fn unexplained_hang(evidence: &Evidence, stops: &[Stop]) -> Option<Finding> {
    let (trace, window) = (evidence.trace, evidence.diagnosis.window);
    // Excluded calls may lie between the polls.
    if trace.tables().properties.contains_key(property_names::EXCLUDED_MPI_CALLS) {
        return None;
    }
    let is_mpi = |&(call, _): &(RegionId, Nanos)| trace.tables().region(call).paradigm == Paradigm::Mpi;
    let blocked = stops.iter().filter_map(|stop| Some((stop.row, stop.call.filter(is_mpi)?)));
    let polling = evidence.diagnosis.threads.iter().zip(0..).filter_map(|(thread, row)| {
        let (call, polls) = thread.last_polls.filter(|(_, polls)| window.end - polls.end < SHORTEST_STANDSTILL)?;
        Some((RowId(row), (call, polls.start)))
    });
    let is_long = |&(row, (_, since)): &(RowId, (RegionId, Nanos))| {
        evidence.diagnosis.threads[row.index()].counts
            && was_cut_off(trace.process_of(row))
            && window.end - since >= SHORTEST_HANG.max(Nanos(window.duration().0 / 2))
    };
    let as_wait = |(row, (call, since))| (trace.row(row).rank, call, window.end - since);
    let waits: Vec<_> = blocked.chain(polling).filter(is_long).map(as_wait).collect();
    let &(_, call, cost) = waits.iter().min_by_key(|&&(.., time)| time)?;
    let waiting = waits.iter().filter(|wait| wait.1 == call).map(|&(rank, ..)| rank).collect();
    let range = TimeRange::new(window.end - cost, window.end);
    Some(Finding { cost, ..evidence.finding(Details::Hang { waiting, call }, RankList::default(), range) })
}

impl<'a> Waiters<'a> {
    fn new(evidence: &'a Evidence<'a>, stops: &'a [Stop]) -> Result<Self> {
        let trace = evidence.trace;
        let (processes, tables) = (trace.processes().len(), trace.tables());
        let mut finished: Vec<bool> = trace.processes().iter().map(Process::finished).collect();
        let finalize = tables.region_named("MPI_Finalize");
        for stop in stops.iter().filter(|stop| stop.call.is_some_and(|(region, _)| Some(region) == finalize)) {
            finished[trace.row(stop.row).process as usize] = true;
        }
        // The others may well wait for a rank that has failed.
        trace.failure().into_iter().for_each(|failure| finished[failure.process as usize] = false);
        let mut waiters = Self { evidence, nodes: Vec::new(), finished };
        let node_of = |rank: Rank| trace.catalog().position_of(rank);

        let mut stuck: Vec<&Stop> = stops.iter().filter(|stop| waiters.is_stuck(stop)).collect();
        // A listener is meant to wait.
        stuck.retain(|stop| evidence.diagnosis.threads[stop.row.index()].counts);
        // Another thread of the rank might still call MPI.
        let calls_mpi = |row: RowId| evidence.diagnosis.threads[row.index()].time.of(&Use::IN_MPI).0 > 0;
        stuck.retain(|stop| trace.process_of(stop.row).row_ids().all(|row| row == stop.row || !calls_mpi(row)));
        let WindowWaits { collectives: on_windows, partners } = window_waits::find(trace, &stuck)?;
        let open = [&evidence.collectives.open[..], &on_windows].concat();
        let anyone = processes + open.len();
        waiters.nodes.resize(anyone + 1, Waiter::default());
        let on_window: FxHashMap<RowId, Node> = (on_windows.iter().zip(anyone - on_windows.len()..))
            .flat_map(|(open, node)| open.waiting.iter().map(move |&row| (row, node)))
            .collect();
        let mut unreceived: FxHashMap<(Rank, CommId), Vec<(Rank, u32)>> = FxHashMap::default();
        query::unmatched(trace, &trace.rows_of(None), TimeRange::ALL, |end| {
            if end.is_send {
                unreceived.entry((end.peer, end.comm)).or_default().push((trace.row(end.row).rank, end.tag));
            }
            ControlFlow::Continue(())
        })?;
        let posted: FxHashMap<Rank, &Stop> =
            stops.iter().filter(|stop| !stop.pending.is_empty()).map(|stop| (trace.row(stop.row).rank, stop)).collect();
        let collective_of: FxHashMap<(RowId, CommId), Node> = (evidence.collectives.open.iter().zip(processes..))
            .flat_map(|(open, node)| open.waiting.iter().map(move |&row| ((row, open.comm), node)))
            .collect();

        for stop in stuck {
            let own = trace.row(stop.row).rank;
            let fits = |peer: Option<Rank>, tag: Option<u32>, (from, sent_tag): (Rank, u32)| {
                peer.is_none_or(|peer| peer == from) && tag.is_none_or(|tag| tag == sent_tag)
            };
            let has_come = |to: Rank, comm, peer, tag| {
                unreceived.get(&(to, comm)).is_some_and(|sends| sends.iter().any(|&send| fits(peer, tag, send)))
            };
            // `None` once the operation has what it needs; `Some(None)` when it waits for a rank that is not in the trace.
            let awaits = |pending: &Pending| match pending.operation {
                Operation::Receive { peer, tag } | Operation::Probe { peer, tag } => {
                    (!has_come(own, pending.comm, peer, tag)).then(|| peer.map_or(Some(anyone), node_of))
                }
                Operation::Send { peer, tag, .. } => {
                    let takes_it = |other: &Pending| other.would_take(pending.comm, own, tag);
                    let is_awaited = posted.get(&peer).is_some_and(|stop| stop.pending.iter().any(takes_it));
                    (has_come(peer, pending.comm, Some(own), Some(tag)) && !is_awaited).then(|| node_of(peer))
                }
                Operation::Collective { .. } => Some(collective_of.get(&(stop.row, pending.comm)).copied()),
            };
            let awaited: Option<Vec<Node>> = query::awaited(trace, stop).filter_map(awaits).collect();
            let is_listed_whole = stop.open_requests as usize <= stop.pending.len()
                || stop.pending.iter().any(|pending| pending.is_blocking);
            let mut awaited = awaited.filter(|_| is_listed_whole).unwrap_or_default();
            awaited.extend(on_window.get(&stop.row));
            awaited.extend(partners.get(&stop.row).into_iter().flatten());
            if stop.pending.is_empty() && waiters.awaits_earlier_message(stop) {
                awaited.push(anyone);
            }
            waiters.nodes[trace.row(stop.row).process as usize] =
                Waiter { stop: Some(stop), needed: awaited.len().min(1), awaited };
        }
        for (open, node) in open.iter().zip(processes..) {
            let members = tables
                .communicators
                .get(&open.comm)
                .into_iter()
                .flat_map(|known| known.members.iter().chain(known.remote_members.iter()));
            let awaited: Vec<Node> =
                members.filter(|rank| open.arrived.binary_search(rank).is_err()).filter_map(node_of).collect();
            // Members that disagree on the operation wait for something that nobody will do.
            waiters.nodes[node] = Waiter {
                stop: None,
                needed: awaited.len() + usize::from(open.is_disputed && open.waiting.len() > 1),
                awaited,
            };
        }
        let has_strangers = !trace.catalog().losses.missing_ranks.is_empty();
        waiters.nodes[anyone] =
            Waiter { stop: None, awaited: (0..processes).collect(), needed: usize::from(!has_strangers) };
        Ok(waiters)
    }

    /// Whether a wait with no known request must be for a message or collective that lies in a summary's totals.
    fn awaits_earlier_message(&self, stop: &Stop) -> bool {
        let trace = self.evidence.trace;
        let starts_other_requests =
            |region: &Region| region.name.starts_with("MPI_File_i") || region.name == "MPI_Grequest_start";
        trace.row(stop.row).summarised.is_some()
            && stop.call.is_some_and(|(region, _)| trace.tables().region(region).role == Role::Wait)
            && !trace.tables().regions.iter().any(starts_other_requests)
    }

    fn is_stuck(&self, stop: &Stop) -> bool {
        let (trace, process) = (self.evidence.trace, self.evidence.trace.process_of(stop.row));
        was_cut_off(process)
            && !self.is_finished(trace.row(stop.row).process as usize)
            && !trace.row(stop.row).tail_lost
            && stop.call.is_some_and(|(region, entered)| {
                let region = trace.tables().region(region);
                region.paradigm == Paradigm::Mpi
                    && region.role != Role::Poll
                    && self.last_seen(process) - entered >= SHORTEST_STANDSTILL
            })
    }

    /// What ranks do after the first failure is its doing.
    fn last_seen(&self, process: &Process) -> Nanos {
        let trace = self.evidence.trace;
        trace.last_seen(process).min(trace.failure().map_or(Nanos::MAX, |failure| failure.time))
    }

    fn is_finished(&self, node: Node) -> bool {
        self.finished.get(node) == Some(&true)
    }

    fn free(&self) -> Vec<bool> {
        let mut needed: Vec<usize> = self.nodes.iter().map(|waiter| waiter.needed).collect();
        let mut waiting_for: Vec<Vec<Node>> = vec![Vec::new(); self.nodes.len()];
        for (node, waiter) in self.nodes.iter().enumerate() {
            waiter.awaited.iter().for_each(|&awaited| waiting_for[awaited].push(node));
        }
        let mut is_free = vec![false; self.nodes.len()];
        let mut freed: Vec<Node> =
            (0..needed.len()).filter(|&node| needed[node] == 0 && !self.is_finished(node)).collect();
        while let Some(node) = freed.pop() {
            is_free[node] = true;
            for &waiter in &waiting_for[node] {
                freed.extend((needed[waiter] == 1).then_some(waiter));
                needed[waiter] = needed[waiter].saturating_sub(1);
            }
        }
        is_free
    }

    fn ranks(&self, nodes: impl IntoIterator<Item = Node>) -> RankList {
        nodes
            .into_iter()
            .filter_map(|node| self.evidence.trace.processes().get(node))
            .map(|process| process.rank)
            .collect()
    }

    /// The time in which all of `nodes` are known to have been stuck.
    fn standstill(&self, nodes: &[Node]) -> Option<TimeRange> {
        let stuck = |&node: &Node| {
            Some(TimeRange::new(self.nodes[node].stop?.call?.1, self.last_seen(&self.evidence.trace.processes()[node])))
        };
        nodes.iter().filter_map(stuck).reduce(TimeRange::intersection)
    }

    fn call_of(&self, node: Node) -> Option<RegionId> {
        Some(self.nodes[node].stop?.call?.0)
    }

    fn deadlock(&self, deadlocked: &[Node], is_free: &[bool]) -> Option<Finding> {
        let range = self.standstill(deadlocked).filter(|range| range.duration() >= SHORTEST_STANDSTILL)?;
        let (trace, processes) = (self.evidence.trace, self.evidence.trace.processes().len());
        // Follow the waits until they come round, or end at a rank that has finished or a collective in dispute.
        let (mut chain, mut seen) = (vec![deadlocked[0]], FxHashSet::default());
        while seen.insert(chain[chain.len() - 1]) {
            let awaited = self.nodes[chain[chain.len() - 1]].awaited.iter().copied().filter(|&next| !is_free[next]);
            let waiter = chain[chain.len().saturating_sub(2)];
            let Some(next) =
                awaited.min_by_key(|&next| next == waiter && chain[chain.len() - 1] == self.nodes.len() - 1)
            else {
                break;
            };
            chain.push(next);
        }
        let end = chain[chain.len() - 1];
        let first = chain.iter().position(|&node| node == end).filter(|&first| first + 1 < chain.len());
        let is_cycle = first.is_some();
        let chain = &chain[first.unwrap_or(0)..];
        let rank = |node: Node| trace.processes()[node].rank;
        let mut links = Vec::new();
        for (position, &node) in chain[..chain.len() - 1].iter().enumerate().filter(|&(_, &node)| node < processes) {
            let next = chain[position + 1..]
                .iter()
                .chain(chain.iter().filter(|_| is_cycle))
                .copied()
                .find(|&next| next < processes);
            // Through a collective, or else through any rank.
            let through =
                Some(chain[position + 1]).filter(|&next| next >= processes).map(|next| next + 1 < self.nodes.len());
            let awaits = match (through, next) {
                (None, Some(next)) => Awaited::Rank(rank(next)),
                (Some(false), _) if self.nodes[node].stop.is_some_and(|stop| stop.pending.is_empty()) => {
                    Awaited::EarlierRequest
                }
                (Some(false), _) => Awaited::AnyRank,
                (Some(_), Some(next)) => Awaited::Member(rank(next)),
                (_, None) => Awaited::Agreement,
            };
            links.extend(self.call_of(node).map(|call| BlockedCall { rank: rank(node), call, awaits }));
        }
        let more_links = links.len().saturating_sub(MOST_LINKS_NAMED);
        links.truncate(MOST_LINKS_NAMED);
        let finished = self.is_finished(end).then(|| rank(end));
        let details =
            Details::Deadlock { blocked: self.ranks(deadlocked.iter().copied()), links, more_links, finished };
        let at_fault = if self.is_finished(end) { self.ranks([end]) } else { self.ranks(chain.iter().copied()) };
        // The whole run is lost.
        Some(Finding { cost: trace.duration(), ..self.evidence.finding(details, at_fault, range) })
    }

    fn hang(&self, waiting: &[Node]) -> Option<Finding> {
        let trace = self.evidence.trace;
        let range = self
            .standstill(waiting)
            .filter(|range| range.duration() >= SHORTEST_HANG.max(Nanos(trace.duration().0 / 2)))?;
        let mut awaited: Vec<Node> = waiting.iter().flat_map(|&node| &self.nodes[node].awaited).copied().collect();
        awaited.sort_unstable();
        awaited.dedup();
        let through =
            |node: Node| if node < trace.processes().len() { vec![node] } else { self.nodes[node].awaited.clone() };
        let absent = self.ranks(
            awaited
                .into_iter()
                .flat_map(through)
                .filter(|&node| self.nodes[node].stop.is_none() && !self.is_finished(node)),
        );
        let details = Details::Hang { waiting: self.ranks(waiting.iter().copied()), call: self.call_of(waiting[0])? };
        (!absent.is_empty())
            .then(|| Finding { cost: range.duration(), ..self.evidence.finding(details, absent, range) })
    }
}
