//! Turns what the program does into events. Each adapter keeps its state for a thread in [`thread::Thread`].

pub mod annotations;
pub mod gpu;
pub mod io;
pub mod mpi;
pub mod openmp;
pub mod regions;
pub mod sampling;
pub mod thread;
pub mod tool_requests;
pub mod unloading;
pub mod yielding;
