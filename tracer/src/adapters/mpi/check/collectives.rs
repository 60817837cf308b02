//! The arguments of collectives. Those that mean nothing on a rank are never looked at.

use std::ops::Range;
use std::sync::Arc;

use rankline_trace_format::CollectiveOp::{self, *};
use rankline_trace_format::{Elements, Event, Operator, Problem};

use super::datatypes::Datatype;
use super::inspection::Inspection;
use super::layout::{Block, Layout};
use crate::adapters::mpi::communicators::Communicator;
use crate::adapters::mpi::parameters::Parameter;
use crate::adapters::mpi::purpose::Form;

/// What a rank sends, or what it receives.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Sent,
    Received,
}

/// What goes to one peer, or comes from one.
#[derive(Clone)]
struct Share {
    /// In bytes.
    offset: i64,
    count: u64,
    datatype: Arc<Datatype>,
}

/// One share for all peers, which lie one after the other, or one for each.
enum Shares {
    Equal(Share),
    Each(Vec<Share>),
}

impl Shares {
    fn of(&self, peer: u32) -> Option<Share> {
        match self {
            Self::Equal(share) => {
                let bytes = i64::try_from(share.count).ok()?.checked_mul(share.datatype.extents.extent)?;
                Some(Share { offset: bytes.checked_mul(peer.into())?, ..share.clone() })
            }
            Self::Each(shares) => shares.get(peer as usize).cloned(),
        }
    }

    fn block(&self, peers: u32) -> Option<Block> {
        match self {
            Self::Equal(share) => share.datatype.block(0, share.count.checked_mul(peers.into())?),
            Self::Each(shares) => block_of(shares.iter()),
        }
    }
}

fn block_of<'a>(shares: impl Iterator<Item = &'a Share>) -> Option<Block> {
    let blocks = shares.filter(|share| share.count > 0).map(|share| share.datatype.block(share.offset, share.count));
    Layout::of(blocks.collect::<Option<_>>()?).map(Block::once)
}

/// One rank's part in one collective.
struct Part<'i, 'a, 'b> {
    inspection: &'i mut Inspection<'a, 'b>,
    op: CollectiveOp,
    communicator: &'i Communicator,
}

impl Inspection<'_, '_> {
    pub fn collective(&mut self, op: CollectiveOp, form: Form) -> Option<()> {
        let communicator = &*self.communicator()?;
        self.operation().events.push(Event::TypedCollective { operator: Operator::None });
        let mut part = Part { inspection: self, op, communicator };
        match op {
            Bcast | Scatter | Scatterv | Gather | Gatherv | Reduce => part.rooted(),
            Allreduce | Scan | Exscan => part.reduction(),
            ReduceScatter | ReduceScatterBlock => part.scattered_reduction(),
            Allgather | Allgatherv | Alltoall | Alltoallv | Alltoallw => part.exchange(),
            NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw => {
                part.neighbourhood()
            }
            _ => None,
        };
        self.begin_operation(form);
        Some(())
    }
}

impl Part<'_, '_, '_> {
    fn is_inter(&self) -> bool {
        !self.communicator.remote.is_empty()
    }

    fn peers(&self) -> u32 {
        self.communicator.peers().len()
    }

    fn buffer(&self, side: Side) -> Parameter {
        match side {
            _ if self.op == Bcast => Parameter::Buf,
            Side::Sent => Parameter::SendBuf,
            Side::Received => Parameter::RecvBuf,
        }
    }

    fn is_in_place(&self, side: Side) -> bool {
        !self.is_inter()
            && self.inspection.call.arguments.word(self.buffer(side)) == self.inspection.call.mpi.abi.in_place
    }

    /// The count, the displacements and the datatype.
    fn parameters(&self, side: Side) -> [Parameter; 3] {
        match side {
            _ if self.inspection.call.arguments.has(Parameter::Count) => {
                [Parameter::Count, Parameter::Displs, Parameter::Datatype]
            }
            Side::Sent => [Parameter::SendCount, Parameter::SendDispls, Parameter::SendType],
            Side::Received => [Parameter::RecvCount, Parameter::RecvDispls, Parameter::RecvType],
        }
    }

    fn one_share(&mut self, side: Side) -> Option<Share> {
        let [count, _, datatype] = self.parameters(side);
        self.inspection.data(count, datatype).map(|(count, datatype)| Share { offset: 0, count, datatype })
    }

    fn shares(&mut self, side: Side, peers: u32) -> Option<Shares> {
        let ([counts, displacements, datatypes], arguments) = (self.parameters(side), self.inspection.call.arguments);
        if !arguments.has(displacements) && self.op != ReduceScatter {
            return self.one_share(side).map(Shares::Equal);
        }
        let (op, inspection, mut end) = (self.op, &mut *self.inspection, 0i64);
        inspection.require(peers == 0 || arguments.word(counts) != 0, Problem::NullPointer, 0)?;
        let has_types = matches!(op, Alltoallw | NeighborAlltoallw);
        let mut common = None;
        let share = |peer: usize| {
            let count = inspection.count(inspection.call.signed_count_in(counts, peer))?;
            let datatype = match &common {
                _ if has_types => inspection.datatype(inspection.call.handle_in(datatypes, peer), count)?,
                _ if count == 0 => inspection.process.datatypes.empty.clone(),
                Some(datatype) => Arc::clone(datatype),
                None => common.insert(inspection.datatype(inspection.call.handle(datatypes), count)?).clone(),
            };
            let offset = match op {
                ReduceScatter => end,
                NeighborAlltoallw => arguments.element(displacements, peer),
                Alltoallw => inspection.call.signed_count_in(displacements, peer),
                _ => inspection.call.signed_count_in(displacements, peer).checked_mul(datatype.extents.extent)?,
            };
            end = offset.saturating_add((count as i64).saturating_mul(datatype.extents.extent));
            Some(Share { offset, count, datatype })
        };
        (0..peers as usize).map(share).collect::<Option<_>>().map(Shares::Each)
    }

    /// Each of `peers` is sent this share, or sends it.
    fn note_type(&mut self, side: Side, share: &Share, peers: Range<u32>) {
        let (is_sent, Elements { signature, count }) = (side == Side::Sent, share.datatype.elements(share.count));
        let events = &mut self.inspection.operation().events;
        match events.last_mut() {
            Some(Event::TypedBlocks {
                is_sent: was_sent,
                first_peer,
                peers: run,
                signature: last,
                count: last_count,
            }) if (*was_sent, *first_peer + *run, *last, *last_count) == (is_sent, peers.start, signature, count) => {
                *run += peers.len() as u32;
            }
            _ => events.push(Event::TypedBlocks {
                is_sent,
                first_peer: peers.start,
                peers: peers.len() as u32,
                signature,
                count,
            }),
        }
    }

    fn note_types(&mut self, side: Side, shares: &Shares, peers: u32) {
        match shares {
            Shares::Equal(share) => self.note_type(side, share, 0..peers),
            Shares::Each(shares) => {
                (0..).zip(shares).for_each(|(peer, share)| self.note_type(side, share, peer..peer + 1))
            }
        }
    }

    fn access(&mut self, side: Side, block: Option<Block>) {
        self.inspection.access(self.buffer(side), block, side == Side::Received);
    }

    /// For a side with one share, which `peers` have a part in.
    fn single(&mut self, side: Side, peers: Range<u32>) -> Option<Share> {
        let share = self.one_share(side)?;
        self.note_type(side, &share, peers);
        self.access(side, share.datatype.block(0, share.count));
        Some(share)
    }

    /// For a side with a share for each peer.
    fn multiple(&mut self, side: Side) -> Option<Shares> {
        let shares = self.shares(side, self.peers())?;
        self.note_types(side, &shares, self.peers());
        self.access(side, shares.block(self.peers()));
        Some(shares)
    }

    fn note_operator(&mut self, share: &Share) -> Option<()> {
        let operator = self.inspection.operator(&share.datatype, false)?;
        self.inspection.operation().events[0] = Event::TypedCollective { operator };
        Some(())
    }

    fn rooted(&mut self) -> Option<()> {
        let (root, abi) = (self.inspection.call.int(Parameter::Root), self.inspection.call.layout);
        if self.is_inter() && root == abi.proc_null {
            return None;
        }
        let root = match root {
            _ if self.is_inter() && root == abi.root => None,
            _ => Some(self.inspection.rank(root, self.communicator, Problem::BadRoot)?),
        };
        let is_root = root.is_none_or(|root| !self.is_inter() && root == self.communicator.rank);
        let (of_root, of_leaf) = if matches!(self.op, Bcast | Scatter | Scatterv) {
            (Side::Sent, Side::Received)
        } else {
            (Side::Received, Side::Sent)
        };
        let mut share = None;
        if is_root && matches!(self.op, Bcast | Reduce) {
            share = Some(self.single(of_root, 0..self.peers())?);
        } else if is_root {
            self.multiple(of_root)?;
        }
        if let Some(root) = root.filter(|_| !is_root || self.op != Bcast && !self.is_in_place(of_leaf)) {
            share = Some(self.single(of_leaf, root..root + 1)?);
        }
        self.note_operator(&share.filter(|_| self.op == Reduce)?)
    }

    fn reduction(&mut self) -> Option<()> {
        let share = self.one_share(Side::Sent)?;
        let is_in_place = self.is_in_place(Side::Sent);
        for side in [Side::Sent, Side::Received] {
            self.note_type(side, &share, 0..self.peers());
            let is_used = match side {
                Side::Sent => !is_in_place,
                Side::Received => self.op != Exscan || self.communicator.rank > 0,
            };
            if is_used {
                self.access(side, share.datatype.block(0, share.count));
            }
        }
        self.note_operator(&share)
    }

    fn scattered_reduction(&mut self) -> Option<()> {
        let members = self.communicator.local.len();
        let shares = self.shares(Side::Sent, members)?;
        let own = shares.of(self.communicator.rank)?;
        // The two groups of an inter-communicator agree only on the sum.
        if !self.is_inter() {
            self.note_types(Side::Sent, &shares, members);
            self.note_type(Side::Received, &own, 0..members);
        }
        if !self.is_in_place(Side::Sent) {
            self.access(Side::Sent, shares.block(members));
        }
        self.access(Side::Received, own.datatype.block(0, own.count));
        self.note_operator(&own)
    }

    fn exchange(&mut self) -> Option<()> {
        let received = self.multiple(Side::Received)?;
        match (matches!(self.op, Allgather | Allgatherv), self.is_in_place(Side::Sent)) {
            (true, true) => self.note_type(Side::Sent, &received.of(self.communicator.rank)?, 0..self.peers()),
            (true, false) => drop(self.single(Side::Sent, 0..self.peers())),
            (false, true) => self.note_types(Side::Sent, &received, self.peers()),
            (false, false) => drop(self.multiple(Side::Sent)),
        }
        Some(())
    }

    fn neighbourhood(&mut self) -> Option<()> {
        let call = &*self.inspection.call;
        // SAFETY: the handle is in the table, so it is live.
        let [sources, destinations] =
            unsafe { call.mpi.neighbours(call.handle(Parameter::Comm), self.communicator.rank) };
        for (side, ranks) in [(Side::Received, sources), (Side::Sent, destinations)] {
            if ranks.iter().all(|&rank| rank < 0) {
                continue;
            }
            let shares = self.shares(side, ranks.len() as u32)?;
            let is_gathered = side == Side::Sent && matches!(self.op, NeighborAllgather | NeighborAllgatherv);
            let of_edge = |(edge, &rank): (u32, &i32)| {
                Some((u32::try_from(rank).ok()?, shares.of(if is_gathered { 0 } else { edge })?))
            };
            let mut edges: Vec<(u32, Share)> = (0..).zip(&ranks).filter_map(of_edge).collect();
            self.access(side, block_of(edges.iter().map(|(_, share)| share)));
            edges.sort_by_key(|&(rank, _)| rank);
            // Libraries differ in how they pair several edges between two ranks.
            for edges in edges.chunk_by(|one, other| one.0 == other.0) {
                if let [(rank, share)] = edges {
                    self.note_type(side, share, *rank..rank + 1);
                }
            }
        }
        Some(())
    }
}
