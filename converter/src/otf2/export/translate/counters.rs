//! Counter values that are read at one moment become one metric record.

use otf2_sys::Event as Record;
use otf2_sys::constants::value_type;
use rankline_trace_format::{CounterId, ThreadKind};
use rustc_hash::FxHashMap;

use super::Translator;
use crate::otf2::export::registry::Metric;
use crate::otf2::kinds::COUNTER_TYPES;

/// A record counts its values in a byte.
const MAX_VALUES: usize = u8::MAX as usize;

struct Class {
    /// The class, or on a location of metrics its instance.
    metric: u32,
    types: Vec<u8>,
    records: u64,
    records_at_regions: u64,
}

#[derive(Default)]
pub(super) struct State {
    counters: Vec<CounterId>,
    values: Vec<u64>,
    classes: FxHashMap<Vec<CounterId>, Class>,
}

impl State {
    #[inline(always)]
    pub fn are_waiting(&self) -> bool {
        !self.counters.is_empty()
    }

    pub fn classes(&self, region_records: u64) -> Vec<(u32, bool)> {
        let is_strict = |class: &Class| class.records == region_records && class.records_at_regions == region_records;
        self.classes.values().map(|class| (class.metric, is_strict(class))).collect()
    }
}

impl Translator<'_> {
    pub(super) fn add_counter(&mut self, counter: CounterId, bits: u64) {
        if self.counters.counters.len() == MAX_VALUES || self.counters.counters.contains(&counter) {
            self.write_counters(false);
        }
        self.counters.counters.push(counter);
        self.counters.values.push(bits);
    }

    #[inline(never)]
    pub(super) fn write_counters(&mut self, is_at_region: bool) {
        if !self.counters.classes.contains_key(&self.counters.counters) {
            let class = self.new_class();
            self.counters.classes.insert(self.counters.counters.clone(), class);
        }
        let State { counters, values, classes } = &mut self.counters;
        if let Some(class) = classes.get_mut(counters) {
            class.records += 1;
            class.records_at_regions += u64::from(is_at_region);
            self.last = self.last.max(self.now);
            self.writer.write(self.last.0, Record::Metric { metric: class.metric, types: &class.types, values });
        }
        counters.clear();
        values.clear();
    }

    fn new_class(&self) -> Class {
        let (counters, mut numbers) = (&self.counters.counters, self.export.registry.lock());
        let members = counters.iter().map(|&counter| numbers.counters.number(counter)).collect();
        let is_abstract = self.row.kind == ThreadKind::Metric;
        let mut metric = numbers.metrics.number(Metric::Class { members, is_abstract });
        if is_abstract {
            let (recorder, group) = (self.location.id(), self.location.group);
            metric = numbers.metrics.number(Metric::Instance { class: metric, recorder, group });
        }
        let value_type = |counter: &CounterId| {
            COUNTER_TYPES
                .theirs(self.export.tables.counters[counter.0 as usize].value_type)
                .unwrap_or(value_type::DOUBLE)
        };
        Class { metric, types: counters.iter().map(value_type).collect(), records: 0, records_at_regions: 0 }
    }
}
