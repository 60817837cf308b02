//! Reads file calls: what each file was used for, and where the calls outside MPI were made.

use rankline_trace_format::{Event, IoOp, Nanos, RegionId, SiteId, TimeRange};

use super::Reading;
use super::row::Open;
use super::usage::CallUsage;
use crate::catalog::TimeClass;
use crate::diagnosis::run_sums::{FileUse, LARGE_ACCESS_BYTES, Transfers};
use crate::events::LentStep;

#[derive(Default)]
pub(super) struct FileCalls {
    /// The outermost outside MPI, with its entry and the depth of the stack.
    open: Option<(CallUsage, Nanos, usize)>,
    /// The last beginning or end of an operation, not held to the window.
    since: Option<Nanos>,
}

fn file_use(op: IoOp, calls: u64, bytes: u64, time: Nanos) -> FileUse {
    let moved = |wanted| if op == wanted { Transfers { count: calls, bytes } } else { Transfers::default() };
    FileUse {
        read: moved(IoOp::Read),
        written: moved(IoOp::Write),
        opens: if op == IoOp::Open { calls } else { 0 },
        time_ns: time.0.into(),
        metadata_ns: if matches!(op, IoOp::Read | IoOp::Write | IoOp::Flush) { 0 } else { time.0.into() },
        large_ns: if bytes / calls.max(1) >= LARGE_ACCESS_BYTES { time.0.into() } else { 0 },
        ranks: 0,
    }
}

impl Reading<'_> {
    pub(super) fn enter_file_call(&mut self, region: RegionId, site: Option<SiteId>, depth: usize) {
        let call = CallUsage { region, site, calls: 1, ..CallUsage::default() };
        self.row.files.open.get_or_insert((call, self.row.now, depth));
    }

    #[inline(always)]
    pub(super) fn leave_file_call(&mut self, depth: usize) {
        if let Some((call, entered, _)) = self.row.files.open.take_if(|(.., own)| *own > depth) {
            let time = self.row.now - entered;
            if self.row.is_selected && (self.row.is_inside || time.0 > 0) {
                let usage = self.scratch.calls.of(call.region, call.site);
                usage.calls = usage.calls.saturating_add(call.calls);
                usage.bytes = usage.bytes.saturating_add(call.bytes);
                usage.time += time;
            }
        }
    }

    pub(super) fn take_file_operation(&mut self, step: LentStep) {
        // MPI has told of the same bytes.
        if self.row.open == Open::Mpi && self.row.state.is_some_and(|state| self.class(state) == TimeClass::Io) {
            return;
        }
        let is_counted = self.row.is_counted();
        let files = &mut self.row.files;
        match *step.event {
            Event::IoBegin { request, .. } => files.since = request.is_none().then_some(step.time),
            Event::IoEnd { op, file, bytes, request, folded, .. } => {
                let since = files.since.replace(step.time).filter(|_| request.is_none());
                let (span, calls) = (TimeRange::new(since.unwrap_or(step.time), step.time), folded.saturating_add(1));
                if let Some((call, ..)) = &mut files.open {
                    call.bytes = call.bytes.saturating_add(if is_counted { bytes } else { 0 });
                    call.calls =
                        call.calls.saturating_add(if self.row.state == Some(call.region) { folded } else { 0 });
                }
                let uses = self.sums.files.entry(self.context.first_files[file.0 as usize]).or_default();
                uses.whole_trace.add(file_use(op, calls, bytes, span.duration()));
                uses.whole_trace.ranks = 1;
                let time = span.intersection(self.window).duration();
                if is_counted || self.row.is_selected && time.0 > 0 {
                    uses.judged.add(if is_counted {
                        file_use(op, calls, bytes, time)
                    } else {
                        file_use(op, 0, 0, time)
                    });
                    uses.judged.ranks = 1;
                }
            }
            _ => {}
        }
        self.take_operation(step.event);
    }
}
