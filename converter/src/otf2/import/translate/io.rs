//! File access.

use otf2_sys::Event as Record;
use otf2_sys::constants::io_flag;
use rankline_trace_format::{Event, FileId, IoOp};

use super::{Key, Translator, Unresolved, known_size};
use crate::otf2::kinds::IO_OPS;

impl Translator<'_> {
    /// False for a record that is not taken.
    pub(super) fn translate_io(&mut self, record: &Record<'_>) -> Result<bool, Unresolved> {
        match *record {
            Record::IoCreateHandle { handle, .. } | Record::IoDuplicateHandle { new_handle: handle, .. } => {
                self.open_or_close(IoOp::Open, handle)?;
            }
            Record::IoDestroyHandle { handle } => self.open_or_close(IoOp::Close, handle)?,
            Record::IoOperationBegin { handle, mode, flags, bytes, matching } => {
                let (file, key) = (self.file(handle)?, Key::Io { handle, matching });
                let (op, collective) = (IO_OPS.ours(mode).unwrap_or_default(), flags & io_flag::COLLECTIVE != 0);
                let request = (flags & io_flag::NON_BLOCKING != 0).then(|| key.lasting_id());
                self.io_in_flight.insert(key, (op, request));
                self.emit(Event::IoBegin { op, file, bytes: known_size(bytes), collective, request });
            }
            Record::IoOperationComplete { handle, bytes, matching } => self.end_io(handle, matching, bytes)?,
            Record::IoOperationCancelled { handle, matching } => self.end_io(handle, matching, 0)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn file(&mut self, handle: u32) -> Result<FileId, Unresolved> {
        let file = self.source.files.get(&handle).ok_or(Unresolved)?;
        self.used.files.insert(handle);
        Ok(file.id)
    }

    fn open_or_close(&mut self, op: IoOp, handle: u32) -> Result<(), Unresolved> {
        let file = self.file(handle)?;
        self.emit(Event::IoBegin { op, file, bytes: 0, collective: false, request: None });
        self.emit(Event::IoEnd { op, file, bytes: 0, request: None, offset: None, folded: 0 });
        Ok(())
    }

    fn end_io(&mut self, handle: u32, matching: u64, bytes: u64) -> Result<(), Unresolved> {
        let (file, key) = (self.file(handle)?, Key::Io { handle, matching });
        let (op, request) = self.io_in_flight.remove(&key).unwrap_or((IoOp::Other, Some(key.lasting_id())));
        self.emit(Event::IoEnd { op, file, bytes: known_size(bytes), request, offset: None, folded: 0 });
        Ok(())
    }
}
