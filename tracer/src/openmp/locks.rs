//! The lock functions of the OpenMP API. They are wrapped on every runtime, because LLVM's reports a failed test as if
//! it were the start of a wait.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use rankline_mpi_abi::loader::Scope;
use rankline_trace_format::{Event, LockId, Paradigm, Role};

use super::runtime::{Function, Runtime, export_from_runtime};
use crate::export::{Arguments, Export, Outcome};
use crate::names::Region;
use crate::{clock, system, thread};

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
    /// It serves every caller, so the slow search for a runtime can stop.
    has_stand_in: AtomicBool,
}

impl LockCall {
    const fn new(action: Action, is_nestable: bool) -> Self {
        Self { action, is_nestable, region: OnceLock::new(), has_stand_in: AtomicBool::new(false) }
    }

    /// Fortran's functions share the regions of C's.
    fn region(&self, export: &Export<Function<Self>>) -> Region {
        let name = || export.next.name.to_str().unwrap_or_default().trim_end_matches('_');
        *self.region.get_or_init(|| Region::new(name(), Paradigm::OpenMp, Role::Lock, None))
    }
}

/// Serial builds link stand-ins for the locks. Or they call a weak reference if it is not null, and ours is not: then
/// the lock does nothing, and a test succeeds.
#[cold]
fn without_runtime(export: &Export<Function<LockCall>>) -> Outcome {
    let has_stand_in = &export.details.details.has_stand_in;
    if !has_stand_in.load(Relaxed) && system::keeping_errno(|| Scope::NEXT.symbol(export.next.name)).is_some() {
        has_stand_in.store(true, Relaxed);
    }
    export.next.address().map_or(Outcome::returning(1), Outcome::passing_on_to)
}

extern "C-unwind" fn lock_call(call: Arguments, export: &'static Export<Function<LockCall>>) -> Outcome {
    let (function, lock) = (&export.details.details, LockId(call.word(0) as u64));
    let resolved = (!function.has_stand_in.load(Relaxed)).then(|| Runtime::resolve(export, call.return_address()));
    let Some((_, next)) = resolved.flatten() else { return without_runtime(export) };
    let begun = thread::with(|thread| {
        let tick = clock::now();
        // A test is recorded only if it succeeds: a loop of failed ones would fill the trace.
        if function.action != Action::Test {
            let site = thread.sites.of_call(call);
            thread.enter_construct(function.region(export), Role::Lock, site, tick);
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
    let Some(entered) = begun else { return Outcome::passing_on_to(next) };
    // One form may be written in terms of another.
    let result = thread::unrecorded(|| call.call(next));
    thread::with(|thread| {
        if function.action == Action::Test {
            if result as i32 == 0 {
                return;
            }
            let site = thread.sites.of_call(call);
            thread.enter_construct(function.region(export), Role::Lock, site, entered);
        }
        let tick = clock::now();
        if function.action != Action::Unset {
            if !thread.openmp.nested_locks.contains(&lock) {
                thread.record_in_frame(tick, Event::LockAcquired { lock });
            }
            thread.openmp.nested_locks.extend(function.is_nestable.then_some(lock));
        }
        thread.leave_construct(Role::Lock, tick);
    });
    Outcome::returning(result)
}

export_from_runtime!(lock_call: LockCall {
    "omp_set_lock" "omp_set_lock_" => LockCall::new(Action::Set, false);
    "omp_test_lock" "omp_test_lock_" => LockCall::new(Action::Test, false);
    "omp_unset_lock" "omp_unset_lock_" => LockCall::new(Action::Unset, false);
    "omp_set_nest_lock" "omp_set_nest_lock_" => LockCall::new(Action::Set, true);
    "omp_test_nest_lock" "omp_test_nest_lock_" => LockCall::new(Action::Test, true);
    "omp_unset_nest_lock" "omp_unset_nest_lock_" => LockCall::new(Action::Unset, true);
});
