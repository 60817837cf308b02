//! `rankline info --json`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

/// What a trace holds, and whether it is complete.
#[derive(Serialize, JsonSchema)]
pub struct Info {
    /// Those that are in the trace.
    pub ranks: u32,
    pub threads: u32,
    pub hosts: u32,
    pub events: u64,
    /// Null for a trace that has all its events.
    pub summary: Option<Summary>,
    pub duration_ns: u64,
    /// No rank is missing, cut short or damaged, and no event is lost.
    pub complete: bool,
    /// At least this many.
    pub lost_events: u64,
    pub damaged_chunks: u64,
    /// How far two hosts' times may be apart; null when the trace does not say.
    pub clock_error_ns: Option<u64>,
    pub messages: Messages,
    pub collectives: Collectives,
    /// A list such as `0-15,64`.
    pub missing_ranks: String,
    /// Each thread of the ranks that did not finish.
    pub stopped: Vec<Stop>,
    pub command: Option<Vec<String>>,
    /// In RFC 3339.
    pub started: Option<String>,
    pub properties: BTreeMap<String, String>,
    /// The different sets of cores that ranks were bound to.
    pub cores: Vec<String>,
    pub placement: Vec<Placement>,
    pub warnings: Vec<String>,
}

/// The counts of events, messages and collectives leave out those that are only in the totals.
#[derive(Serialize, JsonSchema)]
pub struct Summary {
    /// From here on all ranks have their events.
    pub events_from_ns: u64,
    pub summarised_events: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Messages {
    pub matched: u64,
    pub unmatched_sends: u64,
    pub unmatched_receives: u64,
    /// Received before they were sent.
    pub backward: u64,
    /// Matched, though a gap leaves their order open.
    pub doubtful: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Collectives {
    pub matched: u64,
    pub incomplete: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct Stop {
    pub rank: u32,
    pub thread: u32,
    /// Null outside every recorded call.
    pub call: Option<String>,
    pub entered_ns: Option<u64>,
    pub pending: Vec<Pending>,
}

/// An operation that was begun and not completed.
#[derive(Serialize, JsonSchema)]
pub struct Pending {
    /// `send`, `receive`, `probe` or `collective`.
    pub kind: &'static str,
    /// Null for a wildcard and for a collective.
    pub peer: Option<u32>,
    pub tag: Option<u32>,
    pub comm: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Placement {
    pub host: String,
    pub cores: String,
    pub ranks: String,
}
