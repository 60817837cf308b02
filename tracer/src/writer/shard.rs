//! The process's file in the trace folder.
//!
//! A process may have to write before MPI has told it its rank. Its shard then moves when the rank is known.

use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, BufReader, BufWriter, ErrorKind, Seek, SeekFrom, Write};
use std::mem::ManuallyDrop;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rankline_setup::folder::{self, Claim};
use rankline_setup::progress::Progress;
use rankline_trace_format::{RunId, ShardWriter, copy_to_run};

use super::identity::{Identity, host_name};
use super::seat::Seat;
use crate::core::origin::ORIGIN;
use crate::core::system::{close, out_of_the_way};
use crate::core::warnings;

/// How much a process holds back while only the launcher says that `--ranks` leaves it out.
const MOST_HELD_BYTES: usize = 4 << 20;

pub type Shard = ShardWriter<ShardFile>;

pub enum ShardFile {
    /// It leaves no file unless MPI gives it a rank that is recorded.
    Held(Vec<u8>),
    Placed(Placed),
}

pub struct Placed {
    /// Not closed unless it is known to be ours, because the number may have become the program's.
    file: ManuallyDrop<File>,
    len: u64,
    folder: PathBuf,
    name: PathBuf,
    seat: Seat,
    run: u64,
}

impl ShardFile {
    pub fn create(identity: &Identity) -> io::Result<Shard> {
        let mut shard = ShardWriter::new(Self::Held(Vec::new()), RunId(0), identity.process);
        Self::settle(&mut shard, identity)?;
        shard.set_clock(identity.first_sample);
        identity.definitions().into_iter().try_for_each(|definition| shard.define(definition))?;
        shard.write_definitions()?;
        Ok(shard)
    }

    /// Puts the shard where it belongs by all that is known now.
    pub fn settle(shard: &mut Shard, identity: &Identity) -> io::Result<()> {
        let (seat, old) = (identity.seat(), shard.output());
        if !identity.is_chosen() || old.placed().is_some_and(|placed| placed.seat == seat) {
            return Ok(());
        }
        let Claim { shard: (name, mut file), folder, run, .. } = claim(identity, seat, old.placed())?;
        match old {
            Self::Placed(placed) if placed.run == run && placed.folder == folder => {
                drop(file);
                fs::rename(placed.path(), folder.join(&name))?;
                (placed.name, placed.seat) = (name, seat);
                return Ok(());
            }
            Self::Placed(placed) => {
                let mut copy = BufWriter::new(&mut file);
                copy_to_run(RunId(run), BufReader::new(File::open(placed.path())?), &mut copy)?;
                copy.flush()?;
            }
            Self::Held(chunks) => copy_to_run(RunId(run), chunks.as_slice(), &mut file)?,
        }
        old.remove();
        *old =
            Self::Placed(Placed { len: file.stream_position()?, file: out_of_the_way(file), folder, name, seat, run });
        warnings::report(Progress::Recording, b"");
        shard.set_run(RunId(run))
    }

    fn placed(&self) -> Option<&Placed> {
        if let Self::Placed(placed) = self { Some(placed) } else { None }
    }

    pub fn is_full(&self) -> bool {
        matches!(self, Self::Held(chunks) if chunks.len() > MOST_HELD_BYTES)
    }

    pub fn remove(&mut self) {
        if let Self::Placed(mut placed) = std::mem::replace(self, Self::Held(Vec::new())) {
            let path = placed.path();
            // NFS keeps a file that is removed while it is open, under another name.
            if placed.has_its_descriptor() {
                drop(ManuallyDrop::into_inner(placed.file));
            }
            let _ = fs::remove_file(path);
        }
    }

    /// Of all the ranks that meet trouble, the first to leave a mark in the folder speaks.
    pub fn warn_once(&self, message: impl Display) {
        match self.placed().map(|placed| File::create_new(placed.folder.join(".warned"))) {
            None => {}
            Some(Ok(_)) => warnings::warn(message),
            Some(Err(error)) if error.kind() == ErrorKind::AlreadyExists => {}
            Some(Err(_)) => warnings::warn_for_this_host(message),
        }
    }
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

    /// A program that closes every descriptor may have opened a file of its own under our number. The offset tells, and
    /// asking for it does not reach the file system.
    fn has_its_descriptor(&mut self) -> bool {
        self.file.stream_position().ok() == Some(self.len)
    }
}

impl Write for ShardFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let placed = match self {
            Self::Held(chunks) => return chunks.write(bytes),
            Self::Placed(placed) => placed,
        };
        if !placed.has_its_descriptor() {
            placed.file = out_of_the_way(File::options().write(true).open(placed.path())?);
            placed.file.seek(SeekFrom::Start(placed.len))?;
        }
        let written = placed.file.write(bytes)?;
        placed.len += written as u64;
        Ok(written)
    }

    /// It is called at an ending, and finds the failures that no write has reported.
    fn flush(&mut self) -> io::Result<()> {
        let Self::Placed(placed) = self else { return Ok(()) };
        if placed.file.metadata()?.nlink() == 0 {
            return Err(io::Error::other("it has been removed"));
        }
        // NFS reports a write that failed on the server only as a descriptor is closed.
        placed.file.try_clone().map_or(Ok(()), close)
    }
}
