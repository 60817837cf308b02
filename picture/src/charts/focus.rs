//! What a chart counts.

use rankline_analysis::{RowSet, TimeRange, Trace};

use crate::filter::Filter;
use crate::shared::Shared;

#[derive(Clone, PartialEq)]
pub struct Focus {
    pub trace: Shared<Trace>,
    pub rows: Shared<RowSet>,
    pub range: TimeRange,
    pub filter: Filter,
}

impl Focus {
    /// The same with no filter but that on the rows.
    pub fn unfiltered(&self) -> Self {
        Self { filter: Filter::default(), ..self.clone() }
    }

    /// Its rows, rank by rank.
    pub fn rows_by_rank(&self) -> Vec<RowSet> {
        let own =
            |process: &rankline_analysis::Process| process.row_ids().filter(|&row| self.rows.contains(row)).collect();
        self.trace.processes().iter().map(own).filter(|rows: &RowSet| !rows.is_empty()).collect()
    }
}
