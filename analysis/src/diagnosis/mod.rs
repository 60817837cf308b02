//! Why a run was slow: efficiency, waits, the critical path, blame, and the findings that follow from them.
//!
//! One pass reads each row into a [`timeline::Timeline`] of the calls that can wait. Pairing then links those calls
//! across rows. The account, the path and the blame are read off that graph, and findings are experiments on it.

mod account;
mod attribution;
mod blame;
mod code_usage;
mod collective_errors;
mod collective_instances;
mod comparison;
mod critical_path;
mod dependencies;
mod efficiency;
mod experiments;
mod findings;
mod graph;
mod links;
mod measurements;
mod partners;
mod reader;
mod replay;
mod slow_hosts;
mod steps;
mod suspects;
mod tally;
mod thread_times;
mod timeline;
mod totals;
mod values;
mod waits;

pub use account::{Account, Class, ThreadTime, Use};
pub use comparison::{
    ComparedRun, Comparison, ComputationFactors, Overhead, RegionChange, RunProfile, Scaling, Spread,
};
pub use efficiency::{Doubt, Efficiency, Factors};
pub use findings::{ACCEPTABLE_EFFICIENCY, Awaited, BlockedCall, Bottleneck, CollectiveCall, Details, Finding};
pub(crate) use measurements::measure;
pub use slow_hosts::{HostVerdict, SlowerCores};
pub use tally::Place;
pub use thread_times::Thread;
pub use values::*;
pub use waits::{WaitKind, Waits};

use self::measurements::Measurements;
use crate::error::Result;
use crate::trace::Trace;

pub(crate) fn conclude(
    trace: &Trace,
    Measurements { mut totals, slow_hosts, experiments }: Measurements,
) -> Result<Diagnosis> {
    let efficiency = Efficiency::new(trace, &totals, experiments.ideal);
    let mut diagnosis = Diagnosis::gather(trace, &mut totals, efficiency);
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
    diagnosis.findings = findings::find(&evidence, &experiments.savings)?;
    diagnosis.slow_hosts = slow_hosts.suspects;
    Ok(diagnosis)
}
