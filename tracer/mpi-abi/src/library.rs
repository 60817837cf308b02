//! An MPI library in this process, and the local questions that can be put to it. None of them communicates.
#![allow(unsafe_code)]

use std::ffi::{CStr, CString, c_char};
use std::mem::transmute;

use rankline_loader::{Symbols, first_object};

use crate::abi::{Abi, Family, Handle, Status};

macro_rules! functions {
    ($($field:ident: $name:literal ($($argument:ty),*);)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($argument),*) -> i32,)*
        }

        impl Functions {
            fn find(symbols: Symbols) -> Option<Self> {
                Some(Self {
                    // SAFETY: the signatures are those of the MPI standard. An `int` handle travels like a pointer.
                    $($field: unsafe {
                        transmute::<usize, unsafe extern "C" fn($($argument),*) -> i32>(symbols.address_of($name)?)
                    },)*
                })
            }
        }
    };
}

// All are in MPI 3.0.
functions! {
    library_version: c"PMPI_Get_library_version" (*mut c_char, &mut i32);
    query_thread: c"PMPI_Query_thread" (&mut i32);
    error_class: c"PMPI_Error_class" (i32, &mut i32);
    type_size: c"PMPI_Type_size_x" (Handle, &mut i64);
    elements: c"PMPI_Get_elements_x" (usize, Handle, &mut i64);
    test_cancelled: c"PMPI_Test_cancelled" (usize, &mut i32);
    test_inter: c"PMPI_Comm_test_inter" (Handle, &mut i32);
    comm_group: c"PMPI_Comm_group" (Handle, &mut Handle);
    remote_group: c"PMPI_Comm_remote_group" (Handle, &mut Handle);
    group_size: c"PMPI_Group_size" (Handle, &mut i32);
    group_rank: c"PMPI_Group_rank" (Handle, &mut i32);
    group_free: c"PMPI_Group_free" (&mut Handle);
    translate_ranks: c"PMPI_Group_translate_ranks" (Handle, i32, *const i32, Handle, *mut i32);
    topology: c"PMPI_Topo_test" (Handle, &mut i32);
    cart_dimensions: c"PMPI_Cartdim_get" (Handle, &mut i32);
    cart_shift: c"PMPI_Cart_shift" (Handle, i32, i32, &mut i32, &mut i32);
    graph_degree: c"PMPI_Graph_neighbors_count" (Handle, i32, &mut i32);
    graph_neighbours: c"PMPI_Graph_neighbors" (Handle, i32, i32, *mut i32);
    dist_graph_neighbours: c"PMPI_Dist_graph_neighbors" (Handle, i32, *mut i32, *mut i32, i32, *mut i32, *mut i32);
    dist_graph_degrees: c"PMPI_Dist_graph_neighbors_count" (Handle, &mut i32, &mut i32, &mut i32);
}

pub struct Library {
    pub abi: Abi,
    pub(crate) symbols: Symbols,
    functions: Functions,
}

/// The value that `call` writes. An `int` handle fills the lower half of a zeroed one.
pub(crate) fn answer<T: Default>(call: impl FnOnce(&mut T) -> i32) -> T {
    const { assert!(cfg!(target_endian = "little")) };
    let mut value = T::default();
    call(&mut value);
    value
}

impl Library {
    /// Whether an object is an MPI library, as opposed to a profiling tool or a set of serial stand-ins.
    pub fn is_in(symbols: Symbols) -> bool {
        // No tool has a reason to replace this one.
        symbols.defines(c"PMPI_Comm_test_inter")
    }

    /// The library in an object, if it speaks a known ABI. Its constructors must have run, but not `MPI_Init`.
    pub fn of(symbols: Symbols) -> Option<Self> {
        Some(Self { functions: Functions::find(symbols)?, abi: Self::recognise(symbols)?, symbols })
    }

    /// The first that the process has loaded.
    pub fn loaded() -> Option<Self> {
        Self::of(first_object(|object| Symbols::of(object).filter(|&symbols| Self::is_in(symbols)))?)
    }

    pub(crate) fn function(&self, name: &CStr) -> Option<usize> {
        self.symbols.address_of(name)
    }

    fn recognise(symbols: Symbols) -> Option<Abi> {
        // MPI 5 libraries have this function whichever ABI they were built for, and answer -1 for their own.
        let standard_version = symbols.address_of(c"PMPI_Abi_get_version").map(|address| {
            // SAFETY: the standard's signature. It may be called before MPI_Init.
            unsafe {
                let version = transmute::<usize, unsafe extern "C" fn(&mut i32, &mut i32) -> i32>(address);
                answer(|major| version(major, &mut 0))
            }
        });
        match standard_version {
            Some(1) => Some(Abi::STANDARD),
            Some(2..) => None,
            // Programs refer to this through MPI_DUP_FN, so the whole family must export it.
            _ if symbols.defines(c"MPIR_Dup_fn") => Some(Abi::MPICH),
            _ => Abi::open_mpi(|name| symbols.variable(name)),
        }
    }

    /// The first line of the library's own description.
    pub fn version(&self) -> String {
        let mut text = vec![0u8; 8193];
        // SAFETY: the buffer exceeds MPI_MAX_LIBRARY_VERSION_STRING in every ABI.
        unsafe { (self.functions.library_version)(text.as_mut_ptr().cast(), &mut 0) };
        let text = CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy();
        text.lines().next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }

    /// Between `MPI_Init` and `MPI_Finalize`.
    pub fn is_running(&self) -> bool {
        type Query = unsafe extern "C" fn(&mut i32) -> i32;
        let holds = |name| {
            let query = self.function(name)?;
            // SAFETY: the standard's signatures, and both may be called at any time.
            Some(answer(|flag| unsafe { transmute::<usize, Query>(query)(flag) }) != 0)
        };
        holds(c"PMPI_Initialized") == Some(true) && holds(c"PMPI_Finalized") == Some(false)
    }

    /// On one line. `None` unless MPI is running, as asking would then be an error itself.
    pub fn error_text(&self, code: i32) -> Option<String> {
        type Describe = unsafe extern "C" fn(i32, *mut u8, &mut i32) -> i32;
        let (describe, mut text) =
            (self.function(c"PMPI_Error_string").filter(|_| self.is_running())?, vec![0u8; 8193]);
        // SAFETY: the standard's signature, and the buffer exceeds MPI_MAX_ERROR_STRING in every ABI.
        unsafe { transmute::<usize, Describe>(describe)(code, text.as_mut_ptr(), &mut 0) };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_string_lossy();
        Some(text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    pub fn error_class(&self, code: i32) -> i32 {
        // SAFETY: any code may be asked about.
        answer(|class| unsafe { (self.functions.error_class)(code, class) })
    }

    /// # Safety
    /// MPI must be initialised.
    pub unsafe fn allows_concurrent_calls(&self) -> bool {
        // SAFETY: the caller's promise.
        answer(|level| unsafe { (self.functions.query_thread)(level) }) == self.abi.thread_multiple
    }

    /// # Safety
    /// `datatype` must be live or null, and `layout` that of the library.
    #[inline(always)]
    pub unsafe fn type_size(&self, layout: &Abi, datatype: Handle) -> u64 {
        if layout.family == Family::Mpich && datatype.0 >> 24 == 0x4c {
            // A built-in type's handle holds its size.
            return (datatype.0 >> 8 & 0xff) as u64;
        }
        if datatype == self.abi.datatype_null || datatype.0 == 0 {
            return 0;
        }
        // SAFETY: the caller's promise.
        answer(|size| unsafe { (self.functions.type_size)(datatype, size) }).max(0) as u64
    }

    /// # Safety
    /// `array` must point to more than `index` statuses, and `layout` must be that of the library.
    #[inline(always)]
    pub unsafe fn status_at(&self, layout: &Abi, array: usize, index: usize) -> Status {
        let status = array + index * layout.status_size;
        // SAFETY: the caller's promise; the offsets lie within the family's status.
        unsafe {
            let int = |offset: usize| ((status + offset) as *const i32).read_unaligned();
            let (bytes, cancelled) = match layout.family {
                Family::OpenMpi => (((status + 16) as *const u64).read_unaligned(), int(12) != 0),
                Family::Mpich => (u64::from(int(0) as u32) | u64::from(int(4) as u32 >> 1) << 32, int(4) & 1 != 0),
                Family::Standard => (
                    answer(|bytes| (self.functions.elements)(status, self.abi.byte, bytes)).max(0) as u64,
                    answer(|flag| (self.functions.test_cancelled)(status, flag)) != 0,
                ),
            };
            let public = layout.status_source_offset;
            Status { source: int(public), tag: int(public + 4), error: int(public + 8), bytes, cancelled }
        }
    }

    /// The communicator's group, and the remote one if it has one. Free them with [`Self::free_group`].
    ///
    /// # Safety
    /// `comm` must be live.
    pub unsafe fn groups_of(&self, comm: Handle) -> (Handle, Option<Handle>) {
        // SAFETY: the caller's promise.
        unsafe {
            let is_inter = answer(|flag| (self.functions.test_inter)(comm, flag)) != 0;
            let remote = is_inter.then(|| answer(|group| (self.functions.remote_group)(comm, group)));
            (answer(|group| (self.functions.comm_group)(comm, group)), remote)
        }
    }

    /// All processes of the launch, for a program that uses sessions. Free it with [`Self::free_group`].
    ///
    /// # Safety
    /// `session` must be live.
    pub unsafe fn world_of_session(&self, session: Handle) -> Option<Handle> {
        let address = self.function(c"PMPI_Group_from_session_pset")?;
        let mut group = Handle(0);
        // SAFETY: the standard's signature, and the caller's promise.
        let code = unsafe {
            let from_set = transmute::<usize, unsafe extern "C" fn(Handle, *const c_char, &mut Handle) -> i32>(address);
            from_set(session, c"mpi://WORLD".as_ptr(), &mut group)
        };
        (code == 0).then_some(group)
    }

    /// # Safety
    /// `info` must be live or null.
    pub unsafe fn info_value(&self, info: Handle, key: &CStr) -> Option<CString> {
        type InfoGet = unsafe extern "C" fn(Handle, *const c_char, i32, *mut u8, &mut i32) -> i32;
        let address = self.function(c"PMPI_Info_get").filter(|_| info != self.abi.info_null)?;
        // MPI_MAX_INFO_VAL is 1024 at most.
        let mut value = vec![0; 1025];
        // SAFETY: the standard's signature, the caller's promise, and room for the length given and a NUL.
        let is_set = answer(|is_set| unsafe {
            transmute::<usize, InfoGet>(address)(info, key.as_ptr(), 1024, value.as_mut_ptr(), is_set)
        });
        CStr::from_bytes_until_nul(&value).ok().filter(|_| is_set != 0).map(Into::into)
    }

    /// # Safety
    /// `group` must be live, and is not afterwards.
    pub unsafe fn free_group(&self, mut group: Handle) {
        // SAFETY: the caller's promise.
        unsafe { (self.functions.group_free)(&mut group) };
    }

    /// This process's rank in `group`, and the group's size.
    ///
    /// # Safety
    /// `group` must be live.
    pub unsafe fn place_in(&self, group: Handle) -> (u32, u32) {
        // SAFETY: the caller's promise.
        unsafe {
            let rank = answer(|rank| (self.functions.group_rank)(group, rank));
            (rank as u32, answer(|size| (self.functions.group_size)(group, size)) as u32)
        }
    }

    /// The rank in `other` of each member of `group`, or `None` for one that is not in it.
    ///
    /// # Safety
    /// Both groups must be live while the iterator is.
    pub unsafe fn translate(&self, group: Handle, other: Handle) -> impl Iterator<Item = Option<u32>> {
        /// Keeps memory independent of the size of the job.
        const BATCH: i32 = 16384;
        // SAFETY: the caller's promise.
        let size = unsafe { self.place_in(group) }.1 as i32;
        (0..size).step_by(BATCH as usize).flat_map(move |first| {
            let ranks: Vec<i32> = (first..size.min(first + BATCH)).collect();
            let mut found = vec![-1; ranks.len()];
            // SAFETY: the caller's promise; both arrays have the length given.
            unsafe {
                (self.functions.translate_ranks)(group, ranks.len() as i32, ranks.as_ptr(), other, found.as_mut_ptr())
            };
            found.into_iter().map(|rank| u32::try_from(rank).ok())
        })
    }

    /// The sources and then the destinations of a neighbourhood collective, as ranks of `comm` or `MPI_PROC_NULL`.
    ///
    /// # Safety
    /// `comm` must be a live communicator in which this process has `rank`.
    pub unsafe fn neighbours(&self, comm: Handle, rank: u32) -> [Vec<i32>; 2] {
        let Self { abi, functions, .. } = self;
        // SAFETY: the caller's promise; each question suits the topology.
        unsafe {
            let topology = answer(|topology| (functions.topology)(comm, topology));
            let (mut sources, mut destinations) = (0, 0);
            if topology == abi.cart {
                let sides = (0..answer(|count| (functions.cart_dimensions)(comm, count))).flat_map(|dimension| {
                    (functions.cart_shift)(comm, dimension, 1, &mut sources, &mut destinations);
                    [sources, destinations]
                });
                let sides: Vec<i32> = sides.collect();
                return [sides.clone(), sides];
            }
            // Libraries refuse the dangling pointer of an empty list.
            let room_for = |degree: i32| vec![0; degree.max(1) as usize];
            let first = |degree: i32, ranks: Vec<i32>| ranks[..degree.max(0) as usize].to_vec();
            if topology == abi.graph {
                (functions.graph_degree)(comm, rank as i32, &mut sources);
                let mut ranks = room_for(sources);
                (functions.graph_neighbours)(comm, rank as i32, sources, ranks.as_mut_ptr());
                return [first(sources, ranks.clone()), first(sources, ranks)];
            }
            if topology != abi.dist_graph {
                return Default::default();
            }
            (functions.dist_graph_degrees)(comm, &mut sources, &mut destinations, &mut 0);
            let [mut from, mut from_weights, mut to, mut to_weights] =
                [sources, sources, destinations, destinations].map(room_for);
            (functions.dist_graph_neighbours)(
                comm,
                sources,
                from.as_mut_ptr(),
                from_weights.as_mut_ptr(),
                destinations,
                to.as_mut_ptr(),
                to_weights.as_mut_ptr(),
            );
            [first(sources, from), first(destinations, to)]
        }
    }
}
