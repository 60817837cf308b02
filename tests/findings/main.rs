//! The report's findings, waits and factors on real programs whose answers are known.

mod known;
mod planted;
mod polls;
mod samples;
mod threads;
mod tools;
