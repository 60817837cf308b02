//! OpenMP. GCC's runtime is wrapped (`gomp`), LLVM's and Intel's report through OMPT (`ompt`), and both end up in the
//! same few steps here.
#![allow(unsafe_code)]

mod doacross;
mod gomp;
mod gomp_tasks;
mod locks;
mod ompt;
mod runtime;
mod target;
mod task_depth;
mod team;
mod tools;

use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use rankline_trace_format::{Event, LockId, Paradigm, Role, SiteId, TaskId, Template, Ticks};
use rustc_hash::FxHashMap;

use self::runtime::Runtime;
pub use self::runtime::forget_runtime;
pub use self::tools::{is_asking_for_tool, tool_entry};
use super::thread::Thread;
use crate::binding::Definer;
use crate::core::definitions::Region;
use crate::core::recent::Recent;
use crate::core::{clock, lock, recording, sites};

/// The ends of a construct, as OMPT numbers them. Any other number stands for both.
const BEGIN: i32 = 1;
const END: i32 = 2;

pub fn intercept(definer: &mut Definer) {
    tools::intercept(definer);
    definer.intercept(&(), target::INTERCEPTED);
    if runtime::has_ompt(definer.symbols) {
        recording::note_openmp_runtime();
        definer.intercept(&(), ompt::FORKS);
        definer.intercept(&(), locks::LOCKS.iter().chain(doacross::DEPENDENCES));
    } else if let Some(runtime) = Runtime::of(definer.symbols) {
        recording::note_openmp_runtime();
        runtime::note_runtime_at(runtime.thread_number as usize);
        let tables = [gomp::REGIONS, gomp::REGION_ENDS, gomp::STEPS, gomp_tasks::TASKS];
        definer.intercept(&*Box::leak(Box::new(runtime)), tables.into_iter().flatten());
        definer.intercept(&(), locks::LOCKS.iter().chain(doacross::DEPENDENCES));
    }
}

#[derive(Default)]
pub struct ThreadState {
    /// Those that the thread works in, outermost first.
    memberships: Vec<team::Membership>,
    /// For each level, the team that this thread forks there.
    teams: Vec<&'static team::Team>,
    recent: Recent<Region>,
    constructs: FxHashMap<(Construct, usize), Region>,
    /// When the last team that it was master of ended.
    last_team_end: Ticks,
    /// That of every `Join`.
    join: Option<Template>,
    /// Where the program is forking a team.
    fork_site: Option<SiteId>,
    tasks_created: u64,
    /// The tasks that it has begun and not ended.
    tasks: Vec<TaskId>,
    /// How many of them its stack has room for, once that has been asked.
    task_limit: Option<usize>,
    /// The nestable locks that it holds, once for each time that it set them.
    nested_locks: Vec<LockId>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Construct {
    Parallel,
    Loop,
    Sections,
    Single,
    Master,
    Workshare,
    Barrier,
    ImplicitBarrier,
    Critical,
    CriticalBlock,
    Ordered,
    OrderedBlock,
    OrderedSink,
    OrderedSource,
    CreateTask,
    Task,
    Taskloop,
    Taskwait,
    Taskgroup,
    Target,
    TargetEnterData,
    TargetExitData,
    TargetUpdate,
    CopyToDevice,
    CopyFromDevice,
}

impl Construct {
    fn name(self) -> &'static str {
        match self {
            Self::Parallel => "!$omp parallel",
            Self::Loop => "!$omp for",
            Self::Sections => "!$omp sections",
            Self::Single => "!$omp single",
            Self::Master => "!$omp master",
            Self::Workshare => "!$omp workshare",
            Self::Barrier => "!$omp barrier",
            Self::ImplicitBarrier => "!$omp implicit barrier",
            Self::Critical => "!$omp critical",
            Self::CriticalBlock => "!$omp critical sblock",
            Self::Ordered => "!$omp ordered",
            Self::OrderedBlock => "!$omp ordered sblock",
            Self::OrderedSink => "!$omp ordered sink",
            Self::OrderedSource => "!$omp ordered source",
            Self::CreateTask => "!$omp create task",
            Self::Task => "!$omp task",
            Self::Taskloop => "!$omp taskloop",
            Self::Taskwait => "!$omp taskwait",
            Self::Taskgroup => "!$omp taskgroup",
            Self::Target => "!$omp target",
            Self::TargetEnterData => "!$omp target enter data",
            Self::TargetExitData => "!$omp target exit data",
            Self::TargetUpdate => "!$omp target update",
            Self::CopyToDevice => "!$omp copy to device",
            Self::CopyFromDevice => "!$omp copy to host",
        }
    }

    #[inline(always)]
    fn role(self) -> Role {
        match self {
            Self::Parallel => Role::Parallel,
            Self::Loop | Self::Workshare => Role::Loop,
            Self::Sections => Role::Sections,
            Self::Single => Role::Single,
            Self::Master => Role::Master,
            Self::Barrier => Role::Barrier,
            Self::ImplicitBarrier => Role::ImplicitBarrier,
            Self::Critical => Role::Critical,
            Self::CriticalBlock | Self::OrderedBlock | Self::OrderedSource => Role::CriticalBlock,
            Self::Ordered | Self::OrderedSink => Role::Ordered,
            Self::CreateTask => Role::TaskCreate,
            Self::Task => Role::Task,
            Self::Taskloop | Self::Taskwait | Self::Taskgroup => Role::TaskWait,
            Self::Target | Self::TargetEnterData | Self::TargetExitData | Self::TargetUpdate => Role::Offload,
            Self::CopyToDevice | Self::CopyFromDevice => Role::Copy,
        }
    }

    #[cold]
    fn define(self, address: usize) -> Region {
        let site = sites::site_at(address);
        let paradigm =
            if matches!(self.role(), Role::Offload | Role::Copy) { Paradigm::Accelerator } else { Paradigm::OpenMp };
        *lock(&REGIONS).entry((self, address)).or_insert_with(|| Region::new(self.name(), paradigm, self.role(), site))
    }
}

static REGIONS: LazyLock<Mutex<FxHashMap<(Construct, usize), Region>>> = LazyLock::new(Mutex::default);

pub fn forget(code: &Range<usize>) {
    lock(&REGIONS).retain(|(_, address), _| !code.contains(address));
}

impl ThreadState {
    pub fn forget(&mut self, code: &Range<usize>) {
        self.constructs.retain(|(_, address), _| !code.contains(address));
        self.recent = Recent::default();
    }
}

impl Thread {
    /// The region of the construct whose code covers `address`.
    #[inline(always)]
    fn construct(&mut self, construct: Construct, address: usize) -> Region {
        // No address reaches the top byte.
        let key = (address ^ construct as usize) | (construct as usize + 1) << 56;
        self.openmp.recent.get(key).unwrap_or_else(|| self.look_up_construct(construct, address, key))
    }

    #[inline(never)]
    fn look_up_construct(&mut self, construct: Construct, address: usize, key: usize) -> Region {
        let region = *self.openmp.constructs.entry((construct, address)).or_insert_with(|| construct.define(address));
        self.openmp.recent.put(key, region)
    }

    /// The code that a call came from. Where that is not the program's, as after a tail call, the parallel region's.
    fn caller(&self, return_address: usize) -> usize {
        if return_address != 0 && !runtime::is_ours_or_a_runtime(return_address) {
            return return_address - 1;
        }
        self.openmp.memberships.last().map_or(0, |membership| membership.code)
    }

    fn enter(&mut self, construct: Construct, return_address: usize, tick: Ticks) {
        let region = self.construct(construct, self.caller(return_address));
        self.recorder.enter_construct(region, construct.role(), None, tick);
    }

    /// Records an event that belongs to the innermost open region, if that is recorded.
    fn record_in_frame(&mut self, tick: Ticks, event: Event) {
        if self.recorder.frames.last().is_some_and(|frame| frame.is_recorded) {
            self.recorder.record(tick, event);
        }
    }

    /// The wait in a critical or ordered construct is over.
    fn begin_exclusive(&mut self, block: Construct, lock: Option<LockId>, return_address: usize) {
        let tick = clock::now();
        lock.inspect(|&lock| self.record_in_frame(tick, Event::LockAcquired { lock }));
        self.enter(block, return_address, tick);
    }

    fn end_exclusive(&mut self, construct: Construct, lock: Option<LockId>) {
        let tick = clock::now();
        self.recorder.leave_construct(Role::CriticalBlock, tick);
        lock.inspect(|&lock| self.record_in_frame(tick, Event::LockReleased { lock }));
        self.recorder.leave_construct(construct.role(), tick);
    }

    fn new_task(&mut self) -> TaskId {
        self.openmp.tasks_created += 1;
        TaskId::new(self.recorder.id, self.openmp.tasks_created)
    }

    fn begin_task(&mut self, task: TaskId, region: Region, tick: Ticks) {
        self.openmp.tasks.push(task);
        if self.recorder.is_recording() && !region.is_excluded {
            self.recorder.record(tick, Event::TaskSwitch { task });
        }
        self.recorder.enter_construct(region, Role::Task, None, tick);
    }

    /// An untied task may be put aside before it is complete.
    fn end_task(&mut self, is_complete: bool, tick: Ticks) {
        let (Some(task), Some(frame)) = (self.openmp.tasks.pop(), self.recorder.take_construct(Role::Task, tick))
        else {
            return;
        };
        if frame.is_recorded {
            self.recorder.record(tick, Event::Leave { region: frame.region });
            if is_complete {
                self.recorder.record(tick, Event::TaskComplete { task });
            }
            self.recorder.record(
                tick,
                Event::TaskSwitch { task: self.openmp.tasks.last().copied().unwrap_or(TaskId::IMPLICIT) },
            );
        }
    }
}
