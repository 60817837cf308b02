//! OpenMP teams, locks and tasks.

use otf2_sys::Event as Record;
use otf2_sys::constants::paradigm;
use rankline_trace_format::{Event, LockId, TaskId, ThreadId};

use super::{Location, Translator};

impl Translator<'_> {
    /// False for a record that is not taken.
    pub(super) fn translate_threads(&mut self, record: &Record<'_>) -> bool {
        let lock_id = |paradigm: u8, lock: u32| LockId(u64::from(paradigm) << 32 | u64::from(lock));
        let event = match *record {
            Record::ThreadFork { threads, .. } | Record::OmpFork { threads } => {
                self.has_forked = true;
                Event::Fork { threads }
            }
            Record::ThreadJoin { .. } | Record::OmpJoin {} => Event::Join {},
            Record::ThreadTeamBegin { team } => {
                let (master, level, size, index) = self.place_in(team);
                self.used.is_worker |= index > 0 && !self.has_forked;
                Event::TeamBegin { master, level, size, index }
            }
            Record::ThreadTeamEnd { team } => {
                let (master, level, ..) = self.place_in(team);
                Event::TeamEnd { master, level }
            }
            Record::ThreadAcquireLock { paradigm, lock, .. } => Event::LockAcquired { lock: lock_id(paradigm, lock) },
            Record::ThreadReleaseLock { paradigm, lock, .. } => Event::LockReleased { lock: lock_id(paradigm, lock) },
            Record::OmpAcquireLock { lock, .. } => Event::LockAcquired { lock: lock_id(paradigm::OPENMP, lock) },
            Record::OmpReleaseLock { lock, .. } => Event::LockReleased { lock: lock_id(paradigm::OPENMP, lock) },
            Record::ThreadTaskCreate { team, creator, generation } => {
                Event::TaskCreate { task: self.task(team, creator, generation) }
            }
            Record::ThreadTaskSwitch { team, creator, generation } => {
                Event::TaskSwitch { task: self.task(team, creator, generation) }
            }
            Record::ThreadTaskComplete { team, creator, generation } => {
                Event::TaskComplete { task: self.task(team, creator, generation) }
            }
            Record::OmpTaskCreate { task } => Event::TaskCreate { task: TaskId(task) },
            Record::OmpTaskSwitch { task } => Event::TaskSwitch { task: TaskId(task) },
            Record::OmpTaskComplete { task } => Event::TaskComplete { task: TaskId(task) },
            _ => return false,
        };
        self.emit(event);
        true
    }

    /// The team's master, level and size, and this thread's number in it. A team that is not defined with this thread
    /// in it is taken for all of the process's threads.
    fn place_in(&self, team: u32) -> (ThreadId, u32, u32, u32) {
        let Location { rank, thread, .. } = *self.location;
        let defined = self.source.communicators.teams.get(&(team, rank)).and_then(|team| {
            let index = team.threads.iter().position(|&member| member == thread)?;
            Some((team.threads[0], team.level, team.threads.len() as u32, index as u32))
        });
        defined.unwrap_or_else(|| (ThreadId::MAIN, 1, self.source.layout.cpu_threads(rank), thread.0))
    }

    fn task(&self, team: u32, creator: u32, generation: u32) -> TaskId {
        let team = self.source.communicators.teams.get(&(team, self.location.rank));
        let creator = team.and_then(|team| team.threads.get(creator as usize).copied()).unwrap_or(ThreadId(creator));
        if generation == 0 { TaskId::IMPLICIT } else { TaskId::new(creator, generation.into()) }
    }
}
