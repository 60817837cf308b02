//! The open traces and all that the panels share.

use std::path::Path;

use egui::Context;
use rankline_analysis::format::{CounterId, Rank};
use rankline_analysis::{Nanos, TimeRange};
use rankline_picture::axis::{self, TimeAxis};
use rankline_picture::charts::{Chart, Focus};
use rankline_picture::palette::{Palette, Shades};
use rankline_picture::settings::{Overlays, Settings};
use rankline_picture::timeline::{Heat, INNERMOST, Overlay, Scene, distinct_stretch};

use super::alignment::Aligner;
use super::diagnoser::State;
use super::document::Document;
use super::filters::Filters;
use super::handover::Handover;
use super::notes::{Bookmark, Measure};
use super::opening::{Opened, Placement};
use super::selection::{News, Pick, Question, Then};
use super::tabs::Tab;
use super::view::View;

const MOST_RECENT: usize = 10;

/// What the colours of the timeline stand for.
#[derive(Clone, Default, PartialEq)]
pub enum ColourBy {
    #[default]
    Function,
    Computation,
    Waiting,
    /// By name, so that it holds across stacked traces.
    Counter(String),
}

impl ColourBy {
    pub fn name(&self) -> String {
        match self {
            Self::Function => "function".into(),
            Self::Computation => "computation".into(),
            Self::Waiting => "waiting".into(),
            Self::Counter(name) => rankline_picture::words::one_line(name),
        }
    }
}

#[derive(Default)]
pub struct Workspace {
    pub documents: Vec<Document>,
    /// The document that the charts and keys are about.
    pub active: usize,
    pub view: View,
    pub filters: Filters,
    pub settings: Settings,
    pub shades: Shades,
    pub colour_by: ColourBy,
    /// The depth, from 0, of the sampled functions in the timeline. `None` is the innermost.
    pub sample_depth: Option<u32>,
    /// Whether the profiles count the samples in MPI and in waiting.
    pub counts_waiting_samples: bool,
    pub search: String,
    pub aligner: Aligner,
    /// The time step that was last gone to, and the view that it led to.
    pub framed_step: Option<(usize, TimeRange)>,
    /// One line for the status bar, until the next click or key.
    pub notice: Option<String>,
    /// A panel to bring forward.
    pub wanted_tab: Option<Tab>,
    /// A chart to save.
    pub wanted_picture: Option<Chart>,
    /// Present in a browser.
    pub handover: Option<Handover>,
    /// The last bookmark's note is to have the keyboard.
    pub wants_note: bool,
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
        let range = document.to_own(self.view.marked.unwrap_or(self.view.range()));
        Focus { trace: document.trace.clone(), rows: document.shown.clone(), range, filter: self.filters.filter() }
    }

    pub fn focus(&self) -> Focus {
        self.focus_on(self.document())
    }

    pub fn scene(&self, document: &Document, axis: TimeAxis, scale: f32) -> Scene {
        let (Overlays { arrows, samples, waits, critical_path }, diagnosis) =
            (self.settings.overlays, document.diagnoser.answer().cloned());
        let heat = match &self.colour_by {
            ColourBy::Function => None,
            ColourBy::Computation => Some(Heat::Computation),
            ColourBy::Waiting => Some(Heat::Waiting(diagnosis.clone())),
            ColourBy::Counter(name) => {
                let position = document.trace.tables().counters.iter().position(|counter| counter.name == *name);
                position.map(|position| Heat::Counter(CounterId(position as u32)))
            }
        };
        Scene {
            axis,
            rows: document.layout(),
            scale,
            palette: document.timeline_palette.clone(),
            filter: self.filters.filter(),
            arrows,
            sampled: samples.then_some(self.sample_depth.unwrap_or(INNERMOST)),
            overlay: diagnosis.filter(|_| waits || critical_path).map(|diagnosis| Overlay {
                diagnosis,
                waits,
                critical_path,
            }),
            heat,
        }
    }

    /// Says whether it is the only one, and new.
    pub fn add(&mut self, mut opened: Opened, placement: Placement) -> bool {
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
        let is_first = placement == Placement::Alone || self.documents.is_empty();
        if is_first {
            let (settings, handover) = (std::mem::take(&mut self.settings), self.handover.take());
            *self = Self { settings, handover, filters: saved.filters, ..Self::default() };
        }
        let is_unmoved = self.opening().is_none_or(|opening| opening == self.view.range());
        let palette = Palette::new(opened.trace.tables(), &self.settings.colouring, &self.shades, &Default::default());
        self.shades.separate(palette.leaders(opened.trace.tables(), &opened.coverage));
        let document = Document::new(opened, saved.notes, palette);
        match replaced {
            Some(position) => {
                self.documents[position].shift = std::mem::replace(&mut self.documents[position], document).shift
            }
            None => self.documents.push(document),
        }
        self.wanted_tab = (!is_first && replaced.is_none()).then_some(Tab::Differences);
        self.view.set_duration(self.duration());
        if let Some([start, end]) = saved.range_ns.filter(|_| is_first) {
            self.view.jump(TimeRange::new(Nanos(start), Nanos(end)));
            self.notice = Some("This is where you left off. Home shows the whole run.".into());
        } else if let Some(opening) = self.opening().filter(|_| is_unmoved) {
            self.view.jump(opening);
            let notice = "The start and the end of MPI are long, and are left out. Home shows all.";
            self.notice = (opening != self.view.limits()).then(|| notice.into());
        }
        is_first
    }

    /// The first view of the traces together.
    pub fn opening(&self) -> Option<TimeRange> {
        let openings = self.documents.iter().map(|document| document.to_shared(axis::opening(&document.trace)));
        openings.reduce(|one, other| TimeRange::new(one.start.min(other.start), one.end.max(other.end)))
    }

    /// That of the traces together.
    pub fn duration(&self) -> Nanos {
        self.documents.iter().map(|document| document.shift + document.trace.duration()).max().unwrap_or_default()
    }

    /// Takes in what has happened since the last frame. `program` is the `rankline` command.
    pub fn refresh(&mut self, context: &Context, program: Option<&Path>) {
        let Overlays { waits, critical_path, .. } = self.settings.overlays;
        let is_drawn_with_waits = waits || critical_path || self.colour_by == ColourBy::Waiting;
        // Going to a step aligns all runs at it.
        let has_steps = self.documents.iter().any(|document| !document.steps().is_empty());
        for (position, document) in self.documents.iter_mut().enumerate() {
            // The first picture comes first.
            let is_wanted = position == self.active || is_drawn_with_waits || has_steps;
            let is_due = document.pane.picture().is_some() && is_wanted;
            if is_due && document.diagnoser.state == State::Unasked {
                document.diagnoser.start();
            }
            document.diagnoser.advance(context, &document.trace, program);
            document.recolour(&self.settings.colouring, &self.shades, &self.filters.hidden_regions, &self.search);
            document.arrange(context, &self.filters);
            match document.selector.poll(context) {
                Some(News::Failed(failure)) => self.notice = Some(failure),
                Some(News::Found(row, range, then)) if then != Then::Stay => {
                    document.reveal(row);
                    match document.to_shared(range) {
                        range if then == Then::Frame && !range.is_empty() => self.view.frame(range),
                        range => self.view.reveal(range),
                    }
                    let selection = document.selector.current.as_ref().filter(|_| then == Then::ShowSource);
                    if let Some((file, line)) =
                        selection.and_then(|selection| selection.source_line(document.trace.tables()))
                    {
                        (document.source, self.wanted_tab) = (Some((file.into(), Some(line))), Some(Tab::Source));
                    }
                }
                _ => {}
            }
        }
    }

    /// Keeps apart the colours of the largest functions in the pictures, and says whether one had to move.
    pub fn separate_colours(&mut self) -> bool {
        let leaders = |document: &Document| {
            Some(document.palette.leaders(document.trace.tables(), &document.pane.picture()?.coverage))
        };
        self.shades.separate(self.documents.iter().filter_map(leaders).flatten().collect())
    }

    pub fn pick(&mut self, pick: Pick, then: Then) {
        let Focus { trace, rows, filter, .. } = self.focus();
        let width = self.axis_span.map_or(1000.0, |span| span.span());
        let distinct = distinct_stretch(TimeAxis { range: self.view.range(), width });
        self.document_mut().selector.ask(Question { trace, rows, filter, distinct, pick }, then);
    }

    pub fn show_source(&mut self, (file, line): (&str, u32)) {
        (self.document_mut().source, self.wanted_tab) = (Some((file.into(), Some(line))), Some(Tab::Source));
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
        self.settings.overlays.samples = true;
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
        let range = self.document().to_own(self.view.range());
        self.pick(Pick::At { row, time: Nanos(range.start.0.midpoint(range.end.0)), depth: None }, Then::Stay);
        Ok(())
    }

    pub fn add_bookmark(&mut self) {
        let range = self.focus().range;
        let notes = &mut self.document_mut().notes;
        let (start_ns, end_ns) = (range.start.0, range.end.0);
        notes.bookmarks.push(Bookmark { note: String::new(), start_ns, end_ns, scroll: notes.scroll });
        (self.wanted_tab, self.wants_note) = (Some(Tab::Bookmarks), true);
    }
}
