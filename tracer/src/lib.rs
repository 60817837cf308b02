//! The library that Rankline preloads into a program. `book/src/tracer.md` describes how it works.
//!
//! Nothing happens in a process until it makes a call that is recorded, so shells and launchers stay untouched.

mod clock;
mod counters;
mod endings;
mod export;
mod flush;
mod frames;
mod mpi;
mod names;
mod openmp;
mod own_code;
mod polls;
mod process;
mod recent;
mod ring;
mod ring_memory;
mod sampling;
mod signals;
mod sites;
mod stream;
mod symbols;
mod thread;
mod writer;

/// The writer must go on while a signal has stopped the program inside `malloc`, or after it has ruined its heap.
#[global_allocator]
static ALLOCATOR: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

/// A panic ends the recording, so nothing looks at what a poisoned lock guards for long.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
