//! Names the functions and lines behind an answer, from each rank's samples and the calls in which it slept.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_trace_format::{Nanos, Rank, RankList, RegionId, SiteId, StackId};
use serde::{Deserialize, Serialize};

use super::code_usage::CodeUsage;
use super::totals::Totals;
use crate::catalog::{FunctionId, Spot, Tables};
use crate::query::Tally;
use crate::trace::Trace;

/// A function with less of a cause than this is lost in the noise of sampling.
const LEAST_SHARE: f64 = 0.05;

/// The least and the most that one rank spent on something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OverRanks {
    pub least: (Nanos, Rank),
    pub most: (Nanos, Rank),
}

/// A function in which some ranks spend more than the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnevenFunction {
    /// Its line with the most time.
    pub spot: Spot,
    pub times: OverRanks,
}

/// For each function, its time and its line with the most.
pub(super) type ByFunction = BTreeMap<String, (u128, Spot)>;

pub(super) fn by_function(tables: &Tables, times: impl Iterator<Item = (Spot, u128)>) -> ByFunction {
    let mut lines = BTreeMap::<_, (u128, Spot)>::new();
    for (spot, time) in times {
        let line = lines.entry((tables.function_at(spot), tables.line_at(spot))).or_insert((0, spot));
        *line = (line.0 + time, line.1.min(spot));
    }
    let mut lines = Vec::from_iter(lines);
    lines.sort_by_key(|&(_, (time, _))| Reverse(time));
    let mut functions = ByFunction::new();
    lines.into_iter().for_each(|((name, _), (time, spot))| functions.entry(name).or_insert((0, spot)).0 += time);
    functions
}

/// The most time first.
pub(super) fn ranked(tables: &Tables, stacks: impl Iterator<Item = (StackId, u128)>) -> Vec<(Spot, u128)> {
    let spots = stacks.filter_map(|(stack, time)| Some((tables.sampled_spot(stack)?, time)));
    let mut functions: Vec<_> = by_function(tables, spots).into_values().map(|(time, spot)| (spot, time)).collect();
    functions.sort_by_key(|&(_, time)| Reverse(time));
    functions
}

fn functions_of(tables: &Tables, code: &CodeUsage, counts: impl Fn(RegionId) -> bool) -> ByFunction {
    let sampled = code.samples.iter().filter_map(|(key, tally)| {
        let (_, stack) = key.filter(|&(region, _)| counts(region))?;
        Some((tables.sampled_spot(stack)?, tally.time_ns))
    });
    let blocked = code.blocked.iter().filter(|((region, _), _)| counts(*region));
    by_function(tables, sampled.chain(blocked.map(|(&(_, site), tally)| (tables.own_spot(site), tally.time_ns))))
}

fn nanos(time: u128) -> Nanos {
    Nanos(time.try_into().unwrap_or(u64::MAX))
}

fn over_ranks(times: impl Iterator<Item = (u128, Rank)> + Clone) -> Option<OverRanks> {
    let (least, most) = (times.clone().min()?, times.max_by_key(|&(time, rank)| (time, Reverse(rank)))?);
    Some(OverRanks { least: (nanos(least.0), least.1), most: (nanos(most.0), most.1) })
}

/// The ranks that are judged, if the run was sampled.
pub(super) struct SampledRanks<'a> {
    tables: &'a Tables,
    ranks: Vec<(Rank, Option<&'a CodeUsage>)>,
}

impl<'a> SampledRanks<'a> {
    pub fn new(trace: &'a Trace, totals: &'a Totals) -> Self {
        let all = trace.processes().iter().zip(&totals.processes).zip(&totals.usage);
        let sampled = all.filter(|((_, time), _)| time.is_selected && trace.tables().sampling_period.is_some());
        let ranks = sampled.map(|((process, _), usage)| (process.rank, usage.code.as_deref())).collect();
        Self { tables: trace.tables(), ranks }
    }

    fn functions(&self, counts: impl Fn(RegionId) -> bool) -> Vec<(Rank, ByFunction)> {
        let of = |code: Option<_>| code.map(|code| functions_of(self.tables, code, &counts)).unwrap_or_default();
        self.ranks.iter().map(|&(rank, code)| (rank, of(code))).collect()
    }

    /// The function in which `heavy` spend most above the others, if that is a good part of their `excess_ns`.
    pub fn most_uneven(&self, heavy: &RankList, excess_ns: f64) -> Option<UnevenFunction> {
        let (ranks, mut above) = (self.functions(|_| true), BTreeMap::<&str, f64>::new());
        let others = (ranks.len() as u64).saturating_sub(heavy.len()).max(1);
        for (rank, functions) in &ranks {
            let weight = if heavy.contains(*rank) { 1.0 / heavy.len() as f64 } else { -1.0 / others as f64 };
            functions.iter().for_each(|(name, (time, _))| *above.entry(name).or_default() += weight * *time as f64);
        }
        let (name, _) =
            above.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).filter(|&(_, time)| time >= excess_ns / 4.0)?;
        let &(_, spot) = ranks.iter().filter_map(|(_, functions)| functions.get(name)).max()?;
        let times = ranks.iter().map(|(rank, functions)| (functions.get(name).map_or(0, |found| found.0), *rank));
        Some(UnevenFunction { spot, times: over_ranks(times)? })
    }

    /// For each of `causes` in `region`, a rank and the waiting that it caused: the parts of that which are due to
    /// functions, by how much longer they run there than on the other ranks.
    pub fn explain(&self, region: RegionId, causes: &[(Rank, u128)]) -> Vec<Vec<(Spot, u128)>> {
        let (ranks, mut sums) = (self.functions(|other| other == region), BTreeMap::<&str, u128>::new());
        for (name, (time, _)) in ranks.iter().flat_map(|(_, functions)| functions) {
            *sums.entry(name).or_default() += time;
        }
        let others = ranks.len().saturating_sub(1).max(1) as f64;
        let explain = |&(rank, waiting): &(Rank, u128)| {
            let Ok(position) = ranks.binary_search_by_key(&rank, |(rank, _)| *rank) else { return Vec::new() };
            let above = |(name, &(time, spot)): (&String, &(u128, Spot))| {
                (spot, (time as f64 - (sums[name.as_str()] - time) as f64 / others).max(0.0))
            };
            let excess: Vec<_> = ranks[position].1.iter().map(above).collect();
            // Where the samples show less than the delay, the rest stays unnamed.
            let whole = excess.iter().map(|(_, time)| time).sum::<f64>().max(waiting as f64 / others);
            let named = excess.into_iter().filter(|&(_, time)| time > LEAST_SHARE * whole);
            named.map(|(spot, time)| (spot, (waiting as f64 * time / whole) as u128)).collect()
        };
        causes.iter().map(explain).collect()
    }

    /// Of the time in each function itself. Sorted.
    pub fn spreads(&self) -> Vec<(FunctionId, OverRanks)> {
        let own_times = |code: Option<&CodeUsage>| {
            let mut own = BTreeMap::<FunctionId, u128>::new();
            for (stack, tally) in code.iter().flat_map(|code| code.hot_stacks(self.tables)) {
                if let Some(frame) = stack.and_then(|stack| self.tables.frames_of(stack).next()) {
                    *own.entry(frame.function).or_default() += tally.time_ns;
                }
            }
            own
        };
        let mut times = BTreeMap::<FunctionId, Vec<(u128, Rank)>>::new();
        for &(rank, code) in &self.ranks {
            own_times(code)
                .into_iter()
                .for_each(|(function, time)| times.entry(function).or_default().push((time, rank)));
        }
        let spread = |(function, times): (FunctionId, Vec<(u128, Rank)>)| {
            let mut ranks = self.ranks.iter().enumerate();
            let absent = ranks.find(|&(position, (rank, _))| times.get(position).is_none_or(|found| found.1 != *rank));
            Some((function, over_ranks(times.iter().copied().chain(absent.map(|(_, &(rank, _))| (0, rank))))?))
        };
        times.into_iter().filter_map(spread).collect()
    }

    /// The calls that slept or waited, the most time first.
    pub fn blocked(&self) -> Vec<(SiteId, Tally)> {
        let mut sites = BTreeMap::<SiteId, Tally>::new();
        for (&(_, site), &tally) in self.ranks.iter().filter_map(|(_, code)| *code).flat_map(|code| &code.blocked) {
            *sites.entry(site).or_default() += tally;
        }
        let mut sites = Vec::from_iter(sites);
        sites.sort_by_key(|(_, tally)| Reverse(tally.time_ns));
        sites
    }
}
