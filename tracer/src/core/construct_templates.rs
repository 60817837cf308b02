//! One thread's templates for its forks, teams and OpenMP constructs. A program has few, so they are never withdrawn.

use rankline_trace_format::{Event, Template};
use rustc_hash::FxHashMap;

use super::templates::{PERMANENT, TemplateTable};

const RECENT: usize = 64;

/// All that tells one start from another.
type Key = (u64, u64);

#[derive(Default)]
pub struct ConstructTemplates {
    /// Empty until the first is made.
    recent: Vec<(Key, Option<[Template; 2]>)>,
    all: FxHashMap<Key, [Template; 2]>,
}

/// Its key, and the event that ends it.
#[inline(always)]
fn describe(start: Event) -> Option<(Key, Event)> {
    let join = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
    Some(match start {
        Event::Fork { threads } => ((join(1, threads), 0), Event::Join {}),
        Event::Enter { region, site } => {
            ((join(2, region.0), site.map_or(0, |site| join(1, site.0))), Event::Leave { region })
        }
        Event::TeamBegin { master, level, size, index } => {
            ((join(level.checked_add(3)?, master.0), join(size, index)), Event::TeamEnd { master, level })
        }
        _ => return None,
    })
}

impl ConstructTemplates {
    /// Those of `start` and of its end.
    #[inline(always)]
    pub fn of(&mut self, table: &TemplateTable, start: Event) -> Option<[Template; 2]> {
        let (key, end) = describe(start)?;
        let slot = ((key.0 ^ key.1.rotate_left(20)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize;
        match self.recent.get(slot) {
            Some(&(known, templates)) if known == key => templates,
            _ => self.look_up(table, slot, key, [start, end]),
        }
    }

    #[cold]
    #[inline(never)]
    fn look_up(&mut self, table: &TemplateTable, slot: usize, key: Key, events: [Event; 2]) -> Option<[Template; 2]> {
        let mut templates = self.all.get(&key).copied();
        if templates.is_none() && 2 * self.all.len() < PERMANENT {
            templates = table.define(2 * self.all.len(), events);
            self.all.extend(templates.map(|templates| (key, templates)));
        }
        self.recent.resize(RECENT, Default::default());
        self.recent[slot] = (key, templates);
        templates
    }
}
