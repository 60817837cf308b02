//! The functions and lines that samples were taken in.

use rankline_analysis::units::{Count, TotalTime, counted};
use rankline_analysis::{FunctionTally, LineTally, Tally, base_name};
use rankline_picture::words::frame_place;

use super::Report;
use super::sections::Lengths;
use crate::layout::percent;
use crate::layout::section::Section;

impl Report<'_> {
    pub(super) fn hot_functions(&self) -> impl Iterator<Item = FunctionTally> {
        self.diagnosis.samples.functions(self.trace.tables()).into_iter()
    }

    pub(super) fn hot_lines(&self) -> impl Iterator<Item = LineTally> {
        self.diagnosis.samples.lines(self.trace.tables()).into_iter().filter(|line| line.own.samples > 0)
    }

    pub(super) fn hot_spots(&self, lengths: Lengths) -> Section {
        let (tables, samples) = (self.trace.tables(), &self.diagnosis.samples);
        let Some(period) = tables.sampling_period else { return Section::new("") };
        let share = |tally: Tally| percent(tally.time_ns as f64 / samples.total.time_ns.max(1) as f64);
        let function = |FunctionTally { function, own, total }| {
            let (function, time) = (tables.function(function), TotalTime(own.time_ns).to_string());
            vec![function.name.clone(), share(own), time, share(total), base_name(&function.module).into()]
        };
        let line = |LineTally { frame, own, .. }| {
            let (name, time) = (tables.function(frame.function).name.clone(), TotalTime(own.time_ns).to_string());
            vec![frame_place(tables, &frame), share(own), time, name]
        };
        let functions = self.hot_functions().filter(|function| function.own.samples > 0).take(lengths.others + 1);
        let lines = self.hot_lines().filter(|line| tables.line_of(&line.frame).is_some()).take(lengths.others);
        let lines: Vec<_> = lines.map(line).collect();
        let lacks_lines = self.hot_lines().next().is_some_and(|line| tables.line_of(&line.frame).is_none());
        Section::new("Hot spots (estimates; shares of the CPU time spent computing)")
            .table(["<Function", "Itself", "Time", "With callees", "<In"], functions.map(function))
            .table(["<Line", "Itself", "Time", "<In"], lines.into_iter())
            .text([format!(
                "From {}, one each {period}; {} more fell in MPI or in waiting.{}",
                counted(samples.total.samples, "sample"),
                Count(samples.left_out.samples),
                if lacks_lines { " The hottest code has no lines: build it with -g." } else { "" }
            )])
    }
}
