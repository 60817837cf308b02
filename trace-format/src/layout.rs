//! Where things lie inside a trace folder.

use std::path::{Path, PathBuf};

use crate::ids::{ProcessId, Rank};

pub const SHARD_EXTENSION: &str = "shard";
pub(crate) const SHARD_FOLDER_PREFIX: &str = "ranks-";
/// The entry that holds the index.
pub const INDEX_ENTRY: &str = "index";
/// The entry that keeps what code addresses stand for, once a reader has looked them up.
pub const NAMES_ENTRY: &str = "names";
/// The entry that says that the tracer replaces the shards while it records, as it does for a summary.
pub const SUMMARY_MARK: &str = ".summarised";
/// Parallel file systems slow down in folders of more than a few thousand entries.
const RANKS_PER_FOLDER: u32 = 1024;

fn folder_of(rank: Rank) -> PathBuf {
    match rank.0 / RANKS_PER_FOLDER {
        0 => PathBuf::new(),
        group => format!("{SHARD_FOLDER_PREFIX}{}", group * RANKS_PER_FOLDER).into(),
    }
}

/// The shard that the processes of one host share, relative to the trace folder. `mount` tells hosts of one name apart.
pub fn host_shard_path(host: &str, mount: u32) -> PathBuf {
    let name = host.chars().map(|it| if it.is_ascii_alphanumeric() || "._-".contains(it) { it } else { '_' });
    format!("host-{}-{mount:08x}.{SHARD_EXTENSION}", name.collect::<String>()).into()
}

/// The hidden file in which the processes of a host say who they are.
pub fn seats_path(host_shard: &Path) -> PathBuf {
    host_shard.with_file_name(format!(".{}.seats", host_shard.file_stem().unwrap_or_default().display()))
}

/// The shard of a process that knows its rank, relative to the trace folder.
pub fn rank_shard_path(rank: Rank) -> PathBuf {
    folder_of(rank).join(format!("rank-{rank}.{SHARD_EXTENSION}"))
}

/// The inverse of [`rank_shard_path`].
pub fn rank_of_shard(path: &Path) -> Option<Rank> {
    path.file_stem()?.to_str()?.strip_prefix("rank-")?.parse().ok().map(Rank)
}

/// The shard of a process that must write before MPI has told it a rank, relative to the trace folder.
pub fn process_shard_path(process: ProcessId, launcher_rank: Option<Rank>) -> PathBuf {
    folder_of(launcher_rank.unwrap_or_default()).join(format!("process-{:016x}.{SHARD_EXTENSION}", process.0))
}

/// The shard of a process without MPI that stands for a task of a launch, relative to the trace folder.
pub fn task_shard_path(task: Rank) -> PathBuf {
    folder_of(task).join(format!("task-{task}.{SHARD_EXTENSION}"))
}

/// The hidden file that is to take the place of `shard`.
pub fn draft_path(shard: &Path) -> PathBuf {
    shard.with_file_name(format!(".{}.draft", shard.file_name().unwrap_or_default().display()))
}
