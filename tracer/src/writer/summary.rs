//! Keeps a shard a summary: from time to time a draft without the older events takes its place.

use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::PathBuf;
use std::thread::JoinHandle;
use std::time::Duration;

use rankline_setup::settings::DEFAULT_KEEP_LAST;
use rankline_trace_format::summary::{Condenser, Cut, Pass};
use rankline_trace_format::{NoticeDefinition, ShardWriter, Ticks, draft_path};

use super::compaction::Compaction;
use super::identity::Identity;
use super::own_file::{self, OwnFile};
use super::placement::Placed;
use super::row::Row;
use super::seat_list::SeatList;
use super::shard::{Shard, ShardFile, Successor};
use super::space::Space;
use crate::core::clock;
use crate::core::origin::ORIGIN;

/// A pass is due once the shard has doubled and grown by this much, so no byte is copied more than twice on average.
const LEAST_GROWTH: u64 = 256 << 10;
/// A shard that grows slowly has one after this many times `--keep-last`.
const LONGEST_PAUSE: u32 = 6;
/// Between two looks at the rings: a fraction of a millisecond, or enough to catch up.
const LEAST_SLICE: u64 = 32 << 10;
const SLICE_PER_BYTE_APPENDED: u64 = 3;
/// What is appended during a pass is on disk twice, so with little room a pass hurries, even if threads must wait for it.
const HURRIED_SLICE_PER_BYTE_APPENDED: u64 = 24;

struct Draft {
    successor: Successor,
    pass: Pass<BufReader<Box<dyn Read + Send>>, BufWriter<OwnFile>>,
    has_totals: bool,
    /// Without it, a host that fails could leave the new name with no data.
    syncing: Option<JoinHandle<io::Result<()>>>,
}

impl Draft {
    /// Takes up to `bytes` of a shard of `len`, and says whether the draft is ready to take its place. Unless it
    /// `may_wait`, that is before it is known to be on disk.
    fn advance(&mut self, condenser: &mut Condenser, len: u64, bytes: u64, may_wait: bool) -> io::Result<bool> {
        self.pass.advance(condenser, len.min(self.pass.position().saturating_add(bytes)))?;
        if self.pass.position() < len {
            return Ok(false);
        }
        if !std::mem::replace(&mut self.has_totals, true) {
            self.pass.write_totals(condenser)?;
            self.pass.output().flush()?;
            self.syncing = may_wait.then(|| sync_aside(draft_path(&self.successor.path))).flatten();
        }
        if let Some(synced) = self.syncing.take_if(|syncing| syncing.is_finished()) {
            synced.join().unwrap_or(Ok(()))?;
        }
        Ok(self.syncing.is_none() || !may_wait)
    }
}

#[derive(Default)]
pub struct Summary {
    pub condenser: Condenser,
    /// Absent while the trace is a full one.
    keep_last: Option<Duration>,
    space: Space,
    compaction: Compaction,
    /// What the disk has room for.
    room: Option<u64>,
    draft: Option<Draft>,
    /// When the last pass ended, and the shard's length then.
    last_pass: Duration,
    kept: u64,
    len_at_last_slice: u64,
}

impl Summary {
    pub fn new() -> Self {
        let mut summary = Self::default();
        (summary.keep_last, summary.last_pass) = (ORIGIN.settings.keep_last, clock::monotonic());
        summary
    }

    /// When to come back to a pass that is under way.
    pub fn due_at(&self) -> Option<Duration> {
        const WHILE_SYNCING: Duration = Duration::from_millis(10);
        self.draft
            .as_ref()
            .map(|draft| clock::monotonic() + if draft.has_totals { WHILE_SYNCING } else { Duration::ZERO })
    }

    /// When the thread entered the MPI call that it is in.
    pub fn blocked_since(&self, row: &Row) -> Option<Ticks> {
        row.innermost().filter(|open| self.condenser.is_mpi(open.region)).map(|open| open.entered)
    }

    /// Whether the thread has been in one MPI call for so long that its events stay, and nothing should add to them.
    pub fn is_stuck(&self, row: &Row) -> bool {
        let since = self.keep_last.zip(self.blocked_since(row));
        since.is_some_and(|(keep_last, since)| since.0.saturating_add(ticks_in(keep_last)) < clock::now().0)
    }

    /// Does a slice of what is due.
    pub fn work(&mut self, shard: &mut Shard, rows: &[Row], identity: &Identity) -> io::Result<()> {
        let Some(placed) = shard.output().placed() else { return Ok(()) };
        let len = placed.len();
        self.compaction.advance();
        if let Some(left) = self.space.room_if_short(placed, identity.recorded_ranks) {
            self.room = Some(self.room.map_or(left, |room| room.min(left)));
            if self.keep_last.is_none() {
                placed.seat_list().into_iter().for_each(SeatList::ask_all_to_leave);
                self.take_over(shard)?;
            }
        }
        let appended = len.saturating_sub(std::mem::replace(&mut self.len_at_last_slice, len));
        if self.draft.as_ref().is_some_and(|draft| Some(&draft.successor) != ShardFile::successor(shard).as_ref()) {
            self.abandon();
        }
        let is_to_leave =
            self.room.is_some() && self.kept == 0 && shard.output().placed().is_some_and(Placed::is_shared);
        if self.draft.is_none() && (is_to_leave || self.is_due(len, identity)) {
            self.begin(shard, rows, identity);
        }
        let has_room = len < self.room(identity) / 2;
        let slice = appended * if has_room { SLICE_PER_BYTE_APPENDED } else { HURRIED_SLICE_PER_BYTE_APPENDED };
        self.advance(shard, slice.max(LEAST_SLICE), has_room)
    }

    /// After the last ending, so that no more is left than was asked for. A larger shard would hold the job up.
    pub fn finish(&mut self, shard: &mut Shard, rows: &[Row], identity: &Identity, largest: u64) -> io::Result<()> {
        let is_cramped = self.draft.is_some() || self.room.is_some();
        self.abandon();
        let has_old_events =
            |keep_last| identity.first_sample.ticks.0.saturating_add(ticks_in(keep_last)) < clock::now().0;
        if (is_cramped || self.keep_last.is_some_and(has_old_events)) && shard.output().len() <= largest {
            self.begin(shard, rows, identity);
            self.advance(shard, largest, false)?;
        }
        Ok(())
    }

    fn take_over(&mut self, shard: &mut Shard) -> io::Result<()> {
        self.keep_last = Some(DEFAULT_KEEP_LAST);
        shard.output().warn_of_summary(
            "the trace has taken half of the disk space that was free, so it goes on as a summary: totals for the whole \
             run, and events for its last seconds",
        );
        shard.define(NoticeDefinition { text: "the disk was filling up, so the trace became a summary".into() })
    }

    fn room(&self, identity: &Identity) -> u64 {
        self.room.into_iter().chain(identity.budget()).min().unwrap_or(u64::MAX)
    }

    fn is_due(&self, len: u64, identity: &Identity) -> bool {
        let Some(keep_last) = self.keep_last else { return false };
        let pause = clock::monotonic() - self.last_pass;
        len >= (self.room(identity) / 3).max(self.kept + self.kept / 4)
            || pause >= keep_last && len >= 2 * self.kept + LEAST_GROWTH
            || pause >= keep_last.max(Duration::from_secs(1)).saturating_mul(LONGEST_PAUSE)
                && len > self.kept + self.kept / 8
    }

    fn begin(&mut self, shard: &mut Shard, rows: &[Row], identity: &Identity) {
        let Some((successor, keep_last)) = ShardFile::successor(shard).zip(self.keep_last) else { return };
        let now = clock::now();
        let cut = |row: &Row| {
            // The last seconds of a thread that hangs are those before the call.
            let tick = Ticks(self.blocked_since(row).unwrap_or(now).0.saturating_sub(ticks_in(keep_last)));
            (row.thread(), Cut { tick, sequence: row.position().sequence.saturating_sub(1) })
        };
        let kept_from = shard.output().len().saturating_sub(self.room(identity) / 8);
        let (run, path) = (shard.run(), &successor.path);
        let open = |placed: &Placed| -> io::Result<_> {
            path.parent().filter(|_| placed.is_shared()).map_or(Ok(()), fs::create_dir_all)?;
            let input = BufReader::with_capacity(1 << 16, placed.chunks()?);
            let output = BufWriter::with_capacity(1 << 18, OwnFile::new(File::create(draft_path(path))?)?);
            Ok(Pass::new(
                input,
                ShardWriter::new(output, run, successor.process),
                rows.iter().map(cut).collect(),
                kept_from,
            ))
        };
        let pass = shard.output().placed().and_then(|placed| open(placed).ok());
        self.draft = pass.map(|pass| Draft { successor, pass, has_totals: false, syncing: None });
        if self.draft.is_none() {
            self.note_pass(shard);
        }
    }

    /// A pass that fails leaves the shard as it is, and a later one tries again.
    fn advance(&mut self, shard: &mut Shard, bytes: u64, may_wait: bool) -> io::Result<()> {
        let Some(draft) = &mut self.draft else { return Ok(()) };
        match draft.advance(&mut self.condenser, shard.output().len(), bytes, may_wait) {
            Ok(false) => return Ok(()),
            Ok(true) => self.replace(shard)?,
            Err(_) => self.abandon(),
        }
        self.note_pass(shard);
        Ok(())
    }

    fn replace(&mut self, shard: &mut Shard) -> io::Result<()> {
        // The second copies of definitions must not follow in the new file, which has numbered them anew.
        shard.write_heartbeat()?;
        shard.end_references()?;
        let Some(Draft { successor, mut pass, .. }) = self.draft.take() else { return Ok(()) };
        let caught_up = pass.advance(&mut self.condenser, shard.output().len());
        let file = caught_up.and_then(|()| pass.finish()).and_then(|output| Ok(output.into_inner()?));
        let is_whole = file.is_ok();
        let list = shard.output().placed().and_then(Placed::seat_list).cloned();
        let replaced = file.map_or(Ok(()), |file| ShardFile::replace(shard, file, &successor));
        if !is_whole || replaced.is_err() {
            let _ = fs::remove_file(draft_path(&successor.path));
        } else if let Some(list) = list {
            self.compaction = Compaction::Waiting(list);
        }
        replaced
    }

    fn note_pass(&mut self, shard: &mut Shard) {
        (self.last_pass, self.kept) = (clock::monotonic(), shard.output().len());
        self.len_at_last_slice = self.kept;
    }

    /// The next pass drops what this one has added to the totals.
    fn abandon(&mut self) {
        if let Some(Draft { successor, pass, .. }) = self.draft.take() {
            drop(pass);
            let _ = fs::remove_file(draft_path(&successor.path));
        }
    }
}

impl Drop for Summary {
    fn drop(&mut self) {
        self.abandon();
    }
}

/// For spans of any length.
fn ticks_in(span: Duration) -> u64 {
    (span.as_secs_f64() * clock::ticks_in(Duration::from_secs(1)) as f64) as u64
}

fn sync_aside(path: PathBuf) -> Option<JoinHandle<io::Result<()>>> {
    own_file::work_aside(move || OwnFile::new(File::open(path)?)?.get()?.sync_data()).ok()
}
