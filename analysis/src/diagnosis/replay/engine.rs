//! Replays of the run, as a discrete-event simulation. Times count from the window's start.
//!
//! Several go through the graph together, each in a *lane*, because fetching and decoding a call takes longer than timing it.
//! A call waits for a dependency even in lanes that drop it, so the order is one for all, whichever share a pass.
//!
//! Each thread goes on until a call needs something that is not known yet. When none can go on, the workers tell each
//! other how far their threads have come.

use std::array;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use rankline_trace_format::{CommId, Nanos};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Replayer;
use super::balance::Interval;
use super::changes::Change;
use super::lane::{Lane, MOST_LANES, Outcome, Recorded, Stretch, Times};
use crate::catalog::RowId;
use crate::diagnosis::account::Use;
use crate::diagnosis::dependencies::{Dependency, DependencyCursor, Gathering, Reason};
use crate::diagnosis::graph::ProcessGraph;
use crate::diagnosis::steps::Step;
use crate::diagnosis::timeline::Call;
use crate::error::Result;
use crate::matching::Moment;
use crate::workers::Workers;

const FETCHED_AT_ONCE: usize = 64;
const MOST_ROWS_IN_CACHE: usize = 4096;

#[derive(Serialize, Deserialize)]
enum News {
    /// One for each lane, in order.
    Stretch(RowId, Stretch),
    Arrivals(CommId, u64, Arrivals),
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Arrivals {
    count: u32,
    last: [u64; MOST_LANES],
}

impl Arrivals {
    fn add(&mut self, more: Self) {
        self.count += more.count;
        self.last.iter_mut().zip(more.last).for_each(|(last, more)| *last = more.max(*last));
    }
}

/// With even teams, the arrivals leave out the members' work, whose mean is added afterwards.
#[derive(Clone, Copy, Default)]
struct Barrier {
    arrivals: Arrivals,
    work: [u64; MOST_LANES],
}

/// A thread of this worker's, at one of its calls.
struct Runner<'a> {
    row: RowId,
    /// Among this worker's.
    process: u32,
    is_mpi_row: bool,
    calls: &'a [Call],
    steps: &'a [u8],
    dependencies: &'a [u8],
    call: u32,
    is_done: bool,
    is_exchange: bool,
    /// No change drops the dependencies of such a call.
    is_left_out: bool,
    /// Whether its work since its team's last barrier starts anew after this call.
    ends_team_work: bool,
    place: u16,
    ends_interval: bool,
    cursor: DependencyCursor,
}

/// What is known of a row, which may be another worker's.
#[derive(Default)]
struct Track {
    /// For each call reached and each lane, the stretch before the call.
    stretches: Vec<Stretch>,
    /// Runners that need it to reach a call.
    followers: BinaryHeap<Reverse<(u32, u32)>>,
}

/// The places of item `number` in a list that has one for each of `lanes`.
#[inline(always)]
fn in_lanes(number: u32, lanes: &[Lane]) -> Range<usize> {
    number as usize * lanes.len()..(number as usize + 1) * lanes.len()
}

pub(super) struct Engine<'a> {
    replayer: &'a Replayer<'a>,
    lanes: &'a [Lane],
    /// For each lane, a bit for each [`Reason`] that it drops: outside an exchange, and in one.
    dropped: [[u32; MOST_LANES]; 2],
    runners: Vec<Runner<'a>>,
    /// For each runner and lane.
    times: Vec<Times>,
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
    /// For each lane, and in one that keeps them for each process.
    intervals: Vec<Vec<Vec<Interval>>>,
    uses: [(Use, Nanos); Use::ALL.len()],
}

impl<'a> Engine<'a> {
    pub fn new(replayer: &'a Replayer, lanes: &'a [Lane], workers: Workers) -> Self {
        let Replayer { graph, catalog, instances, .. } = *replayer;
        let dropped =
            |is_exchange| array::from_fn(|at| lanes.get(at).map_or(0, |lane| lane.changes.dropped(is_exchange)));
        let room_for_intervals = |lane: &Lane| {
            let processes = graph.processes.iter().filter(|_| lane.keeps_intervals);
            processes
                .map(|process| Vec::with_capacity(graph.timeline(process.mpi_row).mpi_calls as usize + 1))
                .collect()
        };
        let mut engine = Self {
            replayer,
            lanes,
            dropped: [false, true].map(dropped),
            runners: Vec::with_capacity(graph.timelines.len()),
            times: Vec::with_capacity(graph.timelines.len() * lanes.len()),
            ready: (0..graph.timelines.len() as u32).collect(),
            tracks: catalog.rows.iter().map(|_| Track::default()).collect(),
            collectives: vec![Arrivals::default(); instances.all.len()],
            barriers: vec![Barrier::default(); replayer.first_barriers.last().copied().unwrap_or(0)],
            in_collective: FxHashMap::default(),
            at_barrier: FxHashMap::default(),
            untold: (workers.size > 1).then(FxHashMap::default),
            outboxes: workers.outboxes(),
            intervals: lanes.iter().map(room_for_intervals).collect(),
            uses: [(Use::Computing, Nanos(0)); _],
        };
        let removed: Vec<u32> = lanes.iter().map(|lane| replayer.removed(lane.changes)).collect();
        for (timeline, row) in graph.timelines.iter().zip(graph.partition.rows().map(RowId)) {
            let process = catalog.rows[row.index()].process - graph.partition.processes().start as u32;
            engine.runners.push(Runner {
                row,
                process,
                is_mpi_row: row == graph.processes[process as usize].mpi_row,
                calls: &timeline.calls,
                steps: timeline.steps.bytes(),
                dependencies: timeline.dependencies.bytes(),
                call: 0,
                is_done: false,
                is_exchange: false,
                is_left_out: false,
                ends_team_work: false,
                place: 0,
                ends_interval: false,
                cursor: DependencyCursor::default(),
            });
            let paces = lanes.iter().zip(&removed).map(|(lane, &removed)| replayer.pace(row, lane.changes, removed));
            engine.times.extend(paces.map(Times::new));
            engine.tracks[row.index()].stretches.reserve_exact(timeline.calls.len() * lanes.len());
            engine.begin_step(engine.runners.len() as u32 - 1);
        }
        engine
    }

    /// Takes a runner from the end of its last call to the entry of its present one.
    #[inline]
    fn begin_step(&mut self, number: u32) {
        let (window, runner) = (self.replayer.graph.window, &mut self.runners[number as usize]);
        let (calls, position, mut uses) = (runner.calls, runner.call as usize, 0);
        let note_use = |used, time| (self.uses[uses], uses) = ((used, time), uses + 1);
        let step = &Step::take_with(&mut runner.steps, note_use).unwrap_or_default();
        let (call, is_last) = (&calls[position], position + 1 == calls.len());
        let since = position.checked_sub(1).map_or(window.start, |last| calls[last].left);
        let recorded = Recorded { call, step, uses: &self.uses[..uses], since, is_last, window };
        (runner.is_exchange, runner.is_left_out, runner.place) = (step.is_exchange, step.is_left_out, step.place);
        (runner.ends_team_work, runner.ends_interval) = (step.team == 1, step.is_mpi || is_last);

        let (row, usual) = (runner.row, self.replayer.usual_services.get(number as usize));
        let stretches = &mut self.tracks[row.index()].stretches;
        for (times, lane) in self.times[in_lanes(number, self.lanes)].iter_mut().zip(self.lanes) {
            let adjustment = lane.adjustments.get(number as usize).and_then(|own| own.get(position));
            let usual = usual.filter(|_| lane.changes.has(Change::OwnCores));
            let longest = usual.map_or(Nanos::MAX, |usual| usual.undisturbed(step.place, call.left - call.ready));
            stretches.push(times.enter(&recorded, adjustment.copied().unwrap_or(0.0), longest));
        }
        if self.untold.is_some() {
            let news = stretches[in_lanes(position as u32, self.lanes)].iter().map(|&it| News::Stretch(row, it));
            let listeners = self.replayer.listeners.get(&row).into_iter().flatten();
            listeners.for_each(|&worker| self.outboxes[worker as usize].extend(news.clone()));
        }
        self.wake_followers(row);
    }

    #[inline(always)]
    fn wake_followers(&mut self, row: RowId) {
        let track = &mut self.tracks[row.index()];
        while let Some(&Reverse((call, runner))) = track.followers.peek()
            && in_lanes(call, self.lanes).end <= track.stretches.len()
        {
            track.followers.pop();
            self.ready.push(runner);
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
        let Runner { row, process, call, .. } = self.runners[number as usize];
        let stretches = &self.tracks[row.index()].stretches[in_lanes(call, self.lanes)];
        let mut own = Arrivals { count: 1, last: [0; _] };
        own.last.iter_mut().zip(stretches).for_each(|(time, stretch)| *time = stretch.time_of(moment));
        match at {
            Gathering::Collective(instance) => {
                self.note_arrivals(instance, own);
                self.untold.iter_mut().for_each(|untold| untold.entry(instance).or_default().add(own));
            }
            Gathering::Barrier(barrier) => {
                let (place, members) = self.barrier(process, barrier);
                let (barrier, times) = (&mut self.barriers[place], &self.times[in_lanes(number, self.lanes)]);
                for (at, _) in self.lanes.iter().enumerate().filter(|(_, lane)| lane.changes.has(Change::EvenTeams)) {
                    own.last[at] = own.last[at].saturating_sub(times[at].team_work);
                    barrier.work[at] += times[at].team_work;
                }
                barrier.arrivals.add(own);
                if barrier.arrivals.count == members {
                    self.ready.extend(self.at_barrier.remove(&place).into_iter().flatten());
                }
            }
        }
    }

    /// Meets the dependencies of a runner's call; false if it has to wait. With `force`, it goes by what is known.
    #[inline(always)]
    fn meet_all(&mut self, number: u32, force: bool) -> bool {
        let Runner { row, call, is_exchange, is_left_out, mut cursor, dependencies, .. } =
            self.runners[number as usize];
        let dropped = if is_left_out { [0; _] } else { self.dropped[usize::from(is_exchange)] };
        let has_met_all = loop {
            let mut further = cursor;
            let Some((_, dependency)) = further.next(dependencies, row, call) else { break true };
            match dependency {
                Dependency::Arrive { at, moment } => self.arrive(number, at, moment),
                Dependency::After { row, moment, reason } => {
                    let track = &mut self.tracks[row.index()];
                    let stretches = track.stretches.get(in_lanes(moment.calls, self.lanes));
                    if stretches.is_none() && !force {
                        track.followers.push(Reverse((moment.calls, number)));
                        break false;
                    }
                    let own = self.times[in_lanes(number, self.lanes)].iter_mut();
                    for ((times, stretch), dropped) in own.zip(stretches.unwrap_or_default()).zip(dropped) {
                        if dropped >> reason as u32 & 1 == 0 {
                            let earliest = if reason == Reason::Start { 0 } else { times.ready };
                            times.ready = earliest.max(stretch.time_of(moment));
                        }
                    }
                }
                Dependency::Gathered { at } if !self.pass_gathering(number, at, force) => break false,
                Dependency::Gathered { .. } => {}
            }
            cursor = further;
        };
        self.runners[number as usize].cursor = cursor;
        has_met_all
    }

    /// False if the runner has to wait.
    #[inline(never)]
    fn pass_gathering(&mut self, number: u32, at: Gathering, force: bool) -> bool {
        let Runner { process, is_left_out, .. } = self.runners[number as usize];
        match at {
            Gathering::Collective(instance) => {
                if !force && !self.is_complete(instance) {
                    self.in_collective.entry(instance).or_default().push(number);
                    return false;
                }
                let own = self.times[in_lanes(number, self.lanes)].iter_mut().zip(self.lanes);
                for ((times, lane), last) in own.zip(self.collectives[instance as usize].last) {
                    if is_left_out || !lane.changes.has(Change::NoTurns) {
                        times.ready = times.ready.max(last);
                    }
                }
            }
            Gathering::Barrier(barrier) => {
                let (place, members) = self.barrier(process, barrier);
                let Barrier { arrivals, work } = self.barriers[place];
                if !force && arrivals.count < members {
                    self.at_barrier.entry(place).or_default().push(number);
                    return false;
                }
                self.runners[number as usize].ends_team_work = true;
                for (at, times) in self.times[in_lanes(number, self.lanes)].iter_mut().enumerate() {
                    times.ready = arrivals.last[at] + work[at] / u64::from(members);
                }
            }
        }
        true
    }

    fn advance(&mut self, number: u32) {
        while !self.runners[number as usize].is_done && self.meet_all(number, false) {
            let runner = &mut self.runners[number as usize];
            for (times, intervals) in self.times[in_lanes(number, self.lanes)].iter_mut().zip(&mut self.intervals) {
                if runner.ends_team_work {
                    times.team_work = 0;
                }
                match intervals.get_mut(runner.process as usize).filter(|_| runner.is_mpi_row) {
                    Some(own) if runner.ends_interval => own.push(times.end_interval(runner.call, runner.place)),
                    Some(_) => times.extend_interval(),
                    None => {}
                }
            }
            runner.is_done = runner.call as usize + 1 == runner.calls.len();
            if !runner.is_done {
                runner.call += 1;
                self.begin_step(number);
            }
        }
    }

    /// Reads a little of all that these runners need next. No load here waits for another, so memory serves many at once.
    fn fetch(&self, batch: &[u32]) {
        let mut sum = 0;
        for &number in batch {
            let (runner, place) = (&self.runners[number as usize], number as usize);
            let (track, call) = (&self.tracks[runner.row.index()], runner.call as usize);
            let bytes = [runner.steps.first(), runner.cursor.unread(runner.dependencies).first()];
            sum ^= bytes.into_iter().flatten().fold(0, |sum, &byte| sum ^ u64::from(byte));
            sum ^= runner.calls[call..].iter().take(3).fold(0, |sum, call| sum ^ call.left.0);
            sum ^= track.stretches.last().map_or(0, |stretch| stretch.start);
            sum ^= track.followers.peek().map_or(0, |follower| follower.0.0.into());
            let adjustments = self.lanes.iter().filter_map(|lane| lane.adjustments.get(place)?.get(call));
            sum ^= adjustments.fold(0, |sum, adjustment| sum ^ u64::from(adjustment.to_bits()));
        }
        std::hint::black_box(sum);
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
                News::Stretch(row, stretch) => {
                    self.tracks[row.index()].stretches.push(stretch);
                    self.wake_followers(row);
                }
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

    /// One for each lane.
    pub fn run(mut self, workers: Workers) -> Result<Vec<Outcome>> {
        let mut wave = Vec::new();
        loop {
            while !self.ready.is_empty() {
                std::mem::swap(&mut wave, &mut self.ready);
                // With many rows, the time goes into fetching them unless they come in the order of memory.
                wave.sort_unstable();
                for batch in wave.chunks(FETCHED_AT_ONCE) {
                    if self.runners.len() > MOST_ROWS_IN_CACHE {
                        self.fetch(batch);
                    }
                    batch.iter().for_each(|&runner| self.advance(runner));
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

    fn outcome(&self, lane: usize, mut intervals: Vec<Vec<Interval>>, workers: Workers) -> Result<Outcome> {
        let graph = self.replayer.graph;
        let end_of = |process: &ProcessGraph| {
            self.times[in_lanes(process.lead.0 - graph.partition.rows().start, self.lanes)][lane].left()
        };
        let latest = graph.processes.iter().filter(|process| process.is_selected).map(end_of).max();
        let duration = workers.all_gather(latest)?.into_iter().flatten().max().unwrap_or(0);
        // A process that ends early waits for the others.
        for (own, process) in intervals.iter_mut().zip(&graph.processes) {
            own.last_mut().into_iter().for_each(|last| last.wait_longer(duration.saturating_sub(end_of(process))));
        }
        Ok(Outcome { duration: Nanos(duration), intervals })
    }
}
