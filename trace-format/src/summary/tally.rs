//! Adds up one thread's events. The tracer does this for those that it drops, and a reader for the rest.

use rustc_hash::FxHashMap;

use super::series::Series;
use super::totals::{self, Bin, MpiEdges, SERIES, Subject, Sum, TotalsHead, size_class};
use crate::decode::ChunkDecoder;
use crate::event::Event;
use crate::ids::{FileId, Rank, RegionId, ThreadId, Ticks};
use crate::kinds::{IoOp, Paradigm, RmaTransferOp};

/// For each series, the sums that a process may keep: 160 kB on disk together. Up to this many threads share them.
const MOST_SUMS: [usize; SERIES] = [8192, 3072, 4096, 1024];
const MOST_SHARING: usize = 8;
/// A timeline needs some bins, and the edges of MPI may need three.
const FEWEST_BINS: [usize; SERIES] = [32, 3, 3, 3];

/// The first subjects.
const OUTSIDE: u32 = 0;
const PAUSED: u32 = 1;
const TEAMS: u32 = 2;

/// What an event does, worked out once for each distinct one of a chunk. Subjects are by number.
#[derive(Clone, Copy)]
enum Action {
    Nothing,
    Enter { region: u32, call: Option<u32>, is_mpi: bool },
    Leave,
    Move { subject: Option<u32>, bytes: u64 },
    Team { forks: bool, is_in_runtime: bool },
    Rare,
}

#[derive(Clone, Copy)]
struct Open {
    subject: u32,
    entered: u64,
    /// No region around it is the same.
    is_outermost: bool,
}

#[derive(Clone, Copy)]
struct Sent {
    subject: u32,
    bytes: u64,
    at: u64,
}

pub struct Tally {
    thread: ThreadId,
    subjects: Vec<Subject>,
    numbers: FxHashMap<Subject, u32>,
    /// For each subject: its sum in the bin that is being filled, and whether it is a region that is open.
    sums: Vec<(Sum, bool)>,
    stack: Vec<Open>,
    /// The outermost MPI or file call, and how many regions are open around it.
    call: Option<(Open, usize)>,
    is_call_mpi: bool,
    last_send: Option<Sent>,
    last_mpi_region: Option<u32>,
    /// The last beginning or end of a file's operation.
    file_since: Option<u64>,
    is_paused: bool,
    is_in_runtime: bool,
    /// The subject that time goes to.
    state: u32,
    state_since: u64,
    now: u64,
    nanos_per_tick: f64,
    bin: std::ops::Range<u64>,
    series: [Series; SERIES],
    edges: MpiEdges,
    sharing: usize,
    actions: Vec<Action>,
}

impl Tally {
    /// One that has a single bin, from `start` on, and nanoseconds for ticks.
    pub fn new(thread: ThreadId, start: Ticks) -> Self {
        let mut tally = Self {
            thread,
            subjects: Vec::new(),
            numbers: FxHashMap::default(),
            sums: Vec::new(),
            stack: Vec::new(),
            call: None,
            is_call_mpi: false,
            last_send: None,
            last_mpi_region: None,
            file_since: None,
            is_paused: false,
            is_in_runtime: false,
            state: OUTSIDE,
            state_since: start.0,
            now: start.0,
            nanos_per_tick: 1.0,
            bin: start.0..u64::MAX,
            series: FEWEST_BINS.map(Series::new),
            edges: MpiEdges::default(),
            sharing: 1,
            actions: Vec::new(),
        };
        [Subject::Outside {}, Subject::Paused {}, Subject::Teams {}]
            .into_iter()
            .for_each(|first| _ = tally.number(first));
        tally
    }

    /// An earlier `tick` counts as the present.
    pub fn add(&mut self, tick: Ticks, event: &Event, paradigm: impl Fn(RegionId) -> Paradigm) {
        let action = self.action(event, paradigm);
        self.pass_time(tick.0.max(self.now));
        self.act(action, || event);
    }

    /// Goes on from totals that end as `head` says.
    pub fn resume(&mut self, head: &TotalsHead) {
        self.is_in_runtime = head.is_in_runtime;
    }

    /// The sums of the single bin. The calls that are open end at `end`.
    pub fn finish(mut self, end: Ticks) -> impl Iterator<Item = (Subject, Sum)> {
        self.pass_time(end.0.max(self.now));
        while !self.stack.is_empty() {
            self.leave();
        }
        let sums = self.subjects.into_iter().zip(self.sums).map(|(subject, (sum, _))| (subject, sum));
        sums.filter(|(_, sum)| *sum != Sum::default())
    }

    /// Adds a chunk to bins that widen. The process has `threads`.
    #[inline(never)]
    pub(super) fn add_chunk(
        &mut self,
        chunk: &ChunkDecoder,
        paradigm: impl Fn(RegionId) -> Paradigm,
        edges: MpiEdges,
        threads: usize,
        nanos_per_tick: f64,
    ) {
        self.nanos_per_tick = nanos_per_tick;
        (self.edges, self.sharing) = (edges, threads.clamp(1, MOST_SHARING));
        self.bin.end = self.end_of_bin();
        let (events, mut actions) = (chunk.distinct_events(), std::mem::take(&mut self.actions));
        actions.clear();
        actions.extend(events.iter().map(|event| self.action(event, &paradigm)));
        for (tick, number) in chunk.ticks().iter().zip(chunk.numbers().iter().map(|&number| number as usize)) {
            let action = &actions[number];
            if tick.0 > self.now {
                self.pass_time(tick.0);
            }
            self.act(*action, || &events[number]);
        }
        self.actions = actions;
    }

    /// For an open call that was `entered` in the chunks so far, and is refused in a later one.
    pub(super) fn take_back_send(&mut self, entered: Ticks) {
        let Some((call, _)) = self.call.filter(|(call, _)| call.entered == entered.0) else { return };
        let Some(Sent { subject, bytes, at }) = self.last_send.take_if(|send| send.at >= entered.0) else { return };
        for (subject, count) in [(subject, 1), (call.subject, 0)] {
            let series = &mut self.series[self.subjects[subject as usize].series()];
            let sum = if at < self.bin.start { series.sum_at(at, subject) } else { Some(self.sum(subject)) };
            if let Some(sum) = sum {
                (sum.count, sum.amount) = (sum.count.saturating_sub(count), sum.amount.saturating_sub(bytes));
            }
        }
    }

    /// The payload of a totals chunk. A reader meets the open calls among the events, and counts them there.
    pub(super) fn encode(&mut self, mpi_edges: MpiEdges) -> Vec<u8> {
        self.close_bin();
        let mut time = self.series[0].bins.clone();
        for bin in &mut time {
            let (start, end) = (bin.start.0, bin.end.0);
            let mut take_off = |open: &Open, field: fn(&mut Sum) -> &mut u64| {
                if let Ok(place) = bin.sums.binary_search_by_key(&open.subject, |&(number, _)| number) {
                    *field(&mut bin.sums[place].1) -= end.saturating_sub(open.entered.max(start));
                }
            };
            self.stack
                .iter()
                .filter(|open| open.is_outermost)
                .for_each(|open| take_off(open, |sum| &mut sum.inclusive));
            self.call.iter().for_each(|(open, _)| take_off(open, |sum| &mut sum.time));
        }
        let open_site = self.open_call().and_then(|(_, site)| site);
        totals::encode(
            TotalsHead { mpi_edges, open_site, is_in_runtime: self.is_in_runtime },
            &self.subjects,
            [&time, &self.series[1].bins, &self.series[2].bins, &self.series[3].bins],
        )
    }

    fn open_call(&self) -> Option<(RegionId, Option<crate::ids::SiteId>)> {
        match self.subjects[self.call?.0.subject as usize] {
            Subject::Call { region, site } => Some((region, site)),
            _ => None,
        }
    }

    fn number(&mut self, subject: Subject) -> u32 {
        *self.numbers.entry(subject).or_insert_with(|| {
            self.subjects.push(subject);
            self.sums.push(Default::default());
            self.subjects.len() as u32 - 1
        })
    }

    #[inline(always)]
    fn sum(&mut self, subject: u32) -> &mut Sum {
        &mut self.sums[subject as usize].0
    }

    fn count(&mut self, subject: Subject, count: u64, amount: u64) {
        let number = self.number(subject);
        *self.sum(number) += Sum { count, amount, ..Sum::default() };
    }

    fn action(&mut self, event: &Event, paradigm: impl Fn(RegionId) -> Paradigm) -> Action {
        let mut moving =
            |subject: Option<Subject>, bytes| Action::Move { subject: subject.map(|it| self.number(it)), bytes };
        match *event {
            Event::Enter { region, site } => {
                let paradigm = paradigm(region);
                let is_call = matches!(paradigm, Paradigm::Mpi | Paradigm::Io);
                Action::Enter {
                    region: self.number(Subject::Region { region }),
                    call: is_call.then(|| self.number(Subject::Call { region, site })),
                    is_mpi: paradigm == Paradigm::Mpi,
                }
            }
            Event::Leave { .. } => Action::Leave,
            Event::Send { peer, bytes, .. } => {
                moving(Some(Subject::Sent { peer, size: *size_class(bytes).start() }), bytes)
            }
            Event::Receive { bytes, .. } => moving(None, bytes),
            Event::CollectiveEnd { sent, payload, .. } => moving(None, payload.unwrap_or(sent)),
            Event::Fork { .. } => Action::Team { forks: true, is_in_runtime: true },
            Event::TeamEnd { master, .. } => Action::Team { forks: false, is_in_runtime: master == self.thread },
            Event::TeamBegin { .. } | Event::Join {} => Action::Team { forks: false, is_in_runtime: false },
            Event::Recording { .. }
            | Event::UnrecordedCalls { .. }
            | Event::RmaTransfer { .. }
            | Event::IoBegin { .. }
            | Event::IoEnd { .. }
            | Event::Blocked { .. }
            | Event::Sample { .. }
            | Event::Elapsed { .. } => Action::Rare,
            _ => Action::Nothing,
        }
    }

    #[inline(always)]
    fn act<'a>(&mut self, action: Action, event: impl FnOnce() -> &'a Event) {
        match action {
            Action::Nothing => {}
            Action::Enter { region, call, is_mpi } => {
                let is_outermost = !std::mem::replace(&mut self.sums[region as usize].1, true);
                if let (Some(subject), None) = (call, &self.call) {
                    self.call = Some((Open { subject, entered: self.now, is_outermost }, self.stack.len()));
                    self.is_call_mpi = is_mpi;
                    self.last_mpi_region = is_mpi.then_some(region).or(self.last_mpi_region);
                }
                self.stack.push(Open { subject: region, entered: self.now, is_outermost });
                (self.state, self.is_in_runtime) = (if self.is_paused { PAUSED } else { region }, false);
                self.state_since = self.now;
            }
            Action::Leave => self.leave(),
            Action::Move { subject, bytes } => {
                if let Some(subject) = subject {
                    *self.sum(subject) += Sum { count: 1, amount: bytes, ..Sum::default() };
                    self.last_send = Some(Sent { subject, bytes, at: self.now });
                }
                self.add_to_call(bytes);
            }
            Action::Team { forks, is_in_runtime } => {
                self.sum(TEAMS).count += u64::from(forks);
                (self.is_in_runtime, self.state_since) = (is_in_runtime, self.now);
            }
            Action::Rare => self.act_rarely(event()),
        }
    }

    #[inline(always)]
    fn add_to_call(&mut self, bytes: u64) {
        if let Some((call, _)) = self.call {
            let amount = &mut self.sum(call.subject).amount;
            *amount = amount.saturating_add(bytes);
        }
    }

    #[inline(always)]
    fn leave(&mut self) {
        let Some(open) = self.stack.pop() else { return };
        let length = self.now - open.entered.max(self.bin.start);
        let (sum, is_open) = &mut self.sums[open.subject as usize];
        sum.count += 1;
        if open.is_outermost {
            (sum.inclusive, *is_open) = (sum.inclusive + length, false);
        }
        if let Some((call, _)) = self.call.take_if(|(_, depth)| *depth == self.stack.len()) {
            let sum = self.sum(call.subject);
            (sum.count, sum.time) = (sum.count.saturating_add(1), sum.time + length);
        }
        self.update_state();
    }

    #[inline(always)]
    fn update_state(&mut self) {
        let innermost = self.stack.last().map_or(OUTSIDE, |open| open.subject);
        (self.state, self.is_in_runtime) = (if self.is_paused { PAUSED } else { innermost }, false);
        self.state_since = self.now;
    }

    fn innermost(&self) -> Option<RegionId> {
        self.region_of(self.state)
    }

    fn region_of(&self, subject: u32) -> Option<RegionId> {
        match self.subjects[subject as usize] {
            Subject::Region { region } => Some(region),
            _ => None,
        }
    }

    #[inline(never)]
    fn act_rarely(&mut self, event: &Event) {
        match *event {
            Event::Recording { on } => {
                self.is_paused = !on;
                self.update_state();
            }
            Event::UnrecordedCalls { region, calls, .. } => {
                self.count(Subject::Unrecorded { region }, calls, 0);
                // Polls and brief file calls are counted within the first of their run.
                if let Some((open, site)) = self.open_call().filter(|_| !self.is_below_call()) {
                    self.count(Subject::Call { region, site: site.filter(|_| open == region) }, calls, 0);
                }
            }
            Event::RmaTransfer { op, target, sent, received, .. } => self.transfer(op, target, sent, received),
            Event::IoBegin { .. } | Event::IoEnd { .. } if self.is_call_mpi && self.is_below_call() => {}
            Event::IoBegin { request, .. } => self.file_since = request.is_none().then_some(self.now),
            Event::IoEnd { op, file, bytes, request, folded, .. } => {
                let since = self.file_since.replace(self.now).filter(|_| request.is_none());
                self.use_file(op, file, folded.saturating_add(1), since.map_or(0, |since| self.now - since), bytes);
            }
            Event::Blocked { site, nanos } => self.count(Subject::Blocked { site, region: self.innermost() }, 1, nanos),
            Event::Sample { stack, nanos } => {
                self.count(Subject::Samples { stack, region: self.innermost() }, 1, nanos);
            }
            Event::Elapsed { span, asleep, no_core, excluded, yielded } => {
                let yielded = self.last_mpi_region.filter(|_| yielded > 0).map_or(0, |subject| {
                    self.count(Subject::NoCore { region: self.region_of(subject) }, 0, yielded.min(no_core));
                    yielded.min(no_core)
                });
                let no_core = no_core - yielded;
                let (region, here) = (self.innermost(), (self.now - self.state_since) as f64 * self.nanos_per_tick);
                if !self.is_in_runtime {
                    self.count(
                        Subject::AsleepIn { region },
                        0,
                        asleep.saturating_sub(span.saturating_sub(here as u64)),
                    );
                }
                self.count(Subject::Asleep {}, 0, asleep);
                let in_region = if here as u64 >= span / 2 { no_core.min(here as u64) } else { 0 };
                self.count(
                    if self.is_in_runtime { Subject::Teams {} } else { Subject::NoCore { region } },
                    0,
                    in_region,
                );
                self.count(Subject::NoCoreAnywhere {}, 0, no_core - in_region);
                self.count(Subject::Excluded {}, 0, excluded);
            }
            _ => {}
        }
    }

    fn is_below_call(&self) -> bool {
        self.call.is_some_and(|(_, depth)| self.stack.len() > depth + 1)
    }

    fn use_file(&mut self, op: IoOp, file: FileId, calls: u64, time: u64, bytes: u64) {
        let (subject, count, amount) = match op {
            IoOp::Read => (Subject::Read { file }, calls, bytes),
            IoOp::Write => (Subject::Written { file }, calls, bytes),
            IoOp::Flush => (Subject::Written { file }, 0, 0),
            _ => (Subject::Opened { file }, if op == IoOp::Open { calls } else { 0 }, 0),
        };
        let number = self.number(subject);
        *self.sum(number) += Sum { count, time, amount, inclusive: time };
        self.add_to_call(amount);
    }

    fn transfer(&mut self, op: RmaTransferOp, peer: Rank, sent: u64, received: u64) {
        let is_get = op == RmaTransferOp::Get;
        if sent > 0 || received == 0 && !is_get {
            self.count(Subject::Put { peer, size: *size_class(sent).start() }, 1, sent);
        }
        if received > 0 || is_get {
            self.count(Subject::Got { peer, size: *size_class(received).start() }, 1, received);
        }
        self.add_to_call(sent.saturating_add(received));
    }

    #[inline(always)]
    fn pass_time(&mut self, until: u64) {
        if until >= self.bin.end {
            self.pass_bins(until);
        }
        self.spend(until);
    }

    #[inline(always)]
    fn spend(&mut self, until: u64) {
        let elapsed = until - std::mem::replace(&mut self.now, until);
        self.sum(self.state).time += elapsed;
        if self.is_in_runtime {
            self.sum(TEAMS).time += elapsed;
        }
    }

    #[cold]
    fn pass_bins(&mut self, until: u64) {
        while until >= self.bin.end && self.bin.end < u64::MAX {
            self.spend(self.bin.end);
            self.close_bin();
        }
    }

    fn end_of_bin(&self) -> u64 {
        let shift = self.series[0].shift;
        let edges = self.edges.into_iter().flatten().map(|edge| edge.0).filter(|&edge| edge > self.now);
        edges.fold((self.now | ((1 << shift) - 1)).saturating_add(1), u64::min)
    }

    /// Ends the bin now, and begins the next.
    fn close_bin(&mut self) {
        let (start, end) = (self.bin.start, self.now);
        for open in self.stack.iter().filter(|open| open.is_outermost) {
            self.sums[open.subject as usize].0.inclusive += end - open.entered.max(start);
        }
        if let Some((call, _)) = self.call {
            self.sum(call.subject).time += end - call.entered.max(start);
        }
        let mut bins = [(); SERIES].map(|()| Bin { start: Ticks(start), end: Ticks(end), sums: Vec::new() });
        for (((sum, _), subject), number) in self.sums.iter_mut().zip(&self.subjects).zip(0..) {
            if *sum != Sum::default() {
                bins[subject.series()].sums.push((number, std::mem::take(sum)));
            }
        }
        for ((series, bin), most_sums) in self.series.iter_mut().zip(bins).zip(MOST_SUMS) {
            if !bin.sums.is_empty() {
                series.add(bin, self.edges, most_sums / self.sharing);
            }
        }
        self.bin = end..self.end_of_bin();
    }
}
