//! The names of the factors, and why some are not given.

use rankline_analysis::{ACCEPTABLE_EFFICIENCY, DeviceFactors, Devices, Diagnosis, Doubt, Efficiency, Factors};

use crate::layout::percent;
use crate::layout::section::Cell;

/// The POP tree, indented.
pub const FACTORS: [&str; 5] =
    ["Parallel efficiency", "  Load balance", "  Communication", "    Serialisation", "    Transfer"];

/// The values of [`FACTORS`] for all threads, for MPI and for OpenMP.
pub fn factors(efficiency: &Efficiency) -> [[Option<f64>; 5]; 3] {
    let tree = |factors: Option<Factors>, [serialisation, transfer]: [Option<f64>; 2]| {
        let of = |factor: fn(Factors) -> f64| factors.map(factor);
        [
            of(|factors| factors.parallel),
            of(|factors| factors.load_balance),
            of(|factors| factors.communication),
            serialisation,
            transfer,
        ]
    };
    let of_mpi = [efficiency.serialisation, efficiency.transfer];
    [tree(efficiency.overall, [None; 2]), tree(efficiency.mpi, of_mpi), tree(efficiency.openmp, [None; 2])]
}

/// Indented, and empty where they are not known.
pub const DEVICE_FACTORS: [&str; 4] = ["GPU efficiency", "  Load balance", "  Copies", "  Orchestration"];

pub fn device_factors(factors: Option<DeviceFactors>) -> Vec<(&'static str, f64)> {
    let values = factors.into_iter().flat_map(|it| [it.parallel, it.load_balance, it.copies, it.orchestration]);
    DEVICE_FACTORS.into_iter().zip(values).collect()
}

pub fn factor_cell(factor: Option<f64>) -> Cell {
    Cell { text: factor.map(percent).unwrap_or_default(), grade: factor }
}

pub fn describe_doubt(doubt: Doubt) -> String {
    match doubt {
        Doubt::NothingRecorded => "No factors: the recording was paused or lost for all of this time.".into(),
        Doubt::NoWholeBin => "No factors: no recorded bin of the summary lies wholly in this time. Choose a longer one.".into(),
        Doubt::RanksMissing => "No factors: they are about all ranks, and some were not recorded in this time.".into(),
        Doubt::ClockError(error) => format!(
            "No factors and no waits between ranks: the hosts' clocks may be {error} apart, which is too much for so short a time."
        ),
        Doubt::Stalls(share) => {
            format!("No factors: the tracer stalled a thread for {} of the time, and others waited for it.", percent(share))
        }
        Doubt::OpenMpWaitsExcluded => {
            "No factors: the recording excluded OpenMP constructs in which threads wait, so the time in teams is unknown.".into()
        }
        Doubt::UnevenVisits => {
            "No factors: they are taken visit by visit, and the ranks visit this region unequally often, or are not \
             recorded for all of a visit."
                .into()
        }
        Doubt::DeviceRecordsDropped => "No factors: records of the devices' work were dropped, so they would seem idle.".into(),
        Doubt::DevicesHaveNoPhases => {
            "No factors: a device works on while its host goes from phase to phase. Choose a time with --region.".into()
        }
        Doubt::Summarised => {
            "No serialisation or transfer factor: a summary's totals cannot tell waiting from transfer.".into()
        }
        Doubt::UndecidedCalls(share) => format!(
            "No serialisation or transfer factor: a thread spends at least {} of its time in MPI calls that are excluded, unfinished \
             or without their partner in the trace, so waiting cannot be told from transfer.",
            percent(share)
        ),
    }
}

/// No finding is not the same as a good run.
pub fn nothing_found(diagnosis: &Diagnosis) -> String {
    if let Some(factors) = diagnosis.detailed().devices.factors.filter(|it| it.parallel >= ACCEPTABLE_EFFICIENCY) {
        return format!(
            "None: the devices run kernels for {} of the time, so those are what to tune.",
            percent(factors.parallel)
        );
    }
    match diagnosis.efficiency {
        _ if diagnosis.detailed().devices.doubt.is_some() => "None for the threads. The devices are not judged.".into(),
        Efficiency { overall: Some(_), .. } if diagnosis.of_events.is_some() => {
            "None: the work is even, and no single cause costs a tenth of the time that has events.".into()
        }
        Efficiency { doubt: Some(Doubt::UndecidedCalls(share)), .. } => format!(
            "None in what was recorded. Up to {} of the time goes to MPI calls that the trace lacks or cannot pair; record \
             those to see why.",
            percent(share)
        ),
        Efficiency { doubt: Some(Doubt::RanksMissing), .. } => {
            "None in what was recorded. To see why ranks wait, record their partners too.".into()
        }
        Efficiency { doubt: Some(_), .. } => "None in what was recorded.".into(),
        Efficiency { overall: Some(Factors { parallel, .. }), .. }
            if parallel < ACCEPTABLE_EFFICIENCY && diagnosis.devices == Devices::default() =>
        {
            format!(
                "None: the {} that were recorded are too short, as no change would save 5 ms. Record a longer run.",
                diagnosis.recorded
            )
        }
        _ => "None: no single cause costs both a tenth of the run and 5 ms.".into(),
    }
}
