//! Samples added up by stack, and from there by call path, function and line.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::AddAssign;

use rankline_trace_format::summary::Subject;
use rankline_trace_format::{Event, RegionId, SiteId, StackId, TimeRange};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::scan_rows;
use crate::catalog::{Frame, FunctionId, RowSet, Tables};
use crate::error::Result;
use crate::progress::Progress;
use crate::query::each_step;
use crate::trace::Trace;

/// Some samples, and the CPU time that they stand for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub samples: u64,
    pub time_ns: u128,
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.samples = self.samples.saturating_add(other.samples);
        self.time_ns = self.time_ns.saturating_add(other.time_ns);
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SampleProfile {
    /// In order of their ids.
    pub stacks: Vec<(StackId, Tally)>,
    /// The sum over the stacks.
    pub total: Tally,
    /// The samples in states that were not asked for.
    pub left_out: Tally,
}

/// In these three, `own` counts the samples taken in it, and `total` those in its callees too, each sample once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FunctionTally {
    pub function: FunctionId,
    pub own: Tally,
    pub total: Tally,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PathTally {
    /// A position in the same list, before this one.
    pub parent: Option<u32>,
    /// The path's last function, where it was found most.
    pub frame: Frame,
    pub own: Tally,
    pub total: Tally,
}

/// A line of a function. Without debug information it is the whole function, and without a name one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineTally {
    /// One of the frames at that line.
    pub frame: Frame,
    pub own: Tally,
    pub total: Tally,
}

/// The samples taken in `range` while a row's state was one that `counts`. An idle worker has no state.
pub fn sample_profile(
    trace: &Trace,
    rows: &RowSet,
    range: TimeRange,
    counts: impl Fn(Option<RegionId>) -> bool + Sync,
    progress: &Progress,
) -> Result<SampleProfile> {
    if trace.tables().frames.is_empty() {
        return Ok(SampleProfile::default());
    }
    type Part = FxHashMap<Option<StackId>, Tally>;
    let parts = scan_rows(trace, "Reading samples", (rows, range), progress, |part: &mut Part, row, cursor| {
        for (subject, sum) in trace.source().totals(row, range)?.sums(range) {
            if let Subject::Samples { stack, region } = subject {
                let counted = counts(region.or(trace.row(row).state_of(Subject::Outside {}))).then_some(stack);
                *part.entry(counted).or_default() += Tally { samples: sum.count, time_ns: sum.amount.into() };
            }
        }
        each_step(cursor, progress, |step, cursor| {
            if let Event::Sample { stack, nanos } = step.event {
                let counted = counts(cursor.state()).then_some(stack);
                *part.entry(counted).or_default() += Tally { samples: 1, time_ns: nanos.into() };
            }
        })
    })?;
    let mut stacks = BTreeMap::<_, Tally>::new();
    parts.into_iter().flatten().for_each(|(stack, tally)| *stacks.entry(stack).or_default() += tally);
    Ok(SampleProfile::new(stacks))
}

impl SampleProfile {
    /// The samples that are left out have no stack.
    pub(crate) fn new(mut stacks: BTreeMap<Option<StackId>, Tally>) -> Self {
        let (left_out, mut total) = (stacks.remove(&None).unwrap_or_default(), Tally::default());
        stacks.values().for_each(|&tally| total += tally);
        Self {
            stacks: stacks.into_iter().filter_map(|(stack, tally)| Some((stack?, tally))).collect(),
            total,
            left_out,
        }
    }

    /// For each key that a frame has, one such frame, and its own and total samples; the most own time first.
    fn by<K: Ord + std::hash::Hash + Copy>(&self, tables: &Tables, key: impl Fn(&Frame) -> K) -> Vec<LineTally> {
        let (mut tallies, mut seen) = (BTreeMap::new(), FxHashSet::default());
        for &(stack, tally) in &self.stacks {
            seen.clear();
            for (position, &frame) in tables.frames_of(stack).enumerate().filter(|(_, frame)| seen.insert(key(frame))) {
                let nothing = Tally::default();
                let sum = tallies.entry(key(&frame)).or_insert(LineTally { frame, own: nothing, total: nothing });
                sum.own += if position == 0 { tally } else { nothing };
                sum.total += tally;
            }
        }
        let mut tallies: Vec<LineTally> = tallies.into_values().collect();
        tallies.sort_by_key(|sum| Reverse((sum.own.time_ns, sum.total.time_ns)));
        tallies
    }

    /// The most own time first.
    pub fn functions(&self, tables: &Tables) -> Vec<FunctionTally> {
        let of = |LineTally { frame, own, total }| FunctionTally { function: frame.function, own, total };
        self.by(tables, |frame| frame.function).into_iter().map(of).collect()
    }

    /// The most own time first.
    pub fn lines(&self, tables: &Tables) -> Vec<LineTally> {
        let is_unnamed = |site: &SiteId| tables.sites[site.0 as usize].locations[0].function.is_empty();
        self.by(tables, |frame| {
            let line = tables.line_of(frame);
            (frame.function, line, frame.site.filter(|site| line.is_none() && is_unnamed(site)))
        })
    }

    /// The own and total samples of each line of `file`, whichever functions share the line.
    pub fn lines_in(&self, tables: &Tables, file: &str) -> BTreeMap<u32, [Tally; 2]> {
        let line = |frame: &Frame| tables.line_of(frame).filter(|found| found.0 == file).map(|found| found.1);
        self.by(tables, line).iter().filter_map(|sum| Some((line(&sum.frame)?, [sum.own, sum.total]))).collect()
    }

    /// Call paths from the outermost function down.
    pub fn top_down(&self, tables: &Tables) -> Vec<PathTally> {
        self.paths(tables, true)
    }

    /// Call paths from the sampled function up. A path's total is the part of its root's own time that came that way.
    pub fn bottom_up(&self, tables: &Tables) -> Vec<PathTally> {
        self.paths(tables, false)
    }

    fn paths(&self, tables: &Tables, from_outside: bool) -> Vec<PathTally> {
        let (mut paths, mut places) = (Vec::<PathTally>::new(), FxHashMap::default());
        let mut heaviest_first = self.stacks.clone();
        heaviest_first.sort_by_key(|(_, tally)| Reverse(tally.time_ns));
        for (stack, tally) in heaviest_first {
            let mut frames: Vec<_> = tables.frames_of(stack).enumerate().collect();
            if from_outside {
                frames.reverse();
            }
            let (mut parent, nothing) = (None, Tally::default());
            for (position, &frame) in frames {
                let place = *places.entry((parent, frame.function)).or_insert_with(|| {
                    paths.push(PathTally { parent, frame, own: nothing, total: nothing });
                    paths.len() as u32 - 1
                });
                paths[place as usize].own += if position == 0 { tally } else { nothing };
                paths[place as usize].total += tally;
                parent = Some(place);
            }
        }
        paths
    }
}
