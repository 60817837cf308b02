//! A file that stays open while the program runs.
//!
//! A program that closes every descriptor may open a file of its own under our number. The offset tells, and asking for it
//! does not reach the file system.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::thread::JoinHandle;

use crate::core::system::out_of_the_way;

pub struct OwnFile {
    /// It is taken out to be closed, and only if it is still ours.
    file: Option<ManuallyDrop<File>>,
    position: u64,
}

impl OwnFile {
    pub fn new(mut file: File) -> io::Result<Self> {
        Ok(Self { position: file.stream_position()?, file: Some(out_of_the_way(file)) })
    }

    /// For one that is read only at given offsets. It gets an offset that no other file is likely to have.
    pub fn marked(mut file: File) -> io::Result<Self> {
        file.seek(io::SeekFrom::End(1))?;
        Self::new(file)
    }

    /// Goes on in `other` once the program has closed this one.
    pub fn replace_closed(&mut self, other: Self) {
        // The old number may be the new one, and must not be closed.
        std::mem::forget(std::mem::replace(self, other));
    }

    /// For a file that others append to as well. Returns where the bytes lie.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        // The rest of a short write would land behind others' bytes. Trying all again also gives the cause.
        for _ in 0..2 {
            let mut file = self.get()?;
            let written = file.write(bytes);
            self.position = file.stream_position()?;
            if written? == bytes.len() {
                return Ok(self.position.saturating_sub(bytes.len() as u64)..self.position);
            }
        }
        Err(io::ErrorKind::StorageFull.into())
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn get(&self) -> io::Result<&File> {
        let file = self.file.as_deref().filter(|&(mut file)| file.stream_position().ok() == Some(self.position));
        file.ok_or_else(|| io::Error::other("the program has closed the tracer's file"))
    }

    fn moving(&mut self, transfer: impl FnOnce(&File) -> io::Result<usize>) -> io::Result<usize> {
        let len = transfer(self.get()?)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Read for OwnFile {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.moving(|mut file| file.read(bytes))
    }
}

impl Write for OwnFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.moving(|mut file| file.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for OwnFile {
    fn drop(&mut self) {
        if self.get().is_ok() {
            drop(self.file.take().map(ManuallyDrop::into_inner));
        }
    }
}

/// For slow work on a file, during which the writer would let the rings fill.
pub fn work_aside(work: impl FnOnce() -> io::Result<()> + Send + 'static) -> io::Result<JoinHandle<io::Result<()>>> {
    std::thread::Builder::new().name("rankline".into()).stack_size(64 << 10).spawn(work)
}
