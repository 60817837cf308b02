//! Which run a process belongs to, which rank it is, and what else the trace keeps about it.

use std::fs;
use std::path::PathBuf;

use rankline_setup::{random_id, settings, shared_hash};
use rankline_trace_format::*;

use crate::clock;
use crate::process::ORIGIN;

pub struct Identity {
    pub process: ProcessId,
    pub first_sample: ClockSample,
    /// This process's share of the size budget.
    pub budget: Option<u64>,
    tick_source: &'static str,
    rank: Option<Rank>,
    job: Option<String>,
    /// At the start, or at the end of `MPI_Init`.
    earlier_core_wait_ns: Option<u64>,
}

fn read_line(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

pub fn host_name() -> String {
    read_line("/proc/sys/kernel/hostname")
}

fn share_of_budget(world_size: u32) -> Option<u64> {
    let total = ORIGIN.settings.max_bytes?;
    Some(total / (0..world_size).filter(|&rank| ORIGIN.settings.records_rank(rank)).count().max(1) as u64)
}

/// The cores that the main thread may run on.
fn core_binding() -> Option<Definition> {
    let status = read_line("/proc/self/status");
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:"))?;
    Some(property("cores", cores.trim()))
}

/// How long the main thread has been ready to run with no core to run on.
fn core_wait_ns() -> Option<u64> {
    read_line("/proc/self/schedstat").split(' ').nth(1)?.parse().ok()
}

fn property(name: &str, value: impl ToString) -> Definition {
    PropertyDefinition { name: name.into(), value: value.to_string() }.into()
}

impl Identity {
    pub fn new() -> Self {
        let tick_source = clock::choose();
        Self {
            process: ProcessId(random_id()),
            first_sample: clock::sample(),
            budget: share_of_budget(ORIGIN.launcher.as_ref().and_then(|launcher| launcher.size).unwrap_or(1)),
            tick_source,
            rank: None,
            job: settings::job_id(),
            earlier_core_wait_ns: core_wait_ns(),
        }
    }

    pub fn rank(&self) -> Option<Rank> {
        self.rank
    }

    fn launcher_rank() -> Option<Rank> {
        ORIGIN.launcher.as_ref().map(|launcher| Rank(launcher.rank))
    }

    pub fn trust_launcher(&mut self) {
        self.rank = self.rank.or(Self::launcher_rank());
    }

    /// Returns what there is to define.
    pub fn set_rank(&mut self, rank: Rank, world_size: u32) -> impl Iterator<Item = Definition> + use<> {
        self.rank = Some(rank);
        self.budget = share_of_budget(world_size);
        self.earlier_core_wait_ns = core_wait_ns();
        // Some libraries bind the process in MPI_Init.
        [Some(RankDefinition { rank, world_size, provisional: false }.into()), core_binding()].into_iter().flatten()
    }

    pub fn core_wait(&self) -> Option<Definition> {
        Some(property("core_wait_ns", core_wait_ns()?.saturating_sub(self.earlier_core_wait_ns?)))
    }

    pub fn run(&self) -> u64 {
        match (&ORIGIN.launcher, ORIGIN.settings.record_id) {
            (None, None) => self.process.0,
            (launcher, record) => shared_hash((launcher.as_ref().map(|launcher| launcher.launch_id()), record)),
        }
    }

    pub fn shard_path(&self) -> PathBuf {
        self.rank.map_or_else(|| process_shard_path(self.process, Self::launcher_rank()), rank_shard_path)
    }

    pub fn definitions(&self) -> Vec<Definition> {
        let host = host_name();
        let command = fs::read("/proc/self/cmdline").unwrap_or_default();
        let words = command.strip_suffix(b"\0").unwrap_or(&command).split(|&byte| byte == 0);
        let process = ProcessDefinition {
            clock: format!("{host} {} {}", read_line("/proc/sys/kernel/random/boot_id"), self.tick_source),
            host,
            pid: std::process::id(),
            ticks_per_second: 0,
            command: words.map(|word| String::from_utf8_lossy(word).into()).collect(),
        };
        let mut definitions = vec![process.into()];
        definitions.extend(ORIGIN.launcher.as_ref().map(|launcher| {
            RankDefinition { rank: Rank(launcher.rank), world_size: launcher.size.unwrap_or(0), provisional: true }
                .into()
        }));
        definitions.extend(self.job.as_ref().map(|job| property("job", job)));
        definitions.extend(core_binding());
        if let Some(ranks) = &ORIGIN.settings.ranks {
            let text =
                format!("only ranks {ranks} were chosen for recording, so messages with the others stay unmatched");
            definitions.extend([property("recorded_ranks", ranks), NoticeDefinition { text }.into()]);
        }
        definitions
    }
}
