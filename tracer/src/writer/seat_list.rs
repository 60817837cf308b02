//! What the processes of a launch on one host tell each other about a trace folder, in a hidden file beside the host's.
//!
//! Each appends an entry and then reads the list. All see the entries in one order, so that needs no lock.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rankline_setup::shared_hash;
use rankline_trace_format::{ProcessId, Rank, host_shard_path, seats_path};
use rustc_hash::FxHashSet;

use super::identity::{boot_id, host_name};
use super::own_file::OwnFile;
use super::seat::{Seat, is_same_record};

const RANK: u64 = 1;
const TASK: u64 = 2;
/// The process writes to the host's file, or no longer does and has taken its chunks along.
const JOINED: u64 = 3;
const LEFT: u64 = 4;
/// No process joins after this.
const CLOSED: u64 = 5;
/// The disk is filling up, and only the last to leave the file can free it.
const ALL_LEAVE: u64 = 6;
/// The process has ended, and left as many bytes in the file as the entry's number says.
const ENDED: u64 = 7;
/// The process is going to compact the file.
const COMPACTS: u64 = 8;

/// It has 32 bytes, which never cross a page and so are written whole or not at all.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Entry {
    kind: u64,
    /// Of the seat, and the launcher's.
    number: u64,
    task: u64,
    process: u64,
}

impl Entry {
    fn of_end(process: ProcessId, len: u64) -> Self {
        Self { kind: ENDED, number: len, task: 0, process: process.0 }
    }

    /// `file` is open for appending, so the offset is ignored, and the file's own stays as it is.
    fn append_to(self, file: &File) -> io::Result<()> {
        file.write_all_at([self.kind, self.number, self.task, self.process].map(u64::to_le_bytes).as_flattened(), 0)
    }
}

/// What a process that has left the host's file still has to do about it.
pub enum Duty {
    /// Others still write to it.
    Wait,
    Nothing,
    /// Only these processes have chunks there that count, `len` bytes in all, and they have ended.
    Compact {
        ended: FxHashSet<ProcessId>,
        len: u64,
    },
}

#[derive(Clone)]
pub struct SeatList {
    /// Relative to the folder.
    pub host_shard: PathBuf,
    folder: PathBuf,
    task: Rank,
    process: ProcessId,
    kept_open: Option<Arc<OwnFile>>,
}

impl SeatList {
    pub fn new(folder: &Path, task: Rank, process: ProcessId) -> io::Result<Self> {
        // Appends are kept apart only within one mount of one kernel, and hosts may share a name.
        let mount = shared_hash((boot_id(), folder.metadata()?.dev()));
        Ok(Self {
            host_shard: host_shard_path(&host_name(), mount as u32),
            folder: folder.into(),
            task,
            process,
            kept_open: None,
        })
    }

    pub fn open(&self) -> io::Result<OpenList<'_>> {
        let path = self.folder.join(seats_path(&self.host_shard));
        let file = File::options().read(true).append(true).create(true).open(path)?;
        Ok(OpenList { list: self, file })
    }

    pub fn leave(&self) -> io::Result<()> {
        self.open()?.leave()
    }

    pub fn ask_all_to_leave(&self) {
        let _ = self.open().and_then(|open| open.add(ALL_LEAVE, 0));
    }

    fn with_file<T>(&self, work: impl FnOnce(&File) -> io::Result<T>) -> io::Result<T> {
        match self.kept_open.as_deref().and_then(|file| file.get().ok()) {
            Some(kept) => work(kept),
            None => work(&self.open()?.file),
        }
    }

    pub fn are_all_to_leave(&self) -> bool {
        self.with_file(entries).is_ok_and(|all| all.iter().any(|entry| entry.kind == ALL_LEAVE))
    }

    /// `process` is the id that the chunks have.
    pub fn note_end(&self, process: ProcessId, len: u64) -> io::Result<()> {
        self.with_file(|file| Entry::of_end(process, len).append_to(file))
    }

    pub fn host_shard_path(&self) -> PathBuf {
        self.folder.join(&self.host_shard)
    }

    /// After [`ALL_LEAVE`], which keeps newcomers out. Only one process is told to compact.
    pub fn duty(&self) -> io::Result<Duty> {
        let all = self.with_file(entries)?;
        let ends = || all.iter().filter(|entry| entry.kind == ENDED);
        let is_taken = |entries: &[Entry]| entries.iter().any(|entry| entry.kind == COMPACTS);
        if !have_all_gone(&all, &[LEFT, ENDED]) {
            return Ok(Duty::Wait);
        } else if ends().next().is_none() || is_taken(&all) || is_taken(&self.open()?.add(COMPACTS, 0)?) {
            return Ok(Duty::Nothing);
        }
        let ended = ends().map(|entry| ProcessId(entry.process)).collect();
        Ok(Duty::Compact { ended, len: ends().map(|entry| entry.number).sum() })
    }
}

/// [`SeatList::note_end`] for the keeper, which has no list.
pub fn note_end(host_shard: &Path, process: ProcessId, len: u64) -> io::Result<()> {
    Entry::of_end(process, len).append_to(&File::options().append(true).open(seats_path(host_shard))?)
}

/// Whether each process that has joined has an entry of one of these kinds too.
fn have_all_gone(entries: &[Entry], kinds: &[u64]) -> bool {
    let gone: FxHashSet<u64> =
        entries.iter().filter(|entry| kinds.contains(&entry.kind)).map(|entry| entry.process).collect();
    entries.iter().all(|entry| entry.kind != JOINED || gone.contains(&entry.process))
}

pub struct OpenList<'a> {
    list: &'a SeatList,
    file: File,
}

impl OpenList<'_> {
    /// So that the list can be read often without asking the metadata server.
    pub fn keep(self) -> io::Result<SeatList> {
        Ok(SeatList { kept_open: Some(Arc::new(OwnFile::marked(self.file)?)), ..self.list.clone() })
    }

    /// Gives the entries that come before the first such of this process.
    fn add(&self, kind: u64, number: u32) -> io::Result<Vec<Entry>> {
        let own = Entry { kind, number: number.into(), task: self.list.task.0.into(), process: self.list.process.0 };
        own.append_to(&self.file)?;
        Ok(entries(&self.file)?.into_iter().take_while(|&entry| entry != own).collect())
    }

    /// False if it is an earlier run's.
    pub fn take(&self, seat: Seat) -> io::Result<bool> {
        let is_earlier = |entry: &Entry, kind, rank: Rank| {
            (entry.kind, entry.number) == (kind, rank.0.into())
                && !is_same_record(ProcessId(entry.process), self.list.process)
        };
        Ok(match seat {
            Seat::Undecided(_) => true,
            Seat::Rank(rank, task) => !self.add(RANK, rank.0)?.iter().any(|entry| {
                (entry.kind, entry.number) == (RANK, rank.0.into())
                    || task.is_some_and(|task| is_earlier(entry, TASK, task))
            }),
            Seat::Task(task) => !self
                .add(TASK, task.0)?
                .iter()
                .any(|entry| is_earlier(entry, RANK, task) || is_earlier(entry, TASK, task)),
        })
    }

    /// False if the file is closed, or if the process is undecided and may well have to move to another folder.
    pub fn join(&self, seat: Seat) -> io::Result<bool> {
        let earlier = self.add(JOINED, 0)?;
        let is_rival = |entry: &Entry| {
            entry.task == u64::from(self.list.task.0)
                && (entry.kind == RANK
                    || entry.kind == TASK && !is_same_record(ProcessId(entry.process), self.list.process))
        };
        let is_refused = earlier.iter().any(|entry| matches!(entry.kind, CLOSED | ALL_LEAVE))
            || matches!(seat, Seat::Undecided(_)) && earlier.iter().any(is_rival);
        if is_refused {
            self.leave()?;
        }
        Ok(!is_refused)
    }

    /// The last to leave removes the file.
    fn leave(&self) -> io::Result<()> {
        self.add(LEFT, 0)?;
        if have_all_gone(&entries(&self.file)?, &[LEFT]) && have_all_gone(&self.add(CLOSED, 0)?, &[LEFT]) {
            let _ = fs::remove_file(self.list.host_shard_path());
        }
        Ok(())
    }
}

fn entries(file: &File) -> io::Result<Vec<Entry>> {
    let (mut bytes, mut page) = (Vec::new(), [0; 4096]);
    while let len @ 1.. = file.read_at(&mut page, bytes.len() as u64)? {
        bytes.extend_from_slice(&page[..len]);
    }
    let words: Vec<u64> = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)).collect();
    Ok(words.as_chunks().0.iter().map(|&[kind, number, task, process]| Entry { kind, number, task, process }).collect())
}
