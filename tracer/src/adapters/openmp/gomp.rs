//! The entry points of GCC's libgomp. GCC computes static loops itself, so those show only as their barrier, which
//! looks like an explicit one.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;

use rankline_trace_format::{LockId, Role};

use super::Construct::{self, *};
use super::runtime::{Runtime, handled_by};
use super::team::Team;
use crate::adapters::thread::{self, Thread};
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::clock;

pub type Body = extern "C-unwind" fn(usize);

/// What the threads of a team get in place of the program's data.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Launch {
    /// `GOMP_parallel_reductions` reads the first word of the data.
    first_word: usize,
    body: Body,
    data: usize,
    runtime: &'static Runtime,
    team: &'static Team,
    /// The loop or the sections of a combined construct.
    work: Option<Construct>,
    /// The team's size if it is sure beforehand. For a worker to ask costs a cache miss.
    size: Option<u32>,
}

/// A team's latest launch. The master changes it only between regions, when no worker looks.
#[derive(Default)]
pub struct LaunchCell(UnsafeCell<Option<Launch>>);

// SAFETY: see above.
unsafe impl Sync for LaunchCell {}

impl Launch {
    /// Puts it into its team, and returns where it lies.
    #[inline(always)]
    fn publish(self) -> &'static Self {
        let facts = |launch: &Self| {
            (launch.first_word, launch.body as usize, launch.data, &raw const *launch.runtime, launch.work, launch.size)
        };
        // SAFETY: this thread is the team's master, and the team is not running.
        let last = unsafe { &mut *self.team.launch.0.get() };
        last.take_if(|last| facts(last) != facts(&self));
        last.get_or_insert(self)
    }

    #[inline(always)]
    fn begin(&self) {
        let index = (self.runtime.thread_number)();
        let size = self.size.filter(|_| index > 0).unwrap_or_else(|| (self.runtime.team_size)());
        thread::with_new(
            || Some(index),
            |thread| {
                let tick = clock::now();
                thread.begin_team(self.team, self.body as usize, size, index, tick);
                self.work.inspect(|&work| thread.enter(work, 0, tick));
            },
        );
    }
}

extern "C-unwind" fn run_team(launch: &Launch) {
    launch.begin();
    (launch.body)(launch.data);
    thread::with(|thread| thread.reach_closing_barrier(clock::now()));
}

#[derive(Clone, Copy)]
struct Parallel {
    work: Option<Construct>,
    has_reductions: bool,
    /// Before GCC 4.9 the program ran the master's share itself, and then called `GOMP_parallel_end`.
    returns_at_once: bool,
}

const PLAIN: Parallel = Parallel { work: None, has_reductions: false, returns_at_once: false };
const OLD: Parallel = Parallel { returns_at_once: true, ..PLAIN };

/// (body, data, threads, ...)
extern "C-unwind" fn parallel(call: Arguments, binding: &'static Binding<Parallel, Runtime>) -> Outcome {
    let runtime = binding.library;
    let threads = if call.int(2) > 0 { call.int(2) as u32 } else { (runtime.default_team_size)() };
    let fork = thread::with(|thread| {
        // The tracer's work is part of what the team costs, and not of the computation before it.
        let tick = clock::now();
        thread.note_fork_site(call.frame());
        thread.fork(threads, tick)
    });
    let Some(fork) = fork else { return binding.pass_on() };
    let Parallel { work, has_reductions, returns_at_once } = *binding.details;
    // SAFETY: the first argument is the outlined body.
    let body = unsafe { std::mem::transmute::<usize, Body>(call.word(0)) };
    let first_word = if has_reductions { call.element(1, 0) } else { 0 };
    // An outermost team has the size that was asked for, up to the limit, unless the runtime may choose. If it has one
    // thread, there is no worker to be told wrongly.
    let is_sure = (runtime.level)() == 0 && (runtime.is_dynamic)() == 0 && work != Some(Sections);
    let size = is_sure.then(|| threads.min((runtime.thread_limit)()));
    let launch = Launch { first_word, body, data: call.word(1), runtime, team: fork.team, work, size }.publish();
    call.replace(0, run_team as *const () as usize);
    call.replace(1, std::ptr::from_ref(launch) as usize);
    let result = call.call(binding.definition);
    if returns_at_once {
        fork.team.is_fork_recorded.store(fork.is_recorded, Relaxed);
        launch.begin();
    } else {
        thread::with(|thread| {
            thread.end_team(clock::now());
            thread.join(fork.is_recorded);
        });
    }
    Outcome::returning(result)
}

extern "C-unwind" fn parallel_end(call: Arguments, binding: &'static Binding<(), Runtime>) -> Outcome {
    if thread::with(|thread| thread.reach_closing_barrier(clock::now())).is_none() {
        return binding.pass_on();
    }
    call.call(binding.definition);
    thread::with(|thread| {
        thread.end_team(clock::now());
        let is_recorded = thread.own_team().is_fork_recorded.load(Relaxed);
        thread.join(is_recorded);
    });
    Outcome::returning(0)
}

pub static REGIONS: &[Interception<Runtime>] = handled_by!(parallel: Parallel {
    "GOMP_parallel" => PLAIN;
    "GOMP_parallel_reductions" => Parallel { has_reductions: true, ..PLAIN };
    "GOMP_parallel_sections" => Parallel { work: Some(Sections), ..PLAIN };
    "GOMP_parallel_loop_static" "GOMP_parallel_loop_dynamic" "GOMP_parallel_loop_guided" "GOMP_parallel_loop_runtime"
    "GOMP_parallel_loop_nonmonotonic_dynamic" "GOMP_parallel_loop_nonmonotonic_guided"
    "GOMP_parallel_loop_nonmonotonic_runtime" "GOMP_parallel_loop_maybe_nonmonotonic_runtime"
        => Parallel { work: Some(Loop), ..PLAIN };
    "GOMP_parallel_start" => OLD;
    "GOMP_parallel_sections_start" => Parallel { work: Some(Sections), ..OLD };
    "GOMP_parallel_loop_static_start" "GOMP_parallel_loop_dynamic_start" "GOMP_parallel_loop_guided_start"
    "GOMP_parallel_loop_runtime_start" => Parallel { work: Some(Loop), ..OLD };
});
pub static REGION_ENDS: &[Interception<Runtime>] = handled_by!(parallel_end: () { "GOMP_parallel_end" => (); });

#[derive(Clone, Copy)]
enum Step {
    /// The call itself is the region.
    Wait(Construct),
    BeginWork(Construct),
    EndWork(Role),
    EndWorkAndWait(Role),
    BeginCritical {
        is_named: bool,
    },
    EndCritical {
        is_named: bool,
    },
    BeginOrdered,
    EndOrdered,
}

impl Step {
    /// A critical construct's name is the address of its lock.
    fn lock(call: Arguments, is_named: bool) -> Option<LockId> {
        Some(LockId(if is_named { call.word(0) as u64 } else { 0 }))
    }

    fn before(self, thread: &mut Thread, call: Arguments) {
        let mut enter = |construct| thread.enter(construct, call.return_address(), clock::now());
        match self {
            Self::Wait(construct) | Self::BeginWork(construct) => enter(construct),
            Self::EndWorkAndWait(_) => enter(ImplicitBarrier),
            Self::BeginCritical { .. } => enter(Critical),
            Self::BeginOrdered => enter(Ordered),
            Self::EndWork(role) => thread.recorder.leave_construct(role, clock::now()),
            Self::EndCritical { is_named } => thread.end_exclusive(Critical, Self::lock(call, is_named)),
            Self::EndOrdered => thread.end_exclusive(Ordered, None),
        }
    }

    fn after(self, thread: &mut Thread, call: Arguments) {
        match self {
            Self::Wait(construct) => thread.recorder.leave_construct(construct.role(), clock::now()),
            Self::EndWorkAndWait(role) => {
                let tick = clock::now();
                thread.recorder.leave_construct(Role::ImplicitBarrier, tick);
                thread.recorder.leave_construct(role, tick);
            }
            Self::BeginCritical { is_named } => {
                thread.begin_exclusive(CriticalBlock, Self::lock(call, is_named), call.return_address());
            }
            Self::BeginOrdered => thread.begin_exclusive(OrderedBlock, None, call.return_address()),
            Self::BeginWork(_) | Self::EndWork(_) | Self::EndCritical { .. } | Self::EndOrdered => {}
        }
    }
}

extern "C-unwind" fn step(call: Arguments, binding: &'static Binding<Step, Runtime>) -> Outcome {
    let step = *binding.details;
    let begin = |thread: &mut Thread| {
        let is_left_out = matches!(step, Step::Wait(Taskwait | Taskgroup)) && thread.are_tasks_too_deep();
        (!is_left_out).then(|| step.before(thread, call))
    };
    if thread::with(begin).flatten().is_none() {
        return binding.pass_on();
    }
    let result = call.call(binding.definition);
    thread::with(|thread| step.after(thread, call));
    Outcome::returning(result)
}

pub static STEPS: &[Interception<Runtime>] = handled_by!(step: Step {
    "GOMP_barrier" "GOMP_barrier_cancel" "GOMP_barrier_ext" "GOMP_barrier_cancel_ext" => Step::Wait(Barrier);
    "GOMP_single_copy_start" "GOMP_single_copy_end" => Step::Wait(ImplicitBarrier);
    "GOMP_taskwait" "GOMP_taskwait_depend" => Step::Wait(Taskwait);
    "GOMP_taskgroup_end" => Step::Wait(Taskgroup);
    "GOMP_critical_start" => Step::BeginCritical { is_named: false };
    "GOMP_critical_end" => Step::EndCritical { is_named: false };
    "GOMP_critical_name_start" => Step::BeginCritical { is_named: true };
    "GOMP_critical_name_end" => Step::EndCritical { is_named: true };
    "GOMP_ordered_start" => Step::BeginOrdered;
    "GOMP_ordered_end" => Step::EndOrdered;
    "GOMP_sections_start" "GOMP_sections2_start" => Step::BeginWork(Sections);
    "GOMP_sections_end" "GOMP_sections_end_cancel" => Step::EndWorkAndWait(Role::Sections);
    "GOMP_sections_end_nowait" => Step::EndWork(Role::Sections);
    "GOMP_loop_end" "GOMP_loop_end_cancel" => Step::EndWorkAndWait(Role::Loop);
    "GOMP_loop_end_nowait" => Step::EndWork(Role::Loop);
    "GOMP_loop_start" "GOMP_loop_static_start" "GOMP_loop_dynamic_start" "GOMP_loop_guided_start"
    "GOMP_loop_runtime_start" "GOMP_loop_nonmonotonic_dynamic_start" "GOMP_loop_nonmonotonic_guided_start"
    "GOMP_loop_nonmonotonic_runtime_start" "GOMP_loop_maybe_nonmonotonic_runtime_start"
    "GOMP_loop_ordered_start" "GOMP_loop_ordered_static_start" "GOMP_loop_ordered_dynamic_start"
    "GOMP_loop_ordered_guided_start" "GOMP_loop_ordered_runtime_start"
    "GOMP_loop_doacross_start" "GOMP_loop_doacross_static_start" "GOMP_loop_doacross_dynamic_start"
    "GOMP_loop_doacross_guided_start" "GOMP_loop_doacross_runtime_start"
    "GOMP_loop_ull_start" "GOMP_loop_ull_static_start" "GOMP_loop_ull_dynamic_start" "GOMP_loop_ull_guided_start"
    "GOMP_loop_ull_runtime_start" "GOMP_loop_ull_nonmonotonic_dynamic_start" "GOMP_loop_ull_nonmonotonic_guided_start"
    "GOMP_loop_ull_nonmonotonic_runtime_start" "GOMP_loop_ull_maybe_nonmonotonic_runtime_start"
    "GOMP_loop_ull_ordered_start" "GOMP_loop_ull_ordered_static_start" "GOMP_loop_ull_ordered_dynamic_start"
    "GOMP_loop_ull_ordered_guided_start" "GOMP_loop_ull_ordered_runtime_start"
    "GOMP_loop_ull_doacross_start" "GOMP_loop_ull_doacross_static_start" "GOMP_loop_ull_doacross_dynamic_start"
    "GOMP_loop_ull_doacross_guided_start" "GOMP_loop_ull_doacross_runtime_start" => Step::BeginWork(Loop);
});
