//! The MPI wrappers. `functions.rs` lists the functions, and gives each a [`Handler`] that knows its arguments.
//!
//! Each is intercepted as `MPI_` and as `PMPI_`, because Fortran layers call either. What arrives while a thread is
//! already inside MPI is the library's own business and passes through, so every call is seen exactly once.
#![allow(unsafe_code)]

mod collectives;
mod communicators;
mod completion;
mod functions;
mod io;
mod lifecycle;
mod one_sided;
mod point_to_point;
mod providers;
mod request_ids;
mod request_table;
mod requests;
mod spawn;
mod tables;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use rankline_mpi_abi::{Handle, Library, Status};
use rankline_trace_format::{Event, Paradigm, Role, Ticks};

pub use self::providers::intercept;
use self::providers::{Provider, Standing};
use super::thread::{self, Thread};
use crate::binding::{Arguments, Binding, Outcome};
use crate::core::clock;
use crate::core::definitions::Region;
use crate::core::shared::instruction;

/// What is recorded between a call's `Enter` and `Leave`.
trait Handler: Sync + 'static {
    /// What `before` hands to `after`.
    type State: Default;

    /// May change the arguments. It runs even in a process that does not record.
    fn amend(&self, _mpi: &Library, _arguments: Arguments) {}

    /// Runs first, even if the call is not going to be recorded.
    fn announce(&self, _arguments: Arguments) {}

    fn before(&self, _call: &mut Call) -> Self::State {
        Self::State::default()
    }

    fn after(&self, _call: &mut Call, _state: Self::State) {}

    /// For a poll that has returned without an error, its number among the polls if it found nothing.
    fn failed_poll(&self, _call: &Call) -> Option<usize> {
        None
    }

    /// Runs after the `Enter` is published, and again after the `Leave`.
    fn at_edge(&self, _arguments: Arguments) {}
}

struct Function<H> {
    name: &'static str,
    role: Role,
    /// The `_c` form, whose counts have 64 bits.
    is_large: bool,
    region: OnceLock<Region>,
    handler: H,
}

impl<H> Function<H> {
    const fn new(name: &'static str, role: Role, is_large: bool, handler: H) -> Self {
        Self { name, role, is_large, region: OnceLock::new(), handler }
    }

    #[inline(always)]
    fn region(&self) -> Region {
        *self.region.get_or_init(|| Region::new(self.name, Paradigm::Mpi, self.role, None))
    }
}

#[derive(Default)]
pub struct ThreadState {
    is_inside: bool,
    has_called: bool,
    /// The requests that a wait or test was given, as the library resets those that complete.
    handles: Vec<Handle>,
    /// Stands in for `MPI_STATUS_IGNORE`.
    statuses: Vec<u64>,
}

/// One call as a handler sees it.
struct Call<'a> {
    thread: &'a mut Thread,
    mpi: &'static Library,
    arguments: Arguments,
    is_large: bool,
    is_recorded: bool,
    entered: Ticks,
    /// The entry before the real call, the return after it.
    now: Ticks,
    /// What the real call returned.
    code: i32,
}

impl Call<'_> {
    #[inline(always)]
    fn record(&mut self, event: Event) {
        self.record_at(self.now, event);
    }

    #[inline(always)]
    fn record_at(&mut self, tick: Ticks, event: Event) {
        if self.is_recorded || event.channel().is_some() {
            self.thread.recorder.push(tick, if self.is_recorded { 0 } else { instruction::SKIP }, event);
        }
    }

    #[inline(always)]
    fn succeeded(&self) -> bool {
        self.code == 0
    }

    /// A message that is too long for its buffer is received all the same.
    #[inline(always)]
    fn took_message(&self) -> bool {
        self.succeeded() || self.mpi.error_class(self.code) == self.mpi.abi.err_truncate
    }

    #[inline(always)]
    fn int(&self, position: usize) -> i32 {
        self.arguments.int(position)
    }

    #[inline(always)]
    fn handle(&self, position: usize) -> Handle {
        self.mpi.abi.handle(self.arguments.word(position))
    }

    /// Element `index` of the array of handles that an argument points to.
    #[inline(always)]
    fn handle_in(&self, position: usize, index: usize) -> Handle {
        match self.arguments.word(position) {
            0 => Handle(0),
            // SAFETY: the table names an argument that points to handles, and the library reads as many.
            array => unsafe { self.mpi.abi.handle_at(array, index) },
        }
    }

    #[inline(always)]
    fn signed_count(&self, position: usize) -> i64 {
        if self.is_large { self.arguments.word(position) as i64 } else { self.int(position).into() }
    }

    #[inline(always)]
    fn count(&self, position: usize) -> u64 {
        self.signed_count(position).max(0) as u64
    }

    fn count_in(&self, position: usize, index: usize) -> u64 {
        let Self { arguments, .. } = self;
        if self.is_large {
            arguments.element(position, index)
        } else {
            i64::from(arguments.element::<i32>(position, index))
        }
        .max(0) as u64
    }

    #[inline(always)]
    fn size_of(&self, count: u64, datatype: Handle) -> u64 {
        // SAFETY: the program passes this datatype for elements that exist, so it has to be live.
        if count == 0 { 0 } else { count.saturating_mul(unsafe { self.mpi.type_size(datatype) }) }
    }

    /// The size of the count at `position` and the datatype after it.
    #[inline(always)]
    fn bytes(&self, position: usize) -> u64 {
        self.size_of(self.count(position), self.handle(position + 1))
    }

    /// Has the library fill in `count` statuses even if the program does not want them.
    #[inline(always)]
    fn require_statuses(&mut self, position: usize, count: usize) {
        if self.arguments.word(position) == self.mpi.abi.status_ignore {
            let (statuses, words) =
                (&mut self.thread.mpi.statuses, count.max(1) * self.mpi.abi.status_size.div_ceil(8));
            if statuses.len() < words {
                statuses.resize(words, 0);
            }
            self.arguments.replace(position, statuses.as_mut_ptr() as usize);
        }
    }

    #[inline(always)]
    fn status(&self, position: usize, index: usize) -> Status {
        match self.arguments.word(position) {
            0 | 1 => Status::default(),
            // SAFETY: the library has just filled in this status.
            array => unsafe { self.mpi.status_at(array, index) },
        }
    }
}

/// Ends the call's region when a C++ error handler throws through it.
struct LeaveOnUnwind(Option<Region>);

impl Drop for LeaveOnUnwind {
    #[cold]
    fn drop(&mut self) {
        thread::with(|thread| {
            thread.mpi.is_inside = false;
            self.0.inspect(|region| thread.recorder.record(clock::now(), Event::Leave { region: region.id }));
        });
    }
}

type MpiBinding<H> = Binding<Function<H>, Provider>;

extern "C-unwind" fn handle<H: Handler>(arguments: Arguments, binding: &'static MpiBinding<H>) -> Outcome {
    match binding.library.standing() {
        Standing::First(mpi) => record::<H, true>(arguments, binding, mpi),
        Standing::Further(mpi) => record_region(arguments, binding, mpi),
        Standing::Unknown => binding.library.run_untraced(binding.details.name, arguments, binding.definition),
    }
}

#[cold]
#[inline(never)]
fn record_region<H: Handler>(arguments: Arguments, binding: &'static MpiBinding<H>, mpi: &'static Library) -> Outcome {
    record::<H, false>(arguments, binding, mpi)
}

/// Unless `IS_FOLLOWED`, the call is only a region.
#[inline(always)]
fn record<H: Handler, const IS_FOLLOWED: bool>(
    arguments: Arguments,
    binding: &'static MpiBinding<H>,
    mpi: &'static Library,
) -> Outcome {
    let function = binding.details;
    let Function { handler, is_large, .. } = function;
    handler.amend(mpi, arguments);
    let at_edge = || {
        if IS_FOLLOWED {
            handler.at_edge(arguments);
        }
    };
    // A poll's `Enter` waits until it is known whether the poll joins a run of failed ones.
    let is_poll = function.role == Role::Poll;

    let begun = thread::with(|thread| {
        handler.announce(arguments);
        if std::mem::replace(&mut thread.mpi.is_inside, true) {
            return None;
        }
        if !IS_FOLLOWED {
            providers::FURTHER_LIBRARY.give();
        }
        if !thread.mpi.has_called {
            thread.mpi.has_called = true;
            tables::note_calling_thread();
        }
        let region = function.region();
        let is_recorded = thread.recorder.is_recording() && !region.is_excluded;
        let site = if is_recorded && !is_poll { thread.recorder.sites.of_call(arguments.frame()) } else { None };
        let entered = clock::now();
        if is_recorded && !is_poll {
            thread.recorder.record(entered, Event::Enter { region: region.id, site });
        } else if is_recorded {
            thread.recorder.shared.polls.0.last_entry.store(entered.0, Relaxed);
        }
        let call =
            &mut Call { thread, mpi, arguments, is_large: *is_large, is_recorded, entered, now: entered, code: 0 };
        // A poll needs it to tell whether it has failed, and records nothing there.
        let state = if IS_FOLLOWED || is_poll { handler.before(call) } else { H::State::default() };
        Some((region, is_recorded, entered, state))
    });
    at_edge();
    let Some(Some((region, is_recorded, entered, state))) = begun else { return binding.pass_on() };

    let on_unwind = LeaveOnUnwind((is_recorded && !is_poll).then_some(region));
    let result = arguments.call(binding.definition);
    std::mem::forget(on_unwind);

    thread::with(|thread| {
        let now = clock::now();
        thread.mpi.is_inside = false;
        let call =
            &mut Call { thread, mpi, arguments, is_large: *is_large, is_recorded, entered, now, code: result as i32 };
        if is_poll && is_recorded {
            if let Some(number) = call.succeeded().then(|| handler.failed_poll(call)).flatten() {
                return call.thread.recorder.poll_failed(number, region.id, arguments.frame(), entered, now);
            }
            let site = call.thread.recorder.sites.of_call(arguments.frame());
            call.record_at(entered, Event::Enter { region: region.id, site });
        }
        if IS_FOLLOWED {
            handler.after(call, state);
        }
        call.record(Event::Leave { region: region.id });
    });
    at_edge();
    Outcome::returning(result)
}

/// A call that is only a region.
struct Plain;

impl Handler for Plain {
    type State = ();
}

/// A poll that completes nothing, with its number and the position of its flag.
struct Poll(usize, usize);

impl Handler for Poll {
    type State = ();

    fn failed_poll(&self, call: &Call) -> Option<usize> {
        (call.arguments.element::<i32>(self.1, 0) == 0).then_some(self.0)
    }
}

/// The three forms of a point-to-point or collective operation.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Blocking,
    Immediate,
    Persistent,
}
