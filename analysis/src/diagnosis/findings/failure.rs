//! The rank that went first in a run that died.

use rankline_trace_format::{Event, Nanos, Paradigm, ThreadId, TimeRange};

use super::{Details, Evidence, Finding};
use crate::catalog::{Process, RowId};
use crate::diagnosis::tally::Place;
use crate::error::Result;
use crate::extent::{Failure, Manner};
use crate::trace::Trace;

/// The last call is looked for in no more than this many chunks, which is a minute of a thread that only computes.
const MOST_CHUNKS_BACK: usize = 64;

/// The innermost region that a thread was in at its end, and the last MPI call that it had left.
fn last_places(trace: &Trace, process: &Process, row: RowId) -> Result<(Option<Place>, Option<Place>)> {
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

/// Whoever ends a run that `is_deadlock` is not the news, unless another thread has crashed meanwhile.
pub(super) fn find(evidence: &Evidence, is_deadlock: bool) -> Result<Option<Finding>> {
    let trace = evidence.trace;
    let is_news = |failure: &Failure| match failure.manner {
        Manner::Exit(_) | Manner::MpiError(_) => true,
        Manner::Signal(_) if trace.processes()[failure.process as usize].ending_thread != Some(ThreadId::MAIN) => true,
        _ => !is_deadlock,
    };
    let Some(Failure { process, time, manner }) = trace.failure().filter(is_news) else { return Ok(None) };
    let process = &trace.processes()[process as usize];
    let row = match manner.is_own_doing() {
        true => process.row_ids().find(|&row| Some(trace.row(row).thread) == process.ending_thread),
        false => Some(RowId(process.rows.start)),
    };
    let (inside, after) = row.map(|row| last_places(trace, process, row)).transpose()?.unwrap_or_default();
    let others = trace.processes().iter().filter(|other| other.rank != process.rank && !other.finished());
    let details =
        Details::RankFailed { manner, time, row, inside, after, taken_down: others.map(|other| other.rank).collect() };
    let range = TimeRange::new(time - Nanos(evidence.diagnosis.window.duration().0 / 10), time + Nanos(1));
    Ok(Some(evidence.finding(details, [process.rank].into_iter().collect(), range)))
}
