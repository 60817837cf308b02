//! A random run, with the truth about its events, messages and collectives.

use std::collections::{BTreeMap, VecDeque};

use fastrand::Rng;
use rankline_analysis::format::*;
use rankline_analysis::{Message, Nanos, RowId, RowSet, TimeRange, Trace};

use crate::script::RankScript;

pub const REGIONS: u32 = 7;
/// The trace numbers regions after its states.
pub const FIRST_REGION: u32 = rankline_analysis::states::UNDEFINED.0 + 1;
pub const COMMS: [CommId; 2] = [CommId::WORLD, CommId(0xfeed_f00d_dead_beef)];

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub seed: u64,
    pub ranks: u32,
    pub threads: u32,
    pub actions: u32,
    pub pauses: bool,
}

/// Few long rows, threads, pauses, and enough rows for one and for two levels of groups.
pub const RECIPES: [Recipe; 6] = [
    Recipe { seed: 1, ranks: 1, threads: 1, actions: 40, pauses: false },
    Recipe { seed: 2, ranks: 3, threads: 1, actions: 90_000, pauses: false },
    Recipe { seed: 3, ranks: 4, threads: 3, actions: 60_000, pauses: false },
    Recipe { seed: 4, ranks: 3, threads: 1, actions: 60_000, pauses: true },
    Recipe { seed: 5, ranks: 2100, threads: 1, actions: 700_000, pauses: false },
    Recipe { seed: 6, ranks: 33_000, threads: 1, actions: 100_000, pauses: false },
];

pub struct Run {
    pub shards: Vec<Vec<u8>>,
    /// For each row, with the trace's own ids.
    pub events: Vec<Vec<(Nanos, Event)>>,
    /// Those of which both ends were recorded.
    pub messages: Vec<Message>,
    pub recorded_sends: u64,
    pub recorded_receives: u64,
    /// For each communicator and number, the rows that began it and when.
    pub collectives: BTreeMap<(CommId, u32), Vec<(RowId, Nanos)>>,
}

struct RankState {
    script: RankScript,
    stacks: Vec<Vec<RegionId>>,
    /// Sent to this rank and not yet matched with a posted receive, each with whether its send was recorded.
    inbox: VecDeque<(Message, bool)>,
    posted: Vec<(RequestId, Message, bool)>,
    sending: Vec<RequestId>,
    collectives: [u32; 2],
    is_paused: bool,
}

struct Simulation {
    recipe: Recipe,
    random: Rng,
    now: u64,
    ranks: Vec<RankState>,
    run: Run,
}

pub fn simulate(recipe: Recipe) -> Run {
    let rank_state = |rank: u32| {
        let mut script = RankScript::new(rank, recipe.ranks, recipe.threads, 0, |time| time + 5000);
        for id in 0..REGIONS {
            script.define(RegionDefinition { id: RegionId(id), name: format!("region {id}"), ..Default::default() });
        }
        script.define(TextDefinition { id: TextId(0), text: "mark".into() });
        script.define(CounterDefinition { id: CounterId(0), name: "level".into(), ..Default::default() });
        script.define(CommunicatorDefinition { id: COMMS[1], size: recipe.ranks, ..Default::default() });
        if recipe.threads > 2 {
            script.define(ThreadDefinition { id: ThreadId(2), kind: ThreadKind::OpenMpWorker, name: String::new() });
        }
        let (stacks, inbox) = (vec![Vec::new(); recipe.threads as usize], VecDeque::new());
        RankState {
            script,
            stacks,
            inbox,
            posted: Vec::new(),
            sending: Vec::new(),
            collectives: [0; 2],
            is_paused: false,
        }
    };
    let rows = recipe.ranks * recipe.threads;
    let events = vec![Vec::new(); rows as usize];
    let run = Run {
        shards: Vec::new(),
        events,
        messages: Vec::new(),
        recorded_sends: 0,
        recorded_receives: 0,
        collectives: BTreeMap::new(),
    };
    let ranks = (0..recipe.ranks).map(rank_state).collect();
    let mut simulation = Simulation { recipe, random: Rng::with_seed(recipe.seed), now: 0, ranks, run };
    (0..rows).for_each(|row| _ = simulation.record(RowId(row), Event::Join {}));
    (0..recipe.actions).for_each(|_| simulation.act());
    for rank in (0..recipe.ranks).filter(|_| !recipe.pauses) {
        while !simulation.ranks[rank as usize].posted.is_empty() {
            simulation.complete(RowId(rank * recipe.threads));
        }
    }
    let Simulation { ranks, mut run, .. } = simulation;
    run.shards = ranks.into_iter().map(|rank| rank.script.finish(Some(EndingKind::Exited))).collect();
    run.messages.sort_unstable();
    run
}

impl Simulation {
    fn place(&self, row: RowId) -> (usize, usize) {
        ((row.0 / self.recipe.threads) as usize, (row.0 % self.recipe.threads) as usize)
    }

    /// Whether it went into the trace.
    fn record(&mut self, row: RowId, event: Event) -> bool {
        let (rank, thread) = self.place(row);
        let state = &mut self.ranks[rank];
        if state.is_paused {
            state.script.streams[thread].skip(&event);
            return false;
        }
        state.script.record(thread, self.now, event);
        let global = |region: RegionId| RegionId(region.0 + FIRST_REGION);
        let event = match event {
            Event::Enter { region, site } => Event::Enter { region: global(region), site },
            Event::Leave { region } => Event::Leave { region: global(region) },
            Event::UnrecordedCalls { region, calls, reason } => {
                Event::UnrecordedCalls { region: global(region), calls, reason }
            }
            other => other,
        };
        self.run.events[row.index()].push((Nanos(self.now), event));
        true
    }

    /// The lowest id that `row` is not using, as ids are used again.
    fn free_request(&self, row: RowId) -> RequestId {
        let state = &self.ranks[self.place(row).0];
        let is_free = |id: &RequestId| !state.sending.contains(id) && state.posted.iter().all(|posted| posted.0 != *id);
        (0..).map(|slot| RequestId(u64::from(row.0) << 32 | slot)).find(is_free).unwrap()
    }

    fn act(&mut self) {
        let Recipe { ranks, threads, .. } = self.recipe;
        // Low rows are busier, so that trees differ in depth.
        let row = RowId(self.random.u32(0..ranks * threads).min(self.random.u32(0..ranks * threads)));
        let (rank, thread) = self.place(row);
        let action = self.random.u32(0..1000);
        let longest_pause = if self.random.u32(0..5000) == 0 { 50_000_000 } else { 1 << self.random.u32(0..11) };
        self.now += self.random.u64(0..longest_pause) + u64::from(action >= 600);
        let region = RegionId(self.random.u32(0..REGIONS));
        let (depth, is_paused) = (self.ranks[rank].stacks[thread].len(), self.ranks[rank].is_paused);
        match action {
            0..300 if depth < 6 && !is_paused => {
                self.ranks[rank].stacks[thread].push(region);
                self.record(row, Event::Enter { region, site: None });
            }
            // Outer calls last for many chunks.
            0..580 if !is_paused && (depth > 2 || (depth > 0 && self.random.u32(0..3000) == 0)) => {
                let region = self.ranks[rank].stacks[thread].pop().unwrap();
                self.record(row, Event::Leave { region });
            }
            580 => _ = self.record(row, Event::Marker { text: TextId(0) }),
            581..590 => _ = self.record(row, Event::UnrecordedCalls { region, calls: 5, reason: Omission::Throttled }),
            590..600 => {
                let bits = self.random.f64().to_bits();
                self.record(row, Event::CounterValue { counter: CounterId(0), bits });
            }
            600..700 => self.send(row),
            700..830 => self.post(row),
            830..960 => self.complete(row),
            960..990 => self.collective(row),
            990 => self.ranks[rank].script.flush(thread),
            991..1000 if self.recipe.pauses && (is_paused || action == 991) => {
                self.ranks[rank].is_paused = false;
                self.record(row, Event::Recording { on: is_paused });
                self.ranks[rank].is_paused = !is_paused;
            }
            _ => {}
        }
    }

    fn send(&mut self, row: RowId) {
        let rank = self.place(row).0;
        let peer = Rank((rank as u32 + self.random.u32(0..3)) % self.recipe.ranks);
        let (comm, tag, bytes) =
            (COMMS[self.random.usize(0..2)], self.random.u32(0..2), 1 << (self.random.u32(0..3) * 9));
        let request = self.random.bool().then(|| self.free_request(row));
        let is_recorded = self.record(row, Event::Send { comm, peer, tag, bytes, request, mode: SendMode::Standard });
        if let Some(request) = request.filter(|_| self.recipe.threads > 1 && self.random.u32(0..50) == 0) {
            self.record(row, Event::RequestCancelled { request });
            return;
        }
        self.run.recorded_sends += u64::from(is_recorded);
        self.ranks[rank].sending.extend(request);
        let message = Message { sent: Nanos(self.now), sender: row, comm, tag, bytes, ..Message::default() };
        self.ranks[peer.0 as usize].inbox.push_back((message, is_recorded));
    }

    fn post(&mut self, row: RowId) {
        let (rank, threads) = (self.place(row).0, self.recipe.threads);
        let inbox = &mut self.ranks[rank].inbox;
        let channel = |(message, _): &(Message, bool)| (Rank(message.sender.0 / threads), message.comm, message.tag);
        let Some(wanted @ (peer, comm, tag)) = inbox.get(self.random.usize(0..3)).or(inbox.front()).map(channel) else {
            return;
        };
        let (message, is_recorded) =
            inbox.remove(inbox.iter().position(|sent| channel(sent) == wanted).unwrap()).unwrap();
        let request = self.random.bool().then(|| self.free_request(row));
        let (peer, tag) = (self.random.bool().then_some(peer), self.random.bool().then_some(tag));
        self.record(row, Event::ReceivePost { comm, peer, tag, request });
        match request {
            Some(request) => self.ranks[rank].posted.push((request, message, is_recorded)),
            None => self.receive(row, None, message, is_recorded),
        }
    }

    /// Completes a request in any order, and on any thread.
    fn complete(&mut self, row: RowId) {
        let rank = self.place(row).0;
        if let Some(request) = self.ranks[rank].sending.pop() {
            self.record(row, Event::RequestComplete { request });
        }
        let posted = &mut self.ranks[rank].posted;
        if !posted.is_empty() {
            let (request, message, is_recorded) = posted.remove(self.random.usize(0..posted.len()));
            self.receive(row, Some(request), message, is_recorded);
        }
    }

    fn receive(&mut self, row: RowId, request: Option<RequestId>, message: Message, send_is_recorded: bool) {
        self.now += self.random.u64(1..500);
        let Message { sender, comm, tag, bytes, .. } = message;
        let is_recorded =
            self.record(row, Event::Receive { comm, peer: Rank(sender.0 / self.recipe.threads), tag, bytes, request });
        self.run.recorded_receives += u64::from(is_recorded);
        if is_recorded && send_is_recorded {
            self.run.messages.push(Message { received: Nanos(self.now), receiver: row, ..message });
        }
    }

    fn collective(&mut self, row: RowId) {
        let (rank, which) = (self.place(row).0, self.random.usize(0..2));
        let (op, comm, root, request) = (CollectiveOp::Bcast, COMMS[which], Some(Rank(0)), None);
        let number = self.ranks[rank].collectives[which];
        self.ranks[rank].collectives[which] += 1;
        if self.record(row, Event::CollectiveBegin { op, comm, root, request }) {
            self.run.collectives.entry((comm, number)).or_default().push((row, Nanos(self.now)));
        }
        self.now += 7;
        self.record(row, Event::CollectiveEnd { op, comm, root, sent: 0, received: 8, request, payload: None });
    }
}

/// A range of any scale, often with an edge on an event.
pub fn some_range(random: &mut Rng, trace: &Trace) -> TimeRange {
    let duration = trace.duration().0;
    let mut start = Nanos(random.u64(0..=duration));
    let row = RowId(random.u32(0..(trace.rows().len() as u32).min(8)));
    match random.u32(0..8) {
        0 => return TimeRange::ALL,
        1 => start = Nanos(0),
        2..6 => {
            start = trace
                .events(row, TimeRange::new(start, Nanos::MAX))
                .unwrap()
                .nth(random.usize(0..900))
                .map_or(start, |step| step.time)
        }
        _ => {}
    }
    TimeRange::new(start, start + Nanos(1 + (duration >> random.u32(0..20))))
}

pub fn some_rows(random: &mut Rng, trace: &Trace) -> RowSet {
    let rows = trace.rows().len() as u32;
    let mut some_run = || {
        let start = random.u32(0..rows) >> random.u32(0..12);
        start..rows.min(start + 1 + (random.u32(0..rows) >> random.u32(0..6)))
    };
    let runs = [some_run(), some_run()];
    if random.u32(0..4) == 0 { trace.rows_of(None) } else { RowSet::from_ranges(runs) }
}
