//! Which run a process belongs to, which rank it is, and what else the trace keeps about it.

use std::fs;

use rankline_setup::progress::Progress;
use rankline_setup::{Launcher, random_id, shared_hash};
use rankline_trace_format::*;

use super::seat::{self, Seat};
use crate::core::origin::{LAUNCHER, ORIGIN};
use crate::core::{clock, elapsed, recording, system, warnings};

pub struct Identity {
    pub process: ProcessId,
    pub first_sample: ClockSample,
    /// How many share the disk and the size budget.
    pub recorded_ranks: u64,
    tick_source: &'static str,
    pub is_starting_mpi: bool,
    pub has_ended: bool,
    /// The rank and the size of the world, as MPI has them.
    place: Option<(Rank, u32)>,
}

fn read_line(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

pub fn host_name() -> String {
    read_line("/proc/sys/kernel/hostname")
}

pub fn boot_id() -> String {
    read_line("/proc/sys/kernel/random/boot_id")
}

fn count_recorded(world_size: u32) -> u64 {
    (0..world_size).filter(|&rank| ORIGIN.settings.records_rank(rank)).count().max(1) as u64
}

/// Called on the writer's thread.
pub fn writer_cpu() -> Definition {
    property(property_names::WRITER_CPU_NS, clock::nanos(libc::CLOCK_THREAD_CPUTIME_ID))
}

/// Called on the writer's thread, with the threads that have made recorded calls.
pub fn unrecorded_threads(callers: impl Iterator<Item = libc::pid_t>) -> Option<Definition> {
    let known = Vec::from_iter(callers.chain([system::thread_id(), std::process::id() as libc::pid_t]));
    Some(elapsed::count_busy_threads(&known))
        .filter(|&count| count > 0)
        .map(|count| property(property_names::UNRECORDED_THREADS, count))
}

pub fn property(name: &str, value: impl ToString) -> Definition {
    PropertyDefinition { name: name.into(), value: value.to_string() }.into()
}

/// The launcher, unless the process is alone in a terminal that belongs to a launch. MPI may yet say that it is not.
fn peers(place: Option<(Rank, u32)>) -> Option<&'static Launcher> {
    LAUNCHER.as_ref().filter(|_| !is_typed() || place.is_some_and(|(_, world_size)| world_size > 1))
}

/// `record` sets both ids alike when it is typed into such a terminal.
fn is_typed() -> bool {
    let settings = &ORIGIN.settings;
    let has_typed_record = settings.record_id.is_some() && settings.record_id == settings.task_record_id;
    has_typed_record && LAUNCHER.as_ref().is_some_and(|launcher| launcher.is_typed)
}

impl Identity {
    pub fn new() -> Self {
        let tick_source = clock::choose();
        Self {
            process: seat::process_id(ORIGIN.settings.task_record_id, random_id()),
            first_sample: clock::sample(),
            recorded_ranks: count_recorded(peers(None).and_then(|launcher| launcher.size).unwrap_or(1)),
            tick_source,
            is_starting_mpi: false,
            has_ended: false,
            place: None,
        }
    }

    /// This process's share of the size budget.
    pub fn budget(&self) -> Option<u64> {
        ORIGIN.settings.max_bytes.map(|total| total / self.recorded_ranks)
    }

    fn launcher_rank(&self) -> Option<Rank> {
        peers(self.place).map(|launcher| Rank(launcher.rank))
    }

    /// The launcher's number, where a run with the same id is sure to have its tasks on the same hosts.
    pub fn task_of_unique_launch(&self) -> Option<Rank> {
        let is_fit = |launcher: &&Launcher| launcher.is_unique && launcher.size != Some(1) && !is_typed();
        peers(self.place).filter(is_fit).map(|launcher| Rank(launcher.rank))
    }

    /// Not if its chunks may have to be replaced or removed, if a limit on a file's size would hit it for others' data, or
    /// if other hosts may have the same rank.
    pub fn may_share_file(&self) -> bool {
        let (settings, size) = (&ORIGIN.settings, peers(self.place).and_then(|launcher| launcher.size));
        settings.keep_last.is_none()
            && settings.ranks.is_none()
            && system::limit(libc::RLIMIT_FSIZE) == libc::RLIM_INFINITY
            && self.place.is_none_or(|(_, world_size)| size.map_or(world_size > 1, |size| size == world_size))
    }

    /// Whether `--ranks` names it, by the best that is known so far.
    pub fn is_chosen(&self) -> bool {
        let rank = self.place.map(|(rank, _)| rank).or(self.launcher_rank());
        rank.is_none_or(|rank| ORIGIN.settings.records_rank(rank.0))
    }

    /// In a launch's terminal, only MPI can say whether the process is alone.
    pub fn may_change_run(&self) -> bool {
        self.place.is_none() && is_typed() && recording::has_mpi()
    }

    pub fn is_left_out(&self) -> bool {
        self.place.is_some() && !self.is_chosen()
    }

    /// Returns what there is to define.
    pub fn set_rank(&mut self, rank: Rank, world_size: u32) -> RankDefinition {
        self.place = Some((rank, world_size));
        warnings::report(Progress::Recording, b"");
        if let Some(ranks) =
            ORIGIN.settings.ranks.as_ref().filter(|ranks| rank.0 == 0 && ranks.first() >= Some(Rank(world_size)))
        {
            warnings::warn(format_args!("--ranks {ranks} names none of the {world_size}, so nothing is recorded"));
        }
        self.recorded_ranks = count_recorded(world_size);
        RankDefinition { rank, world_size, provisional: false }
    }

    /// That of a `record` around the whole run.
    pub fn record_id(&self) -> Option<u64> {
        ORIGIN.settings.record_id.filter(|_| !is_typed() || peers(self.place).is_none())
    }

    pub fn run(&self) -> u64 {
        match (peers(self.place), self.record_id()) {
            (None, None) => ORIGIN.settings.task_record_id.unwrap_or(self.process.0),
            (launcher, record) => shared_hash((launcher.map(|launcher| launcher.launch_id), record)),
        }
    }

    pub fn seat(&self) -> Seat {
        let own_task = self.launcher_rank().filter(|_| ORIGIN.settings.task_record_id.is_some());
        match (self.place, own_task) {
            // If MPI disagrees, the launcher's number may be that of every task.
            (Some((rank, _)), _) => Seat::Rank(rank, own_task.filter(|&task| task == rank)),
            (None, Some(task)) if !self.is_starting_mpi && (self.has_ended || !recording::has_mpi()) => {
                Seat::Task(task)
            }
            _ => Seat::Undecided(self.launcher_rank()),
        }
    }

    pub fn definitions(&self) -> Vec<Definition> {
        let host = host_name();
        let command = fs::read("/proc/self/cmdline").unwrap_or_default();
        let words = command.strip_suffix(b"\0").unwrap_or(&command).split(|&byte| byte == 0);
        let process = ProcessDefinition {
            clock: format!("{host} {} {}", boot_id(), self.tick_source),
            host,
            pid: std::process::id(),
            ticks_per_second: 0,
            command: words.map(|word| String::from_utf8_lossy(word).into()).collect(),
        };
        let mut definitions = vec![process.into()];
        definitions.extend(peers(self.place).map(|launcher| {
            RankDefinition { rank: Rank(launcher.rank), world_size: launcher.size.unwrap_or(0), provisional: true }
                .into()
        }));
        definitions.extend(ORIGIN.job.as_ref().map(|job| property("job", job)));
        definitions.extend(ORIGIN.launch_variables.node_name().map(|node| property(property_names::NODE, node)));
        if let Some(ranks) = &ORIGIN.settings.ranks {
            let text =
                format!("only ranks {ranks} were chosen for recording, so messages with the others stay unmatched");
            definitions.extend([property("recorded_ranks", ranks), NoticeDefinition { text }.into()]);
        }
        definitions
    }
}
