//! Converts traces to and from OTF2, and to Perfetto and CSV.
//!
//! This crate is internal to Rankline: its Rust interface may change in any release.

mod error;
mod otf2;
mod staging;

pub use error::Error;
pub use otf2::{Otf2Archive, import_cached};
