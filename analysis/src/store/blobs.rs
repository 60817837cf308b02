//! The index file: blobs end to end, then a footer.
//!
//! ```text
//! blob:    varint length, CRC-32 of the bytes, the bytes
//! footer:  manifest's offset (8), fingerprint of the trace (8), CRC-32 of all before the footer (4), build (4), magic (8)
//! ```

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use memmap2::Mmap;
use rankline_trace_format::varint;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::BUILD_ID;
use crate::error::{Error, Result};

const MAGIC: &[u8; 8] = b"RLINDEX\n";
const FOOTER_LEN: usize = 32;
/// An index this small is checked whole on opening, in a few milliseconds, and so is rebuilt unasked when damaged.
const LARGEST_CHECKED_WHOLE: usize = 32 << 20;

/// Where a blob starts in the index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Blob(pub u64);

/// Appends `bytes` to `out` as a blob.
pub(crate) fn put_blob(out: &mut Vec<u8>, bytes: &[u8]) {
    varint::put(out, bytes.len() as u64);
    out.extend(crc32fast::hash(bytes).to_le_bytes());
    out.extend_from_slice(bytes);
}

struct Output {
    file: BufWriter<File>,
    len: u64,
    checksum: crc32fast::Hasher,
}

/// One worker's stretch of the file.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Part {
    pub len: u64,
    checksum: u32,
}

/// Takes blobs from any thread.
pub(crate) struct IndexWriter {
    trace: PathBuf,
    output: Mutex<Output>,
}

impl IndexWriter {
    pub fn new(file: File, trace: &Path) -> Self {
        let output =
            Output { file: BufWriter::with_capacity(1 << 20, file), len: 0, checksum: crc32fast::Hasher::new() };
        Self { trace: trace.into(), output: Mutex::new(output) }
    }

    fn unwritable(&self, cause: io::Error) -> Error {
        Error::IndexUnwritable { path: self.trace.clone(), cause }
    }

    /// Writes blobs that [`put_blob`] has framed, and says where the first starts.
    pub fn append(&self, blobs: &[u8]) -> Result<Blob> {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        output.file.write_all(blobs).map_err(|cause| self.unwritable(cause))?;
        output.checksum.update(blobs);
        output.len += blobs.len() as u64;
        Ok(Blob(output.len - blobs.len() as u64))
    }

    pub fn append_bytes(&self, bytes: &[u8]) -> Result<Blob> {
        let mut blob = Vec::with_capacity(bytes.len() + 16);
        put_blob(&mut blob, bytes);
        self.append(&blob)
    }

    /// Writes many small blobs, and says where each starts.
    pub fn append_each(&self, all: impl Iterator<Item = impl AsRef<[u8]>>) -> Result<Vec<Blob>> {
        let (mut blobs, mut starts) = (Vec::new(), Vec::new());
        for bytes in all {
            starts.push(blobs.len() as u64);
            put_blob(&mut blobs, bytes.as_ref());
        }
        let first = self.append(&blobs)?;
        Ok(starts.into_iter().map(|start| Blob(first.0 + start)).collect())
    }

    pub fn append_value(&self, value: &impl Serialize) -> Result<Blob> {
        self.append_bytes(&postcard::to_stdvec(value).map_err(|cause| self.unwritable(io::Error::other(cause)))?)
    }

    /// Ends a part that another will follow. File systems share out whole pages, so two parts must not meet in one.
    pub fn end_part(&self) -> Result<Part> {
        const LARGEST_PAGE: u64 = 64 << 10;
        let len = self.append(&[])?.0;
        self.append(&vec![0; (len.next_multiple_of(LARGEST_PAGE) - len) as usize])?;
        let output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(Part { len: output.len, checksum: output.checksum.clone().finalize() })
    }

    /// Counts from now on as if `parts` lay before what has been written.
    pub fn follow(&mut self, parts: &[Part]) {
        let output = self.output.get_mut().unwrap_or_else(PoisonError::into_inner);
        let mut checksum = crc32fast::Hasher::new();
        for part in parts {
            checksum.combine(&crc32fast::Hasher::new_with_initial_len(part.checksum, part.len));
            output.len += part.len;
        }
        checksum.combine(&output.checksum);
        output.checksum = checksum;
    }

    pub fn into_file(self) -> Result<File> {
        let Output { file, .. } = self.output.into_inner().unwrap_or_else(PoisonError::into_inner);
        file.into_inner().map_err(|failure| Error::IndexUnwritable { path: self.trace, cause: failure.into_error() })
    }

    pub fn finish(self, manifest: Blob, fingerprint: u64) -> Result<File> {
        let checksum = self.output.lock().unwrap_or_else(PoisonError::into_inner).checksum.clone();
        let words = [checksum.finalize(), BUILD_ID].map(u32::to_le_bytes).concat();
        let footer = [&manifest.0.to_le_bytes()[..], &fingerprint.to_le_bytes(), &words, MAGIC].concat();
        self.append(&footer)?;
        self.into_file()
    }
}

pub(crate) struct IndexFile {
    trace: PathBuf,
    bytes: Mmap,
    pub manifest: Blob,
}

impl IndexFile {
    /// `None` unless `file` is a whole index, of this build, of the trace with this `fingerprint`.
    #[allow(unsafe_code)]
    pub fn open(file: &File, trace: &Path, fingerprint: u64) -> Option<Self> {
        // SAFETY: an index is replaced by renaming, and never written in place.
        let bytes = unsafe { Mmap::map(file) }.ok()?;
        let (body, footer) = bytes.split_last_chunk::<FOOTER_LEN>()?;
        let is_current = footer[8..16] == fingerprint.to_le_bytes()
            && footer[20..24] == BUILD_ID.to_le_bytes()
            && footer[24..] == *MAGIC
            && (body.len() > LARGEST_CHECKED_WHOLE
                || cfg!(fuzzing)
                || footer[16..20] == crc32fast::hash(body).to_le_bytes());
        let manifest = Blob(u64::from_le_bytes(*footer.first_chunk()?));
        is_current.then(|| Self { trace: trace.into(), bytes, manifest })
    }

    pub fn len(&self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn damaged(&self) -> Error {
        Error::IndexDamaged { path: self.trace.clone() }
    }

    /// Where the blob after this one starts.
    #[inline]
    pub fn after(&self, blob: Blob) -> Result<Blob> {
        let skip = || {
            let input = &mut self.bytes.get(usize::try_from(blob.0).ok()?..)?;
            let len = varint::take_count(input)?;
            Some(Blob((self.bytes.len() - input.len() + 4 + len) as u64))
        };
        skip().ok_or_else(|| self.damaged())
    }

    /// The blob's bytes, checked.
    #[inline]
    pub fn read(&self, blob: Blob) -> Result<&[u8]> {
        let read = || {
            let input = &mut self.bytes.get(usize::try_from(blob.0).ok()?..)?;
            let len = varint::take_count(input)?;
            let (checksum, bytes) = (input.split_off(..4)?, input.split_off(..len)?);
            let is_sound = cfg!(fuzzing) || checksum == crc32fast::hash(bytes).to_le_bytes();
            is_sound.then_some(bytes)
        };
        read().ok_or_else(|| self.damaged())
    }

    pub fn value<T: DeserializeOwned>(&self, blob: Blob) -> Result<T> {
        postcard::from_bytes(self.read(blob)?).map_err(|_| self.damaged())
    }
}
