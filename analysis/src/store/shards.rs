//! Hands out the bytes of a trace's files, keeping a bounded number of them mapped.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use rankline_trace_format::{ReadError, ShardBytes, TraceFiles};
use rustc_hash::FxHashMap;

/// Enough for every row on a screen, and far below the kernel's limit of about 65,000.
const MAX_MAPPINGS: usize = 4096;
/// The same for a summary that is being recorded. They take little address space.
const MAX_HELD: usize = 32_768;

pub(crate) struct Shards {
    pub files: TraceFiles,
    mapped: Mutex<FxHashMap<u32, Arc<ShardBytes>>>,
    /// The shards as they were listed, where the tracer may put others in their place.
    held: Vec<Arc<ShardBytes>>,
}

impl Shards {
    pub fn new(files: TraceFiles) -> Self {
        Self { files, mapped: Mutex::default(), held: Vec::new() }
    }

    pub fn list(path: &Path) -> Result<Self, ReadError> {
        let mut files = TraceFiles::list(path)?;
        let held = if files.may_be_replaced() { files.hold(MAX_HELD)? } else { Vec::new() };
        Ok(Self { held: held.into_iter().map(Arc::new).collect(), ..Self::new(files) })
    }

    pub fn get(&self, shard: u32) -> Result<Arc<ShardBytes>, ReadError> {
        if let Some(bytes) = self.held.get(shard as usize) {
            return Ok(bytes.clone());
        }
        let mapped = || self.mapped.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bytes) = mapped().get(&shard) {
            return Ok(bytes.clone());
        }
        let bytes = Arc::new(self.files.load(shard as usize)?);
        if matches!(*bytes, ShardBytes::Mapped { .. }) {
            let mut mapped = mapped();
            if mapped.len() == MAX_MAPPINGS {
                mapped.clear();
            }
            mapped.insert(shard, bytes.clone());
        }
        Ok(bytes)
    }

    /// Unmaps what nobody is reading, so that a pass over the whole trace does not leave it all resident.
    pub fn release(&self) {
        self.mapped.lock().unwrap_or_else(PoisonError::into_inner).retain(|_, bytes| Arc::strong_count(bytes) > 1);
    }
}
