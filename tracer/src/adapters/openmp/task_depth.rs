//! Keeps deeply nested tasks from overflowing the stack. With libgomp each level has the tracer's frames in it too.

use crate::adapters::thread::Thread;
use crate::core::notices::SingleNotice;
use crate::core::system;

/// Measured for a task and its `taskwait`.
const STACK_BYTES_PER_LEVEL: usize = 1200;
/// The tracer takes no more than this part of a thread's stack.
const STACK_SHARE: usize = 16;
/// So shallow that the stack's size need not be asked for.
const SHALLOW: usize = 8;
/// Two frames for each level stay within the depth that a trace can hold.
const DEEPEST: usize = 400;

impl Thread {
    /// Whether a task or a wait for tasks that begins now has to be left out.
    #[inline(always)]
    pub(super) fn are_tasks_too_deep(&mut self) -> bool {
        self.openmp.tasks.len() >= SHALLOW && self.is_beyond_task_limit()
    }

    #[cold]
    fn is_beyond_task_limit(&mut self) -> bool {
        static TOO_DEEP: SingleNotice = SingleNotice::new(
            "some tasks were nested too deeply for their thread's stack, and appear as part of the task around them; \
             raise `ulimit -s` and OMP_STACKSIZE to see them",
        );
        let limit = || (system::stack_bytes() / STACK_SHARE / STACK_BYTES_PER_LEVEL).min(DEEPEST);
        let is_beyond = self.openmp.tasks.len() >= *self.openmp.task_limit.get_or_insert_with(limit);
        if is_beyond {
            TOO_DEEP.give();
        }
        is_beyond
    }
}
