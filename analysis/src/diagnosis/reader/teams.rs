//! Pairs what the threads of one process did: forks with workers, arrivals at barriers, and locks with releases.

use rankline_trace_format::{LockId, Nanos, ThreadId};

use crate::catalog::RowId;
use crate::diagnosis::account::Use;
use crate::diagnosis::dependencies::{Dependency, Gathering, OfCall, Reason};
use crate::diagnosis::timeline::{Call, Meeting, Timeline};
use crate::diagnosis::waits::WaitKind;
use crate::matching::Moment;

/// A team as one member knows it: its master, its level, and a time after its fork and before the next.
type Team = (ThreadId, u32, Nanos);

struct Fork {
    team: Team,
    master: RowId,
    moment: Moment,
}

/// One thread's arrival at the `number`-th barrier of a team, with no task left to run.
struct Arrival {
    team: Team,
    size: u32,
    number: u32,
    row: RowId,
    time: Nanos,
    moment: Moment,
}

/// A barrier is several calls when tasks run inside it.
struct BarrierCall {
    arrival: usize,
    row: RowId,
    call: usize,
    is_last: bool,
}

struct Release {
    lock: LockId,
    time: Nanos,
    row: RowId,
    moment: Moment,
}

struct Membership {
    row: RowId,
    team: Team,
    size: u32,
    barriers: u32,
    last_arrival: Option<usize>,
}

#[derive(Default)]
pub(super) struct Teams {
    /// Those that the row being read is in, outermost first.
    open: Vec<Membership>,
    forks: Vec<Fork>,
    arrivals: Vec<Arrival>,
    barrier_calls: Vec<BarrierCall>,
    idle_calls: Vec<(Team, RowId, usize)>,
    lock_calls: Vec<(LockId, WaitKind, RowId, usize)>,
    releases: Vec<Release>,
}

/// The process's timelines, and the dependencies that are found for them.
struct Rows<'a> {
    first: RowId,
    timelines: &'a mut [Timeline],
    dependencies: &'a mut Vec<(RowId, OfCall)>,
}

impl Rows<'_> {
    fn call(&mut self, row: RowId, call: usize) -> &mut Call {
        &mut self.timelines[row.index() - self.first.index()].calls[call]
    }

    fn depend(&mut self, row: RowId, call: usize, time: Nanos, dependency: Dependency) {
        self.call(row, call).depend_on(time);
        self.dependencies.push((row, (call as u32, dependency)));
    }
}

impl Teams {
    #[inline(always)]
    pub fn is_in_team(&self) -> bool {
        !self.open.is_empty()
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

    pub fn begin(&mut self, row: RowId, team: Team, size: u32, idle_call: Option<usize>) {
        self.open.push(Membership { row, team, size, barriers: 0, last_arrival: None });
        self.idle_calls.extend(idle_call.map(|call| (team, row, call)));
    }

    pub fn end(&mut self) {
        self.open.pop();
    }

    pub fn enter_barrier(&mut self, time: Nanos, moment: Moment) {
        if let Some(member) = self.open.last_mut() {
            member.barriers += 1;
            member.last_arrival = Some(self.arrivals.len());
            let &mut Membership { team, size, barriers: number, row, .. } = member;
            self.arrivals.push(Arrival { team, size, number, row, time, moment });
        }
    }

    pub fn resume_barrier(&mut self, time: Nanos, moment: Moment) {
        if let Some(arrival) = self.open.last().and_then(|member| member.last_arrival) {
            (self.arrivals[arrival].time, self.arrivals[arrival].moment) = (time, moment);
        }
    }

    pub fn note_barrier_call(&mut self, row: RowId, call: usize, is_last: bool) {
        let arrival = self.open.last().and_then(|member| member.last_arrival);
        self.barrier_calls.extend(arrival.map(|arrival| BarrierCall { arrival, row, call, is_last }));
    }

    pub fn note_lock_call(&mut self, lock: LockId, kind: WaitKind, row: RowId, call: usize) {
        self.lock_calls.push((lock, kind, row, call));
    }

    pub fn note_release(&mut self, lock: LockId, row: RowId, time: Nanos, moment: Moment) {
        // After the window all have one time and moment.
        if self.releases.last().is_none_or(|last| (last.lock, last.row, last.time) != (lock, row, time)) {
            self.releases.push(Release { lock, time, row, moment });
        }
    }

    /// Adds what the next row has noted.
    pub fn absorb(&mut self, next: Self) {
        let before = self.arrivals.len();
        self.barrier_calls
            .extend(next.barrier_calls.into_iter().map(|call| BarrierCall { arrival: before + call.arrival, ..call }));
        self.forks.extend(next.forks);
        self.arrivals.extend(next.arrivals);
        self.idle_calls.extend(next.idle_calls);
        self.lock_calls.extend(next.lock_calls);
        self.releases.extend(next.releases);
    }

    /// Gives the calls that were noted their waits, and returns how many arrive at each barrier.
    pub fn resolve(
        mut self,
        first: RowId,
        timelines: &mut [Timeline],
        dependencies: &mut Vec<(RowId, OfCall)>,
    ) -> Vec<u32> {
        let rows = &mut Rows { first, timelines, dependencies };
        self.forks.sort_unstable_by_key(|fork| (fork.team, fork.master));
        self.resolve_idling(rows);
        self.resolve_locks(rows);
        self.resolve_barriers(rows)
    }

    fn fork_of(&self, team: Team) -> Option<usize> {
        let fork = self.forks.partition_point(|fork| fork.team <= team).checked_sub(1)?;
        let (master, level, _) = self.forks[fork].team;
        ((master, level) == (team.0, team.1)).then_some(fork)
    }

    fn resolve_idling(&self, rows: &mut Rows) {
        for &(team, row, number) in &self.idle_calls {
            rows.call(row, number).meeting = Meeting::TEAM;
            let Some(fork) = self.fork_of(team).map(|fork| &self.forks[fork]) else { continue };
            let (master, forked) = (fork.master, fork.team.2);
            let call = rows.call(row, number);
            // An earlier fork is another team's, and this one's is not in the trace.
            if forked >= call.entered {
                call.service = Use::OpenMp;
                call.wait_for(master, forked, None);
                rows.depend(
                    row,
                    number,
                    forked,
                    Dependency::After { row: master, moment: fork.moment, reason: Reason::Start },
                );
            }
        }
    }

    fn resolve_barriers(&self, rows: &mut Rows) -> Vec<u32> {
        let key = |(arrival, position): (&Arrival, usize)| (self.fork_of(arrival.team), arrival.number, position);
        let mut order: Vec<_> = self.arrivals.iter().zip(0..).map(key).collect();
        order.sort_unstable();
        let mut has_call = vec![false; order.len()];
        self.barrier_calls.iter().for_each(|call| has_call[call.arrival] = true);
        // For each arrival, the last at its barrier, and the barrier's number if all members came.
        let mut outcomes: Vec<Option<(&Arrival, Option<u32>)>> = vec![None; order.len()];
        let mut sizes = Vec::new();
        for barrier in order.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)).filter(|barrier| barrier[0].0.is_some()) {
            let positions = || barrier.iter().map(|&(.., position)| position);
            let arrivals = || positions().map(|position| &self.arrivals[position]);
            let Some(last) = arrivals().max_by_key(|arrival| arrival.time) else { continue };
            let is_whole = barrier.len() >= last.size as usize && positions().any(|position| has_call[position]);
            let number = is_whole.then_some(sizes.len() as u32);
            positions().for_each(|position| outcomes[position] = Some((last, number)));
            if let Some(at) = number.map(Gathering::Barrier) {
                sizes.push(barrier.len() as u32);
                let arrive = |&Arrival { row, moment, .. }| (row, (moment.calls, Dependency::Arrive { at, moment }));
                rows.dependencies.extend(arrivals().map(arrive));
            }
        }
        for &BarrierCall { arrival, row, call: number, is_last } in &self.barrier_calls {
            let call = rows.call(row, number);
            call.meeting = Meeting::TEAM;
            if let Some((last, _)) = outcomes[arrival] {
                call.wait_for(last.row, last.time, Some(WaitKind::OpenMpBarrier));
            }
            match outcomes[arrival] {
                Some((last, Some(barrier))) if is_last && last.time <= call.left => {
                    rows.depend(row, number, last.time, Dependency::Gathered { at: Gathering::Barrier(barrier) });
                }
                _ => call.service = Use::OpenMpWaiting,
            }
        }
        sizes
    }

    /// A call waited if another thread let go of its lock meanwhile.
    fn resolve_locks(&mut self, rows: &mut Rows) {
        self.releases.sort_unstable_by_key(|release| (release.lock, release.time, release.row));
        for &(lock, kind, row, number) in &self.lock_calls {
            let call = rows.call(row, number);
            let before = self.releases.partition_point(|release| (release.lock, release.time) <= (lock, call.left));
            let holds = |release: &&Release| release.lock == lock && release.time >= call.entered && release.row != row;
            if let Some(&Release { time, row: holder, moment, .. }) =
                self.releases[before.saturating_sub(2)..before].iter().rfind(holds)
            {
                call.wait_for(holder, call.left, Some(kind));
                rows.depend(row, number, time, Dependency::After { row: holder, moment, reason: Reason::Lock });
            }
        }
    }
}
