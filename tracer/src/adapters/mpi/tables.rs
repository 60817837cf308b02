//! What the program's MPI handles stand for. The tables are shared by all threads, and locked only where several may
//! be inside MPI at once.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, MutexGuard};

use rankline_mpi_abi::Handle;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::communicators::Communicators;
use super::io::OpenFile;
use super::one_sided::Window;
use super::request_ids::RequestIds;
use super::request_table::RequestTable;
use super::requests::Request;
use crate::core::system;

pub struct Tables {
    pub communicators: Communicators,
    pub requests: RequestTable<Request>,
    /// Matched by a probe and not yet received.
    pub messages: RequestTable<Request>,
    pub ids: RequestIds,
    pub windows: FxHashMap<Handle, Window>,
    pub files: FxHashMap<Handle, OpenFile>,
}

struct Shared(UnsafeCell<Tables>);

// SAFETY: see `get`.
unsafe impl Sync for Shared {}

static TABLES: Shared = Shared(UnsafeCell::new(Tables {
    communicators: Communicators::new(),
    requests: RequestTable::new(),
    messages: RequestTable::new(),
    ids: RequestIds::new(),
    windows: FxHashMap::with_hasher(FxBuildHasher),
    files: FxHashMap::with_hasher(FxBuildHasher),
}));
static LOCK: Mutex<()> = Mutex::new(());
static NEEDS_LOCK: AtomicBool = AtomicBool::new(false);

pub fn lock_from_now_on() {
    NEEDS_LOCK.store(true, Relaxed);
}

/// Some programs call from several threads without having asked for the right to.
#[cold]
pub fn note_calling_thread() {
    static THREADS: AtomicU32 = AtomicU32::new(0);
    if THREADS.fetch_add(1, Relaxed) > 0 {
        lock_from_now_on();
    }
}

pub struct Guard {
    _lock: Option<MutexGuard<'static, ()>>,
}

/// For a handler, which holds one guard at a time and none across the real call. Below `MPI_THREAD_MULTIPLE` the
/// program itself keeps all other threads out of MPI, and so out of the handlers.
#[inline(always)]
pub fn get() -> Guard {
    Guard { _lock: NEEDS_LOCK.load(Relaxed).then(lock) }
}

#[inline(never)]
fn lock() -> MutexGuard<'static, ()> {
    LOCK.try_lock().unwrap_or_else(|_| system::keeping_errno(|| crate::core::lock(&LOCK)))
}

impl Deref for Guard {
    type Target = Tables;

    #[inline(always)]
    fn deref(&self) -> &Tables {
        // SAFETY: see `get`.
        unsafe { &*TABLES.0.get() }
    }
}

impl DerefMut for Guard {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Tables {
        // SAFETY: see `get`.
        unsafe { &mut *TABLES.0.get() }
    }
}
