//! The one thread that touches the file system. It empties the rings, encodes and appends.

mod affinity;
mod compaction;
mod ending;
mod file_calls;
mod host_file;
mod identity;
mod keeper;
mod ledger;
mod names;
mod own_file;
mod placement;
mod row;
mod rows;
mod seat;
mod seat_list;
mod shard;
mod space;
mod stacks;
mod stream;
mod summary;
mod usage;

use std::io;
use std::time::Duration;

use crossbeam_channel::Receiver;
use rankline_trace_format::*;

use self::affinity::Affinity;
use self::identity::Identity;
pub use self::keeper::is_keeper;
use self::ledger::{Ledger, Standing};
use self::names::Names;
use self::row::Row;
use self::rows::{Stop, WORDS_PER_TURN};
use self::shard::{Shard, ShardFile};
use self::stacks::Stacks;
use self::summary::Summary;
pub use self::usage::first_reading;
use crate::core::flush::{self, Doorbell, Request};
use crate::core::images::Search;
use crate::core::messages::Message;
use crate::core::origin::ORIGIN;
use crate::core::recording::Pause;
use crate::core::{allocator, clock, lasting, notices, own_threads, recording, warnings};

/// The interval doubles from here, so that a rank whose host is lost early leaves something too.
const FIRST_FLUSH_INTERVAL: Duration = Duration::from_millis(50);

/// A process with only incidental events and less sampled time is a wrapper such as `sh` or `time`, and leaves no file.
const LEAST_SAMPLED_TIME: Duration = Duration::from_millis(50);

/// Lets the keeper go, however the writer stops.
struct Dismissal(&'static Ledger);

impl Drop for Dismissal {
    fn drop(&mut self) {
        self.0.finish();
    }
}

pub struct Writer {
    messages: Receiver<Message>,
    identity: Identity,
    rows: Vec<Row>,
    shard: Option<Shard>,
    ledger: Option<&'static Ledger>,
    has_keeper: bool,
    has_new_rank: bool,
    unwritten: Vec<Definition>,
    stacks: Stacks,
    names: Names,
    summary: Summary,
    images: Search,
    usage_ids: usage::Ids,
    /// What the trace says so far.
    cores: RankList,
    ending_thread: Option<ThreadId>,
    flush_interval: Duration,
    next_flush: Duration,
}

impl Writer {
    pub fn new(messages: Receiver<Message>) -> Self {
        let mut unwritten = Vec::new();
        let writer = Self {
            messages,
            identity: Identity::new(),
            rows: Vec::new(),
            shard: None,
            ledger: None,
            has_keeper: false,
            has_new_rank: false,
            usage_ids: usage::define(&mut unwritten),
            unwritten,
            stacks: Stacks::default(),
            names: Names::default(),
            summary: Summary::new(),
            images: Search::default(),
            cores: RankList::default(),
            ending_thread: Some(ThreadId::MAIN),
            flush_interval: FIRST_FLUSH_INTERVAL,
            next_flush: clock::monotonic() + flush::INTERVAL,
        };
        follow_window();
        writer
    }

    pub fn spawn(self) -> io::Result<()> {
        own_threads::spawn(c"rankline", own_threads::SMALL_STACK_BYTES, || {
            allocator::note_writer();
            let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.run()));
            allocator::forget_writer();
            flush::mark_writer_gone();
        })
    }

    fn run(mut self) {
        self.ledger = lasting::allocate::<Ledger>().ok().and_then(|ledger| ledger.begin().ok().map(|()| &*ledger));
        let _dismissal = self.ledger.map(Dismissal);
        let mut doorbell = Doorbell::default();
        let stop = loop {
            let wakes_at = [follow_window(), self.images.due_at(), self.summary.due_at()]
                .into_iter()
                .flatten()
                .fold(self.next_flush, Duration::min);
            doorbell.sleep(wakes_at.saturating_sub(clock::monotonic()));
            doorbell = Doorbell::read();
            follow_window();
            self.images.run_if_due();
            if let Err(stop) = self.work() {
                break stop;
            }
            flush::mark_round_done();
        };
        recording::end();
        let outcome = match stop {
            Stop::Done => Ok(()),
            Stop::BudgetSpent => self.end_at_budget(),
            Stop::Unwritable(error) => Err(error),
        };
        if let Err(error) = outcome {
            shard::warn_unwritable(self.shard.as_mut().map(|shard| &*shard.output()), &error);
        }
        self.shard.iter_mut().for_each(ShardFile::note_end);
    }

    fn work(&mut self) -> Result<(), Stop> {
        if allocator::has_run_out() {
            notices::fail("there is no memory left for it; see `ulimit -v`");
        }
        let (request, has_failed) = (Request::pending(), recording::is_over());
        self.read_messages();
        self.stop_if_left_out()?;
        let is_due = clock::monotonic() >= self.next_flush;
        let last_ending = match &request {
            _ if has_failed => Some((EndingKind::Failed, 0)),
            Some(request) if request.is_last => Some((request.kind, request.code)),
            _ => (is_due && recording::is_only_the_writer_left()).then_some((EndingKind::Exited, 0)),
        };
        let ending = last_ending.or(request.as_ref().map(|request| (request.kind, request.code)));
        self.identity.has_ended = last_ending.is_some();
        let is_first = self.shard.is_none();
        self.look(is_due || ending.is_some(), ending.is_some());
        if is_first && !self.is_worth_a_file(is_due || ending.is_some()) {
            self.next_flush = if is_due { clock::monotonic() + flush::INTERVAL } else { self.next_flush };
        } else {
            self.drain()?;
            if ending.is_some() || is_due || is_first || self.has_new_rank {
                self.note_cores()?;
                let stated =
                    ending.map(|ending| self.judge(ending, last_ending.is_some(), request.as_ref())).transpose()?;
                self.flush(stated, last_ending.is_some())?;
            }
            if last_ending.is_none() {
                self.start_keeper();
            }
            self.summarise(ending, last_ending.is_some())?;
        }
        if last_ending.is_some() {
            if !has_failed && self.shard.is_some() && recording::has_always_been_paused() {
                warn_of_endless_pause();
            }
            return Err(Stop::Done);
        }
        if let Some(request) = request {
            request.mark_served();
        }
        Ok(())
    }

    fn summarise(&mut self, ending: Option<(EndingKind, u32)>, is_last: bool) -> io::Result<()> {
        /// What takes about a second, and what takes a twentieth.
        const LARGEST_AT_EXIT: u64 = 256 << 20;
        const LARGEST_AT_DEATH: u64 = 16 << 20;
        let Self { shard: Some(shard), summary, rows, identity, .. } = self else { return Ok(()) };
        match ending {
            None => summary.work(shard, rows, identity),
            Some((EndingKind::Exited, _)) if is_last => summary.finish(shard, rows, identity, LARGEST_AT_EXIT),
            Some((kind, _)) if is_last && kind != EndingKind::Failed => {
                summary.finish(shard, rows, identity, LARGEST_AT_DEATH)
            }
            Some(_) => Ok(()),
        }
    }

    fn note_cores(&mut self) -> io::Result<()> {
        // Some libraries bind the process in MPI_Init.
        self.rows.iter_mut().for_each(|row| row.read_affinity(self.has_new_rank));
        let cores = Affinity::union(self.rows.iter().map(Row::affinity));
        let Some(shard) = self.shard.as_mut().filter(|_| !cores.is_empty() && cores != self.cores) else {
            return Ok(());
        };
        self.cores = cores;
        shard.define(identity::property(property_names::CORES, &self.cores))
    }

    fn start_keeper(&mut self) {
        let has_file = |shard: &mut Shard| shard.output().path().is_some();
        if !self.has_keeper && self.ledger.is_some() && self.shard.as_mut().is_some_and(has_file) {
            self.has_keeper = true;
            keeper::launch();
        }
    }

    /// For a rank that `--ranks` does not name.
    fn stop_if_left_out(&mut self) -> Result<(), Stop> {
        let is_full = self.shard.as_mut().is_some_and(|shard| shard.output().is_full());
        if self.identity.is_left_out() || !self.identity.is_chosen() && is_full {
            self.shard.iter_mut().for_each(ShardFile::remove);
            return Err(Stop::Done);
        }
        Ok(())
    }

    fn look(&mut self, reads_usage: bool, is_ending: bool) {
        // The process's memory goes in the row of its first thread that is still there.
        let first = self.rows.iter().filter(|row| row.is_alive()).map(Row::thread).min();
        for row in &mut self.rows {
            row.collect_samples(&mut self.stacks, &mut self.unwritten);
            if reads_usage && recording::is_on() && (is_ending || !self.summary.is_stuck(row)) {
                row.collect_usage(&self.usage_ids, Some(row.thread()) == first, is_ending);
            }
            if self.identity.has_ended && recording::is_on() {
                row.collect_last_stretch();
            }
            row.look(is_ending);
            // One that was taken meanwhile must not come after the entries that have now been seen.
            row.collect_samples(&mut self.stacks, &mut self.unwritten);
            row.define(&mut self.unwritten);
        }
    }

    /// Sampling starts and wakes the writer before anything has happened. A folder for the wrong run would stay empty.
    fn is_worth_a_file(&self, is_due: bool) -> bool {
        let words: u64 = self.rows.iter().map(Row::published).sum();
        if self.identity.may_change_run() && !is_due && words < WORDS_PER_TURN / 2 {
            return false;
        }
        let sampled = Duration::from_nanos(self.rows.iter().map(Row::sampled_ns).sum());
        ORIGIN.settings.sample_period.is_none()
            || self.identity.is_starting_mpi
            || words >= WORDS_PER_TURN / 2
            || is_due && (self.rows.iter().any(Row::has_more_than_incidental) || sampled >= LEAST_SAMPLED_TIME)
    }

    fn read_messages(&mut self) {
        // Not until it is empty, which a busy program could put off for ever.
        for message in self.messages.try_iter().take(self.messages.len()) {
            match message {
                Message::Definition(definition) => self.unwritten.push(*definition),
                Message::Thread(new) => self.rows.push(Row::new(new)),
                Message::Throttled { thread, tally } => {
                    self.rows.iter_mut().filter(|row| row.thread() == thread).for_each(|row| row.watch(tally));
                }
                Message::MpiBegan(tick) => self.summary.condenser.mpi_edges[0] = Some(tick),
                Message::MpiEnded(tick) => self.summary.condenser.mpi_edges[1] = Some(tick),
                Message::InitialisingMpi => self.identity.is_starting_mpi = true,
                Message::Rank { rank, world_size } => {
                    self.unwritten.push(self.identity.set_rank(rank, world_size).into());
                    (self.has_new_rank, self.flush_interval) = (true, FIRST_FLUSH_INTERVAL);
                }
            }
        }
    }

    fn drain(&mut self) -> Result<(), Stop> {
        // A thread defines what it uses before it publishes.
        self.read_messages();
        self.stop_if_left_out()?;
        let shard = match &mut self.shard {
            Some(shard) => shard,
            unopened => unopened.insert(ShardFile::create(&self.identity, self.ledger)?),
        };
        ShardFile::settle(shard, &self.identity)?;
        let sample = clock::sample();
        clock::calibrate(self.identity.first_sample, sample);
        shard.set_clock(sample);
        for definition in self.unwritten.drain(..) {
            self.summary.condenser.learn(&definition);
            self.names.learn(&definition);
            shard.define(definition)?;
        }
        rows::encode(shard, &mut self.rows, self.identity.budget())
    }

    fn flush(&mut self, ending: Option<(EndingKind, u32)>, is_last: bool) -> io::Result<()> {
        let Some(shard) = &mut self.shard else { return Ok(()) };
        // The chunks carry this sample, so a heartbeat is written only where there are none.
        shard.set_clock(clock::sample());
        for row in &mut self.rows {
            row.flush(shard, is_last)?;
        }
        match ending {
            None => shard.write_heartbeat()?,
            Some((kind, code)) => {
                let sample = clock::sample();
                shard.set_clock(sample);
                // Another core's counter may be a few ticks ahead.
                let at = self.rows.iter().map(Row::last_tick).fold(sample.ticks, Ticks::max);
                let names = self.names.take();
                if self.identity.budget().is_none_or(|budget| {
                    shard.output().size() + shard.unwritten_len() + rows::bytes_at_most(&names) <= budget
                }) {
                    names.into_iter().try_for_each(|name| shard.define(name))?;
                }
                let unrecorded = identity::unrecorded_threads(self.rows.iter().filter_map(Row::caller));
                unrecorded.into_iter().chain([identity::writer_cpu()]).try_for_each(|fact| shard.define(fact))?;
                // Where only earlier data failed to arrive, the ending must not stand.
                shard
                    .write_ending(kind, code, at)
                    .inspect_err(|_| _ = shard.write_ending(EndingKind::Failed, 0, at))?;
            }
        }
        let standing = &mut shard.output().standing;
        *standing = match ending {
            // Whatever else is followed by a heartbeat has not ended the process.
            None if standing.kind == EndingKind::Finalized => *standing,
            None | Some((EndingKind::Withdrawn, _)) => Standing::default(),
            Some((kind, code)) => Standing { has_ending: true, kind, code },
        };
        shard::commit(shard, None);
        self.has_new_rank = false;
        self.next_flush = clock::monotonic() + self.flush_interval;
        self.flush_interval = flush::INTERVAL.min(self.flush_interval * 2);
        Ok(())
    }

    fn end_at_budget(&mut self) -> io::Result<()> {
        let Some(shard) = &mut self.shard else { return Ok(()) };
        let at = self.rows.iter().map(Row::last_tick).fold(self.identity.first_sample.ticks, Ticks::max);
        shard.define(identity::writer_cpu())?;
        shard.write_ending(EndingKind::BudgetSpent, 0, at)?;
        shard.output().warn_once("the trace has reached its --max-size, so the recording ends; the program goes on");
        Ok(())
    }
}

fn warn_of_endless_pause() {
    let is_delayed = ORIGIN.settings.delay.is_some_and(|delay| clock::monotonic() < ORIGIN.loaded_at + delay);
    let cause = if is_delayed { "it ended before the time of --delay" } else { "it did not call MPI_Pcontrol(1)" };
    warnings::warn_for_all_ranks(format_args!("the recording of this process never began: {cause}"));
}

/// Pauses or resumes as the delay and the duration say, and returns when that is next due.
fn follow_window() -> Option<Duration> {
    let opens = ORIGIN.loaded_at + ORIGIN.settings.delay.unwrap_or_default();
    let closes = ORIGIN.settings.duration.map(|duration| opens + duration);
    let now = clock::monotonic();
    recording::set_paused(Pause::OutsideWindow, now < opens || closes.is_some_and(|closes| now >= closes));
    [Some(opens), closes].into_iter().flatten().find(|&change| change > now)
}
