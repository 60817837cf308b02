//! Reads each process's events into logs of ends, all processes in parallel.

use std::sync::OnceLock;

use rankline_trace_format::{Event, Nanos, Rank};
use rayon::prelude::*;

use super::ends::Ends;
use super::log::Moment;
use super::process_logs::ProcessLogs;
use super::scratch::Scratch;
use super::thread::{Buffers, ThreadReader, may_tell_of_clocks};
use super::unfinished::Stop;
use crate::catalog::{Catalog, ChunkRef, Partition, Process, RowId};
use crate::error::{Error, Result};
use crate::events::{EventStore, LentStep, RowCursor};
use crate::progress::{Progress, Ticker};
use crate::store::memory::long_list;
use crate::summary::Summariser;
use crate::workers::Workers;

/// A shorter row has no chunk that is worth it.
const FEWEST_EVENTS_THINNED: u64 = 1024;
/// With the few that rayon makes by itself, one core is left alone with a long task at the end.
const TASKS_PER_CORE: usize = 64;

/// Which ends are logged, and how much each says of time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// As [`Self::Order`], but it may leave out those that say nothing of how two clocks stand.
    Clocks,
    /// When it was posted, and when a receive or a collective completed.
    Order,
    /// Also when the call that completed it was entered and left.
    Calls,
}

pub(crate) struct Keeping<'a> {
    pub detail: Detail,
    /// Without one the logs stay in memory.
    pub scratch: Option<Scratch>,
    /// It is given the steps too.
    pub summariser: Option<&'a Summariser<'a>>,
}

/// Sees each step of a process as its logs are made. It starts out as the observer of the first row.
pub(crate) trait Observer: Send + Sync + Sized {
    /// Whether the other rows can be read only once the first has been.
    const NEEDS_FIRST_ROW: bool;

    /// One for another row of the process.
    fn for_row(&self, row: RowId) -> Self;
    fn observe(&mut self, step: LentStep, cursor: &RowCursor);
    /// Asked after `observe` for a step that posts an operation.
    #[inline(always)]
    fn post_context(&self) -> PostContext {
        PostContext::default()
    }
    /// Which events it needs in a pass for the clocks.
    fn needs(&self) -> impl Fn(&Event) -> bool + Send + Sync + 'static {
        |_| true
    }
    fn finish_row(&mut self) {}
    /// Adds what was seen on the next row.
    fn absorb(&mut self, next: Self);
    fn finish(&mut self) {}
}

impl Observer for () {
    const NEEDS_FIRST_ROW: bool = false;

    fn for_row(&self, _: RowId) {}
    #[inline(always)]
    fn observe(&mut self, _: LentStep, _: &RowCursor) {}
    fn absorb(&mut self, (): Self) {}
}

/// What an observer wants kept with an [`End`].
#[derive(Clone, Copy, Default)]
pub(crate) struct PostContext {
    pub call_entered: Option<Nanos>,
    pub moment: Moment,
}

/// What a core reuses from row to row.
#[derive(Default)]
struct Spare<'a> {
    buffers: Buffers,
    cursor: Option<RowCursor<'a>>,
}

/// What rows leave besides their logs.
struct Leftovers {
    stops: Vec<Stop>,
    malformed_chunks: u64,
}

struct RowReader<'a, F> {
    source: EventStore<'a>,
    chunks_of: F,
    detail: Detail,
    summariser: Option<&'a Summariser<'a>>,
    /// Empty unless only messages between clocks are wanted.
    clocks_of_ranks: &'a [u32],
    progress: &'a Progress,
}

impl<'a, F: Fn(RowId) -> Result<Vec<ChunkRef>> + Sync> RowReader<'a, F> {
    /// Its threads are read on all cores.
    fn read_process<O: Observer>(
        &self,
        process: &Process,
        observer: &mut O,
        logs: &mut ProcessLogs,
        spare: &mut Spare<'a>,
    ) -> Result<Leftovers> {
        let mut read_first = |observer: &mut O| self.read_row(RowId(process.rows.start), observer, logs, spare);
        let read_others = |model: &O| {
            let read = |spare: &mut Spare<'a>, row: u32| {
                let (mut observer, mut logs) = (model.for_row(RowId(row)), ProcessLogs::default());
                self.read_row(RowId(row), &mut observer, &mut logs, spare).map(|left| (observer, logs, left))
            };
            let rows = (process.rows.start + 1..process.rows.end).into_par_iter();
            rows.map_init(Spare::default, read).collect::<Result<Vec<_>>>()
        };
        let (first, others) = match process.rows.len() {
            1 => return read_first(observer),
            _ if O::NEEDS_FIRST_ROW => (read_first(observer), read_others(observer)),
            _ => {
                let model = observer.for_row(RowId(process.rows.start));
                rayon::join(|| read_first(observer), || read_others(&model))
            }
        };
        let mut all = first?;
        for (its_observer, its_logs, left) in others? {
            observer.absorb(its_observer);
            logs.absorb(its_logs);
            all.stops.extend(left.stops);
            all.malformed_chunks += left.malformed_chunks;
        }
        Ok(all)
    }

    #[inline(never)]
    fn read_row(
        &self,
        row: RowId,
        observer: &mut impl Observer,
        logs: &mut ProcessLogs,
        spare: &mut Spare<'a>,
    ) -> Result<Leftovers> {
        let (catalog, mut ticker) = (self.source.catalog, Ticker::new(self.progress));
        let mut summary = self.summariser.and_then(|summariser| summariser.begin_row(row));
        let mut cursor = RowCursor::new(self.source, row, (self.chunks_of)(row)?, spare.cursor.take());
        let mut reader = ThreadReader::new(row, self.detail, &catalog.tables, logs, &mut spare.buffers);
        let process = catalog.process_of(row);
        // With several threads, a post cannot be left out without knowing which of them completes it.
        let own_clock = (self.detail == Detail::Clocks && process.rows.len() == 1).then_some(process.clock);
        let clocks = self.clocks_of_ranks;
        let is_local = move |peer: Rank| own_clock.is_some() && clocks.get(peer.0 as usize).copied() == own_clock;
        if self.detail == Detail::Clocks && catalog.rows[row.index()].events >= FEWEST_EVENTS_THINNED {
            let is_observed = observer.needs();
            cursor.keep_to(move |event| is_observed(event) || may_tell_of_clocks(event, is_local));
        }
        while cursor.advance() {
            let step = cursor.current();
            observer.observe(step, &cursor);
            if !(own_clock.is_some() && reader.leave_out(step, is_local)) {
                reader.take(step, &cursor, || observer.post_context());
            }
            if let Some(summary) = &mut summary {
                summary.take(step, &cursor);
            }
            ticker.tick()?;
        }
        ticker.finish()?;
        cursor.finish()?;
        observer.finish_row();
        let stop = reader.finish(catalog.rows[row.index()].tail_lost);
        let has_news = if process.finished() {
            stop.open_requests > 0
        } else {
            stop.call.is_some() || row.0 == process.rows.start
        };
        let malformed_chunks = spare.cursor.insert(cursor).malformed_chunks();
        Ok(Leftovers { stops: Vec::from_iter(has_news.then_some(stop)), malformed_chunks })
    }
}

fn clocks_of_ranks(catalog: &Catalog) -> Vec<u32> {
    let mut clocks = vec![u32::MAX; catalog.world_size as usize];
    catalog.processes.iter().for_each(|process| clocks[process.rank.0 as usize] = process.clock);
    clocks
}

/// The logs that this worker pairs, and the observer of each of its processes.
pub(crate) fn extract<'a, O: Observer>(
    source: EventStore<'a>,
    workers: Workers,
    partition: &Partition,
    chunks_of: impl Fn(RowId) -> Result<Vec<ChunkRef>> + Sync,
    Keeping { detail, scratch, summariser }: Keeping<'a>,
    new_observer: impl Fn(&Process) -> O + Sync,
    progress: &'a Progress,
) -> Result<(Ends, Vec<O>)> {
    progress.begin("Reading events", partition.events(source.catalog));
    let clocks_of_ranks = if detail == Detail::Clocks { clocks_of_ranks(source.catalog) } else { Vec::new() };
    let reader = RowReader { source, chunks_of, detail, summariser, clocks_of_ranks: &clocks_of_ranks, progress };
    let read = |(logs, spare): &mut (ProcessLogs, _), process: &Process, observer: &mut O| {
        let left = reader.read_process(process, observer, logs, spare)?;
        observer.finish();
        source.shards.release();
        let mut ends = logs.finish(left.stops, left.malformed_chunks);
        ends.stowed = scratch.as_ref().map(|scratch| scratch.stow(&std::mem::take(&mut ends.bytes))).transpose()?;
        Ok(ends)
    };
    let count = partition.processes().len();
    // Collecting results would copy them all on one core.
    let (failure, mut processes, mut observers) = (OnceLock::<Error>::new(), long_list(count), long_list(count));
    let read_or_skip = |buffers: &mut _, process: &Process| {
        let mut observer = new_observer(process);
        let ends =
            failure.get().is_none().then(|| read(buffers, process, &mut observer).map_err(|error| failure.set(error)));
        (ends.and_then(Result::ok).unwrap_or_default(), observer)
    };
    let together = count.div_ceil(TASKS_PER_CORE * rayon::current_num_threads());
    let own = source.catalog.processes[partition.processes()].par_iter().with_max_len(together);
    own.map_init(Default::default, read_or_skip).unzip_into_vecs(&mut processes, &mut observers);
    failure.into_inner().map_or(Ok(()), Err)?;
    scratch.map(Scratch::finish).transpose()?;
    Ok((Ends::new(processes, source, workers, partition)?, observers))
}
