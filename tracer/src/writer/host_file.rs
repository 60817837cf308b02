//! One process's use of the file that all on its host append to.
//!
//! Each write has whole chunks, and the kernel keeps the appends of one host apart, on NFS and Lustre too. So there is no
//! lock that a dead process could hold, and nothing is ever overwritten or cut.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use rankline_trace_format::{note_chunk, varint};

use super::own_file::OwnFile;
use crate::core::lock;

/// A list of this many places goes into the file itself, so that memory does not grow with the run.
const WRITES_PER_PAGE: usize = 512;

/// Where the process's writes lie.
#[derive(Default)]
struct Extents {
    /// Each has a list as varints: the bytes since the last write, and the length.
    pages: Vec<Range<u64>>,
    latest: Vec<Range<u64>>,
}

pub struct HostFile {
    file: OwnFile,
    /// Of the process's own chunks, and of its pages.
    len: u64,
    page_bytes: u64,
    /// The last power of two that a write of this process has taken the file's length to, or past.
    pub last_doubling: u64,
    extents: Arc<Mutex<Extents>>,
}

fn open_to_append(path: &Path) -> io::Result<OwnFile> {
    let mut file = File::options().append(true).create(true).open(path)?;
    file.seek(SeekFrom::End(0))?;
    OwnFile::new(file)
}

impl HostFile {
    /// For a process that has `len` bytes there already.
    pub fn open(path: &Path, len: u64) -> io::Result<Self> {
        Ok(Self { file: open_to_append(path)?, len, page_bytes: 0, last_doubling: 0, extents: Arc::default() })
    }

    pub fn file(&self) -> &OwnFile {
        &self.file
    }

    pub fn reopen(&mut self, path: &Path) -> io::Result<()> {
        self.file.replace_closed(open_to_append(path)?);
        Ok(())
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn page_bytes(&self) -> u64 {
        self.page_bytes
    }

    /// It also gets what is written later.
    pub fn own_chunks(&self, path: &Path) -> io::Result<OwnChunks> {
        let (file, extents) = (OwnFile::marked(File::open(path)?)?, self.extents.clone());
        Ok(OwnChunks { file, extents, writes: 0, page: Vec::new(), unread: 0..0 })
    }

    fn write_page(&mut self) -> io::Result<()> {
        let Extents { pages, latest } = &mut *lock(&self.extents);
        let (mut page, mut end) = (Vec::new(), 0);
        for extent in &*latest {
            varint::put(&mut page, extent.start.wrapping_sub(std::mem::replace(&mut end, extent.end)));
            varint::put(&mut page, extent.end - extent.start);
        }
        let place = self.file.append(&note_chunk(&page))?;
        self.page_bytes += place.end - place.start;
        pages.push(place.end - page.len() as u64..place.end);
        latest.clear();
        Ok(())
    }
}

impl Write for HostFile {
    fn write(&mut self, chunks: &[u8]) -> io::Result<usize> {
        if lock(&self.extents).latest.len() == WRITES_PER_PAGE {
            self.write_page()?;
        }
        let place = self.file.append(chunks)?;
        if place.start.leading_zeros() != place.end.leading_zeros() {
            self.last_doubling = 1 << place.end.ilog2();
        }
        lock(&self.extents).latest.push(place);
        self.len += chunks.len() as u64;
        Ok(chunks.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads what one process has written to a host's file, as if it had a file of its own.
pub struct OwnChunks {
    file: OwnFile,
    extents: Arc<Mutex<Extents>>,
    /// How many it has come to, and the page that it has read last.
    writes: usize,
    page: Vec<Range<u64>>,
    unread: Range<u64>,
}

impl OwnChunks {
    fn next_write(&mut self) -> io::Result<Option<Range<u64>>> {
        let (extents, place) = (lock(&self.extents), self.writes % WRITES_PER_PAGE);
        if place == 0 {
            self.page.clear();
        }
        let Some(page) = extents.pages.get(self.writes / WRITES_PER_PAGE) else {
            return Ok(extents.latest.get(place).cloned());
        };
        if self.page.is_empty() {
            let (mut bytes, mut end) = (vec![0; (page.end - page.start) as usize], 0u64);
            self.file.get()?.read_exact_at(&mut bytes, page.start)?;
            let input = &mut bytes.as_slice();
            while let Some((gap, len)) = varint::take(input).zip(varint::take(input)) {
                let start = end.wrapping_add(gap);
                end = start.saturating_add(len);
                self.page.push(start..end);
            }
        }
        self.page.get(place).cloned().map(Some).ok_or_else(|| io::ErrorKind::InvalidData.into())
    }
}

impl Read for OwnChunks {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() {
            let Some(next) = self.next_write()? else { return Ok(0) };
            (self.unread, self.writes) = (next, self.writes + 1);
        }
        let len = bytes.len().min((self.unread.end - self.unread.start) as usize);
        self.file.get()?.read_exact_at(&mut bytes[..len], self.unread.start)?;
        self.unread.start += len as u64;
        Ok(len)
    }
}
