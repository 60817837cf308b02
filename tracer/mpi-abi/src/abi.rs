//! The constants and layouts in which MPI libraries differ. tests/tracer/abi.rs checks them against the real headers.

/// A communicator, request, datatype and so on: an `int` in the MPICH family and a pointer elsewhere.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Handle(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    OpenMpi,
    /// MPICH, Intel MPI, Cray MPICH and MVAPICH.
    Mpich,
    /// The standard ABI of MPI 5.
    Standard,
}

/// What an `MPI_Status` says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    /// Only set by the calls that complete several requests, and only when they fail.
    pub error: i32,
    pub bytes: u64,
    pub cancelled: bool,
}

#[derive(Clone, Debug)]
pub struct Abi {
    pub family: Family,
    pub handle_size: usize,
    pub status_size: usize,
    /// Of `MPI_SOURCE`, which `MPI_TAG` and `MPI_ERROR` follow.
    pub status_source_offset: usize,
    pub status_ignore: usize,
    pub in_place: usize,
    pub any_source: i32,
    pub any_tag: i32,
    pub proc_null: i32,
    pub root: i32,
    pub thread_funneled: i32,
    pub thread_multiple: i32,
    pub lock_exclusive: i32,
    pub cart: i32,
    pub graph: i32,
    pub dist_graph: i32,
    /// The classes up to this one are those of bad arguments.
    pub err_arg: i32,
    pub err_truncate: i32,
    pub err_in_status: i32,
    pub comm_world: Handle,
    pub comm_self: Handle,
    pub comm_null: Handle,
    pub request_null: Handle,
    pub datatype_null: Handle,
    pub group_null: Handle,
    pub info_null: Handle,
    pub byte: Handle,
    pub no_op: Handle,
}

impl Abi {
    pub const MPICH: Self = Self {
        family: Family::Mpich,
        handle_size: 4,
        status_size: 20,
        status_source_offset: 8,
        status_ignore: 1,
        in_place: usize::MAX,
        any_source: -2,
        any_tag: -1,
        proc_null: -1,
        root: -3,
        thread_funneled: 1,
        thread_multiple: 3,
        lock_exclusive: 234,
        cart: 2,
        graph: 1,
        dist_graph: 3,
        err_arg: 12,
        err_truncate: 14,
        err_in_status: 17,
        comm_world: Handle(0x4400_0000),
        comm_self: Handle(0x4400_0001),
        comm_null: Handle(0x0400_0000),
        request_null: Handle(0x2c00_0000),
        datatype_null: Handle(0x0c00_0000),
        group_null: Handle(0x0800_0000),
        info_null: Handle(0x1c00_0000),
        byte: Handle(0x4c00_010d),
        no_op: Handle(0x5800_000e),
    };

    pub const STANDARD: Self = Self {
        family: Family::Standard,
        handle_size: 8,
        status_size: 32,
        status_source_offset: 0,
        status_ignore: 0,
        in_place: 1,
        any_source: -1,
        any_tag: -2,
        proc_null: -3,
        root: -4,
        thread_funneled: 1024,
        thread_multiple: 4096,
        lock_exclusive: 301,
        cart: 211,
        graph: 212,
        dist_graph: 213,
        err_arg: 13,
        err_truncate: 15,
        err_in_status: 19,
        comm_world: Handle(0x101),
        comm_self: Handle(0x102),
        comm_null: Handle(0x100),
        request_null: Handle(0x180),
        datatype_null: Handle(0x200),
        group_null: Handle(0x108),
        info_null: Handle(0x130),
        byte: Handle(0x247),
        no_op: Handle(0x3d),
    };

    /// With handles that mean nothing.
    pub const OPEN_MPI_LAYOUT: Self = Self {
        family: Family::OpenMpi,
        status_size: 24,
        any_tag: -1,
        proc_null: -2,
        thread_funneled: 1,
        thread_multiple: 3,
        lock_exclusive: 1,
        cart: 1,
        graph: 2,
        dist_graph: 3,
        err_in_status: 18,
        ..Self::STANDARD
    };

    /// Open MPI's predefined handles are the addresses of exported objects, which `address_of` finds.
    pub fn open_mpi(address_of: impl Fn(&std::ffi::CStr) -> Option<usize>) -> Option<Self> {
        let handle = |name| address_of(name).map(Handle);
        Some(Self {
            comm_world: handle(c"ompi_mpi_comm_world")?,
            comm_self: handle(c"ompi_mpi_comm_self")?,
            comm_null: handle(c"ompi_mpi_comm_null")?,
            request_null: handle(c"ompi_request_null")?,
            datatype_null: handle(c"ompi_mpi_datatype_null")?,
            group_null: handle(c"ompi_mpi_group_null")?,
            info_null: handle(c"ompi_mpi_info_null")?,
            byte: handle(c"ompi_mpi_byte")?,
            no_op: handle(c"ompi_mpi_op_no_op")?,
            ..Self::OPEN_MPI_LAYOUT
        })
    }

    /// The handle in an argument, whose upper half is undefined where handles are `int`.
    #[inline(always)]
    pub fn handle(&self, word: usize) -> Handle {
        Handle(if self.handle_size == 4 { word as u32 as usize } else { word })
    }

    /// # Safety
    /// `array` must point to more than `index` handles.
    #[allow(unsafe_code)]
    #[inline(always)]
    pub unsafe fn handle_at(&self, array: usize, index: usize) -> Handle {
        // SAFETY: the caller's promise.
        Handle(unsafe {
            if self.handle_size == 4 {
                (array as *const u32).add(index).read_unaligned() as usize
            } else {
                (array as *const usize).add(index).read_unaligned()
            }
        })
    }
}
