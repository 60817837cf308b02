//! Finds the sends and receives to leave out. Readers pair them by order, so an end without its partner would shift
//! every later message of its channel.

use rankline_analysis::{Message, Nanos, RowId, TimeRange, UnmatchedEnd};
use rankline_trace_format::{Channel, ChannelKind, Rank};
use rustc_hash::FxHashMap;

use super::{Excerpt, Strictness};
use crate::error::Result;

/// How many ends to leave out, by time and channel.
pub(super) type Ends = FxHashMap<(Nanos, Channel), u32>;

/// Ends whose peer is no rank of the excerpt are not listed: they show it themselves.
pub(super) fn ends_to_drop(excerpt: &Excerpt, strictness: Strictness) -> Result<FxHashMap<RowId, Ends>> {
    let mut dropped = FxHashMap::<RowId, Ends>::default();
    let mut drop_end = |(row, time, channel): (RowId, Nanos, Channel)| {
        if excerpt.holds(row, time) {
            *dropped.entry(row).or_default().entry((time, channel)).or_default() += 1;
        }
    };
    let TimeRange { start, end } = excerpt.range;
    let crosses = |message: &Message, edge| (message.sent < edge) != (message.received < edge);
    for edge in [start, end].into_iter().filter(|&edge| edge > Nanos(0) && edge < TimeRange::ALL.end) {
        excerpt.for_each_message_in(TimeRange::new(edge, edge + Nanos(1)), |message| {
            if crosses(message, edge) {
                ends_of(excerpt, message).into_iter().for_each(&mut drop_end);
            }
        })?;
    }
    if strictness == Strictness::Scalasca && excerpt.processes.iter().any(|process| process.rows.len() > 1) {
        excerpt.for_each_message(|message| {
            if !(excerpt.is_master(message.sender) && excerpt.is_master(message.receiver)) {
                ends_of(excerpt, message).into_iter().for_each(&mut drop_end);
            }
        })?;
    }

    let mut unmatched = Vec::new();
    excerpt.for_each_unmatched(|&UnmatchedEnd { time, row, is_send, peer, comm, tag, .. }| {
        let kind = if is_send { ChannelKind::Send } else { ChannelKind::Receive };
        unmatched.push((row, time, Channel { kind, comm, peer, tag }));
    })?;
    if strictness == Strictness::Lenient && !unmatched.is_empty() {
        let key = |&(row, _, channel): &(RowId, Nanos, Channel)| (excerpt.rank_of(row), channel);
        let mut last_matched: FxHashMap<(Rank, Channel), Nanos> =
            unmatched.iter().map(|end| (key(end), Nanos(0))).collect();
        excerpt.for_each_message(|message| {
            for end in ends_of(excerpt, message) {
                last_matched.entry(key(&end)).and_modify(|last| *last = end.1.max(*last));
            }
        })?;
        unmatched.retain(|end| end.1 < last_matched[&key(end)]);
    }
    unmatched.into_iter().for_each(drop_end);
    Ok(dropped)
}

fn ends_of(excerpt: &Excerpt, message: &Message) -> [(RowId, Nanos, Channel); 2] {
    let &Message { sent, received, sender, receiver, comm, tag, .. } = message;
    let channel = |kind, peer| Channel { kind, comm, peer: excerpt.rank_of(peer), tag };
    [(sender, sent, channel(ChannelKind::Send, receiver)), (receiver, received, channel(ChannelKind::Receive, sender))]
}
