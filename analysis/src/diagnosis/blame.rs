//! Puts each wait down to the work that caused it. Where the late thread was itself waiting, that share passes on to
//! the cause of its wait. Blame is counted in whole nanoseconds, so the order of the work does not change the sums.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicU32, AtomicU64};

use rankline_trace_format::RegionId;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::attribution::{Answer, Answers, Question, Target, divide};
use super::graph::Graph;
use super::tally::merge_sums;
use super::tiles::Tiles;
use super::timeline::RegionTimes;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::progress::Progress;
use crate::store::Offsets;
use crate::store::memory::long_list;
use crate::workers::Workers;

/// Where each row is in one tile, a run of tiles mostly blames itself, and a short one keeps its sums in the cache.
const MOST_RUNS: usize = 256;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Blame {
    /// Nanoseconds of others' waiting, by the position of the process and the region that caused it. Sorted.
    pub causes: Vec<((u32, RegionId), u128)>,
    /// The part of the late-sender waits in which the sender was itself waiting for a late sender.
    pub chained_late_senders: u128,
}

impl Blame {
    pub fn add(mut self, other: Self) -> Self {
        self.chained_late_senders += other.chained_late_senders;
        merge_sums(&mut self.causes, other.causes, |sum, more| *sum += more);
        self
    }
}

/// What a call owes, beyond its own wait.
#[derive(Default)]
struct Debt {
    passed_on: AtomicU64,
    /// How many waits have yet to pass something on to it. Its own turn counts as one more.
    awaited: AtomicU32,
    /// Where its shares start among its tile's.
    shares_at: AtomicU32,
}

struct Ledger<'a> {
    catalog: &'a Catalog,
    graph: &'a Graph<'a>,
    /// By row.
    offsets: Offsets,
    debts: Vec<Debt>,
    tiles: Tiles<'a>,
}

/// The questions of one row to one worker, in the order of its calls, or the answers to them.
#[derive(Serialize, Deserialize)]
struct Batch {
    waiter: RowId,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

/// Questions and answers cross between workers by the million, so they stay encoded until they are used.
fn append(value: &impl Serialize, bytes: &mut Vec<u8>) {
    *bytes = postcard::to_extend(value, std::mem::take(bytes)).expect("it has a known length");
}

fn take<T: DeserializeOwned>(bytes: &mut &[u8]) -> Option<T> {
    let (value, rest) = postcard::take_from_bytes(bytes).ok()?;
    *bytes = rest;
    Some(value)
}

/// An amount that passes on to a call of a row.
type Payment = (RowId, u32, u64);

#[derive(Default)]
struct Settled {
    causes: FxHashMap<(u32, RegionId), u128>,
    /// To other workers' rows.
    payments: Vec<Payment>,
    due: Vec<Payment>,
}

impl Ledger<'_> {
    fn debt(&self, row: RowId, call: u32) -> &Debt {
        &self.debts[self.offsets.of(row.index() - self.graph.row_at(0).index()).start + call as usize]
    }

    /// The waits among some `calls` of a row that another row caused, each with that row.
    fn waits(&self, row: RowId, calls: Range<usize>) -> impl Iterator<Item = (u32, RowId)> + use<'_> {
        if self.tiles.rounds == 1 {
            self.graph.prefetch_after(row);
        }
        let numbered = self.graph.timeline(row).calls[calls.clone()].iter().zip(calls.start as u32..);
        numbered
            .filter(move |(call, _)| call.wait().0 > 0 && call.cause != row)
            .map(|(call, number)| (number, call.cause))
    }

    fn answer<'b>(&self, question: &Question, times: &mut RegionTimes, answers: &'b mut Answers) -> &'b Answer {
        let answer = question.answer(self.graph, times, answers);
        for &(target, _) in &answer.waits {
            if let Target::Wait(call) = target {
                self.debt(question.late, call).awaited.fetch_add(1, Relaxed);
            }
        }
        answer
    }

    /// A thread's buffers for working out answers.
    fn new_buffers(&self) -> (RegionTimes, Answers) {
        (RegionTimes::new(self.catalog.tables.regions.len()), Answers::new())
    }

    /// Each worker's answers for this round's waits that its rows caused, sorted by waiter.
    fn ask_others(&self, round: usize, workers: Workers) -> Result<Vec<Vec<Batch>>> {
        let (graph, mut outboxes) = (self.graph, workers.outboxes::<Batch>());
        for waiter in graph.partition.rows().map(RowId).filter(|_| workers.size > 1) {
            for (call, late) in
                self.waits(waiter, self.tiles.calls(waiter, round)).filter(|&(_, late)| graph.position(late).is_none())
            {
                let outbox = &mut outboxes[graph.partition.worker_of(late)];
                if outbox.last().is_none_or(|batch| batch.waiter != waiter) {
                    outbox.push(Batch { waiter, bytes: Vec::new() });
                }
                append(&Question::new(graph, waiter, call), &mut outbox.last_mut().expect("it has one").bytes);
            }
        }
        let answer = |(times, known): &mut (RegionTimes, Answers), Batch { waiter, bytes: asked }| {
            let (mut input, mut bytes) = (&asked[..], Vec::with_capacity(2 * asked.len()));
            while let Some(question) = take(&mut input) {
                append(self.answer(&question, times, known), &mut bytes);
            }
            Batch { waiter, bytes }
        };
        let answer_all = |asked: Vec<Batch>| asked.into_par_iter().map_init(|| self.new_buffers(), answer).collect();
        workers.all_to_all(workers.all_to_all(outboxes)?.into_par_iter().map(answer_all).collect())
    }

    /// Appends the shares of the waits among some `calls` of a row to `out`, and gives the chained part of its late-sender waits.
    fn share_out_row(
        &self,
        (row, calls): (RowId, Range<usize>),
        answers: &[Vec<Batch>],
        (times, known): &mut (RegionTimes, Answers),
        out: &mut Vec<u8>,
    ) -> u128 {
        let (graph, mut chained, mut unread) = (self.graph, 0, FxHashMap::<usize, &[u8]>::default());
        for (call, late) in self.waits(row, calls) {
            let answer = if graph.position(late).is_some() {
                self.answer(&Question::new(graph, row, call), times, known)
            } else {
                let worker = graph.partition.worker_of(late);
                let batches = &answers[worker];
                let whole = || &batches[batches.partition_point(|batch| batch.waiter < row)].bytes[..];
                &take(unread.entry(worker).or_insert_with(whole)).expect("each is answered")
            };
            let debt = self.debt(row, call);
            debt.awaited.fetch_add(1, Relaxed);
            debt.shares_at.store(out.len() as u32, Relaxed);
            chained += u128::from(answer.conclude(graph, row, call, times, out));
        }
        chained
    }

    /// Each tile's shares, and the chained part of the late-sender waits.
    fn share_out(&self, workers: Workers, progress: &Progress) -> Result<(Vec<Vec<u8>>, u128)> {
        progress.begin("Following the waits", self.tiles.len() as u64);
        let (mut shares, mut chained) = (vec![Vec::new(); self.tiles.len()], 0);
        // One who has nobody to ask takes all rounds at once.
        let at_once = if workers.size > 1 { self.tiles.per_round } else { self.tiles.len() };
        for (round, own) in shares.chunks_mut(at_once).enumerate() {
            let answers = self.ask_others(round, workers)?;
            let of_tile = |buffers: &mut (RegionTimes, Answers), (tile, out): (usize, &mut Vec<u8>)| {
                let parts = self.tiles.parts(round * at_once + tile);
                let chained: u128 = parts.map(|part| self.share_out_row(part, &answers, buffers, out)).sum();
                out.shrink_to_fit();
                progress.advance(1)?;
                Ok(chained)
            };
            chained += own.par_iter_mut().enumerate().map_init(|| self.new_buffers(), of_tile).sum::<Result<u128>>()?;
        }
        Ok((shares, chained))
    }

    /// Makes a payment, and divides the cost of each wait that then has all that it awaited.
    fn pay(&self, shares: &[Vec<u8>], mut settled: Settled, payment: Payment) -> Settled {
        settled.due.push(payment);
        while let Some((row, call, amount)) = settled.due.pop() {
            let Some(position) = self.graph.position(row) else {
                settled.payments.push((row, call, amount));
                continue;
            };
            let debt = self.debt(row, call);
            if amount > 0 {
                let _ = debt.passed_on.fetch_update(Relaxed, Relaxed, |sum| Some(sum.saturating_add(amount)));
            }
            if debt.awaited.fetch_sub(1, AcqRel) > 1 {
                continue;
            }
            let wait = self.graph.call(row, call);
            let cost = debt.passed_on.load(Relaxed).saturating_add(if wait.kind.is_some() { wait.wait().0 } else { 0 });
            let process = self.catalog.rows[wait.cause.index()].process;
            for (target, part) in
                divide(cost, call, &shares[self.tiles.holding(position, call)][debt.shares_at.load(Relaxed) as usize..])
            {
                match target {
                    Target::Region(_) if part == 0 => {}
                    Target::Region(region) => *settled.causes.entry((process, region)).or_default() += u128::from(part),
                    Target::Wait(call) => settled.due.push((wait.cause, call, part)),
                }
            }
        }
        settled
    }
}

/// What this worker has found; all workers' add up to the whole.
pub(super) fn blame(graph: &Graph, catalog: &Catalog, workers: Workers, progress: &Progress) -> Result<Blame> {
    let offsets: Offsets = graph.timelines.iter().map(|timeline| timeline.calls.len()).collect();
    let (mut debts, tiles) = (long_list(offsets.total()), Tiles::new(graph, offsets.total(), workers)?);
    debts.par_extend((0..offsets.total()).into_par_iter().map(|_| Debt::default()));
    let ledger = Ledger { catalog, graph, offsets, debts, tiles };
    let (shares, chained_late_senders) = ledger.share_out(workers, progress)?;

    let (pay, tiles) = (|settled, payment| ledger.pay(&shares, settled, payment), &ledger.tiles);
    let take_turns = |settled, tile| {
        let turns = |(row, calls)| ledger.waits(row, calls).map(move |(call, _)| (row, call, 0));
        tiles.parts(tile).flat_map(turns).fold(settled, pay)
    };
    let together = tiles.len().div_ceil(if tiles.rounds == 1 { MOST_RUNS } else { 4 * rayon::current_num_threads() });
    // Blame passes on to earlier waits, so the last round comes first.
    let runs = (0..tiles.len()).into_par_iter().rev().fold_chunks(together, Settled::default, take_turns);
    let (mut blame, mut rest) = (Blame { chained_late_senders, ..Blame::default() }, Settled::default());
    for Settled { causes, payments, .. } in runs.collect::<Vec<_>>() {
        blame.causes.extend(causes);
        rest.payments.extend(payments);
    }
    loop {
        progress.check()?;
        let mut outboxes = workers.outboxes();
        rest.payments.drain(..).for_each(|payment| outboxes[graph.partition.worker_of(payment.0)].push(payment));
        let Some(payments) = workers.relay(outboxes)? else { break };
        rest = payments.into_iter().fold(rest, pay);
    }
    Ok(blame.add(Blame { causes: rest.causes.into_iter().collect(), ..Blame::default() }))
}
