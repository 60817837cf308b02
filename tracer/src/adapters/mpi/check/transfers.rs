//! The arguments of puts, gets and accumulations.

use std::sync::Arc;

use rankline_trace_format::RmaTransferOp::{self, *};
use rankline_trace_format::{Elements, Event, Operator, Problem, Rank, WindowId};

use super::datatypes::Datatype;
use super::inspection::Inspection;
use crate::adapters::mpi::parameters::Parameter;
use crate::adapters::mpi::purpose::Form;

type Data = (u64, Arc<Datatype>);

impl Inspection<'_, '_> {
    pub fn before_transfer(&mut self, op: RmaTransferOp) -> Option<()> {
        let (handle, place) = (self.call.handle(Parameter::Win), self.place());
        let communicator = self.window(handle)?.communicator.clone();
        let target = self.target(&communicator)?;
        let window = self.window(handle)?;
        let (id, is_admitted) = (window.id, window.epochs.admit(target, &communicator, place));
        window.is_used = true;
        self.require(is_admitted, Problem::OutsideEpoch, target.into());

        self.operation().origin = Some([id.0, self.call.arguments.word(Parameter::TargetDisp) as u64, 0]);
        let at_target = self.side(op, Parameter::TargetCount, Parameter::TargetType)?;
        self.note_target(id, communicator.local.get(target)?, &at_target);
        let operator =
            if self.call.arguments.has(Parameter::Op) { self.operator(&at_target.1, true)? } else { Operator::None };
        if operator != Operator::NoOp {
            let at_origin = self.side(op, Parameter::Count, Parameter::Datatype)?;
            self.note_side(Parameter::Buf, &at_origin, &at_target, op == Get);
        }
        // Only the origin must lie apart from the result.
        let address = |buffer| self.call.arguments.word(buffer);
        if op == CompareAndSwap && address(Parameter::CompareBuf) != address(Parameter::ResultBuf) {
            self.access(Parameter::CompareBuf, at_target.1.block(0, 1), false);
        }
        if self.call.arguments.has(Parameter::ResultBuf) {
            let result = self.side(op, Parameter::ResultCount, Parameter::ResultType)?;
            self.note_side(Parameter::ResultBuf, &result, &at_target, true);
        }
        self.begin_operation(Form::Immediate);
        // No call will complete it.
        if !is_admitted {
            self.operation().accesses.clear();
        }
        Some(())
    }

    /// The atomic calls have one element of one datatype on every side.
    fn side(&mut self, op: RmaTransferOp, count: Parameter, datatype: Parameter) -> Option<Data> {
        if matches!(op, FetchAndOp | CompareAndSwap) {
            return Some((1, self.datatype(self.call.handle(Parameter::Datatype), 1)?));
        }
        self.data(count, datatype)
    }

    fn note_target(&mut self, window: WindowId, target: Rank, (count, datatype): &Data) -> Option<()> {
        let extents = Some(datatype.extents).filter(|extents| extents.size > 0)?;
        let last = i64::try_from(count.checked_sub(1)?).ok()?.checked_mul(extents.extent)?;
        let start = extents.true_start.checked_add(last.min(0))?;
        let end = extents.true_start.checked_add(extents.true_extent)?.checked_add(last.max(0))?;
        let displacement = self.call.arguments.word(Parameter::TargetDisp) as i64;
        self.operation().events.push(Event::TargetMemory { window, target, displacement, start, end });
        Some(())
    }

    fn note_side(&mut self, buffer: Parameter, own: &Data, at_target: &Data, is_written: bool) {
        let sides = if is_written { [at_target, own] } else { [own, at_target] };
        let [sent, received] = sides.map(|(count, datatype)| datatype.elements(*count));
        if sent != received {
            let (
                Elements { signature: sent, count: sent_count },
                Elements { signature: received, count: received_count },
            ) = (sent, received);
            self.operation().events.push(Event::TypedTransfer { sent, sent_count, received, received_count });
        }
        self.access(buffer, own.1.block(0, own.0), is_written);
    }

    pub fn after_transfer(&mut self, form: Form) {
        let (handle, target) = (self.call.handle(Parameter::Win), self.call.int(Parameter::TargetRank) as u32);
        let request = (form == Form::Immediate).then(|| self.call.handle_in(Parameter::Request, 0));
        if self.operation().accesses.is_empty() || request == Some(self.call.mpi.abi.request_null) {
            return;
        }
        let ownerships = self.take_buffers();
        let Some(window) = self.process.windows.get(handle) else {
            return ownerships.into_iter().for_each(|ownership| self.process.in_flight.abandon(ownership));
        };
        let is_first = window.value.epochs.transfers.is_empty();
        let pending = window.value.epochs.transfers.entry(target).or_default();
        // Those that their requests have ended would pile up in an epoch that lasts for the whole run.
        if pending.len() == pending.capacity() {
            pending.retain(|&ownership| self.process.in_flight.holds(ownership));
            pending.reserve(pending.len());
        }
        pending.extend(&ownerships);
        request.inspect(|&request| self.process.requests.add(request, ownerships));
        if is_first {
            self.report_twins(handle, |one, other| {
                !one.epochs.transfers.is_empty() && !other.epochs.transfers.is_empty()
            });
        }
    }
}
