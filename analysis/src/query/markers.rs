//! Markers. The summaries count them, so only the leaves that have some are read.

use rankline_trace_format::{Event, Nanos, TextId, TimeRange};

use crate::catalog::{RowId, RowSet};
use crate::error::Result;
use crate::progress::Progress;
use crate::summary::Unit;
use crate::trace::Trace;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marker {
    pub time: Nanos,
    pub row: RowId,
    pub text: TextId,
}

/// The markers on `rows` in `range`, in order of time. If there are more than `limit`, those of the first rows.
pub fn markers(
    trace: &Trace,
    rows: &RowSet,
    range: TimeRange,
    limit: usize,
    progress: &Progress,
) -> Result<Vec<Marker>> {
    let summaries = &trace.manifest.summaries;
    let mut markers = Vec::new();
    let mut units: Vec<Unit> = summaries.cover(rows).into_iter().rev().collect();
    while let Some(unit) = units.pop().filter(|_| markers.len() < limit) {
        progress.check()?;
        let mut leaves = Vec::new();
        trace.root(unit)?.walk(range, &mut |node| {
            leaves.extend((node.markers > 0 && node.is_leaf()).then(|| node.tile.range().intersection(range)));
            Ok(node.markers > 0 && leaves.len() <= limit.saturating_add(2))
        })?;
        let Some(&first) = leaves.first() else { continue };
        if unit.level > 0 {
            units.extend(summaries.parts(unit).collect::<Vec<_>>().into_iter().rev());
            continue;
        }
        let row = RowId(unit.number);
        let mut cursor = trace.events(row, first)?;
        for leaf in leaves {
            if markers.len() < limit {
                cursor.seek(leaf);
                let marker = |step: crate::Step| {
                    if let Event::Marker { text } = step.event {
                        Some(Marker { time: step.time, row, text })
                    } else {
                        None
                    }
                };
                markers.extend(cursor.by_ref().filter_map(marker));
            }
        }
        cursor.finish()?;
    }
    markers.truncate(limit);
    markers.sort_unstable();
    Ok(markers)
}
