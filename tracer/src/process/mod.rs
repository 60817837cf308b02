//! Saves the trace however the process ends, and follows it into other programs.

pub mod endings;
pub mod exec;
pub mod jumps;
pub mod signals;
