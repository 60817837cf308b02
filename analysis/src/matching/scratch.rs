//! Keeps bytes in a nameless file until they are needed, so that they take no memory meanwhile.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use memmap2::{Mmap, UncheckedAdvice};

use crate::error::{Error, Result};
use crate::store::memory::return_free_memory;

pub(crate) struct Scratch {
    trace: PathBuf,
    /// With the number of bytes written.
    output: Mutex<(BufWriter<File>, usize)>,
    mapping: Arc<OnceLock<Mmap>>,
}

pub(crate) struct Stowed {
    mapping: Arc<OnceLock<Mmap>>,
    place: Range<usize>,
}

impl Scratch {
    pub fn new(file: File, trace: &Path) -> Self {
        Self {
            trace: trace.into(),
            output: Mutex::new((BufWriter::with_capacity(1 << 20, file), 0)),
            mapping: Arc::default(),
        }
    }

    pub fn stow(&self, bytes: &[u8]) -> Result<Stowed> {
        let (file, len) = &mut *self.output.lock().unwrap_or_else(PoisonError::into_inner);
        file.write_all(bytes).map_err(|cause| Error::IndexUnwritable { path: self.trace.clone(), cause })?;
        *len += bytes.len();
        Ok(Stowed { mapping: self.mapping.clone(), place: *len - bytes.len()..*len })
    }

    /// Moves `lists` to the file, all or none.
    pub fn stow_all(self, lists: Vec<&mut Stowable>) -> Result<()> {
        let stowed: Vec<_> = lists.iter().map(|list| self.stow(list.bytes())).collect::<Result<_>>()?;
        self.finish()?;
        lists.into_iter().zip(stowed).for_each(|(list, stowed)| *list = Stowable::Stowed(stowed));
        return_free_memory();
        Ok(())
    }

    /// Makes all that was stowed readable.
    #[allow(unsafe_code)]
    pub fn finish(self) -> Result<()> {
        let (mut file, _) = self.output.into_inner().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the file has no name, and is not written again.
        let mapping = file.flush().and_then(|()| unsafe { Mmap::map(file.get_ref()) });
        let _ = self.mapping.set(mapping.map_err(|cause| Error::IndexUnwritable { path: self.trace, cause })?);
        Ok(())
    }
}

impl Stowed {
    pub fn bytes(&self) -> &[u8] {
        &self.mapping.get().expect("the scratch file is finished")[self.place.clone()]
    }

    /// Lets go of the pages of the whole file that have been read. They come back as they are needed.
    #[allow(unsafe_code)]
    pub(super) fn release_all(&self) {
        // SAFETY: the mapping is of a file that does not change, so its bytes stay the same.
        self.mapping.get().inspect(|mapping| _ = unsafe { mapping.unchecked_advise(UncheckedAdvice::DontNeed) });
    }
}

/// Bytes that are in memory while they are made, and may be stowed afterwards.
pub(crate) enum Stowable {
    Held(Vec<u8>),
    Stowed(Stowed),
}

impl Default for Stowable {
    fn default() -> Self {
        Self::Held(Vec::new())
    }
}

impl Stowable {
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Held(bytes) => bytes,
            Self::Stowed(stowed) => stowed.bytes(),
        }
    }

    #[inline]
    pub fn held(&mut self) -> &mut Vec<u8> {
        match self {
            Self::Held(bytes) => bytes,
            Self::Stowed(_) => unreachable!("only what is complete is stowed"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_keep_their_bytes_in_a_file_and_when_that_is_full() {
        let full = File::options().read(true).write(true).open("/dev/full").unwrap();
        for (file, has_room) in [(tempfile::tempfile().unwrap(), true), (full, false)] {
            let mut lists = [Stowable::Held(vec![1, 2, 3]), Stowable::Held(vec![4; 5000])];
            assert_eq!(Scratch::new(file, Path::new("trace")).stow_all(lists.iter_mut().collect()).is_ok(), has_room);
            assert!(lists.iter().all(|list| matches!(list, Stowable::Stowed(_)) == has_room));
            assert_eq!(lists.each_ref().map(Stowable::bytes), [&[1, 2, 3][..], &[4; 5000]]);
        }
    }
}
