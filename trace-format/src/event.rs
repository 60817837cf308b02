//! What a thread records. On disk an event is a kind and a list of words; a reader skips kinds that it does not know,
//! ignores extra words and takes missing ones as zero. So kinds and fields may be appended, never changed.

use crate::ids::*;
use crate::kinds::*;
use crate::problems::{Operator, Problem};
use crate::word::Word;

/// The longest record, its head included.
pub const MAX_RECORD_WORDS: usize = 8;
/// Every chunk repeats the open regions, so their number has a limit. Deeper calls are counted, not recorded.
pub const MAX_DEPTH: usize = 1024;

/// An event as words: a head holding the kind (bits 0-7) and the length in words (bits 8-15), then the arguments.
/// The rest of the head is the caller's to use.
#[derive(Clone, Copy, Debug)]
pub struct Record([u64; MAX_RECORD_WORDS]);

/// The number of words in the record that starts with `head`.
#[inline(always)]
pub fn record_len(head: u64) -> usize {
    usize::from((head >> 8) as u8)
}

impl Record {
    #[inline(always)]
    fn new<const N: usize>(kind: u8, arguments: [u64; N]) -> Self {
        const { assert!(N < MAX_RECORD_WORDS) };
        let mut words = [0; MAX_RECORD_WORDS];
        words[0] = u64::from(kind) | (N as u64 + 1) << 8;
        words[1..=N].copy_from_slice(&arguments);
        Self(words)
    }

    #[inline(always)]
    pub fn words(&self) -> &[u64] {
        &self.0[..record_len(self.0[0])]
    }
}

macro_rules! events {
    ($($(#[$doc:meta])* $kind:literal => $name:ident { $($field:ident: $type:ty),* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        // Otherwise the kind hides in a field's spare values, and each `match` has to work it out.
        #[repr(u8)]
        pub enum Event {
            $($(#[$doc])* $name { $($field: $type),* },)*
            /// A kind from a later release.
            Unknown,
        }

        /// The head of each kind's records.
        #[allow(non_upper_case_globals, dead_code)]
        pub(crate) mod heads {
            $(pub const $name: u64 = $kind | (1 + <[&str]>::len(&[$(stringify!($field)),*]) as u64) << 8;)*
        }

        impl Event {
            /// Inlined, this folds into a few stores.
            #[inline(always)]
            pub fn record(&self) -> Record {
                match *self {
                    $(Self::$name { $($field),* } => Record::new($kind, [$($field.to_word()),*]),)*
                    Self::Unknown => Record::new(0, []),
                }
            }

            #[inline]
            pub(crate) fn from_words(kind: u8, arguments: &[u64]) -> Self {
                let mut arguments = arguments.iter().copied();
                match kind {
                    $($kind => Self::$name { $($field: Word::from_word(arguments.next().unwrap_or(0))),* },)*
                    _ => Self::Unknown,
                }
            }
        }
    };
}

events! {
    /// `site` is where the call was made.
    1 => Enter { region: RegionId, site: Option<SiteId> }
    2 => Leave { region: RegionId }
    /// At the entry of the call that starts the send. `request` is absent when the call blocks.
    3 => Send { comm: CommId, peer: Rank, tag: u32, bytes: u64, request: Option<RequestId>, mode: SendMode }
    /// A receive was posted; an absent `peer` or `tag` is a wildcard. Without a `request` the call blocks, and the
    /// thread's next `Receive` without one completes it. A matched probe posts a request, as it fixes the order.
    4 => ReceivePost { comm: CommId, peer: Option<Rank>, tag: Option<u32>, request: Option<RequestId> }
    /// A receive completed, with what really arrived.
    5 => Receive { comm: CommId, peer: Rank, tag: u32, bytes: u64, request: Option<RequestId> }
    /// A send or a one-sided request completed, or any request was freed while active.
    6 => RequestComplete { request: RequestId }
    7 => RequestCancelled { request: RequestId }
    /// What a blocking probe waits for, or what one that does not block has found.
    8 => Probe { comm: CommId, peer: Option<Rank>, tag: Option<u32> }
    /// On an inter-communicator the root names itself, and the rest of its group names no root.
    9 => CollectiveBegin { op: CollectiveOp, comm: CommId, root: Option<Rank>, request: Option<RequestId> }
    /// `sent` and `received` are counted as Score-P counts them. `payload` is what the caller handed over, counted once.
    10 => CollectiveEnd {
        op: CollectiveOp, comm: CommId, root: Option<Rank>, sent: u64, received: u64, request: Option<RequestId>,
        payload: Option<u64>
    }
    /// Written by the encoder: the thread used the next event's [`Channel`] `count` times before, whether or not those
    /// events are in the trace. An absent count means that the channel is not being counted.
    11 => Preceded { count: Option<u64> }
    /// The thread's recording was paused or resumed. Regions may stay open across a pause.
    12 => Recording { on: bool }
    /// Calls that have no `Enter` of their own.
    13 => UnrecordedCalls { region: RegionId, calls: u64, reason: Omission }
    /// Written by the encoder where it mended the nesting: it closed the region early or dropped its stray `Leave`.
    14 => NestingRepaired { region: RegionId }
    15 => Marker { text: TextId }
    /// The counter's definition says how to read `bits`. A reading at the edge of a region comes just before the
    /// `Enter` or `Leave`, with the same tick.
    16 => CounterValue { counter: CounterId, bits: u64 }
    /// The thread asked for a team of `threads`.
    17 => Fork { threads: u32 }
    18 => Join {}
    /// The thread joined, as number `index` of `size`, the team that `master` forked at nesting `level` (from 1).
    19 => TeamBegin { master: ThreadId, level: u32, size: u32, index: u32 }
    20 => TeamEnd { master: ThreadId, level: u32 }
    /// The order of a lock's acquisitions is their order in time.
    21 => LockAcquired { lock: LockId }
    22 => LockReleased { lock: LockId }
    23 => TaskCreate { task: TaskId }
    /// The thread runs `task` from here on. Regions nest per thread all the same.
    24 => TaskSwitch { task: TaskId }
    25 => TaskComplete { task: TaskId }
    26 => RmaTransfer {
        op: RmaTransferOp, window: WindowId, target: Rank, sent: u64, received: u64, request: Option<RequestId>
    }
    /// At the end of the call. An absent `target` means all ranks; `group` goes with `Post` and `Start`.
    27 => RmaSync { op: RmaSyncOp, window: WindowId, target: Option<Rank>, group: Option<GroupId> }
    /// `bytes` is what was asked for.
    28 => IoBegin { op: IoOp, file: FileId, bytes: u64, collective: bool, request: Option<RequestId> }
    /// `bytes` is what was moved, from `offset` on. It stands for `folded` more calls too.
    29 => IoEnd { op: IoOp, file: FileId, bytes: u64, request: Option<RequestId>, offset: Option<u64>, folded: u64 }
    /// The thread was found in `stack`. The sample stands for the last `nanos` on the sampling clock, which is a whole
    /// number of periods.
    30 => Sample { stack: StackId, nanos: u64 }
    /// Of the last `span` nanoseconds, those in which the thread was off the CPU by its own doing, ready to run with no
    /// core, and in MPI calls that were excluded. Spans do not overlap, and those with next to none are not recorded.
    /// `yielded` is the part of `no_core` for which MPI gave the core away.
    31 => Elapsed { span: u64, asleep: u64, no_core: u64, excluded: u64, yielded: u64 }
    /// The ranks that the neighbourhood collective which follows on `comm` receives from.
    32 => Sources { comm: CommId, group: GroupId }
    /// For the last `nanos`, a thread that is sampled was in a call that sleeps, or waits for something other than a file.
    33 => Blocked { site: Option<SiteId>, nanos: u64 }
    /// Follows the `Enter` of a kernel or copy on a stream: `thread` began the call that queued it `ago` ticks earlier.
    34 => Launched { thread: ThreadId, ago: u64 }
    /// Follows the `Enter` of a copy.
    35 => Copied { direction: CopyDirection, bytes: u64 }
    /// Comes before the `Leave` of a call that waited for one stream only, and for what it had been given `ago` ticks earlier.
    36 => Awaited { stream: u64, ago: u64 }
    /// At the entry of a call on a window that may wait for other ranks. One that makes a window names none.
    37 => RmaEntry { op: RmaSyncOp, comm: CommId, window: Option<WindowId>, target: Option<Rank>, group: Option<GroupId> }
    /// An error that one process can see by itself, in the call of `region` at `site`. The other call has a part in it.
    38 => Misuse {
        problem: Problem, value: i64, limit: i64, region: RegionId, site: Option<SiteId>, other_region: Option<RegionId>,
        other_site: Option<SiteId>
    }
    /// The type of the next `Send`, or else `ReceivePost`, of this call; or that of the matched probe's `request`.
    39 => TypedMessage { is_sent: bool, signature: SignatureId, count: u64, request: Option<RequestId> }
    /// Describes the next `CollectiveBegin` of this call, with the `TypedBlocks` that follow it.
    40 => TypedCollective { operator: Operator }
    /// What goes to each of `peers` members, or comes from each. They count as in the communicator, or its remote group.
    41 => TypedBlocks { is_sent: bool, first_peer: u32, peers: u32, signature: SignatureId, count: u64 }
    /// The two sides of a one-sided call.
    42 => TypedTransfer { sent: SignatureId, sent_count: u64, received: SignatureId, received_count: u64 }
    /// The process's part of a window. With a `unit` of 0 the window is dynamic, and this much is attached at `address`.
    43 => WindowMemory { window: WindowId, address: u64, size: u64, unit: u64 }
    /// A one-sided call reaches from `start` to `end`, in bytes from the target's `displacement`.
    44 => TargetMemory { window: WindowId, target: Rank, displacement: i64, start: i64, end: i64 }
    /// An operation on `comm` has failed or was not recorded, so its others cannot be paired for certain.
    45 => Unfollowed { comm: CommId }
    /// MPI has refused the call, so its blocking `Send` did not take place. The decoder makes both [`Event::Unknown`].
    46 => RefusedSend { comm: CommId, peer: Rank, tag: u32 }
    /// The same for a blocking `CollectiveBegin`, which gets no end.
    47 => RefusedCollective { comm: CommId }
}

/// A region that has been entered and not left.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpenRegion {
    pub region: RegionId,
    pub entered: Ticks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ChannelKind {
    Send,
    Receive,
    Collective,
}

/// Events that pair with another rank's by their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel {
    pub kind: ChannelKind,
    pub comm: CommId,
    pub peer: Rank,
    pub tag: u32,
}

impl Event {
    /// The number that a chunk keeps apart from its record, as it varies where all else repeats.
    #[inline]
    pub(crate) fn size_mut(&mut self) -> Option<&mut u64> {
        match self {
            Self::Send { bytes, .. } | Self::Receive { bytes, .. } | Self::Preceded { count: Some(bytes) } => {
                Some(bytes)
            }
            _ => None,
        }
    }

    #[inline]
    pub fn channel(&self) -> Option<Channel> {
        match *self {
            Self::Send { comm, peer, tag, .. } => Some(Channel { kind: ChannelKind::Send, comm, peer, tag }),
            Self::Receive { comm, peer, tag, .. } => Some(Channel { kind: ChannelKind::Receive, comm, peer, tag }),
            Self::CollectiveBegin { comm, .. } => {
                Some(Channel { kind: ChannelKind::Collective, comm, peer: Rank(0), tag: 0 })
            }
            _ => None,
        }
    }

    /// The channel whose last use a refusal takes back.
    #[inline]
    pub fn refused_channel(&self) -> Option<Channel> {
        match *self {
            Self::RefusedSend { comm, peer, tag } => Some(Channel { kind: ChannelKind::Send, comm, peer, tag }),
            Self::RefusedCollective { comm } => {
                Some(Channel { kind: ChannelKind::Collective, comm, peer: Rank(0), tag: 0 })
            }
            _ => None,
        }
    }

    /// Whether OTF2 has a record for it. The rest is book-keeping, and is left out of event counts.
    #[inline]
    pub fn is_counted(&self) -> bool {
        !matches!(
            self,
            Self::ReceivePost { request: None, .. }
                | Self::Probe { .. }
                | Self::Preceded { .. }
                | Self::UnrecordedCalls { .. }
                | Self::NestingRepaired { .. }
                | Self::Elapsed { .. }
                | Self::Sources { .. }
                | Self::Blocked { .. }
                | Self::Launched { .. }
                | Self::Copied { .. }
                | Self::Awaited { .. }
                | Self::RmaEntry { .. }
                | Self::Misuse { .. }
                | Self::TypedMessage { .. }
                | Self::TypedCollective { .. }
                | Self::TypedBlocks { .. }
                | Self::TypedTransfer { .. }
                | Self::WindowMemory { .. }
                | Self::TargetMemory { .. }
                | Self::Unfollowed { .. }
                | Self::RefusedSend { .. }
                | Self::RefusedCollective { .. }
                | Self::Unknown
        )
    }
}
