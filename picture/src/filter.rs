//! Which calls and messages count.

use std::ops::RangeInclusive;

use rankline_analysis::format::CommId;
use rankline_analysis::{Call, MessageFilter, Nanos, Progress, Result, RowId, TimeRange, Trace, query};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    /// `None` passes every call, and lets the index answer.
    pub durations: Option<RangeInclusive<Nanos>>,
    pub comm: Option<CommId>,
    pub tag: Option<u32>,
    pub bytes: RangeInclusive<u64>,
}

impl Default for Filter {
    fn default() -> Self {
        Self { durations: None, comm: None, tag: None, bytes: 0..=u64::MAX }
    }
}

impl Filter {
    pub fn messages(&self) -> MessageFilter {
        MessageFilter { comm: self.comm, tag: self.tag, bytes: self.bytes.clone() }
    }
}

/// Gives each call of `row` in `range`, inner calls before their callers, with whether its whole duration is among
/// `durations`. The call itself is cut at the range's end.
pub fn judge_calls(
    trace: &Trace,
    row: RowId,
    range: TimeRange,
    durations: &RangeInclusive<Nanos>,
    progress: &Progress,
    mut each: impl FnMut(Call, bool),
) -> Result<()> {
    progress.check()?;
    let open_at_end = query::stack_at(trace, row, range.end)?.calls;
    query::calls(trace, row, range, |call| {
        let whole = open_at_end.get(call.depth as usize).filter(|open| open.entered == call.entered);
        let passes = durations.contains(&(whole.map_or(call.left, |whole| whole.left) - call.entered));
        each(call, passes);
    })
}
