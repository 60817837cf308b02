//! Which calls and messages count.

use std::ops::RangeInclusive;

use rankline_analysis::format::{CommId, RegionId};
use rankline_analysis::{Call, MessageFilter, Nanos, Progress, Result, RowId, Tables, TimeRange, Trace, query, states};

use crate::words;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    /// `None` passes every call, and lets the index answer.
    pub durations: Option<RangeInclusive<Nanos>>,
    pub comm: Option<CommId>,
    /// Empty for any tag.
    pub tags: Vec<RangeInclusive<u32>>,
    pub bytes: RangeInclusive<u64>,
}

impl Default for Filter {
    fn default() -> Self {
        Self { durations: None, comm: None, tags: Vec::new(), bytes: 0..=u64::MAX }
    }
}

impl Filter {
    pub fn messages(&self) -> MessageFilter {
        MessageFilter { comm: self.comm, tags: self.tags.clone(), bytes: self.bytes.clone() }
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

/// That of a region, or of a sampled function as [`crate::palette::Palette::state_of`] numbers it.
pub fn searchable_name(tables: &Tables, state: RegionId) -> String {
    match tables.regions.get(state.0 as usize) {
        Some(region) => region.name.clone(),
        None => words::state_name(tables, state),
    }
}

/// The regions and sampled functions of just that name, or else those whose names contain `text`, in any case of letters.
pub fn regions_matching(tables: &Tables, text: &str, is_hidden: impl Fn(RegionId) -> bool) -> Vec<RegionId> {
    let text = text.trim().to_lowercase();
    let containing = regions_containing(tables, &text, is_hidden);
    let is_exact = |&region: &RegionId| searchable_name(tables, region).trim().to_lowercase() == text;
    if containing.iter().any(is_exact) { containing.into_iter().filter(is_exact).collect() } else { containing }
}

pub fn regions_containing(tables: &Tables, text: &str, is_hidden: impl Fn(RegionId) -> bool) -> Vec<RegionId> {
    let text = text.trim().to_lowercase();
    let all = (0..(tables.regions.len() + tables.functions.len()) as u32).map(RegionId);
    let shown = all.filter(|&region| !states::is_implied(region) && !is_hidden(region));
    shown.filter(|&region| searchable_name(tables, region).to_lowercase().contains(&text)).collect()
}
