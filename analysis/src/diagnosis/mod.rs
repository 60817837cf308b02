//! Why a run was slow: efficiency, waits, the critical path, blame, and the findings that follow from them.
//!
//! One pass reads each row into a [`timeline::Timeline`] of the calls that can wait. Pairing then links those calls
//! across rows, and the replay, the path and the blame work on the links alone.

mod blame;
mod code;
mod critical_path;
mod efficiency;
mod examination;
mod findings;
mod flaws;
mod gatherings;
mod graph;
pub(crate) mod kept;
mod links;
mod needs;
mod reader;
mod replay;
mod shares;
mod tally;
mod teams;
mod timeline;
mod values;
mod window;

pub use efficiency::{Efficiency, Factors};
pub(crate) use examination::examine;
pub use findings::{Finding, FindingKind};
pub(crate) use reader::classify;
pub use values::*;
pub(crate) use window::MpiSpan;

use crate::crew::{Crew, Division};
use crate::error::{Error, Result};
use crate::index::Places;
use crate::matching::Scratch;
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
        // Failing to keep it costs only time.
        let _ = kept::store(self, &diagnosis);
        Ok(diagnosis)
    }

    fn diagnose_anew(&self, window: TimeRange, progress: &Progress) -> Result<Diagnosis> {
        let division = Division::new(self.catalog(), Crew::ALONE);
        let examine = |scratch| {
            examine(self.source(), Crew::ALONE, &division, |row| self.chunks_of(row), window, scratch, progress)
        };
        let file = Places::of(self.path(), self.options.raw_times).workspaces().find_map(Result::ok);
        let examination = match examine(file.map(|file| Scratch::new(file, self.path()))) {
            // A full disk costs only memory.
            Err(Error::IndexUnwritable { .. }) => examine(None),
            outcome => outcome,
        }?;
        conclude(self, examination.expect("one that works alone leads"))
    }
}

pub(crate) fn conclude(trace: &Trace, mut examination: examination::Examination) -> Result<Diagnosis> {
    let mut diagnosis = Diagnosis::gather(trace, &mut examination);
    let examination::Examination { usage, tally, blame, flawed_parts, disputed_collectives, has_skips, .. } =
        examination;
    let evidence = findings::Evidence {
        trace,
        diagnosis: &diagnosis,
        tally: &tally,
        usage: &usage,
        blame: &blame,
        collectives: &flaws::CollectiveFlaws::new(trace.catalog(), flawed_parts, disputed_collectives),
        has_skips,
    };
    (diagnosis.findings, diagnosis.slow_hosts) = findings::find(&evidence)?;
    Ok(diagnosis)
}
