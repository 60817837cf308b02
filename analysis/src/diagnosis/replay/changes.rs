//! What a replay may change about a run, and how long each step then takes.

use rankline_trace_format::{Nanos, TimeRange};
use serde::{Deserialize, Serialize};

use crate::diagnosis::account::Use;
use crate::diagnosis::dependencies::{REASONS, Reason};
use crate::diagnosis::steps::Step;
use crate::diagnosis::timeline::Call;

/// In the order in which they are tried. A cause comes before its symptoms, which are gone by the time of their turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Change {
    /// The tracer stalls no thread.
    NoStalls,
    /// No thread lacks a core, except while the tracer's writer has it.
    OwnCores,
    FreeIo,
    FreePolls,
    FreeSmallMessages,
    /// Those two as well, unless they are tried on their own.
    FreeTransfer,
    FreeOpenMp,
    FreeCopies,
    /// For a trace that has the waits for its devices, and not their work.
    FreeDevices,
    /// The tracer's events cost nothing, to record or to write.
    FreeEvents,
    UsualHosts,
    /// All devices run kernels for the same time in all.
    EvenDevices,
    NoLocks,
    /// Between two barriers, all members of a team work for the same time.
    EvenTeams,
    /// All ranks work for the same time in all.
    EvenRanks,
    /// All of a rank's threads share all of its work.
    AllThreads,
    /// No receive waits, unless it is half of an exchange. The same for sends.
    EarlySends,
    EarlyReceives,
    /// Messages move while their receiver computes.
    Progress,
    /// No rank waits for another.
    NoTurns,
    /// A network with no latency and no limit on bandwidth, for the efficiency factors.
    IdealNetwork,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Changes(u32);

impl Changes {
    #[inline(always)]
    pub fn has(self, change: Change) -> bool {
        self.0 >> change as u32 & 1 != 0
    }

    pub fn with(self, change: Change) -> Self {
        Self(self.0 | 1 << change as u32)
    }

    pub fn without(self, change: Change) -> Self {
        Self(self.0 & !(1 << change as u32))
    }

    /// Whether some kind of frequent call is gone, and with it the cost of recording those.
    pub(super) fn has_fewer_calls(self) -> bool {
        [Change::FreePolls, Change::FreeSmallMessages, Change::FreeOpenMp].into_iter().any(|change| self.has(change))
    }

    /// A bit for each reason whose dependencies are gone.
    pub(super) fn dropped(self, is_exchange: bool) -> u32 {
        REASONS.into_iter().filter(|&reason| self.drops(reason, is_exchange)).map(|reason| 1 << reason as u32).sum()
    }

    fn drops(self, reason: Reason, is_exchange: bool) -> bool {
        use Change::*;
        match reason {
            Reason::Start | Reason::Device => false,
            Reason::Lock => self.has(NoLocks),
            _ if self.has(NoTurns) => true,
            Reason::Sender => self.has(EarlySends) && !is_exchange,
            Reason::Receiver => self.has(EarlyReceives) && !is_exchange,
            Reason::Progress => self.has(Progress) || self.has(IdealNetwork),
            Reason::Partner => false,
        }
    }
}

impl FromIterator<Change> for Changes {
    fn from_iter<I: IntoIterator<Item = Change>>(changes: I) -> Self {
        changes.into_iter().fold(Self::default(), Self::with)
    }
}

impl Change {
    /// The uses of time that it does away with, given the changes that are `tried`.
    pub fn removes(self, tried: Changes) -> Vec<Use> {
        match self {
            Self::NoStalls => vec![Use::Tracer],
            Self::FreeIo => vec![Use::Io],
            Self::FreePolls => vec![Use::Polls],
            Self::FreeSmallMessages => vec![Use::SmallMessages],
            Self::FreeTransfer => {
                let others = [Self::FreePolls, Self::FreeSmallMessages].into_iter().filter(|&other| !tried.has(other));
                others.flat_map(|other| other.removes(tried)).chain([Use::Mpi]).collect()
            }
            Self::FreeOpenMp => vec![Use::OpenMp],
            Self::FreeCopies => vec![Use::Copies],
            Self::FreeDevices => vec![Use::Device],
            Self::EvenTeams => vec![Use::OpenMpWaiting],
            Self::IdealNetwork => [&Use::IN_MPI[..], &[Use::Tracer, Use::NoCore]].concat(),
            _ => Vec::new(),
        }
    }
}

/// Of the events after which a thread computes, so many go with a call, and with a team.
const EVENTS_AROUND_A_CALL: u64 = 2;
const EVENTS_AROUND_A_TEAM: u64 = 5;

/// How the changes bear on the steps of one row.
#[derive(Clone, Copy)]
pub(super) struct Pace {
    pub changes: Changes,
    /// A bit for each [`Use`] that is gone.
    pub removed: u32,
    /// The part of its time without a core that stays.
    pub no_core: f64,
    pub event_cost_ns: f64,
    /// What its own work takes, against what it took.
    pub work: f64,
    /// How many threads could share that.
    pub threads: u32,
}

/// The lengths of a step's parts in a replay.
#[derive(Clone, Copy, Default)]
pub(super) struct Lengths {
    pub outside: u64,
    pub inside: u64,
    pub service: u64,
    /// The part of `outside` that another thread could do.
    pub work: u64,
}

/// The stretch before a call, in the parts that a replay treats differently.
#[derive(Default)]
pub(super) struct Before {
    /// These four are as they were.
    pub outside: u64,
    pub absent: u64,
    computing: u64,
    asleep: u64,
    /// These are what the changes leave.
    kept_without_core: u64,
    kept_outside: u64,
    kept_inside: u64,
    pub kept_for_team: u64,
}

impl Before {
    #[inline(always)]
    pub fn add(&mut self, pace: &Pace, used: Use, time: Nanos) {
        use Use::*;
        let kept = pace.kept(used, time);
        self.outside += if used.is_outside() { time.0 } else { 0 };
        match used {
            Computing => self.computing = time.0,
            Mpi | SmallMessages | Polls | OpenMp | NoCore | OpenMpIdle | Device | Copies | Tracer | Undecided => {
                self.kept_inside += kept
            }
            OpenMpWaiting => (self.kept_inside, self.kept_for_team) = (self.kept_inside + kept, kept),
            Asleep => self.asleep = time.0,
            NoCoreWorking => self.kept_without_core = kept,
            Io | Unrecorded => self.kept_outside += kept,
            Absent => (self.kept_outside, self.absent) = (self.kept_outside + kept, time.0),
            MpiWaiting => {}
        }
    }
}

impl Pace {
    #[inline(always)]
    pub fn kept(&self, used: Use, time: Nanos) -> u64 {
        match used {
            _ if self.removed >> used as u32 & 1 != 0 => 0,
            Use::NoCore | Use::NoCoreWorking if self.no_core < 1.0 => (time.0 as f64 * self.no_core) as u64,
            _ => time.0,
        }
    }

    /// A negative `adjustment` is the part of the work that goes elsewhere, and a positive one the time that is added.
    /// The call's service takes no more than `longest`.
    #[inline(always)]
    pub fn lengths(
        &self,
        call: &Call,
        before: &Before,
        step: &Step,
        adjustment: f32,
        longest: Nanos,
        window: TimeRange,
    ) -> Lengths {
        use Use::*;
        // Signed numbers convert in one instruction.
        let float = |time: u64| time as i64 as f64;
        const FREQUENT: u32 = 1 << SmallMessages as u32 | 1 << Polls as u32 | 1 << OpenMp as u32;
        let is_call_gone = (self.removed & FREQUENT) >> call.service as u32 & 1 != 0;
        let events = match self.changes.has(Change::FreeEvents) {
            true => step.events,
            false if !is_call_gone => 0,
            false => step.events.min(if call.service == OpenMp { EVENTS_AROUND_A_TEAM } else { EVENTS_AROUND_A_CALL }),
        };
        let own = (float(before.computing) - float(events) * self.event_cost_ns).max(0.0) + float(before.asleep);
        let mut work = own * self.work + float(before.kept_without_core);
        if (1..self.threads).contains(&step.team) {
            work *= f64::from(step.team) / f64::from(self.threads);
        }
        work += if adjustment < 0.0 { work * f64::from(adjustment) } else { adjustment.into() };

        let tail = call.left - call.ready;
        let interruptions = step.interruptions.in_tail(tail, call.left - call.entered);
        let is_unfinished = call.service == Undecided && call.left == window.end;
        let is_gone =
            is_unfinished || self.changes.has(Change::NoLocks) && call.kind.is_some_and(|kind| kind.is_for_lock());
        let service = self.kept(call.service, (tail - interruptions.total()).min(longest))
            + self.kept(NoCore, interruptions.no_core)
            + self.kept(Tracer, interruptions.tracer)
            + interruptions.unrecorded.0;
        let (work, service) = ((work as i64).max(0) as u64, if is_gone { 0 } else { service });
        Lengths { outside: work + before.kept_outside, inside: before.kept_inside, service, work }
    }
}
