//! Why a run was slow: efficiency, waits, the critical path, blame, and the findings that follow from them.
//!
//! One pass reads each row into a [`timeline::Timeline`] of the calls that can wait. Pairing then links those calls
//! across rows, and the replay, the path and the blame work on the links alone.

mod attribution;
mod blame;
mod code_usage;
mod collective_errors;
mod collective_instances;
mod comparison;
mod critical_path;
mod dependencies;
mod efficiency;
mod findings;
mod graph;
mod links;
mod measurements;
mod reader;
mod replay;
mod tally;
mod teams;
mod timeline;
mod values;
mod window;

pub use comparison::{
    ComparedRun, Comparison, ComputationFactors, Overhead, RegionChange, RunProfile, Scaling, Spread,
};
pub use efficiency::{Efficiency, Factors};
pub use findings::{Awaited, BlockedCall, CollectiveCall, Details, Finding, HostVerdict, SlowerCores};
pub(crate) use measurements::measure;
pub use values::*;
pub(crate) use window::MpiSpan;

use crate::error::Result;
use crate::trace::Trace;

pub(crate) fn conclude(trace: &Trace, mut measurements: measurements::Measurements) -> Result<Diagnosis> {
    let mut diagnosis = Diagnosis::gather(trace, &mut measurements);
    let measurements::Measurements { usage, tally, blame, faulty_parts, disputed_collectives, has_skips, .. } =
        measurements;
    let evidence = findings::Evidence {
        trace,
        diagnosis: &diagnosis,
        tally: &tally,
        usage: &usage,
        blame: &blame,
        collectives: &collective_errors::CollectiveErrors::new(trace.catalog(), faulty_parts, disputed_collectives),
        has_skips,
    };
    (diagnosis.findings, diagnosis.slow_hosts) = findings::find(&evidence)?;
    Ok(diagnosis)
}
