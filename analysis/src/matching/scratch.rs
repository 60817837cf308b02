//! Keeps logs in a nameless file until they are paired, so that the kernel may drop them from memory meanwhile.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use memmap2::Mmap;

use crate::error::{Error, Result};
use crate::store::IndexWriter;

pub(crate) struct Scratch {
    trace: PathBuf,
    writer: IndexWriter,
    mapping: Arc<OnceLock<Mmap>>,
}

pub(super) struct Stowed {
    mapping: Arc<OnceLock<Mmap>>,
    start: usize,
}

impl Scratch {
    pub fn new(file: File, trace: &Path) -> Self {
        Self { trace: trace.into(), writer: IndexWriter::new(file, trace), mapping: Arc::default() }
    }

    pub(super) fn stow(&self, bytes: &[u8]) -> Result<Stowed> {
        Ok(Stowed { mapping: self.mapping.clone(), start: self.writer.append(bytes)?.0 as usize })
    }

    /// Makes all that was stowed readable.
    #[allow(unsafe_code)]
    pub(super) fn finish(self) -> Result<()> {
        // SAFETY: the file has no name, and is not written again.
        let mapping = unsafe { Mmap::map(&self.writer.into_file()?) };
        let _ = self.mapping.set(mapping.map_err(|cause| Error::IndexUnwritable { path: self.trace, cause })?);
        Ok(())
    }
}

impl Stowed {
    /// Its bytes, and those that were stowed later.
    pub fn bytes(&self) -> &[u8] {
        &self.mapping.get().expect("the scratch file is finished")[self.start..]
    }
}
