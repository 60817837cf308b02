//! Pairs messages and collectives, and notes for each call whom it waited for and what it depends on.

use std::ops::Range;

use rankline_trace_format::{CommId, Nanos, Role, TimeRange};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::collective_errors::FaultyPart;
use super::collective_instances::{CollectiveInstances, Flow, flow, is_inter, is_replayed, is_root};
use super::dependencies::{CallNeed, Dependency};
use super::graph::Graph;
use super::timeline::{Call, Timeline};
use super::values::WaitKind;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::matching::{End, Ends, Moment, Pairing};
use crate::progress::Progress;
use crate::workers::Workers;

/// Receivers are linked in rounds, which bounds the memory of what they have to tell senders.
const LOG_BYTES_PER_ROUND: usize = 8 << 20;

/// A receive that was posted while its send was waiting to complete, or whose send is synchronous.
#[derive(Serialize, Deserialize)]
struct LateReceive {
    sender: RowId,
    /// From the entry of the call that completed the send until it did.
    completion: TimeRange,
    is_synchronous: bool,
    receiver: RowId,
    asked: Nanos,
    /// `None` when the replay does not follow the receive.
    moment: Option<Moment>,
}

/// What linking a run of receivers leaves to do.
#[derive(Default)]
struct Leftovers {
    late_receives: Vec<LateReceive>,
    flawed: Vec<FaultyPart>,
}

/// The call that lasted from `completion`'s start to its end, if it lies in the window.
#[inline]
fn completing(timeline: &Timeline, window: TimeRange, completion: TimeRange, hint: &mut usize) -> Option<usize> {
    let clamp = |time: Nanos| time.max(window.start).min(window.end);
    let is_inside = completion.end > window.start && completion.start < window.end;
    timeline.call_around(clamp(completion.start), clamp(completion.end), hint).filter(|_| is_inside)
}

#[inline]
fn completion(end: &End) -> Option<TimeRange> {
    (!end.is(End::UNFINISHED)).then_some(TimeRange { start: end.call_entered, end: end.completed })
}

#[inline]
fn can_wait(catalog: &Catalog, call: &Call) -> bool {
    catalog.tables.region(call.region).role != Role::Poll
}

/// Links the receives and the collectives of one process.
struct Linker<'a> {
    catalog: &'a Catalog,
    ends: &'a Ends,
    instances: &'a CollectiveInstances,
    window: TimeRange,
    process: usize,
    main_row: RowId,
    timelines: &'a mut [Timeline],
    /// The main row's.
    needs: &'a mut Vec<CallNeed>,
    leftovers: &'a mut Leftovers,
}

impl Linker<'_> {
    #[inline]
    fn completing(&mut self, end: &End, hint: &mut usize) -> Option<(u32, &mut Call)> {
        let timeline = &mut self.timelines[end.row.index() - self.main_row.index()];
        let number = completing(timeline, self.window, completion(end)?, hint)?;
        Some((number as u32, &mut timeline.calls[number]))
    }

    fn messages_from(&mut self, sender: usize) {
        let (&mut Self { catalog, ends, window, process, .. }, mut hint) = (&mut *self, 0);
        ends.pair(catalog, sender, process, &mut |pairing| {
            let Pairing::Matched { send, receive, doubtful: false } = pairing else { return };
            if let Some((number, call)) = self.completing(receive, &mut hint) {
                if send.row != receive.row && can_wait(catalog, call) {
                    call.wait_for(send.row, send.post_call_entered(), Some(WaitKind::LateSender));
                }
                if receive.row == self.main_row
                    && send.posted <= receive.completed
                    && is_replayed(catalog, window, send)
                {
                    self.needs.push((number, Dependency::After { row: send.row, moment: send.moment }));
                }
            }
            let (asked, is_synchronous) = (receive.post_call_entered(), send.is(End::SYNCHRONOUS));
            if (asked > send.call_entered || is_synchronous)
                && let Some(completion) = completion(send).filter(|completion| asked <= completion.end)
            {
                let (sender, receiver) = (send.row, receive.row);
                let moment = is_replayed(catalog, window, receive).then_some(receive.moment);
                let late = LateReceive { sender, completion, is_synchronous, receiver, asked, moment };
                self.leftovers.late_receives.push(late);
            }
        });
    }

    fn collectives_on(&mut self, comm: CommId) {
        let &mut Self { catalog, ends, instances, window, process, .. } = self;
        let (meeting, is_inter) = (instances.meeting(comm), is_inter(catalog, comm));
        let (mut hint, mut has_disagreed) = (0, false);
        for (number, instance, part) in instances.parts(ends, process, comm) {
            let whole = &instances.all[instance as usize];
            if whole.is_open || (whole.is_disputed && !has_disagreed) {
                self.leftovers.flawed.push(FaultyPart::new(number, &part, whole));
            }
            has_disagreed |= whole.is_disputed;
            let Some((flow, kind)) = flow(part.op).filter(|_| !whole.is_disputed) else { continue };
            let is_root = is_root(catalog, &part);
            if (flow != Flow::FromRoot || is_root) && is_replayed(catalog, window, &part) {
                self.needs.push((part.moment.calls, Dependency::Arrive { instance, outside: part.moment.outside }));
            }
            let depends = match flow {
                Flow::AllToAll => true,
                // The others in the root's group of an inter-communicator name no root, and get nothing.
                Flow::FromRoot => !is_inter || part.root.is_some(),
                Flow::ToRoot => is_root,
            };
            let Some((number, call)) = self.completing(&part, &mut hint).filter(|_| depends) else { continue };
            if let Some((entered, late)) = whole.late.filter(|&(_, late)| kind.is_some() && late != part.row)
                && can_wait(catalog, call)
            {
                call.wait_for(late, entered, kind);
            }
            // A member that left before the others came did not depend on them: it had nothing to receive.
            if whole.gathered <= call.left || call.left == window.end {
                if flow == Flow::AllToAll {
                    call.meeting = meeting;
                }
                if part.row == self.main_row {
                    self.needs.push((number, Dependency::Gathered { instance }));
                }
            }
        }
    }
}

fn link_receivers(
    catalog: &Catalog,
    ends: &Ends,
    instances: &CollectiveInstances,
    graph: &mut Graph,
    receivers: Range<usize>,
    progress: &Progress,
) -> Result<Vec<Leftovers>> {
    let (window, processes) = (graph.window, &catalog.processes[receivers.clone()]);
    let first = processes.first().and_then(|first| graph.position(RowId(first.rows.start)));
    let mut rest = &mut graph.timelines[first.unwrap_or(0)..];
    let timelines: Vec<_> = processes.iter().filter_map(|process| rest.split_off_mut(..process.rows.len())).collect();
    let link = |(mut leftovers, mut needs): (Leftovers, Vec<CallNeed>),
                (process, timelines): (usize, &mut [Timeline])| {
        let main_row = RowId(catalog.processes[process].rows.start);
        let mut linker = Linker {
            catalog,
            ends,
            instances,
            window,
            process,
            main_row,
            timelines,
            needs: &mut needs,
            leftovers: &mut leftovers,
        };
        ends.senders_to(process).for_each(|sender| linker.messages_from(sender));
        ends.shared_communicators(process).for_each(|comm| linker.collectives_on(comm));
        timelines[0].needs.add(main_row, &mut needs);
        progress.advance(1)?;
        Ok((leftovers, needs))
    };
    let linked = receivers.into_par_iter().zip(timelines).try_fold(Default::default, link);
    linked.map(|linked: Result<_>| Ok(linked?.0)).collect()
}

/// A send depends on its receiver if it is synchronous, or else if that is what it waited for.
struct SendDependency {
    row: RowId,
    call: u32,
    receiver: RowId,
    moment: Moment,
    /// `None` for a synchronous send.
    if_released_at: Option<Nanos>,
}

impl SendDependency {
    fn holds(&self, graph: &Graph) -> bool {
        let call = graph.call(self.row, self.call);
        let wait = (call.kind, call.cause, call.released);
        self.if_released_at
            .is_none_or(|time| wait == (Some(WaitKind::LateReceiver), self.receiver, time.min(call.left)))
    }
}

fn link_late_receives(catalog: &Catalog, graph: &mut Graph, late: Vec<LateReceive>, needs: &mut Vec<SendDependency>) {
    let (window, mut hint) = (graph.window, 0);
    for LateReceive { sender, completion, is_synchronous, receiver, asked, moment } in late {
        let timeline = graph.timeline_mut(sender);
        let Some(number) = completing(timeline, window, completion, &mut hint) else { continue };
        let call = &mut timeline.calls[number];
        if sender != receiver && can_wait(catalog, call) {
            call.wait_for(receiver, asked, Some(WaitKind::LateReceiver));
        }
        let if_released_at = (!is_synchronous).then_some(asked);
        let need =
            moment.map(|moment| SendDependency { row: sender, call: number as u32, receiver, moment, if_released_at });
        needs.extend(need.filter(|need| need.holds(graph) && catalog.process_of(sender).rows.start == sender.0));
        // Now and then, forget those that a longer wait has displaced.
        if needs.len() == needs.capacity() {
            needs.retain(|need| need.holds(graph));
            needs.reserve(needs.len());
        }
    }
}

/// Gives the parts of collectives that went wrong.
pub(super) fn link(
    catalog: &Catalog,
    ends: &Ends,
    instances: &CollectiveInstances,
    graph: &mut Graph,
    workers: Workers,
    progress: &Progress,
) -> Result<Vec<FaultyPart>> {
    progress.begin("Matching messages", ends.own.len() as u64);
    let rounds = ends.batches(LOG_BYTES_PER_ROUND, rayon::current_num_threads());
    let (mut flawed, mut send_needs) = (Vec::new(), Vec::new());
    for round in 0..workers.all_gather(rounds.len())?.into_iter().max().unwrap_or(0) {
        let (receivers, mut outboxes) = (rounds.get(round).cloned().unwrap_or(0..0), workers.outboxes());
        for leftovers in link_receivers(catalog, ends, instances, graph, receivers, progress)? {
            flawed.extend(leftovers.flawed);
            leftovers
                .late_receives
                .into_iter()
                .for_each(|late| outboxes[graph.partition.worker_of(late.sender)].push(late));
        }
        workers
            .all_to_all(outboxes)?
            .into_iter()
            .for_each(|late| link_late_receives(catalog, graph, late, &mut send_needs));
    }
    send_needs.retain(|need| need.holds(graph));
    send_needs.par_sort_unstable_by_key(|need| (need.row, need.call));
    for of_row in send_needs.chunk_by(|a, b| a.row == b.row) {
        let need = |need: &SendDependency| (need.call, Dependency::After { row: need.receiver, moment: need.moment });
        graph.timeline_mut(of_row[0].row).needs.add(of_row[0].row, &mut of_row.iter().map(need).collect());
    }
    Ok(flawed)
}
