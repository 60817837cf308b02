//! The arguments of sends, receives and probes.

use rankline_trace_format::{Elements, Event, Problem, RequestId};

use super::inspection::Inspection;
use crate::adapters::mpi::communicators::Communicator;
use crate::adapters::mpi::parameters::Parameter::{self, *};
use crate::adapters::mpi::purpose::Form;
use crate::adapters::mpi::tables;

/// The buffer, the count and the datatype of a message.
type Contents = [Parameter; 3];

const ONLY: Contents = [Buf, Count, Datatype];

impl Inspection<'_, '_> {
    /// Says whether there is a message, which `MPI_PROC_NULL` has not.
    fn envelope(&mut self, communicator: &Communicator, is_sent: bool, tag: Parameter) -> Option<bool> {
        let (abi, peer, tag) =
            (self.call.layout, self.call.int(if is_sent { Dest } else { Source }), self.call.int(tag));
        if peer == abi.proc_null {
            return Some(false);
        }
        if is_sent || peer != abi.any_source {
            self.rank(peer, communicator, Problem::BadRank)?;
        }
        if is_sent || tag != abi.any_tag {
            self.tag(tag)?;
        }
        self.operation().origin = Some([communicator.id.0, peer as u64, tag as u64]);
        Some(true)
    }

    fn contents(
        &mut self,
        [buffer, count, datatype]: Contents,
        is_sent: bool,
        request: Option<RequestId>,
    ) -> Option<()> {
        let (count, datatype) = self.data(count, datatype)?;
        let Elements { signature, count: elements } = datatype.elements(count);
        self.operation().events.push(Event::TypedMessage { is_sent, signature, count: elements, request });
        self.access(buffer, datatype.block(0, count), !is_sent)
    }

    fn message(&mut self, communicator: &Communicator, is_sent: bool, contents: Contents, tag: Parameter) {
        if self.envelope(communicator, is_sent, tag) == Some(true) {
            self.contents(contents, is_sent, None);
        }
    }

    pub fn send(&mut self, form: Form) -> Option<()> {
        let communicator = self.communicator()?;
        self.message(&communicator, true, ONLY, Tag);
        self.begin_operation(form);
        Some(())
    }

    pub fn receive(&mut self, form: Form) -> Option<()> {
        let communicator = self.communicator()?;
        self.message(&communicator, false, ONLY, Tag);
        self.begin_operation(form);
        Some(())
    }

    pub fn send_and_receive(&mut self, form: Form) -> Option<()> {
        let communicator = self.communicator()?;
        if self.call.arguments.has(Buf) {
            self.message(&communicator, true, ONLY, SendTag);
            self.message(&communicator, false, ONLY, RecvTag);
            // The one buffer is read and then written.
            let accesses = &mut self.operation().accesses;
            accesses.drain(..accesses.len().saturating_sub(1));
        } else {
            self.message(&communicator, true, [SendBuf, SendCount, SendType], SendTag);
            self.message(&communicator, false, [RecvBuf, RecvCount, RecvType], RecvTag);
        }
        self.begin_operation(form);
        Some(())
    }

    pub fn receive_matched(&mut self, form: Form) -> Option<()> {
        let request = {
            let messages = &mut tables::get().messages;
            let place = messages.find(self.call.handle_in(Message, 0), self.call.arguments.word(Message))?;
            messages.at(place).id()?
        };
        self.contents(ONLY, false, Some(request));
        self.begin_operation(form);
        Some(())
    }

    pub fn probe(&mut self) -> Option<()> {
        let communicator = self.communicator()?;
        self.envelope(&communicator, false, Tag).map(drop)
    }
}
