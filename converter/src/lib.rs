//! Converts traces to and from OTF2, and to Perfetto, CSV and Parquet.
//!
//! This crate is internal to Rankline: its Rust interface may change in any release.

mod error;
mod excerpt;
mod otf2;
mod output;
mod pack;
mod perfetto;
mod staging;
mod tables;

pub use error::Error;
pub use excerpt::Excerpt;
pub use otf2::{Otf2Archive, import_cached};
pub use output::{Format, Output};
pub use tables::TableFormat;

const NANOS_PER_SECOND: u64 = 1_000_000_000;
