//! What the user has done to a trace, in the form that outlasts the window.

use std::path::PathBuf;

use rankline_analysis::{Nanos, TimeRange, Trace};
use rankline_picture::rows::{Arrangement, RowScroll};
use serde::{Deserialize, Serialize};

use super::filters::Filters;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bookmark {
    pub note: String,
    pub start_ns: u64,
    pub end_ns: u64,
    pub scroll: RowScroll,
}

impl Bookmark {
    pub fn range(&self) -> TimeRange {
        TimeRange::new(Nanos(self.start_ns), Nanos(self.end_ns))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    Mpi,
    Computation,
    /// By name.
    Region(String),
}

impl Measure {
    pub fn name(&self) -> String {
        match self {
            Self::Mpi => "MPI time".into(),
            Self::Computation => "computation time".into(),
            Self::Region(name) => format!("time in {}", rankline_picture::words::one_line(name)),
        }
    }
}

/// Ranks in falling order of a measure. Its range is fixed, or the rows would reshuffle at every zoom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sort {
    pub measure: Measure,
    pub start_ns: u64,
    pub end_ns: u64,
}

/// The part of a document that outlasts the window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    pub arrangement: Arrangement,
    pub scroll: RowScroll,
    pub sort: Option<Sort>,
    pub bookmarks: Vec<Bookmark>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SavedView {
    /// `None` is the first view, however long the trace has become.
    pub range_ns: Option<[u64; 2]>,
    pub filters: Filters,
    pub notes: Notes,
    /// Rows are saved by number, which means nothing once there are more of them.
    pub rows: usize,
}

/// Named after the run, so that bookmarks follow a trace that is moved or renamed.
pub fn view_file(trace: &Trace) -> PathBuf {
    format!("views/{:016x}-{}.json", trace.run().0, trace.world_size()).into()
}
