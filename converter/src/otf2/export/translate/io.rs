//! File access.

use otf2_sys::Event as Record;
use otf2_sys::constants::{io_access, io_flag, io_seek};
use rankline_trace_format::{FileId, IoOp, Nanos, Paradigm, RequestId};
use rustc_hash::FxHashMap;

use super::Translator;
use crate::otf2::export::registry::Handle;
use crate::otf2::export::requests::Kind;
use crate::otf2::kinds::IO_OPS;

#[derive(Default)]
pub(super) struct State {
    /// By the file, and whether it is used through MPI.
    handles: FxHashMap<(FileId, bool), u32>,
    /// Where the next access to each handle begins, unless it seeks.
    offsets: FxHashMap<u32, u64>,
    /// An operation's end tells its offset, and a seek has to come before its beginning.
    begun: Option<(Nanos, Record<'static>)>,
    /// The operations that block, innermost last.
    blocking: Vec<(FileId, u64)>,
}

impl Translator<'_> {
    fn handle(&mut self, file: FileId) -> u32 {
        let is_mpi = self.paradigm() == Some(Paradigm::Mpi);
        *self.io.handles.entry((file, is_mpi)).or_insert_with(|| {
            let (registry, (_, comm)) = (&self.export.registry, &self.export.tables.files[file.0 as usize]);
            let comm = is_mpi.then(|| registry.communicator(*comm).number);
            registry.lock().handles.number(Handle { file, comm })
        })
    }

    pub(super) fn begin_io(&mut self, op: IoOp, file: FileId, bytes: u64, is_collective: bool, number: Option<u64>) {
        let Some(mode) = IO_OPS.theirs(op) else { return };
        let (handle, matching) = (self.handle(file), number.unwrap_or_else(|| self.requests.spare()));
        let flag = |flag, is_set: bool| if is_set { flag } else { 0 };
        let flags = flag(io_flag::COLLECTIVE, is_collective) | flag(io_flag::NON_BLOCKING, number.is_some());
        self.io.begun = Some((self.now, Record::IoOperationBegin { handle, mode, flags, bytes, matching }));
        if number.is_some() {
            self.write_begun_io();
            self.write(Record::IoOperationIssued { handle, matching });
        } else {
            self.io.blocking.push((file, matching));
        }
    }

    #[inline(always)]
    pub(super) fn write_begun_io(&mut self) {
        if let Some((time, record)) = self.io.begun.take() {
            self.write_at(time, record);
        }
    }

    pub(super) fn seek(&mut self, file: FileId, bytes: u64, offset: u64) {
        let (handle, time) = (self.handle(file), self.io.begun.as_ref().map_or(self.now, |(time, _)| *time));
        if self.io.offsets.insert(handle, offset.saturating_add(bytes)).unwrap_or(0) != offset {
            let whence = io_seek::FROM_START;
            self.write_at(time, Record::IoSeek { handle, offset: offset as i64, whence, result: offset });
        }
    }

    pub(super) fn end_io(&mut self, op: IoOp, file: FileId, bytes: u64, request: Option<RequestId>) {
        self.write_begun_io();
        let started = request.map(|request| self.finish_request(request));
        let matching = match (op, started) {
            (IoOp::Open, _) => {
                let (handle, mode) = (self.handle(file), io_access::READ_WRITE);
                self.io.offsets.remove(&handle);
                return self.write(Record::IoCreateHandle { handle, mode, creation_flags: 0, status_flags: 0 });
            }
            (IoOp::Close, _) => {
                let handle = self.handle(file);
                return self.write(Record::IoDestroyHandle { handle });
            }
            (IoOp::Other, _) => None,
            (_, Some(started)) => started.filter(|started| started.kind == Kind::Io).map(|started| started.number),
            (_, None) => {
                let innermost = self.io.blocking.iter().rposition(|&(open, _)| open == file);
                innermost.map(|position| self.io.blocking.remove(position).1)
            }
        };
        if let Some(matching) = matching {
            let handle = self.handle(file);
            self.write(Record::IoOperationComplete { handle, bytes, matching });
        }
    }
}
