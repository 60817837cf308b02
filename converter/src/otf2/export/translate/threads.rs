//! OpenMP teams, locks and tasks. Whatever is begun is ended, also in a cut or a killed run, and nothing else is.

use otf2_sys::Event as Record;
use otf2_sys::constants::paradigm;
use rankline_trace_format::{Event, LockId, Paradigm, TaskId};

use super::Translator;
use crate::otf2::export::threads::LockCounts;

#[derive(Clone, Copy)]
enum Open {
    Fork,
    /// Its communicator's number, and its position among its process's teams unless the thread is alone in it.
    Team(u32, Option<u32>),
    Lock {
        id: LockId,
        paradigm: u8,
        lock: u32,
        order: u32,
    },
}

#[derive(Default)]
pub(super) struct State {
    /// Each with the number of regions that were open when it began.
    open: Vec<(usize, Open)>,
    teams_begun: usize,
    locks_acquired: usize,
    /// For a process of one thread, which needs no briefing.
    own_locks: LockCounts,
    own_team: Option<u32>,
}

impl Translator<'_> {
    pub(super) fn take_threading(&mut self, event: &Event) {
        match *event {
            Event::Fork { threads } => {
                self.open(Open::Fork, Record::ThreadFork { paradigm: paradigm::OPENMP, threads })
            }
            Event::Join {} => self.close_last(|open| matches!(open, Open::Fork)),
            Event::TeamBegin { .. } => {
                let position = self.briefing.teams.get(self.threads.teams_begun).copied();
                self.threads.teams_begun += 1;
                let team = position
                    .map(|position| self.process_threads.teams[position as usize].0)
                    .unwrap_or_else(|| self.own_team());
                self.open(Open::Team(team, position), Record::ThreadTeamBegin { team });
            }
            Event::TeamEnd { .. } => self.close_last(|open| matches!(open, Open::Team(..))),
            Event::LockAcquired { lock: id } => {
                let briefed = self.briefing.acquisitions.get(self.threads.locks_acquired).copied();
                self.threads.locks_acquired += 1;
                let (lock, order) = briefed.unwrap_or_else(|| self.threads.own_locks.acquire(id));
                let paradigm =
                    if self.paradigm() == Some(Paradigm::Pthread) { paradigm::PTHREAD } else { paradigm::OPENMP };
                self.open(
                    Open::Lock { id, paradigm, lock, order },
                    Record::ThreadAcquireLock { paradigm, lock, order },
                );
            }
            Event::LockReleased { lock } => self.close_last(|open| matches!(open, Open::Lock { id, .. } if id == lock)),
            // Without their records, tasks of any kind are plain nested regions.
            _ if self.export.is_for_scalasca => {}
            Event::TaskCreate { task } => {
                let (team, creator, generation) = self.identify(task);
                self.write(Record::ThreadTaskCreate { team, creator, generation });
            }
            Event::TaskSwitch { task } => {
                let (team, creator, generation) = self.identify(task);
                self.write(Record::ThreadTaskSwitch { team, creator, generation });
            }
            Event::TaskComplete { task } => {
                let (team, creator, generation) = self.identify(task);
                self.write(Record::ThreadTaskComplete { team, creator, generation });
            }
            _ => {}
        }
    }

    fn open(&mut self, open: Open, record: Record<'_>) {
        self.threads.open.push((self.stack.len(), open));
        self.write(record);
    }

    fn close_last(&mut self, fits: impl Fn(Open) -> bool) {
        if let Some(position) = self.threads.open.iter().rposition(|&(_, open)| fits(open)) {
            let (_, open) = self.threads.open.remove(position);
            self.write_end(open);
        }
    }

    /// Ends what began inside the region at `depth`, which is about to be closed without its own `Leave`.
    pub(super) fn close_threading(&mut self, depth: usize) {
        while let Some((_, open)) = self.threads.open.pop_if(|(began_at, _)| *began_at >= depth) {
            self.write_end(open);
        }
    }

    fn write_end(&mut self, open: Open) {
        self.write(match open {
            Open::Fork => Record::ThreadJoin { paradigm: paradigm::OPENMP },
            Open::Team(team, _) => Record::ThreadTeamEnd { team },
            Open::Lock { paradigm, lock, order, .. } => Record::ThreadReleaseLock { paradigm, lock, order },
        });
    }

    fn own_team(&mut self) -> u32 {
        let (registry, location) = (&self.export.registry, self.location);
        *self.threads.own_team.get_or_insert_with(|| registry.team(location.group, vec![location.thread], None))
    }

    /// The current team, the creator's number in it, and the task's generation.
    fn identify(&mut self, task: TaskId) -> (u32, u32, u32) {
        let innermost = self.threads.open.iter().rev().find_map(|&(_, open)| match open {
            Open::Team(team, position) => Some((team, position)),
            _ => None,
        });
        let (team, position) = innermost.unwrap_or_else(|| (self.own_team(), None));
        let creator = if task == TaskId::IMPLICIT { self.row.thread } else { task.creator() };
        let members = position.map_or(&[][..], |position| &self.process_threads.teams[position as usize].1);
        let number = members.iter().position(|&member| self.process_threads.rows[member as usize].thread == creator);
        (team, number.unwrap_or(0) as u32, task.generation() as u32)
    }
}
