//! Watches how much of its file system's free space the trace has taken.

use std::path::Path;
use std::time::Duration;

use crate::core::{clock, system};

/// Asking is a round trip to every server of a parallel file system, so a small trace never does.
const FIRST_LOOK_AT: u64 = 128 << 10;
/// Others fill the disk too, so a shard that grows slowly looks as well: a hundred times a second for all ranks at most.
const PAUSE_PER_RANK: Duration = Duration::from_millis(10);
const LEAST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Space {
    /// The shard's length at which to look next.
    next_look: u64,
    /// When the last look was, and the length then.
    last_look: (Duration, u64),
    /// What would be free without the trace, as of the first look.
    free_at_first: Option<u64>,
}

impl Space {
    /// Once the trace has taken as much as it leaves free, the shard's part of half of both.
    pub fn room_if_short(&mut self, shard: &Path, len: u64, ranks: u64) -> Option<u64> {
        let (then, len_then) = self.last_look;
        let is_overdue = || clock::monotonic() - then >= LEAST_PAUSE.max(PAUSE_PER_RANK.saturating_mul(ranks as u32));
        if len < FIRST_LOOK_AT || len < self.next_look && (len == len_then || !is_overdue()) {
            return None;
        }
        (self.next_look, self.last_look) = (2 * len, (clock::monotonic(), len));
        let free = system::free_bytes(shard)?;
        // Other ranks may write less, and other jobs may take space or give it back.
        let if_all_alike = len.saturating_mul(ranks);
        let gone = self.free_at_first.get_or_insert(free.saturating_add(if_all_alike)).saturating_sub(free);
        let taken = gone.clamp(len, if_all_alike);
        if free / 4 < taken {
            self.next_look = len + len / 16;
        }
        (free <= taken).then(|| len.min(len.midpoint(free / ranks.max(1))))
    }
}
