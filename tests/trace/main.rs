//! The commands that read a trace: `info`, `dump`, `index`, `report` and `compare`.

mod across_nodes;
mod bad_input;
mod clocks;
mod generated;
mod reports;
mod samples;
mod schemas;
