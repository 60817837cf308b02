//! Gives back the space of a host's file whose living processes have left it, and which ended ones keep on the disk.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter};
use std::path::{Path, PathBuf};

use rankline_trace_format::{ProcessId, copy_only, draft_path};
use rustc_hash::FxHashSet;

use super::own_file::{self, OwnFile};
use super::seat_list::{Duty, SeatList};

#[derive(Default)]
pub enum Compaction {
    #[default]
    Idle,
    /// Until all have left the file or ended.
    Waiting(SeatList),
    /// A thread fills this draft and renames it, unless it is gone by then.
    Copying(PathBuf),
}

impl Compaction {
    /// One that fails leaves the file as it is.
    pub fn advance(&mut self) {
        let Self::Waiting(list) = self else { return };
        *self = match list.duty() {
            Ok(Duty::Wait) => return,
            Ok(Duty::Compact { ended, len }) => Self::begin(list.host_shard_path(), ended, len).unwrap_or_default(),
            Ok(Duty::Nothing) | Err(_) => Self::Idle,
        };
    }

    fn begin(path: PathBuf, ended: FxHashSet<ProcessId>, len: u64) -> io::Result<Self> {
        let file = File::open(&path)?;
        // The copy takes room from a disk that is filling up, so it has to free at least as much.
        if len > file.metadata()?.len() / 2 {
            return Ok(Self::Idle);
        }
        let copying = Self::Copying(draft_path(&path));
        let (input, draft) = (OwnFile::new(file)?, OwnFile::new(File::create(draft_path(&path))?)?);
        own_file::work_aside(move || {
            replace(&path, input, draft, &ended).inspect_err(|_| _ = fs::remove_file(draft_path(&path)))
        })?;
        Ok(copying)
    }
}

fn replace(path: &Path, input: OwnFile, draft: OwnFile, ended: &FxHashSet<ProcessId>) -> io::Result<()> {
    let mut output = BufWriter::with_capacity(1 << 18, draft);
    copy_only(|process| ended.contains(&process), BufReader::with_capacity(1 << 18, input), &mut output)?;
    output.into_inner()?.get()?.sync_data()?;
    fs::rename(draft_path(path), path)
}

impl Drop for Compaction {
    fn drop(&mut self) {
        if let Self::Copying(draft) = self {
            let _ = fs::remove_file(draft);
        }
    }
}
