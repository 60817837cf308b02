//! The report on one run: as lines for a job's log, as JSON, and as one page of HTML.

mod account;
mod call_paths;
mod communicators;
mod counters;
mod devices;
mod files;
mod hot_spots;
mod json;
mod page;
mod phases;
mod sections;
mod steps;

pub(crate) use self::json::efficiency_json;
use rankline_analysis::{
    Account, Diagnosis, Progress, RegionTotals, Result, RowSet, Selection, TimeRange, Trace, pipeline, query, states,
};

use crate::layout::section::Section;

pub struct Report<'a> {
    trace: &'a Trace,
    name: String,
    diagnosis: Diagnosis,
    account: Account,
    /// The user chose the window.
    is_chosen: bool,
    selection: &'a Selection,
    /// The most exclusive time first. Unless a window was chosen they cover the whole trace.
    regions: Vec<RegionTotals>,
}

impl<'a> Report<'a> {
    /// `name` is what the user calls the trace.
    pub fn new(
        trace: &'a Trace,
        name: String,
        window: Option<TimeRange>,
        selection: &'a Selection,
        progress: &Progress,
    ) -> Result<Self> {
        let diagnosis = pipeline::diagnose_selection(trace, window, selection, progress)?;
        let mut regions = query::profile(
            trace,
            &trace.rows_of(selection.ranks.as_ref()),
            window.unwrap_or(TimeRange::ALL),
            progress,
        )?;
        regions.retain(|totals| !states::is_implied(totals.region));
        regions.sort_by_key(|totals| std::cmp::Reverse(totals.exclusive_ns));
        Ok(Self {
            trace,
            name,
            account: diagnosis.account(),
            diagnosis,
            is_chosen: window.is_some(),
            selection,
            regions,
        })
    }

    pub fn errors(&self) -> usize {
        self.diagnosis.findings.iter().filter(|finding| finding.details.is_error()).count()
    }

    /// For a summary, the report on the part that has events.
    fn of_events(&self) -> Option<Self> {
        let diagnosis = self.diagnosis.of_events.as_deref().filter(|part| !part.window.is_empty())?.clone();
        Some(Self { name: String::new(), account: diagnosis.account(), diagnosis, regions: Vec::new(), ..*self })
    }

    /// Says of a section that needs events which part it covers.
    fn covering(&self, mut section: Section) -> Section {
        if let Some(part) = self.diagnosis.of_events.as_ref().filter(|_| !section.title.is_empty()) {
            if part.window.is_empty() {
                return Section::new("");
            }
            section.title = format!("Last {} only: {}", part.window.duration(), section.title);
        }
        section
    }

    fn rows(&self) -> RowSet {
        self.trace.rows_of(self.selection.ranks.as_ref())
    }

    fn processes(&self) -> impl Iterator<Item = &'a rankline_analysis::Process> {
        self.trace.processes().iter().filter(|process| self.selection.has_rank(process.rank))
    }

    fn mean_over_ranks(&self, time_ns: u128) -> u128 {
        time_ns / u128::from(self.diagnosis.ranks.max(1))
    }

    fn region_name(&self, region: rankline_analysis::format::RegionId) -> &'a str {
        &self.trace.tables().region(region).name
    }
}
