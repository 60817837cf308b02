//! The process's file in the trace folder.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::mem::ManuallyDrop;
use std::path::PathBuf;

use rankline_setup::folder;
use rankline_trace_format::{RunId, ShardWriter};

use super::identity::{Identity, host_name};
use crate::process::{self, ORIGIN};
use crate::system::out_of_the_way;

pub type Shard = ShardWriter<ShardFile>;

pub struct ShardFile {
    /// Never closed, because the number may have become the program's.
    file: ManuallyDrop<File>,
    len: u64,
    folder: PathBuf,
    name: PathBuf,
}

impl ShardFile {
    pub fn create(identity: &Identity) -> io::Result<Shard> {
        let (wanted, name) = (&ORIGIN.settings.output, identity.shard_path());
        let claim = folder::claim(wanted, identity.run(), ORIGIN.settings.record_id, &name)?;
        if claim.is_first && claim.folder != *wanted {
            process::warn(format_args!(
                "{} exists, so this run is recorded in {}",
                wanted.display(),
                claim.folder.display()
            ));
        }
        let file = Self { file: out_of_the_way(claim.shard), len: 0, folder: claim.folder, name };
        let mut shard = ShardWriter::new(file, RunId(claim.run), identity.process);
        shard.set_clock(identity.first_sample);
        identity.definitions().into_iter().try_for_each(|definition| shard.define(definition))?;
        shard.write_definitions()?;
        Ok(shard)
    }

    /// Of all the ranks that meet trouble, the first to leave a mark in the folder speaks.
    pub fn warn_once(&self, message: impl Display) {
        match File::create_new(self.folder.join(".warned")) {
            Ok(_) => process::warn(message),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(_) => process::warn_for_this_host(message),
        }
    }
}

pub fn warn_unwritable(file: Option<&ShardFile>, error: &io::Error) {
    match file {
        Some(file) => file.warn_once(format_args!(
            "cannot write to {}: {error}; the trace ends here and the program goes on",
            file.folder.display()
        )),
        None => process::warn_for_this_host(format_args!(
            "{} cannot record in {}: {error}; the program goes on untraced. Choose another folder with -o",
            host_name(),
            ORIGIN.settings.output.display()
        )),
    }
}

impl Write for ShardFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // A program that closes every descriptor may have opened a file of its own under our number. The offset tells,
        // and asking for it does not reach the file system.
        if self.file.stream_position().ok() != Some(self.len) {
            self.file = out_of_the_way(File::options().write(true).open(self.folder.join(&self.name))?);
            self.file.seek(SeekFrom::Start(self.len))?;
        }
        let written = self.file.write(bytes)?;
        self.len += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
