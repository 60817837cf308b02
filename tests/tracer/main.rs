//! The tracer and `rankline record`, through the real command on real programs.

mod abi;
mod applications;
mod binding;
mod check;
mod command;
mod counters;
mod endings;
mod host_file;
mod keeper;
mod languages;
mod launches;
mod limits;
mod mpi_calls;
mod openmp;
mod python;
mod regions;
mod repeats;
mod sampling;
mod selection;
mod shard;
mod silence;
mod summaries;
mod tools;
