//! `rankline compare --json`.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Number;

use super::report::{Computation, Efficiency};

/// Several runs side by side. The first is the reference.
#[derive(Serialize, JsonSchema)]
pub struct Comparison {
    /// `strong`, `weak`, or `none` when all runs have the same ranks and threads.
    pub scaling: &'static str,
    pub runs: Vec<Run>,
    /// Those that changed most first.
    pub regions: Vec<RegionChange>,
    /// The same for sampled functions. Empty unless all runs were sampled.
    pub functions: Vec<RegionChange>,
    /// For each command and size that was run several times, unless only two runs are compared.
    pub spread: Vec<Spread>,
    /// Hosts that were slow in several runs.
    pub slow_hosts: Vec<SlowHost>,
}

#[derive(Serialize, JsonSchema)]
pub struct Run {
    pub trace: String,
    pub ranks: u32,
    pub threads: u32,
    pub time_ns: u64,
    /// Why the trace does not stand for its whole run. What that leaves open is null, in the other runs too if this is the first.
    pub reason: Option<&'static str>,
    pub speed_up: Option<f64>,
    /// Null where no time steps were found.
    pub steps: Option<Steps>,
    pub computation_scaling: Option<f64>,
    /// These three are null without their counters.
    pub instruction_scaling: Option<f64>,
    pub ipc_scaling: Option<f64>,
    pub frequency_scaling: Option<f64>,
    pub computation: Computation,
    pub global_efficiency: Option<f64>,
    pub efficiency: Efficiency,
    /// The devices' parallel efficiency; null without streams.
    pub gpu_efficiency: Option<f64>,
    pub overhead: Overhead,
}

#[derive(Serialize, JsonSchema)]
pub struct Steps {
    pub count: u64,
    pub median_ns: u64,
    /// Of a usual step, so it holds for runs of different lengths.
    pub speed_up: Option<f64>,
}

/// Summed over threads.
#[derive(Serialize, JsonSchema)]
pub struct Overhead {
    pub communication_ns: Option<Number>,
    pub synchronisation_ns: Option<Number>,
    pub control_of_parallelism_ns: Option<Number>,
    pub lost_parallelism_ns: Option<Number>,
    pub extra_computation_ns: Option<Number>,
}

#[derive(Serialize, JsonSchema)]
pub struct RegionChange {
    pub name: String,
    pub change_ns: Option<Number>,
    /// One for each run.
    pub exclusive_ns: Vec<Option<Number>>,
}

#[derive(Serialize, JsonSchema)]
pub struct Spread {
    pub ranks: u32,
    pub threads: u32,
    pub runs: usize,
    pub shortest_ns: u64,
    pub median_ns: u64,
    pub longest_ns: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct SlowHost {
    pub host: String,
    pub runs: usize,
}
