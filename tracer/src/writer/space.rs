//! Watches how much of its file system's free space the trace has taken.

use std::time::Duration;

use super::placement::Placed;
use crate::core::{clock, system};

/// Asking is a round trip to every server of a parallel file system, so a small trace never does.
const FIRST_LOOK_AT: u64 = 128 << 10;
/// Others fill the disk too, so a shard that grows slowly looks as well: a hundred times a second for all ranks at most.
const PAUSE_PER_RANK: Duration = Duration::from_millis(10);
const LEAST_PAUSE: Duration = Duration::from_secs(1);
/// For a process that leaves a host's file only for the others' sake.
const LEAST_ROOM: u64 = 1 << 20;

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
    /// Once the trace has taken as much as it leaves free, the process's part of half of both.
    pub fn room_if_short(&mut self, placed: &Placed, ranks: u64) -> Option<u64> {
        let ((then, len_then), len, file_len) = (self.last_look, placed.len(), placed.file().position());
        let is_overdue = || clock::monotonic() - then >= LEAST_PAUSE.max(PAUSE_PER_RANK.saturating_mul(ranks as u32));
        if file_len < FIRST_LOOK_AT || len < self.next_look && (len == len_then || !is_overdue()) {
            return None;
        }
        (self.next_look, self.last_look) = (FIRST_LOOK_AT.max(2 * len), (clock::monotonic(), len));
        let room = (len >= FIRST_LOOK_AT).then(|| self.look(placed, ranks)).flatten();
        let is_asked = || file_len >= LEAST_ROOM && placed.seat_list().is_some_and(|list| list.are_all_to_leave());
        room.or_else(|| is_asked().then_some(len.max(LEAST_ROOM)))
    }

    fn look(&mut self, placed: &Placed, ranks: u64) -> Option<u64> {
        let len = placed.len();
        let free = system::free_bytes(&placed.path())?;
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
