//! What happens around every file call that is recorded.

use std::sync::OnceLock;

use rankline_trace_format::{FileId, IoOp, Paradigm, Role, Ticks};

use super::early;
use crate::adapters::mpi;
use crate::adapters::thread::{self, Thread};
use crate::binding::Arguments;
use crate::core::definitions::Region;
use crate::core::file_calls::{Kind, Visit};
use crate::core::frames::{Frame, Opener};
use crate::core::shared::instruction;
use crate::core::{clock, current, recording, system};

pub struct Function {
    name: &'static str,
    pub op: IoOp,
    region: OnceLock<Region>,
}

impl Function {
    pub const fn new(name: &'static str, op: IoOp) -> Self {
        Self { name, op, region: OnceLock::new() }
    }

    #[inline(always)]
    pub fn region(&self) -> Region {
        *self.region.get_or_init(|| Region::new(self.name, Paradigm::Io, Role::FileIo, None))
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

/// Whether this thread's file calls may be of interest now.
#[inline(always)]
pub fn is_watching() -> bool {
    !recording::is_over() && !current::is_inside_tracer() && (recording::has_started() || early::is_wanted())
}

/// Runs `work`, which allocates and takes the tracer's locks.
pub fn aside<T>(work: impl FnOnce() -> Option<T>) -> Option<T> {
    let work = std::panic::AssertUnwindSafe(work);
    system::keeping_errno(|| current::unrecorded(|| std::panic::catch_unwind(work).ok()?))
}

/// What a call has moved.
#[derive(Clone, Copy, Default)]
pub struct Moved {
    pub bytes: u64,
    pub offset: Option<u64>,
}

/// A call whose beginning has been recorded, or noted for later.
#[derive(Clone, Copy)]
pub struct Begun {
    function: &'static Function,
    file: FileId,
    asked: u64,
    /// For one that is made before the recording.
    early: Option<Ticks>,
}

fn word(function: &Function) -> u64 {
    (function.op as u64) << 32 | u64::from(function.region().id.0)
}

impl Begun {
    /// `None` for a call that is not recorded.
    #[inline(always)]
    pub fn new(call: Arguments, function: &'static Function, file: FileId, asked: u64) -> Option<Self> {
        let mut begun = Self { function, file, asked, early: None };
        if recording::has_started() {
            // The threads that MPI starts for itself read its settings.
            let is_mpis = mpi::is_starting_or_ending() && thread::with_existing(|it| it.has_events()) != Some(true);
            let mut is_recorded = false;
            if !is_mpis {
                thread::with(|thread| is_recorded = begun.enter(thread, call));
            }
            is_recorded.then_some(begun)
        } else {
            begun.early = Some(aside(early::begin)?);
            Some(begun)
        }
    }

    #[inline(always)]
    fn enter(self, thread: &mut Thread, call: Arguments) -> bool {
        let (opener, recorder) = (Opener::FileCall(self.function.op, self.file), &mut thread.recorder);
        // A tool that wraps the function calls the C library's in turn.
        let is_repeated = recorder.frames.last().is_some_and(|frame| frame.opener == opener);
        if is_repeated || thread.mpi.is_in_call() && !thread.mpi.is_in_file_call() || !recorder.is_recording() {
            return false;
        }
        let region = self.function.region();
        if region.is_excluded {
            return false;
        }
        let site = if thread.mpi.is_in_call() { None } else { recorder.sites.of_call(call.frame()) };
        let (entered, site) = (clock::now(), site.map_or(0, |site| u64::from(site.0) + 1));
        recorder.frames.push(Frame {
            region: region.id,
            is_recorded: true,
            entered,
            opener,
            stack: call.stack_address(),
        });
        let words = [word(self.function), self.file.0.into(), self.asked, site];
        recorder.incidentally(|it| it.instruct_at_edge(entered, instruction::BEGIN_FILE_CALL, words, true));
        true
    }

    #[inline(always)]
    pub fn end(self, moved: impl FnOnce() -> Moved) {
        let Self { function, file, asked, early } = self;
        let left = clock::now();
        if let Some(entered) = early {
            aside(|| {
                let (kind, Moved { bytes, offset }) = (Kind { function, site: None, op: function.op, file }, moved());
                let ticks = left.0.saturating_sub(entered.0);
                early::keep(Visit { kind, entered, ticks, asked, moved: bytes, offset, folded: 0 });
                Some(())
            });
            return;
        }
        thread::with(
            #[inline(always)]
            |thread| {
                let (recorder, Moved { bytes, offset }) = (&mut thread.recorder, moved());
                let is_own = |frame: &Frame| frame.opener == Opener::FileCall(function.op, file);
                let Some(position) = recorder.frames.iter().rposition(is_own) else { return };
                if position + 1 < recorder.frames.len() {
                    recorder.leave_frames_above(position + 1, left);
                }
                recorder.frames.pop();
                let words = [word(function), file.0.into(), bytes, offset.map_or(0, |offset| offset.wrapping_add(1))];
                recorder.incidentally(|it| it.instruct_at_edge(left, instruction::END_FILE_CALL, words, false));
            },
        );
    }
}
