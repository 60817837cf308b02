//! The run's length on a network with no latency and no limit on bandwidth.
//!
//! Each main thread goes on until a call needs something that is not known yet. When none can go on, the workers tell
//! each other how far their threads have come.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use rankline_trace_format::{CommId, varint};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::gatherings::Gatherings;
use super::graph::Graph;
use super::needs::{CallNeed, Need, NeedCursor};
use crate::catalog::{Catalog, RowId};
use crate::crew::Crew;
use crate::error::Result;
use crate::progress::Progress;
use crate::time::Nanos;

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
    cursor: NeedCursor,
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
    gatherings: &'a Gatherings,
    runners: Vec<Runner>,
    ready: VecDeque<u32>,
    tracks: Vec<Track>,
    arrivals: Vec<Arrivals>,
    /// The runners that are in each gathering.
    gathering: FxHashMap<u32, Vec<u32>>,
    /// Arrivals that other workers have not been told of; `None` when there are no others.
    untold: Option<FxHashMap<u32, Arrivals>>,
    mail: Vec<Vec<News>>,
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
        track.listeners.iter().for_each(|&worker| self.mail[worker as usize].push(News::Delay(row, delay)));
    }

    fn is_complete(&self, gathering: u32) -> bool {
        self.arrivals[gathering as usize].count >= self.gatherings.all[gathering as usize].arrivals
    }

    fn note_arrivals(&mut self, gathering: u32, more: Arrivals) {
        self.arrivals[gathering as usize].add(more);
        if self.is_complete(gathering) {
            self.ready.extend(self.gathering.remove(&gathering).into_iter().flatten());
        }
    }

    /// Meets the needs of a runner's call; false if it has to wait. With `force`, it goes by what is known.
    fn meet_needs(&mut self, number: u32, force: bool) -> bool {
        let Runner { row, call, .. } = self.runners[number as usize];
        let needs = &self.graph.timeline(row).needs;
        while let Some((_, need)) = self.runners[number as usize].next.filter(|next| next.0 <= call) {
            let earliest = match need {
                Need::Arrive { gathering, outside } => {
                    let own = Arrivals { count: 1, last: self.tracks[row.index()].delays[call as usize] + outside };
                    self.note_arrivals(gathering, own);
                    self.untold.iter_mut().for_each(|untold| untold.entry(gathering).or_default().add(own));
                    0
                }
                Need::After { row, moment } => {
                    let track = &mut self.tracks[row.index()];
                    match track.delays.get(moment.calls as usize) {
                        None if !force => {
                            track.followers.push(Reverse((moment.calls, number)));
                            return false;
                        }
                        delay => delay.unwrap_or(&0) + moment.outside,
                    }
                }
                Need::Gathered { gathering } if !force && !self.is_complete(gathering) => {
                    self.gathering.entry(gathering).or_default().push(number);
                    return false;
                }
                Need::Gathered { gathering } => self.arrivals[gathering as usize].last,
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
    fn swap_news(&mut self, crew: Crew) -> Result<bool> {
        for (gathering, arrivals) in self.untold.iter_mut().flat_map(FxHashMap::drain) {
            let (comm, number, sharers) = self.gatherings.identify(gathering);
            sharers.iter().for_each(|&worker| self.mail[worker as usize].push(News::Arrivals(comm, number, arrivals)));
        }
        let Some(all) = crew.relay(std::mem::replace(&mut self.mail, crew.mailbags()))? else { return Ok(false) };
        for news in all {
            match news {
                News::Delay(row, delay) => self.note_delay(row, delay),
                News::Arrivals(comm, number, more) => self.note_arrivals(self.gatherings.id(comm, number), more),
            }
        }
        Ok(true)
    }

    /// Calls that ended at one moment, as at the window's end, may need each other in a circle. This lets the earliest
    /// go on; false when all runners are done.
    fn break_circle(&mut self, crew: Crew) -> Result<bool> {
        let graph = self.graph;
        let left = |runner: &Runner| (!runner.is_done).then(|| graph.call(runner.row, runner.call).left);
        let earliest = crew.share(self.runners.iter().filter_map(left).min())?.into_iter().flatten().min();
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
fn tracks(graph: &Graph, rows: usize, crew: Crew) -> Result<Vec<Track>> {
    let mut mail = crew.mailbags();
    if crew.size > 1 {
        let followed = |(position, timeline): (usize, &super::timeline::Timeline)| {
            let needs = timeline.needs.iter(graph.row_at(position));
            let rows = needs.filter_map(|(_, need)| if let Need::After { row, .. } = need { Some(row) } else { None });
            rows.filter(|&row| graph.position(row).is_none()).collect::<FxHashSet<_>>()
        };
        let followed: FxHashSet<RowId> = graph.timelines.par_iter().enumerate().flat_map_iter(followed).collect();
        followed.into_iter().for_each(|row| mail[graph.division.worker_of(row)].push(row));
    }
    let mut tracks: Vec<Track> = (0..rows).map(|_| Track::default()).collect();
    for (rows, worker) in crew.deal(mail)?.into_iter().zip(0..) {
        rows.into_iter().for_each(|row| tracks[row.index()].listeners.push(worker));
    }
    Ok(tracks)
}

/// The latest end of this worker's main threads.
pub(super) fn ideal_duration(
    graph: &Graph,
    gatherings: &Gatherings,
    catalog: &Catalog,
    crew: Crew,
    progress: &Progress,
) -> Result<Nanos> {
    let mut replay = Replay {
        graph,
        gatherings,
        runners: Vec::with_capacity(graph.division.processes().len()),
        ready: (0..graph.division.processes().len() as u32).collect(),
        tracks: tracks(graph, catalog.rows.len(), crew)?,
        arrivals: vec![Arrivals::default(); gatherings.all.len()],
        gathering: FxHashMap::default(),
        untold: (crew.size > 1).then(FxHashMap::default),
        mail: crew.mailbags(),
        duration: 0,
    };
    for row in catalog.processes[graph.division.processes()].iter().map(|process| RowId(process.rows.start)) {
        let (timeline, mut cursor) = (graph.timeline(row), NeedCursor::default());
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
        if !replay.swap_news(crew)? && !replay.break_circle(crew)? {
            return Ok(Nanos(replay.duration));
        }
    }
}
