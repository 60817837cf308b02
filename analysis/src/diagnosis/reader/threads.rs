//! Reads what threads wait for within a process: teams, barriers and locks.

use rankline_trace_format::{Event, LockId, RegionId, Role, SiteId, ThreadKind};

use super::row::Open;
use super::{Reading, team_waits};
use crate::catalog::{RowId, TimeClass, states};
use crate::diagnosis::account::Use;
use crate::diagnosis::dependencies::{Dependency, Reason};
use crate::diagnosis::timeline::{Call, add_dependencies};
use crate::diagnosis::waits::WaitKind;
use crate::events::{LentStep, RowCursor};

/// Stands for the turn in an ordered loop, which passes from thread to thread like a lock.
const TURN: LockId = LockId(u64::MAX);

impl Reading<'_> {
    #[inline(never)]
    pub(super) fn enter_runtime(
        &mut self,
        class: TimeClass,
        region: RegionId,
        site: Option<SiteId>,
        cursor: &RowCursor,
    ) {
        let open = match class {
            TimeClass::Barrier if self.teams.is_in_team() => {
                self.teams.enter_barrier(self.row.now, self.row.moment());
                Open::Barrier
            }
            TimeClass::Lock => Open::Lock,
            TimeClass::Ordered => Open::Ordered,
            TimeClass::DeviceWait | TimeClass::DeviceCall => Open::Device,
            _ => return,
        };
        self.open(open, region, site, cursor.stack().len());
    }

    /// Whether what is open has a part in the window.
    fn is_open_in_window(&self) -> bool {
        self.row.is_inside || self.row.opened < self.row.now
    }

    /// Ends what is open, which is no MPI call. It `is_left`, or else a region is entered within it.
    #[inline(never)]
    pub(super) fn close_thread_call(&mut self, is_left: bool) {
        match self.row.open {
            Open::Barrier if self.is_open_in_window() => {
                let call = self.push_call(if is_left { Use::OpenMp } else { Use::OpenMpWaiting });
                self.teams.note_barrier_call(call, is_left);
            }
            Open::Ordered if self.is_open_in_window() => {
                let call = self.push_call(Use::OpenMp);
                self.teams.note_lock_call(TURN, WaitKind::Ordered, call);
            }
            Open::Device if self.is_open_in_window() => self.close_device_call(),
            Open::Unborn if self.row.opened < self.row.now => _ = self.push_call(Use::Absent),
            Open::Idle => self.dissolve(Use::OpenMpIdle),
            _ => self.dissolve(Use::OpenMp),
        }
    }

    /// After `region` has been left.
    #[inline(never)]
    pub(super) fn return_from(&mut self, region: RegionId, cursor: &RowCursor) {
        let (tables, top) = (&self.context.catalog.tables, cursor.stack().last().map(|top| top.region));
        let is_in_critical = top.is_some_and(|top| tables.region(top).role == Role::Critical);
        if tables.region(region).role == Role::CriticalBlock && !is_in_critical {
            self.note_release(TURN);
        }
        match top {
            // After a task, the thread is back in the barrier that ran it.
            Some(top) if self.class(top) == TimeClass::Barrier && self.teams.is_in_team() => {
                self.teams.resume_barrier(self.row.now, self.row.moment());
                self.open(Open::Barrier, top, None, cursor.stack().len());
            }
            _ => self.idle_if_due(cursor),
        }
    }

    fn idle_if_due(&mut self, cursor: &RowCursor) {
        let is_free = cursor.stack().is_empty() && !self.teams.is_in_team() && self.row.open == Open::Nothing;
        if is_free && self.row.kind == ThreadKind::OpenMpWorker {
            self.row.break_polls();
            self.open(Open::Idle, states::APPLICATION, None, 0);
        }
    }

    fn note_release(&mut self, lock: LockId) {
        if self.row.now > self.window.start {
            self.teams.note_release(lock, self.row.row, self.row.now, self.row.moment());
        }
    }

    pub(super) fn take_threading(&mut self, step: LentStep, cursor: &RowCursor) {
        let (row, is_free) = (self.row.row, self.row.open == Open::Nothing);
        let is_unbroken = is_free && self.row.is_inside && self.row.last_left < self.row.now;
        match *step.event {
            Event::Fork { .. } => {
                if is_unbroken {
                    self.push_point();
                }
                self.teams.fork(row, self.context.catalog.rows[row.index()].thread, step.time, self.row.moment());
                self.read.usage.forks += u64::from(self.row.is_counted());
                self.row.is_in_runtime = true;
            }
            Event::TeamBegin { master, level, size, .. } => {
                let is_idle = self.row.open == Open::Idle;
                let idle_call = (is_idle && self.is_open_in_window()).then(|| {
                    self.note_pauses_while_idle();
                    self.push_call(Use::OpenMpIdle)
                });
                if is_idle && idle_call.is_none() {
                    self.dissolve(Use::OpenMpIdle);
                }
                self.teams.begin((master, level, step.time), size, idle_call);
                self.row.is_in_runtime = false;
            }
            Event::TeamEnd { master, .. } => {
                if is_unbroken {
                    self.push_point();
                }
                self.teams.end();
                self.row.is_in_runtime = self.context.catalog.rows[row.index()].thread == master;
                self.idle_if_due(cursor);
            }
            Event::LockAcquired { lock } if self.row.open == Open::Lock && self.row.opened < self.row.now => {
                let call = self.push_call(Use::OpenMp);
                self.teams.note_lock_call(lock, WaitKind::Lock, call);
            }
            Event::LockReleased { lock } => self.note_release(lock),
            Event::Join {} => self.row.is_in_runtime = false,
            _ => {}
        }
        self.update_use();
    }

    /// Gives the calls their waits and dependencies, once all rows have been read.
    pub(super) fn resolve_threads(&mut self) {
        let (first_row, timelines, graph) = (self.first_row, &mut self.read.timelines[..], &mut self.read.graph);
        if !(self.teams.is_empty() && self.later_teams.is_empty()) {
            self.later_teams.insert(0, std::mem::take(&mut self.teams));
            graph.barriers = team_waits::resolve(first_row, timelines, std::mem::take(&mut self.later_teams));
        }

        // A thread starts once the first has come far enough to create it.
        let mut dependencies = Vec::new();
        for position in 1..timelines.len() {
            let Some(&Call { left, service: Use::Absent, .. }) = timelines[position].calls.first() else { continue };
            let (moment, time) = timelines[0].moment_at(self.window, left, 0);
            timelines[position].calls[0].depend_on(time);
            let start = Dependency::After { row: first_row, moment, reason: Reason::Start };
            dependencies.push((RowId(first_row.0 + position as u32), (0, start)));
        }
        add_dependencies(timelines, first_row, &mut dependencies);
    }
}
