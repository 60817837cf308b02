//! The calls that start, complete, cancel and free requests.

use rankline_mpi_abi::Handle;

use super::call::Call;
use super::handler::{Handler, Shape};
use super::parameters::Parameter;
use super::purpose::Purpose;
use super::request_table::Place;
use super::tables::{self, Tables};

/// Which of its requests a call completes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Which {
    One,
    Any,
    All,
    Some,
}

pub struct Complete {
    which: Which,
    /// Its number among the polls, if it is a test.
    poll: Option<usize>,
    /// The `MPI_Request_get_status` family leaves requests as they are, for the program to wait for or free.
    only_looks: bool,
}

/// Copies the handles of the requests, which the library is about to change.
#[inline(always)]
fn save_handles(call: &mut Call, count: usize) {
    let (abi, array, handles) = (call.layout, call.arguments.word(Parameter::Request), &mut call.thread.mpi.handles);
    handles.resize(if array == 0 { 0 } else { count }, Handle(0));
    for (index, handle) in handles.iter_mut().enumerate() {
        // SAFETY: the library is about to read as many.
        *handle = unsafe { abi.handle_at(array, index) };
    }
}

/// The request whose handle was saved from element `index` of the array.
#[inline(always)]
pub fn find_saved(call: &Call, tables: &Tables, index: usize) -> Option<Place> {
    let address = call.arguments.word(Parameter::Request) + index * call.layout.handle_size;
    tables.requests.find(*call.thread.mpi.handles.get(index)?, address)
}

impl Complete {
    pub const fn wait(which: Which) -> Self {
        Self { which, poll: None, only_looks: false }
    }

    pub const fn test(which: Which, poll: usize) -> Self {
        Self { which, poll: Some(poll), only_looks: false }
    }

    pub const fn look(which: Which, poll: usize) -> Self {
        Self { which, poll: Some(poll), only_looks: true }
    }

    /// How many statuses the call has filled in.
    #[inline(always)]
    fn completed(&self, call: &Call) -> usize {
        match self.which {
            Which::Some => call.arguments.output(Parameter::OutCount).max(0) as usize,
            _ if self.poll.is_some() && call.succeeded() && call.arguments.output(Parameter::Flag) == 0 => 0,
            Which::One => 1,
            Which::Any => usize::from(call.arguments.output(Parameter::Index) >= 0),
            Which::All => call.thread.mpi.handles.len(),
        }
    }

    /// Of the request behind status `number`.
    #[inline(always)]
    fn index(&self, call: &Call, number: usize) -> usize {
        match self.which {
            Which::One | Which::All => number,
            Which::Any => call.arguments.output(Parameter::Index) as usize,
            Which::Some => call.arguments.element::<i32>(Parameter::Index, number) as usize,
        }
    }

    /// After an error: whether the request behind status `number` is over, and if so whether its operation happened.
    #[cold]
    fn fate_after_error(&self, call: &Call, number: usize, index: usize) -> Option<bool> {
        let (mpi, abi) = (call.mpi, &call.mpi.abi);
        let in_status = mpi.error_class(call.code) == abi.err_in_status;
        let code = if in_status { call.status(number).error } else { call.code };
        if code == 0 || mpi.error_class(code) == abi.err_truncate {
            return Some(true);
        }
        (!self.only_looks && call.handle_in(Parameter::Request, index) == abi.request_null).then_some(false)
    }
}

impl Handler for Complete {
    type State = ();

    fn purpose(&self) -> Purpose {
        Purpose::Complete
    }

    #[inline(always)]
    fn shape(&self) -> Option<Shape> {
        (self.poll.is_none() && matches!(self.which, Which::One | Which::All)).then_some(Shape::Wait)
    }

    #[inline(always)]
    fn before(&self, call: &mut Call) {
        let count = if self.which == Which::One { 1 } else { call.int(Parameter::Count).max(0) as usize };
        if self.only_looks && self.which == Which::One {
            call.thread.mpi.handles.clear();
            call.thread.mpi.handles.push(call.handle(Parameter::Request));
        } else {
            save_handles(call, count);
        }
        call.require_statuses(if self.which == Which::Any { 1 } else { count });
    }

    fn completed_request(&self, call: &Call, number: usize) -> Option<usize> {
        (number < self.completed(call)).then(|| self.index(call, number))
    }

    /// Testing null requests succeeds, and is just as uneventful.
    #[inline(always)]
    fn failed_poll(&self, call: &Call) -> Option<usize> {
        let all_null = || call.thread.mpi.handles.iter().all(|&handle| handle == call.mpi.abi.request_null);
        self.poll.filter(|_| self.completed(call) == 0 || all_null())
    }

    #[inline(always)]
    fn after(&self, call: &mut Call, (): ()) {
        let tables = &mut *tables::get();
        for number in 0..self.completed(call).min(call.thread.mpi.handles.len()) {
            let index = self.index(call, number);
            let Some(place) = find_saved(call, tables, index) else { continue };
            let request = tables.requests.at(place);
            match if call.succeeded() { Some(true) } else { self.fate_after_error(call, number, index) } {
                Some(true) => request.finish(call, &mut tables.ids, |call| call.status(number)),
                Some(false) => request.abandon(call, &mut tables.ids),
                None => continue,
            }
            if !request.is_persistent && !self.only_looks {
                if request.owns_memory() {
                    tables.requests.take(place);
                } else {
                    tables.requests.forget(place);
                }
            }
        }
    }
}

pub struct Start {
    pub all: bool,
}

impl Handler for Start {
    type State = ();

    fn purpose(&self) -> Purpose {
        Purpose::Start
    }

    fn before(&self, call: &mut Call) {
        save_handles(call, if self.all { call.int(Parameter::Count).max(0) as usize } else { 1 });
    }

    fn after(&self, call: &mut Call, (): ()) {
        let tables = &mut *tables::get();
        for index in 0..if call.succeeded() { call.thread.mpi.handles.len() } else { 0 } {
            let Some(place) = find_saved(call, tables, index) else { continue };
            tables.requests.at(place).start(call, &mut tables.ids);
            // Open MPI swaps the handle of a buffered send whose last message is still under way.
            let handle = call.handle_in(Parameter::Request, index);
            if handle != call.thread.mpi.handles[index]
                && let Some(request) = tables.requests.take(place)
            {
                *tables
                    .requests
                    .add(handle, call.arguments.word(Parameter::Request) + index * call.layout.handle_size) =
                    Some(request);
            }
        }
    }
}

pub struct Cancel;

impl Handler for Cancel {
    type State = ();

    fn purpose(&self) -> Purpose {
        Purpose::Cancel
    }

    /// Before the call, as another thread may be waiting for the request.
    fn before(&self, call: &mut Call) {
        let requests = &mut tables::get().requests;
        if let Some(place) =
            requests.find(call.handle_in(Parameter::Request, 0), call.arguments.word(Parameter::Request))
        {
            requests.at(place).note_cancel();
        }
    }
}

pub struct Free;

impl Handler for Free {
    type State = ();

    fn purpose(&self) -> Purpose {
        Purpose::FreeRequest
    }

    fn before(&self, call: &mut Call) {
        let tables = &mut *tables::get();
        let place =
            tables.requests.find(call.handle_in(Parameter::Request, 0), call.arguments.word(Parameter::Request));
        if let Some(mut request) = place.and_then(|place| tables.requests.take(place)) {
            request.abandon(call, &mut tables.ids);
        }
    }
}

/// `MPI_Parrived`, a poll that completes nothing. It has its number among the polls.
pub struct Arrived(pub usize);

impl Handler for Arrived {
    type State = ();

    fn failed_poll(&self, call: &Call) -> Option<usize> {
        (call.arguments.output(Parameter::Flag) == 0).then_some(self.0)
    }
}
