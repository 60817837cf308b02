//! The part of a diagnosis that reads events. Each worker does it for its own rows, and the leader gets the sums.

use rankline_trace_format::{RegionId, TimeRange};

use super::account::Use;
use super::blame::blame;
use super::collective_instances::CollectiveInstances;
use super::critical_path::walk;
use super::efficiency::is_clock_too_coarse;
use super::experiments::{self, Experiments};
use super::graph::Graph;
use super::links::{Linked, Logs};
use super::partners::Partners;
use super::reader::{Context, ProcessReader, Usage};
use super::replay::Replayer;
use super::run_sums::RunSums;
use super::selection::Selection;
use super::slow_hosts::SlowHosts;
use super::tally::{Place, Tally};
use super::thread_times::thread_times;
use super::timeline::{Call, RegionTimes};
use super::totals::Totals;
use super::values::Wait;
use super::{links, suspects};
use crate::catalog::{ChunkRef, Partition, Process, RowId};
use crate::error::{Error, Result};
use crate::events::EventStore;
use crate::matching::{Detail, Keeping, Scratch, Stored, Stowable, extract};
use crate::progress::Progress;
use crate::store::IndexWriter;
use crate::summary::Summariser;
use crate::workers::Workers;

pub(crate) struct Measurements {
    pub(super) totals: Totals,
    pub(super) slow_hosts: SlowHosts,
    pub(super) experiments: Experiments,
}

/// For clocks that cannot tell which of two ranks came first.
fn forget_waits_between_ranks(graph: &mut Graph) {
    for (timeline, row) in graph.timelines.iter_mut().zip(graph.partition.rows()) {
        let is_mpi: Vec<bool> = timeline.calls_and_steps().map(|(_, step)| step.is_mpi).collect();
        for (call, _) in timeline.calls.iter_mut().zip(is_mpi).filter(|&(_, is_mpi)| is_mpi) {
            *call = Call { released: call.entered, kind: None, cause: RowId(row), service: Use::Undecided, ..*call };
        }
    }
}

/// Steps and dependencies are only read in order, so a file serves them as well as memory does.
fn stow_long_lists(graph: &mut Graph, scratch: &dyn Fn() -> Option<Scratch>) {
    const FEWEST_BYTES: usize = 256 << 10;
    const FEWEST_BYTES_IN_ALL: usize = 64 << 20;
    let lists = graph.timelines.iter_mut().flat_map(|timeline| [&mut timeline.steps, &mut timeline.dependencies.0]);
    let long: Vec<&mut Stowable> =
        lists.filter(|list| matches!(list, Stowable::Held(bytes) if bytes.len() >= FEWEST_BYTES)).collect();
    if long.iter().map(|list| list.bytes().len()).sum::<usize>() >= FEWEST_BYTES_IN_ALL {
        // A full disk costs only memory.
        let _ = scratch().map(|scratch| scratch.stow_all(long));
    }
}

/// Where the events of a diagnosis come from.
pub(crate) struct Input<'a> {
    pub source: EventStore<'a>,
    pub workers: Workers<'a>,
    pub partition: &'a Partition,
    pub chunks_of: &'a (dyn Fn(RowId) -> Result<Vec<ChunkRef>> + Sync),
    pub window: TimeRange,
    /// Gives a file for what need not stay in memory, if there is room for one.
    pub scratch: &'a dyn Fn() -> Option<Scratch>,
    pub index: Option<NewIndex<'a>>,
}

/// An index that is made from the same reading.
#[derive(Clone, Copy)]
pub(crate) struct NewIndex<'a> {
    pub writer: &'a IndexWriter,
    pub summariser: &'a Summariser<'a>,
}

/// The worker's rows, read and linked with all others.
struct Read<'a> {
    graph: Graph<'a>,
    instances: CollectiveInstances,
    usage: Vec<Usage>,
    sums: RunSums,
    linked: Linked,
    stored: Stored,
    has_skips: bool,
    unseen_receivers: Vec<u32>,
    is_blurred: bool,
}

fn read<'a>(input: Input<'a>, selection: &Selection, progress: &Progress) -> Result<Read<'a>> {
    let Input { source, workers, partition, chunks_of, window, scratch, index } = input;
    let (catalog, context) = (source.catalog, Context::new(source.catalog, window, selection));
    let new_reader = |process: &Process| {
        let lifetime = source.time_of(process, process.last_tick) - source.time_of(process, process.first_tick);
        ProcessReader::new(&context, process, lifetime)
    };
    let extract = |scratch| {
        let keeping = Keeping { detail: Detail::Calls, scratch, summariser: index.map(|index| index.summariser) };
        extract(source, workers, partition, chunks_of, keeping, new_reader, progress)
    };
    let (ends, readers) = match extract(scratch()) {
        // A full disk costs only memory.
        Err(Error::IndexUnwritable { .. }) => {
            context.take_sums();
            extract(None)
        }
        outcome => outcome,
    }?;
    let mut graph = Graph::new(window, partition);
    let (mut usage, mut partners) = (Vec::with_capacity(readers.len()), Partners::default());
    for read in readers.into_iter().map(|reader| reader.read) {
        graph.timelines.extend(read.timelines);
        graph.processes.push(read.graph);
        usage.push(read.usage);
        partners.append(read.partners);
    }

    // Linking needs the room for the dependencies that it makes, and blame then needs theirs.
    stow_long_lists(&mut graph, scratch);
    let instances = CollectiveInstances::new(catalog, &ends, window, workers, progress)?;
    let logs = Logs { source, ends: &ends, instances: &instances, index: index.map(|index| index.writer) };
    let (linked, stored) = links::link(logs, &mut graph, partners, workers, progress)?;
    let (has_skips, unseen_receivers) = (ends.has_skips, ends.unseen_receivers());
    // Giving back their scratch file waits for the disk.
    let _ = std::thread::Builder::new().spawn(|| drop(ends));
    stow_long_lists(&mut graph, scratch);
    let is_blurred = is_clock_too_coarse(source, window);
    if is_blurred {
        forget_waits_between_ranks(&mut graph);
    }
    Ok(Read {
        graph,
        instances,
        usage,
        sums: context.take_sums(),
        linked,
        stored,
        has_skips,
        unseen_receivers,
        is_blurred,
    })
}

/// Gives `visit` every wait, with its call and the region in which the awaited row spent most of that time. It is for a
/// single worker.
pub(crate) fn each_wait(
    input: Input,
    progress: &Progress,
    mut visit: impl FnMut(Wait, Place, Option<RegionId>),
) -> Result<()> {
    let (catalog, selection) = (input.source.catalog, Selection::default());
    let Read { mut graph, .. } = read(input, &selection, progress)?;
    thread_times(&mut graph, catalog, &selection);
    let mut times = RegionTimes::new(catalog.tables.regions.len());
    for (timeline, row) in graph.timelines.iter().zip((0..).map(RowId)) {
        for (number, (call, step)) in timeline.calls_and_steps().enumerate() {
            let Some(kind) = call.kind.filter(|_| call.wait().0 > 0) else { continue };
            let (range, late) = (TimeRange::new(call.entered, call.released), graph.timeline(call.cause));
            if call.cause != row {
                late.add_work(graph.window, late.ended_by(range.start, number), range, 1, &mut times);
            }
            let meanwhile = times.drain().max_by_key(|&(_, time)| time).map(|(region, _)| region);
            visit(
                Wait { row, range, kind, cause: call.cause },
                Place { region: call.region, site: step.site },
                meanwhile,
            );
        }
        progress.check()?;
    }
    Ok(())
}

/// The leader alone gets measurements. Each worker gets the messages that it has written to a new index.
pub(crate) fn measure(
    input: Input,
    selection: &Selection,
    progress: &Progress,
) -> Result<(Option<Measurements>, Stored)> {
    let (catalog, workers, window) = (input.source.catalog, input.workers, input.window);
    let Read { mut graph, instances, usage, sums, linked, stored, has_skips, unseen_receivers, is_blurred } =
        read(input, selection, progress)?;
    let (threads, processes) = thread_times(&mut graph, catalog, selection);
    let path = walk(&graph, catalog, &threads, workers)?;
    let own = Totals {
        blame: blame(&graph, catalog, workers, progress)?,
        tally: Tally::new(&graph, catalog, &threads, &path.stretches),
        disputed_collectives: instances.disputed,
        window,
        threads,
        processes,
        usage,
        sums,
        path,
        linked,
        has_skips,
        unseen_receivers,
    };
    graph
        .timelines
        .iter_mut()
        .for_each(|timeline| (timeline.history, timeline.other_polls, timeline.samples) = Default::default());
    let mut totals = workers.gather(own)?.into_iter().flatten().reduce(Totals::append);
    totals.iter_mut().filter(|_| selection.phase.is_some()).for_each(Totals::keep_to_phase);
    let found = totals.map(|totals| (SlowHosts::find(catalog, &totals), totals));

    if is_blurred {
        let judged = |(slow_hosts, totals)| Measurements {
            experiments: experiments::judge_by_work(&totals, &slow_hosts),
            totals,
            slow_hosts,
        };
        return Ok((found.map(judged), stored));
    }
    let planned = found.as_ref().map(|(hosts, totals)| (suspects::plan(catalog, totals, hosts), totals.recorded()));
    let ((plan, bounds), recorded) = workers.broadcast(planned)?;
    let (replayer, unrecorded) =
        (Replayer::new(&graph, catalog, &instances, plan, workers, progress)?, window.duration() - recorded);
    let experiments = experiments::run(&replayer, &bounds, unrecorded, workers)?;
    // With very many rows this takes a second, and what follows keeps one core busy.
    let timelines = graph.timelines;
    rayon::spawn(|| drop(timelines));
    Ok((found.map(|(slow_hosts, totals)| Measurements { totals, slow_hosts, experiments }), stored))
}
