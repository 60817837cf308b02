//! The efficiency of the program's own regions.

use rankline_analysis::Phase;
use rankline_analysis::units::Count;

use super::Report;
use super::sections::Lengths;
use crate::contract::report as contract;
use crate::layout::section::{Cell, Section};
use crate::wording::factor_cell;

impl Report<'_> {
    pub(super) fn phases_json(&self) -> Vec<contract::Phase> {
        let entry = |&Phase { region, visits, time, factors }| contract::Phase {
            name: self.region_name(region).into(),
            visits,
            time_ns: time.0,
            efficiency: factors.into(),
        };
        self.diagnosis.detailed().phases.iter().map(entry).collect()
    }

    pub(super) fn phases(&self, lengths: Lengths) -> Section {
        let row = |&Phase { region, visits, time, factors }| {
            let words = [self.region_name(region).into(), Count(visits).to_string(), time.to_string()].map(Cell::from);
            let values =
                factors.map(|it| [it.parallel, it.load_balance, it.communication].map(Some)).unwrap_or_default();
            words.into_iter().chain(values.map(factor_cell)).collect()
        };
        // One thread is even with itself.
        let shown = if self.trace.rows().len() > 1 { lengths.others } else { 0 };
        Section::new("Phases (judged visit by visit; see --phase)").graded_table(
            ["<Region", "Visits", "Time", "Efficiency", "Load balance", "Communication"],
            self.diagnosis.detailed().phases.iter().take(shown).map(row),
        )
    }
}
