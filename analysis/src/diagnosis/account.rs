//! The one account of time: every nanosecond of every thread has exactly one use.

use std::ops::{AddAssign, Index, IndexMut};

use rankline_trace_format::Nanos;
use serde::{Deserialize, Serialize};

/// Finer than the report's [`Class`]es, as each experiment takes some uses away. The commonest come first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Use {
    #[default]
    Computing,
    /// In MPI, neither waiting nor any of the next two.
    Mpi,
    SmallMessages,
    Polls,
    /// Starting and ending teams and tasks, and taking locks that nobody holds.
    OpenMp,
    Asleep,
    /// Without a core, in the program's own code or in a file call.
    NoCoreWorking,
    NoCore,
    Io,
    MpiWaiting,
    OpenMpWaiting,
    OpenMpIdle,
    Device,
    /// Copying to or from a device: on its stream, or in a call of the host that does it meanwhile.
    Copies,
    /// Stalled by the tracer.
    Tracer,
    /// In MPI, where the trace lacks the call or its partner and so cannot tell waiting from the rest.
    Undecided,
    /// Paused or lost.
    Unrecorded,
    /// Before the thread's first event or after its last.
    Absent,
}

impl Use {
    pub const ALL: [Self; 18] = {
        use Use::*;
        [
            Computing,
            Mpi,
            SmallMessages,
            Polls,
            OpenMp,
            Asleep,
            NoCoreWorking,
            NoCore,
            Io,
            MpiWaiting,
            OpenMpWaiting,
            OpenMpIdle,
            Device,
            Copies,
            Tracer,
            Undecided,
            Unrecorded,
            Absent,
        ]
    };
    /// POP's useful time: what lies outside the parallel runtimes.
    pub const USEFUL: [Self; 4] = [Self::Computing, Self::Asleep, Self::NoCoreWorking, Self::Io];
    pub const IN_MPI: [Self; 5] = [Self::Mpi, Self::SmallMessages, Self::Polls, Self::MpiWaiting, Self::Undecided];

    /// Whether it counts in [`crate::matching::Moment::outside`].
    #[inline(always)]
    pub(super) fn is_outside(self) -> bool {
        matches!(
            self,
            Self::Computing | Self::Asleep | Self::NoCoreWorking | Self::Io | Self::Unrecorded | Self::Absent
        )
    }

    pub fn class(self) -> Class {
        match self {
            Self::Computing => Class::Computing,
            Self::Io => Class::Io,
            Self::Asleep => Class::Asleep,
            Self::NoCoreWorking | Self::NoCore => Class::NoCore,
            Self::MpiWaiting => Class::MpiWaiting,
            Self::Mpi | Self::SmallMessages | Self::Polls => Class::MpiOther,
            Self::OpenMpIdle => Class::OpenMpIdle,
            Self::OpenMpWaiting => Class::OpenMpWaiting,
            Self::OpenMp => Class::OpenMpOverhead,
            Self::Device | Self::Copies => Class::GpuWaiting,
            Self::Tracer => Class::Tracer,
            Self::Undecided | Self::Unrecorded | Self::Absent => Class::Unknown,
        }
    }
}

/// What the report divides the threads' time into. `book/src/report.md` defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Computing,
    Io,
    Asleep,
    NoCore,
    MpiWaiting,
    MpiOther,
    OpenMpIdle,
    OpenMpWaiting,
    OpenMpOverhead,
    GpuWaiting,
    Tracer,
    Unknown,
}

impl Class {
    pub const ALL: [Self; 12] = {
        use Class::*;
        [
            Computing,
            Io,
            Asleep,
            NoCore,
            MpiWaiting,
            MpiOther,
            OpenMpIdle,
            OpenMpWaiting,
            OpenMpOverhead,
            GpuWaiting,
            Tracer,
            Unknown,
        ]
    };
}

/// One thread's time, by use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadTime([Nanos; Use::ALL.len()]);

impl ThreadTime {
    #[inline(always)]
    pub fn of(&self, uses: &[Use]) -> Nanos {
        Nanos(uses.iter().map(|&used| self[used].0).sum())
    }

    pub fn useful(&self) -> Nanos {
        self.of(&Use::USEFUL)
    }

    pub fn total(&self) -> Nanos {
        self.of(&Use::ALL)
    }

    /// Moves as much of `amount` as there is, and takes that off `amount`.
    #[inline]
    pub(super) fn reassign(&mut self, from: Use, to: Use, amount: &mut Nanos) {
        let moved = self[from].min(*amount);
        (self[from], *amount) = (self[from] - moved, *amount - moved);
        self[to] += moved;
    }

    pub(super) fn max(mut self, other: &Self) -> Self {
        Use::ALL.into_iter().for_each(|used| self[used] = self[used].max(other[used]));
        self
    }
}

impl Index<Use> for ThreadTime {
    type Output = Nanos;

    #[inline(always)]
    fn index(&self, used: Use) -> &Nanos {
        &self.0[used as usize]
    }
}

impl IndexMut<Use> for ThreadTime {
    #[inline(always)]
    fn index_mut(&mut self, used: Use) -> &mut Nanos {
        &mut self.0[used as usize]
    }
}

impl AddAssign<&Self> for ThreadTime {
    #[inline]
    fn add_assign(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(time, more)| time.0 = time.0.wrapping_add(more.0));
    }
}

/// Nanoseconds by use, summed over threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Account([u128; Use::ALL.len()]);

impl Account {
    pub fn of(&self, uses: &[Use]) -> u128 {
        uses.iter().map(|&used| self.0[used as usize]).sum()
    }

    pub fn of_class(&self, class: Class) -> u128 {
        Use::ALL.into_iter().filter(|used| used.class() == class).map(|used| self.0[used as usize]).sum()
    }

    pub fn total(&self) -> u128 {
        self.0.iter().sum()
    }
}

impl<'a> FromIterator<&'a ThreadTime> for Account {
    fn from_iter<I: IntoIterator<Item = &'a ThreadTime>>(threads: I) -> Self {
        let mut account = Self::default();
        for thread in threads {
            account.0.iter_mut().zip(thread.0).for_each(|(sum, time)| *sum += u128::from(time.0));
        }
        account
    }
}
