//! The kernels and copies of a device's stream. Score-P records a copy as a one-sided transfer.

use otf2_sys::Event as Record;
use rankline_trace_format::{CopyDirection, Event, RegionId, Role, ThreadKind};

use super::Translator;
use crate::otf2::import::communicators::Member;

impl Translator<'_> {
    /// False for a record that is no different on a stream.
    pub(super) fn translate_on_stream(&mut self, record: &Record<'_>) -> bool {
        let regions = &self.source.regions;
        let (region, is_entry) = match *record {
            Record::Enter { region } => (regions.id(region), true),
            Record::Leave { region } => (regions.id(region), false),
            Record::CallingContextEnter { context, .. } => (regions.id_of_context(context), true),
            Record::CallingContextLeave { context } => (regions.id_of_context(context), false),
            Record::RmaGet { window, target, bytes, .. } => {
                return self.begin_copy(window, target, CopyDirection::HostToDevice, bytes);
            }
            Record::RmaPut { window, target, bytes, .. } => {
                return self.begin_copy(window, target, CopyDirection::DeviceToHost, bytes);
            }
            Record::RmaOpCompleteBlocking { .. } | Record::RmaOpCompleteNonBlocking { .. } => return self.end_copy(),
            _ => return false,
        };
        // Score-P can fill the time between kernels with a region.
        if regions.definition(region).role == Role::Artificial && region != RegionId::default() {
            self.leave_out(record);
        } else if is_entry {
            self.begin_work(region);
        } else {
            self.leave(region);
        }
        true
    }

    fn begin_work(&mut self, region: RegionId) {
        self.end_copy();
        self.enter(region);
        if let Some(&(thread, entered)) = self.source.launches.get(&(self.position, self.now)) {
            self.emit(Event::Launched { thread, ago: self.now.0 - entered.0 });
        }
    }

    /// `with_host` is its direction if the other end is the host.
    fn begin_copy(&mut self, window: u32, other: u32, with_host: CopyDirection, bytes: u64) -> bool {
        let (all, layout, own) = (&self.source.communicators, &self.source.layout, self.location);
        let other = match all.windows.get(&window).and_then(|(_, comm)| all.by_id.get(comm)?.member(other)) {
            Some(Member::Location(id)) => layout.location(id),
            Some(Member::LocationGroup(id)) => {
                layout.of_rank(own.rank).map(|(_, location)| location).find(|it| u64::from(it.group) == id)
            }
            None => None,
        };
        let direction = other.map_or(CopyDirection::Unknown, |other| match other.kind {
            ThreadKind::Accelerator
                if other.id == own.id || other.device_node.is_some() && other.device_node == own.device_node =>
            {
                CopyDirection::WithinDevice
            }
            ThreadKind::Accelerator => CopyDirection::BetweenDevices,
            _ => with_host,
        });
        let region = self.source.regions.copy(direction);
        self.begin_work(region);
        self.copy = Some(region);
        if bytes != otf2_sys::constants::UNDEFINED_64 {
            self.emit(Event::Copied { direction, bytes });
        }
        true
    }

    fn end_copy(&mut self) -> bool {
        self.copy.take().map(|region| self.leave(region)).is_some()
    }
}
