//! The functions and lines that samples were taken in, and the calls in which a sampled run slept.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rankline_analysis::units::{Count, TotalTime, counted};
use rankline_analysis::{FunctionId, FunctionTally, LineTally, OverRanks, Spot, Tally, base_name};
use rankline_picture::words::{frame_place, short_function};

use super::Report;
use super::sections::Lengths;
use crate::contract::{report as contract, sum};
use crate::layout::percent;
use crate::layout::section::Section;
use crate::wording::code;

impl Report<'_> {
    pub(super) fn hot_functions(&self) -> impl Iterator<Item = FunctionTally> {
        self.diagnosis.samples.functions(self.trace.tables()).into_iter()
    }

    pub(super) fn hot_lines(&self) -> impl Iterator<Item = LineTally> {
        self.diagnosis.samples.lines(self.trace.tables()).into_iter().filter(|line| line.own.samples > 0)
    }

    pub(super) fn spread_of(&self, function: FunctionId) -> Option<OverRanks> {
        let spreads = &self.diagnosis.function_spreads;
        spreads.binary_search_by_key(&function, |&(function, _)| function).ok().map(|found| spreads[found].1)
    }

    /// Each with the place in the program's own code, and the whole path.
    fn blocked_calls(&self) -> Vec<(Spot, Vec<String>, Tally)> {
        let (tables, mut calls) = (self.trace.tables(), BTreeMap::new());
        for &(site, tally) in &self.diagnosis.blocked {
            let spot = tables.own_spot(site);
            calls.entry((code::path(tables, site), tables.line_at(spot))).or_insert((spot, Tally::default())).1 +=
                tally;
        }
        let mut calls: Vec<_> = calls.into_iter().map(|((path, _), (spot, tally))| (spot, path, tally)).collect();
        calls.sort_by_key(|(.., tally)| Reverse(tally.time_ns));
        calls
    }

    pub(super) fn blocked_json(&self) -> Vec<contract::Blocked> {
        let entry = |(spot, path, Tally { samples: calls, time_ns })| contract::Blocked {
            code: code::json(self.trace.tables(), spot),
            path,
            calls,
            time_ns: sum(time_ns),
        };
        self.blocked_calls().into_iter().map(entry).collect()
    }

    pub(super) fn blocked(&self, lengths: Lengths) -> Section {
        const LEAST_PARTS: u128 = 200;
        let row = |(spot, path, tally): (Spot, Vec<String>, Tally)| {
            let names: Vec<_> = path.iter().rev().take(3).map(|name| short_function(name)).collect();
            let figures = [Count(tally.samples).to_string(), TotalTime(tally.time_ns).to_string()];
            [&[code::function_and_line(self.trace.tables(), spot)], &figures[..], &[names.join(" < ")]].concat()
        };
        let calls =
            self.blocked_calls().into_iter().filter(|(.., tally)| tally.time_ns > self.account.total() / LEAST_PARTS);
        Section::new("Asleep or blocked, outside MPI and files")
            .table(["<In", "Calls", "Time", "<Stack"], calls.take(lengths.others).map(row))
    }

    pub(super) fn hot_spots(&self, lengths: Lengths) -> Section {
        let (tables, samples) = (self.trace.tables(), &self.diagnosis.samples);
        let Some(period) = tables.sampling_period else { return Section::new("") };
        let share = |tally: Tally| percent(tally.time_ns as f64 / samples.total.time_ns.max(1) as f64);
        let has_ranks = self.diagnosis.ranks > 1;
        let function = |FunctionTally { function: id, own, total }| {
            let (function, time) = (tables.function(id), TotalTime(own.time_ns).to_string());
            let mut cells = vec![function.name.clone(), share(own), time, share(total)];
            if let Some(OverRanks { least, most }) = self.spread_of(id).filter(|_| has_ranks) {
                let mean = TotalTime(self.mean_over_ranks(own.time_ns));
                cells.extend([least.0.to_string(), mean.to_string(), most.0.to_string()]);
            }
            cells.push(base_name(&function.module).into());
            cells
        };
        let over_ranks = ["Least", "Mean", "Most"].into_iter().filter(|_| has_ranks);
        let line = |LineTally { frame, own, .. }| {
            let (name, time) = (tables.function(frame.function).name.clone(), TotalTime(own.time_ns).to_string());
            vec![frame_place(tables, &frame), share(own), time, name]
        };
        let functions = self.hot_functions().filter(|function| function.own.samples > 0).take(lengths.others + 1);
        let lines = self.hot_lines().filter(|line| tables.line_of(&line.frame).is_some()).take(lengths.others);
        let lines: Vec<_> = lines.map(line).collect();
        let lacks_lines = self.hot_lines().next().is_some_and(|line| tables.line_of(&line.frame).is_none());
        Section::new("Hot spots (estimates; shares of the CPU time spent computing)")
            .table(
                ["<Function", "Itself", "Time", "With callees"].into_iter().chain(over_ranks).chain(["<In"]),
                functions.map(function),
            )
            .table(["<Line", "Itself", "Time", "<In"], lines.into_iter())
            .text([format!(
                "From {}, one each {period}; {} more fell in MPI, file calls or waiting.{}",
                counted(samples.total.samples, "sample"),
                Count(samples.left_out.samples),
                if lacks_lines { " The hottest code has no lines: build it with -g." } else { "" }
            )])
    }
}
