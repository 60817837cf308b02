//! What is under way when a cut begins. Without its posts a reader would pair receives in the wrong order, and without
//! its teams a parallel region's threads would stand alone.

use rankline_analysis::{Nanos, Step, Tables};
use rankline_trace_format::{Event, RegionId, RequestId};
use rustc_hash::FxHashMap;

/// Follows one row up to the cut.
#[derive(Default)]
pub(super) struct Approach {
    depth: usize,
    last_entered: RegionId,
    /// Forks and teams, each with the number of regions that were open when it began.
    teams: Vec<(usize, Event)>,
    /// With their ordinals.
    posts: FxHashMap<RequestId, (u64, Event)>,
    posts_seen: u64,
    kept_posts: Vec<(u64, Event)>,
}

impl Approach {
    #[inline]
    pub fn take(&mut self, event: &Event, tables: &Tables) {
        match *event {
            Event::Enter { region, .. } => (self.depth, self.last_entered) = (self.depth + 1, region),
            Event::Leave { .. } => self.depth = self.depth.saturating_sub(1),
            Event::Fork { .. } | Event::TeamBegin { .. } => self.teams.push((self.depth, *event)),
            Event::Join {} => _ = self.teams.pop_if(|(_, open)| matches!(open, Event::Fork { .. })),
            Event::TeamEnd { .. } => _ = self.teams.pop_if(|(_, open)| matches!(open, Event::TeamBegin { .. })),
            // Their ends may fall into the gap.
            Event::Recording { on: false } => self.teams.clear(),
            // OTF2 has a matched probe's request begin at MPI_Imrecv.
            Event::ReceivePost { request: Some(request), .. }
                if !tables.region(self.last_entered).name.ends_with("probe") =>
            {
                self.posts_seen += 1;
                self.posts.insert(request, (self.posts_seen, *event));
            }
            Event::Receive { request: Some(request), .. }
            | Event::RequestCancelled { request }
            | Event::RequestComplete { request } => self.forget(request),
            _ => {}
        }
    }

    /// The cut has the completion of `request`.
    pub fn keep(&mut self, request: RequestId) {
        self.kept_posts.extend(self.posts.remove(&request));
    }

    pub fn forget(&mut self, request: RequestId) {
        self.posts.remove(&request);
    }

    pub fn into_edge(mut self) -> Edge {
        self.kept_posts.sort_unstable_by_key(|&(ordinal, _)| ordinal);
        self.teams.extend(self.kept_posts.into_iter().map(|(_, post)| (usize::MAX, post)));
        Edge(self.teams)
    }
}

/// The events to begin a row with, each with the number of regions to enter before it.
#[derive(Default)]
pub(super) struct Edge(Vec<(usize, Event)>);

impl Edge {
    pub fn opening(&self, start: Nanos) -> Opening<'_> {
        Opening { pending: &self.0, entered: 0, start }
    }
}

/// Puts an edge's events among the entries that a walk begins with.
#[derive(Default)]
pub(super) struct Opening<'a> {
    pending: &'a [(usize, Event)],
    entered: usize,
    start: Nanos,
}

impl Opening<'_> {
    #[inline(always)]
    pub fn is_over(&self) -> bool {
        self.pending.is_empty()
    }

    /// Visits what belongs before `next`.
    #[inline(never)]
    pub fn precede(&mut self, next: &Step, visit: &mut dyn FnMut(&Step)) {
        let is_entry = next.inferred && matches!(next.event, Event::Enter { .. });
        while let [(depth, event), rest @ ..] = self.pending
            && (!is_entry || *depth <= self.entered)
        {
            visit(&Step { time: self.start, event: *event, inferred: true });
            self.pending = rest;
        }
        self.entered += 1;
    }
}
