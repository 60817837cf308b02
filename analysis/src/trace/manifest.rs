//! The root of the index, which is one file of checksummed blobs, derived from the chunks and safe to delete.

use serde::{Deserialize, Serialize};

use crate::catalog::Catalog;
use crate::events::Alignment;
use crate::extent::Extent;
use crate::matching::Matches;
use crate::store::Blob;
use crate::summary::Summaries;

/// What is loaded when an index is opened. It points at everything else.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Manifest {
    /// The files of a very large trace that is finished, so that opening it need not list them.
    pub settled_files: Vec<rankline_trace_format::ShardFile>,
    pub catalog: Catalog,
    pub alignment: Alignment,
    pub extent: Extent,
    /// One for each row.
    pub chunk_tables: Vec<Blob>,
    pub matches: Matches,
    pub summaries: Summaries,
}

impl Manifest {
    pub fn is_consistent(&self) -> bool {
        let Catalog { rows, processes, clocks, .. } = &self.catalog;
        self.catalog.is_consistent()
            && self.alignment.corrections.len() == clocks.len()
            && self.alignment.duration <= crate::Nanos::MAX
            && self.extent.failure.is_none_or(|failure| (failure.process as usize) < processes.len())
            && self.chunk_tables.len() == rows.len()
            && self.matches.collective_checkpoints.len() == processes.len()
            && (self.matches.blocks.iter().chain(&self.matches.transfer_blocks))
                .all(|block| block.senders.1.max(block.receivers.1).index() < rows.len())
            && self.matches.unmatched_blocks.iter().all(|block| block.receivers.1.index() < rows.len())
            && self.summaries.is_consistent(rows.len())
    }
}
