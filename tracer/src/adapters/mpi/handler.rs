//! What a kind of MPI function records.

use rankline_mpi_abi::Library;
use rankline_trace_format::SendMode;

use super::call::Call;
use super::parameters::NamedArguments;
use super::purpose::Purpose;

/// What is recorded between a call's `Enter` and `Leave`.
pub trait Handler: Sync + 'static {
    /// What `before` hands to `after`.
    type State: Default;

    /// May change the arguments. It runs even in a process that does not record.
    fn amend(&self, _mpi: &Library, _arguments: NamedArguments) {}

    /// Runs first, even if the call is not going to be recorded.
    fn announce(&self, _arguments: NamedArguments) {}

    fn before(&self, _call: &mut Call) -> Self::State {
        Self::State::default()
    }

    fn after(&self, _call: &mut Call, _state: Self::State) {}

    /// For one whose usual calls can be recorded by templates.
    fn shape(&self) -> Option<Shape> {
        None
    }

    fn purpose(&self) -> Purpose {
        Purpose::Other
    }

    /// After a wait or a test that has succeeded, the index of the request that it has completed as its `number`th.
    fn completed_request(&self, _call: &Call, _number: usize) -> Option<usize> {
        None
    }

    /// For a poll that has returned without an error, its number among the polls if it found nothing.
    fn failed_poll(&self, _call: &Call) -> Option<usize> {
        None
    }

    /// Runs after the `Enter` is published, and again after the `Leave`.
    fn at_edge(&self, _arguments: NamedArguments) {}
}

/// A call that is only a region.
pub struct Plain;

impl Handler for Plain {
    type State = ();
}

/// The same for one that `--check` looks at.
impl Handler for Purpose {
    type State = ();

    fn purpose(&self) -> Purpose {
        *self
    }
}

/// What lies between the edges of a call that templates can stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// One message, which is sent in this mode or else received.
    Blocking(Option<SendMode>),
    Immediate(Option<SendMode>),
    /// The ends of all the requests that it is given.
    Wait,
}
