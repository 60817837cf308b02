//! Hands out the bytes of a trace's files, keeping a bounded number of them mapped.

use std::sync::{Arc, Mutex, PoisonError};

use rankline_trace_format::{ReadError, ShardBytes, TraceFiles};
use rustc_hash::FxHashMap;

/// Enough for every row on a screen, and far below the kernel's limit of about 65,000.
const MAX_MAPPINGS: usize = 4096;

pub(crate) struct Shards {
    pub files: TraceFiles,
    mapped: Mutex<FxHashMap<u32, Arc<ShardBytes>>>,
}

impl Shards {
    pub fn new(files: TraceFiles) -> Self {
        Self { files, mapped: Mutex::default() }
    }

    pub fn get(&self, shard: u32) -> Result<Arc<ShardBytes>, ReadError> {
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
