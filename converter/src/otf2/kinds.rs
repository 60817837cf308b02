//! Our enumerations beside OTF2's. Each table is read in both directions, and the first line that fits holds.

use otf2_sys::constants::{collective, io_mode, paradigm, rma_atomic, role, value_type};
use rankline_trace_format::{CollectiveOp, CounterType, IoOp, Paradigm, RmaTransferOp, Role};

pub(super) struct Table<T: 'static>(&'static [(T, u8)]);

impl<T: Copy + PartialEq> Table<T> {
    #[inline]
    pub fn theirs(&self, value: T) -> Option<u8> {
        self.0.iter().find(|&&(ours, _)| ours == value).map(|&(_, theirs)| theirs)
    }

    pub fn ours(&self, code: u8) -> Option<T> {
        self.0.iter().find(|&&(_, theirs)| theirs == code).map(|&(ours, _)| ours)
    }
}

pub(super) const PARADIGMS: Table<Paradigm> = Table(&[
    (Paradigm::User, paradigm::USER),
    (Paradigm::Compiler, paradigm::COMPILER),
    (Paradigm::Mpi, paradigm::MPI),
    (Paradigm::OpenMp, paradigm::OPENMP),
    (Paradigm::Pthread, paradigm::PTHREAD),
    (Paradigm::Tracer, paradigm::MEASUREMENT_SYSTEM),
    (Paradigm::Accelerator, paradigm::CUDA),
    (Paradigm::Accelerator, paradigm::HMPP),
    (Paradigm::Accelerator, paradigm::OPENACC),
    (Paradigm::Accelerator, paradigm::OPENCL),
    (Paradigm::Accelerator, paradigm::HIP),
    (Paradigm::Accelerator, paradigm::OPENMP_TARGET),
    (Paradigm::User, paradigm::NONE),
    (Paradigm::Io, paradigm::NONE),
]);

pub(super) const ROLES: Table<Role> = Table(&[
    (Role::Function, role::FUNCTION),
    (Role::PointToPoint, role::POINT2POINT),
    (Role::Wait, role::FUNCTION),
    (Role::Poll, role::FUNCTION),
    (Role::Barrier, role::BARRIER),
    (Role::OneToAll, role::COLL_ONE2ALL),
    (Role::AllToOne, role::COLL_ALL2ONE),
    (Role::AllToAll, role::COLL_ALL2ALL),
    (Role::OtherCollective, role::COLL_OTHER),
    (Role::Rma, role::RMA),
    (Role::Atomic, role::ATOMIC),
    (Role::FileIo, role::FILE_IO),
    (Role::FileIo, role::FILE_IO_METADATA),
    (Role::Parallel, role::PARALLEL),
    (Role::Loop, role::LOOP),
    (Role::ImplicitBarrier, role::IMPLICIT_BARRIER),
    (Role::Critical, role::CRITICAL),
    (Role::CriticalBlock, role::CRITICAL_SBLOCK),
    (Role::Single, role::SINGLE),
    (Role::Master, role::MASTER),
    (Role::Sections, role::SECTIONS),
    (Role::Ordered, role::ORDERED),
    (Role::Task, role::TASK),
    (Role::Task, role::TASK_UNTIED),
    (Role::TaskCreate, role::TASK_CREATE),
    (Role::TaskWait, role::TASK_WAIT),
    (Role::Function, role::WRAPPER),
    (Role::Lock, role::WRAPPER),
    (Role::Launch, role::WRAPPER),
    (Role::DeviceWait, role::WRAPPER),
    (Role::Offload, role::WRAPPER),
    (Role::Kernel, role::KERNEL),
    (Role::Copy, role::DATA_TRANSFER),
    (Role::Artificial, role::ARTIFICIAL),
]);

pub(super) const COLLECTIVES: Table<CollectiveOp> = Table(&[
    (CollectiveOp::Barrier, collective::BARRIER),
    (CollectiveOp::Allreduce, collective::ALLREDUCE),
    (CollectiveOp::Bcast, collective::BCAST),
    (CollectiveOp::Gather, collective::GATHER),
    (CollectiveOp::Gatherv, collective::GATHERV),
    (CollectiveOp::Scatter, collective::SCATTER),
    (CollectiveOp::Scatterv, collective::SCATTERV),
    (CollectiveOp::Allgather, collective::ALLGATHER),
    (CollectiveOp::Allgatherv, collective::ALLGATHERV),
    (CollectiveOp::Alltoall, collective::ALLTOALL),
    (CollectiveOp::Alltoallv, collective::ALLTOALLV),
    (CollectiveOp::Alltoallw, collective::ALLTOALLW),
    (CollectiveOp::Reduce, collective::REDUCE),
    (CollectiveOp::ReduceScatter, collective::REDUCE_SCATTER),
    (CollectiveOp::ReduceScatterBlock, collective::REDUCE_SCATTER_BLOCK),
    (CollectiveOp::Scan, collective::SCAN),
    (CollectiveOp::Exscan, collective::EXSCAN),
    (CollectiveOp::NeighborAllgather, collective::ALLGATHER),
    (CollectiveOp::NeighborAllgatherv, collective::ALLGATHERV),
    (CollectiveOp::NeighborAlltoall, collective::ALLTOALL),
    (CollectiveOp::NeighborAlltoallv, collective::ALLTOALLV),
    (CollectiveOp::NeighborAlltoallw, collective::ALLTOALLW),
    (CollectiveOp::CreateCommunicator, collective::CREATE_HANDLE),
    (CollectiveOp::FreeCommunicator, collective::DESTROY_HANDLE),
]);

pub(super) const ATOMICS: Table<RmaTransferOp> = Table(&[
    (RmaTransferOp::Accumulate, rma_atomic::ACCUMULATE),
    (RmaTransferOp::Accumulate, rma_atomic::INCREMENT),
    (RmaTransferOp::GetAccumulate, rma_atomic::FETCH_AND_ACCUMULATE),
    (RmaTransferOp::FetchAndOp, rma_atomic::FETCH_AND_ACCUMULATE),
    (RmaTransferOp::CompareAndSwap, rma_atomic::COMPARE_AND_SWAP),
]);

pub(super) const IO_OPS: Table<IoOp> =
    Table(&[(IoOp::Read, io_mode::READ), (IoOp::Write, io_mode::WRITE), (IoOp::Flush, io_mode::FLUSH)]);

pub(super) const COUNTER_TYPES: Table<CounterType> = Table(&[
    (CounterType::Float, value_type::DOUBLE),
    (CounterType::Signed, value_type::INT64),
    (CounterType::Unsigned, value_type::UINT64),
]);

/// States what the caller of a collective handed over, where Score-P's two counts do not show it, as with `MPI_IN_PLACE`.
pub(super) const PAYLOAD_ATTRIBUTE: &str = "RANKLINE:PAYLOAD_BYTES";
