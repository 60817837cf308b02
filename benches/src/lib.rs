//! What the benchmarks share: the generator of synthetic traces, and the measuring of commands.

mod generator;
mod measure;
mod schedule;

pub use generator::{Generated, generate};
pub use measure::{MPI_SETTINGS, Measured, best_of, measure, rankline, time};
pub use schedule::Shape;
