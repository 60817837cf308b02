//! An operation from its start to its end, whether one call spans both or a request lies between.

use std::sync::Arc;

use rankline_mpi_abi::Status;
use rankline_trace_format::*;

use super::call::Call;
use super::communicators::Communicator;
use super::parameters::Parameter;
use super::purpose::Form;
use super::request_ids::RequestIds;
use super::tables::{self, Tables};
use super::templates::KeptTemplate;

/// All is worked out at the start, because the datatype and the communicator may be freed before the end.
#[derive(Default)]
pub enum Operation {
    /// Nothing to record, as with `MPI_PROC_NULL`. It still takes a place, as its handle may be a shared one.
    #[default]
    Nothing,
    Send {
        comm: CommId,
        peer: Rank,
        tag: u32,
        bytes: u64,
        mode: SendMode,
    },
    /// `bytes` replaces the status where libraries do not fill that in.
    Receive {
        comm: CommId,
        source: Sender,
        tag: Option<u32>,
        bytes: Option<u64>,
    },
    Collective {
        op: CollectiveOp,
        comm: CommId,
        root: Option<Rank>,
        bytes: CollectiveBytes,
        sources: Option<GroupId>,
    },
    Transfer {
        op: RmaTransferOp,
        window: WindowId,
        target: Rank,
        sent: u64,
        received: u64,
    },
    Io {
        op: IoOp,
        file: FileId,
        bytes: u64,
        collective: bool,
    },
}

/// See [`Event::CollectiveEnd`].
#[derive(Clone, Copy, Default)]
pub struct CollectiveBytes {
    pub sent: u64,
    pub received: u64,
    pub payload: u64,
}

pub enum Sender {
    Rank(Rank),
    Any(Arc<Communicator>),
}

impl Sender {
    #[inline(always)]
    pub fn rank(&self) -> Option<Rank> {
        if let Self::Rank(rank) = self { Some(*rank) } else { None }
    }
}

impl Operation {
    #[inline(always)]
    pub fn begin(&self, call: &mut Call, request: Option<RequestId>) {
        let tick = call.entered;
        match *self {
            Self::Nothing => {}
            Self::Send { comm, peer, tag, bytes, mode } => {
                call.record_at(tick, Event::Send { comm, peer, tag, bytes, request, mode });
            }
            Self::Receive { comm, ref source, tag, .. } => {
                call.record_at(tick, Event::ReceivePost { comm, peer: source.rank(), tag, request });
            }
            Self::Collective { op, comm, root, sources, .. } => {
                sources.inspect(|&group| call.record_at(tick, Event::Sources { comm, group }));
                call.record_at(tick, Event::CollectiveBegin { op, comm, root, request });
            }
            Self::Transfer { op, window, target, sent, received } => {
                call.record_at(tick, Event::RmaTransfer { op, window, target, sent, received, request });
            }
            Self::Io { op, file, bytes, collective } => {
                call.record_at(tick, Event::IoBegin { op, file, bytes, collective, request });
            }
        }
    }

    #[inline(always)]
    pub fn end(&self, call: &mut Call, request: Option<RequestId>, status: impl FnOnce(&Call) -> Status) {
        match (self, request) {
            (&Self::Receive { comm, ref source, tag, bytes }, _) => {
                let unknown = |bytes| Status { source: -1, tag: -1, bytes, ..Status::default() };
                let status = bytes.map_or_else(|| status(call), unknown);
                let peer = match source {
                    Sender::Rank(rank) => Some(*rank),
                    Sender::Any(communicator) => communicator.peer(status.source),
                };
                match (peer, tag.or(status.tag.try_into().ok()), request) {
                    (Some(peer), Some(tag), _) => {
                        call.record(Event::Receive { comm, peer, tag, bytes: status.bytes, request });
                    }
                    (.., Some(request)) => call.record(Event::RequestComplete { request }),
                    _ => {}
                }
            }
            (&Self::Collective { op, comm, root, bytes: CollectiveBytes { sent, received, payload }, .. }, _) => {
                call.record(Event::CollectiveEnd { op, comm, root, sent, received, request, payload: Some(payload) });
            }
            (&Self::Io { op, file, bytes, .. }, _) => {
                let bytes = if bytes > 0 && call.succeeded() { status(call).bytes.min(bytes) } else { 0 };
                call.record(Event::IoEnd { op, file, bytes, request, offset: None, folded: 0 });
            }
            (Self::Send { .. } | Self::Transfer { .. }, Some(request)) => {
                call.record(Event::RequestComplete { request })
            }
            _ => {}
        }
    }

    /// Ends a blocking one that has not taken place.
    #[cold]
    pub fn refuse(&self, call: &mut Call) {
        match *self {
            Self::Send { comm, peer, tag, .. } => call.record(Event::RefusedSend { comm, peer, tag }),
            Self::Collective { comm, .. } => call.record(Event::RefusedCollective { comm }),
            _ => {}
        }
    }

    /// Follows the request that the call has made.
    #[inline(always)]
    pub fn track(self, call: &mut Call, tables: &mut Tables, form: Form) {
        let handle = call.handle_in(Parameter::Request, 0);
        let id = (form == Form::Immediate && !matches!(self, Self::Nothing))
            .then(|| tables.ids.take(call.thread.recorder.id));
        if id.is_some() {
            self.begin(call, id);
        }
        // Built where it will lie: a copy would have to wait for each of its fields to be stored.
        let place = tables.requests.add(handle, call.arguments.word(Parameter::Request));
        let (is_recorded, is_persistent) = (call.is_recorded, form == Form::Persistent);
        let request = Request { id, is_recorded, ..Request::new(self, is_persistent) };
        std::mem::forget(place.replace(request));
        if handle == call.mpi.abi.request_null {
            finish_null(call, tables);
        }
    }

    /// [`Self::track`], compiled apart for the usual case so that the operation stays in registers.
    #[inline(always)]
    pub fn track_any(operation: Option<Self>, call: &mut Call, tables: &mut Tables, form: Form) {
        match operation {
            Some(operation) => operation.track(call, tables, form),
            None => Request::new(Self::Nothing, form == Form::Persistent).store(call, tables),
        }
    }

    /// The first half of a call in any form.
    #[inline(always)]
    pub fn before(self, call: &mut Call, form: Form) -> Self {
        if form == Form::Blocking {
            self.begin(call, None);
        }
        self
    }

    /// The second half.
    #[inline(always)]
    pub fn after(self, call: &mut Call, form: Form) {
        match form {
            Form::Blocking if matches!(self, Self::Receive { .. }) && !call.took_message() => {}
            Form::Blocking if matches!(self, Self::Collective { .. }) && call.had_bad_argument() => self.refuse(call),
            Form::Blocking => self.end(call, None, |call| call.status(0)),
            _ if call.succeeded() => self.track(call, &mut tables::get(), form),
            _ => {}
        }
    }
}

/// Some libraries return the null request for what is complete already.
#[cold]
fn finish_null(call: &mut Call, tables: &mut Tables) {
    let place = tables.requests.find(call.mpi.abi.request_null, 0);
    if let Some(mut request) = place.and_then(|place| tables.requests.take(place)) {
        request.finish_rarely(call, &mut tables.ids, Status::default());
    }
}

pub struct Request {
    operation: Operation,
    /// While it is active.
    id: Option<RequestId>,
    is_recorded: bool,
    pub is_persistent: bool,
    may_be_cancelled: bool,
    /// Only a plain send or receive has one, which owns no memory and is not persistent.
    end: Option<KeptTemplate>,
    /// The receive of an `MPI_Isendrecv`.
    pub companion: Option<Box<Request>>,
}

impl Request {
    #[inline(always)]
    pub fn new(operation: Operation, is_persistent: bool) -> Self {
        Self {
            operation,
            id: None,
            is_recorded: false,
            is_persistent,
            may_be_cancelled: false,
            end: None,
            companion: None,
        }
    }

    /// One whose start has been recorded by a template.
    #[inline(always)]
    pub fn with_template(operation: Operation, id: RequestId, end: KeptTemplate) -> Self {
        Self { id: Some(id), is_recorded: true, end: Some(end), ..Self::new(operation, false) }
    }

    /// While it is active.
    #[inline(always)]
    pub fn template(&self) -> Option<(RequestId, KeptTemplate)> {
        self.id.zip(self.end)
    }

    #[inline(always)]
    pub fn is_receive(&self) -> bool {
        matches!(self.operation, Operation::Receive { .. })
    }

    /// While it is active.
    pub fn id(&self) -> Option<RequestId> {
        self.id
    }

    pub fn note_cancel(&mut self) {
        (self.may_be_cancelled, self.end) = (true, None);
    }

    #[inline(always)]
    pub fn start(&mut self, call: &mut Call, ids: &mut RequestIds) {
        if !matches!(self.operation, Operation::Nothing) {
            (self.id, self.is_recorded) = (Some(ids.take(call.thread.recorder.id)), call.is_recorded);
            self.operation.begin(call, self.id);
        }
    }

    #[inline(always)]
    pub fn owns_memory(&self) -> bool {
        self.companion.is_some() || matches!(self.operation, Operation::Receive { source: Sender::Any(_), .. })
    }

    pub fn store(self, call: &mut Call, tables: &mut Tables) {
        let handle = call.handle_in(Parameter::Request, 0);
        *tables.requests.add(handle, call.arguments.word(Parameter::Request)) = Some(self);
        if handle == call.mpi.abi.request_null {
            finish_null(call, tables);
        }
    }

    /// Records its completion, if it is active.
    #[inline(always)]
    pub fn finish(&mut self, call: &mut Call, ids: &mut RequestIds, status: impl Fn(&Call) -> Status) {
        if let Some(id) = self.id.take() {
            ids.give_back(id);
            if std::mem::take(&mut self.may_be_cancelled) && status(call).cancelled {
                self.record_if_begun(call, Event::RequestCancelled { request: id });
            } else if self.is_recorded || self.is_receive() {
                // A message counts even if its receive was posted during a pause, or its send would find no match.
                self.operation.end(call, Some(id), &status);
            }
        }
        if let Some(companion) = &mut self.companion {
            let status = status(call);
            companion.finish_rarely(call, ids, status);
        }
    }

    #[cold]
    #[inline(never)]
    pub fn finish_rarely(&mut self, call: &mut Call, ids: &mut RequestIds, status: Status) {
        self.finish(call, ids, |_| status);
    }

    /// The program has freed it, so its end will never be seen.
    pub fn abandon(&mut self, call: &mut Call, ids: &mut RequestIds) {
        if let Some(request) = self.id.take() {
            ids.give_back(request);
            self.record_if_begun(call, Event::RequestComplete { request });
        }
        self.companion.iter_mut().for_each(|companion| companion.abandon(call, ids));
    }

    fn record_if_begun(&self, call: &mut Call, event: Event) {
        if self.is_recorded {
            call.record(event);
        }
    }
}
