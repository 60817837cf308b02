//! The part of a run that is judged: from the start of MPI to its end, or to the first failure.

use rankline_trace_format::{EndingKind, Event, Nanos, RegionId, TimeRange};
use serde::{Deserialize, Serialize};

use crate::catalog::{Partition, Process, RowId, Tables};
use crate::error::Result;
use crate::events::{EventStore, RowCursor, Step};
use crate::matching::Observer;
use crate::workers::Workers;

/// `SIGILL`, `SIGTRAP`, `SIGABRT`, `SIGBUS`, `SIGFPE`, `SIGSEGV`, `SIGPIPE`, `SIGXFSZ` and `SIGSYS`: those that a process
/// brings on itself.
const OWN_SIGNALS: [u32; 9] = [4, 5, 6, 7, 8, 11, 13, 25, 31];
/// A process writes more often than this, so one that is killed dies within it of its last sign of life.
const LONGEST_SILENCE: Nanos = Nanos(1_000_000_000);
/// When a scheduler ends a job, its signal reaches all ranks within this time.
const LONGEST_ROUND_OF_SIGNALS: Nanos = Nanos(500_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Manner {
    Signal(u32),
    /// With this status, and without `MPI_Finalize`.
    Exit(u32),
    Abort(i32),
    /// By MPI's fatal error handler, with this code.
    MpiError(i32),
    /// By a signal that cannot be caught, or with its host.
    Killed,
}

/// The process that went first, in a run that died.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub process: u32,
    /// For one that was killed, its last sign of life.
    pub time: Nanos,
    pub manner: Manner,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub window: TimeRange,
    pub failure: Option<Failure>,
}

/// Notes when a process left `MPI_Init` and entered `MPI_Finalize`.
#[derive(Clone, Copy)]
pub(crate) struct MpiSpan {
    init: [Option<RegionId>; 2],
    finalize: Option<RegionId>,
    initialised: Option<Nanos>,
    finalising: Option<Nanos>,
    is_paused: bool,
}

impl MpiSpan {
    pub fn new(tables: &Tables) -> Self {
        let init = ["MPI_Init", "MPI_Init_thread"].map(|name| tables.region_named(name));
        Self {
            init,
            finalize: tables.region_named("MPI_Finalize"),
            initialised: None,
            finalising: None,
            is_paused: false,
        }
    }
}

impl Observer for MpiSpan {
    #[inline(always)]
    fn observe(&mut self, _: RowId, step: &Step, _: &RowCursor) {
        match step.event {
            Event::Leave { region } if self.init.contains(&Some(region)) && !step.inferred => {
                self.initialised = Some(step.time)
            }
            Event::Enter { region, .. } if self.finalize == Some(region) => self.finalising = Some(step.time),
            // MPI may end unseen from here on.
            Event::Recording { on: false } if !step.inferred => self.is_paused = true,
            Event::Recording { on: true } => self.is_paused = false,
            _ => {}
        }
    }
}

/// What one worker knows of its processes.
#[derive(Default, Serialize, Deserialize)]
struct Ends {
    start: Option<Nanos>,
    end: Option<Nanos>,
    /// Some process has ended MPI and exited, which takes all the others to have come that far.
    has_ended_well: bool,
    /// Those that exited while MPI was running.
    deserters: Vec<u32>,
}

impl Extent {
    /// From the span of each of this worker's processes, in local time.
    pub fn new(
        spans: Vec<MpiSpan>,
        source: EventStore,
        duration: Nanos,
        workers: Workers,
        partition: &Partition,
    ) -> Result<Self> {
        let mut own = Ends::default();
        for (span, position) in spans.iter().zip(partition.processes()) {
            let process = &source.catalog.processes[position];
            let aligned = |time| source.correction(process).apply(time);
            own.start = own.start.into_iter().chain(span.initialised.map(aligned)).min();
            own.end = own.end.max(Some(span.finalising.map_or(duration, aligned)));
            if let Some((EndingKind::Exited, _)) = process.ending {
                own.has_ended_well |= span.finalising.is_some();
                let has_deserted = span.initialised.is_some() && span.finalising.is_none() && !span.is_paused;
                own.deserters.extend(has_deserted.then_some(position as u32));
            }
        }
        let all = workers.all_gather(own)?;
        let start = all.iter().filter_map(|ends| ends.start).min().unwrap_or_default();
        let end = all.iter().filter_map(|ends| ends.end).max().unwrap_or(duration);
        let has_ended_well = all.iter().any(|ends| ends.has_ended_well);
        let deaths = deaths(source, &Vec::from_iter(all.into_iter().flat_map(|ends| ends.deserters)), has_ended_well);
        let failure = first_failure(&deaths, source.catalog.processes.len());
        let cut_off = failure.or(deaths.first().copied()).map_or(end, |death| death.time);
        let windows = [TimeRange::new(start, end.min(cut_off)), TimeRange::new(start, end)];
        let window =
            windows.into_iter().find(|window| !window.is_empty()).unwrap_or(TimeRange::new(Nanos(0), duration));
        Ok(Self { window, failure })
    }
}

/// The processes that ended before their time, the first first. `deserters` is sorted.
fn deaths(source: EventStore, deserters: &[u32], has_ended_well: bool) -> Vec<Failure> {
    let catalog = source.catalog;
    let is_any_cut_off =
        catalog.processes.iter().any(|process| matches!(process.ending, None | Some((EndingKind::Signalled, _))));
    let death = |(process, position): (&Process, u32)| {
        let manner = match process.ending {
            Some((EndingKind::Signalled, signal)) => Manner::Signal(signal),
            Some((EndingKind::Aborted, code)) => Manner::Abort(code as i32),
            Some((EndingKind::MpiError, code)) => Manner::MpiError(code as i32),
            Some((EndingKind::Exited, status))
                if (status != 0 || is_any_cut_off) && deserters.binary_search(&position).is_ok() =>
            {
                Manner::Exit(status)
            }
            None if !has_ended_well && !catalog.losses.damaged_ranks.contains(process.rank) => Manner::Killed,
            _ => return None,
        };
        Some(Failure { process: position, time: source.time_of(process, process.last_tick), manner })
    };
    let mut deaths: Vec<Failure> = catalog.processes.iter().zip(0..).filter_map(death).collect();
    deaths.sort_by_key(|death| death.time);
    deaths
}

/// `None` when all were ended from outside, as at a time limit, or when the trace cannot tell who went first.
fn first_failure(deaths: &[Failure], processes: usize) -> Option<Failure> {
    let is_from_outside =
        |death: &&Failure| matches!(death.manner, Manner::Signal(signal) if !OWN_SIGNALS.contains(&signal));
    let killed = deaths.iter().find(|death| death.manner == Manner::Killed).copied();
    let seen = deaths.iter().find(|death| death.manner != Manner::Killed);
    let last = deaths.last()?.time;
    match (killed, seen) {
        // Had the same signal ended it, it would have said so.
        (Some(killed), Some(seen)) if is_from_outside(&seen) && killed.time + LONGEST_ROUND_OF_SIGNALS < seen.time => {
            Some(killed)
        }
        (Some(killed), _) if killed.time + LONGEST_SILENCE < seen.map_or(last, |seen| seen.time) => Some(killed),
        (_, Some(seen)) if is_from_outside(&seen) => {
            let with_it = deaths.iter().filter(|death| death.time <= seen.time + LONGEST_ROUND_OF_SIGNALS).count();
            (2 * with_it <= processes).then_some(*seen)
        }
        (_, seen) => seen.copied(),
    }
}
