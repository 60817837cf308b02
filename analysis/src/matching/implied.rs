//! What the events of windows and files imply: collectives that have no event of their own, and one-sided traffic.

use std::hash::BuildHasher;

use rankline_trace_format::{CollectiveOp, CommId, Event, IoOp, RmaSyncOp};
use rustc_hash::FxBuildHasher;

use super::log::{End, LogKey};
use crate::catalog::Tables;

/// A collective on a window or a file. They are numbered apart from those of the communicator.
pub(super) struct ImpliedCollective {
    pub comm: CommId,
    /// A barrier stands for all that neither make nor free.
    pub op: CollectiveOp,
    pub members: u32,
    pub mark: u32,
}

impl ImpliedCollective {
    pub fn of(event: &Event, tables: &Tables) -> Option<Self> {
        use CollectiveOp::{Barrier, CreateCommunicator, FreeCommunicator};
        let (mark, id, comm, op) = match *event {
            Event::RmaSync { op, window, .. } => {
                let op = match op {
                    RmaSyncOp::Create | RmaSyncOp::Allocate => CreateCommunicator,
                    RmaSyncOp::Free => FreeCommunicator,
                    RmaSyncOp::Fence => Barrier,
                    _ => return None,
                };
                (End::ON_WINDOW, window.0, tables.windows.get(&window)?.comm, op)
            }
            // Ranks may spell a file's name differently, so all files of a communicator count as one.
            Event::IoBegin { op, file, collective: true, .. } => {
                let op = match op {
                    IoOp::Open => CreateCommunicator,
                    IoOp::Close => FreeCommunicator,
                    _ => Barrier,
                };
                let (_, comm) = tables.files[file.0 as usize];
                (End::ON_FILE, comm.0, comm, op)
            }
            _ => return None,
        };
        let members = tables.communicators.get(&comm)?.size;
        // Neither the tracer nor the import gives an id that starts with these two bits.
        let comm = CommId(FxBuildHasher.hash_one((mark, id)) >> 2 | 1 << 62);
        (members > 1).then_some(Self { comm, op, members, mark })
    }
}

/// The logs that a one-sided transfer goes to, each with its communicator and bytes.
pub(super) fn transfers(event: &Event, tables: &Tables) -> impl Iterator<Item = (LogKey, CommId, u64)> + use<> {
    let Event::RmaTransfer { op, window, target, sent, received, .. } = *event else {
        return [None, None].into_iter().flatten();
    };
    let comm = tables.windows.get(&window).map_or(CommId::WORLD, |window| window.comm);
    let is_get = op == rankline_trace_format::RmaTransferOp::Get;
    let outward = (sent > 0 || received == 0 && !is_get).then_some((LogKey::TransfersTo(target), comm, sent));
    let inward = (received > 0 || is_get).then_some((LogKey::TransfersFrom(target), comm, received));
    [outward, inward].into_iter().flatten()
}
