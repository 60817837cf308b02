//! Follows the visits of the program's own regions, to judge them as phases and to select one.
//!
//! A visit that the first thread makes outside every team is made by its workers too, for the same time.

use std::collections::BTreeMap;
use std::sync::Arc;

use rankline_trace_format::{Nanos, RegionId, ThreadKind, TimeRange};

use super::Reading;
use crate::diagnosis::phases::{PhaseSum, VisitSum};

/// What lies deeper or comes more often is a phase only if it is asked for.
const DEEPEST: usize = 4;
const MOST_VISITS: u64 = 10_000;

struct OpenVisit {
    region: RegionId,
    depth: usize,
    entered: Nanos,
    useful_before: Nanos,
    is_shared: bool,
    has_gap: bool,
}

#[derive(Default)]
struct Visits {
    count: u64,
    time: Nanos,
    each: Vec<(TimeRange, VisitSum)>,
    is_spoiled: bool,
}

impl Visits {
    fn into_sum(self, threads: u64) -> PhaseSum {
        let visits = (!self.is_spoiled).then(|| self.each.into_iter().map(|(_, sum)| sum).collect());
        PhaseSum { threads, count: self.count, time: self.time, visits }
    }
}

#[derive(Default)]
pub(super) struct Phases {
    open: Vec<OpenVisit>,
    /// Those of the row, and those that the first row shares with its workers.
    own: BTreeMap<RegionId, Visits>,
    shared: BTreeMap<RegionId, Visits>,
    workers: u64,
    /// Where shared visits begin and end, sorted, and those of the chosen phase.
    edges: Arc<[Nanos]>,
    chosen: Arc<[TimeRange]>,
    /// The row's useful time at the edges that it has passed.
    useful_at_edges: Vec<Nanos>,
    is_in_shared_selection: bool,
}

impl Phases {
    #[inline(always)]
    pub fn next_edge(&self) -> Option<Nanos> {
        self.edges.get(self.useful_at_edges.len()).copied()
    }

    /// Asked of the first row's, when that has been read.
    pub fn for_other_row(&self) -> Self {
        Self { edges: self.edges.clone(), chosen: self.chosen.clone(), ..Self::default() }
    }

    /// Gives a worker its part in the visits that the first row shares.
    pub fn add_worker(&mut self, Self { edges, useful_at_edges, .. }: &Self) {
        let useful_at =
            |time| useful_at_edges.get(edges.partition_point(|&edge| edge < time)).copied().unwrap_or_default();
        for (range, sum) in self.shared.values_mut().flat_map(|visits| &mut visits.each) {
            let useful = useful_at(range.end) - useful_at(range.start);
            (sum.useful_ns, sum.most_useful) = (sum.useful_ns + u128::from(useful.0), sum.most_useful.max(useful));
        }
        self.workers += 1;
    }

    pub fn note_gap(&mut self) {
        self.open.iter_mut().for_each(|visit| visit.has_gap = true);
    }
}

impl Reading<'_> {
    pub(super) fn enter_phase(&mut self, region: RegionId, depth: usize) {
        let (open, is_chosen) = (&self.phases.open, self.facts(region).is_chosen_phase);
        let is_candidate = self.facts(region).may_be_phase
            && self.row.is_selected
            && open.len() < DEEPEST
            && self.row.kind != ThreadKind::Ranges;
        if (is_chosen || is_candidate) && !open.iter().any(|visit| visit.region == region) {
            let is_shared = self.row.row == self.first_row && !self.teams.is_in_team();
            let (entered, useful_before) = (self.row.now, self.row.useful);
            self.phases.open.push(OpenVisit { region, depth, entered, useful_before, is_shared, has_gap: false });
            if is_chosen {
                self.update_selection();
            }
        }
    }

    #[inline(always)]
    pub(super) fn leave_phases(&mut self, depth: usize) {
        while self.phases.open.last().is_some_and(|visit| visit.depth > depth) {
            self.end_visit();
        }
    }

    fn end_visit(&mut self) {
        let Some(OpenVisit { region, entered, useful_before, is_shared, has_gap, .. }) = self.phases.open.pop() else {
            return;
        };
        let (range, is_chosen) = (TimeRange::new(entered, self.row.now), self.facts(region).is_chosen_phase);
        if self.row.is_inside || !range.is_empty() {
            let visits =
                if is_shared { &mut self.phases.shared } else { &mut self.phases.own }.entry(region).or_default();
            (visits.count, visits.time) = (visits.count + 1, visits.time + range.duration());
            visits.is_spoiled |= has_gap;
            let useful = self.row.useful - useful_before;
            if is_chosen || visits.count <= MOST_VISITS {
                let sum = VisitSum { longest: range.duration(), useful_ns: useful.0.into(), most_useful: useful };
                visits.each.push((range, sum));
            } else {
                (visits.is_spoiled, visits.each) = (true, Vec::new());
            }
        }
        if is_chosen {
            self.update_selection();
        }
    }

    /// Spends the time up to each edge that is due.
    #[cold]
    pub(super) fn pass_edges(&mut self, until: Nanos) {
        while let Some(edge) = self.phases.next_edge().filter(|&edge| edge <= until) {
            self.spend(edge);
            self.phases.useful_at_edges.push(self.row.useful);
            let chosen = &self.phases.chosen;
            if !chosen.is_empty() {
                let next = chosen.get(chosen.partition_point(|range| range.end <= edge));
                self.phases.is_in_shared_selection = next.is_some_and(|range| range.start <= edge);
                self.update_selection();
            }
        }
    }

    pub(super) fn update_selection(&mut self) {
        let Phases { open, is_in_shared_selection, .. } = &self.phases;
        let is_in = |phase| *is_in_shared_selection || open.iter().any(|visit| visit.region == phase);
        self.row.is_selected = self.is_rank_selected && self.context.selection.phase.is_none_or(is_in);
        self.update_use();
    }

    pub(super) fn finish_phases_of_row(&mut self) {
        self.leave_phases(0);
        let Phases { own, shared, edges, chosen, .. } = &mut self.phases;
        for (region, visits) in std::mem::take(own) {
            self.sums.add_phase(region, visits.into_sum(1));
        }
        if self.row.row == self.first_row && self.rows > 1 {
            let visits = shared.values().flat_map(|visits| &visits.each);
            let mut all: Vec<Nanos> = visits.flat_map(|(range, _)| [range.start, range.end]).collect();
            all.sort_unstable();
            let of_chosen = self.context.selection.phase.and_then(|phase| shared.get(&phase));
            *chosen = of_chosen.into_iter().flat_map(|visits| &visits.each).map(|&(range, _)| range).collect();
            *edges = all.into();
        }
    }

    pub(super) fn finish_phases(&mut self) {
        for (region, visits) in std::mem::take(&mut self.phases.shared) {
            self.sums.add_phase(region, visits.into_sum(1 + self.phases.workers));
        }
    }
}
