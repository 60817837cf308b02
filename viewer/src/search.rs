//! Goes to the calls of a function.

use rankline_analysis::format::RegionId;
use rankline_analysis::{FunctionId, Nanos, RegionSet, RowId, TimeRange, states};

use super::notes::Measure;
use super::selection::{Pick, Subject, Then};
use super::tabs::Tab;
use super::workspace::Workspace;

impl Workspace {
    pub fn searched_regions(&self) -> Vec<RegionId> {
        self.document().regions_matching(&self.search)
    }

    /// Where only sampled functions match, it goes to the first sample of one from the selection on.
    fn search_with(&mut self, pick: impl FnOnce(RegionSet) -> Pick) {
        let recorded = self.document().trace.tables().regions.len() as u32;
        let (regions, sampled): (Vec<_>, Vec<_>) =
            self.searched_regions().into_iter().partition(|region| region.0 < recorded);
        let pick = match sampled.first() {
            _ if !regions.is_empty() => pick(RegionSet::only(regions)),
            Some(state) => {
                let selected = self.document().selector.current.as_ref().map(|selection| selection.place().1.end);
                let from = selected.unwrap_or(self.focus().range.start);
                Pick::Sample(FunctionId(state.0 - recorded), TimeRange::new(from, TimeRange::ALL.end))
            }
            None => return self.notice = Some(format!("No function's name contains “{}”", self.search.trim())),
        };
        self.pick(pick, Then::Reveal);
        self.wanted_tab = Some(Tab::Details);
    }

    /// Goes on from the selected call if it is in view, and otherwise from the view's edge.
    pub fn find_next(&mut self, backward: bool) {
        let range = self.focus().range;
        let from = match self.document().selector.current.as_ref().map(|selection| &selection.subject) {
            Some(Subject::Call(call)) if call.entered <= range.end && call.left >= range.start => {
                (call.entered, call.row)
            }
            _ if backward => (range.end, RowId(0)),
            _ if range.start == Nanos(0) => (Nanos::MAX, RowId(0)),
            _ => (range.start - Nanos(1), RowId(u32::MAX)),
        };
        self.search_with(|regions| Pick::Next { regions, from, backward });
    }

    pub fn find_longest(&mut self) {
        self.search_with(Pick::Longest);
    }

    /// Leads from a chart to the region's first call in view; for time outside all calls, to the ranks with most.
    pub fn show_region(&mut self, region: RegionId) {
        if let Some(function) = region.0.checked_sub(self.document().trace.tables().regions.len() as u32) {
            self.wanted_tab = Some(Tab::Details);
            return self.pick(Pick::Sample(FunctionId(function), self.focus().range), Then::Reveal);
        }
        let name = self.document().trace.tables().region(region).name.clone();
        if states::is_implied(region) {
            return self.sort_by(Measure::Region(name));
        }
        self.search = name;
        self.document_mut().selector.current = None;
        self.find_next(false);
    }
}
