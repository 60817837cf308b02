//! Making and freeing communicators, and the objects of any kind that pile up.

use rankline_mpi_abi::UNDEFINED;
use rankline_trace_format::Problem;

use super::inspection::Inspection;
use crate::adapters::mpi::parameters::Parameter;
use crate::adapters::mpi::tables;

/// So many objects from one place may be left over, and one more for each rank: programs make one for every peer.
const FEW: u64 = 32;
/// The MPICH family ends a process at about 2,000 communicators, so piles are looked for from here on.
const FIRST_SURVEY: usize = 1024;

impl Inspection<'_, '_> {
    pub fn before_making_communicator(&mut self) -> Option<()> {
        let arguments = self.call.arguments;
        if arguments.has(Parameter::Color) {
            let colour = arguments.int(Parameter::Color);
            self.require(colour >= 0 || colour == UNDEFINED, Problem::BadColour, colour.into());
        }
        arguments.has(Parameter::Comm).then(|| self.communicator())?.map(drop)
    }

    pub fn after_making_communicator(&mut self) {
        let (handle, place) = (self.call.handle_in(Parameter::NewComm, 0), self.place());
        if handle != self.call.mpi.abi.comm_null {
            self.process.communicators.add(handle, place, ());
            self.survey_if_due();
        }
    }

    pub fn free_communicator(&mut self) -> Option<()> {
        let (handle, abi) = (self.call.handle_in(Parameter::Comm, 0), &self.call.mpi.abi);
        self.live_communicator(handle)?;
        self.require(handle != abi.comm_world && handle != abi.comm_self, Problem::FreesPredefined, 0)?;
        let place = self.place();
        self.process.communicators.free(handle, place);
        self.call.thread.mpi.check.freed = Some(handle);
        Some(())
    }

    pub fn survey_if_due(&mut self) {
        let process = &mut *self.process;
        let objects = process.communicators.len() + process.datatypes.derived.len() + process.windows.len();
        if objects >= FIRST_SURVEY.max(2 * process.surveyed) {
            process.surveyed = objects;
            self.report_piles(Problem::PilingUp);
        }
    }

    pub fn report_piles(&mut self, problem: Problem) {
        let ranks =
            tables::get().communicators.known(self.call.mpi.abi.comm_world).map_or(0, |world| world.local.len());
        let (few, process) = (FEW + u64::from(ranks), &*self.process);
        let mut piles =
            [process.communicators.piles(few), process.datatypes.derived.piles(few), process.windows.piles(few)]
                .concat();
        piles.sort_unstable();
        piles.into_iter().for_each(|(place, count)| self.report_with(problem, count as i64, place));
    }
}
