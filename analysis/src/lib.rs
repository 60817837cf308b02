//! The index, clocks, message matching, queries and the diagnosis. It returns values, and words and prints nothing.
//!
//! This crate is internal to Rankline: its interface may change in any release.

mod catalog;
mod clocks;
mod diagnosis;
mod error;
mod events;
mod extent;
mod matching;
pub mod pipeline;
mod progress;
pub mod query;
mod store;
mod summary;
mod trace;
mod workers;

pub use catalog::{
    Communicator, Counter, Device, DeviceStream, Frame, Function, FunctionId, Losses, Process, Region, RegionSet, Row,
    RowId, RowSet, Site, Spot, Tables, base_name, states,
};
pub use diagnosis::*;
pub use error::{Error, Result};
pub use events::{OpenCall, RowCursor, Step};
pub use extent::{Failure, Manner};
pub use matching::{CollectiveCounts, Message, MessageCounts, Operation, Pending, Stop, UnmatchedEnd};
pub use progress::{Cancelled, Progress};
pub use query::{
    ArrowLimits, Arrows, Bins, Bucket, Call, CallNode, CallSite, CollectivePart, CoreWork, CounterBin, CounterSeries,
    CounterTotals, DeviceLinks, Direction, Effort, FileAccess, FunctionTally, Gain, Histogram, Info, Interval,
    LineTally, MainState, Marker, Matrix, MatrixCell, MessageFilter, Partner, PathTally, Peak, RegionTotals,
    SampleProfile, SampledSpan, Search, Shares, Stack, Tally, TimeSteps, Traffic,
};
pub use rankline_trace_format::{self as format, Nanos, RankList, TimeRange, units};
pub use store::{BUILD_ID, cache_folder, drafts};
pub use trace::{IndexPlace, OpenOptions, Trace};
pub use workers::Exchange;
