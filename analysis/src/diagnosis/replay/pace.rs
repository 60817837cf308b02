//! How long each step of a row takes under the changes of each lane.

use std::array;

use rankline_trace_format::{Nanos, ThreadKind, TimeRange};

use super::changes::{Change, Changes, Plan};
use super::per_lane::PerLane;
use crate::catalog::{Catalog, RowId};
use crate::diagnosis::account::Use;
use crate::diagnosis::dependencies::REASONS;
use crate::diagnosis::graph::Graph;
use crate::diagnosis::steps::Step;
use crate::diagnosis::timeline::{Call, float};

/// Of the events after which a thread computes, so many go with a call, and with a team.
const EVENTS_AROUND_A_CALL: f64 = 2.0;
const EVENTS_AROUND_A_TEAM: f64 = 5.0;

/// What the changes need to know of one row.
pub(super) struct Pace {
    /// The part of its time without a core that the tracer's writer had.
    for_writer: f64,
    own_events: f64,
    event_cost_ns: f64,
    /// What its work would take against what it took: on the usual host, and were all devices equally busy.
    on_usual_host: f64,
    on_even_devices: Option<f64>,
    /// How many threads could share its work.
    threads: u32,
}

impl Pace {
    pub fn new(graph: &Graph, catalog: &Catalog, plan: &Plan, row: RowId) -> Self {
        let (known, process) = (&catalog.rows[row.index()], catalog.process_of(row));
        let graph = &graph.processes[known.process as usize - graph.partition.processes().start];
        let is_in_team = row == graph.lead || known.kind == ThreadKind::OpenMpWorker;
        let is_slow = plan.slow_processes.binary_search(&known.process).is_ok();
        Self {
            for_writer: (process.writer_cpu.0 as f64 / graph.no_core.0.max(1) as f64).min(1.0),
            own_events: graph.own_events,
            event_cost_ns: process.event_cost_ps.unwrap_or(0) as f64 / 1e3,
            on_usual_host: if is_slow { plan.usual_pace } else { 1.0 },
            on_even_devices: known.stream.as_ref().and_then(|stream| plan.even_paces.get(&stream.device)).copied(),
            threads: if is_in_team { graph.team_size } else { 1 },
        }
    }
}

/// The changes of each lane as factors: 1 where something holds or stays, and 0 where not.
pub(super) struct Rules<const N: usize> {
    /// By [`Use`].
    keeps: [PerLane<N>; Use::ALL.len()],
    /// By the use of a call, the most events before it that cost nothing.
    free_events: [PerLane<N>; Use::ALL.len()],
    /// By reason for a dependency: outside an exchange, and in one.
    pub follows: [[PerLane<N>; REASONS.len()]; 2],
    writes_all_events: PerLane<N>,
    writes_own_events: PerLane<N>,
    own_cores: PerLane<N>,
    usual_hosts: PerLane<N>,
    even_devices: PerLane<N>,
    all_threads: PerLane<N>,
    has_locks: PerLane<N>,
    pub even_teams: PerLane<N>,
    pub takes_turns: PerLane<N>,
}

/// The stretch before a call, in the parts that a replay treats differently.
pub(super) struct Before<const N: usize> {
    /// These four are as they were.
    pub outside: u64,
    pub absent: f64,
    computing: f64,
    asleep: f64,
    /// These are what the changes leave.
    kept_without_core: PerLane<N>,
    kept_outside: PerLane<N>,
    kept_inside: PerLane<N>,
    pub kept_for_team: PerLane<N>,
}

impl<const N: usize> Before<N> {
    pub const EMPTY: Self = Self {
        outside: 0,
        absent: 0.0,
        computing: 0.0,
        asleep: 0.0,
        kept_without_core: PerLane::ZERO,
        kept_outside: PerLane::ZERO,
        kept_inside: PerLane::ZERO,
        kept_for_team: PerLane::ZERO,
    };
}

/// The lengths of a stretch's parts in a replay.
pub(super) struct Lengths<const N: usize> {
    pub outside: PerLane<N>,
    pub inside: PerLane<N>,
    /// The part of `outside` that another thread could do.
    pub work: PerLane<N>,
}

impl<const N: usize> Rules<N> {
    pub fn new(changes: [Changes; N], tried: &[Change]) -> Self {
        use Change::*;
        let flag = |holds: &dyn Fn(Changes) -> bool| PerLane(changes.map(|set| holds(set).into()));
        let has = |change| flag(&|set| set.has(change));
        let free_events = |set: Changes, service| match service {
            _ if set.has(FreeEvents) => f64::MAX,
            Use::SmallMessages | Use::Polls if set.remove(service, tried) => EVENTS_AROUND_A_CALL,
            Use::OpenMp if set.remove(service, tried) => EVENTS_AROUND_A_TEAM,
            _ => 0.0,
        };
        let follows = |is_exchange| REASONS.map(|reason| flag(&|set| !set.drops(reason, is_exchange)));
        Self {
            keeps: Use::ALL.map(|used| flag(&|set| !set.remove(used, tried))),
            free_events: Use::ALL.map(|service| PerLane(array::from_fn(|lane| free_events(changes[lane], service)))),
            follows: [false, true].map(follows),
            writes_all_events: flag(&|set| !set.has(FreeEvents) && !set.has_fewer_calls()),
            writes_own_events: flag(&|set| !set.has(FreeEvents) && set.has_fewer_calls()),
            own_cores: has(OwnCores),
            usual_hosts: has(UsualHosts),
            even_devices: has(EvenDevices),
            all_threads: has(AllThreads),
            has_locks: PerLane::ONE - has(NoLocks),
            even_teams: has(EvenTeams),
            takes_turns: PerLane::ONE - has(NoTurns),
        }
    }

    /// What is left of a `time` without a core.
    #[inline(always)]
    fn without_core(&self, pace: &Pace, used: Use, time: f64) -> PerLane<N> {
        let for_others = (PerLane::ONE - self.own_cores) * (1.0 - pace.for_writer);
        let writing = self.writes_all_events + self.writes_own_events * pace.own_events;
        (self.keeps[used as usize] * (for_others + writing * pace.for_writer) * time).whole()
    }

    #[inline(always)]
    pub fn add_to(&self, before: &mut Before<N>, pace: &Pace, used: Use, Nanos(nanos): Nanos) {
        use Use::*;
        let time = float(nanos);
        let kept = self.keeps[used as usize] * time;
        before.outside += if used.is_outside() { nanos } else { 0 };
        match used {
            Computing => before.computing = time,
            Mpi | SmallMessages | Polls | OpenMp | OpenMpIdle | Device | Copies | Tracer | Undecided => {
                before.kept_inside += kept
            }
            NoCore => before.kept_inside += self.without_core(pace, used, time),
            OpenMpWaiting => (before.kept_inside, before.kept_for_team) = (before.kept_inside + kept, kept),
            Asleep => before.asleep = time,
            NoCoreWorking => before.kept_without_core = self.without_core(pace, used, time),
            Io | Unrecorded => before.kept_outside += kept,
            Absent => (before.kept_outside, before.absent) = (before.kept_outside + kept, time),
            MpiWaiting => {}
        }
    }

    /// A negative `adjustment` is the part of the work that goes elsewhere, and a positive one the time that is added.
    #[inline(always)]
    pub fn lengths(
        &self,
        pace: &Pace,
        call: &Call,
        step: &Step,
        before: &Before<N>,
        adjustment: PerLane<N>,
    ) -> Lengths<N> {
        let events = self.free_events[call.service as usize].min(PerLane::all(float(step.events)));
        let own = (PerLane::all(before.computing) - events * pace.event_cost_ns).max(PerLane::ZERO) + before.asleep;
        let on_host = self.usual_hosts.choose(pace.on_usual_host, PerLane::ONE);
        let factor = pace.on_even_devices.map_or(on_host, |even| self.even_devices.choose(even, on_host));
        let mut work = own * factor + before.kept_without_core;
        if (1..pace.threads).contains(&step.team) {
            work = work * self.all_threads.choose(f64::from(step.team) / f64::from(pace.threads), PerLane::ONE);
        }
        work += work * adjustment.min(PerLane::ZERO) + adjustment.max(PerLane::ZERO);
        let work = work.max(PerLane::ZERO).whole();
        Lengths { outside: work + before.kept_outside, inside: before.kept_inside, work }
    }

    /// What a call takes once its dependencies are met. With cores for all, its own part takes `undisturbed` at most.
    #[inline(always)]
    pub fn service(&self, pace: &Pace, call: &Call, step: &Step, undisturbed: Nanos, window: TimeRange) -> PerLane<N> {
        if call.service == Use::Undecided && call.left == window.end {
            return PerLane::ZERO;
        }
        let tail = call.left - call.ready;
        let interruptions = step.interruptions.in_tail(tail, call.left - call.entered);
        let own = tail - interruptions.total();
        let own = self.own_cores.choose(float(own.min(undisturbed).0), PerLane::all(float(own.0)));
        let mut service = self.keeps[call.service as usize] * own;
        if interruptions.total().0 > 0 {
            service += self.without_core(pace, Use::NoCore, float(interruptions.no_core.0))
                + self.keeps[Use::Tracer as usize] * float(interruptions.tracer.0)
                + float(interruptions.unrecorded.0);
        }
        if call.kind.is_some_and(|kind| kind.is_for_lock()) { service * self.has_locks } else { service }
    }
}
