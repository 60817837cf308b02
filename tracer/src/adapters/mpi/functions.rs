//! Every MPI function that is recorded. Local questions such as `MPI_Comm_rank` are left alone.

use std::ffi::CStr;

use rankline_trace_format::{CollectiveOp as Op, IoOp, RmaSyncOp as SyncOp, RmaTransferOp, Role, SendMode};

use super::Form::{Blocking, Immediate, Persistent};
use super::collectives::Collective;
use super::communicators::{Create, Destroy, Origin, SetName};
use super::completion::{Cancel, Complete, Free, Start, Which};
use super::io::Participation::{Alone, Begun, Together};
use super::io::{Access, EndSplit, Open, WholeFile};
use super::lifecycle::{Abort, Control, Finalise, Initialise};
use super::one_sided::{CreateWindow, FreeWindow, NameWindow, Synchronise, Transfer, Whom};
use super::point_to_point::{Partitioned, PostReceive, Probe, Receive, ReceiveMatched, Send, SendReceive};
use super::providers::Provider;
use super::spawn::Spawn;
use super::{Function, Plain, Poll, handle};
use crate::binding::{Interception, symbol};

/// The `MPI_` and the `PMPI_` name of a function.
pub type Names = [Interception<Provider>; 2];

pub const INITIALISERS: [&CStr; 3] = [c"MPI_Init", c"MPI_Init_thread", c"MPI_Session_init"];

pub fn all() -> impl Iterator<Item = &'static Names> {
    [MESSAGES, REQUESTS, COLLECTIVES, LIFECYCLE, COMMUNICATORS, TRANSFERS, WINDOWS, FILE_ACCESS, FILES]
        .into_iter()
        .flatten()
}

/// Those that start MPI.
pub fn initialisers() -> impl Iterator<Item = &'static Names> {
    LIFECYCLE.iter().filter(|[name, _]| INITIALISERS.contains(&name.name))
}

macro_rules! names {
    ($name:expr, $role:ident, $is_large:literal, $type:ty, $handler:expr) => {{
        static FUNCTION: Function<$type> = Function::new(concat!("MPI_", $name), Role::$role, $is_large, $handler);
        [
            Interception::with_details(symbol!("MPI_", $name), handle::<$type>, &FUNCTION),
            Interception::with_details(symbol!("PMPI_", $name), handle::<$type>, &FUNCTION),
        ]
    }};
}

/// Rows of a role, the names, and a handler.
macro_rules! functions {
    ($table:ident: $($role:ident $($name:literal)+ => $type:ident = $handler:expr;)*) => {
        static $table: &[Names] = &[$($(names!($name, $role, false, $type, $handler),)+)*];
    };
}

/// The same for functions that also have a large-count form.
macro_rules! counted_functions {
    ($table:ident: $($role:ident $($name:literal)+ => $type:ident = $handler:expr;)*) => {
        static $table: &[Names] = &[$($(
            names!($name, $role, false, $type, $handler),
            names!(concat!($name, "_c"), $role, true, $type, $handler),
        )+)*];
    };
}

/// Rows of a role, the blocking and the non-blocking name, and the operation.
macro_rules! collectives {
    ($table:ident: $($role:ident $name:literal $immediate:literal $op:ident;)*) => {
        static $table: &[Names] = &[$(
            names!($name, $role, false, Collective, Collective(Op::$op, Blocking)),
            names!(concat!($name, "_c"), $role, true, Collective, Collective(Op::$op, Blocking)),
            names!($immediate, $role, false, Collective, Collective(Op::$op, Immediate)),
            names!(concat!($immediate, "_c"), $role, true, Collective, Collective(Op::$op, Immediate)),
            names!(concat!($name, "_init"), Function, false, Collective, Collective(Op::$op, Persistent)),
            names!(concat!($name, "_init_c"), Function, true, Collective, Collective(Op::$op, Persistent)),
        )*];
    };
}

counted_functions! {
    MESSAGES:
    PointToPoint "Send" => Send = Send(SendMode::Standard, Blocking);
    PointToPoint "Ssend" => Send = Send(SendMode::Synchronous, Blocking);
    PointToPoint "Bsend" => Send = Send(SendMode::Buffered, Blocking);
    PointToPoint "Rsend" => Send = Send(SendMode::Ready, Blocking);
    PointToPoint "Isend" => Send = Send(SendMode::Standard, Immediate);
    PointToPoint "Issend" => Send = Send(SendMode::Synchronous, Immediate);
    PointToPoint "Ibsend" => Send = Send(SendMode::Buffered, Immediate);
    PointToPoint "Irsend" => Send = Send(SendMode::Ready, Immediate);
    PointToPoint "Send_init" => Send = Send(SendMode::Standard, Persistent);
    PointToPoint "Ssend_init" => Send = Send(SendMode::Synchronous, Persistent);
    PointToPoint "Bsend_init" => Send = Send(SendMode::Buffered, Persistent);
    PointToPoint "Rsend_init" => Send = Send(SendMode::Ready, Persistent);
    PointToPoint "Recv" => Receive = Receive;
    PointToPoint "Irecv" => PostReceive = PostReceive(Immediate);
    PointToPoint "Recv_init" => PostReceive = PostReceive(Persistent);
    PointToPoint "Mrecv" => ReceiveMatched = ReceiveMatched(Blocking);
    PointToPoint "Imrecv" => ReceiveMatched = ReceiveMatched(Immediate);
    PointToPoint "Sendrecv" => SendReceive = SendReceive { form: Blocking, replaces: false };
    PointToPoint "Sendrecv_replace" => SendReceive = SendReceive { form: Blocking, replaces: true };
    PointToPoint "Isendrecv" => SendReceive = SendReceive { form: Immediate, replaces: false };
    PointToPoint "Isendrecv_replace" => SendReceive = SendReceive { form: Immediate, replaces: true };
    Function "Buffer_detach" "Comm_detach_buffer" "Session_detach_buffer" => Plain = Plain;
}

functions! {
    REQUESTS:
    PointToPoint "Psend_init" => Partitioned = Partitioned::Send;
    PointToPoint "Precv_init" => Partitioned = Partitioned::Receive;
    PointToPoint "Pready" "Pready_range" "Pready_list" => Plain = Plain;
    PointToPoint "Probe" => Probe = Probe { poll: None, matches: false };
    PointToPoint "Mprobe" => Probe = Probe { poll: None, matches: true };
    PointToPoint "Start" => Start = Start { all: false };
    PointToPoint "Startall" => Start = Start { all: true };
    Function "Cancel" => Cancel = Cancel;
    Function "Request_free" => Free = Free;
    Function "Buffer_flush" "Comm_flush_buffer" "Session_flush_buffer" => Plain = Plain;

    Wait "Wait" => Complete = Complete::wait(Which::One);
    Wait "Waitany" => Complete = Complete::wait(Which::Any);
    Wait "Waitall" => Complete = Complete::wait(Which::All);
    Wait "Waitsome" => Complete = Complete::wait(Which::Some);

    // Each poll has a number below `POLL_FUNCTIONS`.
    Poll "Test" => Complete = Complete::test(Which::One, 0);
    Poll "Testany" => Complete = Complete::test(Which::Any, 1);
    Poll "Testall" => Complete = Complete::test(Which::All, 2);
    Poll "Testsome" => Complete = Complete::test(Which::Some, 3);
    Poll "Request_get_status" => Complete = Complete::look(Which::One, 4);
    Poll "Request_get_status_any" => Complete = Complete::look(Which::Any, 5);
    Poll "Request_get_status_all" => Complete = Complete::look(Which::All, 6);
    Poll "Request_get_status_some" => Complete = Complete::look(Which::Some, 7);
    Poll "Iprobe" => Probe = Probe { poll: Some(8), matches: false };
    Poll "Improbe" => Probe = Probe { poll: Some(9), matches: true };
    Poll "Win_test" => Synchronise = Synchronise(SyncOp::Wait, Whom::Tested(10));
    Poll "Parrived" => Poll = Poll(11, 2);

    Barrier "Barrier" => Collective = Collective(Op::Barrier, Blocking);
    Barrier "Ibarrier" => Collective = Collective(Op::Barrier, Immediate);
    Function "Barrier_init" => Collective = Collective(Op::Barrier, Persistent);
}

collectives! {
    COLLECTIVES:
    OneToAll "Bcast" "Ibcast" Bcast;
    OneToAll "Scatter" "Iscatter" Scatter;
    OneToAll "Scatterv" "Iscatterv" Scatterv;
    AllToOne "Gather" "Igather" Gather;
    AllToOne "Gatherv" "Igatherv" Gatherv;
    AllToOne "Reduce" "Ireduce" Reduce;
    AllToAll "Allgather" "Iallgather" Allgather;
    AllToAll "Allgatherv" "Iallgatherv" Allgatherv;
    AllToAll "Alltoall" "Ialltoall" Alltoall;
    AllToAll "Alltoallv" "Ialltoallv" Alltoallv;
    AllToAll "Alltoallw" "Ialltoallw" Alltoallw;
    AllToAll "Allreduce" "Iallreduce" Allreduce;
    AllToAll "Reduce_scatter" "Ireduce_scatter" ReduceScatter;
    AllToAll "Reduce_scatter_block" "Ireduce_scatter_block" ReduceScatterBlock;
    OtherCollective "Scan" "Iscan" Scan;
    OtherCollective "Exscan" "Iexscan" Exscan;
    AllToAll "Neighbor_allgather" "Ineighbor_allgather" NeighborAllgather;
    AllToAll "Neighbor_allgatherv" "Ineighbor_allgatherv" NeighborAllgatherv;
    AllToAll "Neighbor_alltoall" "Ineighbor_alltoall" NeighborAlltoall;
    AllToAll "Neighbor_alltoallv" "Ineighbor_alltoallv" NeighborAlltoallv;
    AllToAll "Neighbor_alltoallw" "Ineighbor_alltoallw" NeighborAlltoallw;
}

functions! {
    LIFECYCLE:
    Function "Init" "Init_thread" => Initialise = Initialise::World;
    Function "Session_init" => Initialise = Initialise::Session;
    Function "Finalize" => Finalise = Finalise::World;
    Function "Session_finalize" => Finalise = Finalise::Session;
    Function "Abort" => Abort = Abort;
    Function "Pcontrol" => Control = Control;
}

functions! {
    COMMUNICATORS:
    Function "Comm_dup" => Create = Create(Origin::Copy(Blocking), 1);
    Function "Comm_dup_with_info" => Create = Create(Origin::Copy(Blocking), 2);
    Function "Comm_idup" => Create = Create(Origin::Copy(Immediate), 1);
    Function "Comm_idup_with_info" => Create = Create(Origin::Copy(Immediate), 2);
    Function "Comm_create" "Cart_sub" "Intercomm_merge" => Create = Create(Origin::Parent, 2);
    Function "Comm_split" => Create = Create(Origin::Parent, 3);
    Function "Comm_split_type" => Create = Create(Origin::Parent, 4);
    Function "Cart_create" "Graph_create" => Create = Create(Origin::Parent, 5);
    Function "Dist_graph_create" => Create = Create(Origin::Parent, 8);
    Function "Dist_graph_create_adjacent" => Create = Create(Origin::Parent, 9);
    Function "Comm_create_group" => Create = Create(Origin::ParentAndTag(2), 3);
    Function "Comm_create_from_group" => Create = Create(Origin::Label(1), 4);
    Function "Intercomm_create_from_groups" => Create = Create(Origin::Label(4), 7);
    Function "Intercomm_create" => Create = Create(Origin::TwoSides(0), 5);
    Function "Comm_accept" "Comm_connect" => Create = Create(Origin::TwoSides(3), 4);
    Function "Comm_spawn" => Spawn = Spawn::One;
    Function "Comm_spawn_multiple" => Spawn = Spawn::Multiple;
    Function "Comm_join" => Create = Create(Origin::Socket, 1);
    Function "Comm_free" "Comm_disconnect" => Destroy = Destroy;
    Function "Comm_set_name" => SetName = SetName;
    Function "Comm_set_info" "Open_port" "Close_port" "Publish_name" "Unpublish_name" "Lookup_name" => Plain = Plain;
}

counted_functions! {
    TRANSFERS:
    Function "Win_create" => CreateWindow = CreateWindow(SyncOp::Create, 4, 5);
    Function "Win_allocate" "Win_allocate_shared" => CreateWindow = CreateWindow(SyncOp::Allocate, 3, 5);
    Rma "Put" => Transfer = Transfer(RmaTransferOp::Put, Blocking);
    Rma "Rput" => Transfer = Transfer(RmaTransferOp::Put, Immediate);
    Rma "Get" => Transfer = Transfer(RmaTransferOp::Get, Blocking);
    Rma "Rget" => Transfer = Transfer(RmaTransferOp::Get, Immediate);
    Atomic "Accumulate" => Transfer = Transfer(RmaTransferOp::Accumulate, Blocking);
    Atomic "Raccumulate" => Transfer = Transfer(RmaTransferOp::Accumulate, Immediate);
    Atomic "Get_accumulate" => Transfer = Transfer(RmaTransferOp::GetAccumulate, Blocking);
    Atomic "Rget_accumulate" => Transfer = Transfer(RmaTransferOp::GetAccumulate, Immediate);
}

functions! {
    WINDOWS:
    Atomic "Fetch_and_op" => Transfer = Transfer(RmaTransferOp::FetchAndOp, Blocking);
    Atomic "Compare_and_swap" => Transfer = Transfer(RmaTransferOp::CompareAndSwap, Blocking);
    Function "Win_create_dynamic" => CreateWindow = CreateWindow(SyncOp::Create, 1, 2);
    Function "Win_free" => FreeWindow = FreeWindow;
    Function "Win_set_name" => NameWindow = NameWindow;
    Function "Win_attach" "Win_detach" "Win_set_info" => Plain = Plain;
    Function "Win_fence" => Synchronise = Synchronise(SyncOp::Fence, Whom::All(1));
    Function "Win_lock" => Synchronise = Synchronise(SyncOp::LockShared, Whom::LockedTarget);
    Function "Win_lock_all" => Synchronise = Synchronise(SyncOp::LockShared, Whom::All(1));
    Function "Win_unlock" => Synchronise = Synchronise(SyncOp::Unlock, Whom::Target);
    Function "Win_unlock_all" => Synchronise = Synchronise(SyncOp::Unlock, Whom::All(0));
    Function "Win_flush" => Synchronise = Synchronise(SyncOp::Flush, Whom::Target);
    Function "Win_flush_all" => Synchronise = Synchronise(SyncOp::Flush, Whom::All(0));
    Function "Win_flush_local" => Synchronise = Synchronise(SyncOp::FlushLocal, Whom::Target);
    Function "Win_flush_local_all" => Synchronise = Synchronise(SyncOp::FlushLocal, Whom::All(0));
    Function "Win_sync" => Synchronise = Synchronise(SyncOp::Sync, Whom::All(0));
    Function "Win_post" => Synchronise = Synchronise(SyncOp::Post, Whom::Group);
    Function "Win_start" => Synchronise = Synchronise(SyncOp::Start, Whom::Group);
    Function "Win_complete" => Synchronise = Synchronise(SyncOp::Complete, Whom::All(0));
    Function "Win_wait" => Synchronise = Synchronise(SyncOp::Wait, Whom::All(0));
}

counted_functions! {
    FILE_ACCESS:
    FileIo "File_read" "File_read_shared" => Access = Access(IoOp::Read, 2, Alone, Blocking);
    FileIo "File_read_at" => Access = Access(IoOp::Read, 3, Alone, Blocking);
    FileIo "File_read_all" "File_read_ordered" => Access = Access(IoOp::Read, 2, Together, Blocking);
    FileIo "File_read_at_all" => Access = Access(IoOp::Read, 3, Together, Blocking);
    FileIo "File_iread" "File_iread_shared" => Access = Access(IoOp::Read, 2, Alone, Immediate);
    FileIo "File_iread_at" => Access = Access(IoOp::Read, 3, Alone, Immediate);
    FileIo "File_iread_all" => Access = Access(IoOp::Read, 2, Together, Immediate);
    FileIo "File_iread_at_all" => Access = Access(IoOp::Read, 3, Together, Immediate);
    FileIo "File_read_all_begin" "File_read_ordered_begin" => Access = Access(IoOp::Read, 2, Begun, Immediate);
    FileIo "File_read_at_all_begin" => Access = Access(IoOp::Read, 3, Begun, Immediate);
    FileIo "File_write" "File_write_shared" => Access = Access(IoOp::Write, 2, Alone, Blocking);
    FileIo "File_write_at" => Access = Access(IoOp::Write, 3, Alone, Blocking);
    FileIo "File_write_all" "File_write_ordered" => Access = Access(IoOp::Write, 2, Together, Blocking);
    FileIo "File_write_at_all" => Access = Access(IoOp::Write, 3, Together, Blocking);
    FileIo "File_iwrite" "File_iwrite_shared" => Access = Access(IoOp::Write, 2, Alone, Immediate);
    FileIo "File_iwrite_at" => Access = Access(IoOp::Write, 3, Alone, Immediate);
    FileIo "File_iwrite_all" => Access = Access(IoOp::Write, 2, Together, Immediate);
    FileIo "File_iwrite_at_all" => Access = Access(IoOp::Write, 3, Together, Immediate);
    FileIo "File_write_all_begin" "File_write_ordered_begin" => Access = Access(IoOp::Write, 2, Begun, Immediate);
    FileIo "File_write_at_all_begin" => Access = Access(IoOp::Write, 3, Begun, Immediate);
}

functions! {
    FILES:
    FileIo "File_open" => Open = Open;
    FileIo "File_close" => WholeFile = WholeFile(IoOp::Close);
    FileIo "File_sync" => WholeFile = WholeFile(IoOp::Flush);
    FileIo "File_read_all_end" "File_read_at_all_end" "File_read_ordered_end" => EndSplit = EndSplit;
    FileIo "File_write_all_end" "File_write_at_all_end" "File_write_ordered_end" => EndSplit = EndSplit;
    // These may communicate inside the library, which must not be taken for the program's doing.
    FileIo "File_delete" "File_preallocate" "File_set_size" "File_get_size" "File_set_view" "File_set_info" => Plain = Plain;
    FileIo "File_set_atomicity" "File_seek" "File_seek_shared" "File_get_position_shared" => Plain = Plain;
}
