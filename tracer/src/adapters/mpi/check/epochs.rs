//! The epochs that this process has open on each window.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use rankline_mpi_abi::Handle;
use rankline_trace_format::RmaSyncOp::{self, *};
use rankline_trace_format::{Members, Problem, WindowId};
use rustc_hash::FxHashMap;

use super::in_flight::Ownership;
use super::inspection::{Inspection, Process};
use super::objects::Place;
use crate::adapters::mpi::communicators::Communicator;
use crate::adapters::mpi::parameters::Parameter;
use crate::adapters::mpi::tables;

pub struct Window {
    pub id: WindowId,
    pub communicator: Arc<Communicator>,
    /// What `MPI_Win_create` was given.
    pub memory: Range<u64>,
    /// By start, the end of each attached piece.
    pub attached: BTreeMap<u64, (u64, Place)>,
    /// An earlier window with some of the same memory, until that has been reported.
    pub twin: Option<Handle>,
    pub is_used: bool,
    pub epochs: Epochs,
}

#[derive(Default)]
pub struct Epochs {
    /// The last fence may have opened one.
    is_fenced: bool,
    /// The first transfer that has shown that it did.
    unfenced: Option<Place>,
    locks: FxHashMap<u32, Place>,
    all_locks: Option<Place>,
    /// With its targets, where they are known.
    access: Option<(Place, Option<Members>)>,
    exposure: Option<Place>,
    /// By target, the buffers of the transfers that are not complete.
    pub transfers: FxHashMap<u32, Vec<Ownership>>,
}

impl Epochs {
    fn any_lock(&self) -> Option<Place> {
        self.all_locks.or(self.locks.values().min().copied())
    }

    /// Takes a transfer into an epoch, if one is open for its target.
    pub fn admit(&mut self, target: u32, communicator: &Communicator, place: Place) -> bool {
        let is_started = |(_, group): &(Place, Option<Members>)| {
            let rank = communicator.local.get(target);
            group.as_ref().zip(rank).is_none_or(|(group, rank)| group.position(rank).is_some())
        };
        if self.any_lock().is_some() || self.access.is_some() {
            return self.all_locks.is_some()
                || self.locks.contains_key(&target)
                || self.access.as_ref().is_some_and(is_started);
        }
        self.unfenced = self.unfenced.or(self.is_fenced.then_some(place));
        self.is_fenced
    }

    /// An access epoch that no other may begin in.
    fn open_access(&self) -> Option<(Problem, Place)> {
        let opened = self.any_lock().or(self.access.as_ref().map(|&(place, _)| place));
        opened
            .map(|place| (Problem::EpochStillOpen, place))
            .or(self.unfenced.map(|place| (Problem::TransferUnfenced, place)))
    }

    pub fn any_open(&self) -> Option<(Problem, Place)> {
        self.open_access().or(self.exposure.map(|place| (Problem::EpochStillOpen, place)))
    }

    pub fn end_transfers(&mut self, target: Option<u32>) -> Vec<Ownership> {
        match target {
            Some(target) => self.transfers.remove(&target).unwrap_or_default(),
            None => self.transfers.drain().flat_map(|(_, ownerships)| ownerships).collect(),
        }
    }

    /// The epoch that keeps `op` from opening its own.
    fn obstacle(&self, op: RmaSyncOp, target: Option<u32>) -> Option<(Problem, Place)> {
        let still_open = |place: Place| (Problem::EpochStillOpen, place);
        match (op, target) {
            (Fence, _) => self.any_open().filter(|&(problem, _)| problem != Problem::TransferUnfenced),
            (LockShared, Some(target)) if !self.locks.is_empty() => self.locks.get(&target).copied().map(still_open),
            (LockShared | Start, _) => self.open_access(),
            (Post, _) => self.exposure.map(still_open),
            _ => None,
        }
    }

    /// Closes the epoch that `op` ends, and says whether the one that it needs was open.
    fn close(&mut self, op: RmaSyncOp, target: Option<u32>) -> bool {
        match (op, target) {
            (Unlock, Some(target)) => self.locks.remove(&target).is_some(),
            (Unlock, None) => self.all_locks.take().is_some(),
            (Flush | FlushLocal, _) => self.any_lock().is_some(),
            (Complete, _) => self.access.take().is_some(),
            (Wait, _) => self.exposure.is_some(),
            _ => true,
        }
    }
}

impl Process {
    /// For one whose epochs can no longer be followed.
    pub fn forget_window(&mut self, handle: Handle) {
        let ownerships = self.windows.forget(handle).map(|mut window| window.epochs.end_transfers(None));
        ownerships.into_iter().flatten().for_each(|ownership| self.in_flight.abandon(ownership));
    }
}

impl Inspection<'_, '_> {
    /// `None` for one that is wrong, or not followed.
    pub fn window(&mut self, handle: Handle) -> Option<&mut Window> {
        self.require(self.call.mpi.could_be_live(handle, self.constants.win_null), Problem::NullWindow, 0)?;
        self.process.windows.freed_at(handle).inspect(|&freed| self.report_with(Problem::FreedWindow, 0, freed));
        Some(&mut self.process.windows.get(handle)?.value)
    }

    /// `None` for `MPI_PROC_NULL` too.
    pub fn target(&mut self, communicator: &Communicator) -> Option<u32> {
        let target =
            Some(self.call.int(Parameter::TargetRank)).filter(|&target| target != self.call.layout.proc_null)?;
        self.rank(target, communicator, Problem::BadRank)
    }

    fn has_assertion(&self, mode: i32) -> bool {
        self.call.int(Parameter::Assert) & mode != 0
    }

    /// Buffers are looked at now, as the next epoch's transfers may reach them before the call returns.
    pub fn before_synchronising(&mut self, op: RmaSyncOp) -> Option<()> {
        let (handle, arguments) = (self.call.handle(Parameter::Win), self.call.arguments);
        let communicator = self.window(handle)?.communicator.clone();
        if arguments.has(Parameter::LockType) {
            let kind = arguments.int(Parameter::LockType);
            let is_known = [self.call.layout.lock_exclusive, self.constants.lock_shared].contains(&kind);
            self.require(is_known, Problem::BadLockType, kind.into());
        }
        let target = if arguments.has(Parameter::TargetRank) { Some(self.target(&communicator)?) } else { None };
        let denies_transfers = op == Fence && self.has_assertion(self.constants.mode_noprecede);

        let window = self.window(handle)?;
        window.is_used = true;
        let epochs = &mut window.epochs;
        let unfenced = epochs.unfenced.filter(|_| denies_transfers).map(|place| (Problem::TransferUnfenced, place));
        let (obstacle, was_open) = (epochs.obstacle(op, target).or(unfenced), epochs.close(op, target));
        if op == Fence || obstacle.is_some() {
            epochs.unfenced = None;
        }
        let ends_transfers = matches!(op, Fence | Unlock | Flush | FlushLocal | Complete);
        let ended = if ends_transfers { epochs.end_transfers(target) } else { Vec::new() };
        ended.into_iter().for_each(|ownership| self.release(ownership));
        obstacle.inspect(|&(problem, place)| self.report_with(problem, 0, place));
        self.require(was_open, Problem::EpochNotOpen, 0)
    }

    pub fn after_synchronising(&mut self, op: RmaSyncOp) {
        let (arguments, place) = (self.call.arguments, self.place());
        let is_last_fence = op == Fence && self.has_assertion(self.constants.mode_nosucceed);
        let Some(window) = self.process.windows.get(self.call.handle(Parameter::Win)) else { return };
        let epochs = &mut window.value.epochs;
        match op {
            Fence => epochs.is_fenced = !is_last_fence,
            LockShared if arguments.has(Parameter::TargetRank) => {
                epochs
                    .locks
                    .extend(u32::try_from(arguments.int(Parameter::TargetRank)).ok().map(|target| (target, place)));
            }
            LockShared => epochs.all_locks = Some(place),
            Start => {
                let world = tables::get().communicators.worlds.first().copied();
                let group = world.and_then(|world| world.members(self.call.mpi, self.call.handle(Parameter::Group)));
                epochs.access = Some((place, group));
            }
            Post => epochs.exposure = Some(place),
            Wait if !arguments.has(Parameter::Flag) || arguments.output(Parameter::Flag) != 0 => epochs.exposure = None,
            _ => {}
        }
    }
}
