//! Small blocks of the heap that have been freed and are kept at hand.
//!
//! Taking or leaving one is a single atomic step, so it needs no lock, and no system calls to keep signals away. That
//! matters where the tracer allocates for each call, as `--check` does for each datatype.

use std::alloc::Layout;
use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Sizes are rounded up to a multiple of this, which is also the alignment.
const GRAIN: usize = 16;
const SIZES: usize = 32;

/// The spare blocks of one size.
#[repr(align(64))]
pub struct Spares([AtomicPtr<u8>; 8]);

static SPARES: [Spares; SIZES] = [const { Spares([const { AtomicPtr::new(null_mut()) }; _]) }; _];

/// For a small layout, its spares and the layout that they all have.
pub fn fitting(layout: Layout) -> Option<(&'static Spares, Layout)> {
    let grains = layout.size().div_ceil(GRAIN);
    let spares = SPARES.get(grains.wrapping_sub(1)).filter(|_| layout.align() <= GRAIN)?;
    Some((spares, Layout::from_size_align(grains * GRAIN, GRAIN).ok()?))
}

impl Spares {
    pub fn take(&self) -> Option<*mut u8> {
        let filled = self.0.iter().filter(|slot| !slot.load(Relaxed).is_null());
        filled.map(|slot| slot.swap(null_mut(), Acquire)).find(|block| !block.is_null())
    }

    /// Says whether there was room.
    pub fn keep(&self, block: *mut u8) -> bool {
        let mut empty = self.0.iter().filter(|slot| slot.load(Relaxed).is_null());
        empty.any(|slot| slot.compare_exchange(null_mut(), block, Release, Relaxed).is_ok())
    }
}
