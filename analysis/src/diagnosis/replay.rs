//! The run's length on a network with no latency and no limit on bandwidth.
//!
//! Each main thread goes on until a call needs something that is not known yet. When none can go on, the workers tell
//! each other how far their threads have come.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rankline_trace_format::{CommId, Nanos, varint};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::collective_instances::CollectiveInstances;
use super::dependencies::{CallNeed, Dependency, DependencyCursor};
use super::graph::Graph;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::progress::Progress;
use crate::workers::Workers;

#[derive(Serialize, Deserialize)]
enum News {
    /// How long a row is held up before its next call.
    Delay(RowId, u64),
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

/// A main thread of this worker's, at one of its calls.
struct Runner {
    row: RowId,
    call: u32,
    is_done: bool,
    /// Its time outside MPI before the call, and where the next is in its timeline.
    outside: u64,
    outside_offset: usize,
    /// The earliest end of the call by the needs met so far.
    end: u64,
    next: Option<CallNeed>,
    cursor: DependencyCursor,
}

/// What is known of a row, which may be another worker's.
#[derive(Default)]
struct Track {
    /// For each call reached, how long the row has been held up before it.
    delays: Vec<u64>,
    /// Runners that need it to reach a call.
    followers: BinaryHeap<Reverse<(u32, u32)>>,
    /// The workers that have such runners.
    listeners: Vec<u32>,
}

struct Replay<'a> {
    graph: &'a Graph<'a>,
    instances: &'a CollectiveInstances,
    runners: Vec<Runner>,
    ready: VecDeque<u32>,
    tracks: Vec<Track>,
    arrivals: Vec<Arrivals>,
    /// The runners that are in each instance.
    instance: FxHashMap<u32, Vec<u32>>,
    /// Arrivals that other workers have not been told of; `None` when there are no others.
    untold: Option<FxHashMap<u32, Arrivals>>,
    outboxes: Vec<Vec<News>>,
    duration: u64,
}

impl Replay<'_> {
    fn note_delay(&mut self, row: RowId, delay: u64) {
        let track = &mut self.tracks[row.index()];
        track.delays.push(delay);
        while let Some(&Reverse((call, runner))) = track.followers.peek()
            && (call as usize) < track.delays.len()
        {
            track.followers.pop();
            self.ready.push_back(runner);
        }
        track.listeners.iter().for_each(|&worker| self.outboxes[worker as usize].push(News::Delay(row, delay)));
    }

    fn is_complete(&self, instance: u32) -> bool {
        self.arrivals[instance as usize].count >= self.instances.all[instance as usize].arrivals
    }

    fn note_arrivals(&mut self, instance: u32, more: Arrivals) {
        self.arrivals[instance as usize].add(more);
        if self.is_complete(instance) {
            self.ready.extend(self.instance.remove(&instance).into_iter().flatten());
        }
    }

    /// Meets the needs of a runner's call; false if it has to wait. With `force`, it goes by what is known.
    fn meet_needs(&mut self, number: u32, force: bool) -> bool {
        let Runner { row, call, .. } = self.runners[number as usize];
        let needs = &self.graph.timeline(row).needs;
        while let Some((_, need)) = self.runners[number as usize].next.filter(|next| next.0 <= call) {
            let earliest = match need {
                Dependency::Arrive { instance, outside } => {
                    let own = Arrivals { count: 1, last: self.tracks[row.index()].delays[call as usize] + outside };
                    self.note_arrivals(instance, own);
                    self.untold.iter_mut().for_each(|untold| untold.entry(instance).or_default().add(own));
                    0
                }
                Dependency::After { row, moment } => {
                    let track = &mut self.tracks[row.index()];
                    match track.delays.get(moment.calls as usize) {
                        None if !force => {
                            track.followers.push(Reverse((moment.calls, number)));
                            return false;
                        }
                        delay => delay.unwrap_or(&0) + moment.outside,
                    }
                }
                Dependency::Gathered { instance } if !force && !self.is_complete(instance) => {
                    self.instance.entry(instance).or_default().push(number);
                    return false;
                }
                Dependency::Gathered { instance } => self.arrivals[instance as usize].last,
            };
            let runner = &mut self.runners[number as usize];
            runner.end = runner.end.max(earliest);
            runner.next = needs.next(row, &mut runner.cursor);
        }
        true
    }

    fn run(&mut self, number: u32) {
        while !self.runners[number as usize].is_done && self.meet_needs(number, false) {
            let runner = &mut self.runners[number as usize];
            let (row, timeline) = (runner.row, self.graph.timeline(runner.row));
            let input = &mut &timeline.outside[runner.outside_offset..];
            runner.outside += varint::take(input).unwrap_or(0);
            runner.outside_offset = timeline.outside.len() - input.len();
            let unhindered = self.tracks[row.index()].delays[runner.call as usize] + runner.outside;
            // The real run is one way to meet every dependency, so the ideal one is never longer.
            let end = runner.end.max(unhindered).min(self.graph.window.duration().0).max(runner.outside);
            self.duration = self.duration.max(end);
            runner.is_done = runner.call as usize + 1 == timeline.calls.len();
            if !runner.is_done {
                runner.call += 1;
                let delay = end - runner.outside;
                self.note_delay(row, delay);
            }
        }
    }

    /// False when no worker had anything to tell.
    fn swap_news(&mut self, workers: Workers) -> Result<bool> {
        for (instance, arrivals) in self.untold.iter_mut().flat_map(FxHashMap::drain) {
            let (comm, number, sharers) = self.instances.identify(instance);
            sharers
                .iter()
                .for_each(|&worker| self.outboxes[worker as usize].push(News::Arrivals(comm, number, arrivals)));
        }
        let Some(all) = workers.relay(std::mem::replace(&mut self.outboxes, workers.outboxes()))? else {
            return Ok(false);
        };
        for news in all {
            match news {
                News::Delay(row, delay) => self.note_delay(row, delay),
                News::Arrivals(comm, number, more) => self.note_arrivals(self.instances.id(comm, number), more),
            }
        }
        Ok(true)
    }

    /// Calls that ended at one moment, as at the window's end, may need each other in a circle. This lets the earliest
    /// go on; false when all runners are done.
    fn break_circle(&mut self, workers: Workers) -> Result<bool> {
        let graph = self.graph;
        let left = |runner: &Runner| (!runner.is_done).then(|| graph.call(runner.row, runner.call).left);
        let earliest = workers.all_gather(self.runners.iter().filter_map(left).min())?.into_iter().flatten().min();
        for number in (0..self.runners.len() as u32).filter(|_| earliest.is_some()) {
            if left(&self.runners[number as usize]) == earliest {
                self.meet_needs(number, true);
                self.ready.push_back(number);
            }
        }
        Ok(earliest.is_some())
    }
}

/// A track for each row of the trace, which knows the workers that follow it.
fn tracks(graph: &Graph, rows: usize, workers: Workers) -> Result<Vec<Track>> {
    let mut outboxes = workers.outboxes();
    if workers.size > 1 {
        let followed = |(position, timeline): (usize, &super::timeline::Timeline)| {
            let needs = timeline.needs.iter(graph.row_at(position));
            let rows =
                needs.filter_map(|(_, need)| if let Dependency::After { row, .. } = need { Some(row) } else { None });
            rows.filter(|&row| graph.position(row).is_none()).collect::<FxHashSet<_>>()
        };
        let followed: FxHashSet<RowId> = graph.timelines.par_iter().enumerate().flat_map_iter(followed).collect();
        followed.into_iter().for_each(|row| outboxes[graph.partition.worker_of(row)].push(row));
    }
    let mut tracks: Vec<Track> = (0..rows).map(|_| Track::default()).collect();
    for (rows, worker) in workers.all_to_all(outboxes)?.into_iter().zip(0..) {
        rows.into_iter().for_each(|row| tracks[row.index()].listeners.push(worker));
    }
    Ok(tracks)
}

/// The latest end of this worker's main threads.
pub(super) fn ideal_duration(
    graph: &Graph,
    instances: &CollectiveInstances,
    catalog: &Catalog,
    workers: Workers,
    progress: &Progress,
) -> Result<Nanos> {
    let mut replay = Replay {
        graph,
        instances,
        runners: Vec::with_capacity(graph.partition.processes().len()),
        ready: (0..graph.partition.processes().len() as u32).collect(),
        tracks: tracks(graph, catalog.rows.len(), workers)?,
        arrivals: vec![Arrivals::default(); instances.all.len()],
        instance: FxHashMap::default(),
        untold: (workers.size > 1).then(FxHashMap::default),
        outboxes: workers.outboxes(),
        duration: 0,
    };
    for row in catalog.processes[graph.partition.processes()].iter().map(|process| RowId(process.rows.start)) {
        let (timeline, mut cursor) = (graph.timeline(row), DependencyCursor::default());
        let next = timeline.needs.next(row, &mut cursor);
        replay.runners.push(Runner {
            row,
            call: 0,
            is_done: false,
            outside: 0,
            outside_offset: 0,
            end: 0,
            next,
            cursor,
        });
        replay.tracks[row.index()].delays.reserve_exact(timeline.calls.len());
        replay.note_delay(row, 0);
    }
    loop {
        while let Some(runner) = replay.ready.pop_front() {
            replay.run(runner);
            progress.check()?;
        }
        if !replay.swap_news(workers)? && !replay.break_circle(workers)? {
            return Ok(Nanos(replay.duration));
        }
    }
}
