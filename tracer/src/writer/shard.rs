//! The process's file in the trace folder.
//!
//! A process may have to write before MPI has told it its rank. Its shard then moves when the rank is known.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rankline_setup::folder::{self, Claim};
use rankline_setup::progress::Progress;
use rankline_trace_format::{RunId, SUMMARY_MARK, ShardWriter, copy_to_run, draft_path};

use super::identity::{Identity, host_name};
use super::ledger::{Ledger, Standing};
use super::own_file::OwnFile;
use super::seat::Seat;
use crate::core::origin::ORIGIN;
use crate::core::system::close;
use crate::core::warnings;

/// How much a process holds back while only the launcher says that `--ranks` leaves it out.
const MOST_HELD_BYTES: usize = 4 << 20;

pub type Shard = ShardWriter<ShardFile>;

pub struct ShardFile {
    place: Place,
    /// Absent where there can be no keeper, and in the keeper itself.
    ledger: Option<&'static Ledger>,
    pub standing: Standing,
    budget: Option<u64>,
}

enum Place {
    /// It leaves no file unless MPI gives it a rank that is recorded.
    Held(Vec<u8>),
    Placed(Placed),
}

/// What is about to happen to the file.
#[derive(Clone, Copy)]
pub enum Intent<'a> {
    Rename(&'a Path),
    Replace,
}

pub struct Placed {
    file: OwnFile,
    folder: PathBuf,
    name: PathBuf,
    seat: Seat,
    run: u64,
}

impl ShardFile {
    pub fn create(identity: &Identity, ledger: Option<&'static Ledger>) -> io::Result<Shard> {
        let file = Self { place: Place::Held(Vec::new()), ledger, standing: Standing::default(), budget: None };
        let mut shard = ShardWriter::new(file, RunId(0), identity.process);
        Self::settle(&mut shard, identity)?;
        shard.set_clock(identity.first_sample);
        identity.definitions().into_iter().try_for_each(|definition| shard.define(definition))?;
        shard.write_definitions()?;
        Ok(shard)
    }

    /// For the keeper, which only appends.
    pub fn inherited(file: OwnFile) -> Self {
        let (folder, name, run) = Default::default();
        let place = Place::Placed(Placed { file, folder, name, seat: Seat::Undecided(None), run });
        Self { place, ledger: None, standing: Standing::default(), budget: None }
    }

    /// Puts the shard where it belongs by all that is known now.
    pub fn settle(shard: &mut Shard, identity: &Identity) -> io::Result<()> {
        let (seat, old) = (identity.seat(), shard.output());
        old.budget = identity.budget();
        if !identity.is_chosen() || old.placed().is_some_and(|placed| placed.seat == seat) {
            return Ok(());
        }
        let Claim { shard: (name, mut file), folder, run, .. } = claim(identity, seat, old.placed())?;
        match &old.place {
            Place::Placed(placed) if placed.run == run && placed.folder == folder => {
                drop(file);
                return Self::rename(shard, name, seat);
            }
            Place::Placed(placed) => {
                let mut copy = BufWriter::new(&mut file);
                copy_to_run(RunId(run), BufReader::new(File::open(placed.path())?), &mut copy)?;
                copy.flush()?;
            }
            Place::Held(chunks) => copy_to_run(RunId(run), chunks.as_slice(), &mut file)?,
        }
        old.remove();
        old.place = Place::Placed(Placed { file: OwnFile::new(file)?, folder, name, seat, run });
        warnings::report(Progress::Recording, b"");
        shard.set_run(RunId(run))?;
        commit(shard, None);
        Ok(())
    }

    fn rename(shard: &mut Shard, name: PathBuf, seat: Seat) -> io::Result<()> {
        let Some((old, new)) = shard.output().placed().map(|placed| (placed.path(), placed.folder.join(&name))) else {
            return Ok(());
        };
        commit(shard, Some(Intent::Rename(&new)));
        fs::rename(old, new)?;
        if let Place::Placed(placed) = &mut shard.output().place {
            (placed.name, placed.seat) = (name, seat);
        }
        commit(shard, None);
        Ok(())
    }

    /// Goes on in `draft`, which holds all that is to stay of the shard.
    pub fn replace(shard: &mut Shard, draft: OwnFile) -> io::Result<()> {
        check_by_closing(draft.get()?)?;
        commit(shard, Some(Intent::Replace));
        if let Place::Placed(placed) = &mut shard.output().place {
            // Closed first, as NFS keeps a file that goes while it is open, under another name.
            placed.file = draft;
            fs::rename(draft_path(&placed.path()), placed.path())?;
        }
        commit(shard, None);
        Ok(())
    }

    fn placed(&self) -> Option<&Placed> {
        if let Place::Placed(placed) = &self.place { Some(placed) } else { None }
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.placed().map(Placed::path)
    }

    pub fn len(&self) -> u64 {
        match &self.place {
            Place::Held(chunks) => chunks.len() as u64,
            Place::Placed(placed) => placed.file.position(),
        }
    }

    pub fn ledger(&self) -> Option<&'static Ledger> {
        self.ledger
    }

    pub fn is_full(&self) -> bool {
        matches!(&self.place, Place::Held(chunks) if chunks.len() > MOST_HELD_BYTES)
    }

    pub fn remove(&mut self) {
        if let Place::Placed(placed) = std::mem::replace(&mut self.place, Place::Held(Vec::new())) {
            let path = placed.path();
            drop(placed);
            let _ = fs::remove_file(path);
        }
    }

    pub fn warn_once(&self, message: impl Display) {
        self.warn_if_first(".warned", message);
    }

    /// It has a mark of its own, so that a later end of the recording is still told.
    pub fn warn_of_summary(&self, message: impl Display) {
        self.warn_if_first(SUMMARY_MARK, message);
    }

    /// Of all the ranks that meet trouble, the first to leave `mark` in the folder speaks.
    fn warn_if_first(&self, mark: &str, message: impl Display) {
        match self.placed().map(|placed| File::create_new(placed.folder.join(mark))) {
            None => {}
            Some(Ok(_)) => warnings::warn(message),
            Some(Err(error)) if error.kind() == ErrorKind::AlreadyExists => {}
            Some(Err(_)) => warnings::warn_for_this_host(message),
        }
    }
}

/// Tells the keeper how the shard stands. Every event chunk in it must have its checkpoint.
pub fn commit(shard: &mut Shard, intent: Option<Intent>) {
    let (run, process, definition_chunks, clock) =
        (shard.run(), shard.process(), shard.definition_chunks(), shard.clock());
    let file = shard.output();
    let Some(ledger) = file.ledger else { return };
    ledger.shard.change(ledger, |saved| {
        saved.path.set(&file.path().unwrap_or_default());
        saved.next_name.set(if let Some(Intent::Rename(path)) = intent { path } else { Path::new("") });
        saved.is_being_replaced = matches!(intent, Some(Intent::Replace));
        (saved.run, saved.process, saved.definition_chunks, saved.clock) = (run, process, definition_chunks, clock);
        (saved.len, saved.standing, saved.budget) = (file.len(), file.standing, file.budget.unwrap_or(u64::MAX));
    });
    ledger.commit();
}

/// Creates a shard, beside the `earlier` one if that is still the right folder.
fn claim(identity: &Identity, seat: Seat, earlier: Option<&Placed>) -> io::Result<Claim<(PathBuf, File)>> {
    let (wanted, run) = (&ORIGIN.settings.output, identity.run());
    let enter = |folder: &Path| seat.take(folder, identity.process);
    if let Some(Placed { folder, .. }) = earlier.filter(|earlier| earlier.run == run)
        && let Some(shard) = enter(folder)?
    {
        return Ok(Claim { shard, folder: folder.clone(), run, is_first: false });
    }
    let claim = folder::claim(wanted, run, identity.record_id(), enter)?;
    if claim.is_first && ORIGIN.settings.keep_last.is_some() {
        File::create(claim.folder.join(SUMMARY_MARK))?;
    }
    if claim.is_first && claim.folder != *wanted {
        warnings::warn(format_args!(
            "{} exists, so this run is recorded in {}",
            wanted.display(),
            claim.folder.display()
        ));
    }
    Ok(claim)
}

pub fn warn_unwritable(file: Option<&ShardFile>, error: &io::Error) {
    match file.zip(file.and_then(ShardFile::placed)) {
        Some((file, Placed { folder, .. })) => file.warn_once(format_args!(
            "cannot write to {}: {error}; the trace ends here and the program goes on",
            folder.display()
        )),
        None => warnings::warn_for_this_host(format_args!(
            "{} cannot record in {}: {error}; the program goes on untraced. Choose another folder with -o",
            host_name(),
            ORIGIN.settings.output.display()
        )),
    }
    warnings::report(Progress::Explained, b"");
}

impl Placed {
    fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    fn reopen_if_closed(&mut self) -> io::Result<()> {
        if self.file.get().is_err() {
            let mut file = File::options().write(true).open(self.path())?;
            file.seek(SeekFrom::Start(self.file.position()))?;
            // The old number may be the new one, and must not be closed.
            std::mem::forget(std::mem::replace(&mut self.file, OwnFile::new(file)?));
        }
        Ok(())
    }
}

/// NFS reports a write that failed on the server only as a descriptor is closed.
fn check_by_closing(file: &File) -> io::Result<()> {
    file.try_clone().map_or(Ok(()), close)
}

impl Write for ShardFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.place {
            Place::Held(chunks) => chunks.write(bytes),
            Place::Placed(placed) => placed.reopen_if_closed().and_then(|()| placed.file.write(bytes)),
        }
    }

    /// It is called at an ending, and finds the failures that no write has reported.
    fn flush(&mut self) -> io::Result<()> {
        let Some(placed) = self.placed() else { return Ok(()) };
        let file = placed.file.get()?;
        if file.metadata()?.nlink() == 0 {
            return Err(io::Error::other("it has been removed"));
        }
        check_by_closing(file)
    }
}
