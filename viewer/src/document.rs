//! One open trace, and what the user has done to its rows.

use std::collections::BTreeSet;
use std::path::PathBuf;

use egui::Context;
use rankline_analysis::format::{Paradigm, RegionId};
use rankline_analysis::{Info, Nanos, RankList, RegionTotals, Result, RowId, RowSet, TimeRange, Trace, Wait, query};
use rankline_picture::filter::regions_matching;
use rankline_picture::palette::{Colouring, Group, Palette, Shades};
use rankline_picture::rows::{Arrangement, Lanes, RowLayout};
use rankline_picture::shared::Shared;
use rankline_picture::words;

use super::diagnoser::Diagnoser;
use super::filters::Filters;
use super::job::{Job, Pace, Worker};
use super::notes::{Measure, Notes, Sort};
use super::opening::{Growth, Opened};
use super::pane::Pane;
use super::selection::{Explainer, Selector};

/// A file, and the line to show; without one, its hottest.
pub type SourcePlace = (String, Option<u32>);

/// The positions of the processes, from the top.
type Order = Shared<Vec<u32>>;

pub struct Document {
    /// As the user gave it, which for an OTF2 archive is not where the trace lies.
    pub path: PathBuf,
    pub name: String,
    pub trace: Shared<Trace>,
    pub info: Info,
    pub warnings: Vec<String>,
    pub warnings_read: bool,
    pub growth: Growth,
    pub notes: Notes,
    pub lanes: Shared<Lanes>,
    /// The rows that pass the filters. It stays the same value when they are merely rearranged.
    pub shown: Shared<RowSet>,
    /// Those of them that have a lane.
    pub drawn: Shared<RowSet>,
    pub palette: Shared<Palette>,
    /// The same, with all but the matches of the search paled.
    pub timeline_palette: Shared<Palette>,
    /// Where its start lies on the axis that stacked traces share.
    pub shift: Nanos,
    /// The height of its rows in the last frame.
    pub height: f32,
    pub selector: Selector,
    pub pane: Pane,
    /// What the source pane shows; `None` is the hottest line.
    pub source: Option<SourcePlace>,
    pub diagnoser: Diagnoser,
    pub explainer: Explainer,
    pub sorter: Job<(Shared<Trace>, Sort), Order>,
    lanes_made_from: Option<(Arrangement, Option<RankList>, Option<Order>)>,
    palette_made_from: Option<(Colouring, Shades, BTreeSet<String>)>,
    highlight_made_from: Option<String>,
}

impl Document {
    pub fn new(
        Opened { path, name, trace, info, warnings, growth, .. }: Opened,
        notes: Notes,
        palette: Palette,
    ) -> Self {
        let palette = Shared::from(palette);
        Self {
            path,
            name,
            trace,
            info,
            warnings,
            warnings_read: false,
            growth,
            notes,
            lanes: Shared::default(),
            shown: Shared::default(),
            drawn: Shared::default(),
            timeline_palette: palette.clone(),
            palette,
            shift: Nanos(0),
            height: 600.0,
            selector: Selector::default(),
            pane: Pane::default(),
            source: None,
            diagnoser: Diagnoser::default(),
            explainer: Explainer::default(),
            sorter: Job::default(),
            lanes_made_from: None,
            palette_made_from: None,
            highlight_made_from: None,
        }
    }

    /// Brings the palettes up to date with what they are made from.
    pub fn recolour(&mut self, colouring: &Colouring, shades: &Shades, hidden: &BTreeSet<String>, search: &str) {
        if self.palette_made_from.as_ref().is_none_or(|old| (&old.0, &old.1, &old.2) != (colouring, shades, hidden)) {
            self.palette = Palette::new(self.trace.tables(), colouring, shades, hidden).into();
            self.palette_made_from = Some((colouring.clone(), shades.clone(), hidden.clone()));
            self.highlight_made_from = None;
        }
        if self.highlight_made_from.as_deref() != Some(search) {
            let sought = if search.trim().is_empty() { Vec::new() } else { self.regions_matching(search) };
            self.timeline_palette =
                if sought.is_empty() { self.palette.clone() } else { self.palette.highlighting(&sought).into() };
            self.highlight_made_from = Some(search.into());
        }
    }

    pub fn regions_matching(&self, search: &str) -> Vec<RegionId> {
        regions_matching(self.trace.tables(), search, |region| self.palette.look(region).hidden)
    }

    /// Brings the lanes up to date with what they are made from.
    pub fn arrange(&mut self, context: &Context, filters: &Filters) {
        let order = self.notes.sort.clone().and_then(|sort| {
            self.sorter.ask(context, Pace::Chart, (self.trace.clone(), sort), sorted_processes);
            self.sorter.answer().cloned()
        });
        let (arrangement, ranks) = (&self.notes.arrangement, filters.ranks());
        if self.lanes_made_from.as_ref().is_none_or(|old| (&old.0, &old.1, &old.2) != (arrangement, &ranks, &order)) {
            self.lanes =
                Lanes::new(&self.trace, arrangement, ranks.as_ref(), order.as_ref().map(|order| &order[..])).into();
            if *self.shown != self.lanes.shown {
                self.shown = self.lanes.shown.clone().into();
            }
            if *self.drawn != self.lanes.drawn {
                self.drawn = self.lanes.drawn.clone().into();
            }
            self.lanes_made_from = Some((arrangement.clone(), ranks, order));
        }
    }

    pub fn layout(&self) -> RowLayout {
        RowLayout::new(self.lanes.clone(), self.notes.scroll, self.height)
    }

    pub fn region_name(&self, region: RegionId) -> String {
        words::state_name(self.trace.tables(), region)
    }

    /// Empty until the diagnosis has found them.
    pub fn steps(&self) -> &[TimeRange] {
        let steps = self.diagnoser.answer().and_then(|diagnosis| diagnosis.detailed().steps.as_ref());
        steps.map_or(&[], |steps| &steps.ranges)
    }

    pub fn has_samples(&self) -> bool {
        !self.trace.tables().frames.is_empty()
    }

    /// For the names of files that are made from it.
    pub fn stem(&self) -> String {
        std::path::Path::new(&self.name).with_extension("").display().to_string()
    }

    /// A range of the shared axis in the trace's own time, without what lies before its start.
    pub fn to_own(&self, range: TimeRange) -> TimeRange {
        TimeRange::new(range.start - self.shift, range.end - self.shift)
    }

    pub fn to_shared(&self, range: TimeRange) -> TimeRange {
        TimeRange::new(range.start + self.shift, range.end + self.shift)
    }

    pub fn describe_wait(&self, wait: &Wait) -> String {
        let whom = if wait.cause == wait.row {
            String::new()
        } else {
            format!(" for {}", words::row_name(&self.trace, wait.cause))
        };
        format!("{}{whom} ({})", words::duration(wait.range.duration().0), rankline_report::wait_label(wait.kind))
    }

    /// Says whether the row has a lane to reveal.
    pub fn reveal(&mut self, row: RowId) -> bool {
        let lane = self.lanes.lane_of(row);
        self.notes.scroll = lane.map_or(self.notes.scroll, |lane| self.layout().revealing(lane));
        lane.is_some()
    }

    pub fn sort_by(&mut self, measure: Measure, range: TimeRange) {
        self.notes.sort = Some(Sort { measure, start_ns: range.start.0, end_ns: range.end.0 });
        self.notes.scroll.passed = 0.0;
    }

    pub fn toggle_stack(&mut self, row: RowId) {
        let stacks = &mut self.notes.arrangement.stacks;
        if stacks.remove(&row).is_none() {
            // The next picture finds out how deep it is.
            stacks.insert(row, 1);
        }
    }
}

/// Puts `value` in the set, or takes it out if it is there.
pub fn toggle<T: Ord>(set: &mut BTreeSet<T>, value: T) {
    if !set.remove(&value) {
        set.insert(value);
    }
}

fn sorted_processes((trace, sort): &(Shared<Trace>, Sort), worker: &Worker<Order>) -> Result<Order> {
    let counts = |totals: &&RegionTotals| {
        let region = trace.tables().region(totals.region);
        match &sort.measure {
            Measure::Mpi => region.paradigm == Paradigm::Mpi,
            Measure::Computation => matches!(Group::of(totals.region, region), Group::Computation | Group::OpenMp),
            Measure::Region(name) => region.name == *name,
        }
    };
    let range = TimeRange::new(Nanos(sort.start_ns), Nanos(sort.end_ns));
    let times = query::map_row_profiles(trace, &trace.rows_of(None), range, &worker.progress, |row, profile| {
        (row, profile.iter().filter(counts).map(|totals| totals.exclusive_ns).sum::<u128>())
    })?;
    let mut totals = vec![0; trace.processes().len()];
    times.into_iter().for_each(|(row, time)| totals[trace.row(row).process as usize] += time);
    let mut order: Vec<u32> = (0..totals.len() as u32).collect();
    order.sort_by_key(|&process| std::cmp::Reverse(totals[process as usize]));
    Ok(order.into())
}
