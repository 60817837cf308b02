//! Collective operations. Bytes are counted as Score-P counts them: the copy to oneself is included, unless it is
//! saved by `MPI_IN_PLACE`. Arguments that mean nothing on a rank are never looked at.

use rankline_trace_format::CollectiveOp::{self, *};

use super::communicators::Communicator;
use super::requests::Operation;
use super::{Call, Form, Handler, tables};

pub struct Collective(pub CollectiveOp, pub Form);

impl Collective {
    /// The communicator is the blocking form's last argument, and a root comes just before it.
    fn comm_position(&self) -> usize {
        match self.0 {
            Bcast => 4,
            Allreduce | Scan | Exscan | ReduceScatter | ReduceScatterBlock => 5,
            Reduce | Allgather | Alltoall | NeighborAllgather | NeighborAlltoall => 6,
            Gather | Scatter | Allgatherv | NeighborAllgatherv => 7,
            Gatherv | Scatterv | Alltoallv | Alltoallw | NeighborAlltoallv | NeighborAlltoallw => 8,
            Barrier | Other | CreateCommunicator | FreeCommunicator => 0,
        }
    }

    fn operation(&self, call: &Call) -> Option<Operation> {
        let (op, position, tables) = (self.0, self.comm_position(), tables::get());
        let communicator = tables.communicators.get(call.mpi, call.handle(position))?;
        let sizes = Sizes { call, communicator };
        let (root, (sent, received)) = match op {
            Bcast | Scatter | Scatterv | Gather | Gatherv | Reduce => {
                let (root, abi, is_inter) = (call.int(position - 1), &call.mpi.abi, !communicator.remote.is_empty());
                match root {
                    _ if is_inter && root == abi.proc_null => (None, (0, 0)),
                    _ if is_inter && root == abi.root => (communicator.local.get(communicator.rank), sizes.of_root(op)),
                    _ if !is_inter && root == communicator.rank as i32 => (communicator.peer(root), sizes.of_root(op)),
                    _ => (Some(communicator.peer(root)?), sizes.of_leaf(op)),
                }
            }
            NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv | NeighborAlltoallw => {
                (None, sizes.of_neighbour(op, communicator.neighbours(call.mpi, call.handle(position))))
            }
            _ => (None, sizes.of_equal(op)),
        };
        Some(Operation::Collective { op, comm: communicator.id, root, sent, received })
    }
}

impl Handler for Collective {
    type State = Operation;

    fn before(&self, call: &mut Call) -> Operation {
        self.operation(call).unwrap_or_default().before(call, self.1)
    }

    fn after(&self, call: &mut Call, operation: Operation) {
        // The persistent form has an info before its request.
        operation.after(call, self.1, self.comm_position() + if self.1 == Form::Persistent { 2 } else { 1 });
    }
}

/// Where the size of each peer's block is found. Numbers are the positions of arguments.
#[derive(Clone, Copy)]
enum Blocks {
    /// A count, with the datatype after it.
    Equal(usize),
    Counts {
        counts: usize,
        datatype: usize,
    },
    CountsAndTypes {
        counts: usize,
        datatypes: usize,
    },
}

/// What a rank sends and what it receives.
fn blocks(op: CollectiveOp) -> (Blocks, Blocks) {
    use Blocks::*;
    match op {
        Bcast => (Equal(1), Equal(1)),
        Reduce | Allreduce | Scan | Exscan | ReduceScatterBlock => (Equal(2), Equal(2)),
        ReduceScatter => (Counts { counts: 2, datatype: 3 }, Counts { counts: 2, datatype: 3 }),
        Gatherv | Allgatherv | NeighborAllgatherv => (Equal(1), Counts { counts: 4, datatype: 6 }),
        Scatterv => (Counts { counts: 1, datatype: 3 }, Equal(5)),
        Alltoallv | NeighborAlltoallv => (Counts { counts: 1, datatype: 3 }, Counts { counts: 5, datatype: 7 }),
        Alltoallw | NeighborAlltoallw => {
            (CountsAndTypes { counts: 1, datatypes: 3 }, CountsAndTypes { counts: 5, datatypes: 7 })
        }
        _ => (Equal(1), Equal(4)),
    }
}

/// Works out the bytes sent and received.
struct Sizes<'a> {
    call: &'a Call<'a>,
    communicator: &'a Communicator,
}

impl Sizes<'_> {
    /// The size of the blocks for `peers` together.
    fn sum(&self, blocks: Blocks, peers: impl Iterator<Item = usize>) -> u64 {
        let call = self.call;
        match blocks {
            Blocks::Equal(count) => {
                call.size_of(call.count(count).saturating_mul(peers.count() as u64), call.handle(count + 1))
            }
            Blocks::Counts { counts, datatype } => call.size_of(
                peers.map(|peer| call.count_in(counts, peer)).fold(0, u64::saturating_add),
                call.handle(datatype),
            ),
            Blocks::CountsAndTypes { counts, datatypes } => peers
                .map(|peer| call.size_of(call.count_in(counts, peer), call.handle_in(datatypes, peer)))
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

    fn is_in_place(&self, buffer: usize) -> bool {
        self.communicator.remote.is_empty() && self.call.arguments.word(buffer) == self.call.mpi.abi.in_place
    }

    fn of_root(&self, op: CollectiveOp) -> (u64, u64) {
        let (sent, received) = blocks(op);
        let (many, is_in_place) = match op {
            Bcast => (sent, false),
            Scatter => (sent, self.is_in_place(3)),
            Scatterv => (sent, self.is_in_place(4)),
            _ => (received, self.is_in_place(0)),
        };
        let own = if self.communicator.remote.is_empty() { self.own(many) } else { 0 };
        let (all, own) = if is_in_place { (self.all(many) - own, 0) } else { (self.all(many), own) };
        if matches!(op, Bcast | Scatter | Scatterv) { (all, own) } else { (own, all) }
    }

    fn of_leaf(&self, op: CollectiveOp) -> (u64, u64) {
        let (sent, received) = blocks(op);
        if matches!(op, Bcast | Scatter | Scatterv) { (0, self.own(received)) } else { (self.own(sent), 0) }
    }

    fn of_neighbour(&self, op: CollectiveOp, [sources, destinations]: &[Vec<bool>; 2]) -> (u64, u64) {
        let real =
            |blocks, neighbours: &[bool]| self.sum(blocks, (0..neighbours.len()).filter(|&peer| neighbours[peer]));
        let (sent, received) = blocks(op);
        (real(sent, destinations), real(received, sources))
    }

    fn of_equal(&self, op: CollectiveOp) -> (u64, u64) {
        if op == Barrier {
            return (0, 0);
        }
        let ((sent, received), rank) = (blocks(op), u64::from(self.communicator.rank));
        let is_in_place = self.is_in_place(0);
        let own_times = |peers: u64| self.own(received).saturating_mul(peers);
        let totals = match op {
            Scan => (own_times(self.peers() - rank), own_times(rank + 1)),
            Exscan => return (own_times(self.peers() - rank - 1), own_times(rank)),
            ReduceScatter | ReduceScatterBlock => {
                (self.sum(sent, 0..self.communicator.local.len() as usize), own_times(self.peers()))
            }
            Allgatherv if is_in_place => (own_times(self.peers()), self.all(received)),
            _ => (self.all(if is_in_place { received } else { sent }), self.all(received)),
        };
        let saved = if is_in_place { self.own(received) } else { 0 };
        (totals.0 - saved, totals.1 - saved)
    }
}
