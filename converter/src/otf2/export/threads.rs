//! What no thread's own events say: who is in a team, in which order a lock was taken, and which thread started a
//! request. A first walk of a process's threads finds it.

use std::collections::BTreeMap;

use rankline_analysis::{Nanos, RowId, Step};
use rankline_trace_format::{Event, LockId, RequestId, ThreadId};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::regions::{Call, Regions};
use super::registry::Numbering;
use super::requests::{Requests, Started};
use crate::error::Result;
use crate::excerpt::Pairing;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Team {
    /// Positions in the process's list of exported rows, by number in the team.
    pub members: Vec<u32>,
    /// The position of the team round it in [`Survey::teams`], which is smaller than its own.
    pub parent: Option<u32>,
}

/// What one thread has to be told, each list in the order of its events.
#[derive(Default)]
pub(super) struct Briefing {
    /// For each `TeamBegin`, a position in [`Survey::teams`].
    pub teams: Vec<u32>,
    /// For each `LockAcquired`, the lock's number and the number of this acquisition.
    pub acquisitions: Vec<(u32, u32)>,
    /// Requests that it ends and another thread started.
    pub adopted: FxHashMap<(Nanos, RequestId), Started>,
}

#[derive(Default)]
pub(super) struct Survey {
    pub teams: Vec<Team>,
    pub briefings: Vec<Briefing>,
    /// Some team is nested, is cut, lacks a member, or differs from the others.
    pub has_irregular_teams: bool,
}

/// One thread's part in one team.
#[derive(Clone, Copy)]
struct Membership {
    /// For the master, when it forked.
    time: Nanos,
    master: ThreadId,
    level: u32,
    size: u32,
    index: u32,
    /// The position of the thread's membership round this one.
    outer: Option<u32>,
}

#[derive(Default)]
struct Seen {
    memberships: Vec<Membership>,
    acquisitions: Vec<(Nanos, LockId)>,
    unended: Vec<(RequestId, Started)>,
    unstarted: Vec<(Nanos, RequestId)>,
    has_cut_team: bool,
}

impl Survey {
    pub fn new(pairing: &Pairing, regions: &Regions, rows: &[RowId]) -> Result<Self> {
        let look =
            |(position, &row): (usize, &RowId)| look_at(pairing, regions, row, Requests::new(position, rows.len()));
        let seen: Vec<Seen> = rows.par_iter().enumerate().map(look).collect::<Result<_>>()?;
        let mut survey = Self { briefings: seen.iter().map(|_| Briefing::default()).collect(), ..Self::default() };
        survey.form_teams(&seen);
        survey.order_locks(&seen);
        survey.adopt_requests(&seen);
        Ok(survey)
    }

    /// A worker belongs to the team that its master forked last before it began.
    fn form_teams(&mut self, seen: &[Seen]) {
        let mut order: Vec<(u32, u32)> = (0..)
            .zip(seen)
            .flat_map(|(thread, seen)| (0..seen.memberships.len() as u32).map(move |at| (thread, at)))
            .collect();
        let membership = |&(thread, at): &(u32, u32)| seen[thread as usize].memberships[at as usize];
        order.sort_by_key(|place| {
            let Membership { level, master, time, index, .. } = membership(place);
            (level, master, time, index)
        });
        for (briefing, seen) in self.briefings.iter_mut().zip(seen) {
            briefing.teams = vec![u32::MAX; seen.memberships.len()];
            self.has_irregular_teams |= seen.has_cut_team;
        }
        let (mut teams, mut rest) = (Numbering::default(), order.as_slice());
        let (mut by_index, mut latest_team_of) = (BTreeMap::new(), vec![usize::MAX; seen.len()]);
        while let Some(first) = rest.first() {
            let Membership { level, master, size, outer, .. } = membership(first);
            by_index.clear();
            // A team ends where a number in it, or a thread, comes again.
            let joins = |place: &&(u32, u32)| {
                let next = membership(place);
                (next.level, next.master) == (level, master)
                    && (next.index != 0 || by_index.is_empty())
                    && !by_index.contains_key(&next.index)
                    && std::mem::replace(&mut latest_team_of[place.0 as usize], rest.len()) != rest.len()
                    && by_index.insert(next.index, place.0).is_none()
            };
            let places;
            (places, rest) = rest.split_at(rest.iter().take_while(joins).count());
            let parent = outer.map(|outer| self.briefings[first.0 as usize].teams[outer as usize]);
            let parent = parent.filter(|&parent| parent != u32::MAX);
            let team = teams.number(Team { members: by_index.values().copied().collect(), parent });
            places.iter().for_each(|&(thread, at)| self.briefings[thread as usize].teams[at as usize] = team);
            self.has_irregular_teams |= level > 1 || places.len() != size as usize || team > 0;
        }
        self.teams = teams.values;
    }

    fn order_locks(&mut self, seen: &[Seen]) {
        let of_thread = |(thread, seen): (usize, &'_ Seen)| {
            seen.acquisitions.iter().map(|&(time, lock)| (time, lock, thread)).collect::<Vec<_>>()
        };
        let mut all: Vec<_> = seen.iter().enumerate().flat_map(of_thread).collect();
        all.sort_by_key(|&(time, ..)| time);
        let mut locks = LockCounts::default();
        all.into_iter().for_each(|(_, lock, thread)| self.briefings[thread].acquisitions.push(locks.acquire(lock)));
    }

    fn adopt_requests(&mut self, seen: &[Seen]) {
        let mut unended = BTreeMap::new();
        for &(request, started) in seen.iter().flat_map(|seen| &seen.unended) {
            unended.insert((request, started.time), started);
        }
        for (briefing, seen) in self.briefings.iter_mut().zip(seen) {
            for &(time, request) in &seen.unstarted {
                let latest = unended.range((request, Nanos(0))..=(request, time)).next_back().map(|(&key, _)| key);
                briefing
                    .adopted
                    .extend(latest.and_then(|key| unended.remove(&key)).map(|started| ((time, request), started)));
            }
        }
    }
}

/// Numbers a process's locks from 0, and each one's acquisitions from 1.
#[derive(Default)]
pub(super) struct LockCounts(FxHashMap<LockId, (u32, u32)>);

impl LockCounts {
    pub fn acquire(&mut self, lock: LockId) -> (u32, u32) {
        let unused = self.0.len() as u32;
        let (number, order) = self.0.entry(lock).or_insert((unused, 0));
        *order = order.wrapping_add(1);
        (*number, *order)
    }
}

fn look_at(pairing: &Pairing, regions: &Regions, row: RowId, mut requests: Requests) -> Result<Seen> {
    let (mut seen, mut forked, mut open, mut is_probing) = (Seen::default(), None, Vec::new(), false);
    pairing.walk(row, false, |&Step { time, event, inferred }| match event {
        Event::Enter { region, .. } => is_probing = regions.call(region) == Call::MatchedProbe,
        Event::Leave { .. } => is_probing = false,
        Event::Fork { .. } => forked = Some(time),
        Event::TeamBegin { master, level, size, index } => {
            let time = forked.take().filter(|_| index == 0).unwrap_or(time);
            seen.has_cut_team |= inferred;
            let outer = open.last().copied();
            open.push(seen.memberships.len() as u32);
            seen.memberships.push(Membership { time, master, level, size, index, outer });
        }
        Event::TeamEnd { .. } => seen.has_cut_team |= open.pop().is_none(),
        Event::LockAcquired { lock } => seen.acquisitions.push((time, lock)),
        _ => {
            if let Some((request, kind)) = Requests::started_by(&event, is_probing) {
                seen.unended.extend(requests.start(request, kind, time).1.map(|earlier| (request, earlier)));
            } else if let Some(request) = Requests::ended_by(&event).filter(|&request| requests.end(request).is_none())
            {
                seen.unstarted.push((time, request));
            }
        }
    })?;
    seen.has_cut_team |= !open.is_empty();
    seen.unended.extend(requests.into_unended());
    Ok(seen)
}
