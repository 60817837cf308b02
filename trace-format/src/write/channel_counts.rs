//! How often a thread has used each channel, so that pairing by order can resume after a gap.

use rustc_hash::FxHashMap;

use crate::event::Channel;

/// Bounds the memory of a program that uses each tag once. Channels past it are announced as not counted.
const MAX_CHANNELS: usize = 3500;
const UNCOUNTED: u32 = u32::MAX;

struct Count {
    uses: u64,
    /// The last chunk whose reader can work `uses` out.
    known_in_chunk: Option<u32>,
}

#[derive(Default)]
pub(super) struct ChannelCounts {
    slots: FxHashMap<Channel, u32>,
    counts: Vec<Count>,
    /// The counts so far are lost.
    is_resumed: bool,
}

/// What a reader has to be told before a channel's next use.
pub(super) enum Announcement {
    Nothing,
    Preceded(Option<u64>),
}

impl ChannelCounts {
    pub fn resumed() -> Self {
        Self { is_resumed: true, ..Self::default() }
    }

    pub fn slot(&mut self, channel: Channel) -> u32 {
        if self.is_resumed || self.counts.len() == MAX_CHANNELS {
            return self.slots.get(&channel).copied().unwrap_or(UNCOUNTED);
        }
        *self.slots.entry(channel).or_insert_with(|| {
            self.counts.push(Count { uses: 0, known_in_chunk: None });
            self.counts.len() as u32 - 1
        })
    }

    /// Counts a use that goes into `chunk`.
    #[inline]
    pub fn record(&mut self, slot: u32, chunk: u32) -> Announcement {
        let Some(count) = self.counts.get_mut(slot as usize) else {
            return Announcement::Preceded(None);
        };
        count.uses += 1;
        if count.known_in_chunk.replace(chunk) == Some(chunk) || count.uses == 1 {
            Announcement::Nothing
        } else {
            Announcement::Preceded(Some(count.uses - 1))
        }
    }

    /// [`Self::record`] for a use that needs no announcement.
    #[inline(always)]
    pub fn record_if_known(&mut self, slot: u32, chunk: u32) -> Option<()> {
        self.counts.get_mut(slot as usize).filter(|count| count.known_in_chunk == Some(chunk))?.uses += 1;
        Some(())
    }

    /// Takes the last use back. The reader drops its announcement with it, so the next use gets one.
    pub fn take_back(&mut self, channel: Channel) {
        if let Some(count) = self.slots.get(&channel).map(|&slot| &mut self.counts[slot as usize]) {
            (count.uses, count.known_in_chunk) = (count.uses.saturating_sub(1), None);
        }
    }

    /// Counts a use that goes into no chunk.
    pub fn skip(&mut self, channel: Channel) {
        let slot = self.slot(channel);
        if let Some(count) = self.counts.get_mut(slot as usize) {
            count.uses += 1;
            count.known_in_chunk = None;
        }
    }
}
