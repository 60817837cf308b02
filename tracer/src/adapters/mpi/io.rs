//! MPI-IO. A file handle is a pointer in every ABI.

use rankline_mpi_abi::Handle;
use rankline_trace_format::{CommId, FileId, IoOp};

use super::call::Call;
use super::handler::Handler;
use super::parameters::Parameter;
use super::purpose::{Form, Purpose};
use super::requests::{Operation, Request};
use super::tables;
use crate::adapters::io;

pub struct OpenFile {
    id: FileId,
    /// The split collective that has begun.
    split: Option<Request>,
}

fn file_operation(op: IoOp, file: FileId) -> Operation {
    Operation::Io { op, file, bytes: 0, collective: true }
}

pub struct Open;

impl Handler for Open {
    type State = FileId;

    fn before(&self, call: &mut Call) -> FileId {
        let comm = tables::get()
            .communicators
            .get(call.mpi, call.handle(Parameter::Comm))
            .map_or(CommId::SELF, |communicator| communicator.id);
        let id = io::of_mpi(&call.arguments.text(Parameter::Name), comm);
        file_operation(IoOp::Open, id).begin(call, None);
        id
    }

    fn after(&self, call: &mut Call, id: FileId) {
        file_operation(IoOp::Open, id).after(call, Form::Blocking);
        if call.succeeded() {
            tables::get()
                .files
                .insert(Handle(call.arguments.element(Parameter::File, 0)), OpenFile { id, split: None });
        }
    }
}

/// Closing and syncing.
pub struct WholeFile(pub IoOp);

impl Handler for WholeFile {
    type State = Operation;

    fn before(&self, call: &mut Call) -> Operation {
        let id = match self.0 {
            IoOp::Close => {
                tables::get().files.remove(&Handle(call.arguments.element(Parameter::File, 0))).map(|file| file.id)
            }
            _ => tables::get().files.get(&Handle(call.arguments.word(Parameter::File))).map(|file| file.id),
        };
        id.map(|id| file_operation(self.0, id)).unwrap_or_default().before(call, Form::Blocking)
    }

    fn after(&self, call: &mut Call, operation: Operation) {
        operation.after(call, Form::Blocking);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Participation {
    Alone,
    Together,
    /// The first half of a split collective.
    Begun,
}

pub struct Access(pub IoOp, pub Participation, pub Form);

impl Handler for Access {
    type State = Operation;

    fn purpose(&self) -> Purpose {
        Purpose::FileAccess
    }

    fn before(&self, call: &mut Call) -> Operation {
        let &Self(op, participation, form) = self;
        if form == Form::Blocking {
            call.require_statuses(1);
        }
        let file = tables::get().files.get(&Handle(call.arguments.word(Parameter::File))).map(|file| file.id);
        let collective = participation != Participation::Alone;
        let operation = file.map(|file| Operation::Io {
            op,
            file,
            bytes: call.bytes(Parameter::Count, Parameter::Datatype),
            collective,
        });
        operation.unwrap_or_default().before(call, form)
    }

    fn after(&self, call: &mut Call, operation: Operation) {
        let &Self(_, participation, form) = self;
        if participation != Participation::Begun {
            return operation.after(call, form);
        }
        let tables = &mut *tables::get();
        if let Some(file) =
            tables.files.get_mut(&Handle(call.arguments.word(Parameter::File))).filter(|_| call.succeeded())
        {
            file.split.insert(Request::new(operation, false)).start(call, &mut tables.ids);
        }
    }
}

pub struct EndSplit;

impl Handler for EndSplit {
    type State = ();

    fn before(&self, call: &mut Call) {
        call.require_statuses(1);
    }

    fn after(&self, call: &mut Call, (): ()) {
        let tables = &mut *tables::get();
        if let Some(mut request) =
            tables.files.get_mut(&Handle(call.arguments.word(Parameter::File))).and_then(|file| file.split.take())
        {
            let status = if call.succeeded() { call.status(0) } else { Default::default() };
            request.finish_rarely(call, &mut tables.ids, status);
        }
    }
}
