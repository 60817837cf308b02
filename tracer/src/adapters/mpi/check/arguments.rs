//! Single arguments that the standard forbids. Each check gives `None` once it has reported one.

use std::sync::Arc;

use rankline_mpi_abi::Handle;
use rankline_trace_format::{Operator, Problem};

use super::datatypes::Datatype;
use super::in_flight::Access;
use super::inspection::Inspection;
use super::layout::{Block, Buffer};
use crate::adapters::mpi::communicators::Communicator;
use crate::adapters::mpi::parameters::Parameter;
use crate::adapters::mpi::purpose::Purpose;
use crate::adapters::mpi::tables;

/// Every library takes tags up to here.
const PORTABLE_TAG: i32 = 32767;
/// No program has memory below this address.
const FIRST_PAGE: i64 = 4096;

impl Inspection<'_, '_> {
    /// The pointers through which the call answers.
    pub fn check_outputs(&mut self, purpose: Purpose) {
        let arguments = self.call.arguments;
        let is_null = |parameter| arguments.has(parameter) && arguments.word(parameter) == 0;
        let has_count = arguments.has(Parameter::Count);
        let is_empty = matches!(purpose, Purpose::Start | Purpose::Complete | Purpose::GiveTypes)
            && has_count
            && arguments.int(Parameter::Count) == 0;
        let lacks_one =
            [Parameter::Request, Parameter::Flag, Parameter::NewComm, Parameter::NewType].into_iter().any(is_null)
                || self.call.layout.status_ignore != 0 && is_null(Parameter::Status)
                || purpose == Purpose::MakeWindow && is_null(Parameter::Win);
        self.require(is_empty || !lacks_one, Problem::NullPointer, 0);
        if has_count && matches!(purpose, Purpose::Start | Purpose::Complete) {
            self.count(self.call.signed_count(Parameter::Count));
        }
    }

    pub fn live_communicator(&mut self, handle: Handle) -> Option<()> {
        self.require(self.call.mpi.could_be_live(handle, self.call.mpi.abi.comm_null), Problem::NullCommunicator, 0)?;
        if self.process.communicators.get(handle).is_none()
            && let Some(freed) = self.process.communicators.freed_at(handle)
        {
            self.report_with(Problem::FreedCommunicator, 0, freed);
            return None;
        }
        Some(())
    }

    /// The call's. It is also `None` for one whose members are not known.
    pub fn communicator(&mut self) -> Option<Arc<Communicator>> {
        let handle = self.call.handle(Parameter::Comm);
        self.live_communicator(handle)?;
        let communicator = tables::get().communicators.known(handle).cloned()?;
        self.operation().comm = Some(communicator.id);
        Some(communicator)
    }

    pub fn count(&mut self, count: i64) -> Option<u64> {
        self.require(count >= 0, Problem::NegativeCount, count).map(|()| count as u64)
    }

    pub fn rank(&mut self, rank: i32, communicator: &Communicator, problem: Problem) -> Option<u32> {
        let size = communicator.peers().len();
        let valid = u32::try_from(rank).ok().filter(|&rank| rank < size);
        if valid.is_none() {
            self.report_fully(problem, rank.into(), size.into(), None);
        }
        valid
    }

    pub fn tag(&mut self, tag: i32) -> Option<()> {
        if tag <= PORTABLE_TAG {
            return self.require(tag >= 0, Problem::BadTag, tag.into());
        }
        let (mpi, constants) = (self.call.mpi, self.constants);
        let largest = *self.process.largest_tag.get_or_insert_with(|| mpi.largest_tag(constants).unwrap_or(i32::MAX));
        if tag > largest {
            self.report_fully(Problem::BadTag, tag.into(), largest.into(), None);
        }
        (tag <= largest).then_some(())
    }

    /// One that is neither null nor freed.
    pub fn live_datatype(&mut self, handle: Handle) -> Option<()> {
        self.require(self.call.mpi.could_be_live(handle, self.call.mpi.abi.datatype_null), Problem::NullDatatype, 0)?;
        let freed = self.process.datatypes.derived.freed_at(handle);
        freed.inspect(|&freed| self.report_with(Problem::FreedDatatype, 0, freed));
        freed.is_none().then_some(())
    }

    /// That of `count` elements which are to be moved. Libraries and programs agree that none need no datatype.
    pub fn datatype(&mut self, handle: Handle, count: u64) -> Option<Arc<Datatype>> {
        if count == 0 {
            return Some(self.process.datatypes.empty.clone());
        }
        self.live_datatype(handle)?;
        let object = self.process.datatypes.derived.get(handle);
        if let Some(made) = object.filter(|object| !object.value.is_committed).map(|object| object.made) {
            self.report_with(Problem::UncommittedDatatype, 0, made);
        }
        self.process.datatypes.describe(self.call.mpi, handle)
    }

    pub fn data(&mut self, count: Parameter, datatype: Parameter) -> Option<(u64, Arc<Datatype>)> {
        let count = self.count(self.call.signed_count(count))?;
        Some((count, self.datatype(self.call.handle(datatype), count)?))
    }

    /// The call's operator, which is to be applied to `datatype`.
    pub fn operator(&mut self, datatype: &Datatype, is_one_sided: bool) -> Option<Operator> {
        let handle = self.call.handle(Parameter::Op);
        self.require(self.call.mpi.could_be_live(handle, self.constants.op_null), Problem::NullOperator, 0)?;
        let position = self.constants.operators.iter().position(|&predefined| predefined == handle);
        let operator = position.map_or(Operator::User, |position| Operator::from_number(position as u64 + 1));
        let is_allowed = match operator {
            Operator::User => !is_one_sided,
            Operator::Replace | Operator::NoOp => is_one_sided,
            _ => true,
        };
        self.require(is_allowed, Problem::UnfitOperator, operator as i64)?;
        if let Some(name) = datatype.refusing(operator) {
            self.report_fully(Problem::UnfitOperator, operator as i64, name.0 as i64, None);
        }
        Some(operator)
    }

    /// Notes that the call reads or writes `block`, counted from the address in `buffer`.
    pub fn access(&mut self, buffer: Parameter, block: Option<Block>, is_written: bool) -> Option<()> {
        let address = self.call.arguments.word(buffer);
        let buffer = Buffer::new(address, block?)?;
        self.require(address != self.call.mpi.abi.in_place, Problem::MisplacedInPlace, 0)?;
        self.require(address != 0 || buffer.hull.start >= FIRST_PAGE, Problem::NullBuffer, 0)?;
        let operation = self.operation();
        operation.accesses.push(Access { buffer, is_written, origin: operation.origin });
        Some(())
    }

    pub fn file_access(&mut self) -> Option<()> {
        self.data(Parameter::Count, Parameter::Datatype).map(drop)
    }
}
