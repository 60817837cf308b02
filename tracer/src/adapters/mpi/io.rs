//! MPI-IO. A file handle is a pointer in every ABI.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rankline_mpi_abi::Handle;
use rankline_trace_format::{CommId, FileDefinition, FileId, IoOp};

use super::requests::{Operation, Request};
use super::{Call, Form, Handler, tables};
use crate::core::definitions;

pub struct OpenFile {
    id: FileId,
    /// The split collective that has begun.
    split: Option<Request>,
}

fn file_operation(op: IoOp, file: FileId) -> Operation {
    Operation::Io { op, file, bytes: 0, collective: true }
}

/// (communicator, path, mode, info, file)
pub struct Open;

impl Handler for Open {
    type State = FileId;

    fn before(&self, call: &mut Call) -> FileId {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let id = FileId(NEXT.fetch_add(1, Relaxed));
        let comm = tables::get()
            .communicators
            .get(call.mpi, call.handle(0))
            .map_or(CommId::SELF, |communicator| communicator.id);
        definitions::define(FileDefinition { id, path: call.arguments.text(1), comm });
        file_operation(IoOp::Open, id).begin(call, None);
        id
    }

    fn after(&self, call: &mut Call, id: FileId) {
        file_operation(IoOp::Open, id).after(call, Form::Blocking, 0);
        if call.succeeded() {
            tables::get().files.insert(Handle(call.arguments.element(4, 0)), OpenFile { id, split: None });
        }
    }
}

/// (file), for closing and syncing
pub struct WholeFile(pub IoOp);

impl Handler for WholeFile {
    type State = Operation;

    fn before(&self, call: &mut Call) -> Operation {
        let id = match self.0 {
            IoOp::Close => tables::get().files.remove(&Handle(call.arguments.element(0, 0))).map(|file| file.id),
            _ => tables::get().files.get(&Handle(call.arguments.word(0))).map(|file| file.id),
        };
        id.map(|id| file_operation(self.0, id)).unwrap_or_default().before(call, Form::Blocking)
    }

    fn after(&self, call: &mut Call, operation: Operation) {
        operation.after(call, Form::Blocking, 0);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Participation {
    Alone,
    Together,
    /// The first half of a split collective.
    Begun,
}

/// (file, [offset,] buffer, count, datatype, status or request), with the position of the count
pub struct Access(pub IoOp, pub usize, pub Participation, pub Form);

impl Handler for Access {
    type State = Operation;

    fn before(&self, call: &mut Call) -> Operation {
        let &Self(op, count, participation, form) = self;
        if form == Form::Blocking {
            call.require_statuses(count + 2, 1);
        }
        let file = tables::get().files.get(&Handle(call.arguments.word(0))).map(|file| file.id);
        let collective = participation != Participation::Alone;
        let operation = file.map(|file| Operation::Io { op, file, bytes: call.bytes(count), collective });
        operation.unwrap_or_default().before(call, form)
    }

    fn after(&self, call: &mut Call, operation: Operation) {
        if self.2 != Participation::Begun {
            return operation.after(call, self.3, self.1 + 2);
        }
        let tables = &mut *tables::get();
        if let Some(file) = tables.files.get_mut(&Handle(call.arguments.word(0))).filter(|_| call.succeeded()) {
            file.split.insert(Request::new(operation, false)).start(call, &mut tables.ids);
        }
    }
}

/// (file, buffer, status)
pub struct EndSplit;

impl Handler for EndSplit {
    type State = ();

    fn before(&self, call: &mut Call) {
        call.require_statuses(2, 1);
    }

    fn after(&self, call: &mut Call, (): ()) {
        let tables = &mut *tables::get();
        if let Some(mut request) =
            tables.files.get_mut(&Handle(call.arguments.word(0))).and_then(|file| file.split.take())
        {
            let status = if call.succeeded() { call.status(2, 0) } else { Default::default() };
            request.finish_rarely(call, &mut tables.ids, status);
        }
    }
}
