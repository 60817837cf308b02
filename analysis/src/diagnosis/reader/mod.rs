//! Reads one process's events into timelines, and adds up what it used.

mod devices;
mod files;
mod mpi;
mod off_cpu;
mod one_sided;
mod phases;
mod row;
mod team_waits;
mod teams;
mod threads;
mod usage;

use std::cell::RefCell;
use std::sync::{Arc, Mutex};

use rankline_trace_format::{
    Event, FileId, Nanos, Paradigm, RegionId, Role, SiteId, ThreadKind, TimeRange, property_names,
};

use self::one_sided::Epochs;
use self::phases::Phases;
use self::row::{Open, RowState};
use self::teams::Teams;
use self::usage::CallUsages;
pub use self::usage::payload;
pub(super) use self::usage::{CallUsage, SMALL_MESSAGE_BYTES, Usage};
use super::account::Use;
use super::code_usage::{CodeUsage, Situation};
use super::devices::DeviceLog;
use super::graph::ProcessGraph;
use super::partners::Partners;
use super::run_sums::{self, RunSums};
use super::selection::Selection;
use super::timeline::{RegionTimes, Sample, Timeline};
use crate::catalog::{Catalog, Process, RowId, TimeClass, classify, states};
use crate::events::{LentStep, RowCursor};
use crate::matching::{Observer, PostContext};

/// What is asked of a region at each of its calls.
#[derive(Clone, Copy)]
#[repr(align(8))]
struct RegionFacts {
    class: TimeClass,
    role: Role,
    /// Outside a team, and in one.
    uses: [Use; 2],
    may_be_phase: bool,
    is_chosen_phase: bool,
    is_finalize: bool,
}

/// What the readers of all processes share.
pub(super) struct Context<'a> {
    catalog: &'a Catalog,
    regions: Vec<RegionFacts>,
    window: TimeRange,
    /// Waiting in a team then looks like computing.
    lacks_openmp_waits: bool,
    selection: &'a Selection,
    first_files: Vec<FileId>,
    sums: Mutex<RunSums>,
}

impl<'a> Context<'a> {
    pub fn new(catalog: &'a Catalog, window: TimeRange, selection: &'a Selection) -> Self {
        let tables = &catalog.tables;
        let lacks_openmp_waits = tables.properties.contains_key(property_names::EXCLUDED_OPENMP_WAITS);
        let finalize = tables.region_named("MPI_Finalize");
        let facts = |((region, class), id): ((&crate::Region, TimeClass), RegionId)| RegionFacts {
            class,
            role: region.role,
            uses: [false, lacks_openmp_waits].map(|unseen| row::use_of(class, unseen)),
            may_be_phase: matches!(region.paradigm, Paradigm::User | Paradigm::Compiler) && id > states::UNDEFINED,
            is_chosen_phase: Some(id) == selection.phase,
            is_finalize: Some(id) == finalize,
        };
        Self {
            regions: tables.regions.iter().zip(classify(tables)).zip((0..).map(RegionId)).map(facts).collect(),
            selection,
            first_files: run_sums::first_ids(&tables.files),
            sums: Mutex::default(),
            catalog,
            window,
            lacks_openmp_waits,
        }
    }

    /// Of the processes that have been read.
    pub fn take_sums(&self) -> RunSums {
        self.sums.lock().map(|mut sums| std::mem::take(&mut *sums)).unwrap_or_default()
    }
}

/// Buffers that all processes read on a core share.
struct Scratch {
    times: RegionTimes,
    regions: usize,
    calls: CallUsages,
    /// An empty one with room.
    timeline: Timeline,
}

thread_local! {
    static SPARE: RefCell<Option<Box<Scratch>>> = const { RefCell::new(None) };
}

/// What is known of a process once it has been read.
#[derive(Default)]
pub(super) struct ProcessRead {
    pub timelines: Vec<Timeline>,
    pub graph: ProcessGraph,
    pub usage: Usage,
    pub partners: Partners,
}

pub(super) struct ProcessReader<'a> {
    pub read: ProcessRead,
    reading: Option<Box<Reading<'a>>>,
}

impl<'a> ProcessReader<'a> {
    /// `lifetime` is the process's.
    pub fn new(context: &'a Context<'a>, process: &Process, lifetime: Nanos) -> Self {
        let first_row = RowId(process.rows.start);
        let has_streams = process.row_ids().any(|row| context.catalog.rows[row.index()].stream.is_some());
        let mut reading = Reading::new(context, first_row, has_streams, Phases::default(), Arc::default());
        reading.row.off_cpu.spread(process.core_wait, lifetime);
        Self { read: ProcessRead::default(), reading: Some(reading) }
    }

    fn reading(&self) -> &Reading<'a> {
        self.reading.as_ref().expect("it is not finished")
    }
}

impl Observer for ProcessReader<'_> {
    /// Its phases and its pauses are those of its workers too.
    const NEEDS_FIRST_ROW: bool = true;

    fn for_row(&self, row: RowId) -> Self {
        let Reading { context, has_streams, phases, main_gaps, .. } = self.reading();
        let reading = Reading::new(context, row, *has_streams, phases.for_other_row(), main_gaps.clone());
        Self { read: ProcessRead::default(), reading: Some(reading) }
    }

    #[inline(always)]
    fn observe(&mut self, step: LentStep, cursor: &RowCursor) {
        if let Some(reading) = &mut self.reading {
            reading.take(step, cursor);
        }
    }

    fn absorb(&mut self, next: Self) {
        self.reading.as_mut().zip(next.reading).into_iter().for_each(|(own, next)| own.absorb(*next));
    }

    #[inline(always)]
    fn post_context(&self) -> PostContext {
        let of = |reading: &Reading| PostContext {
            call_entered: (reading.row.open == Open::Mpi).then_some(reading.row.mpi.entered),
            moment: reading.row.moment(),
        };
        self.reading.as_deref().map(of).unwrap_or_default()
    }

    fn finish_row(&mut self) {
        if let Some(reading) = &mut self.reading {
            reading.finish_row();
        }
    }

    fn finish(&mut self) {
        let Some(mut reading) = self.reading.take() else { return };
        reading.resolve_threads();
        reading.resolve_devices();
        reading.finish_phases();
        let Reading { mut scratch, read, context, sums, is_rank_selected, .. } = *reading;
        if is_rank_selected && let Ok(mut of_all) = context.sums.lock() {
            of_all.add(sums);
        }
        self.read = read;
        self.read.usage.calls = scratch.calls.drain().collect();
        SPARE.set(Some(scratch));
    }
}

struct Reading<'a> {
    context: &'a Context<'a>,
    regions: &'a [RegionFacts],
    window: TimeRange,
    scratch: Box<Scratch>,
    first_row: RowId,
    rows: usize,
    read: ProcessRead,
    teams: Teams,
    /// Those of the rows that have been absorbed.
    later_teams: Vec<Teams>,
    epochs: Epochs,
    phases: Phases,
    sums: RunSums,
    is_rank_selected: bool,
    /// When the first row was paused or lost. An idle worker does not notice that.
    main_gaps: Arc<Vec<TimeRange>>,
    has_streams: bool,
    devices: DeviceLog,
    row: RowState,
}

impl<'a> Reading<'a> {
    fn new(
        context: &'a Context,
        row: RowId,
        has_streams: bool,
        phases: Phases,
        main_gaps: Arc<Vec<TimeRange>>,
    ) -> Box<Self> {
        let (regions, process) = (context.regions.len(), context.catalog.process_of(row));
        let spare = SPARE.take().filter(|spare| spare.regions == regions);
        let mut scratch = spare.unwrap_or_else(|| {
            Box::new(Scratch {
                times: RegionTimes::new(regions),
                regions,
                calls: CallUsages::new(),
                timeline: Timeline::default(),
            })
        });
        let timeline = std::mem::take(&mut scratch.timeline);
        let mut reading = Box::new(Reading {
            context,
            regions: &context.regions,
            window: context.window,
            scratch,
            first_row: RowId(process.rows.start),
            rows: process.rows.len(),
            read: ProcessRead::default(),
            teams: Teams::default(),
            later_teams: Vec::new(),
            epochs: Epochs::default(),
            phases,
            sums: RunSums::default(),
            is_rank_selected: context.selection.has_rank(process.rank),
            main_gaps,
            has_streams,
            devices: DeviceLog::default(),
            row: RowState::new(row, context.catalog.rows[row.index()].kind, context.window, timeline),
        });
        reading.begin_row();
        reading
    }

    /// Adds what has been read of the next row.
    fn absorb(&mut self, Self { mut scratch, read, teams, phases, sums, devices, row, .. }: Self) {
        for more in scratch.calls.drain() {
            let usage = self.scratch.calls.of(more.region, more.site);
            usage.calls = usage.calls.saturating_add(more.calls);
            usage.bytes = usage.bytes.saturating_add(more.bytes);
            usage.time += more.time;
        }
        self.read.timelines.extend(read.timelines);
        self.read.usage.add(read.usage);
        self.read.partners.append(read.partners);
        self.read.graph.finalize = read.graph.finalize.or(self.read.graph.finalize);
        read.graph.sources.into_iter().for_each(|(comm, group)| self.note_sources(comm, group));
        self.later_teams.push(teams);
        if row.kind == ThreadKind::OpenMpWorker {
            self.phases.add_worker(&phases);
        }
        self.sums.add_thread(sums);
        self.devices.absorb(devices);
    }

    #[inline(always)]
    fn clamp(&self, time: Nanos) -> Nanos {
        time.max(self.window.start).min(self.window.end)
    }

    #[inline(always)]
    fn facts(&self, region: RegionId) -> &RegionFacts {
        &self.regions[region.0 as usize]
    }

    #[inline(always)]
    fn class(&self, region: RegionId) -> TimeClass {
        self.facts(region).class
    }

    #[inline(always)]
    fn take(&mut self, step: LentStep, cursor: &RowCursor) {
        if self.row.kind == ThreadKind::Accelerator {
            return self.take_on_stream(step, cursor);
        }
        let now = self.clamp(step.time);
        if self.phases.next_edge().is_some_and(|edge| edge <= now) {
            self.pass_edges(now);
        }
        if now != self.row.now {
            self.spend(now);
        }
        // The window holds its end too: the last rank enters MPI_Finalize there.
        self.row.is_inside = now == step.time;
        match *step.event {
            Event::Enter { region, site } => {
                self.row.off_cpu.note_edge(step.time, now);
                if !self.row.open.encloses() {
                    self.enter(region, site, step.time, cursor);
                }
            }
            Event::Leave { region } => {
                self.row.off_cpu.note_edge(step.time, now);
                if !self.row.open.encloses() || self.row.open_depth > cursor.stack().len() {
                    self.leave(region, step, cursor);
                }
            }
            _ => self.take_other(step, cursor),
        }
        let state = cursor.state();
        if state != self.row.state {
            self.change_state(state);
        }
        if self.row.is_counted() {
            self.read.usage.events += 1;
            if self.row.open == Open::Nothing && self.row.state_use == Use::Computing {
                self.row.events += 1;
            }
        }
    }

    #[inline(always)]
    fn enter(&mut self, region: RegionId, site: Option<SiteId>, time: Nanos, cursor: &RowCursor) {
        if self.row.open != Open::Nothing {
            self.close_thread_call(false);
        }
        let &RegionFacts { class, may_be_phase, is_chosen_phase, .. } = self.facts(region);
        if class == TimeClass::Useful && may_be_phase || is_chosen_phase {
            self.enter_phase(region, cursor.stack().len());
        }
        if class == TimeClass::Mpi {
            return self.enter_mpi(region, site, time, cursor);
        }
        self.row.break_polls();
        match class {
            TimeClass::Useful | TimeClass::Offload | TimeClass::Copy => {}
            TimeClass::Io => self.enter_file_call(region, site, cursor.stack().len()),
            _ => self.enter_runtime(class, region, site, cursor),
        }
    }

    #[inline(always)]
    fn leave(&mut self, region: RegionId, step: LentStep, cursor: &RowCursor) {
        if self.row.open == Open::Mpi {
            self.leave_mpi(step, cursor.is_inferred());
        } else {
            self.row.break_polls();
            if self.row.open != Open::Nothing {
                self.close_thread_call(true);
            }
            self.leave_file_call(cursor.stack().len());
            if self.class(region) == TimeClass::Copy {
                self.leave_copy(step, cursor);
            }
        }
        self.leave_phases(cursor.stack().len());
        if self.teams.is_in_team() || self.row.kind != ThreadKind::Application {
            self.return_from(region, cursor);
        }
    }

    #[inline(never)]
    fn take_other(&mut self, step: LentStep, cursor: &RowCursor) {
        match *step.event {
            Event::Sample { .. } | Event::Blocked { .. } | Event::CounterValue { .. } if self.row.is_counted() => {
                let RowState { row, now, state, state_since, open, state_use, .. } = self.row;
                let is_computing = open == Open::Nothing && matches!(state_use, Use::Computing | Use::Io);
                let useful = self.row.off_cpu.working;
                let situation = Situation { row, time: now, state, state_since, is_computing, useful };
                CodeUsage::take(&mut self.read.usage.code, &self.context.catalog.tables, *step.event, situation);
                if let (Event::Sample { stack, nanos }, true) = (*step.event, is_computing) {
                    self.row.timeline.samples.push(Sample { time: now, stack, nanos });
                }
            }
            Event::IoBegin { .. } | Event::IoEnd { .. } => self.take_file_operation(step),
            Event::Elapsed { span, asleep, no_core, excluded, yielded } => {
                let reading = off_cpu::Elapsed { span, asleep, no_core, excluded, yielded };
                self.row.take_elapsed(reading, step.time, self.window);
                self.note_sleep(Nanos(asleep));
            }
            Event::Awaited { .. } | Event::Copied { .. } => self.take_device_event(step, cursor),
            Event::Fork { .. }
            | Event::Join {}
            | Event::TeamBegin { .. }
            | Event::TeamEnd { .. }
            | Event::LockAcquired { .. }
            | Event::LockReleased { .. } => self.take_threading(step, cursor),
            _ => self.take_operation(step.event),
        }
    }

    fn begin_row(&mut self) {
        self.devices.begin_row();
        self.update_selection();
        match self.row.kind {
            ThreadKind::OpenMpWorker => self.open(Open::Idle, crate::states::APPLICATION, None, 0),
            ThreadKind::Application if self.row.row != self.first_row => {
                self.open(Open::Unborn, crate::states::APPLICATION, None, 0)
            }
            _ => {}
        }
    }

    fn finish_row(&mut self) {
        self.pass_edges(self.window.end);
        self.spend(self.window.end);
        self.leave_file_call(0);
        self.change_state(None);
        self.row.break_polls();
        if self.row.open != Open::Nothing {
            self.dissolve(if self.row.open == Open::Idle { Use::OpenMpIdle } else { Use::Absent });
        }
        self.push_point();
        self.finish_phases_of_row();
        self.count_sends();
        self.scratch.times.drain().for_each(drop);
        let timeline;
        (timeline, self.scratch.timeline) = std::mem::take(&mut self.row.timeline).split_off_room();
        self.read.timelines = vec![timeline];
    }
}
