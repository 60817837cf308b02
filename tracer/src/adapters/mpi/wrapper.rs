//! What happens around every MPI call: its `Enter` and `Leave`, and the steps of its handler.

use std::hint::cold_path;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;

use rankline_mpi_abi::{Abi, Family, Library};
use rankline_trace_format::{Event, Paradigm, Role, Ticks};

use super::call::Call;
use super::check;
use super::handler::Handler;
use super::parameters::{NamedArguments, Signature};
use super::providers::{self, Provider, Standing};
use super::tables;
use crate::adapters::thread::{self, Thread};
use crate::binding::{Arguments, Binding, Outcome};
use crate::core::clock;
use crate::core::definitions::Region;

/// What the table says of a function.
pub struct Prototype<H> {
    pub name: &'static str,
    pub role: Role,
    /// The `_c` form, whose counts have 64 bits.
    pub is_large: bool,
    pub signature: Signature,
    pub handler: H,
}

pub struct Function<H: 'static> {
    pub prototype: &'static Prototype<H>,
    region: OnceLock<Region>,
}

impl<H> Function<H> {
    pub const fn new(prototype: &'static Prototype<H>) -> Self {
        Self { prototype, region: OnceLock::new() }
    }

    #[inline(always)]
    pub fn region(&self) -> Region {
        *self.region.get_or_init(|| Region::new(self.prototype.name, Paradigm::Mpi, self.prototype.role, None))
    }
}

impl Thread {
    /// Ends the call that an error handler has left, as the thread goes on with its stack at `stack`.
    #[cold]
    pub fn unwind_mpi_call(&mut self, stack: usize, tick: Ticks) {
        if (1..stack).contains(&self.mpi.call_stack) {
            self.mpi.call_stack = 0;
            self.mpi.entered_region.inspect(|&region| self.recorder.record(tick, Event::Leave { region }));
        }
    }
}

/// Ends the call when an exception passes through it.
struct LeaveOnUnwind;

impl Drop for LeaveOnUnwind {
    #[cold]
    fn drop(&mut self) {
        thread::with(|thread| thread.unwind_mpi_call(usize::MAX, clock::now()));
    }
}

#[inline(always)]
pub fn call_library(arguments: Arguments, definition: usize) -> usize {
    let on_unwind = LeaveOnUnwind;
    let result = arguments.call(definition);
    std::mem::forget(on_unwind);
    result
}

pub type MpiBinding<H> = Binding<Function<H>, Provider>;

/// One for each kind of handler, which looks up the function's parameters and the library's layout as it goes.
#[inline(never)]
pub extern "C-unwind" fn handle<H: Handler>(arguments: Arguments, binding: &'static MpiBinding<H>) -> Outcome {
    match binding.library.standing() {
        Standing::First(mpi) if check::is_on() => record_checked(arguments, binding, mpi),
        Standing::First(mpi) => {
            record::<H, FOLLOWED>(arguments, binding, mpi, move || (binding.details.prototype, &mpi.abi))
        }
        Standing::Further(mpi) => record_region(arguments, binding, mpi),
        Standing::Unknown => {
            binding.library.run_untraced(binding.details.prototype.name, arguments, binding.definition)
        }
    }
}

/// [`handle`], compiled for one function that programs call often and for each common layout.
#[inline(never)]
pub fn handle_typed<H: Handler>(
    arguments: Arguments,
    binding: &'static MpiBinding<H>,
    prototype: impl Copy + Fn() -> &'static Prototype<H>,
) -> Outcome {
    // Without these hints the compiler takes the halves for rare, and does not inline them.
    let Some(Standing::First(mpi)) = binding.library.known_standing().filter(|_| !check::is_on()) else {
        cold_path();
        return handle(arguments, binding);
    };
    match mpi.abi.family {
        Family::OpenMpi => record::<H, FOLLOWED>(arguments, binding, mpi, move || (prototype(), &Abi::OPEN_MPI_LAYOUT)),
        Family::Mpich => record::<H, FOLLOWED>(arguments, binding, mpi, move || (prototype(), &Abi::MPICH)),
        Family::Standard => {
            cold_path();
            handle(arguments, binding)
        }
    }
}

#[cold]
#[inline(never)]
fn record_region<H: Handler>(arguments: Arguments, binding: &'static MpiBinding<H>, mpi: &'static Library) -> Outcome {
    record::<H, REGION>(arguments, binding, mpi, move || (binding.details.prototype, &mpi.abi))
}

#[inline(never)]
fn record_checked<H: Handler>(values: Arguments, binding: &'static MpiBinding<H>, mpi: &'static Library) -> Outcome {
    let Prototype { name, handler, signature, .. } = binding.details.prototype;
    let (purpose, arguments) = (handler.purpose(), NamedArguments { values, signature });
    if thread::with(|thread| check::begin_nested(thread, mpi, name, purpose, arguments)) != Some(true) {
        return record::<H, CHECKED>(values, binding, mpi, move || (binding.details.prototype, &mpi.abi));
    }
    let result = values.call(binding.definition);
    thread::with(|_| check::end_nested(mpi, purpose, arguments));
    Outcome::returning(result)
}

/// How much is recorded of a call: its region, also what its handler sees, or also what `--check` needs.
type Depth = u8;
const REGION: Depth = 0;
const FOLLOWED: Depth = 1;
const CHECKED: Depth = 2;

/// What the first half of a call leaves for the second.
struct Begun<S> {
    region: Region,
    is_recorded: bool,
    entered: Ticks,
    state: S,
}

/// Gives the function's prototype and the library's layout. It is a closure, and is called inside each half, because
/// constants do not reach into what `thread::with` guards.
pub trait Known<H: 'static>: Copy + Fn() -> (&'static Prototype<H>, &'static Abi) {}

impl<H: 'static, K: Copy + Fn() -> (&'static Prototype<H>, &'static Abi)> Known<H> for K {}

#[inline(always)]
fn record<H: Handler, const DEPTH: Depth>(
    values: Arguments,
    binding: &'static MpiBinding<H>,
    mpi: &'static Library,
    known: impl Known<H>,
) -> Outcome {
    let Prototype { handler, signature, .. } = known().0;
    let arguments = NamedArguments { values, signature };
    handler.amend(mpi, arguments);
    let at_edge = || {
        if DEPTH >= FOLLOWED {
            handler.at_edge(arguments);
        }
    };

    let mut begun = None;
    let place = &mut begun;
    thread::with(
        #[inline(always)]
        move |thread| *place = begin::<H, DEPTH>(thread, values, binding.details, mpi, known),
    );
    at_edge();
    let Some(begun) = &mut begun else {
        cold_path();
        return binding.pass_on();
    };

    let result = call_library(values, binding.definition);

    thread::with(
        #[inline(always)]
        move |thread| end::<H, DEPTH>(thread, values, mpi, known, begun, result as i32),
    );
    at_edge();
    Outcome::returning(result)
}

/// `None` inside another call.
#[inline(always)]
fn begin<H: Handler, const DEPTH: Depth>(
    thread: &mut Thread,
    values: Arguments,
    function: &Function<H>,
    mpi: &'static Library,
    known: impl Known<H>,
) -> Option<Begun<H::State>> {
    let (&Prototype { ref handler, is_large, ref signature, role, name }, layout) = known();
    let arguments = NamedArguments { values, signature };
    handler.announce(arguments);
    if thread.mpi.call_stack != 0 {
        cold_path();
        return None;
    }
    thread.mpi.call_stack = values.stack_address();
    thread.mpi.is_file_call = role == Role::FileIo;
    if DEPTH == REGION {
        providers::FURTHER_LIBRARY.give();
    }
    if !thread.mpi.has_called {
        thread.mpi.has_called = true;
        tables::note_calling_thread();
    }
    // A poll's `Enter` waits until it is known whether the poll joins a run of failed ones.
    let (region, is_poll) = (function.region(), role == Role::Poll);
    let is_recorded = thread.recorder.is_recording() && !region.is_excluded;
    let site = if is_recorded && !is_poll { thread.recorder.sites.of_call(values.frame()) } else { None };
    thread.mpi.entered_region = (is_recorded && !is_poll).then_some(region.id);
    let entered = clock::now();
    if is_recorded && !is_poll {
        thread.recorder.record(entered, Event::Enter { region: region.id, site });
    } else if is_recorded {
        thread.recorder.shared.polls.0.last_entry.store(entered.0, Relaxed);
    }
    let call = &mut Call { thread, mpi, layout, arguments, is_large, is_recorded, entered, now: entered, code: 0 };
    if DEPTH == CHECKED {
        check::before(call, name, region.id, handler.purpose());
    }
    // A poll needs it to tell whether it has failed, and records nothing there.
    let state = if DEPTH >= FOLLOWED || is_poll { handler.before(call) } else { H::State::default() };
    Some(Begun { region, is_recorded, entered, state })
}

#[inline(always)]
fn end<H: Handler, const DEPTH: Depth>(
    thread: &mut Thread,
    values: Arguments,
    mpi: &'static Library,
    known: impl Known<H>,
    &mut Begun { region, is_recorded, entered, ref mut state }: &mut Begun<H::State>,
    code: i32,
) {
    let now = clock::now();
    let (&Prototype { ref handler, is_large, ref signature, role, .. }, layout) = known();
    let arguments = NamedArguments { values, signature };
    thread.mpi.call_stack = 0;
    let call = &mut Call { thread, mpi, layout, arguments, is_large, is_recorded, entered, now, code };
    if role == Role::Poll && is_recorded {
        if let Some(number) = call.succeeded().then(|| handler.failed_poll(call)).flatten() {
            return call.thread.recorder.poll_failed(number, region.id, values.frame(), entered, now);
        }
        let site = call.thread.recorder.sites.of_call(values.frame());
        call.record_at(entered, Event::Enter { region: region.id, site });
    }
    if DEPTH >= FOLLOWED {
        handler.after(call, std::mem::take(state));
    }
    if DEPTH == CHECKED {
        check::after(call, region.id, handler.purpose(), &|call, number| handler.completed_request(call, number));
    }
    if is_recorded {
        thread.recorder.record(now, Event::Leave { region: region.id });
    } else if region.is_excluded {
        thread.recorder.note_excluded_call(entered, now);
    }
}
