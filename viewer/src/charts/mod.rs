//! The charts. Each follows the view, or the marked range, and the filters; a click in one leads to the timeline.

mod call_tree;
mod computation;
mod counters;
mod differences;
mod findings;
mod flame;
mod functions;
mod histogram;
mod legend;
mod matrix;
mod parts;
mod ranks;
mod sample_tree;
mod samples;
mod source;
mod summary;

pub use parts::{header, note_on_summary};

#[derive(Default)]
pub struct Charts {
    pub summary: summary::Summary,
    pub counters: counters::Counters,
    pub differences: differences::DifferenceTable,
    pub findings: findings::Findings,
    pub functions: functions::FunctionChart,
    pub legend: legend::Legend,
    pub call_tree: call_tree::CallTree,
    pub samples: samples::Samples,
    pub flame: flame::Flame,
    pub source: source::SourcePanel,
    pub ranks: ranks::Ranks,
    pub matrix: matrix::MatrixChart,
    pub sizes: histogram::HistogramChart,
    pub computation: computation::Lengths,
    pub durations: histogram::HistogramChart,
}
