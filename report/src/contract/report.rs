//! `rankline report --json`.

use indexmap::IndexMap;
use rankline_analysis::{Account, Class, CoreWork, Gain, WaitKind};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Number;

use super::devices::Gpu;
use super::{amount, sum};

/// Why a run was slow. The manual's page on the report defines each figure.
#[derive(Serialize, JsonSchema)]
pub struct Report {
    pub window: Window,
    /// Null unless the window reaches into a summary's totals. All waits, the critical path, blame, phases, steps,
    /// devices, communicators, counters and resources then cover this part alone.
    pub events: Option<EventsPart>,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// Null unless the run was recorded with `--check`.
    pub check: Option<Check>,
    pub efficiency: Efficiency,
    pub time: Time,
    /// False where the trace does not say when threads were asleep or without a core. That time is then in other classes.
    pub knows_cpu_time: bool,
    pub waits: Waits,
    /// The most exclusive time first. Unless a window was chosen, they cover the whole trace.
    pub regions: Vec<Region>,
    pub mpi_calls: Vec<MpiCall>,
    pub call_sites: Vec<CallSite>,
    pub call_paths: Vec<CallPath>,
    pub communicators: Vec<Communicator>,
    /// The longest first.
    pub phases: Vec<Phase>,
    /// Null where no calls repeat regularly.
    pub steps: Option<Steps>,
    /// Null for a run with no streams and no copies.
    pub gpu: Option<Gpu>,
    pub hot_spots: Vec<HotSpot>,
    pub hot_functions: Vec<HotFunction>,
    /// Where a run that was sampled slept, or waited for something other than a file.
    pub blocked: Vec<Blocked>,
    /// Null for a run that was not sampled.
    pub sampling: Option<Sampling>,
    pub computation: Computation,
    pub counters: Vec<RegionCounters>,
    pub resources: Vec<Resource>,
    pub waits_by_region: Vec<RegionWaits>,
    pub critical_path: Vec<CriticalRegion>,
    /// The sampled functions on the critical path.
    pub critical_functions: Vec<CriticalFunction>,
    pub blame: Vec<Blame>,
    pub io: Io,
    /// The most time first. Unless a window or a phase was chosen, they cover the whole trace.
    pub files: Vec<File>,
    /// The ranks of an unfinished run by their last call, the smallest group first.
    pub stopped: Vec<StoppedRanks>,
    pub per_rank: Vec<RankTimes>,
}

/// The part of a summary that has events.
#[derive(Serialize, JsonSchema)]
pub struct EventsPart {
    #[serde(flatten)]
    pub window: Window,
    pub efficiency: Efficiency,
    pub time: Time,
}

/// The part of the run that is judged.
#[derive(Serialize, JsonSchema)]
pub struct Window {
    pub from_ns: u64,
    pub to_ns: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    /// Such as `load_imbalance`. Later releases may add kinds.
    pub kind: &'static str,
    pub message: String,
    pub advice: String,
    /// How much sooner the run could end; 0 for an error that costs no time.
    pub cost_ns: u64,
    /// Those at fault.
    pub ranks: Vec<u32>,
    pub hosts: Vec<String>,
    /// Where on the timeline it shows best.
    pub from_ns: u64,
    pub to_ns: u64,
    /// The program is wrong or has died. `--fail-on-error` goes by this.
    pub is_error: bool,
    /// For an error that `--check` has found, the calls of the first time. Otherwise it is empty.
    pub calls: Vec<FaultyCall>,
    /// How often that error was made; null for other findings.
    pub count: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct FaultyCall {
    pub rank: u32,
    pub name: String,
    #[serde(flatten)]
    pub code: Code,
    /// Null where the trace does not say which of the calls from that line it was.
    pub time_ns: Option<u64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Check {
    /// False where ranks or calls are not in the trace or cannot be paired, so that errors may have been missed.
    pub complete: bool,
}

/// The POP factors, from 0 to 1. One is null for a paradigm that the run does not use, or for the `reason`.
#[derive(Serialize, JsonSchema)]
pub struct Efficiency {
    #[serde(flatten)]
    pub overall: Factors,
    pub serialisation: Option<f64>,
    pub transfer: Option<f64>,
    pub mpi: Factors,
    pub openmp: Factors,
    /// The part of the time that is paused or lost, and that the factors leave out.
    pub unrecorded: f64,
    /// Why the trace cannot give some of the factors.
    pub reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Factors {
    pub parallel: Option<f64>,
    pub load_balance: Option<f64>,
    pub communication: Option<f64>,
}

/// The classes add up to the time of all threads that count.
#[derive(Serialize, JsonSchema)]
pub struct Time {
    pub computing_ns: Number,
    pub io_ns: Number,
    pub asleep_ns: Number,
    pub no_core_ns: Number,
    pub mpi_waiting_ns: Number,
    pub mpi_other_ns: Number,
    pub openmp_idle_ns: Number,
    pub openmp_waiting_ns: Number,
    pub openmp_overhead_ns: Number,
    pub gpu_waiting_ns: Number,
    pub tracer_ns: Number,
    pub unknown_ns: Number,
}

/// Summed over threads.
#[derive(Serialize, JsonSchema)]
pub struct Waits {
    pub late_sender_ns: Number,
    pub late_receiver_ns: Number,
    pub barrier_ns: Number,
    pub all_to_all_ns: Number,
    pub late_broadcast_ns: Number,
    pub early_reduce_ns: Number,
    pub scan_ns: Number,
    pub neighbourhood_ns: Number,
    pub fence_ns: Number,
    pub epoch_ns: Number,
    pub window_lock_ns: Number,
    pub management_ns: Number,
    pub collective_io_ns: Number,
    pub finalize_ns: Number,
    pub openmp_barrier_ns: Number,
    pub lock_ns: Number,
    pub ordered_ns: Number,
    pub device_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct Region {
    pub name: String,
    /// The one that holds an OpenMP construct.
    pub function: Option<String>,
    pub calls: u64,
    pub inclusive_ns: Number,
    pub exclusive_ns: Number,
    /// Those of `calls` that were only counted.
    pub unrecorded_calls: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct MpiCall {
    pub name: String,
    pub calls: u64,
    pub bytes: Number,
    pub time_ns: Number,
    /// The least and the most that one rank spent in it.
    pub least_ns: u64,
    pub most_ns: u64,
    pub most_rank: u32,
}

/// The calls of one MPI function, file function or OpenMP construct from one line.
#[derive(Serialize, JsonSchema)]
pub struct CallSite {
    pub name: String,
    /// Empty, with line 0, for code without debug information.
    pub file: String,
    pub line: u32,
    pub function: String,
    pub place: String,
    pub calls: u64,
    pub inclusive_ns: Number,
}

/// The calls of one MPI or file function along one path.
#[derive(Serialize, JsonSchema)]
pub struct CallPath {
    pub name: String,
    /// The functions above the call, outermost first.
    pub path: Vec<String>,
    pub calls: u64,
    pub inclusive_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct Communicator {
    pub name: String,
    pub size: u32,
    pub messages: Transfers,
    /// Each member's call counts.
    pub collectives: Transfers,
    /// In those that block, summed over threads.
    pub collectives_ns: Number,
}

/// All visits of one region.
#[derive(Serialize, JsonSchema)]
pub struct Phase {
    pub name: String,
    /// On one rank.
    pub visits: u64,
    /// The sum of the visits, each as long as on its slowest rank.
    pub time_ns: u64,
    /// Null where the ranks' visits do not pair up.
    pub efficiency: Factors,
}

/// The turns of the program's main loop.
#[derive(Serialize, JsonSchema)]
pub struct Steps {
    pub count: u64,
    pub median_ns: u64,
    /// What happens once in each.
    pub marked_by: String,
    /// Up to five that are a fifth longer than the median, the longest first.
    pub slowest: Vec<SlowStep>,
}

#[derive(Serialize, JsonSchema)]
pub struct SlowStep {
    /// From 1.
    pub step: u64,
    pub from_ns: u64,
    pub to_ns: u64,
    /// What was different in it; null if it was slower all over.
    pub reason: Option<String>,
}

/// All are null where there are no samples to tell, and the last two for code without debug information.
#[derive(Serialize, JsonSchema, Default)]
pub struct Code {
    pub function: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct CriticalFunction {
    #[serde(flatten)]
    pub code: Code,
    pub time_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct Blocked {
    #[serde(flatten)]
    pub code: Code,
    /// The functions above the call, outermost first.
    pub path: Vec<String>,
    pub calls: u64,
    pub time_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct File {
    pub path: String,
    pub read_bytes: u64,
    pub written_bytes: u64,
    /// In all calls on it, summed over threads.
    pub time_ns: Number,
    pub reads: u64,
    pub writes: u64,
    pub opens: u64,
    /// How many have used it.
    pub ranks: u32,
}

/// The samples that were taken on one line while computing.
#[derive(Serialize, JsonSchema)]
pub struct HotSpot {
    pub function: String,
    pub file: String,
    pub line: u32,
    pub place: String,
    pub samples: u64,
    pub time_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct HotFunction {
    pub function: String,
    pub module: String,
    pub samples: u64,
    pub time_ns: Number,
    /// With the functions that it calls.
    pub inclusive_ns: Number,
    /// Of `time_ns`, on one rank.
    pub least_ns: u64,
    pub mean_ns: Number,
    pub most_ns: u64,
    /// Null for a function that was sampled only in its callees.
    pub most_rank: Option<u32>,
}

#[derive(Serialize, JsonSchema)]
pub struct Sampling {
    pub period_ns: u64,
    pub samples: u64,
    /// Those that fell in MPI, in file calls or in waiting.
    pub left_out: u64,
}

/// How the cores ran while the program computed. Each is null without its counters.
#[derive(Serialize, JsonSchema)]
pub struct Computation {
    pub instructions: Option<Number>,
    pub cycles: Option<Number>,
    pub ipc: Option<f64>,
    pub frequency_ghz: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct RegionCounters {
    pub region: String,
    /// What each counter gained directly in the region.
    pub values: IndexMap<String, Option<Number>>,
    pub ipc: Option<f64>,
}

/// The peak of something that ranks use, such as memory.
#[derive(Serialize, JsonSchema)]
pub struct Resource {
    pub name: String,
    pub mean: Option<f64>,
    pub most: Option<Number>,
    pub most_rank: u32,
}

#[derive(Serialize, JsonSchema)]
pub struct RegionWaits {
    pub name: String,
    #[serde(flatten)]
    pub waits: Waits,
}

#[derive(Serialize, JsonSchema)]
pub struct CriticalRegion {
    pub name: String,
    /// Its time on the critical path.
    pub time_ns: u64,
    /// That, less its mean time over all threads.
    pub imbalance_ns: u64,
}

/// The waiting of others that a rank caused in a region, and with samples in one function there.
#[derive(Serialize, JsonSchema)]
pub struct Blame {
    pub rank: u32,
    pub region: String,
    #[serde(flatten)]
    pub code: Code,
    pub time_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct Io {
    pub read: Transfers,
    pub written: Transfers,
    pub time_ns: Number,
}

#[derive(Serialize, JsonSchema)]
pub struct Transfers {
    pub count: u64,
    pub bytes: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct StoppedRanks {
    /// Null outside every recorded call.
    pub call: Option<String>,
    pub ranks: Vec<u32>,
}

/// Summed over the rank's threads.
#[derive(Serialize, JsonSchema)]
pub struct RankTimes {
    pub rank: u32,
    pub host: String,
    pub useful_ns: Number,
    pub mpi_ns: Number,
    #[serde(flatten)]
    pub waits: Waits,
}

impl From<Option<rankline_analysis::Factors>> for Factors {
    fn from(factors: Option<rankline_analysis::Factors>) -> Self {
        Self {
            parallel: factors.map(|factors| factors.parallel),
            load_balance: factors.map(|factors| factors.load_balance),
            communication: factors.map(|factors| factors.communication),
        }
    }
}

impl From<&Account> for Time {
    fn from(account: &Account) -> Self {
        Self {
            computing_ns: sum(account.of_class(Class::Computing)),
            io_ns: sum(account.of_class(Class::Io)),
            asleep_ns: sum(account.of_class(Class::Asleep)),
            no_core_ns: sum(account.of_class(Class::NoCore)),
            mpi_waiting_ns: sum(account.of_class(Class::MpiWaiting)),
            mpi_other_ns: sum(account.of_class(Class::MpiOther)),
            openmp_idle_ns: sum(account.of_class(Class::OpenMpIdle)),
            openmp_waiting_ns: sum(account.of_class(Class::OpenMpWaiting)),
            openmp_overhead_ns: sum(account.of_class(Class::OpenMpOverhead)),
            gpu_waiting_ns: sum(account.of_class(Class::GpuWaiting)),
            tracer_ns: sum(account.of_class(Class::Tracer)),
            unknown_ns: sum(account.of_class(Class::Unknown)),
        }
    }
}

impl From<&rankline_analysis::Waits> for Waits {
    fn from(waits: &rankline_analysis::Waits) -> Self {
        Self {
            late_sender_ns: sum(waits.of(WaitKind::LateSender)),
            late_receiver_ns: sum(waits.of(WaitKind::LateReceiver)),
            barrier_ns: sum(waits.of(WaitKind::Barrier)),
            all_to_all_ns: sum(waits.of(WaitKind::AllToAll)),
            late_broadcast_ns: sum(waits.of(WaitKind::LateBroadcast)),
            early_reduce_ns: sum(waits.of(WaitKind::EarlyReduce)),
            scan_ns: sum(waits.of(WaitKind::Scan)),
            neighbourhood_ns: sum(waits.of(WaitKind::Neighbourhood)),
            fence_ns: sum(waits.of(WaitKind::Fence)),
            epoch_ns: sum(waits.of(WaitKind::Epoch)),
            window_lock_ns: sum(waits.of(WaitKind::WindowLock)),
            management_ns: sum(waits.of(WaitKind::Management)),
            collective_io_ns: sum(waits.of(WaitKind::CollectiveIo)),
            finalize_ns: sum(waits.of(WaitKind::Finalize)),
            openmp_barrier_ns: sum(waits.of(WaitKind::OpenMpBarrier)),
            lock_ns: sum(waits.of(WaitKind::Lock)),
            ordered_ns: sum(waits.of(WaitKind::Ordered)),
            device_ns: sum(waits.of(WaitKind::Device)),
        }
    }
}

impl From<rankline_analysis::Transfers> for Transfers {
    fn from(transfers: rankline_analysis::Transfers) -> Self {
        Self { count: transfers.count, bytes: transfers.bytes }
    }
}

impl From<CoreWork> for Computation {
    fn from(work: CoreWork) -> Self {
        let counted = |gain: Gain| amount(gain.count).filter(|_| gain.time_ns > 0.0);
        Self {
            instructions: counted(work.instructions),
            cycles: counted(work.cycles),
            ipc: work.ipc(),
            frequency_ghz: work.gigahertz(),
        }
    }
}
