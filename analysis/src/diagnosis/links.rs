//! Pairs messages and collectives, and notes for each call whom it waited for and what it depends on.

use std::iter::Peekable;
use std::sync::{Mutex, PoisonError};

use rankline_trace_format::{CollectiveOp, CommId, Rank, Role};
use rayon::prelude::*;

use super::graph::{Dependency, Graph, Moment};
use super::timeline::{Meeting, Timeline};
use super::values::WaitKind;
use crate::catalog::{Catalog, RowId};
use crate::error::{Error, Result};
use crate::matching::{End, Ends, Pairing};
use crate::progress::Progress;
use crate::time::{Nanos, TimeRange};

/// Claims gathered before they are applied, which bounds their memory.
const LOG_BYTES_PER_ROUND: usize = 8 << 20;
const LOG_BYTES_PER_BATCH: usize = 256 << 10;
const MOST_FLAWS_KEPT: usize = 16;

/// A collective on which the members disagree.
pub(super) struct Disagreement {
    pub comm: CommId,
    pub number: u64,
    pub parts: [End; 2],
}

/// A collective that some member had begun and not finished when its recording ended.
pub(super) struct OpenCollective {
    pub comm: CommId,
    /// The rows that are in it.
    pub waiting: Vec<RowId>,
    /// The ranks that have begun it, sorted.
    pub arrived: Vec<Rank>,
    pub is_disputed: bool,
}

#[derive(Default)]
pub(super) struct CollectiveFlaws {
    /// The first on each communicator.
    pub disagreements: Vec<Disagreement>,
    pub disagreement_count: u64,
    pub open: Vec<OpenCollective>,
}

/// A wait that holds unless the call has a longer one.
struct Claim {
    row: RowId,
    call: u32,
    cause: RowId,
    released: Nanos,
    kind: WaitKind,
    /// A send depends on its receiver only if that is what it waited for.
    dependency: Option<Dependency>,
}

struct Linker<'a> {
    catalog: &'a Catalog,
    window: TimeRange,
    timelines: &'a [Timeline],
    first_calls: &'a [u32],
}

impl Linker<'_> {
    /// The call that completed `end`, if it lies in the window.
    #[inline]
    fn completing(&self, end: &End, hint: &mut usize) -> Option<usize> {
        let clamp = |time: Nanos| time.max(self.window.start).min(self.window.end);
        let is_inside =
            !end.is(End::UNFINISHED) && end.completed > self.window.start && end.call_entered < self.window.end;
        self.timelines[end.row.index()]
            .call_around(clamp(end.call_entered), clamp(end.completed), hint)
            .filter(|_| is_inside)
    }

    /// When `end` was posted. Only main threads are replayed.
    #[inline]
    fn posting(&self, end: &End, hint: &mut usize) -> Option<Moment> {
        *hint = self.timelines[end.row.index()].ended_by(end.post_call_entered(), *hint);
        let is_replayed = self.catalog.process_of(end.row).rows.start == end.row.0 && end.posted > self.window.start;
        is_replayed.then_some(Moment { outside: end.outside, row: end.row, calls: *hint as u32 })
    }

    #[inline]
    fn dependency(&self, call: usize, on: Moment) -> Dependency {
        Dependency { outside: on.outside, call: call as u32, source: self.first_calls[on.row.index()] + on.calls }
    }

    #[inline]
    fn can_wait(&self, row: RowId, call: usize) -> bool {
        self.catalog.tables.region(self.timelines[row.index()].calls[call].region).role != Role::Poll
    }

    fn messages(
        &self,
        ends: &Ends,
        sender: usize,
        receiver: usize,
        claims: &mut Vec<Claim>,
        found: &mut Vec<(RowId, Dependency)>,
    ) {
        let mut hints = [0; 4];
        ends.pair(self.catalog, sender, receiver, &mut |pairing| {
            let Pairing::Matched { send, receive, doubtful: false } = pairing else { return };
            let mut claim = |waiter: &End, call: usize, late: &End, kind, dependency| {
                let (own, released) = (&self.timelines[waiter.row.index()].calls[call], late.post_call_entered());
                if released > own.released && waiter.row != late.row && self.can_wait(waiter.row, call) {
                    claims.push(Claim {
                        row: waiter.row,
                        call: call as u32,
                        cause: late.row,
                        released,
                        kind,
                        dependency,
                    });
                }
            };
            if let Some(call) = self.completing(receive, &mut hints[0]) {
                claim(receive, call, send, WaitKind::LateSender, None);
                let sent = self.posting(send, &mut hints[1]).filter(|_| send.posted <= receive.completed);
                found.extend(sent.map(|sent| (receive.row, self.dependency(call, sent))));
            }
            let asked = receive.post_call_entered();
            if (asked > send.call_entered || send.is(End::SYNCHRONOUS))
                && asked <= send.completed
                && let Some(call) = self.completing(send, &mut hints[2])
            {
                let dependency = self.posting(receive, &mut hints[3]).map(|asked| self.dependency(call, asked));
                found.extend(dependency.filter(|_| send.is(End::SYNCHRONOUS)).map(|dependency| (send.row, dependency)));
                claim(send, call, receive, WaitKind::LateReceiver, dependency);
            }
        });
    }
}

pub(super) fn link(
    catalog: &Catalog,
    mut timelines: Vec<Timeline>,
    ends: &Ends,
    window: TimeRange,
    progress: &Progress,
) -> Result<(Graph, CollectiveFlaws)> {
    if timelines.iter().map(|timeline| timeline.calls.len()).sum::<usize>() >= Dependency::GATHERING as usize {
        return Err(Error::TooManyCalls);
    }
    let counts = timelines.iter().map(|timeline| timeline.calls.len() as u32).chain([0]);
    let first_calls: Vec<u32> = counts.scan(0, |total, count| Some(std::mem::replace(total, *total + count))).collect();
    let dependencies: Vec<Mutex<Vec<Dependency>>> = timelines.iter().map(|_| Mutex::default()).collect();
    let lock = |row: RowId| dependencies[row.index()].lock().unwrap_or_else(PoisonError::into_inner);

    progress.begin("Matching messages", ends.processes.len() as u64);
    let mut late_receivers = Vec::new();
    let batches = ends.batches(LOG_BYTES_PER_BATCH);
    let batches_per_round = (LOG_BYTES_PER_ROUND * batches.len() / ends.len().max(1)).max(rayon::current_num_threads());
    for round in batches.chunks(batches_per_round) {
        let linker = Linker { catalog, window, timelines: &timelines, first_calls: &first_calls };
        let link_batch = |receivers: &std::ops::Range<usize>| {
            let (mut claims, mut found) = (Vec::new(), Vec::new());
            for receiver in receivers.clone() {
                ends.senders_to(receiver)
                    .for_each(|sender| linker.messages(ends, sender, receiver, &mut claims, &mut found));
                for of_row in found.chunk_by(|a, b| a.0 == b.0) {
                    lock(of_row[0].0).extend(of_row.iter().map(|&(_, dependency)| dependency));
                }
                found.clear();
                progress.advance(1)?;
            }
            Ok(claims)
        };
        for claim in round.par_iter().map(link_batch).collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            let call = &mut timelines[claim.row.index()].calls[claim.call as usize];
            if call.wait_for(claim.cause, claim.released, Some(claim.kind)) && claim.dependency.is_some() {
                late_receivers.push(claim);
            }
            // Now and then, forget those that a longer wait has displaced.
            if late_receivers.len() == late_receivers.capacity() {
                late_receivers.retain(|claim| claim.holds(&timelines));
                late_receivers.reserve(late_receivers.len());
            }
        }
    }
    for claim in late_receivers.iter().filter(|claim| claim.holds(&timelines)) {
        lock(claim.row).extend(claim.dependency);
    }
    drop(late_receivers);

    let dependencies =
        dependencies.into_iter().map(|list| list.into_inner().unwrap_or_else(PoisonError::into_inner)).collect();
    let mut graph = Graph { window, timelines, first_calls, dependencies, arrivals: Vec::new(), gatherings: vec![0] };
    let mut flaws = CollectiveFlaws::default();
    for (comm, members) in ends.instances() {
        let members = members
            .iter()
            .map(|&member| Member { parts: ends.collectives(member as usize, comm).peekable(), hints: [0; 2] });
        link_collectives(catalog, comm, members.collect(), &mut graph, &mut flaws, progress)?;
    }
    graph.dependencies.par_iter_mut().for_each(|list| {
        list.sort_by_key(|dependency| dependency.call);
        list.shrink_to_fit();
    });
    Ok((graph, flaws))
}

impl Claim {
    fn holds(&self, timelines: &[Timeline]) -> bool {
        let call = &timelines[self.row.index()].calls[self.call as usize];
        (call.kind, call.cause) == (Some(self.kind), self.cause)
    }
}

struct Member<I: Iterator> {
    parts: Peekable<I>,
    hints: [usize; 2],
}

/// A member's part in one collective.
struct Part {
    row: RowId,
    rank: Rank,
    entered: Nanos,
    call: Option<usize>,
    arrival: Option<Moment>,
    is_finished: bool,
}

/// Goes through a communicator's collectives, all members in step.
fn link_collectives<I: Iterator<Item = (u64, End)>>(
    catalog: &Catalog,
    comm: CommId,
    mut members: Vec<Member<I>>,
    graph: &mut Graph,
    flaws: &mut CollectiveFlaws,
    progress: &Progress,
) -> Result<()> {
    let communicator = catalog.tables.communicators.get(&comm);
    let is_inter = communicator.is_some_and(|known| !known.remote_members.is_empty());
    let meeting =
        if members.len() == catalog.processes.len() { Meeting::Everyone } else { Meeting::Communicator(comm.0 as u8) };
    let (mut parts, mut has_disagreed) = (Vec::new(), false);
    while let Some(number) = members.iter_mut().filter_map(|member| Some(member.parts.peek()?.0)).min() {
        progress.check()?;
        let linker =
            Linker { catalog, window: graph.window, timelines: &graph.timelines, first_calls: &graph.first_calls };
        let (mut first, mut dissenter, mut root) = (None::<End>, None, None);
        parts.clear();
        for Member { parts: log, hints } in &mut members {
            let Some((_, end)) = log.next_if(|part| part.0 == number).filter(|(_, end)| !end.is(End::DOUBTFUL)) else {
                continue;
            };
            let first = first.get_or_insert(end);
            if end.op != first.op || (end.root != first.root && !is_inter) {
                dissenter.get_or_insert(end);
            }
            let rank = catalog.rows[end.row.index()].rank;
            root = root.or((end.root == Some(rank)).then_some(parts.len()));
            let call =
                linker.completing(&end, &mut hints[0]).filter(|_| !is_inter || end.root.is_some() || !has_root(end.op));
            let (entered, arrival) = (end.post_call_entered(), linker.posting(&end, &mut hints[1]));
            parts.push(Part { row: end.row, rank, entered, call, arrival, is_finished: !end.is(End::UNFINISHED) });
        }
        let Some(first) = first else { continue };
        if parts.iter().any(|part| !part.is_finished && !catalog.process_of(part.row).finished()) {
            let waiting = parts.iter().filter(|part| !part.is_finished).map(|part| part.row).collect();
            let arrived = parts.iter().map(|part| part.rank).collect();
            flaws.open.push(OpenCollective { comm, waiting, arrived, is_disputed: dissenter.is_some() });
        }
        match dissenter {
            Some(dissenter) => {
                flaws.disagreement_count += 1;
                if !std::mem::replace(&mut has_disagreed, true) && flaws.disagreements.len() < MOST_FLAWS_KEPT {
                    flaws.disagreements.push(Disagreement { comm, number, parts: [first, dissenter] });
                }
            }
            None => link_collective(catalog, first.op, &parts, root, meeting, graph),
        }
    }
    Ok(())
}

fn has_root(op: CollectiveOp) -> bool {
    use CollectiveOp::*;
    matches!(op, Bcast | Scatter | Scatterv | Reduce | Gather | Gatherv)
}

fn link_collective(
    catalog: &Catalog,
    op: CollectiveOp,
    parts: &[Part],
    root: Option<usize>,
    meeting: Meeting,
    graph: &mut Graph,
) {
    use CollectiveOp::*;
    let root = root.map_or(&[][..], |root| &parts[root..=root]);
    let last = parts.iter().max_by_key(|part| part.entered);
    // Who depends on whom, and whose entry ends the wait.
    let (dependants, awaited, late, kind) = match op {
        Barrier => (parts, parts, last, Some(WaitKind::Barrier)),
        Allreduce | Allgather | Allgatherv | Alltoall | Alltoallv | Alltoallw | ReduceScatter | ReduceScatterBlock => {
            (parts, parts, last, Some(WaitKind::AllToAll))
        }
        Bcast | Scatter | Scatterv => (parts, root, root.first(), Some(WaitKind::LateBroadcast)),
        Reduce | Gather | Gatherv => {
            let others = parts.iter().filter(|part| root.iter().all(|root| root.row != part.row));
            (root, parts, others.min_by_key(|part| part.entered), Some(WaitKind::EarlyReduce))
        }
        CreateCommunicator => (parts, parts, None, None),
        _ => return,
    };
    let gathering = Dependency::GATHERING | (graph.gatherings.len() as u32 - 1);
    graph.arrivals.extend(awaited.iter().filter_map(|part| part.arrival));
    graph.gatherings.push(graph.arrivals.len() as u32);
    let gathered = awaited.iter().map(|part| part.entered).max().unwrap_or_default();
    for (part, number) in dependants.iter().filter_map(|part| Some((part, part.call?))) {
        let call = &mut graph.timelines[part.row.index()].calls[number];
        if let Some(late) =
            late.filter(|late| late.row != part.row && catalog.tables.region(call.region).role != Role::Poll)
        {
            call.wait_for(late.row, late.entered, kind);
        }
        // A member that left before the others came did not depend on them: it had nothing to receive.
        if gathered <= call.left || call.left == graph.window.end {
            graph.dependencies[part.row.index()].push(Dependency {
                outside: 0,
                call: number as u32,
                source: gathering,
            });
            if dependants.len() == awaited.len() {
                call.meeting = meeting;
            }
        }
    }
}
