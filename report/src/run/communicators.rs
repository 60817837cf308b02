//! What each communicator was used for.

use std::cmp::Reverse;

use rankline_analysis::CommunicatorUse;
use rankline_analysis::units::{Bytes, Count, TotalTime};

use super::Report;
use super::sections::Lengths;
use crate::contract::{report as contract, sum};
use crate::layout::section::Section;

impl Report<'_> {
    /// Each with its name and size.
    fn used_communicators(&self) -> impl Iterator<Item = (String, u32, CommunicatorUse)> {
        let (tables, mut used) = (self.trace.tables(), self.diagnosis.detailed().communicators.clone());
        used.sort_by_key(|(_, usage)| Reverse((usage.collectives_ns, usage.sent.bytes)));
        used.into_iter().map(|(comm, usage)| {
            (tables.communicator_name(comm), tables.communicators.get(&comm).map_or(0, |known| known.size), usage)
        })
    }

    pub(super) fn communicators_json(&self) -> Vec<contract::Communicator> {
        let entry = |(name, size, usage): (_, _, CommunicatorUse)| contract::Communicator {
            name,
            size,
            messages: usage.sent.into(),
            collectives: usage.collectives.into(),
            collectives_ns: sum(usage.collectives_ns),
        };
        self.used_communicators().map(entry).collect()
    }

    pub(super) fn communicators(&self, lengths: Lengths) -> Section {
        let row = |(name, size, usage): (String, u32, CommunicatorUse)| {
            let CommunicatorUse { sent, collectives, collectives_ns } = usage;
            let figures =
                [sent, collectives].map(|it| [Count(it.count).to_string(), Bytes(it.bytes.into()).to_string()]);
            [&[name, Count(size.into()).to_string()], figures.as_flattened(), &[TotalTime(collectives_ns).to_string()]]
                .concat()
        };
        let shown = if self.diagnosis.detailed().communicators.len() > 1 { lengths.others } else { 0 };
        Section::new("Communicators").table(
            ["<Name", "Ranks", "Messages", "Bytes", "Collectives", "Bytes", "Time in them"],
            self.used_communicators().take(shown).map(row),
        )
    }
}
