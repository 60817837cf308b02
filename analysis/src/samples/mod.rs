//! Where in the code the time went: sampled stacks, and the places that call MPI. The summaries know neither, so these
//! queries read every event of their range.

mod call_sites;
mod profile;
mod spans;

pub use profile::{FunctionTally, LineTally, PathTally, SampleProfile, Tally};
pub use spans::SampledSpan;

use rankline_trace_format::RegionId;

use crate::catalog::Tables;
use crate::diagnosis::classify;
use crate::row_set::RegionSet;

impl Tables {
    /// The regions and states in which a thread does the program's own work, and neither communicates nor waits.
    pub fn computing_regions(&self) -> RegionSet {
        let classes = classify(self).into_iter().zip((0..).map(RegionId));
        RegionSet::only(classes.filter(|(class, _)| class.is_computing()).map(|(_, id)| id))
    }
}
