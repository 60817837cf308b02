//! What the benchmarks share: the generator of synthetic traces, and the measuring of commands.

mod generator;
mod schedule;

pub use generator::{Generated, generate};
pub use schedule::Shape;
