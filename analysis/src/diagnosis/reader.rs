//! Reads one process's steps into timelines, and adds up what it used.

use std::cell::RefCell;

use rankline_trace_format::{Nanos, TimeRange, *};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::code_usage::{CodeUsage, Situation};
use super::teams::Teams;
use super::timeline::{Call, RegionTimes, Timeline};
use super::values::Transfers;
use crate::catalog::{Catalog, Process, RowId, TimeClass, states};
use crate::events::{RowCursor, Step};
use crate::matching::{Moment, Observer, PostContext};

/// Blame looks at a row up to a send. A stretch shorter than this is not cut there, which halves the history.
const SHORTEST_CUT: Nanos = Nanos(10_000);
pub(super) const SMALL_MESSAGE_BYTES: u64 = 1024;

/// One rank's calls to an MPI function from one place.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct CallUsage {
    pub region: RegionId,
    pub site: Option<SiteId>,
    pub calls: u64,
    pub time: Nanos,
    pub bytes: u64,
}

/// What one rank used within the window.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Usage {
    pub mpi_calls: Box<[CallUsage]>,
    pub sent: Transfers,
    pub small_sends: u64,
    pub read: Transfers,
    pub written: Transfers,
    /// In MPI-IO and other file calls.
    pub io_time: Nanos,
    /// The main thread's useful time outside parallel regions.
    pub serial_time: Nanos,
    pub events: u64,
    pub code: Option<Box<CodeUsage>>,
}

/// Buffers that all processes read on a core share.
struct Scratch {
    times: RegionTimes,
    regions: usize,
    mpi_calls: FxHashMap<(RegionId, Option<SiteId>), CallUsage>,
}

thread_local! {
    static SPARE: RefCell<Option<Box<Scratch>>> = const { RefCell::new(None) };
}

/// The outermost MPI call that a row is in.
#[derive(Clone, Copy)]
struct MpiCall {
    depth: usize,
    entered: Nanos,
    usage: CallUsage,
    completes: bool,
}

pub(super) struct ProcessReader<'a> {
    pub timelines: Vec<Timeline>,
    pub usage: Usage,
    reading: Option<Box<Reading<'a>>>,
}

impl<'a> ProcessReader<'a> {
    pub fn new(catalog: &'a Catalog, process: &Process, classes: &'a [TimeClass], window: TimeRange) -> Self {
        let regions = classes.len();
        let spare = SPARE.take().filter(|spare| spare.regions == regions);
        let scratch = spare.unwrap_or_else(|| {
            Box::new(Scratch { times: RegionTimes::new(regions), regions, mpi_calls: FxHashMap::default() })
        });
        let reading = Reading {
            catalog,
            classes,
            window,
            scratch,
            first_row: RowId(process.rows.start),
            timelines: Vec::with_capacity(process.rows.len()),
            usage: Usage::default(),
            teams: Teams::default(),
            row: RowState::new(RowId(process.rows.start), window),
        };
        Self { timelines: Vec::new(), usage: Usage::default(), reading: Some(Box::new(reading)) }
    }
}

impl Observer for ProcessReader<'_> {
    #[inline(always)]
    fn observe(&mut self, row: RowId, step: &Step, cursor: &RowCursor) {
        if let Some(reading) = &mut self.reading {
            reading.take(row, step, cursor);
        }
    }

    #[inline(always)]
    fn post_context(&self) -> PostContext {
        let of = |reading: &Reading| PostContext {
            call_entered: reading.row.mpi.map(|call| call.entered),
            moment: Moment { outside: reading.row.outside, calls: reading.row.timeline.calls.len() as u32 },
        };
        self.reading.as_deref().map(of).unwrap_or_default()
    }

    fn finish_row(&mut self) {
        if let Some(reading) = &mut self.reading {
            reading.finish_row();
        }
    }

    fn finish(&mut self) {
        let Some(reading) = self.reading.take() else { return };
        let Reading { mut scratch, mut timelines, usage, teams, first_row, .. } = *reading;
        teams.resolve(first_row, &mut timelines);
        let mpi_calls = scratch.mpi_calls.drain().map(|(_, usage)| usage).collect();
        (self.timelines, self.usage) = (timelines, Usage { mpi_calls, ..usage });
        SPARE.set(Some(scratch));
    }
}

struct RowState {
    row: RowId,
    timeline: Timeline,
    now: Nanos,
    state: Option<RegionId>,
    state_since: Nanos,
    outside: u64,
    outside_at_last_call: u64,
    /// Where the stretch of history that is being gathered starts.
    stretch_start: Nanos,
    mpi: Option<MpiCall>,
    has_sent: bool,
    /// The barrier that the row is waiting in, rather than running a task, and since when.
    barrier: Option<(RegionId, Nanos)>,
    idle_since: Option<Nanos>,
}

impl RowState {
    fn new(row: RowId, window: TimeRange) -> Self {
        let (now, timeline) = (window.start, Timeline::default());
        Self {
            row,
            timeline,
            now,
            state: None,
            state_since: now,
            outside: 0,
            outside_at_last_call: 0,
            stretch_start: now,
            mpi: None,
            has_sent: false,
            barrier: None,
            idle_since: Some(now),
        }
    }
}

struct Reading<'a> {
    catalog: &'a Catalog,
    classes: &'a [TimeClass],
    window: TimeRange,
    scratch: Box<Scratch>,
    first_row: RowId,
    timelines: Vec<Timeline>,
    usage: Usage,
    teams: Teams,
    row: RowState,
}

impl Reading<'_> {
    #[inline(always)]
    fn clamp(&self, time: Nanos) -> Nanos {
        time.max(self.window.start).min(self.window.end)
    }

    #[inline(always)]
    fn spend(&mut self, until: Nanos) {
        let row = &mut self.row;
        let elapsed = until - std::mem::replace(&mut row.now, until);
        let Some(state) = row.state.filter(|_| elapsed.0 > 0) else { return };
        let (class, time) = (self.classes[state.0 as usize], &mut row.timeline.time);
        match class {
            TimeClass::Unknown => time.unknown += elapsed,
            TimeClass::Tracer => time.tracer += elapsed,
            _ if row.mpi.is_some() => time.mpi += elapsed,
            TimeClass::Barrier | TimeClass::Runtime => {
                time.openmp += elapsed;
                row.outside += elapsed.0;
            }
            _ => {
                time.useful += elapsed;
                row.outside += elapsed.0;
                row.timeline.last_useful = until;
                if class == TimeClass::Io {
                    self.usage.io_time += elapsed;
                }
                if row.row == self.first_row && !self.teams.is_in_team() {
                    self.usage.serial_time += elapsed;
                }
            }
        }
        if row.mpi.is_none() && row.barrier.is_none() {
            self.scratch.times.add(state, elapsed.0 as i64);
        }
    }

    /// Ends the stretch of history at `end`.
    fn cut(&mut self, end: Nanos) {
        if end > self.row.stretch_start {
            self.row.timeline.push_stretch(end - self.row.stretch_start, &mut self.scratch.times);
            self.row.stretch_start = end;
        }
    }

    /// Adds a call that ends now, and gives its number.
    fn push_call(&mut self, region: RegionId, entered: Nanos) -> usize {
        let entered = entered.max(self.row.stretch_start);
        self.cut(entered);
        let RowState { row, now, outside, has_sent, ref mut timeline, .. } = self.row;
        // A row's history stays far below 4 GiB, as its calls would fill the memory first.
        let history_end = timeline.history.len() as u32;
        let call = Call {
            entered,
            left: now,
            released: entered,
            region,
            cause: row,
            history_end,
            is_exchange: has_sent,
            ..Call::default()
        };
        timeline.calls.push(call);
        varint::put(&mut timeline.outside, outside - std::mem::replace(&mut self.row.outside_at_last_call, outside));
        (self.row.stretch_start, self.row.has_sent) = (now, false);
        self.row.timeline.calls.len() - 1
    }

    #[inline(always)]
    fn take(&mut self, row: RowId, step: &Step, cursor: &RowCursor) {
        self.row.row = row;
        let now = self.clamp(step.time);
        if now != self.row.now {
            self.spend(now);
        }
        // The window holds its end too: the last rank enters MPI_Finalize there.
        let is_inside = now == step.time;
        self.usage.events += u64::from(is_inside);
        match step.event {
            Event::Enter { region, site } if self.row.mpi.is_none() => {
                if self.classes[region.0 as usize] == TimeClass::Mpi {
                    self.end_barrier_wait();
                    let usage = CallUsage { region, site, calls: 1, ..CallUsage::default() };
                    self.row.mpi =
                        Some(MpiCall { depth: cursor.stack().len(), entered: step.time, usage, completes: false });
                } else if self.teams.is_in_team() {
                    self.end_barrier_wait();
                    if self.classes[region.0 as usize] == TimeClass::Barrier {
                        self.teams.enter_barrier(now);
                        self.row.barrier = Some((region, now));
                    }
                }
            }
            Event::Enter { .. } => {}
            Event::Leave { .. } => match self.row.mpi {
                Some(call) if call.depth > cursor.stack().len() => self.leave_mpi(call, step, cursor),
                None if self.teams.is_in_team() => self.resume_barrier_wait(cursor),
                _ => {}
            },
            _ => self.take_other(step, is_inside, cursor),
        }
        if std::mem::replace(&mut self.row.state, cursor.state()) != self.row.state {
            self.row.state_since = now;
        }
    }

    #[inline]
    fn leave_mpi(&mut self, call: MpiCall, step: &Step, cursor: &RowCursor) {
        self.row.mpi = None;
        let (entered, CallUsage { region, site, calls, bytes, .. }) = (self.clamp(call.entered), call.usage);
        let time = self.row.now - entered;
        if time.0 > 0 || self.window.contains(step.time) && call.entered >= self.window.start {
            let usage = self.scratch.mpi_calls.entry((region, site)).or_insert(CallUsage {
                region,
                site,
                ..CallUsage::default()
            });
            usage.calls = usage.calls.saturating_add(calls);
            usage.bytes = usage.bytes.saturating_add(bytes);
            usage.time += time;
            if call.completes {
                self.push_call(region, entered);
            } else {
                self.scratch.times.add(region, time.0 as i64);
            }
            if self.catalog.tables.region(region).role == Role::FileIo {
                self.usage.io_time += time;
            }
        }
        if self.teams.is_in_team() {
            self.resume_barrier_wait(cursor);
        }
    }

    fn end_barrier_wait(&mut self) {
        if let Some((region, since)) = self.row.barrier.take().filter(|&(_, since)| since < self.row.now) {
            let call = self.push_call(region, since);
            self.teams.note_barrier_call(self.row.row, call);
        }
    }

    /// After a task, the thread is back in the barrier that ran it.
    fn resume_barrier_wait(&mut self, cursor: &RowCursor) {
        self.end_barrier_wait();
        let top = cursor.stack().last().filter(|top| self.classes[top.region.0 as usize] == TimeClass::Barrier);
        self.row.barrier = top.map(|top| (top.region, self.row.now));
    }

    #[inline(never)]
    fn take_other(&mut self, step: &Step, is_inside: bool, cursor: &RowCursor) {
        let (row, now) = (self.row.row, self.row.now);
        let (mut completes, mut moved) = (false, 0);
        match step.event {
            Event::Send { bytes, request, .. } => {
                (completes, moved) = (request.is_none(), bytes);
                self.row.has_sent = true;
                if is_inside {
                    self.usage.sent.add(bytes);
                    self.usage.small_sends += u64::from(bytes <= SMALL_MESSAGE_BYTES);
                }
                self.cut_at_post();
            }
            Event::ReceivePost { request: Some(_), .. } | Event::CollectiveBegin { request: Some(_), .. } => {
                self.cut_at_post()
            }
            Event::Receive { bytes, .. } => (completes, moved) = (true, bytes),
            Event::RequestComplete { .. } => completes = true,
            Event::CollectiveEnd { sent, received, .. } => (completes, moved) = (true, sent.saturating_add(received)),
            Event::RmaTransfer { sent, received, .. } => moved = sent.saturating_add(received),
            Event::IoEnd { op: op @ (IoOp::Read | IoOp::Write), bytes, .. } if is_inside => {
                moved = bytes;
                if op == IoOp::Read { self.usage.read.add(bytes) } else { self.usage.written.add(bytes) }
            }
            Event::UnrecordedCalls { region, calls, .. }
                if is_inside && self.classes[region.0 as usize] == TimeClass::Mpi =>
            {
                let site = self.row.mpi.filter(|call| call.usage.region == region).and_then(|call| call.usage.site);
                let usage = self.scratch.mpi_calls.entry((region, site)).or_insert(CallUsage {
                    region,
                    site,
                    ..CallUsage::default()
                });
                usage.calls = usage.calls.saturating_add(calls);
            }
            Event::Sample { .. } | Event::CounterValue { .. } if is_inside => {
                let RowState { state, state_since, mpi, ref timeline, .. } = self.row;
                let is_computing = mpi.is_none() && state.is_some_and(|id| self.classes[id.0 as usize].is_computing());
                let situation =
                    Situation { row, time: now, state, state_since, is_computing, useful: timeline.time.useful };
                CodeUsage::take(&mut self.usage.code, &self.catalog.tables, step.event, situation);
            }
            Event::Fork { .. } => self.teams.fork(self.catalog.rows[row.index()].thread, step.time),
            Event::TeamBegin { master, level, .. } => {
                let is_pooled =
                    self.catalog.rows[row.index()].kind == ThreadKind::OpenMpWorker && self.row.mpi.is_none();
                let idle = self.row.idle_since.take().filter(|&since| is_pooled && since < now);
                let idle_call = idle.map(|since| self.push_call(states::APPLICATION, since));
                self.teams.begin(row, master, level, step.time, idle_call);
            }
            Event::TeamEnd { .. } => {
                self.end_barrier_wait();
                self.teams.end();
                self.row.idle_since = (!self.teams.is_in_team()).then_some(now);
            }
            Event::LockAcquired { lock } if self.row.mpi.is_none() && self.row.barrier.is_none() => {
                let asking =
                    cursor.stack().last().filter(|top| self.classes[top.region.0 as usize] == TimeClass::Runtime);
                let asking = asking.map(|top| (top.region, self.clamp(top.entered).max(self.row.stretch_start)));
                if let Some((region, asked)) = asking.filter(|&(_, asked)| asked < now) {
                    // The time moves from the history to the call.
                    self.scratch.times.add(region, -((now - asked).0 as i64));
                    let call = self.push_call(region, asked);
                    self.teams.note_lock_call(lock, row, call);
                }
            }
            Event::LockReleased { lock } if is_inside => self.teams.note_release(lock, row, now),
            _ => {}
        }
        if let Some(call) = &mut self.row.mpi {
            call.completes |= completes;
            call.usage.bytes = call.usage.bytes.saturating_add(if is_inside { moved } else { 0 });
        }
    }

    #[inline]
    fn cut_at_post(&mut self) {
        let entered = self.row.mpi.map_or(self.row.now, |call| self.clamp(call.entered));
        if entered - self.row.stretch_start >= SHORTEST_CUT {
            self.cut(entered);
        }
    }

    fn finish_row(&mut self) {
        self.spend(self.window.end);
        self.row.barrier = None;
        self.push_call(states::APPLICATION, self.window.end);
        self.scratch.times.drain().for_each(drop);
        self.teams.finish_row();
        let next = RowState::new(RowId(self.row.row.0 + 1), self.window);
        let mut timeline = std::mem::replace(&mut self.row, next).timeline;
        timeline.calls.shrink_to_fit();
        timeline.history.shrink_to_fit();
        timeline.outside.shrink_to_fit();
        self.timelines.push(timeline);
    }
}
