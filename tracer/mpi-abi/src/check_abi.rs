//! The constants and the questions that only `--check` needs. tests/tracer/abi.rs checks them against the real headers.
#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::transmute;

use crate::abi::{Family, Handle};
use crate::library::{Library, answer};

/// `MPI_UNDEFINED`, on which all agree.
pub const UNDEFINED: i32 = -32766;

#[derive(Clone, Debug)]
pub struct CheckAbi {
    pub lock_shared: i32,
    pub mode_noprecede: i32,
    pub mode_nosucceed: i32,
    pub order_c: i32,
    pub tag_ub: i32,
    pub win_null: Handle,
    pub op_null: Handle,
    /// `MPI_MAX`, `MIN`, `SUM`, `PROD`, `LAND`, `BAND`, `LOR`, `BOR`, `LXOR`, `BXOR`, `MINLOC`, `MAXLOC`, `REPLACE` and `NO_OP`.
    pub operators: [Handle; 14],
}

impl CheckAbi {
    pub fn mpich() -> Self {
        Self {
            lock_shared: 235,
            mode_noprecede: 8192,
            mode_nosucceed: 16384,
            order_c: 56,
            tag_ub: 0x6440_0001,
            win_null: Handle(0x2000_0000),
            op_null: Handle(0x1800_0000),
            operators: std::array::from_fn(|index| Handle(0x5800_0001 + index)),
        }
    }

    pub fn standard() -> Self {
        Self {
            lock_shared: 302,
            mode_noprecede: 2048,
            mode_nosucceed: 16384,
            order_c: 12,
            tag_ub: 501,
            win_null: Handle(0x110),
            op_null: Handle(0x20),
            operators: [0x23, 0x22, 0x21, 0x24, 0x30, 0x28, 0x31, 0x29, 0x32, 0x2a, 0x38, 0x39, 0x3c, 0x3d].map(Handle),
        }
    }

    /// See [`crate::Abi::open_mpi`].
    pub fn open_mpi(address_of: impl Fn(&CStr) -> Option<usize>) -> Option<Self> {
        let handle = |name| address_of(name).map(Handle);
        let operators = [
            c"ompi_mpi_op_max",
            c"ompi_mpi_op_min",
            c"ompi_mpi_op_sum",
            c"ompi_mpi_op_prod",
            c"ompi_mpi_op_land",
            c"ompi_mpi_op_band",
            c"ompi_mpi_op_lor",
            c"ompi_mpi_op_bor",
            c"ompi_mpi_op_lxor",
            c"ompi_mpi_op_bxor",
            c"ompi_mpi_op_minloc",
            c"ompi_mpi_op_maxloc",
            c"ompi_mpi_op_replace",
            c"ompi_mpi_op_no_op",
        ];
        Some(Self {
            lock_shared: 2,
            mode_noprecede: 2,
            mode_nosucceed: 16,
            order_c: 0,
            tag_ub: 0,
            win_null: handle(c"ompi_mpi_win_null")?,
            op_null: handle(c"ompi_mpi_op_null")?,
            operators: operators.into_iter().map(handle).collect::<Option<Vec<_>>>()?.try_into().ok()?,
        })
    }
}

/// Those of a datatype, in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Extents {
    pub size: u64,
    pub extent: i64,
    pub true_start: i64,
    pub true_extent: i64,
}

impl Library {
    pub fn check_abi(&self) -> Option<CheckAbi> {
        match self.abi.family {
            Family::OpenMpi => CheckAbi::open_mpi(|name| self.symbols.variable(name)),
            Family::Mpich => Some(CheckAbi::mpich()),
            Family::Standard => Some(CheckAbi::standard()),
        }
    }

    /// False for the `null` of its kind, and for what cannot be a handle of that kind.
    pub fn could_be_live(&self, handle: Handle, null: Handle) -> bool {
        const KIND_BITS: usize = 0x3c00_0000;
        const FIRST_PAGE: usize = 4096;
        handle != null
            && match self.abi.family {
                Family::Mpich => handle.0 >> 30 != 0 && handle.0 & KIND_BITS == null.0 & KIND_BITS,
                Family::OpenMpi => handle.0 >= FIRST_PAGE,
                Family::Standard => handle.0 != 0,
            }
    }

    /// `None` without `MPI_COMM_WORLD`.
    pub fn largest_tag(&self, constants: &CheckAbi) -> Option<i32> {
        type GetAttribute = unsafe extern "C" fn(Handle, i32, &mut *const i32, &mut i32) -> i32;
        let (get, mut value) = (self.function(c"PMPI_Comm_get_attr").filter(|_| self.is_running())?, std::ptr::null());
        // SAFETY: the standard's signature. The attribute is a pointer to an `int`.
        unsafe {
            transmute::<usize, GetAttribute>(get)(self.abi.comm_world, constants.tag_ub, &mut value, &mut 0);
            value.as_ref().copied()
        }
    }

    /// # Safety
    /// `datatype` must be live.
    pub unsafe fn extents(&self, datatype: Handle) -> Option<Extents> {
        type GetExtent = unsafe extern "C" fn(Handle, &mut i64, &mut i64) -> i32;
        let ask = |name| {
            let (mut start, mut extent) = (0, 0);
            // SAFETY: the standard's signatures, and the caller's promise.
            let code =
                unsafe { transmute::<usize, GetExtent>(self.function(name)?)(datatype, &mut start, &mut extent) };
            (code == 0).then_some((start, extent))
        };
        let ((_, extent), (true_start, true_extent)) =
            (ask(c"PMPI_Type_get_extent_x")?, ask(c"PMPI_Type_get_true_extent_x")?);
        // SAFETY: the caller's promise.
        Some(Extents { size: unsafe { self.type_size(&self.abi, datatype) }, extent, true_start, true_extent })
    }

    /// Such as `MPI_INT`. `None` for a derived datatype.
    ///
    /// # Safety
    /// `datatype` must be live.
    pub unsafe fn predefined_name(&self, datatype: Handle) -> Option<String> {
        type GetName = unsafe extern "C" fn(Handle, *mut u8, &mut i32) -> i32;
        type GetEnvelope = unsafe extern "C" fn(Handle, &mut i32, &mut i32, &mut i32, &mut i32) -> i32;
        // It exceeds MPI_MAX_OBJECT_NAME in every ABI.
        let mut text = [0u8; 513];
        // SAFETY: the standard's signatures, and the caller's promise.
        unsafe {
            transmute::<usize, GetName>(self.function(c"PMPI_Type_get_name")?)(datatype, text.as_mut_ptr(), &mut 0);
            // First, as asking for the envelope of a type with large counts is an error.
            let name = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok().filter(|name| name.starts_with("MPI_"))?;
            let envelope = transmute::<usize, GetEnvelope>(self.function(c"PMPI_Type_get_envelope")?);
            let mut integers = 0;
            let datatypes = answer(|datatypes| envelope(datatype, &mut integers, &mut 0, datatypes, &mut 0));
            (integers == 0 && datatypes == 0).then(|| name.into())
        }
    }
}
