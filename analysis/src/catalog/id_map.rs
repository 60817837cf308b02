//! From one process's own numbering to the trace's.

use rankline_trace_format::summary::Subject;
use rankline_trace_format::{CounterId, Event, FileId, GroupId, RegionId, SiteId, StackId, TextId};
use serde::{Deserialize, Serialize};

use super::tables::{Tables, states};

/// Pairs of a process's number and the trace's, sorted. Most numberings are dense, so position is tried first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct IdMap(Vec<(u32, u32)>);

impl IdMap {
    /// Where a number comes twice, the later pair holds.
    pub fn new(mut pairs: Vec<(u32, u32)>) -> Self {
        pairs.reverse();
        pairs.sort_by_key(|&(local, _)| local);
        pairs.dedup_by_key(|&mut (local, _)| local);
        Self(pairs)
    }

    #[inline]
    pub fn get(&self, local: u32) -> Option<u32> {
        match self.0.get(local as usize) {
            Some(&(number, global)) if number == local => Some(global),
            _ => self.0.binary_search_by_key(&local, |&(number, _)| number).ok().map(|position| self.0[position].1),
        }
    }

    fn stays_below(&self, len: usize) -> bool {
        self.0.iter().all(|&(_, global)| (global as usize) < len)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct IdMaps {
    pub(super) regions: IdMap,
    pub(super) sites: IdMap,
    pub(super) stacks: IdMap,
    pub(super) texts: IdMap,
    pub(super) counters: IdMap,
    pub(super) files: IdMap,
    pub(super) groups: IdMap,
}

impl IdMaps {
    #[inline]
    pub fn region(&self, local: RegionId) -> RegionId {
        self.regions.get(local.0).map_or(states::UNDEFINED, RegionId)
    }

    /// Rewrites the ids in `event`. One that means nothing without its lost definition becomes unknown.
    #[inline]
    pub fn translate(&self, event: &mut Event) {
        let defined = match event {
            Event::Enter { region, site } => {
                (*region, *site) = (self.region(*region), self.site(*site));
                return;
            }
            Event::Leave { region } | Event::UnrecordedCalls { region, .. } | Event::NestingRepaired { region } => {
                *region = self.region(*region);
                return;
            }
            Event::Misuse { region, site, other_region, other_site, .. } => {
                (*region, *site) = (self.region(*region), self.site(*site));
                (*other_region, *other_site) = (other_region.map(|other| self.region(other)), self.site(*other_site));
                return;
            }
            Event::Blocked { site, .. } => return *site = self.site(*site),
            Event::Sample { stack, .. } => self.stacks.get(stack.0).map(|global| *stack = StackId(global)),
            Event::Marker { text } => self.texts.get(text.0).map(|global| *text = TextId(global)),
            Event::CounterValue { counter, .. } => {
                self.counters.get(counter.0).map(|global| *counter = CounterId(global))
            }
            Event::IoBegin { file, .. } | Event::IoEnd { file, .. } => {
                self.files.get(file.0).map(|global| *file = FileId(global))
            }
            Event::RmaSync { group: Some(group), .. }
            | Event::RmaEntry { group: Some(group), .. }
            | Event::Sources { group, .. } => self.groups.get(group.0).map(|global| *group = GroupId(global)),
            _ => return,
        };
        if defined.is_none() {
            *event = Event::Unknown;
        }
    }

    pub fn site(&self, local: Option<SiteId>) -> Option<SiteId> {
        self.sites.get(local?.0).map(SiteId)
    }

    /// `None` for one that means nothing without its lost definition.
    pub fn subject(&self, local: Subject) -> Option<Subject> {
        Some(match local {
            Subject::Region { region } => Subject::Region { region: self.region(region) },
            Subject::Unrecorded { region } => Subject::Unrecorded { region: self.region(region) },
            Subject::Call { region, site } => Subject::Call { region: self.region(region), site: self.site(site) },
            Subject::Samples { stack, region } => Subject::Samples {
                stack: StackId(self.stacks.get(stack.0)?),
                region: region.map(|region| self.region(region)),
            },
            Subject::NoCore { region } => Subject::NoCore { region: region.map(|region| self.region(region)) },
            Subject::AsleepIn { region } => Subject::AsleepIn { region: region.map(|region| self.region(region)) },
            Subject::Blocked { site, region } => {
                Subject::Blocked { site: self.site(site), region: region.map(|region| self.region(region)) }
            }
            Subject::Read { file } => Subject::Read { file: FileId(self.files.get(file.0)?) },
            Subject::Written { file } => Subject::Written { file: FileId(self.files.get(file.0)?) },
            Subject::Opened { file } => Subject::Opened { file: FileId(self.files.get(file.0)?) },
            other => other,
        })
    }

    pub(super) fn is_consistent(&self, tables: &Tables) -> bool {
        self.regions.stays_below(tables.regions.len())
            && self.sites.stays_below(tables.sites.len())
            && self.stacks.stays_below(tables.frames.len())
            && self.texts.stays_below(tables.texts.len())
            && self.counters.stays_below(tables.counters.len())
            && self.files.stays_below(tables.files.len())
            && self.groups.stays_below(tables.groups.len())
    }
}
