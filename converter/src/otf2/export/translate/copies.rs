//! A stream's copies, as Score-P records them: one-sided transfers whose other end is the master thread, or the stream itself.

use otf2_sys::Event as Record;
use rankline_trace_format::CopyDirection;

use super::Translator;

#[derive(Default)]
pub(super) struct State {
    /// The rank's window, and the stream's place in it.
    address: Option<(u32, u32)>,
    /// The matching id of the copy that has been begun.
    open: Option<u64>,
}

impl Translator<'_> {
    pub(super) fn begin_copy(&mut self, direction: CopyDirection, bytes: u64) {
        const MASTER: u32 = 0;
        let (window, own) = *self.copies.address.get_or_insert_with(|| {
            let earlier =
                self.process_threads.rows.iter().filter(|row| row.stream.is_some() && row.thread < self.row.thread);
            (self.export.registry.copy_window(self.location.group), earlier.count() as u32 + 1)
        });
        let matching = *self.copies.open.insert(self.requests.spare());
        self.write(match direction {
            CopyDirection::HostToDevice => Record::RmaGet { window, target: MASTER, bytes, matching },
            CopyDirection::DeviceToHost => Record::RmaPut { window, target: MASTER, bytes, matching },
            _ => Record::RmaPut { window, target: own, bytes, matching },
        });
    }

    pub(super) fn end_copy(&mut self) {
        if let Some(((window, _), matching)) = self.copies.address.zip(self.copies.open.take()) {
            self.write(Record::RmaOpCompleteBlocking { window, matching });
        }
    }
}
