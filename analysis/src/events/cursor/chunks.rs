//! Finds and decodes a row's chunks.

use rankline_trace_format::{ChunkDecoder, Event, Nanos, Ticks, TimeRange, Undecodable};

use super::RowCursor;
use crate::catalog::ChunkRef;
use crate::error::{Error, Result};
use crate::events::thinning::thin;

/// The chunks that have refusals. Each comes with its [`ChunkDecoder::refused_earlier`], once that is known.
pub(super) struct Refusals(Vec<(usize, Option<Option<Ticks>>)>);

impl Refusals {
    pub fn of(chunks: &[ChunkRef]) -> Self {
        Self((0..chunks.len()).filter(|&number| chunks[number].has_refusals).map(|number| (number, None)).collect())
    }
}

impl RowCursor<'_> {
    /// The ranges that have all the steps of a gap's end, of a summary's, and of the events that `is_wanted`. It decodes
    /// little but dictionaries, and leaves the cursor nowhere until it seeks.
    pub(crate) fn ranges_with(&mut self, is_wanted: impl Fn(&Event) -> bool) -> Vec<TimeRange> {
        self.horizon = Nanos(0);
        let (mut ranges, mut is_after_gap) = (Vec::new(), self.row.summarised.is_some());
        for number in 0..self.chunks.len() {
            let (chunk, is_sound) = (self.chunks[number], self.decode(number));
            if is_sound && (is_after_gap || chunk.after_gap || self.decoder.distinct_events().iter().any(&is_wanted)) {
                let start = if number == 0 { Nanos(0) } else { self.time_of(chunk.first_tick) };
                ranges.push(TimeRange::new(start, self.time_of(chunk.last_tick) + Nanos(1)));
            }
            is_after_gap = !is_sound;
        }
        ranges
    }

    /// Lends the decoder the bytes that start with `chunk`.
    fn with_chunk<T>(&mut self, chunk: usize, read: impl FnOnce(&mut ChunkDecoder, &[u8]) -> T) -> Result<T> {
        let ChunkRef { shard, offset, .. } = self.chunks[chunk];
        let (_, file) = match self.file.take() {
            Some(loaded) if loaded.0 == shard => self.file.insert(loaded),
            _ => self.file.insert((shard, self.source.shards.get(shard)?)),
        };
        Ok(read(&mut self.decoder, file.get(offset as usize..).unwrap_or_default()))
    }

    /// Or a later one.
    fn last_tick_before_horizon(&self, chunk: ChunkRef) -> Ticks {
        let (mut low, mut high) = (chunk.first_tick.0, chunk.last_tick.0);
        if self.horizon < TimeRange::ALL.end && self.time_of(chunk.last_tick) >= self.horizon {
            // To a sixty-fourth of the chunk.
            for _ in 0..6 {
                let middle = low.midpoint(high);
                (low, high) = if self.time_of(Ticks(middle)) < self.horizon { (middle, high) } else { (low, middle) };
            }
        }
        Ticks(high)
    }

    /// When the call was entered that is open at the end of `chunk` and is refused in a later one.
    fn refused_after(&mut self, chunk: usize) -> Result<Option<Ticks>> {
        let place = self.refusals.0.partition_point(|&(number, _)| number <= chunk);
        let Some(&(later, known)) = self.refusals.0.get(place) else { return Ok(None) };
        let entered = match known {
            Some(entered) => entered,
            None => self.decode_until(later, Ticks(u64::MAX))?.then(|| self.decoder.refused_earlier()).flatten(),
        };
        self.refusals.0[place].1 = Some(entered);
        Ok(entered.filter(|&entered| entered <= self.chunks[chunk].last_tick))
    }

    /// False if it makes no sense.
    fn try_to_decode(&mut self, chunk: usize) -> Result<bool> {
        let Some(entered) = self.refused_after(chunk)? else {
            return self.decode_until(chunk, self.last_tick_before_horizon(self.chunks[chunk]));
        };
        let is_sound = self.decode_until(chunk, Ticks(u64::MAX))?;
        self.decoder.take_back_refused(Some(entered));
        Ok(is_sound)
    }

    fn decode_until(&mut self, chunk: usize, until: Ticks) -> Result<bool> {
        let id_maps = self.id_maps;
        let translate = |event: &mut Event| {
            id_maps.translate(event);
            matches!(event, Event::Recording { .. } | Event::Launched { .. } | Event::Awaited { .. })
        };
        let decode = |decoder: &mut ChunkDecoder, bytes: &[u8]| decoder.decode_until(bytes, until, translate);
        let mut outcome = self.with_chunk(chunk, decode)?;
        if outcome == Err(Undecodable::LacksReference)
            && let Some(reference) = self.chunks[..chunk].iter().rposition(|earlier| earlier.is_reference)
        {
            outcome = match self.with_chunk(reference, ChunkDecoder::learn_reference)? {
                Ok(()) => self.with_chunk(chunk, decode)?,
                Err(error) => Err(error),
            };
        }
        match outcome {
            Ok(header) if header.first_tick == self.chunks[chunk].first_tick => Ok(true),
            Err(Undecodable::Malformed | Undecodable::LacksReference) => Ok(false),
            _ => Err(Error::TraceChanged { path: self.source.shards.files.path().into() }),
        }
    }

    pub(super) fn decode(&mut self, chunk: usize) -> bool {
        match self.try_to_decode(chunk) {
            Ok(true) => {
                self.is_wanted.iter().for_each(|is_wanted| thin(&mut self.decoder, is_wanted));
                self.position = 0;
                return true;
            }
            Ok(false) => self.malformed_chunks += 1,
            Err(error) => self.failure = Some(error),
        }
        self.decoder.clear();
        false
    }
}
