//! Finds the MPI library of a process and hides its ABI, so that one build serves every MPI. This crate is internal to
//! Rankline.

mod abi;
mod library;
pub mod loader;
mod site;
mod world;

pub use abi::{Abi, Family, Handle, Status};
pub use library::{Library, Unrecognised};
pub use world::World;
