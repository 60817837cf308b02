//! The rank that went first in a run that died.

use rankline_trace_format::{Event, Nanos, Paradigm, TimeRange};

use super::{Details, Evidence, Finding};
use crate::catalog::{Process, RowId};
use crate::diagnosis::tally::Place;
use crate::error::Result;
use crate::extent::{Failure, Manner};
use crate::trace::Trace;

/// The last call is looked for in no more than this many chunks, which is a minute of a thread that only computes.
const MOST_CHUNKS_BACK: usize = 64;

/// The innermost region that a process's first thread was in at its end, and the last MPI call that it had left.
fn last_places(trace: &Trace, process: &Process) -> Result<(Option<Place>, Option<Place>)> {
    let row = RowId(process.rows.start);
    let chunks = trace.chunks_of(row)?;
    let start = chunks
        .get(chunks.len().saturating_sub(MOST_CHUNKS_BACK))
        .map(|chunk| trace.source().time_of(process, chunk.first_tick));
    let mut cursor = trace.events(row, TimeRange::new(start.unwrap_or_default(), TimeRange::ALL.end))?;
    let mut open: Vec<Place> = cursor.stack().iter().map(|call| Place { region: call.region, site: None }).collect();
    let mut after = None;
    for step in cursor.by_ref().filter(|step| !step.inferred) {
        match step.event {
            Event::Enter { region, site } => open.push(Place { region, site }),
            Event::Leave { .. } => {
                after =
                    open.pop().filter(|left| trace.tables().region(left.region).paradigm == Paradigm::Mpi).or(after);
            }
            _ => {}
        }
    }
    cursor.finish()?;
    Ok((open.pop(), after))
}

/// Whoever ends a run that `is_deadlock` is not the news.
pub(super) fn find(evidence: &Evidence, is_deadlock: bool) -> Result<Option<Finding>> {
    let trace = evidence.trace;
    let is_news = |failure: &Failure| !is_deadlock || matches!(failure.manner, Manner::Exit(_) | Manner::MpiError(_));
    let Some(Failure { process, time, manner }) = trace.failure().filter(is_news) else { return Ok(None) };
    let process = &trace.processes()[process as usize];
    let (inside, after) = last_places(trace, process)?;
    let others = trace.processes().iter().filter(|other| other.rank != process.rank && !other.finished());
    let details =
        Details::RankFailed { manner, time, inside, after, taken_down: others.map(|other| other.rank).collect() };
    let range = TimeRange::new(time - Nanos(evidence.diagnosis.window.duration().0 / 10), time + Nanos(1));
    Ok(Some(evidence.finding(details, [process.rank].into_iter().collect(), range)))
}
