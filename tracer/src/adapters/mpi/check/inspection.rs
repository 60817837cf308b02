//! What the checks know of the process and of one call, and how they report.

use std::sync::{LazyLock, Mutex, OnceLock};

use rankline_mpi_abi::{CheckAbi, Handle};
use rankline_trace_format::{CommId, Event, Problem, RegionId};

use super::datatypes::Datatypes;
use super::epochs::Window;
use super::in_flight::{Access, InFlight};
use super::objects::{Objects, Place};
use super::requests::Requests;
use crate::adapters::mpi::call::Call;
use crate::adapters::mpi::parameters::NamedArguments;
use crate::adapters::mpi::purpose::Purpose;
use crate::core::lock;

#[derive(Default)]
pub struct Process {
    pub communicators: Objects<()>,
    pub datatypes: Datatypes,
    pub windows: Objects<Window>,
    pub in_flight: InFlight,
    pub requests: Requests,
    pub largest_tag: Option<i32>,
    /// How many objects there were when piles were last looked for.
    pub surveyed: usize,
}

/// Taken before the tables' lock, and never held across the real call.
pub static PROCESS: LazyLock<Mutex<Process>> = LazyLock::new(Mutex::default);

/// What a call's first half leaves for its second.
#[derive(Default)]
pub struct ThreadState {
    pub(super) outer: OuterCall,
    pub(super) operation: Operation,
    /// What the call frees.
    pub(super) freed: Option<Handle>,
}

/// A send, a receive, a collective or a transfer.
#[derive(Clone, Default)]
pub(super) struct Operation {
    pub comm: Option<CommId>,
    /// That of the accesses which follow.
    pub origin: Option<[u64; 3]>,
    pub accesses: Vec<Access>,
    /// Those that give its types.
    pub events: Vec<Event>,
}

/// Tells a call that the thread is in from the calls that it causes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct OuterCall {
    name: &'static str,
    pub purpose: Purpose,
    first_word: usize,
}

impl OuterCall {
    pub fn new(name: &'static str, purpose: Purpose, arguments: NamedArguments) -> Self {
        // The upper half of an `int` is undefined.
        Self { name, purpose, first_word: arguments.values.word(0) as u32 as usize }
    }
}

impl ThreadState {
    pub(super) fn begin(&mut self, outer: OuterCall) {
        (self.outer, self.freed) = (outer, None);
        (self.operation.comm, self.operation.origin) = (None, None);
        self.operation.accesses.clear();
        self.operation.events.clear();
    }
}

/// One half of one call.
pub struct Inspection<'a, 'b> {
    pub call: &'a mut Call<'b>,
    pub process: &'a mut Process,
    pub constants: &'static CheckAbi,
    region: RegionId,
}

impl Inspection<'_, '_> {
    pub fn run(call: &mut Call, region: RegionId, work: impl FnOnce(&mut Inspection)) {
        static CONSTANTS: OnceLock<Option<CheckAbi>> = OnceLock::new();
        if let Some(constants) = CONSTANTS.get_or_init(|| call.mpi.check_abi()) {
            work(&mut Inspection { call, process: &mut lock(&PROCESS), constants, region });
        }
    }

    pub(super) fn operation(&mut self) -> &mut Operation {
        &mut self.call.thread.mpi.check.operation
    }

    pub fn place(&mut self) -> Place {
        Place { region: self.region, site: self.call.thread.recorder.sites.of_call(self.call.arguments.values.frame()) }
    }

    pub fn report(&mut self, problem: Problem, value: i64) {
        self.report_fully(problem, value, 0, None);
    }

    pub fn report_with(&mut self, problem: Problem, value: i64, other: Place) {
        self.report_fully(problem, value, 0, Some(other));
    }

    pub fn report_fully(&mut self, problem: Problem, value: i64, limit: i64, other: Option<Place>) {
        let place = self.place();
        self.report_at(place, problem, value, limit, other);
    }

    /// For an error of an earlier call, which shows only now.
    pub fn report_at(
        &mut self,
        Place { region, site }: Place,
        problem: Problem,
        value: i64,
        limit: i64,
        other: Option<Place>,
    ) {
        let (other_region, other_site) = (other.map(|other| other.region), other.and_then(|other| other.site));
        self.call.record(Event::Misuse { problem, value, limit, region, site, other_region, other_site });
    }

    /// Reports the problem unless the condition holds, and then gives `None`.
    pub fn require(&mut self, holds: bool, problem: Problem, value: i64) -> Option<()> {
        if !holds {
            self.report(problem, value);
        }
        holds.then_some(())
    }
}
