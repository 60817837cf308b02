//! Fills in the JSON contract of `compare`.

use rankline_analysis::{ComparedRun, Comparison, RegionChange, Spread};
use serde_json::Number;

use super::{describe_shortfall, scaling_name};
use crate::contract::compare as contract;
use crate::run::efficiency_json;

pub fn comparison_json(comparison: &Comparison) -> contract::Comparison {
    let region = |region: &RegionChange| contract::RegionChange {
        name: region.name.clone(),
        change_ns: whole(region.change_ns),
        exclusive_ns: region.exclusive_ns.iter().copied().map(whole).collect(),
    };
    let spread = |&Spread { ranks, threads, runs, shortest, median, longest }| contract::Spread {
        ranks,
        threads,
        runs,
        shortest_ns: shortest.0,
        median_ns: median.0,
        longest_ns: longest.0,
    };
    let slow_hosts =
        comparison.slow_hosts.iter().map(|(host, runs)| contract::SlowHost { host: host.clone(), runs: *runs });
    contract::Comparison {
        scaling: scaling_name(comparison),
        runs: comparison.runs.iter().map(run).collect(),
        regions: comparison.regions.iter().map(region).collect(),
        functions: comparison.functions.iter().map(region).collect(),
        spread: comparison.spreads.iter().map(spread).collect(),
        slow_hosts: slow_hosts.collect(),
    }
}

fn run(compared: &ComparedRun) -> contract::Run {
    let ComparedRun { run, overhead, computation_factors, .. } = compared;
    contract::Run {
        trace: run.name.clone(),
        ranks: run.ranks,
        threads: run.threads,
        time_ns: run.time.0,
        reason: run.shortfall.map(describe_shortfall),
        speed_up: compared.speed_up,
        steps: run.steps.map(|(count, median)| contract::Steps {
            count,
            median_ns: median.0,
            speed_up: compared.step_speed_up,
        }),
        computation_scaling: compared.computation_scaling,
        instruction_scaling: computation_factors.instructions,
        ipc_scaling: computation_factors.ipc,
        frequency_scaling: computation_factors.frequency,
        computation: run.cores.into(),
        global_efficiency: compared.global_efficiency,
        efficiency: efficiency_json(&run.efficiency),
        gpu_efficiency: run.devices.map(|factors| factors.parallel),
        overhead: contract::Overhead {
            communication_ns: overhead.communication.and_then(whole),
            synchronisation_ns: overhead.synchronisation.and_then(whole),
            control_of_parallelism_ns: overhead.control_of_parallelism.and_then(whole),
            lost_parallelism_ns: overhead.lost_parallelism.and_then(whole),
            extra_computation_ns: overhead.extra_computation.and_then(whole),
        },
    }
}

/// Rounded to a whole number wherever JSON readers can hold one.
fn whole(time_ns: f64) -> Option<Number> {
    if time_ns.abs() < i64::MAX as f64 { Some((time_ns.round() as i64).into()) } else { Number::from_f64(time_ns) }
}
