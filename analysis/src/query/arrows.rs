//! The arrows of a view: each message while they are few, and bundles of them when not.

use rankline_trace_format::{Nanos, TimeRange};
use rustc_hash::FxHashMap;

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
    /// More messages than this are bundled.
    pub single: usize,
    /// Bundles start in at most this many stretches of the range.
    pub slots: u32,
    /// They start and end in at most this many runs of bands.
    pub groups: u32,
}

/// Messages sent at about the same time between about the same bands. Its times and bands are their means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bundle {
    /// `None` when that end lies on no band.
    pub from_band: Option<u32>,
    pub to_band: Option<u32>,
    pub sent: Nanos,
    pub received: Nanos,
    pub count: u64,
    pub bytes: u128,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Arrows {
    /// In order of sending.
    Single(Vec<Message>),
    /// When `coarse`, counts and bytes are estimates from a sample.
    Bundled { bundles: Vec<Bundle>, coarse: bool },
}

/// The count, then the sums of from and to band, sent, received and bytes.
type Sums = [u128; 6];

#[derive(Default)]
struct Gathered {
    count: usize,
    first_few: Vec<Message>,
    bundles: FxHashMap<(u32, u32, u32), Sums>,
}

#[inline(always)]
fn add(sums: &mut Sums, more: Sums) {
    sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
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
    let bands_per_group = (bands.len() as u32).div_ceil(limits.groups.max(1));
    let mut places = vec![(NO_BAND, NO_BAND); trace.rows().len()];
    for (band, rows) in bands.iter().enumerate().rev() {
        for rows in rows.ranges() {
            places[rows.start as usize..rows.end as usize].fill((band as u32, band as u32 / bands_per_group));
        }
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
    let parts = fold_blocks(trace, &blocks, progress, Gathered::default, |gathered, message| {
        let (from, to) = (places[message.sender.index()], places[message.receiver.index()]);
        if (from.0 == NO_BAND && to.0 == NO_BAND) || !message.flight().overlaps(range) || !filter.passes(&message) {
            return;
        }
        gathered.count += 1;
        if gathered.count <= limits.single {
            gathered.first_few.push(message);
        }
        let slot = slots.holding(message.sent.clamp(range.start, range.end)) as u32;
        let one = [1, from.0.into(), to.0.into(), message.sent.0, message.received.0, message.bytes].map(u128::from);
        add(gathered.bundles.entry((slot, from.1, to.1)).or_default(), one);
    })?;

    if !coarse && parts.iter().map(|part| part.count).sum::<usize>() <= limits.single {
        let mut messages: Vec<Message> = parts.into_iter().flat_map(|part| part.first_few).collect();
        messages.sort_unstable();
        return Ok(Arrows::Single(messages));
    }
    let mut sums = std::collections::BTreeMap::<_, Sums>::new();
    parts.into_iter().flat_map(|part| part.bundles).for_each(|(key, more)| add(sums.entry(key).or_default(), more));
    let scale = all / count(&blocks);
    let scaled = |sum: u128| if coarse { (sum as f64 * scale).round() as u128 } else { sum };
    let bundle = |[count, from, to, sent, received, bytes]: Sums| {
        let band = |sum: u128| Some(((sum + count / 2) / count) as u32).filter(|&band| band != NO_BAND);
        let [sent, received] = [sent, received].map(|sum| Nanos((sum / count) as u64));
        Bundle {
            from_band: band(from),
            to_band: band(to),
            sent,
            received,
            count: scaled(count) as u64,
            bytes: scaled(bytes),
        }
    };
    Ok(Arrows::Bundled { bundles: sums.into_values().map(bundle).collect(), coarse })
}
