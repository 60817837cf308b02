//! A chunk's distinct events: its stored records, and then the forms that those take with other sizes.

use crate::event::{Event, MAX_RECORD_WORDS};
use crate::varint;

/// A program with long steps has small chunks, and reading their dictionaries is half of the work. The same few come
/// again and again, so this many are kept.
pub const DICTIONARIES_KEPT: usize = 4;
pub(crate) const NO_SIZE: u32 = u32::MAX;
/// The record has a size, and has not come yet in this chunk.
const UNUSED: u32 = NO_SIZE - 1;

#[derive(Default)]
pub(crate) struct Dictionary {
    pub events: Vec<Event>,
    /// For each event, its record.
    pub records: Vec<u32>,
    /// For each record, the place of its latest form, or [`NO_SIZE`] or [`UNUSED`].
    pub latest: Vec<u32>,
    /// For each record, the size that it is stored with.
    sizes: Vec<u64>,
    /// See [`crate::ChunkDecoder::decode_until`].
    pub is_notable: bool,
    /// Counts them as they are read.
    pub number: u32,
    /// The records as they were stored, and the format's version.
    stored: Vec<u8>,
    version: u8,
}

impl Dictionary {
    fn is_start_of(&self, input: &[u8], version: u8) -> bool {
        !self.stored.is_empty() && version == self.version && input.starts_with(&self.stored)
    }

    pub fn keep_to_records(&mut self) {
        self.events.truncate(self.latest.len());
        self.records.truncate(self.latest.len());
    }

    fn forget_sizes(&mut self) {
        self.keep_to_records();
        self.latest.iter_mut().for_each(|latest| *latest = UNUSED.max(*latest));
    }

    fn read(&mut self, input: &mut &[u8], version: u8, mut translate: impl FnMut(&mut Event) -> bool) -> Option<()> {
        let start = *input;
        self.events.clear();
        self.records.clear();
        self.latest.clear();
        self.sizes.clear();
        self.stored.clear();
        self.is_notable = false;
        for record in 0..varint::take_count(input).filter(|&records| records <= u16::MAX.into())? {
            let &[kind, count] = input.split_off(..2)? else { return None };
            let mut arguments = [0; MAX_RECORD_WORDS];
            for position in 0..usize::from(count) {
                let word = varint::take(input)?;
                if let Some(argument) = arguments.get_mut(position) {
                    *argument = word;
                }
            }
            self.events.push(Event::from_words(kind, &arguments));
            self.records.push(record as u32);
            self.is_notable |= translate(&mut self.events[record]);
            // Version 1 has the sizes in the records.
            let size = self.events[record].size_mut().copied().filter(|_| version > 1);
            self.latest.push(size.map_or(NO_SIZE, |_| UNUSED));
            self.sizes.push(size.unwrap_or(0));
        }
        self.stored.extend_from_slice(&start[..start.len() - input.len()]);
        self.version = version;
        Some(())
    }

    /// The place of the form of `record` whose size differs so from its `latest`.
    #[inline(always)]
    pub fn form(&mut self, record: usize, latest: u32, change: u64) -> u32 {
        if change == 0 && latest != UNUSED { latest } else { self.resize(record, varint::unzigzag(change)) }
    }

    /// A record's first form takes its place.
    #[inline(never)]
    fn resize(&mut self, record: usize, change: i64) -> u32 {
        let latest = self.latest[record];
        let place = if latest == UNUSED { record } else { self.events.len() };
        if latest != UNUSED {
            self.events.push(self.events[latest as usize]);
            self.records.push(record as u32);
        }
        if let Some(size) = self.events[place].size_mut() {
            *size = if latest == UNUSED { self.sizes[record] } else { *size }.wrapping_add_signed(change);
        }
        self.latest[record] = place as u32;
        place as u32
    }
}

#[derive(Default)]
pub(crate) struct Dictionaries {
    pub current: Dictionary,
    others: [Dictionary; DICTIONARIES_KEPT - 1],
    count: u32,
}

impl Dictionaries {
    /// Makes the one that `input` starts with the current one.
    pub fn take(&mut self, input: &mut &[u8], version: u8, translate: impl FnMut(&mut Event) -> bool) -> Option<()> {
        if let Some(known) = self.others.iter_mut().find(|other| other.is_start_of(input, version)) {
            std::mem::swap(&mut self.current, known);
        } else if !self.current.is_start_of(input, version) {
            let oldest = self.others.iter_mut().min_by_key(|other| other.number);
            oldest
                .filter(|oldest| oldest.number <= self.current.number)
                .into_iter()
                .for_each(|oldest| std::mem::swap(&mut self.current, oldest));
            self.count = self.count.wrapping_add(1);
            self.current.number = self.count;
            return self.current.read(input, version, translate);
        }
        self.current.forget_sizes();
        *input = &input[self.current.stored.len()..];
        Some(())
    }

    /// For the chunks of another process, whose ids mean other things.
    pub fn forget(&mut self) {
        self.others.iter_mut().chain([&mut self.current]).for_each(|dictionary| dictionary.stored.clear());
    }
}
