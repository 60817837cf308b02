//! Parallel regions. A worker never sees its team end: it sleeps in the closing barrier until it is needed again. So
//! the master notes the end, and the writer records it for each worker.
//!
//! A cache line that moves between cores costs more than all the recording, so nothing that workers read is written
//! unless it has changed.

use std::sync::atomic::{AtomicBool, AtomicU64};

use rankline_trace_format::{Event, Role, Template, Ticks};

use super::Construct;
use super::gomp::LaunchCell;
use crate::adapters::thread::Thread;
use crate::core::lasting;
use crate::core::paths::CallFrame;
use crate::core::shared::{SharedTeam, instruction};

/// One master's team at one level, used again for each region.
pub struct Team {
    shared: &'static SharedTeam,
    pub(super) launch: LaunchCell,
    /// For OMPT, which hands workers nothing but a pointer to the team.
    pub(super) code: AtomicU64,
    pub(super) is_fork_recorded: AtomicBool,
}

/// A thread's part in a team.
pub struct Membership {
    team: &'static Team,
    /// The parallel construct.
    pub code: usize,
    is_master: bool,
    /// That of its `TeamEnd`.
    end: Option<Template>,
    is_recorded: bool,
    /// A worker that has reached the closing barrier.
    is_waiting: bool,
    /// A team has no part in the tasks that its master was running.
    pub outer_tasks: usize,
}

/// What a master keeps from fork to join.
#[derive(Clone, Copy)]
pub struct Fork {
    pub team: &'static Team,
    pub is_recorded: bool,
}

impl Thread {
    /// The team that this thread would fork now.
    pub(super) fn own_team(&mut self) -> &'static Team {
        let level = self.openmp.memberships.last().map_or(0, |membership| membership.team.shared.level) + 1;
        while self.openmp.teams.len() < level as usize {
            let (launch, code, is_fork_recorded) = Default::default();
            let shared = lasting::allocate::<SharedTeam>().expect("memory for a team; see `ulimit -v`");
            (shared.master, shared.level) = (self.recorder.id, self.openmp.teams.len() as u32 + 1);
            self.openmp.teams.push(Box::leak(Box::new(Team { shared, launch, code, is_fork_recorded })));
        }
        self.openmp.teams[level as usize - 1]
    }

    #[inline]
    pub(super) fn note_fork_site(&mut self, call: CallFrame) {
        self.openmp.fork_site = if self.recorder.is_recording() { self.recorder.sites.of_call(call) } else { None };
    }

    #[inline]
    pub(super) fn fork(&mut self, threads: u32, tick: Ticks) -> Fork {
        let is_recorded = self.recorder.is_recording();
        if is_recorded {
            // The serial code before the first team counts against efficiency too.
            if !self.has_events() {
                self.record_program_start(tick, |_, _| {});
            }
            self.openmp.join = self.recorder.record_start(tick, Event::Fork { threads });
        }
        Fork { team: self.own_team(), is_recorded }
    }

    #[inline]
    pub(super) fn begin_team(&mut self, team: &'static Team, code: usize, size: u32, index: u32, tick: Ticks) {
        if index != 0 {
            self.leave_finished_team(tick);
        }
        let (region, is_recorded) = (self.construct(Construct::Parallel, code), self.recorder.is_recording());
        let begin = Event::TeamBegin { master: team.shared.master, level: team.shared.level, size, index };
        let end = if is_recorded { self.recorder.record_start(tick, begin) } else { None };
        let outer_tasks = self.openmp.tasks.len();
        self.openmp.memberships.push(Membership {
            team,
            code,
            is_master: index == 0,
            end,
            is_recorded,
            is_waiting: false,
            outer_tasks,
        });
        self.recorder.enter_construct(region, Role::Parallel, self.openmp.fork_site.take(), tick);
    }

    /// Tasks may still run inside this barrier.
    #[inline]
    pub(super) fn reach_closing_barrier(&mut self, tick: Ticks) {
        let parallel = self.recorder.uncover_construct(Role::Parallel, tick);
        let Some(code) = self.openmp.memberships.last().map(|membership| membership.code) else { return };
        let region = self.construct(Construct::ImplicitBarrier, code);
        self.recorder.enter_construct(region, Role::ImplicitBarrier, None, tick);
        let Some(membership) = self.openmp.memberships.last_mut().filter(|membership| !membership.is_master) else {
            return;
        };
        membership.is_waiting = true;
        let frames = [self.recorder.frames.last().copied(), parallel];
        let (team, is_recorded) = (std::ptr::from_ref(membership.team.shared) as u64, membership.is_recorded);
        if let ([Some(barrier), Some(parallel)], Some(end)) =
            (frames.map(|frame| frame?.leave_template()), membership.end)
        {
            let [barrier, parallel, end] = [barrier, parallel, end].map(|template| template.head(0));
            return self.recorder.instruct(
                tick,
                instruction::AWAIT_RELEASE_BY_TEMPLATES,
                [team, barrier, parallel, end],
            );
        }
        let [barrier, parallel] = frames
            .map(|frame| frame.filter(|frame| frame.is_recorded).map_or(0, |frame| u64::from(frame.region.0) + 1));
        if barrier != 0 || parallel != 0 || is_recorded {
            self.recorder.instruct(tick, instruction::AWAIT_RELEASE, [barrier, parallel, team, is_recorded.into()]);
        }
    }

    pub fn is_in_closing_barrier(&self) -> bool {
        self.openmp.memberships.last().is_some_and(|membership| membership.is_waiting)
    }

    /// For a worker that is seen again, at `tick`, after the closing barrier.
    #[inline]
    pub fn leave_finished_team(&mut self, tick: Ticks) {
        let Some(membership) = self.openmp.memberships.pop_if(|membership| membership.is_waiting) else { return };
        let frames = [Role::ImplicitBarrier, Role::Parallel].map(|role| self.recorder.take_construct(role, tick));
        if membership.is_recorded || frames.iter().flatten().any(|frame| frame.is_recorded) {
            self.recorder.instruct(tick, instruction::RELEASE, []);
        }
    }

    /// For the master, once all workers have reached the closing barrier. For a worker, where there was none.
    #[inline]
    pub(super) fn end_team(&mut self, tick: Ticks) {
        let Some(Membership { team, is_recorded, is_master, end, .. }) = self.openmp.memberships.pop() else { return };
        if is_master {
            team.shared.ends.add(tick);
            self.openmp.last_team_end = tick;
        }
        self.recorder.leave_construct(Role::ImplicitBarrier, tick);
        self.recorder.leave_construct(Role::Parallel, tick);
        if is_recorded {
            self.recorder.record_as(tick, end, Event::TeamEnd { master: team.shared.master, level: team.shared.level });
        }
    }

    #[inline]
    pub(super) fn join(&mut self, is_recorded: bool) {
        if is_recorded {
            self.recorder.record_as(self.openmp.last_team_end, self.openmp.join, Event::Join {});
        }
    }
}

impl super::ThreadState {
    /// For a thread that ends, perhaps inside a team.
    pub fn forget_teams(&mut self) {
        self.memberships.clear();
        self.tasks.clear();
        self.task_limit = None;
    }
}
