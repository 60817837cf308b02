//! The lock functions of the OpenMP API. They are wrapped on every runtime, because LLVM's reports a failed test as if
//! it were the start of a wait.

use std::ffi::CStr;
use std::sync::OnceLock;

use rankline_trace_format::{Event, LockId, Paradigm, Role};

use super::runtime::handled_by;
use crate::adapters::thread;
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::definitions::Region;
use crate::core::{clock, current};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Set,
    Test,
    Unset,
}

struct LockCall {
    action: Action,
    is_nestable: bool,
    region: OnceLock<Region>,
}

impl LockCall {
    const fn new(action: Action, is_nestable: bool) -> Self {
        Self { action, is_nestable, region: OnceLock::new() }
    }

    /// Fortran's functions share the regions of C's.
    fn region(&self, name: &CStr) -> Region {
        let name = || name.to_str().unwrap_or_default().trim_end_matches('_');
        *self.region.get_or_init(|| Region::new(name(), Paradigm::OpenMp, Role::Lock, None))
    }
}

extern "C-unwind" fn lock_call(call: Arguments, binding: &'static Binding<LockCall>) -> Outcome {
    let (function, lock) = (binding.details, LockId(call.word(0) as u64));
    let begun = thread::with(|thread| {
        let tick = clock::now();
        // A test is recorded only if it succeeds: a loop of failed ones would fill the trace.
        if function.action != Action::Test {
            let site = thread.recorder.sites.of_call(call.frame());
            thread.recorder.enter_construct(function.region(binding.name), Role::Lock, site, tick);
        }
        if function.action == Action::Unset {
            let held = &mut thread.openmp.nested_locks;
            held.iter().rposition(|&other| other == lock).map(|position| held.remove(position));
            if !held.contains(&lock) {
                thread.record_in_frame(tick, Event::LockReleased { lock });
            }
        }
        tick
    });
    let Some(entered) = begun else { return binding.pass_on() };
    // One form may be written in terms of another.
    let result = current::unrecorded(|| call.call(binding.definition));
    thread::with(|thread| {
        if function.action == Action::Test {
            if result as i32 == 0 {
                return;
            }
            let site = thread.recorder.sites.of_call(call.frame());
            thread.recorder.enter_construct(function.region(binding.name), Role::Lock, site, entered);
        }
        let tick = clock::now();
        if function.action != Action::Unset {
            if !thread.openmp.nested_locks.contains(&lock) {
                thread.record_in_frame(tick, Event::LockAcquired { lock });
            }
            thread.openmp.nested_locks.extend(function.is_nestable.then_some(lock));
        }
        thread.recorder.leave_construct(Role::Lock, tick);
    });
    Outcome::returning(result)
}

pub static LOCKS: &[Interception] = handled_by!(lock_call: LockCall {
    "omp_set_lock" "omp_set_lock_" => LockCall::new(Action::Set, false);
    "omp_test_lock" "omp_test_lock_" => LockCall::new(Action::Test, false);
    "omp_unset_lock" "omp_unset_lock_" => LockCall::new(Action::Unset, false);
    "omp_set_nest_lock" "omp_set_nest_lock_" => LockCall::new(Action::Set, true);
    "omp_test_nest_lock" "omp_test_nest_lock_" => LockCall::new(Action::Test, true);
    "omp_unset_nest_lock" "omp_unset_nest_lock_" => LockCall::new(Action::Unset, true);
});
