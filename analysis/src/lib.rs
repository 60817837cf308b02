//! The index, clocks, message matching and queries. It returns values and prints nothing.
//!
//! This crate is internal to Rankline: its Rust interface may change in any release.

mod cache;
mod catalog;
mod clock;
mod comparison;
mod counters;
mod crew;
mod cursor;
mod diagnosis;
mod error;
mod files;
mod index;
mod info;
mod matching;
mod progress;
mod query;
mod rank_list;
mod row_set;
mod samples;
mod shards;
mod summary;
mod time;
mod together;
mod trace;
pub mod units;

pub use cache::cache_folder;
pub use catalog::{Communicator, Counter, Losses, Process, Region, Row, RowId, Site, Tables, states};
pub use catalog::{Frame, Function, FunctionId, base_name};
pub use comparison::{
    ComparedRun, Comparison, ComputationFactors, Overhead, RegionChange, RunProfile, Scaling, Spread,
};
pub use counters::{CoreWork, CounterTotals, Gain, Peak};
pub use crew::Exchange;
pub use cursor::{OpenCall, RowCursor, Step};
pub use diagnosis::*;
pub use error::{Error, Result};
pub use files::write_whole;
pub use info::Info;
pub use matching::{CollectiveCounts, Message, MessageCounts, Operation, Pending, Stop, UnmatchedEnd};
pub use progress::{Cancelled, Progress};
pub use query::*;
pub use rank_list::{BadRankList, RankList};
pub use rankline_trace_format as format;
pub use row_set::{RegionSet, RowSet};
pub use samples::*;
pub use time::{BadTime, Nanos, TimeRange};
pub use trace::{IndexPlace, OpenOptions, Trace};
