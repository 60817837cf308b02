//! Notes which calls of a window's epochs and locks let others go on, and which may wait for those.

use rankline_trace_format::{GroupId, Rank, RmaSyncOp, TimeRange, WindowId};
use rustc_hash::FxHashMap;

use super::Reading;
use crate::diagnosis::partners::{Expectation, Rule, Signal, Topic};
use crate::diagnosis::waits::WaitKind;
use crate::matching::Moment;

/// See [`rankline_trace_format::Event::RmaSync`].
#[derive(Clone, Copy)]
pub(super) struct Synchronisation {
    pub op: RmaSyncOp,
    pub window: WindowId,
    pub target: Option<Rank>,
    pub group: Option<GroupId>,
}

/// Those that a row has open.
#[derive(Default)]
pub(super) struct Epochs {
    targets: FxHashMap<WindowId, GroupId>,
    origins: FxHashMap<WindowId, GroupId>,
    /// Whether each is exclusive.
    locks: FxHashMap<(WindowId, Rank), bool>,
}

impl Epochs {
    pub fn can_wait(&self, Synchronisation { op, target, .. }: Synchronisation) -> bool {
        use RmaSyncOp::*;
        match op {
            Create | Allocate | Free | Fence | Start | Complete | Wait => true,
            LockExclusive | LockShared | Unlock => target.is_some(),
            Flush => !self.locks.is_empty(),
            Sync | FlushLocal | Post => false,
        }
    }
}

impl Reading<'_> {
    /// For a call that lasted for `call`, began at `moment`, and has `number` if it can wait.
    pub(super) fn synchronise(
        &mut self,
        synchronisation: Synchronisation,
        call: TimeRange,
        moment: Moment,
        number: Option<u32>,
    ) {
        use RmaSyncOp::*;
        let Synchronisation { op, window, target, group } = synchronisation;
        let (catalog, row, epochs) = (self.context.catalog, self.row.row, &mut self.epochs);
        let own = catalog.rows[row.index()].rank;
        let moment = (call.start > self.window.start).then_some(moment);
        let (signals, expectations) = (&mut self.read.partners.signals, &mut self.read.partners.expectations);
        let mut signal = |topic| {
            if call.end >= self.window.start {
                signals.push(Signal { topic, order: 0, time: call.start, row, moment });
            }
        };
        let mut expect = |topic, kind| {
            expectations.extend(number.map(|number| Expectation { topic, rule: Rule::Last, row, number, call, kind }));
        };
        let members = |group: Option<&GroupId>| {
            group.copied().into_iter().flat_map(|group| catalog.tables.groups[group.0 as usize].iter())
        };

        match (op, target) {
            (Post, _) => {
                epochs.origins.extend(group.map(|group| (window, group)));
                members(group.as_ref()).for_each(|origin| signal(Topic::Post { window, origin, target: own }));
            }
            // Libraries wait for the posts in either call.
            (Start | Complete, _) => {
                epochs.targets.extend(group.map(|group| (window, group)));
                for target in members(epochs.targets.get(&window)) {
                    expect(Topic::Post { window, origin: own, target }, WaitKind::Epoch);
                    if op == Complete {
                        signal(Topic::Complete { window, origin: own, target });
                    }
                }
            }
            (Wait, _) => {
                let origins = members(epochs.origins.get(&window));
                origins.for_each(|origin| expect(Topic::Complete { window, origin, target: own }, WaitKind::Epoch));
            }
            // Libraries take the lock at once, or only when the data has to move.
            (LockExclusive | LockShared | Flush | Unlock, Some(target)) => {
                if let LockExclusive | LockShared = op {
                    epochs.locks.insert((window, target), op == LockExclusive);
                }
                let Some(&is_exclusive) = epochs.locks.get(&(window, target)) else { return };
                expect(Topic::Unlock { window, target, only_exclusive: !is_exclusive }, WaitKind::WindowLock);
                if op == Unlock {
                    epochs.locks.remove(&(window, target));
                    signal(Topic::Unlock { window, target, only_exclusive: false });
                    if is_exclusive {
                        signal(Topic::Unlock { window, target, only_exclusive: true });
                    }
                }
            }
            _ => {}
        }
    }
}
