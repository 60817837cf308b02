//! Values of the library's enumerations, as far as they are used.

/// An absent reference, rank or root.
pub const UNDEFINED: u32 = u32::MAX;
/// An absent location, timestamp or size.
pub const UNDEFINED_64: u64 = u64::MAX;
pub const UNDEFINED_EXIT_STATUS: i64 = i64::MIN;

macro_rules! enumerations {
    ($($module:ident: $type:ty { $($name:ident = $value:expr),* })*) => {
        $(pub mod $module { $(pub const $name: $type = $value;)* })*
    };
}

enumerations! {
    paradigm: u8 {
        UNKNOWN = 0, USER = 1, COMPILER = 2, OPENMP = 3, MPI = 4, CUDA = 5, MEASUREMENT_SYSTEM = 6, PTHREAD = 7,
        HMPP = 8, OPENACC = 18, OPENCL = 19, SAMPLING = 21, NONE = 22, HIP = 23, OPENMP_TARGET = 25
    }
    paradigm_class: u8 { PROCESS = 0, THREAD_FORK_JOIN = 1, ACCELERATOR = 3 }
    paradigm_property: u8 { COMM_NAME_TEMPLATE = 0, RMA_WIN_NAME_TEMPLATE = 1 }
    domain: u8 { MACHINE = 0, SHARED_MEMORY = 1, ACCELERATOR_DEVICE = 7 }
    location_group_type: u8 { PROCESS = 1, ACCELERATOR = 2 }
    location_type: u8 { CPU_THREAD = 1, ACCELERATOR_STREAM = 2, METRIC = 3 }
    role: u8 {
        FUNCTION = 1, WRAPPER = 2, LOOP = 3, PARALLEL = 5, SECTIONS = 6, SINGLE = 9, MASTER = 11, CRITICAL = 12,
        CRITICAL_SBLOCK = 13, ATOMIC = 14, BARRIER = 15, IMPLICIT_BARRIER = 16, ORDERED = 18, TASK = 20,
        TASK_CREATE = 21, TASK_WAIT = 22, COLL_ONE2ALL = 23, COLL_ALL2ONE = 24, COLL_ALL2ALL = 25, COLL_OTHER = 26,
        FILE_IO = 27, POINT2POINT = 28, RMA = 29, DATA_TRANSFER = 30, ARTIFICIAL = 31,
        TASK_UNTIED = 34, ALLOCATE = 35, FILE_IO_METADATA = 38, KERNEL = 40
    }
    group_type: u8 { COMM_LOCATIONS = 4, COMM_GROUP = 5, COMM_SELF = 6, COMM_LOCATION_GROUPS = 7 }
    group_flag: u32 { GLOBAL_MEMBERS = 1 }
    value_type: u8 { UINT64 = 4, INT64 = 8, DOUBLE = 10, STRING = 11, SOURCE_CODE_LOCATION = 20 }
    interrupt_mode: u8 { TIME = 0 }
    base: u8 { BINARY = 0, DECIMAL = 1 }
    metric_type: u8 { OTHER = 0, PAPI = 1 }
    metric_mode: u8 { ACCUMULATED_START = 0x00, ABSOLUTE_POINT = 0x11 }
    metric_occurrence: u8 { SYNCHRONOUS_STRICT = 0, ASYNCHRONOUS = 2 }
    metric_scope: u8 { LOCATION = 0, LOCATION_GROUP = 1, SYSTEM_TREE_NODE = 2 }
    recorder_kind: u8 { ABSTRACT = 1, CPU = 2 }
    measurement: u8 { ON = 1, OFF = 2 }
    collective: u8 {
        BARRIER = 0, BCAST = 1, GATHER = 2, GATHERV = 3, SCATTER = 4, SCATTERV = 5, ALLGATHER = 6, ALLGATHERV = 7,
        ALLTOALL = 8, ALLTOALLV = 9, ALLTOALLW = 10, ALLREDUCE = 11, REDUCE = 12, REDUCE_SCATTER = 13, SCAN = 14,
        EXSCAN = 15, REDUCE_SCATTER_BLOCK = 16, CREATE_HANDLE = 17, DESTROY_HANDLE = 18,
        CREATE_HANDLE_AND_ALLOCATE = 21, DESTROY_HANDLE_AND_DEALLOCATE = 22
    }
    root: u32 { NONE = u32::MAX, SELF = u32::MAX - 1, THIS_GROUP = u32::MAX - 2 }
    rma_sync_type: u8 { MEMORY = 0 }
    rma_level: u32 { PROCESS = 1, MEMORY = 2 }
    rma_atomic: u8 { ACCUMULATE = 0, INCREMENT = 1, COMPARE_AND_SWAP = 3, FETCH_AND_ACCUMULATE = 7 }
    rma_window_flag: u32 { CREATE_DESTROY_EVENTS = 1 }
    lock_type: u8 { EXCLUSIVE = 0, SHARED = 1 }
    io_paradigm_class: u8 { SERIAL = 0, PARALLEL = 1 }
    io_access: u8 { READ_WRITE = 2 }
    io_mode: u8 { READ = 0, WRITE = 1, FLUSH = 2 }
    io_seek: u8 { FROM_START = 0 }
    io_flag: u32 { NON_BLOCKING = 1, COLLECTIVE = 2 }
    marker_scope: u8 { GLOBAL = 0, LOCATION = 1, LOCATION_GROUP = 2 }
}
