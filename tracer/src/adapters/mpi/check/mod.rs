//! `--check`: names the errors that one process can see, and records the types by which the analysis finds the others.
//!
//! It changes no argument and no result. Whatever it cannot know for certain, it passes over.

mod arguments;
mod collectives;
mod constructors;
mod datatypes;
mod epochs;
mod in_flight;
mod inspection;
mod layout;
mod lifetimes;
mod messages;
mod nested;
mod objects;
mod requests;
mod signatures;
mod transfers;
mod windows;

use std::sync::Once;

use rankline_trace_format::{Problem, RegionId, property_names};

pub use self::inspection::ThreadState;
use self::inspection::{Inspection, OuterCall};
pub use self::nested::{begin_nested, end_nested};
use super::call::Call;
use super::purpose::{Form, Purpose};
use super::tables;
use crate::core::definitions;
use crate::core::origin::ORIGIN;

#[inline(always)]
pub fn is_on() -> bool {
    ORIGIN.settings.check
}

/// Runs before the handler and the library, either of which may end the process over an error.
pub fn before(call: &mut Call, name: &'static str, region: RegionId, purpose: Purpose) {
    static STATED: Once = Once::new();
    STATED.call_once(|| definitions::state(property_names::CHECKED, "yes"));
    call.thread.mpi.check.begin(OuterCall::new(name, purpose, call.arguments));
    if purpose == Purpose::Other {
        return;
    }
    Inspection::run(call, region, |inspection| {
        if tables::get().communicators.worlds.is_empty() && !inspection.call.mpi.is_running() {
            return inspection.report(Problem::OutsideMpi, 0);
        }
        inspection.check_outputs(purpose);
        match purpose {
            Purpose::Send(form) => inspection.send(form),
            Purpose::Receive(form) => inspection.receive(form),
            Purpose::SendReceive(form) => inspection.send_and_receive(form),
            Purpose::ReceiveMatched(form) => inspection.receive_matched(form),
            Purpose::Probe => inspection.probe(),
            Purpose::Collective(op, form) => inspection.collective(op, form),
            Purpose::Start => inspection.before_start(),
            Purpose::Cancel => inspection.given_request().map(drop),
            Purpose::FreeRequest => inspection.free_request(),
            Purpose::MakeCommunicator => inspection.before_making_communicator(),
            Purpose::FreeCommunicator => inspection.free_communicator(),
            Purpose::MakeType(constructor) => inspection.before_making_type(constructor),
            Purpose::CommitType => inspection.commit_type(),
            Purpose::NameType => inspection.name_type(),
            Purpose::FreeType => inspection.free_type(),
            Purpose::MakeWindow => inspection.before_making_window(),
            Purpose::FreeWindow => inspection.free_window(),
            Purpose::Attach => inspection.attach(),
            Purpose::Detach => inspection.detach(),
            Purpose::Transfer(op, _) => inspection.before_transfer(op),
            Purpose::Synchronise(op) => inspection.before_synchronising(op),
            Purpose::FileAccess => inspection.file_access(),
            Purpose::Finalise => {
                // A library may end the process over what is left.
                inspection.report_piles(Problem::PilingUp);
                inspection.end_windows()
            }
            Purpose::Complete | Purpose::GiveTypes | Purpose::Other => None,
        };
    });
}

/// Runs after the handler. `completed` is its [`super::handler::Handler::completed_request`].
pub fn after(call: &mut Call, region: RegionId, purpose: Purpose, completed: &dyn Fn(&Call, usize) -> Option<usize>) {
    if purpose == Purpose::Other {
        return;
    }
    Inspection::run(call, region, |inspection| {
        if !inspection.call.succeeded() {
            return inspection.after_failure(purpose);
        }
        match purpose {
            Purpose::Send(form)
            | Purpose::Receive(form)
            | Purpose::SendReceive(form)
            | Purpose::ReceiveMatched(form)
            | Purpose::Collective(_, form)
                if form != Form::Blocking =>
            {
                inspection.follow_request(form);
            }
            Purpose::Start => inspection.after_start(),
            Purpose::Complete => inspection.complete(completed),
            Purpose::MakeCommunicator => inspection.after_making_communicator(),
            Purpose::MakeType(constructor) => inspection.after_making_type(constructor),
            Purpose::GiveTypes => inspection.process.forget_given_types(inspection.call.mpi, inspection.call.arguments),
            Purpose::MakeWindow => inspection.after_making_window(),
            Purpose::Transfer(_, form) => inspection.after_transfer(form),
            Purpose::Synchronise(op) => inspection.after_synchronising(op),
            Purpose::Finalise => inspection.report_piles(Problem::Leaked),
            _ => {}
        }
    });
}
