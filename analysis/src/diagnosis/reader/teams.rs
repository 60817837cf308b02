//! Notes what one thread does with the others: forks, arrivals at barriers, and locks.

use rankline_trace_format::{LockId, Nanos, ThreadId};

use crate::catalog::RowId;
use crate::diagnosis::waits::WaitKind;
use crate::matching::Moment;

/// A team as one member knows it: its master, its level, and a time after its fork and before the next.
pub(super) type Team = (ThreadId, u32, Nanos);

pub(super) struct Fork {
    pub team: Team,
    pub master: RowId,
    pub moment: Moment,
}

/// The thread's arrival at the `number`-th barrier of a team, from 0, with no task left to run.
pub(super) struct Arrival {
    pub team: Team,
    pub size: u32,
    pub number: u32,
    pub time: Nanos,
    pub moment: Moment,
}

/// A barrier is several calls when tasks run inside it.
pub(super) struct BarrierCall {
    pub arrival: usize,
    pub call: u32,
    pub is_last: bool,
}

pub(super) struct Release {
    pub lock: LockId,
    pub time: Nanos,
    pub row: RowId,
    pub moment: Moment,
}

struct Membership {
    team: Team,
    size: u32,
    barriers: u32,
    last_arrival: Option<usize>,
}

#[derive(Default)]
pub(super) struct Teams {
    /// Those that the thread is in, outermost first.
    open: Vec<Membership>,
    pub forks: Vec<Fork>,
    pub arrivals: Vec<Arrival>,
    pub barrier_calls: Vec<BarrierCall>,
    pub idle_calls: Vec<(Team, u32)>,
    pub lock_calls: Vec<(LockId, WaitKind, u32)>,
    pub releases: Vec<Release>,
}

impl Teams {
    #[inline(always)]
    pub fn is_in_team(&self) -> bool {
        !self.open.is_empty()
    }

    /// Whether it has no call that another thread could have held up.
    pub fn is_empty(&self) -> bool {
        self.arrivals.is_empty() && self.idle_calls.is_empty() && self.lock_calls.is_empty()
    }

    /// See [`crate::diagnosis::steps::Step::team`].
    #[inline]
    pub fn size(&self) -> u32 {
        match &self.open[..] {
            [] => 1,
            [only] if only.team.1 <= 1 => only.size,
            _ => 0,
        }
    }

    pub fn fork(&mut self, row: RowId, master: ThreadId, time: Nanos, moment: Moment) {
        let level = self.open.last().map_or(1, |outer| outer.team.1.saturating_add(1));
        self.forks.push(Fork { team: (master, level, time), master: row, moment });
    }

    pub fn begin(&mut self, team: Team, size: u32, idle_call: Option<usize>) {
        self.open.push(Membership { team, size, barriers: 0, last_arrival: None });
        self.idle_calls.extend(idle_call.map(|call| (team, call as u32)));
    }

    pub fn end(&mut self) {
        self.open.pop();
    }

    pub fn enter_barrier(&mut self, time: Nanos, moment: Moment) {
        if let Some(member) = self.open.last_mut() {
            let &mut Membership { team, size, barriers: number, .. } = member;
            (member.barriers, member.last_arrival) = (number + 1, Some(self.arrivals.len()));
            self.arrivals.push(Arrival { team, size, number, time, moment });
        }
    }

    pub fn resume_barrier(&mut self, time: Nanos, moment: Moment) {
        if let Some(arrival) = self.open.last().and_then(|member| member.last_arrival) {
            (self.arrivals[arrival].time, self.arrivals[arrival].moment) = (time, moment);
        }
    }

    pub fn note_barrier_call(&mut self, call: usize, is_last: bool) {
        let arrival = self.open.last().and_then(|member| member.last_arrival);
        self.barrier_calls.extend(arrival.map(|arrival| BarrierCall { arrival, call: call as u32, is_last }));
    }

    pub fn note_lock_call(&mut self, lock: LockId, kind: WaitKind, call: usize) {
        self.lock_calls.push((lock, kind, call as u32));
    }

    pub fn note_release(&mut self, lock: LockId, row: RowId, time: Nanos, moment: Moment) {
        // After the window all have one time and moment.
        if self.releases.last().is_none_or(|last| (last.lock, last.time) != (lock, time)) {
            self.releases.push(Release { lock, time, row, moment });
        }
    }
}
