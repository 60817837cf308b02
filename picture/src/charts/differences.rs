//! Where stacked traces differ, function by function.

use std::collections::BTreeMap;

use rankline_analysis::format::RegionId;
use rankline_analysis::{Progress, Result, query};

use super::focus::Focus;
use super::profile;
use super::table::{Cell, Table};
use crate::words;

/// What a stacked trace is called in tables.
pub fn letter(position: usize) -> char {
    (b'A' + (position % 26) as u8).into()
}

pub struct Differences {
    traces: usize,
    /// For each function's name and each trace: its id there, its calls, and its exclusive time.
    functions: BTreeMap<String, Vec<Option<Figures>>>,
}

type Figures = (RegionId, u64, u128);

impl Differences {
    /// Runs that were all sampled have their sampled functions too. The times are the means of the ranks, unless it `sums_ranks`.
    pub fn new(focuses: &[Focus], sums_ranks: bool, progress: &Progress) -> Result<Self> {
        let mut functions = BTreeMap::new();
        let are_sampled = focuses.iter().all(|focus| !focus.trace.tables().frames.is_empty());
        for (position, focus) in focuses.iter().enumerate() {
            let divisor = if sums_ranks { 1 } else { focus.rows_by_rank().len().max(1) as u128 };
            for totals in profile::totals(focus, progress)? {
                let name = focus.trace.tables().region(totals.region).name.clone();
                functions.entry(name).or_insert(vec![None; focuses.len()])[position] =
                    Some((totals.region, totals.calls, totals.exclusive_ns / divisor));
            }
            if are_sampled {
                let (Focus { trace, rows, range, .. }, computing) = (focus, focus.trace.tables().computing_regions());
                let counts = |state: Option<RegionId>| state.is_some_and(|state| computing.contains(state));
                let sampled = query::sample_profile(trace, rows, *range, counts, progress)?.functions(trace.tables());
                for tally in sampled.into_iter().filter(|tally| tally.own.samples > 0) {
                    let state = RegionId(trace.tables().regions.len() as u32 + tally.function.0);
                    let found =
                        functions.entry(words::state_name(trace.tables(), state)).or_insert(vec![None; focuses.len()]);
                    found[position].get_or_insert((state, 0, 0)).2 += tally.own.time_ns / divisor;
                }
            }
        }
        Ok(Self { traces: focuses.len(), functions })
    }

    /// The change from the first trace to the `other`, the largest first. Each row is about the function in the trace
    /// where it takes longest, and is left out if that `is_hidden`.
    pub fn table(&self, other: usize, is_hidden: impl Fn(usize, RegionId) -> bool) -> Table<(usize, RegionId)> {
        let count = self.traces;
        let (a, b) = (letter(0), letter(other));
        let mut titles = vec!["Function".into(), format!("{b} − {a}")];
        titles.extend((0..count).map(|position| format!("Time {}", letter(position))));
        titles.push(format!("{b} / {a}"));
        titles.extend((0..count).map(|position| format!("Calls {}", letter(position))));
        let mut rows = Vec::new();
        for (name, found) in &self.functions {
            let time = |position: usize| found[position].map_or(0, |(.., time)| time);
            let change = time(other) as i128 - time(0) as i128;
            let mut cells = vec![Cell::Text(name.clone()), Cell::Change(change)];
            cells.extend((0..count).map(|position| Cell::Nanos(time(position))));
            cells.push(if time(0) > 0 { Cell::Ratio(time(other) as f64 / time(0) as f64) } else { Cell::Blank });
            cells.extend(found.iter().map(|found| {
                match name.starts_with('~') && found.is_none_or(|(_, calls, _)| calls == 0) {
                    true => Cell::Blank,
                    false => Cell::Count(found.map_or(0, |(_, calls, _)| calls.into())),
                }
            }));
            let slowest = (0..count)
                .filter_map(|position| Some((position, found[position]?.0)))
                .max_by_key(|&(position, _)| time(position));
            rows.extend(
                slowest.filter(|&(position, region)| !is_hidden(position, region)).map(|key| (change, key, cells)),
            );
        }
        rows.sort_by_key(|(change, ..)| std::cmp::Reverse(change.unsigned_abs()));
        Table::new(titles, rows.into_iter().map(|(_, key, cells)| (key, cells)))
    }
}
