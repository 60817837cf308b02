//! The files of an imported trace. There are a few, however many locations the archive has.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use rankline_trace_format::SHARD_EXTENSION;

/// The reader works on a file per core.
const PARTS: usize = 32;

/// A shard that several threads append whole chunks to. It is made on first use, as an empty one counts as damage.
pub(super) struct Part {
    path: PathBuf,
    file: Mutex<Option<File>>,
}

impl Part {
    pub fn append(&self, chunks: &[u8]) -> io::Result<()> {
        match &mut *self.file.lock().unwrap_or_else(PoisonError::into_inner) {
            _ if chunks.is_empty() => Ok(()),
            Some(file) => file.write_all(chunks),
            absent => absent.insert(File::create_new(&self.path)?).write_all(chunks),
        }
    }
}

pub(super) struct Parts(Vec<Part>);

impl Parts {
    pub fn new(folder: &Path) -> Self {
        let part =
            |number| Part { path: folder.join(format!("part-{number}.{SHARD_EXTENSION}")), file: Mutex::default() };
        Self((0..PARTS).map(part).collect())
    }

    /// The part for item `number` of `count`. Neighbours share one.
    pub fn of(&self, number: usize, count: usize) -> &Part {
        &self.0[number * PARTS / count]
    }
}
