//! Pairs all logs, batch by batch of receivers, and writes the result to the index on the trace's clock.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::blocks::{Block, Message, UnmatchedEnd, write_blocks};
use super::collectives::Presence;
use super::ends::Ends;
use super::log::{End, LogKey};
use super::pair::Pairing;
use super::{Matches, MessageCounts, Stop};
use crate::catalog::{Catalog, RowId};
use crate::error::Result;
use crate::events::EventStore;
use crate::progress::Progress;
use crate::store::{Blob, IndexWriter};

/// Messages dealt into blocks at once: 12 MB on each core.
const MOST_BUFFERED: usize = 1 << 18;
/// Logs of this size hold about half that many.
const LOG_BYTES_PER_BATCH: usize = 2 << 20;
const BATCHES_PER_RELEASE: usize = 16;

/// What has been written for a run of receivers.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Stored {
    counts: MessageCounts,
    blocks: Vec<Block>,
    unmatched_blocks: Vec<Block>,
    transfer_blocks: Vec<Block>,
    checkpoints: Vec<Blob>,
    presence: Presence,
    stops: Vec<Stop>,
}

impl Stored {
    pub fn blobs(&mut self) -> impl Iterator<Item = &mut Blob> {
        let blocks = self.blocks.iter_mut().chain(&mut self.unmatched_blocks).chain(&mut self.transfer_blocks);
        blocks.map(|block| &mut block.blob).chain(&mut self.checkpoints)
    }

    pub fn append(mut self, later: Self) -> Self {
        let MessageCounts { matched, unmatched_sends, unmatched_receives, backward, doubtful } = later.counts;
        self.counts.matched += matched;
        self.counts.unmatched_sends += unmatched_sends;
        self.counts.unmatched_receives += unmatched_receives;
        self.counts.backward += backward;
        self.counts.doubtful += doubtful;
        self.blocks.extend(later.blocks);
        self.unmatched_blocks.extend(later.unmatched_blocks);
        self.transfer_blocks.extend(later.transfer_blocks);
        self.checkpoints.extend(later.checkpoints);
        self.presence.add(later.presence);
        self.stops.extend(later.stops);
        self
    }

    /// For all receivers.
    pub fn into_matches(self, catalog: &Catalog, writer: &IndexWriter) -> Result<Matches> {
        Ok(Matches {
            messages: self.counts,
            collectives: self.presence.count(catalog),
            blocks: self.blocks,
            unmatched_blocks: self.unmatched_blocks,
            transfer_blocks: self.transfer_blocks,
            collective_checkpoints: self.checkpoints,
            stops: writer.append_value(&self.stops)?,
        })
    }
}

/// Collects messages and writes them out as blocks, keeping the first failure.
struct Spool<'a> {
    writer: &'a IndexWriter,
    messages: Vec<Message>,
    blocks: Result<Vec<Block>>,
}

impl<'a> Spool<'a> {
    fn new(writer: &'a IndexWriter) -> Self {
        Self { writer, messages: Vec::new(), blocks: Ok(Vec::new()) }
    }

    #[inline]
    fn push(&mut self, message: Message) {
        self.messages.push(message);
        if self.messages.len() == MOST_BUFFERED {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if let Ok(blocks) = &mut self.blocks
            && let Err(error) = write_blocks(&self.messages, self.writer, blocks)
        {
            self.blocks = Err(error);
        }
        self.messages.clear();
    }

    fn finish(&mut self) -> Result<Vec<Block>> {
        self.flush();
        std::mem::replace(&mut self.blocks, Ok(Vec::new()))
    }
}

/// The target's end of a transfer is its first row.
fn spool_transfers(clocks: EventStore, ends: &Ends, origin: usize, spool: &mut Spool) {
    let (catalog, logs) = (clocks.catalog, &ends.processes[origin]);
    for key in logs.keys() {
        let (LogKey::TransfersTo(target) | LogKey::TransfersFrom(target)) = key else { continue };
        let Some(target) = catalog.position_of(target).map(|target| RowId(catalog.processes[target].rows.start)) else {
            continue;
        };
        let mut clock = clocks.correction(&catalog.processes[origin]).follower();
        for End { row, posted, comm, bytes, .. } in logs.log(key) {
            let (sender, receiver) = if matches!(key, LogKey::TransfersTo(_)) { (row, target) } else { (target, row) };
            let time = clock.apply(posted);
            spool.push(Message { sent: time, received: time, sender, receiver, comm, bytes, ..Message::default() });
        }
    }
}

pub(crate) fn store(source: EventStore, ends: &Ends, writer: &IndexWriter, progress: &Progress) -> Result<Stored> {
    let catalog = source.catalog;
    let clocks = EventStore { alignment: source.alignment.filter(|_| !ends.are_aligned), ..source };
    progress.begin("Matching messages", ends.own.len() as u64);
    let batches_done = AtomicUsize::new(1);
    let store_batch = |[matched, unmatched, transfers]: &mut [Spool; 3], receivers: std::ops::Range<usize>| {
        let mut batch = Stored::default();
        for receiver in receivers {
            let here = clocks.correction(&catalog.processes[receiver]);
            // Without a sender, both ends are the receiver's own.
            for sender in ends.senders_to(receiver).map(Some).chain([None]) {
                let there = clocks.correction(&catalog.processes[sender.unwrap_or(receiver)]);
                let (mut sent_at, mut received_at) = (there.follower(), here.follower());
                let counts = &mut batch.counts;
                // Where the order is open at a summary's cut, some ends take partners that are not theirs.
                let mut has_doubts = false;
                let mut visit = |pairing: Pairing| match pairing {
                    Pairing::Matched { send, receive, doubtful } => {
                        let (sent, received) = (sent_at.apply(send.posted), received_at.apply(receive.completed));
                        counts.matched += 1;
                        counts.backward += u64::from(received < sent);
                        // Every summary begins amid some receives, which is no news.
                        let is_at_cut =
                            receive.is(End::POST_UNSEEN) && catalog.rows[receive.row.index()].summarised.is_some();
                        counts.doubtful += u64::from(doubtful && !is_at_cut);
                        has_doubts |= doubtful && !is_at_cut;
                        let (sender, receiver, comm, tag) = (send.row, receive.row, send.comm, send.tag);
                        matched.push(Message {
                            sent,
                            received,
                            sender,
                            receiver,
                            comm,
                            tag,
                            bytes: send.bytes,
                            doubtful,
                        });
                    }
                    Pairing::Unmatched { end, is_send, peer } => {
                        let time = if is_send { sent_at.apply(end.posted) } else { received_at.apply(end.completed) };
                        let is_sure_send = is_send && !has_doubts && !end.is(End::DOUBTFUL);
                        if !source.may_be_summarised(peer, is_sure_send, time) {
                            *(if is_send { &mut counts.unmatched_sends } else { &mut counts.unmatched_receives }) += 1;
                        }
                        let (row, comm, tag, bytes) = (end.row, end.comm, end.tag, end.bytes);
                        unmatched.push(UnmatchedEnd { time, row, is_send, peer, comm, tag, bytes }.as_stored());
                    }
                };
                match sender {
                    Some(sender) => ends.pair(catalog, sender, receiver, &mut visit),
                    None => ends.unrouted(catalog, receiver, &mut visit),
                }
                progress.check()?;
            }
            spool_transfers(clocks, ends, receiver, transfers);
            let mut checkpoints = ends.checkpoints(receiver);
            checkpoints.iter_mut().for_each(|checkpoint| checkpoint.begun = here.apply(checkpoint.begun));
            checkpoints.iter().for_each(|checkpoint| batch.presence.note(checkpoint));
            batch.checkpoints.push(writer.append_value(&checkpoints)?);
            progress.advance(1)?;
        }
        if batches_done.fetch_add(1, Relaxed).is_multiple_of(BATCHES_PER_RELEASE) {
            ends.release();
        }
        Ok(Stored {
            blocks: matched.finish()?,
            unmatched_blocks: unmatched.finish()?,
            transfer_blocks: transfers.finish()?,
            ..batch
        })
    };
    // The diagnosis's logs take twice as much for each end.
    let log_bytes = LOG_BYTES_PER_BATCH << u32::from(ends.are_aligned);
    let batches: Vec<Stored> = (ends.batches(log_bytes, 1).into_par_iter())
        .map_init(|| [(); 3].map(|()| Spool::new(writer)), store_batch)
        .collect::<Result<_>>()?;

    let mut stops: Vec<_> = ends.processes.iter().flat_map(|process| &process.stops).cloned().collect();
    for stop in &mut stops {
        let correction = clocks.correction(catalog.process_of(stop.row));
        let times = stop
            .call
            .iter_mut()
            .map(|(_, entered)| entered)
            .chain(&mut stop.seen_until)
            .chain(stop.pending.iter_mut().map(|pending| &mut pending.posted));
        times.for_each(|time| *time = correction.apply(*time));
    }
    Ok(batches.into_iter().fold(Stored { stops, ..Stored::default() }, Stored::append))
}
