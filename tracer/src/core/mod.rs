//! What every recording needs, whatever is recorded: the clock, each thread's ring, definitions and the way to the writer.

pub mod allocator;
pub mod clock;
pub mod construct_templates;
pub mod counters;
pub mod current;
pub mod definitions;
pub mod elapsed;
pub mod file_calls;
pub mod flush;
pub mod frames;
pub mod futex;
pub mod images;
pub mod journal;
pub mod lasting;
pub mod late_records;
pub mod memory;
pub mod messages;
pub mod modules;
pub mod notices;
pub mod origin;
pub mod own_threads;
pub mod paths;
pub mod polls;
pub mod python;
pub mod recent;
pub mod recorder;
pub mod recording;
pub mod ring;
pub mod ring_memory;
pub mod sample_queue;
pub mod shared;
pub mod signal_masks;
pub mod signal_stack;
pub mod sites;
mod spare_blocks;
pub mod spare_stack;
pub mod start_up;
pub mod symbols;
pub mod system;
pub mod templates;
pub mod unwind;
pub mod warnings;

/// A panic ends the recording, so nothing looks at what a poisoned lock guards for long.
pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
