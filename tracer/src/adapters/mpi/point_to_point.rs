//! Sends, receives and probes.

use rankline_mpi_abi::{Family, Handle};
use rankline_trace_format::{Event, SendMode};

use super::requests::{Operation, Request, Sender};
use super::tables::{self, Tables};
use super::{Call, Form, Handler};

/// The positions of a message's peer, tag and communicator.
#[derive(Clone, Copy)]
struct Envelope {
    peer: usize,
    tag: usize,
    comm: usize,
}

impl Envelope {
    const fn from(peer: usize) -> Self {
        Self { peer, tag: peer + 1, comm: peer + 2 }
    }

    /// For a call whose second and third arguments are the count and the datatype. If those are bad, it will fail.
    #[inline(always)]
    fn send(self, call: &Call, tables: &Tables, mode: SendMode) -> Option<Operation> {
        let (bytes, count) = (call.bytes(1), call.signed_count(1));
        if bytes == 0 && (count < 0 || count > 0 && call.handle(2) == call.mpi.abi.datatype_null) {
            return None;
        }
        self.send_of(call, tables, bytes, mode)
    }

    #[inline(always)]
    fn send_of(self, call: &Call, tables: &Tables, bytes: u64, mode: SendMode) -> Option<Operation> {
        let communicator = tables.communicators.get(call.mpi, call.handle(self.comm))?;
        let (peer, tag) = (communicator.peer(call.int(self.peer))?, call.int(self.tag).try_into().ok()?);
        Some(Operation::Send { comm: communicator.id, peer, tag, bytes, mode })
    }

    #[inline(always)]
    fn receive(self, call: &Call, tables: &Tables, bytes: Option<u64>) -> Operation {
        receive(call, tables, call.handle(self.comm), call.int(self.peer), call.int(self.tag), bytes)
            .unwrap_or_default()
    }
}

#[inline(always)]
fn receive(call: &Call, tables: &Tables, comm: Handle, source: i32, tag: i32, bytes: Option<u64>) -> Option<Operation> {
    let (abi, communicator) = (&call.mpi.abi, tables.communicators.get(call.mpi, comm)?);
    let source = if source == abi.any_source {
        Sender::Any(communicator.clone())
    } else {
        Sender::Rank(communicator.peer(source)?)
    };
    let tag = if tag == abi.any_tag { None } else { Some(tag.try_into().ok()?) };
    Some(Operation::Receive { comm: communicator.id, source, tag, bytes })
}

/// (buffer, count, datatype, destination, tag, communicator, request)
pub struct Send(pub SendMode, pub Form);

impl Handler for Send {
    type State = ();

    #[inline(always)]
    fn before(&self, call: &mut Call) {
        if self.1 == Form::Blocking {
            Envelope::from(3).send(call, &tables::get(), self.0).inspect(|send| send.begin(call, None));
        }
    }

    #[inline(always)]
    fn after(&self, call: &mut Call, (): ()) {
        if self.1 != Form::Blocking && call.succeeded() {
            let tables = &mut *tables::get();
            Operation::track_any(Envelope::from(3).send(call, tables, self.0), call, tables, self.1, 6);
        }
    }
}

/// (buffer, count, datatype, source, tag, communicator, status)
pub struct Receive;

impl Handler for Receive {
    type State = Operation;

    #[inline(always)]
    fn before(&self, call: &mut Call) -> Operation {
        call.require_statuses(6, 1);
        Envelope::from(3).receive(call, &tables::get(), None).before(call, Form::Blocking)
    }

    #[inline(always)]
    fn after(&self, call: &mut Call, operation: Operation) {
        operation.after(call, Form::Blocking, 6);
    }
}

/// (buffer, count, datatype, source, tag, communicator, request)
pub struct PostReceive(pub Form);

impl Handler for PostReceive {
    type State = ();

    #[inline(always)]
    fn after(&self, call: &mut Call, (): ()) {
        if call.succeeded() {
            let tables = &mut *tables::get();
            let receive = receive(call, tables, call.handle(5), call.int(3), call.int(4), None);
            Operation::track_any(receive, call, tables, self.0, 6);
        }
    }
}

/// (buffer, partitions, count, datatype, peer, tag, communicator, info, request), recorded as one message
pub enum Partitioned {
    Send,
    Receive,
}

impl Handler for Partitioned {
    type State = ();

    fn after(&self, call: &mut Call, (): ()) {
        if call.succeeded() {
            let bytes =
                call.size_of((call.int(1) as u64).saturating_mul(call.arguments.word(2) as u64), call.handle(3));
            let tables = &mut *tables::get();
            let operation = match self {
                Self::Send => Envelope::from(4).send_of(call, tables, bytes, SendMode::Standard).unwrap_or_default(),
                Self::Receive => Envelope::from(4).receive(call, tables, Some(bytes)),
            };
            operation.track(call, tables, Form::Persistent, 8);
        }
    }
}

/// (buffer, count, datatype, destination, tag, [buffer, count, datatype,] source, tag, communicator, status or request)
pub struct SendReceive {
    pub form: Form,
    pub replaces: bool,
}

impl SendReceive {
    fn inward(&self) -> Envelope {
        Envelope::from(if self.replaces { 5 } else { 8 })
    }
}

impl Handler for SendReceive {
    type State = (Operation, Operation);

    fn before(&self, call: &mut Call) -> Self::State {
        let (inward, tables) = (self.inward(), &tables::get());
        let send = Envelope { comm: inward.comm, ..Envelope::from(3) }.send(call, tables, SendMode::Standard);
        if self.form == Form::Blocking {
            call.require_statuses(inward.comm + 1, 1);
        }
        // MPICH 4.0 to 5.0 leave the status of this request as an earlier one had it.
        let has_status = self.form == Form::Blocking || call.mpi.abi.family == Family::OpenMpi;
        let bytes = (!has_status).then(|| call.bytes(if self.replaces { 1 } else { 6 }));
        (send.unwrap_or_default().before(call, self.form), inward.receive(call, tables, bytes).before(call, self.form))
    }

    fn after(&self, call: &mut Call, (send, receive): Self::State) {
        let last = self.inward().comm + 1;
        if self.form == Form::Blocking {
            receive.after(call, self.form, last);
        } else if call.succeeded() {
            let tables = &mut *tables::get();
            let [mut send, mut receive] = [send, receive].map(|operation| Request::new(operation, false));
            send.start(call, &mut tables.ids);
            receive.start(call, &mut tables.ids);
            send.companion = Some(Box::new(receive));
            send.store(call, tables, call.handle_in(last, 0), last);
        }
    }
}

/// (source, tag, communicator, [flag,] [message,] status)
pub struct Probe {
    /// Its number among the polls, if it is one.
    pub poll: Option<usize>,
    pub matches: bool,
}

impl Probe {
    fn message(&self) -> usize {
        3 + usize::from(self.poll.is_some())
    }

    fn found(&self, call: &Call) -> bool {
        self.poll.is_none() || call.arguments.element::<i32>(3, 0) != 0
    }
}

impl Handler for Probe {
    type State = ();

    fn before(&self, call: &mut Call) {
        if self.matches {
            call.require_statuses(self.message() + 1, 1);
        }
        if self.poll.is_none()
            && let Operation::Receive { comm, source, tag, .. } = Envelope::from(0).receive(call, &tables::get(), None)
        {
            call.record(Event::Probe { comm, peer: source.rank(), tag });
        }
    }

    fn failed_poll(&self, call: &Call) -> Option<usize> {
        self.poll.filter(|_| !self.found(call))
    }

    fn after(&self, call: &mut Call, (): ()) {
        if self.matches && call.succeeded() && self.found(call) {
            let (status, tables) = (call.status(self.message() + 1, 0), &mut *tables::get());
            let operation = receive(call, tables, call.handle(2), status.source, status.tag, Some(status.bytes));
            let mut request = Request::new(operation.unwrap_or_default(), false);
            request.start(call, &mut tables.ids);
            *tables.messages.add(call.handle_in(self.message(), 0), call.arguments.word(self.message())) =
                Some(request);
        }
    }
}

/// (buffer, count, datatype, message, status or request)
pub struct ReceiveMatched(pub Form);

impl Handler for ReceiveMatched {
    type State = Option<Request>;

    fn before(&self, call: &mut Call) -> Option<Request> {
        let messages = &mut tables::get().messages;
        messages.take(messages.find(call.handle_in(3, 0), call.arguments.word(3))?)
    }

    fn after(&self, call: &mut Call, request: Option<Request>) {
        let mut request = request.unwrap_or_else(|| Request::new(Operation::Nothing, false));
        let tables = &mut *tables::get();
        match self.0 {
            // The probe has told all about the message.
            Form::Blocking if call.took_message() => request.finish_rarely(call, &mut tables.ids, Default::default()),
            Form::Immediate if call.succeeded() => request.store(call, tables, call.handle_in(4, 0), 4),
            _ => request.abandon(call, &mut tables.ids),
        }
    }
}
