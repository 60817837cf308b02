//! What `rankline record` needs around the program.

pub mod child;
pub mod file_systems;
pub mod launchers;
pub mod library;
pub mod programs;
pub mod silence;
pub mod summary;
