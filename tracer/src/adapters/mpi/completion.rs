//! The calls that start, complete, cancel and free requests.

use rankline_mpi_abi::Handle;

use super::request_table::Place;
use super::tables::{self, Tables};
use super::{Call, Handler};

/// Which of its requests a call completes. A test has a flag before the statuses, except that `Some` needs none.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Which {
    /// (request, status)
    One,
    /// (count, requests, index, status)
    Any,
    /// (count, requests, statuses)
    All,
    /// (count, requests, how many, indices, statuses)
    Some,
}

pub struct Complete {
    which: Which,
    /// Its number among the polls, if it is a test.
    poll: Option<usize>,
    /// The `MPI_Request_get_status` family leaves requests as they are, for the program to wait for or free.
    only_looks: bool,
    statuses: usize,
}

/// Copies the handles at `position`, which the library is about to change.
#[inline(always)]
fn save_handles(call: &mut Call, position: usize, count: usize) {
    let (abi, array, handles) = (&call.mpi.abi, call.arguments.word(position), &mut call.thread.mpi.handles);
    handles.resize(if array == 0 { 0 } else { count }, Handle(0));
    for (index, handle) in handles.iter_mut().enumerate() {
        // SAFETY: the library is about to read as many.
        *handle = unsafe { abi.handle_at(array, index) };
    }
}

/// The request whose handle was saved from element `index` of the array at `position`.
#[inline(always)]
fn find_saved(call: &Call, tables: &Tables, position: usize, index: usize) -> Option<Place> {
    let address = call.arguments.word(position) + index * call.mpi.abi.handle_size;
    tables.requests.find(*call.thread.mpi.handles.get(index)?, address)
}

impl Complete {
    const fn new(which: Which, poll: Option<usize>, only_looks: bool) -> Self {
        let flags = poll.is_some() as usize;
        let statuses = match which {
            Which::One => 1 + flags,
            Which::Any => 3 + flags,
            Which::All => 2 + flags,
            Which::Some => 4,
        };
        Self { which, poll, only_looks, statuses }
    }

    pub const fn wait(which: Which) -> Self {
        Self::new(which, None, false)
    }

    pub const fn test(which: Which, poll: usize) -> Self {
        Self::new(which, Some(poll), false)
    }

    pub const fn look(which: Which, poll: usize) -> Self {
        Self::new(which, Some(poll), true)
    }

    #[inline(always)]
    fn requests(&self) -> usize {
        usize::from(self.which != Which::One)
    }

    /// How many statuses the call has filled in.
    #[inline(always)]
    fn completed(&self, call: &Call) -> usize {
        let output = |position| call.arguments.element::<i32>(position, 0);
        match self.which {
            Which::Some => output(2).max(0) as usize,
            _ if self.poll.is_some() && call.succeeded() && output(self.statuses - 1) == 0 => 0,
            Which::One => 1,
            Which::Any => usize::from(output(2) >= 0),
            Which::All => call.thread.mpi.handles.len(),
        }
    }

    /// After an error: whether the request behind status `number` is over, and if so whether its operation happened.
    #[cold]
    fn fate_after_error(&self, call: &Call, number: usize, index: usize) -> Option<bool> {
        let (mpi, abi) = (call.mpi, &call.mpi.abi);
        let in_status = mpi.error_class(call.code) == abi.err_in_status;
        let code = if in_status { call.status(self.statuses, number).error } else { call.code };
        if code == 0 || mpi.error_class(code) == abi.err_truncate {
            return Some(true);
        }
        (!self.only_looks && call.handle_in(self.requests(), index) == abi.request_null).then_some(false)
    }
}

impl Handler for Complete {
    type State = ();

    #[inline(always)]
    fn before(&self, call: &mut Call) {
        let count = if self.which == Which::One { 1 } else { call.int(0).max(0) as usize };
        if self.only_looks && self.which == Which::One {
            call.thread.mpi.handles.clear();
            call.thread.mpi.handles.push(call.handle(0));
        } else {
            save_handles(call, self.requests(), count);
        }
        call.require_statuses(self.statuses, if self.which == Which::Any { 1 } else { count });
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
            let index = match self.which {
                Which::One | Which::All => number,
                Which::Any => call.arguments.element::<i32>(2, 0) as usize,
                Which::Some => call.arguments.element::<i32>(3, number) as usize,
            };
            let Some(place) = find_saved(call, tables, self.requests(), index) else { continue };
            let request = tables.requests.at(place);
            match if call.succeeded() { Some(true) } else { self.fate_after_error(call, number, index) } {
                Some(true) => request.finish(call, &mut tables.ids, |call| call.status(self.statuses, number)),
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

/// ([count,] requests)
pub struct Start {
    pub all: bool,
}

impl Handler for Start {
    type State = ();

    fn before(&self, call: &mut Call) {
        save_handles(call, self.all.into(), if self.all { call.int(0).max(0) as usize } else { 1 });
    }

    fn after(&self, call: &mut Call, (): ()) {
        let (position, tables) = (usize::from(self.all), &mut *tables::get());
        for index in 0..if call.succeeded() { call.thread.mpi.handles.len() } else { 0 } {
            let Some(place) = find_saved(call, tables, position, index) else { continue };
            tables.requests.at(place).start(call, &mut tables.ids);
            // Open MPI swaps the handle of a buffered send whose last message is still under way.
            let handle = call.handle_in(position, index);
            if handle != call.thread.mpi.handles[index]
                && let Some(request) = tables.requests.take(place)
            {
                *tables.requests.add(handle, call.arguments.word(position) + index * call.mpi.abi.handle_size) =
                    Some(request);
            }
        }
    }
}

/// (request)
pub struct Cancel;

impl Handler for Cancel {
    type State = ();

    /// Before the call, as another thread may be waiting for the request.
    fn before(&self, call: &mut Call) {
        let requests = &mut tables::get().requests;
        if let Some(place) = requests.find(call.handle_in(0, 0), call.arguments.word(0)) {
            requests.at(place).may_be_cancelled = true;
        }
    }
}

/// (request)
pub struct Free;

impl Handler for Free {
    type State = ();

    fn before(&self, call: &mut Call) {
        let tables = &mut *tables::get();
        let place = tables.requests.find(call.handle_in(0, 0), call.arguments.word(0));
        if let Some(mut request) = place.and_then(|place| tables.requests.take(place)) {
            request.abandon(call, &mut tables.ids);
        }
    }
}
