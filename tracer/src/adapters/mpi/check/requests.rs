//! Follows an operation's buffers from its start to the completion of its request.

use rankline_mpi_abi::Handle;
use rankline_trace_format::{Event, Problem};
use rustc_hash::FxHashMap;

use super::in_flight::Ownership;
use super::inspection::{Inspection, Operation, Process};
use super::objects::Place;
use crate::adapters::mpi::call::Call;
use crate::adapters::mpi::parameters::Parameter;
use crate::adapters::mpi::purpose::{Form, Purpose};

#[derive(Default)]
pub struct Requests {
    /// Libraries give one handle to all sends that are complete at once. Which of them a wait means cannot be known, so
    /// the first wait for it ends them all.
    owning: FxHashMap<Handle, Vec<Ownership>>,
    persistent: FxHashMap<Handle, Persistent>,
}

struct Persistent {
    operation: Operation,
    started: Option<Place>,
}

impl Requests {
    fn end(&mut self, handle: Handle) -> Vec<Ownership> {
        self.persistent.entry(handle).and_modify(|request| request.started = None);
        self.owning.remove(&handle).unwrap_or_default()
    }

    pub fn add(&mut self, handle: Handle, ownerships: impl IntoIterator<Item = Ownership>) {
        self.owning.entry(handle).or_default().extend(ownerships);
    }
}

impl Process {
    /// For a request that may have ended, or will end unseen.
    pub fn abandon_request(&mut self, handle: Handle) {
        self.requests.end(handle).into_iter().for_each(|ownership| self.in_flight.abandon(ownership));
    }

    pub fn forget_request(&mut self, handle: Handle) {
        self.abandon_request(handle);
        self.requests.persistent.remove(&handle);
    }
}

impl Inspection<'_, '_> {
    /// For the operation that the call's arguments have been read into.
    pub fn begin_operation(&mut self, form: Form) {
        let operation = std::mem::take(self.operation());
        self.check_own_buffers(&operation.accesses);
        if form != Form::Persistent {
            self.check_pending_buffers(&operation.accesses);
            operation.events.iter().for_each(|&event| self.call.record(event));
        }
        *self.operation() = operation;
    }

    /// Has the call's operation own its buffers.
    pub fn take_buffers(&mut self) -> Vec<Ownership> {
        let place = self.place();
        let accesses = self.call.thread.mpi.check.operation.accesses.drain(..);
        accesses.filter_map(|access| self.process.in_flight.take(access, place)).collect()
    }

    pub fn follow_request(&mut self, form: Form) {
        let handle = self.call.handle_in(Parameter::Request, 0);
        if form == Form::Persistent {
            let operation = self.operation().clone();
            self.process.requests.persistent.insert(handle, Persistent { operation, started: None });
        } else if handle != self.call.mpi.abi.request_null {
            let ownerships = self.take_buffers();
            self.process.requests.add(handle, ownerships);
        }
    }

    fn request(&mut self, index: usize) -> Option<Handle> {
        let handle = self.call.handle_in(Parameter::Request, index);
        self.require(handle != self.call.mpi.abi.request_null, Problem::NullRequest, 0).map(|()| handle)
    }

    pub fn given_request(&mut self) -> Option<Handle> {
        self.request(0)
    }

    pub fn free_request(&mut self) -> Option<()> {
        self.given_request().map(|handle| self.process.forget_request(handle))
    }

    pub fn before_start(&mut self) -> Option<()> {
        let count = if self.call.arguments.has(Parameter::Count) { self.call.count(Parameter::Count) } else { 1 };
        let (mut events, mut knows_all) = (Vec::new(), true);
        for index in 0..count as usize {
            let handle = self.request(index)?;
            match self.process.requests.persistent.get(&handle) {
                Some(&Persistent { started: Some(place), .. }) => self.report_with(Problem::ActiveRequest, 0, place),
                Some(request) => events.extend_from_slice(&request.operation.events),
                None => knows_all = false,
            }
        }
        // Types go with their operations by their order.
        knows_all.then(|| events.into_iter().for_each(|event| self.call.record(event)))
    }

    pub fn after_start(&mut self) {
        let place = self.place();
        for index in 0..self.call.thread.mpi.handles.len() {
            let given = self.call.thread.mpi.handles[index];
            let Some(request) = self.process.requests.persistent.remove(&given) else { continue };
            // Open MPI may have swapped it.
            let handle = self.call.handle_in(Parameter::Request, index);
            if request.started.is_none() {
                self.check_pending_buffers(&request.operation.accesses);
                self.operation().accesses.clone_from(&request.operation.accesses);
                let ownerships = self.take_buffers();
                self.process.requests.add(handle, ownerships);
            }
            self.process.requests.persistent.insert(handle, Persistent { started: Some(place), ..request });
        }
    }

    pub fn complete(&mut self, completed: &dyn Fn(&Call, usize) -> Option<usize>) {
        for number in 0..self.call.thread.mpi.handles.len() {
            let index = completed(self.call, number);
            let Some(&handle) = index.and_then(|index| self.call.thread.mpi.handles.get(index)) else { break };
            self.process.requests.end(handle).into_iter().for_each(|ownership| self.release(ownership));
        }
    }

    /// The program has chosen to handle errors itself.
    pub fn after_failure(&mut self, purpose: Purpose) {
        let state = &self.call.thread.mpi.check;
        match (purpose, state.freed, state.operation.comm) {
            (Purpose::FreeCommunicator, Some(handle), _) => drop(self.process.communicators.forget(handle)),
            (Purpose::FreeType, Some(handle), _) => drop(self.process.datatypes.derived.forget(handle)),
            (Purpose::FreeWindow, Some(handle), _) => self.process.forget_window(handle),
            (Purpose::Synchronise(_), ..) => self.process.forget_window(self.call.handle(Parameter::Win)),
            (Purpose::Complete, ..) => {
                self.call.thread.mpi.handles.iter().for_each(|&handle| self.process.abandon_request(handle));
            }
            (.., Some(comm)) if !self.call.took_message() => self.call.record(Event::Unfollowed { comm }),
            _ => {}
        }
    }
}
