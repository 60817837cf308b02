//! Divides a row's time into stretches and the calls between them, and gives each part its use.

use std::hash::BuildHasher;
use std::sync::Arc;

use rankline_trace_format::{Nanos, RegionId, SiteId, ThreadKind, TimeRange};
use rustc_hash::FxBuildHasher;

use super::Reading;
use super::files::FileCalls;
use super::mpi::{Messages, MpiCall, PollRun};
use super::off_cpu::OffCpu;
use crate::catalog::{RowId, TimeClass, states};
use crate::diagnosis::account::{ThreadTime, Use};
use crate::diagnosis::steps::{Interruptions, Step};
use crate::diagnosis::timeline::{Call, Timeline};
use crate::matching::Moment;

/// What a row is in that may turn out to be a call that can wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Open {
    Nothing,
    Mpi,
    Device,
    /// In the barrier itself, and not running a task.
    Barrier,
    Lock,
    Ordered,
    /// A worker between teams.
    Idle,
    /// A thread of the program that has not started.
    Unborn,
}

impl Open {
    /// Whether the regions that are entered meanwhile are part of it.
    #[inline(always)]
    pub fn encloses(self) -> bool {
        matches!(self, Self::Mpi | Self::Device)
    }
}

pub(super) struct RowState {
    pub row: RowId,
    pub kind: ThreadKind,
    pub timeline: Timeline,
    /// The time of the last event, held to the window, and whether it lay there anyway.
    pub now: Nanos,
    pub is_inside: bool,
    /// See [`crate::Selection`].
    pub is_selected: bool,
    /// Its useful time so far.
    pub useful: Nanos,
    pub state: Option<RegionId>,
    pub state_since: Nanos,
    pub state_use: Use,

    /// The stretch since the last call: its start, its time by use, the part inside runtimes, and its events.
    pub last_left: Nanos,
    pub spent: ThreadTime,
    pub inside: Nanos,
    pub events: u64,
    last_place: (RegionId, Option<SiteId>),
    /// Where the part of the history that is being gathered starts.
    pub history_start: Nanos,

    /// What is open, and from when.
    pub open: Open,
    pub opened: Nanos,
    pub open_region: RegionId,
    pub open_site: Option<SiteId>,
    pub open_depth: usize,
    /// The region around it.
    open_parent: Option<RegionId>,
    pub interruptions: Interruptions,

    pub mpi: MpiCall,
    pub messages: Messages,
    pub files: FileCalls,
    pub polls: Option<Box<PollRun>>,
    pub off_cpu: OffCpu,
    /// Between a fork and the start of its team, or the team's end and the join.
    pub is_in_runtime: bool,
}

impl RowState {
    pub fn new(row: RowId, kind: ThreadKind, window: TimeRange, timeline: Timeline) -> Self {
        Self {
            row,
            kind,
            timeline,
            now: window.start,
            is_inside: false,
            is_selected: true,
            useful: Nanos(0),
            state: None,
            state_since: window.start,
            state_use: Use::Absent,
            last_left: window.start,
            spent: ThreadTime::default(),
            inside: Nanos(0),
            events: 0,
            last_place: (states::APPLICATION, None),
            history_start: window.start,
            open: Open::Nothing,
            opened: window.start,
            open_region: states::APPLICATION,
            open_site: None,
            open_depth: 0,
            open_parent: None,
            interruptions: Interruptions::default(),
            mpi: MpiCall::default(),
            messages: Messages::default(),
            files: FileCalls::default(),
            polls: None,
            off_cpu: OffCpu::new(window.start),
            is_in_runtime: false,
        }
    }

    /// Whether what happens now is part of the sums.
    #[inline(always)]
    pub fn is_counted(&self) -> bool {
        self.is_inside && self.is_selected
    }

    /// Now, or the start of what is open.
    #[inline(always)]
    pub fn moment(&self) -> Moment {
        let (time, inside) = match &self.polls {
            Some(polls) if self.open == Open::Mpi => (polls.began, polls.inside_before),
            _ => (if self.open == Open::Nothing { self.now } else { self.opened }, self.inside),
        };
        let length = time - self.last_left;
        let inside = inside.min(length);
        Moment { calls: self.timeline.calls.len() as u32, outside: (length - inside).0, inside: inside.0 }
    }

    #[inline(always)]
    fn add(&mut self, used: Use, time: Nanos) {
        self.spent[used].0 += time.0;
        if !used.is_outside() {
            self.inside.0 += time.0;
        }
    }
}

/// What a thread's time in a region of this class counts as.
pub(super) fn use_of(class: TimeClass, may_wait_unseen: bool) -> Use {
    match class {
        TimeClass::Useful if may_wait_unseen => Use::Unrecorded,
        TimeClass::Useful | TimeClass::DeviceCall => Use::Computing,
        TimeClass::Io => Use::Io,
        TimeClass::Mpi => Use::Mpi,
        TimeClass::Barrier | TimeClass::TaskWait => Use::OpenMpWaiting,
        TimeClass::Lock | TimeClass::Ordered | TimeClass::TaskCreation => Use::OpenMp,
        TimeClass::DeviceWait | TimeClass::Offload => Use::Device,
        TimeClass::Copy => Use::Copies,
        TimeClass::Tracer => Use::Tracer,
        TimeClass::Unknown => Use::Unrecorded,
    }
}

impl Reading<'_> {
    #[inline(always)]
    pub(super) fn spend(&mut self, until: Nanos) {
        let row = &mut self.row;
        let elapsed = until - std::mem::replace(&mut row.now, until);
        match (row.open, row.state_use) {
            (Open::Nothing, used) => {
                row.add(used, elapsed);
                if let Use::Computing | Use::Io = used {
                    row.useful += elapsed;
                    row.off_cpu.working += elapsed;
                    row.off_cpu.in_files.0 += if used == Use::Io { elapsed.0 } else { 0 };
                    row.timeline.last_useful = until;
                    row.timeline.in_regions.0 += if row.state == Some(states::APPLICATION) { 0 } else { elapsed.0 };
                }
                if let Some(state) = row.state {
                    self.scratch.times.add(state, elapsed.0 as i64);
                }
            }
            (_, Use::Tracer) => row.interruptions.tracer += elapsed,
            (_, Use::Unrecorded) => row.interruptions.unrecorded += elapsed,
            _ => {}
        }
    }

    #[inline(always)]
    pub(super) fn change_state(&mut self, state: Option<RegionId>) {
        if self.row.state_use == Use::Unrecorded {
            self.end_unrecorded_state();
        }
        if self.row.open == Open::Unborn && state.is_some() {
            self.close_thread_call(false);
        }
        (self.row.state, self.row.state_since, self.row.is_in_runtime) = (state, self.row.now, false);
        self.update_use();
        if self.has_streams {
            self.note_activity();
        }
    }

    #[inline(never)]
    fn end_unrecorded_state(&mut self) {
        let RowState { row, state, state_since, now, is_selected, .. } = self.row;
        if is_selected || state.is_some_and(states::is_gap) {
            if row == self.first_row {
                Arc::make_mut(&mut self.main_gaps).push(TimeRange::new(state_since, now));
            }
            if state_since < now {
                self.phases.note_gap();
            }
        }
    }

    #[inline(always)]
    pub(super) fn update_use(&mut self) {
        let (is_in_team, is_worker) = (self.teams.is_in_team(), self.row.kind == ThreadKind::OpenMpWorker);
        self.row.state_use = match self.row.state {
            _ if !self.row.is_selected => Use::Unrecorded,
            _ if self.row.is_in_runtime => Use::OpenMp,
            Some(state) => self.facts(state).uses[usize::from(is_in_team)],
            None if !is_worker => Use::Absent,
            None if !is_in_team => Use::OpenMpIdle,
            None if self.context.lacks_openmp_waits => Use::Unrecorded,
            None => Use::Computing,
        };
    }

    /// It is called before the state changes to `region`.
    #[inline(always)]
    pub(super) fn open(&mut self, open: Open, region: RegionId, site: Option<SiteId>, depth: usize) {
        let row = &mut self.row;
        (row.open, row.opened, row.open_parent) = (open, row.now, row.state);
        (row.open_region, row.open_site, row.open_depth) = (region, site, depth);
    }

    /// What is open has turned out not to be a call that can wait, and becomes part of the stretch.
    #[inline]
    pub(super) fn dissolve(&mut self, used: Use) {
        let length = self.row.now - self.row.opened;
        if self.row.open == Open::Idle {
            self.note_pauses_while_idle();
        }
        let row = &mut self.row;
        let interruptions = std::mem::take(&mut row.interruptions).in_tail(length, length);
        row.add(used, length - interruptions.total());
        if used == Use::Io {
            row.useful += length - interruptions.tracer - interruptions.unrecorded;
        }
        if interruptions != Interruptions::default() {
            row.add(if used == Use::Io { Use::NoCoreWorking } else { Use::NoCore }, interruptions.no_core);
            row.add(Use::Tracer, interruptions.tracer);
            row.add(Use::Unrecorded, interruptions.unrecorded);
        }
        if !matches!(std::mem::replace(&mut row.open, Open::Nothing), Open::Idle | Open::Unborn) {
            self.scratch.times.add(row.open_region, length.0 as i64);
        }
    }

    pub(super) fn note_pauses_while_idle(&mut self) {
        let idle = TimeRange::new(self.row.opened, self.row.now);
        let first = self.main_gaps.partition_point(|gap| gap.end <= idle.start);
        let gaps = self.main_gaps[first..].iter().take_while(|gap| gap.start < idle.end);
        let paused = Nanos(gaps.map(|gap| gap.intersection(idle).duration().0).sum());
        self.row.interruptions.unrecorded = self.row.interruptions.unrecorded.max(paused);
    }

    /// Ends the part of the history at `end`.
    pub(super) fn cut(&mut self, end: Nanos) {
        if end > self.row.history_start {
            self.row.timeline.push_stretch(end - self.row.history_start, &mut self.scratch.times);
            self.row.history_start = end;
        }
    }

    /// Adds a call that takes no time, so that a new stretch begins.
    pub(super) fn push_point(&mut self) {
        self.row.break_polls();
        self.open(Open::Barrier, states::APPLICATION, None, 0);
        self.push_call(Use::OpenMp);
    }

    /// What is open becomes a call that ends now. Gives its number.
    pub(super) fn push_call(&mut self, service: Use) -> usize {
        self.cut(self.row.opened);
        let row = &mut self.row;
        row.settle_debts();
        let (entered, length) = (row.opened, row.now - row.opened);
        let is_mpi = std::mem::replace(&mut row.open, Open::Nothing) == Open::Mpi;
        let site = row.open_site.map(|site| self.context.catalog.tables.site(site).without_path);
        let place = (row.open_region, site);
        let step = Step {
            before: std::mem::take(&mut row.spent),
            events: std::mem::take(&mut row.events),
            team: self.teams.size(),
            site,
            is_left_out: !row.is_selected,
            place: FxBuildHasher.hash_one((std::mem::replace(&mut row.last_place, place), place, row.open_parent))
                as u16,
            is_mpi,
            is_exchange: is_mpi && row.messages.take_exchange(),
            interruptions: std::mem::take(&mut row.interruptions).in_tail(length, length),
        };
        let timeline = &mut row.timeline;
        step.put(timeline.steps.held());
        timeline.mpi_calls += u32::from(is_mpi);
        timeline.calls.push(Call {
            entered,
            left: row.now,
            released: entered,
            ready: entered,
            region: row.open_region,
            cause: row.row,
            // A row's history stays far below 4 GiB, as its calls would fill the memory first.
            history_end: timeline.history.len() as u32,
            service,
            can_wait: true,
            ..Call::default()
        });
        (row.last_left, row.history_start, row.inside) = (row.now, row.now, Nanos(0));
        timeline.calls.len() - 1
    }
}
