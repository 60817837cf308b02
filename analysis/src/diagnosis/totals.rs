//! The sums over a run of processes. Each worker has those of its own, and the leader puts them together.

use rankline_trace_format::{Nanos, TimeRange};
use serde::{Deserialize, Serialize};

use super::blame::Blame;
use super::critical_path::CriticalPath;
use super::links::Linked;
use super::reader::Usage;
use super::run_sums::RunSums;
use super::tally::Tally;
use super::thread_times::{ProcessTime, Thread};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Totals {
    pub window: TimeRange,
    /// One for each row.
    pub threads: Vec<Thread>,
    /// These two have one for each process.
    pub processes: Vec<ProcessTime>,
    pub usage: Vec<Usage>,
    pub sums: RunSums,
    pub tally: Tally,
    pub blame: Blame,
    pub path: CriticalPath,
    pub linked: Linked,
    pub disputed_collectives: u64,
    /// Some sends, receives or collectives are known to be left out of the trace.
    pub has_skips: bool,
    /// The processes that may have taken messages whose arrival is not in the trace. Sorted.
    pub unseen_receivers: Vec<u32>,
}

impl Totals {
    /// The longest that any rank was recorded for.
    pub fn recorded(&self) -> Nanos {
        self.processes.iter().map(|process| process.known).max().unwrap_or_default()
    }

    /// How many are judged.
    pub fn ranks(&self) -> u32 {
        self.processes.iter().filter(|process| process.is_selected).count() as u32
    }

    /// A rank that is longer in a phase than others has not been recorded for longer, so its work is not scaled down.
    pub fn keep_to_phase(&mut self) {
        let longest = self.recorded();
        self.processes.iter_mut().filter(|process| process.is_selected).for_each(|process| process.known = longest);
        // It runs through all other phases too.
        (self.path.regions, self.tally.samples_on_path) = Default::default();
    }

    pub fn append(mut self, later: Self) -> Self {
        self.sums.add(later.sums);
        self.threads.extend(later.threads);
        self.processes.extend(later.processes);
        self.usage.extend(later.usage);
        self.path.stretches.extend(later.path.stretches);
        self.path.regions.extend(later.path.regions);
        self.linked.append(later.linked);
        self.unseen_receivers.extend(later.unseen_receivers);
        Self {
            tally: self.tally.append(later.tally),
            blame: self.blame.add(later.blame),
            disputed_collectives: self.disputed_collectives + later.disputed_collectives,
            ..self
        }
    }
}
