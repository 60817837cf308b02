//! Runs the stages in order, in one process or in many: catalog, matching, clocks, summaries, and then the diagnosis.

mod diagnose;
mod diagnosis_cache;
mod distributed;
mod index;
mod open;

pub use diagnose::{diagnose, diagnose_selection, each_wait};
pub use diagnosis_cache::kept_outline;
pub use distributed::open_distributed;
pub use open::open;
