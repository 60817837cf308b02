//! Writes a [`Shape`] as the tracer would: through its chunk writer, with the ranks of a host
//! taking turns in one file, and flushed each second.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::Path;

use rankline_trace_format::*;
use rayon::prelude::*;

use crate::schedule::{CALL_NS, NEIGHBOURS, Schedule, Shape, Step, noise};

const REGIONS: [(&str, Paradigm, Role); 11] = [
    ("MPI_Init", Paradigm::Mpi, Role::Function),
    ("MPI_Finalize", Paradigm::Mpi, Role::Function),
    ("MPI_Irecv", Paradigm::Mpi, Role::PointToPoint),
    ("MPI_Isend", Paradigm::Mpi, Role::PointToPoint),
    ("MPI_Waitall", Paradigm::Mpi, Role::Wait),
    ("MPI_Allreduce", Paradigm::Mpi, Role::AllToAll),
    ("time step", Paradigm::User, Role::Function),
    ("compute", Paradigm::User, Role::Function),
    ("stencil", Paradigm::User, Role::Function),
    ("boundary", Paradigm::User, Role::Function),
    ("halo exchange", Paradigm::User, Role::Function),
];
const FLUSH_NS: u64 = 1_000_000_000;
const TICKS_PER_NS: f64 = 2.5;
const TICK_JITTER: u64 = 96;
const START_WALL_NS: u64 = 1_767_225_600_000_000_000;

/// What is true of a generated trace.
#[derive(Clone, Copy, Debug, Default)]
pub struct Generated {
    pub events: u64,
    pub messages: u64,
    pub late_sender_ns: u64,
    pub all_to_all_ns: u64,
}

/// Writes the trace into the new folder `path`.
pub fn generate(path: &Path, shape: &Shape) -> io::Result<Generated> {
    fs::create_dir(path)?;
    let schedule = Schedule::new(shape);
    let sum = |one: Generated, other: Generated| Generated {
        events: one.events + other.events,
        messages: one.messages + other.messages,
        late_sender_ns: one.late_sender_ns + other.late_sender_ns,
        all_to_all_ns: one.all_to_all_ns + other.all_to_all_ns,
    };
    let write_host = |host: u32| {
        let ranks = host * shape.ranks_per_host..shape.ranks.min((host + 1) * shape.ranks_per_host);
        let record = |rank| RankWriter::new(shape, rank)?.write(&schedule);
        let (truths, outputs): (Vec<_>, Vec<_>) =
            ranks.clone().into_par_iter().map(record).collect::<io::Result<_>>()?;
        if shape.has_own_files {
            ranks
                .zip(outputs)
                .try_for_each(|(rank, writes)| write_own_file(&path.join(rank_shard_path(Rank(rank))), writes))?;
        } else {
            write_in_turns(&path.join(host_shard_path(&host_name(host), 0)), &outputs)?;
        }
        Ok(truths.into_iter().fold(Generated::default(), sum))
    };
    let hosts = (0..shape.ranks.div_ceil(shape.ranks_per_host)).into_par_iter();
    hosts.map(write_host).try_reduce(Generated::default, |one, other| Ok(sum(one, other)))
}

fn host_name(host: u32) -> String {
    format!("node{host:04}")
}

/// What a rank has written, write by write.
#[derive(Default)]
struct Writes(Vec<Vec<u8>>);

impl Write for Writes {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.push(bytes.into());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn write_own_file(path: &Path, writes: Writes) -> io::Result<()> {
    path.parent().filter(|folder| !folder.exists()).map_or(Ok(()), fs::create_dir_all)?;
    File::create_new(path)?.write_all(&writes.0.concat())
}

fn write_in_turns(path: &Path, ranks: &[Writes]) -> io::Result<()> {
    let mut file = BufWriter::with_capacity(1 << 18, File::create_new(path)?);
    for turn in 0..ranks.iter().map(|writes| writes.0.len()).max().unwrap_or(0) {
        ranks.iter().filter_map(|writes| writes.0.get(turn)).try_for_each(|bytes| file.write_all(bytes))?;
    }
    file.flush()
}

struct RankWriter {
    rank: u32,
    shard: ShardWriter<Writes>,
    stream: StreamEncoder,
    clock_rate: f64,
    wall_at_start: u64,
    next_flush: u64,
    random: fastrand::Rng,
    truth: Generated,
}

impl RankWriter {
    fn new(shape: &Shape, rank: u32) -> io::Result<Self> {
        let host = rank / shape.ranks_per_host;
        let error = |purpose| if host == 0 { 0.0 } else { 2.0 * noise(host, 0, purpose) - 1.0 };
        let mut writer = Self {
            rank,
            shard: ShardWriter::new(Writes::default(), RunId(1), ProcessId(u64::from(rank) + 1)),
            stream: StreamEncoder::new(ThreadId::MAIN),
            clock_rate: 1.0 + shape.clock_drift * error(4),
            wall_at_start: START_WALL_NS.saturating_add_signed((shape.clock_offset_ns as f64 * error(5)) as i64),
            next_flush: FLUSH_NS,
            random: fastrand::Rng::with_seed(rank.into()),
            truth: Generated::default(),
        };
        let host = host_name(host);
        writer.shard.set_clock(writer.sample(0));
        let command = vec!["./stencil".into()];
        writer.shard.define(ProcessDefinition {
            clock: host.clone(),
            host,
            pid: 1000 + rank,
            ticks_per_second: 0,
            command,
        })?;
        writer.shard.define(RankDefinition { rank: Rank(rank), world_size: shape.ranks, provisional: false })?;
        for ((name, paradigm, role), id) in REGIONS.into_iter().zip(0..) {
            writer.shard.define(RegionDefinition {
                id: RegionId(id),
                name: name.into(),
                paradigm,
                role,
                ..Default::default()
            })?;
        }
        writer.shard.write_definitions()?;
        Ok(writer)
    }

    /// The host's clocks at true time `time`.
    fn sample(&self, time: u64) -> ClockSample {
        let monotonic_ns = (time as f64 * self.clock_rate) as u64;
        ClockSample { ticks: self.tick(time), monotonic_ns, wall_ns: self.wall_at_start + monotonic_ns }
    }

    fn tick(&self, time: u64) -> Ticks {
        Ticks((1 << 40) + (time as f64 * self.clock_rate * TICKS_PER_NS) as u64)
    }

    fn record(&mut self, time: u64, events: &[Event]) -> io::Result<()> {
        while time >= self.next_flush {
            self.shard.set_clock(self.sample(self.next_flush));
            self.shard.write_events(&mut self.stream)?;
            self.shard.write_heartbeat()?;
            self.next_flush += FLUSH_NS;
        }
        self.truth.events += events.len() as u64;
        // No two calls of a real program take the same time, which is most of what a trace's size is made of.
        let tick = Ticks(self.tick(time).0 + self.random.u64(0..TICK_JITTER));
        events.iter().try_for_each(|event| self.shard.record(&mut self.stream, tick, event))
    }

    fn write(mut self, schedule: &Schedule) -> io::Result<(Generated, Writes)> {
        let enters: [Event; REGIONS.len()] =
            std::array::from_fn(|id| Event::Enter { region: RegionId(id as u32), site: None });
        let leaves: [Event; REGIONS.len()] = std::array::from_fn(|id| Event::Leave { region: RegionId(id as u32) });
        let [init, finalize, irecv, isend, waitall, allreduce, time_step, compute, stencil, boundary, halo] =
            std::array::from_fn(|id| id);
        let (rank, comm) = (self.rank, CommId::WORLD);
        let peer = |direction| Rank(schedule.neighbour(rank, direction));
        let bytes = |direction: usize| 8192 << (direction / 2);
        let request = |call: usize| RequestId(call as u64);
        let mut completions: Vec<Event> = Vec::new();
        for direction in 0..NEIGHBOURS {
            let (peer, tag, bytes, request) =
                (peer(direction), direction as u32 ^ 1, bytes(direction), Some(request(direction)));
            completions.push(Event::Receive { comm, peer, tag, bytes, request });
        }
        completions.extend((NEIGHBOURS..2 * NEIGHBOURS).map(|call| Event::RequestComplete { request: request(call) }));
        completions.push(leaves[waitall]);
        let (op, moved) = (CollectiveOp::Allreduce, 8 * u64::from(schedule.shape.ranks));

        self.record(0, &[enters[init]])?;
        self.record(schedule.steps[0].0 + schedule.exit_delay(rank, 0), &[leaves[init]])?;
        for (times, number) in schedule.steps.windows(2).zip(0..) {
            let [(start, last_entry), (released, _)] = [times[0], times[1]];
            let step = schedule.step(rank, number);
            let stencil_end = step.computed - (step.computed - step.begun) / 8;
            self.record(start + step.begun, &[enters[time_step]])?;
            self.record(start + step.begun + 40, &[enters[compute]])?;
            self.record(start + step.begun + 90, &[enters[stencil]])?;
            self.record(start + stencil_end, &[leaves[stencil], enters[boundary]])?;
            self.record(start + step.computed - 40, &[leaves[boundary]])?;
            self.record(start + step.computed, &[leaves[compute], enters[halo]])?;
            for call in 0..2 * NEIGHBOURS {
                let (direction, request) = (call % NEIGHBOURS, Some(request(call)));
                let (peer, tag) = (peer(direction), direction as u32);
                let (region, event) = match call {
                    0..NEIGHBOURS => {
                        (irecv, Event::ReceivePost { comm, peer: Some(peer), tag: Some(tag ^ 1), request })
                    }
                    _ => (
                        isend,
                        Event::Send { comm, peer, tag, bytes: bytes(direction), request, mode: SendMode::Standard },
                    ),
                };
                let entered = start + Step::call_entered(step.computed, call);
                self.record(entered, &[enters[region], event])?;
                self.record(
                    entered + CALL_NS / 2 + (noise(rank, number, 8 + call as u64) * 150.0) as u64,
                    &[leaves[region]],
                )?;
            }
            self.record(start + step.wait_entered(), &[enters[waitall]])?;
            self.record(start + step.exchanged, &completions)?;
            self.record(start + step.exchanged + 50, &[leaves[halo]])?;
            let (entered, left) = (start + step.reduction_entered(), released + schedule.exit_delay(rank, number + 1));
            self.record(entered, &[enters[allreduce], Event::CollectiveBegin { op, comm, root: None, request: None }])?;
            let end = Event::CollectiveEnd {
                op,
                comm,
                root: None,
                sent: moved,
                received: moved,
                request: None,
                payload: None,
            };
            self.record(left, &[end, leaves[allreduce]])?;
            self.record(left + 50, &[leaves[time_step]])?;
            self.truth.messages += NEIGHBOURS as u64;
            self.truth.late_sender_ns += step.last_send.saturating_sub(step.wait_entered());
            self.truth.all_to_all_ns += last_entry - entered;
        }
        let end = schedule.steps[schedule.steps.len() - 1].0 + 4 * CALL_NS;
        self.record(end, &[enters[finalize]])?;
        self.record(end + 1_000_000, &[leaves[finalize]])?;
        let last = self.sample(end + 1_000_100);
        self.shard.set_clock(last);
        self.shard.write_events(&mut self.stream)?;
        self.shard.write_ending(EndingKind::Exited, 0, last.ticks)?;
        Ok((self.truth, self.shard.into_output()))
    }
}
