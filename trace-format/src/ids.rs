//! Typed handles, so that a rank is never taken for a thread or a tick for a nanosecond.

use crate::word::Word;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($integer:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
        pub struct $name(pub $integer);

        impl Word for $name {
            #[inline(always)]
            fn to_word(self) -> u64 {
                self.0.to_word()
            }
            #[inline(always)]
            fn from_word(word: u64) -> Self {
                Self(Word::from_word(word))
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }
    )*};
}

handles! {
    /// A raw reading of a process's clock.
    Ticks(u64);
    /// One launch of a program. Chunks of different runs are never merged.
    RunId(u64);
    /// One process of a run. It is random, because a process may record before it knows its rank.
    ProcessId(u64);
    /// A rank in `MPI_COMM_WORLD`. Events never hold ranks in another communicator.
    Rank(u32);
    /// A thread of one process, counted from 0, which is the main thread. Threads that never overlap may share one.
    ThreadId(u32);
    /// A function, MPI call or OpenMP construct, as numbered by one process.
    RegionId(u32);
    /// A code address, as numbered by one process.
    SiteId(u32);
    /// A sampled call stack, as numbered by one process.
    StackId(u32);
    /// An executable or shared library, as numbered by one process.
    ModuleId(u32);
    /// A marker's text, as numbered by one process.
    TextId(u32);
    /// A counter, as numbered by one process.
    CounterId(u32);
    /// An open file, as numbered by one process.
    FileId(u32);
    /// A set of ranks named in one-sided synchronisation, as numbered by one process.
    GroupId(u32);
    /// A communicator. All of its members use the same id.
    CommId(u64);
    /// A one-sided window. All of its members use the same id.
    WindowId(u64);
    /// A type signature, by a hash of what it holds, so that all processes agree. Zero is one that is not known.
    SignatureId(u64);
    /// An operation in flight. No two live requests of a process share an id, and an id is only ever started by one
    /// thread. It may be used again once complete, which lets the records of a loop repeat and so compress.
    RequestId(u64);
    /// A lock or critical section of one process.
    LockId(u64);
    /// An OpenMP task: the creating thread in the upper 24 bits and that thread's count of tasks, from 1, below.
    /// Zero is the implicit task.
    TaskId(u64);
}

impl CommId {
    pub const WORLD: Self = Self(0);
    /// Every rank's `MPI_COMM_SELF`: the one id that does not mean the same members everywhere.
    pub const SELF: Self = Self(1);
}

impl SignatureId {
    pub const UNKNOWN: Self = Self(0);
}

impl ProcessId {
    /// Owns the chunks that describe the whole trace.
    pub const NONE: Self = Self(u64::MAX);
}

impl ThreadId {
    pub const MAIN: Self = Self(0);
}

impl TaskId {
    pub const IMPLICIT: Self = Self(0);
    const GENERATION_BITS: u32 = 40;

    pub fn new(creator: ThreadId, generation: u64) -> Self {
        Self(u64::from(creator.0) << Self::GENERATION_BITS | generation & ((1 << Self::GENERATION_BITS) - 1))
    }

    pub fn creator(self) -> ThreadId {
        ThreadId((self.0 >> Self::GENERATION_BITS) as u32)
    }

    pub fn generation(self) -> u64 {
        self.0 & ((1 << Self::GENERATION_BITS) - 1)
    }
}
