//! Sends, receives and probes.

use rankline_mpi_abi::Family;
use rankline_trace_format::{ChannelKind, Event, SendMode};

use super::call::Call;
use super::handler::{Handler, Shape};
use super::parameters::Parameter;
use super::purpose::{Form, Purpose};
use super::requests::{Operation, Request, Sender};
use super::tables::{self, Tables};

/// The parameters that describe one message of a call.
#[derive(Clone, Copy)]
struct Message {
    count: Parameter,
    datatype: Parameter,
    tag: Parameter,
}

impl Message {
    const ONLY: Self = Self { count: Parameter::Count, datatype: Parameter::Datatype, tag: Parameter::Tag };

    /// None if the count or the datatype is bad, as the call will then fail.
    #[inline(always)]
    fn send(self, call: &Call, tables: &Tables, mode: SendMode) -> Option<Operation> {
        let (bytes, count) = (call.bytes(self.count, self.datatype), call.signed_count(self.count));
        if bytes == 0 && (count < 0 || count > 0 && call.handle(self.datatype) == call.mpi.abi.datatype_null) {
            return None;
        }
        self.send_of(call, tables, bytes, mode)
    }

    #[inline(always)]
    fn send_of(self, call: &Call, tables: &Tables, bytes: u64, mode: SendMode) -> Option<Operation> {
        let communicator = tables.communicators.get(call.mpi, call.handle(Parameter::Comm))?;
        let (peer, tag) = (communicator.peer(call.int(Parameter::Dest))?, call.int(self.tag).try_into().ok()?);
        Some(Operation::Send { comm: communicator.id, peer, tag, bytes, mode })
    }

    #[inline(always)]
    fn receive(self, call: &Call, tables: &Tables, bytes: Option<u64>) -> Option<Operation> {
        receive(call, tables, call.int(Parameter::Source), call.int(self.tag), bytes)
    }
}

#[inline(always)]
fn receive(call: &Call, tables: &Tables, source: i32, tag: i32, bytes: Option<u64>) -> Option<Operation> {
    let (abi, communicator) = (call.layout, tables.communicators.get(call.mpi, call.handle(Parameter::Comm))?);
    let source = if source == abi.any_source {
        Sender::Any(communicator.clone())
    } else {
        Sender::Rank(communicator.peer(source)?)
    };
    let tag = if tag == abi.any_tag { None } else { Some(tag.try_into().ok()?) };
    Some(Operation::Receive { comm: communicator.id, source, tag, bytes })
}

pub struct Send(pub SendMode, pub Form);

impl Handler for Send {
    type State = ();

    fn purpose(&self) -> Purpose {
        Purpose::Send(self.1)
    }

    #[inline(always)]
    fn shape(&self) -> Option<Shape> {
        match self.1 {
            Form::Blocking => Some(Shape::Blocking(Some(self.0))),
            Form::Immediate => Some(Shape::Immediate(Some(self.0))),
            Form::Persistent => None,
        }
    }

    #[inline(always)]
    fn before(&self, call: &mut Call) {
        if self.1 == Form::Blocking {
            Message::ONLY.send(call, &tables::get(), self.0).inspect(|send| send.begin(call, None));
        }
    }

    #[inline(always)]
    fn after(&self, call: &mut Call, (): ()) {
        match (self.1, call.succeeded()) {
            (Form::Blocking, false) => {
                _ = Message::ONLY.send(call, &tables::get(), self.0).inspect(|send| send.refuse(call))
            }
            (Form::Immediate | Form::Persistent, true) => {
                let tables = &mut *tables::get();
                Operation::track_any(Message::ONLY.send(call, tables, self.0), call, tables, self.1);
            }
            _ => {}
        }
    }
}

#[inline(always)]
pub fn blocking_receive(call: &Call) -> Operation {
    Message::ONLY.receive(call, &tables::get(), None).unwrap_or_default()
}

pub struct Receive;

impl Handler for Receive {
    type State = Operation;

    fn purpose(&self) -> Purpose {
        Purpose::Receive(Form::Blocking)
    }

    #[inline(always)]
    fn shape(&self) -> Option<Shape> {
        Some(Shape::Blocking(None))
    }

    #[inline(always)]
    fn before(&self, call: &mut Call) -> Operation {
        call.require_statuses(1);
        blocking_receive(call).before(call, Form::Blocking)
    }

    #[inline(always)]
    fn after(&self, call: &mut Call, operation: Operation) {
        operation.after(call, Form::Blocking);
    }
}

pub struct PostReceive(pub Form);

impl Handler for PostReceive {
    type State = ();

    fn purpose(&self) -> Purpose {
        Purpose::Receive(self.0)
    }

    #[inline(always)]
    fn shape(&self) -> Option<Shape> {
        (self.0 == Form::Immediate).then_some(Shape::Immediate(None))
    }

    #[inline(always)]
    fn after(&self, call: &mut Call, (): ()) {
        if call.succeeded() {
            let tables = &mut *tables::get();
            let receive = Message::ONLY.receive(call, tables, None);
            Operation::track_any(receive, call, tables, self.0);
        }
    }
}

/// Recorded as one message.
pub enum Partitioned {
    Send,
    Receive,
}

impl Handler for Partitioned {
    type State = ();

    fn after(&self, call: &mut Call, (): ()) {
        if call.succeeded() {
            let bytes = call.size_of(
                (call.int(Parameter::Partitions) as u64).saturating_mul(call.arguments.word(Parameter::Count) as u64),
                call.handle(Parameter::Datatype),
            );
            let tables = &mut *tables::get();
            let operation = match self {
                Self::Send => Message::ONLY.send_of(call, tables, bytes, SendMode::Standard),
                Self::Receive => Message::ONLY.receive(call, tables, Some(bytes)),
            };
            let mut operation = operation.unwrap_or_default();
            if let Some(communicator) = tables.communicators.get(call.mpi, call.handle(Parameter::Comm)) {
                match &mut operation {
                    Operation::Send { comm, peer, tag, .. } => {
                        *comm = communicator.next_partitioned(ChannelKind::Send, *peer, *tag);
                    }
                    Operation::Receive { comm, source: Sender::Rank(peer), tag: Some(tag), .. } => {
                        *comm = communicator.next_partitioned(ChannelKind::Receive, *peer, *tag);
                    }
                    _ => {}
                }
            }
            operation.track(call, tables, Form::Persistent);
        }
    }
}

pub struct SendReceive {
    pub form: Form,
    pub replaces: bool,
}

impl SendReceive {
    fn message(&self, count: Parameter, datatype: Parameter, tag: Parameter) -> Message {
        if self.replaces { Message { tag, ..Message::ONLY } } else { Message { count, datatype, tag } }
    }
}

impl Handler for SendReceive {
    type State = (Operation, Operation);

    fn purpose(&self) -> Purpose {
        Purpose::SendReceive(self.form)
    }

    #[inline(always)]
    fn before(&self, call: &mut Call) -> Self::State {
        let tables = &tables::get();
        let outward = self.message(Parameter::SendCount, Parameter::SendType, Parameter::SendTag);
        let inward = self.message(Parameter::RecvCount, Parameter::RecvType, Parameter::RecvTag);
        if self.form == Form::Blocking {
            call.require_statuses(1);
        }
        // MPICH 4.0 to 5.0 leave the status of this request as an earlier one had it.
        let has_status = self.form == Form::Blocking || call.mpi.abi.family == Family::OpenMpi;
        let bytes = (!has_status).then(|| call.bytes(inward.count, inward.datatype));
        let send = outward.send(call, tables, SendMode::Standard).unwrap_or_default().before(call, self.form);
        (send, inward.receive(call, tables, bytes).unwrap_or_default().before(call, self.form))
    }

    #[inline(always)]
    fn after(&self, call: &mut Call, (send, receive): Self::State) {
        if self.form == Form::Blocking {
            if !call.took_message() {
                send.refuse(call);
            }
            receive.after(call, self.form);
        } else if call.succeeded() {
            let tables = &mut *tables::get();
            let [mut send, mut receive] = [send, receive].map(|operation| Request::new(operation, false));
            send.start(call, &mut tables.ids);
            receive.start(call, &mut tables.ids);
            send.companion = Some(Box::new(receive));
            send.store(call, tables);
        }
    }
}

pub struct Probe {
    /// Its number among the polls, if it is one.
    pub poll: Option<usize>,
    pub matches: bool,
}

impl Probe {
    fn record(&self, call: &mut Call) {
        if let Some(Operation::Receive { comm, source, tag, .. }) = Message::ONLY.receive(call, &tables::get(), None) {
            call.record_at(call.entered, Event::Probe { comm, peer: source.rank(), tag });
        }
    }

    fn found(&self, call: &Call) -> bool {
        self.poll.is_none() || call.arguments.output(Parameter::Flag) != 0
    }
}

impl Handler for Probe {
    type State = ();

    fn purpose(&self) -> Purpose {
        Purpose::Probe
    }

    fn before(&self, call: &mut Call) {
        if self.matches {
            call.require_statuses(1);
        }
        if self.poll.is_none() {
            self.record(call);
        }
    }

    fn failed_poll(&self, call: &Call) -> Option<usize> {
        self.poll.filter(|_| !self.found(call))
    }

    fn after(&self, call: &mut Call, (): ()) {
        let has_found = call.succeeded() && self.found(call);
        if has_found && self.poll.is_some() {
            self.record(call);
        }
        if has_found && self.matches {
            let (status, tables) = (call.status(0), &mut *tables::get());
            let operation = receive(call, tables, status.source, status.tag, Some(status.bytes));
            let mut request = Request::new(operation.unwrap_or_default(), false);
            request.start(call, &mut tables.ids);
            *tables.messages.add(call.handle_in(Parameter::Message, 0), call.arguments.word(Parameter::Message)) =
                Some(request);
        }
    }
}

pub struct ReceiveMatched(pub Form);

impl Handler for ReceiveMatched {
    type State = Option<Request>;

    fn purpose(&self) -> Purpose {
        Purpose::ReceiveMatched(self.0)
    }

    fn before(&self, call: &mut Call) -> Option<Request> {
        let messages = &mut tables::get().messages;
        messages.take(messages.find(call.handle_in(Parameter::Message, 0), call.arguments.word(Parameter::Message))?)
    }

    fn after(&self, call: &mut Call, request: Option<Request>) {
        let mut request = request.unwrap_or_else(|| Request::new(Operation::Nothing, false));
        let tables = &mut *tables::get();
        match self.0 {
            // The probe has told all about the message.
            Form::Blocking if call.took_message() => request.finish_rarely(call, &mut tables.ids, Default::default()),
            Form::Immediate if call.succeeded() => request.store(call, tables),
            _ => request.abandon(call, &mut tables.ids),
        }
    }
}
