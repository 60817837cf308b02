//! One-sided communication. The trace says only that a call synchronised; OTF2 names each transfer that it completed.

use std::collections::BTreeMap;
use std::sync::Arc;

use otf2_sys::Event as Record;
use otf2_sys::constants::{UNDEFINED, collective, lock_type, rma_atomic, rma_level, rma_sync_type, root};
use rankline_trace_format::{GroupId, Paradigm, Rank, RmaSyncOp, RmaTransferOp, ThreadKind, WindowId};
use rustc_hash::FxHashMap;

use super::{Addresses, Translator};
use crate::otf2::kinds::ATOMICS;

struct Window {
    number: u32,
    comm: Arc<Addresses>,
    is_allocated: bool,
    /// The groups of the last `MPI_Win_post` and `MPI_Win_start`.
    exposed_to: Option<GroupId>,
    accessing: Option<GroupId>,
    /// Transfers that have not reached their target, by target. An epoch may have millions.
    in_flight: BTreeMap<u32, InFlight>,
    /// The matching ids of those with a request, each with whether that has completed.
    requested: FxHashMap<u64, bool>,
}

#[derive(Default)]
struct InFlight {
    matching_ids: Vec<u64>,
    /// How many of those a flush has given their buffer back.
    flushed: usize,
}

#[derive(Default)]
pub(super) struct State(FxHashMap<WindowId, Window>);

/// How far a call completes transfers.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Completion {
    Local,
    /// Locally, at the end of an epoch of active synchronisation.
    Epoch,
    Remote,
}

impl Translator<'_> {
    fn window(&mut self, id: WindowId) -> &mut Window {
        self.one_sided.0.entry(id).or_insert_with(|| {
            let (number, comm) = self.export.registry.window(id);
            let (is_allocated, exposed_to, accessing, in_flight, requested) = Default::default();
            Window { number, comm, is_allocated, exposed_to, accessing, in_flight, requested }
        })
    }

    pub(super) fn transfer(
        &mut self,
        op: RmaTransferOp,
        id: WindowId,
        target: Rank,
        [sent, received]: [u64; 2],
        number: Option<u64>,
    ) {
        let matching = number.unwrap_or_else(|| self.requests.spare());
        let is_copy = self.row.kind == ThreadKind::Accelerator;
        let state = self.window(id);
        let (window, Some(target)) = (state.number, state.comm.rank_of(target)) else { return };
        state.requested.extend(number.map(|number| (number, false)));
        if !is_copy {
            state.in_flight.entry(target).or_default().matching_ids.push(matching);
        }
        self.write(match op {
            RmaTransferOp::Put => Record::RmaPut { window, target, bytes: sent, matching },
            RmaTransferOp::Get => Record::RmaGet { window, target, bytes: received, matching },
            op => {
                let op = ATOMICS.theirs(op).unwrap_or(rma_atomic::ACCUMULATE);
                Record::RmaAtomic { window, target, op, sent, received, matching }
            }
        });
    }

    pub(super) fn complete_transfer(&mut self, id: WindowId, matching: u64) {
        let state = self.window(id);
        let window = state.number;
        let was_unfinished =
            state.requested.get_mut(&matching).is_some_and(|is_done| !std::mem::replace(is_done, true));
        match (was_unfinished, self.row.kind) {
            (false, _) => {}
            (true, ThreadKind::Accelerator) => self.write(Record::RmaOpCompleteBlocking { window, matching }),
            (true, _) => self.write(Record::RmaOpCompleteNonBlocking { window, matching }),
        }
    }

    fn complete_transfers(&mut self, id: WindowId, target: u32, completion: Completion) {
        let state = self.window(id);
        let window = state.number;
        let (mut in_flight, mut requested) =
            (std::mem::take(&mut state.in_flight), std::mem::take(&mut state.requested));
        let chosen = if target == UNDEFINED { 0 } else { target }..=target;
        for InFlight { matching_ids, flushed } in in_flight.range_mut(chosen.clone()).map(|(_, transfers)| transfers) {
            let flushed = std::mem::replace(flushed, matching_ids.len());
            let first = if completion == Completion::Remote { 0 } else { flushed };
            for (position, &matching) in matching_ids.iter().enumerate().skip(first) {
                if position >= flushed && requested.remove(&matching) != Some(true) {
                    self.write(Record::RmaOpCompleteNonBlocking { window, matching });
                }
                if completion == Completion::Remote {
                    self.write(Record::RmaOpCompleteRemote { window, matching });
                }
            }
        }
        if completion != Completion::Local {
            in_flight.extract_if(chosen, |_, _| true).for_each(drop);
        }
        let state = self.window(id);
        (state.in_flight, state.requested) = (in_flight, requested);
    }

    pub(super) fn synchronise(&mut self, op: RmaSyncOp, id: WindowId, target: Option<Rank>, group: Option<GroupId>) {
        const PROCESS_AND_MEMORY: u32 = rma_level::PROCESS | rma_level::MEMORY;
        // A GPU's windows are made by one location alone.
        let is_collective = self.paradigm() == Some(Paradigm::Mpi);
        let registry = &self.export.registry;
        let state = self.window(id);
        let Some(target) = target.map_or(Some(UNDEFINED), |target| state.comm.rank_of(target)) else { return };
        let (window, lock) = (state.number, 0);
        state.is_allocated |= op == RmaSyncOp::Allocate;
        let is_exposure = matches!(op, RmaSyncOp::Post | RmaSyncOp::Wait);
        let remembered = if is_exposure { &mut state.exposed_to } else { &mut state.accessing };
        *remembered = group.or(*remembered);
        let group = *remembered;
        let collective = match (op, state.is_allocated) {
            (RmaSyncOp::Create, _) => Some((collective::CREATE_HANDLE, rma_level::PROCESS)),
            (RmaSyncOp::Allocate, _) => Some((collective::CREATE_HANDLE_AND_ALLOCATE, rma_level::PROCESS)),
            (RmaSyncOp::Free, false) => Some((collective::DESTROY_HANDLE, rma_level::PROCESS)),
            (RmaSyncOp::Free, true) => Some((collective::DESTROY_HANDLE_AND_DEALLOCATE, rma_level::PROCESS)),
            (RmaSyncOp::Fence, _) => Some((collective::BARRIER, PROCESS_AND_MEMORY)),
            _ => None,
        };
        let collective = collective.filter(|_| is_collective || op == RmaSyncOp::Fence);
        if collective.is_some() {
            self.write_early(Record::RmaCollectiveBegin {});
        }
        match op {
            RmaSyncOp::Create | RmaSyncOp::Allocate => self.write(Record::RmaWinCreate { window }),
            RmaSyncOp::Free => self.write(Record::RmaWinDestroy { window }),
            RmaSyncOp::Fence => self.complete_transfers(id, UNDEFINED, Completion::Epoch),
            RmaSyncOp::LockExclusive | RmaSyncOp::LockShared => {
                let lock_type = if op == RmaSyncOp::LockShared { lock_type::SHARED } else { lock_type::EXCLUSIVE };
                self.write_early(Record::RmaRequestLock { window, target, lock, lock_type });
            }
            RmaSyncOp::Unlock => {
                self.complete_transfers(id, target, Completion::Remote);
                self.write(Record::RmaReleaseLock { window, target, lock });
            }
            RmaSyncOp::Flush => self.complete_transfers(id, target, Completion::Remote),
            RmaSyncOp::FlushLocal => self.complete_transfers(id, target, Completion::Local),
            RmaSyncOp::Post | RmaSyncOp::Start => {
                self.write(Record::RmaGroupSync {
                    level: rma_level::PROCESS,
                    window,
                    group: registry.rma_group(group),
                });
            }
            RmaSyncOp::Complete | RmaSyncOp::Wait => {
                if op == RmaSyncOp::Complete {
                    self.complete_transfers(id, UNDEFINED, Completion::Epoch);
                }
                self.write(Record::RmaGroupSync {
                    level: PROCESS_AND_MEMORY,
                    window,
                    group: registry.rma_group(group),
                });
            }
            RmaSyncOp::Sync => self.write(Record::RmaSync { window, target, sync_type: rma_sync_type::MEMORY }),
        }
        if let Some((op, level)) = collective {
            self.write(Record::RmaCollectiveEnd { op, level, window, root: root::NONE, sent: 0, received: 0 });
        }
    }
}
