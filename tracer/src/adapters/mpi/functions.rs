//! Every MPI function that is recorded. Local questions such as `MPI_Comm_rank` are left alone.
//!
//! A row has the role, the names without `MPI_`, the parameters and the handler. `_` is a parameter that is not read,
//! and those after the last one that is read are left out.

use std::ffi::CStr;

use rankline_trace_format::IoOp::{Read, Write};
use rankline_trace_format::SendMode::{Buffered, Ready, Standard, Synchronous};
use rankline_trace_format::{CollectiveOp as Op, IoOp, RmaSyncOp as SyncOp, RmaTransferOp as RmaOp, Role};

use super::check;
use super::collectives::Collective;
use super::communicators::{Create, Destroy, Origin, SetName};
use super::completion::{Arrived, Cancel, Complete, Free, Start, Which};
use super::handler::Plain;
use super::io::Participation::{Alone, Begun, Together};
use super::io::{Access, EndSplit, Open, WholeFile};
use super::lifecycle::{Abort, Control, Finalise, Initialise};
use super::one_sided::{CreateWindow, FreeWindow, NameWindow, Synchronise, Transfer};
use super::parameters::{Parameter, Signature, signature};
use super::point_to_point::{Partitioned, PostReceive, Probe, Receive, ReceiveMatched, Send, SendReceive};
use super::providers::Provider;
use super::purpose::Constructor::*;
use super::purpose::Form::{self, Blocking, Immediate, Persistent};
use super::purpose::{Purpose, Unit};
use super::repeats::handle_repeated;
use super::spawn::Spawn;
use super::wrapper::{Function, MpiBinding, Prototype, handle};
use crate::binding::{Arguments, Interception, Outcome, symbol};

/// The `MPI_` and the `PMPI_` name of a function.
pub type Names = [Interception<Provider>; 2];

pub const INITIALISERS: [&CStr; 3] = [c"MPI_Init", c"MPI_Init_thread", c"MPI_Session_init"];

pub fn all() -> impl Iterator<Item = &'static Names> {
    let checked = [CONSTRUCTORS, DATATYPES].into_iter().filter(|_| check::is_on());
    [MESSAGES, REQUESTS, COLLECTIVES, LIFECYCLE, COMMUNICATORS, EXTENSIONS, TRANSFERS, WINDOWS, FILE_ACCESS, FILES]
        .into_iter()
        .chain(checked)
        .flatten()
}

/// Those that start MPI.
pub fn initialisers() -> impl Iterator<Item = &'static Names> {
    LIFECYCLE.iter().filter(|[name, _]| INITIALISERS.contains(&name.name))
}

/// Those that get a wrapper of their own. Programs call them by the million, and they may return at once.
const FREQUENT: [&str; 18] = [
    "Send",
    "Recv",
    "Isend",
    "Issend",
    "Irecv",
    "Sendrecv",
    "Iprobe",
    "Wait",
    "Waitany",
    "Waitall",
    "Waitsome",
    "Test",
    "Testany",
    "Testall",
    "Testsome",
    "Allreduce",
    "Put",
    "Get",
];

const fn is_frequent(name: &str) -> bool {
    let mut position = 0;
    while position < FREQUENT.len() && !FREQUENT[position].eq_ignore_ascii_case(name) {
        position += 1;
    }
    position < FREQUENT.len()
}

macro_rules! names {
    ($name:expr, $role:ident, $is_large:literal, $signature:expr, $type:ty, $handler:expr) => {
        names!("MPI_"; $name, $role, $is_large, $signature, $type, $handler)
    };
    ($prefix:literal; $name:expr, $role:ident, $is_large:literal, $signature:expr, $type:ty, $handler:expr) => {{
        const PROTOTYPE: &Prototype<$type> = &Prototype {
            name: concat!($prefix, $name),
            role: Role::$role,
            is_large: $is_large,
            signature: $signature,
            handler: $handler,
        };
        static FUNCTION: Function<$type> = Function::new(PROTOTYPE);
        extern "C-unwind" fn typed(arguments: Arguments, binding: &'static MpiBinding<$type>) -> Outcome {
            handle_repeated(arguments, binding, || PROTOTYPE)
        }
        let wrapper = if is_frequent($name) { typed } else { handle::<$type> };
        [
            Interception::with_details(symbol!($prefix, $name), wrapper, &FUNCTION),
            Interception::with_details(symbol!("P", $prefix, $name), wrapper, &FUNCTION),
        ]
    }};
}

macro_rules! functions {
    ($table:ident: $($role:ident [$($name:literal)+] $parameters:tt => $type:ident = $handler:expr;)*) => {
        static $table: &[Names] = &[$($(names!($name, $role, false, signature!($parameters), $type, $handler),)+)*];
    };
}

/// For functions that also have a large-count form.
macro_rules! counted_functions {
    ($table:ident: $($role:ident [$($name:literal)+] $parameters:tt => $type:ident = $handler:expr;)*) => {
        static $table: &[Names] = &[$($(
            names!($name, $role, false, signature!($parameters), $type, $handler),
            names!(concat!($name, "_c"), $role, true, signature!($parameters), $type, $handler),
        )+)*];
    };
}

/// The non-blocking form adds a request to the parameters, and the persistent one an info and a request.
const fn in_form(blocking: Signature, form: Form) -> Signature {
    match form {
        Blocking => blocking,
        Immediate => blocking.then(Some(Parameter::Request)),
        Persistent => blocking.then(None).then(Some(Parameter::Request)),
    }
}

macro_rules! collective {
    ($name:expr, $role:ident, $is_large:literal, $signature:expr, $op:ident, $form:ident) => {
        names!($name, $role, $is_large, in_form($signature, $form), Collective, Collective(Op::$op, $form))
    };
}

/// A row has the blocking and the non-blocking name, the parameters of the blocking form, and the operation.
macro_rules! collectives {
    ($table:ident: $($role:ident [$name:literal $immediate:literal] $parameters:tt => $op:ident;)*) => {
        static $table: &[Names] = &[$(
            collective!($name, $role, false, signature!($parameters), $op, Blocking),
            collective!(concat!($name, "_c"), $role, true, signature!($parameters), $op, Blocking),
            collective!($immediate, $role, false, signature!($parameters), $op, Immediate),
            collective!(concat!($immediate, "_c"), $role, true, signature!($parameters), $op, Immediate),
            collective!(concat!($name, "_init"), Function, false, signature!($parameters), $op, Persistent),
            collective!(concat!($name, "_init_c"), Function, true, signature!($parameters), $op, Persistent),
        )*];
    };
}

counted_functions! {
    MESSAGES:
    PointToPoint ["Send"] (Buf, Count, Datatype, Dest, Tag, Comm) => Send = Send(Standard, Blocking);
    PointToPoint ["Ssend"] (Buf, Count, Datatype, Dest, Tag, Comm) => Send = Send(Synchronous, Blocking);
    PointToPoint ["Bsend"] (Buf, Count, Datatype, Dest, Tag, Comm) => Send = Send(Buffered, Blocking);
    PointToPoint ["Rsend"] (Buf, Count, Datatype, Dest, Tag, Comm) => Send = Send(Ready, Blocking);
    PointToPoint ["Isend"] (Buf, Count, Datatype, Dest, Tag, Comm, Request) => Send = Send(Standard, Immediate);
    PointToPoint ["Issend"] (Buf, Count, Datatype, Dest, Tag, Comm, Request) => Send = Send(Synchronous, Immediate);
    PointToPoint ["Ibsend"] (Buf, Count, Datatype, Dest, Tag, Comm, Request) => Send = Send(Buffered, Immediate);
    PointToPoint ["Irsend"] (Buf, Count, Datatype, Dest, Tag, Comm, Request) => Send = Send(Ready, Immediate);
    PointToPoint ["Send_init"] (Buf, Count, Datatype, Dest, Tag, Comm, Request) => Send = Send(Standard, Persistent);
    PointToPoint ["Ssend_init"] (Buf, Count, Datatype, Dest, Tag, Comm, Request) => Send = Send(Synchronous, Persistent);
    PointToPoint ["Bsend_init"] (Buf, Count, Datatype, Dest, Tag, Comm, Request) => Send = Send(Buffered, Persistent);
    PointToPoint ["Rsend_init"] (Buf, Count, Datatype, Dest, Tag, Comm, Request) => Send = Send(Ready, Persistent);
    PointToPoint ["Recv"] (Buf, Count, Datatype, Source, Tag, Comm, Status) => Receive = Receive;
    PointToPoint ["Irecv"] (Buf, Count, Datatype, Source, Tag, Comm, Request) => PostReceive = PostReceive(Immediate);
    PointToPoint ["Recv_init"] (Buf, Count, Datatype, Source, Tag, Comm, Request) => PostReceive = PostReceive(Persistent);
    PointToPoint ["Mrecv"] (Buf, Count, Datatype, Message, Status) => ReceiveMatched = ReceiveMatched(Blocking);
    PointToPoint ["Imrecv"] (Buf, Count, Datatype, Message, Request) => ReceiveMatched = ReceiveMatched(Immediate);
    PointToPoint ["Sendrecv"] (SendBuf, SendCount, SendType, Dest, SendTag, RecvBuf, RecvCount, RecvType, Source, RecvTag, Comm, Status)
        => SendReceive = SendReceive { form: Blocking, replaces: false };
    PointToPoint ["Isendrecv"] (SendBuf, SendCount, SendType, Dest, SendTag, RecvBuf, RecvCount, RecvType, Source, RecvTag, Comm, Request)
        => SendReceive = SendReceive { form: Immediate, replaces: false };
    PointToPoint ["Sendrecv_replace"] (Buf, Count, Datatype, Dest, SendTag, Source, RecvTag, Comm, Status)
        => SendReceive = SendReceive { form: Blocking, replaces: true };
    PointToPoint ["Isendrecv_replace"] (Buf, Count, Datatype, Dest, SendTag, Source, RecvTag, Comm, Request)
        => SendReceive = SendReceive { form: Immediate, replaces: true };
    Function ["Buffer_detach" "Comm_detach_buffer" "Session_detach_buffer"] () => Plain = Plain;
}

functions! {
    REQUESTS:
    PointToPoint ["Psend_init"] (_, Partitions, Count, Datatype, Dest, Tag, Comm, _, Request)
        => Partitioned = Partitioned::Send;
    PointToPoint ["Precv_init"] (_, Partitions, Count, Datatype, Source, Tag, Comm, _, Request)
        => Partitioned = Partitioned::Receive;
    PointToPoint ["Pready" "Pready_range" "Pready_list"] () => Plain = Plain;
    PointToPoint ["Probe"] (Source, Tag, Comm, Status) => Probe = Probe { poll: None, matches: false };
    PointToPoint ["Mprobe"] (Source, Tag, Comm, Message, Status) => Probe = Probe { poll: None, matches: true };
    PointToPoint ["Start"] (Request) => Start = Start { all: false };
    PointToPoint ["Startall"] (Count, Request) => Start = Start { all: true };
    Function ["Cancel"] (Request) => Cancel = Cancel;
    Function ["Request_free"] (Request) => Free = Free;
    Function ["Buffer_flush" "Comm_flush_buffer" "Session_flush_buffer"] () => Plain = Plain;

    Wait ["Wait"] (Request, Status) => Complete = Complete::wait(Which::One);
    Wait ["Waitany"] (Count, Request, Index, Status) => Complete = Complete::wait(Which::Any);
    Wait ["Waitall"] (Count, Request, Status) => Complete = Complete::wait(Which::All);
    Wait ["Waitsome"] (Count, Request, OutCount, Index, Status) => Complete = Complete::wait(Which::Some);

    // Each poll has a number below `MPI_POLL_FUNCTIONS`.
    Poll ["Test"] (Request, Flag, Status) => Complete = Complete::test(Which::One, 0);
    Poll ["Testany"] (Count, Request, Index, Flag, Status) => Complete = Complete::test(Which::Any, 1);
    Poll ["Testall"] (Count, Request, Flag, Status) => Complete = Complete::test(Which::All, 2);
    Poll ["Testsome"] (Count, Request, OutCount, Index, Status) => Complete = Complete::test(Which::Some, 3);
    Poll ["Request_get_status"] (Request, Flag, Status) => Complete = Complete::look(Which::One, 4);
    Poll ["Request_get_status_any"] (Count, Request, Index, Flag, Status) => Complete = Complete::look(Which::Any, 5);
    Poll ["Request_get_status_all"] (Count, Request, Flag, Status) => Complete = Complete::look(Which::All, 6);
    Poll ["Request_get_status_some"] (Count, Request, OutCount, Index, Status)
        => Complete = Complete::look(Which::Some, 7);
    Poll ["Iprobe"] (Source, Tag, Comm, Flag, Status) => Probe = Probe { poll: Some(8), matches: false };
    Poll ["Improbe"] (Source, Tag, Comm, Flag, Message, Status) => Probe = Probe { poll: Some(9), matches: true };
    Poll ["Win_test"] (Win, Flag) => Synchronise = Synchronise::test(10);
    Poll ["Parrived"] (Request, _, Flag) => Arrived = Arrived(11);

    Barrier ["Barrier"] (Comm) => Collective = Collective(Op::Barrier, Blocking);
    Barrier ["Ibarrier"] (Comm, Request) => Collective = Collective(Op::Barrier, Immediate);
    Function ["Barrier_init"] (Comm, _, Request) => Collective = Collective(Op::Barrier, Persistent);
}

collectives! {
    COLLECTIVES:
    OneToAll ["Bcast" "Ibcast"] (Buf, Count, Datatype, Root, Comm) => Bcast;
    OneToAll ["Scatter" "Iscatter"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvType, Root, Comm) => Scatter;
    OneToAll ["Scatterv" "Iscatterv"] (SendBuf, SendCount, SendDispls, SendType, RecvBuf, RecvCount, RecvType, Root, Comm)
        => Scatterv;
    AllToOne ["Gather" "Igather"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvType, Root, Comm) => Gather;
    AllToOne ["Gatherv" "Igatherv"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvDispls, RecvType, Root, Comm) => Gatherv;
    AllToOne ["Reduce" "Ireduce"] (SendBuf, RecvBuf, Count, Datatype, Op, Root, Comm) => Reduce;
    AllToAll ["Allgather" "Iallgather"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvType, Comm) => Allgather;
    AllToAll ["Allgatherv" "Iallgatherv"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvDispls, RecvType, Comm)
        => Allgatherv;
    AllToAll ["Alltoall" "Ialltoall"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvType, Comm) => Alltoall;
    AllToAll ["Alltoallv" "Ialltoallv"] (SendBuf, SendCount, SendDispls, SendType, RecvBuf, RecvCount, RecvDispls, RecvType, Comm)
        => Alltoallv;
    AllToAll ["Alltoallw" "Ialltoallw"] (SendBuf, SendCount, SendDispls, SendType, RecvBuf, RecvCount, RecvDispls, RecvType, Comm)
        => Alltoallw;
    AllToAll ["Allreduce" "Iallreduce"] (SendBuf, RecvBuf, Count, Datatype, Op, Comm) => Allreduce;
    AllToAll ["Reduce_scatter" "Ireduce_scatter"] (SendBuf, RecvBuf, Count, Datatype, Op, Comm) => ReduceScatter;
    AllToAll ["Reduce_scatter_block" "Ireduce_scatter_block"] (SendBuf, RecvBuf, Count, Datatype, Op, Comm)
        => ReduceScatterBlock;
    OtherCollective ["Scan" "Iscan"] (SendBuf, RecvBuf, Count, Datatype, Op, Comm) => Scan;
    OtherCollective ["Exscan" "Iexscan"] (SendBuf, RecvBuf, Count, Datatype, Op, Comm) => Exscan;
    AllToAll ["Neighbor_allgather" "Ineighbor_allgather"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvType, Comm)
        => NeighborAllgather;
    AllToAll ["Neighbor_allgatherv" "Ineighbor_allgatherv"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvDispls, RecvType, Comm)
        => NeighborAllgatherv;
    AllToAll ["Neighbor_alltoall" "Ineighbor_alltoall"] (SendBuf, SendCount, SendType, RecvBuf, RecvCount, RecvType, Comm)
        => NeighborAlltoall;
    AllToAll ["Neighbor_alltoallv" "Ineighbor_alltoallv"] (SendBuf, SendCount, SendDispls, SendType, RecvBuf, RecvCount, RecvDispls, RecvType, Comm)
        => NeighborAlltoallv;
    AllToAll ["Neighbor_alltoallw" "Ineighbor_alltoallw"] (SendBuf, SendCount, SendDispls, SendType, RecvBuf, RecvCount, RecvDispls, RecvType, Comm)
        => NeighborAlltoallw;
}

functions! {
    LIFECYCLE:
    Function ["Init" "Init_thread"] () => Initialise = Initialise::World;
    Function ["Session_init"] (_, _, Session) => Initialise = Initialise::Session;
    Function ["Finalize"] () => Finalise = Finalise::World;
    Function ["Session_finalize"] (Session) => Finalise = Finalise::Session;
    Function ["Abort"] (Comm, ErrorCode) => Abort = Abort;
    Function ["Pcontrol"] (Level) => Control = Control;
}

functions! {
    COMMUNICATORS:
    Function ["Comm_dup"] (Comm, NewComm) => Create = Create(Origin::Copy(Blocking));
    Function ["Comm_dup_with_info"] (Comm, _, NewComm) => Create = Create(Origin::Copy(Blocking));
    Function ["Comm_idup"] (Comm, NewComm, Request) => Create = Create(Origin::Copy(Immediate));
    Function ["Comm_idup_with_info"] (Comm, _, NewComm, Request) => Create = Create(Origin::Copy(Immediate));
    Function ["Comm_create" "Cart_sub" "Intercomm_merge"] (Comm, _, NewComm) => Create = Create(Origin::Parent);
    Function ["Comm_split"] (Comm, Color, _, NewComm) => Create = Create(Origin::Parent);
    Function ["Comm_split_type"] (Comm, _, _, _, NewComm) => Create = Create(Origin::Parent);
    Function ["Cart_create" "Graph_create"] (Comm, _, _, _, _, NewComm) => Create = Create(Origin::Parent);
    Function ["Dist_graph_create"] (Comm, _, _, _, _, _, _, _, NewComm) => Create = Create(Origin::Parent);
    Function ["Dist_graph_create_adjacent"] (Comm, _, _, _, _, _, _, _, _, NewComm) => Create = Create(Origin::Parent);
    Function ["Comm_create_group"] (Comm, Group, Tag, NewComm) => Create = Create(Origin::ParentAndTag);
    Function ["Comm_create_from_group"] (Group, StringTag, _, _, NewComm) => Create = Create(Origin::Label);
    Function ["Intercomm_create_from_groups"] (_, _, _, _, StringTag, _, _, NewComm) => Create = Create(Origin::Label);
    Function ["Intercomm_create"] (Comm, _, _, _, Tag, NewComm) => Create = Create(Origin::TwoSides);
    Function ["Comm_accept" "Comm_connect"] (_, _, Root, Comm, NewComm) => Create = Create(Origin::TwoSides);
    Function ["Comm_spawn"] (Command, Argv, _, Info, Root, Comm, NewComm) => Spawn = Spawn::One;
    Function ["Comm_spawn_multiple"] (Count, Command, Argv, _, Info, Root, Comm, NewComm) => Spawn = Spawn::Multiple;
    Function ["Comm_join"] (_, NewComm) => Create = Create(Origin::Socket);
    Function ["Comm_free" "Comm_disconnect"] (Comm) => Destroy = Destroy;
    Function ["Comm_set_name"] (Comm, Name) => SetName = SetName;
    Function ["Comm_set_info" "Open_port" "Close_port" "Publish_name" "Unpublish_name" "Lookup_name"] () => Plain = Plain;
}

/// A row has the name, the parameters, and how the communicator is made.
macro_rules! extensions {
    ($table:ident: $($name:literal $parameters:tt => $origin:ident;)*) => {
        static $table: &[Names] =
            &[$(names!("MPIX_"; $name, Function, false, signature!($parameters), Create, Create(Origin::$origin)),)*];
    };
}

extensions! {
    EXTENSIONS:
    "Comm_shrink" (Comm, NewComm) => Survivors;
    "Stream_comm_create" (Comm, _, NewComm) => Parent;
    "Stream_comm_create_multiplex" (Comm, _, _, NewComm) => Parent;
    "Threadcomm_init" (Comm, _, NewComm) => Threads;
}

counted_functions! {
    TRANSFERS:
    Function ["Win_create"] (Buf, Size, DispUnit, _, Comm, Win) => CreateWindow = CreateWindow(SyncOp::Create);
    Function ["Win_allocate" "Win_allocate_shared"] (Size, DispUnit, _, Comm, _, Win) => CreateWindow = CreateWindow(SyncOp::Allocate);
    Rma ["Put"] (Buf, Count, Datatype, TargetRank, TargetDisp, TargetCount, TargetType, Win)
        => Transfer = Transfer(RmaOp::Put, Blocking);
    Rma ["Rput"] (Buf, Count, Datatype, TargetRank, TargetDisp, TargetCount, TargetType, Win, Request)
        => Transfer = Transfer(RmaOp::Put, Immediate);
    Rma ["Get"] (Buf, Count, Datatype, TargetRank, TargetDisp, TargetCount, TargetType, Win)
        => Transfer = Transfer(RmaOp::Get, Blocking);
    Rma ["Rget"] (Buf, Count, Datatype, TargetRank, TargetDisp, TargetCount, TargetType, Win, Request)
        => Transfer = Transfer(RmaOp::Get, Immediate);
    Atomic ["Accumulate"] (Buf, Count, Datatype, TargetRank, TargetDisp, TargetCount, TargetType, Op, Win)
        => Transfer = Transfer(RmaOp::Accumulate, Blocking);
    Atomic ["Raccumulate"] (Buf, Count, Datatype, TargetRank, TargetDisp, TargetCount, TargetType, Op, Win, Request)
        => Transfer = Transfer(RmaOp::Accumulate, Immediate);
    Atomic ["Get_accumulate"] (Buf, Count, Datatype, ResultBuf, ResultCount, ResultType, TargetRank, TargetDisp, TargetCount, TargetType, Op, Win)
        => Transfer = Transfer(RmaOp::GetAccumulate, Blocking);
    Atomic ["Rget_accumulate"] (Buf, Count, Datatype, ResultBuf, ResultCount, ResultType, TargetRank, TargetDisp, TargetCount, TargetType, Op, Win, Request)
        => Transfer = Transfer(RmaOp::GetAccumulate, Immediate);
}

functions! {
    WINDOWS:
    Atomic ["Fetch_and_op"] (Buf, ResultBuf, Datatype, TargetRank, TargetDisp, Op, Win)
        => Transfer = Transfer(RmaOp::FetchAndOp, Blocking);
    Atomic ["Compare_and_swap"] (Buf, CompareBuf, ResultBuf, Datatype, TargetRank, TargetDisp, Win)
        => Transfer = Transfer(RmaOp::CompareAndSwap, Blocking);
    Function ["Win_create_dynamic"] (_, Comm, Win) => CreateWindow = CreateWindow(SyncOp::Create);
    Function ["Win_free"] (Win) => FreeWindow = FreeWindow;
    Function ["Win_set_name"] (Win, Name) => NameWindow = NameWindow;
    Function ["Win_attach"] (Win, Buf, Size) => Purpose = Purpose::Attach;
    Function ["Win_detach"] (Win, Buf) => Purpose = Purpose::Detach;
    Function ["Win_set_info"] () => Plain = Plain;
    Function ["Win_fence"] (Assert, Win) => Synchronise = Synchronise::new(SyncOp::Fence);
    Function ["Win_lock"] (LockType, TargetRank, _, Win) => Synchronise = Synchronise::new(SyncOp::LockShared);
    Function ["Win_lock_all"] (_, Win) => Synchronise = Synchronise::new(SyncOp::LockShared);
    Function ["Win_unlock"] (TargetRank, Win) => Synchronise = Synchronise::new(SyncOp::Unlock);
    Function ["Win_unlock_all"] (Win) => Synchronise = Synchronise::new(SyncOp::Unlock);
    Function ["Win_flush"] (TargetRank, Win) => Synchronise = Synchronise::new(SyncOp::Flush);
    Function ["Win_flush_all"] (Win) => Synchronise = Synchronise::new(SyncOp::Flush);
    Function ["Win_flush_local"] (TargetRank, Win) => Synchronise = Synchronise::new(SyncOp::FlushLocal);
    Function ["Win_flush_local_all"] (Win) => Synchronise = Synchronise::new(SyncOp::FlushLocal);
    Function ["Win_sync"] (Win) => Synchronise = Synchronise::new(SyncOp::Sync);
    Function ["Win_post"] (Group, _, Win) => Synchronise = Synchronise::new(SyncOp::Post);
    Function ["Win_start"] (Group, _, Win) => Synchronise = Synchronise::new(SyncOp::Start);
    Function ["Win_complete"] (Win) => Synchronise = Synchronise::new(SyncOp::Complete);
    Function ["Win_wait"] (Win) => Synchronise = Synchronise::new(SyncOp::Wait);
}

counted_functions! {
    FILE_ACCESS:
    FileIo ["File_read" "File_read_shared"] (File, _, Count, Datatype, Status)
        => Access = Access(Read, Alone, Blocking);
    FileIo ["File_read_at"] (File, _, _, Count, Datatype, Status) => Access = Access(Read, Alone, Blocking);
    FileIo ["File_read_all" "File_read_ordered"] (File, _, Count, Datatype, Status)
        => Access = Access(Read, Together, Blocking);
    FileIo ["File_read_at_all"] (File, _, _, Count, Datatype, Status) => Access = Access(Read, Together, Blocking);
    FileIo ["File_iread" "File_iread_shared"] (File, _, Count, Datatype, Request)
        => Access = Access(Read, Alone, Immediate);
    FileIo ["File_iread_at"] (File, _, _, Count, Datatype, Request) => Access = Access(Read, Alone, Immediate);
    FileIo ["File_iread_all"] (File, _, Count, Datatype, Request) => Access = Access(Read, Together, Immediate);
    FileIo ["File_iread_at_all"] (File, _, _, Count, Datatype, Request) => Access = Access(Read, Together, Immediate);
    FileIo ["File_read_all_begin" "File_read_ordered_begin"] (File, _, Count, Datatype)
        => Access = Access(Read, Begun, Immediate);
    FileIo ["File_read_at_all_begin"] (File, _, _, Count, Datatype) => Access = Access(Read, Begun, Immediate);
    FileIo ["File_write" "File_write_shared"] (File, _, Count, Datatype, Status)
        => Access = Access(Write, Alone, Blocking);
    FileIo ["File_write_at"] (File, _, _, Count, Datatype, Status) => Access = Access(Write, Alone, Blocking);
    FileIo ["File_write_all" "File_write_ordered"] (File, _, Count, Datatype, Status)
        => Access = Access(Write, Together, Blocking);
    FileIo ["File_write_at_all"] (File, _, _, Count, Datatype, Status) => Access = Access(Write, Together, Blocking);
    FileIo ["File_iwrite" "File_iwrite_shared"] (File, _, Count, Datatype, Request)
        => Access = Access(Write, Alone, Immediate);
    FileIo ["File_iwrite_at"] (File, _, _, Count, Datatype, Request) => Access = Access(Write, Alone, Immediate);
    FileIo ["File_iwrite_all"] (File, _, Count, Datatype, Request) => Access = Access(Write, Together, Immediate);
    FileIo ["File_iwrite_at_all"] (File, _, _, Count, Datatype, Request) => Access = Access(Write, Together, Immediate);
    FileIo ["File_write_all_begin" "File_write_ordered_begin"] (File, _, Count, Datatype)
        => Access = Access(Write, Begun, Immediate);
    FileIo ["File_write_at_all_begin"] (File, _, _, Count, Datatype) => Access = Access(Write, Begun, Immediate);
}

functions! {
    FILES:
    FileIo ["File_open"] (Comm, Name, _, _, File) => Open = Open;
    FileIo ["File_close"] (File) => WholeFile = WholeFile(IoOp::Close);
    FileIo ["File_sync"] (File) => WholeFile = WholeFile(IoOp::Flush);
    FileIo ["File_read_all_end" "File_read_at_all_end" "File_read_ordered_end"] (File, _, Status) => EndSplit = EndSplit;
    FileIo ["File_write_all_end" "File_write_at_all_end" "File_write_ordered_end"] (File, _, Status) => EndSplit = EndSplit;
    // These may communicate inside the library, which must not be taken for the program's doing.
    FileIo ["File_delete" "File_preallocate" "File_set_size" "File_get_size" "File_set_view"] () => Plain = Plain;
    FileIo ["File_set_info" "File_set_atomicity" "File_seek" "File_seek_shared"] () => Plain = Plain;
    FileIo ["File_get_position_shared"] () => Plain = Plain;
}

// These two tables are for `--check` alone.
counted_functions! {
    CONSTRUCTORS:
    Function ["Type_contiguous"] (Count, Datatype, NewType) => Purpose = Purpose::MakeType(Contiguous);
    Function ["Type_vector"] (Count, BlockLength, Stride, Datatype, NewType)
        => Purpose = Purpose::MakeType(Vector(Unit::Extent));
    Function ["Type_create_hvector" "Type_hvector"] (Count, BlockLength, Stride, Datatype, NewType)
        => Purpose = Purpose::MakeType(Vector(Unit::Byte));
    Function ["Type_indexed"] (Count, BlockLength, Displs, Datatype, NewType)
        => Purpose = Purpose::MakeType(Indexed(Unit::Extent));
    Function ["Type_create_hindexed" "Type_hindexed"] (Count, BlockLength, Displs, Datatype, NewType)
        => Purpose = Purpose::MakeType(Indexed(Unit::Byte));
    Function ["Type_create_indexed_block"] (Count, BlockLength, Displs, Datatype, NewType)
        => Purpose = Purpose::MakeType(IndexedBlock(Unit::Extent));
    Function ["Type_create_hindexed_block"] (Count, BlockLength, Displs, Datatype, NewType)
        => Purpose = Purpose::MakeType(IndexedBlock(Unit::Byte));
    Function ["Type_create_struct" "Type_struct"] (Count, BlockLength, Displs, Datatype, NewType)
        => Purpose = Purpose::MakeType(Struct);
    Function ["Type_create_subarray"] (Count, Sizes, Subsizes, Starts, Order, Datatype, NewType)
        => Purpose = Purpose::MakeType(Subarray);
    Function ["Type_create_darray"] (_, _, _, _, _, _, _, _, Datatype, NewType) => Purpose = Purpose::MakeType(Darray);
    Function ["Type_create_resized"] (Datatype, _, _, NewType) => Purpose = Purpose::MakeType(Resized);
}

functions! {
    DATATYPES:
    Function ["Type_dup"] (Datatype, NewType) => Purpose = Purpose::MakeType(Duplicate);
    Function ["Type_commit"] (Datatype) => Purpose = Purpose::CommitType;
    Function ["Type_free"] (Datatype) => Purpose = Purpose::FreeType;
    Function ["Type_set_name"] (Datatype) => Purpose = Purpose::NameType;
    Function ["Type_get_contents"] (_, _, _, Count, _, _, NewType) => Purpose = Purpose::GiveTypes;
    Function ["Type_get_contents_c"] (_, _, _, _, Count, _, _, _, NewType) => Purpose = Purpose::GiveTypes;
    Function ["Type_create_f90_integer"] (_, NewType) => Purpose = Purpose::GiveTypes;
    Function ["Type_create_f90_real" "Type_create_f90_complex" "Type_get_value_index"] (_, _, NewType)
        => Purpose = Purpose::GiveTypes;
    Function ["File_get_view"] (_, _, Datatype, NewType) => Purpose = Purpose::GiveTypes;
}
