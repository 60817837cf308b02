//! What a trace holds and where: its processes, rows, chunks and definitions. Making it decodes no event.

mod assemble;
mod build;
mod chunk_table;
pub(crate) mod clock;
mod cuda_glue;
mod debug_info;
mod devices;
mod frames;
mod id_map;
mod node_names;
mod partition;
mod roster;
pub(crate) mod row_groups;
mod row_set;
mod sites;
mod spots;
mod streams;
mod survey;
mod tables;
mod time_class;

use std::ops::Range;

pub(crate) use build::build_catalog;
pub(crate) use chunk_table::{ChunkRef, ChunkTable, ChunkTables};
pub(crate) use clock::Clock;
pub use devices::{Device, DeviceStream};
pub use frames::{Frame, Function, FunctionId};
pub(crate) use id_map::IdMaps;
pub(crate) use partition::Partition;
use rankline_trace_format::summary::{Subject, TotalsHead};
use rankline_trace_format::{EndingKind, Nanos, Rank, RankList, RegionId, RunId, ThreadId, ThreadKind, Ticks};
pub use row_set::{RegionSet, RowSet};
use serde::{Deserialize, Serialize};
pub(crate) use sites::names_chunk;
pub use sites::{Site, base_name};
pub use spots::Spot;
pub use tables::{Communicator, Counter, Region, Tables, states};
pub(crate) use time_class::{TimeClass, classify};

/// A row's position in [`crate::Trace::rows`]. Rows are ordered by rank, then by thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct RowId(pub u32);

impl RowId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// One thread of one rank.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    pub rank: Rank,
    /// A position in [`crate::Trace::processes`].
    pub process: u32,
    pub thread: ThreadId,
    pub kind: ThreadKind,
    pub events: u64,
    /// Present exactly for the kind [`ThreadKind::Accelerator`].
    pub stream: Option<Box<DeviceStream>>,
    pub(crate) given_name: String,
    /// Chunks after the last sound one are, or may be, lost.
    pub(crate) tail_lost: bool,
    pub(crate) summarised: Option<Box<Summarised>>,
}

/// The totals chunk that stands for a row's first events.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Summarised {
    pub shard: u32,
    pub offset: u64,
    pub first_tick: Ticks,
    pub last_tick: Ticks,
    pub events: u64,
    /// The number of the event chunk that follows.
    pub sequence: u32,
    pub head: TotalsHead,
}

impl Row {
    /// Whether it is a thread of the program that a core runs.
    pub fn is_on_a_core(&self) -> bool {
        matches!(self.kind, ThreadKind::Application | ThreadKind::OpenMpWorker)
    }

    /// What it was doing in the time of `subject`. `None` if that is idle time, or no state.
    pub(crate) fn state_of(&self, subject: Subject) -> Option<RegionId> {
        match subject {
            Subject::Region { region } => Some(region),
            Subject::Paused {} => Some(states::PAUSED),
            Subject::Outside {} => (self.kind == ThreadKind::Application).then_some(states::APPLICATION),
            _ => None,
        }
    }

    /// The thread's name within its rank.
    pub fn name(&self) -> String {
        match self.kind {
            _ if !self.given_name.is_empty() => self.given_name.clone(),
            ThreadKind::Application if self.thread == ThreadId::MAIN => "Master thread".into(),
            ThreadKind::Application | ThreadKind::Sampled => format!("Thread {}", self.thread),
            ThreadKind::OpenMpWorker => format!("OMP thread {}", self.thread),
            ThreadKind::Accelerator => {
                match self.stream.as_deref().map(|stream| (stream.ordinal, stream.number)).unwrap_or_default() {
                    (device, Some(number)) => format!("GPU {device}:{number}"),
                    (device, None) => format!("GPU {device}"),
                }
            }
            ThreadKind::Ranges => "Ranges".into(),
            ThreadKind::Metric => format!("Metrics {}", self.thread),
        }
    }
}

/// One rank that is in the trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Process {
    pub rank: Rank,
    /// A position in [`Tables::hosts`].
    pub host: u32,
    pub pid: u32,
    /// A position in [`Tables::commands`].
    pub command: u32,
    /// A position in [`Tables::bindings`].
    pub binding: u32,
    /// See [`rankline_trace_format::property_names`] for these four.
    pub core_wait: Option<Nanos>,
    pub event_cost_ps: Option<u64>,
    pub writer_cpu: Nanos,
    pub unrecorded_threads: u32,
    /// The numbers of its rows.
    pub rows: Range<u32>,
    /// How the recording ended, with the signal or error code. `None`: it was killed, cut short or is still running.
    pub ending: Option<(EndingKind, u32)>,
    /// MPI's words for the error that ended it.
    pub mpi_error: Option<Box<str>>,
    /// The thread that crashed, exited or aborted, or else the main one. `None` for one that has no row.
    pub ending_thread: Option<ThreadId>,
    pub(crate) clock: u32,
    pub(crate) id_maps: u32,
    /// The first and the last sign of life.
    pub(crate) first_tick: Ticks,
    pub(crate) last_tick: Ticks,
}

impl Process {
    pub fn row_ids(&self) -> impl Iterator<Item = RowId> + Clone + use<> {
        self.rows.clone().map(RowId)
    }

    /// Whether the program ran to its end and was recorded that far.
    pub fn finished(&self) -> bool {
        matches!(self.ending, Some((EndingKind::Exited | EndingKind::Finalized, _)))
    }

    /// Whether the process may have lived on after its last sign of life.
    pub fn outlived_recording(&self) -> bool {
        matches!(self.ending, None | Some((EndingKind::BudgetSpent | EndingKind::Failed, _)))
    }
}

/// What is known to be absent from a trace, or was set aside in reading it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Losses {
    pub missing_ranks: RankList,
    /// Ranks that lack chunks or events.
    pub damaged_ranks: RankList,
    pub damaged_chunks: u64,
    /// At least this many: a shard that is cut short does not say how much came after.
    pub lost_events: u64,
    /// The first few files that are damaged, empty or unreadable, and how many there are.
    pub damaged_files: Vec<String>,
    pub damaged_file_count: u64,
    /// Processes of other runs in the same folder.
    pub foreign_processes: u64,
    /// Processes of this run that are no rank of it, such as a rank's own children.
    pub stray_processes: u64,
    /// Processes whose rank was lost with their definitions.
    pub unidentified_processes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Catalog {
    pub run: RunId,
    /// The size of `MPI_COMM_WORLD`, or without MPI the number of processes.
    pub world_size: u32,
    pub processes: Vec<Process>,
    pub rows: Vec<Row>,
    pub tables: Tables,
    pub id_maps: Vec<IdMaps>,
    pub clocks: Vec<Clock>,
    pub losses: Losses,
    /// What the recording wants its reader told, and which ranks say so.
    pub notices: Vec<(String, RankList)>,
}

impl Catalog {
    pub fn process_of(&self, row: RowId) -> &Process {
        &self.processes[self.rows[row.index()].process as usize]
    }

    /// Whether a program that was missing has come back, so that a new catalog would have more names.
    pub fn could_name_more(&self) -> bool {
        self.tables.unread_modules.iter().any(debug_info::is_in_place)
    }

    pub fn is_summary(&self) -> bool {
        self.rows.iter().any(|row| row.summarised.is_some())
    }

    pub fn events(&self) -> u64 {
        self.rows.iter().map(|row| row.events).fold(0, u64::saturating_add)
    }

    /// The position in `processes` of `rank`.
    #[inline]
    pub fn position_of(&self, rank: Rank) -> Option<usize> {
        match self.processes.get(rank.0 as usize) {
            Some(process) if process.rank == rank => Some(rank.0 as usize),
            _ => self.processes.binary_search_by_key(&rank, |process| process.rank).ok(),
        }
    }

    /// Whether every position stored here points at something, as it must before one read from a file is used.
    pub fn is_consistent(&self) -> bool {
        let within = |position: u32, len: usize| (position as usize) < len;
        let process_holds = |process: &Process| {
            within(process.host, self.tables.hosts.len())
                && within(process.command, self.tables.commands.len())
                && within(process.binding, self.tables.bindings.len())
                && within(process.clock, self.clocks.len())
                && within(process.id_maps, self.id_maps.len())
                && process.rows.start < process.rows.end
                && process.rows.end as usize <= self.rows.len()
        };
        self.processes.iter().all(process_holds)
            && self.rows.iter().all(|row| within(row.process, self.processes.len()))
            && self
                .rows
                .iter()
                .flat_map(|row| &row.stream)
                .all(|stream| within(stream.device, self.tables.devices.len()))
            && self.tables.devices.iter().all(|device| {
                within(device.host, self.tables.hosts.len())
                    && device.processes.iter().all(|&process| within(process, self.processes.len()))
            })
            && self.tables.is_consistent()
            && self.id_maps.iter().all(|maps| maps.is_consistent(&self.tables))
    }
}
