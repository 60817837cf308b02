//! The open traces and all that the panels share.

use egui::Context;
use rankline_analysis::format::{Rank, RegionId};
use rankline_analysis::{FunctionId, Nanos, RegionSet, RowId, RowSet, TimeRange, Trace, states};
use rankline_picture::axis::TimeAxis;
use rankline_picture::filter::Filter;
use rankline_picture::settings::Settings;
use rankline_picture::shared::Shared;
use rankline_picture::timeline::{INNERMOST, Overlay, Scene, distinct_stretch};

use super::document::{Diagnosing, Document};
use super::filters::Filters;
use super::notes::{Bookmark, Measure};
use super::opening::{Opened, Placement};
use super::selection::{News, Pick, Question, Subject, Then};
use super::tabs::Tab;
use super::view::View;

const MOST_RECENT: usize = 10;

/// What the charts count.
#[derive(Clone, PartialEq)]
pub struct Focus {
    pub trace: Shared<Trace>,
    pub rows: Shared<RowSet>,
    pub range: TimeRange,
    pub filter: Filter,
}

#[derive(Default)]
pub struct Workspace {
    pub documents: Vec<Document>,
    /// The document that the charts and keys are about.
    pub active: usize,
    pub view: View,
    pub filters: Filters,
    pub settings: Settings,
    pub hides_arrows: bool,
    pub hides_samples: bool,
    /// The depth, from 0, of the sampled functions in the timeline. `None` is the innermost.
    pub sample_depth: Option<u32>,
    /// Whether the profiles count the samples in MPI and in waiting.
    pub counts_waiting_samples: bool,
    pub shows_waits: bool,
    pub shows_critical_path: bool,
    pub search: String,
    /// One line for the status bar, until the next click or key.
    pub notice: Option<String>,
    /// A panel to bring forward.
    pub wanted_tab: Option<Tab>,
    /// Where the timeline's time axis lies on the screen, for the charts that share it.
    pub axis_span: Option<egui::Rangef>,
    /// How far across that axis the pointer is.
    pub pointer: Option<f64>,
}

impl Workspace {
    /// There is one whenever a panel is shown.
    pub fn document(&self) -> &Document {
        &self.documents[self.active]
    }

    pub fn document_mut(&mut self) -> &mut Document {
        &mut self.documents[self.active]
    }

    pub fn focus_on(&self, document: &Document) -> Focus {
        let range = self.view.marked.unwrap_or(self.view.range());
        Focus { trace: document.trace.clone(), rows: document.shown.clone(), range, filter: self.filters.filter() }
    }

    pub fn focus(&self) -> Focus {
        self.focus_on(self.document())
    }

    pub fn scene(&self, document: &Document, width: f32, scale: f32) -> Scene {
        Scene {
            axis: TimeAxis { range: self.view.range(), width },
            rows: document.layout(),
            scale,
            palette: document.palette.clone(),
            filter: self.filters.filter(),
            arrows: !self.hides_arrows,
            sampled: (!self.hides_samples).then_some(self.sample_depth.unwrap_or(INNERMOST)),
            overlay: document.diagnoser.answer().filter(|_| self.shows_waits || self.shows_critical_path).map(
                |diagnosis| Overlay {
                    diagnosis: diagnosis.clone(),
                    waits: self.shows_waits,
                    critical_path: self.shows_critical_path,
                },
            ),
        }
    }

    pub fn add(&mut self, mut opened: Opened, placement: Placement) {
        let recent = &mut self.settings.recent;
        recent.retain(|path| *path != opened.path);
        recent.insert(0, opened.path.clone());
        recent.truncate(MOST_RECENT);

        let mut saved = opened.saved.take().unwrap_or_default();
        let earlier_self = self.documents.iter().position(|document| document.path == opened.path);
        let replaced = earlier_self.filter(|_| placement == Placement::Reload);
        if let Some(old) = replaced.map(|position| &self.documents[position]) {
            (saved.notes, saved.rows) = (old.notes.clone(), old.trace.rows().len());
        }
        if saved.rows != opened.trace.rows().len() {
            (saved.notes.arrangement, saved.notes.scroll) = Default::default();
        }
        let document = Document::new(opened, saved.notes);
        if placement == Placement::Alone {
            self.documents.clear();
        }
        let is_first = self.documents.is_empty();
        match replaced {
            Some(position) => self.documents[position] = document,
            None => self.documents.push(document),
        }
        if is_first {
            (self.view, self.filters, self.active) = (View::default(), saved.filters, 0);
            self.wanted_tab = self.document().has_samples().then_some(Tab::Samples);
        } else if replaced.is_none() {
            self.wanted_tab = Some(Tab::Differences);
        }
        self.fit_limits();
        if let Some([start, end]) = saved.range_ns.filter(|_| is_first) {
            self.view.jump(TimeRange::new(Nanos(start), Nanos(end)));
            self.notice = Some("This is where you left off. Home shows the whole run.".into());
        }
    }

    pub fn close(&mut self, position: usize) {
        self.documents.remove(position);
        self.active = 0;
        self.fit_limits();
    }

    fn fit_limits(&mut self) {
        self.view
            .set_duration(self.documents.iter().map(|document| document.trace.duration()).max().unwrap_or_default());
    }

    /// Takes in what has happened since the last frame.
    pub fn refresh(&mut self, context: &Context) {
        for document in &mut self.documents {
            if self.shows_waits || self.shows_critical_path {
                document.diagnosing = Diagnosing::Wanted;
            }
            document.refresh(context, &self.settings.colouring, &self.filters);
            match document.selector.poll(context) {
                Some(News::Failed(failure)) => self.notice = Some(failure),
                Some(News::Found(row, range, then @ (Then::Reveal | Then::Frame))) => {
                    document.reveal(row);
                    if then == Then::Frame && !range.is_empty() {
                        self.view.frame(range)
                    } else {
                        self.view.reveal(range)
                    }
                }
                _ => {}
            }
        }
    }

    pub fn pick(&mut self, pick: Pick, then: Then) {
        let Focus { trace, rows, filter, .. } = self.focus();
        let width = self.axis_span.map_or(1000.0, |span| span.span());
        let distinct = distinct_stretch(TimeAxis { range: self.view.range(), width });
        self.document_mut().selector.ask(Question { trace, rows, filter, distinct, pick }, then);
    }

    /// The regions of just that name, or else those whose names contain the text, in any case of letters.
    pub fn searched_regions(&self) -> Vec<RegionId> {
        let (document, text) = (self.document(), self.search.trim().to_lowercase());
        let candidates = document.trace.tables().regions.iter().zip((0..).map(RegionId));
        let candidates = candidates.filter(|(_, id)| !states::is_implied(*id) && !document.palette.look(*id).hidden);
        let (exact, partial): (Vec<_>, Vec<_>) = candidates
            .map(|(region, id)| (region.name.to_lowercase(), id))
            .filter(|(name, _)| name.contains(&text))
            .partition(|(name, _)| name.trim() == text);
        if exact.is_empty() { partial } else { exact }.into_iter().map(|(_, id)| id).collect()
    }

    fn search_with(&mut self, pick: impl FnOnce(RegionSet) -> Pick) {
        match self.searched_regions() {
            regions if regions.is_empty() => {
                self.notice = Some(format!("No function's name contains “{}”", self.search.trim()));
            }
            regions => {
                self.pick(pick(RegionSet::only(regions)), Then::Reveal);
                self.wanted_tab = Some(Tab::Details);
            }
        }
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

    /// The most frames that a sample in view has.
    pub fn deepest_sample(&self) -> u32 {
        self.document().pane.picture().map_or(0, |picture| picture.sampled_depth)
    }

    /// Fills the timeline from one frame further in, or further out.
    pub fn step_sample_depth(&mut self, inward: bool) {
        let innermost = self.deepest_sample().saturating_sub(1);
        let depth = self.sample_depth.map_or(innermost, |depth| depth.min(innermost));
        self.sample_depth =
            if inward { Some(depth + 1).filter(|&depth| depth < innermost) } else { Some(depth.saturating_sub(1)) };
        self.hides_samples = false;
    }

    pub fn sort_by(&mut self, measure: Measure) {
        let range = self.focus().range;
        self.document_mut().sort_by(measure, range);
    }

    pub fn go_to_rank(&mut self, rank: Rank) -> Result<(), String> {
        let document = self.document_mut();
        let process = document.trace.process(rank);
        let mut rows = process.ok_or(format!("The trace has no rank {rank}"))?.row_ids();
        let row = rows.find(|&row| document.reveal(row)).ok_or(format!("Rank {rank} is hidden or filtered out"))?;
        let range = self.view.range();
        self.pick(Pick::At { row, time: Nanos(range.start.0.midpoint(range.end.0)), depth: None }, Then::Stay);
        Ok(())
    }

    pub fn add_bookmark(&mut self) {
        let range = self.focus().range;
        let notes = &mut self.document_mut().notes;
        let (start_ns, end_ns) = (range.start.0, range.end.0);
        notes.bookmarks.push(Bookmark { note: String::new(), start_ns, end_ns, scroll: notes.scroll });
        self.wanted_tab = Some(Tab::Bookmarks);
    }
}
