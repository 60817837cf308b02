//! Pairs messages and collectives, and notes for each call whom it waited for and what it depends on.

mod collectives;
mod receives;
mod sends;

use std::ops::Range;

use rankline_trace_format::{Nanos, TimeRange};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(super) use self::receives::Route;
use self::sends::{SendLinker, SendNews};
use super::account::Use;
use super::collective_errors::FaultyPart;
use super::collective_instances::CollectiveInstances;
use super::dependencies::OfCall;
use super::graph::{Graph, ProcessGraph};
use super::partners::Partners;
use super::timeline::{Call, Timeline, add_dependencies};
use super::waits::WaitKind;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::matching::{End, Ends};
use crate::progress::Progress;
use crate::workers::Workers;

/// Receivers are linked in rounds, which bounds the memory of what they have to tell senders.
const LOG_BYTES_PER_ROUND: usize = 32 << 20;
/// A shorter call is taken not to have waited, whatever its partner did.
const SHORTEST_UNDECIDED: Nanos = Nanos(10_000);

/// What linking finds besides waits and dependencies.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Linked {
    /// The parts of collectives that went wrong.
    pub faulty_parts: Vec<FaultyPart>,
    /// The two ranks between which messages took longest to move.
    pub busiest_route: Option<Route>,
}

impl Linked {
    pub fn append(&mut self, later: Self) {
        self.faulty_parts.extend(later.faulty_parts);
        self.busiest_route = self.busiest_route.max(later.busiest_route);
    }
}

/// What linking a run of receivers leaves to do.
#[derive(Default)]
struct Leftovers {
    for_senders: Vec<SendNews>,
    partners: Partners,
    linked: Linked,
    /// Empty between processes.
    dependencies: Vec<(RowId, OfCall)>,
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

/// For a call whose partner is not in the trace.
fn leave_undecided(call: &mut Call) {
    if call.left - call.entered >= SHORTEST_UNDECIDED {
        call.service = Use::Undecided;
    }
}

/// Links the receives and the collectives of one process.
struct Linker<'a> {
    catalog: &'a Catalog,
    ends: &'a Ends,
    instances: &'a CollectiveInstances,
    window: TimeRange,
    process: usize,
    graph: &'a ProcessGraph,
    first_row: RowId,
    timelines: &'a mut [Timeline],
    leftovers: &'a mut Leftovers,
}

impl Linker<'_> {
    #[inline]
    fn timeline(&mut self, row: RowId) -> &mut Timeline {
        &mut self.timelines[row.index() - self.first_row.index()]
    }

    #[inline]
    fn completing(&mut self, end: &End, hint: &mut usize) -> Option<(u32, &mut Call)> {
        let window = self.window;
        let timeline = self.timeline(end.row);
        let number = completing(timeline, window, completion(end)?, hint)?;
        Some((number as u32, &mut timeline.calls[number]))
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
    let (mut rest, graphs) = (&mut graph.timelines[first.unwrap_or(0)..], &graph.processes);
    let timelines: Vec<_> = processes.iter().filter_map(|process| rest.split_off_mut(..process.rows.len())).collect();
    let link = |mut leftovers: Leftovers, (process, timelines): (usize, &mut [Timeline])| {
        let (first_row, graph) = (RowId(catalog.processes[process].rows.start), &graphs[process - ends.own.start]);
        let mut linker = Linker {
            catalog,
            ends,
            instances,
            window,
            process,
            graph,
            first_row,
            timelines,
            leftovers: &mut leftovers,
        };
        linker.link_messages();
        ends.shared_communicators(process).for_each(|comm| linker.link_collectives(comm));
        add_dependencies(timelines, first_row, &mut leftovers.dependencies);
        progress.advance(1)?;
        Ok(leftovers)
    };
    receivers.into_par_iter().zip(timelines).try_fold(Leftovers::default, link).collect()
}

/// All who enter `MPI_Finalize` wait for the last. Nothing that they do afterwards holds up the run.
fn link_finalize(catalog: &Catalog, graph: &mut Graph, workers: Workers) -> Result<()> {
    let entries: Vec<_> = graph.processes.iter().filter_map(|process| process.finalize).collect();
    let last = entries.iter().map(|&(entered, row, _)| (entered, row)).max();
    let all = workers.all_gather((last, entries.len()))?;
    let is_whole = all.iter().map(|&(_, count)| count).sum::<usize>() >= catalog.world_size as usize;
    let Some((last_entry, last)) = all.into_iter().filter_map(|(last, _)| last).max() else { return Ok(()) };
    for (_, row, number) in entries {
        let Some(call) = number.map(|number| graph.call_mut(row, number)) else { continue };
        call.wait_for(last, last_entry, Some(WaitKind::Finalize));
        call.depend_on(last_entry);
        if !is_whole {
            leave_undecided(call);
        }
    }
    Ok(())
}

/// `partners` are those that reading has found.
pub(super) fn link(
    catalog: &Catalog,
    ends: &Ends,
    instances: &CollectiveInstances,
    graph: &mut Graph,
    mut partners: Partners,
    workers: Workers,
    progress: &Progress,
) -> Result<Linked> {
    progress.begin("Matching messages", ends.own.len() as u64);
    let rounds = ends.batches(LOG_BYTES_PER_ROUND, rayon::current_num_threads());
    let (mut linked, mut sends) = (Linked::default(), SendLinker::default());
    for round in 0..workers.all_gather(rounds.len())?.into_iter().max().unwrap_or(0) {
        let (receivers, mut outboxes) = (rounds.get(round).cloned().unwrap_or(0..0), workers.outboxes());
        for leftovers in link_receivers(catalog, ends, instances, graph, receivers, progress)? {
            linked.append(leftovers.linked);
            partners.append(leftovers.partners);
            leftovers
                .for_senders
                .into_iter()
                .for_each(|news| outboxes[graph.partition.worker_of(news.sender)].push(news));
        }
        workers.all_to_all(outboxes)?.into_iter().for_each(|news| sends.take(graph, news));
        ends.release();
    }
    sends.finish(graph);
    partners.link(graph, &catalog.tables, workers)?;
    link_finalize(catalog, graph, workers)?;
    Ok(linked)
}
