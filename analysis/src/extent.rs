//! The part of a run that is judged: from the start of MPI to its end, or to the first failure.

use rankline_trace_format::{EndingKind, Event, Nanos, RegionId, TimeRange};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::catalog::{ChunkTables, Partition, Process, RowId, Tables};
use crate::error::Result;
use crate::events::{EventStore, LentStep, RowCursor};
use crate::matching::Observer;
use crate::progress::Progress;
use crate::workers::Workers;

/// A process writes more often than this, so one that vanishes dies within it of its last sign of life.
const LONGEST_SILENCE: Nanos = Nanos(1_000_000_000);
/// When a scheduler ends a job, its signal reaches all ranks within this time.
const LONGEST_ROUND_OF_SIGNALS: Nanos = Nanos(500_000_000);
/// A launcher takes longer than this to notice a death and kill the other ranks.
const QUICKEST_LAUNCHER: Nanos = Nanos(3_000_000);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Manner {
    Signal(u32),
    /// With this status, and without `MPI_Finalize`.
    Exit(u32),
    /// The same, while it was waiting in MPI.
    Abandoned(u32),
    Abort(i32),
    /// By MPI's fatal error handler, with this code.
    MpiError(i32),
    /// By a signal that cannot be caught.
    Killed,
    /// By such a signal or with its host, at some time after it was last seen.
    Vanished,
}

impl Manner {
    /// Whether one of the process's threads has brought it about.
    pub(crate) fn is_own_doing(self) -> bool {
        match self {
            Self::Signal(signal) => EndingKind::OWN_SIGNALS.contains(&signal),
            Self::Exit(_) | Self::Abort(_) | Self::MpiError(_) => true,
            Self::Abandoned(_) | Self::Killed | Self::Vanished => false,
        }
    }
}

/// The process that went first, in a run that died.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub process: u32,
    /// For one that vanished, its last sign of life.
    pub time: Nanos,
    pub manner: Manner,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub window: TimeRange,
    pub failure: Option<Failure>,
    pub events_from: Option<Nanos>,
}

impl Extent {
    /// The part of `window` in which all rows have their events.
    pub fn with_events(&self, window: TimeRange) -> TimeRange {
        TimeRange::new(
            self.events_from.map_or(window.start, |from| from.clamp(window.start, window.end.max(window.start))),
            window.end,
        )
    }
}

/// Notes when a process left `MPI_Init` and entered `MPI_Finalize`.
#[derive(Clone, Copy)]
pub(crate) struct MpiSpan {
    init: [Option<RegionId>; 2],
    finalize: Option<RegionId>,
    initialised: Option<Nanos>,
    finalising: Option<Nanos>,
    /// `None` if the recording was never switched.
    is_paused: Option<bool>,
}

impl MpiSpan {
    pub fn new(tables: &Tables) -> Self {
        let init = ["MPI_Init", "MPI_Init_thread"].map(|name| tables.region_named(name));
        Self {
            init,
            finalize: tables.region_named("MPI_Finalize"),
            initialised: None,
            finalising: None,
            is_paused: None,
        }
    }

    fn may_note(&self, event: &Event) -> bool {
        match *event {
            Event::Leave { region } => self.init.contains(&Some(region)),
            Event::Enter { region, .. } => self.finalize == Some(region),
            _ => matches!(event, Event::Recording { .. }),
        }
    }

    /// That of each of this worker's processes, from the few chunks that tell of it.
    pub fn look_up<'a>(
        source: EventStore<'a>,
        partition: &Partition,
        chunk_tables: &ChunkTables,
        progress: &Progress,
    ) -> Result<Vec<Self>> {
        progress.begin("Finding the start and end of MPI", partition.processes().len() as u64);
        let empty = Self::new(&source.catalog.tables);
        let of_row = |used: &mut Option<RowCursor<'a>>, row: u32| -> Result<Self> {
            let cursor = RowCursor::new(source, RowId(row), chunk_tables.chunks(RowId(row)), used.take());
            let (cursor, mut span) = (used.insert(cursor), empty);
            for range in cursor.ranges_with(|event| empty.may_note(event)) {
                cursor.seek(range);
                while cursor.advance() {
                    span.observe(cursor.current(), cursor);
                }
                progress.check()?;
            }
            cursor.finish().map(|()| span)
        };
        let of_process = |used: &mut Option<RowCursor<'a>>, process: &Process| {
            let mut span = of_row(used, process.rows.start)?;
            let others = (process.rows.start + 1..process.rows.end).into_par_iter().map_init(|| None, of_row);
            others.collect::<Result<Vec<_>>>()?.into_iter().for_each(|next| span.absorb(next));
            source.shards.release();
            progress.advance(1)?;
            Ok(span)
        };
        source.catalog.processes[partition.processes()].par_iter().map_init(|| None, of_process).collect()
    }
}

impl Observer for MpiSpan {
    const NEEDS_FIRST_ROW: bool = false;

    fn for_row(&self, _: RowId) -> Self {
        Self { initialised: None, finalising: None, is_paused: None, ..*self }
    }

    fn needs(&self) -> impl Fn(&Event) -> bool + Send + Sync + 'static {
        let span = *self;
        move |event| span.may_note(event)
    }

    fn absorb(&mut self, next: Self) {
        self.initialised = next.initialised.or(self.initialised);
        self.finalising = next.finalising.or(self.finalising);
        self.is_paused = next.is_paused.or(self.is_paused);
    }

    #[inline(always)]
    fn observe(&mut self, step: LentStep, cursor: &RowCursor) {
        match *step.event {
            Event::Leave { region } if self.init.contains(&Some(region)) && !cursor.is_inferred() => {
                self.initialised = Some(step.time)
            }
            Event::Enter { region, .. } if self.finalize == Some(region) => self.finalising = Some(step.time),
            // MPI may end unseen from here on.
            Event::Recording { on: false } if !cursor.is_inferred() => self.is_paused = Some(true),
            Event::Recording { on: true } => self.is_paused = Some(false),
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
            let totals = || process.row_ids().filter_map(|row| source.catalog.rows[row.index()].summarised.as_ref());
            let stated = |edge: usize| {
                totals().find_map(|totals| totals.head.mpi_edges[edge]).map(|tick| source.time_of(process, tick))
            };
            let (initialised, finalising) =
                (span.initialised.map(aligned).or(stated(0)), span.finalising.map(aligned).or(stated(1)));
            own.start = own.start.into_iter().chain(initialised).min();
            own.end = own.end.max(Some(finalising.unwrap_or(duration)));
            if let Some((EndingKind::Exited, _)) = process.ending {
                own.has_ended_well |= finalising.is_some();
                let has_deserted = initialised.is_some() && finalising.is_none() && span.is_paused != Some(true);
                own.deserters.extend(has_deserted.then_some(position as u32));
            }
        }
        let all = workers.all_gather(own)?;
        let start = all.iter().filter_map(|ends| ends.start).min().unwrap_or_default();
        let end = all.iter().filter_map(|ends| ends.end).max().unwrap_or(duration);
        let has_ended_well = all.iter().any(|ends| ends.has_ended_well);
        let deaths = deaths(source, &Vec::from_iter(all.into_iter().flat_map(|ends| ends.deserters)), has_ended_well);
        let failure = first_failure(&deaths, &source.catalog.processes);
        let cut_off = failure.or(deaths.first().copied()).map_or(end, |death| death.time);
        let windows = [TimeRange::new(start, end.min(cut_off)), TimeRange::new(start, end)];
        let window =
            windows.into_iter().find(|window| !window.is_empty()).unwrap_or(TimeRange::new(Nanos(0), duration));
        Ok(Self { window, failure, events_from: source.events_from() })
    }
}

/// The processes that ended before their time, the first first. `deserters` is sorted.
fn deaths(source: EventStore, deserters: &[u32], has_ended_well: bool) -> Vec<Failure> {
    let catalog = source.catalog;
    let is_any_cut_off = catalog
        .processes
        .iter()
        .any(|process| matches!(process.ending, None | Some((EndingKind::Signalled | EndingKind::Killed, _))));
    let death = |(process, position): (&Process, u32)| {
        let manner = match process.ending {
            Some((EndingKind::Signalled, signal)) => Manner::Signal(signal),
            Some((EndingKind::Abandoned, status)) => Manner::Abandoned(status),
            Some((EndingKind::Aborted, code)) => Manner::Abort(code as i32),
            Some((EndingKind::MpiError, code)) => Manner::MpiError(code as i32),
            Some((EndingKind::Exited, status))
                if (status != 0 || is_any_cut_off) && deserters.binary_search(&position).is_ok() =>
            {
                Manner::Exit(status)
            }
            None if !has_ended_well && !catalog.losses.damaged_ranks.contains(process.rank) => Manner::Vanished,
            Some((EndingKind::Killed, _)) if !has_ended_well => Manner::Killed,
            _ => return None,
        };
        Some(Failure { process: position, time: source.time_of(process, process.last_tick), manner })
    };
    let mut deaths: Vec<Failure> = catalog.processes.iter().zip(0..).filter_map(death).collect();
    deaths.sort_by_key(|death| death.time);
    deaths
}

/// `None` when all were ended from outside, as at a time limit, or when the trace cannot tell who went first.
fn first_failure(deaths: &[Failure], processes: &[Process]) -> Option<Failure> {
    let is_from_outside = |death: &&Failure| !death.manner.is_own_doing() && death.manner != Manner::Killed;
    let killed = deaths.iter().find(|death| death.manner == Manner::Vanished).copied();
    let seen = deaths.iter().find(|death| death.manner != Manner::Vanished);
    let last = deaths.last()?.time;
    match (killed, seen) {
        // Had the same signal ended it, it would have said so.
        (Some(killed), Some(seen)) if is_from_outside(&seen) && killed.time + LONGEST_ROUND_OF_SIGNALS < seen.time => {
            Some(killed)
        }
        (Some(killed), _) if killed.time + LONGEST_SILENCE < seen.map_or(last, |seen| seen.time) => Some(killed),
        // Without its keeper, another may have gone first or at the same time.
        (Some(killed), Some(seen))
            if seen.manner == Manner::Killed && killed.time <= seen.time + LONGEST_ROUND_OF_SIGNALS =>
        {
            None
        }
        (_, Some(seen)) if seen.manner == Manner::Killed => went_alone(deaths, processes).then_some(*seen),
        (_, Some(seen)) if is_from_outside(&seen) => {
            let with_it = deaths.iter().filter(|death| death.time <= seen.time + LONGEST_ROUND_OF_SIGNALS).count();
            (2 * with_it <= processes.len()).then_some(*seen)
        }
        (_, seen) => seen.copied(),
    }
}

/// Whether the first of `deaths` was killed by itself, and not in one round with all others. A round takes a moment on
/// one host, and longer to reach the next.
fn went_alone(deaths: &[Failure], processes: &[Process]) -> bool {
    let [first, second, ..] = deaths else { return processes.len() > 1 };
    let host = |death: &Failure| processes[death.process as usize].host;
    let lead = second.time - first.time;
    let neighbours = || deaths[1..].iter().filter(|death| host(death) == host(first)).map(|death| death.time);
    let round = neighbours().next().zip(neighbours().next_back()).map(|(next, last)| last - next);
    second.manner != Manner::Killed
        || lead > LONGEST_ROUND_OF_SIGNALS
        || round.is_some_and(|round| lead > QUICKEST_LAUNCHER.max(round))
}
