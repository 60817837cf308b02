//! Watches how much of its file system's free space the trace has taken.

use std::path::Path;

use crate::core::system;

/// Asking is a round trip to every server of a parallel file system, so a small trace never does.
const FIRST_LOOK_AT: u64 = 128 << 10;

#[derive(Default)]
pub struct Space {
    /// The shard's length at which to look next.
    next_look: u64,
    /// What would be free without the trace, as of the first look.
    free_at_first: Option<u64>,
}

impl Space {
    /// Whether the trace has taken as much as it leaves free.
    pub fn is_short(&mut self, shard: &Path, len: u64, ranks: u64) -> bool {
        if len < FIRST_LOOK_AT.max(self.next_look) {
            return false;
        }
        self.next_look = 2 * len;
        let Some(free) = system::free_bytes(shard) else { return false };
        // Other ranks may write less, and other jobs may take space or give it back.
        let if_all_alike = len.saturating_mul(ranks);
        let gone = self.free_at_first.get_or_insert(free.saturating_add(if_all_alike)).saturating_sub(free);
        let taken = gone.clamp(len, if_all_alike);
        if free / 4 < taken {
            self.next_look = len + len / 16;
        }
        free <= taken
    }
}
