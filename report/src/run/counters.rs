//! Counters by region, the speed of the cores, and what the ranks used.

use std::collections::BTreeSet;

use rankline_analysis::format::{CounterId, RegionId};
use rankline_analysis::{Counter, Peak, Result, query};
use rankline_picture::words;

use super::Report;
use super::sections::Lengths;
use crate::layout::section::Section;

fn amount(counter: &Counter, value: f64) -> String {
    words::quantity(value, &counter.unit).replace('µ', "u")
}

impl Report<'_> {
    pub(super) fn counter(&self, id: CounterId) -> &Counter {
        &self.trace.tables().counters[id.0 as usize]
    }

    pub(super) fn core_speed(&self) -> Option<String> {
        let work = self.diagnosis.detailed().counters.while_computing();
        let ipc = work.ipc().map(|ipc| format!("{ipc:.2} instructions a cycle (IPC) at ")).unwrap_or_default();
        Some(format!("While computing: {ipc}{:.2} GHz.", work.gigahertz()?))
    }

    /// Those with the most time between readings first.
    pub(super) fn counted_regions(&self) -> Vec<RegionId> {
        let regions = &self.diagnosis.detailed().counters.regions;
        let mut order: Vec<RegionId> = regions.keys().copied().collect();
        order.sort_by_key(|id| std::cmp::Reverse(regions[id].values().map(|gain| gain.time_ns as u128).max()));
        order
    }

    pub(super) fn counters(&self, lengths: Lengths) -> Result<Section> {
        let totals = &self.diagnosis.detailed().counters;
        let counters: BTreeSet<CounterId> = totals.regions.values().flat_map(|gains| gains.keys().copied()).collect();
        let ipc = |region| totals.of_region(self.trace.tables(), region).ipc();
        let has_ipc = totals.regions.keys().any(|&region| ipc(region).is_some());
        let row = |region: RegionId| {
            let gain = |&id: &CounterId| Some(amount(self.counter(id), totals.regions[&region].get(&id)?.count));
            let cells = counters.iter().map(gain).chain(has_ipc.then(|| ipc(region).map(|ipc| format!("{ipc:.2}"))));
            [self.region_name(region).into()].into_iter().chain(cells.map(|cell| cell.unwrap_or("-".into()))).collect()
        };
        let names = counters.iter().map(|&id| words::one_line(&self.counter(id).name).replace('<', "‹"));
        let headings = ["<Directly in".into()].into_iter().chain(names).chain(has_ipc.then(|| "IPC".into()));
        let peak = |Peak { counter, most: (most, rank), .. }| {
            let counter = self.counter(counter);
            format!("{} {} (rank {rank})", counter.name, amount(counter, most))
        };
        let peaks: Vec<String> = query::peaks(self.trace)?.into_iter().map(peak).collect();
        let counting = if self.diagnosis.of_events.is_some() { ", with totals from the run's start" } else { "" };
        Ok(Section::new(if counters.is_empty() { "Counters" } else { "Counters (summed over threads)" })
            .table(headings, self.counted_regions().into_iter().take(lengths.others + 1).map(row))
            .text((!peaks.is_empty()).then(|| format!("Most on one rank{counting}: {}.", peaks.join(", ")))))
    }
}
