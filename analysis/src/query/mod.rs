//! Questions about a time range and some rows. None returns all events, and all stop soon after being cancelled.

mod arrows;
mod bins;
mod call_tree;
mod calls;
mod collective;
mod counters;
mod histogram;
mod markers;
mod messages;
mod profile;
mod scan;
mod search;
mod shares;
mod stack_shares;

pub use arrows::{ArrowLimits, Arrows, Bundle};
pub use bins::{Bins, Effort, Shares};
pub use call_tree::CallNode;
pub use calls::{Call, Stack};
pub use collective::CollectivePart;
pub use counters::{CounterBin, CounterSeries};
pub use histogram::{Bucket, Histogram};
pub use markers::Marker;
pub use messages::{Matrix, MatrixCell, MessageFilter};
pub use profile::RegionTotals;
pub(crate) use scan::each_step;
pub use search::{Direction, Search};
