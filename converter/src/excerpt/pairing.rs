//! Filters an excerpt so that a reader who pairs messages and collectives by their order pairs them rightly.

use std::collections::hash_map::Entry;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use rankline_analysis::{Nanos, RowId, Step, TimeRange, query};
use rankline_trace_format::{CollectiveOp, CommId, Event, Rank, RequestId};
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Excerpt;
use super::collectives::{Common, Completed, Ordinals};
use super::edge::{Approach, Edge};
use super::messages::{Ends, ends_to_drop};
use crate::error::Result;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strictness {
    /// Keeps what lacks a partner wherever that misleads nobody: it shows where a killed run stood.
    Lenient,
    /// Keeps only what is whole.
    Whole,
    /// Keeps only what is whole and that Scalasca can replay.
    Scalasca,
}

/// What a first walk of a row finds.
#[derive(Default)]
struct RowPlan {
    ordinals_at_start: Ordinals,
    /// Receives that are posted and whose completion is left out.
    idle_posts: FxHashSet<(Nanos, RequestId)>,
    edge: Edge,
}

pub(crate) struct Pairing<'a> {
    excerpt: &'a Excerpt<'a>,
    strictness: Strictness,
    ends_to_drop: FxHashMap<RowId, Ends>,
    /// Empty when nothing has to be left out.
    plans: FxHashMap<RowId, RowPlan>,
    common: FxHashMap<CommId, Common>,
    /// Several threads of a process take turns on these, so no thread's count is the process's.
    shared_by_threads: FxHashSet<CommId>,
    dropped_ends: AtomicU64,
    dropped_collectives: AtomicU64,
}

impl<'a> Pairing<'a> {
    /// A cut is never lenient.
    pub fn new(excerpt: &'a Excerpt<'a>, strictness: Strictness) -> Result<Self> {
        let strictness = if excerpt.is_cut() { strictness.max(Strictness::Whole) } else { strictness };
        let mut pairing = Self {
            excerpt,
            strictness,
            ends_to_drop: ends_to_drop(excerpt, strictness)?,
            plans: FxHashMap::default(),
            common: FxHashMap::default(),
            shared_by_threads: FxHashSet::default(),
            dropped_ends: AtomicU64::new(0),
            dropped_collectives: AtomicU64::new(0),
        };
        let is_paired = pairing.ends_to_drop.is_empty() && query::info(excerpt.trace).collectives.incomplete == 0;
        if strictness == Strictness::Lenient && is_paired {
            return Ok(pairing);
        }
        excerpt.begin("Pairing collectives");
        let rows = excerpt.rows();
        let surveys: Vec<_> = rows.par_iter().map(|&row| pairing.survey(row)).collect::<Result<_>>()?;
        let mut last_user = FxHashMap::<CommId, Rank>::default();
        for (row, (plan, completed)) in rows.into_iter().zip(surveys) {
            let rank = excerpt.rank_of(row);
            let has_threads = excerpt.trace.process_of(row).rows.len() > 1;
            pairing.shared_by_threads.extend(completed.ended_only.into_iter().filter(|_| has_threads));
            for (comm, runs) in completed.runs {
                let is_unreplayable = strictness == Strictness::Scalasca && !excerpt.is_master(row);
                if last_user.insert(comm, rank) == Some(rank) || is_unreplayable {
                    pairing.shared_by_threads.insert(comm);
                }
                match pairing.common.entry(comm) {
                    Entry::Occupied(mut common) => common.get_mut().narrow(Common::new(runs)),
                    Entry::Vacant(first) => drop(first.insert(Common::new(runs))),
                }
            }
            pairing.plans.insert(row, plan);
        }
        if strictness > Strictness::Lenient {
            pairing.common.retain(|&comm, common| common.members >= members_present(excerpt, comm));
        }
        Ok(pairing)
    }

    /// Walks from the row's start, since ordinals are counted from there.
    fn survey(&self, row: RowId) -> Result<(RowPlan, Completed)> {
        let TimeRange { start, end } = self.excerpt.range;
        let (mut ordinals, mut at_start, mut completed) = (Ordinals::default(), None, Completed::default());
        let (mut ends, mut posts, mut idle_posts) = (self.ends_of(row), FxHashMap::default(), FxHashSet::default());
        let mut first_inside = FxHashMap::<CommId, u64>::default();
        let follows_posts = self.strictness > Strictness::Lenient || !ends.is_empty();
        let (mut approach, tables) = (Approach::default(), self.excerpt.trace.tables());
        self.excerpt.walk_range(row, TimeRange::new(Nanos(0), end), |step| {
            if step.time < start {
                approach.take(&step.event, tables);
            }
            if matches!(step.event, Event::Enter { .. } | Event::Leave { .. }) {
                return;
            }
            let Step { time, event, .. } = *step;
            let is_inside = time >= start;
            if is_inside && at_start.is_none() {
                at_start = Some(ordinals.clone());
            }
            match (event, ordinals.take(&event)) {
                (Event::CollectiveBegin { comm, request, .. }, Some(ordinal)) => {
                    completed.begin(comm, request, ordinal);
                    if is_inside {
                        first_inside.entry(comm).or_insert(ordinal);
                    }
                }
                (Event::CollectiveEnd { comm, request, .. }, _) => {
                    completed
                        .end(comm, request, |ordinal| first_inside.get(&comm).is_some_and(|&first| ordinal >= first));
                }
                _ if !(follows_posts && is_inside) => {}
                (Event::ReceivePost { request: Some(request), .. }, _) => {
                    approach.forget(request);
                    idle_posts.extend(posts.insert(request, time).map(|earlier| (earlier, request)));
                }
                (Event::RequestCancelled { request } | Event::RequestComplete { request }, _) => {
                    approach.forget(request);
                    posts.remove(&request);
                }
                (Event::Receive { request, .. }, _) => {
                    let is_kept = self.keeps_end(&mut ends, time, &event);
                    match request {
                        Some(request) if is_kept => approach.keep(request),
                        Some(request) => approach.forget(request),
                        None => {}
                    }
                    let post = request.and_then(|request| Some((posts.remove(&request)?, request)));
                    idle_posts.extend(post.filter(|_| !is_kept));
                }
                _ => {}
            }
        })?;
        if self.strictness > Strictness::Lenient {
            idle_posts.extend(posts.into_iter().map(|(request, time)| (time, request)));
        }
        Ok((
            RowPlan { ordinals_at_start: at_start.unwrap_or_default(), idle_posts, edge: approach.into_edge() },
            completed,
        ))
    }

    fn ends_of(&self, row: RowId) -> Ends {
        self.ends_to_drop.get(&row).cloned().unwrap_or_default()
    }

    #[inline]
    fn keeps_end(&self, ends: &mut Ends, time: Nanos, event: &Event) -> bool {
        let Some(channel) = event.channel() else { return true };
        if !ends.is_empty()
            && let Some(count @ 1..) = ends.get_mut(&(time, channel))
        {
            *count -= 1;
            return false;
        }
        self.excerpt.has_rank(channel.peer)
    }

    fn keeps_collective(&self, comm: CommId, ordinal: Option<u64>) -> bool {
        if comm == CommId::SELF || self.shared_by_threads.contains(&comm) {
            return self.strictness < Strictness::Scalasca;
        }
        let is_lenient = self.strictness == Strictness::Lenient;
        match (ordinal, self.common.get(&comm)) {
            (None, _) => false,
            (Some(ordinal), Some(common)) => common.holds(ordinal) || (is_lenient && common.is_in_tail(ordinal)),
            (Some(_), None) => is_lenient,
        }
    }

    /// Whether this kind of collective can be kept at all. Every member decides alike.
    fn admits(&self, op: CollectiveOp, comm: CommId, root: Option<Rank>, request: Option<RequestId>) -> bool {
        let joins_two_groups = || {
            self.excerpt.trace.tables().communicators.get(&comm).is_some_and(|found| !found.remote_members.is_empty())
        };
        if self.strictness == Strictness::Scalasca {
            let is_plain = (CollectiveOp::Barrier..=CollectiveOp::Exscan).contains(&op) && request.is_none();
            if !is_plain || joins_two_groups() {
                return false;
            }
        }
        !self.excerpt.cuts_ranks() || (root.is_none_or(|root| self.excerpt.has_rank(root)) && !joins_two_groups())
    }

    /// [`Excerpt::walk`] with what is under way at its start, and without the steps that are left out. Only a row's
    /// final walk counts those.
    #[inline(always)]
    pub fn walk(&self, row: RowId, is_final: bool, mut visit: impl FnMut(&Step)) -> Result<()> {
        let mut filter = self.plans.get(&row).map(|plan| Filter {
            pairing: self,
            idle_posts: &plan.idle_posts,
            ordinals: plan.ordinals_at_start.clone(),
            ends: self.ends_of(row),
            begun: FxHashMap::default(),
            dropped_ends: 0,
            dropped_collectives: 0,
        });
        let start = self.excerpt.range.start;
        let mut opening = self.plans.get(&row).map(|plan| plan.edge.opening(start)).unwrap_or_default();
        self.excerpt.walk(
            row,
            #[inline(always)]
            |step| {
                if !opening.is_over() {
                    opening.precede(step, &mut visit);
                }
                let is_region = matches!(step.event, Event::Enter { .. } | Event::Leave { .. });
                if is_region || filter.as_mut().is_none_or(|filter| filter.keeps(step)) {
                    visit(step);
                }
            },
        )?;
        if let Some(filter) = filter.filter(|_| is_final) {
            self.dropped_ends.fetch_add(filter.dropped_ends, Relaxed);
            self.dropped_collectives.fetch_add(filter.dropped_collectives, Relaxed);
        }
        Ok(())
    }

    /// What the final walks left out, if anything.
    pub fn note(&self) -> Option<String> {
        let (ends, collectives) = (self.dropped_ends.load(Relaxed), self.dropped_collectives.load(Relaxed));
        let why = match self.strictness {
            Strictness::Lenient => "their partners are not in the trace, and later ones would pair wrongly",
            Strictness::Whole => "their partners are not in this part of the trace",
            Strictness::Scalasca => "Scalasca could not replay them",
        };
        (ends + collectives > 0).then(|| {
            format!("{ends} sends or receives and {collectives} collective calls keep their regions and lose their records: {why}")
        })
    }
}

/// Decides on one row's steps, in order.
struct Filter<'a> {
    pairing: &'a Pairing<'a>,
    idle_posts: &'a FxHashSet<(Nanos, RequestId)>,
    ordinals: Ordinals,
    ends: Ends,
    begun: FxHashMap<(CommId, Option<RequestId>), u64>,
    dropped_ends: u64,
    dropped_collectives: u64,
}

impl Filter<'_> {
    #[inline(never)]
    fn keeps(&mut self, &Step { time, ref event, .. }: &Step) -> bool {
        let (pairing, ordinal) = (self.pairing, self.ordinals.take(event));
        match *event {
            Event::Preceded { .. } => false,
            Event::Send { .. } | Event::Receive { .. } => {
                let is_kept = pairing.keeps_end(&mut self.ends, time, event);
                self.dropped_ends += u64::from(!is_kept);
                is_kept
            }
            Event::ReceivePost { request: Some(request), .. } => !self.idle_posts.contains(&(time, request)),
            Event::CollectiveBegin { op, comm, root, request } => {
                self.begun.extend(ordinal.map(|ordinal| ((comm, request), ordinal)));
                let is_kept = pairing.admits(op, comm, root, request) && pairing.keeps_collective(comm, ordinal);
                self.dropped_collectives += u64::from(!is_kept);
                is_kept
            }
            Event::CollectiveEnd { op, comm, root, request, .. } => {
                pairing.keeps_collective(comm, self.begun.remove(&(comm, request)))
                    && pairing.admits(op, comm, root, request)
            }
            _ => true,
        }
    }
}

/// How many of a communicator's members the excerpt should have.
fn members_present(excerpt: &Excerpt, comm: CommId) -> u32 {
    let Some(communicator) = excerpt.trace.tables().communicators.get(&comm) else { return 0 };
    if !excerpt.cuts_ranks() {
        return communicator.size;
    }
    communicator.members.iter().filter(|&rank| excerpt.has_rank(rank)).count() as u32
}
