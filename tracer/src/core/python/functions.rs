//! Keeps the names and files of Python functions, which may be freed before the writer needs them. A signal handler can
//! add one, as the table takes no lock and never grows.
#![allow(unsafe_code)]

use std::hash::BuildHasher;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use memmap2::{MmapMut, MmapRaw};
use rustc_hash::FxBuildHasher;

/// A function's number is where its text lies: two lengths, the name and the file.
pub const NUMBER_BITS: u32 = 22;
const TEXT_BYTES: usize = 1 << NUMBER_BITS;
const SLOTS: usize = 1 << 15;
const MOST_PROBES: usize = 64;

pub struct Functions {
    /// The slots, each with a hash above a number, and then the texts.
    memory: MmapRaw,
    used: AtomicUsize,
}

impl Functions {
    pub fn new() -> io::Result<Self> {
        Ok(Self { memory: MmapMut::map_anon(8 * SLOTS + TEXT_BYTES)?.into(), used: AtomicUsize::new(1) })
    }

    fn slots(&self) -> &[AtomicU64] {
        // SAFETY: the mapping is aligned and long enough, and these words are only used as atomics.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), SLOTS) }
    }

    fn text(&self, number: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(8 * SLOTS + number)
    }

    /// `None` once the table is full.
    pub fn number(&self, name: &[u8], file: &[u8]) -> Option<u32> {
        let hash = FxBuildHasher.hash_one((name, file));
        for probe in 0..MOST_PROBES {
            let slot = &self.slots()[(hash as usize).wrapping_add(probe) % SLOTS];
            if slot.load(Acquire) == 0 {
                let own = hash >> NUMBER_BITS << NUMBER_BITS | self.keep(name, file)? as u64;
                let _ = slot.compare_exchange(0, own, Release, Relaxed);
            }
            let found = slot.load(Acquire);
            if found >> NUMBER_BITS == hash >> NUMBER_BITS {
                return Some(found as u32 % TEXT_BYTES as u32);
            }
        }
        None
    }

    fn keep(&self, name: &[u8], file: &[u8]) -> Option<usize> {
        let lens = [u16::try_from(name.len()).ok()?, u16::try_from(file.len()).ok()?].map(u16::to_ne_bytes);
        let len = 4 + name.len() + file.len();
        let number = self.used.fetch_update(Relaxed, Relaxed, |used| Some(used + len).filter(|&end| end <= TEXT_BYTES));
        let mut place = number.ok()?;
        for part in [lens.as_flattened(), name, file] {
            // SAFETY: the room has just been reserved.
            unsafe { self.text(place).copy_from_nonoverlapping(part.as_ptr(), part.len()) };
            place += part.len();
        }
        number.ok()
    }

    /// The name and the file.
    ///
    /// # Safety
    /// It must be one that [`Self::number`] gave.
    pub unsafe fn get(&self, number: u32) -> (&[u8], &[u8]) {
        // SAFETY: its text was written before the number was given, and never changes.
        unsafe {
            let text = self.text(number as usize);
            let [name, file] = text.cast::<[u16; 2]>().read_unaligned().map(usize::from);
            std::slice::from_raw_parts(text.add(4), name + file).split_at(name)
        }
    }
}
