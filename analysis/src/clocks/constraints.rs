//! What a trace says about how its clocks stand to each other.

use std::hash::BuildHasher;

use rankline_trace_format::{CollectiveOp, CommId, Nanos};
use rayon::prelude::*;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use super::curve::{Curve, WINDOWS};
use crate::catalog::Catalog;
use crate::error::Result;
use crate::matching::{End, Ends, Pairing};
use crate::progress::Progress;
use crate::workers::{Workers, joined};

const SYNCS_PER_COMMUNICATOR: u64 = 256;
/// Ranks leave a collective that moves more than this for each member at quite different times.
const LARGEST_PROMPT_BYTES: u64 = 1 << 17;
/// Bounds the memory of an all-to-all pattern. The final check still sees every message.
const MOST_PEER_CLOCKS: usize = 64;

/// A message between two clocks, in their local times. It cannot arrive before it is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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
    /// The same, counting only each of [`End::LONG_WAITS`].
    pub waited_long: [f64; End::LONG_WAITS.len()],
}

/// One clock's part in a collective that all members leave at nearly the same moment.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct SyncPart {
    pub clock: u32,
    pub last_entry: Nanos,
    pub first_exit: Nanos,
    pub is_prompt: bool,
}

impl SyncPart {
    fn absorb(&mut self, other: Self) {
        self.last_entry = self.last_entry.max(other.last_entry);
        self.first_exit = self.first_exit.min(other.first_exit);
        self.is_prompt &= other.is_prompt;
    }
}

/// What one worker saw of a [`Direction`].
#[derive(Serialize, Deserialize)]
struct Traffic {
    from: u32,
    to: u32,
    tightest: Vec<Bound>,
    count: u64,
    waited: f64,
    waited_long: [f64; End::LONG_WAITS.len()],
}

/// One worker's ends, by the clock that timed them. What it answers holds for the whole trace.
pub(super) struct ClockConstraints<'a> {
    catalog: &'a Catalog,
    ends: &'a Ends,
    progress: &'a Progress,
    processes_of: Vec<Vec<usize>>,
    workers: Workers<'a>,
}

impl<'a> ClockConstraints<'a> {
    pub fn new(catalog: &'a Catalog, ends: &'a Ends, workers: Workers<'a>, progress: &'a Progress) -> Self {
        let mut processes_of = vec![Vec::new(); catalog.clocks.len()];
        for position in ends.own.clone() {
            processes_of[catalog.processes[position].clock as usize].push(position);
        }
        Self { catalog, ends, progress, processes_of, workers }
    }

    /// Runs `gather` for each clock, with the pairs of a sender and a receiver whose messages come to it from another.
    /// A clock whose processes are with several workers has a part of its pairs on each.
    pub fn for_each_clock<T: Send + Serialize + serde::de::DeserializeOwned>(
        &self,
        gather: impl Fn(u32, Vec<Route<'_>>) -> Vec<T> + Sync,
    ) -> Result<Vec<T>> {
        let &Self { catalog, ends, progress, .. } = self;
        progress.begin("Aligning clocks", self.processes_of.len() as u64);
        let of_clock = |(to, receivers): (usize, &Vec<usize>)| {
            ends.prefetch(catalog, receivers.iter().copied());
            let routes = receivers.iter().flat_map(|&receiver| {
                let route = move |sender: usize| Route {
                    catalog,
                    ends,
                    sender,
                    receiver,
                    from: catalog.processes[sender].clock,
                };
                ends.senders_to(receiver).map(route).filter(|route| route.from as usize != to)
            });
            let gathered = gather(to as u32, routes.collect());
            progress.advance(1)?;
            Ok(gathered)
        };
        let gathered: Vec<Vec<T>> = self.processes_of.par_iter().enumerate().map(of_clock).collect::<Result<_>>()?;
        Ok(joined(self.workers.all_gather(joined(gathered))?))
    }

    pub fn directions(&self, curves: &[Curve]) -> Result<Vec<Direction>> {
        let window = |bound: &Bound| curves[bound.to as usize].window(bound.received.0);
        let quickness = |bound: &Bound| (bound.received.0 as i64 - bound.sent.0 as i64, bound.received);
        let mut traffic = self.for_each_clock(|to, mut routes| {
            routes.sort_by_key(|route| (route.from.abs_diff(to), route.from));
            let traffic = |routes: &[Route]| {
                let from = routes[0].from;
                let (mut tightest, mut count) = ([None::<Bound>; WINDOWS], 0);
                let (mut waited, mut waited_long) = (0.0, [0.0; _]);
                for route in routes {
                    route.each_message(|send, receive| {
                        let bound = Bound { from, to, sent: send.posted, received: receive.completed };
                        let best = &mut tightest[window(&bound)];
                        if best.as_ref().is_none_or(|best| quickness(&bound) < quickness(best)) {
                            *best = Some(bound);
                        }
                        count += 1;
                        // A call that waits for several messages may have been waiting for another.
                        let weight = if receive.is(End::SHARES_CALL) { 0.25 } else { 1.0 };
                        waited += if receive.is(End::WAITED) { weight } else { 0.0 };
                        for (sum, (long, _)) in waited_long.iter_mut().zip(End::LONG_WAITS) {
                            *sum += if receive.is(long) { weight } else { 0.0 };
                        }
                    });
                }
                Traffic { from, to, tightest: tightest.into_iter().flatten().collect(), count, waited, waited_long }
            };
            routes.chunk_by(|a, b| a.from == b.from).take(MOST_PEER_CLOCKS).map(traffic).collect()
        })?;
        traffic.sort_by_key(|part| (part.to, part.from.abs_diff(part.to), part.from));
        let direction = |parts: &[Traffic]| {
            let mut tightest: Vec<Bound> = parts.iter().flat_map(|part| &part.tightest).copied().collect();
            tightest.sort_by_key(|bound| (window(bound), quickness(bound)));
            tightest.dedup_by_key(|bound| window(bound));
            let count: u64 = parts.iter().map(|part| part.count).sum();
            let share = |of: &dyn Fn(&Traffic) -> f64| parts.iter().map(of).sum::<f64>() / count as f64;
            let waited = share(&|part| part.waited);
            let waited_long = std::array::from_fn(|length| share(&|part| part.waited_long[length]));
            (count > 0).then(|| Direction { from: parts[0].from, to: parts[0].to, tightest, waited, waited_long })
        };
        let by_receiver = traffic.chunk_by(|a, b| a.to == b.to);
        let kept = by_receiver.flat_map(|parts| parts.chunk_by(|a, b| a.from == b.from).take(MOST_PEER_CLOCKS));
        Ok(kept.filter_map(direction).collect())
    }

    /// For each communicator that spans clocks, one in how many of its collectives is looked at, and its size.
    fn sampling(&self) -> Result<FxHashMap<CommId, (u64, u64)>> {
        let mut sampling = Vec::new();
        for (comm, members) in self.ends.attendance(self.catalog, self.workers)? {
            let known = self.catalog.tables.communicators.get(&comm);
            let is_inter = known.is_some_and(|known| !known.remote_members.is_empty());
            if !is_inter && members.spans_clocks && self.ends.own.contains(&members.first) {
                let count = self.ends.collectives(members.first, comm).filter(|(_, end)| synchronises(end)).count();
                let stride = (count as u64).div_ceil(SYNCS_PER_COMMUNICATOR).max(1);
                sampling.push((comm, (stride, members.processes as u64)));
            }
        }
        Ok(self.workers.all_gather(sampling)?.into_iter().flatten().collect())
    }

    /// A sample of the synchronising collectives that span clocks.
    pub fn syncs(&self) -> Result<Vec<Vec<SyncPart>>> {
        let (sampling, ends) = (self.sampling()?, self.ends);
        let of_clock = |(clock, processes): (usize, &Vec<usize>)| {
            let mut parts: FxHashMap<(CommId, u64), SyncPart> = FxHashMap::default();
            for (process, comm) in
                processes.iter().flat_map(|&process| std::iter::repeat(process).zip(ends.shared_communicators(process)))
            {
                let Some(&(stride, size)) = sampling.get(&comm) else { continue };
                // Chosen by hash, as every n-th might always be the same call of a loop.
                let is_chosen = |(number, end): &(u64, End)| {
                    (FxBuildHasher.hash_one(number) >> 8).is_multiple_of(stride) && synchronises(end)
                };
                for (number, end) in ends.collectives(process, comm).filter(is_chosen) {
                    let is_prompt = end.bytes / size <= LARGEST_PROMPT_BYTES;
                    let own =
                        SyncPart { clock: clock as u32, last_entry: end.posted, first_exit: end.completed, is_prompt };
                    parts.entry((comm, number)).or_insert(own).absorb(own);
                }
            }
            parts
        };
        let own: Vec<_> = self.processes_of.par_iter().enumerate().flat_map_iter(of_clock).collect();
        let mut parts = joined(self.workers.all_gather(own)?);
        parts.par_sort_unstable_by_key(|&(instance, part)| (instance, part.clock));
        parts.dedup_by(|later, kept| {
            let is_same = (later.0, later.1.clock) == (kept.0, kept.1.clock);
            if is_same {
                kept.1.absorb(later.1);
            }
            is_same
        });
        let instances = parts.chunk_by(|a, b| a.0 == b.0).filter(|parts| parts.len() > 1);
        Ok(instances.map(|parts| parts.iter().map(|&(_, part)| part).collect()).collect())
    }
}

/// Whether no member can leave before all have entered. With nothing to move, a library may return at once.
fn synchronises(end: &End) -> bool {
    use CollectiveOp::*;
    let is_blocking = end.call_entered <= end.posted && !end.is(End::UNFINISHED | End::DOUBTFUL);
    is_blocking && (end.op == Barrier || (end.bytes > 0 && matches!(end.op, Allreduce | Allgather | Alltoall)))
}

pub(super) struct Route<'a> {
    catalog: &'a Catalog,
    ends: &'a Ends,
    sender: usize,
    receiver: usize,
    /// The sender's clock.
    pub from: u32,
}

impl Route<'_> {
    /// Visits the send and the receive of each message whose pairing is certain.
    pub fn each_message(&self, mut each: impl FnMut(&End, &End)) {
        self.ends.pair(self.catalog, Some(self.sender), self.receiver, &mut |pairing| {
            if let Pairing::Matched { send, receive, doubtful: false } = pairing {
                each(send, receive);
            }
        });
    }
}
