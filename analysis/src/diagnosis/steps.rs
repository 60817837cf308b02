//! How a row spent its time from the end of one call that can wait to the end of the next. There is one step for each
//! such call, kept as about twelve bytes of varints.

use rankline_trace_format::{Nanos, SiteId, varint};

use super::account::{ThreadTime, Use};

/// The parts of a call that were neither its wait nor its service.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Interruptions {
    pub no_core: Nanos,
    pub tracer: Nanos,
    pub unrecorded: Nanos,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Step {
    /// The stretch before the call.
    pub before: ThreadTime,
    /// The events after which the row computed, so that the cost of recording them counts as computing.
    pub events: u64,
    /// How many threads shared the stretch's work; 0 in nested teams.
    pub team: u32,
    pub site: Option<SiteId>,
    /// A hash of where in the program the stretch lies, which is the same on all ranks.
    pub place: u16,
    pub is_mpi: bool,
    /// The call lies outside the [`crate::Selection`].
    pub is_left_out: bool,
    /// The row has both sent and asked to receive since its last call that can wait.
    pub is_exchange: bool,
    pub interruptions: Interruptions,
}

const IS_MPI: u64 = 1;
const IS_EXCHANGE: u64 = 2;
const IS_INTERRUPTED: u64 = 4;
const IS_LEFT_OUT: u64 = 8;
const FLAG_BITS: u32 = 4;

impl Step {
    #[inline]
    pub fn put(&self, out: &mut Vec<u8>) {
        let uses = Use::ALL.into_iter().fold(0, |uses, used| uses | u64::from(self.before[used].0 > 0) << used as u32);
        varint::put(out, uses);
        set_bits(uses).for_each(|used| varint::put_time(out, self.before[used].0));
        let is_interrupted = self.interruptions != Interruptions::default();
        let flag = |bit, holds: bool| if holds { bit } else { 0 };
        let flags = flag(IS_MPI, self.is_mpi)
            | flag(IS_EXCHANGE, self.is_exchange)
            | flag(IS_INTERRUPTED, is_interrupted)
            | flag(IS_LEFT_OUT, self.is_left_out);
        varint::put(out, u64::from(self.team) << FLAG_BITS | flags);
        varint::put(out, self.events);
        varint::put(out, self.site.map_or(0, |site| u64::from(site.0) + 1));
        out.extend_from_slice(&self.place.to_le_bytes());
        if is_interrupted {
            let Interruptions { no_core, tracer, unrecorded } = self.interruptions;
            [no_core, tracer, unrecorded].into_iter().for_each(|time| varint::put(out, time.0));
        }
    }

    #[inline(always)]
    pub fn take(input: &mut &[u8]) -> Option<Self> {
        let mut before = ThreadTime::default();
        let step = Self::take_with(input, |used, time| before[used] = time)?;
        Some(Self { before, ..step })
    }

    /// Gives `each` the uses of the stretch that are not zero, and leaves `before` empty.
    #[inline(always)]
    pub fn take_with(input: &mut &[u8], mut each: impl FnMut(Use, Nanos)) -> Option<Self> {
        let mut step = Self::default();
        for used in set_bits(varint::take(input)?) {
            each(used, Nanos(varint::take_unpredictable(input)?));
        }
        let flags = varint::take(input)?;
        (step.team, step.is_mpi, step.is_exchange) =
            ((flags >> FLAG_BITS) as u32, flags & IS_MPI != 0, flags & IS_EXCHANGE != 0);
        step.is_left_out = flags & IS_LEFT_OUT != 0;
        step.events = varint::take(input)?;
        step.site = varint::take(input)?.checked_sub(1).map(|site| SiteId(site as u32));
        let (place, rest) = input.split_first_chunk()?;
        (step.place, *input) = (u16::from_le_bytes(*place), rest);
        if flags & IS_INTERRUPTED != 0 {
            let mut time = || varint::take(input).map(Nanos);
            step.interruptions = Interruptions { no_core: time()?, tracer: time()?, unrecorded: time()? };
        }
        Some(step)
    }
}

#[inline(always)]
fn set_bits(mut uses: u64) -> impl Iterator<Item = Use> {
    std::iter::from_fn(move || {
        let used = Use::ALL.get(uses.trailing_zeros() as usize).copied();
        uses &= uses.wrapping_sub(1);
        used
    })
}

impl Interruptions {
    /// Those that fell in the last `tail` of a call of `length`.
    ///
    /// A thread without a core cannot notice that its wait is over, so the tail gets up to a few time slices more than
    /// its share.
    #[inline(always)]
    pub fn in_tail(self, tail: Nanos, length: Nanos) -> Self {
        const TIME_SLICES: Nanos = Nanos(12_000_000);
        if self == Self::default() {
            return self;
        }
        let unrecorded = self.unrecorded.min(tail);
        let tracer = self.tracer.min(tail - unrecorded);
        let share = Nanos((self.no_core.0 as f64 * tail.0 as f64 / length.0.max(1) as f64) as u64);
        let beyond_head = self.total() - unrecorded - tracer - (length - tail);
        let no_core = self.no_core.min((share + TIME_SLICES).max(beyond_head)).min(tail - unrecorded - tracer);
        Self { no_core, tracer, unrecorded }
    }

    #[inline]
    pub fn total(self) -> Nanos {
        self.no_core + self.tracer + self.unrecorded
    }
}
