//! Puts each wait down to the work that caused it. Where the late thread was itself waiting, that share passes on to
//! the cause of its wait. Blame is counted in whole nanoseconds, so the order of the work does not change the sums.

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
use super::timeline::RegionTimes;
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::progress::Progress;
use crate::store::Offsets;
use crate::store::memory::long_list;
use crate::workers::Workers;

/// Bounds the memory of the questions and answers between workers.
const CALLS_PER_ROUND: usize = 1 << 18;
/// A wait needs the late row's calls of the same time. So all rows go on together, by as many calls as a core's cache
/// holds, which halves the time.
const CALLS_IN_CACHE: usize = 4096;
const FEWEST_CALLS_OF_A_ROW: usize = 16;
/// Where there are more rows, those of a *band* keep their shares in one list.
const MOST_BANDS: usize = 4096;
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
    /// Where its shares start among its band's.
    shares_at: AtomicU32,
}

struct Ledger<'a> {
    catalog: &'a Catalog,
    graph: &'a Graph<'a>,
    /// By row.
    offsets: Offsets,
    debts: Vec<Debt>,
    /// Each takes an equal part of every row's calls.
    rounds: usize,
    rows_per_band: usize,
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

    /// The waits that another row caused, in one round of a row's calls, each with that row.
    fn waits(&self, row: RowId, round: usize) -> impl Iterator<Item = (u32, RowId)> + use<'_> {
        if self.rounds == 1 {
            self.graph.prefetch_after(row);
        }
        let calls = &self.graph.timeline(row).calls;
        let [start, end] = [round, round + 1].map(|round| calls.len() * round / self.rounds);
        let numbered = calls[start..end].iter().zip(start as u32..);
        numbered
            .filter(move |(call, _)| call.wait().0 > 0 && call.cause != row)
            .map(|(call, number)| (number, call.cause))
    }

    fn bands(&self) -> usize {
        self.graph.timelines.len().div_ceil(self.rows_per_band)
    }

    fn rows_of(&self, band: usize) -> impl Iterator<Item = RowId> + use<'_> {
        let positions = band * self.rows_per_band..self.graph.timelines.len().min((band + 1) * self.rows_per_band);
        positions.map(|position| self.graph.row_at(position))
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
            for (call, late) in self.waits(waiter, round).filter(|&(_, late)| graph.position(late).is_none()) {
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

    /// Appends the shares of one round of a row's waits to `out`, and gives the chained part of its late-sender waits.
    fn share_out_row(
        &self,
        (row, round): (RowId, usize),
        answers: &[Vec<Batch>],
        (times, known): &mut (RegionTimes, Answers),
        out: &mut Vec<u8>,
    ) -> u128 {
        let (graph, mut chained, mut unread) = (self.graph, 0, FxHashMap::<usize, &[u8]>::default());
        for (call, late) in self.waits(row, round) {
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

    /// Each band's shares, and the chained part of the late-sender waits.
    fn share_out(&self, workers: Workers, progress: &Progress) -> Result<(Vec<Vec<u8>>, u128)> {
        progress.begin("Following the waits", (self.rounds * self.bands()) as u64);
        let (mut shares, mut chained) = (vec![Vec::new(); self.bands()], 0);
        for round in 0..self.rounds {
            let answers = self.ask_others(round, workers)?;
            let of_band = |buffers: &mut (RegionTimes, Answers), (band, out): (usize, &mut Vec<u8>)| {
                let chained: u128 =
                    self.rows_of(band).map(|row| self.share_out_row((row, round), &answers, buffers, out)).sum();
                if round + 1 == self.rounds {
                    out.shrink_to_fit();
                }
                progress.advance(1)?;
                Ok(chained)
            };
            let bands = shares
                .par_iter_mut()
                .enumerate()
                .with_min_len(self.bands().div_ceil(4 * rayon::current_num_threads()).max(1));
            chained += bands.map_init(|| self.new_buffers(), of_band).sum::<Result<u128>>()?;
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
                divide(cost, call, &shares[position / self.rows_per_band][debt.shares_at.load(Relaxed) as usize..])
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
    let (calls, rows, cores) = (offsets.total(), graph.timelines.len().max(1), rayon::current_num_threads());
    let for_cache = (calls / (CALLS_IN_CACHE * cores)).min(calls / rows / FEWEST_CALLS_OF_A_ROW);
    let rounds = for_cache.max(if workers.size > 1 { calls.div_ceil(CALLS_PER_ROUND) } else { 1 });
    let rounds = workers.all_gather(rounds)?.into_iter().max().unwrap_or(0);
    let mut debts = long_list(calls);
    debts.par_extend((0..calls).into_par_iter().map(|_| Debt::default()));
    let ledger = Ledger { catalog, graph, offsets, debts, rounds, rows_per_band: rows.div_ceil(MOST_BANDS) };
    let (shares, chained_late_senders) = ledger.share_out(workers, progress)?;

    let pay = |settled, payment| ledger.pay(&shares, settled, payment);
    // Blame passes on to earlier waits, so the last round comes first.
    let take_turns = |settled, turn: usize| {
        let (round, rows) = (rounds - 1 - turn / ledger.bands(), ledger.rows_of(turn % ledger.bands()));
        rows.flat_map(|row| ledger.waits(row, round).map(move |(call, _)| (row, call, 0))).fold(settled, pay)
    };
    let turns = rounds * ledger.bands();
    // In one round a run of rows mostly blames itself, and a short one keeps its sums in the cache.
    let together = turns.div_ceil(if rounds == 1 { MOST_RUNS } else { 4 * cores }).max(1);
    let (mut blame, mut rest) = (Blame { chained_late_senders, ..Blame::default() }, Settled::default());
    for Settled { causes, payments, .. } in
        (0..turns).into_par_iter().fold_chunks(together, Settled::default, take_turns).collect::<Vec<_>>()
    {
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
