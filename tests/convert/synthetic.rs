//! Traces written event by event, so that a test knows every time.

use std::collections::BTreeMap;
use std::fs::{self, File};

use rankline_test_support::Scratch;
use rankline_trace_format::*;

/// One rank of a trace. Its ticks are nanoseconds, on a clock that all ranks share.
pub struct Process {
    writer: ShardWriter<File>,
    streams: BTreeMap<ThreadId, StreamEncoder>,
    thread: ThreadId,
    regions: Vec<String>,
    last: u64,
}

impl Process {
    pub fn new(scratch: &Scratch, trace: &str, rank: u32, world_size: u32) -> Self {
        let path = scratch.path(trace).join(rank_shard_path(Rank(rank)));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let writer = ShardWriter::new(File::create(path).unwrap(), RunId(7), ProcessId(rank.into()));
        let mut process =
            Self { writer, streams: BTreeMap::new(), thread: ThreadId::MAIN, regions: Vec::new(), last: 0 };
        process.define(ProcessDefinition {
            host: format!("node{}", rank / 2),
            pid: 100 + rank,
            clock: "shared".into(),
            ticks_per_second: 1_000_000_000,
            command: vec!["/opt/bin/solver".into(), "--steps=3".into()],
        });
        process.define(RankDefinition { rank: Rank(rank), world_size, provisional: false });
        process
    }

    pub fn define(&mut self, definition: impl Into<Definition>) -> &mut Self {
        self.writer.define(definition).unwrap();
        self
    }

    /// Goes on in another thread.
    pub fn thread(&mut self, id: u32, kind: ThreadKind) -> &mut Self {
        self.thread = ThreadId(id);
        self.define(ThreadDefinition { id: ThreadId(id), kind, name: String::new() })
    }

    pub fn at(&mut self, time: u64, events: impl IntoIterator<Item = Event>) -> &mut Self {
        let stream = self.streams.entry(self.thread).or_insert_with(|| StreamEncoder::new(self.thread));
        events.into_iter().for_each(|event| self.writer.record(stream, Ticks(time), &event).unwrap());
        self.last = self.last.max(time);
        self
    }

    /// Counts an event that happens while recording is paused.
    pub fn skip(&mut self, event: Event) -> &mut Self {
        self.streams.get_mut(&self.thread).unwrap().skip(&event);
        self
    }

    pub fn region(&mut self, name: &str) -> RegionId {
        let known = self.regions.iter().position(|known| known == name);
        let id = RegionId(known.unwrap_or(self.regions.len()) as u32);
        if known.is_none() {
            let (paradigm, role) = match name {
                "MPI_Send" | "MPI_Recv" => (Paradigm::Mpi, Role::PointToPoint),
                "MPI_Allreduce" => (Paradigm::Mpi, Role::AllToAll),
                "!$omp parallel" => (Paradigm::OpenMp, Role::Parallel),
                _ if name.starts_with("MPI_") => (Paradigm::Mpi, Role::Function),
                _ if name.contains("omp") => (Paradigm::OpenMp, Role::Function),
                _ => (Paradigm::User, Role::Function),
            };
            self.regions.push(name.into());
            self.define(RegionDefinition { id, name: name.into(), paradigm, role, ..Default::default() });
        }
        id
    }

    pub fn enter(&mut self, time: u64, name: &str) -> &mut Self {
        let region = self.region(name);
        self.at(time, [Event::Enter { region, site: None }])
    }

    pub fn leave(&mut self, time: u64, name: &str) -> &mut Self {
        let region = self.region(name);
        self.at(time, [Event::Leave { region }])
    }

    /// A call of 10 ns, with the events at its entry and those at its exit.
    pub fn call(&mut self, time: u64, name: &str, before: &[Event], after: &[Event]) -> &mut Self {
        self.enter(time, name)
            .at(time, before.iter().copied())
            .at(time + 10, after.iter().copied())
            .leave(time + 10, name)
    }

    pub fn send(&mut self, time: u64, peer: u32, bytes: u64) -> &mut Self {
        self.call(time, "MPI_Send", &[send(peer, bytes, None)], &[])
    }

    pub fn receive(&mut self, time: u64, peer: u32, bytes: u64) -> &mut Self {
        self.call(time, "MPI_Recv", &[post(peer, None)], &[receive(peer, bytes, None)])
    }

    pub fn allreduce(&mut self, time: u64, bytes: u64) -> &mut Self {
        let [begin, end] = collective(CollectiveOp::Allreduce, CommId::WORLD, None, bytes, None);
        self.call(time, "MPI_Allreduce", &[begin], &[end])
    }

    /// Writes the events and no ending.
    pub fn kill(&mut self) {
        self.streams.values_mut().for_each(|stream| self.writer.write_events(stream).unwrap());
        self.writer.write_heartbeat().unwrap();
    }

    pub fn exit(&mut self) {
        self.kill();
        self.writer.write_ending(EndingKind::Exited, 0, Ticks(self.last)).unwrap();
    }
}

pub const TAG: u32 = 7;

pub fn send(peer: u32, bytes: u64, request: Option<u64>) -> Event {
    let (request, mode) = (request.map(RequestId), SendMode::Standard);
    Event::Send { comm: CommId::WORLD, peer: Rank(peer), tag: TAG, bytes, request, mode }
}

pub fn post(peer: u32, request: Option<u64>) -> Event {
    Event::ReceivePost { comm: CommId::WORLD, peer: Some(Rank(peer)), tag: Some(TAG), request: request.map(RequestId) }
}

pub fn receive(peer: u32, bytes: u64, request: Option<u64>) -> Event {
    Event::Receive { comm: CommId::WORLD, peer: Rank(peer), tag: TAG, bytes, request: request.map(RequestId) }
}

pub fn complete(request: u64) -> Event {
    Event::RequestComplete { request: RequestId(request) }
}

pub fn collective(op: CollectiveOp, comm: CommId, root: Option<u32>, bytes: u64, request: Option<u64>) -> [Event; 2] {
    let (root, request) = (root.map(Rank), request.map(RequestId));
    [
        Event::CollectiveBegin { op, comm, root, request },
        Event::CollectiveEnd { op, comm, root, sent: bytes, received: 2 * bytes, request, payload: None },
    ]
}

pub const RING_STEP: u64 = 1000;

/// Inside `main`, each step posts a receive at +100, sends to the next rank at +200, waits from +400 to +410 and
/// reduces at +500 plus 100 for each rank. Step `n` moves `n + 1` bytes, so a wrong pairing shows.
pub fn ring(scratch: &Scratch, trace: &str, ranks: u32, steps: u64) {
    for rank in 0..ranks {
        let (mut process, next, previous) =
            (Process::new(scratch, trace, rank, ranks), (rank + 1) % ranks, (rank + ranks - 1) % ranks);
        process.enter(0, "main");
        for (start, bytes) in (0..steps).map(|step| (step * RING_STEP, step + 1)) {
            process.call(start + 100, "MPI_Irecv", &[post(previous, Some(1))], &[]);
            process.call(start + 200, "MPI_Isend", &[send(next, bytes, Some(2))], &[]);
            process.call(start + 400, "MPI_Waitall", &[], &[receive(previous, bytes, Some(1)), complete(2)]);
            process.allreduce(start + 500 + 100 * u64::from(rank % 4), bytes);
        }
        process.leave(steps * RING_STEP, "main").exit();
    }
}

/// `members` in a parallel region from `time` to 100 ns later. `body` fills each one's part.
pub fn parallel(process: &mut Process, time: u64, level: u32, members: &[u32], body: impl Fn(&mut Process, u32)) {
    let (master, size) = (ThreadId(members[0]), members.len() as u32);
    for (index, &thread) in (0..).zip(members) {
        process.thread(thread, if thread == 0 { ThreadKind::Application } else { ThreadKind::OpenMpWorker });
        process.at(time, (index == 0).then_some(Event::Fork { threads: size }));
        // Workers may begin before their master does.
        let begin = time + if index == 0 { 2 } else { 1 };
        process.at(begin, [Event::TeamBegin { master, level, size, index }]).enter(begin, "!$omp parallel");
        body(process, thread);
        process.thread(thread, if thread == 0 { ThreadKind::Application } else { ThreadKind::OpenMpWorker });
        let end = time + 100 / u64::from(level);
        process.leave(end, "!$omp parallel").at(end, [Event::TeamEnd { master, level }]);
        process.at(end, (index == 0).then_some(Event::Join {}));
    }
    process.thread(0, ThreadKind::Application);
}
