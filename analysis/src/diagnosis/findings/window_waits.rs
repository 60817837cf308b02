//! Whom a rank waits for that is stuck in a call on a window. That follows from counting what all ranks did before.

use std::collections::BTreeMap;

use rankline_trace_format::{CommId, Event, GroupId, Rank, RmaSyncOp, Role, TimeRange, WindowId, property_names};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::catalog::{Process, RowId};
use crate::diagnosis::collective_errors::OpenCollective;
use crate::error::Result;
use crate::matching::Stop;
use crate::trace::Trace;

#[derive(Default)]
pub(super) struct WindowWaits {
    /// Fences, and the making and freeing of windows.
    pub collectives: Vec<OpenCollective>,
    /// For a row in an epoch's call, the processes of which it needs at least one.
    pub partners: FxHashMap<RowId, Vec<usize>>,
}

/// Where collective calls on windows are counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Series {
    Making(CommId),
    On(WindowId),
}

/// The call that a process is in.
#[derive(Clone, Copy)]
enum Inside {
    Collective {
        series: Series,
        comm: CommId,
        op: RmaSyncOp,
    },
    /// It needs the posts of its access epoch, or only that of one target.
    Access(WindowId, Option<Rank>),
    Exposure(WindowId),
    Lock {
        window: WindowId,
        target: Option<Rank>,
        is_exclusive: bool,
    },
}

#[derive(Default)]
struct History {
    begun: FxHashMap<Series, u64>,
    /// How many posts, starts and completes have named each partner.
    epochs: FxHashMap<(WindowId, RmaSyncOp, Rank), u64>,
    /// Those of the open epochs, by the call that opened them.
    groups: FxHashMap<(WindowId, RmaSyncOp), GroupId>,
    /// Whether each is exclusive. One without a target is on all.
    locks: FxHashMap<(WindowId, Option<Rank>), bool>,
    inside: Option<Inside>,
}

impl History {
    fn count(&self, window: WindowId, op: RmaSyncOp, partner: Rank) -> u64 {
        self.epochs.get(&(window, op, partner)).copied().unwrap_or(0)
    }

    fn note_epoch(&mut self, trace: &Trace, window: WindowId, op: RmaSyncOp, group: Option<GroupId>) {
        let partners = group.into_iter().flat_map(|group| trace.tables().groups[group.0 as usize].iter());
        partners.for_each(|partner| *self.epochs.entry((window, op, partner)).or_default() += 1);
        self.groups.extend(group.map(|group| ((window, op), group)));
    }

    /// Says whether the event is about a window.
    fn take(&mut self, trace: &Trace, event: Event) -> bool {
        use RmaSyncOp::*;
        match event {
            Event::RmaEntry { op: op @ (Create | Allocate | Fence | Free), comm, window, .. } => {
                let series = window.map_or(Series::Making(comm), Series::On);
                *self.begun.entry(series).or_default() += 1;
                self.inside = Some(Inside::Collective { series, comm, op });
            }
            Event::RmaEntry { op, window: Some(window), target, group, .. } => {
                if op == Start {
                    self.note_epoch(trace, window, op, group);
                }
                self.inside = Some(match op {
                    Start | Complete => Inside::Access(window, None),
                    Wait => Inside::Exposure(window),
                    _ => Inside::Lock { window, target, is_exclusive: op == LockExclusive },
                });
            }
            Event::RmaTransfer { window, target, .. } => self.inside = Some(Inside::Access(window, Some(target))),
            Event::RmaSync { op: Post, window, group, .. } => self.note_epoch(trace, window, Post, group),
            Event::RmaSync { op: Complete, window, .. } => {
                let group = self.groups.remove(&(window, Start));
                self.note_epoch(trace, window, Complete, group);
            }
            Event::RmaSync { op: op @ (LockShared | LockExclusive), window, target, .. } => {
                self.locks.insert((window, target), op == LockExclusive);
            }
            Event::RmaSync { op: Unlock, window, target, .. } => drop(self.locks.remove(&(window, target))),
            _ => return false,
        }
        true
    }

    /// `None` where the counts could be wrong: after a gap, or with calls from several threads.
    fn of(trace: &Trace, process: &Process) -> Result<Option<Self>> {
        let (mut history, mut callers) = (Self::default(), 0);
        for row in process.row_ids() {
            let (mut cursor, mut has_called, mut is_broken) = (trace.events(row, TimeRange::ALL)?, false, false);
            if trace.row(row).summarised.is_some() || trace.row(row).tail_lost {
                return Ok(None);
            }
            for step in
                cursor.by_ref().filter(|step| !step.inferred || matches!(step.event, Event::Recording { on: true }))
            {
                match step.event {
                    Event::Recording { .. } => is_broken = true,
                    Event::Leave { .. } if has_called => history.inside = None,
                    event => has_called |= history.take(trace, event),
                }
            }
            cursor.finish()?;
            callers += u32::from(has_called);
            if is_broken || callers > 1 {
                return Ok(None);
            }
        }
        Ok(Some(history))
    }
}

struct Histories<'a> {
    trace: &'a Trace,
    all: Vec<Option<History>>,
}

impl Histories<'_> {
    fn of(&self, rank: Rank) -> Option<(usize, &History)> {
        let process = self.trace.catalog().position_of(rank)?;
        Some((process, self.all[process].as_ref()?))
    }

    /// `None` if anything is unknown about a rank that it may be waiting for.
    fn partners(&self, rank: Rank, own: &History) -> Option<Vec<usize>> {
        use RmaSyncOp::{Complete, Post, Start};
        let tables = self.trace.tables();
        let (window, opener, answer, only) = match own.inside? {
            Inside::Collective { .. } => return None,
            Inside::Access(window, only) => (window, Start, Post, only),
            Inside::Exposure(window) => (window, Post, Complete, None),
            Inside::Lock { window, target, is_exclusive } => {
                let conflicts = |(&(held_on, held), &is_held_alone): (&(WindowId, Option<Rank>), &bool)| {
                    held_on == window
                        && (is_exclusive || is_held_alone)
                        && held.zip(target).is_none_or(|(one, other)| one == other)
                };
                let members = tables.communicators.get(&tables.windows.get(&window)?.comm)?.members.iter();
                let members: Vec<_> = members.map(|member| self.of(member)).collect::<Option<_>>()?;
                return Some(
                    members
                        .into_iter()
                        .filter(|(_, other)| other.locks.iter().any(conflicts))
                        .map(|(process, _)| process)
                        .collect(),
                );
            }
        };
        let group = tables.groups[own.groups.get(&(window, opener))?.0 as usize].iter();
        let mut awaited = Vec::new();
        for partner in group.filter(|&partner| only.is_none_or(|only| only == partner)) {
            let (process, other) = self.of(partner)?;
            awaited.extend((other.count(window, answer, rank) < own.count(window, opener, partner)).then_some(process));
        }
        Some(awaited)
    }

    fn collective(
        &self,
        series: Series,
        number: u64,
        comm: CommId,
        inside: &[(RowId, RmaSyncOp)],
    ) -> Option<OpenCollective> {
        let mut arrived = Vec::new();
        for member in self.trace.tables().communicators.get(&comm)?.members.iter() {
            arrived.extend((self.of(member)?.1.begun.get(&series) >= Some(&number)).then_some(member));
        }
        arrived.sort_unstable();
        let is_disputed = inside.iter().any(|&(_, op)| op != inside[0].1);
        Some(OpenCollective { comm, waiting: inside.iter().map(|&(row, _)| row).collect(), arrived, is_disputed })
    }
}

pub(super) fn find(trace: &Trace, stuck: &[&Stop]) -> Result<WindowWaits> {
    let is_on_window = |stop: &&&Stop| {
        let call = stop.call.map(|(region, _)| trace.tables().region(region));
        call.is_some_and(|call| call.name.starts_with("MPI_Win_") || matches!(call.role, Role::Rma | Role::Atomic))
    };
    let (mut waits, mut stuck) = (WindowWaits::default(), stuck.iter().filter(is_on_window).peekable());
    // An excluded call would be missing from the counts.
    if stuck.peek().is_none() || trace.tables().properties.contains_key(property_names::EXCLUDED_MPI_CALLS) {
        return Ok(waits);
    }
    let all = trace.processes().par_iter().map(|process| History::of(trace, process)).collect::<Result<_>>()?;
    let (histories, mut collectives) = (Histories { trace, all }, BTreeMap::<_, Vec<_>>::new());
    for (row, rank) in stuck.map(|stop| (stop.row, trace.row(stop.row).rank)) {
        let Some((_, own)) = histories.of(rank) else { continue };
        if let Some(Inside::Collective { series, comm, op }) = own.inside {
            collectives.entry((series, own.begun[&series], comm)).or_default().push((row, op));
        }
        waits.partners.extend(histories.partners(rank, own).map(|partners| (row, partners)));
    }
    let open = collectives
        .into_iter()
        .filter_map(|((series, number, comm), inside)| histories.collective(series, number, comm, &inside));
    Ok(WindowWaits { collectives: open.collect(), ..waits })
}
