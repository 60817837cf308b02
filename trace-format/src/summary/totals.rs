//! The payload of a totals chunk. All numbers are varints.
//!
//! ```text
//! end of MPI_Init?   start of MPI_Finalize?   site of the open MPI call?   1 if in the OpenMP runtime
//! subjects:  a count; each a kind and two fields
//! series:    a count; each a count of bins
//!   bin:     start less the last end, length, a count of sums
//!     sum:   subject less the last one, flags, the numbers that the flags name
//! ```

use crate::decode::{Undecodable, unpack};
use crate::header::ChunkKind;
use crate::ids::{FileId, Rank, RegionId, SiteId, StackId, Ticks};
use crate::varint;
use crate::word::Word;

/// When the process left `MPI_Init` and entered `MPI_Finalize`. No bin reaches across either.
pub type MpiEdges = [Option<Ticks>; 2];

pub(super) const SERIES: usize = 4;
/// Bits 0 to 3 say which of a sum's numbers follow.
const INCLUSIVE_IS_TIME: u64 = 16;

/// The least and the greatest size in the class of `bytes`. There are four to each doubling.
pub fn size_class(bytes: u64) -> std::ops::RangeInclusive<u64> {
    let ignored = (1u64 << (bytes | 1).ilog2().saturating_sub(2)) - 1;
    bytes & !ignored..=bytes | ignored
}

macro_rules! subjects {
    ($($(#[$doc:meta])* $kind:literal => $name:ident { $($field:ident: $type:ty),* })*) => {
        /// What a [`Sum`] is about.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Subject {
            $($(#[$doc])* $name { $($field: $type),* },)*
        }

        impl Subject {
            fn words(self) -> impl Iterator<Item = u64> {
                let words = match self {
                    $(Self::$name { $($field),* } => vec![$kind, $($field.to_word()),*],)*
                };
                words.into_iter().chain([0; 2]).take(3)
            }

            fn from_words(kind: u64, fields: [u64; 2]) -> Option<Self> {
                let mut fields = fields.into_iter();
                match kind {
                    $($kind => Some(Self::$name { $($field: Word::from_word(fields.next()?)),* }),)*
                    _ => None,
                }
            }
        }
    };
}

subjects! {
    /// The calls that ended, the time directly inside, and the inclusive time.
    1 => Region { region: RegionId }
    /// The calls that have no event.
    2 => Unrecorded { region: RegionId }
    /// The time outside every region.
    3 => Outside {}
    4 => Paused {}
    /// The teams forked, and the time that starting and ending them took within the regions around. The amount is
    /// the nanoseconds of that without a core.
    5 => Teams {}
    /// The outermost MPI and file calls that ended, their time, and the bytes that they moved.
    6 => Call { region: RegionId, site: Option<SiteId> }
    /// Accesses to a file, their time and their bytes. Those that an MPI call makes in turn are left out.
    7 => Read { file: FileId }
    8 => Written { file: FileId }
    /// How often it was opened, and the time of that and of all calls that move no data.
    18 => Opened { file: FileId }
    /// These five have the nanoseconds of [`crate::Event::Elapsed`] as their amount.
    9 => Asleep {}
    /// By the innermost region, where that has most of the reading's span.
    10 => NoCore { region: Option<RegionId> }
    11 => Excluded {}
    /// The part of the time asleep that cannot have been in any other region.
    16 => AsleepIn { region: Option<RegionId> }
    /// The rest of the time without a core.
    17 => NoCoreAnywhere {}
    /// Messages and their bytes. `size` is the least of their [`size_class`].
    12 => Sent { peer: Rank, size: u64 }
    /// The same for one-sided transfers to and from a target.
    13 => Put { peer: Rank, size: u64 }
    14 => Got { peer: Rank, size: u64 }
    /// Samples and their nanoseconds, by the innermost region.
    15 => Samples { stack: StackId, region: Option<RegionId> }
    /// The same for [`crate::Event::Blocked`].
    19 => Blocked { site: Option<SiteId>, region: Option<RegionId> }
}

impl Subject {
    /// Partners, files and stacks may be many, so they have bins of their own, which widen sooner.
    pub(super) fn series(self) -> usize {
        match self {
            Self::Sent { .. } | Self::Put { .. } | Self::Got { .. } => 1,
            Self::Samples { .. } | Self::Blocked { .. } => 2,
            Self::Read { .. } | Self::Written { .. } | Self::Opened { .. } => 3,
            _ => 0,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub count: u64,
    /// These two are in ticks. Neither has the calls that are still open when the totals end, but for their own time.
    pub time: u64,
    pub inclusive: u64,
    pub amount: u64,
}

impl std::ops::AddAssign for Sum {
    fn add_assign(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.time = self.time.saturating_add(other.time);
        self.inclusive = self.inclusive.saturating_add(other.inclusive);
        self.amount = self.amount.saturating_add(other.amount);
    }
}

impl Sum {
    fn put(self, out: &mut Vec<u8>) {
        let is_same = self.inclusive == self.time;
        let numbers = [self.count, self.time, if is_same { 0 } else { self.inclusive }, self.amount];
        let present = numbers.iter().rev().fold(0, |flags, &number| flags << 1 | u64::from(number != 0));
        varint::put(out, present | if is_same { INCLUSIVE_IS_TIME } else { 0 });
        numbers.into_iter().filter(|&number| number != 0).for_each(|number| varint::put(out, number));
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let flags = varint::take(input)?;
        let mut number = |bit: u32| if flags >> bit & 1 != 0 { varint::take(input) } else { Some(0) };
        let (count, time, inclusive, amount) = (number(0)?, number(1)?, number(2)?, number(3)?);
        Some(Self { count, time, inclusive: if flags & INCLUSIVE_IS_TIME != 0 { time } else { inclusive }, amount })
    }
}

/// A stretch of time. `K` names a subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bin<K = Subject> {
    pub start: Ticks,
    pub end: Ticks,
    pub sums: Vec<(K, Sum)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "read", derive(serde::Serialize, serde::Deserialize))]
pub struct TotalsHead {
    pub mpi_edges: MpiEdges,
    /// Where the MPI call was made that is open when the totals end.
    pub open_site: Option<SiteId>,
    /// They end while the thread starts or ends a team.
    pub is_in_runtime: bool,
}

impl TotalsHead {
    pub fn decode(chunk: &[u8]) -> Result<Self, Undecodable> {
        let mut raw = Vec::new();
        unpack(chunk, ChunkKind::Totals, &mut raw)?;
        Self::take(&mut raw.as_slice()).ok_or(Undecodable::Malformed)
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        let mut edge = || Some(varint::take(input)?.checked_sub(1).map(Ticks));
        let mpi_edges = [edge()?, edge()?];
        let open_site = Word::from_word(varint::take(input)?);
        Some(Self { mpi_edges, open_site, is_in_runtime: varint::take(input)? != 0 })
    }
}

/// One thread's totals. The bins of `time` lie end to end; those of `others` may be wider, and leave gaps.
#[derive(Debug, Default)]
pub struct Totals {
    pub time: Vec<Bin>,
    pub others: Vec<Bin>,
}

impl Totals {
    pub fn decode(chunk: &[u8]) -> Result<Self, Undecodable> {
        let mut raw = Vec::new();
        unpack(chunk, ChunkKind::Totals, &mut raw)?;
        Self::take(&mut raw.as_slice()).ok_or(Undecodable::Malformed)
    }

    fn take(input: &mut &[u8]) -> Option<Self> {
        TotalsHead::take(input)?;
        let subject = |input: &mut &[u8]| {
            Some(Subject::from_words(varint::take(input)?, [varint::take(input)?, varint::take(input)?]))
        };
        let subjects: Vec<_> = (0..varint::take_count(input)?).map(|_| subject(input)).collect::<Option<_>>()?;
        let mut totals = Self::default();
        for series in 0..varint::take_count(input)? {
            let mut end = 0u64;
            for _ in 0..varint::take_count(input)? {
                let start = end.checked_add(varint::take(input)?)?;
                end = start.checked_add(varint::take(input)?)?;
                let (mut sums, mut number) = (Vec::new(), 0usize);
                for _ in 0..varint::take_count(input)? {
                    number = number.checked_add(varint::take(input)?.try_into().ok()?)?;
                    let sum = Sum::take(input)?;
                    sums.extend(subjects.get(number)?.map(|subject| (subject, sum)));
                }
                let bins = if series == 0 { &mut totals.time } else { &mut totals.others };
                bins.push(Bin { start: Ticks(start), end: Ticks(end), sums });
            }
        }
        Some(totals)
    }
}

/// The sums of each bin are in the order of their subjects, which are places in `subjects`.
pub(super) fn encode(head: TotalsHead, subjects: &[Subject], series: [&[Bin<u32>]; SERIES]) -> Vec<u8> {
    let mut out = Vec::new();
    let edges = head.mpi_edges.map(|edge| edge.map_or(0, |edge| edge.0 + 1));
    let start = edges.into_iter().chain([head.open_site.to_word(), head.is_in_runtime.into(), subjects.len() as u64]);
    let words = start.chain(subjects.iter().flat_map(|subject| subject.words())).chain([SERIES as u64]);
    words.for_each(|word| varint::put(&mut out, word));
    for bins in series {
        varint::put(&mut out, bins.len() as u64);
        let mut end = 0;
        for bin in bins {
            let head = [bin.start.0 - end, bin.end.0 - bin.start.0, bin.sums.len() as u64];
            head.into_iter().for_each(|word| varint::put(&mut out, word));
            end = bin.end.0;
            let mut last = 0;
            for &(number, sum) in &bin.sums {
                varint::put(&mut out, (number - std::mem::replace(&mut last, number)).into());
                sum.put(&mut out);
            }
        }
    }
    out
}
