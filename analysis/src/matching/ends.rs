//! The logs of many processes, brought together by receiver.

use std::ops::Range;

use rankline_trace_format::Rank;
use serde::{Deserialize, Serialize};

use super::log::{LogKey, LogReader};
use super::scratch::Stowed;
use super::unfinished::Stop;
use crate::catalog::{Catalog, Partition};
use crate::error::Result;
use crate::events::EventStore;
use crate::store::Offsets;
use crate::store::memory::prefetch;
use crate::workers::Workers;

/// One process's logs. Within a channel each is in the order of posting.
#[derive(Default)]
pub(crate) struct ProcessEnds {
    pub(super) bytes: Vec<u8>,
    /// In place of `bytes`.
    pub(super) stowed: Option<Stowed>,
    /// Sorted, each with where it ends in `bytes`.
    pub(super) logs: Vec<(LogKey, usize)>,
    pub(super) has_gap: bool,
    pub(super) has_skips: bool,
    /// It may have taken messages whose arrival is not in the trace.
    pub(super) receives_unseen: bool,
    pub(super) stops: Vec<Stop>,
    pub(super) malformed_chunks: u64,
}

/// A log of sends on its way to the worker that has the receiver.
#[derive(Serialize, Deserialize)]
struct Forwarded {
    sender: u32,
    has_gap: bool,
    to: Rank,
    #[serde(with = "serde_bytes")]
    log: Vec<u8>,
}

impl ProcessEnds {
    pub(super) fn keys(&self) -> impl Iterator<Item = LogKey> + '_ {
        self.logs.iter().map(|&(key, _)| key)
    }

    /// Empty when the process has no such log.
    pub(super) fn log(&self, key: LogKey) -> LogReader<'_> {
        let Ok(position) = self.logs.binary_search_by_key(&key, |&(key, _)| key) else { return LogReader::new(&[]) };
        let bytes = self.stowed.as_ref().map_or(&self.bytes[..], Stowed::bytes);
        let start = position.checked_sub(1).map_or(0, |before| self.logs[before].1);
        LogReader::of_first(self.logs[position].1 - start, &bytes[start..])
    }

    fn push(&mut self, key: LogKey, log: &[u8]) {
        self.bytes.extend_from_slice(log);
        self.logs.push((key, self.bytes.len()));
    }

    /// Moves the logs of sends to ranks for which `elsewhere` names a worker into that worker's outbox.
    fn forward(&mut self, sender: u32, elsewhere: impl Fn(Rank) -> Option<usize>, outboxes: &mut [Vec<Forwarded>]) {
        let destination = |key| if let LogKey::SendsTo(to) = key { Some((to, elsewhere(to)?)) } else { None };
        assert!(self.stowed.is_none(), "only a worker that is alone stows its logs");
        let (bytes, has_gap, mut start, mut kept) = (&mut self.bytes, self.has_gap, 0, 0);
        self.logs.retain_mut(|(key, end)| {
            let log = std::mem::replace(&mut start, *end)..*end;
            if let Some((to, worker)) = destination(*key) {
                outboxes[worker].push(Forwarded { sender, has_gap, to, log: bytes[log].into() });
                return false;
            }
            bytes.copy_within(log.clone(), kept);
            kept += log.len();
            *end = kept;
            true
        });
        bytes.truncate(kept);
        bytes.shrink_to_fit();
    }
}

/// The logs of one worker's processes, and all others' sends to them.
pub(crate) struct Ends {
    /// One for each process of the trace.
    pub(super) processes: Vec<ProcessEnds>,
    /// This worker's processes.
    pub own: Range<usize>,
    /// For each receiver in turn, the processes that have a log for it, in order.
    senders: Vec<u32>,
    routes: Offsets,
    /// Whether some sends, receives or collectives are known to be left out of the trace.
    pub has_skips: bool,
    /// Their times are the trace's, and not each clock's own.
    pub(super) are_aligned: bool,
    pub malformed_chunks: u64,
}

impl Ends {
    pub(super) fn new(
        mut read: Vec<ProcessEnds>,
        source: EventStore,
        workers: Workers,
        partition: &Partition,
    ) -> Result<Self> {
        let (own, catalog, are_aligned) = (partition.processes(), source.catalog, source.alignment.is_some());
        let malformed: u64 = read.iter().map(|process| process.malformed_chunks).sum();
        let errors = workers.all_gather((read.iter().any(|process| process.has_skips), malformed))?;

        let elsewhere =
            |rank| Some(partition.worker_of_process(catalog.position_of(rank)?)).filter(|&to| to != workers.me);
        let mut outboxes = workers.outboxes();
        for (process, sender) in read.iter_mut().zip(own.start as u32..).filter(|_| workers.size > 1) {
            process.forward(sender, elsewhere, &mut outboxes);
        }
        let mut processes = read;
        processes.splice(..0, (0..own.start).map(|_| ProcessEnds::default()));
        processes.resize_with(catalog.processes.len(), ProcessEnds::default);
        for Forwarded { sender, has_gap, to, log } in workers.all_to_all(outboxes)?.into_iter().flatten() {
            let sender = &mut processes[sender as usize];
            sender.has_gap = has_gap;
            sender.bytes.reserve_exact(if sender.logs.len() < 8 { log.len() } else { 0 });
            sender.push(LogKey::SendsTo(to), &log);
        }

        let receiver = |key| if let LogKey::SendsTo(rank) = key { catalog.position_of(rank) } else { None };
        let mut counts = vec![0; processes.len()];
        processes.iter().flat_map(|ends| ends.keys().filter_map(receiver)).for_each(|to| counts[to] += 1);
        let routes: Offsets = counts.iter().copied().collect();
        let mut senders = vec![0; routes.total()];
        for (ends, sender) in processes.iter().zip(0..) {
            for to in ends.keys().filter_map(receiver) {
                senders[routes.of(to).end - counts[to]] = sender;
                counts[to] -= 1;
            }
        }
        let (has_skips, malformed_chunks) = (errors.iter().any(|of| of.0), errors.iter().map(|of| of.1).sum());
        Ok(Self { processes, own, senders, routes, has_skips, are_aligned, malformed_chunks })
    }

    pub(super) fn routes_of(&self, receiver: usize) -> &[u32] {
        &self.senders[self.routes.of(receiver)]
    }

    /// Fetches the starts of the logs for some receivers, all at once, where there are too many for the cache.
    pub fn prefetch(&self, catalog: &Catalog, receivers: impl Iterator<Item = usize> + Clone) {
        const MOST_PROCESSES_IN_CACHE: usize = 2048;
        const TABLE_BYTES: usize = 512;
        const LOG_BYTES: usize = 128;
        if self.own.len() <= MOST_PROCESSES_IN_CACHE {
            return;
        }
        let routes = receivers.flat_map(|to| self.routes_of(to).iter().take(16).map(move |&from| (from as usize, to)));
        routes.clone().for_each(|(from, _)| prefetch(&self.processes[from].logs, TABLE_BYTES));
        for (from, to) in routes {
            let [sender, receiver] = [from, to].map(|process| catalog.processes[process].rank);
            prefetch(self.processes[from].log(LogKey::SendsTo(receiver)).unread(), LOG_BYTES);
            prefetch(self.processes[to].log(LogKey::ReceivesFrom(sender)).unread(), LOG_BYTES);
        }
    }

    /// Keeps a pass over stowed logs from leaving them all in memory.
    pub fn release(&self) {
        self.processes.first().and_then(|process| process.stowed.as_ref()).into_iter().for_each(Stowed::release_all);
    }

    /// Those of this worker's processes that may have taken messages whose arrival is not in the trace.
    pub fn unseen_receivers(&self) -> Vec<u32> {
        self.own
            .clone()
            .filter(|&process| self.processes[process].receives_unseen)
            .map(|process| process as u32)
            .collect()
    }

    /// Runs of this worker's receivers, as units of work. Each has about `bytes` of logs.
    pub fn batches(&self, bytes: usize) -> Vec<Range<usize>> {
        let (mut batches, mut start, mut held) = (Vec::new(), self.own.start, 0);
        for position in self.own.clone() {
            held += self.processes[position].logs.last().map_or(0, |&(_, end)| end);
            if held >= bytes || position + 1 == self.own.end {
                batches.push(start..position + 1);
                (start, held) = (position + 1, 0);
            }
        }
        batches
    }
}
