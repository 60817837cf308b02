//! Waits among the threads of one process: at barriers, for locks, and for the next fork.

use rankline_trace_format::{LockId, Nanos, ThreadId};

use super::timeline::{Meeting, Timeline};
use super::values::WaitKind;
use crate::catalog::RowId;

/// A team as one member knows it: its master, its level, and a time after its fork and before the next.
type Team = (ThreadId, u32, Nanos);

/// One thread's arrival at the `number`-th barrier of a team.
struct Arrival {
    team: Team,
    number: u32,
    row: RowId,
    time: Nanos,
}

struct Membership {
    row: RowId,
    team: Team,
    barriers: u32,
    last_arrival: Option<usize>,
}

#[derive(Default)]
pub(super) struct Teams {
    /// Those that the row being read is in, outermost first.
    open: Vec<Membership>,
    forks: Vec<(Team, usize)>,
    rows_finished: usize,
    arrivals: Vec<Arrival>,
    /// A barrier is several calls when tasks run inside it. Each is given by its row and its number there.
    barrier_calls: Vec<(usize, RowId, usize)>,
    idle_calls: Vec<(Team, RowId, usize)>,
    lock_calls: Vec<(LockId, RowId, usize)>,
    releases: Vec<(LockId, Nanos, RowId)>,
}

impl Teams {
    #[inline(always)]
    pub fn is_in_team(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn fork(&mut self, master: ThreadId, time: Nanos) {
        let level = self.open.last().map_or(1, |outer| outer.team.1.saturating_add(1));
        self.forks.push(((master, level, time), self.rows_finished));
    }

    pub fn begin(&mut self, row: RowId, master: ThreadId, level: u32, time: Nanos, idle_call: Option<usize>) {
        self.open.push(Membership { row, team: (master, level, time), barriers: 0, last_arrival: None });
        self.idle_calls.extend(idle_call.map(|call| ((master, level, time), row, call)));
    }

    pub fn end(&mut self) {
        self.open.pop();
    }

    pub fn enter_barrier(&mut self, time: Nanos) {
        if let Some(member) = self.open.last_mut() {
            member.barriers += 1;
            member.last_arrival = Some(self.arrivals.len());
            self.arrivals.push(Arrival { team: member.team, number: member.barriers, row: member.row, time });
        }
    }

    pub fn note_barrier_call(&mut self, row: RowId, call: usize) {
        self.barrier_calls.extend(self.open.last().and_then(|member| Some((member.last_arrival?, row, call))));
    }

    pub fn note_lock_call(&mut self, lock: LockId, row: RowId, call: usize) {
        self.lock_calls.push((lock, row, call));
    }

    pub fn note_release(&mut self, lock: LockId, row: RowId, time: Nanos) {
        self.releases.push((lock, time, row));
    }

    pub fn finish_row(&mut self) {
        self.open.clear();
        self.rows_finished += 1;
    }

    /// Gives the calls that were noted their waits.
    pub fn resolve(mut self, first_row: RowId, timelines: &mut [Timeline]) {
        self.forks.sort_unstable();
        let fork_of = |team: Team| {
            let fork = self.forks.partition_point(|fork| fork.0 <= team).checked_sub(1)?;
            Some(fork).filter(|&fork| (self.forks[fork].0.0, self.forks[fork].0.1) == (team.0, team.1))
        };
        let place = |row: RowId| row.index() - first_row.index();

        let mut order: Vec<_> = self
            .arrivals
            .iter()
            .zip(0..)
            .map(|(arrival, position)| (fork_of(arrival.team), arrival.number, position))
            .collect();
        order.sort_unstable();
        let mut latest: Vec<Option<&Arrival>> = vec![None; order.len()];
        for barrier in order.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter(|barrier| barrier[0].0.is_some()) {
            let last = barrier
                .iter()
                .map(|&(_, _, position): &(_, _, usize)| &self.arrivals[position])
                .max_by_key(|arrival| arrival.time);
            barrier.iter().for_each(|&(_, _, position)| latest[position] = last);
        }
        for &(arrival, row, call) in &self.barrier_calls {
            let call = &mut timelines[place(row)].calls[call];
            call.meeting = Meeting::Team;
            if let Some(last) = latest[arrival] {
                call.wait_for(last.row, last.time, Some(WaitKind::OpenMpBarrier));
            }
        }
        for &(team, row, call) in &self.idle_calls {
            let call = &mut timelines[place(row)].calls[call];
            call.meeting = Meeting::Team;
            if let Some(((_, _, forked), master)) = fork_of(team).map(|fork| self.forks[fork]) {
                call.wait_for(RowId(first_row.0 + master as u32), forked, None);
            }
        }

        self.releases.sort_unstable();
        for &(lock, row, call) in &self.lock_calls {
            let call = &mut timelines[place(row)].calls[call];
            let before = self.releases.partition_point(|&(released, time, _)| (released, time) <= (lock, call.left));
            let holds = |&&(released, time, holder): &&(LockId, Nanos, RowId)| {
                released == lock && time >= call.entered && holder != row
            };
            let holder =
                self.releases[before.saturating_sub(2)..before].iter().rfind(holds).map_or(row, |release| release.2);
            call.wait_for(holder, call.left, Some(WaitKind::Lock));
        }
    }
}
