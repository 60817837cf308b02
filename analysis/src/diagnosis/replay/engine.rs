//! One replay of the run, as a discrete-event simulation. Times count from the window's start.
//!
//! Each thread goes on until a call needs something that is not known yet. When none can go on, the workers tell each
//! other how far their threads have come.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rankline_trace_format::{CommId, Nanos};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Replayer;
use super::balance::Interval;
use super::changes::{Before, Change, Changes, Pace};
use crate::catalog::RowId;
use crate::diagnosis::dependencies::{Dependency, DependencyCursor, Gathering, Reason};
use crate::diagnosis::steps::Step;
use crate::diagnosis::timeline::Call;
use crate::error::Result;
use crate::matching::Moment;
use crate::workers::Workers;

/// When a stretch starts, and what its two parts take against what they took.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Stretch {
    start: u64,
    outside: f32,
    inside: f32,
}

impl Stretch {
    #[inline(always)]
    fn time_of(self, moment: Moment) -> u64 {
        // Signed numbers convert in one instruction.
        let scaled = |time: u64, ratio: f32| {
            if ratio == 1.0 { time } else { (time as i64 as f64 * f64::from(ratio)) as i64 as u64 }
        };
        self.start + scaled(moment.outside, self.outside) + scaled(moment.inside, self.inside)
    }
}

#[derive(Serialize, Deserialize)]
enum News {
    Stretch(RowId, Stretch),
    Arrivals(CommId, u64, Arrivals),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Arrivals {
    count: u32,
    last: u64,
}

impl Arrivals {
    fn add(&mut self, more: Self) {
        *self = Self { count: self.count + more.count, last: self.last.max(more.last) };
    }
}

/// With even teams, the arrivals leave out the members' work, whose mean is added afterwards.
#[derive(Clone, Copy, Default)]
struct Barrier {
    arrivals: Arrivals,
    work: u64,
}

/// A thread of this worker's, at one of its calls.
struct Runner<'a> {
    row: RowId,
    /// Among this worker's.
    process: u32,
    pace: Pace,
    calls: &'a [Call],
    steps: &'a [u8],
    dependencies: &'a [u8],
    call: u32,
    is_done: bool,
    is_exchange: bool,
    /// No change drops the dependencies of such a call.
    is_left_out: bool,
    /// When the call is entered, and when its dependencies so far are met.
    entered: u64,
    ready: u64,
    service: u64,
    /// Its work since its team's last barrier.
    team_work: u64,
    /// Whether that starts anew after this call.
    ends_team_work: bool,
    /// The interval that is under way, and whether this call ends it.
    interval_length: u64,
    place: u16,
    ends_interval: bool,
    cursor: DependencyCursor,
}

/// What is known of a row, which may be another worker's.
#[derive(Default)]
struct Track {
    /// For each call reached, the stretch before it.
    stretches: Vec<Stretch>,
    /// Runners that need it to reach a call.
    followers: BinaryHeap<Reverse<(u32, u32)>>,
}

/// What a replay gives on one worker.
pub(super) struct Outcome {
    /// On all workers.
    pub duration: Nanos,
    /// For each process, if they were asked for.
    pub intervals: Vec<Vec<Interval>>,
}

pub(super) struct Engine<'a> {
    replayer: &'a Replayer<'a>,
    changes: Changes,
    /// A bit for each [`Reason`] that they drop: outside an exchange, and in one.
    dropped: [u32; 2],
    /// For each row, one for each call or none.
    adjustments: &'a [Vec<f32>],
    runners: Vec<Runner<'a>>,
    /// In no order.
    ready: Vec<u32>,
    tracks: Vec<Track>,
    collectives: Vec<Arrivals>,
    barriers: Vec<Barrier>,
    /// The runners that wait in each collective, and at each barrier.
    in_collective: FxHashMap<u32, Vec<u32>>,
    at_barrier: FxHashMap<usize, Vec<u32>>,
    /// Arrivals that other workers have not been told of; `None` when there are no others.
    untold: Option<FxHashMap<u32, Arrivals>>,
    outboxes: Vec<Vec<News>>,
    intervals: Vec<Vec<Interval>>,
    /// For each process.
    ends: Vec<u64>,
}

impl<'a> Engine<'a> {
    pub fn new(
        replayer: &'a Replayer,
        changes: Changes,
        adjustments: &'a [Vec<f32>],
        keeps_intervals: bool,
        workers: Workers,
    ) -> Self {
        let Replayer { graph, catalog, instances, .. } = *replayer;
        let mut engine = Self {
            replayer,
            changes,
            dropped: [false, true].map(|is_exchange| changes.dropped(is_exchange)),
            adjustments,
            runners: Vec::with_capacity(graph.timelines.len()),
            ready: (0..graph.timelines.len() as u32).collect(),
            tracks: catalog.rows.iter().map(|_| Track::default()).collect(),
            collectives: vec![Arrivals::default(); instances.all.len()],
            barriers: vec![Barrier::default(); replayer.first_barriers.last().copied().unwrap_or(0)],
            in_collective: FxHashMap::default(),
            at_barrier: FxHashMap::default(),
            untold: (workers.size > 1).then(FxHashMap::default),
            outboxes: workers.outboxes(),
            intervals: (graph.processes.iter().filter(|_| keeps_intervals))
                .map(|process| Vec::with_capacity(graph.timeline(process.mpi_row).mpi_calls as usize + 1))
                .collect(),
            ends: vec![0; graph.processes.len()],
        };
        let removed = replayer.removed(changes);
        for (timeline, row) in graph.timelines.iter().zip(graph.partition.rows().map(RowId)) {
            engine.runners.push(Runner {
                row,
                process: catalog.rows[row.index()].process - graph.partition.processes().start as u32,
                pace: replayer.pace(row, changes, removed),
                calls: &timeline.calls,
                steps: &timeline.steps,
                dependencies: timeline.dependencies.bytes(),
                call: 0,
                is_done: false,
                is_exchange: false,
                is_left_out: false,
                entered: 0,
                ready: 0,
                service: 0,
                team_work: 0,
                ends_team_work: false,
                interval_length: 0,
                place: 0,
                ends_interval: false,
                cursor: DependencyCursor::default(),
            });
            engine.tracks[row.index()].stretches.reserve_exact(timeline.calls.len());
            engine.begin_step(engine.runners.len() as u32 - 1, 0);
        }
        engine
    }

    /// Takes a runner from `start` to the entry of its call.
    #[inline]
    fn begin_step(&mut self, number: u32, start: u64) {
        let (graph, runner) = (self.replayer.graph, &mut self.runners[number as usize]);
        let (calls, position) = (runner.calls, runner.call as usize);
        let (call, mut before) = (&calls[position], Before::default());
        let step =
            Step::take_with(&mut runner.steps, |used, time| before.add(&runner.pace, used, time)).unwrap_or_default();
        let adjustment =
            self.adjustments.get(number as usize).and_then(|own| own.get(position)).copied().unwrap_or(0.0);
        let usual = self.replayer.usual_services.get(number as usize).filter(|_| self.changes.has(Change::OwnCores));
        let longest = usual.map_or(Nanos::MAX, |usual| usual.undisturbed(step.place, call.left - call.ready));
        let lengths = runner.pace.lengths(call, &before, &step, adjustment, longest, graph.window);

        let since = position.checked_sub(1).map_or(graph.window.start, |last| calls[last].left);
        let outside = Nanos(before.outside);
        let ratio = |now: u64, then: Nanos| {
            if now == then.0 { 1.0 } else { (now as i64 as f64 / then.0.max(1) as i64 as f64) as f32 }
        };
        let stretch = Stretch {
            start,
            outside: ratio(lengths.outside, outside),
            inside: ratio(lengths.inside, call.entered - since - outside),
        };

        let is_last = position + 1 == calls.len();
        // Nothing waits for a thread that has ended.
        let after_end = if is_last { before.absent } else { 0 };
        runner.entered = start + lengths.outside + lengths.inside - after_end;
        (runner.ready, runner.service, runner.is_exchange) = (runner.entered, lengths.service, step.is_exchange);
        (runner.team_work, runner.ends_team_work) = (runner.team_work + lengths.work, step.team == 1);
        runner.is_left_out = step.is_left_out;
        runner.ends_interval = step.is_mpi || is_last;
        runner.interval_length += lengths.work + before.kept_for_team;
        runner.place = step.place;
        let row = runner.row;
        self.note_stretch(row, stretch);
    }

    #[inline(always)]
    fn note_stretch(&mut self, row: RowId, stretch: Stretch) {
        let track = &mut self.tracks[row.index()];
        track.stretches.push(stretch);
        while let Some(&Reverse((call, runner))) = track.followers.peek()
            && (call as usize) < track.stretches.len()
        {
            track.followers.pop();
            self.ready.push(runner);
        }
        if self.untold.is_some() {
            let listeners = self.replayer.listeners.get(&row).into_iter().flatten();
            listeners.for_each(|&worker| self.outboxes[worker as usize].push(News::Stretch(row, stretch)));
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
        (self.replayer.first_barriers[process as usize] + barrier as usize, members)
    }

    #[inline(never)]
    fn arrive(&mut self, number: u32, at: Gathering, moment: Moment) {
        let Runner { row, process, call, team_work, .. } = self.runners[number as usize];
        let time = self.tracks[row.index()].stretches[call as usize].time_of(moment);
        match at {
            Gathering::Collective(instance) => {
                let own = Arrivals { count: 1, last: time };
                self.note_arrivals(instance, own);
                self.untold.iter_mut().for_each(|untold| untold.entry(instance).or_default().add(own));
            }
            Gathering::Barrier(barrier) => {
                let (place, members) = self.barrier(process, barrier);
                let (barrier, work) =
                    (&mut self.barriers[place], if self.changes.has(Change::EvenTeams) { team_work } else { 0 });
                barrier.arrivals.add(Arrivals { count: 1, last: time.saturating_sub(work) });
                barrier.work += work;
                if barrier.arrivals.count == members {
                    self.ready.extend(self.at_barrier.remove(&place).into_iter().flatten());
                }
            }
        }
    }

    /// Meets the dependencies of a runner's call; false if it has to wait. With `force`, it goes by what is known.
    #[inline(always)]
    fn meet_all(&mut self, number: u32, force: bool) -> bool {
        let Runner { row, call, is_exchange, is_left_out, mut ready, mut cursor, dependencies, .. } =
            self.runners[number as usize];
        let dropped = if is_left_out { 0 } else { self.dropped[usize::from(is_exchange)] };
        let has_met_all = loop {
            let mut further = cursor;
            let Some((_, dependency)) = further.next(dependencies, row, call) else { break true };
            match dependency {
                Dependency::Arrive { at, moment } => self.arrive(number, at, moment),
                Dependency::After { reason, .. } if dropped >> reason as u32 & 1 != 0 => {}
                Dependency::After { row, moment, reason } => {
                    let track = &mut self.tracks[row.index()];
                    match track.stretches.get(moment.calls as usize) {
                        None if force => {}
                        None => {
                            track.followers.push(Reverse((moment.calls, number)));
                            break false;
                        }
                        Some(stretch) if reason == Reason::Start => ready = stretch.time_of(moment),
                        Some(stretch) => ready = ready.max(stretch.time_of(moment)),
                    }
                }
                Dependency::Gathered { at } => match self.await_gathering(number, at, ready, force) {
                    Some(time) => ready = time,
                    None => break false,
                },
            }
            cursor = further;
        };
        let runner = &mut self.runners[number as usize];
        (runner.ready, runner.cursor) = (ready, cursor);
        has_met_all
    }

    /// When a runner that is otherwise `ready` can go on, unless it has to wait.
    #[inline(never)]
    fn await_gathering(&mut self, number: u32, at: Gathering, ready: u64, force: bool) -> Option<u64> {
        let Runner { process, is_left_out, .. } = self.runners[number as usize];
        match at {
            Gathering::Collective(_) if self.changes.has(Change::NoTurns) && !is_left_out => Some(ready),
            Gathering::Collective(instance) => {
                if !force && !self.is_complete(instance) {
                    self.in_collective.entry(instance).or_default().push(number);
                    return None;
                }
                Some(ready.max(self.collectives[instance as usize].last))
            }
            Gathering::Barrier(barrier) => {
                let (place, members) = self.barrier(process, barrier);
                let Barrier { arrivals, work } = self.barriers[place];
                if !force && arrivals.count < members {
                    self.at_barrier.entry(place).or_default().push(number);
                    return None;
                }
                self.runners[number as usize].ends_team_work = true;
                Some(arrivals.last + work / u64::from(members))
            }
        }
    }

    fn advance(&mut self, number: u32) {
        let graph = self.replayer.graph;
        while !self.runners[number as usize].is_done && self.meet_all(number, false) {
            let runner = &mut self.runners[number as usize];
            let (left, process) = (runner.ready + runner.service, &graph.processes[runner.process as usize]);
            if runner.ends_team_work {
                runner.team_work = 0;
            }
            if let Some(intervals) =
                self.intervals.get_mut(runner.process as usize).filter(|_| runner.row == process.mpi_row)
            {
                if runner.ends_interval {
                    let wait = runner.ready.saturating_sub(runner.entered);
                    intervals.push(Interval::new(
                        runner.call,
                        runner.place,
                        std::mem::take(&mut runner.interval_length),
                        wait,
                    ));
                } else {
                    runner.interval_length = (runner.interval_length + left).saturating_sub(runner.entered);
                }
            }
            runner.is_done = runner.call as usize + 1 == runner.calls.len();
            if !runner.is_done {
                runner.call += 1;
                self.begin_step(number, left);
            } else if runner.row == process.lead {
                self.ends[runner.process as usize] = left;
            }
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
                News::Stretch(row, stretch) => self.note_stretch(row, stretch),
                News::Arrivals(comm, number, more) => self.note_arrivals(instances.id(comm, number), more),
            }
        }
        Ok(true)
    }

    /// Calls that ended at one moment, as at the window's end, may need each other in a circle. This lets the earliest
    /// go on; false when all runners are done.
    fn break_circle(&mut self, workers: Workers) -> Result<bool> {
        let left = |runner: &Runner| (!runner.is_done).then(|| runner.calls[runner.call as usize].left);
        let earliest = workers.all_gather(self.runners.iter().filter_map(left).min())?.into_iter().flatten().min();
        for number in (0..self.runners.len() as u32).filter(|_| earliest.is_some()) {
            if left(&self.runners[number as usize]) == earliest {
                self.meet_all(number, true);
                self.ready.push(number);
            }
        }
        Ok(earliest.is_some())
    }

    pub fn run(mut self, workers: Workers) -> Result<Outcome> {
        let mut wave = Vec::new();
        loop {
            while !self.ready.is_empty() {
                std::mem::swap(&mut wave, &mut self.ready);
                // With many rows, the time goes into fetching them unless they come in the order of memory.
                wave.sort_unstable();
                for runner in wave.drain(..) {
                    self.advance(runner);
                    self.replayer.progress.check()?;
                }
            }
            if !self.swap_news(workers)? && !self.break_circle(workers)? {
                break;
            }
        }
        let ends = self.ends.iter().zip(&self.replayer.graph.processes).filter(|(_, process)| process.is_selected);
        let duration = workers.all_gather(ends.map(|(&end, _)| end).max())?.into_iter().flatten().max().unwrap_or(0);
        // A process that ends early waits for the others.
        for (intervals, end) in self.intervals.iter_mut().zip(self.ends) {
            intervals.last_mut().into_iter().for_each(|last| last.wait_longer(duration.saturating_sub(end)));
        }
        Ok(Outcome { duration: Nanos(duration), intervals: self.intervals })
    }
}
