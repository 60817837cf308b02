//! What the writer tells the keeper, through lasting memory: how far the shard and each row have been saved.
//!
//! The process may die between any two instructions. So a change goes into a spare copy, and a commit makes all changes
//! since the last one count at once.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use rankline_trace_format::{ClockSample, EndingKind, ProcessId, RunId};

use crate::core::clock;
use crate::core::lasting::{Kind, Piece};

/// Two copies of a value, each with the commit that it belongs to, or 0.
pub struct Versions<T> {
    commits: [AtomicU64; 2],
    values: [UnsafeCell<T>; 2],
}

// SAFETY: only the writer changes one, and the keeper reads it after the writer's death.
unsafe impl<T> Sync for Versions<T> {}

impl<T> Versions<T> {
    fn committed_copy(&self, ledger: &Ledger) -> Option<usize> {
        let (last, commit) = (ledger.commits.load(SeqCst), |copy: &usize| self.commits[*copy].load(SeqCst));
        (0..2).filter(|copy| (1..=last).contains(&commit(copy))).max_by_key(commit)
    }

    /// `fill` must set all of the value.
    pub fn change(&self, ledger: &Ledger, fill: impl FnOnce(&mut T)) {
        let spare = self.committed_copy(ledger).map_or(0, |copy| 1 - copy);
        self.commits[spare].store(ledger.commits.load(SeqCst) + 1, SeqCst);
        // SAFETY: see `Sync`.
        fill(unsafe { &mut *self.values[spare].get() });
    }

    pub fn committed(&self, ledger: &Ledger) -> Option<&T> {
        // SAFETY: see `Sync`.
        self.committed_copy(ledger).map(|copy| unsafe { &*self.values[copy].get() })
    }
}

pub struct StoredPath {
    len: usize,
    bytes: [u8; libc::PATH_MAX as usize],
}

impl StoredPath {
    /// One that does not fit cannot be opened either, and is left empty.
    pub fn set(&mut self, path: &Path) {
        let path = Some(path.as_os_str().as_bytes()).filter(|path| path.len() <= self.bytes.len()).unwrap_or_default();
        self.len = path.len();
        self.bytes[..self.len].copy_from_slice(path);
    }

    pub fn get(&self) -> &Path {
        OsStr::from_bytes(&self.bytes[..self.len]).as_ref()
    }
}

/// What the shard's last ending was, if nothing has withdrawn it since.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    pub has_ending: bool,
    pub kind: EndingKind,
    pub code: u32,
}

pub struct SavedShard {
    pub path: StoredPath,
    /// Empty unless the file is about to get that name.
    pub next_name: StoredPath,
    /// The file is its host's.
    pub is_shared: bool,
    /// Where a summary's draft would go. For a file of its own, that is the same path.
    pub successor: StoredPath,
    /// Its draft is about to take its place.
    pub is_being_replaced: bool,
    /// Of the process's part. What it has written beyond belongs to no commit.
    pub len: u64,
    pub run: RunId,
    pub process: ProcessId,
    pub definition_chunks: u32,
    pub standing: Standing,
    /// The most that `len` may reach.
    pub budget: u64,
    pub clock: ClockSample,
}

pub struct Ledger {
    /// A robust mutex. The kernel tells the keeper when the writer dies with it.
    life: UnsafeCell<libc::pthread_mutex_t>,
    pub process: libc::pid_t,
    commits: AtomicU64,
    pub shard: Versions<SavedShard>,
}

// SAFETY: the mutex is made to be shared.
unsafe impl Sync for Ledger {}

// SAFETY: numbers alone. The mutex's pointers are followed only by its owner.
unsafe impl Piece for Ledger {
    const KIND: Kind = Kind::Ledger;
}

pub enum Fate {
    Finished,
    DiedNow,
    DiedEarlier,
}

impl Ledger {
    pub fn commit(&self) {
        self.commits.fetch_add(1, SeqCst);
    }

    /// Called on the writer's thread, as is [`Self::finish`].
    pub fn begin(&mut self) -> io::Result<()> {
        self.process = std::process::id() as libc::pid_t;
        // SAFETY: the attributes are initialised first, and the mutex never moves.
        let codes = unsafe {
            let mut attributes = std::mem::zeroed();
            [
                libc::pthread_mutexattr_init(&mut attributes),
                libc::pthread_mutexattr_setpshared(&mut attributes, libc::PTHREAD_PROCESS_SHARED),
                libc::pthread_mutexattr_setrobust(&mut attributes, libc::PTHREAD_MUTEX_ROBUST),
                libc::pthread_mutex_init(self.life.get(), &attributes),
                libc::pthread_mutex_lock(self.life.get()),
            ]
        };
        codes.into_iter().find(|&code| code != 0).map_or(Ok(()), |code| Err(io::Error::from_raw_os_error(code)))
    }

    /// Lets the keeper go.
    pub fn finish(&self) {
        // SAFETY: this thread holds it.
        unsafe { libc::pthread_mutex_unlock(self.life.get()) };
    }

    /// The keeper's wait.
    pub fn await_fate(&self) -> Fate {
        /// Before Linux 5.18 the out-of-memory killer can take a process's list of mutexes before the kernel reads it.
        const SECOND_LOOK: Duration = Duration::from_millis(500);
        loop {
            let until = Duration::from_nanos(clock::nanos(libc::CLOCK_REALTIME)) + SECOND_LOOK;
            let until = libc::timespec { tv_sec: until.as_secs() as _, tv_nsec: until.subsec_nanos().into() };
            // SAFETY: the mutex was made before the keeper, and signal 0 is not sent.
            unsafe {
                let was_gone =
                    libc::kill(self.process, 0) != 0 && io::Error::last_os_error().raw_os_error() == Some(libc::ESRCH);
                match libc::pthread_mutex_timedlock(self.life.get(), &until) {
                    libc::EOWNERDEAD => return Fate::DiedNow,
                    libc::ETIMEDOUT if was_gone => return Fate::DiedEarlier,
                    libc::ETIMEDOUT => {}
                    _ => return Fate::Finished,
                }
            }
        }
    }
}
