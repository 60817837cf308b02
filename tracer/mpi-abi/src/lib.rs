//! Finds the MPI library of a process and hides its ABI, so that one build serves every MPI. This crate is internal to
//! Rankline.

mod abi;
mod check_abi;
mod library;
mod site;
mod world;

pub use abi::{Abi, Family, Handle, Status};
pub use check_abi::{CheckAbi, Extents, UNDEFINED};
pub use library::Library;
pub use world::World;
