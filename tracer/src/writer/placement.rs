//! Finds a process the file for its chunks: its host's, or else one of its own.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use rankline_setup::folder::{self, Claim};
use rankline_trace_format::{ProcessId, Retraction, RunId, SUMMARY_MARK, ShardWriter};

use super::host_file::HostFile;
use super::identity::Identity;
use super::own_file::OwnFile;
use super::seat::Seat;
use super::seat_list::SeatList;
use crate::core::origin::ORIGIN;
use crate::core::warnings;

pub enum Destination {
    Own(OwnFile),
    /// The keeper has no list.
    Host(HostFile, Option<SeatList>),
}

pub struct Placed {
    pub destination: Destination,
    pub folder: PathBuf,
    /// Relative to the folder.
    pub name: PathBuf,
    pub seat: Seat,
    pub run: u64,
}

/// What taking a seat gives.
pub enum Entrance {
    /// The process goes on in the host's file that it has.
    Stays,
    Opened(PathBuf, Destination),
}

/// `None` if the folder is an earlier run's.
fn enter(folder: &Path, identity: &Identity, seat: Seat, earlier: Option<&Placed>) -> io::Result<Option<Entrance>> {
    let earlier = earlier.filter(|earlier| earlier.folder == folder);
    if let Some(task) = identity.task_of_unique_launch() {
        let known = earlier.and_then(Placed::seat_list).cloned();
        let list = known.map_or_else(|| SeatList::new(folder, task, identity.process), Ok)?;
        let open = list.open()?;
        if !open.take(seat)? {
            return Ok(None);
        }
        match earlier.map(Placed::is_shared) {
            Some(true) if identity.may_share_file() => return Ok(Some(Entrance::Stays)),
            None if identity.may_share_file() && open.join(seat)? => {
                let list = open.keep()?;
                let file = HostFile::open(&folder.join(&list.host_shard), 0)?;
                return Ok(Some(Entrance::Opened(list.host_shard.clone(), Destination::Host(file, Some(list)))));
            }
            _ => {}
        }
    }
    let Some((name, file)) = seat.take(folder, identity.process)? else { return Ok(None) };
    Ok(Some(Entrance::Opened(name, Destination::Own(OwnFile::new(file)?))))
}

/// Takes the seat, beside the `earlier` place if that is still the right folder.
pub fn claim(identity: &Identity, seat: Seat, earlier: Option<&Placed>) -> io::Result<Claim<Entrance>> {
    let (wanted, run) = (&ORIGIN.settings.output, identity.run());
    let enter = |folder: &Path| enter(folder, identity, seat, earlier);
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

impl Placed {
    pub fn path(&self) -> PathBuf {
        self.folder.join(&self.name)
    }

    pub fn is_shared(&self) -> bool {
        matches!(self.destination, Destination::Host(..))
    }

    pub fn seat_list(&self) -> Option<&SeatList> {
        if let Destination::Host(_, list) = &self.destination { list.as_ref() } else { None }
    }

    pub fn last_doubling(&self) -> u64 {
        if let Destination::Host(host, _) = &self.destination { host.last_doubling } else { 0 }
    }

    pub fn file(&self) -> &OwnFile {
        match &self.destination {
            Destination::Own(file) => file,
            Destination::Host(host, _) => host.file(),
        }
    }

    /// Of the process's chunks.
    pub fn len(&self) -> u64 {
        match &self.destination {
            Destination::Own(file) => file.position(),
            Destination::Host(host, _) => host.len(),
        }
    }

    /// It also gets those that are written later.
    pub fn chunks(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match &self.destination {
            Destination::Own(_) => Box::new(OwnFile::new(File::open(self.path())?)?),
            Destination::Host(host, _) => Box::new(host.own_chunks(&self.path())?),
        })
    }

    /// Does away with the chunks that `process` has written here.
    pub fn give_up(mut self, process: ProcessId) {
        if self.is_shared() {
            let run = RunId(self.run);
            let _ = ShardWriter::new(&mut self, run, process).write_retraction(&Retraction::All);
        }
        let (path, Self { destination, .. }) = (self.path(), self);
        // Closed first, as NFS keeps a file that goes while it is open, under another name.
        match destination {
            Destination::Own(file) => {
                drop(file);
                let _ = fs::remove_file(path);
            }
            Destination::Host(file, list) => {
                drop(file);
                list.into_iter().for_each(|list| _ = list.leave());
            }
        }
    }

    fn reopen(&mut self) -> io::Result<()> {
        let path = self.path();
        match &mut self.destination {
            Destination::Host(host, _) => host.reopen(&path),
            Destination::Own(own) => {
                let mut file = File::options().write(true).open(path)?;
                file.seek(SeekFrom::Start(own.position()))?;
                own.replace_closed(OwnFile::new(file)?);
                Ok(())
            }
        }
    }
}

impl Write for Placed {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.file().get().is_err() {
            self.reopen()?;
        }
        match &mut self.destination {
            Destination::Own(file) => file.write(bytes),
            Destination::Host(host, _) => host.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
