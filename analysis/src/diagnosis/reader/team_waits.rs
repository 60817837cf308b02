//! Pairs what the threads of one process did: forks with workers, arrivals at barriers, and locks with releases.
//!
//! What they share is gathered once. Each row then finds its own waits in that, on all cores.

use rankline_trace_format::Nanos;
use rayon::prelude::*;

use super::teams::{Arrival, BarrierCall, Fork, Release, Team, Teams};
use crate::catalog::RowId;
use crate::diagnosis::account::Use;
use crate::diagnosis::dependencies::{Dependency, Gathering, OfCall, Reason};
use crate::diagnosis::timeline::{Call, Meeting, Timeline};
use crate::diagnosis::waits::WaitKind;
use crate::store::Offsets;

/// Gives each row's calls their waits and dependencies, and returns how many arrive at each barrier.
pub(super) fn resolve(first: RowId, timelines: &mut [Timeline], mut teams: Vec<Teams>) -> Vec<u32> {
    let mut forks = Forks(teams.iter_mut().flat_map(|teams| std::mem::take(&mut teams.forks)).collect());
    forks.0.par_sort_unstable_by_key(|fork| (fork.team, fork.master));
    let mut releases: Vec<Release> = teams.iter_mut().flat_map(|teams| std::mem::take(&mut teams.releases)).collect();
    releases.par_sort_unstable_by_key(|release| (release.lock, release.time, release.row));
    let barriers = Barriers::new(first, &teams, &forks);

    timelines.par_iter_mut().zip(teams).enumerate().for_each(|(position, (timeline, teams))| {
        let mut row =
            Row { id: RowId(first.0 + position as u32), calls: &mut timeline.calls, dependencies: Vec::new() };
        row.resolve_idling(&teams, &forks);
        row.resolve_locks(&teams, &releases);
        row.resolve_barriers(&teams, |arrival| barriers.of(position, &teams, arrival));
        if !row.dependencies.is_empty() {
            timeline.dependencies.add(row.id, &row.dependencies);
        }
    });
    barriers.all.iter().filter(|barrier| barrier.number.is_some()).map(|barrier| barrier.arrivals).collect()
}

/// Sorted.
struct Forks(Vec<Fork>);

impl Forks {
    /// A thread's teams mostly follow each other, so the search starts with the `last` that was found and the next.
    fn position_of(&self, team: Team, last: &mut usize) -> Option<usize> {
        let is_latest = |&position: &usize| {
            self.0.get(position).is_some_and(|fork| fork.team <= team)
                && self.0.get(position + 1).is_none_or(|next| next.team > team)
        };
        let search = || self.0.partition_point(|fork| fork.team <= team).checked_sub(1);
        *last = [*last, *last + 1].into_iter().find(is_latest).or_else(search)?;
        let (master, level, _) = self.0[*last].team;
        ((master, level) == (team.0, team.1)).then_some(*last)
    }
}

#[derive(Clone, Copy, Default)]
struct Barrier {
    arrivals: u32,
    /// Of the last to arrive, with the size of the team as it knows that.
    row: RowId,
    time: Nanos,
    size: u32,
    has_call: bool,
    /// Among those at which all members came.
    number: Option<u32>,
}

struct Barriers {
    /// For each row's arrivals, the fork of the team, if that is in the trace.
    forks: Vec<Vec<Option<u32>>>,
    /// Fork by fork.
    all: Vec<Barrier>,
    offsets: Offsets,
}

impl Barriers {
    fn new(first: RowId, teams: &[Teams], all_forks: &Forks) -> Self {
        let forks_of = |teams: &Teams| {
            let mut last = 0;
            teams.arrivals.iter().map(|arrival| Some(all_forks.position_of(arrival.team, &mut last)? as u32)).collect()
        };
        let forks: Vec<Vec<Option<u32>>> = teams.par_iter().map(forks_of).collect();
        let mut counts = vec![0; all_forks.0.len()];
        for (arrival, fork) in teams.iter().flat_map(|teams| &teams.arrivals).zip(forks.iter().flatten()) {
            if let Some(count) = fork.map(|fork| &mut counts[fork as usize]) {
                *count = (arrival.number as usize + 1).max(*count);
            }
        }
        let offsets: Offsets = counts.into_iter().collect();
        let mut barriers = Self { forks, all: vec![Barrier::default(); offsets.total()], offsets };
        for (position, teams) in teams.iter().enumerate() {
            barriers.add_row(position, RowId(first.0 + position as u32), teams);
        }
        let whole = barriers.all.iter_mut().filter(|barrier| barrier.arrivals >= barrier.size && barrier.has_call);
        whole.zip(0..).for_each(|(barrier, number)| barrier.number = Some(number));
        barriers
    }

    fn add_row(&mut self, position: usize, row: RowId, teams: &Teams) {
        for (arrival, &Arrival { time, size, .. }) in teams.arrivals.iter().enumerate() {
            let Some(barrier) = self.place(position, teams, arrival).map(|place| &mut self.all[place]) else {
                continue;
            };
            barrier.arrivals += 1;
            if time >= barrier.time {
                (barrier.row, barrier.time, barrier.size) = (row, time, size);
            }
        }
        for call in &teams.barrier_calls {
            self.place(position, teams, call.arrival).into_iter().for_each(|place| self.all[place].has_call = true);
        }
    }

    /// In `all`, for an arrival of the row at `position`, whose notes are `teams`.
    fn place(&self, position: usize, teams: &Teams, arrival: usize) -> Option<usize> {
        let fork = self.forks[position][arrival]?;
        Some(self.offsets.of(fork as usize).start + teams.arrivals[arrival].number as usize)
    }

    fn of(&self, position: usize, teams: &Teams, arrival: usize) -> Option<Barrier> {
        self.place(position, teams, arrival).map(|place| self.all[place])
    }
}

/// A row's calls, and the dependencies that are found for them.
struct Row<'a> {
    id: RowId,
    calls: &'a mut [Call],
    dependencies: Vec<(RowId, OfCall)>,
}

impl Row<'_> {
    fn depend(&mut self, call: u32, time: Nanos, dependency: Dependency) {
        self.calls[call as usize].depend_on(time);
        self.dependencies.push((self.id, (call, dependency)));
    }

    fn resolve_idling(&mut self, teams: &Teams, forks: &Forks) {
        let mut last = 0;
        for &(team, number) in &teams.idle_calls {
            let call = &mut self.calls[number as usize];
            call.meeting = Meeting::TEAM;
            let Some(fork) = forks.position_of(team, &mut last) else { continue };
            let Fork { team: (.., forked), master, moment } = forks.0[fork];
            // An earlier fork is another team's, and this one's is not in the trace.
            if forked >= call.entered {
                call.service = Use::OpenMp;
                call.wait_for(master, forked, None);
                self.depend(number, forked, Dependency::After { row: master, moment, reason: Reason::Start });
            }
        }
    }

    /// A call waited if another thread let go of its lock meanwhile.
    fn resolve_locks(&mut self, teams: &Teams, releases: &[Release]) {
        for &(lock, kind, number) in &teams.lock_calls {
            let call = &mut self.calls[number as usize];
            let before = releases.partition_point(|release| (release.lock, release.time) <= (lock, call.left));
            let holds =
                |release: &&Release| release.lock == lock && release.time >= call.entered && release.row != self.id;
            if let Some(&Release { time, row: holder, moment, .. }) =
                releases[before.saturating_sub(2)..before].iter().rfind(holds)
            {
                call.wait_for(holder, call.left, Some(kind));
                self.depend(number, time, Dependency::After { row: holder, moment, reason: Reason::Lock });
            }
        }
    }

    fn resolve_barriers(&mut self, teams: &Teams, barrier_of: impl Fn(usize) -> Option<Barrier>) {
        for (arrival, &Arrival { moment, .. }) in teams.arrivals.iter().enumerate() {
            if let Some(at) = barrier_of(arrival).and_then(|barrier| barrier.number).map(Gathering::Barrier) {
                self.dependencies.push((self.id, (moment.calls, Dependency::Arrive { at, moment })));
            }
        }
        for &BarrierCall { arrival, call: number, is_last } in &teams.barrier_calls {
            let (call, barrier) = (&mut self.calls[number as usize], barrier_of(arrival));
            call.meeting = Meeting::TEAM;
            if let Some(Barrier { row, time, .. }) = barrier {
                call.wait_for(row, time, Some(WaitKind::OpenMpBarrier));
            }
            match barrier {
                Some(Barrier { time, number: Some(barrier), .. }) if is_last && time <= call.left => {
                    self.depend(number, time, Dependency::Gathered { at: Gathering::Barrier(barrier) });
                }
                _ => call.service = Use::OpenMpWaiting,
            }
        }
    }
}
