//! The POP efficiency factors.

use rankline_trace_format::Nanos;
use serde::{Deserialize, Serialize};

use super::values::ThreadTime;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Factors {
    pub parallel: f64,
    pub load_balance: f64,
    pub communication: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Efficiency {
    /// Over all threads.
    pub overall: Factors,
    /// From each main thread's time outside MPI.
    pub mpi: Factors,
    /// The quotients of the other two. They can exceed 1.
    pub openmp: Factors,
    /// These two multiply to the MPI communication factor.
    pub serialisation: f64,
    pub transfer: f64,
    /// The part of the threads' time that is paused or lost. The factors describe the rest.
    pub unrecorded: f64,
}

/// Where there is nothing to divide, nothing was lost.
fn quotient(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 1.0 }
}

pub(super) fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0u64), |(sum, count), value| (sum + value, count + 1));
    sum / count.max(1) as f64
}

impl Efficiency {
    pub(super) fn new(trace: &Trace, threads: &[ThreadTime], window: Nanos, ideal: Nanos) -> Self {
        let on_cores = || threads.iter().zip(trace.rows()).filter(|(_, row)| row.is_on_a_core()).map(|(time, _)| time);
        let main_threads = || trace.processes().iter().map(|process| &threads[process.rows.start as usize]);
        // Each thread is judged on the time that is known of it.
        let fraction = |time: &ThreadTime, part: Nanos| {
            (time.unknown < window).then(|| part.0 as f64 / (window - time.unknown).0 as f64)
        };
        let factors = |fractions: Vec<f64>| {
            let (parallel, most) = (mean(fractions.iter().copied()), fractions.iter().copied().fold(0.0, f64::max));
            Factors { parallel, load_balance: quotient(parallel, most), communication: most }
        };
        let overall = factors(on_cores().filter_map(|time| fraction(time, time.useful)).collect());
        let mpi = factors(main_threads().filter_map(|time| fraction(time, time.outside_mpi())).collect());
        let known = mean(main_threads().map(|time| (window - time.unknown).0 as f64));
        let transfer = quotient(ideal.0 as f64, known).min(1.0).max(mpi.communication);
        Self {
            overall,
            mpi,
            openmp: Factors {
                parallel: quotient(overall.parallel, mpi.parallel),
                load_balance: quotient(overall.load_balance, mpi.load_balance),
                communication: quotient(overall.communication, mpi.communication),
            },
            serialisation: quotient(mpi.communication, transfer),
            transfer,
            unrecorded: mean(on_cores().map(|time| time.unknown.0 as f64)) / window.0.max(1) as f64,
        }
    }
}
