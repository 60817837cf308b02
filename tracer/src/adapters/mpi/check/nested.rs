//! Calls from inside another call, as in a callback. They are not recorded, so what they touch is no longer vouched for.

use rankline_mpi_abi::Library;
use rankline_trace_format::Event;

use super::inspection::{OuterCall, PROCESS};
use crate::adapters::mpi::parameters::{NamedArguments, Parameter};
use crate::adapters::mpi::purpose::Purpose::{self, *};
use crate::adapters::mpi::tables;
use crate::adapters::thread::Thread;
use crate::core::{clock, lock};

fn is_message(purpose: Purpose) -> bool {
    matches!(purpose, Send(_) | Receive(_) | SendReceive(_))
}

/// Says whether the call is a nested one that gives the program handles, for [`end_nested`] to see.
pub fn begin_nested(
    thread: &mut Thread,
    mpi: &Library,
    name: &'static str,
    purpose: Purpose,
    arguments: NamedArguments,
) -> bool {
    let (outer, abi) = (thread.mpi.check.outer, &mpi.abi);
    // A Fortran layer or another tool hands the same call on.
    if !thread.mpi.is_in_call() || outer == OuterCall::new(name, purpose, arguments) {
        return false;
    }
    let process = &mut *lock(&PROCESS);
    let requests = || {
        let count = if arguments.has(Parameter::Count) { arguments.int(Parameter::Count).max(0) } else { 1 };
        (0..count as usize).map(|index| arguments.handle_in(abi, Parameter::Request, index))
    };
    match purpose {
        Complete if name == "MPI_Request_get_status" => {
            process.abandon_request(abi.handle(arguments.word(Parameter::Request)))
        }
        Complete => requests().for_each(|request| process.abandon_request(request)),
        FreeRequest => requests().for_each(|request| process.forget_request(request)),
        FreeCommunicator => drop(process.communicators.forget(arguments.handle_in(abi, Parameter::Comm, 0))),
        CommitType | FreeType => {
            drop(process.datatypes.derived.forget(arguments.handle_in(abi, Parameter::Datatype, 0)))
        }
        FreeWindow => process.forget_window(arguments.handle_in(abi, Parameter::Win, 0)),
        Attach | Detach | Synchronise(_) => process.forget_window(abi.handle(arguments.word(Parameter::Win))),
        // Libraries build one kind of message from another.
        _ if is_message(purpose) && !is_message(outer.purpose) && thread.mpi.entered_region.is_some() => {
            let comm =
                tables::get().communicators.known(abi.handle(arguments.word(Parameter::Comm))).map(|known| known.id);
            comm.inspect(|&comm| thread.recorder.record(clock::now(), Event::Unfollowed { comm }));
        }
        _ => {}
    }
    matches!(purpose, MakeCommunicator | MakeType(_) | GiveTypes | MakeWindow)
}

pub fn end_nested(mpi: &Library, purpose: Purpose, arguments: NamedArguments) {
    let (process, made) = (&mut *lock(&PROCESS), |parameter| arguments.handle_in(&mpi.abi, parameter, 0));
    match purpose {
        MakeCommunicator => drop(process.communicators.forget(made(Parameter::NewComm))),
        MakeWindow => process.forget_window(made(Parameter::Win)),
        GiveTypes => process.forget_given_types(mpi, arguments),
        _ => drop(process.datatypes.derived.forget(made(Parameter::NewType))),
    }
}
