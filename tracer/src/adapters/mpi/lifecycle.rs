//! The calls that start and end MPI, and `MPI_Pcontrol`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_setup::progress::Progress;
use rankline_trace_format::{EndingKind, PropertyDefinition, Rank, RankDefinition};

use super::call::Call;
use super::communicators::World;
use super::handler::Handler;
use super::parameters::{NamedArguments, Parameter};
use super::purpose::Purpose;
use super::tables;
use crate::core::messages::Message;
use crate::core::origin::ORIGIN;
use crate::core::recording::Pause;
use crate::core::{definitions, flush, journal, messages, recording, warnings};

static IS_STARTING_OR_ENDING: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_starting_or_ending() -> bool {
    IS_STARTING_OR_ENDING.load(Relaxed)
}

pub enum Initialise {
    World,
    Session,
}

impl Handler for Initialise {
    type State = ();

    fn before(&self, _: &mut Call) {
        IS_STARTING_OR_ENDING.store(true, Relaxed);
        messages::tell_writer(Message::InitialisingMpi);
        flush::wake_writer();
        warnings::report(Progress::StartingMpi, b"");
    }

    fn after(&self, call: &mut Call, (): ()) {
        IS_STARTING_OR_ENDING.store(false, Relaxed);
        let world = match self {
            _ if !call.succeeded() => return,
            Self::World => World::Communicator,
            Self::Session => World::Session(call.handle_in(Parameter::Session, 0)),
        };
        // SAFETY: the group is live while it is lent.
        let Some((rank, world_size)) = world.with_group(call.mpi, |group| unsafe { call.mpi.place_in(group) }) else {
            return;
        };
        // SAFETY: MPI_Init has just succeeded.
        if matches!(self, Self::Session) || unsafe { call.mpi.allows_concurrent_calls() } {
            tables::lock_from_now_on();
        }
        let communicators = &mut tables::get().communicators;
        communicators.worlds.push(world);
        if matches!(self, Self::World) {
            communicators.add_predefined(call.mpi, rank, world_size);
        }
        if rank == 0 || ORIGIN.settings.ranks.is_some() {
            definitions::define(PropertyDefinition { name: "mpi".into(), value: call.mpi.version() });
        }
        if matches!(self, Self::World) && call.is_recorded {
            messages::tell_writer(Message::MpiBegan(call.now));
        }
        journal::keep(&RankDefinition { rank: Rank(rank), world_size, provisional: false }.into());
        messages::tell_writer(Message::Rank { rank: Rank(rank), world_size });
        flush::wake_writer();
    }
}

pub enum Finalise {
    World,
    Session,
}

impl Handler for Finalise {
    type State = ();

    fn purpose(&self) -> Purpose {
        if matches!(self, Self::World) { Purpose::Finalise } else { Purpose::Other }
    }

    fn before(&self, call: &mut Call) {
        IS_STARTING_OR_ENDING.store(true, Relaxed);
        if matches!(self, Self::World) && call.is_recorded {
            messages::tell_writer(Message::MpiEnded(call.entered));
        }
        tables::get().communicators.worlds.retain(|world| match (self, world) {
            (Self::Session, &World::Session(session)) => session != call.handle_in(Parameter::Session, 0),
            (Self::World, World::Communicator) => false,
            _ => true,
        });
    }

    fn after(&self, _: &mut Call, (): ()) {
        IS_STARTING_OR_ENDING.store(false, Relaxed);
    }

    /// Once one rank is out, a launcher may kill the others at any moment.
    fn at_edge(&self, _: NamedArguments) {
        flush::write_ending(EndingKind::Finalized, 0);
    }
}

pub struct Abort;

impl Handler for Abort {
    type State = ();

    fn at_edge(&self, arguments: NamedArguments) {
        flush::write_ending_of_job(EndingKind::Aborted, arguments.int(Parameter::ErrorCode) as u32);
    }
}

/// The standard gives levels 0 and 1 their meaning, and other levels are other tools' business.
pub struct Control;

impl Handler for Control {
    type State = ();

    fn announce(&self, arguments: NamedArguments) {
        if let level @ (0 | 1) = arguments.int(Parameter::Level) {
            recording::set_paused(Pause::ByProgram, level == 0);
        }
    }
}
