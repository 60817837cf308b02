//! Records a send, a receive or a wait that the thread has made before, by templates.
//!
//! At anything new or rare, each half of such a call leaves the rest of its work to the handler, which records the very same
//! events, and learns the templates for the next time.

use std::hint::cold_path;

use rankline_mpi_abi::{Abi, Family, Handle, Library};
use rankline_trace_format::{Event, RequestId, SendMode, Template, Ticks};

use super::call::Call;
use super::check;
use super::completion::find_saved;
use super::handler::{Handler, Shape};
use super::parameters::{NamedArguments, Parameter};
use super::point_to_point::blocking_receive;
use super::providers::Standing;
use super::purpose::Form;
use super::requests::{Operation, Request, Sender};
use super::tables::{self, Tables};
use super::templates::{CallTemplates, Envelope, call_key};
use super::wrapper::{Known, MpiBinding, Prototype, call_library, handle_typed};
use crate::adapters::thread::{self, Thread};
use crate::adapters::unloading;
use crate::binding::{Arguments, Outcome};
use crate::core::clock;

/// [`handle_typed`], which is left with the calls that are no repeats.
#[inline(always)]
pub fn handle_repeated<H: Handler>(
    values: Arguments,
    binding: &'static MpiBinding<H>,
    prototype: impl Copy + Fn() -> &'static Prototype<H>,
) -> Outcome {
    if prototype().handler.shape().is_none() {
        return handle_typed(values, binding, prototype);
    }
    let Some(mut thread) = thread::borrow() else {
        cold_path();
        return handle_typed(values, binding, prototype);
    };
    let is_ready =
        !thread.mpi.is_in_call() && thread.recorder.is_stream_on() && thread.known_unloads == unloading::count();
    if !is_ready {
        cold_path();
        drop(thread);
        return handle_typed(values, binding, prototype);
    }
    let templates = thread.guard(
        #[inline(always)]
        move |thread| {
            let site = thread.recorder.sites.of_known_call(values.frame())?;
            thread.mpi.templates.of_call(call_key(&raw const *binding as usize, site))
        },
    );
    let outcome = match templates {
        Some(templates) if templates.mpi.abi.family == Family::OpenMpi => {
            repeat(thread, values, binding, templates, move || (prototype(), &Abi::OPEN_MPI_LAYOUT))
        }
        Some(templates) => repeat(thread, values, binding, templates, move || (prototype(), &Abi::MPICH)),
        None => {
            cold_path();
            drop(thread);
            None
        }
    };
    outcome.unwrap_or_else(|| {
        cold_path();
        learn_call(values, binding);
        handle_typed(values, binding, prototype)
    })
}

/// What the first half of a call leaves for the second.
#[derive(Clone, Copy)]
struct Begun {
    templates: CallTemplates,
    entered: Ticks,
    /// The end of a blocking receive.
    receive: Option<Template>,
}

/// `None` if the library has not been called.
#[inline(always)]
fn repeat<H: Handler>(
    mut thread: thread::Borrowed,
    values: Arguments,
    binding: &'static MpiBinding<H>,
    templates: CallTemplates,
    known: impl Known<H>,
) -> Option<Outcome> {
    let begun = thread.guard(
        #[inline(always)]
        move |thread| begin(thread, values, templates, known),
    );
    drop(thread);
    let Some(begun) = begun else {
        cold_path();
        return None;
    };
    let result = call_library(values, binding.definition);
    let mut ended = None;
    if let (0, Some(mut thread)) = (result as i32, thread::borrow()) {
        ended = thread.guard(
            #[inline(always)]
            move |thread| end(thread, values, begun, known),
        );
    }
    if ended.is_none() {
        cold_path();
        end_by_handler(values, binding, begun.entered, result as i32);
    }
    Some(Outcome::returning(result))
}

#[inline(always)]
fn call_of<'a, H: Handler>(
    thread: &'a mut Thread,
    values: Arguments,
    mpi: &'static Library,
    entered: Ticks,
    known: impl Known<H>,
) -> Call<'a> {
    let (&Prototype { is_large, ref signature, .. }, layout) = known();
    let arguments = NamedArguments { values, signature };
    Call { thread, mpi, layout, arguments, is_large, is_recorded: true, entered, now: clock::now(), code: 0 }
}

/// `None` with a wildcard, `MPI_PROC_NULL` or an unknown communicator.
#[inline(always)]
fn envelope<'a>(
    call: &Call,
    tables: &'a Tables,
    mode: Option<SendMode>,
    request: Option<RequestId>,
) -> Option<Envelope<'a>> {
    let rank = call.int(if mode.is_some() { Parameter::Dest } else { Parameter::Source }).try_into().ok()?;
    let tag = call.int(Parameter::Tag).try_into().ok()?;
    let communicator = tables.communicators.known(call.handle(Parameter::Comm))?;
    Some(Envelope { communicator, rank, tag, request, mode })
}

/// 0 for a receive. `None` from 4 GiB on, and where the count or the datatype is bad.
#[inline(always)]
fn bytes_sent(call: &Call, mode: Option<SendMode>) -> Option<u32> {
    if mode.is_none() || call.signed_count(Parameter::Count) == 0 {
        return Some(0);
    }
    call.bytes(Parameter::Count, Parameter::Datatype).try_into().ok().filter(|&bytes| bytes > 0)
}

#[inline(always)]
fn begin<H: Handler>(
    thread: &mut Thread,
    values: Arguments,
    templates: CallTemplates,
    known: impl Known<H>,
) -> Option<Begun> {
    let handler = &known().0.handler;
    let call = &mut call_of(thread, values, templates.mpi, Ticks(0), known);
    let (entered, enter, mut receive) = (call.now, (call.now, templates.enter, 0), None);
    match handler.shape()? {
        Shape::Blocking(mode) => {
            let bytes = bytes_sent(call, mode)?;
            let message = *call.thread.mpi.templates.of_message(envelope(call, &tables::get(), mode, None)?)?;
            if mode.is_none() {
                call.require_statuses(1);
                receive = Some(message.end);
            }
            call.thread.recorder.try_repeat(entered, [enter, (entered, message.start, bytes)])?;
        }
        Shape::Immediate(_) => call.thread.recorder.try_repeat(entered, [enter])?,
        Shape::Wait => {
            handler.before(call);
            call.thread.recorder.try_repeat(entered, [enter])?;
        }
    }
    thread.recorder.last_entered = entered;
    (thread.mpi.call_stack, thread.mpi.is_file_call) = (values.stack_address(), false);
    thread.mpi.entered_region = Some(templates.region);
    Some(Begun { templates, entered, receive })
}

/// For a call that has succeeded.
#[inline(always)]
fn end<H: Handler>(thread: &mut Thread, values: Arguments, begun: Begun, known: impl Known<H>) -> Option<()> {
    let call = &mut call_of(thread, values, begun.templates.mpi, begun.entered, known);
    let leave = (call.now, begun.templates.leave, 0);
    match known().0.handler.shape()? {
        Shape::Blocking(Some(_)) => call.thread.recorder.try_repeat(call.now, [leave])?,
        Shape::Blocking(None) => {
            let receive = (call.now, begun.receive?, call.status(0).bytes.try_into().ok()?);
            call.thread.recorder.try_repeat(call.now, [receive, leave])?;
        }
        Shape::Immediate(mode) => start_request(call, mode, leave)?,
        Shape::Wait => {
            finish_requests(call)?;
            call.thread.recorder.try_repeat(call.now, [leave])?;
        }
    }
    thread.mpi.call_stack = 0;
    Some(())
}

#[inline(always)]
fn start_request(call: &mut Call, mode: Option<SendMode>, leave: (Ticks, Template, u32)) -> Option<()> {
    let handle = Some(call.handle_in(Parameter::Request, 0)).filter(|&handle| handle != call.mpi.abi.request_null)?;
    let (bytes, tables) = (bytes_sent(call, mode)?, &mut *tables::get());
    let id = tables.ids.next(call.thread.recorder.id);
    let envelope @ Envelope { tag, .. } = envelope(call, tables, mode, Some(id))?;
    let (comm, templates) = (envelope.communicator.id, &call.thread.mpi.templates);
    let message = *templates.of_message(envelope)?;
    call.thread.recorder.try_repeat(call.now, [(call.entered, message.start, bytes), leave])?;
    tables.ids.take_next(id);
    let operation = match mode {
        Some(mode) => Operation::Send { comm, peer: message.peer, tag, bytes: bytes.into(), mode },
        None => Operation::Receive { comm, source: Sender::Rank(message.peer), tag: Some(tag), bytes: None },
    };
    let place = tables.requests.add(handle, call.arguments.word(Parameter::Request));
    // The place is empty, which the compiler cannot know.
    std::mem::forget(place.replace(Request::with_template(operation, id, templates.keep(message.end))));
    Some(())
}

/// Where it stops, the requests before have lost their saved handles, so that the handler passes over them.
#[inline(always)]
fn finish_requests(call: &mut Call) -> Option<()> {
    let tables = &mut *tables::get();
    for index in 0..call.thread.mpi.handles.len() {
        let Some(place) = find_saved(call, tables, index) else { continue };
        let request = tables.requests.at(place);
        let (id, kept) = request.template()?;
        let template = call.thread.mpi.templates.if_still_valid(kept)?;
        let bytes = if request.is_receive() { call.status(index).bytes.try_into().ok()? } else { 0 };
        call.thread.recorder.try_repeat(call.now, [(call.now, template, bytes)])?;
        tables.ids.give_back(id);
        tables.requests.forget(place);
        call.thread.mpi.handles[index] = Handle(0);
    }
    Some(())
}

/// Runs before the handler's first half.
#[cold]
#[inline(never)]
fn learn_call<H: Handler>(values: Arguments, binding: &'static MpiBinding<H>) {
    let Some(Standing::First(mpi)) = binding.library.known_standing() else { return };
    if mpi.abi.family == Family::Standard || check::is_on() {
        return;
    }
    let known = move || (binding.details.prototype, &mpi.abi);
    thread::with(|thread| {
        let region = binding.details.region();
        // With counters, a reading is due at every edge.
        let is_of_use = thread.mpi.templates.is_open(&thread.recorder) && !thread.recorder.counters.is_on;
        if !(thread.mpi.has_called && is_of_use) || region.is_excluded {
            return;
        }
        if let Some(site) = thread.recorder.sites.of_call(values.frame()) {
            let key = call_key(&raw const *binding as usize, site);
            thread.mpi.templates.learn_call(&thread.recorder, key, region.id, site, mpi);
        }
        if let Some(Shape::Blocking(mode)) = known().0.handler.shape() {
            learn_message(&mut call_of(thread, values, mpi, Ticks(0), known), mode, None);
        }
    });
}

fn learn_message(call: &mut Call, mode: Option<SendMode>, request: Option<RequestId>) {
    if let Some(envelope) = envelope(call, &tables::get(), mode, request) {
        call.thread.mpi.templates.learn_message(&call.thread.recorder, envelope);
    }
}

#[cold]
#[inline(never)]
fn end_by_handler<H: Handler>(values: Arguments, binding: &'static MpiBinding<H>, entered: Ticks, code: i32) {
    let Some(Standing::First(mpi)) = binding.library.known_standing() else { return };
    let prototype = binding.details.prototype;
    thread::with(|thread| {
        thread.mpi.call_stack = 0;
        let call = &mut Call { code, ..call_of(thread, values, mpi, entered, move || (prototype, &mpi.abi)) };
        if let Some(Shape::Immediate(mode)) = prototype.handler.shape()
            && call.thread.mpi.templates.is_open(&call.thread.recorder)
        {
            let id = tables::get().ids.next(call.thread.recorder.id);
            learn_message(call, mode, Some(id));
        }
        if prototype.handler.shape() == Some(Shape::Blocking(None)) {
            blocking_receive(call).after(call, Form::Blocking);
        } else {
            prototype.handler.after(call, H::State::default());
        }
        call.record(Event::Leave { region: binding.details.region().id });
    });
}
