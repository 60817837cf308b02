//! Encodes entries that name a [`Template`]. The first use in a chunk goes the way of any record, and notes what came of it.

use super::{RECORDS_PER_CHUNK, StreamEncoder, swap_size};
use crate::event::{MAX_DEPTH, MAX_RECORD_WORDS, OpenRegion, heads};
use crate::ids::{RegionId, Ticks};
use crate::varint;
use crate::write::records::{BLOCK_LEN, Block, Code, Room, SHORT_TIME};
use crate::write::template::Template;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Effect {
    /// The template is new in this chunk, or its record is of a kind that needs more.
    #[default]
    Unknown,
    Enter,
    Leave,
    Message,
    Counted,
    Uncounted,
}

#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Mapping {
    effect: Effect,
    code: Code,
    /// In the dictionary.
    number: u16,
    /// The region, or a message's place among the channel counts.
    subject: u32,
}

/// What the templates come to in the present chunk.
#[derive(Default)]
pub(super) struct Mappings {
    by_number: Vec<Mapping>,
    room: Room,
}

impl Mappings {
    pub fn clear(&mut self) {
        self.by_number.clear();
    }
}

impl StreamEncoder {
    /// [`Self::push_run`] for entries that name templates. `record_of` gives the record of a number, with a size of 0.
    #[inline]
    pub fn push_templates(&mut self, entries: &[u64], record_of: impl Fn(usize) -> [u64; MAX_RECORD_WORDS]) -> usize {
        let mut rest = entries.as_chunks().0;
        while rest.first().is_some_and(|&[_, head]| Template::is_in(head)) && !self.is_full() {
            let most = rest.len().min(RECORDS_PER_CHUNK - self.records.len());
            rest = &rest[self.push_some(&rest[..most], &record_of)..];
        }
        entries.len() / 2 * 2 - 2 * rest.len()
    }

    /// The same for a few entries that all name templates, and that go in even if the chunk is full.
    #[inline]
    pub fn push_all_templates(
        &mut self,
        mut entries: &[[u64; 2]],
        record_of: impl Fn(usize) -> [u64; MAX_RECORD_WORDS],
    ) {
        while !entries.is_empty() {
            entries = &entries[self.push_some(entries, &record_of)..];
        }
    }

    /// Takes at least the first, which must name a template.
    #[inline(always)]
    fn push_some(&mut self, entries: &[[u64; 2]], record_of: impl Fn(usize) -> [u64; MAX_RECORD_WORDS]) -> usize {
        let taken = self.push_mapped(&entries[..entries.len().min(BLOCK_LEN)]);
        if taken == 0 {
            let [tick, head] = entries[0];
            let (number, bytes) = Template::split(head);
            self.push_and_map(Ticks(tick), number, record_of(number), bytes);
        }
        taken.max(1)
    }

    /// Says how many it took. It stops at whatever is rare, so that the loop keeps its state in registers.
    #[inline(never)]
    fn push_mapped(&mut self, entries: &[[u64; 2]]) -> usize {
        if self.is_empty() || self.stack.len() + entries.len() >= MAX_DEPTH {
            return 0;
        }
        let Self {
            mappings: Mappings { by_number, room },
            dictionary,
            channels,
            records,
            size_column,
            chunk,
            stack,
            ..
        } = self;
        let (mut block, mut last_tick, mut rest) = (Block::new(room), chunk.last_tick.0, entries);
        // MPI's calls do not nest, so the innermost region stays off the stack.
        let mut open: Option<OpenRegion> = None;
        while let Some((&[tick, head], later)) = rest.split_first()
            && let (number, bytes) = Template::split(head)
            && let Some(mapping) = by_number.get(number)
            && let elapsed @ ..SHORT_TIME = tick.wrapping_sub(last_tick)
        {
            let region = RegionId(mapping.subject);
            if mapping.effect == Effect::Enter {
                if let Some(outer) = open.replace(OpenRegion { region, entered: Ticks(tick) }) {
                    stack.push(outer);
                }
            } else if mapping.effect == Effect::Leave {
                let is_it = |open: &mut OpenRegion| open.region == region;
                let Some(_) = (if open.is_some() { open.take_if(is_it) } else { stack.pop_if(is_it) }) else { break };
            } else if mapping.effect == Effect::Message {
                let Some(()) = channels.record_if_known(mapping.subject, chunk.sequence) else { break };
                varint::put_unpredictable(size_column, dictionary.note(mapping.number.into()).change_to(bytes));
            } else if mapping.effect == Effect::Uncounted {
                chunk.events = chunk.events.wrapping_sub(1);
            } else if mapping.effect != Effect::Counted {
                break;
            }
            block.push(mapping.code, elapsed as u16);
            (last_tick, rest) = (tick, later);
        }
        stack.extend(open);
        let taken = entries.len() - rest.len();
        (chunk.last_tick, chunk.events) = (Ticks(last_tick), chunk.events.wrapping_add(taken as u32));
        records.append(&block, taken);
        taken
    }

    #[inline(never)]
    fn push_and_map(&mut self, tick: Ticks, template: usize, mut record: [u64; MAX_RECORD_WORDS], bytes: u64) {
        swap_size(&mut record, bytes);
        let Some(number) = self.push_record(tick, record) else { return };
        let note = self.dictionary.note(number);
        let (effect, subject) = match (record[0], note.channel) {
            (heads::Enter, _) => (Effect::Enter, record[1] as u32),
            (heads::Leave, _) => (Effect::Leave, record[1] as u32),
            (heads::Send | heads::Receive, Some(channel)) => (Effect::Message, channel),
            (heads::ReceivePost | heads::RequestComplete, _) if note.is_counted => (Effect::Counted, 0),
            (heads::Fork | heads::Join | heads::TeamBegin | heads::TeamEnd, _) => (Effect::Counted, 0),
            (heads::ReceivePost, _) => (Effect::Uncounted, 0),
            _ => return,
        };
        let mappings = &mut self.mappings.by_number;
        mappings.resize(mappings.len().max(template + 1), Mapping::default());
        mappings[template] = Mapping { effect, code: Code::new(number), number: number as u16, subject };
    }
}
