//! Sorts the chunks of a trace folder by process, whichever files they lie in.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rankline_trace_format::*;

/// What one process has written, as it would lie in a file of its own.
#[derive(Default)]
pub struct ProcessChunks {
    /// MPI's, or else the launcher's.
    pub rank: Option<u32>,
    pub bytes: Vec<u8>,
}

pub fn shard_paths(trace: &Path) -> Vec<PathBuf> {
    let files = TraceFiles::list(trace).expect("a trace");
    (0..files.shards().len()).map(|shard| files.shard_path(shard)).collect()
}

/// The processes of an undamaged trace, by rank.
pub fn processes(trace: &Path) -> Vec<ProcessChunks> {
    let mut processes = BTreeMap::<ProcessId, ProcessChunks>::new();
    for file in shard_paths(trace).iter().map(|path| std::fs::read(path).expect("a shard")) {
        for piece in scan(&file) {
            let Piece::Chunk { bytes, header } = piece else { panic!("a damaged shard") };
            let (chunk, process) = (&file[bytes], processes.entry(header.process).or_default());
            process.bytes.extend(chunk);
            for definition in decode_definitions(chunk).unwrap_or_default() {
                if let Definition::Rank(rank) = definition {
                    process.rank = header.rank.or(Some(rank.rank)).map(|rank| rank.0);
                }
            }
            if header.kind == ChunkKind::Unknown || Retraction::decode(chunk) == Ok(Retraction::All) {
                processes.remove(&header.process);
            }
        }
    }
    let mut processes: Vec<_> = processes.into_values().collect();
    processes.sort_by_key(|process| process.rank);
    processes
}
