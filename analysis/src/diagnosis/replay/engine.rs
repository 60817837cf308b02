//! Replays of the run, as a discrete-event simulation. Times count from the window's start.
//!
//! Several go through the graph together, each in a *lane*, because fetching and decoding a call takes longer than timing it.
//! A call waits for a dependency even in lanes that drop it, so the order is one for all, whichever share a pass.
//!
//! Each thread goes on until a call needs something that is not known yet. When none can go on, the workers tell each
//! other how far their threads have come.

use std::array;

use rankline_trace_format::{CommId, Nanos};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Replayer;
use super::balance::Interval;
use super::lane::{Lane, MOST_LANES, Outcome, Times};
use super::pace::{Before, Rules};
use super::per_lane::PerLane;
use super::tracks::{Room, Stretch, Tracks};
use crate::catalog::RowId;
use crate::diagnosis::dependencies::{Dependency, DependencyCursor, Gathering, Reason};
use crate::diagnosis::graph::ProcessGraph;
use crate::diagnosis::steps::Step;
use crate::diagnosis::timeline::{Call, Timeline};
use crate::error::Result;
use crate::matching::Moment;
use crate::store::memory::{long_list, prefetch};
use crate::workers::Workers;

const RUNNERS_BETWEEN_CHECKS: usize = 1024;
const MOST_ROWS_IN_CACHE: usize = 4096;

#[derive(Serialize, Deserialize)]
enum News {
    /// What [`Tracks::reach`] takes.
    Reached(RowId, Vec<Stretch>, u64),
    Arrivals(CommId, u64, Arrivals),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Arrivals {
    count: u32,
    last: [f64; MOST_LANES],
}

impl Arrivals {
    fn one<const N: usize>(time: PerLane<N>) -> Self {
        Self { count: 1, last: array::from_fn(|lane| time.0.get(lane).copied().unwrap_or(0.0)) }
    }

    fn add(&mut self, more: Self) {
        *self = Self { count: self.count + more.count, last: PerLane(self.last).max(PerLane(more.last)).0 };
    }

    fn last<const N: usize>(&self) -> PerLane<N> {
        PerLane::from_fn(|lane| self.last[lane])
    }
}

/// With even teams, the arrivals leave out the members' work, whose mean is added afterwards.
#[derive(Clone, Copy)]
struct Barrier<const N: usize> {
    arrivals: Arrivals,
    work: PerLane<N>,
}

/// A thread of this worker's, at one of its calls.
struct Runner<'a, const N: usize> {
    row: RowId,
    /// Among this worker's.
    process: u32,
    calls: &'a [Call],
    steps: &'a [u8],
    dependencies: DependencyCursor<'a>,
    /// Where its next interval goes, if the process's are its.
    next_interval: Option<usize>,
    call: u32,
    is_done: bool,
    is_exchange: bool,
    /// No change drops the dependencies of such a call.
    is_left_out: bool,
    /// Whether its work since its team's last barrier starts anew after this call.
    ends_team_work: bool,
    place: u16,
    ends_interval: bool,
    times: Times<N>,
}

/// One for each of up to [`MOST_LANES`].
pub(super) fn replay(replayer: &Replayer, lanes: &[Lane], room: &mut Room, workers: Workers) -> Result<Vec<Outcome>> {
    match lanes.len() {
        1 => Engine::<1>::new(replayer, lanes, room, workers).run(workers),
        2 => Engine::<2>::new(replayer, lanes, room, workers).run(workers),
        3 => Engine::<3>::new(replayer, lanes, room, workers).run(workers),
        _ => Engine::<MOST_LANES>::new(replayer, lanes, room, workers).run(workers),
    }
}

struct Engine<'a, const N: usize> {
    replayer: &'a Replayer<'a>,
    rules: Rules<N>,
    /// What they need next stays in the cache from one wave to the next.
    has_few_rows: bool,
    adjustments: [&'a [f32]; N],
    runners: Vec<Runner<'a, N>>,
    /// In no order.
    ready: Vec<u32>,
    tracks: Tracks<'a, N>,
    collectives: Vec<Arrivals>,
    barriers: Vec<Barrier<N>>,
    /// The runners that wait in each collective, and at each barrier.
    in_collective: FxHashMap<u32, Vec<u32>>,
    at_barrier: FxHashMap<usize, Vec<u32>>,
    /// Arrivals that other workers have not been told of; `None` when there are no others.
    untold: Option<FxHashMap<u32, Arrivals>>,
    outboxes: Vec<Vec<News>>,
    /// For each lane; empty unless it keeps them.
    intervals: Vec<Vec<Interval>>,
}

impl<'a, const N: usize> Engine<'a, N> {
    fn new(replayer: &'a Replayer, lanes: &'a [Lane], room: &'a mut Room, workers: Workers) -> Self {
        let Replayer { graph, catalog, instances, .. } = *replayer;
        let lanes: &[Lane; N] = lanes.try_into().expect("there are no more than a pass holds");
        let room_for_intervals = |lane: &Lane| {
            let len = if lane.keeps_intervals { replayer.intervals.total() } else { 0 };
            let mut intervals = long_list(len);
            intervals.resize(len, Interval::default());
            intervals
        };
        let new_runner = |(timeline, row): (&'a Timeline, RowId)| {
            let process = catalog.rows[row.index()].process as usize - graph.partition.processes().start;
            let has_intervals = row == graph.processes[process].mpi_row && lanes.iter().any(|it| it.keeps_intervals);
            Runner {
                row,
                process: process as u32,
                calls: &timeline.calls,
                steps: timeline.steps.bytes(),
                dependencies: timeline.dependencies.cursor(),
                next_interval: has_intervals.then(|| replayer.intervals.of(process).start),
                call: 0,
                is_done: false,
                is_exchange: false,
                is_left_out: false,
                ends_team_work: false,
                place: 0,
                ends_interval: false,
                times: Times::START,
            }
        };
        let mut engine = Self {
            replayer,
            rules: Rules::new(lanes.each_ref().map(|lane| lane.changes), &replayer.plan.tried),
            has_few_rows: graph.timelines.len() <= MOST_ROWS_IN_CACHE,
            adjustments: lanes.each_ref().map(|lane| &lane.adjustments[..]),
            runners: long_list(graph.timelines.len()),
            ready: (0..graph.timelines.len() as u32).collect(),
            tracks: Tracks::new(&replayer.layout, room),
            collectives: vec![Arrivals::default(); instances.all.len()],
            barriers: vec![Barrier { arrivals: Arrivals::default(), work: PerLane::ZERO }; replayer.barriers.total()],
            in_collective: FxHashMap::default(),
            at_barrier: FxHashMap::default(),
            untold: (workers.size > 1).then(FxHashMap::default),
            outboxes: workers.outboxes(),
            intervals: lanes.iter().map(room_for_intervals).collect(),
        };
        engine.runners.extend(graph.timelines.iter().zip(graph.partition.rows().map(RowId)).map(new_runner));
        engine.for_each(&engine.ready.clone(), Self::begin_step);
        engine
    }

    /// Takes a runner from the end of its last call to the entry of its present one.
    #[inline]
    fn begin_step(&mut self, number: u32) {
        let (replayer, rules, runner) = (self.replayer, &self.rules, &mut self.runners[number as usize]);
        let (window, pace, mut before) = (replayer.graph.window, &replayer.paces[number as usize], Before::EMPTY);
        let note_use = |used, time| rules.add_to(&mut before, pace, used, time);
        let step = &Step::take_with(&mut runner.steps, note_use).unwrap_or_default();
        let (row, calls, position) = (runner.row, runner.calls, runner.call as usize);
        let (call, is_last) = (&calls[position], position + 1 == calls.len());
        // The processor follows a few rows by itself, but not dozens.
        if self.has_few_rows {
            prefetch(calls.get(position + 2..).unwrap_or_default(), size_of::<Call>());
            [runner.steps, runner.dependencies.unread()]
                .iter()
                .for_each(|bytes| prefetch(bytes.get(128..).unwrap_or_default(), 1));
        }
        (runner.is_exchange, runner.is_left_out, runner.place) = (step.is_exchange, step.is_left_out, step.place);
        (runner.ends_team_work, runner.ends_interval) = (step.team == 1, step.is_mpi || is_last);

        let among_all = replayer.calls.of(number as usize).start + position;
        let adjustment = PerLane::from_fn(|lane| self.adjustments[lane].get(among_all).map_or(0.0, |&it| it.into()));
        let usual = replayer.usual_services.get(number as usize);
        let undisturbed = usual.map_or(Nanos::MAX, |usual| usual.undisturbed(step.place, call.left - call.ready));
        let lengths = rules.lengths(pace, call, step, &before, adjustment);
        let service = rules.service(pace, call, step, undisturbed, window);
        let since = position.checked_sub(1).map_or(window.start, |last| calls[last].left);
        let stretch = runner.times.enter(call.entered - since, &before, lengths, service, is_last);
        self.tracks.reach(row, stretch, before.outside, &mut self.ready);
        if self.untold.is_some() {
            for &worker in replayer.listeners.get(&row).into_iter().flatten() {
                self.outboxes[worker as usize].push(News::Reached(row, stretch.into(), before.outside));
            }
        }
    }

    fn is_complete(&self, instance: u32) -> bool {
        self.collectives[instance as usize].count >= self.replayer.instances.all[instance as usize].arrivals
    }

    fn note_arrivals(&mut self, instance: u32, more: Arrivals) {
        self.collectives[instance as usize].add(more);
        if self.is_complete(instance) {
            self.ready.extend(self.in_collective.remove(&instance).into_iter().flatten());
        }
    }

    /// A barrier's place among all, and how many arrive there.
    fn barrier(&self, process: u32, barrier: u32) -> (usize, u32) {
        let members = self.replayer.graph.processes[process as usize].barriers[barrier as usize];
        (self.replayer.barriers.of(process as usize).start + barrier as usize, members)
    }

    #[inline]
    fn arrive(&mut self, number: u32, at: Gathering, moment: Moment) {
        let Runner { row, process, call, ref times, .. } = self.runners[number as usize];
        let time = self.tracks.time_of(row, Moment { calls: call, ..moment }).expect("it is at that call");
        match at {
            Gathering::Collective(instance) => {
                self.note_arrivals(instance, Arrivals::one(time));
                self.untold.iter_mut().for_each(|untold| untold.entry(instance).or_default().add(Arrivals::one(time)));
            }
            Gathering::Barrier(barrier) => {
                let (place, members) = self.barrier(process, barrier);
                let (barrier, shared) = (&mut self.barriers[place], times.team_work * self.rules.even_teams);
                barrier.work += shared;
                barrier.arrivals.add(Arrivals::one(time - shared));
                if barrier.arrivals.count == members {
                    self.ready.extend(self.at_barrier.remove(&place).into_iter().flatten());
                }
            }
        }
    }

    /// Meets the dependencies of a runner's call; false if it has to wait. With `force`, it goes by what is known.
    #[inline(always)]
    fn meet_all(&mut self, number: u32, force: bool) -> bool {
        let Runner { row, call, is_exchange, is_left_out, mut dependencies, .. } = self.runners[number as usize];
        let has_met_all = loop {
            let mut further = dependencies;
            let Some((_, dependency)) = further.next(row, call) else { break true };
            match dependency {
                Dependency::Arrive { at, moment } => self.arrive(number, at, moment),
                Dependency::After { row, moment, reason } => match self.tracks.time_of(row, moment) {
                    Some(time) => {
                        let follows = self.rules.follows[usize::from(is_exchange)][reason as usize];
                        let ready = &mut self.runners[number as usize].times.ready;
                        *ready = match reason {
                            Reason::Start => time,
                            _ => ready.max(if is_left_out { time } else { time * follows }),
                        };
                    }
                    None if force => {}
                    None => {
                        self.tracks.follow(row, moment.calls, number);
                        break false;
                    }
                },
                Dependency::Gathered { at } if !self.pass_gathering(number, at, force) => break false,
                Dependency::Gathered { .. } => {}
            }
            dependencies = further;
        };
        self.runners[number as usize].dependencies = dependencies;
        has_met_all
    }

    /// False if the runner has to wait.
    #[inline]
    fn pass_gathering(&mut self, number: u32, at: Gathering, force: bool) -> bool {
        let Runner { process, is_left_out, .. } = self.runners[number as usize];
        match at {
            Gathering::Collective(instance) => {
                if !force && !self.is_complete(instance) {
                    self.in_collective.entry(instance).or_default().push(number);
                    return false;
                }
                let (last, times) =
                    (self.collectives[instance as usize].last(), &mut self.runners[number as usize].times);
                times.ready = times.ready.max(if is_left_out { last } else { last * self.rules.takes_turns });
            }
            Gathering::Barrier(barrier) => {
                let (place, members) = self.barrier(process, barrier);
                let Barrier { arrivals, work } = self.barriers[place];
                if !force && arrivals.count < members {
                    self.at_barrier.entry(place).or_default().push(number);
                    return false;
                }
                let runner = &mut self.runners[number as usize];
                runner.times.ready = arrivals.last() + work.map(|work| work / f64::from(members)).whole();
                runner.ends_team_work = true;
            }
        }
        true
    }

    fn advance(&mut self, number: u32) {
        while !self.runners[number as usize].is_done && self.meet_all(number, false) {
            let runner = &mut self.runners[number as usize];
            if runner.ends_team_work {
                runner.times.team_work = PerLane::ZERO;
            }
            match &mut runner.next_interval {
                Some(next) if runner.ends_interval => {
                    let ended = runner.times.end_interval(runner.call, runner.place);
                    let places = self.intervals.iter_mut().map(|intervals| intervals.get_mut(*next));
                    places.zip(ended).for_each(|(place, ended)| place.into_iter().for_each(|place| *place = ended));
                    *next += 1;
                }
                Some(_) => runner.times.extend_interval(),
                None => {}
            }
            runner.is_done = runner.call as usize + 1 == runner.calls.len();
            if !runner.is_done {
                runner.call += 1;
                self.begin_step(number);
            }
        }
    }

    /// Calls `take` for each of some runners, and meanwhile fetches what the next ones need.
    #[inline(always)]
    fn for_each(&mut self, numbers: &[u32], take: impl Fn(&mut Self, u32)) {
        for (position, &number) in numbers.iter().enumerate() {
            if let Some(&[soon, .., later]) = numbers.get(position + 3..position + 9).filter(|_| !self.has_few_rows) {
                prefetch(&self.runners[later as usize..], size_of::<Runner<N>>());
                let runner = &self.runners[soon as usize];
                prefetch(&runner.calls[runner.call as usize..], 2 * size_of::<Call>());
                prefetch(runner.steps, 32);
                prefetch(runner.dependencies.unread(), 96);
            }
            take(self, number);
        }
    }

    /// False when no worker had anything to tell.
    fn swap_news(&mut self, workers: Workers) -> Result<bool> {
        let instances = self.replayer.instances;
        for (instance, arrivals) in self.untold.iter_mut().flat_map(FxHashMap::drain) {
            let (comm, number, sharers) = instances.identify(instance);
            sharers
                .iter()
                .for_each(|&worker| self.outboxes[worker as usize].push(News::Arrivals(comm, number, arrivals)));
        }
        let Some(all) = workers.relay(std::mem::replace(&mut self.outboxes, workers.outboxes()))? else {
            return Ok(false);
        };
        for news in all {
            match news {
                News::Reached(row, stretch, outside) => {
                    self.tracks.reach(row, array::from_fn(|lane| stretch[lane]), outside, &mut self.ready);
                }
                News::Arrivals(comm, number, more) => self.note_arrivals(instances.id(comm, number), more),
            }
        }
        Ok(true)
    }

    /// Calls that ended at one moment, as at the window's end, may need each other in a circle. This lets the earliest
    /// go on; false when all runners are done.
    fn break_circle(&mut self, workers: Workers) -> Result<bool> {
        let left = |runner: &Runner<N>| (!runner.is_done).then(|| runner.calls[runner.call as usize].left);
        let earliest = workers.all_gather(self.runners.iter().filter_map(left).min())?.into_iter().flatten().min();
        for number in (0..self.runners.len() as u32).filter(|_| earliest.is_some()) {
            if left(&self.runners[number as usize]) == earliest {
                self.meet_all(number, true);
                self.ready.push(number);
            }
        }
        Ok(earliest.is_some())
    }

    fn run(mut self, workers: Workers) -> Result<Vec<Outcome>> {
        let mut wave = Vec::new();
        loop {
            while !self.ready.is_empty() {
                std::mem::swap(&mut wave, &mut self.ready);
                // With many rows, the time goes into fetching them unless they come in the order of memory.
                wave.sort_unstable();
                for batch in wave.chunks(RUNNERS_BETWEEN_CHECKS) {
                    self.for_each(batch, Self::advance);
                    self.replayer.progress.check()?;
                }
                wave.clear();
            }
            if !self.swap_news(workers)? && !self.break_circle(workers)? {
                break;
            }
        }
        let all = std::mem::take(&mut self.intervals).into_iter().enumerate();
        all.map(|(lane, intervals)| self.outcome(lane, intervals, workers)).collect()
    }

    fn outcome(&self, lane: usize, mut intervals: Vec<Interval>, workers: Workers) -> Result<Outcome> {
        let graph = self.replayer.graph;
        let end_of = |process: &ProcessGraph| {
            self.runners[(process.lead.0 - graph.partition.rows().start) as usize].times.left().0[lane] as u64
        };
        let latest = graph.processes.iter().filter(|process| process.is_selected).map(end_of).max();
        let duration = workers.all_gather(latest)?.into_iter().flatten().max().unwrap_or(0);
        // A process that ends early waits for the others.
        for (position, process) in graph.processes.iter().enumerate() {
            let Some(last) = intervals.get_mut(self.replayer.intervals.of(position).end - 1) else { break };
            last.wait_longer(duration.saturating_sub(end_of(process)));
        }
        Ok(Outcome { duration: Nanos(duration), intervals })
    }
}
