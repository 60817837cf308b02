//! The OpenMP tools interface, as LLVM's and Intel's runtimes have it. The numbers are those of `omp-tools.h`.

use std::ffi::{c_char, c_int};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rankline_trace_format::{Event, LockId, RegionId, Role, TaskId, ThreadId};

use super::team::Team;
use super::{BEGIN, Construct, END, runtime, target};
use crate::adapters::thread::{self, Thread};
use crate::binding::{Arguments, Binding, Interception, Outcome};
use crate::core::definitions::Region;
use crate::core::{clock, recording};

/// `ompt_data_t`: a word of the tool's for each parallel region and task.
type Data<'a> = Option<&'a std::cell::Cell<u64>>;

const TASK_IMPLICIT: c_int = 2;
const TASK_EXPLICIT: c_int = 4;
const PARALLEL_LEAGUE: c_int = 0x4000_0000;

#[repr(C)]
struct Tool {
    initialize: extern "C" fn(extern "C" fn(*const c_char) -> usize, c_int, usize) -> c_int,
    finalize: extern "C" fn(usize),
    data: u64,
}

/// What `ompt_start_tool` returns: our `ompt_start_tool_result_t`, or null.
pub fn start_tool() -> usize {
    extern "C" fn finalize(_: usize) {}
    static mut TOOL: Tool = Tool { initialize, finalize, data: 0 };
    if recording::is_over() { 0 } else { &raw mut TOOL as usize }
}

extern "C" fn initialize(look_up: extern "C" fn(*const c_char) -> usize, _device: c_int, _data: usize) -> c_int {
    type SetCallback = extern "C" fn(c_int, *const ()) -> c_int;
    // SAFETY: the specification gives this entry point this type.
    let set_callback =
        unsafe { std::mem::transmute::<usize, Option<SetCallback>>(look_up(c"ompt_set_callback".as_ptr())) };
    let Some(set_callback) = set_callback else { return 0 };
    runtime::note_runtime_at(set_callback as usize);
    let callbacks = [
        (3, parallel_begin as *const ()),
        (4, parallel_end as _),
        (5, task_create as _),
        (6, task_schedule as _),
        (7, implicit_task as _),
        (16, sync_region_wait as _),
        (17, mutex_released as _),
        (20, work as _),
        (21, masked as _),
        (23, sync_region as _),
        (26, mutex_acquire as _),
        (27, mutex_acquired as _),
        (33, target::construct as _),
        (34, target::data_operation as _),
    ];
    callbacks.into_iter().for_each(|(event, callback)| _ = set_callback(event, callback));
    1
}

fn team_of(parallel: Data) -> Option<&'static Team> {
    // SAFETY: the word is zero or what `parallel_begin` stored, and teams are never freed.
    unsafe { (parallel?.get() as *const Team).as_ref() }
}

static OPEN_LEAGUES: AtomicU32 = AtomicU32::new(0);

/// LLVM's runtime forks a team of its own for `target nowait`, which idles for the rest of the run. Only in a league does
/// it fork one for the program.
fn is_hidden_helper(thread: &Thread, code: usize) -> bool {
    thread.recorder.id != ThreadId::MAIN
        && thread.openmp.memberships.is_empty()
        && runtime::is_a_runtime(code)
        && OPEN_LEAGUES.load(Relaxed) == 0
}

extern "C" fn parallel_begin(_task: Data, _frame: usize, parallel: Data, requested: u32, flags: c_int, code: usize) {
    if flags & PARALLEL_LEAGUE != 0 {
        OPEN_LEAGUES.fetch_add(1, Relaxed);
        return;
    }
    let Some(parallel) = parallel else { return };
    thread::with(|thread| {
        if is_hidden_helper(thread, code) {
            return parallel.set(0);
        }
        let (code, fork) = (thread.caller(code) as u64, thread.fork(requested, clock::now()));
        // Only a change makes the workers fetch the line again.
        if (fork.team.code.load(Relaxed), fork.team.is_fork_recorded.load(Relaxed)) != (code, fork.is_recorded) {
            fork.team.code.store(code, Relaxed);
            fork.team.is_fork_recorded.store(fork.is_recorded, Relaxed);
        }
        parallel.set(std::ptr::from_ref(fork.team) as u64);
    });
}

extern "C" fn parallel_end(parallel: Data, _task: Data, flags: c_int, _code: usize) {
    if flags & PARALLEL_LEAGUE != 0 {
        OPEN_LEAGUES.fetch_sub(1, Relaxed);
    } else if team_of(parallel).is_some() {
        thread::with(|thread| {
            let is_recorded = thread.own_team().is_fork_recorded.load(Relaxed);
            thread.join(is_recorded);
        });
    }
}

/// Marks the implicit tasks whose beginning was seen. Explicit tasks have more bits set.
const BEGUN: u64 = 1;

extern "C" fn implicit_task(endpoint: c_int, parallel: Data, task: Data, size: u32, index: u32, flags: c_int) {
    let Some(task) = task.filter(|_| flags & TASK_IMPLICIT != 0) else { return };
    if endpoint == BEGIN {
        let Some(team) = team_of(parallel) else { return task.set(0) };
        task.set(BEGUN);
        let code = team.code.load(Relaxed) as usize;
        thread::with_new(|| Some(index), |thread| thread.begin_team(team, code, size, index, clock::now()));
    } else if task.get() == BEGUN {
        thread::with(|thread| {
            if !thread.is_in_closing_barrier() {
                thread.end_team(clock::now());
            }
        });
    }
}

fn enter_or_leave(construct: Construct, endpoint: c_int, code: usize) {
    thread::with(|thread| {
        let tick = clock::now();
        if endpoint != END {
            // For code that GCC built, the runtime never hears of a `single`'s end. None of these can lie inside one.
            if matches!(
                construct.role(),
                Role::Barrier | Role::ImplicitBarrier | Role::Loop | Role::Sections | Role::Single
            ) && thread.recorder.frames.last().is_some_and(|frame| frame.has_role(Role::Single))
            {
                thread.recorder.leave_construct(Role::Single, tick);
            }
            thread.enter(construct, code, tick);
        }
        if endpoint != BEGIN {
            thread.recorder.leave_construct(construct.role(), tick);
        }
    });
}

extern "C" fn sync_region(kind: c_int, endpoint: c_int, parallel: Data, task: Data, code: usize) {
    const BARRIER_IMPLICIT: c_int = 2;
    const BARRIER_IMPLICIT_PARALLEL: c_int = 9;
    // Before OpenMP 5.1 only the arguments tell the closing barrier. It begins with no code address or with that of the
    // region itself, and ends with no region.
    let is_closing = kind == BARRIER_IMPLICIT_PARALLEL
        || kind == BARRIER_IMPLICIT
            && match endpoint {
                BEGIN => code == 0 || team_of(parallel).is_some_and(|team| code as u64 == team.code.load(Relaxed) + 1),
                _ => parallel.is_none(),
            };
    let construct = match kind {
        // Its end is that of the implicit task, and for a worker both are reported late.
        _ if is_closing => {
            if endpoint == BEGIN && task.is_some_and(|task| task.get() == BEGUN) {
                thread::with(|thread| thread.reach_closing_barrier(clock::now()));
            }
            return;
        }
        1 | 3 => Construct::Barrier,
        BARRIER_IMPLICIT | 4 | 8 => Construct::ImplicitBarrier,
        5 => Construct::Taskwait,
        _ => return,
    };
    enter_or_leave(construct, endpoint, code);
}

/// A taskgroup's region spans its body, so only the wait at its end is recorded.
extern "C" fn sync_region_wait(kind: c_int, endpoint: c_int, _parallel: Data, _task: Data, code: usize) {
    const TASKGROUP: c_int = 6;
    if kind == TASKGROUP {
        enter_or_leave(Construct::Taskgroup, endpoint, code);
    }
}

extern "C" fn work(kind: c_int, endpoint: c_int, _parallel: Data, _task: Data, _count: u64, code: usize) {
    let construct = match kind {
        1 | 10..=13 => Construct::Loop,
        2 => Construct::Sections,
        3 => Construct::Single,
        5 => Construct::Workshare,
        7 => Construct::Taskloop,
        _ => return,
    };
    enter_or_leave(construct, endpoint, code);
}

extern "C" fn masked(endpoint: c_int, _parallel: Data, _task: Data, code: usize) {
    if thread::with(|thread| is_hidden_helper(thread, code)) == Some(false) {
        enter_or_leave(Construct::Master, endpoint, code);
    }
}

/// The construct, its block and its lock.
fn exclusive(kind: c_int, wait_id: u64) -> Option<(Construct, Construct, Option<LockId>)> {
    match kind {
        5 => Some((Construct::Critical, Construct::CriticalBlock, Some(LockId(wait_id)))),
        7 => Some((Construct::Ordered, Construct::OrderedBlock, None)),
        _ => None,
    }
}

extern "C" fn mutex_acquire(kind: c_int, _hint: u32, _implementation: u32, wait_id: u64, code: usize) {
    exclusive(kind, wait_id).inspect(|&(construct, ..)| enter_or_leave(construct, BEGIN, code));
}

extern "C" fn mutex_acquired(kind: c_int, wait_id: u64, code: usize) {
    exclusive(kind, wait_id)
        .and_then(|(_, block, lock)| thread::with(|thread| thread.begin_exclusive(block, lock, code)));
}

extern "C" fn mutex_released(kind: c_int, wait_id: u64, _code: usize) {
    exclusive(kind, wait_id)
        .and_then(|(construct, _, lock)| thread::with(|thread| thread.end_exclusive(construct, lock)));
}

/// An explicit task in one word: a set bit, 1 for exclusion, 19 of region, 13 of creator and 30 of its count.
struct PackedTask;

impl PackedTask {
    const GENERATIONS: u64 = 1 << 30;

    fn pack(task: TaskId, region: Region) -> u64 {
        let region =
            1 << 20 | u64::from(region.is_excluded || region.id.0 >> 19 != 0) << 19 | u64::from(region.id.0) & 0x7_ffff;
        region << 43 | (u64::from(task.creator().0) & 0x1fff) << 30 | (task.generation() % Self::GENERATIONS)
    }

    fn unpack(word: u64) -> Option<(TaskId, Region)> {
        let task = TaskId::new(ThreadId((word >> 30) as u32 & 0x1fff), word % Self::GENERATIONS);
        let region = Region { id: RegionId((word >> 43) as u32 & 0x7_ffff), is_excluded: word >> 62 & 1 != 0 };
        (word >> 63 != 0).then_some((task, region))
    }
}

extern "C" fn task_create(_parent: Data, _frame: usize, new: Data, flags: c_int, _has_dependences: c_int, code: usize) {
    let Some(new) = new.filter(|_| flags & TASK_EXPLICIT != 0) else { return };
    thread::with(|thread| {
        let tick = clock::now();
        thread.enter(Construct::CreateTask, code, tick);
        let (task, region) = (thread.new_task(), thread.construct(Construct::Task, thread.caller(code)));
        new.set(PackedTask::pack(task, region));
        PackedTask::unpack(new.get()).inspect(|&(task, _)| thread.record_in_frame(tick, Event::TaskCreate { task }));
        thread.recorder.leave_construct(Role::TaskCreate, tick);
    });
}

extern "C" fn task_schedule(prior: Data, status: c_int, next: Data) {
    // The other statuses tell of events and dependences, while the thread goes on with what it was doing.
    let is_complete = match status {
        1 | 3 | 4 => true,
        2 | 7 => false,
        _ => return,
    };
    let [prior, next] = [prior, next].map(|task| PackedTask::unpack(task?.get()));
    thread::with(|thread| {
        let tick = clock::now();
        let outer_tasks = thread.openmp.memberships.last().map_or(0, |membership| membership.outer_tasks);
        let running = thread.openmp.tasks.get(outer_tasks..).unwrap_or_default();
        let is_prior_running = prior.is_some_and(|(prior, _)| running.last() == Some(&prior));
        match next.filter(|(next, _)| !is_complete && !running.contains(next)) {
            Some((task, region)) => thread.begin_task(task, region, tick),
            None if is_prior_running && prior != next => thread.end_task(is_complete, tick),
            None => {}
        }
    });
}

/// OMPT tells a tool one return address, so the call path is taken as the program calls the runtime.
extern "C-unwind" fn note_fork(call: Arguments, binding: &'static Binding) -> Outcome {
    thread::with_existing(|thread| thread.note_fork_site(call.frame()));
    binding.pass_on()
}

pub static FORKS: &[Interception] =
    &[Interception::new(c"__kmpc_fork_call", note_fork), Interception::new(c"GOMP_parallel", note_fork)];
