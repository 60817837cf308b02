//! Finds the call that launched each kernel and copy. OTF2 does not say, so it has to follow from their order.

use std::collections::{BTreeMap, VecDeque};

use otf2_sys::{Event as Record, EventFile, EventSink};
use rankline_analysis::Progress;
use rankline_trace_format::{Paradigm, Rank, Role, ThreadId, ThreadKind, Ticks};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::{ArchiveInput, location};

/// By the position of a stream and the start of its work, the thread that launched it and the entry of that call.
pub(super) type Launches = FxHashMap<(usize, Ticks), (ThreadId, Ticks)>;

/// A call that launches, or a piece of work.
#[derive(Clone, Copy)]
struct Visit {
    position: usize,
    thread: ThreadId,
    entered: Ticks,
    /// For a call that returns only once its copy has begun.
    blocks_until: Option<Ticks>,
    is_copy: bool,
    /// Score-P can give a launch and its kernel the same "callsite id".
    site: Option<u64>,
}

struct Scan<'a> {
    source: &'a ArchiveInput<'a>,
    progress: &'a Progress,
    position: usize,
    depth: usize,
    /// The depth around the last visit, and whether that blocks, while it is open.
    open: Option<(usize, bool)>,
    visits: Vec<Visit>,
}

impl EventSink for Scan<'_> {
    fn take(&mut self, time: u64, record: Record<'_>, _: &otf2_sys::Attributes) {
        let (location, entered) = (&self.source.layout.locations[self.position], self.source.clock.tick(time));
        let is_stream = location.kind == ThreadKind::Accelerator;
        let (position, thread) = (self.position, location.thread);
        let visit = |is_copy| Visit { position, thread, entered, blocks_until: None, is_copy, site: None };
        let regions = &self.source.regions;
        match record {
            Record::Enter { region } => self.enter(regions.id(region), is_stream, visit),
            Record::CallingContextEnter { context, .. } => self.enter(regions.id_of_context(context), is_stream, visit),
            Record::Leave { .. } | Record::CallingContextLeave { .. } => {
                self.depth = self.depth.saturating_sub(1);
                if let Some(((_, blocks), last)) =
                    self.open.take_if(|(depth, _)| *depth == self.depth).zip(self.visits.last_mut())
                {
                    last.blocks_until = blocks.then_some(entered);
                }
            }
            Record::RmaPut { .. } | Record::RmaGet { .. } if is_stream => self.visits.push(visit(true)),
            // The call has done the copy itself.
            Record::RmaPut { .. } | Record::RmaGet { .. } if self.open.take().is_some() => _ = self.visits.pop(),
            Record::ParameterUnsignedInt { value, .. } if self.open.is_some() => {
                self.visits.last_mut().into_iter().for_each(|last| last.site = Some(value));
            }
            _ => {}
        }
    }

    fn go_on(&mut self, _: u64) -> bool {
        self.progress.check().is_ok()
    }
}

impl Scan<'_> {
    fn enter(&mut self, region: rankline_trace_format::RegionId, is_stream: bool, visit: impl Fn(bool) -> Visit) {
        let region = self.source.regions.definition(region);
        let is_copy = match region.role {
            Role::Artificial => None,
            role if is_stream => Some(role == Role::Copy).filter(|_| !region.name.starts_with("Fill")),
            _ if region.paradigm != Paradigm::Accelerator || region.name.contains("Memset") => None,
            Role::Launch | Role::DeviceWait if region.name.contains("Memcpy") => Some(true),
            role => (role == Role::Launch).then_some(false),
        };
        if let Some(is_copy) = is_copy.filter(|_| self.open.is_none()) {
            self.open = Some((self.depth, region.role == Role::DeviceWait));
            self.visits.push(visit(is_copy));
        }
        self.depth += 1;
    }
}

/// Both are by time. A pair is given only where no other is possible.
fn pair(calls: &[Visit], work: &[Visit], mut link: impl FnMut(&Visit, &Visit)) {
    if calls.len() != work.len() {
        // Some calls launched nothing, or a whole graph.
        for piece in work {
            let call = calls[..calls.partition_point(|call| call.entered <= piece.entered)].last();
            let is_its = |call: &&Visit| call.blocks_until.is_some_and(|left| piece.entered < left);
            call.filter(is_its).into_iter().for_each(|call| link(call, piece));
        }
        return;
    }
    let is_one_queue = work.iter().all(|piece| piece.position == work[0].position);
    let (mut calls, mut pending, mut is_in_doubt) = (calls.iter().peekable(), VecDeque::new(), false);
    for piece in work {
        pending.extend(std::iter::from_fn(|| calls.next_if(|call| call.entered <= piece.entered)));
        is_in_doubt |= pending.len() > 1 && !is_one_queue;
        // Work before its launch shows that the order is not what it seems.
        let Some(call) = pending.pop_front() else { return };
        if !is_in_doubt {
            link(call, piece);
        }
        is_in_doubt &= !pending.is_empty();
    }
}

fn of_rank(source: &ArchiveInput, rank: Rank, progress: &Progress) -> Launches {
    let locations = source.layout.of_rank(rank).filter(|(_, location)| location.kind != ThreadKind::Metric);
    let (mut launches, mut groups) = (Launches::default(), BTreeMap::<_, [Vec<Visit>; 2]>::new());
    if locations.clone().all(|(_, location)| location.kind != ThreadKind::Accelerator) {
        return launches;
    }
    for (position, location) in locations {
        let mut scan = Scan { source, progress, position, depth: 0, open: None, visits: Vec::new() };
        // The import proper reports what is wrong with a file.
        if let Ok(file) = EventFile::examine(&source.archive.events_of(location.id), source.chunk_bytes.events) {
            let _ = location::read_events(source, location, &file, &mut scan);
        }
        let side = usize::from(location.kind == ThreadKind::Accelerator);
        scan.visits
            .into_iter()
            .for_each(|visit| groups.entry((visit.is_copy, visit.site)).or_default()[side].push(visit));
    }
    for mut sides in groups.into_values() {
        sides.iter_mut().for_each(|visits| visits.sort_by_key(|visit| visit.entered));
        pair(&sides[0], &sides[1], |call, work| {
            _ = launches.insert((work.position, work.entered), (call.thread, call.entered))
        });
    }
    launches
}

pub(super) fn find(source: &ArchiveInput, progress: &Progress) -> Launches {
    let ranks = (0..source.layout.processes.len() as u32).into_par_iter();
    ranks.flat_map_iter(|rank| of_rank(source, Rank(rank), progress)).collect()
}
