//! Windows, and the transfers and synchronisation on them.

use std::sync::Arc;

use rankline_trace_format::*;

use super::call::Call;
use super::communicators::Communicator;
use super::groups::group_id;
use super::handler::Handler;
use super::parameters::Parameter;
use super::purpose::{Form, Purpose};
use super::requests::Operation;
use super::tables;
use crate::core::definitions;

pub struct Window {
    pub id: WindowId,
    pub communicator: Arc<Communicator>,
}

impl Window {
    fn define(&self, name: String) {
        definitions::define(WindowDefinition { id: self.id, comm: self.communicator.id, name });
    }
}

pub struct CreateWindow(pub RmaSyncOp);

impl Handler for CreateWindow {
    type State = ();

    fn purpose(&self) -> Purpose {
        Purpose::MakeWindow
    }

    fn before(&self, call: &mut Call) {
        let comm = tables::get().communicators.known(call.handle(Parameter::Comm)).map(|communicator| communicator.id);
        if let Some(comm) = comm {
            call.record(Event::RmaEntry { op: self.0, comm, window: None, target: None, group: None });
        }
    }

    fn after(&self, call: &mut Call, (): ()) {
        let tables = &mut *tables::get();
        if let Some(communicator) =
            tables.communicators.get(call.mpi, call.handle(Parameter::Comm)).filter(|_| call.succeeded())
        {
            let window = Window { id: communicator.next_window(), communicator: communicator.clone() };
            window.define(String::new());
            call.record(Event::RmaSync { op: self.0, window: window.id, target: None, group: None });
            tables.windows.insert(call.handle_in(Parameter::Win, 0), window);
        }
    }
}

pub struct FreeWindow;

impl Handler for FreeWindow {
    type State = Option<Window>;

    fn purpose(&self) -> Purpose {
        Purpose::FreeWindow
    }

    fn before(&self, call: &mut Call) -> Option<Window> {
        let window = tables::get().windows.remove(&call.handle_in(Parameter::Win, 0))?;
        let (op, comm) = (RmaSyncOp::Free, window.communicator.id);
        call.record(Event::RmaEntry { op, comm, window: Some(window.id), target: None, group: None });
        Some(window)
    }

    fn after(&self, call: &mut Call, window: Option<Window>) {
        if let Some(window) = window {
            call.record(Event::RmaSync { op: RmaSyncOp::Free, window: window.id, target: None, group: None });
        }
    }
}

pub struct NameWindow;

impl Handler for NameWindow {
    type State = ();

    fn after(&self, call: &mut Call, (): ()) {
        if let Some(window) = tables::get().windows.get(&call.handle(Parameter::Win)).filter(|_| call.succeeded()) {
            window.define(call.arguments.text(Parameter::Name));
        }
    }
}

pub struct Transfer(pub RmaTransferOp, pub Form);

impl Transfer {
    fn operation(&self, call: &Call) -> Option<Operation> {
        let tables = tables::get();
        let window = tables.windows.get(&call.handle(Parameter::Win))?;
        let target = window.communicator.peer(call.int(Parameter::TargetRank))?;
        let only_reads = || call.handle(Parameter::Op) == call.mpi.abi.no_op;
        let origin = || call.bytes(Parameter::Count, Parameter::Datatype);
        let elements = |count| call.size_of(count, call.handle(Parameter::Datatype));
        let (sent, received) = match self.0 {
            RmaTransferOp::Put | RmaTransferOp::Accumulate => (origin(), 0),
            RmaTransferOp::Get => (0, origin()),
            RmaTransferOp::GetAccumulate => {
                (if only_reads() { 0 } else { origin() }, call.bytes(Parameter::ResultCount, Parameter::ResultType))
            }
            RmaTransferOp::FetchAndOp => (elements(u64::from(!only_reads())), elements(1)),
            RmaTransferOp::CompareAndSwap => (elements(2), elements(1)),
        };
        Some(Operation::Transfer { op: self.0, window: window.id, target, sent, received })
    }
}

impl Handler for Transfer {
    type State = Operation;

    fn purpose(&self) -> Purpose {
        Purpose::Transfer(self.0, self.1)
    }

    fn before(&self, call: &mut Call) -> Operation {
        self.operation(call).unwrap_or_default()
    }

    /// It pairs with nothing, so it can wait until MPI has accepted it.
    fn after(&self, call: &mut Call, operation: Operation) {
        if call.succeeded() {
            operation.before(call, self.1).after(call, self.1);
        }
    }
}

/// Whom it is about follows from its parameters: a target, a group, or all.
pub struct Synchronise {
    op: RmaSyncOp,
    /// Its number among the polls, if it is one.
    poll: Option<usize>,
}

impl Synchronise {
    pub const fn new(op: RmaSyncOp) -> Self {
        Self { op, poll: None }
    }

    pub const fn test(poll: usize) -> Self {
        Self { op: RmaSyncOp::Wait, poll: Some(poll) }
    }

    /// Its `RmaEntry` and its `RmaSync`.
    fn events(&self, call: &Call) -> Option<[Event; 2]> {
        let tables = tables::get();
        let has = |parameter| call.arguments.has(parameter);
        let window = tables.windows.get(&call.handle(Parameter::Win))?;
        let target = if has(Parameter::TargetRank) {
            Some(window.communicator.peer(call.int(Parameter::TargetRank))?)
        } else {
            None
        };
        let group = Some(Parameter::Group).filter(|&group| has(group)).and_then(|group| {
            let group =
                Some(call.handle(group)).filter(|&group| call.mpi.could_be_live(group, call.mpi.abi.group_null))?;
            tables.communicators.worlds.first()?.members(call.mpi, group).map(group_id)
        });
        let is_exclusive = has(Parameter::LockType) && call.int(Parameter::LockType) == call.mpi.abi.lock_exclusive;
        let op = if is_exclusive { RmaSyncOp::LockExclusive } else { self.op };
        let entry = Event::RmaEntry { op, comm: window.communicator.id, window: Some(window.id), target, group };
        Some([entry, Event::RmaSync { op, window: window.id, target, group }])
    }
}

impl Handler for Synchronise {
    type State = Option<Event>;

    fn purpose(&self) -> Purpose {
        Purpose::Synchronise(self.op)
    }

    fn failed_poll(&self, call: &Call) -> Option<usize> {
        self.poll.filter(|_| call.arguments.output(Parameter::Flag) == 0)
    }

    fn before(&self, call: &mut Call) -> Option<Event> {
        use RmaSyncOp::*;
        let [entry, end] = call.is_recorded.then(|| self.events(call))??;
        if self.poll.is_none() && matches!(self.op, Fence | LockShared | Start | Complete | Wait) {
            call.record(entry);
        }
        Some(end)
    }

    fn after(&self, call: &mut Call, end: Option<Event>) {
        if let Some(event) = end.filter(|_| call.succeeded()) {
            call.record(event);
        }
    }
}
