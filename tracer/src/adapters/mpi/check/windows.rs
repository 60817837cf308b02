//! Making and freeing windows, and the memory that they are given.
//!
//! The standard lets windows overlap while they are used in turn. So two that `MPI_Win_create` has made of the same
//! memory, for the same communicator, are reported unless the program is seen to do just that.

use std::ops::Range;

use rankline_mpi_abi::Handle;
use rankline_trace_format::{Event, Problem};

use super::epochs::Window;
use super::inspection::Inspection;
use crate::adapters::mpi::parameters::Parameter;
use crate::adapters::mpi::tables;

fn common_bytes(one: &Range<u64>, other: &Range<u64>) -> i64 {
    one.end.min(other.end).saturating_sub(one.start.max(other.start)) as i64
}

impl Inspection<'_, '_> {
    fn size(&mut self) -> Option<u64> {
        let size = self.call.arguments.word(Parameter::Size) as i64;
        self.require(size >= 0, Problem::BadWindowSize, size).map(|()| size as u64)
    }

    pub fn before_making_window(&mut self) -> Option<()> {
        self.communicator();
        self.call.arguments.has(Parameter::Size).then(|| self.size())??;
        let unit = self.call.signed_count(Parameter::DispUnit);
        self.require(unit > 0, Problem::BadDisplacementUnit, unit)
    }

    pub fn after_making_window(&mut self) {
        let (handle, arguments) = (self.call.handle_in(Parameter::Win, 0), self.call.arguments);
        let known = tables::get().windows.get(&handle).map(|window| (window.id, window.communicator.clone()));
        let Some((id, communicator)) = known else { return self.process.forget_window(handle) };
        let word = |parameter| if arguments.has(parameter) { arguments.word(parameter) as u64 } else { 0 };
        let (address, size) = (word(Parameter::Buf), word(Parameter::Size));
        let unit = if arguments.has(Parameter::DispUnit) { self.call.count(Parameter::DispUnit).max(1) } else { 0 };
        self.call.record(Event::WindowMemory { window: id, address: 0, size, unit });
        // A window at `MPI_BOTTOM` stands for all memory.
        let memory = if address == 0 || size == 0 { 0..0 } else { address..address.saturating_add(size) };
        let is_twin =
            |other: &Window| other.communicator.id == communicator.id && common_bytes(&other.memory, &memory) > 0;
        let twin = self.process.windows.iter().find(|(_, other)| is_twin(&other.value)).map(|(handle, _)| handle);
        let (attached, epochs) = Default::default();
        let place = self.place();
        self.process.windows.add(
            handle,
            place,
            Window { id, communicator, memory, attached, twin, is_used: false, epochs },
        );
        self.survey_if_due();
    }

    /// Reports the pairs that `handle` is one of, where `is_wrong` says so of the two.
    pub fn report_twins(&mut self, handle: Handle, is_wrong: impl Fn(&Window, &Window) -> bool) {
        let windows = &self.process.windows;
        let pairs = windows.iter().filter_map(|(later, window)| {
            let earlier = window.value.twin.filter(|&earlier| [earlier, later].contains(&handle))?;
            let (_, twin) = windows.iter().find(|&(other, _)| other == earlier)?;
            let bytes = common_bytes(&window.value.memory, &twin.value.memory);
            (bytes > 0 && is_wrong(&window.value, &twin.value)).then_some((later, window.made, twin.made, bytes))
        });
        for (later, made, other, bytes) in pairs.collect::<Vec<_>>() {
            self.process.windows.get(later).into_iter().for_each(|window| window.value.twin = None);
            self.report_at(made, Problem::WindowsOverlap, bytes, 0, Some(other));
        }
    }

    fn end_window(&mut self, handle: Handle) -> Option<()> {
        let epochs = &mut self.window(handle)?.epochs;
        let (open, ownerships) = (epochs.any_open(), epochs.end_transfers(None));
        ownerships.into_iter().for_each(|ownership| self.process.in_flight.abandon(ownership));
        open.inspect(|&(problem, place)| self.report_with(problem, 0, place));
        let object = self.process.windows.get(handle)?;
        let (made, address) = (object.made, object.value.memory.start);
        if self.is_out_of_scope(address as usize) {
            self.report_with(Problem::OutOfScope, 0, made);
        }
        self.report_twins(handle, |one, other| !(one.is_used && other.is_used));
        Some(())
    }

    pub fn free_window(&mut self) -> Option<()> {
        let (handle, place) = (self.call.handle_in(Parameter::Win, 0), self.place());
        self.end_window(handle)?;
        self.process.windows.free(handle, place);
        self.call.thread.mpi.check.freed = Some(handle);
        Some(())
    }

    /// At `MPI_Finalize`. A library may still unlock its own in a callback from there, so only transfers count.
    pub fn end_windows(&mut self) -> Option<()> {
        let windows = self.process.windows.iter().map(|(handle, window)| (handle, &window.value));
        let unfinished = windows.filter(|(_, window)| !window.epochs.transfers.is_empty());
        let handles: Vec<Handle> = unfinished.map(|(handle, _)| handle).collect();
        handles.into_iter().try_for_each(|handle| self.end_window(handle))
    }

    pub fn attach(&mut self) -> Option<()> {
        let (address, size, place) = (self.call.arguments.word(Parameter::Buf) as u64, self.size()?, self.place());
        let (window, end) =
            (self.window(self.call.handle(Parameter::Win)).filter(|_| size > 0)?, address.saturating_add(size));
        let nearest = window.attached.range(..end).next_back();
        let shared =
            nearest.map(|(&start, &(other_end, other))| (common_bytes(&(start..other_end), &(address..end)), other));
        window.attached.insert(address, (end, place));
        let event = Event::WindowMemory { window: window.id, address, size, unit: 0 };
        self.call.record(event);
        shared
            .filter(|&(bytes, _)| bytes > 0)
            .map(|(bytes, other)| self.report_with(Problem::AttachedTwice, bytes, other))
    }

    pub fn detach(&mut self) -> Option<()> {
        let address = self.call.arguments.word(Parameter::Buf) as u64;
        self.window(self.call.handle(Parameter::Win))?.attached.remove(&address).map(drop)
    }
}
