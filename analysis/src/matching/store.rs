//! Writes the pairings to the index on the trace's clock, batch by batch of receivers.

use std::ops::Range;

use rankline_trace_format::Rank;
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
use crate::events::{EventStore, Follower};
use crate::progress::Progress;
use crate::store::{Blob, IndexWriter};

/// Messages dealt into blocks at once: 12 MB on each core.
const MOST_BUFFERED: usize = 1 << 18;
/// Logs of this size hold about half that many.
const LOG_BYTES_PER_BATCH: usize = 3 << 20;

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
    /// Of all workers.
    pub malformed_chunks: u64,
}

impl Stored {
    /// With where each row stopped, and no message yet.
    pub fn new(source: EventStore, ends: &Ends) -> Self {
        let mut stops: Vec<_> = ends.processes.iter().flat_map(|process| &process.stops).cloned().collect();
        for stop in &mut stops {
            let correction = clocks_of(source, ends).correction(source.catalog.process_of(stop.row));
            let times = stop
                .call
                .iter_mut()
                .map(|(_, entered)| entered)
                .chain(&mut stop.seen_until)
                .chain(stop.pending.iter_mut().map(|pending| &mut pending.posted));
            times.for_each(|time| *time = correction.apply(*time));
        }
        Self { stops, malformed_chunks: ends.malformed_chunks, ..Self::default() }
    }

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

/// Takes the pairings of one batch of receivers after another.
pub(crate) struct BatchWriter<'a> {
    source: EventStore<'a>,
    /// What takes the logs' times to the trace's.
    clocks: EventStore<'a>,
    ends: &'a Ends,
    writer: &'a IndexWriter,
    matched: Spool<'a>,
    unmatched: Spool<'a>,
    transfers: Spool<'a>,
    batch: Stored,
}

/// Takes the pairings between one sender and one receiver.
pub(crate) struct RouteWriter<'b, 'a> {
    batch: &'b mut BatchWriter<'a>,
    sent_at: Follower<'a>,
    received_at: Follower<'a>,
    /// Where the order is open at a summary's cut, some ends take partners that are not theirs.
    has_doubts: bool,
}

impl<'a> BatchWriter<'a> {
    pub fn new(source: EventStore<'a>, ends: &'a Ends, writer: &'a IndexWriter) -> Self {
        let [matched, unmatched, transfers] = [(); 3].map(|()| Spool::new(writer));
        Self {
            source,
            clocks: clocks_of(source, ends),
            ends,
            writer,
            matched,
            unmatched,
            transfers,
            batch: Stored::default(),
        }
    }

    /// For one of [`Ends::routes_to`] the receiver.
    pub fn route(&mut self, sender: Option<usize>, receiver: usize) -> RouteWriter<'_, 'a> {
        let clock = |process: usize| self.clocks.correction(&self.source.catalog.processes[process]).follower();
        let (sent_at, received_at) = (clock(sender.unwrap_or(receiver)), clock(receiver));
        RouteWriter { batch: self, sent_at, received_at, has_doubts: false }
    }

    /// Writes its transfers and its collectives.
    pub fn end_receiver(&mut self, receiver: usize) -> Result<()> {
        spool_transfers(self.clocks, self.ends, receiver, &mut self.transfers);
        let (here, mut checkpoints) =
            (self.clocks.correction(&self.source.catalog.processes[receiver]), self.ends.checkpoints(receiver));
        checkpoints.iter_mut().for_each(|checkpoint| checkpoint.begun = here.apply(checkpoint.begun));
        checkpoints.iter().for_each(|checkpoint| self.batch.presence.note(checkpoint));
        self.batch.checkpoints.push(self.writer.append_value(&checkpoints)?);
        Ok(())
    }

    pub fn end_batch(&mut self) -> Result<Stored> {
        Ok(Stored {
            blocks: self.matched.finish()?,
            unmatched_blocks: self.unmatched.finish()?,
            transfer_blocks: self.transfers.finish()?,
            ..std::mem::take(&mut self.batch)
        })
    }
}

impl RouteWriter<'_, '_> {
    #[inline(always)]
    pub fn take(&mut self, pairing: Pairing) {
        match pairing {
            Pairing::Matched { send, receive, doubtful } => self.take_message(send, receive, doubtful),
            Pairing::Unmatched { end, is_send, peer } => self.take_unmatched(end, is_send, peer),
        }
    }

    #[inline(always)]
    fn take_message(&mut self, send: &End, receive: &End, doubtful: bool) {
        let (sent, received) = (self.sent_at.apply(send.posted), self.received_at.apply(receive.completed));
        let BatchWriter { source, matched, batch: Stored { counts, .. }, .. } = self.batch;
        counts.matched += 1;
        counts.backward += u64::from(received < sent);
        // Every summary begins amid some receives, which is no news.
        let is_at_cut =
            || receive.is(End::POST_UNSEEN) && source.catalog.rows[receive.row.index()].summarised.is_some();
        if doubtful && !is_at_cut() {
            (counts.doubtful, self.has_doubts) = (counts.doubtful + 1, true);
        }
        let (sender, receiver, comm, tag) = (send.row, receive.row, send.comm, send.tag);
        matched.push(Message { sent, received, sender, receiver, comm, tag, bytes: send.bytes, doubtful });
    }

    #[inline(never)]
    fn take_unmatched(&mut self, end: &End, is_send: bool, peer: Rank) {
        let BatchWriter { source, unmatched, batch: Stored { counts, .. }, .. } = self.batch;
        let time = if is_send { self.sent_at.apply(end.posted) } else { self.received_at.apply(end.completed) };
        let is_sure_send = is_send && !self.has_doubts && !end.is(End::DOUBTFUL);
        if !source.may_be_summarised(peer, is_sure_send, time) {
            *(if is_send { &mut counts.unmatched_sends } else { &mut counts.unmatched_receives }) += 1;
        }
        let (row, comm, tag, bytes) = (end.row, end.comm, end.tag, end.bytes);
        unmatched.push(UnmatchedEnd { time, row, is_send, peer, comm, tag, bytes }.as_stored());
    }
}

fn clocks_of<'a>(source: EventStore<'a>, ends: &Ends) -> EventStore<'a> {
    EventStore { alignment: source.alignment.filter(|_| !ends.are_aligned), ..source }
}

/// For an index without a diagnosis, which otherwise stores the messages as it links them.
pub(crate) fn store(source: EventStore, ends: &Ends, writer: &IndexWriter, progress: &Progress) -> Result<Stored> {
    progress.begin("Matching messages", ends.own.len() as u64);
    let store_batch = |batch: &mut BatchWriter, receivers: Range<usize>| {
        for receiver in receivers {
            for sender in ends.routes_to(receiver) {
                let mut route = batch.route(sender, receiver);
                ends.pair(source.catalog, sender, receiver, &mut |pairing| route.take(pairing));
                progress.check()?;
            }
            batch.end_receiver(receiver)?;
            progress.advance(1)?;
        }
        batch.end_batch()
    };
    let batches = ends.batches(LOG_BYTES_PER_BATCH).into_par_iter();
    let batches: Vec<Stored> =
        batches.map_init(|| BatchWriter::new(source, ends, writer), store_batch).collect::<Result<_>>()?;
    Ok(batches.into_iter().fold(Stored::new(source, ends), Stored::append))
}
