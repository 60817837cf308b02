//! Adds up each thread's steps and calls, and decides which threads count.

use std::cmp::Reverse;

use rankline_trace_format::{Nanos, RegionId, ThreadKind, TimeRange};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::account::{ThreadTime, Use};
use super::graph::{Graph, ProcessGraph};
use super::selection::Selection;
use super::spans::Spans;
use super::steps::Step;
use super::timeline::{Call, Timeline};
use crate::catalog::{Catalog, Process, RowId};

/// A thread of the program that works for less of its life than one part in this many is a helper or a listener.
const HELPER_PARTS: u64 = 10;

/// One row's time in the window.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thread {
    /// For a thread of the program other than the first, only while it lived.
    pub time: ThreadTime,
    /// Whether it is part of the account and the factors.
    pub counts: bool,
    /// The call and the time of its latest run of polls.
    pub last_polls: Option<(RegionId, TimeRange)>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct ProcessTime {
    /// Some of its time is in the [`Selection`].
    pub is_selected: bool,
    /// The part of the window that is not paused or lost on its lead thread.
    pub known: Nanos,
    /// The part of that in which neither that thread nor a worker is in MPI or stalled.
    pub outside_mpi: Nanos,
    /// The lead's own work outside every team.
    pub serial: Nanos,
}

/// Adds a call to the time of its thread, and gives the part of it that was the call's own doing.
#[inline]
pub(super) fn add_call(time: &mut ThreadTime, call: &Call, step: &Step) -> Nanos {
    let (wait, rest, all) = (call.wait(), call.left - call.released, step.interruptions);
    let in_rest = all.in_tail(rest, call.left - call.entered);
    let service = rest - in_rest.total();
    // Without a kind, a worker idles or a helper waits.
    time[call.kind.map_or(Use::OpenMpIdle, |kind| kind.counts_as())] += wait - (all.total() - in_rest.total());
    time[call.service] += service;
    if all.total().0 > 0 {
        let while_working = if call.service == Use::Io { in_rest.no_core } else { Nanos(0) };
        time[Use::NoCoreWorking] += while_working;
        time[Use::NoCore] += all.no_core - while_working;
        time[Use::Tracer] += all.tracer;
        time[Use::Unrecorded] += all.unrecorded;
    }
    service
}

/// What one pass over a timeline gives.
#[derive(Default)]
struct Sums {
    time: ThreadTime,
    serial: Nanos,
    /// Those after which the thread computed, beyond the one that ends each call.
    own_events: u64,
    /// In MPI, within calls that can wait and between them.
    in_calls: Nanos,
    between_calls: Nanos,
}

/// The part of a call that is in MPI and is no file access.
fn in_mpi(call: &Call) -> TimeRange {
    TimeRange::new(call.entered, if call.service == Use::Io { call.released } else { call.left })
}

fn sum_up(timeline: &Timeline) -> Sums {
    let mut sums = Sums::default();
    for (call, step) in timeline.calls_and_steps() {
        sums.time += &step.before;
        add_call(&mut sums.time, call, &step);
        sums.own_events += step.events.saturating_sub(1);
        if step.team == 1 {
            sums.serial += step.before.of(&[Use::Computing, Use::Asleep, Use::NoCoreWorking]);
        }
        let between = step.before.of(&Use::IN_MPI);
        if between.0 > 0 || step.is_mpi {
            sums.between_calls += between + step.before[Use::NoCore];
        }
        if step.is_mpi {
            sums.in_calls += in_mpi(call).duration() - step.interruptions.unrecorded - step.interruptions.tracer;
        }
    }
    sums
}

/// The time in which any of the threads is in an MPI call that can wait.
fn union_of_calls<'a>(timelines: impl Iterator<Item = &'a Timeline>) -> Nanos {
    let calls = timelines.flat_map(Timeline::calls_and_steps).filter(|(_, step)| step.is_mpi && !step.is_left_out);
    Spans::new(calls.map(|(call, _)| in_mpi(call)).collect()).length()
}

/// Decides whether a thread counts. It has worked `in_regions` of the program's own.
pub(super) fn judge(kind: ThreadKind, is_first: bool, mut time: ThreadTime, in_regions: Nanos) -> Thread {
    let counts = match kind {
        ThreadKind::Application if !is_first => {
            time[Use::Absent] = Nanos(0);
            let work = (time.useful() - time[Use::Asleep]).max(in_regions);
            work.0 > time.total().0 / HELPER_PARTS
        }
        kind => matches!(kind, ThreadKind::Application | ThreadKind::OpenMpWorker),
    };
    Thread { time, counts, last_polls: None }
}

fn of_process(
    catalog: &Catalog,
    process: &Process,
    (window, selection): (TimeRange, &Selection),
    timelines: &mut [Timeline],
    graph: &mut ProcessGraph,
    threads: &mut [Thread],
) -> ProcessTime {
    timelines[0].prefetch();
    let sums: Vec<Sums> = timelines.par_iter().map(sum_up).collect();
    let kinds = || catalog.rows[process.rows.start as usize..process.rows.end as usize].iter().map(|row| row.kind);
    let is_seen =
        |(sums, kind): (&Sums, _)| kind != ThreadKind::Accelerator && sums.time[Use::Unrecorded] < sums.time.total();
    let is_selected = selection.is_whole() || selection.has_rank(process.rank) && sums.iter().zip(kinds()).any(is_seen);
    for (position, kind) in kinds().enumerate() {
        let timeline = &mut timelines[position];
        threads[position] = judge(kind, position == 0, sums[position].time, timeline.in_regions);
        threads[position].last_polls = timeline.last_polls;
        threads[position].counts &= is_selected;
        // Waits with no kind lose no time. They still pass blame on.
        if !threads[position].counts {
            timeline.calls.iter_mut().for_each(|call| call.kind = None);
        } else if selection.phase.is_some() {
            let left_out: Vec<bool> = timeline.calls_and_steps().map(|(_, step)| step.is_left_out).collect();
            timeline
                .calls
                .iter_mut()
                .zip(left_out)
                .filter(|&(_, is_out)| is_out)
                .for_each(|(call, _)| call.kind = None);
        }
    }

    let of_kind =
        |wanted| kinds().zip(0..).filter(move |&(kind, _)| kind == wanted).map(|(_, position): (_, usize)| position);
    // Any thread but the first has one call more, for the time before its start.
    let calls = |&position: &usize| (timelines[position].calls.len() - usize::from(position > 0), Reverse(position));
    let lead =
        of_kind(ThreadKind::Application).filter(|&position| threads[position].counts).max_by_key(calls).unwrap_or(0);
    let team = || std::iter::once(lead).chain(of_kind(ThreadKind::OpenMpWorker).filter(move |&worker| worker != lead));
    let mpi_row = team().min_by_key(|&position| Reverse(timelines[position].mpi_calls)).unwrap_or(lead);
    let row = |position: usize| RowId(process.rows.start + position as u32);
    let lead_time = &threads[lead].time;
    (graph.lead, graph.mpi_row, graph.team_size) = (row(lead), row(mpi_row), team().count() as u32);
    graph.no_core = Nanos(threads.iter().map(|thread| thread.time.of(&[Use::NoCore, Use::NoCoreWorking]).0).sum());
    let events: u64 =
        catalog.rows[process.rows.start as usize..process.rows.end as usize].iter().map(|row| row.events).sum();
    graph.own_events = (sums.iter().map(|sums| sums.own_events).sum::<u64>() as f64 / events.max(1) as f64).min(1.0);
    graph.is_selected = is_selected;
    graph.unrecorded = if is_selected && selection.phase.is_some() { Nanos(0) } else { lead_time[Use::Unrecorded] };

    let in_calls = if team().filter(|&position| timelines[position].mpi_calls > 0).count() > 1 {
        union_of_calls(team().map(|position| &timelines[position]))
    } else {
        sums[mpi_row].in_calls
    };
    let in_mpi = in_calls + team().map(|position| sums[position].between_calls).max().unwrap_or_default();
    let known = window.duration() - lead_time[Use::Unrecorded];
    ProcessTime {
        is_selected,
        known,
        outside_mpi: known - in_mpi - lead_time.of(&[Use::Tracer, Use::Absent]),
        serial: sums[lead].serial,
    }
}

/// For each of the worker's rows and each of its processes. It completes the graph's processes.
pub(super) fn thread_times(
    graph: &mut Graph,
    catalog: &Catalog,
    selection: &Selection,
) -> (Vec<Thread>, Vec<ProcessTime>) {
    let (window, processes) = (graph.window, &catalog.processes[graph.partition.processes()]);
    let mut threads = vec![Thread::default(); graph.timelines.len()];
    let (mut timelines, mut rest) = (&mut graph.timelines[..], &mut threads[..]);
    let split =
        |process: &Process| timelines.split_off_mut(..process.rows.len()).zip(rest.split_off_mut(..process.rows.len()));
    let parts: Vec<_> = processes.iter().filter_map(split).collect();
    let each = parts.into_par_iter().zip(processes).zip(&mut graph.processes);
    let times = each.map(|(((timelines, threads), process), graph)| {
        of_process(catalog, process, (window, selection), timelines, graph, threads)
    });
    let times = times.collect();
    (threads, times)
}
