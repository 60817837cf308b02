//! Which file each descriptor stands for, and where in it the next access begins.
//!
//! A descriptor that was not seen opening is looked up at its first use. So forgetting one is always safe, and whatever
//! closes one has to.

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

use rankline_trace_format::FileId;

use super::files;
use crate::core::origin::ORIGIN;
use crate::core::recording;

/// Higher ones are looked up at each use.
const KEPT: usize = 1 << 14;
const UNKNOWN: u32 = 0;
const LEFT_OUT: u32 = 1;
const FIRST_FILE: u32 = 2;

struct Entry {
    file: AtomicU32,
    /// The offset plus one, or 0 where only the kernel knows it.
    offset: AtomicU64,
}

static TABLE: [Entry; KEPT] = [const { Entry { file: AtomicU32::new(UNKNOWN), offset: AtomicU64::new(0) } }; KEPT];
static HIGHEST: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub struct Descriptor(pub i32);

/// A child of `vfork` shares the table and has descriptors of its own.
pub fn are_ours() -> bool {
    if recording::has_started() { recording::has_writer() } else { std::process::id() == ORIGIN.process }
}

pub fn forget_all(numbers: RangeInclusive<u32>) {
    if are_ours() {
        let last = HIGHEST.load(Relaxed).min(*numbers.end() as usize);
        (*numbers.start() as usize..=last).for_each(|number| TABLE[number].file.store(UNKNOWN, Relaxed));
    }
}

impl Descriptor {
    #[inline(always)]
    fn entry(self) -> Option<&'static Entry> {
        TABLE.get(self.0 as usize)
    }

    /// `None` if it has yet to be looked up, and then `None` if it is left out.
    #[inline(always)]
    pub fn known_file(self) -> Option<Option<FileId>> {
        let file = self.entry().map_or(if self.0 < 0 { LEFT_OUT } else { UNKNOWN }, |entry| entry.file.load(Relaxed));
        (file != UNKNOWN).then(|| file.checked_sub(FIRST_FILE).map(FileId))
    }

    pub fn path(self) -> Option<PathBuf> {
        std::fs::read_link(format!("/proc/thread-self/fd/{}", self.0)).ok()
    }

    #[cold]
    pub fn look_up(self) -> Option<FileId> {
        let file = files::at(&are_ours().then(|| self.path())??, false);
        self.set(file, None);
        file
    }

    pub fn set(self, file: Option<FileId>, offset: Option<u64>) {
        if let Some(entry) = self.entry() {
            HIGHEST.fetch_max(self.0 as usize, Relaxed);
            entry.offset.store(offset.map_or(0, |offset| offset + 1), Relaxed);
            entry.file.store(file.map_or(LEFT_OUT, |file| file.0 + FIRST_FILE), Relaxed);
        }
    }

    pub fn forget(self) {
        if let Some(entry) = self.entry().filter(|entry| entry.file.load(Relaxed) != UNKNOWN && are_ours()) {
            entry.file.store(UNKNOWN, Relaxed);
        }
    }

    /// Something else may move its offset from now on.
    #[inline(always)]
    pub fn lose_offset(self) {
        if let Some(entry) = self.entry().filter(|entry| entry.offset.load(Relaxed) != 0) {
            entry.offset.store(0, Relaxed);
        }
    }

    pub fn seek(self, offset: u64) {
        if let Some(entry) = self.entry().filter(|entry| entry.offset.load(Relaxed) != 0) {
            entry.offset.store(offset + 1, Relaxed);
        }
    }

    /// Where the access began that has just moved `bytes`.
    #[inline(always)]
    pub fn advance(self, bytes: u64) -> Option<u64> {
        if let Some(entry) = self.entry()
            && let Some(offset) = entry.offset.load(Relaxed).checked_sub(1)
        {
            entry.offset.store(offset + bytes + 1, Relaxed);
            return Some(offset);
        }
        // SAFETY: it only asks.
        u64::try_from(unsafe { libc::lseek(self.0, 0, libc::SEEK_CUR) }).ok()?.checked_sub(bytes)
    }
}
