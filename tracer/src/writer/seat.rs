//! Which name a process takes in a trace folder, and how it finds that an earlier run has used the folder.
//!
//! A script may record several runs inside one launch, and all have the same id. Each task then meets the shard of its
//! own earlier `record`, so all move on to the same new folder.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use rankline_setup::folder::create_shard;
use rankline_trace_format::{ProcessId, Rank, process_of_chunk, process_shard_path, rank_shard_path, task_shard_path};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seat {
    /// MPI's word. The launcher's never names a shard so, as it may be the rank of another process.
    /// With the launcher's number, if the task has a `record` of its own.
    Rank(Rank, Option<Rank>),
    /// The launcher's number for a process that has no MPI, under a `record` of this task's own.
    Task(Rank),
    /// With the launcher's number, if there is one.
    Undecided(Option<Rank>),
}

/// The processes under one task's `record` share the upper half of their ids.
pub fn process_id(task_record_id: Option<u64>, random: u64) -> ProcessId {
    ProcessId(task_record_id.map_or(random, |id| id >> 32 << 32 | random >> 32))
}

pub fn is_same_record(one: ProcessId, other: ProcessId) -> bool {
    one.0 >> 32 == other.0 >> 32
}

/// The id under which a process goes on once it has taken its chunks out of a host's file.
pub fn next_id(ProcessId(id): ProcessId) -> ProcessId {
    ProcessId(id >> 32 << 32 | u64::from((id as u32).wrapping_add(1)))
}

impl Seat {
    /// The number by which its file is put into a folder.
    pub fn number(self) -> Option<Rank> {
        match self {
            Self::Rank(number, _) | Self::Task(number) => Some(number),
            Self::Undecided(task) => task,
        }
    }

    /// The name and the file of a new shard of the process's own. `None` if the folder is an earlier run's.
    pub fn take(self, folder: &Path, process: ProcessId) -> io::Result<Option<(PathBuf, File)>> {
        let create = |name: PathBuf| Ok(create_shard(folder, &name)?.map(|file| (name, file)));
        let is_of_other_record = |name: PathBuf| {
            let mut header = [0; _];
            let is_read = File::open(folder.join(name)).and_then(|mut shard| shard.read_exact(&mut header)).is_ok();
            is_read && !is_same_record(process_of_chunk(&header), process)
        };
        match self {
            Self::Rank(_, Some(task)) if is_of_other_record(task_shard_path(task)) => Ok(None),
            Self::Rank(rank, _) => create(rank_shard_path(rank)),
            Self::Undecided(task) => create(process_shard_path(process, task)),
            Self::Task(task) if is_of_other_record(rank_shard_path(task)) => Ok(None),
            Self::Task(task) => match create(task_shard_path(task))? {
                None if !is_of_other_record(task_shard_path(task)) => create(process_shard_path(process, Some(task))),
                shard => Ok(shard),
            },
        }
    }
}
