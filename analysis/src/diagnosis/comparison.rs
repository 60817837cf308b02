//! Several runs side by side. The first is the reference.

use std::collections::{BTreeMap, BTreeSet};

use rankline_trace_format::{Nanos, property_names};

use crate::catalog::{Process, states};
use crate::clocks::median;
use crate::diagnosis::{DeviceFactors, Diagnosis, Efficiency, Use};
use crate::error::Result;
use crate::progress::Progress;
use crate::query;
use crate::query::CoreWork;
use crate::trace::Trace;

/// Less of a run's time may be unknown with no harm to its sums.
const LARGEST_UNKNOWN_SHARE: f64 = 0.01;

/// Why a trace does not stand for its whole run. Each leaves open what the next does, and more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shortfall {
    /// The run died, or its recording ended early, so its length is unknown.
    EndedEarly,
    /// The sums over threads are unknown for these two.
    RanksMissing,
    TimeMissing,
    /// Where the time went is unknown, but not how much was useful.
    CallsExcluded,
}

fn shortfall(trace: &Trace, diagnosis: &Diagnosis) -> Option<Shortfall> {
    if trace.failure().is_some() || !trace.processes().iter().all(Process::finished) {
        Some(Shortfall::EndedEarly)
    } else if !trace.catalog().losses.missing_ranks.is_empty() {
        Some(Shortfall::RanksMissing)
    } else if diagnosis.efficiency.unrecorded > LARGEST_UNKNOWN_SHARE {
        Some(Shortfall::TimeMissing)
    } else {
        trace.tables().properties.contains_key(property_names::EXCLUDED_MPI_CALLS).then_some(Shortfall::CallsExcluded)
    }
}

/// What a comparison needs of one run, so that its trace can be closed.
#[derive(Clone, Debug)]
pub struct RunProfile {
    pub name: String,
    pub ranks: u32,
    pub threads: u32,
    /// The length of its window.
    pub time: Nanos,
    pub efficiency: Efficiency,
    pub devices: Option<DeviceFactors>,
    pub shortfall: Option<Shortfall>,
    /// While computing.
    pub cores: CoreWork,
    /// How many, and their median length.
    pub steps: Option<(u64, Nanos)>,
    useful: f64,
    overhead: Overhead,
    regions: BTreeMap<String, f64>,
    /// The time that each was sampled for; `None` for a run that was not.
    functions: Option<BTreeMap<String, f64>>,
    slow_hosts: Vec<String>,
    command: Vec<String>,
}

/// Nanoseconds, summed over threads, beyond the reference's useful time.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Overhead {
    /// In MPI and not waiting. A summary cannot tell this and the next two apart.
    pub communication: Option<f64>,
    /// Waiting for a partner, a barrier or a lock.
    pub synchronisation: Option<f64>,
    /// The rest of the time in the OpenMP runtime and the tracer, and in MPI calls that move no data.
    pub control_of_parallelism: Option<f64>,
    /// Threads with nothing to do.
    pub lost_parallelism: Option<f64>,
    /// Negative when there is less than in the reference.
    pub extra_computation: Option<f64>,
}

impl RunProfile {
    pub fn new(name: String, trace: &Trace, diagnosis: &Diagnosis, progress: &Progress) -> Result<Self> {
        let account = diagnosis.account();
        let sum = |uses: &[Use]| account.of(uses) as f64;
        let (threads, time) =
            (diagnosis.threads.iter().filter(|thread| thread.counts).count() as u32, diagnosis.window.duration());
        let is_management = |region| trace.tables().region(region).role == rankline_trace_format::Role::Function;
        let waited_in = |region| {
            diagnosis.waits_by_region.iter().find(|entry| entry.0 == region).map_or(0, |entry| entry.1.total())
        };
        let managing = diagnosis.mpi_calls.iter().filter(|call| is_management(call.region) && call.bytes == 0);
        let management = managing.map(|call| call.time_ns.saturating_sub(waited_in(call.region))).sum::<u128>() as f64;
        let in_mpi = sum(&[Use::Mpi, Use::SmallMessages, Use::Polls]);
        let useful = sum(&Use::USEFUL);
        let shortfall = shortfall(trace, diagnosis);
        let from_events = |time: f64| (diagnosis.of_events.is_none() && shortfall.is_none()).then_some(time);
        let overhead = Overhead {
            communication: from_events((in_mpi - management).max(0.0)),
            synchronisation: from_events(sum(&[
                Use::MpiWaiting,
                Use::OpenMpWaiting,
                Use::Device,
                Use::Copies,
                Use::NoCore,
            ])),
            control_of_parallelism: from_events(sum(&[Use::OpenMp, Use::Tracer]) + management.min(in_mpi)),
            lost_parallelism: Some(sum(&[Use::OpenMpIdle, Use::Absent])).filter(|_| shortfall.is_none()),
            extra_computation: None,
        };
        let regions = (query::profile(trace, &trace.rows_of(None), diagnosis.window, progress)?.into_iter())
            .filter(|totals| !states::is_gap(totals.region))
            .map(|totals| (trace.tables().region(totals.region).name.clone(), totals.exclusive_ns as f64))
            .collect();
        let (ranks, efficiency, slow_hosts) = (trace.world_size(), diagnosis.efficiency, diagnosis.slow_hosts.clone());
        let cores = diagnosis.counters.while_computing();
        let command = trace.tables().commands.first().cloned().unwrap_or_default();
        let mut functions = BTreeMap::<String, f64>::new();
        for sampled in diagnosis.samples.functions(trace.tables()).into_iter().filter(|it| it.own.samples > 0) {
            *functions.entry(trace.tables().function(sampled.function).name.clone()).or_default() +=
                sampled.own.time_ns as f64;
        }
        Ok(Self {
            steps: diagnosis.steps.as_ref().map(|steps| (steps.count, steps.usual.duration())),
            functions: trace.tables().sampling_period.map(|_| functions),
            name,
            command,
            ranks,
            threads,
            time,
            efficiency,
            devices: diagnosis.detailed().devices.factors.filter(|_| shortfall.is_none()),
            shortfall,
            cores,
            useful,
            overhead,
            regions,
            slow_hosts,
        })
    }

    pub fn has_length(&self) -> bool {
        self.shortfall != Some(Shortfall::EndedEarly)
    }

    fn has_useful_time(&self) -> bool {
        self.shortfall.is_none_or(|shortfall| shortfall == Shortfall::CallsExcluded)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scaling {
    /// All runs solve the same problem.
    Strong,
    /// The problem grows with the ranks.
    Weak,
    /// All runs have the same ranks and threads, as before and after a change.
    None,
}

/// Computation scaling is the product of these. Each is above 1 where the run does better than the reference.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ComputationFactors {
    pub instructions: Option<f64>,
    pub ipc: Option<f64>,
    pub frequency: Option<f64>,
}

impl ComputationFactors {
    fn new(reference: &CoreWork, run: &CoreWork, computation_scaling: f64) -> Self {
        let gain = |of: fn(&CoreWork) -> Option<f64>| Some(of(run)? / of(reference)?);
        let instructions = gain(CoreWork::instructions_per_nanosecond).map(|rate| computation_scaling / rate);
        Self { instructions, ipc: gain(CoreWork::ipc), frequency: gain(CoreWork::gigahertz) }
    }
}

#[derive(Clone, Debug)]
pub struct ComparedRun {
    pub run: RunProfile,
    /// In weak scaling, of work done in a given time.
    pub speed_up: Option<f64>,
    /// The same for one usual time step, which holds for runs of any length.
    pub step_speed_up: Option<f64>,
    pub computation_scaling: Option<f64>,
    pub computation_factors: ComputationFactors,
    pub global_efficiency: Option<f64>,
    pub overhead: Overhead,
}

#[derive(Clone, Debug)]
pub struct RegionChange {
    pub name: String,
    /// For each run, summed over threads. In weak scaling it is for as many ranks as the reference has.
    pub exclusive_ns: Vec<f64>,
    /// The furthest that any run lies from the reference.
    pub change_ns: f64,
}

/// Runs of one command with the same ranks and threads. Two runs alone are taken to be before and after a change.
#[derive(Clone, Debug)]
pub struct Spread {
    pub ranks: u32,
    pub threads: u32,
    pub runs: usize,
    pub shortest: Nanos,
    pub median: Nanos,
    pub longest: Nanos,
}

#[derive(Clone, Debug)]
pub struct Comparison {
    pub scaling: Scaling,
    pub runs: Vec<ComparedRun>,
    /// Those that changed most first.
    pub regions: Vec<RegionChange>,
    /// The same for sampled functions, if all runs were sampled.
    pub functions: Vec<RegionChange>,
    pub spreads: Vec<Spread>,
    /// Hosts on which every rank was slow in more than one run, and in how many.
    pub slow_hosts: Vec<(String, usize)>,
}

/// From each run's times by name, and its size against the first. The largest come first.
fn changes(runs: &[(&BTreeMap<String, f64>, f64)]) -> Vec<RegionChange> {
    let names: BTreeSet<&String> = runs.iter().flat_map(|(times, _)| times.keys()).collect();
    let change = |name: &String| {
        let exclusive_ns: Vec<f64> =
            runs.iter().map(|(times, growth)| times.get(name).map_or(0.0, |time| time / growth)).collect();
        let differences = exclusive_ns.iter().map(|time| time - exclusive_ns[0]);
        let change_ns = differences.max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
        RegionChange { name: name.clone(), exclusive_ns, change_ns }
    };
    let mut changes: Vec<RegionChange> = names.into_iter().map(change).collect();
    changes.sort_by(|a, b| b.change_ns.abs().total_cmp(&a.change_ns.abs()));
    changes
}

impl Comparison {
    /// `runs` must not be empty.
    pub fn new(runs: Vec<RunProfile>, scaling: Scaling) -> Self {
        let reference = &runs[0];
        let knows_threads = runs.iter().all(RunProfile::has_useful_time);
        let is_one_size =
            runs.iter().all(|run| run.ranks == reference.ranks && (run.threads == reference.threads || !knows_threads));
        let scaling = if is_one_size { Scaling::None } else { scaling };
        let growth = |run: &RunProfile| {
            if scaling == Scaling::Weak { f64::from(run.ranks) / f64::from(reference.ranks) } else { 1.0 }
        };
        let ratio = |part: f64, whole: f64| if whole > 0.0 { part / whole } else { 1.0 };
        let compared = |run: &RunProfile| {
            let useful = (reference.has_useful_time() && run.has_useful_time())
                .then(|| (reference.useful * growth(run), run.useful));
            let computation_scaling = useful.map(|(before, now)| ratio(before, now));
            let factors =
                computation_scaling.map(|scaling| ComputationFactors::new(&reference.cores, &run.cores, scaling));
            ComparedRun {
                speed_up: (reference.has_length() && run.has_length())
                    .then(|| ratio(reference.time.0 as f64 * growth(run), run.time.0 as f64)),
                step_speed_up: (reference.steps.zip(run.steps))
                    .map(|((_, before), (_, now))| ratio(before.0 as f64 * growth(run), now.0 as f64)),
                computation_scaling,
                computation_factors: factors.unwrap_or_default(),
                global_efficiency: run
                    .efficiency
                    .overall
                    .zip(computation_scaling)
                    .map(|(factors, scaling)| factors.parallel * scaling),
                overhead: Overhead { extra_computation: useful.map(|(before, now)| now - before), ..run.overhead },
                run: run.clone(),
            }
        };

        let changes = |times_of: fn(&RunProfile) -> Option<&BTreeMap<String, f64>>| {
            let whole = runs.iter().map(|run| times_of(run).filter(|_| run.shortfall.is_none()).zip(Some(growth(run))));
            changes(&whole.collect::<Option<Vec<_>>>().unwrap_or_default())
        };
        let (regions, functions) = (changes(|run| Some(&run.regions)), changes(|run| run.functions.as_ref()));

        let (mut alike, mut slow_hosts) = (BTreeMap::<_, Vec<Nanos>>::new(), BTreeMap::<_, usize>::new());
        for run in runs.iter().filter(|run| run.has_length()) {
            alike.entry((run.ranks, run.threads, &run.command)).or_default().push(run.time);
            run.slow_hosts.iter().for_each(|host| *slow_hosts.entry(host.clone()).or_default() += 1);
        }
        let spread = |((ranks, threads, _), times): ((u32, u32, _), Vec<Nanos>)| {
            let median = Nanos(median(times.iter().map(|time| time.0 as f64))? as u64);
            let (shortest, longest) = (*times.iter().min()?, *times.iter().max()?);
            (times.len() > 1 && runs.len() > 2).then_some(Spread {
                ranks,
                threads,
                runs: times.len(),
                shortest,
                median,
                longest,
            })
        };
        Self {
            scaling,
            runs: runs.iter().map(compared).collect(),
            regions,
            functions,
            spreads: alike.into_iter().filter_map(spread).collect(),
            slow_hosts: slow_hosts.into_iter().filter(|&(_, runs)| runs > 1).collect(),
        }
    }

    /// The run that took longest against the reference, and by what fraction it was slower.
    pub fn worst_slowdown(&self) -> Option<(&RunProfile, f64)> {
        let reference = self.runs[0].run.time.0.max(1) as f64;
        let slowest = self.runs[1..].iter().map(|compared| &compared.run).max_by_key(|run| run.time)?;
        Some((slowest, slowest.time.0 as f64 / reference - 1.0))
    }
}
