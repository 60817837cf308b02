//! The enumerations inside events and definitions. A number from a later release reads as the variant numbered 0.

use crate::word::Word;

macro_rules! open_enums {
    ($($(#[$doc:meta])* $name:ident {
        $(#[$zero_doc:meta])* $zero:ident = 0 $zero_label:literal,
        $($(#[$variant_doc:meta])* $variant:ident = $number:literal $label:literal,)*
    })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
        pub enum $name {
            $(#[$zero_doc])* #[default] $zero = 0,
            $($(#[$variant_doc])* $variant = $number,)*
        }

        impl $name {
            /// The name that people and scripts see.
            pub fn label(self) -> &'static str {
                match self {
                    Self::$zero => $zero_label,
                    $(Self::$variant => $label,)*
                }
            }

            /// The variant stored as `number`.
            #[inline(always)]
            pub fn from_number(number: u64) -> Self {
                match number {
                    $($number => Self::$variant,)*
                    _ => Self::$zero,
                }
            }
        }

        impl Word for $name {
            #[inline(always)]
            fn to_word(self) -> u64 {
                self as u64
            }
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self::from_number(word)
            }
        }
    )*};
}
pub(crate) use open_enums;

open_enums! {
    /// Whose code a region is.
    Paradigm {
        User = 0 "user",
        /// A function instrumented by the compiler.
        Compiler = 1 "compiler",
        Mpi = 2 "mpi",
        OpenMp = 3 "openmp",
        Pthread = 4 "pthread",
        /// GPU kernels and the calls that drive them.
        Accelerator = 5 "accelerator",
        /// File access outside MPI.
        Io = 6 "io",
        /// The measurement itself, such as a thread waiting for the writer.
        Tracer = 7 "tracer",
    }

    /// What a region does.
    Role {
        Function = 0 "function",
        PointToPoint = 1 "point_to_point",
        /// The `MPI_Wait` family.
        Wait = 2 "wait",
        /// The `MPI_Test` family and non-blocking probes, which never wait.
        Poll = 3 "poll",
        Barrier = 4 "barrier",
        OneToAll = 5 "one_to_all",
        AllToOne = 6 "all_to_one",
        AllToAll = 7 "all_to_all",
        OtherCollective = 8 "other_collective",
        Rma = 9 "rma",
        Atomic = 10 "atomic",
        FileIo = 11 "file_io",
        Parallel = 12 "parallel",
        Loop = 13 "loop",
        ImplicitBarrier = 14 "implicit_barrier",
        /// A critical construct, the wait for it included.
        Critical = 15 "critical",
        /// The body of a critical construct.
        CriticalBlock = 16 "critical_block",
        Single = 17 "single",
        Master = 18 "master",
        Sections = 19 "sections",
        Ordered = 20 "ordered",
        Task = 21 "task",
        TaskCreate = 22 "task_create",
        TaskWait = 23 "task_wait",
        /// A call that takes or releases a lock.
        Lock = 24 "lock",
        /// No code of the program.
        Artificial = 25 "artificial",
        /// Code that runs on a device.
        Kernel = 26 "kernel",
        /// Moves data to, from or within a device, or fills its memory.
        Copy = 27 "copy",
        /// A call of the host that queues work for a device.
        Launch = 28 "launch",
        /// A call of the host that returns once a device has done its work.
        DeviceWait = 29 "device_wait",
        /// A construct in which the host hands work to a device and waits for it, such as OpenMP's `target`.
        Offload = 30 "offload",
    }

    CopyDirection {
        Unknown = 0 "unknown",
        HostToDevice = 1 "host_to_device",
        DeviceToHost = 2 "device_to_host",
        WithinDevice = 3 "within_device",
        BetweenDevices = 4 "between_devices",
        HostToHost = 5 "host_to_host",
        /// Sets the memory to one value.
        Fill = 6 "fill",
    }

    ThreadKind {
        /// A thread of the program. Outside every region it computes.
        Application = 0 "thread",
        /// A thread of an OpenMP runtime's pool. Outside every region it is idle.
        OpenMpWorker = 1 "openmp_worker",
        /// A GPU stream. Outside every region it is idle.
        Accelerator = 2 "accelerator",
        /// Holds counter values only.
        Metric = 3 "metric",
        /// Known from its samples alone, as a library's helper thread is. It computes no more than they say.
        Sampled = 4 "sampled",
        /// Holds ranges that belong to no thread, as they need not nest and may end on another one.
        Ranges = 5 "ranges",
    }

    SendMode {
        Standard = 0 "standard",
        Synchronous = 1 "synchronous",
        Buffered = 2 "buffered",
        Ready = 3 "ready",
    }

    CollectiveOp {
        Other = 0 "other",
        Barrier = 1 "barrier",
        Bcast = 2 "bcast",
        Gather = 3 "gather",
        Gatherv = 4 "gatherv",
        Scatter = 5 "scatter",
        Scatterv = 6 "scatterv",
        Allgather = 7 "allgather",
        Allgatherv = 8 "allgatherv",
        Alltoall = 9 "alltoall",
        Alltoallv = 10 "alltoallv",
        Alltoallw = 11 "alltoallw",
        Allreduce = 12 "allreduce",
        Reduce = 13 "reduce",
        ReduceScatter = 14 "reduce_scatter",
        ReduceScatterBlock = 15 "reduce_scatter_block",
        Scan = 16 "scan",
        Exscan = 17 "exscan",
        NeighborAllgather = 18 "neighbor_allgather",
        NeighborAllgatherv = 19 "neighbor_allgatherv",
        NeighborAlltoall = 20 "neighbor_alltoall",
        NeighborAlltoallv = 21 "neighbor_alltoallv",
        NeighborAlltoallw = 22 "neighbor_alltoallw",
        /// Makes a communicator; the event names the parent.
        CreateCommunicator = 23 "create_communicator",
        FreeCommunicator = 24 "free_communicator",
    }

    RmaTransferOp {
        Put = 0 "put",
        Get = 1 "get",
        Accumulate = 2 "accumulate",
        GetAccumulate = 3 "get_accumulate",
        FetchAndOp = 4 "fetch_and_op",
        CompareAndSwap = 5 "compare_and_swap",
    }

    RmaSyncOp {
        Sync = 0 "sync",
        Create = 1 "create",
        Allocate = 2 "allocate",
        Free = 3 "free",
        Fence = 4 "fence",
        LockExclusive = 5 "lock_exclusive",
        LockShared = 6 "lock_shared",
        Unlock = 7 "unlock",
        Flush = 8 "flush",
        FlushLocal = 9 "flush_local",
        Post = 10 "post",
        Start = 11 "start",
        Complete = 12 "complete",
        Wait = 13 "wait",
    }

    IoOp {
        Other = 0 "other",
        Open = 1 "open",
        Close = 2 "close",
        Read = 3 "read",
        Write = 4 "write",
        Flush = 5 "flush",
    }

    /// Why calls were counted and not recorded.
    Omission {
        /// The function is tiny and very frequent.
        Throttled = 0 "throttled",
        /// Failed polls that the enclosing visit stands for.
        Polls = 1 "polls",
        /// The stack was at its limit.
        TooDeep = 2 "too_deep",
        /// Brief file calls that the enclosing visit stands for.
        Folded = 3 "folded",
    }

    /// How the 64 bits of a counter's value are read.
    CounterType {
        Float = 0 "float",
        Signed = 1 "signed",
        Unsigned = 2 "unsigned",
    }

    /// What passes between two samples of a thread.
    SamplingClock {
        /// The thread's time on a core, in the kernel too. A thread that sleeps is not sampled.
        ThreadCpu = 0 "cpu",
    }

    /// How a process's recording ended.
    EndingKind {
        /// The process returned from `main`, called `exit` or replaced itself.
        Exited = 0 "exited",
        /// A signal arrived that may end the process; the code is its number.
        Signalled = 1 "signalled",
        /// The process called `MPI_Abort`; the code is its error code.
        Aborted = 2 "aborted",
        /// The recording used up its size budget while the process went on.
        BudgetSpent = 3 "budget_spent",
        /// The recording failed while the process went on, or its source was cut short.
        Failed = 4 "failed",
        /// The process reached `MPI_Finalize`. It may be killed before it can write a later ending.
        Finalized = 5 "finalized",
        /// MPI's fatal error handler was called; the code is the error's.
        MpiError = 6 "mpi_error",
        /// The process has outlived its earlier ending, as after an `exec` that failed.
        Withdrawn = 7 "withdrawn",
        /// The process died with no chance to react, and its keeper wrote the rest.
        Killed = 8 "killed",
        /// It exited with this status while it had long been in an MPI call, as libraries do when their launcher is gone.
        Abandoned = 9 "abandoned",
    }
}

impl EndingKind {
    /// The codes of `Signalled` that a process brings on itself: `SIGILL`, `SIGTRAP`, `SIGABRT`, `SIGBUS`, `SIGFPE`,
    /// `SIGSEGV`, `SIGPIPE`, `SIGXFSZ` and `SIGSYS`.
    pub const OWN_SIGNALS: [u32; 9] = [4, 5, 6, 7, 8, 11, 13, 25, 31];
}

impl CounterType {
    pub fn to_float(self, bits: u64) -> f64 {
        match self {
            Self::Float => f64::from_bits(bits),
            Self::Signed => bits as i64 as f64,
            Self::Unsigned => bits as f64,
        }
    }
}
