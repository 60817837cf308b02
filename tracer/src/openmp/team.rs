//! Parallel regions. A worker never sees its team end: it sleeps in the closing barrier until it is needed again. So
//! the master stamps the end on each worker, and the worker or the writer records it later.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicU64};

use rankline_trace_format::{Event, Role, ThreadId, Ticks};

use super::Construct;
use crate::clock;
use crate::ring::Apart;
use crate::stream::{Shared, instruction};
use crate::thread::Thread;

/// Workers beyond this number end their barrier when they are next seen.
const MOST_WORKERS: usize = 2048;

/// One master's team at one level. It is reused, so that workers seldom have to write to it.
pub struct Team {
    master: ThreadId,
    level: u32,
    /// How many workers the master has to stamp.
    size: Apart<AtomicU32>,
    workers: Box<[AtomicPtr<Shared>]>,
    /// For a runtime that hands workers nothing but a pointer to the team.
    pub code: AtomicU64,
    pub is_fork_recorded: AtomicBool,
}

/// A thread's part in a team.
pub struct Membership {
    team: &'static Team,
    /// The parallel construct.
    pub code: usize,
    is_master: bool,
    is_recorded: bool,
    /// When a worker reached the closing barrier.
    waits_since: Option<Ticks>,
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
        let level = self.openmp.memberships.last().map_or(0, |membership| membership.team.level) + 1;
        while self.openmp.teams.len() < level as usize {
            // SAFETY: zeros are null pointers. Pages that stay zero cost no memory.
            let workers = unsafe { Box::new_zeroed_slice(MOST_WORKERS).assume_init() };
            let (size, code, is_fork_recorded) = Default::default();
            let team = Team {
                master: self.id,
                level: self.openmp.teams.len() as u32 + 1,
                size,
                workers,
                code,
                is_fork_recorded,
            };
            self.openmp.teams.push(Box::leak(Box::new(team)));
        }
        self.openmp.teams[level as usize - 1]
    }

    #[inline]
    pub(super) fn fork(&mut self, threads: u32, tick: Ticks) -> Fork {
        let is_recorded = self.is_recording();
        if is_recorded {
            self.record(tick, Event::Fork { threads });
        }
        Fork { team: self.own_team(), is_recorded }
    }

    #[inline]
    pub(super) fn begin_team(&mut self, team: &'static Team, code: usize, size: u32, index: u32, tick: Ticks) {
        if index == 0 {
            if team.size.0.load(Relaxed) != size {
                team.size.0.store(size, Relaxed);
            }
        } else {
            self.leave_finished_team();
            let shared = std::ptr::from_ref(self.shared).cast_mut();
            if let Some(slot) = team.workers.get(index as usize).filter(|slot| slot.load(Relaxed) != shared) {
                slot.store(shared, Release);
            }
        }
        let (region, is_recorded) = (self.construct(Construct::Parallel, code), self.is_recording());
        if is_recorded {
            self.record(tick, Event::TeamBegin { master: team.master, level: team.level, size, index });
        }
        let outer_tasks = self.openmp.tasks.len();
        self.openmp.memberships.push(Membership {
            team,
            code,
            is_master: index == 0,
            is_recorded,
            waits_since: None,
            outer_tasks,
        });
        self.enter_construct(region, Role::Parallel, None, tick);
    }

    /// Tasks may still run inside this barrier.
    #[inline]
    pub(super) fn reach_closing_barrier(&mut self, tick: Ticks) {
        let parallel = self.uncover_construct(Role::Parallel, tick);
        let Some(code) = self.openmp.memberships.last().map(|membership| membership.code) else { return };
        let region = self.construct(Construct::ImplicitBarrier, code);
        self.enter_construct(region, Role::ImplicitBarrier, None, tick);
        let Some(membership) = self.openmp.memberships.last_mut().filter(|membership| !membership.is_master) else {
            return;
        };
        membership.waits_since = Some(tick);
        let [barrier, parallel] = [self.frames.last().copied(), parallel]
            .map(|frame| frame.filter(|frame| frame.is_recorded).map_or(0, |frame| u64::from(frame.region.0) + 1));
        // Levels count from 1, so 0 says that there is no `TeamEnd` to record.
        let (master, level) =
            (membership.team.master.0, if membership.is_recorded { membership.team.level } else { 0 });
        if barrier != 0 || parallel != 0 || level != 0 {
            self.instruct(tick, instruction::AWAIT_RELEASE, [barrier, parallel, master.into(), level.into()]);
        }
    }

    pub(super) fn is_in_closing_barrier(&self) -> bool {
        self.openmp.memberships.last().is_some_and(|membership| membership.waits_since.is_some())
    }

    /// For a worker that is seen again after the closing barrier.
    #[inline]
    pub fn leave_finished_team(&mut self) {
        let Some(Membership { waits_since: Some(since), is_recorded, .. }) =
            self.openmp.memberships.pop_if(|membership| membership.waits_since.is_some())
        else {
            return;
        };
        let stamp = Ticks(self.shared.released_at.0.load(Acquire));
        let tick = if stamp >= since { stamp } else { clock::now() };
        let frames = [Role::ImplicitBarrier, Role::Parallel].map(|role| self.take_construct(role, tick));
        if is_recorded || frames.iter().flatten().any(|frame| frame.is_recorded) {
            self.instruct(tick, instruction::RELEASE, []);
        }
    }

    /// For the master, once all workers have reached the closing barrier. For a worker, where there was none.
    #[inline]
    pub(super) fn end_team(&mut self, tick: Ticks) {
        let Some(Membership { team, is_recorded, is_master, .. }) = self.openmp.memberships.pop() else { return };
        if is_master {
            self.release_workers(team, tick);
        }
        self.leave_construct(Role::ImplicitBarrier, tick);
        self.leave_construct(Role::Parallel, tick);
        if is_recorded {
            self.record(tick, Event::TeamEnd { master: team.master, level: team.level });
        }
    }

    #[inline]
    fn release_workers(&self, team: &Team, tick: Ticks) {
        for worker in team.workers.iter().take(team.size.0.load(Relaxed) as usize).skip(1) {
            // SAFETY: a thread's shared state is never freed.
            if let Some(worker) = unsafe { worker.load(Acquire).as_ref() } {
                worker.released_at.0.store(tick.0, Release);
            }
        }
    }

    #[inline]
    pub(super) fn join(&mut self, is_recorded: bool, tick: Ticks) {
        if is_recorded {
            self.record(tick, Event::Join {});
        }
    }
}

impl super::ThreadState {
    /// For a thread that ends, perhaps inside a team.
    pub fn forget_teams(&mut self) {
        self.memberships.clear();
        self.tasks.clear();
    }
}
