//! A chunk's distinct events: its stored records, and then the forms that those take with other sizes.

use crate::event::{Event, MAX_RECORD_WORDS};
use crate::varint;

/// A program with long steps has small chunks, and reading their dictionaries is half of the work. The same few come
/// again and again, so this many are kept.
pub const DICTIONARIES_KEPT: usize = 4;
pub(crate) const NO_SIZE: u32 = u32::MAX;

#[derive(Default)]
pub(crate) struct Dictionary {
    pub events: Vec<Event>,
    /// For each event, its record.
    pub records: Vec<u32>,
    /// For each record, the place of its latest form, or [`NO_SIZE`].
    pub latest: Vec<u32>,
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
        for (latest, record) in self.latest.iter_mut().zip(0..) {
            *latest = if *latest == NO_SIZE { NO_SIZE } else { record };
        }
    }

    fn read(&mut self, input: &mut &[u8], version: u8, mut translate: impl FnMut(&mut Event) -> bool) -> Option<()> {
        let start = *input;
        self.events.clear();
        self.records.clear();
        self.latest.clear();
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
            let has_size = version > 1 && self.events[record].size_mut().is_some();
            self.latest.push(if has_size { record as u32 } else { NO_SIZE });
        }
        self.stored.extend_from_slice(&start[..start.len() - input.len()]);
        self.version = version;
        Some(())
    }

    /// Adds an event like the latest of `record`, but for its size, and returns where.
    #[inline(never)]
    pub fn resize(&mut self, record: usize, change: i64) -> u32 {
        let place = std::mem::replace(&mut self.latest[record], self.events.len() as u32) as usize;
        self.events.push(self.events[place]);
        self.records.push(record as u32);
        let size = self.events.last_mut().and_then(Event::size_mut);
        size.into_iter().for_each(|size| *size = size.wrapping_add_signed(change));
        self.latest[record]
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
