//! Each collective as all its members made it: who came last, and whether they agree.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use rankline_trace_format::{CollectiveOp, CommId, Nanos, Rank, TimeRange};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::timeline::Meeting;
use super::waits::WaitKind;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::matching::{End, Ends};
use crate::progress::Progress;
use crate::workers::Workers;

/// Collectives are kept, and dealt among workers, in runs of this many.
const PAGE: u64 = 256;

/// Who depends on whom.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    AllToAll,
    FromRoot,
    ToRoot,
}

/// With the kind of wait that a late member causes. Scans and neighbourhood collectives have partners of their own.
pub(super) fn flow(part: &End) -> Option<(Flow, WaitKind)> {
    use CollectiveOp::*;
    Some(match part.op {
        Barrier if part.is(End::ON_WINDOW) => (Flow::AllToAll, WaitKind::Fence),
        Barrier if part.is(End::ON_FILE) => (Flow::AllToAll, WaitKind::CollectiveIo),
        Barrier => (Flow::AllToAll, WaitKind::Barrier),
        Allreduce | Allgather | Allgatherv | Alltoall | Alltoallv | Alltoallw | ReduceScatter | ReduceScatterBlock => {
            (Flow::AllToAll, WaitKind::AllToAll)
        }
        Bcast | Scatter | Scatterv => (Flow::FromRoot, WaitKind::LateBroadcast),
        Reduce | Gather | Gatherv => (Flow::ToRoot, WaitKind::EarlyReduce),
        CreateCommunicator | FreeCommunicator => (Flow::AllToAll, WaitKind::Management),
        _ => return None,
    })
}

pub(super) fn is_root(catalog: &Catalog, part: &End) -> bool {
    part.root == Some(catalog.rows[part.row.index()].rank)
}

/// Whether the replay follows the posting of `end`.
#[inline]
pub(super) fn is_replayed(window: TimeRange, end: &End) -> bool {
    end.posted > window.start
}

pub(super) fn is_inter(catalog: &Catalog, comm: CommId) -> bool {
    catalog.tables.communicators.get(&comm).is_some_and(|known| !known.remote_members.is_empty())
}

/// One collective. Adding its parts in any order gives the same.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct CollectiveInstance {
    /// The operation and the root; `None` while it has no part.
    call: Option<(CollectiveOp, Option<Rank>)>,
    pub is_disputed: bool,
    /// Some member was in it when its recording was cut off.
    pub is_open: bool,
    /// The entry that ends the others' wait.
    pub late: Option<(Nanos, RowId)>,
    /// The last entry of those who are awaited, and how many of them the replay follows.
    pub gathered: Nanos,
    pub arrivals: u32,
    /// How many of those who are awaited are in the trace.
    pub awaited: u32,
}

impl CollectiveInstance {
    fn of_part(catalog: &Catalog, window: TimeRange, part: &End, is_inter: bool) -> Self {
        let (flow, is_root) = (flow(part).map(|(flow, _)| flow), is_root(catalog, part));
        let is_awaited = flow != Some(Flow::FromRoot) || is_root;
        let may_be_late = is_awaited && !(flow == Some(Flow::ToRoot) && is_root);
        Self {
            // Libraries do not mind in which order the files of one communicator are used.
            call: Some((
                if part.is_implied() { CollectiveOp::Barrier } else { part.op },
                part.root.filter(|_| !is_inter),
            )),
            is_disputed: false,
            is_open: part.is(End::UNFINISHED) && !catalog.process_of(part.row).finished(),
            late: may_be_late.then_some((part.post_call_entered(), part.row)),
            gathered: if is_awaited { part.post_call_entered() } else { Nanos(0) },
            arrivals: (is_awaited && is_replayed(window, part)).into(),
            awaited: is_awaited.into(),
        }
    }

    fn add(&mut self, other: Self) {
        let Some((op, _)) = other.call else { return };
        self.is_disputed |= other.is_disputed || self.call.is_some_and(|call| Some(call) != other.call);
        self.is_open |= other.is_open;
        self.call = other.call;
        // A root waits for the first to bring it something; all others wait for the last.
        let both = self.late.into_iter().chain(other.late);
        self.late = if matches!(op, CollectiveOp::Reduce | CollectiveOp::Gather | CollectiveOp::Gatherv) {
            both.min()
        } else {
            both.max()
        };
        self.gathered = self.gathered.max(other.gathered);
        self.arrivals += other.arrivals;
        self.awaited += other.awaited;
    }
}

type PageKey = (CommId, u64);
type Pages = FxHashMap<PageKey, Vec<CollectiveInstance>>;

fn add_page(page: &mut Vec<CollectiveInstance>, more: Vec<CollectiveInstance>) {
    page.resize(page.len().max(more.len()), CollectiveInstance::default());
    page.iter_mut().zip(more).for_each(|(known, more)| known.add(more));
}

/// A process's parts on `comm` whose numbers are certain.
fn parts(ends: &Ends, process: usize, comm: CommId) -> impl Iterator<Item = (u64, End)> + '_ {
    ends.collectives(process, comm).filter(|(_, part)| !part.is(End::DOUBTFUL))
}

struct Page {
    key: PageKey,
    /// The id of its first instance.
    first: u32,
    /// The other workers that have parts in it.
    sharers: Vec<u32>,
}

/// The collectives that one worker's processes have a part in. Ids are that worker's own.
pub(super) struct CollectiveInstances {
    pub all: Vec<CollectiveInstance>,
    /// Sorted.
    pages: Vec<Page>,
    meetings: BTreeMap<CommId, Meeting>,
    /// Of the pages that this worker has added up.
    pub disputed: u64,
}

impl CollectiveInstances {
    pub fn new(
        catalog: &Catalog,
        ends: &Ends,
        window: TimeRange,
        workers: Workers,
        progress: &Progress,
    ) -> Result<Self> {
        let add_process = |mut pages: Pages, process: usize| -> Result<Pages> {
            for comm in ends.shared_communicators(process) {
                let (is_inter, mut parts) = (is_inter(catalog, comm), parts(ends, process, comm).peekable());
                while let Some(page_number) = parts.peek().map(|(number, _)| number / PAGE) {
                    let page = pages.entry((comm, page_number)).or_default();
                    while let Some((number, part)) = parts.next_if(|(number, _)| number / PAGE == page_number) {
                        let place = (number % PAGE) as usize;
                        page.resize(page.len().max(place + 1), CollectiveInstance::default());
                        page[place].add(CollectiveInstance::of_part(catalog, window, &part, is_inter));
                    }
                }
            }
            progress.check()?;
            Ok(pages)
        };
        let merge = |mut pages: Pages, more: Pages| {
            more.into_iter().for_each(|(key, more)| add_page(pages.entry(key).or_default(), more));
            Ok(pages)
        };
        let own =
            ends.own.clone().into_par_iter().try_fold(Pages::default, add_process).try_reduce(Pages::default, merge)?;

        // Each page is added up by one worker, and goes back to those who sent a part of it.
        let mut outboxes = workers.outboxes();
        own.into_iter()
            .for_each(|page| outboxes[(FxBuildHasher.hash_one(page.0) >> 8) as usize % workers.size].push(page));
        let mut sums: FxHashMap<PageKey, (Vec<CollectiveInstance>, Vec<u32>)> = FxHashMap::default();
        for (pages, worker) in workers.all_to_all(outboxes)?.into_iter().zip(0..) {
            for (key, more) in pages {
                let (page, sharers) = sums.entry(key).or_default();
                add_page(page, more);
                sharers.push(worker);
            }
        }
        let disputed = sums.values().flat_map(|(page, _)| page).filter(|instance| instance.is_disputed).count() as u64;
        let mut outboxes = workers.outboxes();
        for (key, (page, sharers)) in sums {
            for &worker in &sharers {
                let others: Vec<u32> = sharers.iter().copied().filter(|&other| other != worker).collect();
                outboxes[worker as usize].push((key, page.clone(), others));
            }
        }
        let mut summed: Vec<_> = workers.all_to_all(outboxes)?.into_iter().flatten().collect();
        summed.sort_unstable_by_key(|&(key, ..)| key);

        let meeting = |comm: CommId, processes| {
            if processes == catalog.processes.len() { Meeting::EVERYONE } else { Meeting::on(comm) }
        };
        let attendance = ends.attendance(catalog, workers)?.into_iter();
        let meetings = attendance.map(|(comm, members)| (comm, meeting(comm, members.processes))).collect();
        let (mut all, mut pages) = (Vec::with_capacity(summed.iter().map(|page| page.1.len()).sum()), Vec::new());
        for (key, page, sharers) in summed {
            pages.push(Page { key, first: all.len() as u32, sharers });
            all.extend(page);
        }
        Ok(Self { all, pages, meetings, disputed })
    }

    pub fn meeting(&self, comm: CommId) -> Meeting {
        self.meetings[&comm]
    }

    pub fn id(&self, comm: CommId, number: u64) -> u32 {
        let page = self.pages.partition_point(|page| page.key < (comm, number / PAGE));
        self.pages[page].first + (number % PAGE) as u32
    }

    /// The communicator and the number of an instance, and the other workers that know it.
    pub fn identify(&self, id: u32) -> (CommId, u64, &[u32]) {
        let Page { key, first, sharers } = &self.pages[self.pages.partition_point(|page| page.first <= id) - 1];
        (key.0, key.1 * PAGE + u64::from(id - first), sharers)
    }

    /// A process's parts on `comm`, each with its number, and with its instance's id unless that is in doubt.
    pub fn parts<'a>(
        &'a self,
        ends: &'a Ends,
        process: usize,
        comm: CommId,
    ) -> impl Iterator<Item = (u64, Option<u32>, End)> + 'a {
        let mut page = None;
        ends.collectives(process, comm).map(move |(number, part)| {
            let id = (!part.is(End::DOUBTFUL)).then(|| {
                let start = number - number % PAGE;
                let known = page.filter(|&(known, _)| known == start);
                let (_, first) = *page.insert(known.unwrap_or_else(|| (start, self.id(comm, start))));
                first + (number % PAGE) as u32
            });
            (number, id, part)
        })
    }
}
