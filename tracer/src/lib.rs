//! The library that Rankline preloads into a program. `book/src/tracer.md` describes how it works.
//!
//! Nothing happens in a process until it makes a call that is recorded, so shells and launchers stay untouched.

mod allocator;
mod binding;
mod c_library;
mod clock;
mod counters;
mod endings;
mod exec;
mod flush;
mod frames;
mod jumps;
mod loading;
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
mod sanitizer;
mod signal_stack;
mod signals;
mod sites;
mod stream;
mod symbols;
mod system;
mod thread;
mod unloading;
mod writer;

/// A panic ends the recording, so nothing looks at what a poisoned lock guards for long.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
