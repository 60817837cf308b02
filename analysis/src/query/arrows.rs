//! The messages of a view: each one while they are few, and otherwise when each band sends or receives.

use rankline_trace_format::{Nanos, TimeRange};

use super::bins::{Bins, Effort};
use super::messages::MessageFilter;
use super::{blocks_meeting, fold_blocks};
use crate::catalog::RowSet;
use crate::error::Result;
use crate::matching::{Block, Message};
use crate::progress::Progress;
use crate::trace::Trace;

/// What a quick answer may read: about 20 ms on two cores. A sample is no larger.
const QUICK_MESSAGES: u64 = 1_000_000;
const NO_BAND: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ArrowLimits {
    /// More messages than this are only counted.
    pub single: usize,
    /// They are counted in at most this many stretches of the range.
    pub slots: u32,
}

/// How many messages each band sends and receives, along the time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Traffic {
    pub slots: Bins,
    /// At `band * slots.count + slot`.
    pub ends: Vec<u32>,
    pub messages: u64,
    /// Only a sample was read: `ends` lacks some, and `messages` is an estimate.
    pub coarse: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrows {
    /// In order of sending.
    Single(Vec<Message>),
    Dense(Traffic),
}

struct Gathered {
    count: u64,
    first_few: Vec<Message>,
    ends: Vec<u32>,
}

/// The messages in flight at some time in `range` that have an end on one of `bands`.
pub fn arrows(
    trace: &Trace,
    filter: &MessageFilter,
    bands: &[RowSet],
    range: TimeRange,
    limits: ArrowLimits,
    effort: Effort,
    progress: &Progress,
) -> Result<Arrows> {
    let mut band_of = vec![NO_BAND; trace.rows().len()];
    for (band, rows) in bands.iter().enumerate().rev() {
        rows.ranges().iter().for_each(|rows| band_of[rows.start as usize..rows.end as usize].fill(band as u32));
    }
    let rows = RowSet::from_ranges(bands.iter().flat_map(|band| band.ranges().iter().cloned()));
    let mut blocks: Vec<&Block> = blocks_meeting(trace, &rows, range).collect();
    let count = |blocks: &[&Block]| blocks.iter().map(|block| f64::from(block.count)).sum::<f64>();
    let all = count(&blocks);
    let coarse = all > effort.allowance(QUICK_MESSAGES) as f64;
    if coarse {
        // Steps of the golden ratio spread a sample evenly over any period that the blocks may have.
        let mut phase = 0.0;
        blocks.retain(|_| {
            phase = (phase + 0.618_033_988_749_895) % 1.0;
            phase < QUICK_MESSAGES as f64 / all
        });
    }
    let slots = Bins::covering(range, limits.slots);
    let empty = || Gathered { count: 0, first_few: Vec::new(), ends: vec![0; bands.len() * slots.count as usize] };
    let parts = fold_blocks(trace, &blocks, progress, empty, |gathered, message| {
        let (from, to) = (band_of[message.sender.index()], band_of[message.receiver.index()]);
        if (from == NO_BAND && to == NO_BAND) || !message.flight().overlaps(range) || !filter.passes(&message) {
            return;
        }
        gathered.count += 1;
        if gathered.count <= limits.single as u64 {
            gathered.first_few.push(message);
        }
        let mut mark = |band: u32, time: Nanos| {
            if band != NO_BAND && range.contains(time) {
                let ends = &mut gathered.ends[band as usize * slots.count as usize + slots.holding(time)];
                *ends = ends.saturating_add(1);
            }
        };
        mark(from, message.sent);
        mark(to, message.received);
    })?;

    let found: u64 = parts.iter().map(|part| part.count).sum();
    if !coarse && found <= limits.single as u64 {
        let mut messages: Vec<Message> = parts.into_iter().flat_map(|part| part.first_few).collect();
        messages.sort_unstable();
        return Ok(Arrows::Single(messages));
    }
    let mut ends = empty().ends;
    for part in parts {
        ends.iter_mut().zip(part.ends).for_each(|(sum, more)| *sum = sum.saturating_add(more));
    }
    let messages = if coarse { (found as f64 * all / count(&blocks)).round() as u64 } else { found };
    Ok(Arrows::Dense(Traffic { slots, ends, messages, coarse }))
}
