//! Works out what an ending means from the thread that asks for it.

use std::io;
use std::time::Duration;

use rankline_trace_format::{EndingKind, ThreadId, ThreadKind, Ticks, property_names};

use super::row::Row;
use super::{Writer, identity};
use crate::core::clock;
use crate::core::flush::Request;

/// Whether the thread that asks for this ending has brought it about. Any thread may catch a signal from outside.
fn is_own_doing((kind, code): (EndingKind, u32)) -> bool {
    match kind {
        EndingKind::Signalled => EndingKind::OWN_SIGNALS.contains(&code),
        _ => matches!(kind, EndingKind::Exited | EndingKind::Aborted | EndingKind::MpiError),
    }
}

impl Writer {
    /// Notes which thread ends the process, and gives the ending to write.
    pub(super) fn judge(
        &mut self,
        ending: (EndingKind, u32),
        is_last: bool,
        request: Option<&Request>,
    ) -> io::Result<(EndingKind, u32)> {
        let asker = request.filter(|request| is_own_doing(ending) && request.thread_id as u32 != std::process::id());
        let row = match asker {
            Some(request) => self.rows.iter().position(|row| row.is_of(request.thread_id)),
            None => self.rows.iter().position(|row| row.thread() == ThreadId::MAIN),
        };
        let thread = if asker.is_some() { row.map(|row| self.rows[row].thread()) } else { Some(ThreadId::MAIN) };
        let Some(shard) = &mut self.shard else { return Ok(ending) };
        if std::mem::replace(&mut self.ending_thread, thread) != thread {
            let value = property_names::ending_thread_value(thread);
            shard.define(identity::property(property_names::ENDING_THREAD, value))?;
        }
        let mut row = row.map(|row| &mut self.rows[row]);
        if let Some(row) = row.as_mut().filter(|_| is_last && is_own_doing(ending)) {
            row.leave_loop_of_polls(shard)?;
        }
        // A worker runs the program's code, and not that of a library which gives up.
        let is_worker = row.is_some_and(|row| row.kind() == ThreadKind::OpenMpWorker);
        Ok(match ending {
            (EndingKind::Exited, status @ 1..)
                if is_last && !is_worker && self.is_main_thread_waiting(asker.is_none()) =>
            {
                (EndingKind::Abandoned, status)
            }
            other => other,
        })
    }

    /// As when Open MPI's own thread ends a rank that has lost its launcher.
    fn is_main_thread_waiting(&self, is_exiting_itself: bool) -> bool {
        /// A call that fails by its own fault does so sooner.
        const LONG: Duration = Duration::from_millis(200);
        let is_long_ago = |since: Ticks| since.0 + clock::ticks_in(LONG) < clock::now().0;
        let is_waiting = |main: &Row| {
            main.is_polling() && !is_exiting_itself || self.summary.blocked_since(main).is_some_and(is_long_ago)
        };
        self.rows.iter().find(|row| row.thread() == ThreadId::MAIN).is_some_and(is_waiting)
    }
}
