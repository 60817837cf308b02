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
use crate::events::EventStore;
use crate::matching::{BatchWriter, End, Ends, Stored};
use crate::progress::Progress;
use crate::store::IndexWriter;
use crate::workers::Workers;

/// Receivers are linked in rounds of a batch for each core, which bounds the memory of what they have to tell senders.
/// Logs of this size hold about 130,000 messages.
const LOG_BYTES_PER_BATCH: usize = 4 << 20;
const ROUNDS_PER_RELEASE: usize = 4;
const FETCHED_AT_ONCE: usize = 32;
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

/// What linking a batch of receivers leaves to do.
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

/// What is to be linked.
#[derive(Clone, Copy)]
pub(super) struct Logs<'a> {
    pub source: EventStore<'a>,
    pub ends: &'a Ends,
    pub instances: &'a CollectiveInstances,
    /// The index that is being built, which gets the messages as they are paired.
    pub index: Option<&'a IndexWriter>,
}

/// What a core reuses from round to round.
struct Core<'a> {
    leftovers: Leftovers,
    batch: Option<BatchWriter<'a>>,
}

impl Core<'_> {
    /// `timelines` are those of the `receivers`, and `graphs` those of all this worker's processes.
    fn link_batch(
        &mut self,
        Logs { source, ends, instances, .. }: Logs,
        (window, graphs): (TimeRange, &[ProcessGraph]),
        (receivers, mut rest): (Range<usize>, &mut [Timeline]),
        progress: &Progress,
    ) -> Result<Stored> {
        let (catalog, Self { leftovers, batch }) = (source.catalog, self);
        for process in receivers.clone() {
            if (process - receivers.start).is_multiple_of(FETCHED_AT_ONCE) {
                ends.prefetch(catalog, process..receivers.end.min(process + FETCHED_AT_ONCE));
            }
            let (rows, graph) = (&catalog.processes[process].rows, &graphs[process - ends.own.start]);
            let (first_row, timelines) = (RowId(rows.start), rest.split_off_mut(..rows.len()).unwrap_or_default());
            rest.get(1).into_iter().for_each(Timeline::prefetch_calls);
            let mut linker =
                Linker { catalog, ends, instances, window, process, graph, first_row, timelines, leftovers };
            linker.link_messages(batch.as_mut());
            ends.shared_communicators(process).for_each(|comm| linker.link_collectives(comm));
            add_dependencies(timelines, first_row, &mut leftovers.dependencies);
            batch.as_mut().map_or(Ok(()), |batch| batch.end_receiver(process))?;
            progress.advance(1)?;
        }
        batch.as_mut().map_or_else(|| Ok(Stored::default()), BatchWriter::end_batch)
    }
}

/// Gives each batch of receivers to a core.
fn link_round(
    logs: Logs,
    graph: &mut Graph,
    batches: &[Range<usize>],
    cores: &mut [Core],
    progress: &Progress,
) -> Result<Vec<Stored>> {
    let processes = &logs.source.catalog.processes;
    let rows = |batch: &Range<usize>| processes[batch.start].rows.start..processes[batch.end - 1].rows.end;
    let first = batches.first().and_then(|first| graph.position(RowId(rows(first).start)));
    let (mut rest, of_graph) = (&mut graph.timelines[first.unwrap_or(0)..], (graph.window, &graph.processes[..]));
    let split = |batch: &Range<usize>| Some((batch.clone(), rest.split_off_mut(..rows(batch).len())?));
    let batches: Vec<_> = batches.iter().filter_map(split).collect();
    batches.into_par_iter().zip(cores).map(|(batch, core)| core.link_batch(logs, of_graph, batch, progress)).collect()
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

/// `partners` are those that reading has found. It also gives what it has written to the index.
pub(super) fn link(
    logs: Logs,
    graph: &mut Graph,
    mut partners: Partners,
    workers: Workers,
    progress: &Progress,
) -> Result<(Linked, Stored)> {
    let Logs { source, ends, index, .. } = logs;
    progress.begin("Matching messages", ends.own.len() as u64);
    let new_core =
        |_| Core { leftovers: Leftovers::default(), batch: index.map(|index| BatchWriter::new(source, ends, index)) };
    let (mut cores, batches) =
        (Vec::from_iter((0..rayon::current_num_threads()).map(new_core)), ends.batches(LOG_BYTES_PER_BATCH));
    let (mut rounds, mut sends) = (batches.chunks(cores.len()), SendLinker::default());
    let (mut linked, mut stored) = (Linked::default(), Stored::new(source, ends));
    for round in 0..workers.all_gather(rounds.len())?.into_iter().max().unwrap_or(0) {
        let written = link_round(logs, graph, rounds.next().unwrap_or_default(), &mut cores, progress)?;
        stored = written.into_iter().fold(stored, Stored::append);
        let mut outboxes = workers.outboxes();
        for Leftovers { for_senders, partners: more, linked: found, .. } in
            cores.iter_mut().map(|core| &mut core.leftovers)
        {
            linked.append(std::mem::take(found));
            partners.append(std::mem::take(more));
            if workers.size > 1 {
                let for_others = for_senders.extract_if(.., |news| graph.position(news.sender).is_none());
                for_others.for_each(|news| outboxes[graph.partition.worker_of(news.sender)].push(news));
            }
        }
        let from_others = workers.all_to_all(outboxes)?;
        sends.take(graph, cores.iter().map(|core| &core.leftovers.for_senders).chain(&from_others));
        cores.iter_mut().for_each(|core| core.leftovers.for_senders.clear());
        if round % ROUNDS_PER_RELEASE == ROUNDS_PER_RELEASE - 1 {
            ends.release();
        }
    }
    drop(cores);
    sends.finish(graph);
    partners.link(graph, &source.catalog.tables, workers)?;
    link_finalize(source.catalog, graph, workers)?;
    Ok((linked, stored))
}
