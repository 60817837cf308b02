//! The POP efficiency factors, where the trace can give them.

use rankline_trace_format::{Nanos, Paradigm, Rank, ThreadKind, TimeRange, property_names};
use serde::{Deserialize, Serialize};

use super::account::Use;
use super::selection::Selection;
use super::totals::Totals;
use crate::events::EventStore;
use crate::trace::Trace;

/// A factor is not given once what is uncertain reaches this part of the time.
const LARGEST_UNCERTAINTY: f64 = 0.05;
/// Less is the moment that it takes a recording to pause.
const SHORTEST_RECORDING: Nanos = Nanos(1_000_000);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Factors {
    pub parallel: f64,
    pub load_balance: f64,
    pub communication: f64,
}

/// Why factors that the run has are not given.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Doubt {
    NothingRecorded,
    /// The same in a summary, where a bin that the window cuts gives nothing.
    NoWholeBin,
    RanksMissing,
    /// Hosts' times may be this far apart.
    ClockError(Nanos),
    /// The tracer stalled a thread for this part of the time.
    Stalls(f64),
    OpenMpWaitsExcluded,
    /// For this part of a thread's time, waiting cannot be told from transfer. The other factors stand.
    UndecidedCalls(f64),
    /// The same for all of the time, as it comes from a summary's totals.
    Summarised,
    /// The ranks' visits of the chosen phase do not pair up, or are not recorded whole.
    UnevenVisits,
    /// These two are for the factors of devices alone.
    DeviceRecordsDropped,
    DevicesHaveNoPhases,
}

/// A factor is `None` for a paradigm that the run does not use, or for the `doubt`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    /// Over all threads that count.
    pub overall: Option<Factors>,
    /// From each rank's time outside MPI.
    pub mpi: Option<Factors>,
    /// The quotients of the other two. They can exceed 1.
    pub openmp: Option<Factors>,
    /// These two multiply to the MPI communication factor.
    pub serialisation: Option<f64>,
    pub transfer: Option<f64>,
    /// The part of the threads' time that is paused or lost. The factors describe the rest.
    pub unrecorded: f64,
    pub doubt: Option<Doubt>,
}

/// Where there is nothing to divide, nothing was lost.
pub(super) fn quotient(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 1.0 }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0u64), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

pub(super) fn is_clock_too_coarse(source: EventStore, window: TimeRange) -> bool {
    let error = source.alignment.and_then(|alignment| alignment.error).unwrap_or_default();
    error.0 as f64 > LARGEST_UNCERTAINTY * window.duration().0 as f64
}

impl Factors {
    /// From each thread's useful share of its time, and the share of the window that it lived.
    fn new(threads: impl Iterator<Item = (f64, f64)>) -> Self {
        let add = |(useful, lives, most): (f64, f64, f64), (share, life): (f64, f64)| {
            (useful + share * life, lives + life, most.max(share * life))
        };
        let (useful, lives, most) = threads.fold((0.0, 0.0, 0.0), add);
        let parallel = quotient(useful, lives);
        Self { parallel, load_balance: quotient(parallel, most.max(parallel)), communication: most.max(parallel) }
    }
}

fn doubt(trace: &Trace, totals: &Totals, selection: &Selection) -> Option<Doubt> {
    let window = totals.window.duration();
    let least = SHORTEST_RECORDING.min(Nanos(window.0.div_ceil(100)));
    let is_unrecorded = |process: &super::thread_times::ProcessTime| process.known < least;
    let selected = || totals.processes.iter().filter(|process| process.is_selected);
    let mut missing = trace.catalog().losses.missing_ranks.ranges().iter().cloned().flatten();
    // The time before a rank began and after it ended is known, but is no recording.
    let is_never_seen =
        |thread: &super::Thread| thread.time.total() - thread.time.of(&[Use::Unrecorded, Use::Absent]) < least;
    let largest_share = |used: Use| {
        let counted = totals.threads.iter().filter(|thread| thread.counts);
        let shares =
            counted.map(|thread| thread.time[used].0 as f64 / (window - thread.time[Use::Unrecorded]).0.max(1) as f64);
        Some(shares.fold(0.0, f64::max)).filter(|&share| share > LARGEST_UNCERTAINTY)
    };
    if trace.tables().properties.contains_key(property_names::EXCLUDED_OPENMP_WAITS) {
        Some(Doubt::OpenMpWaitsExcluded)
    } else if window.0 == 0 || selected().all(is_unrecorded) || totals.threads.iter().all(is_never_seen) {
        Some(Doubt::NothingRecorded)
    } else if missing.any(|rank| selection.has_rank(Rank(rank))) || selected().any(is_unrecorded) {
        Some(Doubt::RanksMissing)
    } else if is_clock_too_coarse(trace.source(), totals.window) {
        trace.manifest.alignment.error.map(Doubt::ClockError)
    } else {
        largest_share(Use::Tracer).map(Doubt::Stalls).or(largest_share(Use::Undecided).map(Doubt::UndecidedCalls))
    }
}

impl Efficiency {
    /// An ideal network would save `in_transfer`.
    pub(super) fn new(trace: &Trace, totals: &Totals, selection: &Selection, in_transfer: Nanos) -> Self {
        let window = totals.window.duration().0.max(1) as f64;
        let counted = || totals.threads.iter().filter(|thread| thread.counts).map(|thread| &thread.time);
        let (paused, all) = counted().fold((0.0, 0.0), |(paused, all), time| {
            (paused + time[Use::Unrecorded].0 as f64, all + time.total().0 as f64)
        });
        let without_factors =
            Self { unrecorded: paused / f64::max(all, 1.0), doubt: doubt(trace, totals, selection), ..Self::default() };
        let is_in_doubt = without_factors.doubt.is_some_and(|doubt| !matches!(doubt, Doubt::UndecidedCalls(_)));
        if let Some(phase) = selection.phase {
            let visited = totals.sums.phases.get(&phase).filter(|_| !is_in_doubt);
            let overall = visited.and_then(|sum| sum.judge(phase).factors);
            let doubt =
                without_factors.doubt.filter(|_| is_in_doubt).or(overall.is_none().then_some(Doubt::UnevenVisits));
            return Self { overall, doubt, ..Self::default() };
        } else if is_in_doubt {
            return without_factors;
        }

        // Each thread is judged on the time that is known of it.
        let share = |part: Nanos, known: Nanos| (known.0 > 0).then(|| part.0 as f64 / known.0 as f64);
        let overall = Factors::new(counted().filter_map(|time| {
            Some((share(time.useful(), time.total() - time[Use::Unrecorded])?, time.total().0 as f64 / window))
        }));
        let uses_mpi = trace.tables().regions.iter().any(|region| region.paradigm == Paradigm::Mpi)
            || trace.tables().properties.contains_key(property_names::EXCLUDED_MPI_CALLS);
        let uses_openmp = trace.rows().iter().any(|row| row.kind == ThreadKind::OpenMpWorker)
            || totals.usage.iter().any(|usage| usage.forks > 0);
        let ranks =
            || totals.processes.iter().filter_map(|process| Some((share(process.outside_mpi, process.known)?, 1.0)));
        let mpi = uses_mpi.then(|| Factors::new(ranks()));
        let openmp = mpi.map_or(overall, |mpi| Factors {
            parallel: quotient(overall.parallel, mpi.parallel),
            load_balance: quotient(overall.load_balance, mpi.load_balance),
            communication: quotient(overall.communication, mpi.communication),
        });
        let known = mean(totals.processes.iter().filter(|it| it.is_selected).map(|process| process.known.0 as f64));
        let decided = mpi.filter(|_| without_factors.doubt.is_none());
        let transfer = decided.map(|mpi| (1.0 - quotient(in_transfer.0 as f64, known)).max(mpi.communication));
        Self {
            overall: Some(overall),
            mpi,
            openmp: uses_openmp.then_some(openmp),
            serialisation: decided.zip(transfer).map(|(mpi, transfer)| quotient(mpi.communication, transfer)),
            transfer,
            ..without_factors
        }
    }
}
