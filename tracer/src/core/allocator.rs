//! The tracer's own heap. The writer must go on while a signal has stopped the program inside `malloc`, or after the
//! program has ruined its heap.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::UnsafeCell;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use dlmalloc::GlobalDlmalloc;

use super::signal_masks::with_signals_blocked;
use super::spare_blocks::Spares;
use super::system::this_thread;
use super::{flush, lasting, recording, spare_blocks};

/// A handler that interrupted the holder of the heap's lock would wait for a writer that waits for the lock.
struct Uninterrupted;

#[global_allocator]
static ALLOCATOR: Uninterrupted = Uninterrupted;

/// The writer never takes a signal and allocates most, so it is spared two system calls each time.
static WRITER: AtomicUsize = AtomicUsize::new(0);

/// For a thread that has all signals blocked until `forget_writer`.
pub fn note_writer() {
    WRITER.store(this_thread(), Relaxed);
}

/// Once the writer has ended or a fork has left it behind, a new thread may get its id.
pub fn forget_writer() {
    WRITER.store(0, Relaxed);
}

fn uninterrupted<T>(work: impl FnOnce() -> T) -> T {
    if WRITER.load(Relaxed) == this_thread() { work() } else { with_signals_blocked(work) }
}

/// Rust ends the process when an allocation fails. Under `ulimit -v` the recording ends instead, and what it still needs
/// in order to save the trace comes from here.
struct Reserve {
    bytes: UnsafeCell<[u8; RESERVE_BYTES]>,
    used: AtomicUsize,
}

// SAFETY: no byte is handed out twice.
unsafe impl Sync for Reserve {}

const RESERVE_BYTES: usize = 2 << 20;
static RESERVE: Reserve = Reserve { bytes: UnsafeCell::new([0; RESERVE_BYTES]), used: AtomicUsize::new(0) };

pub fn has_run_out() -> bool {
    RESERVE.used.load(Relaxed) > 0
}

impl Reserve {
    /// The bytes are zero.
    #[cold]
    fn take(&self, layout: Layout) -> *mut u8 {
        let len = layout.size() + layout.align();
        let taken =
            self.used.fetch_update(Relaxed, Relaxed, |used| Some(used + len).filter(|&end| end <= RESERVE_BYTES));
        flush::wake_writer();
        let Ok(start) = taken else { return self.refuse() };
        let block = self.bytes.get().cast::<u8>().wrapping_add(start);
        block.wrapping_add(block.align_offset(layout.align()))
    }

    /// The writer can stop where it is, as no thread of the program needs it.
    fn refuse(&self) -> *mut u8 {
        if WRITER.load(Relaxed) == this_thread() {
            recording::end();
            lasting::abandon();
            flush::mark_writer_gone();
            forget_writer();
            // SAFETY: ends this thread alone. What it owns is never freed.
            unsafe { libc::syscall(libc::SYS_exit, 0) };
        }
        std::ptr::null_mut()
    }

    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(self.bytes.get().addr()) < RESERVE_BYTES
    }
}

fn with_spares(layout: Layout) -> (Option<&'static Spares>, Layout) {
    spare_blocks::fitting(layout).map_or((None, layout), |(spares, layout)| (Some(spares), layout))
}

fn or_from_reserve(layout: Layout, block: *mut u8) -> *mut u8 {
    if block.is_null() { RESERVE.take(layout) } else { block }
}

// SAFETY: a block is dlmalloc's, and goes back there or among the spares, or it is the reserve's and is never used again.
// A small one always has the layout of its spares.
unsafe impl GlobalAlloc for Uninterrupted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (spares, layout) = with_spares(layout);
        spares.and_then(Spares::take).unwrap_or_else(|| {
            // SAFETY: the caller's promise.
            or_from_reserve(layout, uninterrupted(|| unsafe { GlobalDlmalloc.alloc(layout) }))
        })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let (_, layout) = with_spares(layout);
        // SAFETY: the caller's promise.
        or_from_reserve(layout, uninterrupted(|| unsafe { GlobalDlmalloc.alloc_zeroed(layout) }))
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let (spares, layout) = with_spares(layout);
        if !RESERVE.holds(block) && !spares.is_some_and(|spares| spares.keep(block)) {
            // SAFETY: the caller's promise.
            uninterrupted(|| unsafe { GlobalDlmalloc.dealloc(block, layout) })
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise. A failure leaves the old block as it is.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(size, layout.align());
            if !RESERVE.holds(block) && [layout, wanted].into_iter().all(|it| spare_blocks::fitting(it).is_none()) {
                let resized = uninterrupted(|| GlobalDlmalloc.realloc(block, layout, size));
                if !resized.is_null() {
                    return resized;
                }
            }
            let moved = self.alloc(wanted);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, size.min(layout.size()));
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
