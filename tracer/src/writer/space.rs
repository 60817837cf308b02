//! Watches how much of its file system's free space the trace has taken.

use std::time::Duration;

use super::placement::Placed;
use super::seat_list::SeatList;
use crate::core::{clock, system};

/// Asking is a round trip to every server of a parallel file system, so a small trace never does.
const FIRST_LOOK_AT: u64 = 128 << 10;
/// Others fill the disk too, so a shard that grows slowly looks as well: a hundred times a second for all ranks at most.
const PAUSE_PER_RANK: Duration = Duration::from_millis(10);
const LEAST_PAUSE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Space {
    /// The length of the process's chunks at which to look next.
    next_look: Option<u64>,
    /// When the last look was, and the lengths then of its chunks and of their file.
    last_look: (Duration, u64, u64),
    /// What would be free without the trace, as of the first look.
    free_at_first: Option<u64>,
    /// To leave the host's file.
    was_asked: bool,
}

impl Space {
    /// Once the trace has taken as much as it leaves free, the process's part of half of both.
    pub fn room_if_short(&mut self, placed: &Placed, ranks: u64) -> Option<u64> {
        let ((then, len_then, file_len_then), len, file_len) = (self.last_look, placed.len(), placed.file().position());
        if file_len < FIRST_LOOK_AT {
            return None;
        }
        let is_overdue = || clock::monotonic() - then >= LEAST_PAUSE.max(PAUSE_PER_RANK.saturating_mul(ranks as u32));
        let is_due = match self.next_look {
            Some(next_look) if len >= next_look => true,
            Some(_) if len >= FIRST_LOOK_AT => len != len_then && is_overdue(),
            // Many small parts make a large file, whose space comes back only once all have left it.
            _ => len >= FIRST_LOOK_AT || placed.last_doubling() >= FIRST_LOOK_AT.max(file_len_then + 1),
        };
        let is_asked = !self.was_asked && placed.seat_list().is_some_and(SeatList::are_all_to_leave);
        if !is_due && !is_asked {
            return None;
        }
        (self.next_look, self.last_look) = (Some(FIRST_LOOK_AT.max(2 * len)), (clock::monotonic(), len, file_len));
        self.was_asked |= is_asked;
        let free = system::free_bytes(&placed.path())?;
        // Other ranks may write less, and other jobs may take space or give it back.
        let if_all_alike = len.saturating_mul(ranks).max(file_len);
        let gone = self.free_at_first.get_or_insert(free.saturating_add(if_all_alike)).saturating_sub(free);
        let taken = gone.clamp(file_len, if_all_alike);
        if free / 4 < taken {
            self.next_look = Some(len + len / 16);
        }
        let share = len.midpoint(free / ranks.max(1));
        if free <= taken && is_due { Some(len.min(share)) } else { is_asked.then_some(share) }
    }
}
