//! The process's chunks in the trace folder.
//!
//! A process may have to write before MPI has told it its rank. They may then have to move when the rank is known.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rankline_setup::folder::Claim;
use rankline_setup::progress::Progress;
use rankline_trace_format::{ProcessId, RunId, SUMMARY_MARK, ShardWriter, copy_as, draft_path, process_shard_path};

use super::identity::{Identity, host_name};
use super::ledger::{Ledger, Standing};
use super::own_file::OwnFile;
use super::placement::{self, Destination, Entrance, Placed};
use super::seat::{Seat, next_id};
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

/// A file of the process's own that is to take the place of its chunks so far, and its id there.
#[derive(PartialEq, Eq)]
pub struct Successor {
    pub path: PathBuf,
    pub process: ProcessId,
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
    pub fn inherited(destination: Destination, path: &Path) -> Self {
        let (folder, name) = (PathBuf::new(), path.into());
        let place = Place::Placed(Placed { destination, folder, name, seat: Seat::Undecided(None), run: 0 });
        Self { place, ledger: None, standing: Standing::default(), budget: None }
    }

    /// Puts the chunks where they belong by all that is known now.
    pub fn settle(shard: &mut Shard, identity: &Identity) -> io::Result<()> {
        let (seat, old) = (identity.seat(), shard.output());
        old.budget = identity.budget();
        if !identity.is_chosen() || old.placed().is_some_and(|placed| placed.seat == seat) {
            return Ok(());
        }
        let Claim { shard: entrance, folder, run, .. } = placement::claim(identity, seat, old.placed())?;
        match (entrance, &mut old.place) {
            (Entrance::Stays, Place::Placed(placed)) => placed.seat = seat,
            (Entrance::Stays, Place::Held(_)) => unreachable!("only one that has a place stays"),
            (Entrance::Opened(name, destination), Place::Placed(placed))
                if !placed.is_shared() && placed.run == run && placed.folder == folder =>
            {
                drop(destination);
                Self::rename(shard, name, seat)?;
            }
            (Entrance::Opened(name, destination), _) => {
                Self::move_to(shard, Placed { destination, folder, name, seat, run })?;
                warnings::report(Progress::Recording, b"");
            }
        }
        Ok(())
    }

    fn move_to(shard: &mut Shard, mut new: Placed) -> io::Result<()> {
        shard.end_references()?;
        let is_shared = shard.output().placed().is_some_and(Placed::is_shared);
        let (run, process) = (RunId(new.run), if is_shared { next_id(shard.process()) } else { shard.process() });
        match &shard.output().place {
            Place::Placed(placed) => copy_as(run, process, BufReader::new(placed.chunks()?), &mut new)?,
            Place::Held(chunks) => copy_as(run, process, chunks.as_slice(), &mut new)?,
        }
        Self::go_on_in(shard, new, process)
    }

    /// For a place that has all of the chunks, under the id `process`.
    fn go_on_in(shard: &mut Shard, new: Placed, process: ProcessId) -> io::Result<()> {
        let earlier_id = shard.process();
        shard.set_owner(RunId(new.run), process)?;
        let old = std::mem::replace(&mut shard.output().place, Place::Placed(new));
        commit(shard, None);
        if let Place::Placed(old) = old {
            old.give_up(earlier_id);
        }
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

    pub fn successor(shard: &mut Shard) -> Option<Successor> {
        let process = shard.process();
        let placed = shard.output().placed()?;
        Some(match placed.is_shared() {
            false => Successor { path: placed.path(), process },
            true => {
                let process = next_id(process);
                Successor { path: placed.folder.join(process_shard_path(process, placed.seat.number())), process }
            }
        })
    }

    /// Goes on in `draft`, which holds all that is to stay of the chunks.
    pub fn replace(shard: &mut Shard, draft: OwnFile, Successor { path, process }: &Successor) -> io::Result<()> {
        check_by_closing(draft.get()?)?;
        if let Some(&Placed { ref folder, seat, run, .. }) = shard.output().placed().filter(|it| it.is_shared()) {
            fs::rename(draft_path(path), path)?;
            let (folder, name) = (folder.clone(), process_shard_path(*process, seat.number()));
            return Self::go_on_in(
                shard,
                Placed { destination: Destination::Own(draft), folder, name, seat, run },
                *process,
            );
        }
        commit(shard, Some(Intent::Replace));
        if let Place::Placed(placed) = &mut shard.output().place {
            // Closed first, as NFS keeps a file that goes while it is open, under another name.
            placed.destination = Destination::Own(draft);
            fs::rename(draft_path(path), path)?;
        }
        commit(shard, None);
        Ok(())
    }

    pub fn placed(&self) -> Option<&Placed> {
        if let Place::Placed(placed) = &self.place { Some(placed) } else { None }
    }

    pub fn path(&self) -> Option<PathBuf> {
        self.placed().map(Placed::path)
    }

    /// Of the process's chunks.
    pub fn len(&self) -> u64 {
        match &self.place {
            Place::Held(chunks) => chunks.len() as u64,
            Place::Placed(placed) => placed.len(),
        }
    }

    /// All that it takes on disk.
    pub fn size(&self) -> u64 {
        match self.placed().map(|placed| &placed.destination) {
            Some(Destination::Host(host, _)) => host.len() + host.page_bytes(),
            _ => self.len(),
        }
    }

    pub fn ledger(&self) -> Option<&'static Ledger> {
        self.ledger
    }

    pub fn is_full(&self) -> bool {
        matches!(&self.place, Place::Held(chunks) if chunks.len() > MOST_HELD_BYTES)
    }

    pub fn remove(shard: &mut Shard) {
        if let Place::Placed(placed) = std::mem::replace(&mut shard.output().place, Place::Held(Vec::new())) {
            placed.give_up(shard.process());
        }
    }

    /// Tells the others in the host's file that nothing more will come.
    pub fn note_end(shard: &mut Shard) {
        let (process, file) = (shard.process(), shard.output());
        if let Some(list) = file.placed().and_then(Placed::seat_list) {
            let _ = list.note_end(process, file.len());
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
    let (successor, file) = (ShardFile::successor(shard), shard.output());
    let Some(ledger) = file.ledger else { return };
    ledger.shard.change(ledger, |saved| {
        saved.path.set(&file.path().unwrap_or_default());
        saved.next_name.set(if let Some(Intent::Rename(path)) = intent { path } else { Path::new("") });
        saved.is_shared = file.placed().is_some_and(Placed::is_shared);
        saved.successor.set(&successor.map(|successor| successor.path).unwrap_or_default());
        saved.is_being_replaced = matches!(intent, Some(Intent::Replace));
        (saved.run, saved.process, saved.definition_chunks, saved.clock) = (run, process, definition_chunks, clock);
        (saved.len, saved.standing, saved.budget) = (file.size(), file.standing, file.budget.unwrap_or(u64::MAX));
    });
    ledger.commit();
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

/// NFS reports a write that failed on the server only as a descriptor is closed.
fn check_by_closing(file: &File) -> io::Result<()> {
    file.try_clone().map_or(Ok(()), close)
}

impl Write for ShardFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.place {
            Place::Held(chunks) => chunks.write(bytes),
            Place::Placed(placed) => placed.write(bytes),
        }
    }

    /// It is called at an ending, and finds the failures that no write has reported.
    fn flush(&mut self) -> io::Result<()> {
        let Some(placed) = self.placed() else { return Ok(()) };
        let file = placed.file().get()?;
        if file.metadata()?.nlink() == 0 {
            return Err(io::Error::other("it has been removed"));
        }
        check_by_closing(file)
    }
}
