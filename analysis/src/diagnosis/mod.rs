//! Why a run was slow: efficiency, waits, the critical path, blame, and the findings that follow from them.
//!
//! One pass reads each row into a [`timeline::Timeline`] of the calls that can wait. Pairing then links those calls
//! across rows. The account, the path and the blame are read off that graph, and findings are experiments on it.

mod account;
mod attribution;
mod blame;
mod check;
mod code_usage;
mod collective_errors;
mod collective_instances;
mod comparison;
mod critical_path;
mod dependencies;
mod devices;
mod efficiency;
mod experiments;
mod findings;
mod graph;
mod links;
mod measurements;
mod partners;
mod phases;
mod reader;
mod replay;
mod run_sums;
mod sampled;
mod selection;
mod slow_hosts;
mod slow_steps;
mod spans;
mod steps;
mod suspects;
mod tally;
mod thread_times;
mod tiles;
mod timeline;
mod totals;
mod values;
mod waits;
mod whole_run;

pub use account::{Account, Class, ThreadTime, Use};
pub use check::{CallAt, Coverage, Disagreement, Fault, Misuse, Route};
pub use comparison::{
    ComparedRun, Comparison, ComputationFactors, Overhead, RegionChange, RunProfile, Scaling, Shortfall, Spread,
};
pub use devices::{CopyUse, DeviceFactors, DeviceLoad, Devices, HostActivity};
pub use efficiency::{Doubt, Efficiency, Factors};
pub use findings::{
    ACCEPTABLE_EFFICIENCY, Awaited, BlockedCall, Bottleneck, CollectiveCall, Details, FileHabit, Finding,
};
pub(crate) use measurements::{Input, Measurements, NewIndex, each_wait, measure};
pub use phases::Phase;
pub use reader::payload;
pub use run_sums::{CommunicatorUse, FileUse, FileUses, Transfers};
pub use sampled::{OverRanks, UnevenFunction};
pub use selection::Selection;
pub use slow_hosts::{HostVerdict, SlowerCores};
pub use slow_steps::{Difference, SlowStep};
pub use tally::Place;
pub use thread_times::Thread;
pub use values::*;
pub use waits::{WaitKind, Waits};

use rankline_trace_format::{Nanos, TimeRange, property_names};

use crate::error::Result;
use crate::progress::Progress;
use crate::trace::Trace;

/// The `measurements` are of the part of `window` that has events.
pub(crate) fn conclude(
    trace: &Trace,
    window: TimeRange,
    selection: &Selection,
    measurements: Measurements,
    progress: &Progress,
) -> Result<Diagnosis> {
    let mut of_events = from_events(trace, selection, measurements, progress)?;
    if selection.phase.is_none() {
        of_events.steps = slow_steps::time_steps(trace, selection, &of_events, progress)?;
        of_events.slow_steps = slow_steps::find(trace, of_events.steps.as_ref(), &of_events.critical_path)?;
    }
    // Totals do not say what happened within a region.
    if of_events.window == window || selection.phase.is_some() {
        return Ok(of_events);
    }
    from_totals(trace, window, selection, of_events, progress)
}

fn from_totals(
    trace: &Trace,
    window: TimeRange,
    selection: &Selection,
    of_events: Diagnosis,
    progress: &Progress,
) -> Result<Diagnosis> {
    let mut totals = whole_run::measure(trace, window, selection, progress)?;
    let mut efficiency = Efficiency {
        serialisation: None,
        transfer: None,
        ..Efficiency::new(trace, &totals, selection, Default::default())
    };
    efficiency.doubt = match efficiency.doubt {
        _ if efficiency.mpi.is_some() => Some(Doubt::Summarised),
        Some(Doubt::NothingRecorded) => Some(Doubt::NoWholeBin),
        other => other,
    };
    let slow_hosts = slow_hosts::SlowHosts::find(trace.catalog(), &totals);
    let savings = experiments::judge_by_work(&totals, &slow_hosts).savings;
    let mut diagnosis = Diagnosis { causes: Vec::new(), ..Diagnosis::gather(trace, &mut totals, efficiency) };
    diagnosis.waits_by_rank = vec![Waits::default(); trace.processes().len()];
    let collectives = &collective_errors::CollectiveErrors::new(trace.catalog(), Vec::new(), 0);
    let evidence =
        findings::Evidence { trace, diagnosis: &diagnosis, totals: &totals, slow_hosts: &slow_hosts, collectives };

    let is_standstill = |finding: &Finding| matches!(finding.details, Details::Deadlock { .. } | Details::Hang { .. });
    let is_fatal = |finding: &&Finding| is_standstill(finding) || matches!(finding.details, Details::RankFailed { .. });
    let is_uneven =
        |finding: &Finding| matches!(finding.details, Details::LoadImbalance { .. } | Details::SlowHost { .. });
    let mut own =
        if of_events.findings.iter().any(is_standstill) { Vec::new() } else { findings::causes(&evidence, &savings)? };
    // A small imbalance is no explanation, as the other causes have not been tried.
    own.retain(|finding| finding.cost.0 as f64 >= experiments::SMALLEST_SHARE * diagnosis.recorded.0 as f64);
    let others =
        of_events.findings.iter().filter(|finding| !is_fatal(finding) && (own.is_empty() || !is_uneven(finding)));
    diagnosis.findings = of_events.findings.iter().filter(is_fatal).chain(&own).chain(others).cloned().collect();
    Ok(Diagnosis {
        slow_hosts: slow_hosts.suspects,
        check: of_events.check,
        of_events: Some(Box::new(of_events)),
        ..diagnosis
    })
}

fn from_events(
    trace: &Trace,
    selection: &Selection,
    Measurements { mut totals, slow_hosts, mut experiments }: Measurements,
    progress: &Progress,
) -> Result<Diagnosis> {
    let efficiency = Efficiency::new(trace, &totals, selection, experiments.ideal);
    if let Some(phase) = selection.phase {
        totals.threads.iter_mut().for_each(|thread| thread.time[Use::Unrecorded] = Nanos(0));
        if let Some(Phase { time, factors: Some(factors), .. }) =
            totals.sums.phases.get(&phase).map(|sum| sum.judge(phase))
        {
            let part = |share: f64| Nanos((time.0 as f64 * share) as u64);
            experiments.limit_reordering(part(1.0 - factors.parallel));
            experiments.even_each_visit(part(factors.communication - factors.parallel));
        }
    }
    let mut diagnosis = Diagnosis::gather(trace, &mut totals, efficiency);
    // A device works on while its host goes from phase to phase.
    if selection.phase.is_none() {
        diagnosis.devices = Devices::new(trace.tables(), &totals.sums.devices, efficiency.doubt);
    } else if !trace.tables().devices.is_empty() {
        diagnosis.devices.doubt = Some(Doubt::DevicesHaveNoPhases);
    }
    // A phase's useful time would have the calls that are excluded.
    if efficiency.overall.is_none() || trace.tables().properties.contains_key(property_names::EXCLUDED_MPI_CALLS) {
        diagnosis.phases.iter_mut().for_each(|phase| phase.factors = None);
    }
    let faulty_parts = std::mem::take(&mut totals.linked.faulty_parts);
    let evidence = findings::Evidence {
        trace,
        diagnosis: &diagnosis,
        totals: &totals,
        slow_hosts: &slow_hosts,
        collectives: &collective_errors::CollectiveErrors::new(
            trace.catalog(),
            faulty_parts,
            totals.disputed_collectives,
        ),
    };
    let (coverage, misuses) = check::judge(trace, progress)?.map(|verdict| (verdict.coverage, verdict.misuses)).unzip();
    diagnosis.findings = findings::find(&evidence, &experiments.savings, misuses.unwrap_or_default())?;
    diagnosis.check = coverage;
    diagnosis.slow_hosts = slow_hosts.suspects;
    Ok(diagnosis)
}
