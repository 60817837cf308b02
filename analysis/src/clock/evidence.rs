//! What a trace says about how its clocks stand to each other.

use std::hash::BuildHasher;

use rankline_trace_format::{CollectiveOp, CommId};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::curve::{Curve, WINDOWS};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::matching::{End, Ends, Pairing};
use crate::progress::Progress;
use crate::time::Nanos;

const SYNCS_PER_COMMUNICATOR: u64 = 256;
/// Ranks leave a collective that moves more than this for each member at quite different times.
const LARGEST_PROMPT_BYTES: u64 = 1 << 17;
/// Bounds the memory of an all-to-all pattern. The final check still sees every message.
const MOST_PEER_CLOCKS: usize = 64;

/// A message between two clocks, in their local times. It cannot arrive before it is sent.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bound {
    pub from: u32,
    pub to: u32,
    pub sent: Nanos,
    pub received: Nanos,
}

impl Bound {
    pub fn slack(&self, curves: &[Curve]) -> f64 {
        curves[self.to as usize].time(self.received.0 as f64) - curves[self.from as usize].time(self.sent.0 as f64)
    }
}

/// The messages from one clock to another.
pub(super) struct Direction {
    pub from: u32,
    pub to: u32,
    /// The quickest in each window of time.
    pub tightest: Vec<Bound>,
    /// From 0 to 1: how often the receiver was waiting for just this message, and so saw it arrive.
    pub waited: f64,
}

/// One clock's part in a collective that all members leave at nearly the same moment.
#[derive(Clone, Copy)]
pub(super) struct SyncPart {
    pub clock: u32,
    pub last_entry: Nanos,
    pub first_exit: Nanos,
    pub is_prompt: bool,
}

/// The ends of a trace, by the clock that timed them.
pub(super) struct Witness<'a> {
    catalog: &'a Catalog,
    ends: &'a Ends,
    progress: &'a Progress,
    processes_of: Vec<Vec<usize>>,
}

impl<'a> Witness<'a> {
    pub fn new(catalog: &'a Catalog, ends: &'a Ends, progress: &'a Progress) -> Self {
        let mut processes_of = vec![Vec::new(); catalog.clocks.len()];
        for (position, process) in catalog.processes.iter().enumerate() {
            processes_of[process.clock as usize].push(position);
        }
        Self { catalog, ends, progress, processes_of }
    }

    /// Runs `gather` for each clock, with the pairs of a sender and a receiver whose messages come to it from another.
    pub fn for_each_clock<T: Send>(&self, gather: impl Fn(u32, Vec<Route<'_>>) -> Vec<T> + Sync) -> Result<Vec<T>> {
        self.progress.begin("Aligning clocks", self.processes_of.len() as u64);
        let of_clock = |(to, receivers): (usize, &Vec<usize>)| {
            let routes = receivers.iter().flat_map(|&receiver| {
                let route = move |sender: usize| Route {
                    witness: self,
                    sender,
                    receiver,
                    from: self.catalog.processes[sender].clock,
                };
                self.ends.senders_to(receiver).map(route).filter(|route| route.from as usize != to)
            });
            let gathered = gather(to as u32, routes.collect());
            self.progress.advance(1)?;
            Ok(gathered)
        };
        let gathered: Vec<Vec<T>> = self.processes_of.par_iter().enumerate().map(of_clock).collect::<Result<_>>()?;
        Ok(gathered.into_iter().flatten().collect())
    }

    pub fn directions(&self, curves: &[Curve]) -> Result<Vec<Direction>> {
        self.for_each_clock(|to, mut routes| {
            routes.sort_by_key(|route| route.from);
            let direction = |routes: &[Route]| {
                let from = routes[0].from;
                let mut tightest = [(i64::MAX, Nanos(0), Nanos(0)); WINDOWS];
                let (mut count, mut waited) = (0u64, 0.0);
                for route in routes {
                    route.each_message(|send, receive| {
                        let flight = receive.completed.0 as i64 - send.posted.0 as i64;
                        let best = &mut tightest[curves[to as usize].window(receive.completed.0)];
                        if flight < best.0 {
                            *best = (flight, send.posted, receive.completed);
                        }
                        count += 1;
                        // A call that waits for several messages may have been waiting for another.
                        if receive.is(End::WAITED) {
                            waited += if receive.is(End::SHARES_CALL) { 0.25 } else { 1.0 };
                        }
                    });
                }
                let found = tightest.into_iter().filter(|best| best.0 != i64::MAX);
                let tightest = found.map(|(_, sent, received)| Bound { from, to, sent, received }).collect();
                (count > 0).then(|| Direction { from, to, tightest, waited: waited / count as f64 })
            };
            let mut by_clock: Vec<_> = routes.chunk_by(|a, b| a.from == b.from).collect();
            by_clock.sort_by_key(|routes| routes[0].from.abs_diff(to));
            by_clock.into_iter().take(MOST_PEER_CLOCKS).filter_map(direction).collect()
        })
    }

    /// A sample of the synchronising collectives that span clocks.
    pub fn syncs(&self) -> Vec<Vec<SyncPart>> {
        let communicators = &self.catalog.tables.communicators;
        let clock_of = |process: u32| self.catalog.processes[process as usize].clock;
        let mut sampled: Vec<Vec<(CommId, u64, u64)>> = vec![Vec::new(); self.catalog.processes.len()];
        for (comm, members) in self.ends.instances() {
            let is_inter = communicators.get(&comm).is_some_and(|known| !known.remote_members.is_empty());
            if !is_inter && members.iter().any(|&member| clock_of(member) != clock_of(members[0])) {
                let count =
                    self.ends.collectives(members[0] as usize, comm).filter(|(_, end)| synchronises(end)).count()
                        as u64;
                let entry = (comm, count.div_ceil(SYNCS_PER_COMMUNICATOR).max(1), members.len() as u64);
                members.iter().for_each(|&member| sampled[member as usize].push(entry));
            }
        }
        let of_clock = |(clock, processes): (usize, &Vec<usize>)| {
            let mut parts: FxHashMap<(CommId, u64), SyncPart> = FxHashMap::default();
            for (&process, &(comm, stride, size)) in
                processes.iter().flat_map(|process| std::iter::repeat(process).zip(&sampled[*process]))
            {
                // Chosen by hash, as every n-th might always be the same call of a loop.
                let is_chosen = |(number, end): &(u64, End)| {
                    (FxBuildHasher.hash_one(number) >> 8).is_multiple_of(stride) && synchronises(end)
                };
                for (number, end) in self.ends.collectives(process, comm).filter(is_chosen) {
                    let is_prompt = end.bytes / size <= LARGEST_PROMPT_BYTES;
                    let own =
                        SyncPart { clock: clock as u32, last_entry: end.posted, first_exit: end.completed, is_prompt };
                    let part = parts.entry((comm, number)).or_insert(own);
                    (part.last_entry, part.first_exit) =
                        (part.last_entry.max(own.last_entry), part.first_exit.min(own.first_exit));
                }
            }
            parts
        };
        let mut parts: Vec<_> = self.processes_of.par_iter().enumerate().flat_map_iter(of_clock).collect();
        parts.par_sort_unstable_by_key(|&(instance, part)| (instance, part.clock));
        let instances = parts.chunk_by(|a, b| a.0 == b.0).filter(|parts| parts.len() > 1);
        instances.map(|parts| parts.iter().map(|&(_, part)| part).collect()).collect()
    }
}

/// Whether no member can leave before all have entered. With nothing to move, a library may return at once.
fn synchronises(end: &End) -> bool {
    use CollectiveOp::*;
    let is_blocking = end.call_entered <= end.posted && !end.is(End::UNFINISHED | End::DOUBTFUL);
    is_blocking && (end.op == Barrier || (end.bytes > 0 && matches!(end.op, Allreduce | Allgather | Alltoall)))
}

pub(super) struct Route<'a> {
    witness: &'a Witness<'a>,
    sender: usize,
    receiver: usize,
    /// The sender's clock.
    pub from: u32,
}

impl Route<'_> {
    /// Visits the send and the receive of each message whose pairing is certain.
    pub fn each_message(&self, mut each: impl FnMut(&End, &End)) {
        self.witness.ends.pair(self.witness.catalog, self.sender, self.receiver, &mut |pairing| {
            if let Pairing::Matched { send, receive, doubtful: false } = pairing {
                each(send, receive);
            }
        });
    }
}
