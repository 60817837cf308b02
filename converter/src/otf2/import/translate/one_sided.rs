//! One-sided communication.

use otf2_sys::Event as Record;
use otf2_sys::constants::{UNDEFINED, collective, lock_type};
use rankline_trace_format::{Event, GroupId, RmaSyncOp, RmaTransferOp, WindowId};

use super::{Key, Translator, Unresolved, known_size};
use crate::otf2::kinds::ATOMICS;

impl Translator<'_> {
    /// False for a record that is not taken.
    pub(super) fn translate_one_sided(&mut self, record: &Record<'_>) -> Result<bool, Unresolved> {
        let lock = |kind| if kind == lock_type::SHARED { RmaSyncOp::LockShared } else { RmaSyncOp::LockExclusive };
        match *record {
            Record::RmaPut { window, target, bytes, matching } => {
                self.transfer(RmaTransferOp::Put, window, target, [bytes, 0], matching)?;
            }
            Record::RmaGet { window, target, bytes, matching } => {
                self.transfer(RmaTransferOp::Get, window, target, [0, bytes], matching)?;
            }
            Record::RmaAtomic { window, target, op, sent, received, matching } => {
                let op = ATOMICS.ours(op).unwrap_or(RmaTransferOp::FetchAndOp);
                self.transfer(op, window, target, [sent, received], matching)?;
            }
            Record::RmaOpCompleteBlocking { window, matching }
            | Record::RmaOpCompleteNonBlocking { window, matching } => {
                let Some((request, _)) = self.lookahead.finish(Key::Transfer { window, matching }) else {
                    return Ok(false);
                };
                self.emit(Event::RequestComplete { request });
            }
            Record::RmaWinCreate { window } => self.synchronise(RmaSyncOp::Create, window, UNDEFINED, None)?,
            Record::RmaWinDestroy { window } => self.synchronise(RmaSyncOp::Free, window, UNDEFINED, None)?,
            Record::RmaCollectiveEnd { op: collective::BARRIER, window, .. } => {
                self.synchronise(RmaSyncOp::Fence, window, UNDEFINED, None)?;
            }
            Record::RmaGroupSync { window, group, .. } => {
                self.source.communicators.groups.get(&group).ok_or(Unresolved)?;
                self.used.groups.insert(group);
                self.synchronise(self.call().group_sync(), window, UNDEFINED, Some(GroupId(group)))?;
            }
            Record::RmaRequestLock { window, target, lock_type, .. } => {
                self.synchronise(lock(lock_type), window, target, None)?;
            }
            Record::RmaReleaseLock { window, target, .. } => {
                self.synchronise(RmaSyncOp::Unlock, window, target, None)?
            }
            Record::RmaSync { window, target, .. } => self.synchronise(RmaSyncOp::Sync, window, target, None)?,
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn window(&self, id: u32) -> Result<(WindowId, u32), Unresolved> {
        self.source.communicators.windows.get(&id).map(|(window, comm)| (window.id, *comm)).ok_or(Unresolved)
    }

    fn transfer(
        &mut self,
        op: RmaTransferOp,
        id: u32,
        target: u32,
        bytes: [u64; 2],
        matching: u64,
    ) -> Result<(), Unresolved> {
        let (window, comm) = self.window(id)?;
        let ((_, target), [sent, received]) = (self.address(comm, target)?, bytes.map(known_size));
        let transfer = |request| Event::RmaTransfer { op, window, target, sent, received, request };
        self.lookahead.start(Key::Transfer { window: id, matching }, self.now, transfer);
        Ok(())
    }

    fn synchronise(&mut self, op: RmaSyncOp, id: u32, target: u32, group: Option<GroupId>) -> Result<(), Unresolved> {
        let (window, comm) = self.window(id)?;
        let target = if target == UNDEFINED { None } else { Some(self.address(comm, target)?.1) };
        self.emit(Event::RmaSync { op, window, target, group });
        Ok(())
    }
}
