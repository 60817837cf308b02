//! A summary: a shard in which each thread's older events have been replaced by what they add up to.

mod condense;
mod series;
mod tally;
mod totals;

pub use condense::{Condenser, Cut, Pass};
pub use tally::Tally;
pub use totals::{Bin, MpiEdges, Subject, Sum, Totals, TotalsHead, size_class};
