//! The memory under a ring. `tests/ring.rs` puts loom's checked memory in its place.
#![allow(unsafe_code)]

use std::cell::UnsafeCell;
pub use std::sync::atomic::AtomicU64;

/// A megabyte: with the thread's encoder and caches that stays under 2 MiB.
pub const CAPACITY: usize = 1 << 17;

#[derive(Clone, Copy)]
pub struct Words(*mut u64);

// SAFETY: the users of `write` and `read` keep out of each other's way.
unsafe impl Send for Words {}

impl Words {
    pub fn new(words: &'static [UnsafeCell<u64>]) -> Self {
        Self(UnsafeCell::raw_get(words.as_ptr()))
    }

    /// # Safety
    /// The word must exist, and no other thread may be using it.
    #[inline(always)]
    pub unsafe fn write(&self, index: usize, word: u64) {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(index).write(word) }
    }

    /// Takes the cache lines some way past `index` back from the writer's core, before a store has to wait for them.
    #[inline(always)]
    pub fn prepare_beyond(&self, index: usize) {
        let ahead = self.0.wrapping_add(index + 128);
        // SAFETY: a prefetch never faults.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("prefetchw [{}]", in(reg) ahead, options(readonly, nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("prfm pstl1keep, [{}]", in(reg) ahead, options(readonly, nostack, preserves_flags));
        }
    }

    /// # Safety
    /// The words must exist, and no thread may write them while the result lives.
    #[inline(always)]
    pub unsafe fn read(&self, index: usize, len: usize) -> &[u64] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.0.add(index), len) }
    }
}
