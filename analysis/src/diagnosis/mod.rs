//! Why a run was slow: efficiency, waits, the critical path, blame, and the findings that follow from them.
//!
//! One pass reads each row into a [`timeline::Timeline`] of the calls that can wait. Pairing then links those calls
//! across rows, and the replay, the path and the blame work on the links alone.

mod blame;
mod code;
mod critical_path;
mod efficiency;
mod findings;
mod graph;
mod kept;
mod links;
mod reader;
mod replay;
mod teams;
mod timeline;
mod values;
mod window;

pub use efficiency::{Efficiency, Factors};
pub use findings::{Finding, FindingKind};
pub(crate) use reader::classify;
pub use values::*;
pub(crate) use window::MpiSpan;

use crate::error::Result;
use crate::matching::{Detail, extract};
use crate::progress::Progress;
use crate::time::{Nanos, TimeRange};
use crate::trace::Trace;

impl Trace {
    /// Diagnoses `window`, or else [`Self::default_window`]. It reads every event; the default window's answer is kept
    /// beside the index.
    pub fn diagnose(&self, window: Option<TimeRange>, progress: &Progress) -> Result<Diagnosis> {
        if let Some(window) = window {
            return self.diagnose_anew(window.intersection(TimeRange::new(Nanos(0), self.duration())), progress);
        }
        if let Some(kept) = kept::load(self) {
            return Ok(kept);
        }
        let diagnosis = self.diagnose_anew(self.default_window(), progress)?;
        kept::store(self, &diagnosis);
        Ok(diagnosis)
    }

    fn diagnose_anew(&self, window: TimeRange, progress: &Progress) -> Result<Diagnosis> {
        progress.begin("Reading events", self.catalog().events());
        let classes = reader::classify(self.tables());
        let new_reader = |process: &_| reader::ProcessReader::new(self.catalog(), process, &classes, window);
        let (ends, readers) = extract(self.source(), |row| self.chunks_of(row), Detail::Calls, new_reader, progress)?;
        let (mut timelines, mut usage) = (Vec::with_capacity(self.rows().len()), Vec::with_capacity(readers.len()));
        for process in readers {
            timelines.extend(process.timelines);
            usage.push(process.usage);
        }

        let (graph, collectives) = links::link(self.catalog(), timelines, &ends, window, progress)?;
        let has_skips = ends.has_skips();
        drop(ends);
        progress.begin("Following the waits", 1);
        let (ideal, (blame, path)) = rayon::join(
            || replay::ideal_duration(&graph, self.catalog()),
            || {
                (
                    blame::blame(&graph, self.tables().regions.len(), progress),
                    critical_path::walk(&graph, self.tables().regions.len()),
                )
            },
        );
        let blame = blame?;
        let mut diagnosis = Diagnosis::gather(self, &graph, &usage, ideal, &blame, path);
        let evidence = findings::Evidence {
            trace: self,
            diagnosis: &diagnosis,
            graph: &graph,
            usage: &usage,
            blame: &blame,
            collectives: &collectives,
            has_skips,
        };
        (diagnosis.findings, diagnosis.slow_hosts) = findings::find(&evidence)?;
        Ok(diagnosis)
    }
}
