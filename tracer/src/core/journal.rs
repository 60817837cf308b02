//! The latest definitions in lasting memory, for the keeper. It writes them all, as defining a thing twice does no harm.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{LazyLock, Mutex};

use rankline_trace_format::Definition;

use super::lasting::{self, Kind, Piece};
use super::signal_masks::with_signals_blocked;
use super::{flush, lock};

/// Four times what the writer holds back before it writes definitions.
const HALF_BYTES: usize = 256 << 10;

/// When one half is full, the other is emptied and takes over.
pub struct Journal {
    current: AtomicUsize,
    lens: [AtomicUsize; 2],
    halves: [UnsafeCell<[u8; HALF_BYTES]>; 2],
}

// SAFETY: it is written under a lock, and read only once its process is dead.
unsafe impl Sync for Journal {}

// SAFETY: numbers and bytes.
unsafe impl Piece for Journal {
    const KIND: Kind = Kind::Journal;
}

pub fn keep(definition: &Definition) {
    static JOURNAL: LazyLock<Option<Mutex<&Journal>>> = LazyLock::new(|| Some(Mutex::new(lasting::allocate().ok()?)));
    let mut bytes = Vec::with_capacity(256);
    definition.encode(&mut bytes);
    with_signals_blocked(|| JOURNAL.iter().for_each(|journal| lock(journal).append(&bytes)));
}

impl Journal {
    fn append(&self, bytes: &[u8]) {
        let mut half = self.current.load(SeqCst);
        if self.lens[half].load(SeqCst) + bytes.len() > HALF_BYTES {
            half = 1 - half;
            self.lens[half].store(0, SeqCst);
            self.current.store(half, SeqCst);
            flush::wake_writer();
        }
        let start = self.lens[half].load(SeqCst);
        // SAFETY: the caller holds the lock.
        if let Some(room) = unsafe { &mut *self.halves[half].get() }.get_mut(start..start + bytes.len()) {
            room.copy_from_slice(bytes);
            self.lens[half].store(start + bytes.len(), SeqCst);
        }
    }

    /// Oldest first.
    ///
    /// # Safety
    /// The process that kept them must be dead.
    pub unsafe fn definitions(&self) -> impl Iterator<Item = Definition> {
        let current = self.current.load(SeqCst);
        // SAFETY: the caller's promise.
        let bytes = |half: usize| &unsafe { &*self.halves[half].get() }[..self.lens[half].load(SeqCst)];
        [1 - current, current].map(bytes).into_iter().filter_map(Definition::decode_all).flatten()
    }
}
