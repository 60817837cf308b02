//! A flow from each launch to its kernel or copy.

use rankline_analysis::{Nanos, Process, RowId};
use rankline_trace_format::{Event, ThreadId};
use rustc_hash::FxHashMap;

use super::Ids;
use crate::error::Result;
use crate::excerpt::Excerpt;

/// The flows of one process, by the thread and the time at which they start or end.
#[derive(Default)]
pub(super) struct LaunchFlows(FxHashMap<(ThreadId, Nanos), Vec<u64>>);

impl LaunchFlows {
    pub fn of(excerpt: &Excerpt, process: &Process, ids: &mut Ids) -> Result<Self> {
        let (mut flows, is_stream) = (Self::default(), |row: &RowId| excerpt.trace.row(*row).stream.is_some());
        for row in process.row_ids().filter(is_stream) {
            let mut cursor = excerpt.trace.events(row, excerpt.range)?;
            for step in &mut cursor {
                if let Event::Launched { thread, ago } = step.event {
                    let (id, ends) =
                        (ids.next(), [(thread, step.time - Nanos(ago)), (excerpt.trace.row(row).thread, step.time)]);
                    ends.into_iter().for_each(|end| flows.0.entry(end).or_default().push(id));
                }
            }
            cursor.finish()?;
            excerpt.progress.check()?;
        }
        Ok(flows)
    }

    pub fn take(&mut self, thread: ThreadId, time: Nanos) -> Vec<u64> {
        self.0.remove(&(thread, time)).unwrap_or_default()
    }
}
