//! Holds a location's latest events back. OTF2 says what a receive or a collective was only when it ends, and we say
//! so where it starts; and a request whose two ends are both here can take a small, reused id, which compresses.

use rankline_trace_format::{Event, RequestId, ThreadId, Ticks};
use rustc_hash::FxHashMap;

/// Events go out in batches of this many, and as many again stay behind.
const BATCH: usize = 2048;
/// Collectives pair by the order of their starts, so an unfinished one holds the events after it for this long.
const MAX_HELD: usize = 1 << 19;

/// What tells an operation's start and end from those of others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Request(u64),
    /// A matched probe's message.
    Message(u64),
    Transfer {
        window: u32,
        matching: u64,
    },
    Io {
        handle: u32,
        matching: u64,
    },
    BlockingCollective,
}

impl Key {
    /// The id where the two ends are far apart or on different threads. These ids are odd, the reused ones even.
    pub fn lasting_id(self) -> RequestId {
        let (space, number) = match self {
            Self::Request(request) => (0, request),
            Self::Message(message) => (1, message),
            Self::Transfer { window, matching } => (2, matching ^ u64::from(window) << 40),
            Self::Io { handle, matching } => (3, matching ^ u64::from(handle) << 40),
            Self::BlockingCollective => (0, 0),
        };
        RequestId((number << 3 | space << 1 | 1) & (u64::MAX >> 1))
    }
}

#[derive(Clone, Copy)]
struct Open {
    /// Counted from the location's first event.
    position: usize,
    id: RequestId,
}

pub(super) struct Lookahead {
    events: Vec<(Ticks, Event)>,
    released: usize,
    release_at: usize,
    open: FxHashMap<Key, Open>,
    free_ids: Vec<RequestId>,
    next_id: u64,
    id_stride: u64,
}

impl Lookahead {
    pub fn new(thread: ThreadId, threads: usize) -> Self {
        Self {
            events: Vec::new(),
            released: 0,
            release_at: 2 * BATCH,
            open: FxHashMap::default(),
            free_ids: Vec::new(),
            next_id: 2 * u64::from(thread.0),
            id_stride: 2 * threads as u64,
        }
    }

    #[inline(always)]
    pub fn push(&mut self, tick: Ticks, event: Event) {
        self.events.push((tick, event));
    }

    /// Moves the latest events, which are at `from`, to `to`.
    pub fn retime(&mut self, from: Ticks, to: Ticks) {
        self.events.iter_mut().rev().take_while(|(tick, _)| *tick == from).for_each(|(tick, _)| *tick = to);
    }

    /// Adds the start of an operation. [`Event::Unknown`] keeps a place, and is dropped unless it gets filled.
    #[inline]
    pub fn start(&mut self, key: Key, tick: Ticks, event: impl FnOnce(Option<RequestId>) -> Event) {
        let id = self.free_ids.pop().unwrap_or_else(|| {
            self.next_id += self.id_stride;
            RequestId(self.next_id - self.id_stride)
        });
        if let Some(earlier) = self.open.insert(key, Open { position: self.released + self.events.len(), id }) {
            self.let_go(key, earlier);
        }
        self.push(tick, event(Some(id)));
    }

    /// Ends an operation, and gives its id and its start if that is still here.
    #[inline]
    pub fn finish(&mut self, key: Key) -> Option<(RequestId, &mut Event)> {
        let Open { position, id } = self.open.remove(&key)?;
        self.free_ids.push(id);
        Some((id, &mut self.events[position - self.released].1))
    }

    /// The id under which the operation was started, here or not.
    #[inline]
    pub fn finish_id(&mut self, key: Key) -> RequestId {
        self.finish(key).map_or(key.lasting_id(), |(id, _)| id)
    }

    fn let_go(&mut self, key: Key, open: Open) {
        self.free_ids.push(open.id);
        match &mut self.events[open.position - self.released].1 {
            Event::Send { request, .. } | Event::ReceivePost { request, .. } => *request = Some(key.lasting_id()),
            // Score-P gives many transfers one completion, and the synchronising call ends them all.
            Event::RmaTransfer { request, .. } => *request = None,
            _ => {}
        }
    }

    #[inline(always)]
    pub fn is_due(&self) -> bool {
        self.events.len() >= self.release_at
    }

    /// Gives up the oldest events, or with `all` every one.
    pub fn release(&mut self, all: bool) -> impl Iterator<Item = (Ticks, Event)> {
        let mut count = if all { self.events.len() } else { self.events.len().saturating_sub(BATCH) };
        if !all && self.events.len() < MAX_HELD {
            let places = self.open.values().map(|open| open.position - self.released);
            count = places.filter(|&place| matches!(self.events[place].1, Event::Unknown)).fold(count, usize::min);
        }
        let end = self.released + count;
        for (key, open) in self.open.extract_if(|_, open| open.position < end).collect::<Vec<_>>() {
            self.let_go(key, open);
        }
        (self.released, self.release_at) = (end, self.events.len() - count + BATCH);
        self.events.drain(..count)
    }
}
