//! What the benchmarks share: the generator of synthetic traces, and the measuring of commands.

mod generator;
mod measure;
mod peer;
mod schedule;

pub use generator::{Generated, generate};
pub use measure::{MPI_SETTINGS, Measured, best_of, measure, rankline, time};
pub use peer::{Otf2Peer, on_trace, write_out};
pub use schedule::Shape;
