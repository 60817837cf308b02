//! The index, clocks, message matching and queries. It returns values and prints nothing.
//!
//! This crate is internal to Rankline: its Rust interface may change in any release.

mod cache;
mod progress;
mod rank_list;
mod time;

pub use cache::cache_folder;
pub use progress::{Cancelled, Progress};
pub use rank_list::{BadRankList, RankList};
pub use time::{BadTime, Nanos, TimeRange};
