//! Reads the arguments of a call in the terms of its MPI library, and records events for it.

use rankline_mpi_abi::{Abi, Handle, Library, Status};
use rankline_trace_format::{Event, Ticks};

use super::parameters::{NamedArguments, Parameter};
use crate::adapters::thread::Thread;
use crate::core::shared::instruction;

/// One call as a handler sees it.
pub struct Call<'a> {
    pub thread: &'a mut Thread,
    pub mpi: &'static Library,
    /// The library's ABI but for its predefined handles. It is a constant in a typed wrapper.
    pub layout: &'static Abi,
    pub arguments: NamedArguments,
    pub is_large: bool,
    pub is_recorded: bool,
    pub entered: Ticks,
    /// The entry before the real call, the return after it.
    pub now: Ticks,
    /// What the real call returned.
    pub code: i32,
}

impl Call<'_> {
    #[inline(always)]
    pub fn record(&mut self, event: Event) {
        self.record_at(self.now, event);
    }

    #[inline(always)]
    pub fn record_at(&mut self, tick: Ticks, event: Event) {
        if self.is_recorded || event.channel().or(event.refused_channel()).is_some() {
            self.thread.recorder.push(tick, if self.is_recorded { 0 } else { instruction::SKIP }, event);
        }
    }

    #[inline(always)]
    pub fn succeeded(&self) -> bool {
        self.code == 0
    }

    /// After any other error the rank may have taken part in a collective.
    #[inline(always)]
    pub fn had_bad_argument(&self) -> bool {
        !self.succeeded() && self.mpi.error_class(self.code) <= self.mpi.abi.err_arg
    }

    /// A message that is too long for its buffer is received all the same.
    #[inline(always)]
    pub fn took_message(&self) -> bool {
        self.succeeded() || self.mpi.error_class(self.code) == self.mpi.abi.err_truncate
    }

    #[inline(always)]
    pub fn int(&self, parameter: Parameter) -> i32 {
        self.arguments.int(parameter)
    }

    #[inline(always)]
    pub fn handle(&self, parameter: Parameter) -> Handle {
        self.layout.handle(self.arguments.word(parameter))
    }

    #[inline(always)]
    pub fn handle_in(&self, parameter: Parameter, index: usize) -> Handle {
        self.arguments.handle_in(self.layout, parameter, index)
    }

    #[inline(always)]
    pub fn signed_count(&self, parameter: Parameter) -> i64 {
        if self.is_large { self.arguments.word(parameter) as i64 } else { self.int(parameter).into() }
    }

    #[inline(always)]
    pub fn count(&self, parameter: Parameter) -> u64 {
        self.signed_count(parameter).max(0) as u64
    }

    pub fn signed_count_in(&self, parameter: Parameter, index: usize) -> i64 {
        let Self { arguments, .. } = self;
        if self.is_large {
            arguments.element(parameter, index)
        } else {
            arguments.element::<i32>(parameter, index).into()
        }
    }

    pub fn count_in(&self, parameter: Parameter, index: usize) -> u64 {
        self.signed_count_in(parameter, index).max(0) as u64
    }

    #[inline(always)]
    pub fn size_of(&self, count: u64, datatype: Handle) -> u64 {
        // SAFETY: the program passes this datatype for elements that exist, so it has to be live.
        if count == 0 { 0 } else { count.saturating_mul(unsafe { self.mpi.type_size(self.layout, datatype) }) }
    }

    #[inline(always)]
    pub fn bytes(&self, count: Parameter, datatype: Parameter) -> u64 {
        self.size_of(self.count(count), self.handle(datatype))
    }

    /// Has the library fill in `count` statuses even if the program does not want them.
    #[inline(always)]
    pub fn require_statuses(&mut self, count: usize) {
        if self.arguments.word(Parameter::Status) == self.layout.status_ignore {
            let (statuses, words) = (&mut self.thread.mpi.statuses, count.max(1) * self.layout.status_size.div_ceil(8));
            if statuses.len() < words {
                statuses.resize(words, 0);
            }
            self.arguments.replace(Parameter::Status, statuses.as_mut_ptr() as usize);
        }
    }

    #[inline(always)]
    pub fn status(&self, index: usize) -> Status {
        match self.arguments.word(Parameter::Status) {
            0 | 1 => Status::default(),
            // SAFETY: the library has just filled in this status.
            array => unsafe { self.mpi.status_at(self.layout, array, index) },
        }
    }
}
