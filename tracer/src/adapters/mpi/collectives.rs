//! Collective operations. Bytes are counted as Score-P counts them: the copy to oneself is included, unless it is
//! saved by `MPI_IN_PLACE`. Arguments that mean nothing on a rank are never looked at.

use rankline_trace_format::CollectiveOp::{self, *};
use rankline_trace_format::Rank;

use super::call::Call;
use super::communicators::{Communicator, Neighbours};
use super::handler::Handler;
use super::parameters::Parameter;
use super::purpose::{Form, Purpose};
use super::requests::{CollectiveBytes, Operation};
use super::tables;

pub struct Collective(pub CollectiveOp, pub Form);

impl Collective {
    fn operation(&self, call: &Call) -> Option<Operation> {
        let op = self.0;
        let tables = tables::get();
        let communicator = tables.communicators.get(call.mpi, call.handle(Parameter::Comm))?;
        let sizes = Sizes { call, communicator };
        let (root, bytes, sources) = match op {
            Bcast | Scatter | Scatterv | Gather | Gatherv | Reduce => {
                let (root, abi, is_inter) = (call.int(Parameter::Root), &call.mpi.abi, !communicator.remote.is_empty());
                let (root, bytes) = match root {
                    _ if is_inter && root == abi.proc_null => (None, CollectiveBytes::default()),
                    _ if is_inter && root == abi.root => (communicator.local.get(communicator.rank), sizes.of_root(op)),
                    _ if !is_inter && root == communicator.rank as i32 => (communicator.peer(root), sizes.of_root(op)),
                    _ => (Some(communicator.peer(root)?), sizes.of_leaf(op)),
                };
                (root, bytes, None)
            }
            NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw => {
                let neighbours = communicator.neighbours(call.mpi, call.handle(Parameter::Comm));
                (None, sizes.of_neighbour(op, neighbours), Some(neighbours.source_group))
            }
            _ => (None, sizes.of_equal(op), None),
        };
        let comm = if self.1 == Form::Persistent { communicator.next_persistent() } else { communicator.id };
        Some(Operation::Collective { op, comm, root, bytes, sources })
    }
}

impl Handler for Collective {
    type State = Operation;

    fn purpose(&self) -> Purpose {
        Purpose::Collective(self.0, self.1)
    }

    fn before(&self, call: &mut Call) -> Operation {
        self.operation(call).unwrap_or_default().before(call, self.1)
    }

    fn after(&self, call: &mut Call, operation: Operation) {
        operation.after(call, self.1);
    }
}

/// The parameters that give the size of each peer's block.
#[derive(Clone, Copy)]
struct Blocks {
    count: Parameter,
    datatype: Parameter,
    shape: Shape,
}

#[derive(Clone, Copy)]
enum Shape {
    Equal,
    /// The count is an array.
    Counts,
    /// Both are arrays.
    CountsAndTypes,
}

/// What a rank sends and what it receives.
fn blocks(op: CollectiveOp) -> (Blocks, Blocks) {
    use Shape::*;
    let both = |shape| Blocks { count: Parameter::Count, datatype: Parameter::Datatype, shape };
    let (sent, received) = match op {
        Bcast | Reduce | Allreduce | Scan | Exscan | ReduceScatterBlock => return (both(Equal), both(Equal)),
        ReduceScatter => return (both(Counts), both(Counts)),
        Gatherv | Allgatherv | NeighborAllgatherv => (Equal, Counts),
        Scatterv => (Counts, Equal),
        Alltoallv | NeighborAlltoallv => (Counts, Counts),
        Alltoallw | NeighborAlltoallw => (CountsAndTypes, CountsAndTypes),
        _ => (Equal, Equal),
    };
    (
        Blocks { count: Parameter::SendCount, datatype: Parameter::SendType, shape: sent },
        Blocks { count: Parameter::RecvCount, datatype: Parameter::RecvType, shape: received },
    )
}

/// Works out the bytes sent and received.
struct Sizes<'a> {
    call: &'a Call<'a>,
    communicator: &'a Communicator,
}

impl Sizes<'_> {
    /// The size of the blocks for `peers` together.
    fn sum(&self, blocks: Blocks, peers: impl Iterator<Item = usize>) -> u64 {
        let (call, Blocks { count, datatype, shape }) = (self.call, blocks);
        match shape {
            Shape::Equal => call.size_of(call.count(count).saturating_mul(peers.count() as u64), call.handle(datatype)),
            Shape::Counts => call.size_of(
                peers.map(|peer| call.count_in(count, peer)).fold(0, u64::saturating_add),
                call.handle(datatype),
            ),
            Shape::CountsAndTypes => peers
                .map(|peer| call.size_of(call.count_in(count, peer), call.handle_in(datatype, peer)))
                .fold(0, u64::saturating_add),
        }
    }

    fn own(&self, blocks: Blocks) -> u64 {
        self.sum(blocks, std::iter::once(self.communicator.rank as usize))
    }

    fn peers(&self) -> u64 {
        self.communicator.peers().len().into()
    }

    fn all(&self, blocks: Blocks) -> u64 {
        self.sum(blocks, 0..self.peers() as usize)
    }

    fn is_in_place(&self, buffer: Parameter) -> bool {
        self.communicator.remote.is_empty() && self.call.arguments.word(buffer) == self.call.mpi.abi.in_place
    }

    fn of_root(&self, op: CollectiveOp) -> CollectiveBytes {
        let (sent, received) = blocks(op);
        let (many, is_in_place) = match op {
            Bcast => (sent, false),
            Scatter | Scatterv => (sent, self.is_in_place(Parameter::RecvBuf)),
            _ => (received, self.is_in_place(Parameter::SendBuf)),
        };
        let own = if self.communicator.remote.is_empty() { self.own(many) } else { 0 };
        let payload = match op {
            Bcast | Reduce => self.own(many),
            Scatter | Scatterv => self.all(many),
            _ => own,
        };
        let (all, own) = if is_in_place { (self.all(many) - own, 0) } else { (self.all(many), own) };
        let (sent, received) = if matches!(op, Bcast | Scatter | Scatterv) { (all, own) } else { (own, all) };
        CollectiveBytes { sent, received, payload }
    }

    fn of_leaf(&self, op: CollectiveOp) -> CollectiveBytes {
        let (sent, received) = blocks(op);
        let (sent, received) =
            if matches!(op, Bcast | Scatter | Scatterv) { (0, self.own(received)) } else { (self.own(sent), 0) };
        CollectiveBytes { sent, received, payload: sent.max(received) }
    }

    fn of_neighbour(&self, op: CollectiveOp, neighbours: &Neighbours) -> CollectiveBytes {
        let real =
            |blocks, ranks: &[Option<Rank>]| self.sum(blocks, (0..ranks.len()).filter(|&peer| ranks[peer].is_some()));
        let (outward, inward) = blocks(op);
        let sent = real(outward, &neighbours.destinations);
        let payload =
            if matches!(op, NeighborAllgather | NeighborAllgatherv) && sent > 0 { self.own(outward) } else { sent };
        CollectiveBytes { sent, received: real(inward, &neighbours.sources), payload }
    }

    fn of_equal(&self, op: CollectiveOp) -> CollectiveBytes {
        if op == Barrier {
            return CollectiveBytes::default();
        }
        let ((outward, inward), rank) = (blocks(op), u64::from(self.communicator.rank));
        let is_in_place = self.is_in_place(Parameter::SendBuf);
        let handed_over = if is_in_place { inward } else { outward };
        let own_times = |peers: u64| self.own(inward).saturating_mul(peers);
        let (sent, received) = match op {
            Scan => (own_times(self.peers() - rank), own_times(rank + 1)),
            Exscan => (own_times(self.peers() - rank - 1), own_times(rank)),
            ReduceScatter | ReduceScatterBlock => {
                (self.sum(outward, 0..self.communicator.local.len() as usize), own_times(self.peers()))
            }
            Allgatherv if is_in_place => (own_times(self.peers()), self.all(inward)),
            _ => (self.all(handed_over), self.all(inward)),
        };
        let sends_one_block = matches!(op, Scan | Exscan | Allreduce | Allgather | Allgatherv);
        let payload = if sends_one_block { self.own(handed_over) } else { sent };
        let saved = if is_in_place && op != Exscan { self.own(inward) } else { 0 };
        CollectiveBytes { sent: sent - saved, received: received - saved, payload }
    }
}
