//! What one call did to a file.

use rankline_trace_format::{Event, FileId, Nanos, TimeRange};

use crate::error::Result;
use crate::query::Call;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileAccess {
    pub file: FileId,
    pub bytes: u64,
    pub offset: Option<u64>,
    /// More than one where brief calls were folded.
    pub calls: u64,
}

/// One that never returned has moved nothing, as far as the trace knows.
pub fn file_access(trace: &Trace, call: &Call) -> Result<Option<FileAccess>> {
    let (mut cursor, mut found) = (trace.events(call.row, TimeRange::new(call.entered, call.left + Nanos(1)))?, None);
    while let Some(step) = cursor.step() {
        let open = cursor.stack().last().filter(|_| cursor.stack().len() == call.depth as usize + 1);
        match step.event {
            _ if open.is_none_or(|open| (open.region, open.entered) != (call.region, call.entered)) => {}
            Event::IoBegin { file, .. } => found = Some(FileAccess { file, bytes: 0, offset: None, calls: 1 }),
            Event::IoEnd { file, bytes, offset, folded, .. } => {
                found = Some(FileAccess { file, bytes, offset, calls: folded.saturating_add(1) });
            }
            _ => {}
        }
    }
    cursor.finish().map(|()| found)
}
