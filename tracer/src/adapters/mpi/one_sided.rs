//! Windows, and the transfers and synchronisation on them.

use std::sync::{Arc, LazyLock, Mutex};

use rankline_trace_format::*;
use rustc_hash::FxHashMap;

use super::communicators::Communicator;
use super::requests::Operation;
use super::{Call, Form, Handler, tables};
use crate::core::{definitions, lock};

pub struct Window {
    id: WindowId,
    communicator: Arc<Communicator>,
}

impl Window {
    fn define(&self, name: String) {
        definitions::define(WindowDefinition { id: self.id, comm: self.communicator.id, name });
    }
}

/// The position of the communicator, and of the new window.
pub struct CreateWindow(pub RmaSyncOp, pub usize, pub usize);

impl Handler for CreateWindow {
    type State = ();

    fn after(&self, call: &mut Call, (): ()) {
        let tables = &mut *tables::get();
        if let Some(communicator) = tables.communicators.get(call.mpi, call.handle(self.1)).filter(|_| call.succeeded())
        {
            let window = Window { id: communicator.next_window(), communicator: communicator.clone() };
            window.define(String::new());
            call.record(Event::RmaSync { op: self.0, window: window.id, target: None, group: None });
            tables.windows.insert(call.handle_in(self.2, 0), window);
        }
    }
}

/// (window)
pub struct FreeWindow;

impl Handler for FreeWindow {
    type State = Option<Window>;

    fn before(&self, call: &mut Call) -> Option<Window> {
        tables::get().windows.remove(&call.handle_in(0, 0))
    }

    fn after(&self, call: &mut Call, window: Option<Window>) {
        if let Some(window) = window {
            call.record(Event::RmaSync { op: RmaSyncOp::Free, window: window.id, target: None, group: None });
        }
    }
}

/// (window, name)
pub struct NameWindow;

impl Handler for NameWindow {
    type State = ();

    fn after(&self, call: &mut Call, (): ()) {
        if let Some(window) = tables::get().windows.get(&call.handle(0)).filter(|_| call.succeeded()) {
            window.define(call.arguments.text(1));
        }
    }
}

pub struct Transfer(pub RmaTransferOp, pub Form);

impl Transfer {
    /// The positions of the target and of the window, which a request follows.
    fn positions(&self) -> (usize, usize) {
        match self.0 {
            RmaTransferOp::Put | RmaTransferOp::Get => (3, 7),
            RmaTransferOp::Accumulate => (3, 8),
            RmaTransferOp::GetAccumulate => (6, 11),
            RmaTransferOp::FetchAndOp => (3, 6),
            RmaTransferOp::CompareAndSwap => (4, 6),
        }
    }

    fn operation(&self, call: &Call) -> Option<Operation> {
        let ((target, window), tables) = (self.positions(), tables::get());
        let only_reads = || call.handle(window - 1) == call.mpi.abi.no_op;
        let window = tables.windows.get(&call.handle(window))?;
        let target = window.communicator.peer(call.int(target))?;
        let elements = |count, datatype| call.size_of(count, call.handle(datatype));
        let (sent, received) = match self.0 {
            RmaTransferOp::Put | RmaTransferOp::Accumulate => (call.bytes(1), 0),
            RmaTransferOp::Get => (0, call.bytes(1)),
            RmaTransferOp::GetAccumulate => (if only_reads() { 0 } else { call.bytes(1) }, call.bytes(4)),
            RmaTransferOp::FetchAndOp => (elements(u64::from(!only_reads()), 2), elements(1, 2)),
            RmaTransferOp::CompareAndSwap => (elements(2, 3), elements(1, 3)),
        };
        Some(Operation::Transfer { op: self.0, window: window.id, target, sent, received })
    }
}

impl Handler for Transfer {
    type State = Operation;

    fn before(&self, call: &mut Call) -> Operation {
        self.operation(call).unwrap_or_default().before(call, self.1)
    }

    fn after(&self, call: &mut Call, operation: Operation) {
        operation.after(call, self.1, self.positions().1 + 1);
    }
}

/// Whom a synchronising call is about, which also fixes where its arguments are.
#[derive(Clone, Copy)]
pub enum Whom {
    /// With the position of the window.
    All(usize),
    /// (rank, window)
    Target,
    /// (lock type, rank, assertion, window)
    LockedTarget,
    /// (group, assertion, window)
    Group,
    /// (window, flag), with its number among the polls
    Tested(usize),
}

pub struct Synchronise(pub RmaSyncOp, pub Whom);

fn group_id(members: Members) -> GroupId {
    static GROUPS: LazyLock<Mutex<FxHashMap<Members, GroupId>>> = LazyLock::new(Mutex::default);
    let mut groups = lock(&GROUPS);
    let id = GroupId(groups.len() as u32);
    *groups.entry(members).or_insert_with_key(|members| {
        definitions::define(GroupDefinition { id, members: members.clone() });
        id
    })
}

impl Synchronise {
    fn event(&self, call: &Call) -> Option<Event> {
        let tables = tables::get();
        let (window, target) = match self.1 {
            Whom::All(window) => (window, None),
            Whom::Target => (1, Some(0)),
            Whom::LockedTarget => (3, Some(1)),
            Whom::Group => (2, None),
            Whom::Tested(_) => (0, None),
        };
        let window = tables.windows.get(&call.handle(window))?;
        let target = match target {
            Some(position) => Some(window.communicator.peer(call.int(position))?),
            None => None,
        };
        let (op, group) = match self.1 {
            Whom::LockedTarget if call.int(0) == call.mpi.abi.lock_exclusive => (RmaSyncOp::LockExclusive, None),
            Whom::Group => {
                (self.0, tables.communicators.worlds.first()?.members(call.mpi, call.handle(0)).map(group_id))
            }
            _ => (self.0, None),
        };
        Some(Event::RmaSync { op, window: window.id, target, group })
    }
}

impl Handler for Synchronise {
    type State = ();

    fn failed_poll(&self, call: &Call) -> Option<usize> {
        let Whom::Tested(number) = self.1 else { return None };
        (call.arguments.element::<i32>(1, 0) == 0).then_some(number)
    }

    fn after(&self, call: &mut Call, (): ()) {
        if let Some(event) = (call.is_recorded && call.succeeded()).then(|| self.event(call)).flatten() {
            call.record(event);
        }
    }
}
