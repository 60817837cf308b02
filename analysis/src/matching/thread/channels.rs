//! Counts a thread's uses of each channel, so that its ends still pair where the trace lacks some.

use rankline_trace_format::{Channel, ChannelKind, DICTIONARIES_KEPT, Nanos};
use rustc_hash::FxHashSet;

use super::{Buffers, ThreadReader};
use crate::matching::log::{End, PostOrder};
use crate::matching::post::Post;

const STEPS_BETWEEN_CHECKPOINTS: u64 = 8192;
/// Beyond this many channels, those that nothing depends on are forgotten, as a program may use each tag once.
pub(super) const MANY_CHANNELS: usize = 1 << 14;

pub(super) struct ChannelState {
    log: u32,
    /// Uses so far, whether in the trace or not.
    uses: u64,
    last_used: Nanos,
    last_logged: PostOrder,
    /// The count of uses is unknown.
    is_uncertain: bool,
    /// The trace may say how often it was used, which it does for a thread's first channels.
    is_counted: bool,
    next_checkpoint: u64,
}

impl ThreadReader<'_> {
    /// For an operation that was `posted` then, and whose record has not come before in its dictionary.
    #[inline(never)]
    fn resolve_channel(&mut self, channel: Channel, posted: PostOrder) -> u32 {
        let known = self.open.channel_numbers.get(&channel).copied();
        let (number, (dictionary, record)) = (known.unwrap_or_else(|| self.add_channel(channel, posted)), self.key);
        if record == u32::MAX {
            return number;
        }
        let resolved = &mut self.open.resolved[dictionary as usize % DICTIONARIES_KEPT];
        resolved.resize(resolved.len().max(record as usize + 1), None);
        resolved[record as usize] = Some((dictionary, number));
        number
    }

    fn add_channel(&mut self, channel: Channel, posted: PostOrder) -> u32 {
        if self.open.channel_numbers.len() >= self.channel_limit {
            self.forget_channels(posted);
        }
        let (last_used, last_logged) = Default::default();
        let state = ChannelState {
            log: self.logs.log_of(channel, self.row),
            uses: 0,
            last_used,
            last_logged,
            is_uncertain: false,
            is_counted: self.preceded != Some(None) || channel.kind == ChannelKind::Collective,
            next_checkpoint: 0,
        };
        let Buffers { channel_numbers, channels, vacant, .. } = &mut *self.open;
        let number = vacant.pop().unwrap_or(channels.len() as u32);
        match channels.get_mut(number as usize) {
            Some(place) => *place = state,
            None => channels.push(state),
        }
        channel_numbers.insert(channel, number);
        number
    }

    /// A channel matters while it has a count or a doubt, an open operation, or an end that one might come before.
    #[cold]
    fn forget_channels(&mut self, current: PostOrder) {
        self.open.resolved.iter_mut().for_each(Vec::clear);
        let Buffers { channel_numbers, channels, vacant, requests, blocking, .. } = &mut *self.open;
        let open = || requests.values().chain(blocking.iter().map(|(_, post)| post));
        let in_use: FxHashSet<u32> = open().map(|post| post.channel).collect();
        let earliest = open().filter(|post| post.is_receive()).map(|post| post.order).fold(current, Ord::min);
        channel_numbers.retain(|channel, &mut number| {
            let ChannelState { is_counted, is_uncertain, last_logged, .. } = channels[number as usize];
            let may_be_overtaken = channel.kind == ChannelKind::Receive && last_logged >= earliest;
            let matters = is_counted || is_uncertain || may_be_overtaken || in_use.contains(&number);
            vacant.extend((!matters).then_some(number));
            matters
        });
        self.channel_limit = MANY_CHANNELS.max(2 * channel_numbers.len());
    }

    /// Counts a use of `channel`, and logs the uses before it that the trace lacks.
    #[inline(always)]
    pub(super) fn use_channel(&mut self, channel: Channel, time: Nanos, post: &mut Post) {
        post.channel = match self.open.resolved[self.key.0 as usize % DICTIONARIES_KEPT].get(self.key.1 as usize) {
            Some(&Some((dictionary, number))) if dictionary == self.key.0 => number,
            _ => self.resolve_channel(channel, post.order),
        };
        let state = &mut self.open.channels[post.channel as usize];
        let gap_end = self.last_gap_end.filter(|&end| end >= state.last_used);
        let skipped = match self.preceded.take() {
            Some(Some(count)) => count.saturating_sub(state.uses),
            Some(None) => {
                state.is_uncertain |= gap_end.is_some();
                0
            }
            None => 0,
        };
        state.uses = state.uses.saturating_add(skipped).saturating_add(1);
        state.last_used = time + Nanos(1);
        if state.is_uncertain {
            post.marks |= End::DOUBTFUL;
        }
        if channel.kind == ChannelKind::Collective && self.steps >= state.next_checkpoint {
            state.next_checkpoint = self.steps + STEPS_BETWEEN_CHECKPOINTS;
            post.marks |= End::FAR;
        }
        if skipped > 0 {
            // Receives are counted as they complete, so the missing ones may precede several posts.
            let order = gap_end.filter(|_| post.is_receive()).map_or(post.order, |end| (end, 0));
            self.log_skipped(channel, post.channel, order, skipped);
        }
    }

    #[cold]
    fn log_skipped(&mut self, Channel { comm, tag, .. }: Channel, number: u32, (posted, tie): PostOrder, skipped: u64) {
        self.logs.has_skips = true;
        let times = End { posted, tie, completed: posted, call_entered: posted, ..End::default() };
        self.log(number, &End { row: self.row, comm, tag, skipped, ..times });
    }

    #[inline(always)]
    pub(super) fn log(&mut self, channel: u32, end: &End) {
        let state = &mut self.open.channels[channel as usize];
        self.logs.push(state.log, end, end.order() >= state.last_logged);
        state.last_logged = end.order();
    }
}
